"""`pairlearn fit`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from pairlearn._cli import options
from pairlearn._cli.options import PATH
from pairlearn._errors import InputError, count


@click.command(short_help="Learn a model from items and answers about pairs.")
@options.items
@click.argument("pairs_path", metavar="PAIRS", type=PATH)
@click.option(
    "--target",
    "target_path",
    type=PATH,
    metavar="FILE",
    help="For comparisons: a column of values, linked to no item. Without it, the model predicts "
    "percentiles.",
)
@click.option(
    "--labels",
    "labels_path",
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
    "--model", type=click.Choice(["auto", "linear", "trees"]), default="auto", show_default=True
)
@click.option("--seed", type=click.IntRange(min=0), default=0, metavar="N", help="[default: 0]")
@click.option("-o", "--output", type=PATH, required=True, metavar="MODEL", help="The model file.")
def fit(
    items_path: Path,
    pairs_path: Path,
    target_path: Path | None,
    labels_path: Path | None,
    classes: int | None,
    majority: str | None,
    minority: str | None,
    id_column: str,
    ignore: tuple[str, ...],
    categorical: tuple[str, ...],
    model: str,
    seed: int,
    output: Path,
) -> None:
    """Learn a model from a table of ITEMS and a table of answers about PAIRS.

    ITEMS has an id column, and features. The columns of PAIRS decide the task:

    \b
      first,second,winner  or  winner,loser    predict a value
      first,second,same                        predict a class

    PAIRS may also have the columns weight and judge.
    """
    from pairlearn._cli.summary import describe
    from pairlearn._data.comparisons import Comparisons
    from pairlearn._estimators.classifier import PairClassifier
    from pairlearn._estimators.regressor import PairRegressor
    from pairlearn._files import inputs
    from pairlearn._files.model_file import Model, save
    from pairlearn._files.output import check_destination

    check_destination(output, [items_path, pairs_path, target_path, labels_path])
    items = inputs.read_items(items_path, id_column, ignore, categorical)
    pairs = inputs.read_pairs(pairs_path, items.ids)
    shared: dict[str, Any] = {"model": model, "random_state": seed, "verbose": True}
    fitted: Model
    if isinstance(pairs, Comparisons):
        _refuse(
            f"{pairs_path} holds comparisons",
            {"labels": labels_path, "classes": classes, "majority": majority, "minority": minority},
        )
        target = inputs.read_target(target_path) if target_path else None
        fitted = PairRegressor(target, **shared)
        with inputs.blaming(pairs_path):
            fitted.fit(items.features, pairs)
    else:
        _refuse(f"{pairs_path} holds similarities", {"target": target_path})
        labels = inputs.read_labels(labels_path, items) if labels_path else None
        names = labels.classes() if labels else []
        n_names = len(set(names))
        if classes is not None and n_names > classes:
            raise InputError(
                f"{labels_path} names {count(n_names, 'class', 'classes')}, but --classes is "
                f"{classes}. Correct one of the two."
            )
        sizes: dict[str, Any] = {"majority": majority, "minority": minority}
        if labels:
            _refuse("--labels names the classes", sizes)
        fitted = PairClassifier(classes or max(n_names, 2), **sizes, **shared)
        with inputs.blaming(pairs_path):
            fitted.fit(items.features, pairs)
        if labels:
            fitted.name_classes(items.features.take(labels.rows), names)
    fitted.verbose = False
    save(fitted, output)
    click.echo(describe(fitted), err=True)
    click.echo(f"Saved the model to {output}.", err=True)


def _refuse(cause: str, given: Mapping[str, object]) -> None:
    for option, value in given.items():
        if value is not None:
            raise InputError(f"{cause}, so --{option} does not apply. Leave it out.")
