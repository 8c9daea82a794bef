"""A linear score fitted together with a bias for the first place."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtr

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._inference.judges.dawid_skene import DawidSkene, WeightedAnswers
from pairlearn._losses.normal import log_cdf_and_slope
from pairlearn._scorers.design import Design
from pairlearn._utils.threads import one_blas_thread
from pairlearn._utils.types import Floats

_STEPS = 5


@one_blas_thread()
def without_side_bias(
    judges: DawidSkene, weighted: WeightedAnswers, design: Design, held_out: Floats
) -> WeightedAnswers:
    """Weigh the answers so that no bias is left for the score to take up."""
    for step in range(_STEPS):
        if weighted.listed is None:
            break
        scores, bias = _fit(design, weighted.listed.to_effective_size())
        if not step:
            leads = scores[judges.counts.first] - scores[judges.counts.second]
        else:
            judges.tilt -= bias
        weighted = judges.reweight(ndtr(leads / np.sqrt(2)), held_out)
    return weighted


def _fit(design: Design, listed: PairCounts) -> tuple[Floats, float]:
    """Return the items' scores and the bias. `listed` has each pair as the judges saw it."""
    step = (listed.weight.sum() * np.append(design.variances, 1.0)[:, None] / 4 + 1) ** -0.5

    def objective(flat: Floats) -> tuple[float, Floats]:
        coefficients = flat[:, None] * step
        scores = design.scores(coefficients)[:, 0]
        # The intercept cancels in a difference, so its place is free for the bias.
        margin = (scores[listed.first] - scores[listed.second]) / np.sqrt(2) + coefficients[-1]
        (yes, up), (no, down) = log_cdf_and_slope(margin), log_cdf_and_slope(-margin)
        slope = listed.no * down - listed.yes * up
        gradient = design.pull_back(listed.per_item(slope, -slope)[:, None] / np.sqrt(2))
        gradient[-1] = slope.sum()
        value = np.vdot(coefficients, coefficients) / 2 - listed.yes @ yes - listed.no @ no
        return float(value), ((gradient + coefficients) * step).ravel()

    best = minimize(objective, np.zeros(len(step)), jac=True, method="L-BFGS-B").x
    coefficients = best[:, None] * step
    return design.scores(coefficients)[:, 0], float(coefficients[-1, 0])
