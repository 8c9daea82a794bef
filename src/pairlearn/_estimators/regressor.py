"""The default regressor."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr
from sklearn.base import RegressorMixin

from pairlearn._data import checks
from pairlearn._data.comparisons import Comparisons
from pairlearn._data.target import as_target
from pairlearn._errors import InputError
from pairlearn._estimators.default import DefaultEstimator, Learned
from pairlearn._inference import assessment
from pairlearn._inference.link import Link
from pairlearn._inference.noise import item_share
from pairlearn._inference.ranking import Ranking
from pairlearn._progress import progress_display
from pairlearn._scorers.score import Score
from pairlearn._types import Floats, Seed


class PairRegressor(RegressorMixin, DefaultEstimator):
    """Predict a value in real units, from comparisons and the bare distribution of the values.

    Parameters
    ----------
    target : Target, array or frozen SciPy distribution, optional
        The distribution of the values among the rows of `X`. Without it, predictions are
        percentiles from 0 to 1.
    model : {"auto", "linear", "trees"}
        "trees" boosts from the linear score. "auto" blends these two with a smooth model, as
        answers about held-out items direct.
    random_state : int, RandomState or Generator, optional
        With a number, the same data give the same model again, whatever `n_jobs` is.
    n_jobs : int, optional
        The number of threads. -1 is one a core, and None is one.
    verbose : bool
        Show the fit's progress on standard error.

    Attributes
    ----------
    summary_ : dict
        What the fit read and chose, and how well it predicts answers about held-out items.
    n_features_in_ : int
    feature_names_in_ : array of str
        Only where `X` had column names.
    """

    _link: Link

    def __init__(
        self,
        target: Any = None,
        *,
        model: str = "auto",
        random_state: Seed = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.target = target
        self.model = model
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, pairs: Comparisons) -> Self:
        """Learn from the pairs. Rows of `X` that are in no pair describe the population."""
        pairs = self._expect(Comparisons, pairs)
        pairs._refuse_unlearnable()
        target = None if self.target is None else as_target(self.target)
        with progress_display(self.verbose) as progress:
            learned = self._learn(X, pairs, pairs._tally(), Ranking(), progress)
            progress("Splitting the noise", 0.9)
            held_out = learned.selection.held_out[:, 0]
            share = item_share(learned.tally, held_out)
            score, population = self._population(learned)
            link = Link.fit(population, np.sqrt(share), target)
        summary = learned.summary(
            pairs,
            accuracy=assessment.order_accuracy(pairs[learned.compared], held_out),
            chance=0.5,
            beats=assessment.order_beats_chance(learned.tally, held_out),
        )
        self._link = link
        extras = {"n_ties": int((pairs.outcome == 0.5).sum()), "judge_noise": 1 - share}
        self._keep(learned.encoder, score, summary | extras)
        return self

    def predict(self, X: Any) -> Floats:
        """Return each row's expected value, in the target's units."""
        scores = self.decision_function(X)
        return self._link.mean(scores)

    def predict_quantiles(self, X: Any, levels: ArrayLike) -> Floats:
        """Return quantiles of each row's value, with shape (rows, levels)."""
        wanted = checks.vector(np.atleast_1d(levels), "levels")
        checks.refuse((wanted <= 0) | (wanted >= 1), wanted, "levels", "Give it between 0 and 1.")
        scores = self.decision_function(X)
        return self._link.quantiles(scores, wanted)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Floats:
        """Return bounds that hold each row's value with this probability, with shape (rows, 2).

        They are the central quantiles. Where the target has few distinct values, as ratings do,
        they are the narrowest range of those values that reaches the coverage.
        """
        coverage = checks.fraction(coverage, "coverage", "0.9")
        scores = self.decision_function(X)
        return self._link.interval(scores, coverage)

    def compare(self, X_first: Any, X_second: Any) -> Floats:
        """Return, row by row, the probability that the first item's value is the larger."""
        first, second = self._scores(X_first, "X_first"), self._scores(X_second, "X_second")
        if len(first) != len(second) and 1 not in (len(first), len(second)):
            raise InputError(
                f"X_first has {len(first):,} rows and X_second {len(second):,}. Give both the same "
                "number, or a single row to set against all the others."
            )
        return ndtr((first - second)[:, 0] / (np.sqrt(2) * self._link.spread))

    def decision_function(self, X: Any) -> Floats:
        """Return the score s. A judge calls the first row larger with chance Φ((s − s′)/√2)."""
        return self._scores(X)[:, 0]

    def score(self, X: Any, pairs: Comparisons) -> float:
        """Return the share of untied pairs that are predicted correctly."""
        pairs = self._expect(Comparisons, pairs)
        return assessment.order_accuracy(pairs, self.decision_function(self._table_for(X, pairs)))

    def _population(self, learned: Learned) -> tuple[Score, Floats]:
        """Return the score, centred, and the scores that all the rows would get as new rows."""
        score = learned.selection.score
        scores = self._apply(score, learned.features)[:, 0]
        offset = scores[learned.compared].mean()
        scores -= offset
        scores[learned.compared] = learned.selection.held_out[:, 0]
        return replace(score, intercept=score.intercept - offset), scores
