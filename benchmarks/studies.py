"""How the time of `pairlearn study` grows with a study, and what it makes of a damaged one."""

import sqlite3
import tempfile
import time
from collections import Counter
from contextlib import chdir, closing
from pathlib import Path

from click.testing import CliRunner

from benchmarks.common import figure
from benchmarks.results import write_table
from pairlearn._cli.main import main as pairlearn
from tests.studies import cut_short, write_study, zeroed

SMALL, LARGE, A_JUDGE = 40_000, 400_000, 40
OPTIONS = "", "--json", "-o pairs.csv", "--replies replies.csv"


def seconds(name, options):
    started = time.process_time()
    assert CliRunner().invoke(pairlearn, f"study {name} {options}").exit_code == 0
    return time.process_time() - started


def speed():
    """Ten times the answers come from ten times the judges, as they do from a crowd."""
    for n_answers in (SMALL, LARGE):
        write_study(Path(f"{n_answers}.db"), n_answers, n_answers // A_JUDGE, n_items=1_000)
    for options in OPTIONS:
        small, large = (min(seconds(f"{n}.db", options) for _ in range(2)) for n in (SMALL, LARGE))
        yield f"`study FILE {options}".strip() + "`", *map(figure, (small, large, large / small))


def read(content):
    """Return all that is read of a study, or None if the command refuses it."""
    Path("copy.db").write_bytes(content)
    result = CliRunner().invoke(pairlearn, "study copy.db --json -o pairs.csv --replies all.csv")
    if result.exit_code:
        return None
    with closing(sqlite3.connect("copy.db")) as study:
        try:
            cells = study.execute("SELECT CAST(cells AS BLOB) FROM items").fetchall()
        except sqlite3.DatabaseError:
            cells = None
    return result.stdout, Path("pairs.csv").read_bytes(), Path("all.csv").read_bytes(), cells


def damage():
    write_study(Path("whole.db"), 150, longest=2_000)
    right = read(content := Path("whole.db").read_bytes())
    for harm, copies in {
        "A sector of zeros": zeroed(content, 512),
        "A page of zeros": zeroed(content, 4_096),
        "512 zeros across sectors": zeroed(content, 512, 1_231),
        "Cut short": cut_short(content, 1_009),
    }.items():
        ends = Counter(
            "refused" if found is None else "whole" if found == right else "wrong"
            for found in map(read, copies)
        )
        yield harm, *map(str, (ends.total(), ends["refused"], ends["whole"], ends["wrong"]))


def main():
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_table(
            "studies-speed",
            ["CPU seconds", f"{SMALL:,} answers", f"{LARGE:,} answers", "Ratio"],
            speed(),
        )
        write_table(
            "studies-damage",
            ["Damage", "Copies", "Refused", "Read whole", "Read wrongly"],
            damage(),
        )


if __name__ == "__main__":
    main()
