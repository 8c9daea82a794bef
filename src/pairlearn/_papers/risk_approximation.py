"""Xu et al.'s risk approximation."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.special import logit

from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.answers.one_sided import Losers, Winners
from pairlearn._data.targets.quantiles import Atoms, Quantiles
from pairlearn._estimators.base import noting
from pairlearn._estimators.links import Logistic, Straight
from pairlearn._estimators.result import Direct, FitResult
from pairlearn._papers.base import converged, random_folds
from pairlearn._papers.bregman import BUILT_IN, BregmanGenerator, as_generator, bounded_link
from pairlearn._papers.uncoupled import (
    Points,
    Risk,
    UncoupledRegressor,
    chosen_weights,
    err,
    first_balance,
)
from pairlearn._score.ridge import LinearFit
from pairlearn._utils.errors import InputError
from pairlearn._utils.types import Seed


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
    n_features_in_ : int
    feature_names_in_ : array of str
        Only where `X` had column names.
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

    @noting
    def fit(self, X: Any, pairs: Comparisons | Winners | Losers, population: Any = None) -> Self:
        """Learn from the pairs, or from one side of them.

        The rows of `X` are the unlabelled data. If some are there only because they won or lost,
        `population` must be False for those and True for the others.
        """
        target = self._target()
        quantiles, atoms = Quantiles.of(target), Atoms.of(target)
        generator = as_generator(self.generator, *atoms.values[[0, -1]])
        weights, given = chosen_weights(self.weights, atoms, self.grid), self._given_penalty()
        link, start = _link(generator, atoms)
        # The score is fitted in standard deviations of the target, and kept in its units.
        unit = link.spread if isinstance(link, Straight) else 1.0
        with self._threads():
            problem = self._problem(X, pairs, population, generator is BUILT_IN["squared"])
            risk = Risk(problem, generator, link, weights, start)
            if given is None:
                ridge = risk.ridge(first_balance(self.balance, pairs, weights))
                penalty = self._choose(
                    ridge, None, partial(random_folds, problem.design.n_rows)
                ).penalty
            else:
                penalty = given * unit**2
            balance, fit = risk.minimise(self.balance, partial(_solve, risk, penalty))
        score = problem.design.as_score(fit.coefficients)
        if isinstance(link, Straight):
            score = replace(score * unit, intercept=link(score.intercept)[0])
        summary = problem.summary(fit.coefficients) | {
            "penalty": penalty / unit**2 if given is None else given,
            "converged": converged(fit),
            "balance": balance,
            "winner_weight": weights.winner,
            "loser_weight": weights.loser,
            "err": err(Points.everywhere(atoms), weights),
        }
        output = Direct(quantiles, link if isinstance(link, Logistic) else None)
        self._keep(FitResult(problem.encoder, score, output, summary))
        return self


def _link(generator: BregmanGenerator, target: Atoms) -> tuple[Straight | Logistic, float]:
    """Return the link, and the score that it takes to the target's mean."""
    if not 1e-100 < target.spread < 1e100:  # The risk is in the square of the target's unit.
        raise InputError(f"The target's spread is {target.spread:.3g}. Give it in another unit.")
    if np.isinf(generator.domain).all():
        return Straight(target.mean, target.spread), 0.0
    low, high = target.values[[0, -1]].tolist()
    link = bounded_link(generator, low, high, target.mean, target.spread)
    return link, float(logit((target.mean - link.low) / (link.high - link.low)))


def _solve(risk: Risk, penalty: float, balance: float) -> LinearFit:
    design, link = risk.problem.design, risk.link
    if risk.generator is not BUILT_IN["squared"] or design.axes is None:
        return risk.ridge(balance).solve(penalty)
    # θ = (ZᵀZ/n)⁻¹·Zᵀc, where the design has made ZᵀZ diagonal.
    assert isinstance(link, Straight)
    # The design is centred on the population, whose part of c thus moves only the intercept.
    risk_weights = risk.problem.risk_weights
    pull = design.pull_back(risk_weights.pull_of_answers(risk.weights, balance)[:, None])
    pull[-1] += balance - link.centre
    shrink = penalty * (design.scales[0] / link.spread) ** 2 / 2
    diagonal = np.append(design.variances + shrink, 1.0)[:, None]
    return LinearFit(pull / link.spread / diagonal, np.nan, True)
