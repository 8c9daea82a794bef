"""The library's error and warning, and helpers for their wording."""

import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from inspect import currentframe


class InputError(ValueError):
    """The data, a file or an argument can't be used. The message gives the place and a remedy."""

    __module__ = "pairlearn"


class PairsError(InputError):
    """The answers as a whole can't be used. A caller that knows their file adds its name."""


class PairlearnWarning(UserWarning):
    """The work was done, but there is a reason to doubt the result."""

    __module__ = "pairlearn"


class Doubts:
    """Warnings about the blocks of one table, with the first of each kind."""

    def __init__(self, messages: Iterable[str] = ()) -> None:
        self._first: dict[tuple[str, ...], str] = {}
        for message in messages:
            self.add(message)

    def add(self, message: str) -> None:
        words = re.sub(rf"{_QUOTED}|\brows?\b|\W|\d", "", message.rpartition("column")[2])
        kind = (*re.findall(f"column ({_QUOTED})", message), words[:30])
        if self._first.setdefault(kind, message) != message:
            self._first[kind] = self._first[kind].removesuffix(_MORE) + _MORE

    def __add__(self, other: "Doubts") -> "Doubts":
        return Doubts([*self._first.values(), *other._first.values()])

    def issue(self) -> None:
        for message in self._first.values():
            warn(message)


_QUOTED = "'[^']*'|\"[^\"]*\""
_MORE = " Later rows have more like it."
_COLLECTED: ContextVar[Doubts | None] = ContextVar("doubts", default=None)
_RECORDED: ContextVar[list[str] | None] = ContextVar("warnings", default=None)


@contextmanager
def collecting() -> Iterator[Doubts]:
    """Hold back this thread's warnings, which `warnings.catch_warnings` can't do for one thread."""
    token = _COLLECTED.set(doubts := Doubts())
    try:
        yield doubts
    finally:
        _COLLECTED.reset(token)


@contextmanager
def recording() -> Iterator[list[str]]:
    """List this thread's warnings as they are issued. An inner list continues the outer one."""
    messages = _RECORDED.get()
    token = _RECORDED.set(messages := [] if messages is None else messages)
    try:
        yield messages
    finally:
        _RECORDED.reset(token)


def warn(message: str) -> None:
    """Issue a `PairlearnWarning` that points at the first caller outside the library."""
    if (doubts := _COLLECTED.get()) is not None:
        doubts.add(message)
        return
    if (messages := _RECORDED.get()) is not None:
        messages.append(message)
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
