"""Each person's place in a study, and the rules by which an answer moves it.

`Writer` runs the methods of `Sessions` in its own thread, inside a transaction. Other threads read
`Sessions.turns`, which holds only what is on the disk.
"""

import time
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import numpy as np

from pairlearn._io.formats.study_database import Reply, Study
from pairlearn._study.check_pairs import CheckPairs
from pairlearn._study.roster import Roster
from pairlearn._study.scheduler import Key, Pair, PairQueue, Scheduler
from pairlearn._utils.arrays import Ints

_MOST_UNDONE = 3
"""How many answers in a row a judge may take back."""
_Named = TypeVar("_Named", "Turn", "_Person")


class Served(NamedTuple):
    """A pair that a person was shown, under its number in the study."""

    number: int
    pair: Pair


class Given(NamedTuple):
    """What a person gave for a pair."""

    answer: float | None
    """None is a skip."""
    browser: str | None = None
    """The browser that sent it, if that is known."""
    comments: tuple[str, str] = "", ""


class Turn(NamedTuple):
    """All that a judge's page shows."""

    name: str
    token: str
    given: tuple[Given, ...]
    n_counted: int
    """How many of those count towards the judge's number of pairs."""
    current: Served | None
    taken_back: Given | None
    """What had been given for the current pair, if that was undone."""
    last: Served | None
    """The pair whose answer may be taken back."""
    upcoming: Pair | None
    """The next pair, whose photos can load in the meantime."""

    def undoable(self, browser: str | None) -> Served | None:
        """Return the pair whose answer this browser may take back, which it must have given."""
        return self.last if self.last and browser and browser == self.given[-1].browser else None

    def withdrawable(self, browser: str | None, has_own_link: bool) -> list[int]:
        """Return the places of the replies that this browser may delete.

        A name is no password. So without a link of one's own, only the browser that began may
        delete them all, and another may delete those that it gave.
        """
        own = [k for k, given in enumerate(self.given) if browser and given.browser == browser]
        return list(range(len(self.given))) if has_own_link or own[:1] == [0] else own

    def has_earned(self, quota: int | None) -> bool:
        """Return whether a judge who stops now has done the work.

        Short of their number, they must have answered as many as they skipped, and some if any was
        on offer.
        """
        n_answers = sum(given.answer is not None for given in self.given)
        if quota and n_answers >= quota:
            return True
        return 2 * n_answers >= len(self.given) and bool(n_answers or not self.current)


@dataclass(frozen=True)
class Rules:
    """What decides a person's pairs, beside the scheduler."""

    roster: Roster | None = None
    checks: CheckPairs = field(default_factory=CheckPairs)
    skips_count: bool = True
    """Whether a skip counts towards a judge's number of pairs."""
    look_ahead: bool = False
    """Whether each person's next pair is chosen one answer early."""


@dataclass
class _Person:
    number: int
    name: str
    token: str
    barred: frozenset[int]
    """The rows that they must not see."""
    served: list[Served] = field(default_factory=list)
    given: list[Given] = field(default_factory=list)
    """For the first of the served pairs."""
    taken_back: dict[int, Given] = field(default_factory=dict)
    """By the pair's number. These are in memory alone."""
    had: set[Key] = field(default_factory=set)
    upcoming: Pair | None = None

    @property
    def open_pair(self) -> Served | None:
        return self.served[len(self.given)] if len(self.given) < len(self.served) else None

    def if_open(self, number: int) -> Served | None:
        return served if (served := self.open_pair) and served.number == number else None


class Sessions:
    """The people of a study, each known by the token of their page."""

    def __init__(self, study: Study, scheduler: Scheduler, rules: Rules) -> None:
        self.study, self._scheduler, self._rules = study, scheduler, rules
        self._quota = scheduler.design.n_pairs or float("inf")
        self._began, self._shown = time.monotonic(), dict[str, float]()
        self.turns: dict[str, Turn] = {}
        self.n_served = 0
        with study.transaction(writing=False):
            self.load()
        self.publish()

    def load(self) -> None:
        """Take all from the study anew."""
        people = {row[0]: self._person(*row) for row in self.study.people()}
        served, comments = self.study.served(), self.study.comments_by_place()
        known = np.array([row[:5] for row in served], np.intp).reshape(-1, 5).T
        known[:2] = self._scheduler.rows_of(known[:2])
        reserved = set(self._rules.checks.known)
        for pair, row in zip(map(Pair, *known[:3].tolist()), served, strict=True):
            is_ordinary, number, judge, has_reply, answer, browser = row[4:]
            if not is_ordinary:
                reserved.add(pair.key)
            if not (person := people.get(judge)):
                continue
            person.had.add(pair.key)
            if has_reply:
                first, second = (comments.get((number, item), "") for item in row[:2])
                person.given.append(Given(answer, browser, (first, second)))
            if has_reply or person.barred.isdisjoint(pair.key):  # The roster may be newer.
                person.served.append(Served(number, pair))
        self._people = {person.token: person for person in people.values()}
        self._changed = {*self._people, *self.turns}
        self._queue = PairQueue(self._scheduler, known[:3], rotate=True, reserved=reserved)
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
            if person := self._people.get(token := self._changed.pop()):
                self.turns[token] = self._turn(person)
            else:
                self.turns.pop(token, None)

    # Any thread may call these three.

    def start_clock(self, token: str) -> None:
        """Note that a judge's page is being sent."""
        self._shown[token] = time.monotonic()

    def wants_pair(self, turn: Turn) -> bool:
        return not turn.current and turn.n_counted < self._quota

    def called(self, name: str) -> Turn | None:
        return _called(name, list(self.turns.values()))  # The writer may add one meanwhile.

    # Only the writer calls the rest. A judge may have withdrawn since their request came.

    def join(self, name: str, token: str, is_sure: bool) -> str | None:
        """Return the token of a new judge, or that of a namesake if one `is_sure` to be them."""
        if known := _called(name, list(self._people.values())):
            return known.token if is_sure or known.token == token else None
        if (number := self.study.add_person(name, token)) is None:
            return None
        self._people[token] = self._person(number, name, token)
        self.serve(token)
        return token

    def serve(self, token: str) -> None:
        """See that the judge has an open pair, if one is due and any is allowed."""
        self._changed.add(token)
        person = self._people.get(token)
        if not person or person.open_pair or self._n_counted(person) >= self._quota:
            return
        if not (pair := person.upcoming or self._next_pair(person)):
            return
        first, second = self._numbers(pair)
        self.study.add_pairs(person.number, self._round, [(first, second, pair.targeted)])
        self._last_pair = self.study.last_pair()
        person.served.append(served := Served(self._last_pair[0], pair))
        person.had.add(pair.key)
        if pair.key in self._rules.checks.known:
            self.study.keep_check(served.number, self._rules.checks.expected(pair))
        self.n_served += 1
        has_more = self._rules.look_ahead and self._n_counted(person) + 1 < self._quota
        person.upcoming = self._next_pair(person) if has_more else None

    def answer(self, token: str, number: int, given: Given) -> bool:
        """Return whether the study holds this answer now. One that comes twice counts once."""
        if not (person := self._people.get(token)):
            return False
        if not (served := person.if_open(number)):
            done = zip(person.served, person.given, strict=False)
            return any((at.number, old.answer) == (number, given.answer) for at, old in done)
        seconds = round(time.monotonic() - self._shown.get(token, self._began), 3)
        reason = "the judge skipped it" if given.answer is None else None
        self.study.record([(number, 0, Reply(given.answer, reason, seconds=seconds))])
        if given.browser:
            self.study.keep_browser(number, given.browser)
        for item, comment in zip(self._numbers(served.pair), given.comments, strict=True):
            if comment:
                self.study.keep_comment(number, item, comment)
        person.given.append(given)
        self.serve(token)
        return True

    def undo(self, token: str, number: int, browser: str | None) -> bool:
        """Take back the answer to a pair, if allowed. Return whether that pair is open now."""
        if not (person := self._people.get(token)):
            return False
        if (last := self._turn(person).undoable(browser)) and last.number == number:
            self.study.remove_reply(number)
            person.taken_back[number] = person.given.pop()
            self._changed.add(token)
        return bool(person.if_open(number))

    def change(self, token: str, number: int, given: Given) -> bool:
        return self.undo(token, number, given.browser) and self.answer(token, number, given)

    def withdraw(self, token: str, browser: str | None, has_own_link: bool) -> tuple[int, int]:
        """Delete what this browser may, with the name if that is all. Count the gone and kept."""
        if not (person := self._people.get(token)):
            return 0, 0
        places = self._turn(person).withdrawable(browser, has_own_link)
        if n_kept := len(person.given) - len(places):
            self.study.remove_pairs(person.served[k].number for k in places)
        else:
            self.study.remove_person(person.number)
        if places or not n_kept:
            self.load()
        return len(places), n_kept

    def next_round(self, plan: Ints) -> None:
        self._queue.use(plan)
        self._round += 1

    def _person(self, number: int, name: str, token: str) -> _Person:
        invited = self._rules.roster and self._rules.roster.by_token.get(token)
        return _Person(number, name, token, invited.barred if invited else frozenset())

    def _numbers(self, pair: Pair) -> list[int]:
        return self._scheduler.numbers[[pair.first, pair.second]].tolist()

    def _n_counted(self, person: _Person) -> int:
        if self._rules.skips_count:
            return len(person.given)
        return sum(given.answer is not None for given in person.given)

    def _next_pair(self, person: _Person) -> Pair | None:
        """Take a check if one is due, or else a pair from the queue, and shuffle its sides."""
        design, had, barred = self._scheduler.design, person.had, person.barred
        pair = self._rules.checks.draw(had, barred, design.n_pairs, [design.seed, person.number])
        pair = pair or next(iter(self._queue.take(1, had, person.number, barred)), None)
        if pair and self._sides.random() < 0.5:
            return Pair(pair.second, pair.first, pair.targeted)
        return pair

    def _turn(self, person: _Person) -> Turn:
        served, n_done, n_counted = person.served, len(person.given), self._n_counted(person)
        current = person.open_pair if n_counted < self._quota else None
        taken_back = person.taken_back.get(current.number) if current else None
        last = served[n_done - 1] if n_done and len(served) - n_done <= _MOST_UNDONE else None
        given = tuple(person.given)
        return Turn(
            person.name, person.token, given, n_counted, current, taken_back, last, person.upcoming
        )


def _called(name: str, people: list[_Named]) -> _Named | None:
    """Find a name in any letter case. An earlier release may have let two such names in."""
    alike = [person for person in people if person.name.casefold() == name.casefold()]
    return min(alike, key=lambda person: person.name != name, default=None)
