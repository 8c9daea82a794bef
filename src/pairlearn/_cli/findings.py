"""What `pairlearn analyze` is asked for, and how it writes that."""

import io
from collections.abc import Iterable
from pathlib import Path
from textwrap import fill
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from pairlearn import plots
from pairlearn._analysis.analysis import Analysis
from pairlearn._analysis.estimates import about_columns
from pairlearn._cli.results import panels
from pairlearn._data.tables.table import Table, aligned
from pairlearn._files.formats.writers import check_name, table_stream
from pairlearn._utils.errors import InputError
from pairlearn._utils.types import Floats

_STATA = ".dta"


class Asked(NamedTuple):
    formula: tuple[str, ...]
    mean: bool
    quantile: tuple[float, ...]
    share_below: tuple[float, ...]
    gini: bool
    by: str | None

    @property
    def _describes(self) -> bool:
        return bool(self.mean or self.quantile or self.share_below or self.gini)

    def check(self) -> None:
        if self.by and self.formula and not self._describes:
            raise InputError(
                "--by does not split a regression. Add --mean or the like, or put the column in "
                'the formula, as in "value ~ region / education".'
            )

    def tables(self, analysis: Analysis) -> dict[str, Table]:
        """Return each table by its title."""
        by, suffix = self.by, f" by {self.by}" * bool(self.by)
        tables = {formula: analysis.regress(formula) for formula in self.formula}
        if self.mean or not (self.formula or self._describes):
            tables[f"mean{suffix}"] = analysis.mean(by)
        for q in self.quantile:
            tables[f"quantile {q:g}{suffix}"] = analysis.quantile(q, by)
        for x in self.share_below:
            tables[f"share below {x:.15g}{suffix}"] = analysis.share_below(x, by)
        if self.gini:
            tables[f"gini{suffix}"] = analysis.gini(by)
        return tables


def check_draws_name(draws: Path | None) -> None:
    if draws and draws.suffix.lower() != _STATA:
        check_name(draws)


def joined(tables: dict[str, Table]) -> Table:
    parts = list(tables.values())
    titles = np.repeat(list(tables), [len(each["term"]) for each in parts]).astype(object)
    columns = {name: np.concatenate([each[name] for each in parts]) for name in parts[0]}
    return Table(statistic=titles, **columns)


def as_text(tables: dict[str, Table], level: float) -> str:
    parts = [f"{title}\n{aligned(table, whole=True)}\n" for title, table in tables.items()]
    return "\n".join([*parts, f"lower and upper are {100 * level:g}% bounds."])


def notes(tables: dict[str, Table], analysis: Analysis, draws: bool) -> str:
    found = [note for table in tables.values() for note in table.notes]
    found += about_columns(analysis._draws) if draws else []
    return "\n".join(fill(note, 88) for note in dict.fromkeys(found))


def draws_file(name: str, ids: pl.Series, draws: Floats, path: Path) -> Iterable[bytes]:
    columns = {f"value_{k + 1}": column for k, column in enumerate(draws.T)}
    if path.suffix.lower() != _STATA:
        return table_stream([{name: ids, **columns}], path)
    import pandas as pd

    # Stata merges numbers only with numbers.
    numbers = ids.cast(pl.Int32, strict=False)
    own: Any = numbers if numbers.cast(pl.String).equals(ids) else ids
    frame = pd.DataFrame({name: own.to_list(), **columns})
    frame.to_stata(file := io.BytesIO(), write_index=False, version=118)
    return [file.getvalue()]


def picture(tables: dict[str, Table], level: float, path: Path) -> bytes:
    """A panel for each table. An intercept would dwarf the slopes, so it is left out."""
    shown = {title: _without_intercept(table) for title, table in tables.items()}
    return panels(shown, plots.estimates, f"Estimates, with {100 * level:g}% bounds", path)


def _without_intercept(table: Table) -> Table:
    kept = table["term"] != "Intercept"
    return Table({name: column[kept] for name, column in table.items()}) if kept.any() else table
