"""`pairlearn fit`."""

from pathlib import Path
from typing import Any

import click

from pairlearn._cli import options
from pairlearn._cli.options import PATH


@click.command(short_help="Learn a model from items and answers about pairs.")
@options.items
@click.argument("pairs_path", metavar="PAIRS", type=PATH)
@click.option(
    "--target",
    type=PATH,
    metavar="FILE",
    help="For comparisons: a column of values, linked to no item. Without it, the model predicts "
    "percentiles.",
)
@click.option(
    "--labels",
    type=PATH,
    metavar="FILE",
    help="For similarities: the id and class of a few items, to name the classes.",
)
@click.option(
    "--classes",
    type=click.IntRange(min=2),
    metavar="K",
    help="The number of classes.  [default: as many as --labels names, or 2]",
)
@click.option("--majority", metavar="NAME", help="Of two classes, the name of the larger.")
@click.option("--minority", metavar="NAME", help="Of two classes, the name of the smaller.")
@click.option(
    "--id", "id_column", default="id", metavar="COLUMN", help="The column of ids.  [default: id]"
)
@click.option("--ignore", multiple=True, metavar="COLUMN", help="Leave a column out. Repeatable.")
@click.option(
    "--categorical",
    multiple=True,
    metavar="COLUMN",
    help="Read a column of numeric codes as categories. Repeatable.",
)
@click.option(
    "--method",
    type=click.Choice(["auto", "ra", "tt", "rank", "cips", "sd"]),
    default="auto",
    show_default=True,
    help="A published linear method in place of the default: ra, tt or rank for comparisons "
    "(Xu et al. 2019), and cips or sd for similarities (Bao et al. 2022).",
)
@click.option(
    "--prior",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="P",
    help="The share of class 1 among the items. sd needs it, and cips takes its sign from it.",
)
@click.option(
    "--model", type=click.Choice(["auto", "linear", "trees"]), default="auto", show_default=True
)
@click.option("--seed", type=click.IntRange(min=0), default=0, metavar="N", help="[default: 0]")
@click.option("-o", "--output", type=PATH, required=True, metavar="MODEL", help="The model file.")
def fit(
    items_path: Path,
    pairs_path: Path,
    id_column: str,
    ignore: tuple[str, ...],
    categorical: tuple[str, ...],
    output: Path,
    **choices: Any,
) -> None:
    """Learn a model from a table of ITEMS and a table of answers about PAIRS.

    ITEMS has an id column, and features. The columns of PAIRS decide the task:

    \b
      first,second,winner  or  winner,loser    predict a value
      first,second,same                        predict a class

    PAIRS may also have the columns weight and judge. Where only one side of each comparison was
    seen, it has just the column winner, or loser, for --method ra or tt.
    """
    from pairlearn._cli.methods import Request
    from pairlearn._cli.summary import describe
    from pairlearn._files import inputs
    from pairlearn._files.model_file import save
    from pairlearn._files.output import check_destination

    request = Request(pairs_path, **choices)
    check_destination(output, [items_path, pairs_path, request.target, request.labels])
    fitted = request.fit(inputs.read_items(items_path, id_column, ignore, categorical))
    save(fitted, output)
    click.echo(describe(fitted), err=True)
    click.echo(f"Saved the model to {output}.", err=True)
