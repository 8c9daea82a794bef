"""A classifier's error with no label, from the temperature that makes its probabilities right.

    error = mean of 1 − max softmax(held-out scores / T)

This is temperature scaling (Guo, Pleiss, Sun and Weinberger, 2017), with answers for labels. A
wrong class and a wrong answer look alike in one pair. But a wrong class spoils all of an item's
answers, and in the surest pairs only the judges err. So T is fitted together with their rates.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import logsumexp, softmax

from pairlearn._classes.belief_propagation import (
    GAIN_OF_A_RATE,
    ClassPosterior,
    fit_rates,
    propagate,
    rough_rates,
)
from pairlearn._classes.class_count import Shortage
from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._data.tables.rows import resampled
from pairlearn._score.assessment import Estimate
from pairlearn._score.cross_fit import MAX_VALIDATION_PAIRS, threads_for
from pairlearn._score.learning import Learned
from pairlearn._score.losses import expected_error, logits, probabilities
from pairlearn._score.same_class import LEAST_RATE, Rates, answer_loss, match_chance
from pairlearn._utils.arrays import Floats, Ints
from pairlearn._utils.figures import percent_range
from pairlearn._utils.significance import CLEAR
from pairlearn._utils.threads import map_in_threads
from pairlearn._utils.warnings import warn

_TEMPERATURES = np.geomspace(1 / 4.3, 6, 17)
_FINE = np.geomspace(_TEMPERATURES[0], _TEMPERATURES[-1], 300)
"""The evidence is worked out on the first grid, and interpolated on the second."""
_MISSED = (
    'Many pairs within a class are answered "different". Either the judges often miss a likeness, '
    "or there are more classes than the model has: ask for more, or for 'auto'"
)
_SHARED = (
    "The judges err often and may err alike, so the model follows the features' own clusters, "
    "which their answers can't confirm"
)
_TOO_FEW_ANSWERS = "There are too few answers to tell the model's mistakes from the judges'"


def tempered(learned: Learned[ClassPosterior]) -> tuple[Learned[ClassPosterior], Estimate | None]:
    """Scale the score, so that its probabilities are right. Return the fold models' error too."""
    blend, answers = learned.blend, learned.answers
    if blend.is_constant:
        return learned, None
    counts = answers.counts.summing_to(answers.trusted.sum())
    rows, counts = counts.where(counts.drawn(MAX_VALIDATION_PAIRS / len(counts.first))).compact()
    temperature = fit_temperature(counts, blend.held_out[rows], answers.flip)
    fair = blend.held_out[fair_items(learned)]
    value, lower, upper = (expected_error(probabilities(fair / t)) for t in temperature)
    factor = 1 / temperature.value
    scaled = replace(
        blend, score=blend.score * factor, held_out=blend.held_out * factor, temperature=1 / factor
    )
    # If the judges share their mistakes, the clusters may be as right as they seem to be.
    return replace(learned, blend=scaled), Estimate(value, min(lower, blend.clusters_error), upper)


def fit_temperature(counts: PairCounts, held_out: Floats, flip: float) -> Estimate:
    """Return the median of the temperature's posterior, and bounds.

    The prior is even in the root of the error that a temperature implies. One that was even in
    1/T would favour certainty, as all low temperatures imply much the same. The bounds hold far
    less often than their level says, since no one temperature fits all rows.
    """

    def evidence(temperature: float) -> float:
        scores = held_out / temperature
        by_features = match_chance(counts, probabilities(scores))
        # With its other answers an item is better known, but each answer then counts twice.
        by_all = propagate(counts, logits(scores), sweeps=3).match
        losses = (_losses(counts, by_features, flip) + _losses(counts, by_all, flip)) / 2
        return float(logsumexp(-losses))

    with threads_for(counts, held_out.shape[1]):
        curve = CubicSpline(np.log(_TEMPERATURES), map_in_threads(evidence, _TEMPERATURES))
    roots = np.sqrt([expected_error(probabilities(held_out / t)) for t in _TEMPERATURES])
    prior = np.interp(_FINE, _TEMPERATURES, np.maximum(np.gradient(roots), 1e-9))
    levels = np.cumsum(softmax(curve(np.log(_FINE)) + np.log(prior)))
    return Estimate(*_FINE[np.searchsorted(levels, [0.5, CLEAR.chance, 1 - CLEAR.chance])].tolist())


def _losses(counts: PairCounts, match: Floats, flip: float) -> Floats:
    """Return the answers' least loss with no mistakes, with one rate of them, and with two."""
    least, start = max(flip, LEAST_RATE), rough_rates(counts)
    fitted = [fit_rates(counts, match, start, tied=tied, least=least) for tied in (True, False)]
    losses = []
    for n_rates, rates in enumerate([Rates(least, 1 - least), *fitted]):
        loss, _ = answer_loss(counts, rates.chance_of_same(match))
        # Judges who only guess would excuse any model, however sure. That is not to be assumed.
        skill = max((rates.if_same - rates.if_different) / (1 - 2 * flip), 1e-3)
        losses.append(loss + n_rates * GAIN_OF_A_RATE - 2 * np.log(skill))
    return np.array(losses)


def stated_error(
    learned: Learned[ClassPosterior], error: Estimate | None, final: Floats
) -> dict[str, float]:
    """Return the summary's figures, from the fold models' `error` and the `final` probabilities."""
    items, least = fair_items(learned), _for_want_of_classes(learned)
    value = error.value if error else expected_error(learned.posterior.classes[items])
    if least or not error:
        return {"estimated_error": max(value, least)}
    # The final model has more answers than the fold models, so where it differs it is often right.
    differs = final.argmax(axis=1) != logits(learned.blend.held_out).argmax(axis=1)
    return {
        "estimated_error": value,
        "estimated_error_lower": max(error.lower - float(differs[items].mean()) / 2, 0.0),
        "estimated_error_upper": error.upper,
    }


def _for_want_of_classes(learned: Learned[ClassPosterior]) -> float:
    data, counts, posterior = learned.data, learned.data.counts, learned.posterior
    together, items = posterior.match > 0.5, None
    if not learned.blend.is_constant:
        classes = logits(learned.blend.held_out).argmax(axis=1)
        together = classes[counts.first] == classes[counts.second]
        items = data.designs.linear.leading[0], classes
    n_classes = posterior.classes.shape[1]
    return Shortage().least_error(counts, n_classes, together, items, learned.answers.flip)


def fair_items(learned: Learned[ClassPosterior]) -> Ints:
    """Return items that stand for the population. Those that only a model chose do not."""
    data, counts = learned.data, learned.answers.counts
    items = np.flatnonzero((counts.where(data.random).degrees > 0) | (counts.degrees == 0))
    return resampled(items, data.weights_of(data.rows[items]))


def with_doubts(
    summary: dict[str, Any], follows_clusters: bool, widest: float = 0.25
) -> dict[str, Any]:
    """Let the upper bound allow for missing classes, and warn if the error is then unknown.

    Bounds that are over `widest` apart say too little of it.
    """
    if "estimated_error_upper" not in summary:
        return summary
    lower, upper = summary["estimated_error_lower"], summary["estimated_error_upper"]
    # The share of unlike pairs within a class, if the judges err as often each way.
    false_same, false_different = summary["false_same_rate"], summary["false_different_rate"]
    merged = min((false_different - false_same) / max(1 - 2 * false_same, 1e-9), 1.0)
    if merged > max(upper, lower + widest):
        upper, why = merged, _MISSED
    elif follows_clusters and upper > lower:
        why = _SHARED
    elif upper - lower > widest:
        why = _TOO_FEW_ANSWERS
    else:
        return summary
    warn(
        "unknown_error",
        f"The error can't be known from these answers: {percent_range(lower, upper)} of items may "
        f"get the wrong class. {why}. Labels for some random rows would measure it.",
    )
    return summary | {"estimated_error_upper": upper}
