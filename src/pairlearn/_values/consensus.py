"""What the answers alone say of each row, and how far that may be off.

What expectation propagation gets wrong where the answers all but fix the order in a group.

It treats the items as independent. So it counts a pair again in each chain that implies it, which
pushes the items apart. And it misses that neighbours in the order can still move together.

What a row's sampling weight says of its latent value, where rows were chosen by that value.

Letting the spread of ε depend on the row, where the data show that it does.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, ndtri

from pairlearn._data.tables.rows import log_weights
from pairlearn._judges.dawid_skene import WeightedAnswers
from pairlearn._score.bases import FourierFeatures, Score
from pairlearn._score.design import Design, can_rotate
from pairlearn._score.fit_data import FitData
from pairlearn._score.learning import Learned
from pairlearn._utils.types import Bools, Floats, Ints
from pairlearn._values.groups import Levels, find_groups, infer_levels, left_by_scores, rescaled
from pairlearn._values.latent import ExtraVariance, Latent
from pairlearn._values.link import spread_factors
from pairlearn._values.posterior import ValuePosterior, item_moments

_DENSE = 0.1
"""Answers that leave this much of the items' variance have few such chains."""
_DRAWS = 50_000


def order_variance(posterior: ValuePosterior, group: Ints) -> Floats:
    """Return the variance of each item's order statistic, as far as its answers make it one."""
    rho, sizes = posterior.item_variance, np.bincount(group)
    centre = (np.bincount(group, posterior.prior) / sizes)[group]
    total = rho + (np.bincount(group, (posterior.prior - centre) ** 2) / sizes)[group]
    n = sizes[group]
    level = np.clip(ndtr((posterior.mean - centre) / np.sqrt(total)), 0.5 / n, 1 - 0.5 / n)
    squared_density = np.exp(-(ndtri(level) ** 2)) / (2 * np.pi)
    variance = total * level * (1 - level) / ((n + 2) * squared_density)
    resolved = np.maximum(1 - posterior.variance / rho, 0)
    return variance * resolved**2


def matched(posterior: ValuePosterior, group: Ints) -> ValuePosterior:
    """Move the means, in their order, until each group's values are spread as its priors say."""
    n, rho = len(group), posterior.item_variance
    if (weight := 1 - posterior.variance.mean() / (_DENSE * rho)) <= 0:
        return posterior
    times = 1 + _DRAWS // n
    noise = np.random.default_rng(0).permutation(ndtri((np.arange(times * n) + 0.5) / (times * n)))
    noise = noise.reshape(times, n)
    found = (posterior.mean + np.sqrt(posterior.variance) * noise).ravel()
    wanted, groups = (posterior.prior + np.sqrt(rho) * noise).ravel(), np.tile(group, times)
    moves = -found
    moves[np.lexsort((found, groups))] += wanted[np.lexsort((wanted, groups))]
    return replace(posterior, mean=posterior.mean + weight * moves.reshape(times, n).mean(axis=0))


_STEPS, _MOST_EXPLAINED = 3, 0.4


def given_weights(
    answers: WeightedAnswers, posterior: ValuePosterior, weights: Floats
) -> ValuePosterior:
    """Move each item's prior, which is the population's, along the log of its weight.

    The slope is fitted by Newton's method. The part of ε that it explains leaves the variance.
    """
    rho, prior, mean, variance = (
        posterior.item_variance,
        posterior.prior,
        posterior.mean,
        posterior.variance,
    )
    logs = log_weights(weights)
    logs -= np.polyval(np.polyfit(prior, logs, 1, w=np.sqrt(weights)), prior)
    logs /= np.sqrt(np.average(logs**2, weights=weights)) + 1e-12
    slope, left, most = 0.0, rho, np.sqrt(_MOST_EXPLAINED * rho)
    centred = logs - logs.mean()  # A shift of all items changes no answer.
    for _ in range(_STEPS):
        information = centred**2 @ np.maximum(1 - variance / left, 0.01) + 1e-9
        slope += centred @ (mean - prior - slope * logs) / information
        left = rho - (slope := float(np.clip(slope, -most, most))) ** 2
        mean, variance, _ = item_moments(
            answers, prior + slope * logs, rho, posterior.model, np.full(len(prior), left)
        )
    return replace(posterior, mean=mean, variance=variance)


_WILDEST = 5.0
"""Squares are cut here, so that one wild row can't widen all that are like it."""
_UNUSUAL_MEAN, _UNUSUAL_VARIANCE = 0.1, 0.01
"""The prior of the slope on a row's distance from the others. A score errs most on unusual rows."""
_PRIOR_VARIANCES = np.geomspace(1e-3, 1, 25)[:, None]
_EVIDENCE = 3.0
"""In nats."""


def fit_log_spread(
    design: Design, linear: Design, squares: Floats, resolved: Floats, rows: Ints | None = None
) -> Score | None:
    """Return the log of a factor on each row's spread, or None if one spread suits them all.

    `squares` has E[ε²]/ρ for these rows of the dense designs, given their answers or labels, which
    leave 1 − `resolved` of their variance. Less 1, it is the gradient of the log-likelihood by the
    log of the spread. This takes one step of Fisher scoring along the rows' distance from the
    others, and one under the ridge prior that has the most evidence.
    """
    gradient = np.minimum(squares, _WILDEST) - 1
    # An error in the one spread for all would show most in the rows that are resolved best.
    gradient -= resolved * gradient.sum() / max(resolved.sum(), 1e-9)
    if gradient.std() < 1e-6:
        return None
    gradient *= np.mean(gradient * squares) / gradient.var()
    own, direction = design if rows is None else design.of_rows(rows), _unusual(design, linear)
    distances = own.scores(direction)[:, 0]
    slope = _slope(distances @ gradient, distances @ distances * gradient.var())
    coefficients = slope * direction
    coefficients[:-1, 0] += _ridge(own, gradient - gradient.var() * slope * distances)
    return design.as_score(coefficients) if coefficients.any() else None


def _unusual(design: Design, linear: Design) -> Floats:
    """Return the coefficients that come closest to the rows' standardised Mahalanobis distance."""
    weights = 1 / (linear.variances + 0.1 * linear.variances.mean() + 1e-12)
    matrix = linear.matrix
    distances = np.sqrt(np.einsum("ij,ij,j->i", matrix, matrix, weights.astype(matrix.dtype)))
    direction = design.pull_back(distances[:, None] - distances.mean()) / design.n_rows
    direction[:-1, 0] /= design.variances + 1e-5
    direction[-1] = 0
    return direction / (design.scores(direction).std() + 1e-6)


def _slope(pull: float, information: float) -> float:
    precision = information + 1 / _UNUSUAL_VARIANCE
    slope = (pull + _UNUSUAL_MEAN / _UNUSUAL_VARIANCE) / precision
    gain = slope**2 * precision - _UNUSUAL_MEAN**2 / _UNUSUAL_VARIANCE
    return slope if gain - np.log(precision * _UNUSUAL_VARIANCE) > 2 * _EVIDENCE else 0.0


def _ridge(design: Design, gradient: Floats) -> Floats:
    pull, squared = design.pull_back(gradient[:, None])[:-1, 0], gradient**2
    # A few rows can hold most of an axis, so each axis has an information of its own.
    information = np.einsum("i,ij,ij->j", squared.astype(np.float32), design.matrix, design.matrix)
    information = np.maximum(information, squared.sum() * design.variances)
    variances = _PRIOR_VARIANCES / (1 + _PRIOR_VARIANCES * information)
    evidence = np.sum(pull**2 * variances + np.log(variances / _PRIOR_VARIANCES), axis=1) / 2
    return pull * variances[evidence.argmax()] * (evidence.max() > _EVIDENCE)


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

    doubt = ExtraVariance(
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
