"""Risk approximation (RA): regression on an estimate of the labelled risk.

Xu, Honda, Niu and Sugiyama (2019), Uncoupled Regression from Pairwise Comparison Data, Section 4.

RA minimises the risk of `bregman.py`, in which winners and losers stand in for labels:

    E[Y·φ′(h)] ≈ w₁·E⁺[φ′(h)] + w₂·E⁻[φ′(h)].             (Eq. 6)

That is exact where Y is a straight line in its own level F(Y). The weights are those of the best
such line, and the bias is at most M·Err, where M bounds |φ′(h)| (Lemma 2):

    Err(w₁, w₂) = E|Y − 2w₁·F(Y) − 2w₂·(1 − F(Y))|.       (Eq. 8)
"""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import logit

from pairlearn._data.answers.comparisons import Comparisons, Losers, Winners
from pairlearn._data.targets.target import Atoms, Quantiles
from pairlearn._estimators.base import fitting
from pairlearn._estimators.result import Direct, FitResult, Logistic
from pairlearn._papers.base import solver_summary
from pairlearn._papers.bregman import (
    BUILT_IN,
    BregmanGenerator,
    Risk,
    Straight,
    UncoupledRegressor,
    Weights,
    as_generator,
    bounded_link,
    first_balance,
)
from pairlearn._score.ridge import LinearFit
from pairlearn._utils import checks
from pairlearn._utils.arrays import Floats, Seed
from pairlearn._utils.errors import InputError


class RiskApproximationRegressor(UncoupledRegressor):
    """Xu et al.'s RA: a linear model that minimises an estimate of the labelled risk.

    The estimate is unbiased for a uniform target. Otherwise its bias is at most proportional to
    Err, which `summary_["err"]` gives in the target's units.

    Parameters
    ----------
    target : Target, array or frozen SciPy distribution, optional
        The distribution of the values. Without it, predictions are percentiles from 0 to 1.
    generator : {"squared", "kl", "poisson"} or BregmanGenerator
        The loss. "squared" is solved in closed form. A generator with a limited domain can leave
        the risk with no minimum, so it gets a logistic link between the target's two ends.
    weights : {"squared", "absolute"} or (float, float)
        (w₁, w₂) of Eq. 6, or the error in which they fit the target best. The paper states the
        absolute error, and its authors' code uses the squared one.
    grid : bool
        Measure that error on the grid of Appendix A.1, which leaves out 1% at each end.
    balance : {"auto", "even", "least_variance", "theorem_1", "winners", "losers"} or float
        λ of Eq. 7. "even" is w₁ + w₂, as in the paper's experiments. "theorem_1" is that theorem
        on a pilot fit, and "least_variance" adds the covariance that it leaves out. "winners" and
        "losers" use that side alone. "auto" is "even", or the one side that was given.
    penalty : float or "auto"
        Adds ½·penalty·‖θ‖² to the risk, for the coefficients θ of the standardised columns.
        "auto" chooses it by the risk on held-out rows.
    random_state : int, RandomState or Generator, optional
        Draws the folds for `penalty="auto"`.
    n_jobs : int, optional
        The number of threads. -1 is one a core, and None is one.
    verbose : bool
        Show the search for a penalty on standard error.

    Attributes
    ----------
    summary_ : dict
        What the fit read, Err, the weights, λ and the penalty.
    feature_importances_ : array of float
        For each column of `X`, its share of how far predictions move when a column is shuffled.
    coef_ : Table
        Each `term`, and as its `estimate` what one of its own units adds to `decision_function`.
    intercept_ : float
        The score where every term of `coef_` is 0.
    n_features_in_ : int
        The number of columns of `X`.
    feature_names_in_ : array of str
        Their names, only where `X` had any.

    Examples
    --------
    >>> import numpy as np
    >>> from pairlearn import Comparisons, RiskApproximationRegressor
    >>> sizes = np.linspace(30, 130, 100)[:, None]
    >>> prices = 2_000 * sizes[:, 0]  # The fit sees only their distribution.
    >>> pairs = Comparisons.simulate(prices, 5_000, random_state=0)
    >>> model = RiskApproximationRegressor(prices).fit(sizes, pairs)
    >>> model.predict([[50], [100]]).round(-4)
    array([100000., 200000.])
    """

    __module__ = "pairlearn"

    def __init__(
        self,
        target: Any = None,
        *,
        generator: str | BregmanGenerator = "squared",
        weights: str | tuple[float, float] = "squared",
        grid: bool = False,
        balance: str | float = "auto",
        penalty: float | str = 0.0,
        random_state: Seed = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.target = target
        self.generator = generator
        self.weights = weights
        self.grid = grid
        self.balance = balance
        self.penalty = penalty
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @fitting
    def fit(self, X: Any, pairs: Comparisons | Winners | Losers, population: Any = None) -> Self:
        """Learn from the pairs, or from one side of them.

        Parameters
        ----------
        X : data frame, array, sparse matrix or Dask collection
            A row for each item that the pairs number. These are also the unlabelled data.
        pairs : Comparisons, Winners or Losers
            The answers, about pairs that were drawn at random.
        population : array of bool, optional
            Which rows are a fair sample of the population. Give it if some are there only because
            they won or lost.

        Returns
        -------
        self
        """
        target, given_penalty = self._target(), self._given_penalty()
        quantiles, atoms = Quantiles.of(target), Atoms.of(target)
        generator = as_generator(self.generator, *atoms.values[[0, -1]])
        weights = chosen_weights(self.weights, atoms, self.grid)
        link, start = link_for(generator, atoms)
        is_squared = generator is BUILT_IN["squared"]
        problem = self._problem(X, pairs, population, moments=is_squared)
        risk = (_SquaredRisk if is_squared else Risk)(problem, generator, link, weights, start)
        # The score is fitted in standard deviations of the target, and kept in its units.
        variance = link.spread**2 if isinstance(link, Straight) else 1.0
        if given_penalty is None:
            ridge = risk.ridge(first_balance(self.balance, pairs, weights))
            strength = self._choose(ridge, None).penalty
            penalty = strength / variance
        else:
            strength, penalty = given_penalty * variance, given_penalty
        balance, fit = risk.minimise(self.balance, strength)
        summary = problem.summary(fit) | solver_summary(fit, penalty)
        summary |= {"balance": balance, "winner_weight": weights.winner}
        summary |= {"loser_weight": weights.loser, "err": err(Points.everywhere(atoms), weights)}
        score = problem.design.as_score(fit.coefficients)
        if isinstance(link, Straight):
            score, output = link.after(score), Direct(quantiles, None)
        else:
            output = Direct(quantiles, link)
        data = problem.data
        self._keep(FitResult(data.encoder, score, output, summary).explained(data.features))
        return self


def link_for(generator: BregmanGenerator, target: Atoms) -> tuple[Straight | Logistic, float]:
    """Return the link from scores to values, and the score that it takes to the target's mean."""
    if not 1e-100 < target.spread < 1e100:  # The risk is in the square of the target's unit.
        raise InputError(f"The target's spread is {target.spread:.3g}. Give it in another unit.")
    if np.isinf(generator.domain).all():
        return Straight(target.mean, target.spread), 0.0
    link = bounded_link(generator, target.values[[0, -1]].tolist(), target.mean, target.spread)
    return link, float(logit((target.mean - link.low) / (link.high - link.low)))


class _SquaredRisk(Risk):
    """The risk for φ(x) = x², whose minimum is θ = (ZᵀZ/n)⁻¹·Zᵀ·pull."""

    link: Straight

    def solve(self, balance: float, penalty: float) -> LinearFit:
        design, link = self.problem.design, self.link
        if design.axes is None:  # It was too large to be turned so that ZᵀZ is diagonal.
            return super().solve(balance, penalty)
        # The design is centred on the population, whose pull thus moves only the intercept.
        pull = design.pull_back(
            self.problem.samples.pull_of_answers(self.weights, balance)[:, None]
        )
        pull[-1] += balance - link.centre
        shrink = penalty * (design.scales[0] / link.spread) ** 2 / 2
        diagonal = np.append(design.variances + shrink, 1.0)[:, None]
        return LinearFit(pull / link.spread / diagonal, np.nan, True)


class Points(NamedTuple):
    """Where Err is measured: values y, their mid-CDF, and the share of the population at each."""

    values: Floats
    levels: Floats
    mass: Floats

    @classmethod
    def everywhere(cls, target: Atoms) -> "Points":
        """Take all the target's values: Eq. 8 on a distribution, and Appendix B.1 on a sample."""
        return cls(target.values, target.mid_levels, target.mass)

    @classmethod
    def on_grid(cls, target: Atoms, n_splits: int = 1_000) -> "Points":
        """Take Appendix A.1's even steps from the 1% to the 99% quantile, weighted by density."""
        low, high = target.smooth_ppf(np.array([0.01, 0.99]))
        if not low < high:
            raise InputError("The target's 1% and 99% quantiles are equal. Set grid=False.")
        values = np.linspace(low, high, n_splits + 1)
        levels = np.interp(values, target.values, target.mid_levels)
        density = np.gradient(levels)
        return cls(values, levels, density / density.sum())


def err(points: Points, weights: Weights) -> float:
    """Return Eq. 8."""
    line = 2 * weights.winner * points.levels + 2 * weights.loser * (1 - points.levels)
    return float(points.mass @ np.abs(points.values - line))


def chosen_weights(choice: Any, target: Atoms, grid: bool = False) -> Weights:
    """Return the user's two weights, or those that minimise the error that they named."""
    if not isinstance(choice, str):
        return Weights(*checks.vector(choice, "weights", 2).tolist())
    error = checks.choice(choice, "weights", ("squared", "absolute"), "or two numbers")
    return best_weights(Points.on_grid(target) if grid else Points.everywhere(target), error)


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


def _deviation(values: Floats, mass: Floats) -> float:
    return float(mass @ np.abs(values - _median(values, mass)))


def _median(values: Floats, mass: Floats) -> float:
    return float(np.quantile(values, 0.5, weights=mass, method="inverted_cdf"))
