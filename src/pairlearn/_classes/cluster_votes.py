"""Classes for whole clusters, which need far fewer answers than a boundary does."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from pairlearn._classes.belief_propagation import propagate
from pairlearn._classes.starts import Blocks
from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._score.bases import Score
from pairlearn._score.blend import Earlier, Search
from pairlearn._score.cross_fit import Candidate, CrossFit
from pairlearn._score.designs import Designs, Memberships
from pairlearn._score.losses import probabilities
from pairlearn._utils.types import Floats

_DOUBT = 0.2
"""The share of a cluster's prior that is even, whatever the other mixtures say of its rows."""
_LEAST_CHANCE = 0.03
"""No one mixture rules a class out."""
_N_STARTS = 3


def search_votes(
    designs: Designs, cross: CrossFit, earlier: Earlier, search: Search
) -> Candidate | None:
    """For three classes or more. With two, every answer says much, and a boundary is cheap."""
    n_classes = cross.task.n_outputs
    if n_classes < 3 or not (found := designs.memberships) or found.basis.sizes[0] < n_classes:
        return None

    def fit(counts: PairCounts) -> Floats:
        voters = _Voters(found, counts, n_classes)
        tried = [voters.vote(start) for start in voters.starts()]
        return voters.vote(max(tried, key=lambda each: voters.gain(each[0]))[0])[1]

    fitted = cross.run(fit, cross.training)
    orders = cross.alignments([found.values @ each for each in fitted], None)
    fitted = list(map(np.matmul, fitted, orders))
    # The fold models together seldom lose a class, so they give the last model another start.
    voters, together = _Voters(found, cross.training[-1], n_classes), np.mean(fitted, axis=0)
    other = voters.vote(probabilities(found.values @ together))[1]
    fitted[-1] = max(fitted[-1], other, key=lambda each: voters.gain(found.values @ each))
    fold_scores = [found.values @ each for each in fitted]

    @lru_cache(maxsize=1)
    def again(less: CrossFit) -> Candidate:
        def refit(counts: PairCounts, start: Floats) -> Floats:
            return found.values @ _Voters(found, counts, n_classes).vote(probabilities(start))[1]

        return replace(votes, fold_scores=less.run(refit, less.training, fold_scores[:-1]))

    score = Score(np.zeros(n_classes), {found.basis: fitted[-1].astype(np.float64)})
    calibration = cross.calibrate(fold_scores, None)
    votes = Candidate(fold_scores, calibration, score, True, again, teaches=True)
    return votes


class _Voters:
    """The mixtures that have enough clusters for the classes, from the coarsest to the finest."""

    def __init__(self, found: Memberships, counts: PairCounts, n_classes: int) -> None:
        self._found, self._counts, self._n_classes = found, counts, n_classes
        sizes = found.basis.sizes
        enough = np.flatnonzero(sizes >= min(1.5 * n_classes, sizes[0]))[::-1]
        self._voters = [
            (found.basis.mixtures[k], Blocks.of(counts, found.labels[k], sizes[k])) for k in enough
        ]

    def starts(self) -> list[Floats]:
        """Return the items' class probabilities where the answers join one mixture's clusters."""
        some = np.unique(np.linspace(0, len(self._voters) - 1, _N_STARTS).astype(int))
        one_hot: Any = np.eye(self._n_classes, dtype=np.float32)
        return [
            self._found.values[:, part] @ one_hot[blocks.merged(self._n_classes)]
            for part, blocks in (self._voters[k] for k in some)
        ]

    def gain(self, classes: Floats) -> float:
        return Blocks.of(self._counts, classes.argmax(axis=1)).gain()

    def vote(self, classes: Floats) -> tuple[Floats, Floats]:
        """Find each mixture's classes by belief propagation, with the others' view as the prior.

        Return the items' new class probabilities, and the weights of the score.
        """
        n_classes, n_voters = self._n_classes, len(self._voters)
        weights: Any = np.zeros((self._found.basis.width, n_classes), np.float32)
        start, classes = classes.astype(np.float32), classes.astype(np.float32)
        for part, blocks in self._voters:
            memberships = self._found.values[:, part]
            prior = memberships.T @ classes + 1e-9
            chances = (1 - _DOUBT) * prior / prior.sum(axis=1, keepdims=True) + _DOUBT / n_classes
            if len((between := blocks.between()).first):
                chances = propagate(between, np.log(chances), sweeps=3).classes
            classes += (memberships @ chances.astype(np.float32) - start) / n_voters
            logs = np.log(chances + _LEAST_CHANCE)
            weights[part] = 2 * (logs - logs.mean(axis=1, keepdims=True)) / n_voters
        return classes, weights
