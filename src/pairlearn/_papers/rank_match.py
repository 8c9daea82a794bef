"""Xu et al.'s ranking baseline."""

from typing import Any, Self

import numpy as np

from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.targets.quantiles import Quantiles
from pairlearn._estimators.base import noting
from pairlearn._estimators.result import ByRank, FitResult
from pairlearn._papers.base import N_FOLDS, Ridge, constant, converged
from pairlearn._papers.margins import DifferenceLoss, hinge
from pairlearn._papers.uncoupled import UncoupledRegressor
from pairlearn._score.cross_fit import assign_folds
from pairlearn._utils.types import Floats, Seed

_N_RANKS = 2_000


class RankMatchRegressor(UncoupledRegressor):
    """Xu et al.'s baseline: a linear RankSVM, and the target's quantile at each row's rank (Eq. 4).

    Predictions spread as widely as the target does, which is too wide where there is noise.

    Parameters
    ----------
    target : Target, array or frozen SciPy distribution, optional
        The distribution of the values. Without it, predictions are percentiles from 0 to 1.
    penalty : float or "auto"
        Adds ½·penalty·‖θ‖² to the mean hinge loss, for the coefficients θ of the standardised
        columns. An SVM's C is 1/(penalty·pairs). "auto" chooses it on held-out items.
    random_state : int, RandomState or Generator, optional
        Draws the folds for `penalty="auto"`.
    n_jobs : int, optional
        The number of threads. -1 is one a core, and None is one.
    verbose : bool
        Show the search for a penalty on standard error.

    Attributes
    ----------
    summary_ : dict
        What the fit read, and the penalty.
    n_features_in_ : int
    feature_names_in_ : array of str
        Only where `X` had column names.
    """

    __module__ = "pairlearn"

    def __init__(
        self,
        target: Any = None,
        *,
        penalty: float | str = "auto",
        random_state: Seed = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.target = target
        self.penalty = penalty
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @noting
    def fit(self, X: Any, pairs: Comparisons, population: Any = None) -> Self:
        """Learn from the pairs. New rows are ranked among those of `X`.

        `population`, True or False for each row, narrows that to some of them.
        """
        pairs = self._expect(Comparisons, pairs)
        quantiles, given = Quantiles.of(self._target()), self._given_penalty()
        with self._threads():
            problem = self._problem(X, pairs, population)
            assert isinstance(problem.answers, Comparisons)
            compared, counts = problem.answers._counts().summing_to(1).compact()
            design = problem.design.of_rows(compared)
            ridge = Ridge(
                design,
                lambda rows: DifferenceLoss(hinge, counts.within(rows)),
                problem.risk_weights.n_answers,
                constant(design),
            )
            choice = self._choose(ridge, given, lambda rng: assign_folds(counts, N_FOLDS, rng))
            fit = ridge.solve(choice.penalty, choice.start)
            scores = problem.design.scores(fit.coefficients)[problem.risk_weights.population > 0, 0]
        summary = {"penalty": choice.penalty, "converged": converged(fit)}
        summary = problem.summary(fit.coefficients) | summary
        output = ByRank(quantiles, *_ranks(scores))
        self._keep(FitResult(problem.encoder, design.as_score(fit.coefficients), output, summary))
        return self


def _ranks(scores: Floats) -> tuple[Floats, Floats]:
    """Return a grid of scores, and the share of rows below each. Equal rows count half."""
    ordered = np.sort(scores)
    # Equal rows can get scores that differ in the last digits.
    starts = np.flatnonzero(np.diff(ordered, prepend=-np.inf) > 1e-10 * np.abs(ordered).max())
    ends = np.append(starts[1:], len(ordered))
    levels = (starts + ends) / (2 * len(ordered))
    wanted = np.linspace(levels[0], levels[-1], _N_RANKS)
    # Large groups of equal rows keep their own level. Other rows are kept only as quantiles.
    wanted = np.union1d(wanted, levels[ends - starts > max(1, len(ordered) / _N_RANKS)])
    return np.interp(wanted, levels, ordered[starts]), wanted
