"""Cluster-robust errors of the scores and effects (Liang and Zeger, 1986)."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import stdtrit

from pairlearn._analysis.leaderboards.bradley_terry import Estimate
from pairlearn._utils.distinct import distinct
from pairlearn._utils.types import Floats


class Errors(NamedTuple):
    covariance: Floats
    degrees: Floats
    """Of freedom: the number of clusters behind each parameter."""
    effective: Floats
    """How many equally large clusters each item's are worth."""

    @property
    def se(self) -> Floats:
        return np.sqrt(np.maximum(np.diag(self.covariance), 0))

    def margins(self, level: float) -> Floats:
        return np.asarray(stdtrit(self.degrees, (1 + level) / 2) * self.se)


def sandwich(estimate: Estimate) -> Errors:
    """Residuals miss the noise that the fit has absorbed, which is all of it for an item with one
    answer, or in one cluster. The model's own variance fills in for that part.
    """
    battles, information, residuals = (
        estimate.model.battles,
        estimate.information,
        estimate.residuals,
    )
    n, unit = estimate.model.n_items, distinct(battles.unit)[1]
    unseen = information * np.maximum(estimate.leverages / battles.copies, estimate.separated)
    if not battles.clustered:
        residuals = residuals / np.sqrt(battles.copies)
        # A share stands for votes each way, where the copies of a tie are all alike.
        if not np.isin(share := battles.outcome, (0, 0.5, 1)).all():
            unseen += (battles.copies > 1) * battles.weight * share * (1 - share)
    if (n_units := unit.max() + 1) == len(unit):
        many = np.full(len(estimate.parameters), np.inf)
        return Errors(_between(estimate, residuals**2 + unseen), many, many[:n])

    cells, cell = distinct(np.tile(unit, 2) * n + np.append(battles.first, battles.second))
    cluster, item = np.divmod(cells, n)
    of_items = np.bincount(cell, np.append(residuals, -residuals)), (cluster, item)
    of_effects = (np.bincount(unit, residuals * each)[:, None] for each in battles.covariates.T)
    parts = sparse.csr_array(of_items, (n_units, n)), *map(sparse.csr_array, of_effects)
    sums = sparse.hstack(parts, "csr")
    covariance = _between(estimate, unseen, (sums.T @ sums).toarray())

    copies = np.ones(n_units)
    copies[unit] = 1 if battles.clustered else battles.copies
    own = np.bincount(cell, np.tile(information, 2))
    effective = np.bincount(item, own) ** 2 / np.bincount(item, own**2 / copies[cluster])
    least = np.diag(estimate.inverse)[:n] / effective
    np.fill_diagonal(covariance[:n, :n], np.maximum(np.diag(covariance)[:n], least))
    behind = [copies @ (np.bincount(unit, each**2) > 0) for each in battles.covariates.T]
    return Errors(covariance, np.append(np.bincount(item, copies[cluster]), behind), effective)


def _between(estimate: Estimate, variances: Floats, of_clusters: Floats | float = 0.0) -> Floats:
    """Put the meat between the bread. `variances` are its terms for single answers."""
    meat, n = estimate.model.gram(variances) + of_clusters, estimate.model.n_items
    meat[n:, n:] += np.diag(estimate.model.prior)
    return estimate.inverse @ meat @ estimate.inverse
