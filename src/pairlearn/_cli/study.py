"""`pairlearn study`."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from pairlearn._cli import options, terminal
from pairlearn._utils.errors import InputError, count, listing


@click.command(short_help="Show a study's progress, or export its answers.")
@click.argument("path", metavar="FILE", type=options.PATH)
@options.as_json
@options.table(
    "-o",
    "--output",
    metavar="PAIRS",
    help="Write the answers as tidy pairs: CSV, or by its ending .tsv, .xlsx, .parquet, .json or "
    ".jsonl.",
)
@options.table(
    "--replies", help="Write every reply as it came, with its order, time, and any reason to skip."
)
def study(path: Path, as_json: bool, output: Path | None, replies: Path | None) -> None:
    """Show how far the study in FILE has come, and each judge's side bias and skips.

    It can be read while answers are still arriving.
    """
    from pairlearn._io.formats.sources import STANDARD, name_of, path_or_input
    from pairlearn._io.formats.study import answer_table, reply_table
    from pairlearn._io.formats.tables import open_study
    from pairlearn._io.output import Work, check_destinations
    from pairlearn._io.writers import table_stream
    from pairlearn._study.status import status

    check_destinations([output, replies], [path], replacing=[Work.EXPORT])
    if (piped := STANDARD in (output, replies)) and as_json:
        raise InputError("The JSON goes to standard output. Give the table a file.")
    contents: dict[Path, Iterable[bytes]] = {}
    with open_study(path_or_input(path), name_of(path)) as opened:
        facts = status(opened)
        if output:
            contents[output] = table_stream([answer_table(opened)], output)
        if replies:
            contents[replies] = table_stream([reply_table(opened)], replies)
    terminal.write(contents, replacing=[Work.EXPORT])
    if as_json:
        click.echo(json.dumps(facts, indent=2))
    else:
        terminal.say(in_words(facts), err=piped)


def in_words(facts: dict[str, Any]) -> str:
    from pairlearn._study.status import describe_judge

    lines = {
        "Question": facts["question"] + " (same or different)" * (facts["kind"] == "same"),
        "Items": f"{facts['n_items']:,}, shown by {listing(facts['columns'])}.",
        "Progress": f"{count(facts['n_answers'], 'answer')} from "
        f"{count(facts['n_judges'], 'judge')}, with {count(facts['n_skipped'], 'pair')} skipped "
        f"and {facts['n_pending']:,} planned but not yet answered.",
    }
    return "\n".join(
        [
            terminal.table(lines),
            *(terminal.table({"Judge": describe_judge(j)}) for j in facts["judges"]),
        ]
    )
