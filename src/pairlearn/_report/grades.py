"""The grades behind a verdict, and every threshold between them.

A model gets two: for new items, predicted from their features, and for the compared items' own
estimates, which their answers inform too. Each sets an error against that of a blind guess.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from pairlearn._diagnostics.record import Compared
from pairlearn._estimators.result import FitResult
from pairlearn._score.assessment import unflipped

BEST_FIRST = ("good", "fair", "weak")
_VALUES, _CLASSES = (0.55, 0.87), (0.3, 0.7)
"""The most of a blind guess's error that is good, and fair. For values, an R² of 0.7 and 0.25."""
_MISSED_ANSWERS = (0.6, 0.8)
"""The same for the answers that are missed. Where chance gets 50%, a model gets 70% and 60%."""
_USELESS = 0.98
"""An error is no better than a blind guess's from this share of it."""


class Grade(NamedTuple):
    word: str
    """One of good, fair and weak; poor, for no better than chance; or unknown, if untested."""
    held_down: bool = False
    """Whether the error alone would earn a better word than the answers bear out."""


@dataclass(frozen=True)
class Grades:
    new: Grade | None
    """For new items. It is None where there are no features to predict them from."""
    compared: Grade

    @classmethod
    def of(cls, result: FitResult[Any]) -> "Grades":
        stated, compared = _grade_stated_error(result), _grade_compared(result)
        if result.encoder.features:
            return cls(stated, compared)
        return cls(None, stated if compared.word == "unknown" else compared)

    @property
    def leads_with_compared(self) -> bool:
        """Whether the compared items' own estimates are what the model is good for."""
        if self.new is None:
            return True
        if self.new.word == "weak":
            return self.compared.word == "good"
        return self.new.word == "poor" and self.compared.word in BEST_FIRST

    @property
    def lead(self) -> Grade:
        """The grade that the headline is about."""
        if self.new is None or self.leads_with_compared:
            return self.compared
        return self.new


def is_checked(result: FitResult[Any]) -> bool:
    """Return whether a fair sample of labels stands behind the stated errors."""
    return bool(result.summary.get("checked"))


def has_skill(result: FitResult[Any]) -> bool:
    """Return whether held-out answers, or else labels, give reason to state an error."""
    return result.summary["better_than_chance"] or is_checked(result)


def compared_items(result: FitResult[Any]) -> Compared | None:
    """Return the figures on the compared items, which files before format 7 lack."""
    return result.diagnostics.compared if result.diagnostics else None


def stated_error(result: FitResult[Any]) -> float | None:
    """Return the error on new items or, with no features, on the compared ones."""
    return result.summary.get("estimated_error" if result.has_classes else "estimated_rmse")


def blind_error(result: FitResult[Any]) -> float:
    """Return the error of always guessing the mean, or the largest class."""
    if result.has_classes:
        return float(1 - result.output.shares.max())
    return float(result.output.deviation)


def _grade_stated_error(result: FitResult[Any]) -> Grade:
    """Grade the error that the summary states. Of a range, the worse end counts."""
    summary, checked, error = result.summary, is_checked(result), stated_error(result)
    if not has_skill(result):
        return Grade("poor")
    if error is None or not (result.has_folds or checked):
        return Grade("unknown")
    worst, blind = summary.get("estimated_error_upper", error), blind_error(result)
    if checked and worst >= _USELESS * blind:
        return Grade("poor")
    if (balanced := summary.get("held_out_balanced_accuracy")) is not None:
        by_answers = _place_by_answers(result, balanced, 0.5)
    else:
        accuracy, chance = summary["held_out_accuracy"], summary["chance_accuracy"]
        by_answers = _place_by_answers(result, accuracy, chance)
    by_error = _place(worst, blind, _CLASSES if result.has_classes else _VALUES)
    return _borne_out(result, by_error, by_answers)


def _grade_compared(result: FitResult[Any]) -> Grade:
    compared = compared_items(result)
    if not (compared and result.has_folds) or "unknown_error" in result.warning_codes:
        return Grade("unknown")
    if not (compared.beats_chance or is_checked(result)):
        return Grade("poor")
    by_answers = _place_by_answers(result, compared.accuracy, 0.5)
    if result.has_classes:
        if is_checked(result):  # The labels measure only the stated error.
            return Grade("unknown")
        return _borne_out(result, _place(compared.error, blind_error(result), _CLASSES), by_answers)
    # Normal values whose estimates misorder the share e of pairs have the error sin(πe).
    error = math.sin(math.pi * min(compared.error, 0.5))
    if error >= _USELESS:
        return Grade("poor")
    # Many noisy answers can fix an order, so a ranking may stand one grade above single answers.
    return _borne_out(result, _place(error, 1, _VALUES), by_answers - 1)


def _place_by_answers(result: FitResult[Any], accuracy: float, chance: float) -> int:
    missed, by_chance = (1 - float(unflipped(share, result.flip)) for share in (accuracy, chance))
    return _place(missed, by_chance, _MISSED_ANSWERS)


def _place(error: float, blind: float, limits: tuple[float, float]) -> int:
    """Return the place of an error's grade in `BEST_FIRST`."""
    return sum(error > limit * blind for limit in limits)


def _borne_out(result: FitResult[Any], by_error: int, by_answers: int) -> Grade:
    """Take the worse of two places, since only labels can vouch for more than the answers show."""
    place = by_error if is_checked(result) else max(by_error, by_answers)
    return Grade(BEST_FIRST[place], place > by_error)
