"""Gaussian mixtures on the rows' principal axes, and the learner whose classes are Gaussians.

    x | class k ~ N(μₖ, Σₖ)

`GaussianEM` fits every mixture in the library (Dempster, Laird and Rubin, 1977). The learner has
one Gaussian a class and one Σ for all, so its score is linear. In its E-step, a row's posterior
joins its features and its pairs. It needs few answers, and wrong ones hardly bend it.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp
from sklearn.utils.extmath import randomized_svd

from pairlearn._classes.belief_propagation import propagate
from pairlearn._classes.partitions import N_AXES, k_means, likeliest_partitions, split_and_merge
from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._score.bases import Columns, Score
from pairlearn._score.cross_fit import MAX_VALIDATION_PAIRS, Candidate, CrossFit, Learner, Search
from pairlearn._score.design import SAMPLE_ROWS, Designs, can_rotate
from pairlearn._score.losses import logits, probabilities, scores_of, softmax_in_place
from pairlearn._utils.arrays import Floats, Singles

MOST_AXES = 64


@dataclass(frozen=True, eq=False)
class Projection:
    """The columns on their leading principal axes, whose mean variance is at least 1."""

    columns: Columns
    axes: Floats
    offsets: Floats

    @classmethod
    def of(cls, designs: Designs, least_range: float = 3.0) -> "Projection | None":
        """Return None for a sparse or very wide matrix, and for rows that are all alike.

        An embedding keeps its own scale. Other columns are scaled by their range: standardising
        makes much of one that is nearly constant, such as a pixel at the edge of a picture. The
        `least_range`, in deviations, keeps a column with two values from outweighing the others.
        """
        columns = designs.columns
        if not can_rotate(columns, designs.features):
            return None
        values = columns(sampled_rows(designs))
        if designs.embedding is None:
            scales = 1 / np.maximum(np.ptp(values, axis=0), least_range)
        else:
            scales = np.zeros(columns.width)
            scales[: len(columns.numbers)] = designs.embedding[columns.numbers]
        if blocks := designs.feature_blocks:
            scales = blocks.balanced(scales * blocks.shows_clusters)
        means, n_axes = values.mean(axis=0), min(MOST_AXES, max(len(values) // 2, 1))
        _, sizes, axes = randomized_svd((values - means) * scales, n_axes, n_iter=4, random_state=0)
        if not (used := sizes > 1e-5 * max(sizes[0], 1)).any():
            return None
        axes = scales[:, None] * axes[used].T * np.sqrt(len(values) / np.mean(sizes[used] ** 2))
        return cls(columns, axes, -means @ axes)

    def leading(self, n_axes: int) -> "Projection":
        return Projection(self.columns, self.axes[:, :n_axes], self.offsets[:n_axes])

    def __call__(self, features: Singles) -> Floats:
        return self.columns(features) @ self.axes + self.offsets


def sampled_rows(designs: Designs) -> Singles:
    """Return the features of the rows that show the clusters, whether they are in a pair or not."""
    order = np.random.default_rng([designs.seed, 3]).permutation(len(designs.features))
    return np.vstack([designs.features[order[:SAMPLE_ROWS]], designs.shared(_rows_in_no_pair)])


def _rows_in_no_pair(designs: Designs) -> Singles:
    room = SAMPLE_ROWS - len(designs.features)
    return designs.spare(room) if designs.spare and room > 0 else designs.features[:0]


class Gaussians(NamedTuple):
    """A fitted mixture."""

    weights: Floats
    """Each component's log-density, up to a shared part, as a weighted sum of the EM's `terms`."""
    covariance: Floats
    """Pooled over the components."""
    answers_loss: float = 0.0
    """Of the answers that the last E-step used."""


@dataclass(frozen=True)
class GaussianEM:
    """Expectation–maximisation for a mixture of Gaussians, with covariances that are shrunk."""

    points: Floats
    sphere: float
    """The share of the pooled covariance that is a sphere."""
    tied: bool = True
    """Whether all components have the pooled covariance. Their terms are then linear."""
    temperature: float = 1.0
    """Divides the log-densities in each E-step."""
    pooled_rows: float = 0.75
    """An untied covariance leans to the pooled one, as if that had so many rows for each axis."""
    fewest_rows: int = 5
    """A smaller untied component is dropped, so that a model file describes no single row."""
    least_variance: float = 0.01
    """Of the sphere, for rows that take only a few values."""

    @cached_property
    def terms(self) -> Floats:
        """The points and 1, or the `products` of those."""
        if self.tied:
            return np.column_stack([self.points, np.ones(len(self.points))])
        return products(self.points)

    def run(self, gaussians: Gaussians, steps: int, counts: PairCounts | None = None) -> Gaussians:
        """Take some steps of EM. `counts` has answers about the first points."""
        for _ in range(steps):
            memberships, loss = self.expect(gaussians), 0.0
            if counts and len(counts.first):
                posterior = propagate(counts, np.log(memberships[: counts.n_items]), sweeps=2)
                memberships[: counts.n_items], loss = posterior.classes, posterior.loss
            gaussians = self.maximise(memberships)._replace(answers_loss=loss)
        return gaussians

    def expect(self, gaussians: Gaussians) -> Floats:
        """Return each point's membership of each component."""
        return softmax_in_place(self.terms @ (gaussians.weights / self.temperature))

    def maximise(self, memberships: Floats) -> Gaussians:
        """Fit a Gaussian to each column of the memberships."""
        n, d = self.points.shape
        sizes = memberships.sum(axis=0, dtype=np.float64) + 1e-6
        centres = memberships.T @ self.points / sizes[:, None]
        within = (self._scatter - (centres.T * sizes) @ centres) / n
        sphere = max(np.trace(within) / d, self.least_variance) * np.eye(d)
        pooled = (1 - self.sphere) * within + self.sphere * sphere
        log_shares = np.log((sizes + 1) / (n + len(sizes)))
        if self.tied:
            slopes = np.linalg.solve(pooled, centres.T)
            intercepts = log_shares - np.sum(centres.T * slopes, axis=0) / 2
            return Gaussians(np.vstack([slopes, intercepts]), pooled)
        weights = self._quadratic_forms(memberships, sizes, centres, pooled)
        weights[-1] += log_shares
        kept = sizes >= min(self.fewest_rows, sizes.max())
        return Gaussians(weights[:, kept].astype(self.points.dtype), pooled)

    def _quadratic_forms(
        self, memberships: Floats, sizes: Floats, centres: Floats, pooled: Floats
    ) -> Floats:
        """Return the weights of each component's log-density, with a covariance of its own."""
        d, sizes, centres = len(pooled), sizes[:, None, None], centres[:, :, None]
        i, j = np.triu_indices(d + 1)
        moments = np.empty((len(sizes), d + 1, d + 1))
        moments[:, i, j] = moments[:, j, i] = memberships.T @ self.terms
        scatters = moments[:, :d, :d] - sizes * centres * centres.transpose(0, 2, 1)
        prior_rows = self.pooled_rows * d
        precisions = np.linalg.inv((scatters + prior_rows * pooled) / (sizes + prior_rows))
        sides = np.concatenate([np.broadcast_to(np.eye(d), scatters.shape), -centres], axis=2)
        forms = sides.transpose(0, 2, 1) @ precisions @ sides / -2
        forms[:, d, d] += np.linalg.slogdet(precisions)[1] / 2
        return (forms[:, i, j] * np.where(i == j, 1, 2)).T

    def log_likelihood(self, gaussians: Gaussians) -> float:
        """Return that of the points and of any answers, up to a constant, for a tied mixture."""
        shared = len(self.points) * np.linalg.slogdet(gaussians.covariance)[1]
        shared += np.trace(np.linalg.solve(gaussians.covariance, self._scatter))
        of_points = logsumexp(self.terms @ gaussians.weights, axis=1).sum() - shared / 2
        return float(of_points - gaussians.answers_loss)

    @cached_property
    def _scatter(self) -> Floats:
        points = self.points.astype(np.float64)
        return points.T @ points


def products(points: Floats) -> Floats:
    """Return the product of each two of the coordinates and 1: an upper triangle, row by row."""
    points = np.column_stack([points, np.ones(len(points), points.dtype)])
    return np.hstack([points[:, k, None] * points[:, k:] for k in range(points.shape[1])])


def _search_mixture(search: Search, most_items_a_class: int = 10_000) -> Candidate | None:
    """Fit Gaussian classes, unless discriminative models have enough rows to outdo them."""
    n_classes = max(search.cross.task.n_outputs, 2)
    if search.designs.features.shape[0] > most_items_a_class * n_classes:
        return None
    classes = GaussianClasses.of(search.designs, n_classes)
    return classes.cross_fitted(search) if classes else None


MIXTURE = Learner("mixture", "Fitting Gaussian classes", _search_mixture)


@dataclass(frozen=True)
class GaussianClasses:
    """One Gaussian a class, with a shared covariance."""

    projection: Projection
    points: Floats
    """The compared rows, and then others."""
    n_classes: int
    sphere_rows: float = 2.5
    """The covariance leans to a sphere, as if that had so many rows for each of its cells."""
    n_moves: tuple[int, int] = (4, 16)
    """There is a split-and-merge move for each class, within these limits."""
    free_steps: int = 8
    trial_steps: int = 2
    final_steps: int = 4
    """Of EM: after each move, from each start, and from the best. With answers a step is dear."""
    spread: float = 3.0
    """Gaussian odds are far too sure. With scores of this size, calibration starts near its end."""

    @classmethod
    def of(cls, designs: Designs, n_classes: int) -> "GaussianClasses | None":
        """Return None where the rows have no principal axes, or are too few."""
        projection = designs.shared(Projection.of)
        if not projection or len(designs.features) < 4 * n_classes:
            return None
        projection = projection.leading(max(N_AXES, 2 * n_classes))
        parts = designs.features, designs.shared(_rows_in_no_pair)
        return cls(projection, np.vstack(list(map(projection, parts))), n_classes)

    @cached_property
    def em(self) -> GaussianEM:
        return self._em_of(self.points)

    def _em_of(self, points: Floats) -> GaussianEM:
        prior_rows = self.sphere_rows * points.shape[1] ** 2
        return GaussianEM(points, prior_rows / (len(points) + prior_rows))

    def by_features(self, rng: np.random.Generator) -> Gaussians:
        """Cluster with no answer, and keep each split-and-merge move that is likelier."""
        em, one_hot = self.em, np.eye(self.n_classes)
        if len(self.points) > SAMPLE_ROWS:
            em = self._em_of(rng.choice(self.points, SAMPLE_ROWS, replace=False))
        labels = k_means(em.points, self.n_classes, rng)
        best = em.run(em.maximise(one_hot[labels]), self.free_steps)
        for _ in range(int(np.clip(self.n_classes, *self.n_moves))):
            labels = split_and_merge(em.points, em.expect(best).argmax(axis=1), self.n_classes, rng)
            moved = em.run(em.maximise(one_hot[labels]), self.free_steps)
            best = max(best, moved, key=em.log_likelihood)
        return best

    def cross_fitted(self, search: Search) -> Candidate:
        """Start each model from the best earlier one, and from the features' own clusters.

        One of two classes may be rare, which k-means would miss, so two need an embedding for that.
        """
        cross, em, n_items = search.cross, self.em, len(search.designs.features)
        of_items = self._em_of(self.points[:n_items])
        shared_starts = []
        if self.n_classes > 2 or search.designs.embedding is not None:
            shared_starts.append(self.by_features(cross.rng))

        def fit(counts: PairCounts, hint: Floats | None, seed: int) -> Gaussians:
            starts = shared_starts.copy()
            if hint is not None:
                starts.append(of_items.maximise(probabilities(hint)))
            elif counts.yes.any() and counts.no.any():
                rng = np.random.default_rng(seed)
                labels = likeliest_partitions(search.designs.linear, counts, self.n_classes, rng)[0]
                starts.append(of_items.maximise(np.eye(self.n_classes)[labels]))
            counts = counts.thinned(MAX_VALIDATION_PAIRS)
            trials = [em.run(start, self.trial_steps, counts) for start in starts]
            return em.run(max(trials, key=em.log_likelihood), self.final_steps, counts)

        mixtures = cross.run(fit, cross.training, search.hints, cross.seeds())
        log_odds = [scores_of(mixture.weights) for mixture in mixtures]
        log_odds = cross.aligned(log_odds, of_items.terms.dot, search.guide)
        size = self.spread / max((of_items.terms @ log_odds[-1]).std(), self.spread)

        @lru_cache(maxsize=1)
        def refit(less: CrossFit) -> Candidate:
            def scores(counts: PairCounts, weights: Floats, mixture: Gaussians) -> Floats:
                refitted = em.run(
                    mixture._replace(weights=logits(weights)), self.trial_steps, counts
                )
                return size * of_items.terms @ scores_of(refitted.weights)

            fewer = less.run(scores, less.training, log_odds[:-1], mixtures[:-1])
            return replace(candidate, fold_scores=fewer)

        fold_scores = [size * of_items.terms @ weights for weights in log_odds]
        candidate = Candidate(
            fold_scores,
            cross.calibrate(fold_scores),
            self._as_score(size * log_odds[-1]),
            refit=refit,
            from_clusters=True,
            to_log_odds=1 / size,
        )
        return candidate

    def _as_score(self, weights: Floats) -> Score:
        slopes, projection = weights[:-1], self.projection
        intercept = weights[-1] + projection.offsets @ slopes
        return Score(intercept, {projection.columns: projection.axes @ slopes})
