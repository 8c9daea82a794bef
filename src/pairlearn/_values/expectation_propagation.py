"""Expectation propagation for the items' latent values, given their scores and the answers.

An item's value is z ~ N(score, ρ). A pair's answers depend on u = (z − z′ + offset)/√(2(1 − ρ)),
through Φ(u)^yes·Φ(−u)^no. Each pair is one factor, however often it was asked with that offset:
separate factors for its answers would form loops, and count the same evidence twice. A unanimous
pair's factor is close to a step (a normal CDF) in u, and a split pair's to a bell.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_ndtr, logit, ndtri, ndtri_exp
from scipy.stats import norm

from pairlearn._data.answers.pair_counts import MANY_PAIRS, PairCounts
from pairlearn._judges.answer_model import SOUND, AnswerModel
from pairlearn._utils.types import Complex, Floats, Ints

_SWEEPS = 40
_TURN, _FEWEST_TURNS = 16_384, 8
_DAMPING, _DAMPING_IN_TURNS = 0.6, 1.0
_TOLERANCE, _TOLERANCE_IN_TURNS = 0.01, 0.1
"""For a sweep's change to the items, in their posterior standard deviations."""
LEAST_DISSENT = 0.15
"""With less weight than this on the losing side, a pair counts as unanimous."""
_MOST_WINS = 30
"""A unanimous pair with more weight is likelier one answer with a survey weight than a crowd."""
_SIGNS = np.array([[1], [-1]], np.float32)


@dataclass
class _Factors:
    """Some pairs' factors. Messages have the shape (2, pairs): leaders, then the others."""

    items: Ints
    signs: NDArray[np.int8]
    """1 where the pair's first item leads, and -1 where its second does."""
    lead: Floats
    split: Ints
    undecided: Ints
    centre: Floats
    variance: Floats
    model: AnswerModel
    """Of a unanimous pair. With flips, each pair has its own chance of having been turned."""
    precision: Floats
    shift: Floats
    offset: Floats | None
    """Towards the leader."""

    @classmethod
    def of(cls, counts: PairCounts, part: slice, model: AnswerModel, kind: type) -> "_Factors":
        first, second, yes, no = (
            each[part].copy() for each in (counts.first, counts.second, counts.yes, counts.no)
        )
        leaders = second + (yes >= no) * (first - second)
        items = np.array([leaders, first + second - leaders], np.intp)
        # A weight below 1 is still one answer's worth of knowledge about the two items.
        total, lead = np.maximum(yes + no, 1), np.maximum(yes, no) / (yes + no)
        is_split = (1 - lead) * total >= LEAST_DISSENT
        if model.flip:
            # Answers that differ may only have been flipped, so they cancel. One tie is a tie.
            is_split &= total < 2
            flips = expit(np.maximum(np.abs(yes - no), total < 2) * logit(model.flip))
            model, total = replace(model, flip=flips.astype(kind)), np.ones(len(total))
        split, several = np.flatnonzero(is_split), np.flatnonzero(~is_split & (total > 1))
        shapes: NDArray[Any] = np.broadcast_to(np.array([[0], [1]], kind), items.shape)
        if len(split) or len(several):
            shapes = shapes.copy()
            shapes[:, split] = _as_bell(lead[split], total[split])
            shapes[:, several] = _as_step(np.minimum(total[several], _MOST_WINS))
        one, (precision, shift) = split[total[split] < 2], np.zeros((2, *items.shape), kind)
        signs = 2 * (yes >= no).astype(np.int8) - 1
        offset: Any = None if counts.offset is None else (signs * counts.offset[part]).astype(kind)
        centre, variance = shapes
        return cls(
            items, signs, lead[one], split, one, centre, variance, model, precision, shift, offset
        )

    def cavities(self, beliefs: Complex) -> tuple[Floats, Floats]:
        """Return the mean and variance of each pair's two items, without that pair."""
        own = beliefs.take(self.items, mode="clip")
        variance = 1 / (own.real - self.precision)
        return (own.imag - self.shift) * variance, variance

    def update(self, beliefs: Complex, item_variance: float, damping: float) -> None:
        mean, variance = self.cavities(beliefs)
        slope, bend = self._derivatives(mean, variance, item_variance)
        gain = damping / (1 - bend * variance)
        change = np.empty(self.items.shape, beliefs.dtype)
        change.real = bend * gain - damping * self.precision
        change.imag = (_SIGNS * slope + bend * mean) * gain - damping * self.shift
        self.precision += change.real
        self.shift += change.imag
        np.add.at(beliefs, self.items.ravel(), change.ravel())

    def observations(self, beliefs: Complex, item_variance: float) -> tuple[Floats, Floats]:
        mean, variance = self.cavities(beliefs)
        slope, bend = self._derivatives(mean, variance, item_variance)
        gain = 1 / (1 - bend * variance.sum(axis=0))
        return bend * gain, self.signs * (slope + bend * self._leads(mean)) * gain

    def _derivatives(
        self, mean: Floats, variance: Floats, item_variance: float
    ) -> tuple[Floats, Floats]:
        """Return the slope of the log-likelihood by the leader's mean, and minus the next one."""
        margin, spread = self._margins(mean, variance, item_variance)
        margin = np.maximum(margin, -100)
        value, slope = self.model.at_margin(margin)
        bend = self.model.curvature(margin, value, slope)
        slope[self.split], bend[self.split] = -margin[self.split], 1
        return slope / spread, bend / (spread * spread)

    def _leads(self, mean: Floats) -> Floats:
        return mean[0] - mean[1] if self.offset is None else mean[0] - mean[1] + self.offset

    def loss(self, mean: Floats, variance: Floats, item_variance: float) -> float:
        """Return how badly the cavities predict the pairs."""
        margin, spread = self._margins(mean, variance, item_variance)
        of_judge, split = 2 * (1 - item_variance), self.split
        losses = -self.model.at_margin(margin)[0]
        width = np.sqrt(of_judge * self.variance[split])
        losses[split] = margin[split] ** 2 / 2 + np.log(spread[split] / width)
        # One tie, or one share, is no disagreement between judges, so it is scored as one answer.
        one, lead = self.undecided, self.lead
        gap, scale = self._leads(mean)[one], np.sqrt(variance[:, one].sum(axis=0) + of_judge)
        won, lost = (SOUND.log_chance_and_slope(each, scale=scale)[0] for each in (gap, -gap))
        losses[one] = -lead * won - (1 - lead) * lost
        return float(losses.sum())

    def _margins(
        self, mean: Floats, variance: Floats, item_variance: float
    ) -> tuple[Floats, Floats]:
        """Return how many spreads each difference lies past its factor's centre, and the spread."""
        of_judge = float(2 * (1 - item_variance))
        spread = np.sqrt(variance[0] + variance[1] + of_judge * self.variance)
        return (self._leads(mean) - of_judge**0.5 * self.centre) / spread, spread


class ExpectationPropagation:
    """Updates few pairs all at once, and many in turns, which needs far fewer sweeps.

    An item's belief is a complex number, so that one visit to memory gets both of its parts: the
    precision is the real part, and the mean times that precision the imaginary one.
    """

    def __init__(
        self,
        counts: PairCounts,
        scores: Floats,
        variance: Floats | None = None,
        model: AnswerModel = SOUND,
    ) -> None:
        """`variance` is each item's about its score, where that is not ρ."""
        self._scores, self._prior, self._n_pairs = scores, variance, len(counts.first)
        turns = 1 if self._n_pairs < MANY_PAIRS else max(_FEWEST_TURNS, self._n_pairs // _TURN)
        kind = np.float64 if turns == 1 else np.float32
        self._damping = _DAMPING if turns == 1 else _DAMPING_IN_TURNS
        # A sorted list keeps an item's pairs together, so a stride deals them out.
        self._turns = [
            _Factors.of(counts, slice(k, None, turns), model, kind) for k in range(turns)
        ]
        self._from_pairs: NDArray[Any] = np.zeros(len(scores), np.result_type(kind, 1j))

    def loss(self, item_variance: float) -> float:
        """Approximate the answers' negative log-likelihood for this ρ, up to a constant.

        It is how badly the other pairs predict each pair, corrected for using each answer both to
        predict and to be predicted. Without the correction ρ is lost where pairs are dense.
        """
        beliefs = self._converge(item_variance)
        posterior = _log_normaliser(beliefs.imag / beliefs.real, 1 / beliefs.real)
        loss = np.sum(_log_normaliser(self._scores, item_variance) - posterior)
        for turn in self._turns:
            mean, variance = turn.cavities(beliefs)
            loss += turn.loss(mean, variance, item_variance)
            loss -= np.sum(_log_normaliser(mean, variance) - posterior[turn.items])
        return float(loss)

    def settle(self, item_variance: float) -> tuple[Floats, Floats, Floats]:
        """Return the items' means and variances, and those of each pair's difference without it."""
        beliefs, gaps = self._converge(item_variance), np.empty((2, self._n_pairs))
        for k, turn in enumerate(self._turns):
            mean, variance = turn.cavities(beliefs)
            gaps[:, k :: len(self._turns)] = turn.signs * (mean[0] - mean[1]), variance.sum(axis=0)
        return beliefs.imag / beliefs.real, 1 / beliefs.real, gaps

    def observations(self, item_variance: float) -> Floats:
        """Liken each pair's answers to a normal observation of its lead, with the offset.

        Return its precision, and that times its value.
        """
        beliefs, found = self._converge(item_variance), np.empty((2, self._n_pairs))
        for k, turn in enumerate(self._turns):
            found[:, k :: len(self._turns)] = turn.observations(beliefs, item_variance)
        return found

    def _converge(self, item_variance: float) -> Complex:
        prior = (1 + 1j * self._scores) / (item_variance if self._prior is None else self._prior)
        beliefs = np.add(self._from_pairs, prior, dtype=self._from_pairs.dtype)
        tolerance = _TOLERANCE if len(self._turns) == 1 else _TOLERANCE_IN_TURNS
        for _ in range(_SWEEPS):
            old_precision, old_means = beliefs.real.copy(), beliefs.imag / beliefs.real
            for turn in self._turns:
                turn.update(beliefs, item_variance, self._damping)
            moves = (beliefs.imag / beliefs.real - old_means) ** 2 * beliefs.real
            if np.mean(moves + np.log(beliefs.real / old_precision) ** 2) < tolerance**2:
                break
        self._from_pairs[:] = beliefs - prior
        return beliefs.astype(np.complex128)


def _log_normaliser(mean: Floats, variance: Floats | float) -> Floats:
    return (mean**2 / variance + np.log(variance)) / 2


def _as_step(wins: Floats) -> Floats:
    """Return the centre and variance of a normal CDF like Φ(u)^wins. For one win it is exact."""
    low, centre, high = ndtri_exp(log_ndtr(np.array([[-1.0], [0.0], [1.0]])) / wins)
    return np.stack([centre, ((high - low) / 2) ** 2])


def _as_bell(lead: Floats, total: Floats) -> Floats:
    """Return the centre and variance of Laplace's approximation to a split pair's likelihood."""
    lead = np.minimum(lead, 1 - 1e-12)
    centre = ndtri(lead)
    return np.stack([centre, lead * (1 - lead) / (total * norm.pdf(centre) ** 2)])
