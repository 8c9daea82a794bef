"""One estimate from many draws, by Rubin's rules, or from labels and predictions, by PPI++.

Weighted statistics of values that have a column for each draw, with their linearisations.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from pairlearn._data.tables.rows import effective_rows
from pairlearn._utils.errors import InputError
from pairlearn._utils.types import Floats, Ints


class Linearised(NamedTuple):
    estimates: Floats
    contributions: Floats
    """A row for each row. To first order, an estimate's error is the sum of its column."""


Statistic = Callable[[Floats, Floats], Linearised]
"""Takes the values, and the rows' shares of the weight."""


def mean(values: Floats, shares: Floats) -> Linearised:
    means = shares @ values
    return Linearised(means, shares[:, None] * (values - means))


def share_below(line: float, values: Floats, shares: Floats) -> Linearised:
    return mean((values < line).astype(float), shares)


def quantile(level: float, values: Floats, shares: Floats) -> Linearised:
    """The density is that between the ends of Woodruff's (1952) interval."""
    reach = 2 * np.sqrt(level * (1 - level) / effective_rows(shares))
    levels = np.clip([level - reach, level, level + reach], 0, 1)
    weights = np.broadcast_to(shares[:, None], values.shape)
    low, found, high = np.quantile(values, levels, 0, method="inverted_cdf", weights=weights)
    below = mean(1.0 * (values <= found), shares).contributions
    return Linearised(found, -below * (high - low) / (levels[2] - levels[0]))


def gini(values: Floats, shares: Floats) -> Linearised:
    """It is the mean gap between two rows, over twice the mean."""
    if values.min() < 0:
        raise InputError(
            f"The Gini needs values of 0 or more, but the lowest is {values.min():.6g}. Give a "
            "target that begins at 0."
        )
    order, means = np.argsort(values, axis=0), np.maximum(shares @ values, 1e-300)
    ordered, own = np.take_along_axis(values, order, 0) / means, shares[order]
    gaps = np.empty(values.shape)
    rising = ordered * (2 * own.cumsum(axis=0) - 1) + 1 - 2 * np.cumsum(own * ordered, axis=0)
    np.put_along_axis(gaps, order, rising, 0)
    found = shares @ gaps / 2 * values.any(axis=0)
    return Linearised(found, mean(gaps - found * values / means, shares).contributions)


def covariance(contributions: Floats, clusters: Ints | None) -> tuple[Floats, int]:
    """Return the sandwich covariance of the columns' sums, and the number of independent units."""
    from statsmodels.stats import sandwich_covariance as sandwich

    if clusters is None:
        found, n_units = sandwich.S_white_simple(contributions), len(contributions)
    else:
        names, clusters = np.unique(clusters, return_inverse=True)
        found, n_units = sandwich.S_crosssection(contributions, clusters), len(names)
    return found * (n_units / (n_units - 1) if n_units > 1 else np.nan), n_units


class Pooled(NamedTuple):
    """Each has an entry for each term."""

    estimates: Floats
    variances: Floats
    degrees: Floats
    missing: Floats
    """The share of the variance that a label for every row would remove."""

    def bounds(self, level: float) -> Floats:
        reach = stdtrit(self.degrees, (1 + level) / 2) * np.sqrt(self.variances)
        return self.estimates + np.array([-reach, reach])

    def bounds_of_shares(self, level: float, n_rows: Floats) -> Floats:
        """Wilson's, at the sample size that would give this variance or, at 0 and 1, `n_rows`."""
        p, variances = self.estimates, self.variances
        inverse = np.divide(variances, p * (1 - p), out=1 / n_rows, where=p * (1 - p) > 1e-12)
        k = stdtrit(self.degrees, (1 + level) / 2) ** 2 * inverse
        reach = np.sqrt(k * p * (1 - p) + k**2 / 4)
        return np.clip((p + k / 2 + np.array([-reach, reach])) / (1 + k), 0, 1)


def adding_up(parts: Pooled, shares: Floats, total: float) -> Floats:
    """Move the groups' estimates until they average to the total. The least sure move the most."""
    variances = np.nan_to_num(parts.variances)
    if not (pull := shares * variances).any():
        return parts.estimates
    return parts.estimates + pull / (shares @ pull) * (total - np.nansum(shares * parts.estimates))


def by_rubin(estimates: Floats, variances: Floats, degrees: float) -> Pooled:
    """Take a row for each draw. The degrees of freedom follow Barnard and Rubin (1999)."""
    n_draws = len(estimates)
    between = (1 + 1 / n_draws) * estimates.var(axis=0, ddof=1)
    total = variances.mean(axis=0) + between
    missing = between / np.maximum(total, np.finfo(float).tiny)
    # Where the draws hold all of the variance, the complete data's degrees of freedom don't matter.
    observed = np.maximum((1 - 2 / (degrees + 3)) * degrees * (1 - missing + 1e-9), 1)
    observed = np.where(variances.any(axis=0), observed, np.inf)
    with np.errstate(divide="ignore"):
        pooled = 1 / (missing**2 / (n_draws - 1) + 1 / observed)
    return Pooled(estimates.mean(axis=0), total, pooled, missing)


def by_prediction(
    labels: Linearised,
    predicted: Linearised,
    everyone: Linearised,
    rows: Ints,
    clusters: Ints | None,
) -> Pooled:
    """Correct the labels' own estimates by how far the predictions for their `rows` are off.

    Each term has the weight for that which gives the least variance (Angelopoulos, Duchi and
    Zrnic, 2023). A weight of 0 is the labels alone. Here the columns are terms, and not draws.
    """
    found = []
    for k, estimate in enumerate(labels.estimates):
        parts = np.column_stack(
            [np.zeros(len(everyone.contributions)), -everyone.contributions[:, k]]
        )
        parts[rows] += np.column_stack([labels.contributions[:, k], predicted.contributions[:, k]])
        (alone, shared), (_, own) = covariance(parts, clusters)[0]
        weight = np.clip(shared / own, -2, 2) if own > 1e-12 * alone else 0.0
        variance = alone - 2 * weight * shared + weight**2 * own
        missing = 1 - alone * len(rows) / len(parts) / max(variance, 1e-300)
        shift = weight * (predicted.estimates[k] - everyone.estimates[k])
        found.append((estimate - shift, max(variance, 0), max(missing, 0)))
    estimates, variances, missing = np.array(found).T
    n_units = len(rows if clusters is None else np.unique(clusters[rows]))
    # The weight and the estimate each take a degree of freedom.
    degrees = np.full(len(found), max(n_units - 2, 1.0))
    return Pooled(estimates, variances * n_units / degrees, degrees, missing)
