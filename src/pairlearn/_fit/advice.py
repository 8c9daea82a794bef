"""Whether more answers would help, from the learning curve and from what the fit warned of."""

from typing import Any

from pairlearn._diagnosis.curve import forecast
from pairlearn._diagnosis.record import Curve
from pairlearn._fit.result import FitResult

_WORTH_IT, _NOTICEABLE = 0.05, 0.02
"""Shares of the error that twice the answers would remove."""
_ACROSS = "pairs across the groups"
_OTHER_PAIRS = {
    "weak_links": _ACROSS,
    "unconnected_groups": _ACROSS,
    "constant_in_pairs": "pairs that differ in the column which a warning names",
    "unlike_the_rest": "pairs that include rows like the uncompared ones",
    "few_random_pairs": "random pairs",
}
"""What each warning asks for. The curve is about more pairs of the same kind, and can't see it."""
_COMES_FIRST = {
    "too_few_classes": "Fit again with more classes",
    "empty_class": "Fit again with fewer classes",
    "not_converged": "Deal with the solver's warning",
    "unknown_error": "Label some random rows to measure the error",
}
"""The remedy for each warning that puts the stated error, and so the curve, in doubt."""


def sound_curve(result: FitResult[Any]) -> Curve | None:
    """Return the learning curve, unless the error that it follows is in doubt."""
    has_skill = result.summary["better_than_chance"] or result.summary.get("checked")
    if not (result.diagnostics and has_skill) or result.warning_codes & _COMES_FIRST.keys():
        return None
    return result.diagnostics.curve


def advice(result: FitResult[Any]) -> str | None:
    """Say what to collect next, or None if nothing shows that."""
    if not result.diagnostics:
        return None
    has_features, codes = bool(result.encoder.features), result.warning_codes
    sentences = []
    wanted = ", and ".join(dict.fromkeys(_OTHER_PAIRS[k] for k in _OTHER_PAIRS if k in codes))
    if wanted:
        sentences.append(f"The answers lack {wanted}.")
    if remedy := next((_COMES_FIRST[k] for k in _COMES_FIRST if k in codes), None):
        sentences.append(f"{remedy}. Until then, nothing shows whether more answers would help.")
    elif curve := sound_curve(result):
        gain = 1 - float(forecast(curve)) / curve.errors[-1] if curve.errors[-1] else 0.0
        of_new_items = " on new items" * has_features
        if gain >= _NOTICEABLE:
            how = "help" if gain >= _WORTH_IT else "help a little"
            sentences.append(
                f"Twice the answers would {how}, and make the error{of_new_items} about "
                f"{gain:.0%} smaller."
            )
        elif not wanted:
            sentences.append(
                f"More pairs like these would hardly lower the error{of_new_items}."
                + " Try better features, or more items." * has_features
            )
    elif not (result.summary["better_than_chance"] or result.summary.get("checked")):
        sentences.append(_without_skill(result))
    return " ".join(sentences) or None


def _without_skill(result: FitResult[Any]) -> str:
    compared = result.diagnostics and result.diagnostics.compared
    if compared and compared.beats_chance:
        return (
            "More answers about these items would sharpen their own estimates. To predict new "
            "items, compare more items or add features that bear on the question, and check that "
            "each row's features are its own."
        )
    remedies = ["more answers"]
    remedies += ["another number of classes"] * result.has_classes
    remedies += ["features that bear on the question"] * bool(result.encoder.features)
    return (
        "Check that the pairs point at the right items. If they do, the model needs "
        f"{', or '.join(remedies)}."
    )
