"""The Bradley-Terry model, with a prior whose spread is learned.

    logit P(first wins) = θ_first − θ_second + βᵀc,    θ ~ N(0, σ²)

A tie is half a win each way. The scores are the preferences of all the judges together.

The posterior is approximated by the normal distribution that is nearest to it (Opper and
Archambeau, 2009). Its mean and covariance solve the equations of the mode and of Laplace's
approximation, but with each answer's chance averaged over the doubt about its lead. The mode alone
is too sure where items have few answers. A posterior does not depend on how the pairs were chosen,
so adaptive designs need no correction.

σ maximises the marginal likelihood, by MacKay's (1992) update. Its own prior keeps it from 0, so
that two or three items keep their shares of the votes.
"""

from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import expit

from pairlearn._data.answers.pair_counts import find_components
from pairlearn._judges.answer_model import flattening, logistic
from pairlearn._judges.regression import EFFECT_PRECISION, PairedRegression
from pairlearn._utils.distinct import distinct
from pairlearn._utils.types import Bools, Floats, Ints
from pairlearn._utils.warnings import warn

_LOW, _HIGH = 2.0, 4.0
"""The prior of the scores' variance v falls off as exp(-low/2v) and as exp(-v/2high). It is worth
about one item."""
_MOST_SPREAD = 5.0
"""Answers that never contradict each other would drive the spread to infinity."""


@dataclass(frozen=True)
class Posterior:
    regression: PairedRegression
    mean: Floats
    covariance: Floats
    """If the answers are independent. Each set of connected items has its mean held at 0."""
    prior: Floats
    """Each parameter's prior precision. It is 0 for the scores under maximum likelihood."""
    votes: Floats
    """For each answer's first item, and for its second."""
    component: Ints
    ties: Floats
    """Each answer's part of the ties that maximum likelihood needs, and a prior does not."""

    @property
    def separated(self) -> Bools:
        """Marks the answers between sets of items of which one never lost to the other."""
        return self.ties > 0

    @property
    def scores(self) -> Floats:
        return self.mean[: self.regression.n_items]

    @property
    def has_prior(self) -> bool:
        return bool(self.prior[0])

    @cached_property
    def gap_variances(self) -> Floats:
        return _gap_variances(self.regression, self.covariance)

    @cached_property
    def derivatives(self) -> tuple[Floats, Floats]:
        """Each answer's residual, and its information about its lead."""
        factor = flattening(self.gap_variances) if self.has_prior else 1.0
        yes, no = self.votes if self.has_prior else self.votes + self.ties / 2
        return logistic(self.regression.leads(self.mean), yes, no, factor)[1:]

    def left_out(self, copies: Floats | float = 1.0) -> Floats:
        """Return each answer's chance by all the others, of which its own `copies` are some."""
        leads, of_one = self.regression.leads(self.mean), np.divide(self.derivatives, copies)
        leads, variances = without_own(leads, self.gap_variances, *of_one)
        return np.asarray(expit(leads * flattening(variances)))

    def from_spread(self) -> Floats:
        """Return how far the parameters would move if log σ² were off by its standard error."""
        n, precision = self.regression.n_items, self.prior[0]
        unknown = precision * self.covariance[:n, :n]
        moves = precision * self.covariance[:, :n] @ self.scores
        # The curvature of the log marginal likelihood, with that of the prior. It is slight where
        # only close rivals have met, which says little about the ends of the scale.
        seen = precision * self.scores @ (self.scores - 2 * moves[:n])
        seen += np.trace(unknown) - np.vdot(unknown, unknown)
        information = (max(seen, 0) + _LOW * precision + 1 / (_HIGH * precision)) / 2
        return moves / np.sqrt(information)


def learned_precision(scores: Floats, n_known: float) -> float:
    """Return 1/σ², from the scores and the number of them that the answers determine."""
    squares = float(np.vdot(scores, scores))
    # The positive root of (squares + low)·p² − (n_known + 1)·p − 1/high
    half = (n_known + 1) / (2 * (squares + _LOW))
    precision = half + (half**2 + 1 / (_HIGH * (squares + _LOW))) ** 0.5
    return max(precision, _MOST_SPREAD**-2)


def without_own(
    leads: Floats, variances: Floats, residuals: Floats, information: Floats
) -> tuple[Floats, Floats]:
    """Return each answer's lead and its variance, had it been left out, by a step of Newton's."""
    variances = variances / np.maximum(1 - information * variances, 1e-6)
    return leads - residuals * variances, variances


def fit(
    regression: PairedRegression,
    votes: Floats,
    with_prior: bool = True,
    start: Floats | None = None,
    tolerance: float = 1e-3,
) -> Posterior:
    """Fit the votes for each answer's two items. With no prior, that is by maximum likelihood.

    The search ends when no parameter moves by `tolerance` of its standard deviation.
    """
    n, (merged, place) = regression.n_items, _merged(regression)
    component = find_components(merged.first, merged.second, n)
    ties = _separating_ties(regression, votes)
    counted = votes if with_prior else votes + ties / 2
    yes, no = (np.bincount(place, each).astype(float) for each in counted)
    prior = regression.prior(float(with_prior), 0, EFFECT_PRECISION)
    mean = np.zeros(len(prior)) if start is None else start
    variances = np.zeros(len(yes))
    for step in range(500):
        earlier, likelihood = mean, partial(logistic, yes=yes, no=no, factor=flattening(variances))
        if with_prior:  # The variances swing unless the mean settles between their updates.
            mean = merged.mode(likelihood, prior, mean)
            mean[:n] -= (np.bincount(component, mean[:n]) / np.bincount(component))[component]
        hessian = _Hessian(merged, component, prior)
        mean, _ = merged.newton_step(likelihood, prior, mean, hessian)
        covariance = hessian.inverse
        moves = np.abs(mean - earlier) / np.sqrt(np.diag(covariance))
        if moves.max() < tolerance and (variances.any() or not with_prior):
            break
        if with_prior:
            damping = 1.0 if step < 20 else 0.3
            variances = variances + damping * (_gap_variances(merged, covariance) - variances)
            n_known = n - component.max() - 1 - prior[0] * np.trace(covariance[:n, :n])
            prior[:n] = learned_precision(mean[:n], n_known)
    else:
        warn("not_converged", "The solver did not converge, so the scores may be off.")
    return Posterior(regression, mean, covariance, prior, votes, component, ties)


@dataclass
class _Hessian:
    """Solves a step of Newton's method exactly, and keeps the inverse of the Hessian."""

    regression: PairedRegression
    component: Ints
    prior: Floats
    inverse: Floats = field(init=False)

    def __call__(self, curvatures: Floats, gradient: Floats) -> Floats:
        n, hessian = self.regression.n_items, self.regression.gram(curvatures)
        # No answer tells the mean score of a set of connected items, so each is held at 0.
        sizes = np.bincount(self.component)
        firmness = (np.bincount(self.component, np.diag(hessian)[:n]) / sizes)[self.component]
        averaging = (self.component[:, None] == self.component) / sizes[self.component]
        hessian[:n, :n] += firmness * averaging
        hessian[np.diag_indices_from(hessian)] += self.prior
        hessian[np.diag_indices(n)] += 1e-13 * firmness  # Or rounding may make it singular.
        factor = linalg.cholesky(hessian.T, lower=True, overwrite_a=True, check_finite=False)
        self.inverse = linalg.lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
        self.inverse += np.tril(self.inverse, -1).T
        self.inverse[:n, :n] -= averaging / (firmness + self.prior[0])
        return self.inverse @ gradient


def identified(regression: PairedRegression, weights: Floats, tolerance: float = 1e-7) -> list[int]:
    """Return the covariates that neither the items nor earlier covariates account for."""
    n, gram = regression.n_items, regression.gram(weights)
    component = find_components(regression.first, regression.second, n)
    gram[:n, :n] += (component[:, None] == component) * np.diag(gram)[:n].mean() / n
    left = gram[n:, n:] - gram[n:, :n] @ linalg.solve(gram[:n, :n], gram[:n, n:], assume_a="pos")
    kept = []
    for k, size in enumerate(np.diag(gram)[n:]):
        if left[k, k] > tolerance * size > 0:
            kept.append(k)
            left = left - np.outer(left[k], left[k]) / left[k, k]
    return kept


def _gap_variances(regression: PairedRegression, covariance: Floats) -> Floats:
    first, second, variances = regression.first, regression.second, np.diag(covariance)
    return variances[first] + variances[second] - 2 * covariance[first, second]


def _merged(regression: PairedRegression) -> tuple[PairedRegression, Ints]:
    """Keep one answer for each pair, unless the covariates differ. Also return each one's place."""
    first, second, covariates = regression.first, regression.second, regression.covariates
    if np.ptp(covariates, axis=0).any():
        return regression, np.arange(len(first))
    keys, place = distinct(first * regression.n_items + second)
    first, second = np.divmod(keys, regression.n_items)
    return PairedRegression(first, second, regression.n_items, covariates[: len(keys)]), place


def _separating_ties(regression: PairedRegression, votes: Floats, least: float = 0.05) -> Floats:
    """Share out one tie for each set of items that only won, or only lost, against another.

    The likelihood has a maximum unless there are such sets (Zermelo, 1929). An item that has less
    than the share `least` of an answer has lost it.
    """
    first, second, n = regression.first, regression.second, regression.n_items
    won, lost = votes > least * (weight := votes.sum(axis=0))
    beaten = np.append(first[won] * n + second[won], second[lost] * n + first[lost])
    graph = sparse.csr_array(np.bincount(beaten, minlength=n * n).reshape(n, n))
    sets: Ints = connected_components(graph, connection="strong")[1]
    across = (sets[first] != sets[second]) * weight
    totals = np.bincount(sets, regression.per_item(across, across)) + 1e-300
    return np.asarray(across / np.minimum(totals[sets[first]], totals[sets[second]]))
