"""The second stage: from the judges' consensus and the features to the truth, by a few labels.

Its prior is centred on sound judges, so good ones lose nothing to a few labels, and poor ones give
way to many. All values are latent, and count from the population's mean.

Bayesian ridge regression of what the answers leave unexplained, averaged over its priors.

Calibrating bounds and errors on labelled rows that were each predicted without their label.

This is a cross-conformal predictive distribution (Vovk, 2015). It is drawn towards the normal one,
since a few labels show a spread far better than they show its tails.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import ndtr, ndtri, softmax, stdtr
from sklearn.utils.extmath import randomized_svd

from pairlearn._utils.threads import map_in_threads
from pairlearn._utils.types import Bools, Floats, Ints
from pairlearn._values.link import KNOTS
from pairlearn._values.validity import LatentLabels, Validity, unexplained

_SHARES = np.array([0, 0.03, 0.1, 0.2, 0.35, 0.5, 0.7, 0.85, 0.95, 0.99])
"""The share of the variance that a set of features may explain."""
_PRIOR_ROWS = 4
"""The belief that the rows' variance is about 1 is worth so many of them."""


class Priors(NamedTuple):
    variances: Floats
    """A row for each prior, of the variance of each column's slope."""
    chances: Floats
    featureless: float
    """The chance that the features explain nothing."""


class Regression(NamedTuple):
    slopes: Floats
    coefficients: list[Floats]
    """For each set of features."""


def regress(y: Floats, columns: Floats, sets: Sequence[Floats], priors: Priors) -> Regression:
    """Return the posterior means for y = columns @ slopes + features @ coefficients + noise.

    The features are one of the `sets`, whose rows have a mean square length of about 1. The noise
    has the variance σ²·(1 − q), each coefficient σ²·q, and each slope σ² times its prior's.
    The set, q, that prior and σ² are all integrated out.
    """
    n, both = len(y), np.column_stack([y, columns])
    chance_of_share = np.full(len(_SHARES), (1 - priors.featureless) / (len(_SHARES) - 1))
    chance_of_share[0] = priors.featureless
    roots, q = np.sqrt(priors.variances), _SHARES[:, None]
    evidence, slopes, coefficients = [], [], []
    for features in sets or [np.zeros((n, 1))]:
        sizes, axes = np.linalg.eigh(features.T @ features)
        along, variances = axes.T @ (features.T @ both), 1 - q + q * np.maximum(sizes, 0)
        # The products of y and the columns, in the metric of the features and the noise.
        gram = (both.T @ both - (along.T * (q / variances)[:, None]) @ along) / (1 - q[..., None])
        precision = (
            np.eye(roots.shape[1]) + roots[:, :, None] * gram[:, None, 1:, 1:] * roots[:, None]
        )
        pull = roots * gram[:, None, 0, 1:]
        own = roots * np.linalg.solve(precision, pull[..., None])[..., 0]
        squares = gram[:, :1, 0] - np.sum(own * gram[:, None, 0, 1:], axis=2)
        volume = (n - len(sizes)) * np.log(1 - q) + np.log(variances).sum(axis=1, keepdims=True)
        cost = volume + np.linalg.slogdet(precision)[1]
        cost += (n + _PRIOR_ROWS) * np.log(_PRIOR_ROWS + squares)
        evidence.append(
            np.log(np.outer(chance_of_share if sets else q == 0, priors.chances) + 1e-300)
            - cost / 2
        )
        slopes.append(own)
        coefficients.append(
            ((q / variances)[:, None] * (along[:, 0] - own @ along[:, 1:].T)) @ axes.T
        )
    weights = softmax(np.array(evidence))
    return Regression(
        np.tensordot(weights, np.array(slopes), 3),
        [np.tensordot(weights[k], coefficients[k], 2) for k in range(len(sets))],
    )


_MOST_AXES, _N_FOLDS = 256, 10
_SLOPE_VARIANCES = np.array([0, 0.03, 0.2, 1])
_NO_SLOPE, _NO_FEATURE = (0.05, 0.95), (0.1, 0.85)
"""The prior chance of each, for judges who are surely not sound, and for those who surely are."""


class FeatureSet(NamedTuple):
    """The labelled rows on the leading axes of some matrix."""

    rows: Floats
    axes: Floats
    of_new_rows: bool

    @classmethod
    def of(cls, matrix: Any, means: Floats, of_new_rows: bool = True) -> "FeatureSet":
        axes = randomized_svd(matrix, min(_MOST_AXES, *matrix.shape), random_state=0)[2].T
        return cls(np.asarray(matrix @ axes - means @ axes, float), axes, of_new_rows)


class Correction(NamedTuple):
    """truth ≈ of_consensus·consensus + of_scores @ scores + intercept + features."""

    validity: float
    of_consensus: float
    of_scores: Floats
    intercept: float
    coefficients: list[Floats]
    """For the matrix of each set of features."""


@dataclass(frozen=True)
class Labelled:
    """What is known of the labelled rows."""

    labels: LatentLabels
    mean: Floats
    variance: Floats
    """These two are of the consensus, and owe nothing to any label."""
    scores: Floats
    """Held out. The first column is the answers' score, and any other is a rival to it."""
    sets: Sequence[FeatureSet]
    total: float
    """The population's variance."""
    clusters: Ints | None = None
    """If the labels come by cluster. A whole one is then held out, as most rows' has no label."""

    @cached_property
    def validity(self) -> Validity:
        return Validity.of(self.labels, self.mean, self.variance, self.total)

    def correction(self) -> tuple[Correction, Floats, Floats]:
        """Fit it, and predict each labelled row without its label: as an item, and as a new row."""
        unit = np.arange(len(self.mean))
        if self.clusters is not None and np.ptp(self.clusters):
            unit = np.unique(self.clusters, return_inverse=True)[1]
        fold = np.random.default_rng(0).permutation(unit.max() + 1)[unit] % _N_FOLDS
        *fits, final = map_in_threads(self._fit, [fold != k for k in range(_N_FOLDS + 1)])
        as_item, as_new = np.zeros((2, len(fold)))
        for k, fit in enumerate(fits):
            out = fold == k
            as_item[out] = as_new[out] = self.scores[out] @ fit.of_scores + fit.intercept
            as_item[out] += fit.of_consensus * self.mean[out]
            as_new[out] += fit.of_consensus * self.scores[out, 0]
            for features, coefficients in zip(self.sets, fit.coefficients, strict=True):
                as_item[out] += (part := features.rows[out] @ coefficients)
                as_new[out] += part * features.of_new_rows
        turned = [f.axes @ own for f, own in zip(self.sets, final.coefficients, strict=True)]
        return final._replace(coefficients=turned), as_item, as_new

    def _fit(self, among: Bools) -> Correction:
        r, sound = self.validity.expected(among)
        mean, scores, size = self.mean[among], self.scores[among], np.sqrt(self.total)
        precision = 1 / (unexplained(r, self.variance[among], self.total) + self.labels.rounding)
        precision *= 1 - sound * self.validity.strays()[among]
        weights, unit = np.sqrt(precision / precision.mean())[:, None], precision.mean() ** -0.5
        rivals = scores[:, 1:] - r * scores[:, :1]
        columns = np.column_stack([mean, scores[:, 0], np.full(len(mean), size / 2), rivals])
        sizes = np.append([size] * 3, np.sqrt(np.mean(rivals**2, axis=0)) + 1e-12)
        choices = self._choices()
        found = regress(
            (self.labels.points[among] - r * mean) * np.sqrt(precision),
            weights * columns / sizes,
            [weights * self._joined(choice)[among] for choice in choices],
            _priors(sound, rivals.shape[1]),
        )
        of_consensus, of_score, intercept, *of_rivals = unit * found.slopes / sizes
        of_scores = np.array([of_score - r * sum(of_rivals), *of_rivals])
        coefficients = [np.zeros(features.rows.shape[1]) for features in self.sets]
        for choice, joined in zip(choices, found.coefficients, strict=True):
            edges = np.cumsum([len(coefficients[k]) for k in choice])[:-1]
            for k, part in zip(choice, np.split(joined, edges), strict=True):
                coefficients[k] += unit * part / np.sqrt(len(choice))
        return Correction(r, r + of_consensus, of_scores, intercept * size / 2, coefficients)

    def _choices(self) -> list[tuple[int, ...]]:
        """The sets of features are rivals, but the groups' levels may add to any of them."""
        own = [(k,) for k, features in enumerate(self.sets) if features.of_new_rows]
        groups = tuple(k for k, features in enumerate(self.sets) if not features.of_new_rows)
        return own + [each + groups for each in [*own, ()]] * bool(groups)

    def _joined(self, choice: tuple[int, ...]) -> Floats:
        return np.hstack([self.sets[k].rows for k in choice]) / np.sqrt(len(choice))


def _priors(sound: float, n_rivals: int) -> Priors:
    """Where the judges look sound, the labels are likely to have little else to add."""
    no_slope, no_feature = (np.interp(sound, (0, 1), each) for each in (_NO_SLOPE, _NO_FEATURE))
    chances = np.where(_SLOPE_VARIANCES, (1 - no_slope) / (len(_SLOPE_VARIANCES) - 1), no_slope)
    variances = [[own] * 3 + [rival] * n_rivals for rival in (0, 1) for own in _SLOPE_VARIANCES]
    return Priors(np.array(variances), np.tile(chances, 2), float(no_feature))


_FOR_SPREAD, _FOR_SHAPE, _FOR_ERROR = 4, 60, 80
"""How many labels the model's own view of each is worth."""
_RESIDUALS = np.linspace(-7, 7, 561)
_MOST_LABELS = 5_000


@dataclass(frozen=True)
class Residuals:
    """Of labels about their held-out predictions."""

    labels: LatentLabels
    centres: Floats
    spreads: Floats

    def factor(self, total: float) -> float:
        """Return what the spreads must be multiplied by. `total` is the population's variance."""

        def loss(log: float) -> float:
            chances = self.labels.log_chances(self.centres, np.exp(log) * self.spreads)
            return float(_FOR_SPREAD * (log + np.exp(-2 * log) / 2) - chances.sum())

        factor = float(np.exp(minimize_scalar(loss, bounds=(-4, 5)).x))
        # Labels that happen to lie wide have wide residuals too, as far as they are unexplained.
        width = np.average(self.labels.points**2, weights=self.labels.weights)
        luck = width / (total + self.labels.rounding)
        unexplained = min(factor**2 * np.mean(self.spreads**2) / total, 1)
        return factor * float(np.clip(luck, 0.5, 2)) ** (-unexplained / 2)

    def squares(self) -> Floats:
        """Return each standardised residual's square, as far as its range tells it."""
        low, high = (ndtr(np.clip(end, -6, 6)) for end in self._ends())
        return ndtri((low + high) / 2) ** 2

    def deviates(self) -> Floats:
        """Return the standardised residuals' quantiles, at the levels of the normal `KNOTS`."""
        n, levels = len(self.centres), ndtr(_RESIDUALS)[:, None]
        low, high = ndtr(np.clip(self._ends(), -6, 6))[:, :: 1 + n // _MOST_LABELS]
        seen = np.clip((levels - low) / (high - low + 1e-15), 0, 1).mean(axis=1)
        below = (n * seen + _FOR_SHAPE * stdtr(n, _RESIDUALS)) / (n + _FOR_SHAPE)
        return np.interp(ndtr(KNOTS), below, _RESIDUALS)

    def _ends(self) -> Floats:
        return (np.array([self.labels.low, self.labels.high]) - self.centres) / self.spreads


def error_factor(found: Floats, expected: Floats) -> float:
    """Return what expected squared errors must be multiplied by, given the labelled rows' own."""
    # With a skewed target a few rows have most of the error, and so the labels count for fewer.
    n_labels = expected.sum() ** 2 / max(expected @ expected, 1e-24)
    weight = n_labels / (n_labels + _FOR_ERROR)
    return float(1 - weight + weight * found.sum() / max(expected.sum(), 1e-12))
