"""The stage that gives each block of features its own penalty."""

from dataclasses import replace

from pairlearn._fit.data import FitData
from pairlearn._fit.options import Options
from pairlearn._inference.crossfit.cross_fit import JUDGED, CrossFit
from pairlearn._inference.crossfit.ranking import Ranking
from pairlearn._inference.learners.block_shares import shares_for_classes, shares_for_order
from pairlearn._judges.regression import linear_fit
from pairlearn._scorers.design import Design

_N_FOLDS, _MOST_CELLS = 5, 12_000_000


def with_penalties(data: FitData, flip: float, options: Options) -> FitData:
    """With no folds nothing is chosen, and the blocks keep equal shares."""
    if not (kinds := data.blocks) or options.n_folds == 0:
        return data
    options.progress("Weighing the kinds of feature", 0.0)
    most = _MOST_CELLS // data.columns.width
    rows, counts = data.counts.thinned(JUDGED if len(data.rows) <= most else most // 2).compact()
    values = data.columns(data.features[data.rows[rows]])
    values *= kinds.sizes * len(kinds.shares) ** 0.5
    design, counts = Design.unrotated(values), counts.to_effective_size(flip)
    if data.pairs._alike:
        shares = shares_for_classes(design, kinds.labels, counts)
    else:
        if counts.covariates is not None and counts.covariates.any(axis=0).all():
            # Otherwise a control of length would earn the style its share.
            effects = linear_fit(counts, design)[1]
            counts = replace(counts, offset=counts.covariates @ effects)
        prompts = [codes[rows] for codes in data.prompt_codes]
        cross = CrossFit(Ranking(flip), counts, data.rng(), _N_FOLDS, prompts=prompts)
        shares = shares_for_order(design, kinds.labels, cross)
    return replace(data, blocks=replace(kinds, shares=shares))
