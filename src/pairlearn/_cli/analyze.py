"""`pairlearn analyze`.

What `pairlearn analyze` is asked for, and how it writes that.
"""

import io
from collections.abc import Iterable
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Any, NamedTuple

import click
import numpy as np
import polars as pl

from pairlearn import plots
from pairlearn._cli import options, terminal
from pairlearn._cli.results import panels
from pairlearn._data.tables.table import Table, aligned
from pairlearn._findings.analysis import Analysis, about_columns
from pairlearn._io.writers import check_name, table_stream
from pairlearn._utils.errors import InputError
from pairlearn._utils.types import Floats
from pairlearn._utils.warnings import naming_items

if TYPE_CHECKING:
    from pairlearn._io.files import Inputs


@click.command(short_help="Estimate coefficients, means and shares, with valid errors.")
@options.items_and_pairs
@options.file("--target", help="The distribution of the values, as for fit.")
@options.target_by
@click.option(
    "--target-size",
    type=click.FloatRange(min=2),
    metavar="N|inf",
    help="The size of the sample behind the target.  [default: that of a sample or of whole "
    "counts, and else inf, for an exact target]",
)
@options.file(
    "--labels", help="The id and true value of a few items. 20 random ones correct the judges."
)
@options.judge_validity
@options.row_weight
@click.option("--cluster", metavar="COLUMN", help="The column of ITEMS with the sampling clusters.")
@click.option(
    "--formula",
    multiple=True,
    metavar="TEXT",
    help='A regression, such as "log(value) ~ education + experience". It is run as Python code. '
    "Repeatable.",
)
@click.option("--mean", is_flag=True, help="The mean.  [default, if nothing else is asked for]")
@click.option(
    "--quantile",
    multiple=True,
    type=options.FRACTION,
    metavar="Q",
    help="A quantile, such as 0.5 for the median. Repeatable.",
)
@click.option(
    "--share-below",
    multiple=True,
    type=float,
    metavar="X",
    help="The share whose value is less than X. Repeatable.",
)
@click.option("--gini", is_flag=True, help="The Gini coefficient.")
@click.option("--by", metavar="COLUMN", help="Give those four for each value of this column.")
@options.level
@options.file(
    "--draws",
    help="Write each item's id and its plausible values, as a table or, ending in .dta, for Stata.",
)
@click.option(
    "--n-draws", default="auto", callback=options.count_or_auto, metavar="N", help="[default: 48]"
)
@options.plot
@options.weigh_judges
@options.flip_probability
@options.features
@options.seed
@options.as_json
@options.table("-o", "--output", help="Write the estimates as a table, such as CSV or xlsx.")
@options.reading(answers=True)
def analyze(
    files: "Inputs",
    paths: tuple[Path, ...],
    id_column: str | None,
    ignore: tuple[str, ...],
    categorical: tuple[str, ...],
    target: Path | None,
    labels: Path | None,
    draws: Path | None,
    plot: Path | None,
    output: Path | None,
    as_json: bool,
    **choices: Any,
) -> None:
    """Estimate a regression, or means, quantiles, shares and the Gini, from comparisons.

    ITEMS and PAIRS are as for fit, and ITEMS must fit in memory. The outcome is called value.
    Notes say what the estimates rest on. It needs the extra survey.
    """
    from pairlearn._cli import results
    from pairlearn._cli.results import ids_of
    from pairlearn._data.answers.comparisons import Comparisons
    from pairlearn._findings import entry
    from pairlearn._io import files as inputs
    from pairlearn._io.formats.sources import STANDARD
    from pairlearn._io.output import check_destinations
    from pairlearn._io.pairs import items_and_pairs
    from pairlearn._io.writers import table_stream

    asked = Asked(*(choices.pop(name) for name in Asked._fields))
    asked.check()
    check_draws_name(draws)
    check_destinations((output, draws, plot), [*paths, target, labels])
    if choices["target_by"] and not target:
        raise InputError("There is no --target, so --target-by does not apply. Leave it out.")
    if draws == STANDARD and (as_json or not output):
        raise InputError("The estimates go to standard output. Give --draws a file, or add -o.")
    items, pairs = items_and_pairs(files, paths, id_column, ignore, categorical)
    if not isinstance(pairs, Comparisons):
        raise InputError("analyze needs comparisons, with both items of each pair.")
    known = labels and files.labels(labels, items, numeric=True)
    with inputs.blaming(*(paths[1:] or paths)), naming_items(lambda row: ids_of(items, [row])[0]):
        analysis = entry.analyze(
            items.features,
            pairs,
            target and files.target(target, choices["target_by"]),
            labels=known and known.by_row(known.values()),
            sample_weight=choices.pop("row_weight"),
            judge_validity="auto" if (r := choices.pop("judge_validity")) is None else r,
            weigh_judges=choices.pop("weigh_judges"),
            flip_probability=choices.pop("flip_probability") or 0.0,
            terms=asked.formula,
            random_state=choices.pop("seed"),
            verbose=True,
            **choices,
        )
    tables = asked.tables(analysis)
    rows = joined(tables)
    contents: dict[Path, Iterable[bytes]] = {}
    if output:
        contents[output] = table_stream([rows], output)
    if draws:
        ids = ids_of(items, range(pairs.n_items))
        contents[draws] = draws_file(id_column or "id", ids, analysis.draws, draws)
    if plot:
        contents[plot] = [picture(tables, analysis.level, plot)]
    terminal.write(contents)
    terminal.say(terminal.table(files.account) + "\n", err=True)
    if as_json:
        click.echo(results.as_json(rows))
    elif not output:
        terminal.say(as_text(tables, analysis.level))
    told = notes(tables, analysis, bool(draws))
    terminal.say(told, err=as_json or bool(output))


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
