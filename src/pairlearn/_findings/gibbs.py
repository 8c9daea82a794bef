"""Gibbs sampling of the compared items' latent values, given the answers.

The model is the one that `_values` fits approximately. A row's latent value is

    z = score(x) + level + ε(x),

which `latent_regression` spells out. An answer about items i and j has the chance that
`AnswerModel` gives to the margin

    m = (g(zᵢ) − g(zⱼ))/scale,    g(z) = (exp(tilt·z) − 1)/tilt.

The curve g lets judges tell the rich apart better than the poor. A sweep draws the regression given
z, then z given the regression and the judges, and then the judges given z. The latent differences
of Albert and Chib (1993) would hold the items still where judges hardly err, so each item takes a
Metropolis step on the likelihood of its own answers instead.

Many short chains run side by side, and arrays have a column for each.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import sparse
from scipy.special import expit, logit, ndtri

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._findings.latent_regression import LatentRegression, Parameters, Predictors, accepts
from pairlearn._judges.answer_model import LOGIT, AnswerModel, Ties
from pairlearn._utils.arrays import Bools, Floats, Ints, Singles, midpoints
from pairlearn._utils.progress import Progress
from pairlearn._utils.significance import CLEAR
from pairlearn._utils.threads import map_in_threads

N_CHAINS = 12
_ROWS_A_LINE = 64
_JUDGE_PRIORS = {
    "log_scale": (-3.0, 2.0),
    "lapse_logit": (-6.0, 3.0),
    "tilt": (0.0, 0.7),
    "log_band": (-1.0, 3.0),
    "equal_ties_logit": (0.0, 3.0),
}
"""The mean and standard deviation of a normal prior for each. All but the tilt's are vague."""


class Chains(Protocol):
    """Some of the chains of one posterior."""

    def sweep(self, tuning: bool) -> None:
        """Update everything once. Steps may change their sizes only while `tuning`."""

    def watched(self) -> tuple[Floats | Singles, Floats]:
        """Return what `Monitor.add` takes."""

    def draw(self) -> Floats:
        """Return a latent value for every row."""


class Convergence(NamedTuple):
    reached: bool
    r_hat: float
    """Gelman and Rubin's statistic for the slope that mixes worst, with its sampling variance."""
    drift: float
    """The most that a figure's mean over the chains moved between the run's halves, beyond luck.
    It is in standard deviations."""


@dataclass(frozen=True)
class Schedule:
    """How long the chains run, in sweeps."""

    burn_in: int = 60
    first_run: int = 64
    """Most chains converge in this. A run that does not is followed by one twice as long."""
    most_runs: int = 4
    fewest_between: int = 12
    """Draws that are closer are too alike for Rubin's rules."""
    watched_every: int = 4


def run_chains(
    batches: Sequence[Chains], columns: Floats, n_draws: int, progress: Progress
) -> tuple[Floats, Convergence]:
    """Run until the slopes on `columns` have converged, and return the last run's draws."""
    schedule, monitor, n_kept = Schedule(), Monitor(columns), -(-n_draws // N_CHAINS)
    for sweep in range(schedule.burn_in):
        progress("Starting the chains", 0.3 * sweep / schedule.burn_in)
        map_in_threads(lambda chains: chains.sweep(True), batches)
    for run in range(schedule.most_runs):
        between = max(schedule.first_run * 2**run // n_kept, schedule.fewest_between)
        stage, draws = "Running the chains longer" if run else "Drawing values", []
        for sweep in range(1, between * n_kept + 1):
            progress(stage, 1 - 0.7 / 2**run * (1 - sweep / (2 * between * n_kept)))
            map_in_threads(lambda chains: chains.sweep(False), batches)
            if sweep % schedule.watched_every == 0:
                values, slow = zip(*(chains.watched() for chains in batches), strict=True)
                monitor.add(np.hstack(values), np.hstack(slow))
            if sweep % between == 0:
                draws += [chains.draw() for chains in batches]
        if (convergence := monitor.verdict()).reached:
            break
    return np.hstack(draws)[:, -n_draws:], convergence


class Monitor:
    """Tests whether the chains, taken together, are draws from one posterior.

    The answers leave the latent scale free to bend, and chains differ in that for ever. So this
    watches what an analysis sees: the regression of the values' normal scores on the columns.
    """

    def __init__(self, columns: Floats) -> None:
        self._columns, self._inverse = columns, np.linalg.pinv(columns)
        self._normal_scores = ndtri(midpoints(len(columns)))[:, None]
        self._trace: list[Floats] = []

    def add(self, values: Floats | Singles, slow: Floats) -> None:
        """Record the chains' state. Of the `slow` figures, a row each, only the drift counts."""
        scores = np.empty(values.shape)
        np.put_along_axis(scores, np.argsort(values, axis=0), self._normal_scores, 0)
        slopes = self._inverse @ scores
        if not self._trace:
            squares = np.mean((scores - self._columns @ slopes) ** 2, axis=1)
            self._sampling_variances = self._inverse**2 @ squares + 1e-12
        self._trace.append(np.vstack([slopes, slow]))

    def verdict(
        self, most_r_hat: float = 1.2, most_drift: float = 0.2, negligible: float = 0.005
    ) -> Convergence:
        """Judge what was added since the last verdict.

        The slow figures are of the order of 1. With many rows even a `negligible` move would show.
        """
        trace, self._trace, n_slopes = np.array(self._trace), [], self._columns.shape[1]
        floor = np.full(trace.shape[1], negligible**2)
        floor[:n_slopes] = self._sampling_variances
        total, within = trace.var(axis=(0, 2)) + floor, trace.var(axis=0).mean(axis=1) + floor
        r_hat = float(np.sqrt(total / within)[:n_slopes].max())
        first_half, second_half = np.array_split(trace, 2)
        moves = second_half.mean(axis=0) - first_half.mean(axis=0)
        luck = CLEAR.z * moves.std(axis=1, ddof=1) / np.sqrt(moves.shape[1])
        drift = float(np.max((np.abs(moves.mean(axis=1)) - luck) / np.sqrt(total), initial=0))
        return Convergence(r_hat < most_r_hat and drift < most_drift, r_hat, drift)


@dataclass(frozen=True)
class Judges:
    """How the judges of each chain answer."""

    log_scale: Floats
    lapse_logit: Floats
    tilt: Floats
    log_band: Floats
    """The band of ties is in scales of the error."""
    equal_ties_logit: Floats
    """Two items that share a value, as at a mass at zero, tie at a rate of their own."""
    flip: float
    tie_share: float
    """That of all the answers, which lapses follow."""

    normal_scales = 1.7
    """A logistic error is like a normal one with this many times its scale."""
    most_lapses_at_start = 0.5
    """A fit to coin tosses may find nothing else, and a chain could never leave that."""

    @classmethod
    def start(
        cls, noise: Floats, tilt: Floats, fitted: AnswerModel, tie_share: float, equal_share: float
    ) -> "Judges":
        """Start near a fit's normal error. `equal_share` is the chance of two equal values."""
        scale = noise / cls.normal_scales
        # Lapses would explain away the very rows that are exceptions, so sharp judges get few.
        fewest_lapses = 2e-4 + np.minimum(scale**2 / 4, 0.1)
        lapse = np.clip(fitted.lapse, fewest_lapses, cls.most_lapses_at_start)
        close_share = max(tie_share - equal_share, tie_share / 100, 1e-9)
        band = np.minimum(2 * close_share * np.hypot(1, scale) / scale, 10)
        equal_ties = np.full(len(noise), np.clip(tie_share / (equal_share or 1), 0.01, 0.99))
        parameters = np.log(scale), logit(lapse), tilt, np.log(band), logit(equal_ties)
        return cls(*parameters, float(fitted.flip), tie_share)

    def see(self, values: Singles, farthest: float = 6.0, least_tilt: float = 2e-3) -> Singles:
        """Return g(z)/scale. The curve is flat past `farthest`, so that it can't overflow.

        exp is many times quicker than expm1, and keeps enough digits down to the `least_tilt`.
        """
        scale = np.exp(self.log_scale).astype(np.float32)
        if not self.tilt.any():
            return values / scale
        tilt = np.copysign(np.maximum(np.abs(self.tilt), least_tilt), self.tilt).astype(np.float32)
        curved = tilt * values
        np.exp(np.clip(curved, -farthest, farthest, out=curved), out=curved)
        curved -= 1
        curved /= scale * tilt
        return curved

    def chances(self, margins: Singles, n_wins: int, equal: Bools | None) -> Singles:
        """Return the chances of some wins, and then of ties, given the winners' margins."""
        parts = self._by_rows(AnswerModel.win_chance, margins, equal, 0, n_wins)
        parts += self._by_rows(AnswerModel.tie_chance, margins, equal, n_wins, margins.shape[-2])
        return parts[0] if len(parts) == 1 else np.concatenate(parts or [margins], axis=-2)

    def _by_rows(
        self, chance: Any, margins: Singles, equal: Bools | None, start: int, stop: int
    ) -> list[Singles]:
        """Take many rows `_ROWS_A_LINE` at a time, since NumPy is slow along a few chains."""
        *outer, n_rows, n_chains = margins.shape
        middle = stop - (stop - start) % _ROWS_A_LINE if n_rows > _ROWS_A_LINE**2 else start
        parts = []
        for rows, times in ((slice(start, middle), _ROWS_A_LINE), (slice(middle, stop), 1)):
            if rows.start < rows.stop:
                shape = *outer, -1, times * n_chains
                of_rows = (
                    None if x is None else x[..., rows, :].reshape(shape) for x in (margins, equal)
                )
                parts.append(chance(self._model(times), *of_rows).reshape(*outer, -1, n_chains))
        return parts

    def _model(self, times: int) -> AnswerModel:
        """Return that of the chains, repeated side by side."""
        if times not in self._models:
            shares = expit([self.lapse_logit, self.equal_ties_logit])
            lapse, equal_ties, band = np.tile([*shares, np.exp(self.log_band)], times).astype(
                np.float32
            )
            ties = Ties(band if self.tie_share else 0.0, self.tie_share, equal_ties)
            self._models[times] = AnswerModel(self.flip, lapse, LOGIT, ties)
        return self._models[times]

    @cached_property
    def _models(self) -> dict[int, AnswerModel]:
        return {}


@dataclass(frozen=True)
class Outcomes:
    """The answers: wins, and then ties."""

    winners: Ints
    losers: Ints
    weights: Singles
    n_wins: int

    @classmethod
    def of(cls, counts: PairCounts) -> "Outcomes":
        first, second = counts.first, counts.second
        winners, losers = np.hstack([first, second, first]), np.hstack([second, first, second])
        ties = np.zeros(len(first)) if counts.ties is None else counts.ties
        weights = np.hstack([counts.yes - ties / 2, counts.no - ties / 2, ties]) / counts.unit
        every = cls(winners, losers, weights.astype(np.float32), 2 * len(first))
        return every.where(weights > 1e-6)

    def where(self, kept: Bools) -> "Outcomes":
        n_wins = int(kept[: self.n_wins].sum())
        return Outcomes(self.winners[kept], self.losers[kept], self.weights[kept], n_wins)

    @property
    def tie_share(self) -> float:
        return float(self.weights[self.n_wins :].sum() / self.weights.sum())

    def log_likelihood(self, judges: Judges, values: Singles, atoms: Singles | None) -> Floats:
        """Return that of all answers. `atoms` is from `LatentModel.atoms_of`."""
        seen = judges.see(values)
        margins = seen.take(self.winners, axis=0) - seen.take(self.losers, axis=0)
        equal = None if atoms is None else atoms[self.winners] == atoms[self.losers]
        return self.weights.astype(float) @ np.log(judges.chances(margins, self.n_wins, equal))


@dataclass(frozen=True)
class Block:
    """Items of which no two were compared, so that all can be drawn at once, and their answers.

    The answers are those that its items won, then those that they lost, and then the ties.
    """

    items: Ints
    places: Ints
    partners: Ints
    """For each answer, its item's place in `items`, and the other item."""
    n_won: int
    n_wins: int
    sum_by_item: Any
    """The sparse matrix that adds up each item's answers, by their weights."""

    @classmethod
    def of(cls, outcomes: Outcomes, inside: Bools) -> "Block":
        answers = outcomes.where(inside[outcomes.winners] | inside[outcomes.losers])
        won, items = inside[answers.winners], np.flatnonzero(inside)
        kinds = np.where(np.arange(len(won)) < answers.n_wins, ~won, 2)
        order = np.argsort(kinds, kind="stable")
        places = np.searchsorted(items, np.where(won, answers.winners, answers.losers)[order])
        partners = np.where(won, answers.losers, answers.winners)[order]
        entries = answers.weights[order], (places, np.arange(len(won)))
        sum_by_item = sparse.csr_array(entries, (len(items), len(won)))
        return cls(items, places, partners, int(np.sum(kinds == 0)), answers.n_wins, sum_by_item)

    def log_ratio(
        self, judges: Judges, both: Singles, seen: Singles, equal: Bools | None
    ) -> Singles:
        """Return how much likelier each item's answers are, seen at `both[1]` than at `both[0]`."""
        margins = both.take(self.places, axis=1)
        margins -= seen.take(self.partners, axis=0)
        margins[:, self.n_won :] *= -1
        before, after = judges.chances(margins, self.n_wins, equal)
        return self.sum_by_item @ np.log(after / before)


def independent_blocks(outcomes: Outcomes, n_items: int) -> list[Block]:
    """Split the items into blocks, each a maximal independent set by Luby's algorithm (1986)."""
    priority = np.random.default_rng(0).permutation(n_items)
    ends = np.array([outcomes.winners, outcomes.losers])
    ends = np.where(priority[ends[0]] > priority[ends[1]], ends, ends[::-1])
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
        blocks.append(Block.of(outcomes, inside))
        left &= ~inside
        ends = ends[:, left[ends].all(axis=0)]
    return blocks


@dataclass(frozen=True)
class LatentModel:
    """What all chains share."""

    rows: Ints
    """The items: the rows that are in a pair."""
    outcomes: Outcomes
    blocks: list[Block]
    atom_edges: Floats
    """The lower and then the upper edge of each range of latent values that is one value."""
    components: Ints | None
    """If the components that no answer connects are free to shift. The curve g is then straight."""

    def atoms_of(self, values: Singles) -> Any:
        """Number the range that each value lies in, with NaN for none. With no range it is None."""
        if not len(self.atom_edges):
            return None
        places = np.searchsorted(self.atom_edges, values).astype(np.float32)
        return np.where(places % 2, places, np.float32(np.nan))


class Start(NamedTuple):
    """Where some chains begin, on a scale on which all rows have a variance of about 1."""

    means: Floats
    spreads: Floats
    values: Floats
    judges: Judges
    parameters: Parameters


class ChainsGivenAnswers:
    """Chains over the items' latent values, their regression and the judges."""

    acceptance = 0.4
    """Steps are tuned to this rate, which is about the best in one dimension."""
    settling_steps = 12
    """The start breaks some answers, which must be mended before anything is learned from it."""
    spreads_every = 4
    """A draw of the rows' spreads costs several other steps."""
    sharp_scale = 0.05
    """Where the error is smaller, the judges' parameters matter little and move less often."""

    def __init__(
        self, model: LatentModel, predictors: Predictors, start: Start, rng: np.random.Generator
    ) -> None:
        self._model, self._predictors, self._rng, self.judges = model, predictors, rng, start.judges
        self.values, self._means = start.values.astype(np.float32), start.means.astype(np.float32)
        self._spreads = np.broadcast_to(start.spreads.astype(np.float32), self.values.shape)
        self._log_steps = [np.zeros((len(block.items), 1), np.float32) for block in model.blocks]
        step = 10 / np.sqrt(model.outcomes.weights.sum(dtype=float))
        self._judge_steps = {"log_scale": step, "lapse_logit": 1.0}
        if model.components is None:
            self._judge_steps["tilt"] = step
        if self.judges.tie_share:
            self._judge_steps["log_band"] = step
        if len(model.atom_edges):
            self._judge_steps["equal_ties_logit"] = step
        for _ in range(self.settling_steps):
            self.draw_items(tuning=True)
        of_items = predictors.take(model.rows)
        self._regression = LatentRegression(of_items, start.parameters, rng, model.components)
        noisy = np.exp(self.judges.log_scale).mean() > self.sharp_scale
        self._judges_every, self._n_sweeps = 1 if noisy else 2 * self.spreads_every, 0

    def sweep(self, tuning: bool) -> None:
        self._n_sweeps += 1
        means, values = self._regression.draw_means(self.values.astype(float))
        if self._n_sweeps % self.spreads_every == 0:
            self._regression.draw_spreads(values - means)
            self._spreads = self._regression.spreads.astype(np.float32)
        self._means, self.values = means.astype(np.float32), values.astype(np.float32)
        self.draw_items(tuning)
        if self._n_sweeps % self._judges_every == 0:
            self._draw_judges(tuning)

    def watched(self) -> tuple[Singles, Floats]:
        """Return the values; and the judges' error and tilt, free of their scale, and lapses."""
        judges, scale = self.judges, np.exp(self.judges.log_scale)
        error = np.hypot(scale / self.values.std(axis=0), self.sharp_scale)
        return self.values, np.array([error, judges.tilt * scale, expit(judges.lapse_logit)])

    def draw(self) -> Floats:
        values = self._regression.parameters.draw(self._predictors, self._rng)
        values[self._model.rows] = self.values
        return values

    def draw_items(self, tuning: bool) -> None:
        """Move each item by a Crank-Nicolson proposal. It keeps the prior, so answers decide."""
        model, values, rng = self._model, self.values, self._rng
        seen, atoms = self.judges.see(values), model.atoms_of(values)
        for block, log_steps in zip(model.blocks, self._log_steps, strict=True):
            old, old_seen, means, spreads = (
                array.take(block.items, axis=0)
                for array in (values, seen, self._means, self._spreads)
            )
            steps, noise = np.exp(log_steps), rng.standard_normal(old.shape, np.float32)
            new = means + np.sqrt(1 - steps**2) * (old - means) + steps * spreads * noise
            both, equal = np.array([old_seen, self.judges.see(new)]), None
            if atoms is not None:
                both_atoms = np.array([atoms[block.items], model.atoms_of(new)])
                equal = both_atoms.take(block.places, axis=1) == atoms.take(block.partners, axis=0)
            accepted = accepts(block.log_ratio(self.judges, both, seen, equal), rng)
            values[block.items] = np.where(accepted, new, old)
            seen[block.items] = np.where(accepted, both[1], old_seen)
            if atoms is not None:
                atoms[block.items] = np.where(accepted, both_atoms[1], both_atoms[0])
            if tuning:
                rate = accepted.mean(axis=1, keepdims=True, dtype=np.float32)
                np.minimum(log_steps + (rate - self.acceptance), 0, out=log_steps)

    def _draw_judges(self, tuning: bool) -> None:
        """Move each of the judges' parameters in turn, by a random walk."""
        outcomes, atoms = self._model.outcomes, self._model.atoms_of(self.values)
        before = outcomes.log_likelihood(self.judges, self.values, atoms)
        for name, step in self._judge_steps.items():
            old, (centre, spread) = getattr(self.judges, name), _JUDGE_PRIORS[name]
            new = old + step * self._rng.standard_normal(len(old))
            after = outcomes.log_likelihood(replace(self.judges, **{name: new}), self.values, atoms)
            by_prior = ((old - centre) ** 2 - (new - centre) ** 2) / (2 * spread**2)
            accepted = accepts(after - before + by_prior, self._rng)
            moved: dict[str, Any] = {name: np.where(accepted, new, old)}
            self.judges, before = replace(self.judges, **moved), np.where(accepted, after, before)
            if tuning:
                tuned = step * np.exp(accepted.mean() - self.acceptance)
                self._judge_steps[name] = min(tuned, spread)
