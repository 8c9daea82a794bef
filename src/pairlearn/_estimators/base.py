"""What every estimator shares: its columns, its score, and the checks of its input."""

from contextlib import AbstractContextManager, nullcontext
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
from joblib import cpu_count
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from pairlearn._data.answers import Answers
from pairlearn._data.features import Encoder
from pairlearn._data.one_sided import OneSided
from pairlearn._data.pairs import Pairs
from pairlearn._data.table import Table, as_table
from pairlearn._errors import InputError, PairsError
from pairlearn._scorers.score import Score
from pairlearn._types import Floats, Seed, Singles

_Pairs = TypeVar("_Pairs", bound=Pairs)


class Estimator(BaseEstimator):
    random_state: Seed
    n_jobs: int | None
    verbose: bool

    summary_: dict[str, Any]
    _encoder: Encoder
    _score: Score

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags

    def _keep(self, encoder: Encoder, score: Score, summary: dict[str, Any]) -> None:
        self._encoder, self._score, self.summary_ = encoder, score, summary
        self.n_features_in_ = len(encoder.names)
        if encoder.named:
            self.feature_names_in_ = np.array(encoder.names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def _scores(self, X: Any, source: str = "X") -> Floats:
        check_is_fitted(self)
        features = self._encoder.encode_new(as_table(X, source), type(self).__name__)
        return self._apply(self._score, features)

    def _apply(self, score: Score, features: Singles) -> Floats:
        with self._threads():
            return score(features)

    def _threads(self) -> AbstractContextManager[Any]:
        return nullcontext() if self.n_jobs == -1 else threadpool_limits(self._n_threads())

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
    def _table_for(X: Any, pairs: Answers) -> Table:
        table = as_table(X, "X")
        if table.n_rows != pairs.n_items:
            raise InputError(
                f"X has {table.n_rows:,} rows, but the pairs are about {pairs.n_items:,} items. "
                "Make n_items the number of rows. For a subset, pass X[rows] and pairs[rows]."
            )
        return table
