"""Which pair a judge gets next, in `ask` and in `collect` alike.

Every fifth pair is one that another judge had, so that a fit can compare the judges. The others are
new. They come from the latest plan, which `suggest` makes from a quick model of the answers so far,
and are random where there is none. If the pairs are listed, no other is asked. `PairConstraints`
says which new pairs are allowed.

Pairs are in the rows of the table at hand. A plan has three rows: the first items, the second
items, and 1 for a pair that a model chose.
"""

from collections import Counter, OrderedDict, deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from contextvars import Context
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.answers.similarities import Similarities
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._io.formats.study import StudyPairs
from pairlearn._planning.pair_constraints import PairConstraints
from pairlearn._utils.arrays import Ints
from pairlearn._utils.errors import InputError
from pairlearn._utils.forks import fork_safe
from pairlearn._utils.warnings import collecting

Key = tuple[int, int]


class Pair(NamedTuple):
    """Two rows, of which `first` is shown first or on the left."""

    first: int
    second: int
    targeted: int

    @property
    def key(self) -> Key:
        return min(self.first, self.second), max(self.first, self.second)


@dataclass(frozen=True)
class Design:
    """What the user chose about a judge's pairs."""

    n_pairs: int | None
    """Each judge's number. With None they get all that are `listed`, or go on until they stop."""
    seed: int
    cap: int | None = None
    """The most distinct pairs that an item may be in, over all judges."""
    listed: Ints | None = None
    """The pairs to ask about, in the form of a plan, if they are not to be chosen."""
    shared_every: int = 5


@dataclass(frozen=True)
class Scheduler:
    """Makes plans for the rows of one table, from the pairs of a study."""

    kind: str
    features: SourceTable
    groups: Ints | None
    numbers: Ints
    """Each row's number in the study."""
    design: Design

    @property
    def n_items(self) -> int:
        return len(self.numbers)

    def rows_of(self, numbers: Ints) -> Ints:
        """Return the items' rows. One that another run has added gets a row past the table's."""
        in_row_order = np.append(self.numbers, np.setdiff1d(numbers, self.numbers))
        order = np.argsort(in_row_order)
        return order[np.searchsorted(in_row_order[order], numbers)]

    def as_plan(self, pairs: StudyPairs) -> Ints:
        return np.vstack([self.rows_of(np.stack([pairs.first, pairs.second])), pairs.targeted])

    def in_table(self, pairs: StudyPairs) -> StudyPairs:
        """Leave out the pairs with an item that the table lacks."""
        return pairs.take(np.isin(pairs.first, self.numbers) & np.isin(pairs.second, self.numbers))

    def answers(self, pairs: StudyPairs, judge: Any = None) -> Comparisons | Similarities:
        """Return the answers among the pairs. Unless `judge` names one, judges have numbers."""
        pairs = pairs.take(pairs.answered)
        first, second, targeted = self.as_plan(pairs)
        judges = pairs.judge if judge is None else [judge] * len(first)
        kind = Similarities if self.kind == "same" else Comparisons
        return kind(
            first, second, pairs.answer, n_items=self.n_items, judge=judges, targeted=targeted
        )

    def quick_models(self, pairs: StudyPairs) -> Iterator[Any]:
        """Fit a linear model to the features, and then one to the answers alone."""
        # A run's first call or page need not wait for scikit-learn to load.
        from pairlearn._estimators.classifier import PairClassifier
        from pairlearn._estimators.regressor import PairRegressor

        quick: dict[str, Any] = {"model": "linear", "n_jobs": 1, "random_state": self.design.seed}
        for X in [self.features, None] if self.features.columns else [None]:
            model: Any = (
                PairClassifier("auto", **quick) if self.kind == "same" else PairRegressor(**quick)
            )
            # All answers so far may be ties, or the columns may be of no use.
            with suppress(InputError):
                yield model.fit(X, self.answers(pairs))

    def plan(self, pairs: StudyPairs, n_pairs: int, models: Iterable[Any]) -> Ints | None:
        """Return new pairs by the first of the models that can choose any."""
        from pairlearn._planning.suggestions import Questions, suggest

        first, second, targeted = self.as_plan(pairs)
        asked = Questions(first, second, targeted > 0, self.n_items, self.kind)
        for model in models:
            with suppress(InputError):  # No pair may be left.
                questions = suggest(
                    self.features if has_features(model) else self.n_items,
                    n_pairs,
                    model=model,
                    asked=[asked, self.answers(pairs)],
                    within=self.groups,
                    max_appearances=self.design.cap,
                    random_state=self.design.seed,
                )
                return np.stack([questions.first, questions.second, questions.targeted])
        return None


@fork_safe
def fit_and_plan(scheduler: Scheduler, pairs: StudyPairs, n_pairs: int) -> Ints | None:
    """Fit quick models until one beats chance, and return its plan."""

    def quietly() -> Ints | None:
        with collecting():  # The warnings are for the fit that the user makes.
            return scheduler.plan(
                pairs, n_pairs, filter(beats_chance, scheduler.quick_models(pairs))
            )

    return Context().run(quietly)  # A context of its own keeps the fits out of the progress bar.


def beats_chance(model: Any) -> bool:
    return bool(model.summary_["better_than_chance"])


def has_features(model: Any) -> bool:
    return bool(model._result.encoder.features)


class PairQueue:
    """Hands out pairs, and never waits for a fit.

    The new pairs that it holds are allowed all together, beside those that are taken. So it must be
    made anew when anything else adds pairs to the study.
    """

    def __init__(
        self,
        scheduler: Scheduler,
        known: Ints,
        rotate: bool = False,
        reserved: Collection[Key] = (),
    ) -> None:
        """`known` are the study's pairs. With `rotate`, those that fewest judges had go first.

        The `reserved` pairs count as taken, and are never handed out.
        """
        self._design, n_items = scheduler.design, scheduler.n_items
        self._rng = np.random.default_rng([self._design.seed, known.shape[1]])
        self._taken: list[int] = known.T.ravel().tolist()
        self._taken += [cell for key in reserved for cell in (*key, 0)]
        self._new = deque[Pair]()
        self._exhausted = set[frozenset[int]]()
        """The sets of barred rows that leave no new pair."""

        # An item that the table lacks is in a group of its own, and so in no further pair.
        groups = np.zeros(n_items, np.intp) if scheduler.groups is None else scheduler.groups
        strangers = np.arange(n_items, known[:2].max(initial=0) + 1)
        self._groups = np.append(groups, strangers)
        if (listed := self._design.listed) is None:
            shared = known[:, self._groups[known[0]] == self._groups[known[1]]]
        else:
            rules, (first, second, _) = self._constraints(), listed
            shared = listed[:, rules.holds(first, second) | rules.allows_in_turn(first, second)]
        times = Counter(pair.key for pair in _pairs_of(known) if rotate)
        in_order = sorted(_pairs_of(shared), key=lambda pair: times[pair.key])
        self._shared = OrderedDict(
            (pair.key, pair) for pair in in_order if pair.key not in reserved
        )
        """The pairs that go from judge to judge. A new one joins at the front, so that those
        which are shared keep up with the plans, and one that is handed on goes to the back."""

    def use(self, plan: Ints) -> None:
        """Take new pairs from this plan, as far as it is still allowed, in place of any older."""
        self._new = deque(_pairs_of(plan[:, self._constraints().allows_in_turn(plan[0], plan[1])]))

    def take(
        self, n_pairs: int, had: Collection[Key], judge: int, barred: frozenset[int] = frozenset()
    ) -> list[Pair]:
        """Return pairs that a judge has not had, and that hold none of the `barred` rows.

        There are fewer only if no more are allowed.
        """
        shared = (
            pair for key, pair in self._shared.items() if key not in had and barred.isdisjoint(key)
        )
        pairs: list[Pair] = []
        while n_left := n_pairs - len(pairs):
            # By their numbers, judges who begin together reach their shared pairs in turn.
            if (len(had) + len(pairs) + judge) % self._design.shared_every:
                pair = self._next_new(n_left, barred) or next(shared, None)
            else:
                pair = next(shared, None) or self._next_new(n_left, barred)
            if pair is None:
                break
            pairs.append(pair)
        for pair in pairs:
            was_shared = pair.key in self._shared
            self._shared[pair.key] = pair
            self._shared.move_to_end(pair.key, last=was_shared)
        return pairs

    def _next_new(self, n_wanted: int, barred: frozenset[int]) -> Pair | None:
        """Take the first pair that is not barred. Those before it wait for another judge."""

        def first() -> Pair | None:
            return next((pair for pair in self._new if barred.isdisjoint(pair.key)), None)

        if not first() and self._design.listed is None and barred not in self._exhausted:
            self._hold(self._at_random(n_wanted, barred))
        if pair := first():
            self._new.remove(pair)
            self._taken += pair
        else:
            self._exhausted.add(barred)
        return pair

    def _hold(self, drawn: Ints) -> None:
        """Add pairs after those that are waiting, of which some may have to make room."""
        if self._new:
            plan = np.hstack([drawn, np.array(self._new).T])
            is_allowed = self._constraints().allows_in_turn(plan[0], plan[1])
            self._new = deque(compress(self._new, is_allowed[drawn.shape[1] :]))
        self._new.extend(_pairs_of(drawn))

    def _at_random(self, n_wanted: int, barred: frozenset[int]) -> Ints:
        """Draw pairs as `suggest` does with no model. In place of one, draw enough for a while."""
        constraints, rng, n_rows = self._constraints(), self._rng, len(self._groups)
        even, among = not any(self._taken[2::3]), ~np.isin(np.arange(n_rows), list(barred))
        n_pairs = max(among.sum() // 4, 1) if n_wanted == 1 else n_wanted
        if n_wanted == 1 and even:
            # The half with the fewest pairs goes in a random order. In the order of their counts,
            # two items that lag and have met already would be passed over in every draw.
            places = np.lexsort((rng.random(n_rows), constraints.appearances, ~among)).argsort()
            constraints.fill_at_random(n_pairs, among & (places < 2 * n_pairs), rng, even=False)
        constraints.fill_at_random(n_pairs, among, rng, even)
        ends = rng.permuted(np.hstack(constraints.added), axis=0)
        return np.vstack([ends, np.zeros(constraints.n_added, np.intp)])

    def _constraints(self) -> PairConstraints:
        first, second, _ = np.array(self._taken, np.intp).reshape(-1, 3).T
        return PairConstraints(len(self._groups), first, second, self._design.cap, self._groups)


def _pairs_of(plan: Ints) -> Iterator[Pair]:
    return map(Pair, *plan.tolist())
