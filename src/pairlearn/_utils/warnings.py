"""Warnings as records: repeats are grouped by their code, and what is private is never saved."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from inspect import currentframe
from pathlib import PureWindowsPath
from typing import Any

from pairlearn._utils.errors import quote


class PairlearnWarning(UserWarning):
    """The work was done, but there is a reason to doubt the result."""

    __module__ = "pairlearn"


@dataclass(frozen=True)
class Private:
    """A part of a warning that the user sees, and that a model file has another text for."""

    shown: str
    saved: str = "'…'"

    @classmethod
    def cell(cls, value: object) -> "Private":
        return cls(quote(value))

    @classmethod
    def file(cls, source: object, row: str = "") -> "Private":
        """A file's name is saved, without its folder and without the row."""
        # This kind of path knows both separators.
        return cls(f"{source}, {row}" if row else str(source), PureWindowsPath(str(source)).name)


@dataclass(frozen=True)
class Record:
    code: str
    column: str | None
    shown: str
    saved: str
    repeated: bool = False


class Collected:
    """Warnings about the blocks of one table: the first of each code about each column."""

    def __init__(self, records: Iterable[Record] = ()) -> None:
        self._first: dict[tuple[str, str | None], Record] = {}
        for record in records:
            self.add(record)

    def add(self, record: Record) -> None:
        first = self._first.setdefault(key := (record.code, record.column), record)
        if first != record and not first.repeated:
            self._first[key] = replace(first, repeated=True)

    def __add__(self, other: "Collected") -> "Collected":
        return Collected([*self._first.values(), *other._first.values()])

    def issue(self) -> None:
        for record in self._first.values():
            _issue(record)


class Saved(list[str]):
    """Warnings as a model file may hold them, and their codes."""

    def __init__(self) -> None:
        self.codes: set[str] = set()


_INSIDE = "pairlearn.", "contextlib"  # Held warnings are issued as a `with` block ends.
_COLLECTED: ContextVar[Collected | None] = ContextVar("collected", default=None)
_HELD: ContextVar[list[Record] | None] = ContextVar("held", default=None)
_SAVED: ContextVar[Saved | None] = ContextVar("saved", default=None)
_ID_OF: ContextVar[Callable[[int], str] | None] = ContextVar("id_of", default=None)


@contextmanager
def naming_items(id_of: Callable[[int], str]) -> Iterator[None]:
    """Let warnings name a row by its id, which a fit does not hold."""
    token = _ID_OF.set(id_of)
    try:
        yield
    finally:
        _ID_OF.reset(token)


def item_name(row: int) -> str:
    """Return a row's id inside `naming_items`, and else its position. Either is private."""
    id_of = _ID_OF.get()
    return quote(id_of(row)) if id_of else f"row position {row}"


@contextmanager
def collecting() -> Iterator[Collected]:
    """Hold back this thread's warnings, which `warnings.catch_warnings` can't do for one thread."""
    token = _COLLECTED.set(collected := Collected())
    try:
        yield collected
    finally:
        _COLLECTED.reset(token)


@contextmanager
def holding() -> Iterator[list[Record]]:
    """Keep this thread's warnings in a list, and issue those that are still in it at the end."""
    token = _HELD.set(held := list[Record]())
    try:
        yield held
    finally:
        _HELD.reset(token)
        for record in held:
            _issue(record)


@contextmanager
def recording() -> Iterator[Saved]:
    """List this thread's warnings as they may be saved. An inner list continues the outer one."""
    saved = _SAVED.get()
    token = _SAVED.set(saved := Saved() if saved is None else saved)
    try:
        yield saved
    finally:
        _SAVED.reset(token)


def warn(code: str, text: str, **values: Any) -> None:
    """Issue a `PairlearnWarning`. With `values`, `text` is a template for them.

    A path, a row's number, a cell or an id must be among the values, as a `Private`.
    """

    def filled(part: str) -> str:
        parts = {k: getattr(v, part) if isinstance(v, Private) else v for k, v in values.items()}
        return text.format(**parts) if parts else text

    _issue(Record(code, values.get("column"), filled("shown"), filled("saved")))


def _issue(record: Record) -> None:
    if (collected := _COLLECTED.get()) is not None:
        collected.add(record)
        return
    if (held := _HELD.get()) is not None:
        held.append(record)
        return
    more = " Later rows have more like it." * record.repeated
    if (saved := _SAVED.get()) is not None and record.saved + more not in saved:
        saved.append(record.saved + more)
        saved.codes.add(record.code)
    # The warning points at the first caller outside the library.
    frame, level = currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith(_INSIDE):
        frame, level = frame.f_back, level + 1
    warnings.warn(record.shown + more, PairlearnWarning, stacklevel=level)
