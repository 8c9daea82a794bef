"""`pairlearn fit`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pairlearn._cli import options, terminal
from pairlearn._utils.errors import InputError
from pairlearn._utils.warnings import naming_items, recording

if TYPE_CHECKING:
    from pairlearn._files.inputs.files import Inputs


@click.command(short_help="Learn a model from items and answers about pairs.")
@options.items_and_pairs
@options.file(
    "--target",
    help="For comparisons: the distribution of the values, as a column of them, or as "
    "lower,upper,count, or as quantile,value. Without it, --labels give the scale; with neither, "
    "the model predicts percentiles.",
)
@options.target_by
@options.row_weight
@options.file(
    "--labels",
    help="The id and true value, or class, of a few items. They name classes. 20 or more random "
    "ones check the judges, and correct them.",
)
@options.judge_validity
@options.control
@click.option(
    "--classes",
    callback=options.count_or_auto,
    metavar="K|auto",
    help="The number of classes.  [default: as many as --labels names, or 2]",
)
@click.option("--majority", metavar="NAME", help="Of two classes, the name of the larger.")
@click.option("--minority", metavar="NAME", help="Of two classes, the name of the smaller.")
@options.features
@options.weigh_judges
@options.flip_probability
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
    type=options.FRACTION,
    metavar="P",
    help="The share of class 1 among the items. sd needs it, and cips takes its sign from it.",
)
@click.option(
    "--model",
    type=click.Choice(["auto", "linear", "trees", "neural", "scores"]),
    default="auto",
    show_default=True,
    help="neural needs the extra torch. With scores, ITEMS holds the scores of another model, "
    "which are only calibrated.",
)
@options.table("--judges", help="Write each judge's verdict, reliability and bias.")
@options.table(
    "--item-estimates",
    help="Write each item's value or class, from its features and its own answers.",
)
@options.file("--report", help="Write an HTML page on how far to trust the model.")
@options.seed
@options.file("-o", "--output", required=True, metavar="MODEL", help="The model file.")
@options.reading(answers=True)
@options.pretrained(fitted=False)
def fit(
    files: "Inputs",
    pretrained: dict[str, Any],
    paths: tuple[Path, ...],
    id_column: str | None,
    ignore: tuple[str, ...],
    categorical: tuple[str, ...],
    control: tuple[str, ...],
    report: Path | None,
    output: Path,
    **choices: Any,
) -> None:
    """Learn a model from a table of ITEMS and one or more tables of answers about PAIRS.

    ITEMS has an id column, and features. Leave it out if PAIRS holds the features, as in
    age_a,age_b, or if there are none. The columns of PAIRS decide the task:

    \b
      first,second,winner  or  winner,loser    predict a value
      first,second,same                        predict a class

    Rows with no answer yet are left out. PAIRS may also have the columns weight and judge. Of
    several files, or those in a folder, each with no judge is a judge of its own. Where only one
    side of each comparison was seen, PAIRS has just the column winner, or loser, for --method ra
    or tt.

    The usual exports are read too: other names, a column for each judge, a row for each item,
    counts, grades, ranked lists, best and worst, matrices, Qualtrics, crowd platforms, PrefLib and
    record linkage. A file is CSV, TSV, xlsx, Parquet, JSON, Stata or SPSS, and may be gzipped; - is
    standard input. The summary says how each was read. ITEMS may be larger than memory, as CSV,
    Parquet or a folder of either. It may also be a folder of photos, whose file names are the ids.
    """
    from pairlearn._cli.methods import Request
    from pairlearn._cli.predictions import estimates
    from pairlearn._cli.questions import ids_of
    from pairlearn._cli.summary import describe
    from pairlearn._estimators.saving import model_bytes
    from pairlearn._files.formats.output import check_destinations
    from pairlearn._files.formats.writers import table_stream
    from pairlearn._files.inputs.rounds import items_and_pairs
    from pairlearn._report import page

    request = Request(files, paths[1:] or paths, **pretrained, **choices)
    if control and request.method != "auto":
        raise InputError(f"--method {request.method} has no controls. Leave --control out.")
    files.choose(controls=control)
    outputs = output, request.judges, request.item_estimates, report
    check_destinations(outputs, [*paths, request.target, request.labels])
    with recording():  # The model keeps the warnings about the files too.
        items, pairs = items_and_pairs(files, paths, id_column, ignore, categorical)
        with naming_items(lambda row: ids_of(items, [row])[0]):
            fitted: Any = request.fit(items, pairs)
    contents: dict[Path, Iterable[bytes]] = {output: [model_bytes(fitted)]}
    if request.judges:
        contents[request.judges] = table_stream([fitted.judges_], request.judges)
    if request.item_estimates:
        parts = estimates(fitted._result, fitted.item_estimates_, items)
        contents[request.item_estimates] = table_stream(parts, request.item_estimates)
    if report:
        contents[report] = [page.encoded(page.report(fitted))]
    terminal.write(contents)
    terminal.say(
        f"{describe(fitted._result, files.account)}\nSaved the model to {output}.", err=True
    )
