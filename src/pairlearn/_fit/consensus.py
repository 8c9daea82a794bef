"""What the answers alone say of each row, and how far that may be off."""

from dataclasses import dataclass, replace

import numpy as np

from pairlearn._fit.data import FitData
from pairlearn._fit.latent import Doubt, Latent
from pairlearn._fit.state import Learned
from pairlearn._inference.values.groups import find_groups
from pairlearn._inference.values.levels import Levels, infer_levels, left_by_scores, rescaled
from pairlearn._inference.values.link import spread_factors
from pairlearn._inference.values.order_statistics import matched, order_variance
from pairlearn._inference.values.posterior import ValuePosterior, item_moments
from pairlearn._inference.values.selection import given_weights
from pairlearn._inference.values.spread import fit_log_spread
from pairlearn._scorers.bases import FourierFeatures
from pairlearn._scorers.design import can_rotate
from pairlearn._scorers.score import Score
from pairlearn._utils.types import Bools, Floats, Ints

_LEAST_FACTOR = 1e-3
"""A score that shows no skill becomes tiny but not zero, so that it still orders the items."""
_WEAK = 0.1
"""A group is weakly linked if its level's variance is this share of the population's."""


@dataclass(frozen=True)
class Consensus:
    latent: Latent
    posterior: ValuePosterior
    """With the groups' levels in its prior, if the answers show that they differ."""
    group: Ints
    weak: Bools
    """For each compared item, its group, and whether that is weakly linked."""


def find_consensus(learned: Learned[ValuePosterior]) -> Consensus:
    data, answers, posterior = learned.data, learned.answers, learned.posterior
    score, scores = _centred(learned)
    rho, group = posterior.item_variance, find_groups(data.counts)
    none = np.zeros(len(group))
    levels = infer_levels(answers, posterior, group) if group.any() else Levels(none, none, False)
    levelled = posterior = matched(posterior, group)
    if levels.shift.any():
        prior = posterior.prior + levels.shift
        mean, own, match = item_moments(answers, prior, rho, posterior.model)
        levelled = matched(
            replace(posterior, prior=prior, mean=mean, variance=own, match=match), group
        )
    log_spread, own = _spreads(data, score, levelled)
    if data.weighs_pairs and (weights := data.weights_of(data.rows)) is not None:
        chosen = given_weights(answers, posterior, weights)
        levelled = replace(chosen, mean=chosen.mean + levelled.mean - posterior.mean)
        posterior, log_spread, own = chosen, None, none.copy()
    own += order_variance(levelled, group)
    between = float(np.mean(levels.shift**2 + levels.variance))
    of_new_rows, shared = min(levels.apparent, between), levels.variance
    if levels.differ:  # The estimates then follow the levels too.
        of_new_rows, between = left_by_scores(posterior, levels), 0.0
        moved, (own, shared) = rescaled(posterior, levelled, levels, own, shared)
        levelled = posterior = moved

    def for_all(compared: Floats, others: Floats | float) -> Floats:
        every = np.full(len(scores), others)
        every[data.rows] = compared
        return every

    doubt = Doubt(
        for_all(levelled.mean - posterior.mean, 0.0),
        for_all(shared, max(between, of_new_rows)),
        between,
        of_new_rows,
        for_all(own, 0.0),
        log_spread and log_spread * (rho / (rho + of_new_rows)),
    )
    moments = for_all(posterior.mean, scores), for_all(posterior.variance, rho)
    latent = Latent(score, scores, float(np.sqrt(rho)), *moments, doubt, data.population)
    return Consensus(latent, posterior, group, shared > _WEAK * latent.total)


def _centred(learned: Learned[ValuePosterior]) -> tuple[Score, Floats]:
    """Return the score, centred, and the scores that the sample's rows would get as new rows."""
    data, factor = learned.data, max(learned.posterior.factor, _LEAST_FACTOR)
    score = learned.blend.score * factor
    scores = score(data.features)[:, 0]
    offset = scores[data.rows].mean()
    scores -= offset
    scores[data.rows] = factor * learned.blend.held_out[:, 0]
    return score.shifted(-offset), scores


def _spreads(data: FitData, score: Score, posterior: ValuePosterior) -> tuple[Score | None, Floats]:
    """Return the log of a factor on ε's spread, and what that adds to the items' variances."""
    rho, variance = posterior.item_variance, posterior.variance
    if data.encoder.features and can_rotate(data.columns, data.features):
        # Waves are slow to evaluate, so the spread has them only if the score does.
        smooth = any(isinstance(basis, FourierFeatures) for basis in score.terms)
        design = data.designs.most_flexible if smooth else data.designs.linear
        squares = ((posterior.mean - posterior.prior) ** 2 + variance) / rho
        if log_spread := fit_log_spread(design, data.designs.linear, squares, 1 - variance / rho):
            prior = rho * spread_factors(log_spread(data.designs.features)[:, 0]) ** 2
            return log_spread, 1 / (np.maximum(1 / variance - 1 / rho, 0) + 1 / prior) - variance
    return None, np.zeros(len(variance))
