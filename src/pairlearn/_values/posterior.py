"""The posterior of the compared items' latent values, given their scores and the answers.

    z = s + ε,  ε ~ N(0, ρ)
    P(the first is picked) = Φ((z − z′ + offset)/√(2(1 − ρ)))

A judge sees each z with further noise of the variance 1 − ρ. An item's ε recurs in all of its pairs
and a judge's noise does not, so ρ shows in how well an item's answers agree beyond what its score
explains. Expectation propagation gives both the likelihood of ρ and the posterior of each z.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.interpolate import PchipInterpolator
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp, softmax

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._judges.answer_model import SCALE, SOUND, AnswerModel
from pairlearn._judges.dawid_skene import WeightedAnswers
from pairlearn._score.comparison_task import ComparisonTask
from pairlearn._score.cross_fit import MAX_VALIDATION_PAIRS, find_hubs
from pairlearn._score.probit import Effects, fit_effects, normal_prior
from pairlearn._utils.arrays import Bools, Floats, Ints
from pairlearn._utils.significance import CLEAR, OVERWHELMING
from pairlearn._values.expectation_propagation import (
    LEAST_DISSENT,
    MOST_ITEM_VARIANCE,
    ExpectationPropagation,
)


@dataclass(frozen=True)
class ValuePosterior:
    """Normal beliefs about the compared items, with an entry for each."""

    answers: WeightedAnswers
    """Only the trusted ones inform the items."""
    factor: float
    """What the scores must be multiplied by to suit these answers."""
    item_variance: float
    """The share of the unexplained variance that is the items' own, not the judges'."""
    model: AnswerModel
    prior: Floats
    """Each item's expected value before its own answers."""
    mean: Floats
    variance: Floats
    match: Floats
    """For each pair, the chance that a sound judge picks its first item, by all other pairs."""

    def residuals(self, held_out: Floats) -> Floats:
        return (self.mean - self.prior)[:, None]

    def given(self, prior: Floats, prior_variance: Floats | None = None) -> Self:
        """Return what the same answers say of items with other priors."""
        mean, variance, match = item_moments(
            self.answers, prior, self.item_variance, self.model, prior_variance
        )
        return replace(self, prior=prior, mean=mean, variance=variance, match=match)


def infer_values(
    answers: WeightedAnswers, scores: Floats, calibrated: bool, random: Bools
) -> ValuePosterior:
    """Find the scores' factor, then ρ, and then each item's value.

    `scores` are held out, and `calibrated` if they were fitted to these very answers. `random`
    marks the pairs that no model chose.
    """
    hubs, model = np.flatnonzero(find_hubs(answers.counts)), AnswerModel(flip=answers.flip)
    if len(hubs) and scores.std() > 0:
        factor, prior = _fit_hubs(answers.effective, scores, hubs, model)
    else:
        factor, model = _fit_factor(answers, scores, calibrated, random)
        prior = factor * scores

    stock = answers.trusted.copy()
    stock[answers.trusted] = _stock_pairs(answers.counts.where(answers.trusted))
    noise = JudgeNoise.fit(answers.counts.where(answers.trusted & ~stock), prior, model)
    if stock.any() and JudgeNoise.fit(answers.counts.where(stock), prior, model).exceeds(noise):
        answers = replace(answers, trusted=answers.trusted & ~stock)

    moments = item_moments(answers, prior, noise.item_variance, model)
    return ValuePosterior(answers, factor, noise.item_variance, model, prior, *moments)


def item_moments(
    answers: WeightedAnswers,
    prior: Floats,
    item_variance: float,
    model: AnswerModel,
    prior_variance: Floats | None = None,
) -> tuple[Floats, Floats, Floats]:
    """Return the items' means and variances, and the pairs' `match`."""
    counts, trusted = answers.counts, answers.trusted
    item_variance = min(item_variance, MOST_ITEM_VARIANCE)
    propagation = ExpectationPropagation(counts.where(trusted), prior, prior_variance, model)
    mean, variance, trusted_gaps = propagation.settle(item_variance)
    gaps = trusted_gaps
    if not trusted.all():
        first, second = counts.first, counts.second
        gaps = np.stack([mean[first] - mean[second], variance[first] + variance[second]])
        gaps[:, trusted] = trusted_gaps
    scale = np.sqrt(gaps[1] + 2 * (1 - item_variance))
    return mean, variance, SOUND.chance(gaps[0], counts.offsets, scale)


@dataclass(frozen=True)
class JudgeNoise:
    """The posterior of the judges' noise, 1 − ρ. Beforehand, there is as likely some as none."""

    grid: Floats
    log_odds: Floats
    """Of each value of the grid, against no noise."""
    telling_odds: tuple[float, float] = (2.0, 50.0)
    """Noise narrows the intervals, so it counts only from the first odds against none, and in full
    from the second. At a single threshold, the luck of the folds would make predictions jump."""

    @classmethod
    def fit(
        cls, counts: PairCounts, scores: Floats, model: AnswerModel = SOUND, enough: int = 60_000
    ) -> Self:
        """Take each item's held-out score. `enough` pairs show ρ to about a hundredth."""
        if len(counts.first) > enough:
            items, counts = _thinned_by_item(counts, enough / len(counts.first)).compact()
            scores = scores[items]
        if model.flip:
            counts = _ties_tossed(counts)
        propagation = ExpectationPropagation(counts, scores, model=model)
        losses: dict[float, float] = {}

        # ρ = sin²(angle) spreads out both ends, where the loss changes fastest.
        def loss(angle: float) -> float:
            losses[angle] = propagation.loss(np.sin(angle) ** 2)
            return losses[angle]

        low, high = np.arcsin(np.sqrt([0.002, MOST_ITEM_VARIANCE]))
        without_noise = loss(high)
        minimize_scalar(loss, bounds=(low, high), method="bounded", options={"xatol": 0.02})
        loss(low)
        angles, tried = np.linspace(low, high, 2_000), sorted(losses)
        log_odds = without_noise - PchipInterpolator(tried, [losses[a] for a in tried])(angles)
        log_odds += np.log(np.sin(2 * angles) / np.sin(2 * angles).sum())  # A uniform prior on ρ.
        return cls(np.cos(angles) ** 2, log_odds)

    @property
    def item_variance(self) -> float:
        """The posterior mean of ρ. On few answers its likeliest value is often near 0 by luck."""
        belief = np.interp(logsumexp(self.log_odds), np.log(self.telling_odds), (0, 1))
        return float(1 - belief * (softmax(self.log_odds) @ self.grid))

    def item_variance_quantiles(self, levels: Floats | float) -> Floats:
        below = np.cumsum(softmax(np.append(self.log_odds, 0.0)))
        return np.asarray(np.interp(levels, below, np.append(1 - self.grid, MOST_ITEM_VARIANCE)))

    def exceeds(self, other: Self) -> bool:
        """Whether this noise is clearly the larger."""
        highest = self.item_variance_quantiles(1 - CLEAR.chance)
        return bool(highest < other.item_variance_quantiles(CLEAR.chance))


def item_variance_quantiles(
    counts: PairCounts, scores: Floats, model: AnswerModel, levels: Floats
) -> Floats:
    """Return quantiles of the posterior of ρ, as `infer_values` finds it."""
    usual = counts.where(~_stock_pairs(counts))
    return JudgeNoise.fit(usual, scores, model).item_variance_quantiles(levels)


def _fit_hubs(
    counts: PairCounts, scores: Floats, hubs: Ints, model: AnswerModel
) -> tuple[float, Floats]:
    """Return the scores' factor and the items' priors, with a free value for each hub.

    A hub's ε is no fresh noise in each of its pairs, as the blend's loss takes it to be.
    """
    standard = scores / scores.std()
    of_hubs = sparse.eye_array(len(scores), format="csc")[:, hubs]
    is_hub = of_hubs.sum(axis=1)
    values = sparse.hstack([sparse.csc_array((standard * (1 - is_hub))[:, None]), of_hubs])
    sharpening = SCALE / np.sqrt(np.maximum(2 - is_hub[counts.first] - is_hub[counts.second], 1))
    columns = sparse.diags_array(sharpening) @ (counts.incidence @ values)
    if counts.offset is not None:
        counts = replace(counts, offset=sharpening * counts.offset)
    bounds: Any = [(0, None)] + [(None, None)] * len(hubs)
    start = np.append(1.0, standard[hubs])
    effects = fit_effects(counts, columns, model, normal_prior(0.1), start, bounds).values
    return float(effects[0] / scores.std()), values @ effects


def _fit_factor(
    answers: WeightedAnswers, scores: Floats, calibrated: bool, random: Bools
) -> tuple[float, AnswerModel]:
    """Return the scores' factor, and the model of the answers that goes with it.

    Only the `random` pairs set it. Others were chosen because an earlier score found them close, so
    any lead that this score sees in them is mostly its own error.
    """
    flip, factor = answers.flip, 1.0

    def among(pairs: Bools) -> PairCounts:
        return answers.counts.where(pairs).to_effective_size(flip).thinned(MAX_VALIDATION_PAIRS)

    if not (calibrated and random.all()):
        factor = float(ComparisonTask(flip).calibrate(among(random), [scores[:, None]]).factors[0])
    if not (answers.weighed and factor * scores.std() > 0 and (answers.trusted & random).any()):
        return factor, AnswerModel(flip=flip)
    further, lapse = _fit_lapses(among(answers.trusted & random), factor * scores, flip)
    return factor * further, AnswerModel(flip=flip, lapse=lapse)


def _fit_lapses(counts: PairCounts, scores: Floats, flip: float) -> tuple[float, float]:
    """Return a further factor for the scores, and the share of answers that are coin tosses.

    Careless judges with a few answers each can't be picked out, but they err even on easy pairs.
    """
    unanimous = counts.where(np.minimum(counts.yes, counts.no) < LEAST_DISSENT * counts.weight)
    if not len(unanimous.first):
        return 1.0, 0.0
    factor, lapse, gain = likeliest_lapse(unanimous, scores, flip, 0.7)
    return (factor, lapse) if gain > -np.log(OVERWHELMING.chance) else (1.0, 0.0)


def likeliest_lapse(
    counts: PairCounts, scores: Floats, flip: float, most: float
) -> tuple[float, float, float]:
    """Return a factor for the scores, the share of coin tosses, and what those gain in nats."""
    gaps = (scores[counts.first] - scores[counts.second])[:, None]

    def fit(lapse: float) -> Effects:
        model = AnswerModel(flip=flip, lapse=lapse)
        return fit_effects(counts, gaps, model, normal_prior(0.0), np.ones(1), [(0.5, 5)])

    best = minimize_scalar(
        lambda lapse: fit(lapse).loss, bounds=(0, most), options={"xatol": 0.005}
    )
    return float(fit(best.x).values[0]), float(best.x), fit(1e-6).loss - best.fun


def _stock_pairs(counts: PairCounts, most_items: int = 50, anchored: float = 0.8) -> Bools:
    """Find the pairs of a handful of items that have far more answers than the rest.

    They would decide ρ for all, and are seldom like the rest: a stock reply is one text, but good
    for one question and bad for another. If over the share `anchored` of the pairs have such an
    item, those are anchors by design, and only the pairs between two of them count as stock.
    """
    answers = np.maximum(counts.n_answers, 1)
    by_item = counts.per_item(answers, answers)
    place = -1 - min(most_items, int(np.count_nonzero(by_item)) // 10)
    is_stock = by_item > 2 * np.partition(by_item, place)[place]
    first, second = is_stock[counts.first], is_stock[counts.second]
    if np.sum(first | second) > anchored * len(first):
        return np.asarray(first & second)
    return np.asarray(first | second)


def _thinned_by_item(counts: PairCounts, fraction: float) -> PairCounts:
    """Keep this fraction of the pairs, in a way that leaves many to each item."""
    lot = np.random.default_rng(0).random(counts.n_items)
    choices = (
        counts.within(lot < np.sqrt(fraction)),
        counts.touching(lot < 1 - np.sqrt(1 - fraction)),
    )
    # An item's answers show ρ two at a time, and those of a hub soon repeat each other.
    return max(choices, key=lambda kept: np.sum(np.clip(kept.degrees - 1, 0, 5)))


def _ties_tossed(counts: PairCounts) -> PairCounts:
    """Settle each tie by a coin. Flips don't weaken a tie, so ties alone would decide ρ."""
    tied = np.minimum(counts.yes, counts.no) > LEAST_DISSENT * counts.weight
    tied &= counts.n_answers < 2
    heads = np.random.default_rng(0).random(len(tied)) * counts.weight < counts.yes
    yes = np.where(tied, heads * counts.weight, counts.yes)
    return counts.reweighted(yes, counts.weight - yes)
