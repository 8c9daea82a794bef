"""Surveys with a row for each respondent, and best and worst in long form."""

import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from pairlearn import Comparisons
from tests.reading import (
    FRUIT,
    best_and_worst,
    in_order,
    random_lists,
    read,
    refusal,
    suggestions,
    tally,
    write,
)

TASTES = random_lists(12, 6)
ASKED = list(combinations(FRUIT, 2))
SETS = [FRUIT[:4], FRUIT[2:], FRUIT[::2]]


def by_taste(taste, items):
    return sorted(items, key=taste.index)


def qualtrics(questions, status=0, n_headers=3):
    """`questions` has each column's wording and cells."""
    columns = {
        "StartDate": ("Start Date", ["2024-01-01 09:00:00"] * 12),
        "Status": (
            "Response Type",
            [status] + [0] * 11 if status == 1 else [status or "IP Address"] + ["IP Address"] * 11,
        ),
        "Finished": ("Finished", [True] * 11 + [False]),
        "ResponseId": ("Response ID", [f"R_{k}" for k in range(12)]),
        "consent": ("Do you agree?", ["Yes"] * 11 + ["No"]),
        "sex": ("You are", ["Male", "Female"] * 6),
        **questions,
    }
    return pd.DataFrame(
        {
            name: [text, json.dumps({"ImportId": name})][: n_headers - 1] + list(cells)
            for name, (text, cells) in columns.items()
        }
    )


def pair_questions(text="Which is better: {} or {}?", stem="Q", tastes=TASTES):
    return {
        f"{stem}{k}": (text.format(*two), [by_taste(taste, two)[0] for taste in tastes])
        for k, two in enumerate(ASKED, 1)
    }


def list_questions(cell):
    return {
        f"Q{k}_{j}": (
            f"Most - and least - liked? - {item}",
            [cell(by_taste(taste, each).index(item), len(each)) for taste in TASTES],
        )
        for k, each in enumerate(SETS, 1)
        for j, item in enumerate(each, 1)
    }


def ends(best, worst, neither=""):
    return lambda k, size: {0: best, size - 1: worst}.get(k, neither)


LISTS = [by_taste(taste, each) for taste in TASTES for each in SETS]
DISPLAY = {
    f"Q1_DO_{j}": (f"Liked? - Display Order - {x}", [j] * 12) for j, x in enumerate(SETS[0], 1)
}


@pytest.mark.parametrize(
    ("questions", "answers"),
    [
        (pair_questions(), in_order(TASTES)),
        (pair_questions("Which do you prefer?"), in_order(TASTES)),
        (
            pair_questions(tastes=TASTES[:1] * 11 + TASTES[1:2]),
            in_order(TASTES[:1] * 11 + TASTES[1:2]),
        ),
        (list_questions(ends("Most", "Least")) | DISPLAY, best_and_worst(LISTS)),
        (list_questions(ends("Best", "Worst", -99)), best_and_worst(LISTS)),
        (list_questions(ends("Most important", "Least important")), best_and_worst(LISTS)),
        (list_questions(lambda k, size: k + 1) | DISPLAY, in_order(LISTS)),
    ],
)
def test_qualtrics_as_a_file_and_as_a_frame(items, questions, answers):
    for n_headers in (3, 2):
        found = read(f"{items} {write('p.csv', qualtrics(questions, n_headers=n_headers))}")
        assert found.answers() == answers
        assert set(found.pairs.judge) == {f"R_{k}" for k in range(12)}
        assert "not used: 'consent', 'sex'." in found.said
    pairs = Comparisons.from_frame(pd.read_csv("p.csv"), found.ids)
    np.testing.assert_array_equal(pairs.outcome, found.pairs.outcome)


@pytest.mark.parametrize("status", ["Survey Preview", "Spam", 1])
def test_a_preview_is_no_response(items, status):
    found = read(f"{items} {write('p.csv', qualtrics(pair_questions(), status))}")
    assert found.answers() == in_order(TASTES[1:])


def test_a_pair_may_be_left_or_called_even(items):
    table = qualtrics(pair_questions())
    table.loc[2, "Q1":] = ["-99"] * 6 + ["Don't know"] + [""] * 7 + ["No preference"]
    answers = in_order(TASTES[1:]) + tally([(*ASKED[-1], 0.5)])
    assert (found := read(f"{items} {write('p.csv', table)}")).answers() == answers
    assert "7 cells with no answer" in found.said


def test_two_questions_about_the_same_pairs_are_not_mixed(items):
    cheaper = pair_questions("Which is cheaper: {} or {}?", "P", [each[::-1] for each in TASTES])
    line = f"{items} {write('p.csv', qualtrics(pair_questions() | cheaper))}"
    better, _ = suggestions(line, "more than one question")
    assert read(f"{line} {better}").answers() == in_order(TASTES)


def test_numeric_exports_are_not_guessed(items):
    line = f"{items} {write('p.csv', qualtrics(list_questions(ends(2, 1))))}"
    assert read(f"{line} {suggestions(line)[1]}").answers() == best_and_worst(LISTS)
    coded = {name: (text, [1, 2] * 6) for name, (text, _) in pair_questions().items()}
    refusal(f"{items} {write('p.csv', qualtrics(coded))}", "Export the choices' text")
    write("numbered.csv", {"id": range(1, 7), "price": range(6)})
    refusal("numbered.csv p.csv", "Export the choices' text")


def test_a_form_whose_columns_are_the_questions(items):
    grid = {f"Rank these [{x}]": [taste.index(x) + 1 for taste in TASTES] for x in FRUIT}
    for table in (dict(pair_questions().values()), grid):
        found = read(f"{items} {write('p.csv', {'Timestamp': '2024-01-01'} | table)}")
        assert found.answers() == in_order(TASTES)
        assert len(set(found.pairs.judge)) == 12


@pytest.mark.parametrize(
    "columns",
    [
        {"value": lambda each, x: ends(1, -1, 0)(each.index(x), len(each))},
        {"bws": lambda each, x: ends("Best", "Worst")(each.index(x), len(each))},
        {"best": lambda each, x: each[0], "worst": lambda each, x: each[-1]},
    ],
)
@pytest.mark.parametrize("key", ["block", "task"])
def test_best_and_worst_in_long_form(items, columns, key):
    rows = [
        {"respondent": k // 3, key: k % 3, "item": x}
        | {name: f(each, x) for name, f in columns.items()}
        for k, each in enumerate(LISTS)
        for x in sorted(each)
    ]
    assert read(f"{items} {write('p.csv', rows)}").answers() == best_and_worst(LISTS)
