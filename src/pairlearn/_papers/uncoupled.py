"""What Xu et al.'s three regressors share, and the fit that RA and TT share.

Xu et al.'s weights (w₁, w₂), with which 2w₁·F(y) + 2w₂·(1 − F(y)) stands in for y.

How winners, losers and unlabelled rows stand in for labels: Xu et al.'s Eq. 7, and its λ.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.answers.one_sided import Losers, OneSided, Winners
from pairlearn._data.answers.pair_counts import effective_size
from pairlearn._data.encoders.encoder import Encoder
from pairlearn._data.encoders.kinds import WIDEST
from pairlearn._data.tables.rows import NO_ROWS
from pairlearn._data.targets.quantiles import Atoms
from pairlearn._estimators.base import Regressor
from pairlearn._estimators.links import Link
from pairlearn._papers.base import (
    PublishedEstimator,
    Ridge,
    constant,
    count_summary,
    design_of,
    encode,
)
from pairlearn._papers.bregman import BregmanGenerator, BregmanLoss
from pairlearn._score import assessment
from pairlearn._score.design import Design, Moments, can_rotate, moments_of_block
from pairlearn._score.ridge import LinearFit
from pairlearn._utils import checks
from pairlearn._utils.errors import InputError
from pairlearn._utils.types import Bools, Floats

ERRORS = ("squared", "absolute")
_N_SPLITS = 1_000


class Weights(NamedTuple):
    """In the main text's units. Those of the paper's appendices are twice as large."""

    winner: float
    loser: float


UNIFORM = Weights(0.5, 0.0)
"""Exact for levels, which TT predicts."""


class Points(NamedTuple):
    """Where Err is measured: values y, their mid-CDF, and the share of the population at each."""

    values: Floats
    levels: Floats
    mass: Floats

    @classmethod
    def everywhere(cls, target: Atoms) -> "Points":
        """Eq. 8 on a distribution, and Appendix B.1 on a sample."""
        return cls(target.values, target.mid_levels, target.mass)

    @classmethod
    def on_grid(cls, target: Atoms) -> "Points":
        """Appendix A.1: even steps from the 1% to the 99% quantile, weighted by the density."""
        low, high = target.smooth_ppf(np.array([0.01, 0.99]))
        if not low < high:
            raise InputError("The target's 1% and 99% quantiles are equal. Set grid=False.")
        values = np.linspace(low, high, _N_SPLITS + 1)
        levels = np.interp(values, target.values, target.mid_levels)
        density = np.gradient(levels)
        return cls(values, levels, density / density.sum())


def err(points: Points, weights: Weights) -> float:
    """Eq. 8. The risk's bias is at most M·Err, where M bounds |φ′(h)|."""
    line = 2 * weights.winner * points.levels + 2 * weights.loser * (1 - points.levels)
    return float(points.mass @ np.abs(points.values - line))


def chosen_weights(given: Any, target: Atoms, grid: bool = False) -> Weights:
    """`given` is the two weights, or the name of the error that they should minimise."""
    if not isinstance(given, str):
        return Weights(*checks.vector(given, "weights", 2).tolist())
    error = checks.choice(given, "weights", ERRORS, "or two numbers")
    return best_weights((Points.on_grid if grid else Points.everywhere)(target), error)


def best_weights(points: Points, error: str) -> Weights:
    """Fit a straight line to the values against their levels, and return half its ends."""
    values, levels, mass = points
    if error == "squared":
        centred = levels - mass @ levels
        slope = (mass * centred) @ (values - mass @ values) / (mass @ centred**2)
        intercept = float(mass @ (values - slope * levels))
    else:
        # For any slope the best intercept is a median, and what remains is convex in the slope.
        steepest = 2 * _deviation(values, mass) / _deviation(levels, mass)
        share = minimize_scalar(
            lambda share: _deviation(values - share * steepest * levels, mass),
            bounds=(0, 1),
            options={"xatol": 1e-10},
        ).x
        slope = share * steepest
        intercept = _median(values - slope * levels, mass)
    return Weights(float(intercept + slope) / 2, float(intercept) / 2)


def _median(values: Floats, mass: Floats) -> float:
    return float(np.quantile(values, 0.5, weights=mass, method="inverted_cdf"))


def _deviation(values: Floats, mass: Floats) -> float:
    return float(mass @ np.abs(values - _median(values, mass)))


FROM_PILOT = ("least_variance", "theorem_1")
_FIXED = ("even", "winners", "losers")
_BALANCES = ("auto", *_FIXED, *FROM_PILOT)


@dataclass(frozen=True)
class RiskWeights:
    """Three distributions over the rows. A side that was not seen is all zeros."""

    population: Floats
    winners: Floats
    losers: Floats
    n_answers: float
    """About how many independent answers there are."""

    @classmethod
    def of(cls, answers: Comparisons | OneSided, population: Bools) -> "RiskWeights":
        """A tie is half a win each way."""
        winners = losers = np.zeros(answers.n_items)
        if isinstance(answers, Comparisons):
            counts = answers._counts()
            winners = counts.per_item(counts.yes, counts.no)
            losers = counts.per_item(counts.no, counts.yes)
            n_distinct = len(counts.first)
        else:
            seen = np.bincount(answers.rows, answers.weight, answers.n_items).astype(float)
            winners, losers = (seen, losers) if isinstance(answers, Winners) else (winners, seen)
            n_distinct = int(np.count_nonzero(seen))
        total = answers.weight.sum()
        n_answers = effective_size(n_distinct, int(np.count_nonzero(winners + losers)))
        return cls(population / population.sum(), winners / total, losers / total, n_answers)

    def pull(self, weights: Weights, balance: float) -> Floats:
        """Return c such that Σ c·g(x) estimates E[Y·g(X)] for any g. `balance` is λ."""
        return balance * self.population + self.pull_of_answers(weights, balance)

    def pull_of_answers(self, weights: Weights, balance: float) -> Floats:
        winner, loser = weights.winner - balance / 2, weights.loser - balance / 2
        return winner * self.winners + loser * self.losers


def fixed_balance(given: object, weights: Weights, names: tuple[str, ...] = _FIXED) -> float:
    """Return the λ that a number or a name stands for. Names with no rule of their own are even."""
    if isinstance(given, Real) and not isinstance(given, bool) and np.isfinite(float(given)):
        return float(given)
    name = checks.choice(given, "balance", names, "or a number")
    rules = {"winners": 2 * weights.loser, "losers": 2 * weights.winner}
    return rules.get(name, weights.winner + weights.loser)


def first_balance(given: object, answers: Comparisons | OneSided, weights: Weights) -> float:
    """Return λ or, where it needs a pilot fit, the λ of that fit."""
    balance = fixed_balance(given, weights, _BALANCES)
    if isinstance(answers, Comparisons):
        return balance
    side = "losers" if isinstance(answers, Losers) else "winners"
    alone = fixed_balance(side, weights)
    if given != "auto" and balance != alone:
        raise InputError(
            f"balance={given!r} needs more than the {side}, which are all that was given. "
            "Leave it at 'auto'."
        )
    return alone


def least_variance(pairs: Comparisons, slopes: Floats, weights: Weights, paired: bool) -> float:
    """Theorem 1, for `slopes` φ′(h) at each row and unlimited unlabelled rows.

    The theorem leaves out the covariance of a pair's two terms. `paired` puts it in.
    """
    first, second = slopes[pairs.first], slopes[pairs.second]
    of_winner = pairs.outcome * first + (1 - pairs.outcome) * second
    terms = np.stack([of_winner, first + second - of_winner])
    covariance = np.cov(terms, aweights=pairs.weight, ddof=0)
    parts = covariance.sum(axis=1) if paired else np.diag(covariance)
    if parts.sum() <= 1e-12 * np.trace(covariance):  # Then every λ has the same variance.
        return weights.winner + weights.loser
    return float(2 * (parts @ weights) / parts.sum())


class UncoupledRegressor(Regressor, PublishedEstimator):
    def _problem(
        self, X: Any, answers: Comparisons | OneSided, population: Any, moments: bool = False
    ) -> "Problem":
        """With `moments`, the fit needs no more of the population than its means and covariance."""
        if not isinstance(answers, OneSided):
            self._expect(Comparisons, answers)._refuse_covariates(type(self).__name__)
            if self.target is not None:
                answers._require_direction()
        answers._refuse_unlearnable()
        rows = self._rows_for(X, answers)
        sample = self._sample(rows, answers, population, moments and rows.width <= WIDEST)
        encoder, columns, features = encode(sample.table())
        fair: Bools | Moments = sample.fair
        if moments and not sample.is_whole and can_rotate(columns, features):
            left_out = NO_ROWS if population is None else np.flatnonzero(~np.asarray(population))
            fair = rows.total(partial(moments_of_block, encoder), left_out)
        answers, design = sample.narrowed(answers), design_of(columns, features, fair)
        return Problem(answers, encoder, design, RiskWeights.of(answers, sample.fair), rows.n_rows)


@dataclass(frozen=True)
class Problem:
    """The data of a fit."""

    answers: Comparisons | OneSided
    encoder: Encoder
    design: Design
    risk_weights: RiskWeights
    n_items: int

    def summary(self, coefficients: Floats) -> dict[str, Any]:
        answers = self.answers
        seen = self.risk_weights.winners + self.risk_weights.losers
        summary = count_summary(answers, int(np.count_nonzero(seen)), self.n_items)
        if isinstance(answers, OneSided):
            return summary | {"seen": f"{answers._role}s", "n_ties": 0}
        scores = self.design.scores(coefficients)[:, 0]
        return summary | {
            "seen": "both",
            "n_ties": int((answers.outcome == 0.5).sum()),
            "training_accuracy": assessment.order_accuracy(answers, scores),
        }


@dataclass(frozen=True)
class Risk:
    """The empirical risk of RA or TT, for any λ."""

    problem: Problem
    generator: BregmanGenerator
    link: Link
    weights: Weights
    start: float
    """The score of a row about which nothing is known."""

    def ridge(self, balance: float) -> Ridge:
        risk_weights, design = self.problem.risk_weights, self.problem.design
        pull = risk_weights.pull(self.weights, balance)

        def within(rows: Bools) -> BregmanLoss:
            return BregmanLoss(
                self.generator, self.link, risk_weights.population * rows, pull * rows
            )

        return Ridge(design, within, risk_weights.n_answers, constant(design, self.start))

    def minimise(
        self, given: object, solve: Callable[[float], LinearFit]
    ) -> tuple[float, LinearFit]:
        """Return the λ that `given` asks for, and `solve` of it."""
        answers = self.problem.answers
        balance = first_balance(given, answers, self.weights)
        fit = solve(balance)
        if given in FROM_PILOT and isinstance(answers, Comparisons):
            h, _ = self.link(self.problem.design.scores(fit.coefficients)[:, 0])
            paired = given == "least_variance"
            balance = least_variance(answers, self.generator.slope(h), self.weights, paired)
            fit = solve(balance)
        return balance, fit
