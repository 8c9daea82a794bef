"""Each judge's place in a study, and the rules by which an answer moves it.

The methods that take a study run in the writer's thread, inside its transaction. Other threads read
`turns`, which holds only what is on the disk.

The one thread that writes to the study. Requests that arrive together share one commit.
"""

import secrets
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

from pairlearn._io.formats.study import Study
from pairlearn._study.items import ShownItems
from pairlearn._study.rounds import Design
from pairlearn._study.web.pair_queue import Key, Pair, PairQueue
from pairlearn._utils.errors import InputError
from pairlearn._utils.types import Ints

PERSON = "person"
MOST_UNDONE = 3
"""How many answers in a row a judge may take back."""
_SERVED = """
    SELECT number, judge, first, second, targeted, answer, digest,
        replies.pair IS NOT NULL AS replied
    FROM pairs LEFT JOIN replies ON replies.pair = number AND swapped = 0
    LEFT JOIN browsers ON browsers.pair = number
    ORDER BY NOT replied, number
"""
_REPLY = """
    INSERT OR REPLACE INTO replies
        (pair, swapped, answer, reason, input_tokens, output_tokens, seconds)
    VALUES (?, 0, ?, ?, 0, 0, ?)
"""


def new_token() -> str:
    return secrets.token_hex(16)


class Served(NamedTuple):
    number: int
    pair: Pair


class Turn(NamedTuple):
    """All that a judge's page shows."""

    name: str
    token: str
    n_done: int
    current: Served | None
    last: Served | None
    """The pair whose answer may be taken back."""
    last_browser: str | None
    """The browser that gave that answer, if it is known."""
    upcoming: Pair | None
    """The likely next pair, whose photos can load in the meantime."""

    def undoable(self, browser: str | None) -> Served | None:
        """Return the pair whose answer this browser may take back, which it must have given."""
        return self.last if browser and browser == self.last_browser else None


@dataclass
class _Person:
    number: int
    name: str
    token: str
    served: list[Served] = field(default_factory=list)
    answers: list[float | None] = field(default_factory=list)
    """Those to the first of the served pairs. None is a skip."""
    browsers: list[str | None] = field(default_factory=list)
    """The browser that gave each of the answers, if it is known."""
    had: set[Key] = field(default_factory=set)
    upcoming: Pair | None = None


class Sessions:
    def __init__(self, items: ShownItems, numbers: Ints, design: Design) -> None:
        """`numbers` has each row's number in the study. `design.n_pairs` is each judge's quota."""
        self._items, self._design, self._numbers = items, design, numbers.tolist()
        self._rows = {number: row for row, number in enumerate(self._numbers)}
        self._quota = design.n_pairs or float("inf")
        self.turns: dict[str, Turn] = {}
        """By each judge's token."""
        self.n_served = 0
        self._began, self._shown = time.monotonic(), dict[str, float]()

    def load(self, study: Study) -> None:
        named = study.rows("SELECT number, name, token FROM people JOIN judges ON number = judge")
        people, served = {row[0]: _Person(*row) for row in named}, []
        self._last_written = 0
        for number, judge, *ends, answer, browser, replied in study.rows(_SERVED):
            served.append(pair := self._pair(*ends))
            if person := people.get(judge):
                person.served.append(Served(number, pair))
                person.had.add(pair.key)
                person.answers += [answer] * replied
                person.browsers += [browser] * replied
                self._last_written = max(self._last_written, number)
        self._supply = PairQueue(self._items, self._design, served)
        self._people = {person.token: person for person in people.values()}
        self._changed = set(self._people)
        self._round = study.rows("SELECT coalesce(max(round), 0) + 1 FROM pairs")[0][0]

    def begin(self, study: Study) -> None:
        """`ask` may be adding pairs to the same study, and they count towards the cap."""
        query = "SELECT number, first, second, targeted FROM pairs WHERE number > ? ORDER BY number"
        others = study.rows(query, self._last_written)
        self._supply.take(self._pair(*row[1:]) for row in others)
        self._highest = others[-1][0] if others else self._last_written

    def committed(self) -> None:
        while self._changed:
            person = self._people[self._changed.pop()]
            self.turns[person.token] = self._turn(person)

    def showing(self, token: str) -> None:
        """Start the judge's clock. Any thread may."""
        self._shown[token] = time.monotonic()

    def wants_pair(self, turn: Turn) -> bool:
        return not turn.current and turn.n_done < self._quota

    def join(self, study: Study, name: str, sure: bool) -> str | None:
        """Return the token of a new judge, or of the known one who is `sure` to have this name."""
        query = "SELECT token FROM judges LEFT JOIN people ON judge = number WHERE name = ?"
        if known := study.rows(query, name):
            return known[0][0] if sure else None
        study.rows("INSERT INTO judges VALUES (NULL, ?, ?, 1)", name, PERSON)
        person = _Person(study.rows("SELECT last_insert_rowid()")[0][0], name, new_token())
        study.rows("INSERT INTO people VALUES (?, ?)", person.number, person.token)
        self._people[person.token] = person
        self.serve(study, person.token)
        return person.token

    def serve(self, study: Study, token: str) -> None:
        """See that the judge has an open pair, if one is due and any is allowed."""
        self._changed.add(token)
        person, supply = self._people[token], self._supply
        if len(person.answers) < len(person.served) or len(person.answers) >= self._quota:
            return
        pair, person.upcoming = person.upcoming, None
        if not (pair and supply.allows(pair)):
            pair = supply.choose(person.had, person.number)
        if not pair:
            return
        self._last_written = self._highest = number = self._highest + 1
        ends = self._numbers[pair.first], self._numbers[pair.second]
        row = number, person.number, *ends, self._round, pair.targeted
        study.rows("INSERT INTO pairs VALUES (?, ?, ?, ?, ?, ?)", *row)
        supply.take([pair])
        person.served.append(Served(number, pair))
        person.had.add(pair.key)
        self.n_served += 1
        if self._items.photos and len(person.served) < self._quota:
            person.upcoming = supply.choose(person.had, person.number)

    def answer(
        self, study: Study, token: str, number: int, answer: float | None, browser: str | None
    ) -> bool:
        """Return whether the study holds this answer now. One that comes twice counts once."""
        person = self._people[token]
        n_done = len(person.answers)
        if n_done < len(person.served) and person.served[n_done].number == number:
            seconds = time.monotonic() - self._shown.get(token, self._began)
            reason = "the judge skipped it" if answer is None else None
            study.rows(_REPLY, number, answer, reason, round(seconds, 3))
            if browser:
                study.rows("INSERT OR REPLACE INTO browsers VALUES (?, ?)", number, browser)
            person.answers.append(answer)
            person.browsers.append(browser)
            self.serve(study, token)
            return True
        numbers = (each.number for each in person.served)
        return (number, answer) in zip(numbers, person.answers, strict=False)

    def undo(self, study: Study, token: str, number: int, browser: str | None) -> bool:
        """Return whether that pair is the judge's open one now."""
        person = self._people[token]
        if (last := self._turn(person).undoable(browser)) and last.number == number:
            study.rows("DELETE FROM replies WHERE pair = ?", number)
            study.rows("DELETE FROM browsers WHERE pair = ?", number)
            person.answers.pop()
            person.browsers.pop()
            self._changed.add(token)
        return number in (each.number for each in person.served[len(person.answers) :][:1])

    def change(
        self, study: Study, token: str, number: int, answer: float | None, browser: str | None
    ) -> bool:
        is_open = self.undo(study, token, number, browser)
        return is_open and self.answer(study, token, number, answer, browser)

    def next_round(self, study: Study, plan: Ints) -> None:
        self._supply.use(plan)
        self._round += 1

    def _pair(self, first: int, second: int, targeted: int) -> Pair:
        return Pair(self._rows.get(first, ~first), self._rows.get(second, ~second), targeted)

    def _turn(self, person: _Person) -> Turn:
        served, n_done = person.served, len(person.answers)
        current = served[n_done] if n_done < min(len(served), self._quota) else None
        last = served[n_done - 1] if n_done and len(served) - n_done <= MOST_UNDONE else None
        browser = person.browsers[-1] if last else None
        return Turn(person.name, person.token, n_done, current, last, browser, person.upcoming)


_Given = ParamSpec("_Given")
_Result = TypeVar("_Result")
_Job = tuple[Callable[[Study], Any], Future[Any]]
_PATIENCE = 10
"""Seconds for which a judge waits while another program has the study locked."""


class NotSavedError(Exception):
    """Nothing of the request is in the study."""


class Writer:
    def __init__(self, path: Path, desk: Sessions, tell: Callable[[str], None]) -> None:
        self._desk, self._tell = desk, tell
        self._jobs, self._thread = SimpleQueue[_Job](), ThreadPoolExecutor(1, "writer")
        self.trouble: str | None = None
        """Why the latest write failed, if it did."""
        self._study = self._thread.submit(self._open, path).result()

    def close(self) -> None:
        self._thread.submit(self._study.close)
        self._thread.shutdown()

    def run(
        self,
        method: Callable[Concatenate[Study, _Given], _Result],
        *given: _Given.args,
        **options: _Given.kwargs,
    ) -> _Result:
        """Return the result of one of the desk's methods, once what it wrote is on the disk."""
        result = Future[_Result]()
        self._jobs.put((lambda study: method(study, *given, **options), result))
        try:
            self._thread.submit(self._write)
        except RuntimeError:  # The command is ending.
            raise NotSavedError from None
        return result.result()

    def _open(self, path: Path) -> Study:
        study = Study.at(path)
        study.rows(f"PRAGMA busy_timeout = {1_000 * _PATIENCE}")
        with study.transaction(writing=False):
            self._desk.load(study)
        self._desk.committed()
        self._stale = False
        return study

    def _write(self) -> None:
        if not (jobs := [self._jobs.get() for _ in range(self._jobs.qsize())]):
            return
        study, n_changes = self._study, self._study.n_changes
        try:
            with study.transaction():
                if self._stale:
                    self._desk.load(study)
                self._desk.begin(study)
                results = [work(study) for work, _ in jobs]
        except Exception as error:
            self._stale = True  # The desk has moved on, and the study has not.
            expected = isinstance(error, OSError | InputError)
            for _, future in jobs:
                future.set_exception(NotSavedError() if expected else error)
            self._report(
                f"Answers can't be saved in {study.source}: {getattr(error, 'strerror', error)}. "
                "Those so far are safe, and judges are asked to try again. Check the free space "
                "on its disk, and close any program that is editing it."
            )
            return
        self._stale = False
        self._desk.committed()
        for (_, future), result in zip(jobs, results, strict=True):
            future.set_result(result)
        if study.n_changes > n_changes:
            self._report(None)

    def _report(self, trouble: str | None) -> None:
        if trouble != self.trouble:
            self.trouble = trouble
            self._tell(trouble or "Answers are being saved again.")
