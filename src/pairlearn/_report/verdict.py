"""The one verdict on a model. The page and the terminal show its sentences, and word none.

It answers two questions: how well are new items predicted from their features, and how good are
the compared items' own estimates, which their answers inform too.

What stands behind a model's stated error, in the verdict's words.

The grades behind a verdict, and every threshold between them.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from pairlearn._data.answers.labels import FEWEST_LABELS
from pairlearn._diagnostics import advice as units
from pairlearn._diagnostics.advice import advice
from pairlearn._diagnostics.chance import why_no_skill
from pairlearn._estimators.result import FitResult
from pairlearn._score.assessment import unflipped
from pairlearn._utils.errors import count
from pairlearn._utils.figures import percent, percent_range

_DEVIATE = 1.645


def is_checked(result: FitResult[Any]) -> bool:
    return bool(result.summary.get("checked"))


def assumed_validity(result: FitResult[Any]) -> float | None:
    summary = result.summary
    return summary.get("judge_validity") if summary.get("judge_validity_lower") is None else None


def is_about_judges(result: FitResult[Any]) -> bool:
    """Whether the errors are distances from what the judges agree on, and not from the truth."""
    return not is_checked(result) and result.summary.get("judge_validity") is None


def basis(result: FitResult[Any]) -> str:
    """Say what the error and the bounds are about."""
    summary, n = result.summary, result.summary.get("n_labels", 0)
    what = "The error is" if result.has_classes else "The bounds and errors are"
    if is_checked(result):
        if result.has_classes:
            error = max(summary["estimated_error"], 1 / n)
            reach = f"{100 * _DEVIATE * (error * (1 - error) / n) ** 0.5:.1f} points"
        else:
            reach = f"{_DEVIATE / (2 * n) ** 0.5:.0%} of itself"
        return (
            f"{what} checked against {count(n, 'label')}. That many show the error to within "
            f"about {reach}, but not how it differs between small subgroups."
        )
    if summary.get("judge_validity_lower") is not None:
        return (
            f"{what} unchecked: they rest on {count(n, 'label')} that are no fair sample, and hold "
            "only for rows like those."
        )
    if (validity := assumed_validity(result)) is not None:
        return (
            f"{what} unchecked: they follow from an assumed validity of {validity:g}, which is not "
            "checked against the truth."
        )
    if "checked" not in summary:
        cause = "Fit again with random labels to check it." if n else ""
    elif 0 < n < FEWEST_LABELS:
        cause = f"A check needs {FEWEST_LABELS} random labels or more, and {n} are too few."
    else:
        cause = "The labels given could not check it." if n else ""
    return (
        f"{what} about what the judges agree on, and that is not checked against the truth. A "
        f"mistake that they share is not counted, so take this model as unchecked. {cause}"
    ).strip()


def validity(result: FitResult[Any]) -> str | None:
    summary = result.summary
    if summary.get("judge_validity") is None:
        return None
    if (assumed := assumed_validity(result)) is not None:
        return f"The judges' validity is assumed to be {assumed:g}."
    value, lower, upper = (summary[f"judge_validity{end}"] for end in ("", "_lower", "_upper"))
    return (
        f"What the judges agree on correlates {value:.2f} with the truth (90% bounds: {lower:.2f} "
        f"to {upper:.2f})."
        + " The labels are too few to narrow that." * (upper - lower > 0.4)
        + " The answers run backwards: see --reverse." * (upper < 0)
    )


_BEST_FIRST = ("good", "fair", "weak")
_VALUES, _CLASSES = (0.55, 0.87), (0.3, 0.7)
"""The most of a blind guess's error that is good, and fair. For values, an R² of 0.7 and 0.25."""
_MISSED_ANSWERS = (0.6, 0.8)
"""The same for the answers that are missed. Where chance gets 50%, a model gets 70% and 60%."""
_USELESS = 0.98
"""A checked error is no better than a blind guess's from this share of it."""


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
        stated, compared = _of_stated_error(result), _of_compared(result)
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
        return self.new.word == "poor" and self.compared.word in _BEST_FIRST

    @property
    def lead(self) -> Grade:
        """The grade that the headline is about."""
        return self.compared if self.new is None or self.leads_with_compared else self.new


def stated_error(result: FitResult[Any]) -> float | None:
    """Return the error on new items or, with no features, on the compared ones."""
    return result.summary.get("estimated_error" if result.has_classes else "estimated_rmse")


def blind_error(result: FitResult[Any]) -> float:
    """Return the error of always guessing the mean, or the largest class."""
    return float(1 - result.output.shares.max() if result.has_classes else result.output.deviation)


def _of_stated_error(result: FitResult[Any]) -> Grade:
    """A range is graded by its worse end."""
    summary, checked = result.summary, is_checked(result)
    if not (summary["better_than_chance"] or checked):
        return Grade("poor")
    if (error := stated_error(result)) is None or not (result.has_folds or checked):
        return Grade("unknown")
    error, blind = summary.get("estimated_error_upper", error), blind_error(result)
    if checked and error >= _USELESS * blind:
        return Grade("poor")
    accuracy, chance = summary["held_out_accuracy"], summary["chance_accuracy"]
    if (balanced := summary.get("held_out_balanced_accuracy")) is not None:
        accuracy, chance = balanced, 0.5
    place = _place(error, blind, _CLASSES if result.has_classes else _VALUES)
    return _borne_out(result, place, _by_answers(result, accuracy, chance))


def _of_compared(result: FitResult[Any]) -> Grade:
    compared = result.diagnostics and result.diagnostics.compared
    if not (compared and result.has_folds) or "unknown_error" in result.warning_codes:
        return Grade("unknown")
    if not (compared.beats_chance or is_checked(result)):
        return Grade("poor")
    by_answers = _by_answers(result, compared.accuracy, 0.5)
    if result.has_classes:
        if is_checked(result):  # The labels measure only the stated error.
            return Grade("unknown")
        return _borne_out(result, _place(compared.error, blind_error(result), _CLASSES), by_answers)
    # Normal values whose estimates misorder the share e of pairs have the error sin(πe).
    if (error := math.sin(math.pi * min(compared.error, 0.5))) >= _USELESS:
        return Grade("poor")
    # Many noisy answers can fix an order, so a ranking may stand one grade above single answers.
    return _borne_out(result, _place(error, 1, _VALUES), by_answers - 1)


def _by_answers(result: FitResult[Any], accuracy: float, chance: float) -> int:
    missed, by_chance = (1 - float(unflipped(share, result.flip)) for share in (accuracy, chance))
    return _place(missed, by_chance, _MISSED_ANSWERS)


def _borne_out(result: FitResult[Any], by_error: int, by_answers: int) -> Grade:
    """Only labels can vouch for a better grade than the answers show."""
    place = by_error if is_checked(result) else max(by_error, by_answers)
    return Grade(_BEST_FIRST[place], place > by_error)


def _place(error: float, blind: float, limits: tuple[float, float]) -> int:
    """Return the place of an error's grade in `_BEST_FIRST`."""
    return sum(error > limit * blind for limit in limits)


_CHECKED = {
    "good": "This model predicts well.",
    "fair": "This model is useful, but its single predictions are rough.",
    "weak": "This model has found a pattern, but a weak one.",
}
_ADVERBS = {"good": "well", "fair": "roughly", "weak": "weakly"}
_ADJECTIVES = {"good": "good", "fair": "rough", "weak": "weak"}
_OF_NEW_ITEMS = {
    "weak": "predictions for new items are weak",
    "poor": "don't rely on this model for new items",
}
_SLIPS = 0.03
"""Rates of mistaken answers below this are not worth a sentence."""


@dataclass(frozen=True)
class Figure:
    """The error that the page sets in large type."""

    amount: str
    unit: str
    of_stated_items: bool = True
    """Whether it is `estimated_rmse` or `estimated_error`, and not that of the fit's own items."""


@dataclass(frozen=True)
class Verdict:
    grade: str
    """One of good, fair, weak, poor, unchecked and unknown."""
    headline: str
    findings: dict[str, str]
    """The reasons for the headline, and last the advice, under the terminal's titles."""
    warnings: list[str]
    figure: Figure | None = None
    slips: str | None = None
    """How often the judges err."""


def verdict(result: FitResult[Any]) -> Verdict:
    warnings = result.warnings or []
    if not result.is_default:
        headline = "This model has not been checked, even on items that it never saw."
        return Verdict("unknown", headline, {"Fitted": _on_training(result)}, warnings)
    grades, checked = Grades.of(result), is_checked(result)
    figure = _figure(result, grades)
    findings = {
        "Classed" if result.has_classes else "Ranking": _compared(result, grades),
        "Held out": _held_out(result),
        "Error": figure and _error(result, grades, figure),
        "New items": _new_items(result, grades),
        "Moved": _target_shift(result),
        "Validity": validity(result),
        "Checked" if checked else "Unchecked": basis(result),
        "Advice": advice(result),
    }
    if not grades.leads_with_compared:  # The headline's own reasons come first.
        findings = {k: findings[k] for k in ("Held out", "Error")} | findings
    lead = grades.lead.word
    return Verdict(
        "unchecked" if lead in _ADVERBS and not checked else lead,
        _headline(result, grades),
        {title: text for title, text in findings.items() if text},
        warnings,
        figure,
        _slips(result),
    )


def _headline(result: FitResult[Any], grades: Grades) -> str:
    checked, lead = is_checked(result), grades.lead.word
    if lead == "poor":
        of_new_items = grades.new and grades.compared.word == "unknown" and not checked
        return f"Don't rely on this model{' for new items' if of_new_items else ''}."
    if "unknown_error" in result.warning_codes:
        return "This model has found a pattern, but its error is unknown and unchecked."
    if lead not in _ADVERBS:
        if not result.has_folds:
            return "This model has not been checked, even on items that it never saw."
        return "This model predicts answers better than chance, and is unchecked."
    if grades.leads_with_compared:
        rest = "new items can't be predicted"
        if grades.new:
            rest = _OF_NEW_ITEMS[grades.new.word]
        joint = "and" if lead == "weak" else "but"
        unchecked = " It is unchecked against the truth." * (not checked)
        return f"{_subject(result)} is {_ADJECTIVES[lead]}, {joint} {rest}.{unchecked}"
    if checked:
        return _CHECKED[lead]
    if not is_about_judges(result):
        return "This model predicts answers better than chance, and its error is unchecked."
    return f"This model predicts the judges {_ADVERBS[lead]}, and is unchecked against the truth."


def _subject(result: FitResult[Any]) -> str:
    items = f"these {count(result.summary['n_compared'], 'item')}"
    if result.has_classes:
        return f"The sorting of {items} into classes"
    compared = result.diagnostics and result.diagnostics.compared
    if compared and compared.by_prompt:
        return "The ranking of the replies to each prompt"
    if compared and compared.n_groups > 1:
        return "The ranking within each group"
    return f"The ranking of {items}"


def _compared(result: FitResult[Any], grades: Grades) -> str | None:
    """Say how good the compared items' own estimates are."""
    compared = result.diagnostics and result.diagnostics.compared
    if not compared or grades.compared.word not in _ADJECTIVES:
        return None
    items = count(result.summary["n_compared"], "compared item")
    if result.has_classes:
        if not (grades.leads_with_compared and result.encoder.features):
            return None
        return f"The {items} are sorted by their own answers too, which agree with each other."
    among = f"Among the {items}"
    if compared.by_prompt:
        among = f"Among the replies to each of the {count(compared.n_groups, 'prompt')}"
    elif compared.n_groups > 1:
        among = f"Within each of the {count(compared.n_groups, 'group')} of compared items"
    order = "order that the judges agree on" if is_about_judges(result) else "true order"
    text = (
        f"{among}, the estimates put about {min(1 - compared.error, 0.99):.0%} of all pairs in the "
        f"{order}, where chance gives 50%."
    )
    if grades.compared.held_down:
        text += (
            f" But that order agrees with only {compared.accuracy:.0%} of single answers, so other "
            "judges might give another."
        )
    return text


def _held_out(result: FitResult[Any]) -> str:
    summary, diagnostics = result.summary, result.diagnostics
    accuracy, chance = summary["held_out_accuracy"], summary["chance_accuracy"]
    if not summary["better_than_chance"]:
        text = why_no_skill(summary)
        text += " So the verdict rests on the labels." * is_checked(result)
    else:
        which = "about items that it never saw" if result.has_folds else "that it was fitted to"
        which = which if result.encoder.features else "when each is left out"
        text = f"It predicts {accuracy:.1%} of untied answers {which}, where chance gives "
        text += f"{chance:.1%}."
        if (balanced := summary.get("held_out_balanced_accuracy")) is not None:
            text += (
                f' If "same" and "different" count equally, which is the fairer test, it gets '
                f"{balanced:.1%} and chance 50%."
            )
    if n_targeted := diagnostics and diagnostics.n_targeted:
        text += f" The {count(n_targeted, 'answer')} that a model asked for don't count here."
    if flip := result.flip:
        text += (
            f" With {flip:.0%} of the answers flipped, no model can pass {1 - flip:.0%}. Without "
            f"the flips, this one would have about {unflipped(accuracy, flip):.0%}."
        )
    return text


def _figure(result: FitResult[Any], grades: Grades) -> Figure | None:
    """An error is given only for the items that the model can be trusted with."""
    summary, error, unit = result.summary, stated_error(result), units.unit(result)
    if grades.leads_with_compared and result.encoder.features:
        assert result.diagnostics is not None
        assert result.diagnostics.compared is not None
        error = result.diagnostics.compared.error if result.has_classes else summary["item_rmse"]
        return Figure(units.amount(result, error), unit, False)
    if error is None or not (summary["better_than_chance"] or is_checked(result)):
        return None
    lower, upper = (summary.get(f"estimated_error_{end}", error) for end in ("lower", "upper"))
    if result.has_classes and percent(lower, upper) != percent(upper):
        return Figure(percent_range(lower, upper), unit)
    return Figure(units.amount(result, error), unit)


def _error(result: FitResult[Any], grades: Grades, figure: Figure) -> str:
    text = (_class_error if result.has_classes else _value_error)(result, figure)
    if grades.lead.held_down and (result.has_classes or not grades.leads_with_compared):
        text += (
            " So small an error supposes that most missed answers are the judges' own slips, which "
            "only labels can confirm. The verdict goes by the share of answers predicted."
        )
    return text


def _class_error(result: FitResult[Any], figure: Figure) -> str:
    of_new = result.encoder.features and figure.of_stated_items
    wrong = "the wrong class"
    if is_about_judges(result):
        wrong = "another class than the judges would give"
    return (
        f"Expect {wrong} for about {figure.amount} of {'new' if of_new else 'the compared'} items. "
        f"Always guessing the largest class would be wrong for {percent(blind_error(result))}."
    )


def _value_error(result: FitResult[Any], figure: Figure) -> str:
    summary, compared = result.summary, result.diagnostics and result.diagnostics.compared
    of_new = result.encoder.features and figure.of_stated_items
    own_items = "the fit's own items" + " with no label" * bool(summary.get("n_labels"))
    items = "new items" if of_new else "the compared items"
    if not figure.of_stated_items and summary["n_compared"] < summary["n_items"]:
        items = f"{own_items}, compared or not"
    text = (
        f"For {items}, expect to be off by about {figure.amount} {figure.unit} (the root mean "
        "squared error). Always guessing the average would be off by "
        f"{units.amount(result, blind_error(result))}."
    )
    # Their error is across prompts, which no one wants to compare.
    of_own = None if compared and compared.by_prompt else summary.get("item_rmse")
    if of_new and of_own is not None:
        text += f" For {own_items}, the error is {units.amount(result, of_own)}."
    in_groups = compared.n_groups > 1 if compared else summary.get("n_groups", 1) > 1
    unplaced = in_groups and not (result.groups or summary.get("n_labels"))
    if unplaced and (not of_new or (of_own or 0) > summary["estimated_rmse"]):
        text += " Their error is large because the answers don't show how the groups compare."
    return text


def _new_items(result: FitResult[Any], grades: Grades) -> str | None:
    """Speak of new items, where the headline and the error are about the compared ones."""
    if not result.encoder.features:
        return (
            "Only the compared items have estimates, which fit --item-estimates writes. To predict "
            "others, fit with a table of columns that describe the items."
        )
    if not (grades.leads_with_compared and grades.new and grades.new.word == "weak"):
        return None
    error, blind = stated_error(result), blind_error(result)
    assert error is not None
    return (
        f"For new items the error is about {units.amount(result, error)} {units.unit(result)}, "
        f"where a blind guess has {units.amount(result, blind)}."
    )


def _target_shift(result: FitResult[Any]) -> str | None:
    if (shift := result.summary.get("target_shift")) is None:
        return None
    return (
        f"The labels disagree with the target, so the model follows the labels: it moves the "
        f"target's mean {'up' if shift > 0 else 'down'} by {units.amount(result, abs(shift))} "
        f"{units.unit(result)}."
    )


def _slips(result: FitResult[Any]) -> str | None:
    summary = result.summary
    if not summary["better_than_chance"]:  # The rates would be those of a model that is wrong.
        return None
    if noise := summary.get("judge_noise"):
        whole = "the differences that they see between items"
        whole = "what the features leave unexplained" if result.encoder.features else whole
        return (
            f"The judges' slips and ties make up {noise:.0%} of {whole}. Errors and intervals "
            "leave that part out."
        )
    same, different = (summary.get(f"false_{word}_rate", 0) for word in ("same", "different"))
    if max(same, different) <= _SLIPS:
        return None
    return (
        f'About {same:.0%} of unlike pairs were answered "same", and {different:.0%} of like pairs '
        '"different".'
    )


def _on_training(result: FitResult[Any]) -> str:
    summary = result.summary
    text = "The published methods hold no answers out."
    if "training_accuracy" in summary:
        given = "untied answers" if "n_pairs" in summary else "labels"
        text += f" {summary['training_accuracy']:.1%} of the fit's own {given} are predicted."
    return f"{text} For an honest figure, run pairlearn evaluate on other items."
