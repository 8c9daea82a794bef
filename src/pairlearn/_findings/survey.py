"""The rows of an analysis: their columns, weights and clusters.

What the model of the draws holds. An analysis is biased towards 0 in whatever it lacks.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import linalg

from pairlearn._data.encoders.category import filled
from pairlearn._data.encoders.encoder import Encoder
from pairlearn._data.encoders.number import Number
from pairlearn._data.tables.cells import spell
from pairlearn._data.tables.frames import as_column_table
from pairlearn._data.tables.rows import log_weights
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._estimators.default_fit import Fit
from pairlearn._findings.latent_regression import Predictors
from pairlearn._score.bases import FourierFeatures
from pairlearn._score.design import can_rotate
from pairlearn._utils.errors import InputError
from pairlearn._utils.types import Floats, Ints

if TYPE_CHECKING:
    import pandas as pd

OUTCOME, _EMPTY = "value", "(empty)"


@dataclass(frozen=True)
class Survey:
    frame: pd.DataFrame
    weights: Floats
    clusters: Ints | None

    def with_values(self, values: Floats) -> pd.DataFrame:
        if OUTCOME in self.frame:
            raise InputError(
                f"The rows have a column {OUTCOME!r}, which is the outcome's name here. Rename it."
            )
        return self.frame.assign(**{OUTCOME: values})

    def column(self, name: Any) -> str:
        names = SourceTable(dict.fromkeys(self.frame, np.empty(0)), 0, "The table")
        return names.column(name, "Correct the column to group by.")

    def numbers(self, name: str) -> Floats:
        """Return a column with NaN for whatever is no number."""
        import pandas as pd

        column = self.frame[name]
        return (
            pd.to_numeric(column, "coerce").where(column.notna()).to_numpy(float, na_value=np.nan)
        )

    def groups(self, by: Any) -> tuple[list[str], Ints]:
        """Return the names of a column's values, in their order, and each row's."""
        import pandas as pd

        own = pd.Categorical(self.frame[self.column(by)]).remove_unused_categories()
        names, codes = [str(spell(each)) for each in own.categories], own.codes.astype(np.intp)
        return names + [_EMPTY] * bool(codes.min() < 0), np.where(codes < 0, len(names), codes)


def frame_of(given: Any, table: SourceTable, encoder: Encoder) -> pd.DataFrame:
    """A pandas frame keeps its types. Other columns are numbers where the fit read them so."""
    import pandas as pd

    if isinstance(given, pd.DataFrame):
        return given.set_axis(list(table.columns), axis="columns").reset_index(drop=True).copy()
    if table.is_sparse:
        return pd.DataFrame(index=range(table.n_rows))
    numbers = {each.name: each for each in encoder.features if isinstance(each, Number)}
    columns: dict[str, Any] = {}
    for name, column in table.columns.items():
        if isinstance(column, np.ndarray) and name not in table.categorical:
            columns[name] = column
        elif name in numbers:
            values = numbers[name].read(table)
            whole = (values % 1 == 0).all() and np.abs(values).max() < 2**53
            columns[name] = values.astype(np.int64) if whole else values
        else:
            columns[name] = _categories(table, name)
    return pd.DataFrame(columns, range(table.n_rows), copy=True)


def _categories(table: SourceTable, name: str) -> pd.Categorical:
    """Numbers, and the labels of a Stata or SPSS file, go in the order of their codes."""
    import pandas as pd

    own = pd.Categorical(filled(table, name).str.normalize("NFC").to_list())
    codes = [table.codes.get(name, {}).get(each, each) for each in own.categories]
    order = np.argsort(pd.to_numeric(codes, "coerce"), kind="stable")
    return own.reorder_categories(own.categories[order])


def clusters_of(table: SourceTable, given: Any) -> tuple[str | None, Ints | None]:
    """Return the column that `given` is or names, if any, and each row's cluster as a number."""
    if given is None:
        return None, None
    if isinstance(given, str):
        text = table.filled_text(name := table.column(given, "Correct the name of the clusters."))
    else:
        if len(text := as_column_table(given, "cluster").filled_text("cluster")) != table.n_rows:
            raise InputError(f"cluster has {len(text):,} entries, but it needs {table.n_rows:,}.")
        name = getattr(given, "name", "")
    if text.n_unique() < 2:
        raise InputError("All rows are in one cluster. Errors need two clusters or more.")
    own = name in table.columns and table.text(name).equals(text)
    return name if own else None, text.rank("dense").to_numpy().astype(np.intp) - 1


_MOST_LEVELS = 30
_ITEMS_A_COLUMN, _FEWEST_COLUMNS, _MOST_COLUMNS, _MOST_OF_SPREAD = 10, 8, 100, 24
_N_WAVES, _ITEMS_AN_AXIS, _MOST_AXES = 160, 80, 48
_SPANNED = 1e-6
"""A column with less of its variance left over is one that the model holds already."""


@dataclass(frozen=True)
class Terms:
    """Columns to hold unshrunk, and factors of too many levels for that."""

    columns: Floats
    factors: tuple[Ints, ...] = ()

    @classmethod
    def of_columns(cls, columns: Floats) -> Terms:
        """Centre and scale them as Gelman (2008) does, with 0 for an empty cell."""
        own = np.ma.masked_invalid(columns)
        own = own / np.ma.maximum(np.abs(own).max(axis=0), 1e-300)
        two = ((own == own.min(axis=0)) | (own == own.max(axis=0))).all(axis=0)
        sizes = two * own.ptp(axis=0) + ~two * 2 * own.std(axis=0)
        return cls(((own - own.mean(axis=0)) / sizes).filled(0))

    @classmethod
    def of_levels(cls, levels: Ints) -> Terms:
        if levels.max() >= _MOST_LEVELS:
            return cls(np.empty((len(levels), 0)), (levels,))
        return cls.of_columns(1.0 * (levels[:, None] == np.arange(1, levels.max() + 1)))

    def __add__(self, other: Terms) -> Terms:
        other = self.lacks(other)
        return Terms(np.hstack([self.columns, other.columns]), self.factors + other.factors)

    def __bool__(self) -> bool:
        return bool(self.columns.shape[1] or self.factors)

    def lacks(self, other: Terms) -> Terms:
        """Return those of the other's terms that these, and its own earlier ones, don't hold."""
        both = np.hstack([self.columns, other.columns])
        products = both.T @ both
        ridge = np.diag(np.diag(products) * 1e-10 + 1e-12)
        left = np.diag(linalg.cholesky(products + ridge)) ** 2 if len(ridge) else np.empty(0)
        kept = (left > _SPANNED * np.diag(products) + 1e-9)[self.columns.shape[1] :]
        factors = (k for k in other.factors if not any(_alike(k, own) for own in self.factors))
        return Terms(other.columns[:, kept], tuple(factors))


def _alike(one: Ints, other: Ints) -> bool:
    return len(np.unique(one * len(one) + other)) == one.max() + 1 == other.max() + 1


@dataclass(frozen=True)
class Basis:
    """The terms of all rows."""

    terms: Terms
    smooth: Floats
    """Shrunk columns, for what is not linear."""
    score: Floats
    shrunk: list[str]
    """The table's columns that there was no room for, and that only the score stands for."""

    @classmethod
    def of(cls, fit: Fit[Any], survey: Survey) -> Basis:
        assert fit.findings is not None
        data, n_rows = fit.data, len(survey.weights)
        room = np.clip(len(data.rows) // _ITEMS_A_COLUMN, _FEWEST_COLUMNS, _MOST_COLUMNS)
        weights = log_weights(survey.weights)
        parts, squares, shrunk = [Terms.of_columns(weights[:, None])], [], []
        for feature in data.encoder.features:
            own = _terms_of(survey, feature.name, feature.holds)
            if own is None or own.columns.shape[1] > room:
                shrunk += [feature.name] * (feature.name not in shrunk)
                continue
            room -= own.columns.shape[1]
            parts.append(own)
            if feature.holds == "number":
                squares.append(own.columns[:, :1] ** 2)
        if 0 < len(squares) <= room:
            parts.append(Terms.of_columns(np.hstack(squares)))
        score = Terms.of_columns(fit.findings.consensus.scores[:, None])
        terms = Terms(np.empty((n_rows, 0)))
        terms += Terms(np.hstack([each.columns for each in parts + [score] * bool(shrunk)]))
        if survey.clusters is not None:
            parts.append(Terms(terms.columns[:, :0], (survey.clusters,)))
        for factor in (factor for each in parts for factor in each.factors):
            terms += Terms(terms.columns[:, :0], (factor,))
        return cls(terms, _smooth(fit, terms.columns), score.columns, shrunk)

    def with_terms(self, terms: Terms) -> Basis:
        return replace(self, terms=terms + self.terms)

    def predictors(self) -> Predictors:
        ones, free = np.ones((len(self.score), 1)), self.terms.columns
        of_spread = np.hstack([self.score, self.score**2 - 0.25, free[:, :_MOST_OF_SPREAD]])
        return Predictors(
            np.hstack([ones, free, self.smooth]),
            1 + free.shape[1],
            np.hstack([ones, np.clip(of_spread, -1.5, 1.5)]),
            self.terms.factors,
        )


def _terms_of(survey: Survey, name: str, holds: str) -> Terms | None:
    if holds in ("text", "photo") or name not in survey.frame:
        return None
    if holds == "category":
        return Terms.of_levels(survey.groups(name)[1])
    values = survey.numbers(name)
    if (empty := np.isnan(values)).all():
        return None
    return Terms.of_columns(np.column_stack([values, empty] if empty.any() else [values]))


def _smooth(fit: Fit[Any], free: Floats) -> Floats:
    """Return the leading axes of some waves over the features, less their part in `free`."""
    data, rng = fit.data, np.random.default_rng([fit.data.seed, 5])
    if not data.encoder.features or not can_rotate(data.columns, data.features):
        return free[:, :0]
    variances = data.columns(data.features[:10_000]).var(axis=0)
    waves, amplitudes = FourierFeatures.draw(data.columns, variances, _N_WAVES, rng)
    parts = np.array_split(data.features, 1 + len(free) // 4_096)
    values = np.vstack([waves(part) for part in parts]) * amplitudes
    values -= values.mean(axis=0)
    values -= free @ np.linalg.lstsq(free.T @ free, free.T @ values)[0]
    sizes, axes = np.linalg.eigh(values.T @ values / len(values))
    n_axes = np.clip(len(data.rows) // _ITEMS_AN_AXIS, _FEWEST_COLUMNS, _MOST_AXES)
    kept = np.flatnonzero(sizes > _SPANNED)[-n_axes:]
    return values @ axes[:, kept] / np.sqrt(sizes[kept].sum())
