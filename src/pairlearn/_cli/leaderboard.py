"""`pairlearn leaderboard`: the items in order, as text, a table, JSON or a picture."""

import json
from contextlib import suppress
from functools import partial
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Any

import click

from pairlearn._cli import options, terminal
from pairlearn._utils.errors import InputError, listing, quote

if TYPE_CHECKING:
    from pairlearn._data.tables.table import Table
    from pairlearn._io.files import Inputs


GATE_CLOSED = 3
"""The exit status where an item falls short of --require."""


def _rates(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> Any:
    """Split each NAME=RATE. A name may hold an equals sign."""
    rates = {}
    for text in texts:
        name, _, rate = text.rpartition("=")
        with suppress(ValueError):
            share = float(rate.removesuffix("%")) / (100 if rate.endswith("%") else 1)
            if name and name not in rates and 0 <= share < 1:
                rates[name] = share
                continue
        raise click.BadParameter(f"Write it as in new=0.5, once for each name; not {text!r}.")
    return rates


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
@click.option("--baseline", metavar="NAME", help="Give scores and win rates against this item.")
@click.option(
    "--require",
    multiple=True,
    callback=_rates,
    metavar="NAME=RATE",
    help="With --baseline: exit with status 3 unless this item's win_rate_lower is over RATE. "
    "Repeatable.",
)
@options.trust
@click.option(
    "--match",
    metavar="COLUMN",
    help="With --trust: the column that is equal where two judges saw the same battle.  "
    "[default: battle, or else the prompt]",
)
@options.file(
    "--anchors",
    help="A few items with known marks or grades, as name,mark or name,grade. They put every item "
    "on that scale.",
)
@options.file(
    "--grades",
    help="Each grade's lowest mark, as grade,lowest. Where the anchors are grades: a column grade, "
    "from worst to best.",
)
@click.option("--split-half", is_flag=True, help="Also correlate two random halves of the judges.")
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
@options.table("--judges", help="Write each judge's agreement, verdict, fit and any segment.")
@options.file("--summary", help="Write the reliability and the study's size, as JSON.")
@options.file("--report", help="Write one HTML page: the order, its reliability and the judges.")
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
    baseline: str | None,
    require: dict[str, float],
    trust: tuple[str, ...],
    match: str | None,
    anchors: Path | None,
    grades: Path | None,
    split_half: bool,
    segments: int | str | None,
    weigh_judges: bool,
    no_prior: bool,
    elo: bool,
    level: float,
    plot: Path | None,
    effects: Path | None,
    judges: Path | None,
    summary: Path | None,
    report: Path | None,
    seed: int,
    as_json: bool,
    output: Path | None,
) -> None:
    """Rank the items of one or more tables of comparisons, best first.

    PAIRS are as for fit, such as model_a,model_b,winner, and need no ITEMS. Scores are those of
    the Bradley-Terry model, and win_rate is against an average rival. Each range of rank holds for
    its own item. Every answer counts as it was given, and the bounds allow for judges who differ.

    Studies of different questions are shown side by side.
    """
    from pairlearn._cli import results
    from pairlearn._io.anchors import read_anchors
    from pairlearn._io.formats.sources import STANDARD
    from pairlearn._io.output import check_destinations
    from pairlearn._io.writers import table_stream
    from pairlearn._leaderboard.entry import LeaderboardOptions, rank_files

    if require and (baseline is None or baseline in require):
        raise InputError("--require is about a rate against another item. Name it with --baseline.")
    beside = {"--effects": effects, "--judges": judges, "--summary": summary, "--report": report}
    check_destinations((output, plot, *beside.values()), (*paths, anchors, grades))
    for option, path in beside.items():
        if path == STANDARD and (as_json or not output):
            raise InputError(f"The table goes to standard output. Give {option} a file, or add -o.")
    clusters, prior = tuple(dict.fromkeys(cluster)), None if no_prior else "auto"
    chosen = LeaderboardOptions(
        control,
        clusters,
        by,
        segments or 1,
        weigh_judges,
        prior,
        level,
        elo,
        seed,
        baseline,
        trust,
        match,
        split_half,
        read_anchors(files, anchors, grades),
    )
    rows = rank_files(files, paths, chosen)
    if unknown := require.keys() - set(rows["name"]):
        raise InputError(
            f"--require names {listing(unknown)}, which is no item. The items are "
            f"{listing(dict.fromkeys(rows['name']), 20)}."
        )
    tables = (output, rows), (effects, rows.effects), (judges, rows.judges)
    contents: dict[Path, Any] = {k: table_stream([table], k) for k, table in tables if k and table}
    if plot:
        contents[plot] = [_picture(rows, level, elo, plot)]
    if summary:
        contents[summary] = [json.dumps(rows.summary, indent=2).encode() + b"\n"]
    if report:
        from pairlearn._report import page

        contents[report] = [page.encoded(page.report(rows))]
    terminal.write(contents)
    terminal.say(terminal.table(files.account) + "\n", err=True)
    if as_json:
        click.echo(results.as_json(rows))
    elif not output:
        terminal.say(_as_text(rows, elo))
    terminal.say(_remarks(rows), err=as_json or bool(output))
    if require and not _passes(rows, require):
        raise click.exceptions.Exit(GATE_CLOSED)


def _passes(rows: "Table", require: dict[str, float]) -> bool:
    """Say whether each item passes its rate in every table, and return whether all do."""
    passes = True
    for title, table in rows._parts("question", "group", "segment").items():
        bounds = dict(zip(table["name"], table["win_rate_lower"].tolist(), strict=True))
        for name, rate in require.items():
            lower = bounds.get(name, float("nan"))
            passes &= (is_over := lower > rate)
            over = "over" if is_over else "not over"
            verdict = f"its rate's lower bound, {lower:.4f}, is {over} {rate:g}"
            if lower != lower:
                verdict = "no answer connects it to the baseline"
            where = f" in {quote(title)}" if title else ""
            terminal.say(
                f"{quote(name)} {'passes' if is_over else 'fails'}{where}: {verdict}.", err=True
            )
    return passes


def _as_text(rows: "Table", elo: bool) -> str:
    """Scores get the digits that matter, which --json and -o don't limit."""
    from pairlearn._data.tables.table import aligned
    from pairlearn._leaderboard.marking import mark_decimals

    digits = dict.fromkeys(("score", "se", "lower", "upper"), 0 if elo else 2)
    digits |= {name: 3 for name in rows if "win_rate" in name}
    digits |= dict.fromkeys(("infit", "outfit", "grade_probability"), 2)
    if "mark" in rows:
        digits |= dict.fromkeys(("mark", "mark_lower", "mark_upper"), mark_decimals(rows))
    lines: list[str] = []
    for title, table in rows._parts("group", "segment").items():
        parts = [table]
        if "question" in table:
            parts = [_across_questions(table, list(dict.fromkeys(rows["question"])), digits)]
        elif "anchor" in table:  # One table would be wider than a terminal.
            parts = [_with_marks(table)]
        elif "wins" in table:
            raw = {name for name in table if name.startswith("raw_")}
            rates = {"wins", "ties", "losses", *(name for name in table if name.startswith("win_"))}
            parts = [
                _columns(table, part) for part in (table.keys() - rates - raw, rates, raw) if part
            ]
        lines += filter(None, [title])
        lines += [aligned(part, True, digits) + "\n" for part in parts]
    if "question" in rows:
        questions = (f"{k}: {text}" for k, text in enumerate(dict.fromkeys(rows["question"]), 1))
        what = "win rate" if "wins" in rows else "score"
        lines += [*questions, f"Each cell has the {what}, and its bounds.\n"]
    return "\n".join(lines)


def _with_marks(rows: "Table") -> "Table":
    """Show the marks and grades in place of the other figures, which --json and -o have too."""
    shown = {name for name in rows if name.startswith(("mark", "grade"))}
    shown |= {"rank", "anchor", "answers", "infit", "component"}
    table = _columns(rows, shown if "mark" in rows else shown | {"score", "lower", "upper"})
    if "mark" in rows:
        table |= type(rows)(anchor=["" if x != x else f"{x:.10g}" for x in rows["anchor"]])
    return table


def _across_questions(rows: "Table", questions: list[str], digits: dict[str, int]) -> "Table":
    """Return a row for each item, and a column for each question."""
    figures = ("score", "lower", "upper")
    if "wins" in rows:
        figures = ("win_rate", "win_rate_lower", "win_rate_upper")
    cells = {
        (question, name): "{} ({} to {})".format(*(f"{x:z.{digits[figures[0]]}f}" for x in values))
        for question, name, *values in zip(
            *map(rows.__getitem__, ("question", "name", *figures)), strict=True
        )
    }
    names = list(dict.fromkeys(rows["name"]))
    columns = {
        f"question {k}": [cells.get((question, name), "") for name in names]
        for k, question in enumerate(questions, 1)
    }
    return type(rows)(name=names, **columns)


def _columns(rows: "Table", names: Any) -> "Table":
    return type(rows)({name: rows[name] for name in rows if name == "name" or name in names})


def _remarks(rows: "Table") -> str:
    from pairlearn._data.tables.table import aligned

    digits = dict.fromkeys(("share", "agreement", "picks_first", "picks_longer"), 2)
    tables = (aligned(table, True, digits) + "\n" for table in rows._below)
    notes = (fill(note, 88, break_on_hyphens=False) for note in rows.notes)
    return "\n".join([*tables, *notes])


def _picture(
    rows: "Table", level: float, elo: bool, path: Path, most_panels: int = 12, most_items: int = 60
) -> bytes:
    """Draw a panel for each group. A title says so where more would not be legible."""
    from pairlearn import plots
    from pairlearn._cli import results

    panels, groups = {}, rows._parts("question", "group")
    for k, (group, table) in enumerate(list(groups.items())[:most_panels], 1):
        names, title = list(dict.fromkeys(table["name"])), group
        if len(names) > most_items:
            title = " in ".join(filter(None, [f"The first {most_items} of {len(names):,}", group]))
        if len(groups) > most_panels:
            title = f"{k} of {len(groups):,}: {title}"
        panels[title] = table._where([name in names[:most_items] for name in table["name"]])
    axis = f"{'Elo rating' if elo else 'Score in log-odds'}, with {100 * level:g}% bounds"
    return results.panels(panels, plots.leaderboard, axis, path, one_scale=True)
