"""The few sentences that lead the report."""

from dataclasses import dataclass
from typing import Any

from pairlearn._fit.advice import advice
from pairlearn._fit.result import FitResult
from pairlearn._report import checking
from pairlearn._utils.errors import count
from pairlearn._utils.figures import rounded

_USELESS = 0.98
"""A checked error is no better than a blind guess's from this share of it."""
_GRADES = {
    "good": "This model predicts well.",
    "fair": "This model is useful, but its single predictions are rough.",
    "weak": "This model has found a pattern, but a weak one.",
    "poor": "Don't rely on this model.",
    "unknown": "This model is unchecked. It has not been checked even on items that it never saw.",
}
_UNCHECKED = {
    "good": "This model predicts the judges well, and is unchecked against the truth.",
    "fair": "This model predicts the judges roughly, and is unchecked against the truth.",
    "weak": "This model predicts the judges weakly, and is unchecked against the truth.",
}


@dataclass(frozen=True)
class Verdict:
    grade: str
    headline: str
    reasons: list[str]


def verdict(result: FitResult[Any]) -> Verdict:
    summary, checked = result.summary, checking.is_checked(result)
    if not result.is_default:
        grade, reasons = "unknown", ["The published methods hold no answers out."]
        reasons[0] += " Run pairlearn evaluate on other items, or fit by the default method."
    elif not (summary["better_than_chance"] or checked):
        grade = "poor"
        accuracy, chance = summary["held_out_accuracy"], summary["chance_accuracy"]
        reasons = [
            f"It predicts {accuracy:.1%} of the answers, and chance gives {chance:.1%}."
            + " The gap could be luck." * (accuracy > chance),
            *filter(None, [checking.balanced(result)]),
            "Check that the pairs point at the right rows. If they do, it needs more answers, "
            + "another number of classes, " * result.has_classes
            + "or features that bear on the question.",
            checking.basis(result),
        ]
    else:
        grade, reasons = _graded(result)
    if result.warnings:
        reasons.append(f"The fit gave {count(len(result.warnings), 'warning')}, listed below.")
    headline = _GRADES[grade] if checked else _UNCHECKED.get(grade, _GRADES[grade])
    if grade == "unknown" and result.has_folds:
        headline = "This model predicts answers better than chance, and is unchecked."
    elif grade in ("good", "fair", "weak") and not checked:
        grade = "unchecked"
        if result.summary.get("judge_validity") is not None:
            headline = "This model predicts answers better than chance, and its error is unchecked."
    return Verdict(grade, headline, reasons)


def errors(result: FitResult[Any]) -> tuple[float, float] | None:
    """Return the error to expect, and that of always guessing the mean or the largest class."""
    if result.has_classes:
        own = result.summary.get("estimated_error")
        return None if own is None else (own, float(1 - result.output.shares.max()))
    own = result.summary.get("estimated_rmse")
    return None if own is None else (own, result.output.deviation)


def amount(result: FitResult[Any], error: float) -> str:
    if result.has_classes:
        return f"{error:.1%}" if error < 0.095 else f"{error:.0%}"
    if result.output.in_percentiles:
        return f"{rounded(100 * error, 2)} percentile points"
    return rounded(error, 2)


def _graded(result: FitResult[Any]) -> tuple[str, list[str]]:
    summary = result.summary
    which = "about items that it never saw" if result.encoder.features else "when each is left out"
    reasons = [
        f"It predicts {summary['held_out_accuracy']:.0%} of the answers "
        f"{'that it was fitted to' if not result.has_folds else which}, where chance gives "
        f"{summary['chance_accuracy']:.0%}.",
        *filter(None, [checking.balanced(result)]),
    ]
    if (found := errors(result)) is None or not (result.has_folds or checking.is_checked(result)):
        return "unknown", reasons
    own, blind = (amount(result, each) for each in found)
    items = "new items" if result.encoder.features else "the compared items"
    # Unless labels or an assumption say more, all that is known is what the judges agree on.
    of_judges = not checking.is_checked(result) and summary.get("judge_validity") is None
    if result.has_classes:
        good, fair = 0.3, 0.7
        wrong = "another class than the judges would give" if of_judges else "the wrong class"
        reasons.append(
            f"Expect {wrong} for about {own} of {items}{checking.error_bounds(result)}. Always "
            f"guessing the largest class would be wrong for {blind}."
        )
    else:
        good, fair = 0.55, 0.87  # An R² of 0.7, and of 0.25
        whence = " from what the judges agree on" * of_judges
        reasons.append(
            f"For {items}, expect to be off by about {own}{whence}. Always guessing the average "
            f"would be off by {blind}."
        )
    validity = None if summary.get("judge_validity_lower") is None else checking.validity(result)
    reasons += filter(None, [validity, checking.basis(result), advice(result)])
    error, unit = found
    if error >= _USELESS * unit and checking.is_checked(result):
        return "poor", reasons
    return "good" if error <= good * unit else "fair" if error <= fair * unit else "weak", reasons
