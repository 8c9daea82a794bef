"""Choosing each block of features' share of the score's prior variance, and so its penalty.

The stage that gives each block of features its own penalty.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.stats import truncnorm

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._judges.regression import linear_fit
from pairlearn._score.comparison_task import ComparisonTask
from pairlearn._score.cross_fit import MAX_VALIDATION_PAIRS, CrossFit
from pairlearn._score.design import Design
from pairlearn._score.fit_data import FitData
from pairlearn._score.losses import Loss
from pairlearn._score.options import Options
from pairlearn._score.ridge import fit_linear
from pairlearn._utils.threads import blocks
from pairlearn._utils.types import Floats, Ints

_N_ROUNDS, _POWER, _STEP = 6, 1.5, 4.0
_UNSEEN = 1e-4
"""A block whose part in the score differs less within the pairs is one that they can't show."""


def shares_for_order(design: Design, labels: Ints, cross: CrossFit) -> Floats:
    """The design is not rotated, `labels` has each column's block, and each block's variance is 1.

    Where a block is penalised too much, its part in the held-out score is too small, and the
    answers call for a factor above 1. So each round moves all prior variances by their factors.
    """
    n_blocks, counts = labels.max() + 1, cross.counts
    masks = [np.append(labels == k, False)[:, None] for k in range(n_blocks)]
    priors, trials, losses = np.full(n_blocks, 1 / n_blocks), [], []
    fitted = [np.zeros((len(labels) + 1, 1))] * len(cross.training)
    known = cross.calibrate([np.zeros((design.n_rows, 1))] * len(fitted), None)

    def fit(penalties: Floats, loss: Loss, start: Floats) -> Floats:
        return fit_linear(design, loss, penalties, start).coefficients

    for _ in range(_N_ROUNDS):
        fitted = cross.run(partial(fit, 1 / priors[labels]), cross.losses(known), fitted)
        parts = [cross.held_out([design.scores(each * mask) for each in fitted]) for mask in masks]
        seen = np.array([np.std(x[counts.first] - x[counts.second]) > _UNSEEN for x in parts])
        trials.append(np.log(priors))
        losses.append(cross.task.calibrate(counts, [np.sum(parts, axis=0)]).loss)
        factors = cross.task.calibrate(counts, parts).factors * seen
        priors = priors * np.clip(factors**_POWER, 1 / _STEP, _STEP)
    priors = np.exp(cross.weigh(losses) @ np.array(trials))
    return priors / priors.sum()


def shares_for_classes(design: Design, labels: Ints, counts: PairCounts) -> Floats:
    """Regress the answers on how alike the two items are in each block.

    This is centred kernel alignment (Cortes, Mohri and Rostamizadeh, 2012). It needs no fit of
    classes, which could stop in a poor minimum and so condemn a good block. Each share is the mean
    of its coefficient, given that none is negative.
    """
    members = (labels[:, None] == np.arange(labels.max() + 1)).astype(np.float32)
    first, second, rows = counts.first, counts.second, design.matrix
    alike = [rows[first[k]] * rows[second[k]] @ members for k in blocks(len(first), 1_024)]
    roots, answers = np.sqrt(counts.weight), counts.yes / np.maximum(counts.weight, 1e-12)
    both = np.column_stack([np.vstack(alike), answers])
    both = (both - np.average(both, axis=0, weights=counts.weight)) * roots[:, None]
    products, varies = both.T @ both, both[:, :-1].std(axis=0) > _UNSEEN
    inverse = np.linalg.pinv(products[:-1, :-1] * np.outer(varies, varies), hermitian=True)
    slopes = inverse @ products[:-1, -1]
    errors = np.sqrt(np.diag(inverse) * products[-1, -1] / counts.weight.sum()) + 1e-9
    shares = truncnorm.mean(-slopes / errors, np.inf, slopes, errors)
    return shares / shares.sum()


_N_FOLDS, _MOST_CELLS = 5, 12_000_000


def with_penalties(data: FitData, flip: float, options: Options) -> FitData:
    """With no folds nothing is chosen, and the blocks keep equal shares."""
    if not (kinds := data.blocks) or options.n_folds == 0:
        return data
    options.progress("Weighing the kinds of feature", 0.0)
    most = _MOST_CELLS // data.columns.width
    rows, counts = data.counts.thinned(
        MAX_VALIDATION_PAIRS if len(data.rows) <= most else most // 2
    ).compact()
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
        cross = CrossFit(ComparisonTask(flip), counts, data.rng(), _N_FOLDS, prompts=prompts)
        shares = shares_for_order(design, kinds.labels, cross)
    return replace(data, blocks=replace(kinds, shares=shares))
