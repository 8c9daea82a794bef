"""The pairs of a model or a function in a study: planned in rounds, and recorded reply by reply."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.answers.similarities import Similarities
from pairlearn._io.formats.study import StudyPairs
from pairlearn._io.formats.study_database import Reply, Study
from pairlearn._study.scheduler import Key, PairQueue, Scheduler
from pairlearn._utils.arrays import Ints


class Call(NamedTuple):
    """One pair in one order. `first` is the row that is shown first."""

    pair: int
    swapped: int
    round: int
    first: int
    second: int


@dataclass(frozen=True)
class RoundSizes:
    """How many pairs a round has."""

    first: int
    later: int

    @classmethod
    def of(cls, n_pairs: int, kind: str, concurrency: int, n_rounds: int = 6) -> "RoundSizes":
        """A fit needs 50 to 100 answers. Later rounds must keep a quick server busy through one."""
        first = max(-(-n_pairs // n_rounds), int(np.clip(n_pairs // 4, 50, 100)))
        pairs_a_call = 40 if kind == "same" else 16  # Classes take longer to fit.
        return cls(first, max(first, pairs_a_call * concurrency))


class Rounds:
    """One judge's part of a study, during one run."""

    def __init__(
        self, study: Study, scheduler: Scheduler, judge: int, concurrency: int, retry_skipped: bool
    ) -> None:
        """`concurrency` is the number of calls that go on while a round is planned, or 0."""
        self._study, self._scheduler, self._judge = study, scheduler, judge
        self._retry_skipped, self._listed = retry_skipped, scheduler.design.listed
        self._rows = {number: row for row, number in enumerate(scheduler.numbers.tolist())}
        self._is_exhausted = False
        self.name = study.judges()[judge].name
        self.lag = int(concurrency > 0)
        """How many rounds may still be out while the next is planned."""
        self.n_replies = self.n_answers = self.n_tokens = 0
        """Of this run. An answer is here a reply that holds one."""

        pairs = StudyPairs.of(study)
        past_rounds = pairs.round[pairs.judge == judge]
        self.n_planned, self.next_round = len(past_rounds), int(past_rounds.max(initial=0)) + 1
        self.n_wanted = scheduler.design.n_pairs or len(self._had(pairs) | _keys(self._listed))
        self._sizes = RoundSizes.of(self.n_wanted, scheduler.kind, concurrency)

    @property
    def is_planned(self) -> bool:
        return self._is_exhausted or self.n_planned >= self.n_wanted

    def will_learn(self) -> bool:
        """Return whether some round will be planned from answers."""
        if self.is_planned or self._listed is not None:
            return False
        blind_rounds = [self._sizes.first, *[self._sizes.later] * self.lag][self.next_round - 1 :]
        has_company = len(self._study.judges()) > 1
        return has_company or self.n_planned + sum(blind_rounds) < self.n_wanted

    def request(self) -> tuple[Scheduler, StudyPairs, int] | None:
        """Return the arguments of `fit_and_plan` for the next round, unless it needs no fit.

        No answer of a round that may still be out is used, so that the plan doesn't depend on how
        quickly they came.
        """
        pairs = self._scheduler.in_table(StudyPairs.of(self._study))
        is_late = (pairs.judge == self._judge) & (pairs.round >= self.next_round - self.lag)
        pairs = replace(pairs, answer=np.where(is_late, np.nan, pairs.answer))
        if self._listed is None and pairs.answered.any():
            return self._scheduler, pairs, self._next_size()
        return None

    def add(self, plan: Ints | None, n_pairs: int | None = None) -> list[Call]:
        """Write the next round into the study, and return its calls.

        The queue is made inside the transaction, as another judge's round may have come since the
        plan was made.
        """
        n_pairs, numbers = n_pairs or self._next_size(), self._scheduler.numbers.tolist()
        with self._study.transaction():
            pairs = StudyPairs.of(self._study)
            queue = PairQueue(self._scheduler, self._scheduler.as_plan(pairs))
            if plan is not None:
                queue.use(plan)
            chosen = queue.take(n_pairs, self._had(pairs), self._judge)
            rows = ((numbers[pair.first], numbers[pair.second], pair.targeted) for pair in chosen)
            self._study.add_pairs(self._judge, self.next_round, rows)
        self._is_exhausted = len(chosen) < n_pairs
        self.n_planned += len(chosen)
        self.next_round += 1
        return self.unanswered(since=self.next_round - 1)

    def unanswered(self, since: int = 0) -> list[Call]:
        """Return the calls with no reply, and then any skips that are to be asked again."""
        rows = self._study.open_calls(self._judge, self.n_wanted, since, self._retry_skipped)
        return [self._call(*row) for row in rows]

    def record(self, replies: Sequence[tuple[Call, Reply]]) -> None:
        with self._study.transaction():
            self._study.record((call.pair, call.swapped, reply) for call, reply in replies)
        self.n_replies += len(replies)
        self.n_answers += sum(reply.answer is not None for _, reply in replies)
        self.n_tokens += sum(reply.input_tokens + reply.output_tokens for _, reply in replies)

    def last_answered(self) -> Call | None:
        latest = self._study.last_reply(self._judge, is_answer=True)
        return self._call(*latest[0]) if latest else None

    def last_skip(self) -> Reply | None:
        latest = self._study.last_reply(self._judge, is_answer=False)
        return latest[1] if latest else None

    def answers(self) -> Comparisons | Similarities:
        pairs = StudyPairs.of(self._study)
        return self._scheduler.answers(pairs.take(pairs.judge == self._judge), self.name)

    def _next_size(self) -> int:
        n_left = self.n_wanted - self.n_planned
        if self._listed is not None:
            return n_left
        return min(self._sizes.later if self.n_planned else self._sizes.first, n_left)

    def _had(self, pairs: StudyPairs) -> set[Key]:
        return _keys(self._scheduler.as_plan(pairs)[:, pairs.judge == self._judge])

    def _call(self, pair: int, swapped: int, round_number: int, first: int, second: int) -> Call:
        if swapped:
            first, second = second, first
        return Call(pair, swapped, round_number, self._rows[first], self._rows[second])


def _keys(plan: Ints | None) -> set[Key]:
    if plan is None:
        return set()
    return set(zip(*np.sort(plan[:2], axis=0).tolist(), strict=True))
