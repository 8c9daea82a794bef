"""Matrices of wins, and of ranks."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from pairlearn import Comparisons
from tests.reading import (
    FRUIT,
    in_order,
    random_lists,
    read,
    refusal,
    suggestions,
    write,
)

TASTES = random_lists(12, 6)
WINS = pd.DataFrame(
    [[sum(t.index(a) < t.index(b) for t in TASTES) for b in FRUIT] for a in FRUIT], FRUIT, FRUIT
)


@pytest.mark.parametrize(
    ("diagonal", "corner"), [(0, ""), ("", "winner"), ("-", "Team"), ("X", "")]
)
def test_a_matrix_of_wins(items, diagonal, corner):
    table = WINS.astype(object).mask(np.eye(6, dtype=bool), diagonal)[::-1]
    write("p.csv", table, index=True, index_label=corner)
    assert read(f"{items} p.csv").answers() == in_order(TASTES)
    assert read(f"{items} p.csv --reverse").answers() == in_order(t[::-1] for t in TASTES)


def test_matrices_in_a_frame_with_numbers_for_ids_and_of_shares(fruit):
    found = read(
        write("p.csv", WINS.set_axis(range(1, 7)).set_axis(range(1, 7), axis=1), index=True)
    )
    assert found.answers(names=[FRUIT[int(k) - 1] for k in found.ids]) == in_order(TASTES)
    upper = np.triu(np.ones((6, 6), bool), 1)
    for frame, scale in (
        (WINS[::-1], 1),
        (WINS.reset_index(drop=True), 1),
        (WINS / 12, 12),
        ((WINS / 12).where(upper), 12),
    ):
        pairs, total = Comparisons.from_frame(frame, FRUIT), np.zeros((6, 6))
        np.add.at(total, (pairs.first, pairs.second), pairs.weight * pairs.outcome)
        np.testing.assert_allclose(scale * total, WINS)
    refusal(write("p.csv", WINS + WINS.T, index=True), "symmetric")
    refusal(write("p.csv", WINS.where(upper), index=True), "one half is empty")


def test_people_who_rank_one_another_are_no_matrix_of_wins(fruit):
    lists = [[x for x in taste if x != own] for own, taste in zip(FRUIT, TASTES, strict=False)]
    table = pd.DataFrame([{x: k + 1 for k, x in enumerate(each)} for each in lists], FRUIT)[FRUIT]
    assert read(
        f"items.csv {write('p.csv', table, index=True, index_label='judge')}"
    ).answers() == in_order(lists)


def test_a_matrix_may_lack_the_column_of_an_item_that_never_lost(items):
    write("p.csv", WINS.iloc[:, 1:].rename(columns=str.upper), index=True)
    wins = [two for taste in TASTES for two in combinations(taste, 2) if two[1] != FRUIT[0]]
    assert read(f"{items} p.csv").answers() == in_order(wins)


def test_a_matrix_of_ratings_is_read_on_request(items):
    ratings = {x: [7 - 0.5 * taste.index(x) for taste in TASTES] for x in FRUIT}
    (option,) = suggestions(line := f"{items} {write('p.csv', ratings)}", "also give --reverse")
    assert read(f"{line} {option} --reverse").answers() == in_order(TASTES)


def test_items_may_be_called_as_sides_are(fruit):
    colours = dict(zip(FRUIT, ["Black", "White", "Red", "Green", "Blue", "Grey"], strict=True))
    write("colours.csv", {"id": colours.values(), "price": range(6)})
    write("ranks.csv", {colours[x]: [taste.index(x) + 1 for taste in TASTES] for x in FRUIT})
    write("wins.csv", WINS.rename(index=colours, columns=colours), index=True)
    for line in ("ranks.csv", "wins.csv", "colours.csv ranks.csv", "colours.csv wins.csv"):
        assert read(line).answers() == in_order([colours[x] for x in taste] for taste in TASTES)


@pytest.mark.parametrize("start", [0, 1])
def test_a_matrix_of_ranks_beside_what_is_known_of_the_judges(items, start):
    ranks = {x: [taste.index(x) + start for taste in TASTES] for x in FRUIT}
    table = {"name": list("abcdefghijkl"), "sex": [1, 2] * 6, **ranks, "age": range(30, 42)}
    assert read(f"{items} {write('p.csv', table)}").answers() == in_order(TASTES)


def test_ratings_are_no_ranks(items):
    ratings = np.random.default_rng(0).integers(1, 6, (12, 6))
    refusal(
        f"{items} {write('p.csv', pd.DataFrame(ratings, columns=FRUIT))}", "no other known layout"
    )
