"""The effects of controls: what sways a judge towards the first item, apart from its value.

    lead = z − z′ + βᵀc

The blend is fitted with a first β as its offset. Expectation propagation then likens each answer to
a normal observation of its lead, and the paired regression of those is a linear mixed model. So a
control that varies between an item's answers is measured within the items, and one that does not is
measured between like items.
"""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from pairlearn._data.tables.table import Table
from pairlearn._judges.regression import EFFECT_PRECISION, PairedRegression
from pairlearn._score.fit_data import FitData
from pairlearn._score.learning import Learned, with_effects
from pairlearn._utils.arrays import Floats
from pairlearn._utils.threads import one_blas_thread
from pairlearn._values.expectation_propagation import MOST_ITEM_VARIANCE, ExpectationPropagation
from pairlearn._values.posterior import ValuePosterior, infer_values


@one_blas_thread()
def settle_effects(
    learned: Learned[ValuePosterior], tolerance: float = 1.0, most_steps: int = 12
) -> tuple[Learned[ValuePosterior], Table]:
    """Fit β and the items' values in turn, until β moves by under `tolerance` standard errors.

    The table has β in standard deviations of the items' latent values.
    """
    effects, errors = _mixed_model(learned.data, learned.posterior)
    for _ in range(most_steps):
        if (np.abs(effects - learned.control_effects) < tolerance * errors).all():
            break
        data, answers = with_effects(learned.data, learned.answers, effects)
        posterior = infer_values(answers, learned.blend.held_out[:, 0], False, data.random)
        learned = replace(
            learned, data=data, answers=answers, posterior=posterior, control_effects=effects
        )
        effects, errors = _mixed_model(data, posterior)

    spread = np.sqrt(learned.posterior.mean.var() + learned.posterior.variance.mean())
    estimate, se = effects / spread, errors / spread
    names, margin = np.array(learned.data.pairs._controls, object), ndtri(0.975) * se
    return learned, Table(
        term=names, estimate=estimate, se=se, lower=estimate - margin, upper=estimate + margin
    )


def _mixed_model(
    data: FitData, posterior: ValuePosterior, least_score_variance: float = 0.1
) -> tuple[Floats, Floats]:
    """Return β and its errors, given all that the items' values can explain.

    The features keep `least_score_variance` to explain, even where the score found nothing.
    """
    counts = posterior.answers.counts.where(posterior.answers.trusted)
    assert counts.covariates is not None
    rho = min(posterior.item_variance, MOST_ITEM_VARIANCE)
    propagation = ExpectationPropagation(counts, posterior.prior, model=posterior.model)
    precision, pull = propagation.observations(rho)

    design = data.designs.most_flexible if data.encoder.features else None
    regression = PairedRegression(
        counts.first, counts.second, counts.n_items, counts.covariates, design
    )
    score_variance = max(posterior.prior.var(), least_score_variance)
    prior = regression.prior(1 / rho, 1 / score_variance, EFFECT_PRECISION) + 1e-300
    # Only the effects' rows of the posterior covariance are needed.
    n_effects = counts.covariates.shape[1]
    units = np.eye(n_effects, len(prior), len(prior) - n_effects)
    rows = np.array([regression.solve(precision, prior, unit, tolerance=1e-4) for unit in units])
    return rows @ regression.pull_back(pull), np.sqrt(np.diag(rows[:, -n_effects:]))
