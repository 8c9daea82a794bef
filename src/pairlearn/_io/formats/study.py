"""A study: one SQLite file with a question, the items shown, and every reply to it.

A study's replies as answers, one for each pair and judge.
"""

import errno
import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from pairlearn._data.tables.notation import Dialect
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._io.formats.sources import first_bytes
from pairlearn._layouts.reader import RANDOM, SAMPLING, TARGETED
from pairlearn._utils.errors import InputError, count
from pairlearn._utils.types import Bools, Floats, Ints
from pairlearn._utils.warnings import Private, warn

SQLITE = b"SQLite format 3\0"
VERSION = 1
PRIVATE = 0o600
"""The mode of a study, which holds the items' cells and the links. Its journal gets the same."""
_APPLICATION = int.from_bytes(b"pair")
_PATIENCE = 60.0
"""Seconds to wait for another program that is writing."""
_SCHEMA = (
    """CREATE TABLE study (
        question TEXT NOT NULL,
        kind TEXT NOT NULL CHECK (kind IN ('larger', 'same')),
        columns TEXT NOT NULL -- The names of the columns shown, as a JSON list
    )""",
    """CREATE TABLE items (
        number INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        cells TEXT NOT NULL -- A JSON list of texts. A photo is the digest of its file.
    )""",
    """CREATE TABLE judges (
        number INTEGER PRIMARY KEY,
        name TEXT NOT NULL UNIQUE,
        kind TEXT NOT NULL,
        orders INTEGER NOT NULL CHECK (orders IN (1, 2)) -- In how many a pair is put to this judge
    )""",
    """CREATE TABLE pairs (
        number INTEGER PRIMARY KEY,
        judge INTEGER NOT NULL REFERENCES judges,
        first INTEGER NOT NULL REFERENCES items,
        second INTEGER NOT NULL REFERENCES items CHECK (first != second),
        round INTEGER NOT NULL,
        targeted INTEGER NOT NULL -- Whether a model chose the pair
    )""",
    "CREATE UNIQUE INDEX once ON pairs (judge, min(first, second), max(first, second))",
    """CREATE TABLE replies (
        pair INTEGER NOT NULL REFERENCES pairs,
        swapped INTEGER NOT NULL CHECK (swapped IN (0, 1)), -- Whether the second item came first
        -- The chance that the item shown first is the larger, or that the two are the same
        answer REAL CHECK (answer BETWEEN 0 AND 1),
        reason TEXT CHECK ((reason IS NULL) != (answer IS NULL)), -- Why there is no answer
        reply TEXT,
        input_tokens INTEGER NOT NULL,
        output_tokens INTEGER NOT NULL,
        seconds REAL NOT NULL,
        time TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
        PRIMARY KEY (pair, swapped)
    ) WITHOUT ROWID""",
    f"PRAGMA application_id = {_APPLICATION}",
    f"PRAGMA user_version = {VERSION}",
)
_FOR_PAGES = (
    """CREATE TABLE IF NOT EXISTS site (
        judges TEXT NOT NULL, -- The tokens of the two links
        organiser TEXT NOT NULL,
        port INTEGER NOT NULL
    )""",
    """CREATE TABLE IF NOT EXISTS people (
        judge INTEGER PRIMARY KEY REFERENCES judges,
        token TEXT NOT NULL UNIQUE -- That of the judge's own page
    )""",
    """CREATE TABLE IF NOT EXISTS browsers (
        pair INTEGER PRIMARY KEY REFERENCES pairs,
        digest TEXT NOT NULL -- That of a random code in the cookie of the browser that answered
    )""",
)
_FOR_FUNCTIONS = """CREATE TABLE IF NOT EXISTS functions (
    name TEXT PRIMARY KEY, -- That of a judge
    fingerprint TEXT NOT NULL -- Digests of the function's code and values, with spaces between
)"""
_LONG_RUN = 32
"""A text may have a stray zero byte. A lost sector has 512, though some may lie beside the text."""
_ZEROS_THAT_ARE_DAMAGE = {
    "study": {"question": _LONG_RUN, "columns": 1},
    "items": {"id": _LONG_RUN, "cells": 1},
    "judges": {"name": _LONG_RUN, "kind": 1},
    "replies": {"reason": _LONG_RUN, "reply": _LONG_RUN, "time": 1},
}
"""For each text: how many zero bytes in a row it never has. JSON and times have none."""
_PROGRAMS = """
    SELECT 1 FROM sqlite_master WHERE type = 'trigger' OR type = 'view'
    AND lower(name) IN (
        'study', 'items', 'judges', 'pairs', 'replies', 'site', 'people', 'browsers', 'functions'
    )
"""


class Heading(NamedTuple):
    """What all the answers of a study are answers to."""

    question: str
    kind: str
    columns: tuple[str, ...]


class Study(ExitStack):
    """One connection, for one thread. Any number of them may share the file.

    The journal is SQLite's default. With a write-ahead log, a copy of the one file could lack the
    latest answers, and a network drive would not work.
    """

    def __init__(self, address: Path | str, source: str) -> None:
        """The address is no URI, since SQLite refuses one that names a Windows server."""
        super().__init__()
        self.source = source
        with self._errors():
            self._db = sqlite3.connect(address, _PATIENCE, isolation_level=None)
            self.callback(self._db.close)
            self._db.execute("PRAGMA trusted_schema = OFF")

    @classmethod
    def at(cls, path: Path, create: bool = False, thorough: bool = True) -> Self:
        """Open a study's file, and refuse it if it is damaged.

        With `create` it is opened to take answers: it is made if need be, and becomes private.
        Unless the check is `thorough`, only the file's length is checked.
        Even to read needs leave to write, where a killed program has left a journal.
        """
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give the name of a study's file.")
        if create:
            with suppress(FileExistsError):
                path.resolve().touch(PRIVATE, exist_ok=False)
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the path.")
        if not path.is_file():
            raise InputError(f"{path} is a pipe or a device. Give the name of a study's file.")
        study = cls(path.absolute(), str(path))
        with study._closed_on_error():
            # By default the journal's removal is not synced, and a power cut could undo a commit.
            study.rows("PRAGMA synchronous = EXTRA")
            study.rows("PRAGMA fullfsync = ON")  # On macOS, fsync leaves data in the drive's cache.
            with study.transaction(writing=False):
                study.is_new()  # A first read takes the lock, and undoes a killed program's write.
                study._check_length(path.stat().st_size)
                if thorough:
                    study._check_content()
            if create:
                _make_private(path)
        return study

    @classmethod
    def in_memory(cls, content: bytes = b"", source: str = "The study") -> Self:
        study = cls(":memory:", source)
        if content:
            with study._closed_on_error():
                with study._errors():
                    study._db.deserialize(content)
                study._check_length(len(content))
                study._check_content()
        return study

    @classmethod
    def snapshot(cls, path: Path) -> Self:
        """Copy a study to memory in one step. However slowly that is read, no writer waits."""
        copy = cls.in_memory(source=str(path))
        with copy._closed_on_error():
            with cls.at(path, thorough=False) as study:
                copy.copy_of(study)
            copy._check_content()
        return copy

    def copy_of(self, other: "Study") -> None:
        with other._errors():
            other._db.backup(self._db)

    def rows(self, query: str, *values: Any) -> list[Any]:
        with self._errors():
            return self._db.execute(query, values).fetchall()

    @property
    def n_changes(self) -> int:
        """How many rows this connection has written."""
        return self._db.total_changes

    def insert(self, statement: str, rows: Sequence[Sequence[Any]]) -> None:
        with self._errors():
            self._db.executemany(statement, rows)

    @contextmanager
    def transaction(self, writing: bool = True) -> Iterator[None]:
        """All of it is on the disk when the block ends, or none. Reads in it see one state."""
        with self._errors():
            self._db.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            with self._db:
                yield

    def is_new(self) -> bool:
        return not self.rows("SELECT 1 FROM sqlite_master LIMIT 1")

    def begin(self, heading: Heading) -> None:
        """Make the tables, or empty those of a study that has no judge."""
        for statement in _SCHEMA if self.is_new() else ("DELETE FROM study", "DELETE FROM items"):
            self.rows(statement)
        self.rows("INSERT INTO study VALUES (?, ?, ?)", *heading[:2], json.dumps(heading.columns))

    def add_pages(self) -> None:
        """Make the tables that only `collect` uses."""
        for statement in _FOR_PAGES:
            self.rows(statement)

    def fingerprints(self) -> dict[str, set[str]]:
        """Return what each function that has judged is recognised by, under the judge's name."""
        if not self.rows("SELECT 1 FROM sqlite_master WHERE name = 'functions'"):
            return {}
        stored = self.rows("SELECT name, '' || fingerprint FROM functions")
        return {name: set(digests.split()) for name, digests in stored}

    def keep_fingerprint(self, name: str, digests: set[str]) -> None:
        with self.transaction():
            self.rows(_FOR_FUNCTIONS)
            self.rows("REPLACE INTO functions VALUES (?, ?)", name, " ".join(sorted(digests)))

    def heading(self) -> Heading:
        """Check that this is a study which this version can read."""
        if self.rows("PRAGMA application_id") != [(_APPLICATION,)]:
            if self.is_new():
                raise InputError(f"{self.source} is empty, and no study. Check the path.")
            raise InputError(
                f"{self.source} is an SQLite file, but no study of pairlearn's. Export its table "
                "as CSV, or give another file."
            )
        if (version := self.rows("PRAGMA user_version")[0][0]) > VERSION:
            raise InputError(
                f"{self.source} is a study of format {version}, and this pairlearn reads up to "
                f"{VERSION}. Upgrade it."
            )
        # A view or a trigger is a program, which might never end.
        if self.rows(_PROGRAMS):
            raise self.damaged("it has a trigger, or a view in place of a table")
        stored = self.rows("SELECT question, kind, columns FROM study")
        try:
            ((question, kind, columns),) = stored
            return Heading(question, kind, tuple(json.loads(columns)))
        except (ValueError, TypeError):
            raise self.damaged("its question is lost") from None

    def _check_length(self, n_bytes: int) -> None:
        """Refuse a file that ends within a page, the rest of which SQLite would read as zeros."""
        self.is_new()  # This refuses a file of another kind.
        if n_bytes % self.rows("PRAGMA page_size")[0][0]:
            raise self.damaged("it is cut short")

    def _check_content(self) -> None:
        """Refuse a study with a lost sector, which a query would pass over in silence.

        SQLite checks how the rows and pages fit together. That leaves a sector inside a long text.
        """
        if self.is_new():
            return
        self.heading()
        if self.rows("PRAGMA integrity_check(1)") != [("ok",)]:
            raise self.damaged("part of it is lost or overwritten")
        for table, lengths in _ZEROS_THAT_ARE_DAMAGE.items():
            zeroed = (f"instr(CAST({name} AS BLOB), zeroblob({n}))" for name, n in lengths.items())
            if self.rows(f"SELECT 1 FROM {table} WHERE {' OR '.join(zeroed)} LIMIT 1"):
                raise self.damaged("part of a text is overwritten")

    def damaged(self, cause: object) -> InputError:
        return InputError(f"{self.source} is a damaged study ({cause}). Restore it from a copy.")

    @contextmanager
    def _closed_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.close()
            raise

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) % 256
            if code == sqlite3.SQLITE_NOTADB:
                raise InputError(
                    f"{self.source} is not a study, and is left as it is. Give another file."
                ) from None
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_ERROR):
                raise self.damaged(error) from None
            raise OSError(errno.EIO, str(error), self.source) from None


def looks_like_study(start: bytes) -> bool:
    """Return whether a file that begins so may be a study, even one whose first sector is lost."""
    return start.startswith(SQLITE) or (start[:1] == b"\0" and _SCHEMA[0].encode()[:20] in start)


def is_side_file(path: Path) -> bool:
    """Return whether SQLite keeps this name for the journal of a study, which need not be there."""
    path = path.resolve()
    name, _, ending = path.name.rpartition("-")
    if not name or ending.lower() not in ("journal", "wal", "shm"):
        return False
    return (study := path.with_name(name)).is_file() and looks_like_study(first_bytes(study))


def _make_private(path: Path) -> None:
    try:
        path.chmod(PRIVATE)
    except OSError as error:  # It has another owner, or its drive has no modes.
        warn(
            "study_not_private",
            "{where} can't be made private ({cause}), so other users may be able to read it.",
            where=Private.file(path),
            cause=error.strerror,
        )


_LEAST_CHANCE = 1e-9
_PAIRS = """
    SELECT judge, first, second, round, targeted, one.answer, other.answer,
        (one.pair IS NOT NULL) + (other.pair IS NOT NULL) >= orders, orders = 2
    FROM pairs JOIN judges ON judges.number = judge
    LEFT JOIN replies AS one ON one.pair = pairs.number AND one.swapped = 0
    LEFT JOIN replies AS other ON other.pair = pairs.number AND other.swapped = 1
    ORDER BY pairs.number
"""
_REPLIES = """
    SELECT name, a.id, b.id, answer, reason, reply, round, time, seconds,
        input_tokens, output_tokens
    FROM replies JOIN pairs ON pairs.number = pair JOIN judges ON judges.number = judge
    JOIN items AS a ON a.number = CASE WHEN swapped THEN second ELSE first END
    JOIN items AS b ON b.number = CASE WHEN swapped THEN first ELSE second END
    ORDER BY pair, swapped
"""
_REPLY_COLUMNS = {
    **dict.fromkeys(("judge", "first", "second"), pl.String),
    "answer": pl.Float64,
    **dict.fromkeys(("reason", "reply"), pl.String),
    "round": pl.Int64,
    "time": pl.String,
    "seconds": pl.Float64,
    **dict.fromkeys(("input_tokens", "output_tokens"), pl.Int64),
}
EXPORTS = (
    *(("first", "second", answer, "judge", SAMPLING) for answer in ("outcome", "same")),
    tuple(_REPLY_COLUMNS),
)
"""The columns of each table that a study is exported as."""


@dataclass(frozen=True)
class StudyPairs:
    """Every pair that was planned for a judge. Judges and items have the study's numbers."""

    judge: Ints
    first: Ints
    second: Ints
    round: Ints
    targeted: Bools
    by_order: Floats
    """A row for each order, with both stated for the pair as it stands."""
    finished: Bools
    answer: Floats
    """NaN where a pair is skipped, or is not finished."""

    @classmethod
    def of(cls, study: Study) -> "StudyPairs":
        kind = study.heading().kind
        try:
            columns = np.array(study.rows(_PAIRS), float).reshape(-1, 9).T
        except ValueError as error:
            raise study.damaged(error) from None
        judge, first, second, turn = columns[:4].astype(np.intp)
        (one, other), (finished, twice) = columns[5:7], columns[7:] > 0
        by_order = np.stack([one, other if kind == "same" else 1 - other])
        answer = np.where(twice, combined(*by_order), one)
        return cls(judge, first, second, turn, columns[4] > 0, by_order, finished, answer)

    def by_judge(self) -> dict[int, "StudyPairs"]:
        """Return each judge's pairs, in their order, by the judge's number."""
        order = np.argsort(self.judge, kind="stable")
        numbers, starts = np.unique(self.judge[order], return_index=True)
        columns = [getattr(self, column.name) for column in fields(self)]
        return {
            number: StudyPairs(*(column[..., rows] for column in columns))
            for number, rows in zip(numbers.tolist(), np.split(order, starts)[1:], strict=True)
        }

    @property
    def answered(self) -> Bools:
        return ~np.isnan(self.answer)

    @property
    def skipped(self) -> Bools:
        return self.finished & ~self.answered


def combined(one: Floats, other: Floats) -> Floats:
    """Average the log odds, in which a liking for one side cancels. A flat contradiction is ½."""
    return np.round(1 / (1 + np.exp(-(log_odds(one) + log_odds(other)) / 2)), 6)


def log_odds(chances: Floats) -> Floats:
    yes, no = (np.log(np.maximum(each, _LEAST_CHANCE)) for each in (chances, 1 - chances))
    return yes - no


def tidy_pairs(study: Study) -> tuple[dict[str, Any], StudyPairs]:
    """Return the columns of all pairs in the tidy layout, with NaN for no answer."""
    with study.transaction(writing=False):
        pairs, kind = StudyPairs.of(study), study.heading().kind
        ids = dict(study.rows("SELECT number, '' || id FROM items"))
        judges = dict(study.rows("SELECT number, '' || name FROM judges"))
    columns = {
        "first": _named(pairs.first, ids, study),
        "second": _named(pairs.second, ids, study),
        "same" if kind == "same" else "outcome": pairs.answer,
        "judge": _named(pairs.judge, judges, study),
        SAMPLING: pl.Series(np.where(pairs.targeted, TARGETED, RANDOM).tolist(), dtype=pl.String),
    }
    return columns, pairs


def answer_table(study: Study) -> dict[str, Any]:
    """Return the pairs that have an answer, in the tidy layout."""
    columns, pairs = tidy_pairs(study)
    rows = np.flatnonzero(pairs.answered)
    return {name: column[rows] for name, column in columns.items()}


def _named(numbers: Ints, names: dict[int, str], study: Study) -> pl.Series:
    try:
        return pl.Series([names[k] for k in numbers.tolist()], dtype=pl.String)
    except KeyError:
        raise study.damaged("a pair's item is lost") from None


def read_study(study: Study) -> SourceTable:
    columns, pairs = tidy_pairs(study)
    n_rows, n_skipped, n_open = len(pairs.first), pairs.skipped.sum(), (~pairs.finished).sum()
    sizes = [count(int(pairs.answered.sum()), "answer")]
    sizes += [f"{n:,} {word}" for n, word in ((n_skipped, "skipped"), (n_open, "to come")) if n]
    dialect = Dialect("typed", description=f"a study: {', '.join(sizes)}")
    return SourceTable(columns, n_rows, study.source, np.arange(1, n_rows + 1), dialect=dialect)


def reply_table(study: Study) -> dict[str, pl.Series]:
    """Return a row for each reply, with the items in the order in which they were shown."""
    return pl.DataFrame(study.rows(_REPLIES), _REPLY_COLUMNS, orient="row").to_dict()
