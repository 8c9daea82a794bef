"""Beginning a study, or joining one that has the same question and the same items."""

import json
import math
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from pairlearn._io.formats.study import PRIVATE, Heading, Study
from pairlearn._study.items import ShownItems
from pairlearn._utils.errors import InputError, count, listing, quote
from pairlearn._utils.types import Ints

_ASKS = {"larger": "which is larger", "same": "whether two items are the same"}
_USUAL = {"larger": "Which is larger?", "same": "Are the two the same?"}
_ANOTHER = "or give another file for a new study"


class Judge(NamedTuple):
    name: str
    kind: str
    orders: int
    """In how many orders it gets each pair."""


def unknown_rows(study: Study, items: ShownItems) -> list[int]:
    """Return the rows that the study does not hold yet."""
    known = set() if _is_unused(study) else {name for (name,) in study.rows("SELECT id FROM items")}
    return [row for row, name in enumerate(items.ids) if _plain(name) not in known]


def judges_with_replies(study: Study) -> dict[str, str]:
    """Return the kind of each judge who has replied, by name."""
    repliers = "SELECT judge FROM pairs JOIN replies ON pair = number"
    query = f"SELECT name, kind FROM judges WHERE number IN ({repliers}) ORDER BY number"
    return {} if _is_unused(study) else dict(study.rows(query))


def _is_unused(study: Study) -> bool:
    return study.is_new() or not (study.heading() and study.rows("SELECT 1 FROM judges LIMIT 1"))


@contextmanager
def joined(
    study: Study, items: ShownItems, question: str | None, kind: str, judge: Judge
) -> Iterator[tuple[ShownItems, Ints, int]]:
    """Yield the items as the study spells them, each row's number in it, and the judge's.

    A judge who leaves with no reply, as after a wrong key, is struck out. A study with no judge
    begins anew, so a first try binds it to nothing.
    """
    with study.transaction():
        if _is_unused(study):
            study.begin(Heading(question or _USUAL[kind], kind, items.columns))
        heading = study.heading()
        items = items.renamed({items.table.find(name) or name: name for name in heading.columns})
        _check_heading(heading, Heading(question or heading.question, kind, items.columns), study)
        items, numbers = _as_stored(study, items, heading.columns)
        study.rows("INSERT OR IGNORE INTO judges VALUES (NULL, ?, ?, ?)", *judge)
        ((number, known),) = study.rows(
            "SELECT number, kind FROM judges WHERE name = ?", judge.name
        )
        if known != judge.kind:
            raise InputError(f"In {study.source}, {quote(judge.name)} is a {known}. Rename one.")
    try:
        yield items, numbers, number
    finally:
        if not study.rows(
            "SELECT 1 FROM pairs JOIN replies ON pair = number WHERE judge = ?", number
        ):
            with suppress(OSError), study.transaction():  # On a full disk it may stay.
                study.rows("DELETE FROM pairs WHERE judge = ?", number)
                study.rows("DELETE FROM judges WHERE number = ?", number)


def _as_stored(
    study: Study, items: ShownItems, columns: tuple[str, ...]
) -> tuple[ShownItems, Ints]:
    """Rows may have moved, and new ones are added."""
    cells = list(zip(*(items.cells[name] for name in columns), strict=True))
    ids = list(map(_plain, items.ids))
    rows = {name: row for row, name in enumerate(ids)}
    if len(rows) < len(ids):
        twins = [name for row, name in enumerate(ids) if rows[name] != row]
        raise InputError(f"{items.table.source} has the id {quote(twins[0])} twice. Rename one.")
    stored = [(k, name, json.loads(old)) for k, name, old in study.rows("SELECT * FROM items")]
    _refuse([name for _, name, _ in stored if name not in rows], "lacks", items, study)
    changed = [k for _, k, old in stored if not all(map(_same, old, cells[rows[k]]))]
    _refuse(changed, "has other content for", items, study)
    numbers = np.full(len(ids), -1)
    for number, name, old in stored:
        numbers[rows[name]], cells[rows[name]] = number, old
    new = np.flatnonzero(numbers < 0)
    numbers[new] = numbers.max() + 1 + np.arange(len(new))
    study.insert(
        "INSERT INTO items VALUES (?, ?, ?)",
        [(int(numbers[k]), ids[k], json.dumps(cells[k], ensure_ascii=False)) for k in new],
    )
    by_column = dict(zip(columns, map(list, zip(*cells, strict=True)), strict=True))
    return replace(items, cells=by_column), numbers


def _check_heading(stored: Heading, given: Heading, study: Study) -> None:
    if stored.kind != given.kind:
        raise InputError(
            f"{study.source} asks {_ASKS[stored.kind]}, and not {_ASKS[given.kind]}. Ask the same "
            f"kind of question, {_ANOTHER}."
        )
    if _plain(stored.question).split() != _plain(given.question).split():
        raise InputError(
            f"{study.source} holds answers to another question: {stored.question!r}. Ask that one, "
            f"{_ANOTHER}."
        )
    if set(stored.columns) != set(given.columns):
        raise InputError(
            f"{study.source} shows the items' columns {listing(stored.columns)}, and not "
            f"{listing(given.columns)}. Show the same ones, {_ANOTHER}."
        )


def _refuse(ids: list[str], verb: str, items: ShownItems, study: Study) -> None:
    if ids:
        raise InputError(
            f"The items have changed since {study.source} began: {items.table.source} {verb} "
            f"{count(len(ids), 'item')} of it ({listing(ids, 3)}). Give them as they were, "
            f"{_ANOTHER}."
        )


def _plain(text: str) -> str:
    return normalize("NFC", text).replace("\r\n", "\n")


def _same(old: str | None, new: str | None) -> bool:
    """Saving a table in another form may turn 1.50 into 1.5, or round the 16th digit."""
    if old == new or old is None or new is None:
        return old == new
    with suppress(ValueError):
        return math.isclose(*(float(x.replace(",", ".")) for x in (old, new)), rel_tol=1e-14)
    return _plain(old) == _plain(new) or {old.lower(), new.lower()} in ({"true"}, {"false"})


@contextmanager
def only_run(path: Path, name: str, whom: str) -> Iterator[None]:
    """Two runs for one judge would pay for each call twice. A lock dies with its process."""
    path = path.resolve()
    lock = path.with_name(f".{path.name}.{sha256(name.encode()).hexdigest()[:12]}.lock")
    lock.touch(PRIVATE)
    with closing(sqlite3.connect(lock, timeout=0, isolation_level=None)) as holder:
        try:
            holder.execute("PRAGMA journal_mode = OFF")
            holder.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError:
            raise InputError(
                f"Another run is asking {whom} for {path.name}. Let it finish, or end it."
            ) from None
        try:
            yield
        finally:
            holder.close()
            with suppress(OSError):
                lock.unlink()
