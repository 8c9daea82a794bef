"""How sure a model may be of its classes, which the judges' own mistakes make hard to see.

A wrong class and a wrong answer look alike in one pair. An item's several answers tell them apart,
since a wrong class spoils them all. So do the surest pairs, in which only the judges err.
"""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._inference.classes.belief_propagation import propagate
from pairlearn._losses.same_class import LEAST_RATE, match_chance
from pairlearn._losses.softmax import expected_error, logits, probabilities
from pairlearn._utils.threads import each
from pairlearn._utils.types import Floats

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

    logs = CubicSpline(np.log(_FACTORS), each(evidence, _FACTORS))(np.log(_FINE))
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
