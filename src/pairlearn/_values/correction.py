"""The regression from the judges' consensus and the features to the truth, on a few labels.

    t = (r + a)·z + cᵀ(scores) + wᵀx + intercept + noise

It is a Bayesian ridge regression whose priors are averaged by their evidence. They are centred on
a = c = w = 0, so sound judges lose nothing to a few labels, and poor ones give way to many. All
values are latent, and count from the population's mean.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn.utils.extmath import randomized_svd

from pairlearn._data.answers.labels import KnownLabels
from pairlearn._utils.arrays import Bools, Floats, Ints
from pairlearn._utils.threads import map_in_threads
from pairlearn._values.consensus import Latent
from pairlearn._values.link import Link
from pairlearn._values.validity import LatentLabels, Validity, unexplained


class FeatureSet(NamedTuple):
    """The labelled rows on the leading axes of some matrix."""

    rows: Floats
    axes: Floats
    of_new_rows: bool
    """Whether new rows have these features too, as they have no community."""

    @classmethod
    def of(
        cls, matrix: Any, means: Floats, of_new_rows: bool = True, most_axes: int = 256
    ) -> "FeatureSet":
        axes = randomized_svd(matrix, min(most_axes, *matrix.shape), random_state=0)[2].T
        return cls(np.asarray(matrix @ axes - means @ axes, float), axes, of_new_rows)


class Correction(NamedTuple):
    """truth ≈ of_consensus·consensus + of_scores @ scores + intercept + features."""

    of_consensus: float
    of_scores: Floats
    intercept: float
    coefficients: list[Floats]
    """For the matrix of each set of features."""


@dataclass(frozen=True)
class LabelledRows:
    """What is known of the labelled rows."""

    labels: LatentLabels
    mean: Floats
    variance: Floats
    """These two are of the consensus, and owe nothing to any label."""
    total: float
    """The population's variance."""
    scores: Floats
    """Held out. The first column is the answers' score, and any other is a rival to it."""
    sets: Sequence[FeatureSet] = ()
    clusters: Ints | None = None
    """If the labels come by cluster. A whole one is then held out, as most rows' has no label."""
    n_folds: int = 10

    @classmethod
    def of(cls, known: KnownLabels, consensus: Latent, link: Link) -> "LabelledRows":
        rows, centre = known.rows, consensus.centre
        return cls(
            LatentLabels.of(known.labels, link, centre, known.weights),
            consensus.mean[rows] - centre,
            (consensus.variance + consensus.extra.of_item)[rows],
            consensus.total,
            consensus.scores[rows, None] - centre,
        )

    @cached_property
    def validity(self) -> Validity:
        return Validity.of(self.labels, self.mean, self.variance, self.total)

    def correction(self) -> tuple[Correction, Floats, Floats]:
        """Fit it, and predict each labelled row without its label: as an item, and as a new row."""
        unit = np.arange(len(self.mean))
        if self.clusters is not None and np.ptp(self.clusters):
            unit = np.unique(self.clusters, return_inverse=True)[1]
        fold = np.random.default_rng(0).permutation(unit.max() + 1)[unit] % self.n_folds
        *fits, final = map_in_threads(self._fit, [fold != k for k in range(self.n_folds + 1)])
        as_item, as_new = np.zeros((2, len(fold)))
        for k, fit in enumerate(fits):
            out = fold == k
            by_scores = self.scores[out] @ fit.of_scores + fit.intercept
            as_item[out] = by_scores + fit.of_consensus * self.mean[out]
            as_new[out] = by_scores + fit.of_consensus * self.scores[out, 0]
            for features, coefficients in zip(self.sets, fit.coefficients, strict=True):
                as_item[out] += features.rows[out] @ coefficients
                if features.of_new_rows:
                    as_new[out] += features.rows[out] @ coefficients
        pairs = zip(self.sets, final.coefficients, strict=True)
        of_matrices = [features.axes @ coefficients for features, coefficients in pairs]
        return final._replace(coefficients=of_matrices), as_item, as_new

    def _fit(self, among: Bools) -> Correction:
        """Regress what r·z leaves of these labels, with columns and noise of about unit size."""
        r, sound = self.validity.expected(among)
        mean, scores, size = self.mean[among], self.scores[among], np.sqrt(self.total)
        precision = 1 / (unexplained(r, self.variance[among], self.total) + self.labels.rounding)
        precision *= 1 - sound * self.validity.strays()[among]
        weights, noise = np.sqrt(precision / precision.mean())[:, None], precision.mean() ** -0.5
        rivals = scores[:, 1:] - r * scores[:, :1]
        columns = np.column_stack([mean, scores[:, 0], np.full(len(mean), size / 2), rivals])
        sizes = np.append([size] * 3, np.sqrt(np.mean(rivals**2, axis=0)) + 1e-12)
        choices = self._choices()
        slopes, by_choice = regress(
            (self.labels.points[among] - r * mean) * np.sqrt(precision),
            weights * columns / sizes,
            [weights * self._joined(choice)[among] for choice in choices],
            Priors.of(sound, rivals.shape[1]),
        )

        of_consensus, of_score, intercept, *of_rivals = noise * slopes / sizes
        coefficients = [np.zeros(features.rows.shape[1]) for features in self.sets]
        for choice, joined in zip(choices, by_choice, strict=True):
            edges = np.cumsum([len(coefficients[k]) for k in choice])[:-1]
            for k, part in zip(choice, np.split(joined, edges), strict=True):
                coefficients[k] += noise * part / np.sqrt(len(choice))
        of_scores = np.array([of_score - r * sum(of_rivals), *of_rivals])
        return Correction(r + of_consensus, of_scores, intercept * size / 2, coefficients)

    def _choices(self) -> list[tuple[int, ...]]:
        """List the sets that may act together. Features are rivals, and levels add to any."""
        rivals = [(k,) for k, features in enumerate(self.sets) if features.of_new_rows]
        levels = tuple(k for k, features in enumerate(self.sets) if not features.of_new_rows)
        if not levels:
            return list(rivals)
        return [*rivals, *(rival + levels for rival in rivals), levels]

    def _joined(self, choice: tuple[int, ...]) -> Floats:
        return np.hstack([self.sets[k].rows for k in choice]) / np.sqrt(len(choice))


class Priors(NamedTuple):
    """The priors that `regress` averages over."""

    variances: Floats
    """A row for each prior, of the variance of each column's slope."""
    chances: Floats
    featureless: float
    """The chance that the features explain nothing."""
    shares: tuple[float, ...] = (0, 0.03, 0.1, 0.2, 0.35, 0.5, 0.7, 0.85, 0.95, 0.99)
    """The shares of the variance that they may explain."""
    n_rows: int = 4
    """The belief that the rows' variance is about 1 is worth so many of them."""

    @classmethod
    def of(cls, sound: float, n_rivals: int) -> "Priors":
        """The likelier it is that the judges are `sound`, the less the labels should add."""
        no_slope, featureless = 0.05 + 0.9 * sound, 0.1 + 0.75 * sound
        widths = np.array([0, 0.03, 0.2, 1])
        chances = np.where(widths, (1 - no_slope) / (len(widths) - 1), no_slope)
        variances = [[width] * 3 + [rival] * n_rivals for rival in (0, 1) for width in widths]
        return cls(np.array(variances), np.tile(chances, 2), featureless)


def regress(
    y: Floats, columns: Floats, sets: Sequence[Floats], priors: Priors
) -> tuple[Floats, list[Floats]]:
    """Return the posterior means for y = columns @ slopes + features @ coefficients + noise.

    The features are one of the `sets`, whose rows have a mean square length of about 1. The noise
    has the variance σ²·(1 − q), each coefficient σ²·q, and each slope σ² times its prior's.
    The set, q, that prior and σ² are all integrated out. There are coefficients for each set.
    """
    n, both = len(y), np.column_stack([y, columns])
    roots, q = np.sqrt(priors.variances), np.array(priors.shares)[:, None]
    chance_of_q = np.where(q, (1 - priors.featureless) / (len(q) - 1), priors.featureless)
    log_prior = np.log(np.outer(chance_of_q if sets else q == 0, priors.chances) + 1e-300)
    evidence, slopes, coefficients = [], [], []
    # Arrays below have an axis for q, and then one for the prior.
    for features in sets or [np.zeros((n, 1))]:
        sizes, axes = np.linalg.eigh(features.T @ features)
        along, variances = axes.T @ (features.T @ both), 1 - q + q * np.maximum(sizes, 0)
        # The products of y and the columns, in the metric of the features and the noise.
        gram = (both.T @ both - (along.T * (q / variances)[:, None]) @ along) / (1 - q[..., None])
        with_y, among_columns = gram[:, None, 0, 1:], gram[:, None, 1:, 1:]
        precision = np.eye(roots.shape[1]) + roots[:, :, None] * among_columns * roots[:, None]
        slope = roots * np.linalg.solve(precision, (roots * with_y)[..., None])[..., 0]
        squares = gram[:, :1, 0] - np.sum(slope * with_y, axis=2)
        volume = (n - len(sizes)) * np.log(1 - q) + np.log(variances).sum(axis=1, keepdims=True)
        cost = volume + np.linalg.slogdet(precision)[1]
        cost += (n + priors.n_rows) * np.log(priors.n_rows + squares)
        evidence.append(log_prior - cost / 2)
        slopes.append(slope)
        left = along[:, 0] - slope @ along[:, 1:].T
        coefficients.append(((q / variances)[:, None] * left) @ axes.T)
    weights = softmax(np.array(evidence))
    by_set = [np.tensordot(weights[k], coefficients[k], 2) for k in range(len(sets))]
    return np.tensordot(weights, np.array(slopes), 3), by_set
