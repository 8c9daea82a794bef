"""`pairlearn collect`."""

import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pairlearn._cli import options, terminal

if TYPE_CHECKING:
    from pairlearn._io.files import Inputs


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
    help="A link for the last page, such as Prolific's.",
)
@options.file("--instructions", help="A text that each judge reads and agrees to first.")
@options.file("--roster", help="The judges, in a column name. Each gets a link of their own.")
@options.table("--links", help="Write the roster's links to this table.")
@click.option(
    "--avoid",
    metavar="COLUMN",
    help="A column of both the roster and ITEMS. No judge sees an item with their own value.",
)
@click.option("--comments", is_flag=True, help="Let the judges leave a comment on each item.")
@options.file("--checks", help="Pairs with a known answer, which are mixed in to score the judges.")
@click.option(
    "--language",
    default="en",
    metavar="CODE",
    help="That of the judges' pages: ar, de, en, es, fr, pt, zh, or a .po file.  [default: en]",
)
@options.design
@options.reading(answers=False)
def collect(
    files: "Inputs",
    items_path: Path,
    path: Path,
    instructions: Path | None,
    seed: int,
    **keywords: Any,
) -> None:
    """Serve a page where people answer pairs of ITEMS, and keep their answers in a study.

    ITEMS may also be a folder of photos or PDFs.

    It prints a link to send to the judges, and then a secret one for you. Ctrl-C stops it, and the
    same command goes on, with the same links. Give the study to fit as PAIRS.
    """
    from pairlearn._cli.ask import read_design, read_text
    from pairlearn._cli.study import in_words
    from pairlearn._study import collecting
    from pairlearn._study.status import read_study

    if links := keywords["links"]:
        inputs = [items_path, instructions, *map(keywords.get, ("pairs_path", "roster", "checks"))]
        collecting.check_links(links, path, inputs)
    _, keywords["roster"], keywords["checks"] = collecting.read_tables(
        files, None, keywords["roster"], keywords["checks"]
    )
    keywords["instructions"] = read_text(files, instructions)
    choices = (keywords.pop(name) for name in ("show", "show_all", "pairs_path", "id_column"))
    items, keywords["show"], keywords["pairs"] = read_design(
        files, items_path, keywords["name"], *choices
    )
    say = partial(terminal.say, err=True)
    server = collecting.collect(items, study=path, random_state=seed, **keywords)
    with server, suppress(KeyboardInterrupt):
        say(f"The judges see the items' {server._items.in_words()}. {_sharing(server, links)}")
        terminal.say(server.judges_url)
        say("Keep this one to yourself. It shows the progress and the results:")
        terminal.say(server.organiser_url)
        say(f"Each answer is saved in {path} as it comes. Press Ctrl-C to stop.")
        while True:
            time.sleep(3_600)
    say(f"\n{in_words(read_study(path))}")
    use = "leaderboard --trust people" if server._items.details else "fit as PAIRS"
    advice = f"{path}. Give it to {use}, or go on by the same command."
    say(terminal.table({"Study": advice}))


def _sharing(server: Any, links: Path | None) -> str:
    if not server.links:
        return "Send them this link:"
    where = f"in {links}" if links else "on your own page"
    return f"Send each their own link, which is {where}. All begin with this, which lets no one in:"
