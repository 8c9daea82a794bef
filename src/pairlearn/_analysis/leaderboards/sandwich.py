"""Cluster-robust errors of the scores and effects (Liang and Zeger, 1986)."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import stdtrit

from pairlearn._analysis.leaderboards.bradley_terry import Estimate
from pairlearn._utils.distinct import distinct
from pairlearn._utils.types import Floats

_FEWEST_DEGREES = 2.0


class Errors(NamedTuple):
    covariance: Floats
    degrees: Floats
    """Of freedom, for each parameter: the effective number of clusters behind it."""

    @property
    def se(self) -> Floats:
        return np.sqrt(np.maximum(np.diag(self.covariance), 0))

    def margins(self, level: float) -> Floats:
        return np.asarray(stdtrit(self.degrees, (1 + level) / 2) * self.se)


def sandwich(estimate: Estimate) -> Errors:
    """Residuals miss the noise that the fit has absorbed, which is all of it for an item with one
    answer, or in one cluster. The model's own variance fills in for that part.
    """
    model, battles, information = estimate.model, estimate.model.battles, estimate.information
    n, unit = model.n_items, distinct(battles.unit)[1]
    absorbed, residuals = np.maximum(estimate.leverages, estimate.separated), estimate.residuals
    degrees, unseen = np.full(len(estimate.parameters), np.inf), np.zeros(len(unit))
    if not battles.clustered:
        residuals = residuals / np.sqrt(battles.copies)
        # A share stands for votes each way, where the copies of a tie are all alike.
        if not np.isin(battles.outcome, (0, 0.5, 1)).all():
            unseen += (
                (battles.copies > 1) * battles.weight * battles.outcome * (1 - battles.outcome)
            )
    if unit.max() + 1 == len(unit):
        return Errors(_between(estimate, residuals**2 + unseen + absorbed * information), degrees)
    ends = np.append(battles.first, battles.second)
    cells, cell = distinct(np.tile(unit, 2) * n + ends)
    (cluster, item), shape = np.divmod(cells, n), (unit.max() + 1, n)
    own = np.bincount(cell, np.tile(information, 2))
    shares = own / np.bincount(item, own)[item]
    absorbed = np.maximum(absorbed, shares[cell].reshape(2, -1).max(axis=0))
    degrees[:n] = 1 / np.bincount(item, shares**2)
    columns = battles.covariates.T
    for k, column in enumerate(columns, n):
        own = np.bincount(unit, information * column**2)
        degrees[k] = own.sum() ** 2 / (own @ own)
    of_items = np.bincount(cell, np.append(residuals, -residuals))
    of_effects = (sparse.csr_array(np.bincount(unit, residuals * c)[:, None]) for c in columns)
    sums = sparse.hstack([sparse.csr_array((of_items, (cluster, item)), shape), *of_effects], "csr")
    covariance = _between(estimate, unseen + absorbed * information, (sums.T @ sums).toarray())
    return Errors(covariance, np.maximum(degrees, _FEWEST_DEGREES))


def _between(estimate: Estimate, variances: Floats, of_clusters: Floats | float = 0.0) -> Floats:
    """Put the meat between the bread. `variances` are its terms for single answers."""
    meat, n = estimate.model.gram(variances) + of_clusters, estimate.model.n_items
    meat[n:, n:] += np.diag(estimate.model.prior)
    return estimate.inverse @ meat @ estimate.inverse
