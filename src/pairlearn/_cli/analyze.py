"""`pairlearn analyze`: estimates about a population, as text, a table or a plot."""

from __future__ import annotations

import io
from collections.abc import Iterable
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from pairlearn._cli import options, terminal
from pairlearn._utils.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from pairlearn._data.tables.table import Table
    from pairlearn._findings.analysis import Analysis
    from pairlearn._io.files import Inputs
    from pairlearn._utils.arrays import Floats

_STATA = ".dta"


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
    files: Inputs,
    paths: tuple[Path, ...],
    id_column: str | None,
    ignore: tuple[str, ...],
    categorical: tuple[str, ...],
    target: Path | None,
    labels: Path | None,
    row_weight: str | None,
    judge_validity: float | None,
    flip_probability: float | None,
    seed: int,
    **choices: Any,
) -> None:
    """Estimate a regression, or means, quantiles, shares and the Gini, from comparisons.

    ITEMS and PAIRS are as for fit, and ITEMS must fit in memory. The outcome is called value.
    Notes say what the estimates rest on. It needs the extra survey.
    """
    from pairlearn._data.answers.comparisons import Comparisons
    from pairlearn._findings.analysis import analyze
    from pairlearn._io.files import blaming
    from pairlearn._io.items import ids_of
    from pairlearn._io.pairs import items_and_pairs
    from pairlearn._utils.warnings import naming_items

    asked = _Estimates(*map(choices.pop, _Estimates._fields))
    outputs = _Outputs(*map(choices.pop, _Outputs._fields))
    asked.check()
    outputs.check([*paths, target, labels])
    if choices["target_by"] and not target:
        raise InputError("There is no --target, so --target-by does not apply. Leave it out.")
    items, pairs = items_and_pairs(files, paths, id_column, ignore, categorical)
    if not isinstance(pairs, Comparisons):
        raise InputError("analyze needs comparisons, with both items of each pair.")
    known = files.labels(labels, items, numeric=True) if labels else None
    with blaming(*(paths[1:] or paths)), naming_items(lambda row: ids_of(items, [row])[0]):
        analysis = analyze(
            items.features,
            pairs,
            files.target(target, choices["target_by"]) if target else None,
            labels=known.by_row(known.values()) if known else None,
            sample_weight=row_weight,
            judge_validity="auto" if judge_validity is None else judge_validity,
            flip_probability=flip_probability or 0.0,
            terms=asked.formula,
            random_state=seed,
            verbose=True,
            **choices,
        )
    tables = asked.tables(analysis)
    outputs.write(tables, analysis, ids_of(items, range(pairs.n_items)).alias(id_column or "id"))
    terminal.say(terminal.table(files.account) + "\n", err=True)
    outputs.show(tables, analysis)


class _Estimates(NamedTuple):
    """The options that say what to estimate."""

    formula: tuple[str, ...]
    mean: bool
    quantile: tuple[float, ...]
    share_below: tuple[float, ...]
    gini: bool
    by: str | None

    @property
    def describes(self) -> bool:
        return bool(self.mean or self.quantile or self.share_below or self.gini)

    def check(self) -> None:
        if self.by and self.formula and not self.describes:
            raise InputError(
                "--by does not split a regression. Add --mean or the like, or put the column in "
                'the formula, as in "value ~ region / education".'
            )

    def tables(self, analysis: Analysis) -> dict[str, Table]:
        """Return each table by its title."""
        by, suffix = self.by, f" by {self.by}" if self.by else ""
        tables = {formula: analysis.regress(formula) for formula in self.formula}
        if self.mean or not (self.formula or self.describes):
            tables[f"mean{suffix}"] = analysis.mean(by)
        for q in self.quantile:
            tables[f"quantile {q:g}{suffix}"] = analysis.quantile(q, by)
        for x in self.share_below:
            tables[f"share below {x:.15g}{suffix}"] = analysis.share_below(x, by)
        if self.gini:
            tables[f"gini{suffix}"] = analysis.gini(by)
        return tables


class _Outputs(NamedTuple):
    """The options that say where the results go."""

    output: Path | None
    draws: Path | None
    plot: Path | None
    as_json: bool

    def check(self, inputs: list[Path | None]) -> None:
        from pairlearn._io.formats.sources import STANDARD
        from pairlearn._io.output import check_destinations
        from pairlearn._io.writers import check_name

        if self.draws and self.draws.suffix.lower() != _STATA:
            check_name(self.draws)
        check_destinations((self.output, self.draws, self.plot), inputs)
        if self.draws == STANDARD and (self.as_json or not self.output):
            raise InputError("The estimates go to standard output. Give --draws a file, or add -o.")

    def write(self, tables: dict[str, Table], analysis: Analysis, ids: pl.Series) -> None:
        from pairlearn._io.writers import table_stream

        contents: dict[Path, Iterable[bytes]] = {}
        if self.output:
            contents[self.output] = table_stream([_joined(tables)], self.output)
        if self.draws:
            contents[self.draws] = _draws_file(ids, analysis.draws, self.draws)
        if self.plot:
            contents[self.plot] = [_picture(tables, analysis.level, self.plot)]
        terminal.write(contents)

    def show(self, tables: dict[str, Table], analysis: Analysis) -> None:
        from pairlearn._cli.results import as_json
        from pairlearn._data.tables.table import aligned

        if self.as_json:
            click.echo(as_json(_joined(tables)))
        elif not self.output:
            for title, table in tables.items():
                terminal.say(f"{title}\n{aligned(table, whole=True)}\n")
            terminal.say(f"lower and upper are {100 * analysis.level:g}% bounds.")
        notes = [note for table in tables.values() for note in table.notes]
        if self.draws:
            notes += analysis._about_draws()
        text = "\n".join(fill(note, 88) for note in dict.fromkeys(notes))
        terminal.say(text, err=self.as_json or bool(self.output))


def _joined(tables: dict[str, Table]) -> Table:
    """Stack the tables, with each one's title in the column `statistic`."""
    import numpy as np

    from pairlearn._data.tables.table import Table

    parts = list(tables.values())
    titles = np.repeat(list(tables), [len(part["term"]) for part in parts]).astype(object)
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return Table(statistic=titles, **columns)


def _draws_file(ids: pl.Series, draws: Floats, path: Path) -> Iterable[bytes]:
    import pandas as pd
    import polars as pl

    from pairlearn._io.writers import table_stream

    columns = {f"value_{k + 1}": column for k, column in enumerate(draws.T)}
    if path.suffix.lower() != _STATA:
        return table_stream([{ids.name: ids, **columns}], path)
    # Stata merges numbers only with numbers.
    numbers = ids.cast(pl.Int32, strict=False)
    keys = numbers if numbers.cast(pl.String).equals(ids) else ids
    frame = pd.DataFrame({ids.name: keys.to_list(), **columns})
    frame.to_stata(file := io.BytesIO(), write_index=False, version=118)
    return [file.getvalue()]


def _picture(tables: dict[str, Table], level: float, path: Path) -> bytes:
    """Draw a panel for each table. An intercept would dwarf the slopes, so it is left out."""
    from pairlearn import plots
    from pairlearn._cli.results import panels

    shown = dict(tables)
    for title, table in tables.items():
        if (kept := table["term"] != "Intercept").any():
            shown[title] = table._where(kept)
    return panels(shown, plots.estimates, f"Estimates, with {100 * level:g}% bounds", path)
