"""Xu et al.'s target transformation."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.special import ndtr

from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.answers.one_sided import Losers, Winners
from pairlearn._data.targets.quantiles import Atoms, Quantiles
from pairlearn._estimators.base import noting
from pairlearn._estimators.links import Curve, Link, Logistic, Straight
from pairlearn._estimators.result import ByLevel, FitResult
from pairlearn._papers.base import converged
from pairlearn._papers.bregman import BregmanGenerator, as_generator, bounded_link
from pairlearn._papers.uncoupled import UNIFORM, Problem, Risk, UncoupledRegressor
from pairlearn._utils import checks
from pairlearn._utils.types import Seed

_PRIOR_VARIANCE = 4.0
"""Of the score. A perfect one has the logistic distribution's 3.3."""
_KNOTS = ndtr(np.linspace(-5, 5, 81))


class TargetTransformRegressor(UncoupledRegressor):
    """Xu et al.'s TT: a linear model of each row's level F(y), which pairs estimate with no bias.

    A sample's F is drawn straight between its values, so predictions may fall between them.

    Parameters
    ----------
    target : Target, array or frozen SciPy distribution, optional
        The distribution F of the values. Without it, predictions are percentiles from 0 to 1.
    form : {"logistic", "exact"}
        "logistic" is Appendix A.1's and the experiments': for a linear h, the level is σ(h) and
        the prediction F⁻¹(σ(h)). "exact" is Eq. 9: the level is F(h), and the prediction is h,
        held to the target's range.
    generator : {"squared", "kl", "poisson"} or BregmanGenerator
        The loss on levels. Its domain must hold 0 to 1.
    balance : {"auto", "even", "least_variance", "theorem_1", "winners", "losers"} or float
        λ, as in `RiskApproximationRegressor`. Here "even" is ½, "winners" 0 and "losers" 1.
    penalty : float or "auto"
        Adds ½·penalty·‖θ‖² to the risk, for the coefficients θ of the standardised columns. In
        the exact form θ is in standard deviations of the target. The paper has 0, which is
        unstable on few pairs. "auto" falls in proportion to the number of answers.
    n_jobs : int, optional
        The number of threads. -1 is one a core, and None is one.
    random_state, verbose
        Taken as by the other estimators. This fit draws nothing, and is one short step.

    Attributes
    ----------
    summary_ : dict
        What the fit read, λ and the penalty.
    n_features_in_ : int
    feature_names_in_ : array of str
        Only where `X` had column names.
    """

    __module__ = "pairlearn"

    def __init__(
        self,
        target: Any = None,
        *,
        form: str = "logistic",
        generator: str | BregmanGenerator = "squared",
        balance: str | float = "auto",
        penalty: float | str = "auto",
        random_state: Seed = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.target = target
        self.form = form
        self.generator = generator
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
        exact = checks.choice(self.form, "form", ("logistic", "exact")) == "exact"
        quantiles = Quantiles.of(self._target())
        generator, penalty = as_generator(self.generator, 0, 1), self._given_penalty()
        atoms = quantiles.atoms()
        units = Straight(float(atoms.smooth_ppf(np.array(0.5))), atoms.spread)
        bounds = bounded_link(generator, 0, 1, 0.5, np.sqrt(1 / 12))
        link: Link = _distribution_function(atoms, units, bounds) if exact else bounds
        with self._threads():
            problem = self._problem(X, pairs, population)
            risk = Risk(problem, generator, link, UNIFORM, 0.0)
            strength = _steadying_penalty(problem, generator) if penalty is None else penalty
            balance, fit = risk.minimise(self.balance, lambda at: risk.ridge(at).solve(strength))
        score = problem.design.as_score(fit.coefficients)
        if exact:
            score = replace(score * units.spread, intercept=units(score.intercept)[0])
        summary = {"penalty": strength, "converged": converged(fit), "balance": balance}
        summary = problem.summary(fit.coefficients) | summary
        output = ByLevel(quantiles, None if exact else bounds)
        self._keep(FitResult(problem.encoder, score, output, summary))
        return self


def _distribution_function(target: Atoms, units: Straight, bounds: Logistic) -> Curve:
    """Return F through few enough points that a sample's chance gaps leave no local minima."""
    scores = np.unique((target.smooth_ppf(_KNOTS) - units.centre) / units.spread)
    levels = np.interp(units(scores)[0], target.values, target.mid_levels)
    return Curve(scores, np.clip(levels, bounds.low, bounds.high))


def _steadying_penalty(problem: Problem, generator: BregmanGenerator) -> float:
    """Return the penalty that amounts to a normal prior on the scores.

    On few pairs, the winners' mean can lie beyond what any levels would give. The risk then falls
    for ever as θ grows, and predictions go to the target's two ends. Near its minimum, the squared
    risk times 4·answers behaves as a negative log-likelihood, which sets the scale of a prior.
    """
    likelihood = (
        4 * problem.risk_weights.n_answers * 2 / float(generator.curvature(np.array([0.5]))[0])
    )
    total_variance = float(problem.design.scales[0]) ** -2
    return total_variance / (_PRIOR_VARIANCE * likelihood)
