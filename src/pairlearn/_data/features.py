"""How each column of a table becomes numbers, learned at fitting and repeated at prediction."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import ClassVar, Literal

import numpy as np
import polars as pl

from pairlearn._data import cells
from pairlearn._data.table import Table
from pairlearn._data.text import Embedded, Words, is_free_text
from pairlearn._errors import InputError, count, listing, quote, warn
from pairlearn._types import Floats, Singles

MAX_LEVELS = 10_000
_STRAIGHT_SPAN = 4.0
_FEW_VALUES = 20
_LEAST_EMBEDDING = 48
# Such as 1,5 or $1,200 or 15%.
_FORMATTED_NUMBER = r"^[-+−(]?\p{Sc}?\s?-?\d[\d.,'’\s]*(%|\p{Sc})?\)?$"  # noqa: RUF001


@dataclass(frozen=True)
class Number:
    """A numeric column, in standard deviations from its centre."""

    width: ClassVar[int] = 1

    name: str
    centre: float
    spread: float
    has_gaps: bool
    tamed: bool = True
    """Whether far values are drawn in. The papers' models are linear throughout."""

    @classmethod
    def fit(cls, name: str, values: Floats) -> "Number":
        known = values[~np.isnan(values)]
        # Trim the extremes, or one wild cell would flatten the rest of the column.
        low = np.quantile(known, 0.01, method="higher")
        high = np.quantile(known, 0.99, method="lower")
        trimmed = np.clip(known, low, high) if low < high else known
        size = np.abs(trimmed).max() or 1.0  # Squares of very large or small values overflow.
        centre, spread = (trimmed / size).mean() * size, (trimmed / size).std() * size
        return cls(name, float(centre), float(spread or 1.0), len(known) < len(values))

    @classmethod
    def fit_straight(cls, name: str, values: Floats) -> "Number":
        """Use the plain mean and standard deviation."""
        known = values[~np.isnan(values)]
        size = np.abs(known).max() or 1.0
        centre, spread = (known / size).mean() * size, (known / size).std() * size
        return cls(name, float(centre), float(spread or 1.0), len(known) < len(values), False)

    @classmethod
    def as_given(cls, name: str, values: Floats) -> "Number":
        return cls(name, 0.0, 1.0, bool(np.isnan(values).any()), False)

    def encode(self, table: Table) -> Floats:
        with np.errstate(over="ignore"):
            z = np.clip((table.numbers(self.name) - self.centre) / self.spread, -1e12, 1e12)
        if not self.tamed:
            return z
        # Far values keep their order, but grow slowly, so that they can't steer the fit.
        far = np.abs(z) > _STRAIGHT_SPAN
        z[far] = np.sign(z[far]) * (_STRAIGHT_SPAN + np.log1p(np.abs(z[far]) - _STRAIGHT_SPAN))
        return z


@dataclass(frozen=True)
class Category:
    """A column of categories, as positions in `levels`. Anything else is NaN."""

    width: ClassVar[int] = 1

    name: str
    levels: tuple[str, ...]
    """From the most common down."""

    @classmethod
    def fit(cls, name: str, text: pl.Series) -> "Category":
        tally = text.drop_nulls().str.normalize("NFC").rename("level").value_counts()
        tally = tally.sort("count", "level", descending=[True, False])
        # A level that one row has teaches nothing about new rows, and may be that row's id.
        levels = tally.filter(pl.col("count") > 1)["level"].head(MAX_LEVELS)
        return cls(name, tuple(levels))

    def encode(self, table: Table) -> Floats:
        text = table.text(self.name).str.normalize("NFC")
        codes = _positions(text, self.levels)
        if codes.null_count() > text.null_count():
            # A column of codes is written 1 or 1.0, as its writer saw integers or floats.
            bare = [level.removesuffix(".0") for level in self.levels]
            codes = codes.fill_null(_positions(text.str.strip_suffix(".0"), bare))
        return codes.to_numpy()


Feature = Number | Category | Words | Embedded
Scaling = Literal["tamed", "straight", "none"]


@dataclass(frozen=True)
class Encoder:
    """Turns a table into a matrix with NaN for empty cells. Only a text has several columns."""

    features: tuple[Feature, ...]
    names: tuple[str, ...]
    """Every column of the fitted table, also those that hold nothing to learn from."""
    named: bool
    id_column: str | None

    @classmethod
    def fit(
        cls, table: Table, scaling: Scaling = "tamed", embeddings: str | None = None
    ) -> "Encoder":
        if not table.columns:
            raise InputError(
                f"{table.source} has 0 feature(s) (shape=({table.n_rows}, 0)) while a minimum of "
                "1 is required. Add a column that describes the items."
            )
        fitted = (_fit_column(table, name, scaling, embeddings) for name in table.columns)
        features = tuple(feature for feature in fitted if feature is not None)
        if not features:
            raise InputError(
                f"{table.source} has no feature to learn from: every column is empty, constant or "
                "different text in each row. Add a column that describes the items."
            )
        if embeddings and not any(isinstance(feature, Embedded) for feature in features):
            warn(f"{table.source} has no column of free text, so no embeddings are used.")
        return cls(features, tuple(table.columns), table.named, table.id_column)

    @classmethod
    def empty(cls, table: Table) -> "Encoder":
        """For items that have no features."""
        return cls((), (), False, table.id_column)

    @property
    def width(self) -> int:
        return sum(feature.width for feature in self.features)

    @property
    def positions(self) -> list[int]:
        """Each feature's first column in the matrix."""
        return list(accumulate((feature.width for feature in self.features), initial=0))[:-1]

    def embedding(self) -> Floats | None:
        """If most columns are the axes of one space, return their scales, and 0 for the others.

        Such axes are many numbers with no gaps and much the same spread, or a text's embedding.
        """
        spreads = np.array([_axis_spread(feature) for feature in self.features])
        spreads = spreads.repeat([feature.width for feature in self.features])
        if not spreads.any():
            return None
        ratios = spreads / np.median(spreads[spreads > 0])
        near = (ratios > 0.5) & (ratios < 2)
        if near.sum() < max(_LEAST_EMBEDDING, 0.8 * len(ratios)):
            return None
        return np.where(ratios < 10, ratios, 0)

    def encode(self, table: Table) -> Singles:
        """Encode a table that has the fitted columns under their own names."""
        # Single precision also rounds away what a change of units does to the last digits.
        matrix = np.empty((table.n_rows, self.width), dtype=np.float32, order="F")
        for j, feature in zip(self.positions, self.features, strict=True):
            matrix[:, j : j + feature.width] = feature.encode(table).reshape(-1, feature.width)
        return matrix

    def encode_new(self, table: Table, user: str) -> Singles:
        """Encode rows to predict, and say what is lost. `user` names the estimator in messages."""
        if not self.features:
            warn(
                "The model has no features, so every row gets the same prediction. The compared "
                "items' own estimates are the fit's item_estimates_, or --item-estimates."
            )
            return self.encode(table)
        table = self._matched(table, user)
        matrix = self.encode(table)
        for j, feature in zip(self.positions, self.features, strict=True):
            if isinstance(feature, Category) and (empty := np.isnan(matrix[:, j])).any():
                unknown = table.text(feature.name).filter(pl.Series(empty)).drop_nulls()
                if len(unknown):
                    warn(
                        f"{table.source}, column {quote(feature.name)}: categories that the fit "
                        "saw once or never count as empty cells, in "
                        f"{count(len(unknown), 'row')}: {listing(unknown.unique().sort(), 3)}."
                    )
        return matrix

    def doubt_unused(self, table: Table) -> None:
        """Warn of columns that vary in a later batch, though the first showed nothing in them."""
        used = {feature.name for feature in self.features}
        names = table.columns if self.named and table.named else self.names
        columns = dict(zip(names, table.columns.values(), strict=True))
        unused = [name for name in self.names if name in columns and name not in used]
        if varying := [name for name in unused if cells.as_text(columns[name]).n_unique() > 1]:
            warn(
                f"{table.source}: the columns {listing(varying, 3)} are not used, as the first "
                "batch had nothing to learn in them. Start with a larger batch or, for numbers, "
                "set standardize=False."
            )

    def _matched(self, table: Table, user: str) -> Table:
        """Find the fitted columns by name or, if either side has no names, by position."""
        if self.named and table.named:
            needed = [feature.name for feature in self.features]
            table.require(needed, "The model was fitted with it: add it, or fit again without it.")
            return table
        if len(table.columns) != len(self.names):
            raise InputError(
                f"{table.source} has {len(table.columns)} features, but {user} is expecting "
                f"{len(self.names)} features as input. Give the fit's columns, in the same order."
            )
        if self.named:
            warn(f"{table.source} has no column names, so its columns are matched by position.")
        return replace(table, columns=dict(zip(self.names, table.columns.values(), strict=True)))


def _axis_spread(feature: Feature) -> float:
    if isinstance(feature, Number) and not feature.has_gaps:
        return feature.spread
    return float(isinstance(feature, Embedded))


def _positions(text: pl.Series, levels: Sequence[str]) -> pl.Series:
    positions = {level: float(i) for i, level in enumerate(levels)}
    return text.replace_strict(positions, default=None, return_dtype=pl.Float64).cast(pl.Float64)


def _fit_column(
    table: Table, name: str, scaling: Scaling, embeddings: str | None
) -> Feature | None:
    """Return the column's feature, or None where it can't tell rows apart."""
    if _holds_numbers(table, name):
        values = table.numbers(name)
        if scaling == "none":
            return Number.as_given(name, values)
        known = values[~np.isnan(values)]
        constant = not len(known) or (len(known) == len(values) and known.min() == known.max())
        fit = Number.fit if scaling == "tamed" else Number.fit_straight
        return None if constant else fit(name, values)
    text = table.text(name)
    if text.n_unique() < 2:
        return None
    if name not in table.categorical and is_free_text(text):
        if embeddings:
            return Embedded.fit(name, embeddings)
        if (words := Words.fit(name, text)).terms:
            return words
    feature = Category.fit(name, text)
    if not feature.levels:
        warn(
            f"{table.source}, column {quote(name)}: no value occurs twice, as with ids or names, "
            "so the column is not used. Leave it out to silence this warning."
        )
        return None
    return feature


def _holds_numbers(table: Table, name: str) -> bool:
    """Tell numbers from categories, and refuse numbers that would be misread as categories."""
    column = table.columns[name]
    if name in table.categorical:
        return False
    if not isinstance(column, pl.Series):
        return True
    values, words = cells.as_numbers(column)
    if not words.any():
        return True
    numbers = values[~np.isnan(values)]
    formatted = column.filter(pl.Series(words) & column.str.contains(_FORMATTED_NUMBER))
    if 2 * (len(numbers) + len(formatted)) <= column.count():
        return False
    if len(np.unique(numbers)) + formatted.n_unique() > _FEW_VALUES:
        table.fail(
            words,
            name,
            "{} is not a number, though the column looks numeric",
            f"Write it {cells.NUMBER_STYLE}, or empty the cell. If the column holds categories, "
            "say so with --categorical, or with a categorical dtype in Python.",
        )
    if len(formatted) or words.mean() < 0.05:
        row = int(words.argmax())
        warn(
            f"{table.place(row, name)}: {quote(column[row])} is not a number, so the whole column "
            f"is read as categories. If it is meant as one, write it {cells.NUMBER_STYLE}."
        )
    return False
