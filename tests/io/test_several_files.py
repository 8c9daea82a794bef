"""Several files of answers, folders, and rows that are given twice."""

import io
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pairlearn._io import parts
from tests.reading import FRUIT, in_order, random_lists, read, refusal, tally, write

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
