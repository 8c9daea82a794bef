"""`pairlearn fit`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pairlearn._cli import terminal
from pairlearn._cli.options import PATH, reading
from pairlearn._errors import InputError

if TYPE_CHECKING:
    from pairlearn._files.inputs import Inputs


def _count_or_auto(context: click.Context, option: click.Parameter, value: str | None) -> Any:
    return value if value in (None, "auto") else click.IntRange(min=2)(value, option, context)


@click.command(short_help="Learn a model from items and answers about pairs.")
@click.argument("paths", metavar="[ITEMS] PAIRS", type=PATH, nargs=-1, required=True)
@click.option(
    "--target",
    type=PATH,
    metavar="FILE",
    help="For comparisons: the distribution of the values, as a column of them, or as "
    "lower,upper,count, or as quantile,value. Without it, --labels give the scale; with neither, "
    "the model predicts percentiles.",
)
@click.option(
    "--labels",
    type=PATH,
    metavar="FILE",
    help="The id and true value, or class, of a few items. They join the fit, and name classes.",
)
@click.option(
    "--classes",
    callback=_count_or_auto,
    metavar="K|auto",
    help="The number of classes.  [default: as many as --labels names, or 2]",
)
@click.option("--majority", metavar="NAME", help="Of two classes, the name of the larger.")
@click.option("--minority", metavar="NAME", help="Of two classes, the name of the smaller.")
@click.option("--id", "id_column", metavar="COLUMN", help="The column of ids.  [default: id]")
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
@click.option(
    "--embeddings",
    metavar="NAME",
    help="Read free text with this sentence-transformers model, in place of TF-IDF.",
)
@click.option(
    "--judges", type=PATH, metavar="FILE", help="Write each judge's reliability and bias."
)
@click.option(
    "--item-estimates",
    type=PATH,
    metavar="FILE",
    help="Write each item's value or class, from its features and its own answers.",
)
@click.option("--seed", type=click.IntRange(min=0), default=0, metavar="N", help="[default: 0]")
@click.option("-o", "--output", type=PATH, required=True, metavar="MODEL", help="The model file.")
@reading(answers=True)
def fit(
    files: "Inputs",
    paths: tuple[Path, ...],
    id_column: str | None,
    ignore: tuple[str, ...],
    categorical: tuple[str, ...],
    output: Path,
    **choices: Any,
) -> None:
    """Learn a model from a table of ITEMS and a table of answers about PAIRS.

    ITEMS has an id column, and features. Leave it out if PAIRS holds the features, as in
    age_a,age_b, or if there are none. The columns of PAIRS decide the task:

    \b
      first,second,winner  or  winner,loser    predict a value
      first,second,same                        predict a class

    PAIRS may also have the columns weight and judge. Where only one side of each comparison was
    seen, it has just the column winner, or loser, for --method ra or tt.

    The usual exports are read too: other names, a column for each judge, a row for each item,
    counts, grades, ranked lists, and best and worst. A file is CSV, TSV, xlsx, Parquet or JSON
    Lines, and may be gzipped; - is standard input. The summary says how each was read. ITEMS
    may be larger than memory, as CSV, Parquet or a folder of Parquet files.
    """
    if len(paths) > 2:
        raise click.UsageError(f"Give ITEMS and PAIRS, or PAIRS alone, not {len(paths)} files.")
    from pairlearn._cli.methods import Request
    from pairlearn._cli.predictions import estimates
    from pairlearn._cli.summary import describe
    from pairlearn._files.model_file import model_bytes
    from pairlearn._files.output import check_destination
    from pairlearn._files.writers import table_stream

    request = Request(files, paths[-1], **choices)
    outputs = [path for path in (output, request.judges, request.item_estimates) if path]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise InputError("Two of the outputs have the same path. Give each its own.")
    for path in outputs:
        check_destination(path, [*paths, request.target, request.labels])
    if len(paths) == 2:
        items = files.items(paths[0], id_column, ignore, categorical)
        pairs = files.pairs(request.pairs, items)
    else:
        pairs, items = files.pairs_with_items(request.pairs, id_column, ignore, categorical)
    fitted: Any = request.fit(items, pairs)
    contents: dict[Path, Iterable[bytes]] = {output: [model_bytes(fitted)]}
    if request.judges:
        contents[request.judges] = table_stream([fitted.judges_], request.judges)
    if request.item_estimates:
        parts = estimates(fitted, items)
        contents[request.item_estimates] = table_stream(parts, request.item_estimates)
    terminal.write(contents)
    terminal.say(f"{describe(fitted, files.account)}\nSaved the model to {output}.", err=True)
