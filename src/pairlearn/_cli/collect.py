"""`pairlearn collect`."""

import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import click

from pairlearn._cli import options, terminal
from pairlearn._utils.errors import InputError, quote

if TYPE_CHECKING:
    from pairlearn._io.files import Inputs


def _web_address(context: click.Context, option: click.Parameter, url: str | None) -> str | None:
    with suppress(ValueError):
        if url is None or ((parts := urlsplit(url)).scheme in ("http", "https") and parts.hostname):
            return url
    raise InputError(f"--completion-url must begin with https:// or http://, but is {quote(url)}.")


@click.command(short_help="Serve a page where people answer pairs.")
@options.items
@options.question_and_study
@click.option(
    "--host",
    default="127.0.0.1",
    metavar="ADDRESS",
    help="Where to listen. Only this machine can reach the default.  [default: 127.0.0.1]",
)
@options.number(
    "--port",
    type=click.IntRange(0, 65_535),
    default=0,
    help="[default: the one that this study had last, or else any free one]",
)
@options.number(
    "--per-judge",
    type=click.IntRange(min=1),
    help="How many pairs each judge gets.  [default: until they choose to finish]",
)
@click.option(
    "--completion-url",
    metavar="URL",
    callback=_web_address,
    help="A link for the last page, such as Prolific's.",
)
@options.file("--instructions", help="A text that each judge reads and agrees to first.")
@options.design
@options.reading(answers=False)
def collect(
    files: "Inputs",
    items_path: Path,
    question: str,
    path: Path,
    host: str,
    port: int,
    per_judge: int | None,
    completion_url: str | None,
    instructions: Path | None,
    same: bool,
    **choices: Any,
) -> None:
    """Serve a page where people answer pairs of ITEMS, and keep their answers in a study.

    It prints a link to send to the judges, and then a secret one for you. Ctrl-C stops it, and the
    same command goes on, with the same links. Give the study to fit as PAIRS.
    """
    from pairlearn._utils import checks, limits
    from pairlearn._utils.extras import require_collect

    require_collect()
    from pairlearn._cli.designs import read_design
    from pairlearn._cli.study import in_words
    from pairlearn._io.formats.study import Study
    from pairlearn._study.status import status
    from pairlearn._study.web.app import serving
    from pairlearn._study.web.site import Settings

    question, host = checks.text(question, "--question"), checks.text(host, "--host")
    url = completion_url and checks.text(completion_url, "--completion-url")
    text = files.text(instructions, limits.INSTRUCTIONS) if instructions else None
    items, design = read_design(files, items_path, per_judge, study=path, **choices)
    settings = Settings(path, question, "same" if same else "larger", design, text, url)
    say = partial(terminal.say, err=True)
    with serving(settings, items, host, port, say) as (theirs, yours), suppress(KeyboardInterrupt):
        say(f"The judges see the items' {items.in_words()}. Send them this link:")
        terminal.say(theirs)
        say("Keep this one to yourself. It shows the progress and the results:")
        terminal.say(yours)
        say(f"Each answer is saved in {path} as it comes. Press Ctrl-C to stop.")
        while True:
            time.sleep(3_600)
    with Study.at(path) as study:
        say(f"\n{in_words(status(study))}")
    say(
        terminal.table({"Study": f"{path}. Give it to fit as PAIRS, or go on by the same command."})
    )
