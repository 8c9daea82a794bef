"""A refusal names the nearest layout, and an option that gives the right reading."""

import numpy as np
import pandas as pd
import pytest

from tests.reading import (
    best_and_worst,
    in_order,
    random_lists,
    read,
    refusal,
    suggestions,
    tally,
    write,
)

TWOS, FOURS = random_lists(40, 2), random_lists(30, 4)
WINNER, LOSER = np.array(TWOS).T
FLIP = np.arange(40) % 3 == 0
ONE, OTHER = np.where(FLIP, LOSER, WINNER), np.where(FLIP, WINNER, LOSER)
FIRST_CHOSEN = tally((each[0], item, 1) for each in FOURS for item in each[1:])


def long(cell):
    rows = [(f"s{k}", x, cell(each.index(x))) for k, each in enumerate(FOURS) for x in sorted(each)]
    return pd.DataFrame(rows, columns=["sheet", "fruit", "my mark"])


def said(first, second):
    return {"item_a": ONE, "item_b": OTHER, "answer": np.where(FLIP, second, first)}


@pytest.mark.parametrize(
    ("table", "nearest", "k", "answers"),
    [
        ({"gold": WINNER, "tin": LOSER}, "a row for each pair", 0, in_order(TWOS)),
        ({"tin": LOSER, "gold": WINNER}, "a row for each pair", 1, in_order(TWOS)),
        ({"this": ONE, "that": OTHER, "took": WINNER}, "one answer in each row", 0, in_order(TWOS)),
        (
            {
                "home": ONE,
                "away": OTHER,
                "HG": 3 * ~FLIP,
                "AG": np.where(FLIP, 4, np.arange(40) % 3),
            },
            "a row for each pair",
            1,
            in_order(TWOS),
        ),
        (
            {"a": WINNER, "b": LOSER, "for": 1 + np.arange(40) % 3, "against": 0},
            "a row for each pair",
            0,
            in_order(two for k, two in enumerate(TWOS) for _ in range(1 + k % 3)),
        ),
        (
            pd.DataFrame(FOURS, columns=["gold", "silver", "bronze", "tin"]),
            "a list",
            0,
            in_order(FOURS),
        ),
        (
            pd.DataFrame(
                [[*sorted(each), each[0]] for each in FOURS], columns=["n", "e", "s", "w", "took"]
            ),
            "a list",
            0,
            FIRST_CHOSEN,
        ),
        (long(lambda k: k + 1), "a row for each item", 0, in_order(FOURS)),
        (long(lambda k: 9.5 - k), "a row for each item", 0, in_order(FOURS)),
        (long(lambda k: int(k == 0)), "a row for each item", 0, FIRST_CHOSEN),
        (long(lambda k: (k == 0) - (k == 3)), "a row for each item", 0, best_and_worst(FOURS)),
    ],
)
def test_the_nearest_layout_and_its_option(items, table, nearest, k, answers):
    line = f"{items} {write('p.csv', table)}"
    option = suggestions(line, f"nearest to {nearest}")[k]
    assert read(f"{line} {option}").answers() == answers


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "cells",
    [
        ("I'd eat A", "I'd eat B"),
        ("Dish A tastes nicer", "Dish B tastes nicer"),
        ("Dish B is a worse buy", "Dish A is a worse buy"),
        ("the top left", "the top right"),
    ],
)
def test_a_suggested_meaning_is_never_backwards(items, cells, order):
    line = f"{items} {write('p.csv', pd.DataFrame(said(*cells))[::order])}"
    (option,) = suggestions(line, "names no winner")
    assert read(f"{line} {option}").answers() == in_order(TWOS)


def test_a_thing_and_its_side_need_no_option(items):
    assert read(f"{items} {write('p.csv', said('Text A', 'Text B'))}").answers() == in_order(TWOS)


@pytest.mark.parametrize("cells", [("oben", "unten"), ("not B", "not A")])
def test_where_the_cells_do_not_show_it_no_meaning_is_guessed(fruit, cells):
    options = suggestions(write("p.csv", said(*cells)), "whichever is true")
    assert [each.strip("'").rpartition("=")[2] for each in options] == [
        "first",
        "second",
        "tie",
        "skip",
    ]


def test_a_scale_is_offered_both_ways(fruit):
    k = np.arange(40)
    up, down = suggestions(write("p.csv", said(1 + k % 3 + k % 2, 9 - k % 2)))
    assert read(f"p.csv {up}").pairs.outcome.round().tolist() == (~FLIP).tolist()
    assert read(f"p.csv {down}").pairs.outcome.round().tolist() == FLIP.tolist()


def test_the_column_that_parts_merged_groups_is_named(items):
    table = long(lambda k: int(k == 0)).set_axis(["sheet", "item", "chosen"], axis=1)
    table["task"] = table.index // 12
    option = suggestions(line := f"{items} {write('p.csv', table)}", "several winners")[0]
    assert read(f"{line} {option}").answers() == FIRST_CHOSEN


def test_a_table_with_none_of_the_ids(fruit):
    write("p.csv", {"this": list("xyz"), "that": list("yzx"), "took": list("xyx")})
    refusal("items.csv p.csv", "None of them holds the ids of items.csv, such as 'Apple'")


@pytest.mark.parametrize("names", ["id trial label value", "id set item choice"])
def test_groups_that_each_respondent_numbers_from_one(items, names):
    rows = [
        (k // 3, k % 3, x, (x == each[0]) - (x == each[-1]))
        for k, each in enumerate(FOURS)
        for x in sorted(each)
    ]
    line = f"{items} {write('p.csv', pd.DataFrame(rows, columns=names.split()))}"
    assert read(f"{line} {suggestions(line)[0]}").answers() == best_and_worst(FOURS)


def test_ranks_that_are_no_places_are_offered_as_ranks(items):
    line = (
        f"{items} {write('p.csv', long(lambda k: 0.1 + k / 5).rename(columns={'my mark': 'rank'}))}"
    )
    assert read(f"{line} {suggestions(line)[0]}").answers() == in_order(FOURS)


def test_a_result_that_the_score_contradicts(items):
    scores = {"home_score": 1 * ~FLIP, "away_score": 1 * FLIP}
    line = f"{items} {write('p.csv', {'home': ONE, 'away': OTHER, 'HTR': 'D', **scores})}"
    assert read(f"{line} {suggestions(line, 'and the scores')[0]}").answers() == in_order(TWOS)
