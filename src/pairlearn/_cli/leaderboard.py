"""`pairlearn leaderboard`.

How `pairlearn leaderboard` writes its table.
"""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Any

import click
import numpy as np

from pairlearn import plots
from pairlearn._cli import options, results, terminal
from pairlearn._data.tables.table import Table, aligned
from pairlearn._utils.errors import InputError

if TYPE_CHECKING:
    from pairlearn._io.files import Inputs


@click.command(short_help="Rank the items of some comparisons, with intervals.")
@click.argument("paths", metavar="PAIRS...", type=options.PATH, nargs=-1, required=True)
@options.control
@click.option(
    "--cluster",
    multiple=True,
    metavar="COLUMN",
    help="A column, such as the prompt, whose answers are not independent. Repeatable.",
)
@click.option("--by", metavar="COLUMN", help="Give a table for each value of this column.")
@click.option(
    "--segments",
    callback=partial(options.count_or_auto, least=1),
    metavar="K|auto",
    help="Split the judges into camps of one taste, and give a table for each.",
)
@click.option(
    "--weigh-judges",
    is_flag=True,
    help="Count careless judges less, and turn reversed ones round. It overrules a minority.",
)
@click.option("--no-prior", is_flag=True, help="Fit by maximum likelihood, as other tools do.")
@click.option("--elo", is_flag=True, help="Give scores in Elo points, with a mean of 1,000.")
@options.level
@options.plot
@options.table("--effects", help="Write the effects of the controls and the side.")
@options.table("--judges", help="Write each judge's agreement, verdict and any segment.")
@options.seed
@options.as_json
@options.table("-o", "--output", help="Write the leaderboard as a table, such as CSV or xlsx.")
@options.reading(answers=True)
def leaderboard(
    files: "Inputs",
    paths: tuple[Path, ...],
    control: tuple[str, ...],
    cluster: tuple[str, ...],
    by: str | None,
    segments: int | str | None,
    weigh_judges: bool,
    no_prior: bool,
    elo: bool,
    level: float,
    plot: Path | None,
    effects: Path | None,
    judges: Path | None,
    seed: int,
    as_json: bool,
    output: Path | None,
) -> None:
    """Rank the items of one or more tables of comparisons, best first.

    PAIRS are as for fit, such as model_a,model_b,winner, and need no ITEMS. Scores are those of
    the Bradley-Terry model, and win_rate is against an average rival. Each range of rank holds for
    its own item. Every answer counts as it was given, and the bounds allow for judges who differ.
    """
    from pairlearn._cli import results
    from pairlearn._data.answers.comparisons import Comparisons
    from pairlearn._io.files import blaming
    from pairlearn._io.formats.sources import STANDARD, name_of
    from pairlearn._io.output import check_destinations
    from pairlearn._io.pairs import pairs_as_read
    from pairlearn._io.writers import table_stream
    from pairlearn._leaderboard.entry import LeaderboardOptions

    check_destinations((output, effects, judges, plot), paths)
    for option, path in (("--effects", effects), ("--judges", judges)):
        if path == STANDARD and (as_json or not output):
            raise InputError(f"The table goes to standard output. Give {option} a file, or add -o.")
    clusters, prior = tuple(dict.fromkeys(cluster)), None if no_prior else "auto"
    request = LeaderboardOptions(
        control, clusters, by, segments or 1, weigh_judges, prior, level, elo, seed
    )
    files.choose(**request.choices)
    items, pairs, readings = pairs_as_read(files, paths)
    if not isinstance(pairs, Comparisons):
        raise InputError(f"{name_of(paths[0])} holds similarities, which put nothing in order.")
    with blaming(*paths):
        rows = request.run(items, pairs, readings)
    contents: dict[Path, Iterable[bytes]] = {}
    for path, own in ((output, rows), (effects, rows.effects), (judges, rows.judges)):
        if path and own is not None:
            contents[path] = table_stream([own], path)
    if plot:
        contents[plot] = [picture(rows, level, elo, plot)]
    terminal.write(contents)
    terminal.say(terminal.table(files.account) + "\n", err=True)
    if as_json:
        click.echo(results.as_json(rows))
    elif not output:
        terminal.say(as_text(rows, elo))
    terminal.say(remarks(rows), err=as_json or bool(output))


_MOST_PANELS, _MOST_DRAWN = 12, 60


def as_text(rows: Table, elo: bool) -> str:
    """Scores get the digits that matter, which --json and -o don't limit."""
    digits = dict.fromkeys(("score", "se", "lower", "upper"), 0 if elo else 2) | {"win_rate": 3}
    parts = []
    for group, table in _split(rows, "group").items():
        for segment, own in _split(table, "segment").items():
            title = ", ".join(filter(None, [group, segment and f"Segment {segment}"]))
            parts.append(f"{title}\n" * bool(title) + aligned(own, True, digits) + "\n")
    return "\n".join(parts)


def remarks(rows: Table) -> str:
    tables = (aligned(each, True, {"share": 2}) + "\n" for each in rows._below)
    notes = (fill(each, 88, break_on_hyphens=False) for each in rows.notes)
    return "\n".join([*tables, *notes])


def picture(rows: Table, level: float, elo: bool, path: Path) -> bytes:
    """A panel for each category. A title says so where more would not be legible."""
    panels, groups = {}, _split(rows, "group")
    for k, (title, own) in enumerate(list(groups.items())[:_MOST_PANELS]):
        if (n := len(names := list(dict.fromkeys(own["name"])))) > _MOST_DRAWN:
            title = f"The first {_MOST_DRAWN} of {n:,}" + f" in {title}" * bool(title)
        if len(groups) > _MOST_PANELS:
            title = f"{k + 1} of {len(groups):,}: {title}"
        drawn = np.isin(own["name"], names[:_MOST_DRAWN])
        panels[title] = Table({name: column[drawn] for name, column in own.items()})
    axis = f"{'Elo rating' if elo else 'Score in log-odds'}, with {100 * level:g}% bounds"
    return results.panels(panels, plots.leaderboard, axis, path, one_scale=True)


def _split(rows: Table, by: str) -> dict[Any, Table]:
    if by not in rows:
        return {"": rows}
    return {
        key: Table({k: v[rows[by] == key] for k, v in rows.items() if k != by})
        for key in dict.fromkeys(rows[by])
    }
