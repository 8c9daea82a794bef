"""The rows' own clusters, found with no answer, and the two learners that use them.

Class boundaries tend to run through the gaps between clusters. Several Gaussian mixtures of
different fineness give a cluster kernel (Chapelle, Weston and Schölkopf, 2002), which no one of
them does. The votes give each whole cluster a class, which takes far fewer answers than a boundary
does. The diffusion is a linear model in the slow modes of a random walk between the clusters.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from pairlearn._classes.belief_propagation import propagate
from pairlearn._classes.mixture import GaussianEM, Projection, products, sampled_rows
from pairlearn._classes.partitions import N_AXES, Blocks, k_means, softened
from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._score.bases import Score
from pairlearn._score.cross_fit import Candidate, CrossFit, Learner, Search
from pairlearn._score.design import Design, Designs, principal_axes
from pairlearn._score.losses import probabilities, softmax_in_place
from pairlearn._utils.arrays import Floats, Ints, Singles
from pairlearn._utils.threads import blocks, map_in_threads

_BLOCK_ROWS = 1_024


@dataclass(frozen=True, eq=False)
class Clusters:
    """A basis: a row's membership of each cluster, in several mixtures side by side."""

    projection: Projection
    weights: Singles
    """Each cluster's log-density, as a weighted sum of the `products`."""
    sizes: Ints
    """How many clusters each mixture has."""

    @property
    def width(self) -> int:
        return self.weights.shape[1]

    @cached_property
    def mixtures(self) -> list[slice]:
        """The columns of each."""
        return [slice(*ends) for ends in pairwise([0, *np.cumsum(self.sizes).tolist()])]

    def __call__(self, features: Singles) -> Floats:
        memberships = products(self.projection(features)) @ self._weights
        for part in self.mixtures:
            softmax_in_place(memberships[:, part])
        return memberships

    @cached_property
    def _weights(self) -> Floats:
        return self.weights.astype(np.float64)


@dataclass(frozen=True)
class Clustering:
    """How the mixtures are fitted."""

    fineness: tuple[float, ...] = (3.0, 2.2, 1.6, 1.2, 0.85, 0.6, 0.42)
    """Each mixture has so many clusters, times the root of the number of rows."""
    steps: int = 5
    """Of EM. The mixtures' differences do the work, so none need converge."""
    sphere: float = 0.25
    """As in `GaussianEM`. A small cluster shows too little of the weak axes."""
    fitting_temperature: float = 1.5
    temperature: float = 3.0
    """Gaussian odds are far too sure, so log-densities are divided by these."""

    def fit(
        self, projection: Projection, features: Singles, rng: np.random.Generator
    ) -> Clusters | None:
        """Return None if the rows are too few to have clusters."""
        points: Any = projection(features).astype(np.float32)
        em = GaussianEM(points, self.sphere, tied=False, temperature=self.fitting_temperature)
        most = min(self.fineness[0] * len(points) ** 0.5, len(points) / (2 * em.fewest_rows))
        sizes = np.rint(most * np.divide(self.fineness, self.fineness[0])).astype(int)
        view, mixtures = points, []
        for size in sizes[sizes > 1].tolist():
            memberships: Any = np.eye(size, dtype=np.float32)[k_means(view, size, rng)]
            weights, covariance, _ = em.run(em.maximise(memberships), self.steps)
            if weights.shape[1] > 1:
                mixtures.append(weights / self.temperature)
            # What varies within clusters tells none apart, so the next start heeds it less.
            view = points @ np.linalg.cholesky(np.linalg.inv(covariance)).astype(np.float32)
        if not mixtures:
            return None
        n_clusters = np.array([weights.shape[1] for weights in mixtures])
        return Clusters(projection, np.hstack(mixtures, dtype=np.float32), n_clusters)


@dataclass(frozen=True)
class Memberships:
    """The clusters, and the compared rows' memberships of them."""

    basis: Clusters
    values: Singles

    @classmethod
    def of(cls, designs: Designs, most_rows: int = 50_000) -> "Memberships | None":
        """Return None past `most_rows`, each of which would have up to a thousand memberships."""
        features = designs.features
        if features.shape[0] > most_rows or not (projection := designs.shared(Projection.of)):
            return None
        rng = np.random.default_rng([designs.seed, 4])
        if not (basis := Clustering().fit(projection.leading(N_AXES), sampled_rows(designs), rng)):
            return None
        parts = blocks(len(features), _BLOCK_ROWS)
        values = map_in_threads(lambda rows: basis(features[rows]).astype(np.float32), parts)
        return cls(basis, np.vstack(values))

    @cached_property
    def labels(self) -> list[Ints]:
        """For each mixture, each row's likeliest cluster."""
        return [self.values[:, part].argmax(axis=1) for part in self.basis.mixtures]

    def scores(self, weights: Floats) -> Floats:
        return self.values @ weights


def _search_votes(search: Search) -> Candidate | None:
    cross, n_classes = search.cross, search.cross.task.n_outputs
    memberships = search.designs.shared(Memberships.of)
    if not memberships or memberships.basis.sizes[0] < n_classes:
        return None
    fitted = cross.run(lambda counts: _Voters(memberships, counts, n_classes).fit(), cross.training)
    fitted = cross.aligned(fitted, memberships.scores)
    # The fold models together seldom lose a class, so they give the final model another start.
    voters = _Voters(memberships, cross.training[-1], n_classes)
    _, from_folds = voters.vote(probabilities(memberships.scores(np.mean(fitted, axis=0))))
    fitted[-1] = max(fitted[-1], from_folds, key=lambda w: voters.gain(memberships.scores(w)))
    fold_scores = list(map(memberships.scores, fitted))

    @lru_cache(maxsize=1)
    def refit(less: CrossFit) -> Candidate:
        def scores(counts: PairCounts, start: Floats) -> Floats:
            _, weights = _Voters(memberships, counts, n_classes).vote(probabilities(start))
            return memberships.scores(weights)

        return replace(votes, fold_scores=less.run(scores, less.training, fold_scores[:-1]))

    score = Score(np.zeros(n_classes), {memberships.basis: fitted[-1].astype(np.float64)})
    votes = Candidate(
        fold_scores, cross.calibrate(fold_scores), score, refit=refit, from_clusters=True
    )
    return votes


VOTES = Learner("clusters", "Finding the clusters", _search_votes)


@dataclass(frozen=True)
class _Voters:
    """The mixtures that have enough clusters for the classes, and the answers between those."""

    memberships: Memberships
    counts: PairCounts
    n_classes: int
    clusters_a_class: float = 1.5
    """A coarser mixture would have clusters that span classes."""
    n_starts: int = 3
    """A coarse mixture, a middling one and a fine one each give a start."""
    doubt: float = 0.2
    """The share of a cluster's prior that is even, whatever the other mixtures say of its rows."""
    least_chance: float = 0.03
    """No one mixture rules a class out."""

    @cached_property
    def _mixtures(self) -> list[tuple[slice, Blocks]]:
        """Their columns and answers, from the coarsest to the finest."""
        basis, labels = self.memberships.basis, self.memberships.labels
        enough = basis.sizes >= min(self.clusters_a_class * self.n_classes, basis.sizes[0])
        return [
            (basis.mixtures[k], Blocks.of(self.counts, labels[k], basis.sizes[k]))
            for k in np.flatnonzero(enough)[::-1]
        ]

    def fit(self) -> Floats:
        """Return the weights of a score. A start is one mixture's clusters, joined by answers."""
        one_hot: Any = np.eye(self.n_classes, dtype=np.float32)
        trials = []
        for k in np.unique(np.linspace(0, len(self._mixtures) - 1, self.n_starts).astype(int)):
            part, answers = self._mixtures[k]
            start = self.memberships.values[:, part] @ one_hot[answers.merged(self.n_classes)]
            trials.append(self.vote(start)[0])
        return self.vote(max(trials, key=self.gain))[1]

    def gain(self, classes: Floats) -> float:
        return Blocks.of(self.counts, classes.argmax(axis=1)).gain()

    def vote(self, start: Floats) -> tuple[Floats, Floats]:
        """Find each mixture's classes by belief propagation, with the others' view as the prior.

        Return the items' new class probabilities, and the weights of the score.
        """
        n_voters = len(self._mixtures)
        weights: Any = np.zeros((self.memberships.basis.width, self.n_classes), np.float32)
        classes: Any = start.astype(np.float32)
        before = classes.copy()
        for part, answers in self._mixtures:
            memberships = self.memberships.values[:, part]
            prior = memberships.T @ classes + 1e-9
            chances = softened(prior / prior.sum(axis=1, keepdims=True), self.doubt)
            if len((between := answers.between()).first):
                chances = propagate(between, np.log(chances), sweeps=3).classes
            classes += (memberships @ chances.astype(np.float32) - before) / n_voters
            logs = np.log(chances + self.least_chance)
            weights[part] = 2 * (logs - logs.mean(axis=1, keepdims=True)) / n_voters
        return classes, weights


def diffusion_design(designs: Designs, n_modes: int = 256, leak: float = 0.1) -> Design | None:
    """Return the slow modes of a random walk from row to cluster to row. The slowest vary most.

    So a ridge penalty lets a score change mostly in the gaps between clusters. The walk ends at
    each step with about the chance `leak`.
    """
    if not (memberships := designs.shared(Memberships.of)):
        return None
    basis, n_rows = memberships.basis, len(memberships.values)
    means = memberships.values.mean(axis=0, dtype=np.float64)
    scales = (len(basis.sizes) * (means * n_rows + 1)) ** -0.5
    values = (memberships.values - means.astype(np.float32)) * scales.astype(np.float32)
    kept, axes = principal_axes((values.T @ values).astype(np.float64), n_modes, False)
    kept = np.maximum(kept, 1e-4)  # The share of a mode that one step keeps
    variances = kept / (1 + leak - kept)
    variances /= variances.sum()
    axes = axes * np.sqrt(variances * n_rows / kept)
    return Design(values @ axes.astype(np.float32), variances, (basis,), means, scales, axes)
