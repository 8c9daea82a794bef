"""Whether more answers would help, from the learning curve and from what the fit warned of.

The unit of a model's errors, as every sentence and every plot gives it.
"""

import re
from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw

from pairlearn._data.targets.target import Target
from pairlearn._diagnostics.curves import forecast
from pairlearn._diagnostics.record import Curve
from pairlearn._estimators.result import FitResult
from pairlearn._utils.errors import quote
from pairlearn._utils.figures import percent, rounded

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


_NO_NAME = re.compile(r"(?i)(value|label|target|truth|column_?\d+)s?|[\W\d_]*")


def value_name(*sources: object) -> str | None:
    """Return the first name that says what the values are, of some targets, labels or names."""
    names = map(_column_of, sources)
    return next((k for k in names if isinstance(k, str) and not _NO_NAME.fullmatch(k)), None)


def _column_of(source: Any) -> object:
    if hasattr(type(source), "_column") or isinstance(source, Target):
        return source._column
    if isinstance(source, Mapping):  # A target for each group
        return _column_of(next(iter(source.values()), None))
    source = nw.from_native(source, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(source, nw.DataFrame):
        return source.columns[0]
    return source.name if isinstance(source, nw.Series) else source


def amount(result: FitResult[Any], error: float) -> str:
    """Write an error without its unit."""
    if result.has_classes:
        return percent(error)
    return rounded(100 * error if result.output.in_percentiles else error, 2)


def unit(result: FitResult[Any]) -> str:
    """Return the words that follow an amount."""
    if result.has_classes:
        return "of items in the wrong class"
    if result.output.in_percentiles:
        return "percentile points"
    return f"in {quote(result.value_name)}" if result.value_name else "in the target's units"
