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

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components

from pairlearn._data.answers.pair_counts import find_components
from pairlearn._judges.answer_model import LOGISTIC, flattening
from pairlearn._judges.regression import EFFECT_PRECISION, Likelihood, PairedRegression
from pairlearn._utils.arrays import Floats, Ints, distinct
from pairlearn._utils.warnings import warn


class SpreadPrior(NamedTuple):
    """The prior of σ² falls off as exp(−low/2σ²) and as exp(−σ²/2high). It is worth one item."""

    low: float = 2.0
    high: float = 4.0
    largest: float = 5.0
    """Answers that never contradict each other would drive the spread to infinity."""

    def learned_precision(self, scores: Floats, n_known: float) -> float:
        """Return 1/σ², from the scores and the number of them that the answers determine."""
        squares = float(np.vdot(scores, scores)) + self.low
        # The positive root of squares·p² − (n_known + 1)·p − 1/high
        half = (n_known + 1) / (2 * squares)
        return max(half + (half**2 + 1 / (self.high * squares)) ** 0.5, self.largest**-2)

    def information(self, precision: float) -> float:
        """Return what it knows of log σ², at this value of 1/σ²."""
        return (self.low * precision + 1 / (self.high * precision)) / 2


SPREAD_PRIOR = SpreadPrior()


@dataclass(frozen=True)
class Posterior:
    """The normal distribution of the scores and the effects, and the answers behind it."""

    regression: PairedRegression
    mean: Floats
    covariance: Floats
    """If the answers are independent. Each component has its mean held at 0."""
    prior: Floats
    """Each parameter's prior precision. It is 0 for the scores under maximum likelihood."""
    votes: Floats
    """For each answer's first item, and for its second."""
    component: Ints
    """Numbers each item by the set that answers connect it to."""
    added_ties: Floats
    """Each answer's part of the ties that maximum likelihood needs, and a prior does not. It is
    over 0 between two sets of items of which one never lost to the other."""
    has_prior: bool
    """Whether the spread of the scores was learned. Otherwise the mean is a mode."""
    predicted: Floats | float = 0.0
    """The mean of each score's prior."""

    @property
    def scores(self) -> Floats:
        return self.mean[: self.regression.n_items]

    @cached_property
    def gap_variances(self) -> Floats:
        return _gap_variances(self.regression, self.covariance)

    @cached_property
    def derivatives(self) -> tuple[Floats, Floats]:
        """Each answer's residual, and its information about its lead."""
        if self.has_prior:
            likelihood = Likelihood.logistic(self.votes[0], self.votes[1], self.gap_variances)
        else:
            likelihood = Likelihood.logistic(*(self.votes + self.added_ties / 2))
        return likelihood.derivatives(self.regression.leads(self.mean))

    def left_out(self, copies: Floats | float = 1.0, excess: Floats | float = 0.0) -> Floats:
        """Return each answer's chance by all the others, of which its own `copies` are some.

        Where the copies differ, `excess` is the left-out one's outcome, less their mean.
        """
        leads, of_one = self.regression.leads(self.mean), np.divide(self.derivatives, copies)
        of_one[0] += excess * self.votes.sum(axis=0) / copies
        leads, variances = leave_one_out(leads, self.gap_variances, *of_one)
        return LOGISTIC.win_chance(leads * flattening(variances))

    def from_spread(self) -> Floats:
        """Return how far the parameters would move if log σ² were off by its standard error."""
        n, precision = self.regression.n_items, self.prior[0]
        unknown, own = precision * self.covariance[:n, :n], self.scores - self.predicted
        moves = precision * self.covariance[:, :n] @ own
        # The curvature of the log marginal likelihood. It is slight where only close rivals have
        # met, which says little about the ends of the scale.
        curvature = precision * own @ (own - 2 * moves[:n])
        curvature += np.trace(unknown) - np.vdot(unknown, unknown)
        return moves / np.sqrt(max(curvature, 0) / 2 + SPREAD_PRIOR.information(precision))


def fit_bradley_terry(
    regression: PairedRegression,
    votes: Floats,
    with_prior: bool = True,
    start: Floats | None = None,
    spread: float | None = None,
    tolerance: float = 1e-3,
    most_steps: int = 500,
) -> Posterior:
    """Fit the votes for each answer's two items. With no prior, that is by maximum likelihood.

    σ is learned, unless it is given as `spread`. The search ends when no parameter moves by
    `tolerance` of its standard deviation.
    """
    n, (merged, place) = regression.n_items, merged_pairs(regression)
    component = find_components(merged.first, merged.second, n)
    added_ties = _separating_ties(regression, votes)
    counted = votes if with_prior else votes + added_ties / 2
    yes, no = (np.bincount(place, side).astype(float) for side in counted)
    prior = regression.prior(with_prior / (spread or 1) ** 2, 0, EFFECT_PRECISION)
    mean = np.zeros(len(prior)) if start is None else start
    variances = np.zeros(len(yes))
    for step in range(most_steps):
        earlier, likelihood = mean, Likelihood.logistic(yes, no, variances)
        if with_prior:  # The variances swing unless the mean settles between their updates.
            mean = merged.mode(likelihood, prior, mean)
            mean[:n] -= (np.bincount(component, mean[:n]) / np.bincount(component))[component]
        slopes, curvatures = likelihood.derivatives(merged.leads(mean))
        covariance = _inverse_hessian(merged, curvatures, prior, component)
        newton_step = covariance @ (merged.pull_back(slopes) - prior * mean)
        mean, _ = merged.line_search(likelihood, prior, mean, newton_step)
        moves = np.abs(mean - earlier) / np.sqrt(np.diag(covariance))
        if moves.max() < tolerance and (step > 0 or not with_prior):
            break
        if with_prior:
            damping = 1.0 if step < 20 else 0.3  # On noiseless answers, whole steps may cycle.
            variances += damping * (_gap_variances(merged, covariance) - variances)
        if with_prior and spread is None:
            n_known = n - component.max() - 1 - prior[0] * np.trace(covariance[:n, :n])
            prior[:n] = SPREAD_PRIOR.learned_precision(mean[:n], n_known)
    else:
        warn("not_converged", "The solver did not converge, so the scores may be off.")
    return Posterior(regression, mean, covariance, prior, votes, component, added_ties, with_prior)


def fit_with_predictor(
    regression: PairedRegression, votes: Floats, predictor: Floats, spread: float | None = None
) -> Posterior:
    """Fit with θ ~ N(γx, σ²), where `predictor` has each item's x, and γ is learned."""
    n, gaps = regression.n_items, predictor[regression.first] - predictor[regression.second]
    if not gaps.any():
        return fit_bradley_terry(regression, votes, spread=spread)
    wider = replace(regression, covariates=np.column_stack([regression.covariates, gaps]))
    fit = fit_bradley_terry(wider, votes, spread=spread)
    means = np.bincount(fit.component, predictor) / np.bincount(fit.component)
    centred = np.append(predictor - means[fit.component], np.zeros(len(fit.mean) - n - 1))

    def with_predicted(rows: Floats) -> Floats:
        return rows[:-1] + np.multiply.outer(centred, rows[-1])

    mean, covariance = with_predicted(fit.mean), with_predicted(with_predicted(fit.covariance).T)
    return replace(
        fit,
        regression=regression,
        mean=mean,
        covariance=covariance,
        prior=fit.prior[:-1],
        predicted=centred[:n] * fit.mean[-1],
    )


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


def leave_one_out(
    leads: Floats, variances: Floats, residuals: Floats, information: Floats
) -> tuple[Floats, Floats]:
    """Return each answer's lead and its variance, had it been left out, by a step of Newton's."""
    variances = variances / np.maximum(1 - information * variances, 1e-6)
    return leads - residuals * variances, variances


def merged_pairs(regression: PairedRegression) -> tuple[PairedRegression, Ints]:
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


def _inverse_hessian(
    regression: PairedRegression, curvatures: Floats, prior: Floats, component: Ints
) -> Floats:
    """Return the covariance, with each component's mean score held at 0: no answer tells it."""
    n, hessian, sizes = regression.n_items, regression.gram(curvatures), np.bincount(component)
    firmness = (np.bincount(component, np.diag(hessian)[:n]) / sizes)[component]
    averaging = (component[:, None] == component) / sizes[component]
    hessian[:n, :n] += firmness * averaging
    hessian[np.diag_indices_from(hessian)] += prior
    hessian[np.diag_indices(n)] += 1e-13 * firmness  # Or rounding may make it singular.
    factor = linalg.cholesky(hessian.T, lower=True, overwrite_a=True, check_finite=False)
    inverse = linalg.lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    inverse += np.tril(inverse, -1).T
    inverse[:n, :n] -= averaging / (firmness + prior[0])
    return inverse


def _gap_variances(regression: PairedRegression, covariance: Floats) -> Floats:
    first, second, variances = regression.first, regression.second, np.diag(covariance)
    return variances[first] + variances[second] - 2 * covariance[first, second]
