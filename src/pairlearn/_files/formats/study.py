"""A study: one SQLite file with a question, the items shown, and every reply to it."""

import errno
import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self

from pairlearn._utils.errors import InputError

SQLITE = b"SQLite format 3\0"
VERSION = 1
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
)
_PROGRAMS = """
    SELECT 1 FROM sqlite_master WHERE type = 'trigger' OR type = 'view'
    AND lower(name) IN ('study', 'items', 'judges', 'pairs', 'replies', 'site', 'people')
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

    def __init__(self, address: str, source: str) -> None:
        super().__init__()
        self.source = source
        with self._errors():
            self._db = sqlite3.connect(address, _PATIENCE, isolation_level=None, uri=True)
            self.callback(self._db.close)
            self._db.execute("PRAGMA trusted_schema = OFF")

    @classmethod
    def at(cls, path: Path, create: bool = False) -> Self:
        """Even to read needs leave to write, where a killed program has left a journal."""
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give the name of a study's file.")
        if not (create or path.exists()):
            raise InputError(f"{path} does not exist. Check the path.")
        return cls(f"{path.absolute().as_uri()}?mode={'rwc' if create else 'rw'}", str(path))

    @classmethod
    def in_memory(cls, content: bytes = b"", source: str = "The study") -> Self:
        study = cls(":memory:", source)
        if content:
            with study._errors():
                study._db.deserialize(content)
        return study

    @classmethod
    def snapshot(cls, path: Path) -> Self:
        """Copy a study to memory in one step. However slowly that is read, no writer waits."""
        copy = cls.in_memory(source=str(path))
        with cls.at(path) as study:
            copy.copy_of(study)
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

    def damaged(self, cause: object) -> InputError:
        return InputError(f"{self.source} is a damaged study ({cause}). Restore it from a copy.")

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
