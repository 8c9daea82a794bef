"""What true values add with no second stage: the scale, their own rows, and two warnings."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtr, chdtrc, ndtr, ndtri
from scipy.stats import kendalltau

from pairlearn._data.tables.missing_codes import missing_codes, warn_if_coded
from pairlearn._data.targets.target import Target, of_sample
from pairlearn._inference.values.link import Link
from pairlearn._inference.values.posterior import ValuePosterior, item_moments
from pairlearn._judges.weighted_answers import WeightedAnswers
from pairlearn._utils.errors import InputError, count
from pairlearn._utils.types import Floats, Ints
from pairlearn._utils.warnings import Private, item_name, warn

_FEW = 10


def warn_if_order_is_reversed(estimates: Floats, labels: Floats, corrected: bool) -> bool:
    """`estimates` are the labelled items' values by the answers alone."""
    if len(labels) <= 2 or not (np.ptp(labels) and np.ptp(estimates)):
        return False
    if (test := kendalltau(estimates, labels, alternative="less")).pvalue >= 0.03:
        return False
    warn(
        "reversed_answers",
        "The labels say that the answers run backwards: items that win have the lower labels "
        f"(Kendall's tau is {test.statistic:.2f}). Predictions follow the "
        f"{'labels' if corrected else 'answers'}. If the answers name the smaller item, or a "
        "higher rank is the larger, fit again with --reverse (reverse=True in from_frame).",
    )
    return True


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
    grid = percentiles.grid[:: max(1, len(percentiles.grid) // 1_000)]
    some = slice(None, None, max(1, n // 2_000))
    among_labelled = ndtr((grid[:, None] - mean[some]) / np.sqrt(variance[some])).mean(axis=1)

    def in_population(levels: Floats) -> Floats:
        return percentiles.level(np.interp(levels, among_labelled, grid))

    if len(np.unique(values)) < min(n / 2, 30):  # Ratings and counts keep their own values.
        edges = np.concatenate([[0], in_population(np.arange(1, n) / n), [1]])
        return of_sample(values, np.maximum(np.diff(edges), 1e-9))
    places = np.unique(np.linspace(0, n - 1, min(n, 3 + 2 * int(np.sqrt(n)))).round()).astype(int)
    levels = in_population((places + 0.5) / n) + 1e-12 * np.arange(len(places))
    return Target.from_quantiles(levels, values[places])


def warn_if_scale_is_rough(n_labels: int) -> None:
    if n_labels < _FEW:
        warn(
            "few_labels",
            f"The scale rests on only {n_labels} labels, so it is rough. Add labels, or give a "
            "target.",
        )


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


def warn_of_strays(target: Target | None, labels: Floats, rows: Ints) -> None:
    """With no target to go by, only the usual codes for "no answer" can be told."""
    low, high = target.ppf(np.array([1e-6, 1 - 1e-6])) if target else (-np.inf, np.inf)
    far = np.abs(labels - np.clip(labels, low, high)) > high - low
    warn_if_coded(labels, missing_codes(labels) & ~far, "labels")
    if far.any():
        warn(
            "stray_labels",
            "The target's range is {low:,.6g} to {high:,.6g}, and {n} far outside it{first}. That "
            "raises the stated error. Check for a typing error, another unit, or a code such as "
            '-99 for "no answer".',
            low=low,
            high=high,
            n=count(int(far.sum()), "label lies", "labels lie"),
            first=Private(f", first that of {item_name(rows[far.argmax()])}", ""),
        )


def warn_if_target_is_off(target: Target, labels: Floats, expected: Floats) -> bool:
    """Warn where labels lie outside the target, or are unlike both it and their rows' consensus.

    `expected` has some quantiles of each row's consensus, as levels in the population.
    """
    n, (low, high) = len(labels), target.ppf(np.array([0.001, 0.999]))
    outside = int(((labels < low - (high - low) / 10) | (labels > high + (high - low) / 10)).sum())

    def normal(values: Floats) -> Floats:
        middle = (target.cdf(values) + target.cdf(np.nextafter(values, -np.inf))) / 2
        return ndtri(np.clip(middle, 0.001, 0.999))

    # Invalid judges say nothing of the rows, so anything between those two is to be expected.
    found = normal(labels)
    rivals = [normal(target.ppf(levels)) for levels in (expected, (np.arange(200) + 0.5) / 200)]
    gap = found.mean() - np.clip(found.mean(), *sorted(each.mean() for each in rivals))
    ratio = found.var() / np.clip(found.var(), *sorted(each.var() + 1e-9 for each in rivals))
    luck = min(chdtr(n - 1, n * ratio), chdtrc(n - 1, n * ratio))
    if outside > 0.1 * n:
        cause = f"{outside:,} of {n:,} lie outside its range, {low:,.6g} to {high:,.6g}"
    elif abs(gap) > 0.3 + 3 / np.sqrt(n):
        cause = f"they are much {'higher' if gap > 0 else 'lower'} than it implies for their rows"
    elif n >= _FEW and luck < 1e-4 and not 0.6 < ratio < 1.6:
        cause = f"they spread far {'more' if ratio > 1 else 'less'} than it implies for their rows"
    else:
        return False
    warn(
        "target_is_off",
        f"The labels contradict the target: {cause}. So they check nothing, and predictions follow "
        "the target. Check that both are in the same units, and that the labelled rows are a fair "
        "sample of the same population.",
    )
    return True
