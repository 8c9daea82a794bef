"""The default regressor, which learns values from comparisons. `_values` has its statistics."""

import re
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from os import PathLike
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.answers.labels import FEWEST_LABELS, KnownLabels
from pairlearn._data.answers.pairs import as_judges
from pairlearn._data.tables.rows import Rows
from pairlearn._data.tables.table import Table
from pairlearn._data.targets.groups import Groups, as_targets
from pairlearn._estimators.base import Fitted, Regressor, fitting, is_auto, rowwise
from pairlearn._estimators.default import DefaultEstimator, Fit, fit_default
from pairlearn._estimators.result import FitResult
from pairlearn._judges.answer_model import SOUND
from pairlearn._score.comparison_task import ComparisonTask
from pairlearn._utils import checks
from pairlearn._utils.arrays import Bools, Floats, Ints, Seed, midpoints
from pairlearn._utils.errors import InputError, PairsError, count
from pairlearn._values.link import Link
from pairlearn._values.picks import Picks
from pairlearn._values.posterior import ValuePosterior

_NO_NAME = re.compile(r"(?i)(value|label|target|truth|column_?\d+)s?|[\W\d_]*")
"""Names of columns that don't say what the values are."""


class PairRegressor(Regressor, DefaultEstimator):
    """Predict a value in real units, from comparisons and the bare distribution of the values.

    Parameters
    ----------
    target : Target, array or frozen SciPy distribution, or a dict of them, optional
        The distribution of the values among the rows of `X`. Without it, labels give the scale,
        and with neither, predictions are percentiles from 0 to 1.
    target_by : str, optional
        A column of `X`. `target` is then a dict, with a distribution for each of its values.
    judge_validity : float or "auto"
        The correlation between what the judges agree on and the truth. "auto" measures it from 20
        labels or more, and else takes it to be 1. A number from 0 to 1 is assumed: predictions,
        bounds and stated errors follow it.
    trust : str or list of str, optional
        The judges whom the model is for. It learns from all the answers, corrects that by theirs,
        and is checked against theirs alone. For answers from `read_pairs`, a name may also be a
        file's stem, or "people" for those of a study. Their pairs must be a random sample of all.
    model : {"auto", "linear", "trees", "neural", "scores"}
        "trees" boosts from the linear score. "auto" blends these two with a smooth model, as
        answers about held-out items direct. "neural" is a multilayer perceptron, which needs the
        extra `torch`. With "scores", `X` holds another model's scores: see `calibrate`.
    penalty : float or "auto"
        The ridge penalty: 1 over the prior variance of the score. "auto" searches from 0.1.
    n_folds : int or "auto"
        The folds of held-out items. "auto" is 5, or fewer where pairs abound. With 0, for a linear
        model and a given penalty, the fit is judged and calibrated on its own answers.
    weigh_judges : bool or "auto"
        Whether to count careless judges less, and turn reversed ones round. "auto" does so unless
        the judges differ in taste.
    flip_probability : float
        The chance that an answer was turned round on purpose, for privacy. The fit allows for it.
    embeddings : str, optional
        The name or folder of a sentence-transformers model, whose embedding of a free text is
        used beside its words and its style.
    image_embeddings : str, optional
        The name or folder of a vision model. A column of paths to image files is then read as
        photos.
    hidden_layers : list of int or "auto"
        The widths of a network's hidden layers. "auto" is (128, 128), or (256, 128) for over 64
        inputs.
    device : str
        Where a network trains and pretrained models run: "cpu", "cuda", "mps" and so on, or "auto"
        for CUDA if there is any.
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
    judges_ : Table
        One entry a judge: `judge`, `verdict`, `answers`, `reliability` from −1 to 1, `bias` towards
        the first item, and `agreement`. Answers with no judge are those of the judge "". Where the
        verdict is "unsure", the reliability is NaN.
    item_estimates_ : Table
        One entry a row of `X`, from its features and its own answers: `estimate`, the 90% bounds
        `lower` and `upper`, and its number of `answers`. It is not saved in the model file.
        For a Dask collection it has only the compared and labelled rows, named by `row`.
    effects_ : Table
        Only where the answers had covariates. One entry each: `term`, `estimate`, `se`, and the 95%
        bounds `lower` and `upper`. An effect of 1 says that a unit of the covariate sways a judge
        as much as a lead of one standard deviation in the value's normal score.
    feature_importances_ : array of float
        For each column of `X`, its share of how far predictions move when a column is shuffled.
    coef_ : Table
        With `model="linear"`: each `term`, and as its `estimate` what one of the column's own
        units adds to `decision_function`.
    intercept_ : float
        The score where every term of `coef_` is 0.
    n_features_in_ : int
        The number of columns of `X`.
    feature_names_in_ : array of str
        Their names, only where `X` had any.

    Examples
    --------
    >>> import numpy as np
    >>> from pairlearn import Comparisons, PairRegressor
    >>> sizes = np.linspace(30, 130, 100)[:, None]
    >>> prices = 2_000 * sizes[:, 0]  # The fit sees only their distribution.
    >>> pairs = Comparisons.simulate(prices, 500, random_state=0)
    >>> model = PairRegressor(prices, model="linear", random_state=0).fit(sizes, pairs)
    >>> model.predict([[50], [100]]).round(-4)
    array([100000., 200000.])
    >>> model.predict_interval([[50], [100]]).shape
    (2, 2)
    """

    __module__ = "pairlearn"
    _result: FitResult[Link]
    effects_: Fitted[Table] = Fitted(lambda result: result.effects)

    def __init__(
        self,
        target: Any = None,
        *,
        target_by: str | int | None = None,
        judge_validity: float | str = "auto",
        trust: str | Sequence[str] | None = None,
        model: str = "auto",
        penalty: float | str = "auto",
        n_folds: int | str = "auto",
        weigh_judges: bool | str = "auto",
        flip_probability: float = 0.0,
        embeddings: str | PathLike[str] | None = None,
        image_embeddings: str | PathLike[str] | None = None,
        hidden_layers: Sequence[int] | str = "auto",
        device: Any = "cpu",
        random_state: Seed = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.target = target
        self.target_by = target_by
        self.judge_validity = judge_validity
        self.trust = trust
        self.model = model
        self.penalty = penalty
        self.n_folds = n_folds
        self.weigh_judges = weigh_judges
        self.flip_probability = flip_probability
        self.embeddings = embeddings
        self.image_embeddings = image_embeddings
        self.hidden_layers = hidden_layers
        self.device = device
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @fitting
    def fit(
        self, X: Any, pairs: Comparisons, labels: Any = None, sample_weight: Any = None
    ) -> Self:
        """Learn from the pairs. Rows of `X` that are in no pair describe the population.

        Parameters
        ----------
        X : data frame, array, sparse matrix, Dask collection or None
            A row for each item that the pairs number. None means that there are no features.
        pairs : Comparisons
            The answers.
        labels : array of shape (n_rows,) or dict, optional
            A true value or NaN for each row, or true values by row position. 20 or more random
            ones check the judges, and correct them.
        sample_weight : array of shape (n_rows,) or str, optional
            How many of the population each row stands for, or the name of a column that says so.
            That column is no feature.

        Returns
        -------
        self
        """
        self._fit(X, pairs, labels, sample_weight)
        return self

    @rowwise
    def predict_quantiles(self, X: Any, levels: ArrayLike) -> Floats:
        """Predict quantiles of each row's value.

        Parameters
        ----------
        X : data frame, array, sparse matrix, Dask collection, dict or list of dicts
            Rows with the columns that the fit had. A dict is one row.
        levels : float or array of float
            Each between 0 and 1.

        Returns
        -------
        ndarray of shape (n_rows, n_levels)
        """
        wanted = checks.vector(np.atleast_1d(levels), "levels")
        checks.refuse((wanted <= 0) | (wanted >= 1), wanted, "levels", "Give it between 0 and 1.")
        scores = self._scores(X)
        return self._result.quantiles(scores, wanted)

    @rowwise
    def predict_interval(self, X: Any, coverage: float = 0.9) -> Floats:
        """Predict bounds that hold each row's value with some probability.

        They are the central quantiles. Where the target has few distinct values, as ratings do,
        they are the narrowest range of those values that reaches the coverage or, once labels have
        checked the model, that comes nearest to it.

        Parameters
        ----------
        X : data frame, array, sparse matrix, Dask collection, dict or list of dicts
            Rows with the columns that the fit had. A dict is one row.
        coverage : float
            That probability, between 0 and 1.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            The lower bound and the upper.
        """
        coverage = checks.fraction(coverage, "coverage", "0.9")
        scores = self._scores(X)
        return self._result.interval(scores, coverage)

    def compare(self, X_first: Any, X_second: Any, judged: bool = False) -> Floats:
        """Return, row by row, the probability that the first item's value is the larger.

        Parameters
        ----------
        X_first, X_second : data frame, array, sparse matrix, dict or list of dicts
            As many rows each, or a single row to set against all the others.
        judged : bool
            Return the chance that a judge picks the first instead, with a tie as half a pick. It
            allows for the judges' noise, carelessness and shared mistakes.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        if not checks.flag(judged, "judged"):
            return self._chance_of_larger(*self._both_scores(X_first, X_second))
        check_is_fitted(self)
        result, picks, twin = self._result, self._picks(), copy(self)
        # The judges' score goes first, as one more output, so that the rows are read only once.
        width = len(result.score.intercept)
        both = picks.score @ np.eye(1, width + 1) + result.score @ np.eye(width, width + 1, 1)
        twin._result = replace(result, score=both)
        first, second = twin._both_scores(X_first, X_second)
        gaps = first[:, 0] - second[:, 0]
        if result.groups and not picks.across_groups:
            larger = self._chance_of_larger(first[:, 1:], second[:, 1:])
            by_targets = picks.gaps_for(larger, result.output.spread)
            gaps = np.where(first[:, -1] == second[:, -1], gaps, by_targets)
        return picks.chance(gaps)

    def _both_scores(self, X_first: Any, X_second: Any) -> tuple[Floats, Floats]:
        first, second = self._scores(X_first, "X_first"), self._scores(X_second, "X_second")
        if len(first) != len(second) and 1 not in (len(first), len(second)):
            raise InputError(
                f"X_first has {len(first):,} rows and X_second {len(second):,}. Give both the same "
                "number, or a single row to set against all the others."
            )
        return first, second

    def _chance_of_larger(self, first: Floats, second: Floats) -> Floats:
        if self._result.groups:
            return self._compare_quantiles(first, second)
        spreads = self._result.output.spreads
        scale = np.hypot(spreads(first), spreads(second))
        return SOUND.chance(first[:, 0] - second[:, 0], scale=scale)

    def _picks(self) -> Picks:
        """Return how judges pick. Before format 7 a file has their score only if it is its own."""
        result = self._result
        if result.picks:
            return result.picks
        if result.summary.get("judge_validity") not in (None, 1):
            raise InputError(
                "This model is from an earlier release, which kept only the corrected score and "
                "not the judges' own. For judged=True, fit it again."
            )
        score = result.score @ np.eye(len(result.score.intercept), 1)
        return Picks(score, across_groups=result.summary.get("n_groups", 1) == 1)

    def _fit(
        self,
        X: Any,
        pairs: Comparisons,
        labels: Any,
        sample_weight: Any = None,
        whole: bool = False,
        clusters: Ints | None = None,
    ) -> Fit[ValuePosterior]:
        """Fit, and return the posterior too, which `analyze` and `audit` need."""
        pairs = self._expect(Comparisons, pairs)
        pairs._refuse_unlearnable()
        target = None if isinstance(self.target, Mapping) else self._target()
        validity, trusted = self._given_validity(), self._trusted(pairs)
        known, task = KnownLabels.of(labels, pairs, True), ComparisonTask(self._flip)
        n_labels = len(known.rows) if known else 0
        # With enough labels the fit follows them, whichever way the answers run.
        if (self.target is not None or n_labels) and n_labels < FEWEST_LABELS:
            pairs._require_direction(known)
        with self._prepared(X, pairs, known, sample_weight, whole) as (data, options):
            target = data.groups.pooled(data.weights) if data.groups else target
            options = replace(
                options, target=target, validity=validity, clusters=clusters, trusted=trusted
            )
            fit = fit_default(data, task, options)
        result = replace(fit.result, value_name=value_name(self.target, labels))
        return self._keep_fit(replace(fit, result=result))

    def _groups(self, rows: Rows, weights: Floats | None) -> Groups | None:
        targets = as_targets(self.target, self.target_by)
        return None if targets is None else Groups.of(rows, self.target_by, targets, weights)

    def _trusted(self, pairs: Comparisons, fewest: int = 20) -> Bools | None:
        """Mark the trusted answers, unless the others have nothing to add."""
        if not (names := as_judges(self.trust)):
            return None
        trusted, telling = pairs._given_by(names), (pairs.outcome != 0.5) & (pairs.weight > 0)
        if not pairs.weight[~trusted].any():
            return None
        if (n_answers := int(telling[trusted].sum())) < fewest:
            raise PairsError(
                f"The trusted judges gave {count(n_answers, 'untied answer')}, and a check needs "
                f"{fewest} or more. Add some, or trust all the judges."
            )
        if not telling[~trusted].any():
            raise PairsError("The other judges gave only ties. Leave their answers out.")
        return trusted

    def _given_validity(self) -> float | None:
        """Return the validity, or None for "auto"."""
        if is_auto(self.judge_validity, "judge_validity", "or a number from 0 to 1"):
            return None
        return checks.number(self.judge_validity, "judge_validity", 0, 1)

    def _compare_quantiles(self, first: Floats, second: Floats, n_levels: int = 48) -> Floats:
        """Compare in the target's units, since scores of two groups say nothing of each other."""
        levels = midpoints(n_levels)
        of_first, of_second = (self._result.quantiles(scores, levels) for scores in (first, second))
        signs = [np.sign(of_first - quantile[:, None]).mean(axis=1) for quantile in of_second.T]
        return (1 + np.mean(signs, axis=0)) / 2


def value_name(*sources: object) -> str | None:
    """Return the first name that says what the values are, of some targets, labels or names."""
    for name in map(_column_of, sources):
        if isinstance(name, str) and not _NO_NAME.fullmatch(name):
            return name
    return None


def _column_of(source: Any) -> object:
    if hasattr(type(source), "_column"):  # A target, or labels that were read from a file
        return source._column
    if isinstance(source, Mapping):  # A target for each group
        return _column_of(next(iter(source.values()), None))
    column = nw.from_native(source, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(column, nw.DataFrame):
        return column.columns[0]
    return column.name if isinstance(column, nw.Series) else source
