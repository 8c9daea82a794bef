"""The risk that RA and TT minimise: a Bregman divergence, estimated with no label.

Xu, Honda, Niu and Sugiyama (2019), Uncoupled Regression from Pairwise Comparison Data, Section 4.

For a convex generator φ and a model h, the labelled risk is, less a constant,

    R(h) = E[h·φ′(h) − φ(h)] − E[Y·φ′(h)].                                    (Eq. 5)

Only its last term needs labels. The winners X⁺ of random pairs are rows drawn with the weight
2F(Y), and the losers X⁻ with 2(1 − F(Y)) (Lemma 1). So, for weights (w₁, w₂) and any balance λ,

    E[Y·φ′(h)] ≈ λ·E[φ′(h)] + (w₁ − λ/2)·E⁺[φ′(h)] + (w₂ − λ/2)·E⁻[φ′(h)].    (Eq. 7)

On a sample that is Σ pull·φ′(h), with one number `pull` for each row. λ changes only the variance.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.special import logit, xlogy

from pairlearn._data.answers.comparisons import Comparisons, Losers, OneSided, Winners
from pairlearn._data.answers.pair_counts import effective_size
from pairlearn._data.encoders.encoder import WIDEST
from pairlearn._data.tables.rows import NO_ROWS
from pairlearn._estimators.base import Regressor
from pairlearn._estimators.result import Logistic
from pairlearn._papers.base import Encoded, PublishedEstimator, Ridge, constant, design_of, encoded
from pairlearn._score.assessment import order_accuracy
from pairlearn._score.bases import Score
from pairlearn._score.design import Design, Moments, can_rotate, moments_of_block
from pairlearn._score.losses import Loss
from pairlearn._score.ridge import LinearFit
from pairlearn._utils import checks
from pairlearn._utils.arrays import Bools, Floats
from pairlearn._utils.errors import InputError

Link: TypeAlias = Callable[[Floats], tuple[Floats, Floats]]
"""Takes scores of about unit size to h, and gives the derivatives too."""
_FIXED_BALANCES = ("even", "winners", "losers")
_PILOT_BALANCES = ("least_variance", "theorem_1")


@dataclass(frozen=True)
class BregmanGenerator:
    """A strictly convex φ, which defines the loss φ(y) − φ(h) − (y − h)·φ′(h).

    Parameters
    ----------
    value, slope, curvature : callable
        φ, φ′ and φ″. Each takes an array and returns one of the same shape.
    domain : (float, float)
        The open interval on which they are defined.

    Attributes
    ----------
    value, slope, curvature, domain
        As they were given.

    Examples
    --------
    Itakura and Saito's divergence judges the ratio of a value to its prediction.

    >>> import numpy as np
    >>> from pairlearn import BregmanGenerator, Comparisons, RiskApproximationRegressor
    >>> ratio = BregmanGenerator(
    ...     lambda x: -np.log(x), lambda x: -1 / x, lambda x: 1 / x**2, (0, np.inf)
    ... )
    >>> y = np.linspace(1, 5, 100)
    >>> pairs = Comparisons.simulate(y, 5_000, random_state=0)
    >>> model = RiskApproximationRegressor(y, generator=ratio).fit(y[:, None], pairs)
    >>> model.predict([[2], [4]]).round()
    array([2., 4.])
    """

    __module__ = "pairlearn"

    value: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]
    curvature: Callable[[Floats], Floats]
    domain: tuple[float, float] = (-np.inf, np.inf)


BUILT_IN = {
    "squared": BregmanGenerator(np.square, lambda x: 2 * x, lambda x: np.full_like(x, 2)),
    # The paper prints a minus between the two terms, which is not convex.
    "kl": BregmanGenerator(
        lambda x: xlogy(x, x) + xlogy(1 - x, 1 - x), logit, lambda x: 1 / (x * (1 - x)), (0, 1)
    ),
    "poisson": BregmanGenerator(lambda x: xlogy(x, x) - x, np.log, np.reciprocal, (0, np.inf)),
}


def as_generator(choice: object, low: float, high: float) -> BregmanGenerator:
    """Return a generator or the one of that name, if it is sound from `low` to `high`."""
    if isinstance(choice, BregmanGenerator):
        generator = choice
    else:
        generator = BUILT_IN[checks.choice(choice, "generator", BUILT_IN, "or a BregmanGenerator")]
    least, most = generator.domain
    if not least <= low < high <= most:
        raise InputError(
            f"The generator is defined from {least:g} to {most:g}, but the values to predict run "
            f"from {low:g} to {high:g}. Choose another generator, or rescale the target."
        )
    if generator is choice:
        _check_derivatives(generator, low, high)
    return generator


def _check_derivatives(generator: BregmanGenerator, low: float, high: float) -> None:
    at, step = low + (high - low) * np.linspace(0.03, 0.96, 12), 1e-4 * (high - low)
    for name, function in (("slope", generator.value), ("curvature", generator.slope)):
        numerical = (function(at + step) - function(at - step)) / (2 * step)
        stated = getattr(generator, name)(at)
        if not np.allclose(stated, numerical, 1e-2, 1e-4 * np.abs(numerical).max()):
            raise InputError(
                f"The generator's {name} is not the derivative of the function before it, between "
                f"{low:g} and {high:g}. Give the function and its two derivatives, in that order."
            )
    if not np.all(generator.curvature(at) > 0):
        raise InputError(
            f"The generator is not strictly convex between {low:g} and {high:g}. Correct its sign."
        )


@dataclass(frozen=True)
class Straight:
    """The link h = centre + spread·score."""

    centre: float
    spread: float

    def __call__(self, scores: Floats) -> tuple[Floats, Floats]:
        return self.centre + self.spread * scores, np.full_like(scores, self.spread)

    def after(self, score: Score) -> Score:
        """Return the score that gives h itself."""
        return replace(score * self.spread, intercept=self(score.intercept)[0])


def bounded_link(
    generator: BregmanGenerator,
    ends: tuple[float, float],
    mean: float,
    spread: float,
    steepest: float = 20.0,
) -> Logistic:
    """Return a link that keeps from both ends, and the farther the steeper φ is there.

    A row's estimated label can lie outside the domain. Were φ′ unbounded, moving that one row to
    the edge would lower the risk without limit. So φ′ stays within `steepest` times its change
    over one standard deviation at the mean. This is the bound M of Theorem 2.
    """
    centre = np.array([mean])
    most = steepest * spread * generator.curvature(centre)

    def towards(end: float) -> float:
        points = end + (mean - end) * np.geomspace(1e-6, 0.5, 60)
        gentle = np.abs(generator.slope(points) - generator.slope(centre)) <= most
        return float(points[gentle.argmax() if gentle.any() else -1])

    return Logistic(*map(towards, ends))


@dataclass(frozen=True)
class BregmanLoss(Loss):
    """Eq. 5 on a sample: Σ weight·(h·φ′(h) − φ(h)) − Σ pull·φ′(h), for h = link(score).

    With `pull` = weight·y this is the divergence from the labels y, less a constant.
    """

    generator: BregmanGenerator
    link: Link
    weight: Floats
    pull: Floats

    def value_and_gradient(self, scores: Floats) -> tuple[float, Floats]:
        h, rate = self.link(scores[:, 0])
        phi, residual = self.generator, self.weight * h - self.pull
        value = float(residual @ phi.slope(h) - self.weight @ phi.value(h))
        return value, (phi.curvature(h) * rate * residual)[:, None]

    def gradient_and_curvature(self, scores: Floats) -> tuple[Floats, Floats]:
        """Give Gauss and Newton's curvature, since the Hessian can be negative."""
        h, rate = self.link(scores[:, 0])
        curvature = self.weight * self.generator.curvature(h) * rate**2
        return self.value_and_gradient(scores)[1], curvature[:, None]


class Weights(NamedTuple):
    """(w₁, w₂), in the main text's units. Those of the paper's appendices are twice as large."""

    winner: float
    loser: float


@dataclass(frozen=True)
class Samples:
    """Eq. 7's three samples, as distributions over the rows. An unseen side is all zeros."""

    population: Floats
    winners: Floats
    losers: Floats
    n_answers: float
    """About how many independent answers there are."""

    @classmethod
    def of(cls, answers: Comparisons | OneSided, population: Bools) -> "Samples":
        """Count each row's wins and losses. A tie is half a win each way."""
        if isinstance(answers, Comparisons):
            counts = answers._counts()
            winners = counts.per_item(counts.yes, counts.no)
            losers = counts.per_item(counts.no, counts.yes)
            n_distinct = len(counts.first)
        else:
            seen = np.bincount(answers.rows, answers.weight, answers.n_items).astype(float)
            unseen, n_distinct = np.zeros_like(seen), int(np.count_nonzero(seen))
            winners, losers = (seen, unseen) if isinstance(answers, Winners) else (unseen, seen)
        total = answers.weight.sum()
        n_answers = effective_size(n_distinct, int(np.count_nonzero(winners + losers)))
        return cls(population / population.sum(), winners / total, losers / total, n_answers)

    def pull(self, weights: Weights, balance: float) -> Floats:
        """Return c such that Σ c·g(x) estimates E[Y·g(X)] for any g."""
        return balance * self.population + self.pull_of_answers(weights, balance)

    def pull_of_answers(self, weights: Weights, balance: float) -> Floats:
        winner, loser = weights.winner - balance / 2, weights.loser - balance / 2
        return winner * self.winners + loser * self.losers


def fixed_balance(
    choice: object, weights: Weights, names: tuple[str, ...] = _FIXED_BALANCES
) -> float:
    """Return the λ that a number or a name stands for. Names with no rule of their own are even."""
    if isinstance(choice, Real) and not isinstance(choice, bool) and np.isfinite(float(choice)):
        return float(choice)
    name = checks.choice(choice, "balance", names, "or a number")
    rules = {"winners": 2 * weights.loser, "losers": 2 * weights.winner}
    return rules.get(name, weights.winner + weights.loser)


def first_balance(choice: object, answers: Comparisons | OneSided, weights: Weights) -> float:
    """Return λ or, where it needs a pilot fit, the λ of that fit."""
    balance = fixed_balance(choice, weights, ("auto", *_FIXED_BALANCES, *_PILOT_BALANCES))
    if isinstance(answers, Comparisons):
        return balance
    side = "losers" if isinstance(answers, Losers) else "winners"
    alone = fixed_balance(side, weights)
    if choice != "auto" and balance != alone:
        raise InputError(
            f"balance={choice!r} needs more than the {side}, which are all that was given. "
            "Leave it at 'auto'."
        )
    return alone


def least_variance(pairs: Comparisons, slopes: Floats, weights: Weights, paired: bool) -> float:
    """Return Theorem 1's λ, for `slopes` φ′(h) at each row and unlimited unlabelled rows.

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


@dataclass(frozen=True)
class Problem:
    """What one of Xu et al.'s regressors learns from."""

    data: Encoded[Comparisons | OneSided]
    design: Design
    samples: Samples

    def summary(self, fit: LinearFit) -> dict[str, Any]:
        answers = self.data.answers
        sizes = self.data.sizes(int(np.count_nonzero(self.samples.winners + self.samples.losers)))
        if isinstance(answers, OneSided):
            return sizes | {"seen": f"{answers._role}s", "n_ties": 0}
        accuracy = order_accuracy(answers, self.design.scores(fit.coefficients)[:, 0])
        n_ties = int((answers.outcome == 0.5).sum())
        return sizes | {"seen": "both", "n_ties": n_ties, "training_accuracy": accuracy}


@dataclass(frozen=True)
class Risk:
    """The empirical risk of RA or TT, for any λ."""

    problem: Problem
    generator: BregmanGenerator
    link: Link
    weights: Weights
    start: float = 0.0
    """The score of a row about which nothing is known."""

    def ridge(self, balance: float) -> Ridge:
        samples, design = self.problem.samples, self.problem.design
        pull = samples.pull(self.weights, balance)

        def within(rows: Bools) -> BregmanLoss:
            return BregmanLoss(self.generator, self.link, samples.population * rows, pull * rows)

        return Ridge(design, within, samples.n_answers, constant(design, self.start))

    def solve(self, balance: float, penalty: float) -> LinearFit:
        return self.ridge(balance).solve(penalty)

    def minimise(self, choice: object, penalty: float) -> tuple[float, LinearFit]:
        """Return the λ that the user's choice stands for, and the solution with it."""
        answers = self.problem.data.answers
        balance = first_balance(choice, answers, self.weights)
        if choice in _PILOT_BALANCES and isinstance(answers, Comparisons):
            pilot = self.problem.design.scores(self.solve(balance, penalty).coefficients)
            slopes = self.generator.slope(self.link(pilot[:, 0])[0])
            balance = least_variance(answers, slopes, self.weights, choice == "least_variance")
        return balance, self.solve(balance, penalty)


class UncoupledRegressor(Regressor, PublishedEstimator):
    """RA, TT, or the ranker that the paper sets them against."""

    def _problem(
        self, X: Any, answers: Comparisons | OneSided, population: Any, moments: bool = False
    ) -> Problem:
        """Check and encode the data.

        With `moments`, the fit needs only the population's means and covariance, so one pass over
        a large table gives them exactly.
        """
        if not isinstance(answers, OneSided):
            self._expect(Comparisons, answers)._refuse_covariates(type(self).__name__)
            if self.target is not None:
                answers._require_direction()
        answers._refuse_unlearnable()
        rows = self._rows_for(X, answers)
        sample = self._sample(rows, answers, population, moments and rows.width <= WIDEST)
        data = encoded(sample, answers)
        fair: Bools | Moments = sample.fair
        if moments and not sample.is_whole and can_rotate(data.columns, data.features):
            left_out = NO_ROWS if population is None else np.flatnonzero(~np.asarray(population))
            fair = rows.total(partial(moments_of_block, data.encoder), left_out)
        design = design_of(data.columns, data.features, fair)
        return Problem(data, design, Samples.of(data.answers, sample.fair))
