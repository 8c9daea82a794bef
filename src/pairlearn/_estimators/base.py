"""The steps that both default estimators share."""

from contextlib import nullcontext
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
from joblib import cpu_count
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from pairlearn._data import checks
from pairlearn._data.features import Encoder
from pairlearn._data.pairs import Pairs
from pairlearn._data.table import Table, as_table
from pairlearn._data.tally import Tally
from pairlearn._errors import InputError, PairsError, listing, warn
from pairlearn._inference.selection import MODELS, Selection, select
from pairlearn._inference.task import Task
from pairlearn._progress import Progress
from pairlearn._scorers.bases import Columns
from pairlearn._scorers.score import Score
from pairlearn._types import Floats, Ints, Seed, Singles

_Pairs = TypeVar("_Pairs", bound=Pairs)


@dataclass(frozen=True)
class Learned:
    """What a fit knows once its score is chosen. The estimator keeps only summaries of it."""

    encoder: Encoder
    features: Singles
    compared: Ints
    """The rows that are in a pair. `tally` and the held-out scores number these alone."""
    tally: Tally
    selection: Selection

    def summary(self, pairs: Pairs, accuracy: float, chance: float, beats: bool) -> dict[str, Any]:
        """Return the part of `summary_` that both tasks have, and warn of what is doubtful."""
        if not self.selection.converged:
            warn(
                "The solver did not converge, so the model may be less accurate than it could be. "
                "Remove columns that are nearly copies of each other, or add answers."
            )
        if not beats:
            warn(
                f"Answers about held-out items are predicted no better than by chance "
                f"({accuracy:.0%} right, where chance gives {chance:.0%}; the gap, if any, could "
                "be luck). Check that the pairs point at the right rows, or add answers."
            )
        return {
            "n_items": pairs.n_items,
            "n_compared": len(self.compared),
            "n_pairs": pairs.n_pairs,
            "parts": self.selection.shares,
            "rounds": self.selection.rounds,
            "converged": self.selection.converged,
            "held_out_accuracy": accuracy,
            "chance_accuracy": chance,
            "better_than_chance": beats,
        }


class PairEstimator(BaseEstimator):
    model: str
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

    def _learn(self, X: Any, pairs: Pairs, tally: Tally, task: Task, progress: Progress) -> Learned:
        if self.model not in MODELS:
            raise InputError(f"model must be one of {listing(MODELS)}, but it is {self.model!r}.")
        table = self._table_for(X, pairs)
        encoder = Encoder.fit(table)
        features = encoder.encode(table)
        compared, tally = tally.compact()
        selection = select(
            task,
            Columns.of(encoder.features),
            features[compared],
            tally.as_evidence(),
            model=self.model,
            rng=checks.generator(self.random_state),
            n_threads=self._n_threads(),
            progress=progress,
        )
        return Learned(encoder, features, compared, tally, selection)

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
        with nullcontext() if self.n_jobs == -1 else threadpool_limits(self._n_threads()):
            return score(features)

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
    def _usable(pairs: Pairs) -> Tally:
        tally = pairs._tally()
        if not len(tally.first):
            cause = "every weight is 0" if pairs.n_pairs else "none has both items in these rows"
            raise PairsError(f"There is no usable pair: {cause}. Give answers with some weight.")
        return tally

    @staticmethod
    def _table_for(X: Any, pairs: Pairs) -> Table:
        table = as_table(X, "X")
        if table.n_rows != pairs.n_items:
            raise InputError(
                f"X has {table.n_rows:,} rows, but the pairs are about {pairs.n_items:,} items. "
                "Make n_items the number of rows. For a subset, pass X[rows] and pairs[rows]."
            )
        return table
