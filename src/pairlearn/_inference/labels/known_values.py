"""What true values add with no second stage: their own rows, and two warnings."""

from dataclasses import replace

import numpy as np
from scipy.stats import kendalltau

from pairlearn._data.tables.missing_codes import missing_codes, warn_if_coded
from pairlearn._data.targets.target import Target
from pairlearn._inference.values.link import Link
from pairlearn._inference.values.posterior import ValuePosterior, item_moments
from pairlearn._judges.weighted_answers import WeightedAnswers
from pairlearn._utils.errors import count
from pairlearn._utils.types import Floats, Ints
from pairlearn._utils.warnings import Private, item_name, warn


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
