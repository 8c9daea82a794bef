"""What a fit leaves: all that predicting, the report and the model file need.

    X ── encoder ──> features ── score ──> scores ── output ──> values or classes

The output is a `Link` for the default regressor, and `Classes` for every classifier. Those of
Xu et al.'s regressors are at the end of this file, since a model file must be read without their
estimators.
"""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np
from scipy.special import expit

from pairlearn._classes.naming import Classes
from pairlearn._classes.similarity_task import reordering
from pairlearn._data.dask_collections import as_rows
from pairlearn._data.encoders.encoder import Encoder, as_columns, encode_scores
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._data.tables.table import Table
from pairlearn._data.targets.target import Quantiles, Target
from pairlearn._diagnostics.importance import Explainer
from pairlearn._diagnostics.record import Diagnostics
from pairlearn._score.bases import Score
from pairlearn._score.fit_data import check_rows, every_score
from pairlearn._utils import checks
from pairlearn._utils.arrays import Floats, Ints, Names, Singles
from pairlearn._values.link import GroupLinks, through_links
from pairlearn._values.picks import Picks

DEFAULT_ESTIMATORS = ("PairRegressor", "PairClassifier")
_Output = TypeVar("_Output")


@dataclass(frozen=True)
class FitResult(Generic[_Output]):
    """A fitted model with what its fit found out. It holds no row and no id."""

    encoder: Encoder
    score: Score
    output: _Output
    summary: dict[str, Any]
    judges: Table | None = None
    diagnostics: Diagnostics | None = None
    """Every default fit has them, and no other."""
    warnings: list[str] | None = None
    """The fit's, with nothing private."""
    estimator: str = ""
    """The name of the public class."""
    parameters: dict[str, Any] = field(default_factory=dict)
    groups: GroupLinks | None = None
    """If each group has a target of its own. `output` is then that of all together."""
    effects: Table | None = None
    """Those of the controls, if the answers had any."""
    warning_codes: frozenset[str] = frozenset()
    """The kinds of `warnings`."""
    value_name: str | None = None
    """The name of the target's column, or of the labels'."""
    importances: Floats | None = None
    """For each column, the mean change in a prediction when it is shuffled."""
    picks: Picks | None = None
    """For the default regressor. Files before format 7 lack these last four."""

    @property
    def is_default(self) -> bool:
        """Whether it is a default estimator's, and not by one of the papers' methods."""
        return self.estimator in DEFAULT_ESTIMATORS

    @property
    def has_classes(self) -> bool:
        return isinstance(self.output, Classes)

    @property
    def has_folds(self) -> bool:
        return self.is_default and self.parameters["n_folds"] != 0

    @property
    def flip(self) -> float:
        """The chance that an answer was turned round on purpose."""
        flip = self.parameters.get("flip_probability", 0.0)
        return checks.flip_probability(flip, "flip_probability")

    def explained(self, features: Any, n_rows: int = 1_000) -> "FitResult[_Output]":
        """Add the importances, on some of these encoded rows."""
        rows = np.random.default_rng(0).choice(
            features.shape[0], min(n_rows, features.shape[0]), False
        )
        output: Any = self.output
        predict = output.probabilities if self.has_classes else output.mean
        explainer = Explainer(self.encoder, features[rows], self.score, predict)
        return replace(self, importances=explainer.importances())

    def as_given(self, X: Any) -> Any:
        """Return `X` as something that has rows and columns."""
        return as_columns(X) if self.takes_scores else X

    def scores(self, X: Any, source: str = "X") -> Floats:
        """Return each row's scores. With `groups`, a last column has the row's group."""
        encode = encode_scores if self.takes_scores else Encoder.encode_new
        rows = as_rows(self.as_given(X), source)
        check_rows(rows, self.encoder, self.estimator)
        scores = every_score(rows, partial(encode, self.encoder, user=self.estimator), self.score)
        if self.groups is None:
            return scores
        places = rows.total(partial(_group_places, self.encoder, self.groups, self.estimator))
        return np.column_stack([scores, np.concatenate(places)])

    def encoded(self, X: Any) -> dict[str, Singles]:
        """Return the features of each column of texts or photos."""
        rows = as_rows(self.as_given(X), "X")
        check_rows(rows, self.encoder, self.estimator)
        parts = rows.total(partial(_opaque_features, self.encoder, self.estimator))
        return {name: np.vstack([part[name] for part in parts]) for name in self.encoder.opaque}

    def blank_scores(self) -> Floats:
        """Return what `scores` would for one row that has no features."""
        intercept = self.score.intercept
        return (np.append(intercept, 0) if self.groups else intercept)[None]

    def values(self, scores: Floats) -> Floats:
        """Return the predictions, in the target's units."""
        return through_links(
            self.output, self.groups, scores, lambda output, rows: output.mean(rows[:, 0])
        )

    def interval(self, scores: Floats, coverage: float) -> Floats:
        """Return the default regressor's bounds, with shape (rows, 2)."""

        def bounds(link: Any, rows: Floats) -> Floats:
            return link.interval(rows[:, 0], coverage, link.spreads(rows))

        return through_links(self.output, self.groups, scores, bounds)

    def quantiles(self, scores: Floats, levels: Floats) -> Floats:
        """Return the default regressor's quantiles, with shape (rows, levels)."""

        def at_levels(link: Any, rows: Floats) -> Floats:
            return link.quantiles(rows[:, 0], levels, link.spreads(rows))

        return through_links(self.output, self.groups, scores, at_levels)

    def order(self, scores: Floats) -> Floats:
        """Return numbers that rise with the predictions."""
        return scores[:, 0] if self.groups is None else self.values(scores)

    @property
    def takes_scores(self) -> bool:
        return self.parameters.get("model") == "scores"


def renamed(result: FitResult[Classes], names: Names, named: bool) -> FitResult[Classes]:
    """Give each class its name, and put everything in the order of the names."""
    order = np.argsort(names)
    return replace(
        result,
        score=result.score @ reordering(order),
        output=result.output.renamed(names, named),
        diagnostics=result.diagnostics.reordered(order) if result.diagnostics else None,
    )


def _opaque_features(
    encoder: Encoder, user: str, block: SourceTable, _: Ints
) -> list[dict[str, Singles]]:
    features = encoder.encode_new(block, user)
    return [{name: features[:, encoder.spans[name]].copy() for name in encoder.opaque}]


def _group_places(
    encoder: Encoder, groups: GroupLinks, user: str, block: SourceTable, _: Ints
) -> list[Floats]:
    return [groups.places(encoder.matched(block, user) if encoder.features else block)]


@dataclass(frozen=True)
class Logistic:
    """A logistic curve from `low` to `high`."""

    low: float
    high: float

    def __call__(self, scores: Floats) -> tuple[Floats, Floats]:
        """Return the values, and their derivatives by the scores."""
        share, span = expit(scores), self.high - self.low
        return self.low + span * share, span * share * (1 - share)


@dataclass(frozen=True)
class _Uncoupled:
    """The output of one of Xu et al.'s regressors. Like a `Link`, it has a `mean` and a target."""

    quantiles: Quantiles

    def target(self) -> Target | None:
        return self.quantiles.target()


@dataclass(frozen=True)
class Direct(_Uncoupled):
    """RA's output: the score is the value, or is taken between bounds to give it."""

    bounds: Logistic | None

    def mean(self, scores: Floats) -> Floats:
        return scores if self.bounds is None else self.bounds(scores)[0]


@dataclass(frozen=True)
class ByLevel(_Uncoupled):
    """TT's output: the score gives a level if there are bounds, and is otherwise the value."""

    bounds: Logistic | None

    def mean(self, scores: Floats) -> Floats:
        if self.bounds is None:
            # F is level beyond the target's range, so the risk says nothing there.
            return np.clip(scores, *self.quantiles.values[[0, -1]])
        return self.quantiles.atoms().smooth_ppf(self.bounds(scores)[0])


@dataclass(frozen=True)
class ByRank(_Uncoupled):
    """The ranker's output: the target's quantile at the share of the rows whose score is lower."""

    scores: Floats
    levels: Floats

    def mean(self, scores: Floats) -> Floats:
        return self.quantiles.ppf(np.interp(scores, self.scores, self.levels))
