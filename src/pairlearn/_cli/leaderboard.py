"""`pairlearn leaderboard`: the items in order, as text, a table, JSON or a picture."""

from functools import partial
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Any

import click

from pairlearn._cli import options, terminal
from pairlearn._utils.errors import InputError

if TYPE_CHECKING:
    from pairlearn._data.tables.table import Table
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
    from pairlearn._io.formats.sources import STANDARD
    from pairlearn._io.output import check_destinations
    from pairlearn._io.writers import table_stream
    from pairlearn._leaderboard.entry import LeaderboardOptions, rank_files

    check_destinations((output, effects, judges, plot), paths)
    for option, path in (("--effects", effects), ("--judges", judges)):
        if path == STANDARD and (as_json or not output):
            raise InputError(f"The table goes to standard output. Give {option} a file, or add -o.")
    clusters, prior = tuple(dict.fromkeys(cluster)), None if no_prior else "auto"
    chosen = LeaderboardOptions(
        control, clusters, by, segments or 1, weigh_judges, prior, level, elo, seed
    )
    rows = rank_files(files, paths, chosen)
    tables = (output, rows), (effects, rows.effects), (judges, rows.judges)
    contents: dict[Path, Any] = {k: table_stream([table], k) for k, table in tables if k and table}
    if plot:
        contents[plot] = [_picture(rows, level, elo, plot)]
    terminal.write(contents)
    terminal.say(terminal.table(files.account) + "\n", err=True)
    if as_json:
        click.echo(results.as_json(rows))
    elif not output:
        terminal.say(_as_text(rows, elo))
    terminal.say(_remarks(rows), err=as_json or bool(output))


def _as_text(rows: "Table", elo: bool) -> str:
    """Scores get the digits that matter, which --json and -o don't limit."""
    from pairlearn._data.tables.table import aligned

    digits = dict.fromkeys(("score", "se", "lower", "upper"), 0 if elo else 2) | {"win_rate": 3}
    lines = []
    for group, of_group in _split(rows, "group").items():
        for segment, table in _split(of_group, "segment").items():
            titles = [group, f"Segment {segment}" if segment else ""]
            if any(titles):
                lines.append(", ".join(filter(None, titles)))
            lines.append(aligned(table, True, digits) + "\n")
    return "\n".join(lines)


def _remarks(rows: "Table") -> str:
    from pairlearn._data.tables.table import aligned

    tables = (aligned(table, True, {"share": 2}) + "\n" for table in rows._below)
    notes = (fill(note, 88, break_on_hyphens=False) for note in rows.notes)
    return "\n".join([*tables, *notes])


def _picture(
    rows: "Table", level: float, elo: bool, path: Path, most_panels: int = 12, most_items: int = 60
) -> bytes:
    """Draw a panel for each group. A title says so where more would not be legible."""
    from pairlearn import plots
    from pairlearn._cli import results

    panels, groups = {}, _split(rows, "group")
    for k, (group, table) in enumerate(list(groups.items())[:most_panels], 1):
        names, title = list(dict.fromkeys(table["name"])), group
        if len(names) > most_items:
            title = " in ".join(filter(None, [f"The first {most_items} of {len(names):,}", group]))
        if len(groups) > most_panels:
            title = f"{k} of {len(groups):,}: {title}"
        panels[title] = _where(table, [name in names[:most_items] for name in table["name"]])
    axis = f"{'Elo rating' if elo else 'Score in log-odds'}, with {100 * level:g}% bounds"
    return results.panels(panels, plots.leaderboard, axis, path, one_scale=True)


def _split(rows: "Table", by: str) -> dict[Any, "Table"]:
    if by not in rows:
        return {"": rows}
    return {key: _where(rows, rows[by] == key, without=by) for key in dict.fromkeys(rows[by])}


def _where(rows: "Table", kept: Any, without: str = "") -> "Table":
    return type(rows)({name: column[kept] for name, column in rows.items() if name != without})
