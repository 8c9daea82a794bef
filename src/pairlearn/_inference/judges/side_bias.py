"""A linear score fitted together with a bias for the first place."""

import numpy as np
from scipy.sparse.linalg import LinearOperator

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._inference.judges.dawid_skene import DawidSkene, WeightedAnswers
from pairlearn._losses.answer_model import SCALE, SOUND
from pairlearn._losses.probit import fit_effects, normal_prior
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
        if weighted.by_side is None:
            break
        scores, bias = _fit(design, weighted.by_side().to_effective_size())
        if not step:
            leads = scores[judges.counts.first] - scores[judges.counts.second]
        else:
            judges.tilt -= bias
        weighted = judges.reweight(SOUND.chance(leads), held_out)
    return weighted


def _fit(design: Design, counts: PairCounts) -> tuple[Floats, float]:
    """Return the items' scores and the bias, in standard deviations of a judge's noise."""
    assert counts.covariates is not None
    side = SCALE * counts.covariates[:, 0]
    # The solver works in these units, in which the loss curves about equally.
    step = (np.append(design.variances, 1.0) / 4 + 1 / counts.weight.sum()) ** -0.5

    # The intercept cancels in a difference, so its place is free for the bias.
    def gaps(effects: Floats) -> Floats:
        scores = design.scores((effects * step)[:, None])[:, 0]
        return scores[counts.first] - scores[counts.second] + side * effects[-1] * step[-1]

    def pull_back(slopes: Floats) -> Floats:
        pull = design.pull_back(counts.per_item(slopes, -slopes)[:, None])[:-1, 0]
        return np.append(pull, side @ slopes) * step

    columns = LinearOperator((len(side), len(step)), gaps, pull_back, dtype=np.float64)
    best = fit_effects(counts, columns, SOUND, normal_prior(step**2), 0 * step).values * step
    return design.scores(best[:, None])[:, 0], float(best[-1])
