"""What every estimator shares: its result, its pickle, and the checks of its input.

What every regressor shares: its target, and predicting and scoring values.

What every classifier shares: its classes, their names, and predicting them.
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
from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.answers.labels import unified
from pairlearn._data.answers.one_sided import OneSided
from pairlearn._data.answers.pairs import Answers, Pairs
from pairlearn._data.answers.similarities import Similarities
from pairlearn._data.dask_collections import as_rows, is_dask, lazily
from pairlearn._data.tables.rows import Rows
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._data.targets.target import Target, as_target
from pairlearn._estimators.model_file.manifest import read_model, reading, write_model
from pairlearn._estimators.old_pickles import upgrade_estimator
from pairlearn._estimators.result import FitResult, renamed
from pairlearn._papers.bregman import BregmanGenerator
from pairlearn._score import assessment
from pairlearn._score.fit_data import Sample
from pairlearn._utils import checks
from pairlearn._utils.errors import InputError, PairsError
from pairlearn._utils.forks import fork_safe, polars_hangs
from pairlearn._utils.threads import count_threads, using
from pairlearn._utils.types import Floats, Names, Seed
from pairlearn._utils.warnings import recording

_T = TypeVar("_T")
_Pairs = TypeVar("_Pairs", bound=Pairs)
_Method = TypeVar("_Method", bound=Callable[..., Any])
_BLANK = object()
"""Stands for one row, to learn the type and the width of a method's result."""
_IMPLIED = ("target", "n_classes")
"""Parameters that a model file leaves out, as the fitted state tells them."""


class Fitted(Generic[_T]):
    """A public attribute that reads the fit's result. It is missing where that gives None."""

    def __init__(self, read: Callable[[FitResult[Any]], _T | None]) -> None:
        self._read = read

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, model: Any, owner: type) -> _T:
        if not hasattr(model, "_result") or (value := self._read(model._result)) is None:
            raise AttributeError(f"{owner.__name__!r} object has no attribute {self._name!r}")
        return value


class Estimator(BaseEstimator):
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

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_result")

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the model file's bytes, and so depends on no private class."""
        state = dict(self.__dict__)
        if result := state.pop("_result", None):
            # The parameters are in the state already, and as they were given.
            state["_model_file"] = write_model(replace(result, parameters={}), compressed=False)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        public = self._public_class()
        if "_encoder" in state:
            state = upgrade_estimator(state, public.__name__)
        self.__dict__.update(state)
        for name, parameter in signature(public).parameters.items():
            self.__dict__.setdefault(name, parameter.default)  # It may be newer than the pickle.
        if content := self.__dict__.pop("_model_file", None):
            with reading("The pickled model"):
                self._keep(read_model(content))

    def __copy__(self) -> Self:
        """Share the result, which is frozen, and don't pack it."""
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__)
        return other

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        tags.input_tags.sparse = True
        return tags

    def _given_penalty(self) -> float | None:
        """Return the penalty, or None for "auto"."""
        if isinstance(self.penalty, str):
            checks.choice(self.penalty, "penalty", ["auto"], "or a number")
            return None
        return checks.number(self.penalty, "penalty", 0)

    def _keep(self, result: FitResult[Any]) -> None:
        self._result = self._described(result)

    def _described(self, result: FitResult[Any]) -> FitResult[Any]:
        """Add this estimator's name and parameters, less those that a model file can't hold."""
        public = self._public_class()
        given = {k: getattr(self, k) for k in signature(public).parameters if k not in _IMPLIED}
        if not isinstance(self.random_state, Integral):
            given["random_state"] = None
        given |= {k: fspath(value) for k, value in given.items() if isinstance(value, PathLike)}
        if "device" in given:
            given["device"] = str(given["device"])
        if isinstance(given.get("generator"), BregmanGenerator):
            given["generator"] = "custom"  # It is code, and predicting does not need it.
        return replace(result, estimator=public.__name__, parameters=given)

    @classmethod
    def _public_class(cls) -> type:
        """This class or, for a user's subclass, the one of ours that it comes from."""
        return next(each for each in cls.__mro__ if each.__module__ == "pairlearn")

    @property
    def _ready(self) -> FitResult[Any]:
        """The result, with any pretrained models as the parameters now name and place them."""
        return self._result

    def _scores(self, X: Any, source: str = "X") -> Floats:
        check_is_fitted(self)
        if X is _BLANK:
            return np.append(self._result.score.intercept, [0] * bool(self._result.groups))[None]
        plain = isinstance(X, np.ndarray) and X.dtype.kind in "biuf" and self._result.encoder.plain
        if (not plain or self._result.groups) and polars_hangs():
            return _scores_apart(self._ready, X, source)
        with self._threads():
            return self._ready.scores(X, source)

    def _for_workers(self) -> Self:
        """Return a copy that holds only what predicting needs, and keeps to one thread."""
        light = copy(self)
        light.n_jobs, light.verbose = None, False
        light.__dict__.pop("item_estimates_", None)
        if hasattr(light, "target"):
            light.target = None
        return light

    def _threads(self) -> AbstractContextManager[Any]:
        return using(count_threads(self.n_jobs))

    def _expect(self, kind: type[_Pairs], pairs: object) -> _Pairs:
        if isinstance(pairs, kind):
            return pairs
        name, wanted = type(self).__name__, kind.__name__
        if isinstance(pairs, OneSided):
            raise PairsError(
                f"{name} needs both items of each pair here, not {type(pairs).__name__} alone. "
                "Only the methods RA and TT fit from one side, and scoring needs both."
            )
        if isinstance(pairs, Pairs):
            raise PairsError(
                f"{name} takes {wanted}, not {type(pairs).__name__}. PairRegressor learns from "
                "Comparisons, and PairClassifier from Similarities."
            )
        raise InputError(
            f"{name} takes {wanted} in place of y, not a {type(pairs).__name__}. Build them with "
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

    def _gathered(self, X: Any, pairs: _Pairs, sample_weight: Any) -> tuple[SourceTable, _Pairs]:
        """Return a table in memory that has the paired rows, and the pairs as it numbers them."""
        check_is_fitted(self)
        rows = self._rows_for(self._result.as_given(X), pairs)
        if sample_weight is not None:
            pairs = pairs._weighted_by_rows(sample_weight)
        sample = Sample.of(rows, pairs._mentioned(), spare=False)
        return sample.table(), sample.narrowed(pairs)


def result_of(model: object) -> FitResult[Any] | None:
    """Return a fitted estimator's result, a result as it is, and None for anything else."""
    result = getattr(model, "_result", model)
    return result if isinstance(result, FitResult) else None


def noting(fit: _Method) -> _Method:
    """Make a fit keep its warnings."""

    @wraps(fit)
    def noted(self: Estimator, *given: Any, **options: Any) -> Any:
        if polars_hangs():
            self.__setstate__(_fit_apart(self, fit.__qualname__, given, options))
            return self
        with recording() as messages:
            result = fit(self, *given, **options)
        codes = frozenset(messages.codes)
        self._result = replace(self._result, warnings=list(messages), warning_codes=codes)
        return result

    return cast(_Method, noted)


@fork_safe
def _fit_apart(model: Estimator, method: str, given: Any, options: Any) -> dict[str, Any]:
    """Return the state that a fit leaves. `method` has its class, which a user's may extend."""
    owner, name = method.split(".")
    getattr(getattr(import_module("pairlearn"), owner), name)(model, *given, **options)
    parameters = model.get_params(deep=False)
    return {key: value for key, value in model.__getstate__().items() if key not in parameters}


@fork_safe
def _scores_apart(result: FitResult[Any], X: Any, source: str) -> Floats:
    with using(1):
        return result.scores(X, source)


def rowwise(method: _Method) -> _Method:
    """Make a method that predicts return a lazy result for a Dask collection."""

    @wraps(method)
    def predict(self: Estimator, X: Any, *more: Any, **options: Any) -> Any:
        if not is_dask(X):
            return method(self, X, *more, **options)
        # Mistakes in the arguments and the columns show now, and not when it is computed.
        example = method(self, _BLANK, *more, **options)
        if (X := self._result.as_given(X)).ndim == 2:
            empty = X._meta if hasattr(X, "columns") else np.empty((0, X.shape[1]))
            self._scores(empty)
        bound = getattr(self._for_workers(), method.__name__)
        return lazily(lambda part: bound(part, *more, **options), X, example)

    return cast(_Method, predict)


class Regressor(RegressorMixin, Estimator):
    target: Any

    @rowwise
    def predict(self, X: Any) -> Floats:
        """Return each row's value, in the target's units. A `PairRegressor`'s is the mean."""
        scores = self._scores(X)
        return self._result.values(scores)

    @rowwise
    def decision_function(self, X: Any) -> Floats:
        """Return the score s, with which the prediction rises.

        For a `PairRegressor` that takes its judges to be valid, one of them calls the first row
        larger with chance Φ((s − s′)/√2).
        """
        return self._scores(X)[:, 0]

    @fork_safe
    def score(self, X: Any, pairs: Comparisons, sample_weight: Any = None) -> float:
        """Return the share of untied pairs that are predicted correctly.

        With a `sample_weight` for each row, a pair counts as the product of its rows' weights.
        """
        table, pairs = self._gathered(X, self._expect(Comparisons, pairs), sample_weight)
        return assessment.order_accuracy(pairs, self._result.order(self._scores(table)))

    def _target(self) -> Target | None:
        if isinstance(self.target, Mapping):
            raise InputError("Only PairRegressor takes a target for each group. Give one target.")
        return None if self.target is None else as_target(self.target)


class Classifier(ClassifierMixin, Estimator):
    _result: FitResult[Classes]
    classes_: Fitted[Names] = Fitted(lambda result: result.output.names)
    class_shares_: Fitted[Floats] = Fitted(lambda result: result.output.shares)

    def name_classes(self, X: Any, y: Any) -> Self:
        """Name the classes from a few labelled rows, and return the estimator.

        A class that no label names is called "other", or among numbers the lowest unused one.
        """
        p, labels = self._votes(X), unified(as_names(y, "y"), "y")
        if len(labels) != len(p):
            raise InputError(f"X has {len(p):,} rows and y {len(labels):,}. Give one label a row.")
        self._rename(match_names(p, labels, self.classes_), True)
        return self

    @rowwise
    def predict(self, X: Any) -> Names:
        """Return each row's most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    @rowwise
    def predict_proba(self, X: Any) -> Floats:
        """Return the probability of each class, in the order of `classes_`."""
        scores = self._scores(X)
        return self._result.output.probabilities(scores)

    @rowwise
    def decision_function(self, X: Any) -> Floats:
        """Return the log-odds of `classes_[1]` or, with more classes, one logit a class."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @fork_safe
    def score(self, X: Any, pairs: Similarities, sample_weight: Any = None) -> float:
        """Return the share of untied pairs that are predicted correctly.

        With a `sample_weight` for each row, a pair counts as the product of its rows' weights.
        """
        table, pairs = self._gathered(X, self._expect(Similarities, pairs), sample_weight)
        classes = self.predict_proba(table).argmax(axis=1)
        return assessment.match_accuracy(pairs, classes)

    def _votes(self, X: Any) -> Floats:
        """Return how strongly a label for each row speaks for each class."""
        return np.asarray(self.predict_proba(X))

    def _rename(self, names: Names, named: bool) -> None:
        self._result = renamed(self._result, names, named)


def names_by_size(majority: Any, minority: Any, n_classes: int) -> Names | None:
    """Return the names of the larger class and the smaller, if the user gave either."""
    given = [name for name in (majority, minority) if name is not None]
    if not given:
        return None
    if n_classes != 2:
        raise InputError(
            f"majority and minority name two classes, but there are {n_classes}. "
            "Name them from a few labelled rows instead."
        )
    if majority == minority:
        raise InputError(f"majority and minority are both {majority!r}. Give two names.")
    names = with_spare_names(as_names(given, "(majority, minority)"), 2, np.arange(2))
    return names[::-1] if majority is None else names


def refuse_one_answer(pairs: Similarities) -> None:
    for present, absent, weight in (
        ("same", "different", pairs.weight * (1 - pairs.same)),
        ("different", "same", pairs.weight * pairs.same),
    ):
        if not weight.any():
            raise PairsError(
                f'Every answer is "{present}", which can\'t show where the classes part. '
                f'Add pairs that were answered "{absent}". For two classes with a known prior, the '
                "method SD (SDClassifier, or --method sd) can learn from one kind of answer."
            )
