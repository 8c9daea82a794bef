"""The ranking baseline: a linear RankSVM, and the target's quantile at each row's rank.

Xu, Honda, Niu and Sugiyama (2019), Uncoupled Regression from Pairwise Comparison Data, Section 3.

The ranker r minimises the hinge loss, in place of the count of pairs in the wrong order:

    R(r) = P(r(X⁺) < r(X⁻)).                               (Eq. 3)

If n′ of the n unlabelled rows rank above x, the prediction is

    h(x) = F⁻¹((n − n′)/n).                                (Eq. 4)
"""

from typing import Any, Self

import numpy as np

from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.targets.target import Quantiles
from pairlearn._estimators.base import fitting
from pairlearn._estimators.result import ByRank, FitResult
from pairlearn._papers.base import Ridge, constant, solver_summary
from pairlearn._papers.bregman import UncoupledRegressor
from pairlearn._papers.margins import PairLoss, hinge
from pairlearn._utils.arrays import Bools, Floats, Seed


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
    >>> from pairlearn import Comparisons, RankMatchRegressor
    >>> sizes = np.linspace(30, 130, 100)[:, None]
    >>> prices = 2_000 * sizes[:, 0]  # The fit sees only their distribution.
    >>> pairs = Comparisons.simulate(prices, 5_000, random_state=0)
    >>> model = RankMatchRegressor(prices, penalty=0.01).fit(sizes, pairs)
    >>> model.predict([[50], [100]]).round(-4)
    array([100000., 200000.])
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

    @fitting
    def fit(self, X: Any, pairs: Comparisons, population: Any = None) -> Self:
        """Learn from the pairs.

        Parameters
        ----------
        X : data frame, array, sparse matrix or Dask collection
            A row for each item that the pairs number. New rows are ranked among these.
        pairs : Comparisons
            The answers.
        population : array of bool, optional
            Which of the rows to rank new ones among. By default it is all of them.

        Returns
        -------
        self
        """
        quantiles, penalty = Quantiles.of(self._target()), self._given_penalty()
        problem = self._problem(X, self._expect(Comparisons, pairs), population)
        compared, counts = problem.data.counts.summing_to(1).compact()
        design = problem.design.of_rows(compared)

        def risk(rows: Bools) -> DifferenceLoss:
            return DifferenceLoss(hinge, counts.within(rows))

        ridge = Ridge(design, risk, problem.samples.n_answers, constant(design))
        choice = self._choose(ridge, penalty, counts)
        fit = ridge.solve(choice.penalty, choice.start)
        scores = problem.design.scores(fit.coefficients)[problem.data.sample.fair, 0]
        score, output = design.as_score(fit.coefficients), ByRank(quantiles, *_ranks(scores))
        summary = problem.summary(fit) | solver_summary(fit, choice.penalty)
        data = problem.data
        self._keep(FitResult(data.encoder, score, output, summary).explained(data.features))
        return self


class DifferenceLoss(PairLoss):
    """Σ ℓ(winner's score − loser's). With the hinge, this is RankSVM's."""

    def _evaluate(self, scores: Floats) -> tuple[float, Floats, Floats]:
        counts = self._counts
        value, slope, bend = self._sum(scores[counts.first] - scores[counts.second])
        return value, counts.per_item(slope, -slope), counts.per_item(bend, bend)


def _ranks(scores: Floats, n_kept: int = 2_000) -> tuple[Floats, Floats]:
    """Return a grid of scores, and the share of rows below each. Equal rows count half.

    A model holds no row, so it keeps `n_kept` quantiles, and the level of any large run of ties.
    """
    ordered = np.sort(scores)
    # Equal rows can get scores that differ in the last digits.
    starts = np.flatnonzero(np.diff(ordered, prepend=-np.inf) > 1e-10 * np.abs(ordered).max())
    ends = np.append(starts[1:], len(ordered))
    levels = (starts + ends) / (2 * len(ordered))
    of_ties = levels[ends - starts > max(1, len(ordered) / n_kept)]
    kept = np.union1d(np.linspace(levels[0], levels[-1], n_kept), of_ties)
    return np.interp(kept, levels, ordered[starts]), kept
