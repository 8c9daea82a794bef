"""A study: one SQLite file with a question, the items shown, and every reply to it.

All of the library's SQL is here. `Study` opens and checks the file, and then has the queries, table
by table. Judges, items and pairs are known by their numbers in the study.
"""

import errno
import json
import secrets
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

from pairlearn._io.formats import sources
from pairlearn._utils.errors import InputError
from pairlearn._utils.warnings import Private, warn

SQLITE = b"SQLite format 3\0"
VERSION = 2
PRIVATE = 0o600
"""The mode of a study, which holds the items' cells and the links. Its journal gets the same."""
PERSON, PAGE = "person", "page"
"""Two kinds of judge. A page only holds the place of `collect` while that runs."""
_APPLICATION = int.from_bytes(b"pair")
_FORMAT_1 = (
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
)
_TO_FORMAT_2 = (
    # A study of format 1 got the first four only once it needed them.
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
    """CREATE TABLE IF NOT EXISTS functions (
        name TEXT PRIMARY KEY, -- That of a judge
        fingerprint TEXT NOT NULL -- Digests of the function's code and values, with spaces between
    )""",
    """CREATE TABLE item_details (
        item INTEGER PRIMARY KEY REFERENCES items,
        name TEXT NOT NULL, -- Of what gave the reply. A leaderboard ranks these.
        battle TEXT, -- That of the row that it came from, in a table of battles
        cells TEXT NOT NULL -- The columns that no judge sees, as a JSON object
    )""",
    """CREATE TABLE judge_briefings (
        judge INTEGER PRIMARY KEY REFERENCES judges,
        ties INTEGER NOT NULL,
        reasons INTEGER NOT NULL,
        rubric TEXT
    )""",
    """CREATE TABLE item_comments (
        pair INTEGER NOT NULL REFERENCES pairs, -- The one at which its judge wrote it
        item INTEGER NOT NULL REFERENCES items,
        comment TEXT NOT NULL,
        PRIMARY KEY (pair, item)
    )""",
    """CREATE TABLE roster_entries (
        name TEXT PRIMARY KEY,
        token TEXT NOT NULL UNIQUE, -- That of the judge's own link
        cells TEXT NOT NULL -- The roster's other columns, as a JSON object
    )""",
    """CREATE TABLE check_pairs (
        pair INTEGER PRIMARY KEY REFERENCES pairs, -- It tests its judge, and is no answer.
        expected REAL NOT NULL CHECK (expected BETWEEN 0 AND 1)
    )""",
    "PRAGMA user_version = 2",
)
_LONG_RUN = 32
"""A text may have a stray zero byte. A lost sector has 512, though some may lie beside the text."""
_ZEROS_THAT_ARE_DAMAGE = {
    "study": {"question": _LONG_RUN, "columns": 1},
    "items": {"id": _LONG_RUN, "cells": 1},
    "judges": {"name": _LONG_RUN, "kind": 1},
    "replies": {"reason": _LONG_RUN, "reply": _LONG_RUN, "time": 1},
    "item_details": {"name": _LONG_RUN, "cells": 1},
    "judge_briefings": {"rubric": _LONG_RUN},
    "item_comments": {"comment": 1},
}
"""For each text: how many zero bytes in a row it never has. JSON and times have none."""
_PROGRAMS = """
    SELECT 1 FROM sqlite_master WHERE type = 'trigger' OR type = 'view'
    AND lower(name) IN (
        'study', 'items', 'judges', 'pairs', 'replies', 'site', 'people', 'browsers', 'functions',
        'item_details', 'judge_briefings', 'item_comments', 'roster_entries', 'check_pairs'
    )
"""
_REPLIED = "replies JOIN pairs ON pairs.number = pair"
_NO_CHECK = "pairs.number NOT IN (SELECT pair FROM check_pairs)"
_OF_A_REPLY = "replies", "browsers", "item_comments"
"""The tables that hold what a person gave at one pair."""


class Heading(NamedTuple):
    """What all the answers of a study are answers to."""

    question: str
    kind: str
    columns: tuple[str, ...]


class Judge(NamedTuple):
    """One who answers, and gets each pair in so many `orders`."""

    name: str
    kind: str
    orders: int


class Briefing(NamedTuple):
    """What a model is told beside the question."""

    ties: bool = False
    reasons: bool = False
    rubric: str | None = None


class Details(NamedTuple):
    """What a study keeps of a reply, and shows to no judge."""

    name: str
    battle: str | None
    cells: dict[str, str | None]


class Reply(NamedTuple):
    """Either an answer, or the reason why there is none."""

    answer: float | None
    reason: str | None = None
    text: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0.0


class Effort(NamedTuple):
    """What one judge's replies took, and how many pairs were skipped for each reason."""

    input_tokens: int
    output_tokens: int
    seconds: list[float]
    reasons: Counter[str]


class Links(NamedTuple):
    """The tokens of the two links of `collect`, and their port. They outlast a restart."""

    judges: str
    organiser: str
    port: int


class Study(ExitStack):
    """One connection, for one thread at a time. Any number of them may share the file.

    The journal is SQLite's default. With a write-ahead log, a copy of the one file could lack the
    latest answers, and a network drive would not work.
    """

    def __init__(self, address: Path | str, source: str, patience: float = 60.0) -> None:
        """Connect. A write of another program is waited for, up to `patience` seconds."""
        super().__init__()
        self.source = source
        self.format = VERSION
        """That of the file, even once this copy of it is upgraded."""
        with self._errors():
            # The address is no URI, since SQLite refuses one that names a Windows server.
            self._db = sqlite3.connect(
                address, patience, isolation_level=None, check_same_thread=False
            )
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
            study._rows("PRAGMA synchronous = EXTRA")
            study._rows("PRAGMA fullfsync = ON")  # On macOS, fsync leaves data in a cache.
            study._rows("PRAGMA secure_delete = ON")  # What is withdrawn must leave the file.
            with study.transaction(writing=False):
                study._is_new()  # A first read takes the lock, and undoes a killed program's write.
                study._check_length(path.stat().st_size)
                if thorough:
                    study._check_content()
            if create:
                _make_private(path)
        return study

    @classmethod
    def in_memory(cls, content: bytes = b"", source: str = "The study") -> Self:
        """Open a study from its file's bytes, or an empty one."""
        study = cls(":memory:", source)
        if content:
            with study._closed_on_error(), study._errors():
                study._db.deserialize(content)
                study._check_length(len(content))
                study._check_content()
                study.upgrade()
        return study

    @classmethod
    def snapshot(cls, path: Path) -> Self:
        """Copy a study to memory in one step. However slowly that is read, no writer waits."""
        copy = cls.in_memory(source=str(path))
        with copy._closed_on_error():
            with cls.at(path, thorough=False) as study, study._errors():
                study._db.backup(copy._db)
            copy._check_content()
            copy.upgrade()
        return copy

    @classmethod
    def read(cls, content: Path | bytes, source: str) -> Self:
        """Bring a study into memory from a file that may be growing, a pipe, or gzip."""
        if isinstance(content, Path):
            if content.is_file() or content.is_dir() or not content.exists():
                # SQLite looks first: to open and close the file would drop this process's locks.
                try:
                    return cls.snapshot(content)
                except InputError:
                    if not (content.is_file() and sources.first_bytes(content)[:2] == sources.GZIP):
                        raise
            content = sources.read_bytes(content)
        if content.startswith(sources.GZIP):
            content = sources.gunzip(content, source)
        return cls.in_memory(content, source)

    @contextmanager
    def transaction(self, writing: bool = True) -> Iterator[None]:
        """Have all of a block's writes on the disk when it ends, or none. Reads see one state."""
        with self._errors(), ExitStack() as ending:
            self._db.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            ending.enter_context(self._db)
            try:
                yield
            except GeneratorExit:
                # Ctrl-C came just before the block. Closing the study has undone the transaction.
                ending.pop_all()

    def content(self) -> bytes:
        """Return the bytes of the whole file, from one moment."""
        with self.transaction(writing=False):
            self.heading()  # This takes the lock, with the error that says why it can't.
            return self._db.serialize()

    def set_patience(self, seconds: int) -> None:
        self._rows(f"PRAGMA busy_timeout = {1_000 * seconds}")

    @property
    def n_changes(self) -> int:
        """How many rows this connection has written."""
        return self._db.total_changes

    def revision(self) -> int:
        """Return a number that changes whenever another connection has written."""
        return self._rows("PRAGMA data_version")[0][0]

    def damaged(self, cause: object) -> InputError:
        return InputError(f"{self.source} is a damaged study ({cause}). Restore it from a copy.")

    # The question and the items

    def heading(self) -> Heading:
        """Return the question, after a check that this is a study which this version can read."""
        if self._rows("PRAGMA application_id") != [(_APPLICATION,)]:
            if self._is_new():
                raise InputError(f"{self.source} is empty, and no study. Check the path.")
            raise InputError(
                f"{self.source} is an SQLite file, but no study of pairlearn's. Export its table "
                "as CSV, or give another file."
            )
        if (version := self._rows("PRAGMA user_version")[0][0]) > VERSION:
            raise InputError(
                f"{self.source} is a study of format {version}, and this pairlearn reads up to "
                f"{VERSION}. Upgrade it."
            )
        if self._rows(_PROGRAMS):  # A view or a trigger is a program, which might never end.
            raise self.damaged("it has a trigger, or a view in place of a table")
        stored = self._rows("SELECT question, kind, columns FROM study")
        try:
            ((question, kind, columns),) = stored
            return Heading(question, kind, tuple(json.loads(columns)))
        except (ValueError, TypeError):
            raise self.damaged("its question is lost") from None

    def upgrade(self) -> None:
        """Bring a study of an earlier format to this one. On the disk, call it in a transaction."""
        if not self._is_new() and self._rows("PRAGMA user_version") == [(1,)]:
            self.format = 1
            for statement in _TO_FORMAT_2:
                self._rows(statement)

    def is_unused(self) -> bool:
        """Return whether the study has no judge, and so may begin anew."""
        return self._is_new() or not self._rows("SELECT 1 FROM judges LIMIT 1")

    def begin(self, heading: Heading) -> None:
        """Make the tables, or empty those of a study that has no judge."""
        emptying = (f"DELETE FROM {table}" for table in ("study", "items", "item_details"))
        for statement in (*_FORMAT_1, *_TO_FORMAT_2) if self._is_new() else emptying:
            self._rows(statement)
        self._rows("INSERT INTO study VALUES (?, ?, ?)", *heading[:2], json.dumps(heading.columns))

    def ids(self) -> dict[int, str]:
        return dict(self._rows("SELECT number, '' || id FROM items ORDER BY number"))

    def items(self) -> list[tuple[int, str, list[str | None]]]:
        """Return each item's number, id and cells."""
        stored = self._rows("SELECT number, id, cells FROM items")
        return [(number, name, json.loads(cells)) for number, name, cells in stored]

    def add_items(self, items: Iterable[tuple[int, str, Sequence[str | None]]]) -> None:
        rows = ((k, name, json.dumps(cells, ensure_ascii=False)) for k, name, cells in items)
        self._insert("INSERT INTO items VALUES (?, ?, ?)", rows)

    def details(self) -> dict[int, Details]:
        """Return those of each item, if the items have names."""
        stored = self._rows("SELECT item, '' || name, '' || battle, cells FROM item_details")
        try:
            return {k: Details(name, battle, dict(json.loads(c))) for k, name, battle, c in stored}
        except (ValueError, TypeError) as error:
            raise self.damaged(error) from None

    def keep_details(self, details: dict[int, Details]) -> None:
        rows = (
            (k, *new[:2], json.dumps(new.cells, ensure_ascii=False)) for k, new in details.items()
        )
        self._insert("REPLACE INTO item_details VALUES (?, ?, ?, ?)", rows)

    def has_battles(self) -> bool:
        query = "SELECT 1 FROM item_details WHERE battle NOT NULL LIMIT 1"
        return self._has_table("item_details") and bool(self._rows(query))

    # Judges

    def judges(self, who_replied: bool = False) -> dict[int, Judge]:
        condition = f"number IN (SELECT judge FROM {_REPLIED})" if who_replied else "1"
        query = f"SELECT number, '' || name, kind, orders FROM judges WHERE {condition} ORDER BY 1"
        return {number: Judge(*judge) for number, *judge in self._rows(query)}

    def add_judge(self, judge: Judge) -> tuple[int, str]:
        """Add a judge unless the name is taken. Return the number and the kind of its bearer."""
        self._rows("INSERT OR IGNORE INTO judges VALUES (NULL, ?, ?, ?)", *judge)
        return self._rows("SELECT number, kind FROM judges WHERE name = ?", judge.name)[0]

    def remove_if_silent(self, judge: int) -> None:
        """Strike out a judge who has given no reply, with their pairs."""
        if not self._rows(f"SELECT 1 FROM {_REPLIED} WHERE judge = ? LIMIT 1", judge):
            with self.transaction():
                self._rows("DELETE FROM pairs WHERE judge = ?", judge)
                self._rows("DELETE FROM judge_briefings WHERE judge = ?", judge)
                self._rows("DELETE FROM judges WHERE number = ?", judge)

    def briefings(self) -> dict[int, Briefing]:
        """Return what each model was told. A judge who is not here got the question alone."""
        if not self._has_table("judge_briefings"):
            return {}
        stored = self._rows("SELECT judge, ties, reasons, '' || rubric FROM judge_briefings")
        return {k: Briefing(bool(ties), bool(why), rubric) for k, ties, why, rubric in stored}

    def keep_briefing(self, judge: int, briefing: Briefing) -> None:
        self._rows("REPLACE INTO judge_briefings VALUES (?, ?, ?, ?)", judge, *briefing)

    def fingerprints(self) -> dict[str, set[str]]:
        """Return what each function that has judged is recognised by, under the judge's name."""
        if not self._has_table("functions"):
            return {}
        stored = self._rows("SELECT name, '' || fingerprint FROM functions")
        return {name: set(digests.split()) for name, digests in stored}

    def keep_fingerprint(self, name: str, digests: set[str]) -> None:
        with self.transaction():
            self._rows("REPLACE INTO functions VALUES (?, ?)", name, " ".join(sorted(digests)))

    # Pairs and replies

    def pairs(self) -> list[Any]:
        """Return a row of numbers for each pair, with the replies in both orders."""
        return self._rows(f"""
            SELECT judge, first, second, round, targeted, straight.answer, swapped.answer,
                (straight.pair IS NOT NULL) + (swapped.pair IS NOT NULL) >= orders, orders = 2,
                judge IN (SELECT judge FROM judge_briefings WHERE ties)
            FROM pairs JOIN judges ON judges.number = judge
            LEFT JOIN replies AS straight ON straight.pair = pairs.number AND straight.swapped = 0
            LEFT JOIN replies AS swapped ON swapped.pair = pairs.number AND swapped.swapped = 1
            WHERE {_NO_CHECK}
            ORDER BY pairs.number
        """)

    def last_pair(self) -> tuple[int, ...]:
        """Return the row of the newest pair, which begins with its number."""
        return next(iter(self._rows("SELECT * FROM pairs ORDER BY number DESC LIMIT 1")), ())

    def add_pairs(self, judge: int, round_number: int, pairs: Iterable[Sequence[int]]) -> None:
        """Add pairs, each as its two items and whether a model chose it."""
        rows = ((judge, first, second, round_number, chosen) for first, second, chosen in pairs)
        self._insert("INSERT INTO pairs VALUES (NULL, ?, ?, ?, ?, ?)", rows)

    def open_calls(self, judge: int, n_pairs: int, since: int, with_skips: bool) -> list[Any]:
        """Return the orders that lack a reply, among a judge's first pairs from a round on.

        Each is the pair, whether it is swapped, its round, and its items. Any skips come last.
        """
        query = """
            SELECT number, orders.swapped, round, first, second
            FROM (SELECT * FROM pairs WHERE judge = ? ORDER BY number LIMIT ?),
                (SELECT 0 AS swapped UNION SELECT 1) AS orders
            LEFT JOIN replies AS reply ON reply.pair = number AND reply.swapped = orders.swapped
            WHERE round >= ? AND (reply.pair IS NULL OR (? AND reply.answer IS NULL))
            ORDER BY reply.time, number, orders.swapped
        """
        return self._rows(query, judge, n_pairs, since, with_skips)

    def last_reply(self, judge: int, is_answer: bool) -> tuple[Sequence[int], Reply] | None:
        """Return a judge's latest answer or latest skip, after its call as in `open_calls`."""
        query = f"""
            SELECT pair, swapped, round, first, second, answer, reason, reply FROM {_REPLIED}
            WHERE judge = ? AND (answer IS NOT NULL) = ? ORDER BY time DESC LIMIT 1
        """
        latest = self._rows(query, judge, is_answer)
        return (latest[0][:5], Reply(*latest[0][5:])) if latest else None

    def record(self, replies: Iterable[tuple[int, int, Reply]]) -> None:
        """Add replies, each after its pair and whether that was swapped.

        A reply replaces a skip, and never an answer. The tokens of both were paid for.
        """
        statement = """
            INSERT INTO replies
                (pair, swapped, answer, reason, reply, input_tokens, output_tokens, seconds)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?)
            ON CONFLICT (pair, swapped) DO UPDATE SET
                answer = excluded.answer, reason = excluded.reason, reply = excluded.reply,
                seconds = excluded.seconds, time = excluded.time,
                input_tokens = input_tokens + excluded.input_tokens,
                output_tokens = output_tokens + excluded.output_tokens
            WHERE answer IS NULL
        """
        self._insert(statement, ((pair, swapped, *reply) for pair, swapped, reply in replies))

    def has_replies(self) -> bool:
        return bool(self._rows("SELECT 1 FROM replies LIMIT 1"))

    def replies(self) -> list[Any]:
        """Return a row for each reply, with the items' ids in the order that they were shown in."""
        return self._rows(f"""
            SELECT name, a.id, b.id, answer, reason, reply, round, time, seconds,
                input_tokens, output_tokens
            FROM {_REPLIED} JOIN judges ON judges.number = judge
            JOIN items AS a ON a.number = CASE WHEN swapped THEN second ELSE first END
            JOIN items AS b ON b.number = CASE WHEN swapped THEN first ELSE second END
            WHERE {_NO_CHECK}
            ORDER BY pair, swapped
        """)

    def efforts(self) -> dict[int, Effort]:
        """Return the effort of each judge who has replied."""
        tokens = f"SELECT judge, sum(input_tokens), sum(output_tokens) FROM {_REPLIED} GROUP BY 1"
        efforts = {row[0]: Effort(row[1], row[2], [], Counter()) for row in self._rows(tokens)}
        for judge, seconds in self._rows(f"SELECT judge, seconds + 0 FROM {_REPLIED}"):
            efforts[judge].seconds.append(seconds)
        skips = f"""
            SELECT judge, min(reason) FROM {_REPLIED} WHERE reason NOT NULL AND {_NO_CHECK}
            GROUP BY pair
        """
        for judge, reason in self._rows(skips):
            efforts[judge].reasons[reason] += 1
        return efforts

    # What only `collect` uses

    def links(self) -> Links | None:
        if not self._has_table("site"):
            return None
        return next(map(Links._make, self._rows("SELECT judges, organiser, port FROM site")), None)

    def keep_links(self, links: Links) -> None:
        self._rows("DELETE FROM site")
        self._rows("INSERT INTO site VALUES (?, ?, ?)", *links)

    def people(self) -> list[tuple[int, str, str]]:
        """Return each person's number, name and token."""
        return self._rows("SELECT number, name, token FROM people JOIN judges ON number = judge")

    def add_person(self, name: str, token: str) -> int | None:
        """Return the new person's number, or None if any judge has that name."""
        if self._rows("SELECT 1 FROM judges WHERE name = ?", name):
            return None
        number, _ = self.add_judge(Judge(name, PERSON, 1))
        self._rows("INSERT INTO people VALUES (?, ?)", number, token)
        return number

    def remove_person(self, judge: int) -> None:
        """Delete a person's name, and all that they were shown and gave."""
        self.remove_pairs(
            k for (k,) in self._rows("SELECT number FROM pairs WHERE judge = ?", judge)
        )
        self._rows("DELETE FROM people WHERE judge = ?", judge)
        self._rows("DELETE FROM judges WHERE number = ?", judge)

    def remove_people(self) -> None:
        for judge, _, _ in self.people():
            self.remove_person(judge)
        self._rows("DELETE FROM judges WHERE kind = ?", PAGE)

    def keep_token(self, judge: int, token: str) -> None:
        self._rows("UPDATE people SET token = ? WHERE judge = ?", token, judge)

    def roster(self) -> dict[str, str]:
        """Return the token of everyone who has ever been on the roster, by name."""
        return dict(self._rows("SELECT name, token FROM roster_entries"))

    def keep_on_roster(self, name: str, token: str, cells: dict[str, str | None]) -> None:
        content = json.dumps(cells, ensure_ascii=False)
        self._rows("REPLACE INTO roster_entries VALUES (?, ?, ?)", name, token, content)

    def served(self) -> list[Any]:
        """Return every pair with its round, and any reply and its browser. Open pairs come last."""
        return self._rows(f"""
            SELECT first, second, targeted, round, {_NO_CHECK},
                number, judge, replies.pair IS NOT NULL AS replied, answer, digest
            FROM pairs LEFT JOIN replies ON replies.pair = number AND swapped = 0
            LEFT JOIN browsers ON browsers.pair = number
            ORDER BY NOT replied, number
        """)

    def n_items_judged(self) -> int:
        answered = f"FROM {_REPLIED} WHERE answer IS NOT NULL AND {_NO_CHECK}"
        query = f"SELECT count(*) FROM (SELECT first {answered} UNION SELECT second {answered})"
        return self._rows(query)[0][0]

    def keep_browser(self, pair: int, digest: str) -> None:
        self._rows("REPLACE INTO browsers VALUES (?, ?)", pair, digest)

    def keep_check(self, pair: int, expected: float) -> None:
        self._rows("INSERT INTO check_pairs VALUES (?, ?)", pair, expected)

    def checks(self) -> list[Any]:
        """Return each reply to a check: its judge, its items' ids, the known answer, the given."""
        return self._rows(f"""
            SELECT name, a.id, b.id, expected, answer
            FROM {_REPLIED} JOIN check_pairs USING (pair) JOIN judges ON judges.number = judge
            JOIN items AS a ON a.number = first JOIN items AS b ON b.number = second
            ORDER BY judge, pairs.number
        """)

    def keep_comment(self, pair: int, item: int, comment: str) -> None:
        self._rows("INSERT INTO item_comments VALUES (?, ?, ?)", pair, item, comment)

    def comments_by_place(self) -> dict[tuple[int, int], str]:
        """Return the comments by their pair and their item."""
        stored = self._rows("SELECT pair, item, '' || comment FROM item_comments")
        return {(pair, item): comment for pair, item, comment in stored}

    def comments(self) -> list[Any]:
        """Return the item's id, the judge and the text of each comment, item by item."""
        return self._rows("""
            SELECT id, name, '' || comment
            FROM item_comments JOIN items ON items.number = item
            JOIN pairs ON pairs.number = pair JOIN judges ON judges.number = judge
            ORDER BY item, pair
        """)

    def remove_reply(self, pair: int) -> None:
        for table in _OF_A_REPLY:
            self._rows(f"DELETE FROM {table} WHERE pair = ?", pair)

    def remove_pairs(self, pairs: Iterable[int]) -> None:
        for pair in pairs:
            self.remove_reply(pair)
            self._rows("DELETE FROM check_pairs WHERE pair = ?", pair)
            self._rows("DELETE FROM pairs WHERE number = ?", pair)

    # The file

    def _rows(self, query: str, *values: Any) -> list[Any]:
        with self._errors():
            return self._db.execute(query, values).fetchall()

    def _insert(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        with self._errors():
            self._db.executemany(statement, rows)

    def _is_new(self) -> bool:
        return not self._rows("SELECT 1 FROM sqlite_master LIMIT 1")

    def _has_table(self, name: str) -> bool:
        return bool(self._rows("SELECT 1 FROM sqlite_master WHERE name = ?", name))

    def _check_length(self, n_bytes: int) -> None:
        """Refuse a file that ends within a page, the rest of which SQLite would read as zeros."""
        self._is_new()  # This refuses a file of another kind.
        if n_bytes % self._rows("PRAGMA page_size")[0][0]:
            raise self.damaged("it is cut short")

    def _check_content(self) -> None:
        """Refuse a study with a lost sector, which a query would pass over in silence.

        SQLite checks how the rows and pages fit together. That leaves a sector inside a long text.
        """
        if self._is_new():
            return
        self.heading()
        if self._rows("PRAGMA integrity_check(1)") != [("ok",)]:
            raise self.damaged("part of it is lost or overwritten")
        for table, lengths in _ZEROS_THAT_ARE_DAMAGE.items():
            zeroed = (f"instr(CAST({name} AS BLOB), zeroblob({n}))" for name, n in lengths.items())
            query = f"SELECT 1 FROM {table} WHERE {' OR '.join(zeroed)} LIMIT 1"
            if self._has_table(table) and self._rows(query):
                raise self.damaged("part of a text is overwritten")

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


def new_token() -> str:
    return secrets.token_hex(16)


def looks_like_study(start: bytes) -> bool:
    """Return whether a file that begins so may be a study, even one whose first sector is lost."""
    return start.startswith(SQLITE) or (start[:1] == b"\0" and _FORMAT_1[0].encode()[:20] in start)


def is_side_file(path: Path) -> bool:
    """Return whether SQLite keeps this name for the journal of a study, which need not be there."""
    path = path.resolve()
    name, _, ending = path.name.rpartition("-")
    if not name or ending.lower() not in ("journal", "wal", "shm"):
        return False
    study = path.with_name(name)
    return study.is_file() and looks_like_study(sources.first_bytes(study))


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
