"""`pairlearn study`."""

import json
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
@options.table("--comments", help="Write the judges' comments, item by item.")
def study(
    path: Path, as_json: bool, output: Path | None, replies: Path | None, comments: Path | None
) -> None:
    """Show how far the study in FILE has come, and each judge's side bias and skips.

    It can be read while answers are still arriving.
    """
    from pairlearn._io.formats.sources import STANDARD
    from pairlearn._study.status import read_study

    if (piped := STANDARD in (output, replies, comments)) and as_json:
        raise InputError("The JSON goes to standard output. Give the table a file.")
    contents = read_study(path)
    if output or replies or comments:
        _export(contents, path, {"answers": output, "replies": replies, "comments": comments})
    if as_json:
        click.echo(json.dumps(contents, indent=2))
    else:
        terminal.say(in_words(contents), err=piped)


def _export(contents: Any, path: Path, files: dict[str, Path | None]) -> None:
    from pairlearn._io.formats.study import with_polars_text
    from pairlearn._io.output import Work, check_destinations
    from pairlearn._io.writers import table_stream

    check_destinations(files.values(), [path], replacing=[Work.EXPORT])
    streams = {
        file: table_stream([with_polars_text(getattr(contents, name))], file)
        for name, file in files.items()
        if file
    }
    terminal.write(streams, replacing=[Work.EXPORT])


def in_words(facts: dict[str, Any]) -> str:
    from pairlearn._study.status import describe_judge

    form = " (same or different)" if facts["kind"] == "same" else ""
    lines = {
        "Question": facts["question"] + form,
        "Items": f"{facts['n_items']:,}, shown by {listing(facts['columns'])}.",
        "Progress": f"{count(facts['n_answers'], 'answer')} from "
        f"{count(facts['n_judges'], 'judge')}, with {count(facts['n_skipped'], 'pair')} skipped "
        f"and {facts['n_pending']:,} planned but not yet answered.",
    }
    judges = (terminal.table({"Judge": describe_judge(judge)}) for judge in facts["judges"])
    return "\n".join([terminal.table(lines), *judges])
