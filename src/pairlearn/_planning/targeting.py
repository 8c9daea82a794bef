"""Greedy optimal design: add the pairs that most reduce the variance of the predictions."""

import numpy as np

from pairlearn._planning.information import Belief
from pairlearn._planning.ledger import Ledger
from pairlearn._utils.threads import blocks
from pairlearn._utils.types import Floats, Ints

_MOST_STEPS, _FEWEST_TRIED, _TRIED_A_PAIR = 60, 2_000, 12
_REPEAT = 0.3
"""An item's own quirk recurs in all its pairs, so each pair that it is in discounts the next."""


class Uncertainty:
    """Laplace's approximation for a score that is linear in a basis, with a unit prior."""

    def __init__(self, belief: Belief, basis: Floats, stakes: Floats) -> None:
        """`stakes` says how much an error in each row's score costs."""
        self._belief, self._basis = belief, basis
        self._cost = (basis.T * (stakes / stakes.sum())) @ basis
        self._precision = np.eye(basis.shape[1])

    def learn(self, first: Ints, second: Ints, information: Floats) -> None:
        for part in blocks(len(first), 16_384):
            directions = self._belief.directions(self._basis, first[part], second[part])
            self._precision += (directions.T * information[part]) @ directions

    def gains(self, first: Ints, second: Ints, information: Floats) -> Floats:
        directions = self._belief.directions(self._basis, first, second)
        moves = directions @ np.linalg.inv(self._precision)
        variance, saved = (
            np.einsum("ij,ij->i", moves, v) for v in (directions, moves @ self._cost)
        )
        return information * saved / (1 + information * variance)


def fill_by_gain(
    ledger: Ledger,
    total: int,
    belief: Belief,
    uncertainty: Uncertainty | None,
    answered: Ints,
    rng: np.random.Generator,
) -> None:
    """Add pairs until there are `total`, or hardly any can be. Only drawn candidates are tried."""

    def information(first: Ints, second: Ints, repeat: float = _REPEAT) -> Floats:
        before = ledger.appearances[first] + ledger.appearances[second]
        return belief.information(first, second) / (1 + repeat * before)

    if uncertainty:
        first, second = np.hstack([answered, *ledger.added])
        if not belief.is_symmetric:
            first, second = np.append(first, second), np.append(second, first)
        # On average, half of an item's other pairs came before this one.
        uncertainty.learn(first, second, information(first, second, _REPEAT / 2))
    # A model that has merged two classes is sure of both, so no gain would lead to their pairs.
    checked = ledger.n_added + int(belief.fraction_to_check * (total - ledger.n_added))
    batch = -(-(total - ledger.n_added) // _MOST_STEPS)
    while ledger.n_added < total and len(among := np.flatnonzero(ledger.open())) > 1:
        first = rng.choice(among, max(_FEWEST_TRIED, _TRIED_A_PAIR * batch))
        second = ledger.within_groups(first, belief.partners(first, among, rng), among, rng)
        if not (allowed := ledger.allows(first, second)).any():
            return
        first, second = first[allowed], second[allowed]
        gains = expected = information(first, second)
        if ledger.n_added < checked:
            gains = np.zeros(len(first))
        elif uncertainty:
            gains = uncertainty.gains(first, second, expected)
        best = np.argsort(-gains, kind="stable")
        best = best[ledger.add(first[best], second[best], min(batch, total - ledger.n_added))]
        if uncertainty:
            uncertainty.learn(first[best], second[best], expected[best])
