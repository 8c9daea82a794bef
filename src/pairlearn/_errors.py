"""The library's error and warning, and helpers for their wording."""

import warnings
from collections.abc import Iterable
from inspect import currentframe


class InputError(ValueError):
    """The data, a file or an argument can't be used. The message gives the place and a remedy."""

    __module__ = "pairlearn"


class PairsError(InputError):
    """The answers as a whole can't be used. A caller that knows their file adds its name."""


class PairlearnWarning(UserWarning):
    """The work was done, but there is a reason to doubt the result."""

    __module__ = "pairlearn"


def warn(message: str) -> None:
    """Issue a `PairlearnWarning` that points at the first caller outside the library."""
    frame, level = currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("pairlearn."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, PairlearnWarning, stacklevel=level)


def quote(value: object) -> str:
    """Show a user's value in a message: quoted, short, and with control characters escaped."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listing(values: Iterable[object], most: int = 8) -> str:
    """Show the first few of a user's values, and count the rest."""
    every = list(values)
    shown = ", ".join(quote(value) for value in every[:most])
    return shown if len(every) <= most else f"{shown} and {len(every) - most:,} more"


def count(number: int, noun: str, plural: str | None = None) -> str:
    """Write "1 row" or "2,000 rows"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
