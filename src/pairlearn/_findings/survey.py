"""A survey's rows, with their weights and clusters, and design-based statistics of their values.

Each statistic θ comes with its linearisation: contributions cᵢ such that, to first order,

    θ̂ − θ = Σ cᵢ.

Its variance is then that of a sum, by rows or by clusters (Binder, 1983). Values have a column for
each draw, and so have the results.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pairlearn._data.encoders.category import filled
from pairlearn._data.encoders.encoder import Encoder
from pairlearn._data.encoders.number import Number
from pairlearn._data.tables.cells import spell
from pairlearn._data.tables.frames import as_column_table
from pairlearn._data.tables.rows import effective_rows
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils.arrays import Floats, Ints
from pairlearn._utils.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

OUTCOME = "value"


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

    def clusters_of(self, rows: Ints) -> Ints | None:
        return None if self.clusters is None else self.clusters[rows]

    def column(self, name: Any) -> str:
        """Return the name of a column to group by, as the frame spells it."""
        names = SourceTable(dict.fromkeys(self.frame, np.empty(0)), 0, "The table")
        return names.column(name, "Correct the column to group by.")

    def numbers(self, name: str) -> Floats:
        """Return a column with NaN for whatever is no number."""
        import pandas as pd

        column = self.frame[name]
        numbers = pd.to_numeric(column, "coerce").where(column.notna())
        return numbers.to_numpy(float, na_value=np.nan)

    def groups(self, by: Any) -> tuple[list[str], Ints]:
        """Return the names of a column's values, in their order, and each row's."""
        import pandas as pd

        column = pd.Categorical(self.frame[self.column(by)]).remove_unused_categories()
        names, codes = [str(spell(name)) for name in column.categories], column.codes.astype(int)
        if codes.min() < 0:
            return [*names, "(empty)"], np.where(codes < 0, len(names), codes)
        return names, codes


def frame_of(X: Any, table: SourceTable, encoder: Encoder) -> pd.DataFrame:
    """Return the rows for formulas. A pandas frame keeps its types, and others get the fit's."""
    import pandas as pd

    if isinstance(X, pd.DataFrame):
        return X.set_axis(list(table.columns), axis="columns").reset_index(drop=True).copy()
    if table.is_sparse:
        return pd.DataFrame(index=range(table.n_rows))
    numbers = {feature.name: feature for feature in encoder.features if isinstance(feature, Number)}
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
    """Read categories. Numbers, and the labels of Stata or SPSS, go in the order of their codes."""
    import pandas as pd

    column = pd.Categorical(filled(table, name).str.normalize("NFC").to_list())
    codes = [table.codes.get(name, {}).get(category, category) for category in column.categories]
    order = np.argsort(pd.to_numeric(codes, "coerce"), kind="stable")
    return column.reorder_categories(column.categories[order])


def read_clusters(table: SourceTable, cluster: Any) -> tuple[str | None, Ints | None]:
    """Return the column that `cluster` is or names, if any, and each row's cluster as a number."""
    if cluster is None:
        return None, None
    if isinstance(cluster, str):
        name = table.column(cluster, "Correct the name of the clusters.")
        text = table.filled_text(name)
    else:
        name = getattr(cluster, "name", "")
        text = as_column_table(cluster, "cluster").filled_text("cluster")
    if len(text) != table.n_rows:
        raise InputError(f"cluster has {len(text):,} entries, but it needs {table.n_rows:,}.")
    if text.n_unique() < 2:
        raise InputError("All rows are in one cluster. Errors need two clusters or more.")
    is_column = name in table.columns and table.text(name).equals(text)
    return name if is_column else None, text.rank("dense").to_numpy().astype(np.intp) - 1


class Linearised(NamedTuple):
    estimates: Floats
    contributions: Floats
    """A row for each row."""


Statistic = Callable[[Floats, Floats], Linearised]
"""Takes the values, and the rows' shares of the weight."""


def mean(values: Floats, shares: Floats) -> Linearised:
    means = shares @ values
    return Linearised(means, shares[:, None] * (values - means))


def share_below(line: float, values: Floats, shares: Floats) -> Linearised:
    return mean((values < line).astype(float), shares)


def quantile(level: float, values: Floats, shares: Floats) -> Linearised:
    """Estimate a quantile. Its density is that between the ends of Woodruff's (1952) interval."""
    reach = 2 * np.sqrt(level * (1 - level) / effective_rows(shares))
    levels = np.clip([level - reach, level, level + reach], 0, 1)
    weights = np.broadcast_to(shares[:, None], values.shape)
    low, middle, high = np.quantile(values, levels, 0, method="inverted_cdf", weights=weights)
    below = mean(1.0 * (values <= middle), shares).contributions
    return Linearised(middle, -below * (high - low) / (levels[2] - levels[0]))


def gini(values: Floats, shares: Floats) -> Linearised:
    """Estimate the mean gap between two rows, over twice the mean."""
    if values.min() < 0:
        raise InputError(
            f"The Gini needs values of 0 or more, but the lowest is {values.min():.6g}. Give a "
            "target that begins at 0."
        )
    order, means = np.argsort(values, axis=0), np.maximum(shares @ values, 1e-300)
    rising, weights = np.take_along_axis(values, order, 0) / means, shares[order]
    people_below, total_below = weights.cumsum(axis=0), np.cumsum(weights * rising, axis=0)
    gaps = np.empty(values.shape)
    np.put_along_axis(gaps, order, rising * (2 * people_below - 1) + 1 - 2 * total_below, 0)
    ginis = np.where(values.any(axis=0), shares @ gaps / 2, 0)
    return Linearised(ginis, mean(gaps - ginis * values / means, shares).contributions)


def covariance(contributions: Floats, clusters: Ints | None) -> tuple[Floats, int]:
    """Return the sandwich covariance of the columns' sums, and the number of independent units."""
    from statsmodels.stats import sandwich_covariance as sandwich

    if clusters is None:
        matrix, n_units = sandwich.S_white_simple(contributions), len(contributions)
    else:
        names, codes = np.unique(clusters, return_inverse=True)
        matrix, n_units = sandwich.S_crosssection(contributions, codes), len(names)
    return matrix * (n_units / (n_units - 1) if n_units > 1 else np.nan), n_units
