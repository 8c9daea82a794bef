"""Expectation propagation for the items' latent values, given their scores and the answers.

An item's value is z ~ N(score, ρ). A pair's answers depend on u = (z − z′ + offset)/√(2(1 − ρ)),
through Φ(u)^yes·Φ(−u)^no. The method is Minka's (2001).

Each pair is one factor, however often it was asked with that offset: separate factors for its
answers would form loops, and count the same evidence twice. A unanimous pair's factor is close to a
step (a normal CDF) in u, and a split pair's to a bell.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_ndtr, logit, ndtri, ndtri_exp

from pairlearn._data.answers.pair_counts import MANY_PAIRS, PairCounts
from pairlearn._judges.answer_model import SOUND, AnswerModel
from pairlearn._utils.arrays import Complex, Floats, Ints

MOST_ITEM_VARIANCE = 0.9999
"""With no noise at all, a factor would be a step with no width."""
LEAST_DISSENT = 0.15
"""With less weight than this on the losing side, a pair counts as unanimous."""
_SIGNS = np.array([[1], [-1]], np.float32)


@dataclass(frozen=True)
class Schedule:
    """How the factors are updated."""

    n_turns: int = 1
    """The pairs are dealt into so many turns, and those of one turn are updated together."""
    damping: float = 0.6
    """Factors that are updated together overshoot without it."""
    tolerance: float = 0.01
    """For a sweep's change to the items, in their posterior standard deviations."""
    precision: type = np.float64
    most_sweeps: int = 40

    @classmethod
    def of(cls, n_pairs: int, turn: int = 16_384) -> "Schedule":
        """Many pairs take turns that fit the processor's cache, and need far fewer sweeps."""
        if n_pairs < MANY_PAIRS:
            return cls()
        return cls(max(8, n_pairs // turn), damping=1.0, tolerance=0.1, precision=np.float32)


class ExpectationPropagation:
    """The beliefs about the items, which each call refines from where the last one left them.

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
        self._schedule = Schedule.of(self._n_pairs)
        turns, kind = self._schedule.n_turns, self._schedule.precision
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
        beliefs, observed = self._converge(item_variance), np.empty((2, self._n_pairs))
        for k, turn in enumerate(self._turns):
            observed[:, k :: len(self._turns)] = turn.observations(beliefs, item_variance)
        return observed

    def _converge(self, item_variance: float) -> Complex:
        prior = (1 + 1j * self._scores) / (item_variance if self._prior is None else self._prior)
        beliefs = np.add(self._from_pairs, prior, dtype=self._from_pairs.dtype)
        schedule = self._schedule
        for _ in range(schedule.most_sweeps):
            old_precision, old_means = beliefs.real.copy(), beliefs.imag / beliefs.real
            for turn in self._turns:
                turn.update(beliefs, item_variance, schedule.damping)
            moves = (beliefs.imag / beliefs.real - old_means) ** 2 * beliefs.real
            if np.mean(moves + np.log(beliefs.real / old_precision) ** 2) < schedule.tolerance**2:
                break
        self._from_pairs[:] = beliefs - prior
        return beliefs.astype(np.complex128)


@dataclass
class _Factors:
    """Some pairs' factors. Messages have the shape (2, pairs): leaders, then the others."""

    items: Ints
    signs: NDArray[np.int8]
    """1 where the pair's first item leads, and -1 where its second does."""
    split: Ints
    """The pairs whose factor is a bell."""
    undecided: Ints
    lead: Floats
    """Those of them that are one tie or one share, and the leader's part of that answer."""
    centre: Floats
    variance: Floats
    """These two place each step or bell, in u."""
    model: AnswerModel
    """Of a unanimous pair. With flips, each pair has its own chance of having been turned."""
    precision: Floats
    shift: Floats
    """These two are the messages to the items."""
    offset: Floats | None
    """Towards the leader."""

    @classmethod
    def of(cls, counts: PairCounts, part: slice, model: AnswerModel, kind: type) -> "_Factors":
        first, second, yes, no = (
            column[part].copy() for column in (counts.first, counts.second, counts.yes, counts.no)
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
            shapes[:, several] = _as_step(total[several])
        one, (precision, shift) = split[total[split] < 2], np.zeros((2, *items.shape), kind)
        signs = 2 * (yes >= no).astype(np.int8) - 1
        offset: Any = None if counts.offset is None else (signs * counts.offset[part]).astype(kind)
        centre, variance = shapes
        return cls(
            items, signs, split, one, lead[one], centre, variance, model, precision, shift, offset
        )

    def cavities(self, beliefs: Complex) -> tuple[Floats, Floats]:
        """Return the mean and variance of each pair's two items, without that pair."""
        belief = beliefs.take(self.items, mode="clip")
        variance = 1 / (belief.real - self.precision)
        return (belief.imag - self.shift) * variance, variance

    def update(self, beliefs: Complex, item_variance: float, damping: float) -> None:
        """Match the moments of each pair's items, and add the messages' change to `beliefs`."""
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
        won, lost = (SOUND.at_margin(sign * gap / scale)[0] for sign in (1, -1))
        losses[one] = -lead * won - (1 - lead) * lost
        return float(losses.sum())

    def _margins(
        self, mean: Floats, variance: Floats, item_variance: float
    ) -> tuple[Floats, Floats]:
        """Return how many spreads each difference lies past its factor's centre, and the spread."""
        of_judge = float(2 * (1 - item_variance))
        spread = np.sqrt(variance[0] + variance[1] + of_judge * self.variance)
        return (self._leads(mean) - of_judge**0.5 * self.centre) / spread, spread


def _log_normaliser(mean: Floats, variance: Floats | float) -> Floats:
    return (mean**2 / variance + np.log(variance)) / 2


def _as_step(wins: Floats, most_wins: int = 30) -> Floats:
    """Return the centre and variance of a normal CDF like Φ(u)^wins. For one win it is exact.

    A pair with over `most_wins` is likelier one answer with a survey weight than a crowd.
    """
    wins = np.minimum(wins, most_wins)
    low, centre, high = ndtri_exp(log_ndtr(np.array([[-1.0], [0.0], [1.0]])) / wins)
    return np.stack([centre, ((high - low) / 2) ** 2])


def _as_bell(lead: Floats, total: Floats) -> Floats:
    """Return the centre and variance of Laplace's approximation to a split pair's likelihood."""
    lead = np.minimum(lead, 1 - 1e-12)
    centre = ndtri(lead)
    return np.stack([centre, 2 * np.pi * lead * (1 - lead) * np.exp(centre**2) / total])
