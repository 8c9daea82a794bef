"""Target transformation (TT): regression on each row's level F(y).

Xu, Honda, Niu and Sugiyama (2019), Uncoupled Regression from Pairwise Comparison Data, Section 5.

For the Bregman divergence d of a generator φ, TT minimises

    R(h) = E[d(F(Y), F(h(X)))].                            (Eq. 9)

F(Y) is uniform, so the estimate of `bregman.py` with (w₁, w₂) = (½, 0) has no bias. The experiments
put σ(h) in place of F(h), and predict F⁻¹(σ(h)) (Appendix A.1).
"""

from typing import Any, Self

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.special import ndtr

from pairlearn._data.answers.comparisons import Comparisons, Losers, Winners
from pairlearn._data.targets.target import Atoms, Quantiles
from pairlearn._estimators.base import fitting
from pairlearn._estimators.result import ByLevel, FitResult, Logistic
from pairlearn._papers.base import solver_summary
from pairlearn._papers.bregman import (
    BregmanGenerator,
    Link,
    Problem,
    Risk,
    Straight,
    UncoupledRegressor,
    Weights,
    as_generator,
    bounded_link,
)
from pairlearn._utils import checks
from pairlearn._utils.arrays import Floats, Seed

UNIFORM = Weights(0.5, 0.0)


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
    random_state : int, RandomState or Generator, optional
        Taken as by the other estimators. This fit draws nothing.
    n_jobs : int, optional
        The number of threads. -1 is one a core, and None is one.
    verbose : bool
        Taken as by the other estimators. This fit is one short step, and shows nothing.

    Attributes
    ----------
    summary_ : dict
        What the fit read, λ and the penalty.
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
    >>> from pairlearn import Comparisons, TargetTransformRegressor
    >>> sizes = np.linspace(30, 130, 100)[:, None]
    >>> prices = 2_000 * sizes[:, 0]  # The fit sees only their distribution.
    >>> pairs = Comparisons.simulate(prices, 5_000, random_state=0)
    >>> model = TargetTransformRegressor(prices, form="exact").fit(sizes, pairs)
    >>> model.predict([[50], [100]]).round(-4)
    array([100000., 200000.])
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
        exact = checks.choice(self.form, "form", ("logistic", "exact")) == "exact"
        quantiles = Quantiles.of(self._target())
        generator, penalty = as_generator(self.generator, 0, 1), self._given_penalty()
        atoms, bounds = quantiles.atoms(), level_link(generator)
        units = Straight(float(atoms.smooth_ppf(np.array(0.5))), atoms.spread)
        link: Link = _distribution_function(atoms, units, bounds) if exact else bounds
        problem = self._problem(X, pairs, population)
        if penalty is None:
            penalty = _steadying_penalty(problem, generator)
        balance, fit = Risk(problem, generator, link, UNIFORM).minimise(self.balance, penalty)
        summary = problem.summary(fit) | solver_summary(fit, penalty) | {"balance": balance}
        score = problem.design.as_score(fit.coefficients)
        if exact:
            score, output = units.after(score), ByLevel(quantiles, None)
        else:
            output = ByLevel(quantiles, bounds)
        data = problem.data
        self._keep(FitResult(data.encoder, score, output, summary).explained(data.features))
        return self


def level_link(generator: BregmanGenerator) -> Logistic:
    """Return σ, kept as far from 0 and 1 as the generator needs."""
    return bounded_link(generator, (0, 1), 0.5, np.sqrt(1 / 12))


def rising_curve(scores: Floats, levels: Floats) -> Link:
    """Return a smooth link through these points, which is level beyond them."""
    curve = PchipInterpolator(scores, levels)

    def link(at: Floats) -> tuple[Floats, Floats]:
        inside = np.clip(at, scores[0], scores[-1])
        return curve(inside), np.where(inside == at, curve(inside, 1), 0.0)

    return link


def _distribution_function(
    target: Atoms, units: Straight, bounds: Logistic, n_knots: int = 81
) -> Link:
    """Return F, through so few knots that a sample's chance gaps leave no local minima."""
    values = target.smooth_ppf(ndtr(np.linspace(-5, 5, n_knots)))
    scores = np.unique((values - units.centre) / units.spread)
    levels = np.interp(units(scores)[0], target.values, target.mid_levels)
    return rising_curve(scores, np.clip(levels, bounds.low, bounds.high))


def _steadying_penalty(
    problem: Problem, generator: BregmanGenerator, prior_variance: float = 4.0
) -> float:
    """Return the penalty that amounts to a normal prior on the scores.

    On few pairs, the winners' mean can lie beyond what any levels would give. The risk then falls
    for ever as θ grows, and predictions go to the target's two ends. Near its minimum, the squared
    risk times 4·answers behaves as a negative log-likelihood, which sets the scale of a prior. Its
    variance is a little over that of a perfect score, the logistic distribution's 3.3.
    """
    as_squared = 2 / float(generator.curvature(np.array([0.5]))[0])
    likelihood = 4 * problem.samples.n_answers * as_squared
    total_variance = float(problem.design.scales[0]) ** -2
    return total_variance / (prior_variance * likelihood)
