"""The library's errors, and how their messages show a user's values."""

from collections.abc import Iterable


class InputError(ValueError):
    """The data, a file or an argument can't be used.

    The message gives the place and a remedy. It is a `ValueError`.

    Examples
    --------
    >>> from pairlearn import Comparisons, InputError
    >>> try:
    ...     Comparisons([0, 1], [2, 1], n_items=3)
    ... except InputError as error:
    ...     print(error)
    Pair 1 sets row 1 against itself. Correct it, or remove it.
    """

    __module__ = "pairlearn"


class PairsError(InputError):
    """The answers as a whole can't be used. A caller that knows their file adds its name."""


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
