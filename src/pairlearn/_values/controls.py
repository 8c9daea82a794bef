"""Learning with controls: the score and their effects, each in the light of the other."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import ndtri

from pairlearn._data.tables.table import Table
from pairlearn._judges.regression import EFFECT_PRECISION, PairedRegression, linear_fit
from pairlearn._score.design import Design
from pairlearn._score.fit_data import FitData
from pairlearn._score.learning import Learned
from pairlearn._utils.errors import PairsError, listing
from pairlearn._utils.threads import one_blas_thread
from pairlearn._utils.types import Floats
from pairlearn._values.expectation_propagation import ExpectationPropagation
from pairlearn._values.posterior import MOST_ITEM_VARIANCE, ValuePosterior

_MOST_BLENDS, _MOST_STEPS = 3, 12
"""With features each step fits the blend again, and without them it costs little."""
_SETTLED = 0.5
"""In standard errors."""
_LEAST_SCORE_VARIANCE = 0.1


def learn_with_controls(
    data: FitData, learn: Callable[[FitData], Learned[ValuePosterior]]
) -> tuple[Learned[ValuePosterior], Table]:
    """Also return the effects, in standard deviations of the items' latent values."""
    covariates, names = data.counts.covariates, np.array(data.pairs._controls, object)
    assert covariates is not None
    if not (used := covariates.any(axis=0)).all():
        raise PairsError(f"The control {listing(names[~used])} is 0 in every answer. Leave it out.")
    effects, design = np.zeros(len(names)), None
    if data.encoder.features:
        # Fitted together, the effects get all that features could as well explain.
        with one_blas_thread():
            counts = data.counts.to_effective_size()
            effects = linear_fit(counts, data.designs.linear)[1]
        design = data.designs.most_flexible
    for _ in range(_MOST_BLENDS if design else _MOST_STEPS):
        learned = learn(data.with_offset(covariates @ effects))
        with one_blas_thread():
            earlier, (effects, se) = effects, _estimate(learned, design)
        if (np.abs(effects - earlier) < _SETTLED * se).all():
            break
    return learned, _table(names, effects, se, learned.posterior)


def _estimate(learned: Learned[ValuePosterior], design: Design | None) -> tuple[Floats, Floats]:
    """Return the effects and their errors, given all that the items' values can explain.

    Expectation propagation likens each answer to a normal observation of its lead. The paired
    regression of those is a linear mixed model. So a covariate that varies between an item's
    answers is measured within the items, and one that does not is measured between like items.
    """
    posterior, counts = learned.posterior, learned.answers.counts.where(learned.answers.trusted)
    assert counts.covariates is not None
    rho = min(posterior.item_variance, MOST_ITEM_VARIANCE)
    propagation = ExpectationPropagation(counts, posterior.prior, model=posterior.model)
    precision, pull = propagation.observations(rho)
    ends = counts.first, counts.second, counts.n_items
    regression = PairedRegression(*ends, counts.covariates, design)
    score_variance = max(posterior.prior.var(), _LEAST_SCORE_VARIANCE)
    prior = regression.prior(1 / rho, 1 / score_variance, EFFECT_PRECISION) + 1e-300
    # Only the effects' rows of the posterior covariance are needed.
    n_effects = regression.sizes[2]
    units = np.eye(n_effects, len(prior), len(prior) - n_effects)
    rows = np.array([regression.solve(precision, prior, each, tolerance=1e-6) for each in units])
    return rows @ regression.pull_back(pull), np.sqrt(np.diag(rows[:, -n_effects:]))


def _table(names: Any, effects: Floats, se: Floats, posterior: ValuePosterior) -> Table:
    spread = np.sqrt(posterior.mean.var() + posterior.variance.mean())
    values, se, z = effects / spread, se / spread, ndtri(0.975)
    return Table(term=names, estimate=values, se=se, lower=values - z * se, upper=values + z * se)
