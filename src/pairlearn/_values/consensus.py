"""The judges' consensus: what the answers alone say of every row's latent value.

    z = s(x) + b + ε(x)

The posterior takes b to be 0, ε to have one spread, and the items to be independent. This adds what
that leaves out: the communities' levels, each row's own spread, what a sampling weight says of its
row, and the doubt that remains where the answers fix the whole order.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import ndtr, ndtri

from pairlearn._data.tables.rows import log_weights
from pairlearn._data.targets.target import Target
from pairlearn._score.bases import FourierFeatures, Score
from pairlearn._score.design import can_rotate
from pairlearn._score.fit_data import FitData
from pairlearn._score.learning import Learned
from pairlearn._utils.arrays import Bools, Floats, Ints, midpoints
from pairlearn._values.communities import infer_levels, left_by_scores, rescaled
from pairlearn._values.link import Link, spread_factors
from pairlearn._values.posterior import ValuePosterior
from pairlearn._values.spread import fit_log_spread
from pairlearn._values.validity import unexplained


@dataclass(frozen=True)
class ExtraVariance:
    """What bounds and stated errors allow for, and predictions leave out."""

    of_item: Floats
    """A further variance for each row, which is below 0 where its spread is small."""
    log_spread: Score | None
    """The log of a factor on a new row's spread."""
    shift: Floats
    of_level: Floats
    """Each row's community may lie this far from where the estimates put it, with this variance."""
    between: float = 0.0
    """The variance of the levels that the items' bounds allow for."""
    between_new: float = 0.0
    """The part of it that the features or the links give a sign of, for new rows' bounds."""

    def without_levels(self) -> "ExtraVariance":
        return ExtraVariance(self.of_item, self.log_spread, *np.zeros((2, len(self.of_item))))


@dataclass(frozen=True)
class Latent:
    """Normal beliefs about latent values, with an entry for each row of the sample."""

    score: Score
    scores: Floats
    """What each row would get as a new row, which leaves it the standard deviation `spread`."""
    spread: float
    mean: Floats
    variance: Floats
    """These two add the row's own answers."""
    extra: ExtraVariance
    population: Ints
    """Rows that stand for it, as `FitData` has them."""

    @property
    def centre(self) -> float:
        """The population's mean."""
        return float(self.scores[self.population].mean())

    @property
    def total(self) -> float:
        """The population's variance."""
        return float(self.scores[self.population].var() + self.spread**2)

    @property
    def whole_spreads(self) -> Floats:
        """Each row's standard deviation, with all of the extra variance."""
        return np.sqrt(self.variance + self.extra.of_item + self.extra.of_level)

    def link(self, target: Target | None) -> Link:
        """Return the link that the sample gives, with no pass over the other rows."""
        return Link.fit(self.scores[self.population], self.spread, target)

    def attenuated(self, r: float) -> Self:
        """Return the beliefs about the truth, if these are about a consensus of the validity r."""
        extra, total = self.extra, self.total
        spread = float(np.sqrt(unexplained(r, self.spread**2, total)))
        log_spread = extra.log_spread
        if log_spread:
            log_spread = log_spread * (r * self.spread / spread) ** 2
        extra = replace(
            extra,
            of_item=r**2 * extra.of_item,
            log_spread=log_spread,
            shift=r * extra.shift,
            of_level=unexplained(r, extra.of_level, extra.between),
        )
        return replace(
            self,
            score=self.score * r,
            scores=r * self.scores,
            spread=spread,
            mean=r * self.mean,
            variance=unexplained(r, self.variance, total),
            extra=extra,
        )


class Consensus(NamedTuple):
    latent: Latent
    posterior: ValuePosterior
    """With the levels in its prior, if the answers show that they differ."""
    community: Ints
    weak: Bools
    """For each compared item: its community, and whether that one's level is much in doubt."""


def find_consensus(
    learned: Learned[ValuePosterior], community: Ints, weak_share: float = 0.1
) -> Consensus:
    """A level is much in doubt if its variance is `weak_share` of the population's."""
    data, rho = learned.data, learned.posterior.item_variance
    score, scores = _centred(learned)
    posterior, extra = _of_compared_items(data, score, learned.posterior, community)

    def for_all(compared: Floats, others: Floats | float) -> Floats:
        every = np.full(len(scores), others)
        every[data.rows] = compared
        return every

    extra_of_all = replace(
        extra,
        of_item=for_all(extra.of_item, 0.0),
        shift=for_all(extra.shift, 0.0),
        of_level=for_all(extra.of_level, max(extra.between, extra.between_new)),
    )
    if _targets_give_the_levels(data, community):
        extra_of_all = extra_of_all.without_levels()
    mean, variance = for_all(posterior.mean, scores), for_all(posterior.variance, rho)
    latent = Latent(score, scores, rho**0.5, mean, variance, extra_of_all, data.population)
    weak = extra_of_all.of_level[data.rows] > weak_share * latent.total
    return Consensus(latent, posterior, community, weak)


def _centred(learned: Learned[ValuePosterior]) -> tuple[Score, Floats]:
    """Return the score, centred, and the scores that the sample's rows would get as new rows."""
    data = learned.data
    # A score that shows no skill becomes tiny but not zero, so that it still orders the items.
    factor = max(learned.posterior.factor, 1e-3)
    score = learned.blend.score * factor
    scores = score(data.features)[:, 0]
    offset = scores[data.rows].mean()
    scores -= offset
    scores[data.rows] = factor * learned.blend.held_out[:, 0]
    return score.shifted(-offset), scores


def _of_compared_items(
    data: FitData, score: Score, posterior: ValuePosterior, community: Ints
) -> tuple[ValuePosterior, ExtraVariance]:
    """Return the beliefs that the estimates follow, and what the bounds add to those.

    The estimates take the communities to be alike, unless the links show that they are not.
    """
    rho, levels = posterior.item_variance, infer_levels(posterior, community)
    plain = levelled = matched(posterior, community)
    if levels.mean.any():
        levelled = matched(posterior.given(posterior.prior + levels.mean), community)

    weights = data.weights_of(data.rows)
    if data.weighs_pairs and weights is not None:
        by_weight = _given_weights(plain, weights)
        levelled = replace(by_weight, mean=by_weight.mean + levelled.mean - plain.mean)
        plain, log_spread, of_item = by_weight, None, np.zeros(len(community))
    else:
        log_spread, of_item = _varying_spread(data, score, levelled)
    of_item = of_item + _order_variance(levelled, community)

    if levels.differ:
        between, between_new = 0.0, left_by_scores(plain, levels)
        levelled, (of_item, of_level) = rescaled(plain, levelled, levels, of_item, levels.variance)
        plain = levelled
    else:
        between = float(np.mean(levels.mean**2 + levels.variance))
        between_new, of_level = min(levels.apparent, between), levels.variance
    if log_spread:
        log_spread = log_spread * (rho / (rho + between_new))
    shift = levelled.mean - plain.mean
    return plain, ExtraVariance(of_item, log_spread, shift, of_level, between, between_new)


def matched(posterior: ValuePosterior, community: Ints, dense: float = 0.1) -> ValuePosterior:
    """Move the means, in their order, until each community's values are spread as its priors say.

    Expectation propagation counts a pair again in each chain that implies it, which pushes the
    items apart. Answers that leave the share `dense` of the items' variance have few such chains.
    """
    n, rho = len(community), posterior.item_variance
    weight = 1 - posterior.variance.mean() / (dense * rho)
    if weight <= 0:
        return posterior
    times = 1 + 50_000 // n
    noise = np.random.default_rng(0).permutation(ndtri(midpoints(times * n)))
    noise, member = noise.reshape(times, n), np.tile(community, times)
    drawn = (posterior.mean + np.sqrt(posterior.variance) * noise).ravel()
    wanted = (posterior.prior + np.sqrt(rho) * noise).ravel()
    moves = -drawn
    moves[np.lexsort((drawn, member))] += wanted[np.lexsort((wanted, member))]
    return replace(posterior, mean=posterior.mean + weight * moves.reshape(times, n).mean(axis=0))


def _order_variance(posterior: ValuePosterior, community: Ints) -> Floats:
    """Return the variance of each item's order statistic, as far as its answers make it one.

    Expectation propagation misses that neighbours in the order can still move together.
    """
    rho, sizes = posterior.item_variance, np.bincount(community)
    centre = (np.bincount(community, posterior.prior) / sizes)[community]
    total = rho + (np.bincount(community, (posterior.prior - centre) ** 2) / sizes)[community]
    n = sizes[community]
    level = np.clip(ndtr((posterior.mean - centre) / np.sqrt(total)), 0.5 / n, 1 - 0.5 / n)
    squared_density = np.exp(-(ndtri(level) ** 2)) / (2 * np.pi)
    resolved = np.maximum(1 - posterior.variance / rho, 0)
    return total * level * (1 - level) / ((n + 2) * squared_density) * resolved**2


def _varying_spread(
    data: FitData, score: Score, posterior: ValuePosterior
) -> tuple[Score | None, Floats]:
    """Return the log of a factor on ε's spread, and what that adds to the items' variances."""
    rho, variance, log_spread = posterior.item_variance, posterior.variance, None
    if data.encoder.features and can_rotate(data.columns, data.features):
        # Fourier features are slow to evaluate, so the spread has them only if the score does.
        smooth = any(isinstance(basis, FourierFeatures) for basis in score.terms)
        design = data.designs.most_flexible if smooth else data.designs.linear
        squares = ((posterior.mean - posterior.prior) ** 2 + variance) / rho
        log_spread = fit_log_spread(design, data.designs.linear, squares, 1 - variance / rho)
    if log_spread is None:
        return None, np.zeros(len(variance))
    prior_variance = rho * spread_factors(log_spread(data.designs.features)[:, 0]) ** 2
    from_answers = np.maximum(1 / variance - 1 / rho, 0)
    return log_spread, 1 / (from_answers + 1 / prior_variance) - variance


def _given_weights(
    posterior: ValuePosterior, weights: Floats, most_explained: float = 0.4
) -> ValuePosterior:
    """Move each item's prior, which is the population's, along the log of its sampling weight.

    This is for rows that were chosen by their values. The slope takes three Newton steps. The part
    of ε that it explains, at most `most_explained`, leaves the prior's variance.
    """
    rho, prior, logs = posterior.item_variance, posterior.prior, log_weights(weights)
    logs -= np.polyval(np.polyfit(prior, logs, 1, w=np.sqrt(weights)), prior)
    logs /= np.sqrt(np.average(logs**2, weights=weights)) + 1e-12
    centred = logs - logs.mean()  # A shift of all items changes no answer.
    moved, slope, steepest = posterior, 0.0, np.sqrt(most_explained * rho)
    for _ in range(3):
        information = centred**2 @ np.maximum(1 - moved.variance / (rho - slope**2), 0.01) + 1e-9
        step = centred @ (moved.mean - moved.prior) / information
        slope = float(np.clip(slope + step, -steepest, steepest))
        moved = posterior.given(prior + slope * logs, np.full(len(prior), rho - slope**2))
    return replace(posterior, mean=moved.mean, variance=moved.variance)


def _targets_give_the_levels(data: FitData, community: Ints, nearly_all: float = 0.9) -> bool:
    """Whether each group with a target lies in one community, but for a few loose items."""
    if not data.groups:
        return False
    group = data.groups.of_rows[data.sample.rows[data.rows]]
    shared = sparse.coo_array((np.ones(len(group)), (group, community))).tocsr()
    return bool(shared.max(axis=1).sum() >= nearly_all * len(group))
