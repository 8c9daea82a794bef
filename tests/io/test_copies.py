"""Files that hold the same answers, and studies that ask different questions."""

import gzip
import io
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from pairlearn._cli.main import main
from tests.reading import read, refusal, write
from tests.studies import write_study

TWICE = "would count twice"


@pytest.fixture
def export(tmp_path, monkeypatch):
    """The answers of s.db, which are in export.csv too."""
    monkeypatch.chdir(tmp_path)
    write("items.csv", {"id": [f"t{k}" for k in range(40)], "x": range(40)})
    write_study(Path("s.db"), 150)
    CliRunner().invoke(main, "study s.db -o export.csv")
    return pd.read_csv("export.csv")


def battles(n_rows, n_items, seed, accuracy=0.8):
    rng = np.random.default_rng(seed)
    first = rng.integers(n_items, size=n_rows)
    second = (first + rng.integers(1, n_items, n_rows)) % n_items
    outcome = (first > second) == (rng.random(n_rows) < accuracy)
    table = pd.DataFrame({"first": first, "second": second}).map("t{}".format)
    return table.assign(outcome=outcome.astype(int))


def turned(table, rows):
    return table.assign(outcome=abs(table.index.isin(rows) - table["outcome"]))


def as_winners(table):
    won, first, second = table["outcome"] == 1, table["first"], table["second"]
    return pd.DataFrame({"winner": first.where(won, second), "loser": second.where(won, first)})


COPIES = {
    "whole": lambda table: table,
    "older": lambda table: table[:60],
    "much older": lambda table: table[:2],
    "older, with open pairs": lambda table: table[:60].drop([3, 20, 57]),
    "older, and since undone": lambda table: turned(table[:12], [10, 11]),
    "older, and sorted": lambda table: table[:60].sort_values("first"),
    "of one judge": lambda table: table[table["judge"] == "j1"],
    "with no judges": lambda table: table[:60].drop(columns="judge"),
    "in another layout": as_winners,
    "continued apart": lambda table: pd.concat([table[:30], turned(table, range(150))[:29:-1]]),
}


@pytest.mark.parametrize("copy", COPIES)
def test_a_study_beside_its_export_is_refused(export, copy):
    write("copy.csv", COPIES[copy](export))
    refusal("items.csv s.db copy.csv", TWICE)
    refusal("copy.csv export.csv", TWICE)


def test_every_command_refuses_a_copy_also_in_a_folder(export):
    write("in/old.csv", export[:100])
    shutil.copy("s.db", "backup.db")
    for line in (
        "fit items.csv in s.db -o m",
        "leaderboard s.db backup.db",
        "audit export.csv in",
        "suggest items.csv -n 5 --asked s.db --asked export.csv",
    ):
        result = CliRunner().invoke(main, line)
        assert (result.exit_code, TWICE in result.stderr) == (2, True)
    shutil.copy("s.db", "in")
    assert read("items.csv in").pairs.n_pairs == 100


@pytest.mark.parametrize("n_items", [2, 5, 40])
@pytest.mark.parametrize("judge", [{}, {"judge": "model"}])
def test_a_copy_is_told_from_other_answers_about_the_same_items(export, n_items, judge):
    table = battles(600, n_items, 0).assign(**judge)
    write("all.csv", table)
    for copy in (table, table[:100], *[table.sample(frac=1, random_state=0)] * (n_items > 2)):
        refusal(f"all.csv {write('copy.csv', copy)}", TWICE)
    for accuracy in (0.8, 1):
        write("all.csv", battles(600, n_items, 0, accuracy).assign(**judge))
        write("more.csv", battles(100, n_items, 1, accuracy).assign(**judge))
        assert read("all.csv more.csv").pairs.n_pairs == 700


def test_judges_of_one_form_count_if_they_differ_once_or_are_named(export):
    form = export[["first", "second", "outcome"]]
    write("ann.csv", form)
    assert read(f"ann.csv {write('bo.csv', turned(form, [70]))}").pairs.n_pairs == 300
    refusal(f"ann.csv {write('bo.csv', form)}", "give each file a column 'judge'")
    for name in ("ann", "bo"):
        write(f"{name}.csv", form.assign(judge=name))
    assert read("ann.csv bo.csv").pairs.n_pairs == 300


def test_a_judge_may_answer_a_form_again_and_tallies_may_differ_only_in_size(export):
    write("again.csv", turned(export, range(0, 150, 7)))
    assert read("export.csv again.csv").pairs.n_pairs == 300
    form = export[["first", "second", "outcome"]]
    write("may.csv", form.assign(weight=2))
    assert read(f"may.csv {write('june.csv', form.assign(weight=3))}").pairs.n_pairs == 300


def test_only_studies_of_one_question_are_pooled(export, monkeypatch):
    write_study(Path("more.db"), 50, question=" which is  LARGER?", seed=1)
    assert read("s.db more.db").pairs.n_pairs == 200
    with closing(sqlite3.connect("more.db")) as editor, editor:
        editor.execute("UPDATE study SET question = 'Which is cheaper?'")
    Path("packed").write_bytes(gzip.compress(content := Path("more.db").read_bytes()))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    for other in ("more.db", "packed", "-"):
        refusal(f"items.csv s.db {other}", "asks 'Which is larger.', but .* 'Which is cheaper.'")
    CliRunner().invoke(main, "study more.db -o more.csv")
    assert read("export.csv more.csv").pairs.n_pairs == 200
