"""Which pair a judge gets next. Choosing one never waits for a fit."""

from collections import Counter, OrderedDict, deque
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from pairlearn._study import scheduler
from pairlearn._study.items import ShownItems
from pairlearn._study.rounds import Design
from pairlearn._utils.types import Ints

Key = tuple[int, int]
_CYCLE = round(1 / scheduler.SHARED)


class Pair(NamedTuple):
    """Two rows, of which `first` is on the left. An item that is not in the table is below 0."""

    first: int
    second: int
    targeted: int

    @property
    def key(self) -> Key:
        return min(self.first, self.second), max(self.first, self.second)


def pairs_of(plan: Ints) -> list[Pair]:
    return list(map(Pair._make, plan.T.tolist()))


class PairQueue:
    def __init__(self, items: ShownItems, design: Design, served: Collection[Pair]) -> None:
        self._items, self._design = items, design
        self._rng = np.random.default_rng([design.seed, len(served)])
        self._taken: dict[Key, Pair] = {}
        self._appearances = Counter[int]()
        self._planned, self._spare = deque[Pair](), deque[Pair]()
        self._spent = False
        self._circle = OrderedDict[Key, Pair]()
        """Pairs that go from judge to judge. The one that is chosen goes to the back."""
        if design.listed is not None:
            self._circle.update((pair.key, pair) for pair in pairs_of(design.listed))
        self.take(served)
        times = Counter(pair.key for pair in served)
        self._circle = OrderedDict(sorted(self._circle.items(), key=lambda each: times[each[0]]))

    def use(self, plan: Ints) -> None:
        """What is left of an older plan is dropped."""
        self._planned = deque(pairs_of(plan))

    def choose(self, had: Collection[Key], judge: int) -> Pair | None:
        """Return a pair that the judge has not had, with its sides shuffled."""
        if self._design.listed is not None:
            pair = self._again(had)
        elif (len(had) + judge) % _CYCLE:
            pair = self._new() or self._again(had)
        else:
            pair = self._again(had) or self._new()
        if pair and self._rng.random() < 0.5:
            return Pair(pair.second, pair.first, pair.targeted)
        return pair

    def allows(self, pair: Pair) -> bool:
        """The cap is on distinct pairs, so one that some judge has had is always allowed."""
        if not (cap := self._design.cap) or pair.key in self._taken:
            return True
        return all(self._appearances[row] < cap for row in pair.key)

    def take(self, pairs: Iterable[Pair]) -> None:
        """Count pairs that are in the study."""
        groups = self._items.groups
        for pair in pairs:
            if (key := pair.key) in self._taken:
                continue
            self._taken[key] = pair
            self._appearances.update(key)
            may_repeat = self._design.listed is None and key[0] >= 0
            if may_repeat and (groups is None or groups[key[0]] == groups[key[1]]):
                self._circle[key] = pair

    def _again(self, had: Collection[Key]) -> Pair | None:
        while key := next((key for key in self._circle if key not in had), None):
            if self.allows(pair := self._circle.pop(key)):
                self._circle[key] = pair
                return pair
        return None

    def _new(self) -> Pair | None:
        while self._planned or self._spare or self._draw():
            pair = (self._planned or self._spare).popleft()
            if pair.key not in self._taken and self.allows(pair):
                return pair
        return None

    def _draw(self) -> bool:
        """One batch has each item about once, so that all are asked about equally often."""
        if not self._spent:
            n_items, groups = len(self._items.ids), self._items.groups
            known = np.array(list(self._taken.values()), np.intp).reshape(-1, 3).T
            known, cap = known[:, (known >= 0).all(axis=0)], self._design.cap
            drawn = scheduler.at_random(known, n_items, cap, groups, n_items // 2, self._rng)
            self._spare.extend(filter(self.allows, pairs_of(drawn)))
            self._spent = not self._spare
        return not self._spent
