"""The unit of a model's errors, as every sentence and every plot gives it."""

import re
from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw

from pairlearn._data.targets.target import Target
from pairlearn._fit.result import FitResult
from pairlearn._utils.errors import quote
from pairlearn._utils.figures import percent, rounded

_NO_NAME = re.compile(r"(?i)(value|label|target|truth|column_?\d+)s?|[\W\d_]*")


def value_name(*sources: object) -> str | None:
    """Return the first name that says what the values are, of some targets, labels or names."""
    names = map(_column_of, sources)
    return next((k for k in names if isinstance(k, str) and not _NO_NAME.fullmatch(k)), None)


def _column_of(source: Any) -> object:
    if isinstance(source, Mapping):  # A target for each group
        source = next(iter(source.values()), None)
    source = nw.from_native(source, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(source, nw.DataFrame):
        return source.columns[0]
    if isinstance(source, nw.Series):
        return source.name
    return source._column if isinstance(source, Target) else source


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
