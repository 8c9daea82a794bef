"""One judge's pairs in a study: planned in rounds, and recorded reply by reply."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pairlearn._data.answers.pair_counts import pair_keys
from pairlearn._io.formats.study import Study, StudyPairs
from pairlearn._study.items import ShownItems
from pairlearn._study.scheduler import RoundRequest, plan
from pairlearn._utils.types import Bools, Floats, Ints

_N_ROUNDS, _SMALLEST_ROUND, _SMALL_ROUND = 6, 50, 100
_WHILE_FITTING = {"larger": 16, "same": 40}
"""So many pairs for each call in flight keep a quick server busy for the seconds of a fit."""
_UNANSWERED = """
    SELECT number, orders.swapped, round, first, second
    FROM (SELECT * FROM pairs WHERE judge = ? ORDER BY number LIMIT ?),
        (SELECT 0 AS swapped UNION SELECT 1) AS orders
    LEFT JOIN replies AS reply ON reply.pair = number AND reply.swapped = orders.swapped
    WHERE round >= ?
        AND (reply.pair IS NULL OR (? AND reply.answer IS NULL))
    ORDER BY reply.time, number, orders.swapped
"""
_RECORD = """
    INSERT INTO replies (pair, swapped, answer, reason, reply, input_tokens, output_tokens, seconds)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT (pair, swapped) DO UPDATE SET
        answer = excluded.answer, reason = excluded.reason, reply = excluded.reply,
        seconds = excluded.seconds, time = excluded.time,
        input_tokens = input_tokens + excluded.input_tokens,
        output_tokens = output_tokens + excluded.output_tokens
    WHERE answer IS NULL
"""
"""A reply replaces a skip, and never an answer. The tokens of both were paid for."""
_LATEST = (
    "FROM replies JOIN pairs ON number = pair WHERE judge = ? AND {} ORDER BY time DESC LIMIT 1"
)


@dataclass(frozen=True)
class Design:
    """How a judge's pairs are chosen."""

    n_pairs: int | None
    """None for all those that are `listed`."""
    seed: int
    cap: int | None = None
    listed: Ints | None = None
    """The pairs to ask about, in the form of a plan, if they are not to be chosen."""
    retry_skipped: bool = False


class Call(NamedTuple):
    """One pair in one order. `first` is the row that is shown first."""

    pair: int
    swapped: int
    round: int
    first: int
    second: int


class Reply(NamedTuple):
    """Either an answer, or the reason why there is none."""

    answer: float | None
    reason: str | None = None
    text: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0.0


def rows_by_number(numbers: Ints) -> Ints:
    rows = np.full(numbers.max() + 2, -1)
    rows[numbers] = np.arange(len(numbers))
    return rows


def as_plan(pairs: StudyPairs, rows: Ints) -> Ints:
    """An item that another run has added since this one began has the row -1."""
    return np.vstack([rows.take([pairs.first, pairs.second], mode="clip"), pairs.targeted])


class Rounds:
    def __init__(
        self,
        study: Study,
        items: ShownItems,
        numbers: Ints,
        judge: int,
        design: Design,
        concurrency: int,
    ) -> None:
        """`numbers` has each row's number in the study, and `judge` is a number there too.

        `concurrency` is the number of calls that go on while a round is planned, which may be 0.
        """
        self.items, self.kind = items, study.heading().kind
        self._study, self._numbers, self._judge, self._design = study, numbers, judge, design
        ((self.name,),) = study.rows("SELECT name FROM judges WHERE number = ?", judge)
        self._rows = rows_by_number(numbers)
        pairs, known, own = self._known()
        self.n_planned, self.next_round = int(own.sum()), int(pairs.round[own].max(initial=0)) + 1
        self.n_wanted = design.n_pairs or self.n_planned + self._unlisted(known, own).shape[1]
        self.n_replies = self.n_answers = self.n_tokens = 0
        """Of this run. An answer is here a reply that holds one."""
        self.exhausted = False
        self.lag = int(concurrency > 0)
        """How many rounds may still be out while the next is planned."""
        few = int(np.clip(self.n_wanted // 4, _SMALLEST_ROUND, _SMALL_ROUND))
        self._first_size = max(-(-self.n_wanted // _N_ROUNDS), few)
        self._size = max(self._first_size, _WHILE_FITTING[self.kind] * concurrency)

    @property
    def is_planned(self) -> bool:
        return self.exhausted or self.n_planned >= self.n_wanted

    def will_learn(self) -> bool:
        """Whether some round will be planned from answers."""
        if self.is_planned or self._design.listed is not None:
            return False
        n_blind = sum([self._first_size, *[self._size] * self.lag][self.next_round - 1 :])
        others = self._study.rows("SELECT 1 FROM pairs WHERE judge != ? LIMIT 1", self._judge)
        return bool(others) or self.n_planned + n_blind < self.n_wanted

    def unanswered(self, since: int = 0) -> list[Call]:
        """Return the calls with no reply, and then any skips that are to be asked again."""
        values = self._judge, self.n_wanted, since, self._design.retry_skipped
        return [self._call(*row) for row in self._study.rows(_UNANSWERED, *values)]

    def last_answered(self) -> Call | None:
        query = f"SELECT pair, swapped, round, first, second {_LATEST.format('answer NOT NULL')}"
        return next((self._call(*row) for row in self._study.rows(query, self._judge)), None)

    def last_skip(self) -> Reply | None:
        query = f"SELECT answer, reason, reply {_LATEST.format('answer IS NULL')}"
        return next((Reply(*row) for row in self._study.rows(query, self._judge)), None)

    def _call(self, pair: int, swapped: int, turn: int, first: int, second: int) -> Call:
        ends = [second, first] if swapped else [first, second]
        return Call(pair, swapped, turn, *self._rows[ends].tolist())

    def record(self, replies: Sequence[tuple[Call, Reply]]) -> None:
        with self._study.transaction():
            rows = [(call.pair, call.swapped, *reply) for call, reply in replies]
            self._study.insert(_RECORD, rows)
        self.n_replies += len(replies)
        self.n_answers += sum(reply.answer is not None for _, reply in replies)
        self.n_tokens += sum(reply.input_tokens + reply.output_tokens for _, reply in replies)

    def request(self, whole: bool = False) -> RoundRequest:
        """Return what the next round is planned from.

        No answer of a round that may still be out is used, so that the plan doesn't depend on how
        quickly they came. With `whole`, the round has all that are left, and is random.
        """
        pairs, known, own = self._known()
        n_left, ours = self.n_wanted - self.n_planned, (known[:2] >= 0).all(axis=0)
        late = whole | (own & (pairs.round >= self.next_round - self.lag))
        return RoundRequest(
            n_left if whole else min(self._size if self.n_planned else self._first_size, n_left),
            self.kind,
            self.items.features,
            self.items.groups,
            self._design.cap,
            self._design.seed,
            None if self._design.listed is None else self._unlisted(known, own),
            known[:, ours],
            own[ours],
            pairs.judge[ours],
            np.where(late, np.nan, pairs.answer)[ours],
        )

    def add(self, planned: Ints) -> list[Call]:
        """Write a round into the study, and return its calls."""
        with self._study.transaction():
            allowed = planned[:, self._under_cap(planned)][:, : self.n_wanted - self.n_planned]
            first, second = self._numbers[allowed[:2]].tolist()
            self._study.insert(
                f"INSERT INTO pairs VALUES (NULL, {self._judge}, ?, ?, {self.next_round}, ?)",
                list(zip(first, second, allowed[2].tolist(), strict=True)),
            )
        self.exhausted = not planned.size or self._design.listed is not None
        self.n_planned += allowed.shape[1]
        self.next_round += 1
        return self.unanswered(since=self.next_round - 1)

    def extend(self, whole: bool = False) -> list[Call]:
        """Plan a round here and now."""
        return self.add(plan(self.request(whole)))

    def answers(self) -> tuple[Ints, Floats]:
        """Return the pairs that this judge has answered, in the form of a plan, and the answers."""
        pairs, known, own = self._known()
        return known[:, own & pairs.answered], pairs.answer[own & pairs.answered]

    def _known(self) -> tuple[StudyPairs, Ints, Bools]:
        pairs = StudyPairs.of(self._study)
        return pairs, as_plan(pairs, self._rows), pairs.judge == self._judge

    def _unlisted(self, known: Ints, own: Bools) -> Ints:
        """Return the listed pairs that this judge does not have yet."""
        listed, n_items = self._design.listed, len(self._numbers)
        assert listed is not None
        had = pair_keys(known[0, own], known[1, own], n_items)
        return listed[:, ~np.isin(pair_keys(listed[0], listed[1], n_items), had)]

    def _under_cap(self, planned: Ints) -> Bools:
        """Another judge's round may have been written since this one was planned."""
        allowed = np.ones(planned.shape[1], bool)
        if not (cap := self._design.cap):
            return allowed
        taken = set(map(frozenset, self._study.rows("SELECT first, second FROM pairs")))
        times = Counter(item for pair in taken for item in pair)
        for k, pair in enumerate(map(frozenset, self._numbers[planned[:2]].T.tolist())):
            if pair not in taken:
                allowed[k] = all(times[item] < cap for item in pair)
                times.update(pair if allowed[k] else ())
        return allowed
