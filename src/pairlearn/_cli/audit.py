"""`pairlearn audit`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pairlearn._cli import options, terminal
from pairlearn._utils.errors import InputError, count, quote

if TYPE_CHECKING:
    from pairlearn._io.files import Inputs


@click.command(short_help="Estimate what the answers give away about each item.")
@options.items_and_pairs
@options.file(
    "--target",
    help="The distribution of the values. Without it, percentiles are what is recovered.",
)
@click.option(
    "--level",
    type=options.FRACTION,
    metavar="X",
    help="The exposure to stay under.  [default: an R² of 0.8, or an accuracy of 0.95]",
)
@options.number(
    "--top", default=10, help="How many of the most exposed items to name.  [default: 10]"
)
@click.option(
    "--classes",
    callback=options.count_or_auto,
    metavar="K|auto",
    help="For similarities.  [default: 2]",
)
@options.row_weight
@options.weigh_judges
@options.flip_probability
@options.features
@options.seed
@options.as_json
@options.reading(answers=True)
@options.pretrained(fitted=False)
def audit(
    files: "Inputs",
    pretrained: dict[str, Any],
    paths: tuple[Path, ...],
    target: Path | None,
    row_weight: str | None,
    level: float | None,
    top: int,
    classes: int | str | None,
    weigh_judges: bool | str,
    flip_probability: float | None,
    seed: int,
    as_json: bool,
    **columns: Any,
) -> None:
    """Estimate how closely someone who holds these files could recover each item's value or class.

    It needs no label. It names the most exposed items, and the most pairs that an item should be
    in. It prints no estimate of any item's value.
    """
    from pairlearn._data.answers.comparisons import Comparisons
    from pairlearn._io.files import blaming
    from pairlearn._io.items import ids_of
    from pairlearn._io.pairs import items_and_pairs
    from pairlearn._planning import privacy

    items, pairs = items_and_pairs(files, paths, **columns)
    if classes and isinstance(pairs, Comparisons):
        raise InputError("The answers are comparisons, so --classes does not apply. Leave it out.")
    with blaming(*(paths[1:] or paths)):
        result = privacy.audit(
            items.features,
            pairs,  # type: ignore[arg-type]
            files.target(target) if target else None,
            sample_weight=row_weight,
            level=level,
            n_classes=classes or 2,
            weigh_judges=weigh_judges,
            flip_probability=flip_probability or 0.0,
            **{name: value for name, value in pretrained.items() if value},
            random_state=seed,
            verbose=True,
        )
    exposed = {name: column[:top].tolist() for name, column in result.items.items()}
    exposed = {"id": ids_of(items, exposed.pop("row")).to_list(), **exposed}
    appearances = result.items["appearances"]
    facts = {name: value for name, value in vars(result).items() if name != "items"} | {
        "n_items": pairs.n_items,
        "n_compared": len(appearances),
        "mean_appearances": float(appearances.mean()),
        "most_appearances": int(appearances.max()),
        "most_exposed": [
            dict(zip(exposed, row, strict=True)) for row in zip(*exposed.values(), strict=True)
        ],
    }
    if as_json:
        click.echo(json.dumps(facts, indent=2))
    else:
        terminal.say(_in_words(facts, "value" if target else "percentile"))


def _in_words(facts: dict[str, Any], what: str) -> str:
    of_values = facts["measure"] == "r2"

    def figure(value: float) -> str:
        return f"R²\xa0{value:.2f}" if of_values else f"{value:.1%}\xa0accuracy"

    scale = " An R² of 1 is exact, and 0 is a guess of the average." if of_values else ""
    lines = {
        "Pairs": f"{facts['n_compared']:,} of {facts['n_items']:,} items are in "
        f"{facts['mean_appearances']:.1f} pairs on average, and {facts['most_appearances']:,} at "
        "most.",
        "Exposure": f"These files give away each such item's {what if of_values else 'class'} "
        f"with {figure(facts['with_answers'])}. Its features alone give "
        f"{figure(facts['features_alone'])}.{scale}",
    }
    if facts["n_compared"] < facts["n_items"]:
        lines["All items"] = f"{figure(facts['all_items'])}, with those that are in no pair."
    level, cap = figure(facts["level"]), facts["max_appearances"]
    if cap is None:
        lines["Cap"] = f"Even 128 pairs an item would stay under {level}."
    elif cap:
        lines["Cap"] = (
            f"To stay under {level}, put no item in more than {count(cap, 'pair')}: see "
            "suggest --max-appearances. Pairs that a model chose can tell more than random ones."
        )
    else:
        is_hopeless = facts["features_alone"] > facts["level"]
        cause = "the features alone pass" if is_hopeless else "one pair passes"
        lines["Cap"] = f"No cap is enough: {cause} {level}. See --level."
    lines["Caution"] = "These are estimates for one attack, and no guarantee."
    rows = [
        f"  {quote(item['id']):<24}{item['appearances']:>8,}{item['exposure']:>11.3f}"
        f"{item['features_alone']:>17.3f}"
        for item in facts["most_exposed"]
    ]
    head = f"\n{'The most exposed':<26}{'Pairs':>8}{'Exposure':>11}{'Features alone':>17}"
    return "\n".join([terminal.table(lines), head, *rows]) if rows else terminal.table(lines)
