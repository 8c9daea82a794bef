"""What stands behind a model's stated error, in the verdict's words."""

from typing import Any

from pairlearn._fit.result import FitResult
from pairlearn._inference.labels.validity import FEWEST_LABELS
from pairlearn._utils.errors import count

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
