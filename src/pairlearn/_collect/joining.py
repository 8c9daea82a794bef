"""Beginning a study, or joining one that has the same question and the same items."""

import json
import math
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from unicodedata import normalize

import numpy as np

from pairlearn._collect.items import ShownItems
from pairlearn._files.formats.study import Heading, Study
from pairlearn._utils.errors import InputError, count, listing, quote
from pairlearn._utils.types import Ints

_ASKS = {"larger": "which is larger", "same": "whether two items are the same"}
_USUAL = {"larger": "Which is larger?", "same": "Are the two the same?"}
_ANOTHER = "or give another file for a new study"


def unknown_rows(study: Study, items: ShownItems) -> list[int]:
    """Return the rows that the study does not hold yet."""
    if study.is_new():
        return list(range(len(items.ids)))
    study.heading()
    known = {name for (name,) in study.rows("SELECT id FROM items")}
    return [row for row, name in enumerate(items.ids) if _plain(name) not in known]


def join(study: Study, items: ShownItems, question: str | None, kind: str) -> Ints:
    """Return each row's number in the study. Rows may have moved, and new ones are added."""
    with study.transaction():
        if study.is_new():
            study.begin(Heading(question or _USUAL[kind], kind, items.columns))
        heading = study.heading()
        _check_heading(heading, Heading(question or heading.question, kind, items.columns), study)
        cells = list(zip(*(items.cells[name] for name in heading.columns), strict=True))
        rows = {_plain(name): row for row, name in enumerate(items.ids)}
        stored = study.rows("SELECT number, id, cells FROM items")
        _refuse([name for _, name, _ in stored if name not in rows], "lacks", items, study)
        changed = [
            name
            for _, name, old in stored
            if not all(map(_same, json.loads(old), cells[rows[name]]))
        ]
        _refuse(changed, "has other content for", items, study)
        numbers = np.full(len(items.ids), -1)
        numbers[[rows[name] for _, name, _ in stored]] = [number for number, _, _ in stored]
        new = np.flatnonzero(numbers < 0)
        numbers[new] = numbers.max() + 1 + np.arange(len(new))
        study.insert(
            "INSERT INTO items VALUES (?, ?, ?)",
            [
                (
                    int(numbers[row]),
                    _plain(items.ids[row]),
                    json.dumps(cells[row], ensure_ascii=False),
                )
                for row in new
            ],
        )
    return numbers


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


def judge_number(study: Study, name: str, kind: str, orders: int) -> int:
    with study.transaction():
        study.rows("INSERT OR IGNORE INTO judges VALUES (NULL, ?, ?, ?)", name, kind, orders)
        ((number, known),) = study.rows("SELECT number, kind FROM judges WHERE name = ?", name)
    if known != kind:
        raise InputError(f"In {study.source}, {quote(name)} is a {known}. Use another name.")
    return int(number)


@contextmanager
def only_run(path: Path, judge: int, name: str) -> Iterator[None]:
    """Two runs for one judge would pay for each call twice. A lock dies with its process."""
    path = path.resolve()
    lock = path.with_name(f".{path.name}.{judge}.lock")
    with closing(sqlite3.connect(lock, timeout=0, isolation_level=None)) as holder:
        try:
            holder.execute("PRAGMA journal_mode = OFF")
            holder.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError:
            raise InputError(
                f"Another run is asking {quote(name)} for {path.name}. Let it finish, or end it."
            ) from None
        try:
            yield
        finally:
            holder.close()
            with suppress(OSError):
                lock.unlink()
