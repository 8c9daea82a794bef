"""`pairlearn analyze`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pairlearn._cli import options, terminal
from pairlearn._utils.errors import InputError
from pairlearn._utils.warnings import naming_items

if TYPE_CHECKING:
    from pairlearn._files.inputs.files import Inputs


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
    from pairlearn._analysis import entry
    from pairlearn._cli import findings, results
    from pairlearn._cli.questions import ids_of
    from pairlearn._data.answers.comparisons import Comparisons
    from pairlearn._files.formats.output import check_destinations
    from pairlearn._files.formats.sources import STANDARD
    from pairlearn._files.formats.writers import table_stream
    from pairlearn._files.inputs import files as inputs
    from pairlearn._files.inputs.rounds import items_and_pairs

    asked = findings.Asked(*(choices.pop(name) for name in findings.Asked._fields))
    asked.check()
    findings.check_draws_name(draws)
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
    rows = findings.joined(tables)
    contents: dict[Path, Iterable[bytes]] = {}
    if output:
        contents[output] = table_stream([rows], output)
    if draws:
        ids = ids_of(items, range(pairs.n_items))
        contents[draws] = findings.draws_file(id_column or "id", ids, analysis.draws, draws)
    if plot:
        contents[plot] = [findings.picture(tables, analysis.level, plot)]
    terminal.write(contents)
    terminal.say(terminal.table(files.account) + "\n", err=True)
    if as_json:
        click.echo(results.as_json(rows))
    elif not output:
        terminal.say(findings.as_text(tables, analysis.level))
    notes = findings.notes(tables, analysis, bool(draws))
    terminal.say(notes, err=as_json or bool(output))
