"""Markov chains over the compared items' latent values, their regression and the judges' errors.

Albert and Chib's latent differences would hold the items still where judges hardly err. So each
item takes a Metropolis step on its answers' own likelihood instead.

How the judges of each chain answer. Arrays have a column for each chain.

They see each item's latent value through a rising curve, since they may tell the rich apart better
than the poor. They see a gap with a logistic error, and call a tie if it is within a band. Some
answers are lapses, and say nothing. Two items that share a value, as at a mass at zero, tie at a
rate of their own, and otherwise win by luck.

The error is logistic, not normal as in `AnswerModel`, because a sampler evaluates it many millions
of times, and exp is far quicker than Φ.

The answers, laid out for many chains at once. Arrays have a column for each chain.

Whether many short chains, taken together, are draws from one posterior.

The answers leave the latent scale free to bend, and chains differ in that for ever. So this watches
what an analysis sees: the regression of the values' normal scores on the columns.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit, logit, ndtri

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._findings.latent_regression import LatentRegression, Parameters, Predictors
from pairlearn._utils.types import Bools, Floats, Ints, Singles
from pairlearn._values.grid_propagation import answer_counts

LOG_SCALE, TILT, LAPSE, BAND, EQUAL_TIES = range(5)
PRIOR_MEANS = np.array([[-3.0], [0.0], [-6.0], [-1.0], [0.0]])
PRIOR_SPREADS = np.array([[2.0], [0.7], [3.0], [3.0], [3.0]])
_STEEPEST, _FARTHEST = np.float32(40), np.float32(6)
_MOST_AT_START = 0.5
"""Of lapses. A fit to coin tosses may find nothing else, and a chain could never leave that."""
_LOGISTIC = 1.7
"""A logistic error is like a normal one with this many times its scale."""


@dataclass(frozen=True)
class Judges:
    parameters: Floats
    """A row each: the error's log scale; the slope of the log of the curve's steepness; the logit
    of the share of lapses; the log of the band, in scales; the logit of that rate of ties."""
    flip: float
    ties: float
    """The share of all answers that are ties, which lapses follow."""

    @classmethod
    def start(
        cls, noise: Floats, tilt: Floats, lapse: float, flip: float, ties: float, equal: float
    ) -> "Judges":
        """`noise` is the error's standard deviation. `equal` is the chance of equal values."""
        own, scale = np.tile(PRIOR_MEANS, len(noise)), noise / _LOGISTIC
        own[LOG_SCALE], own[TILT] = np.log(scale), tilt
        # Lapses would explain away the very rows that are exceptions, so sharp judges get few.
        own[LAPSE] = logit(np.clip(lapse, 2e-4 + np.minimum(scale**2 / 4, 0.1), _MOST_AT_START))
        close = max(ties - equal, ties / 100, 1e-9)
        own[BAND] = np.log(np.minimum(2 * close * np.hypot(1, scale) / scale, 10))
        own[EQUAL_TIES] = logit(np.clip(ties / (equal or 1), 0.01, 0.99))
        return cls(own, flip, ties)

    @cached_property
    def _own(self) -> Singles:
        """The parameters as they are used. Lapses are odds, since a share can round to 1."""
        own = self.parameters.astype(np.float32)
        own[TILT] += 1e-6 * (own[TILT] == 0)
        own[LAPSE], own[EQUAL_TIES] = np.exp(own[LAPSE]), expit(own[EQUAL_TIES])
        own[BAND] = np.minimum(np.exp(own[BAND]), _STEEPEST / 2) * bool(self.ties)
        return own

    def see(self, values: Singles) -> Singles:
        """Return the values as the judges see them, in scales of their error."""
        log_scale, tilt, *_ = self._own
        curved = np.expm1(np.clip(tilt * values, -_FARTHEST, _FARTHEST))
        return curved * (np.exp(-log_scale) / tilt)

    def chances(self, deficits: Singles, n_wins: int, equal: Bools | None) -> Singles:
        """Return the chances of some wins, and then of ties. It overwrites `deficits`.

        Those are how far behind its loser each winner is seen to be.
        """
        *_, odds, band, equal_ties = self._own
        wins, ties = np.s_[..., :n_wins, :], np.s_[..., n_wins:, :]
        # A tie's chance is that of both wins times a constant (Rao and Kupper, 1967).
        of_ties = _falling(band - deficits[ties], 1) * np.expm1(2 * band)
        flipped = _falling(band - deficits[wins], self.flip) if self.flip else 0
        if self.ties:
            deficits += band
        chances = _falling(deficits, 1)
        chances[ties] *= of_ties
        if self.flip:
            chances[wins] += flipped - self.flip * chances[wins]
        if equal is not None:
            np.copyto(chances[wins], (1 - equal_ties) / 2, where=equal[wins])
            np.copyto(chances[ties], equal_ties, where=equal[ties])
        chances[wins] += odds * (1 - self.ties) / 2
        chances[ties] += odds * self.ties
        return chances

    @property
    def log_factor(self) -> Floats:
        """The log of a factor that `chances` leaves out, as it is the same for every answer."""
        return np.log(expit(-self.parameters[LAPSE]))


def _falling(x: Singles, top: float) -> Singles:
    """Return top/(1 + exp(x)), in the place of x."""
    np.exp(np.clip(x, -_STEEPEST, _STEEPEST, out=x), out=x)
    x += 1
    return np.divide(top, x, out=x)


@dataclass(frozen=True)
class Answers:
    """Wins, and then ties."""

    winners: Ints
    losers: Ints
    weights: Singles
    n_wins: int

    @classmethod
    def of(cls, counts: PairCounts) -> "Answers":
        (won, tied, lost), first, second = answer_counts(counts), counts.first, counts.second
        winners, losers = np.hstack([first, second, first]), np.hstack([second, first, second])
        weights = np.hstack([won, lost, tied]).astype(np.float32)
        return cls(winners, losers, weights, 2 * len(first)).where(weights > 1e-6)

    def where(self, kept: Bools) -> "Answers":
        n_wins = int(kept[: self.n_wins].sum())
        return Answers(self.winners[kept], self.losers[kept], self.weights[kept], n_wins)

    @property
    def tie_share(self) -> float:
        return float(self.weights[self.n_wins :].sum() / self.weights.sum())

    def log_likelihood(self, judges: Judges, values: Singles, cells: Any) -> Floats:
        """`cells` numbers the shared value that each item has, with NaN for none; or is None."""
        seen = judges.see(values)
        deficits = seen.take(self.losers, axis=0) - seen.take(self.winners, axis=0)
        equal = None if cells is None else cells[self.winners] == cells[self.losers]
        logs, weights = np.log(judges.chances(deficits, self.n_wins, equal)), self.weights
        return weights.astype(float) @ logs + weights.sum(dtype=float) * judges.log_factor


@dataclass(frozen=True)
class Block:
    """Items of which no two were compared, so that all can be drawn at once, and their answers."""

    items: Ints
    places: Ints
    partners: Ints
    """For each answer, its item's place in `items`, and the other item."""
    n_won: int
    n_wins: int
    """The answers are those that its items won, then those that they lost, and then ties."""
    collect: Any

    @classmethod
    def of(cls, answers: Answers, inside: Bools) -> "Block":
        own = answers.where(inside[answers.winners] | inside[answers.losers])
        won, items = inside[own.winners], np.flatnonzero(inside)
        kinds = np.where(np.arange(len(won)) < own.n_wins, ~won, 2)
        order = np.argsort(kinds, kind="stable")
        ends = np.where(won, [own.winners, own.losers], [own.losers, own.winners])[:, order]
        places = np.searchsorted(items, ends[0])
        layout, shape = (places, np.arange(len(won))), (len(items), len(won))
        collect = sparse.csr_array((own.weights[order], layout), shape)
        return cls(items, places, ends[1], int(np.sum(kinds == 0)), own.n_wins, collect)

    def log_ratio(
        self, judges: Judges, both: Singles, seen: Singles, own_cells: Any, cells: Any
    ) -> Singles:
        """Return how much likelier each item's answers are, seen at `both[1]` than at `both[0]`."""
        deficits = both.take(self.places, axis=1)
        deficits -= seen.take(self.partners, axis=0)
        deficits[:, : self.n_won] *= -1
        equal = None
        if cells is not None:
            equal = own_cells.take(self.places, axis=1) == cells.take(self.partners, axis=0)
        before, after = judges.chances(deficits, self.n_wins, equal)
        return self.collect @ np.log(after / before)


def colour(answers: Answers, n_items: int) -> list[Block]:
    """Split the items into blocks, each a maximal independent set by Luby's algorithm."""
    order = np.random.default_rng(0).permutation(n_items)
    ends = np.array([answers.winners, answers.losers])
    ends = np.where(order[ends[0]] > order[ends[1]], ends, ends[::-1])
    left, blocks = np.ones(n_items, bool), []
    while left.any():
        inside, free, links = np.zeros(n_items, bool), left.copy(), ends
        while free.any():
            chosen = free.copy()
            chosen[links[1]] = False
            inside |= chosen
            free &= ~chosen
            free[links[1, chosen[links[0]]]] = False
            links = links[:, free[links].all(axis=0)]
        blocks.append(Block.of(answers, inside))
        left &= ~inside
        ends = ends[:, left[ends].all(axis=0)]
    return blocks


_SETTLING, _ACCEPTED, _SPREADS_EVERY = 12, 0.4, 4
_NOISY = 0.05
"""Where the error's scale is smaller, the judges' parameters matter little and move less often."""


@dataclass(frozen=True)
class LatentModel:
    """What all chains share. Items are those that are in a pair."""

    answers: Answers
    blocks: list[Block]
    predictors: Predictors
    atoms: Floats
    """The lower and then the upper edge of each range of latent values that is one value."""
    components: Ints | None
    """If the sets that no answer connects are free to shift. The judges' curve is then straight."""

    def cells(self, values: Singles) -> Any:
        if not len(self.atoms):
            return None
        places = np.searchsorted(self.atoms, values).astype(np.float32)
        return np.where(places % 2, places, np.float32(np.nan))


@dataclass(frozen=True)
class Start:
    """On a scale on which all rows have a variance of about 1."""

    means: Floats
    spreads: Floats
    values: Floats
    judges: Judges
    parameters: Parameters


class Chains:
    """Arrays have a column for each chain."""

    def __init__(self, model: LatentModel, start: Start, rng: np.random.Generator) -> None:
        self._model, self._rng, self.judges = model, rng, start.judges
        self.values, self._means = start.values.astype(np.float32), start.means.astype(np.float32)
        self._spreads = np.broadcast_to(start.spreads.astype(np.float32), self.values.shape)
        self._log_steps = [np.zeros((len(each.items), 1), np.float32) for each in model.blocks]
        self._moved = [LOG_SCALE, LAPSE]
        self._moved += [TILT] * (model.components is None)
        self._moved += [BAND] * bool(self.judges.ties)
        self._moved += [EQUAL_TIES] * bool(len(model.atoms))
        self._judge_steps = np.full(5, 10 / np.sqrt(model.answers.weights.sum(dtype=float)))
        self._judge_steps[LAPSE] = 1.0
        # The start breaks some answers, which must be mended before anything is learned from it.
        for _ in range(_SETTLING):
            self._draw_items(True)
        self.regression = LatentRegression(
            model.predictors, start.parameters, rng, model.components
        )
        self._n_sweeps = 0
        noisy = np.exp(self.judges.parameters[LOG_SCALE]).mean() > _NOISY
        self._judges_every = 1 if noisy else 2 * _SPREADS_EVERY

    def sweep(self, tuning: bool = False) -> None:
        """Steps change their sizes only while `tuning`, of which no draw may be kept."""
        self._n_sweeps += 1
        means, values = self.regression.draw_means(self.values.astype(float))
        if not self._n_sweeps % _SPREADS_EVERY:
            self.regression.draw_spreads(values - means)
            self._spreads = self.regression.spreads.astype(np.float32)
        self._means, self.values = means.astype(np.float32), values.astype(np.float32)
        self._draw_items(tuning)
        if not self._n_sweeps % self._judges_every:
            self._draw_judges(tuning)

    def errors(self) -> Floats:
        """Return the judges' error and its tilt, free of the latent scale, and their lapses."""
        own, total = self.judges.parameters, self.values.std(axis=0)
        error = np.exp(own[LOG_SCALE]) / total
        tilt = own[TILT] * total * error
        return np.array([np.hypot(error, _NOISY), tilt, expit(own[LAPSE])])

    def _draw_items(self, tuning: bool) -> None:
        """A Crank-Nicolson proposal keeps the prior, so only the answers decide on it."""
        model, values, rng = self._model, self.values, self._rng
        seen, cells = self.judges.see(values), model.cells(values)
        for block, log_steps in zip(model.blocks, self._log_steps, strict=True):
            own, means, spreads, as_seen = (
                each.take(block.items, axis=0)
                for each in (values, self._means, self._spreads, seen)
            )
            steps, noise = np.exp(log_steps), rng.standard_normal(own.shape, np.float32)
            new = means + np.sqrt(1 - steps**2) * (own - means) + steps * spreads * noise
            both = np.array([as_seen, self.judges.see(new)])
            own_cells = None if cells is None else np.array([cells[block.items], model.cells(new)])
            log_ratio = block.log_ratio(self.judges, both, seen, own_cells, cells)
            accepted = log_ratio > -rng.standard_exponential(own.shape, np.float32)
            values[block.items] = np.where(accepted, new, own)
            seen[block.items] = np.where(accepted, both[1], as_seen)
            if own_cells is not None:
                cells[block.items] = np.where(accepted, own_cells[1], own_cells[0])
            if tuning:
                log_steps += accepted.mean(axis=1, keepdims=True, dtype=np.float32) - _ACCEPTED
                np.minimum(log_steps, 0, out=log_steps)

    def _draw_judges(self, tuning: bool) -> None:
        cells = self._model.cells(self.values)

        def density(parameters: Floats) -> Floats:
            prior = np.sum(((parameters - PRIOR_MEANS) / PRIOR_SPREADS) ** 2, axis=0)
            judges = replace(self.judges, parameters=parameters)
            return self._model.answers.log_likelihood(judges, self.values, cells) - prior / 2

        before = density(old := self.judges.parameters)
        for k in self._moved:
            new = old.copy()
            new[k] += self._judge_steps[k] * self._rng.standard_normal(len(before))
            accepted = (after := density(new)) - before > -self._rng.exponential(size=len(before))
            old, before = np.where(accepted, new, old), np.where(accepted, after, before)
            if tuning:
                step = self._judge_steps[k] * np.exp(accepted.mean() - _ACCEPTED)
                self._judge_steps[k] = min(step, PRIOR_SPREADS[k, 0])
        self.judges = replace(self.judges, parameters=old)


_MOST_R_HAT, _MOST_DRIFT, _LUCK = 1.2, 0.2, 2.0
_NEGLIGIBLE = 0.005
"""In the judges' figures, which are of the order of 1. With many rows even less would show."""


class Convergence(NamedTuple):
    r_hat: float
    """Gelman and Rubin's statistic for the slope that mixes worst, with its sampling variance."""
    drift: float
    """The most that a figure's mean over the chains moved between the run's halves, beyond luck.
    It is in standard deviations."""

    @property
    def reached(self) -> bool:
        return self.r_hat < _MOST_R_HAT and self.drift < _MOST_DRIFT


class Monitor:
    def __init__(self, columns: Floats) -> None:
        self._columns, self._inverse = columns, np.linalg.pinv(columns)
        self._scores = ndtri((np.arange(len(columns)) + 0.5) / len(columns))[:, None]
        self._slopes: list[Floats] = []
        self._others: list[Floats] = []
        self._sampling = np.zeros(columns.shape[1])

    def add(self, values: Floats | Singles, others: Floats) -> None:
        """Each has a column for each chain. `others` are slow, so only their drift counts."""
        scores = np.empty(values.shape)
        np.put_along_axis(scores, np.argsort(values, axis=0), self._scores, 0)
        self._slopes.append(slopes := self._inverse @ scores)
        self._others.append(others)
        if len(self._slopes) == 1:
            squares = np.mean((scores - self._columns @ slopes) ** 2, axis=1)
            self._sampling = self._inverse**2 @ squares + 1e-12

    def verdict(self) -> Convergence:
        """Judge what was added since the last verdict."""
        slopes, others = np.array(self._slopes), np.array(self._others)
        self._slopes, self._others = [], []
        trace = np.hstack([slopes, others])
        floor = np.append(self._sampling, np.full(others.shape[1], _NEGLIGIBLE**2))
        total, within = trace.var(axis=(0, 2)) + floor, trace.var(axis=0).mean(axis=1) + floor
        first, second = np.array_split(trace, 2)
        moves = second.mean(axis=0) - first.mean(axis=0)
        luck = _LUCK * moves.std(axis=1, ddof=1) / np.sqrt(moves.shape[1])
        drift = (np.abs(moves.mean(axis=1)) - luck) / np.sqrt(total)
        r_hat = np.sqrt(total / within)[: slopes.shape[1]]
        return Convergence(float(r_hat.max()), float(drift.max(initial=0)))
