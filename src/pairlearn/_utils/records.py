"""Checks of what a model file holds. A failure is a ValueError, which the reader words."""

from typing import Any, TypeVar

import numpy as np

from pairlearn._utils.types import Floats

_T = TypeVar("_T")
Record = dict[str, Any]
"""A JSON object."""


def require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def field(record: Any, key: str, kind: type[_T]) -> _T:
    """Return one entry of a JSON object, if it has this type."""
    require(isinstance(record, dict) and key in record, f"the entry {key!r} is missing")
    value = record[key]
    require(type(value) is kind, f"the entry {key!r} is not a {kind.__name__}")
    require(kind is not float or np.isfinite(value), f"the entry {key!r} is not finite")
    return value


def numbers(record: Record, key: str, length: int, gaps: bool = False) -> Floats:
    """Read a list of numbers. With `gaps`, null stands for NaN."""
    values = np.array(field(record, key, list), dtype=float)
    sound = np.isfinite(values) | (np.isnan(values) & gaps)
    require(values.shape == (length,) and sound.all(), f"the entry {key!r} is impossible")
    return values


def strings(record: Record, key: str) -> tuple[str, ...]:
    values = field(record, key, list)
    require(all(isinstance(value, str) for value in values), f"the entry {key!r} is not text")
    require(len(set(values)) == len(values) > 0, f"the entry {key!r} is empty or repeats itself")
    return tuple(values)
