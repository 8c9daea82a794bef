"""`pairlearn plan`: how many pairs and labels to buy."""

from functools import partial
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Any

import click

from pairlearn._cli import options, terminal

if TYPE_CHECKING:
    from pairlearn._data.tables.table import Table
    from pairlearn._io.files import Inputs

_amount = partial(click.option, type=float, metavar="X")


@click.command(short_help="Say how many pairs and labels a study needs.")
@click.argument("size", metavar="N_ITEMS", type=int, required=False)
@options.number("--n-items", help="The same as N_ITEMS.")
@_amount("--reliability", help="The goal, such as 0.9.  [default: 0.8, unless there is a budget]")
@_amount("--budget", help="The most to spend. With no goal, the most precise design is chosen.")
@_amount("--pair-cost", default=1.0, help="The cost of one answer.  [default: 1]")
@_amount("--label-cost", help="The cost of measuring one item's true value.")
@options.number("--n-pairs", multiple=True, help="A number of answers to try. Repeatable.")
@options.number("--n-labels", multiple=True, help="A number of labels to try. Repeatable.")
@options.file(
    "--pilot", multiple=True, help="Some answers, in place of --judge-accuracy. Repeatable."
)
@_amount(
    "--judge-accuracy",
    default=0.7,
    help="How often a judge picks the item that most judges would.  [default: 0.7]",
)
@_amount(
    "--judge-validity",
    default=1.0,
    help="The correlation of what the judges agree on with the truth.  [default: 1]",
)
@_amount("--explained", default=0.0, help="The R² of the items' features.  [default: 0]")
@options.plot
@options.seed
@options.as_json
@options.table("-o", "--output", help="Write the designs as a table, such as CSV or xlsx.")
@options.reading(answers=True)
def plan(
    files: "Inputs",
    size: int | None,
    n_items: int | None,
    n_pairs: tuple[int, ...],
    n_labels: tuple[int, ...],
    pilot: tuple[Path, ...],
    plot: Path | None,
    seed: int,
    as_json: bool,
    output: Path | None,
    **terms: Any,
) -> None:
    """Foretell how precise a study of N_ITEMS will be, for several numbers of pairs and labels.

    reliability is a leaderboard's. item_rmse is the error of a fit's estimate for an item, in
    standard deviations. se_ratio is a coefficient's error in analyze, over that with every label.
    """
    from pairlearn._cli import results
    from pairlearn._io.output import check_destinations
    from pairlearn._io.writers import table_stream
    from pairlearn._leaderboard.entry import LeaderboardOptions, rank_files
    from pairlearn._planning.designs import Terms, designs

    if len(sizes := [n for n in (size, n_items) if n is not None]) != 1:
        raise click.UsageError("Give the number of items once, as in: pairlearn plan 120")
    check_destinations((output, plot), pilot)
    assumed = Terms(sizes[0], **terms)
    piloted = rank_files(files, pilot, LeaderboardOptions()) if pilot else None
    table = designs(assumed, n_pairs or None, n_labels or None, piloted, seed)
    contents: dict[Path, Any] = {output: table_stream([table], output)} if output else {}
    if plot:
        contents[plot] = [_picture(table, plot)]
    terminal.write(contents)
    if pilot:
        terminal.say(terminal.table(files.account) + "\n", err=True)
    if as_json:
        click.echo(results.as_json(table))
    elif not output:
        terminal.say(_as_text(table) + "\n")
    answer, *notes = (fill(note, 88) for note in table.notes)
    terminal.say("\n".join([answer, "", *notes]), err=as_json or bool(output))


def _as_text(table: "Table") -> str:
    from pairlearn._data.tables.table import Table, aligned

    digits = dict.fromkeys(("reliability", "item_rmse", "se_ratio"), 2)
    digits["cost"] = 2 if (table["cost"] % 1).any() else 0
    return aligned(
        Table(table, chosen=["yes" * mark for mark in table["chosen"].tolist()]), True, digits
    )


def _picture(table: "Table", path: Path) -> bytes:
    """Draw the reliability, and what the labels change if there are any."""
    from pairlearn import plots
    from pairlearn._cli import results
    from pairlearn._report.page import drawing

    measures = ["reliability", "item_rmse", *["se_ratio"] * bool(table["n_labels"].any())]
    with drawing(6.5, 2.6 * len(measures), "plan") as figure:
        for measure, ax in zip(measures, figure.subplots(len(measures)), strict=True):
            plots.plan(table, measure, ax)
        return results.picture_bytes(figure, path)
