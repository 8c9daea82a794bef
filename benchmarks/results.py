"""Writing a benchmark's table where the manual includes it, with its command and machine."""

import os
import platform
import re
import sys
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "docs" / "evidence" / "results"


def write_table(
    name: str, header: Sequence[str], rows: Iterable[Sequence[str]], *notes: str
) -> None:
    """Print the rows as they come, and then replace the manual's table of this name.

    Each of `notes` is a sentence with a figure that belongs to no row.
    """
    lines = [_printed(header), _printed(["---"] * len(header)), *map(_printed, rows)]
    print("", *notes, "", sep="\n", flush=True)
    paragraphs = "\n".join(lines), " ".join(notes), f"<small>`{command()}`, on {machine()}.</small>"
    FOLDER.mkdir(parents=True, exist_ok=True)
    text = "\n\n".join(filter(None, paragraphs)) + "\n"
    (FOLDER / f"{name}.md").write_text(text, encoding="utf-8")


def command() -> str:
    """Return the command that is running, with FOLDER for the folder of data."""
    module = sys.modules["__main__"].__spec__
    name = module.name.removesuffix(".__main__") if module else Path(sys.argv[0]).stem
    words = ("FOLDER" if Path(word).is_dir() else word for word in sys.argv[1:])
    return " ".join(["python -m", name, *words])


def machine() -> str:
    about = Path("/proc/cpuinfo")
    named = re.findall(r"model name\s*: (.+)", about.read_text()) if about.exists() else []
    libraries = ", ".join(f"{name} {version(name)}" for name in ("scikit-learn", "LightGBM"))
    processor = named[0] if named else platform.machine()
    return f"{os.cpu_count()} cores of {processor}, Python {platform.python_version()}, {libraries}"


def _printed(cells: Sequence[str]) -> str:
    print(line := f"| {' | '.join(cells)} |", flush=True)
    return line
