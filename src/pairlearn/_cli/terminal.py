"""Writing to the user. Text from a file must not steer their terminal."""

import re
import sys
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pairlearn._report import titled

if TYPE_CHECKING:
    from pairlearn._io.output import Work

_CONTROLS = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

table = titled


def harmless(text: str) -> str:
    """Show control characters as escapes."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def say(text: str, err: bool = False) -> None:
    """Print a text, whatever the terminal's encoding."""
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
