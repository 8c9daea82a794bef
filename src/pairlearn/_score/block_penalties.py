"""A ridge penalty for each block of features: a text's words, its style, an embedding, the rest.

Each block has a share of the score's prior variance. Under one penalty, to scale a block's columns
is to give it a penalty of its own, so the designs apply the shares as scales.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.stats import truncnorm

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._data.encoders.encoder import Encoder
from pairlearn._judges.regression import linear_fit
from pairlearn._score.bases import Columns
from pairlearn._score.comparison_task import ComparisonTask
from pairlearn._score.cross_fit import MAX_VALIDATION_PAIRS, N_FOLDS, CrossFit
from pairlearn._score.design import Design
from pairlearn._score.fit_data import FitData, Options
from pairlearn._score.losses import Loss
from pairlearn._score.ridge import fit_linear
from pairlearn._utils.arrays import Bools, Floats, Ints, Singles
from pairlearn._utils.threads import blocks

_UNSEEN = 1e-4
"""A block whose part in the score differs less within the pairs is one that they can't show."""


@dataclass(frozen=True)
class FeatureBlocks:
    """The blocks of the `Columns`, and their shares."""

    labels: Ints
    """The block of each of the `Columns`."""
    variances: Floats
    """Of each of the `Columns`."""
    has_own_penalty: Bools
    is_word: Bools
    shows_clusters: Bools
    shares: Floats
    """Each block's share of the score's prior variance."""
    fewest_for_trees: int = 16
    """However small its share, a block offers the trees so many columns."""

    @classmethod
    def of(
        cls, encoder: Encoder, columns: Columns, features: Singles, n_rows: int = 2_000
    ) -> "FeatureBlocks | None":
        """Return equal shares, or None for a single block. `n_rows` show the variances."""
        encoders = encoder.features
        keys = [k + 1 if one.has_own_penalty else 0 for k, one in enumerate(encoders)]
        if (n_blocks := len(set(keys))) < 2:
            return None
        labels, has_own_penalty, is_word, shows_clusters = (
            encoder.for_columns(values)[columns.origins]
            for values in (
                np.unique(keys, return_inverse=True)[1].tolist(),
                [one.has_own_penalty for one in encoders],
                [one.kind == "words" for one in encoders],
                [one.shows_clusters for one in encoders],
            )
        )
        variances = columns(features[:: 1 + len(features) // n_rows]).var(axis=0)
        shares = np.full(n_blocks, 1 / n_blocks)
        return cls(labels, variances, has_own_penalty, is_word, shows_clusters, shares)

    @property
    def sizes(self) -> Floats:
        """Each column's scale in a linear design."""
        return self.balanced(np.ones(len(self.labels)))

    def balanced(self, scales: Floats) -> Floats:
        """Multiply each block's scales, so that its scaled variances sum to its share."""
        totals = np.bincount(self.labels, self.variances * scales**2)
        return scales * np.sqrt(self.shares / np.where(totals > 1e-9, totals, 1))[self.labels]

    @property
    def for_waves(self) -> Floats:
        """Each column's size in a smooth kernel, the largest being that of a standardised number.

        Words get none, as texts share too few for a kernel to add to the linear model. The shares
        count by their roots, since a block may matter in a way that no line shows.
        """
        sizes = self.sizes * ~self.is_word / self.shares[self.labels] ** 0.25
        return sizes / np.sqrt(np.max(self.variances * sizes**2) + 1e-12)

    def for_trees(self, origins: Ints) -> Ints:
        """Return the features to split on, where `origins` are those of the `Columns`.

        Trees have no penalty, so a block with one of its own offers them its share of its columns.
        Of words, those are the commonest.
        """
        kept = np.ones(len(self.labels), bool)
        for k in np.unique(self.labels[self.has_own_penalty]):
            places = np.flatnonzero(self.labels == k)
            n_kept = max(self.fewest_for_trees, round(self.shares[k] * len(places)))
            kept[places[n_kept:]] = False
        return np.unique(origins[kept])

    def evened(self) -> "FeatureBlocks":
        """Return the shares half way to equal ones."""
        return replace(self, shares=(self.shares + self.shares.mean()) / 2)


def with_penalties(
    data: FitData, flip: float, options: Options, most_cells: int = 12_000_000
) -> FitData:
    """Find the blocks, and choose their shares on a table of about `most_cells`.

    With no folds nothing is chosen, and the blocks keep equal shares.
    """
    if not (feature_blocks := FeatureBlocks.of(data.encoder, data.columns, data.features)):
        return data
    if options.n_folds == 0:
        return replace(data, blocks=feature_blocks)
    options.progress("Weighing the kinds of feature", 0.0)
    most_rows = most_cells // data.columns.width
    most_pairs = MAX_VALIDATION_PAIRS if len(data.rows) <= most_rows else most_rows // 2
    rows, counts = data.counts.thinned(most_pairs).compact()
    values = data.columns(data.features[data.rows[rows]])
    values *= feature_blocks.sizes * len(feature_blocks.shares) ** 0.5
    design, counts = Design.unrotated(values), counts.to_effective_size(flip)
    if data.pairs._alike:
        shares = _shares_for_classes(design, feature_blocks.labels, counts)
    else:
        if counts.covariates is not None and counts.covariates.any(axis=0).all():
            # Otherwise a control of length would earn the style its share.
            effects = linear_fit(counts, design)[1]
            counts = replace(counts, offset=counts.covariates @ effects)
        prompts = [codes[rows] for codes in data.prompt_codes]
        cross = CrossFit(ComparisonTask(flip), counts, data.rng(), N_FOLDS, prompts=prompts)
        shares = _shares_for_order(design, feature_blocks.labels, cross)
    return replace(data, blocks=replace(feature_blocks, shares=shares))


def _shares_for_order(
    design: Design,
    labels: Ints,
    cross: CrossFit,
    n_rounds: int = 6,
    power: float = 1.5,
    longest_step: float = 4.0,
) -> Floats:
    """Fit one factor for each block on held-out answers, and lower its penalty if that is over 1.

    Each round moves the prior variances by a `power` of their factors, and the result averages the
    rounds. The design is not rotated, and each of its blocks has a variance of 1.
    """
    n_blocks, counts = labels.max() + 1, cross.validation
    masks = [np.append(labels == k, False)[:, None] for k in range(n_blocks)]
    priors, trials, losses = np.full(n_blocks, 1 / n_blocks), [], []
    fitted = [design.zeros(1)] * len(cross.training)
    flat = cross.calibrate([np.zeros((design.n_rows, 1))] * len(fitted))

    def fit(penalties: Floats, loss: Loss, start: Floats) -> Floats:
        return fit_linear(design, loss, penalties, start).coefficients

    for _ in range(n_rounds):
        fitted = cross.run(partial(fit, 1 / priors[labels]), cross.losses(flat), fitted)
        parts = [cross.held_out([design.scores(w * mask) for w in fitted]) for mask in masks]
        seen = np.array([np.std(x[counts.first] - x[counts.second]) > _UNSEEN for x in parts])
        trials.append(np.log(priors))
        losses.append(cross.task.calibrate(counts, [np.sum(parts, axis=0)]).loss)
        factors = cross.task.calibrate(counts, parts).factors * seen
        priors = priors * np.clip(factors**power, 1 / longest_step, longest_step)
    priors = np.exp(cross.averaging_weights(losses) @ np.array(trials))
    return priors / priors.sum()


def _shares_for_classes(design: Design, labels: Ints, counts: PairCounts) -> Floats:
    """Regress the answers on how alike the two items are in each block.

    This is centred kernel alignment (Cortes, Mohri and Rostamizadeh, 2012). It needs no fit of
    classes, which could stop in a poor minimum and so condemn a good block. Each share is the mean
    of its coefficient, given that none is negative.
    """
    members = (labels[:, None] == np.arange(labels.max() + 1)).astype(np.float32)
    first, second, rows = counts.first, counts.second, design.matrix
    alike = [rows[first[k]] * rows[second[k]] @ members for k in blocks(len(first), 1_024)]
    roots, answers = np.sqrt(counts.weight), counts.yes / np.maximum(counts.weight, 1e-12)
    table = np.column_stack([np.vstack(alike), answers])
    table = (table - np.average(table, axis=0, weights=counts.weight)) * roots[:, None]
    products, varies = table.T @ table, table[:, :-1].std(axis=0) > _UNSEEN
    inverse = np.linalg.pinv(products[:-1, :-1] * np.outer(varies, varies), hermitian=True)
    slopes = inverse @ products[:-1, -1]
    errors = np.sqrt(np.diag(inverse) * products[-1, -1] / counts.weight.sum()) + 1e-9
    shares = truncnorm.mean(-slopes / errors, np.inf, slopes, errors)
    return shares / shares.sum()
