"""The second stage: from the judges' consensus and the features to the truth, by a few labels.

Its prior is centred on sound judges, so good ones lose nothing to a few labels, and poor ones give
way to many. All values are latent, and count from the population's mean.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from pairlearn._inference.labels.latent_labels import LatentLabels
from pairlearn._inference.labels.regression import Priors, regress
from pairlearn._inference.labels.validity import Validity, unexplained
from pairlearn._utils.threads import each
from pairlearn._utils.types import Bools, Floats, Ints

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
        *fits, final = each(self._fit, [fold != k for k in range(_N_FOLDS + 1)])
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
