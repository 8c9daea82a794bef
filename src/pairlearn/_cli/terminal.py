"""Writing to the user. Text from a file must not steer their terminal."""

import re
import sys
import textwrap
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from pairlearn._io.output import Work

_CONTROLS = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def harmless(text: str) -> str:
    """Show control characters as escapes."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def say(text: str, err: bool = False) -> None:
    stream = sys.stderr if err else sys.stdout
    encoding = getattr(stream, "encoding", None) or "utf-8"
    click.echo(harmless(text).encode(encoding, "backslashreplace").decode(encoding), err=err)


def write(contents: Mapping[Path, Iterable[bytes]], replacing: Collection["Work"] = ()) -> None:
    """Write files, and standard output for the path "-". Only a terminal gets escapes."""
    from pairlearn._io.formats.sources import STANDARD
    from pairlearn._io.output import write_together

    files = {path: content for path, content in contents.items() if path != STANDARD}
    write_together(files, replacing)
    for block in contents.get(STANDARD, ()):
        if sys.stdout.isatty():
            say(block.decode(errors="replace").removesuffix("\n"))
        else:
            click.echo(block, nl=False)


def table(lines: dict[str, str]) -> str:
    filled = (
        textwrap.fill(
            text,
            88,
            initial_indent=f"{title:<12}",
            subsequent_indent=" " * 12,
            break_on_hyphens=False,
            break_long_words=False,
        )
        for title, text in lines.items()
    )
    # A no-break space keeps a class and its share on one line.
    return "\n".join(filled).replace("\xa0", " ")
