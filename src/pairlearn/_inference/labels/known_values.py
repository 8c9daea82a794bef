"""What a few true values add to comparisons: a check, a calibration, and perhaps the scale."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import kendalltau

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._data.targets.target import Target
from pairlearn._inference.judges.dawid_skene import WeightedAnswers
from pairlearn._inference.values.link import Link
from pairlearn._inference.values.posterior import ValuePosterior, item_moments, scale_for
from pairlearn._utils.errors import InputError
from pairlearn._utils.types import Floats, Ints
from pairlearn._utils.warnings import warn

_FEW = 10


def warn_if_order_is_reversed(estimates: Floats, labels: Floats) -> None:
    """`estimates` are the labelled items' values by the answers alone."""
    if len(labels) > 2 and np.ptp(labels) and np.ptp(estimates):
        test = kendalltau(estimates, labels, alternative="less")
        if test.pvalue < 0.03:
            warn(
                "reversed_answers",
                "The labels say that the answers run backwards: items that win have the lower "
                f"labels (Kendall's tau is {test.statistic:.2f}). The fit uses both as given, so "
                "they cancel. Check which item the answers name, and swap them if need be.",
            )


def recalibrated(
    posterior: ValuePosterior, weighted: WeightedAnswers, implied: PairCounts, scores: Floats
) -> ValuePosterior:
    """Average what the answers and the labels say of the score's size beside ε.

    Labels have no judge's noise, so they show that ratio even where the answers can't.
    """
    if not len(implied.first):
        return posterior
    of_labels, of_pairs = implied.weight.sum(), weighted.effective.weight.sum()
    of_pairs *= (1 - 2 * weighted.flip) ** 2
    ratios = scale_for(implied, scores), posterior.factor / np.sqrt(posterior.item_variance)
    # Answers that can't split the noise only give a lower bound.
    weights = of_labels, of_pairs / (4 if posterior.item_variance == 1 else 1)
    if not (ratio := np.average(ratios, weights=weights)):
        return posterior
    item_variance = float(np.clip((posterior.factor / ratio) ** 2, 0.05, 1))
    factor = float(ratio * np.sqrt(item_variance))
    prior = posterior.prior + (factor - posterior.factor) * scores
    moments = item_moments(weighted, prior, item_variance, posterior.model)
    return ValuePosterior(factor, item_variance, posterior.model, prior, *moments)


def target_from(labels: Floats, mean: Floats, variance: Floats, percentiles: Link) -> Target:
    """Infer the population's distribution from labelled items that need not be a fair sample.

    The k-th lowest label belongs at the k-th quantile of those items' latent values.
    """
    n, values = len(labels), np.sort(labels)
    if values[0] == values[-1]:
        raise InputError(
            "With no target the labels give the scale, so they need two different values or more. "
            "Add labels, or give a target."
        )
    if n < _FEW:
        warn(
            "few_labels",
            f"The scale rests on only {n} labels, so it is rough. Add labels, or give a target.",
        )
    grid = percentiles.grid[:: max(1, len(percentiles.grid) // 1_000)]
    some = slice(None, None, max(1, n // 2_000))
    among_labelled = ndtr((grid[:, None] - mean[some]) / np.sqrt(variance[some])).mean(axis=1)

    def in_population(levels: Floats) -> Floats:
        return percentiles.level(np.interp(levels, among_labelled, grid))

    if len(np.unique(values)) < min(n / 2, 30):  # Ratings and counts keep their own values.
        edges = np.concatenate([[0], in_population(np.arange(1, n) / n), [1]])
        return Target.from_sample(values, np.maximum(np.diff(edges), 1e-9))
    places = np.unique(np.linspace(0, n - 1, min(n, 3 + 2 * int(np.sqrt(n)))).round()).astype(int)
    levels = in_population((places + 0.5) / n) + 1e-12 * np.arange(len(places))
    return Target.from_quantiles(levels, values[places])


def held_at_labels(
    posterior: ValuePosterior, weighted: WeightedAnswers, items: Ints, labels: Floats, link: Link
) -> ValuePosterior:
    """Hold the labelled items at their values, so that they also place the items that they met."""
    low, high = link.span(labels)
    prior, variance = posterior.prior.copy(), np.full(len(posterior.prior), posterior.item_variance)
    prior[items] = (low + high) / 2
    variance[items] = (high - low) ** 2 / 12 + 0.01 * posterior.item_variance
    mean, spread, _ = item_moments(
        weighted, prior, posterior.item_variance, posterior.model, variance
    )
    return replace(posterior, mean=mean, variance=spread)


def warn_if_target_is_off(target: Target, labels: Floats, scores: Floats, link: Link) -> None:
    """Warn where labels lie outside the target, or far from where it puts their rows."""
    low, high = target.ppf(np.array([0.001, 0.999]))
    outside = int(((labels < low - (high - low) / 10) | (labels > high + (high - low) / 10)).sum())
    middle = (target.cdf(labels) + target.cdf(np.nextafter(labels, -np.inf))) / 2
    gap = np.mean(ndtri(np.clip(middle, 0.001, 0.999)) - ndtri(link.level(scores)))
    if outside > 0.1 * len(labels):
        cause = f"{outside:,} of {len(labels):,} lie outside its range, {low:,.6g} to {high:,.6g}"
    elif abs(gap) > 0.3 + 3 / np.sqrt(len(labels)):
        cause = f"they are much {'higher' if gap > 0 else 'lower'} than it implies for their rows"
    else:
        return
    warn(
        "target_is_off",
        f"The labels contradict the target: {cause}. Predictions follow the target. Check that "
        "both are in the same units, and from the same population.",
    )
