"""What all estimators share, then all regressors, then all classifiers.

A fit leaves one frozen `FitResult`, as `_result`. Every fitted attribute and every prediction
reads that, and a pickle holds it as the bytes of a model file.
"""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from copy import copy
from dataclasses import replace
from functools import wraps
from importlib import import_module
from inspect import signature
from numbers import Integral
from os import PathLike, fspath
from typing import Any, Generic, Self, TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from pairlearn._classes.naming import Classes, as_names, match_names, with_spare_names
from pairlearn._data.answers.comparisons import Comparisons, OneSided
from pairlearn._data.answers.labels import unified
from pairlearn._data.answers.pairs import Answers, Pairs, as_judges
from pairlearn._data.answers.similarities import Similarities
from pairlearn._data.dask_collections import as_rows, is_dask, lazily
from pairlearn._data.tables.cells import FEW_CELLS
from pairlearn._data.tables.contacts import aliased
from pairlearn._data.tables.rows import Rows
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._data.tables.table import Table
from pairlearn._data.targets.target import Target, as_target
from pairlearn._estimators.coefficients import coefficients, importance_shares, intercept
from pairlearn._estimators.model_file.archive import reading
from pairlearn._estimators.model_file.manifest import read_model, write_model
from pairlearn._estimators.old_pickles import upgrade_estimator
from pairlearn._estimators.result import FitResult, renamed
from pairlearn._score.assessment import match_accuracy, order_accuracy
from pairlearn._score.fit_data import Sample
from pairlearn._utils import checks
from pairlearn._utils.arrays import Floats, Names, Seed, Singles
from pairlearn._utils.errors import InputError, PairsError
from pairlearn._utils.forks import fork_safe, polars_hangs
from pairlearn._utils.threads import count_threads, using
from pairlearn._utils.warnings import recording

_T = TypeVar("_T")
_Pairs = TypeVar("_Pairs", bound=Pairs)
_Method = TypeVar("_Method", bound=Callable[..., Any])
_LINEAR_ONLY = "It needs a fit with features, and model='linear'."
_BLANK = object()
"""Stands for one row, to learn the type and the width of a method's result."""


class Fitted(Generic[_T]):
    """A public attribute that reads the fit's result. It is missing where that gives None."""

    def __init__(self, read: Callable[[FitResult[Any]], _T | None], why_not: str = "") -> None:
        self._read, self._why_not = read, why_not and f". {why_not}"

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, model: Any, owner: type) -> _T:
        if not hasattr(model, "_result") or (value := self._read(model._result)) is None:
            missing = f"{owner.__name__!r} object has no attribute {self._name!r}"
            raise AttributeError(missing + self._why_not)
        return value


def fitting(fit: _Method) -> _Method:
    """Mark a public class's method that fits, which then keeps to `n_jobs` and stores its warnings.

    In a forked process, where Polars would hang, it runs in a fresh interpreter.
    """

    @wraps(fit)
    def marked(self: "Estimator", *arguments: Any, **options: Any) -> Any:
        if polars_hangs():
            self.__setstate__(_fit_apart(self, fit.__qualname__, arguments, options))
            return self
        with self._threads(), recording() as messages:
            fit(self, *arguments, **options)
        codes = frozenset(messages.codes)
        self._result = replace(self._result, warnings=list(messages), warning_codes=codes)
        return self

    return cast(_Method, marked)


def rowwise(predict: _Method) -> _Method:
    """Mark a method that predicts, which then returns a lazy result for a Dask collection."""

    @wraps(predict)
    def marked(self: "Estimator", X: Any, *arguments: Any, **options: Any) -> Any:
        if not is_dask(X):
            return predict(self, X, *arguments, **options)
        # Mistakes in the arguments and the columns show now, and not when it is computed.
        example = predict(self, _BLANK, *arguments, **options)
        X = self._result.as_given(X)
        if X.ndim == 2:
            self._scores(X._meta if hasattr(X, "columns") else np.empty((0, X.shape[1])))
        bound = getattr(self._for_workers(), predict.__name__)
        return lazily(lambda part: bound(part, *arguments, **options), X, example)

    return cast(_Method, marked)


class Estimator(BaseEstimator):
    """An estimator's result, its pickle, and the checks of its input."""

    penalty: float | str
    random_state: Seed
    n_jobs: int | None
    verbose: bool

    _result: FitResult[Any]
    summary_: Fitted[dict[str, Any]] = Fitted(lambda result: result.summary)
    n_features_in_: Fitted[int] = Fitted(lambda result: len(result.encoder.names))
    feature_names_in_: Fitted[NDArray[np.object_]] = Fitted(
        lambda result: np.array(result.encoder.names, object) if result.encoder.named else None
    )
    feature_importances_: Fitted[Floats] = Fitted(
        importance_shares, "It needs a fit with features, by this release."
    )
    coef_: Fitted[Table] = Fitted(coefficients, _LINEAR_ONLY)
    intercept_: Fitted[float | Floats] = Fitted(intercept, _LINEAR_ONLY)

    def encode(self, X: Any) -> dict[str, Singles]:
        """Return the numbers that texts and photos become, as an exported model takes them.

        Parameters
        ----------
        X : data frame, array, dict or list of dicts
            Rows with the columns that the fit had.

        Returns
        -------
        dict of ndarray
            For each column of texts or photos, by its name, a row of numbers for each row. It is
            empty if the model reads none.
        """
        check_is_fitted(self)
        return _encoded(self._ready, X, count_threads(self.n_jobs))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_result")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """Give a pickle the model file's bytes, so that it depends on no private class."""
        state = dict(vars(self))
        if result := state.pop("_result", None):
            # The parameters are in the state already, and as they were given.
            state["_model_file"] = write_model(replace(result, parameters={}), compressed=False)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        public = self._public_class()
        self.__dict__.update(upgrade_estimator(state, public.__name__))
        for name, parameter in signature(public).parameters.items():
            self.__dict__.setdefault(name, parameter.default)  # It may be newer than the pickle.
        if content := self.__dict__.pop("_model_file", None):
            with reading("The pickled model"):
                self._keep(read_model(content))

    def __copy__(self) -> Self:
        """Share the result, which is frozen, and don't pack it."""
        twin = object.__new__(type(self))
        twin.__dict__.update(vars(self))
        return twin

    @classmethod
    def _public_class(cls) -> type:
        """Return this class or, for a user's subclass, the one of ours that it comes from."""
        return next(parent for parent in cls.__mro__ if parent.__module__ == "pairlearn")

    def _keep(self, result: FitResult[Any]) -> None:
        self._result = self._described(result)

    def _described(self, result: FitResult[Any]) -> FitResult[Any]:
        """Add this estimator's name, and its parameters as a model file holds them."""
        public = self._public_class()
        names = [key for key in signature(public).parameters if key not in ("target", "n_classes")]
        parameters = {name: _storable(name, getattr(self, name)) for name in names}
        return replace(result, estimator=public.__name__, parameters=parameters)

    def _threads(self) -> AbstractContextManager[Any]:
        return using(count_threads(self.n_jobs))

    def _given_penalty(self) -> float | None:
        """Return the penalty, or None for "auto"."""
        if is_auto(self.penalty, "penalty"):
            return None
        return checks.number(self.penalty, "penalty", 0)

    def _expect(self, kind: type[_Pairs], pairs: object) -> _Pairs:
        """Return the pairs if they are of this kind, and else say what to give."""
        if isinstance(pairs, kind):
            return pairs
        name, wanted, actual = type(self).__name__, kind.__name__, type(pairs).__name__
        if isinstance(pairs, OneSided):
            raise PairsError(
                f"{name} needs both items of each pair here, not {actual} alone. "
                "Only the methods RA and TT fit from one side, and scoring needs both."
            )
        if isinstance(pairs, Pairs):
            raise PairsError(
                f"{name} takes {wanted}, not {actual}. PairRegressor learns from "
                "Comparisons, and PairClassifier from Similarities."
            )
        raise InputError(
            f"{name} takes {wanted} in place of y, not a {actual}. Build them with "
            f"{wanted}.from_frame(answers, ids), or from labels with {wanted}.simulate(y, n_pairs)."
        )

    @staticmethod
    def _rows_for(X: Any, pairs: Answers) -> Rows:
        rows = as_rows(X, "X")
        if rows.n_rows != pairs.n_items:
            raise InputError(
                f"X has {rows.n_rows:,} rows, but the pairs are about {pairs.n_items:,} items. "
                "Make n_items the number of rows. For a subset, pass X[rows] and pairs[rows]."
            )
        return rows

    @property
    def _ready(self) -> FitResult[Any]:
        """The result, with any pretrained models as the parameters now name and place them."""
        return self._result

    def _scores(self, X: Any, source: str = "X") -> Floats:
        check_is_fitted(self)
        result = self._result
        if X is _BLANK:
            return result.blank_scores()
        is_numeric = isinstance(X, np.ndarray) and X.dtype.kind in "biuf"
        needs_polars = result.groups or not (is_numeric and result.encoder.plain)
        if needs_polars and polars_hangs():
            return _scores_apart(self._ready, X, source)
        rows = as_rows(result.as_given(X), source)
        # To count the cores would take a good part of the time of a few rows.
        is_quick = rows.n_rows <= FEW_CELLS and not result.encoder.pretrained
        with using(1) if is_quick else self._threads():
            return self._ready.scores(rows, source)

    def _gathered(self, X: Any, pairs: _Pairs, sample_weight: Any) -> tuple[SourceTable, _Pairs]:
        """Return a table in memory that has the paired rows, and the pairs as it numbers them."""
        check_is_fitted(self)
        rows = self._rows_for(self._result.as_given(X), pairs)
        if sample_weight is not None:
            pairs = pairs._weighted_by_rows(sample_weight)
        sample = Sample.of(rows, pairs._mentioned(), spare=False)
        return sample.table(), sample.narrowed(pairs)

    def _for_workers(self) -> Self:
        """Return a copy that holds only what predicting needs, and keeps to one thread."""
        light = copy(self)
        light.n_jobs, light.verbose = None, False
        light.__dict__.pop("item_estimates_", None)
        if hasattr(light, "target"):
            light.target = None
        return light


class Regressor(RegressorMixin, Estimator):
    """An estimator of values, which has a target."""

    target: Any

    @rowwise
    def predict(self, X: Any) -> Floats:
        """Predict each row's value. A `PairRegressor` gives the mean.

        Parameters
        ----------
        X : data frame, array, sparse matrix, Dask collection, dict or list of dicts
            Rows with the columns that the fit had. A dict is one row.

        Returns
        -------
        ndarray of shape (n_rows,)
            In the target's units. It is lazy for a Dask collection.
        """
        scores = self._scores(X)
        return self._result.values(scores)

    @rowwise
    def decision_function(self, X: Any) -> Floats:
        """Return the score s, with which the prediction rises.

        For a `PairRegressor` that takes its judges to be valid, one of them calls the first row
        larger with chance Φ((s − s′)/√2).

        Parameters
        ----------
        X : data frame, array, sparse matrix, Dask collection, dict or list of dicts
            Rows with the columns that the fit had. A dict is one row.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self._scores(X)[:, 0]

    @fork_safe
    def score(self, X: Any, pairs: Comparisons, sample_weight: Any = None) -> float:
        """Return the share of untied pairs that are predicted correctly.

        Parameters
        ----------
        X : data frame, array, sparse matrix or Dask collection
            A row for each item that the pairs number.
        pairs : Comparisons
            The answers to predict.
        sample_weight : array of shape (n_rows,), optional
            A pair then counts as the product of its rows' weights.

        Returns
        -------
        float
        """
        table, pairs = self._gathered(X, self._expect(Comparisons, pairs), sample_weight)
        return order_accuracy(pairs, self._result.order(self._scores(table)))

    def _target(self) -> Target | None:
        if isinstance(self.target, Mapping):
            raise InputError("Only PairRegressor takes a target for each group. Give one target.")
        return None if self.target is None else as_target(self.target)


class Classifier(ClassifierMixin, Estimator):
    """An estimator of classes, which pairs tell apart and labels name."""

    _result: FitResult[Classes]
    classes_: Fitted[Names] = Fitted(lambda result: result.output.names)
    class_shares_: Fitted[Floats] = Fitted(lambda result: result.output.shares)

    def name_classes(self, X: Any, y: Any) -> Self:
        """Name the classes from a few labelled rows.

        A class that no label names is called "other", or among numbers the lowest unused one.

        Parameters
        ----------
        X : data frame, array or sparse matrix
            The labelled rows.
        y : array of shape (n_rows,)
            Their classes: all text, or all numbers.

        Returns
        -------
        self
        """
        votes, labels = self._votes(X), unified(as_names(y, "y"), "y")
        require_one_label_a_row(labels, len(votes))
        self._rename(match_names(votes, labels, self.classes_), True)
        return self

    @rowwise
    def predict(self, X: Any) -> Names:
        """Predict each row's most probable class.

        Parameters
        ----------
        X : data frame, array, sparse matrix, Dask collection, dict or list of dicts
            Rows with the columns that the fit had. A dict is one row.

        Returns
        -------
        ndarray of shape (n_rows,)
            Entries of `classes_`. It is lazy for a Dask collection.
        """
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    @rowwise
    def predict_proba(self, X: Any) -> Floats:
        """Predict the probability of each class.

        Parameters
        ----------
        X : data frame, array, sparse matrix, Dask collection, dict or list of dicts
            Rows with the columns that the fit had. A dict is one row.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The columns follow `classes_`.
        """
        scores = self._scores(X)
        return self._result.output.probabilities(scores)

    @rowwise
    def decision_function(self, X: Any) -> Floats:
        """Return the scores from which the probabilities come.

        Parameters
        ----------
        X : data frame, array, sparse matrix, Dask collection, dict or list of dicts
            Rows with the columns that the fit had. A dict is one row.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            With two classes, one score that is above 0 for `classes_[1]`. With more, a logit each.
        """
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @fork_safe
    def score(self, X: Any, pairs: Similarities, sample_weight: Any = None) -> float:
        """Return the share of untied pairs that are predicted correctly.

        Parameters
        ----------
        X : data frame, array, sparse matrix or Dask collection
            A row for each item that the pairs number.
        pairs : Similarities
            The answers to predict.
        sample_weight : array of shape (n_rows,), optional
            A pair then counts as the product of its rows' weights.

        Returns
        -------
        float
        """
        table, pairs = self._gathered(X, self._expect(Similarities, pairs), sample_weight)
        return match_accuracy(pairs, self.predict_proba(table).argmax(axis=1))

    def _votes(self, X: Any) -> Floats:
        """Return how strongly a label for each row speaks for each class."""
        return np.asarray(self.predict_proba(X))

    def _rename(self, names: Names, named: bool) -> None:
        self._result = renamed(self._result, names, named)


def result_of(model: object) -> FitResult[Any] | None:
    """Return a fitted estimator's result, a result as it is, and None for anything else."""
    result = getattr(model, "_result", model)
    return result if isinstance(result, FitResult) else None


def public_estimator(name: str) -> Any:
    """Return the public class of this name. The papers' can't be imported from here."""
    return getattr(import_module("pairlearn"), name)


def is_auto(value: object, name: str, otherwise: str = "or a number") -> bool:
    """Return whether a parameter is "auto", and refuse any other word."""
    if isinstance(value, str):
        checks.choice(value, name, ["auto"], otherwise)
    return isinstance(value, str)


def names_by_size(majority: Any, minority: Any, n_classes: int) -> Names | None:
    """Return the names of the larger class and the smaller, if the user gave either."""
    chosen = [name for name in (majority, minority) if name is not None]
    if not chosen:
        return None
    if n_classes != 2:
        raise InputError(
            f"majority and minority name two classes, but there are {n_classes}. "
            "Name them from a few labelled rows instead."
        )
    if majority == minority:
        raise InputError(f"majority and minority are both {majority!r}. Give two names.")
    names = with_spare_names(as_names(chosen, "(majority, minority)"), 2, np.arange(2))
    return names[::-1] if majority is None else names


def require_both_answers(pairs: Similarities) -> None:
    """Refuse pairs that are all alike, or all unlike."""
    weights = {"different": pairs.weight * (1 - pairs.same), "same": pairs.weight * pairs.same}
    for present, absent in (("same", "different"), ("different", "same")):
        if not weights[absent].any():
            raise PairsError(
                f'Every answer is "{present}", which can\'t show where the classes part. '
                f'Add pairs that were answered "{absent}". For two classes with a known prior, the '
                "method SD (SDClassifier, or --method sd) can learn from one kind of answer."
            )


def require_one_label_a_row(labels: Names, n_rows: int) -> None:
    """Refuse a `y` that is not as long as `X`."""
    if len(labels) != n_rows:
        raise InputError(f"X has {n_rows:,} rows and y {len(labels):,}. Give one label a row.")


def _storable(name: str, value: Any) -> Any:
    """Return a parameter as a plain value, since a model file holds no object."""
    if name == "random_state" and not isinstance(value, Integral):
        return None
    if name == "generator" and not isinstance(value, str):
        return "custom"  # It is code, and predicting does not need it.
    if name == "trust" and value is not None:
        return aliased(as_judges(value))
    if name == "device":
        return str(value)
    return fspath(value) if isinstance(value, PathLike) else value


@fork_safe
def _fit_apart(model: Estimator, method: str, arguments: Any, options: Any) -> dict[str, Any]:
    """Return the state that a fit leaves. `method` has its class, which a user's may extend."""
    owner, name = method.split(".")
    getattr(public_estimator(owner), name)(model, *arguments, **options)
    parameters = model.get_params(deep=False)
    return {key: value for key, value in model.__getstate__().items() if key not in parameters}


@fork_safe
def _scores_apart(result: FitResult[Any], X: Any, source: str) -> Floats:
    with using(1):
        return result.scores(X, source)


@fork_safe
def _encoded(result: FitResult[Any], X: Any, n_threads: int) -> dict[str, Singles]:
    with using(n_threads):
        return result.encoded(X)
