"""Checks of values that come from outside: a caller's arguments, and a model file's entries.

Each returns the value in its plain form. A bad argument raises an `InputError` that names it. A bad
entry raises a `ValueError`, to which the file's reader adds the path and the remedy.
"""

import math
import re
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from pairlearn._utils.arrays import Bools, Floats, Seed
from pairlearn._utils.errors import InputError, listing

_T = TypeVar("_T")
Record = dict[str, Any]
"""A JSON object."""


def vector(values: ArrayLike, name: str, length: int | None = None, finite: bool = True) -> Floats:
    """Return a fresh 1-D array of numbers, with no NaN."""
    try:
        raw = np.asarray(values)
        if raw.dtype.kind in "cMm":
            raise TypeError(f"its type is {raw.dtype}")
        array = raw.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers only ({error}).") from None
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise InputError(f"{name} must be one list of numbers, but its shape is {array.shape}.")
    if length is not None and len(array) != length:
        raise InputError(f"{name} has {len(array):,} entries, but it needs {length:,}.")
    bad = ~np.isfinite(array) if finite else np.isnan(array)
    refuse(bad, array, name, "Give a finite number, or remove the entry.")
    return array


def weights(values: ArrayLike | None, name: str, length: int) -> Floats:
    """Return one weight an entry, 1 where none are given."""
    if values is None:
        return np.ones(length)
    array = vector(values, name, length)
    refuse(array < 0, array, name, "A weight counts copies, so it must be 0 or more.")
    return array


def refuse(bad: Bools, values: Floats, name: str, remedy: str) -> None:
    """Raise an error that names the first bad entry, if there is one."""
    if bad.any():
        at = int(bad.argmax())
        raise InputError(f"{name}[{at}] is {values[at]:.15g}. {remedy}")


def whole_number(value: object, name: str, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number, {least} or more, but it is {value!r}.")
    return int(value)


def number(value: object, name: str, least: float, most: float = np.inf) -> float:
    if not (isinstance(value, Real) and math.isfinite(value) and least <= float(value) <= most):
        span = f"{least:g} or more" if most == np.inf else f"from {least:g} to {most:g}"
        raise InputError(f"{name} must be a number, {span}, but it is {value!r}.")
    return float(value)


def positive(value: object, name: str, otherwise: str = "") -> float:
    """Return a number above 0. `otherwise` tells the message what else is allowed."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < np.inf:
        allowed = f"a number above 0 {otherwise}".strip()
        raise InputError(f"{name} must be {allowed}, but it is {value!r}.")
    return float(value)


def fraction(value: object, name: str, example: str) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(f"{name} must be between 0 and 1, such as {example}; it is {value!r}.")
    return float(value)


def flip_probability(value: object, name: str) -> float:
    if (probability := number(value, name, 0, 1)) >= 0.5:
        raise InputError(
            f"{name} is {value!r}, but answers that are flipped half of the time say nothing. Give "
            "the chance that an answer is the opposite of the truth, such as 0.25."
        )
    return probability


def text(value: object, name: str) -> str:
    """Return text that is not blank, without the spaces around it."""
    # Bytes that are no text come from a command line as halves of characters.
    if not isinstance(value, str) or not value.strip() or re.search("[\ud800-\udfff]", value):
        raise InputError(f"{name} must be some text, but it is {value!r}.")
    return value.strip()


def flag(value: object, name: str, otherwise: str = "") -> bool:
    if not isinstance(value, bool | np.bool_):
        allowed = f"True or False {otherwise}".strip()
        raise InputError(f"{name} must be {allowed}, but it is {value!r}.")
    return bool(value)


def choice(value: object, name: str, allowed: Collection[str], otherwise: str = "") -> str:
    if not isinstance(value, str) or value not in allowed:
        choices = f"{listing(allowed)} {otherwise}".strip()
        raise InputError(f"{name} must be one of {choices}, but it is {value!r}.")
    return value


def generator(random_state: Seed) -> np.random.Generator:
    """Turn any seed that scikit-learn or NumPy takes into a generator."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    if random_state is None or isinstance(random_state, np.random.RandomState):
        # As in scikit-learn, None follows NumPy's global seed.
        source = np.random if random_state is None else random_state
        return np.random.default_rng(source.randint(2**31 - 1))
    return np.random.default_rng(whole_number(random_state, "random_state", 0))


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
    """Read a list of distinct texts, with one at least."""
    values = field(record, key, list)
    require(all(isinstance(value, str) for value in values), f"the entry {key!r} is not text")
    require(len(set(values)) == len(values) > 0, f"the entry {key!r} is empty or repeats itself")
    return tuple(values)
