"""The default regressor."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr
from sklearn.base import RegressorMixin

from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.answers.labels import KnownLabels
from pairlearn._data.targets.target import as_target
from pairlearn._estimators import diagnosis
from pairlearn._estimators.base import noting, rowwise
from pairlearn._estimators.default import DefaultEstimator
from pairlearn._estimators.fit_data import FitData
from pairlearn._inference.crossfit.ranking import Ranking
from pairlearn._inference.evaluation import assessment
from pairlearn._inference.judges.dawid_skene import WeightedAnswers
from pairlearn._inference.labels import known_values
from pairlearn._inference.learners.blend import Blend
from pairlearn._inference.values.grid_propagation import as_ratings
from pairlearn._inference.values.histogram import Histogram
from pairlearn._inference.values.link import Link
from pairlearn._inference.values.posterior import ValuePosterior, infer
from pairlearn._scorers.score import Score
from pairlearn._utils import checks
from pairlearn._utils.errors import InputError
from pairlearn._utils.progress import progress_display
from pairlearn._utils.types import Bools, Floats, Seed

_LEAST_FACTOR = 1e-3
"""A score that shows no skill becomes tiny but not zero, so that it still orders the items."""


class PairRegressor(RegressorMixin, DefaultEstimator):
    """Predict a value in real units, from comparisons and the bare distribution of the values.

    Parameters
    ----------
    target : Target, array or frozen SciPy distribution, optional
        The distribution of the values among the rows of `X`. Without it, labels give the scale,
        and with neither, predictions are percentiles from 0 to 1.
    model : {"auto", "linear", "trees", "neural", "scores"}
        "trees" boosts from the linear score. "auto" blends these two with a smooth model, as
        answers about held-out items direct. "neural" is a multilayer perceptron, which needs the
        extra `torch`. With "scores", `X` holds another model's scores: see `calibrate`.
    penalty : float or "auto"
        The ridge penalty: 1 over the prior variance of the score. "auto" searches from 0.1.
    n_folds : int or "auto"
        The folds of held-out items. "auto" is 5, or fewer where pairs abound. With 0, for a linear
        model and a given penalty, the fit is judged and calibrated on its own answers.
    flip_probability : float
        The chance that an answer was turned round on purpose, for privacy. The fit allows for it.
    embeddings : str, optional
        The name or folder of a sentence-transformers model, to read free text in place of TF-IDF.
    hidden_layers : list of int or "auto"
        The widths of a network's hidden layers. "auto" is (128, 128), or (256, 128) for over 64
        inputs.
    device : str
        Where a network trains: "cpu", "cuda", "mps" and so on, or "auto" for CUDA if there is any.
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
    judges_ : dict of arrays
        One entry a judge: `judge`, `verdict`, `answers`, `reliability` from −1 to 1, `bias` towards
        the first item, and `agreement`. Answers with no judge are those of the judge "".
    item_estimates_ : dict of arrays
        One entry a row of `X`, from its features and its own answers: `estimate`, the 90% bounds
        `lower` and `upper`, and its number of `answers`. It is not saved in the model file.
        For a Dask collection it has only the compared and labelled rows, named by `row`.
    n_features_in_ : int
    feature_names_in_ : array of str
        Only where `X` had column names.
    """

    item_estimates_: dict[str, Floats]
    _link: Link

    def __init__(
        self,
        target: Any = None,
        *,
        model: str = "auto",
        penalty: float | str = "auto",
        n_folds: int | str = "auto",
        flip_probability: float = 0.0,
        embeddings: str | None = None,
        hidden_layers: Sequence[int] | str = "auto",
        device: Any = "cpu",
        random_state: Seed = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.target = target
        self.model = model
        self.penalty = penalty
        self.n_folds = n_folds
        self.flip_probability = flip_probability
        self.embeddings = embeddings
        self.hidden_layers = hidden_layers
        self.device = device
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @noting
    def fit(self, X: Any, pairs: Comparisons, labels: Any = None) -> Self:
        """Learn from the pairs. Rows of `X` that are in no pair describe the population.

        `labels` has a true value for each row, or NaN; or is a dict by row position. `X` is None
        where there are no features.
        """
        self._fit(X, pairs, labels)
        return self

    def _fit(
        self, X: Any, pairs: Comparisons, labels: Any
    ) -> tuple[FitData, WeightedAnswers, ValuePosterior]:
        pairs = self._expect(Comparisons, pairs)
        pairs._refuse_unlearnable()
        target = None if self.target is None else as_target(self.target)
        known, task = KnownLabels.values(labels, pairs.n_items), Ranking(self._flip)
        with self._threads(), progress_display(self.verbose) as progress:
            data = self._prepare(X, pairs, known)
            look = partial(_look, data.random)
            weighted, blend, posterior = self._hear(data, task, look, progress)
            if known := data.known:
                known_values.warn_if_order_is_reversed(posterior.mean[data.labelled], known.labels)
                implied = known.implied(data.rows, True, checks.generator(self.random_state))
                blend = self._select(data, task, weighted.counts, progress, implied)
                posterior = look(weighted, blend, False)
                posterior = known_values.recalibrated(
                    posterior, weighted, implied, blend.held_out[:, 0]
                )
            progress("Scoring the population", 0.95)
            score, own = _centred(data, blend, posterior.factor)
            spread, scores = np.sqrt(posterior.item_variance), data.all_scores(score, own)
            population = _population(data, score, own, scores, spread)
            link = Link.fit(population, spread, target)
            if known:
                items = data.labelled
                if target is None:
                    moments = posterior.mean[items], posterior.variance[items]
                    link = Link.fit(
                        population, spread, known_values.target_from(known.labels, *moments, link)
                    )
                else:
                    known_values.warn_if_target_is_off(
                        target, known.labels, own[known.rows, 0], link
                    )
                posterior = known_values.held_at_labels(
                    posterior, weighted, items, known.labels, link
                )
            progress("Checking the fit", 0.97)
            summary, found = diagnosis.of_values(
                data, weighted, blend, posterior, link, score, population
            )
            self.item_estimates_ = _estimates(data, weighted, scores, posterior, link)
        self._link, self.judges_, self._diagnostics = link, weighted.table, found
        self._keep(data.encoder, score, summary)
        return data, weighted, posterior

    @rowwise
    def predict(self, X: Any) -> Floats:
        """Return each row's expected value, in the target's units."""
        scores = self.decision_function(X)
        return self._link.mean(scores)

    @rowwise
    def predict_quantiles(self, X: Any, levels: ArrayLike) -> Floats:
        """Return quantiles of each row's value, with shape (rows, levels)."""
        wanted = checks.vector(np.atleast_1d(levels), "levels")
        checks.refuse((wanted <= 0) | (wanted >= 1), wanted, "levels", "Give it between 0 and 1.")
        scores = self.decision_function(X)
        return self._link.quantiles(scores, wanted)

    @rowwise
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

    @rowwise
    def decision_function(self, X: Any) -> Floats:
        """Return the score s. A judge calls the first row larger with chance Φ((s − s′)/√2)."""
        return self._scores(X)[:, 0]

    def score(self, X: Any, pairs: Comparisons) -> float:
        """Return the share of untied pairs that are predicted correctly."""
        table, pairs = self._gathered(X, self._expect(Comparisons, pairs))
        return assessment.order_accuracy(pairs, self.decision_function(table))


def _centred(data: FitData, blend: Blend, factor: float) -> tuple[Score, Floats]:
    """Return the score, centred, and the scores that the sample's rows would get as new rows."""
    factor = max(factor, _LEAST_FACTOR)
    score = blend.score * factor
    scores = score(data.features)
    offset = scores[data.rows].mean()
    scores -= offset
    scores[data.rows] = factor * blend.held_out
    return replace(score, intercept=score.intercept - offset), scores


def _population(
    data: FitData, score: Score, own: Floats, scores: Floats | None, spread: float
) -> Histogram:
    """Return the scores of all rows. `own` are the sample's."""
    if data.sample.is_whole:
        return Histogram(own[:, 0], np.ones(len(own)))
    count = partial(Histogram.of, spread)
    return count(own) + data.survey(score, count) if scores is None else count(scores)


def _look(random: Bools, weighted: WeightedAnswers, blend: Blend, fitted: bool) -> ValuePosterior:
    return infer(weighted, blend.held_out[:, 0], fitted, random)


def _estimates(
    data: FitData,
    weighted: WeightedAnswers,
    scores: Floats | None,
    posterior: ValuePosterior,
    link: Link,
) -> dict[str, Any]:
    def named(estimates: Floats, bounds: Floats) -> dict[str, Any]:
        return {"estimate": estimates, "lower": bounds[:, 0].copy(), "upper": bounds[:, 1].copy()}

    spreads = np.sqrt(posterior.variance)
    known = data.labelled, data.known.labels if data.known else np.empty(0)
    chances = as_ratings(weighted.counts, weighted.flip, posterior.prior, link, *known)
    if chances is None:
        own = named(
            link.mean_given(posterior.mean, spreads), link.interval(posterior.mean, 0.9, spreads)
        )
    else:
        values, below = np.unique(link.values), chances.cumsum(axis=1)[:, :-1, None]
        own = named(chances @ values, values[(below < [0.05, 0.95]).sum(axis=1)])
    if data.known:
        for column in own.values():
            column[data.labelled] = data.known.labels
    if scores is None:
        return data.estimates(own, None)
    return data.estimates(own, named(link.mean(scores[:, 0]), link.interval(scores[:, 0], 0.9)))
