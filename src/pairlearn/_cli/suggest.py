"""`pairlearn suggest`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pairlearn._cli import options, terminal
from pairlearn._utils.errors import InputError, count, listing, quote

if TYPE_CHECKING:
    from pairlearn._files.inputs.files import Inputs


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
@options.number("-n", "n_pairs", type=click.IntRange(min=1), required=True, help="How many pairs.")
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
@options.file(
    "--to-label",
    help="For classes: write the few items whose labels would name them, for fit --labels.",
)
@options.id_column
@options.seed
@options.table_output
@options.reading(answers=True)
def suggest(
    files: "Inputs",
    items_path: Path,
    model_path: Path | None,
    asked: tuple[Path, ...],
    to_label: Path | None,
    id_column: str | None,
    seed: int,
    output: Path | None,
    **choices: Any,
) -> None:
    """Write new pairs of ITEMS, with the answer left empty.

    Fill in some or all of the answers, keep the other columns, and give the file to fit beside
    the earlier ones.
    """
    import numpy as np

    from pairlearn._cli import questions
    from pairlearn._estimators.classifier import PairClassifier
    from pairlearn._estimators.saving import load
    from pairlearn._files.formats.output import check_destinations
    from pairlearn._files.formats.sources import STANDARD
    from pairlearn._files.formats.writers import table_stream
    from pairlearn._planning import suggest as planning

    output = output or STANDARD
    check_destinations([output, to_label], [items_path, model_path, *asked])
    model = load(model_path) if model_path else None
    if to_label and not isinstance(model, PairClassifier):
        raise InputError("--to-label needs a --model of classes. Give one, or leave it out.")
    if model:
        items = files.new_items(items_path, model._result.encoder, id_column)
    else:
        items = files.items(items_path, id_column)
    earlier = questions.read_asked(files, asked, items)
    found = planning.suggest(
        items.features, model=model, asked=earlier, random_state=seed, **choices
    )
    rows = np.concatenate([found.first, found.second, *found.to_label.values()])
    ids = questions.ids_of(items, rows)
    contents = {output: table_stream([questions.as_table(found, ids)], output)}
    examples = ids[2 * found.n_pairs :]
    if to_label:
        table = {"id": examples, "label": questions.blanks(len(examples))}
        contents[to_label] = table_stream([table], to_label)
    terminal.write(contents)
    n_targeted, column = int(found.targeted.sum()), questions.ANSWER_COLUMNS[found.question]
    how = f"{n_targeted:,} chosen by the model, and the rest random" if n_targeted else "all random"
    words = "yes or no" if found.question == "same" else "first, second or tie, for the larger"
    lines = [f"Suggested {count(found.n_pairs, 'pair')}: {how}.", f"Fill in {column} with {words}."]
    if model and not asked:
        lines.append("A model file holds no pairs. To avoid repeats, give them with --asked.")
    if found.to_label:
        lines.append("Labels for these items would name the classes:")
        for name, own in found.to_label.items():
            lines.append(f"  Class {quote(name)}: {listing(examples[: len(own)])}")
            examples = examples[len(own) :]
    terminal.say("\n".join(lines), err=True)
