"""`pairlearn leaderboard`."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pairlearn._cli import options, terminal
from pairlearn._utils.errors import InputError

if TYPE_CHECKING:
    from pairlearn._files.inputs.files import Inputs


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
    from pairlearn._cli import results, standings
    from pairlearn._data.answers.comparisons import Comparisons
    from pairlearn._files.formats.output import check_destinations
    from pairlearn._files.formats.sources import STANDARD, name_of
    from pairlearn._files.formats.writers import table_stream
    from pairlearn._files.inputs.files import blaming
    from pairlearn._files.inputs.rounds import pairs_as_read
    from pairlearn._leaderboard.entry import Request

    check_destinations((output, effects, judges, plot), paths)
    for option, path in (("--effects", effects), ("--judges", judges)):
        if path == STANDARD and (as_json or not output):
            raise InputError(f"The table goes to standard output. Give {option} a file, or add -o.")
    clusters, prior = tuple(dict.fromkeys(cluster)), None if no_prior else "auto"
    request = Request(control, clusters, by, segments or 1, weigh_judges, prior, level, elo, seed)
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
        contents[plot] = [standings.picture(rows, level, elo, plot)]
    terminal.write(contents)
    terminal.say(terminal.table(files.account) + "\n", err=True)
    if as_json:
        click.echo(results.as_json(rows))
    elif not output:
        terminal.say(standings.as_text(rows, elo))
    terminal.say(standings.remarks(rows), err=as_json or bool(output))
