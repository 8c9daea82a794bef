"""One estimate with a valid error: from many draws, or from labels and predictions.

Rubin's rules (1987) pool the estimates θ̂ and their variances W over m draws:

    θ̄ = mean θ̂,    variance = mean W + (1 + 1/m)·var θ̂.

PPI++ (Angelopoulos, Duchi and Zrnic, 2023) starts from the labels instead, and holds however wrong
the predictions are. Its weight λ is the one with the least variance, and 0 is the labels alone:

    θ̂ = θ̂(labels) − λ·[θ̂(the labelled rows' predictions) − θ̂(all rows' predictions)].
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from pairlearn._data.answers.labels import FEWEST_LABELS, KnownLabels
from pairlearn._findings.survey import Linearised, Statistic, Survey, covariance
from pairlearn._utils.arrays import Floats, Ints


class Pooled(NamedTuple):
    """Estimates and their errors, with an entry for each term."""

    estimates: Floats
    variances: Floats
    degrees: Floats
    missing: Floats
    """The share of the variance that a label for every row would remove."""

    def bounds(self, level: float) -> Floats:
        reach = stdtrit(self.degrees, (1 + level) / 2) * np.sqrt(self.variances)
        return self.estimates + np.array([-reach, reach])

    def bounds_of_shares(self, level: float, n_rows: Floats) -> Floats:
        """Return Wilson's, for a sample that would give this variance or, at 0 and 1, `n_rows`."""
        p = np.clip(self.estimates, 0, 1)
        inverse = np.divide(self.variances, p * (1 - p), out=1 / n_rows, where=p * (1 - p) > 1e-12)
        k = stdtrit(self.degrees, (1 + level) / 2) ** 2 * inverse
        reach = np.sqrt(k * p * (1 - p) + k**2 / 4)
        return np.clip((p + k / 2 + np.array([-reach, reach])) / (1 + k), 0, 1)

    def adding_up(self, shares: Floats, total: float) -> Floats:
        """Move groups' estimates until they average to the total. The least sure move the most."""
        pull = shares * np.nan_to_num(self.variances)
        if not pull.any():
            return self.estimates
        shortfall = total - np.nansum(shares * self.estimates)
        return self.estimates + pull / (shares @ pull) * shortfall


def by_rubin(estimates: Floats, variances: Floats, degrees: float) -> Pooled:
    """Pool a row for each draw. The degrees of freedom follow Barnard and Rubin (1999)."""
    n_draws = len(estimates)
    between = (1 + 1 / n_draws) * estimates.var(axis=0, ddof=1)
    total = variances.mean(axis=0) + between
    missing = between / np.maximum(total, np.finfo(float).tiny)
    # Where the draws hold all of the variance, the complete data's degrees of freedom don't matter.
    observed = np.maximum((1 - 2 / (degrees + 3)) * degrees * (1 - missing + 1e-9), 1)
    observed = np.where(variances.any(axis=0), observed, np.inf)
    with np.errstate(divide="ignore"):
        pooled_degrees = 1 / (missing**2 / (n_draws - 1) + 1 / observed)
    return Pooled(estimates.mean(axis=0), total, pooled_degrees, missing)


def by_prediction(
    labels: Linearised,
    predicted: Linearised,
    everyone: Linearised,
    labelled: Ints,
    clusters: Ints | None,
) -> Pooled:
    """Combine the three estimates of PPI++. Here the columns are terms, and not draws."""
    terms, n_rows = [], len(everyone.contributions)
    for k, estimate in enumerate(labels.estimates):
        of_labels, of_correction = np.zeros(n_rows), -everyone.contributions[:, k]
        of_labels[labelled] = labels.contributions[:, k]
        of_correction[labelled] += predicted.contributions[:, k]
        matrix, _ = covariance(np.column_stack([of_labels, of_correction]), clusters)
        (alone, shared), (_, correction) = matrix
        weight = np.clip(shared / correction, -2, 2) if correction > 1e-12 * alone else 0.0
        variance = alone - 2 * weight * shared + weight**2 * correction
        missing = 1 - alone * len(labelled) / n_rows / max(variance, 1e-300)
        shift = weight * (predicted.estimates[k] - everyone.estimates[k])
        terms.append((estimate - shift, max(variance, 0), max(missing, 0)))
    estimates, variances, missing = np.array(terms).T
    n_units = len(labelled if clusters is None else np.unique(clusters[labelled]))
    # The weight and the estimate each take a degree of freedom.
    degrees = np.full(len(terms), max(n_units - 2, 1.0))
    return Pooled(estimates, variances * n_units / degrees, degrees, missing)


def from_draws(statistic: Statistic, survey: Survey, rows: Ints, draws: Floats) -> Pooled:
    """Estimate a statistic of some rows by Rubin's rules."""
    estimates, contributions = statistic(draws[rows], _shares(survey, rows))
    matrix, n_units = covariance(contributions, survey.clusters_of(rows))
    return by_rubin(estimates[:, None], np.diag(matrix)[:, None], n_units - 1)


def from_labels(
    statistic: Statistic, survey: Survey, rows: Ints, known: KnownLabels, predictions: Floats
) -> Pooled | None:
    """Estimate it by PPI++, or return None if the rows' labels can't show their own error."""
    labelled, places, which = np.intersect1d(rows, known.rows, True, return_indices=True)
    if len(labelled) < FEWEST_LABELS:
        return None
    labels = statistic(known.labels[which, None], _shares(survey, labelled))
    if np.abs(labels.contributions).max() <= 1e-12 * np.abs(labels.estimates[0]):
        return None

    def predicted(at: Ints) -> Linearised:
        by_draw = statistic(predictions[at], _shares(survey, at))
        return Linearised(*(part.mean(axis=-1, keepdims=True) for part in by_draw))

    clusters = survey.clusters_of(rows)
    return by_prediction(labels, predicted(labelled), predicted(rows), places, clusters)


def _shares(survey: Survey, rows: Ints) -> Floats:
    return survey.weights[rows] / survey.weights[rows].sum()
