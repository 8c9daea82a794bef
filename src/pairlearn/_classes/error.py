"""The stages that calibrate a classifier on its answers, and say what error to expect of it.

How sure a model may be of its classes, which the judges' own mistakes make hard to see.

A wrong class and a wrong answer look alike in one pair. An item's several answers tell them apart,
since a wrong class spoils them all. So do the surest pairs, in which only the judges err.

Whether the answers describe many more classes than a model has.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax
from sklearn.isotonic import IsotonicRegression

from pairlearn._classes.belief_propagation import ClassPosterior, propagate
from pairlearn._classes.starts import Blocks
from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._data.tables.rows import resampled
from pairlearn._score.assessment import Estimate, unflipped
from pairlearn._score.cross_fit import MAX_VALIDATION_PAIRS
from pairlearn._score.learning import Learned
from pairlearn._score.losses import expected_error, logits, probabilities
from pairlearn._score.same_class import LEAST_RATE, match_chance
from pairlearn._utils.figures import percent_range
from pairlearn._utils.threads import map_in_threads
from pairlearn._utils.types import Bools, Floats, Ints, Singles
from pairlearn._utils.warnings import warn

_FACTORS = np.geomspace(1 / 6, 4.3, 17)
_FINE = np.geomspace(_FACTORS[0], _FACTORS[-1], 300)
_PRICE = 2.0
"""In nats, for each fitted rate of mistakes: none, one for both answers, or one for each."""
_TAIL = 0.01
"""The bounds hold far less often than this says, since no one factor fits all rows."""
_N_BINS = 200


class Sharpness(NamedTuple):
    """The factor on some scores that makes their probabilities right, with its bounds."""

    factor: float
    lower: float
    upper: float


def sharpness(counts: PairCounts, held_out: Floats, flip: float) -> Sharpness:
    """Return quantiles of the posterior.

    The prior is even in the root of the error that a factor implies. One that was even in the
    factor would favour certainty, as all large factors imply much the same.
    """

    def evidence(factor: float) -> float:
        scores = factor * held_out
        # With its other answers an item is better known, but each answer then counts twice.
        joined = propagate(counts, logits(scores), sweeps=3).match
        both = (
            _losses(counts, joined, flip),
            _losses(counts, match_chance(counts, probabilities(scores)), flip),
        )
        return float(logsumexp(-np.mean(both, axis=0) - _PRICE * np.arange(3)))

    logs = CubicSpline(np.log(_FACTORS), map_in_threads(evidence, _FACTORS))(np.log(_FINE))
    roots = np.sqrt([expected_error(probabilities(factor * held_out)) for factor in _FACTORS])
    prior = np.interp(_FINE, _FACTORS, np.maximum(-np.gradient(roots), 1e-9))
    levels = np.cumsum(softmax(logs + np.log(prior)))
    return Sharpness(*_FINE[np.searchsorted(levels, [0.5, _TAIL, 1 - _TAIL])].tolist())


def _losses(counts: PairCounts, match: Floats, flip: float) -> list[float]:
    """Return the answers' least loss with no mistakes, with one rate of them, and with two."""
    cell = np.rint(match * _N_BINS).astype(np.intp)
    yes, no, total = (
        np.bincount(cell, part) for part in (counts.yes, counts.no, counts.weight * match)
    )
    match, least = total / np.maximum(yes + no, 1e-300), max(flip, LEAST_RATE)

    def loss(rates: Floats) -> tuple[float, Floats]:
        said_same = rates[0] * (1 - match) + (1 - rates[-1]) * match
        slope = no / (1 - said_same) - yes / said_same
        gradient = np.array([slope @ (1 - match), -slope @ match])
        value = -yes @ np.log(said_same) - no @ np.log1p(-said_same)
        return value, gradient.reshape(len(rates), -1).sum(axis=1)

    def fitted(n: int, most: float) -> float:
        start = np.full(n, (3 * least + 0.5) / 4)
        best = minimize(loss, start, jac=True, bounds=[(least, most)] * n)
        # Judges who only guess would excuse any model, however sure. That is not to be assumed.
        return float(
            best.fun - 2 * np.log(max((1 - best.x[0] - best.x[-1]) / (1 - 2 * flip), 1e-3))
        )

    return [loss(np.array([least]))[0], fitted(1, 0.5), fitted(2, 0.9)]


_LEAST_ALIKE = 1 / 3
"""Classes are too few if fewer than this share of the pairs within one are alike."""
_NEAREST, _MOSTLY = 30, 0.6
"""Distance shows likeness if the nearest so many pairs are called alike at least so often."""
_MOST_PAIRS, _DRAWN = 50_000, 20_000


def warn_if_too_few_classes(
    counts: PairCounts,
    n_classes: int,
    together: Bools,
    items: tuple[Floats | Singles, Ints] | None,
    flip: float,
) -> float:
    """Return about the least error that so few classes allow, or 0 if they may be enough.

    `together` marks the pairs that the model puts in one class, and `items` has each item's
    features and class, if there are features.
    """
    inside, outside = (counts.where(each).thinned(_MOST_PAIRS) for each in (together, ~together))
    rates = [_rate(inside), 0.0, 0.0]
    if items and min(len(inside.first), len(outside.first)) >= 2 * _NEAREST:
        rates = _by_distance(inside, outside, *items)
    overall, within, nearest, floor = unflipped(np.array([_rate(counts, 3), *rates]), flip)
    # K classes make 1/K of random pairs alike, or more. False answers can hide a lower share, but
    # then the nearest rows still show how often the judges know a likeness.
    if overall < _LEAST_ALIKE / n_classes:
        alike = within
    elif nearest > _MOSTLY and floor < _LEAST_ALIKE:
        alike = max(within - floor, 0) / (nearest - floor)
    else:
        return 0.0
    if alike >= _LEAST_ALIKE:
        return 0.0
    warn(
        "too_few_classes",
        f"The answers need many more than {n_classes} classes: of two rows that the model puts in "
        f"one class, only about {alike:.0%} are alike. Ask for more classes, or for 'auto'. If "
        '"same" means two records of one person or thing, a classifier is the wrong tool: use '
        "record linkage, as in Splink or dedupe."
        + " If most alike pairs were left out on purpose, ignore this."
        * bool(nearest <= _MOSTLY),
    )
    return float(1 - alike)


def _rate(counts: PairCounts, errors: float = 0.0) -> float:
    """Return the share of "same", plus so many standard errors."""
    if not (n := len(counts.first)):
        return 0.0
    rate = counts.yes.sum() / counts.weight.sum()
    return float(rate + errors * np.sqrt(max(rate * (1 - rate), 1 / n) / n))


def _by_distance(
    inside: PairCounts, outside: PairCounts, points: Floats | Singles, classes: Ints
) -> list[float]:
    """Return the rates of "same" of random pairs within a class, of the nearest, and of far ones.

    Pairs about duplicates are mostly picked for being close, so their own rate would be too high.
    """

    def distances(first: Ints, second: Ints) -> Floats:
        return np.linalg.norm(points[first] - points[second], axis=1).astype(np.float64)

    within, between = (distances(each.first, each.second) for each in (inside, outside))
    curve = IsotonicRegression(increasing=False, out_of_bounds="clip")
    curve.fit(within, inside.yes / inside.weight, inside.weight)
    rng, order, sizes = np.random.default_rng(0), np.argsort(classes), np.bincount(classes)
    first = rng.integers(len(classes), size=_DRAWN)
    second = order[np.cumsum(sizes)[classes[first]] - 1 - rng.integers(sizes[classes[first]])]
    return [
        float(curve.predict(distances(first, second)[first != second]).mean()),
        _rate(inside.take(np.argsort(within)[:_NEAREST]), -1),
        _rate(outside.where(between >= np.median(between))),
    ]


_UNKNOWN = 0.25
"""Bounds that are further apart say too little of the error."""
_MISSED = (
    'Many pairs within a class are answered "different". Either the judges often miss a likeness, '
    "or there are more classes than the model has: ask for more, or for 'auto'"
)
_SHARED = (
    "The judges err often and may err alike, so the model follows the features' own clusters, "
    "which their answers can't confirm"
)
_TOO_FEW_ANSWERS = "There are too few answers to tell the model's mistakes from the judges'"


def calibrated(learned: Learned[ClassPosterior]) -> tuple[Learned[ClassPosterior], Estimate]:
    """Scale the score, so that its probabilities are right. Return the fold models' error too."""
    blend, answers, items = learned.blend, learned.answers, fair_items(learned)
    counts = answers.counts.summing_to(answers.trusted.sum())
    rows, counts = counts.where(counts.drawn(MAX_VALIDATION_PAIRS / len(counts.first))).compact()
    factor, softest, sharpest = sharpness(counts, blend.held_out[rows], answers.flip)
    fair = blend.held_out[items]
    found = np.array([expected_error(probabilities(k * fair)) for k in (factor, sharpest, softest)])
    if trust := blend.shared_mistakes:
        assert blend.gaussian is not None
        own = expected_error(probabilities(blend.gaussian[items]))
        believed = max(own, _mixed_up(learned))
        found[0] += trust * (believed - found[0])
        found[1:] = min(found[1], own), max(found[2], found[0])
    blend = replace(
        blend, score=blend.score * factor, held_out=blend.held_out * factor, sharpened=factor
    )
    return replace(learned, blend=blend), Estimate(*found.tolist())


def stated(
    learned: Learned[ClassPosterior], error: Estimate | None, own: Floats
) -> dict[str, float]:
    """Return the summary's figures for the error. `own` has the last model's probabilities."""
    data, items = learned.data, fair_items(learned)
    if error is None:
        value = expected_error(learned.posterior.classes[items])
        return {"estimated_error": max(value, _for_want_of_classes(learned))}
    if impure := _for_want_of_classes(learned):
        return {"estimated_error": max(error.value, impure)}
    # The last model has more answers than the fold models, so where it differs it is often right.
    differs = own[data.rows].argmax(axis=1) != logits(learned.blend.held_out).argmax(axis=1)
    value, lower, upper = error
    lower = max(lower - float(differs[items].mean()) / 2, 0.0)
    return {
        "estimated_error": value,
        "estimated_error_lower": lower,
        "estimated_error_upper": upper,
    }


def with_doubts(summary: dict[str, Any], follows_clusters: bool) -> dict[str, Any]:
    """Let the upper bound allow for missing classes, and warn if the error is then unknown."""
    if "estimated_error_upper" not in summary:
        return summary
    lower, upper = summary["estimated_error_lower"], summary["estimated_error_upper"]
    merged = 0.0 if summary["checked"] else _if_merged(summary)
    if merged > max(upper, lower + _UNKNOWN):
        upper, why = merged, _MISSED
    elif follows_clusters and upper > lower:
        why = _SHARED
    elif upper - lower > _UNKNOWN:
        why = _TOO_FEW_ANSWERS
    else:
        return summary
    warn(
        "unknown_error",
        f"The error can't be known from these answers: {percent_range(lower, upper)} of items may "
        f"get the wrong class. {why}. Labels for some random rows would measure it.",
    )
    return summary | {"estimated_error_upper": upper}


def _if_merged(summary: dict[str, Any]) -> float:
    """Return the share of unlike pairs within a class, if the judges err as often each way."""
    false_same, false_different = summary["false_same_rate"], summary["false_different_rate"]
    return float(min((false_different - false_same) / max(1 - 2 * false_same, 1e-9), 1))


def _for_want_of_classes(learned: Learned[ClassPosterior]) -> float:
    data, counts, posterior = learned.data, learned.data.counts, learned.posterior
    together, items = posterior.match > 0.5, None
    if data.encoder.features:
        classes = logits(learned.blend.held_out).argmax(axis=1)
        together = classes[counts.first] == classes[counts.second]
        items = data.designs.linear.leading[0], classes
    n_classes = posterior.classes.shape[1]
    return warn_if_too_few_classes(counts, n_classes, together, items, learned.answers.flip)


def _mixed_up(learned: Learned[ClassPosterior]) -> float:
    """Return the error if classes that the judges tell apart less than most are mixed by as much.

    Two classes that swap the share e of their rows keep (1 − 2e)² of their contrast.
    """
    classes = logits(learned.blend.held_out).argmax(axis=1)
    classes = np.unique(classes, return_inverse=True)[1]
    if not classes.any():
        return 0.0
    counts = learned.answers.counts
    contrasts, errors = Blocks.of(counts.summing_to(len(counts.first)), classes).contrasts()
    by_luck = errors * np.sqrt(2 * np.log(len(errors) - 1))  # The least of several is too low.
    kept = np.nanmin(contrasts + by_luck, axis=1) / max(np.nanmedian(contrasts), 1e-9)
    return float(np.mean(1 - np.sqrt(kept.clip(0, 1))[classes]) / 2)


def fair_items(learned: Learned[ClassPosterior]) -> Ints:
    """Return items that stand for the population. Those that only a model chose do not."""
    data, counts = learned.data, learned.answers.counts
    items = np.flatnonzero((counts.where(data.random).degrees > 0) | (counts.degrees == 0))
    return resampled(items, data.weights_of(data.rows[items]))
