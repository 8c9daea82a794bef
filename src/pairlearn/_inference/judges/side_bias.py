"""A linear score fitted together with the effects of covariates, such as the side."""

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
        scores, (bias,) = fit_with_covariates(design, weighted.by_side().to_effective_size())
        if not step:
            leads = scores[judges.counts.first] - scores[judges.counts.second]
        else:
            judges.tilt -= bias / SCALE
        weighted = judges.reweight(SOUND.chance(leads, judges.counts.offsets), held_out)
    return weighted


def fit_with_covariates(
    design: Design, counts: PairCounts, effect_precision: float = 1.0
) -> tuple[Floats, Floats]:
    """Return the items' scores, and the effects on their scale. A weight's precision is 1."""
    assert counts.covariates is not None
    width, units = len(design.variances), SCALE / np.sqrt(np.mean(counts.covariates**2, axis=0))
    covariates = counts.covariates * units
    # The solver works in these units, in which the loss curves about equally.
    step = (np.append(design.variances, np.ones(len(units))) / 4 + 1 / counts.weight.sum()) ** -0.5

    def scores(parameters: Floats) -> Floats:
        return design.scores(np.append(parameters[:width], 0)[:, None])[:, 0]

    def gaps(scaled: Floats) -> Floats:
        own = scores(parameters := scaled * step)
        return own[counts.first] - own[counts.second] + covariates @ parameters[width:]

    def pull_back(slopes: Floats) -> Floats:
        pull = design.pull_back(counts.per_item(slopes, -slopes)[:, None])[:-1, 0]
        return np.append(pull, slopes @ covariates) * step

    columns = LinearOperator((len(covariates), len(step)), gaps, pull_back, dtype=np.float64)
    precisions = np.append(np.ones(width), np.full(len(units), effect_precision)) * step**2
    best = fit_effects(counts, columns, SOUND, normal_prior(precisions), 0 * step).values * step
    return scores(best), best[width:] * units
