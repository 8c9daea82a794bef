"""`pairlearn suggest`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pairlearn._cli import options, terminal
from pairlearn._utils.errors import InputError, count, listing, quote

if TYPE_CHECKING:
    from pairlearn._io.files import Inputs
    from pairlearn._planning.suggestions import Questions

_N_LABELS = 50


@click.command(short_help="Write the pairs most worth asking about next.")
@options.items
@options.file(
    "--model",
    "model_path",
    metavar="MODEL",
    help="The model so far. Without one, pairs are random and spread evenly over the items.",
)
@options.file(
    "--asked",
    multiple=True,
    metavar="PAIRS",
    help="Pairs not to repeat, answered or not. Repeatable.",
)
@options.number(
    "-n",
    "n_pairs",
    type=click.IntRange(min=1),
    help="How many pairs. It may be left out with --to-label.",
)
@options.within
@options.number(
    "--max-appearances",
    type=click.IntRange(min=1),
    help="The most pairs that an item may be in, with those of --asked.",
)
@click.option(
    "--random-share",
    type=click.FloatRange(0, 1),
    default=0.25,
    metavar="SHARE",
    help="The share of random pairs, on which a fit judges itself.  [default: 0.25]",
)
@click.option(
    "--question",
    type=click.Choice(["larger", "same"]),
    help="Which is larger, or whether they are the same.  [default: as before, or larger]",
)
@options.table(
    "--to-label",
    help="Write the items to measure, for fit --labels: a fair sample, which checks the model. "
    "With a model of classes and no --n-labels, a few typical ones, which name them.",
)
@options.number(
    "--n-labels",
    type=click.IntRange(min=1),
    help=f"How many items to measure.  [default: {_N_LABELS}]",
)
@options.id_column
@options.seed
@options.table_output
@click.option("--force", is_flag=True, help="Replace a file even if it has been filled in.")
@options.reading(answers=True)
@options.pretrained(fitted=True)
def suggest(
    files: "Inputs",
    pretrained: dict[str, Any],
    items_path: Path,
    model_path: Path | None,
    asked: tuple[Path, ...],
    n_pairs: int | None,
    to_label: Path | None,
    n_labels: int | None,
    id_column: str | None,
    seed: int,
    output: Path | None,
    force: bool,
    **choices: Any,
) -> None:
    """Write new pairs of ITEMS, with the answer left empty.

    Fill in some or all of the answers, keep the other columns, and give the file to fit beside
    the earlier ones.
    """
    if n_labels and not to_label:
        raise click.UsageError("--n-labels needs --to-label, the file to write the items to.")
    if not n_pairs and (output or not to_label):
        raise click.UsageError("Missing option '-n', the number of pairs.")
    import numpy as np

    from pairlearn._cli import results
    from pairlearn._cli.options import load_model
    from pairlearn._data.answers.labels import FEWEST_LABELS
    from pairlearn._estimators.classifier import PairClassifier
    from pairlearn._io.formats.sources import STANDARD
    from pairlearn._io.output import FilledInError, Work, check_destinations
    from pairlearn._io.writers import table_stream
    from pairlearn._planning import suggestions as planning
    from pairlearn._utils.warnings import warn

    output = output or STANDARD
    replacing = [Work.FILLED_IN, Work.EXPORT] if force else []
    try:
        check_destinations([output, to_label], [items_path, model_path, *asked], replacing)
    except FilledInError as error:
        raise InputError(f"{error} To replace it all the same, give --force.") from None
    model = load_model(model_path, files, pretrained) if model_path else None
    if not model and any(pretrained.values()):
        warn("no_model", "With no --model the pairs are random, so nothing is embedded yet.")
    if to_label and not (n_labels or (n_pairs and isinstance(model, PairClassifier))):
        n_labels = _N_LABELS
    if model:
        items = files.new_items(items_path, model._result.encoder, id_column)
    else:
        items = files.items(items_path, id_column)
    earlier = results.read_asked(files, asked, items)
    found = planning.suggest(
        items.features,
        n_pairs or 0,
        model=model,
        asked=earlier,
        n_labels=n_labels or 0,
        random_state=seed,
        **choices,
    )
    wanted = [found.to_check] if n_labels else found.to_label.values()
    ids = results.ids_of(items, np.concatenate([found.first, found.second, *wanted]))
    contents, lines, examples = {}, [], ids[2 * found.n_pairs :]
    if n_pairs:
        contents[output] = table_stream([results.as_table(found, ids)], output)
        lines += _about_pairs(found, results.ANSWER_COLUMNS[found.question])
        if model and not asked:
            lines.append("A model file holds no pairs. To avoid repeats, give them with --asked.")
    if to_label:
        table = {"id": examples, "label": results.blanks(len(examples))}
        contents[to_label] = table_stream([table], to_label)
    terminal.write(contents, replacing)
    if n_labels:
        lines.append(
            f"Drew {count(len(examples), 'item')} to measure. Fill in label from the top down, "
            f"skipping none, and give the file to fit --labels. A check needs {FEWEST_LABELS} "
            "or more."
        )
    elif found.to_label:
        lines.append("Labels for these items would name the classes:")
        for name, own in found.to_label.items():
            lines.append(f"  Class {quote(name)}: {listing(examples[: len(own)])}")
            examples = examples[len(own) :]
    terminal.say("\n".join(lines), err=True)


def _about_pairs(found: "Questions", column: str) -> list[str]:
    parts = [f"{found.n_links:,} across weakly linked groups"] * bool(found.n_links)
    if n_targeted := int(found.targeted.sum()):
        parts.append(f"{n_targeted:,} chosen by the model")
    if found.n_links + n_targeted < found.n_pairs:
        parts.append("and the rest random" if parts else "all random")
    words = "yes or no" if found.question == "same" else "first, second or tie, for the larger"
    return [
        f"Suggested {count(found.n_pairs, 'pair')}: {', '.join(parts)}.",
        f"Fill in {column} with {words}.",
    ]
