"""Warnings as records: repeats are grouped by their code, and what is private is never saved."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from inspect import currentframe
from pathlib import PureWindowsPath
from typing import Any

from pairlearn._utils.errors import quote
from pairlearn._utils.threads import in_this_thread

_INSIDE = "pairlearn.", "contextlib"  # Held warnings are issued as a `with` block ends.
_COLLECTED: ContextVar["Collected | None"] = ContextVar("collected", default=None)
_HELD: ContextVar["list[Record] | None"] = ContextVar("held", default=None)
_SAVED: ContextVar["Saved | None"] = ContextVar("saved", default=None)
_ID_OF: ContextVar[Callable[[int], str] | None] = ContextVar("id_of", default=None)


class PairlearnWarning(UserWarning):
    """The work was done, but there is a reason to doubt the result.

    It is a `UserWarning`, which the `warnings` module can silence or turn into an error.

    Examples
    --------
    >>> import warnings
    >>> from pairlearn import PairlearnWarning, Target
    >>> with warnings.catch_warnings(record=True) as caught:
    ...     warnings.simplefilter("always", PairlearnWarning)
    ...     ages = Target.from_sample([23, 31, 35, 48, 62, 999])
    >>> print(caught[0].message)
    target: '999' is in 1 row, far from all the rest, and is used as it is...
    """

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
        """Show a path and a row, and save only the file's name."""
        # This kind of path knows both separators.
        return cls(f"{source}, {row}" if row else str(source), PureWindowsPath(str(source)).name)


@dataclass(frozen=True)
class Record:
    """One warning, as it is shown and as it may be saved."""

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
        key = record.code, record.column
        if self._first.setdefault(key, record) != record:
            self._first[key] = replace(self._first[key], repeated=True)

    def __add__(self, later: "Collected") -> "Collected":
        return Collected([*self._first.values(), *later._first.values()])

    def issue(self) -> None:
        for record in self._first.values():
            _issue(record)


class Saved(list[str]):
    """Warnings as a model file may hold them, and their codes."""

    def __init__(self) -> None:
        self.codes: set[str] = set()


def warn(code: str, text: str, **values: Any) -> None:
    """Issue a `PairlearnWarning`. With `values`, `text` is a template for them.

    A path, a row's number, a cell or an id must be among the values, as a `Private`.
    """
    shown = saved = text
    if values:
        private = {name: value for name, value in values.items() if isinstance(value, Private)}
        shown = text.format_map(values | {name: part.shown for name, part in private.items()})
        saved = text.format_map(values | {name: part.saved for name, part in private.items()})
    _issue(Record(code, values.get("column"), shown, saved))


def collecting() -> AbstractContextManager[Collected]:
    """Hold back this thread's warnings, which `warnings.catch_warnings` can't do for one thread."""
    return in_this_thread(_COLLECTED, Collected())


@contextmanager
def holding() -> Iterator[list[Record]]:
    """Keep this thread's warnings in a list, and issue those that are still in it at the end."""
    held: list[Record] = []
    try:
        with in_this_thread(_HELD, held):
            yield held
    finally:
        for record in held:
            _issue(record)


def recording() -> AbstractContextManager[Saved]:
    """List this thread's warnings as they may be saved. An inner list continues the outer one."""
    outer = _SAVED.get()
    return in_this_thread(_SAVED, Saved() if outer is None else outer)


def naming_items(id_of: Callable[[int], str]) -> AbstractContextManager[object]:
    """Let warnings name a row by its id, which a fit does not hold."""
    return in_this_thread(_ID_OF, id_of)


def item_name(row: int) -> str:
    """Return a row's id inside `naming_items`, and else its position. Either is private."""
    id_of = _ID_OF.get()
    return quote(id_of(row)) if id_of else f"row position {row}"


def _issue(record: Record) -> None:
    if (collected := _COLLECTED.get()) is not None:
        collected.add(record)
        return
    if (held := _HELD.get()) is not None:
        held.append(record)
        return
    more = " Later rows have more like it." if record.repeated else ""
    if (saved := _SAVED.get()) is not None and record.saved + more not in saved:
        saved.append(record.saved + more)
        saved.codes.add(record.code)
    # The warning points at the first caller outside the library.
    frame, level = currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith(_INSIDE):
        frame, level = frame.f_back, level + 1
    warnings.warn(record.shown + more, PairlearnWarning, stacklevel=level)
