"""Each person's place in a study, the rules by which an answer moves it, and its one writer.

`Writer` runs the methods of `Sessions` in its own thread, inside a transaction. Other threads read
`Sessions.turns`, which holds only what is on the disk.
"""

import secrets
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from queue import SimpleQueue
from typing import Any, NamedTuple, TypeVar

import numpy as np

from pairlearn._io.formats.study_database import Reply, Study
from pairlearn._study.scheduler import Key, Pair, PairQueue, Scheduler
from pairlearn._study.status import say
from pairlearn._utils.arrays import Ints
from pairlearn._utils.errors import InputError

_MOST_UNDONE = 3
"""How many answers in a row a judge may take back."""
_PATIENCE = 10
"""Seconds for which a judge waits while another program has the study locked."""
_Result = TypeVar("_Result")


class Served(NamedTuple):
    """A pair that a person was shown, under its number in the study."""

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
    """The next pair, whose photos can load in the meantime."""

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

    def show(self, served: Served) -> None:
        self.served.append(served)
        self.had.add(served.pair.key)

    def is_at(self, number: int) -> bool:
        """Return whether this is the pair that is open."""
        n_done = len(self.answers)
        return n_done < len(self.served) and self.served[n_done].number == number


class Sessions:
    """The people of a study, each known by the token of their page."""

    def __init__(self, study: Study, scheduler: Scheduler, look_ahead: bool = False) -> None:
        """With `look_ahead`, each person's next pair is chosen one answer early."""
        self.study, self._scheduler, self._look_ahead = study, scheduler, look_ahead
        self._quota = scheduler.design.n_pairs or float("inf")
        self._began, self._shown = time.monotonic(), dict[str, float]()
        self.turns: dict[str, Turn] = {}
        self.n_served = 0
        with study.transaction(writing=False):
            self.load()
        self.publish()

    def load(self) -> None:
        """Take all from the study anew."""
        people = {row[0]: _Person(*row) for row in self.study.people()}
        served = self.study.served()
        known = np.array([row[:4] for row in served], np.intp).reshape(-1, 4).T
        known[:2] = self._scheduler.rows_of(known[:2])
        for pair, row in zip(map(Pair, *known[:3].tolist()), served, strict=True):
            number, judge, has_reply, answer, browser = row[4:]
            if person := people.get(judge):
                person.show(Served(number, pair))
                if has_reply:
                    person.answers.append(answer)
                    person.browsers.append(browser)
        self._people = {person.token: person for person in people.values()}
        self._changed = set(self._people)
        self._queue = PairQueue(self._scheduler, known[:3], rotate=True)
        self._sides = np.random.default_rng([self._scheduler.design.seed, len(served), 1])
        self._round = int(known[3].max(initial=0)) + 1
        self._last_pair = self.study.last_pair()

    def catch_up(self) -> None:
        """Load again if `ask` has added pairs to the same study, as they count towards the cap."""
        if self.study.last_pair() != self._last_pair:
            self.load()

    def publish(self) -> None:
        """Let the pages see what has been committed."""
        while self._changed:
            person = self._people[self._changed.pop()]
            self.turns[person.token] = self._turn(person)

    def start_clock(self, token: str) -> None:
        """Note that a judge's page is being sent. Any thread may."""
        self._shown[token] = time.monotonic()

    def wants_pair(self, turn: Turn) -> bool:
        return not turn.current and turn.n_done < self._quota

    def join(self, name: str, sure: bool) -> str | None:
        """Return the token of a new judge, or of the known one who is `sure` to have this name."""
        token = new_token()
        if (number := self.study.add_person(name, token)) is None:
            namesakes = (person.token for person in self._people.values() if person.name == name)
            return next(namesakes, None) if sure else None
        self._people[token] = _Person(number, name, token)
        self.serve(token)
        return token

    def serve(self, token: str) -> None:
        """See that the judge has an open pair, if one is due and any is allowed."""
        self._changed.add(token)
        person = self._people[token]
        if len(person.answers) < len(person.served) or len(person.answers) >= self._quota:
            return
        if not (pair := person.upcoming or self._next_pair(person)):
            return
        first, second = self._scheduler.numbers[[pair.first, pair.second]].tolist()
        self.study.add_pairs(person.number, self._round, [(first, second, pair.targeted)])
        self._last_pair = self.study.last_pair()
        person.show(Served(self._last_pair[0], pair))
        self.n_served += 1
        has_more = self._look_ahead and len(person.served) < self._quota
        person.upcoming = self._next_pair(person) if has_more else None

    def answer(self, token: str, number: int, answer: float | None, browser: str | None) -> bool:
        """Return whether the study holds this answer now. One that comes twice counts once."""
        person = self._people[token]
        if not person.is_at(number):
            numbers = (served.number for served in person.served)
            return (number, answer) in zip(numbers, person.answers, strict=False)
        seconds = round(time.monotonic() - self._shown.get(token, self._began), 3)
        reason = "the judge skipped it" if answer is None else None
        self.study.record([(number, 0, Reply(answer, reason, seconds=seconds))])
        if browser:
            self.study.keep_browser(number, browser)
        person.answers.append(answer)
        person.browsers.append(browser)
        self.serve(token)
        return True

    def undo(self, token: str, number: int, browser: str | None) -> bool:
        """Take back the answer to a pair, if allowed. Return whether that pair is open now."""
        person = self._people[token]
        if (last := self._turn(person).undoable(browser)) and last.number == number:
            self.study.remove_reply(number)
            person.answers.pop()
            person.browsers.pop()
            self._changed.add(token)
        return person.is_at(number)

    def change(self, token: str, number: int, answer: float | None, browser: str | None) -> bool:
        return self.undo(token, number, browser) and self.answer(token, number, answer, browser)

    def next_round(self, plan: Ints) -> None:
        self._queue.use(plan)
        self._round += 1

    def _next_pair(self, person: _Person) -> Pair | None:
        """Take a pair from the queue, and shuffle its sides."""
        pair = next(iter(self._queue.take(1, person.had, person.number)), None)
        if pair and self._sides.random() < 0.5:
            return Pair(pair.second, pair.first, pair.targeted)
        return pair

    def _turn(self, person: _Person) -> Turn:
        served, n_done = person.served, len(person.answers)
        current = served[n_done] if n_done < min(len(served), self._quota) else None
        last = served[n_done - 1] if n_done and len(served) - n_done <= _MOST_UNDONE else None
        browser = person.browsers[-1] if last else None
        return Turn(person.name, person.token, n_done, current, last, browser, person.upcoming)


def new_token() -> str:
    return secrets.token_hex(16)


class NotSavedError(Exception):
    """Nothing of the request is in the study."""


class Writer:
    """The one thread that writes to the study. Requests that arrive together share one commit."""

    def __init__(self, sessions: Sessions) -> None:
        sessions.study.set_patience(_PATIENCE)
        self._sessions, self._is_stale = sessions, False
        self._jobs = SimpleQueue[tuple[Callable[[], Any], Future[Any]]]()
        self._thread = ThreadPoolExecutor(1, "writer")
        self.trouble: str | None = None
        """Why the latest write failed, if it did."""

    def close(self) -> None:
        """Finish the writes that are waiting, and take no more."""
        self._thread.shutdown()

    def run(self, method: Callable[..., _Result], *arguments: Any) -> _Result:
        """Return the result of one of the sessions' methods, once what it wrote is on the disk."""
        result = Future[_Result]()
        self._jobs.put((partial(method, *arguments), result))
        try:
            self._thread.submit(self._write)
        except RuntimeError:  # The server is stopping.
            raise NotSavedError from None
        return result.result()

    def _write(self) -> None:
        if not (jobs := [self._jobs.get() for _ in range(self._jobs.qsize())]):
            return
        sessions, study = self._sessions, self._sessions.study
        n_changes = study.n_changes
        try:
            with study.transaction():
                if self._is_stale:
                    sessions.load()
                sessions.catch_up()
                results = [work() for work, _ in jobs]
        except Exception as error:
            self._is_stale = True  # The sessions have moved on, and the study has not.
            self._report(
                f"Answers can't be saved in {study.source}: {getattr(error, 'strerror', error)}. "
                "Those so far are safe, and judges are asked to try again. Check the free space "
                "on its disk, and close any program that is editing it."
            )
            is_expected = isinstance(error, OSError | InputError)
            for _, future in jobs:
                future.set_exception(NotSavedError() if is_expected else error)
            return
        self._is_stale = False
        sessions.publish()
        if study.n_changes > n_changes:
            self._report(None)
        for (_, future), result in zip(jobs, results, strict=True):
            future.set_result(result)

    def _report(self, trouble: str | None) -> None:
        if trouble != self.trouble:
            self.trouble = trouble
            with suppress(OSError):  # The log may be on the same full disk.
                say(trouble or "Answers are being saved again.")
