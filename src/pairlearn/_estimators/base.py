"""What every estimator shares: its columns, its score, and the checks of its input."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from copy import copy
from functools import partial, wraps
from numbers import Integral
from typing import Any, Self, TypeVar, cast

import numpy as np
from joblib import cpu_count
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from pairlearn._data.answers.base import Answers
from pairlearn._data.answers.one_sided import OneSided
from pairlearn._data.answers.pairs import Pairs
from pairlearn._data.encoders.encoder import Encoder
from pairlearn._data.sample import Sample
from pairlearn._data.tables.rows import Rows
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._diagnosis.redaction import redacted
from pairlearn._distributed.collections import as_rows, is_dask, lazily
from pairlearn._estimators.population import Encode, every_score
from pairlearn._scorers.score import Score
from pairlearn._utils import checks
from pairlearn._utils.errors import InputError, PairsError, quote, recording
from pairlearn._utils.threads import using
from pairlearn._utils.types import Floats, Seed

_Pairs = TypeVar("_Pairs", bound=Pairs)
_Method = TypeVar("_Method", bound=Callable[..., Any])
_BLANK = object()
"""Stands for one row, to learn the type and the width of a method's result."""


class Estimator(BaseEstimator):
    penalty: float | str
    random_state: Seed
    n_jobs: int | None
    verbose: bool

    summary_: dict[str, Any]
    _encoder: Encoder
    _score: Score
    _warnings: list[str] | None = None
    """The fit's, with no cell and no id. A file from before format 4 has none."""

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

    def _keep(self, encoder: Encoder, score: Score, summary: dict[str, Any]) -> None:
        self._encoder, self._score, self.summary_ = encoder, score, summary
        self.n_features_in_ = len(encoder.names)
        if encoder.named:
            self.feature_names_in_ = np.array(encoder.names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def _scores(self, X: Any, source: str = "X") -> Floats:
        check_is_fitted(self)
        if X is _BLANK:
            return self._score.intercept[None]
        with self._threads():
            return every_score(as_rows(self._as_given(X), source), self._encoding(), self._score)

    def _as_given(self, X: Any) -> Any:
        """Return `X` as something that has rows and columns."""
        return X

    def _encoding(self) -> Encode:
        return partial(self._encoder.encode_new, user=type(self).__name__)

    def _for_workers(self) -> Self:
        """Return a copy that holds only what predicting needs, and keeps to one thread."""
        light = copy(self)
        for name in ("target", "item_estimates_", "_items", "judges_"):
            light.__dict__.pop(name, None)
        light.n_jobs = None
        return light

    def _threads(self) -> AbstractContextManager[Any]:
        return using(self._n_threads())

    def _n_threads(self) -> int:
        if self.n_jobs is None:
            return 1
        if not isinstance(self.n_jobs, Integral) or self.n_jobs == 0:
            raise InputError(f"n_jobs is {self.n_jobs!r}. Give a number of threads, or -1 for all.")
        return int(self.n_jobs if self.n_jobs > 0 else max(1, cpu_count() + 1 + self.n_jobs))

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

    def _gathered(self, X: Any, pairs: _Pairs) -> tuple[SourceTable, _Pairs]:
        """Return a table in memory that has the paired rows, and the pairs as it numbers them."""
        sample = Sample.of(
            self._rows_for(self._as_given(X), pairs), pairs._mentioned(), spare=False
        )
        return sample.table(), sample.narrowed(pairs)


def noting(fit: _Method) -> _Method:
    """Make a fit keep its warnings."""

    @wraps(fit)
    def noted(self: Estimator, *given: Any, **options: Any) -> Any:
        with recording() as messages:
            result = fit(self, *given, **options)
        names = (*self._encoder.names, *getattr(self, "classes_", ())) if messages else ()
        self._warnings = redacted(messages, map(quote, names))
        return result

    return cast(_Method, noted)


def rowwise(method: _Method) -> _Method:
    """Make a method that predicts return a lazy result for a Dask collection."""

    @wraps(method)
    def predict(self: Estimator, X: Any, *more: Any, **options: Any) -> Any:
        if not is_dask(X):
            return method(self, X, *more, **options)
        X = self._as_given(X)
        # Mistakes in the arguments and the columns show now, and not when it is computed.
        example = method(self, _BLANK, *more, **options)
        if X.ndim == 2:
            empty = X._meta if hasattr(X, "columns") else np.empty((0, X.shape[1]))
            self._scores(empty)
        bound = getattr(self._for_workers(), method.__name__)
        return lazily(lambda part: bound(part, *more, **options), X, example)

    return cast(_Method, predict)
