"""Several files of answers and folders, and files that hold the same answers twice."""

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
from pairlearn._io import parts
from tests.reading import FRUIT, in_order, random_lists, read, refusal, tally, write
from tests.studies import write_study

TWOS = random_lists(30, 2)
PAIRS = pd.DataFrame(TWOS, columns=["winner", "loser"])
JUDGED = tally((*two, 1, ("ann", "bo")[k >= 12]) for k, two in enumerate(TWOS))


@pytest.mark.parametrize("paths", ["in/ann.csv in/bo.tsv", "in"])
def test_each_file_with_no_judge_is_one(items, paths):
    write("in/ann.csv", PAIRS[:12])
    write("in/bo.tsv", PAIRS[12:].set_axis(["chosen", "rejected"], axis=1), sep="\t")
    for other in ("README.md", ".DS_Store", "~$ann.xlsx"):
        Path("in", other).write_text("x")
    found = read(f"{items} {paths}")
    assert found.answers(judged=True) == JUDGED
    assert ("README.md" in found.said) == (paths == "in")
    write("in/ann.csv", PAIRS[:12].assign(judge="cy"))
    assert set(read(f"{items} {paths}").pairs.judge) == {"cy", "bo"}


def test_files_of_one_name_are_told_apart_by_their_folders(items):
    found = read(f"{items} {write('ann/p.csv', PAIRS[:12])} {write('bo/p.csv', PAIRS[12:])}")
    assert set(found.pairs.judge) == {"ann/p.csv", "bo/p.csv"}


def test_the_first_file_is_items_wherever_that_works(fruit, monkeypatch):
    write("ann.csv", PAIRS[:12].assign(id=range(12)))
    write("bo.csv", PAIRS[12:])
    assert read("ann.csv bo.csv").answers(judged=True) == JUDGED
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("ann.csv").read_bytes())))
    assert read("- bo.csv").answers() == in_order(TWOS)
    found = read(f"ann.csv {write('p.csv', {'winner': [1, 2], 'loser': [3, 4]})}")
    assert (len(found.ids), found.pairs.n_pairs) == (12, 2)
    assert "read as ITEMS, though it looks like PAIRS" in found.said
    refusal(f"{write('i.csv', {'fruit': FRUIT, 'price': range(6)})} bo.csv", "no column 'id'")
    refusal("items.csv p.csv", "the id '1' is unknown")
    refusal(f"{write('p.csv', {'a': FRUIT, 'b': FRUIT[::-1], 'label': 1})} bo.csv", "ambiguous")


def test_equal_items_in_two_files_are_one(fruit):
    price = {name: k + 0.5 for k, name in enumerate(FRUIT)}
    table = PAIRS.map(price.get).add_prefix("price_")
    found = read(f"{write('ann.csv', table[:12])} {write('bo.csv', table[12:])}")
    names = [FRUIT[int(each)] for each in found.items.features.numbers("price")]
    assert (sorted(names), found.answers(True, names)) == (FRUIT, JUDGED)
    refusal(f"ann.csv {write('bo.csv', PAIRS)}", "ann.csv has no ids .* but bo.csv has ids")


@pytest.mark.parametrize("large", [False, True])
def test_a_folder_of_items(fruit, monkeypatch, large):
    if large:
        monkeypatch.setattr(parts, "_FEWEST_PARTS", 0)
    whole = pd.read_csv("items.csv")
    write("in/part 10.csv", whole[4:][["price", "id"]], sep=";")
    write("in/part 9.csv", whole[:4])
    found = read(f"in {write('p.csv', PAIRS)}")
    assert found.answers(names=FRUIT) == in_order(TWOS)
    assert (
        found.items.features.take(np.arange(6)).numbers("price").tolist() == whole["price"].tolist()
    )
    write("in/part 10.csv", whole[3:].assign(price=7))
    refusal("in p.csv", "row 2 of part 10.csv.*duplicate of the one in row 5 of part 9.csv")
    write("in/part 10.csv", whole[4:].assign(size=1))
    refusal("in p.csv", "columns 'size'")


def test_an_exact_repeat_of_an_item_is_counted_and_left_out(fruit):
    whole = pd.read_csv("items.csv")
    write("twice.csv", whole.loc[[0, 1, 0, 2, 3, 4, 5, 5]].reset_index(drop=True), index=True)
    found = read(f"twice.csv {write('p.csv', PAIRS)}")
    assert (found.ids, found.answers()) == (FRUIT, in_order(TWOS))
    assert "row 4: left out 2 rows" in found.said
    write("twice.csv", pd.concat([whole, whole[:1].assign(price=0)]))
    refusal("twice.csv p.csv", "'Apple' is a duplicate")


TWICE = "would count twice"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    write(folder / "items.csv", {"id": [f"t{k}" for k in range(40)], "x": range(40)})
    write_study(folder / "s.db", 150)
    CliRunner().invoke(main, ["study", str(folder / "s.db"), "-o", str(folder / "export.csv")])
    return folder


@pytest.fixture
def export(study, tmp_path, monkeypatch):
    """The answers of s.db, which are in export.csv too."""
    monkeypatch.chdir(shutil.copytree(study, tmp_path, dirs_exist_ok=True))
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


def check_that_only_copies_are_refused(n_items, judge):
    """Try one design. The claims among the benchmarks try others."""
    table = battles(600, n_items, 0).assign(**judge)
    write("all.csv", table)
    for copy in (table, table[:100], *[table.sample(frac=1, random_state=0)] * (n_items > 2)):
        refusal(f"all.csv {write('copy.csv', copy)}", TWICE)
    for accuracy in (0.8, 1):
        write("all.csv", battles(600, n_items, 0, accuracy).assign(**judge))
        write("more.csv", battles(100, n_items, 1, accuracy).assign(**judge))
        assert read("all.csv more.csv").pairs.n_pairs == 700


def test_a_copy_is_told_from_other_answers_about_the_same_items(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    check_that_only_copies_are_refused(5, {"judge": "model"})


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
