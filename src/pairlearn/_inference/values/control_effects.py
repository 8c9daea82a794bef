"""The effects of the covariates of the answers, given all that the items' values can explain.

Expectation propagation turns each answer into a normal observation of its lead, y = z − z′ + βᵀc.
With z = wᵀx + ε and normal priors on w and ε, that is a linear mixed model, and β comes from
generalised least squares. So a covariate that varies between an item's answers is measured within
the items, and one that does not is measured between items with like features.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._inference.judges.dawid_skene import WeightedAnswers
from pairlearn._inference.values.expectation_propagation import ExpectationPropagation
from pairlearn._inference.values.noise import MOST_ITEM_VARIANCE
from pairlearn._inference.values.posterior import ValuePosterior
from pairlearn._scorers.design import Design
from pairlearn._utils.types import Floats

EFFECT_PRECISION = 0.005
"""For a covariate of unit size. It is slight, so a control gets all it shares with features."""
_LEAST_SCORE_VARIANCE = 0.1


class ControlEffects(NamedTuple):
    """On the scale of the scores."""

    values: Floats
    se: Floats


def estimate_effects(
    answers: WeightedAnswers, posterior: ValuePosterior, design: Design | None
) -> ControlEffects:
    """Take one step of Fisher scoring from the effects that the answers' offsets hold."""
    counts = answers.counts.where(answers.trusted)
    assert counts.covariates is not None
    rho = min(posterior.item_variance, MOST_ITEM_VARIANCE)
    propagation = ExpectationPropagation(counts, posterior.prior, model=posterior.model)
    precision, pull = propagation.observations(rho)
    variances = rho, max(posterior.prior.var(), _LEAST_SCORE_VARIANCE)
    left = np.array(
        [_unexplained(c, counts, precision, design, *variances) for c in counts.covariates.T]
    )
    information = (left * precision) @ counts.covariates
    information += np.diag(
        EFFECT_PRECISION * np.mean(np.square(np.asarray(answers.counts.covariates)), 0)
    )
    covariance = np.linalg.inv(information)
    return ControlEffects(covariance @ (left @ pull), np.sqrt(np.diag(covariance)))


def _unexplained(
    column: Floats,
    counts: PairCounts,
    precision: Floats,
    design: Design | None,
    item_variance: float,
    score_variance: float,
) -> Floats:
    """Return a covariate less its ridge regression on the differences in ε and in the features."""
    n, variances = counts.n_items, design.variances if design else np.empty(0)
    prior = np.append(np.full(n, 1 / item_variance), np.full(len(variances), 1 / score_variance))

    def gaps(parameters: Floats) -> Floats:
        values = parameters[:n]
        if design:
            values = values + design.scores(np.append(parameters[n:], 0)[:, None])[:, 0]
        return values[counts.first] - values[counts.second]

    def pull_back(leads: Floats) -> Floats:
        pulls = counts.per_item(precision * leads, -precision * leads)
        return np.append(pulls, design.pull_back(pulls[:, None])[:-1, 0] if design else [])

    own = counts.per_item(precision, precision)
    diagonal, shape = prior + np.append(own, own.sum() * variances), (len(prior),) * 2
    normal = LinearOperator(shape, lambda x: pull_back(gaps(x)) + prior * x, dtype=np.float64)
    jacobi = LinearOperator(shape, lambda x: x / diagonal, dtype=np.float64)
    return column - gaps(cg(normal, pull_back(column), rtol=1e-7, maxiter=1_000, M=jacobi)[0])
