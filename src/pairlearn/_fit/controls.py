"""Learning with controls: the score and their effects, each in the light of the other."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import ndtri

from pairlearn._data.tables.table import Table
from pairlearn._diagnosis.answers import CONFIDENCE
from pairlearn._fit.data import FitData
from pairlearn._fit.state import Learned
from pairlearn._inference.judges.side_bias import fit_with_covariates
from pairlearn._inference.values.control_effects import (
    EFFECT_PRECISION,
    ControlEffects,
    estimate_effects,
)
from pairlearn._inference.values.posterior import ValuePosterior
from pairlearn._utils.errors import PairsError, listing
from pairlearn._utils.threads import one_blas_thread

_MOST_BLENDS, _MOST_STEPS = 3, 12
"""With features each step fits the blend again, and without them it costs little."""
_SETTLED = 0.5
"""In standard errors."""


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
            effects = fit_with_covariates(data.designs.linear, counts, EFFECT_PRECISION)[1]
        design = data.designs.most_flexible
    for _ in range(_MOST_BLENDS if design else _MOST_STEPS):
        learned = learn(data.with_offset(covariates @ effects))
        with one_blas_thread():
            found = estimate_effects(learned.answers, learned.posterior, design)
        if (np.abs(found.values - effects) < _SETTLED * found.se).all():
            break
        effects = found.values
    return learned, _table(names, found, learned.posterior)


def _table(names: Any, found: ControlEffects, posterior: ValuePosterior) -> Table:
    spread = np.sqrt(posterior.mean.var() + posterior.variance.mean())
    values, se, z = found.values / spread, found.se / spread, ndtri((1 + CONFIDENCE) / 2)
    return Table(term=names, estimate=values, se=se, lower=values - z * se, upper=values + z * se)
