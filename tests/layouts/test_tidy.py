import numpy as np
import pandas as pd
import polars as pl
import pytest

from pairlearn import Comparisons, InputError, Similarities

IDS = ["007", "7", "b"]
SIDES = {"first": ["007", "7", "b"], "second": ["7", "b", "007"]}


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(
    "answer",
    [
        {"winner": ["first", "second", "tie"]},
        {"Winner": [" FIRST", "Second", "Tie "]},
        {"winner": ["007", "b", "tie"]},
        {"outcome": [1.0, 0.0, 0.5]},
    ],
)
def test_each_way_to_name_the_winner(frame, answer):
    pairs = Comparisons.from_frame(frame(SIDES | answer), IDS)
    assert (pairs.first.tolist(), pairs.second.tolist()) == ([0, 1, 2], [1, 2, 0])
    assert pairs.outcome.tolist() == [1, 0, 0.5]


def test_winner_and_loser_with_weights_and_judges():
    frame = pd.DataFrame({"loser": ["b"], "winner": ["7"], "weight": [2.5], "judge": [4]})
    pairs = Comparisons.from_frame(frame, ids=pd.Index(IDS))
    assert [*pairs.first, *pairs.second, *pairs.outcome] == [1, 2, 1]
    assert [*pairs.weight, *pairs.judge] == [2.5, "4"]


def test_keywords_name_the_columns_even_against_their_usual_meaning():
    frame = pd.DataFrame(SIDES | {"pick": ["first"] * 3})
    pairs = Comparisons.from_frame(frame, IDS, first="second", second="first", winner="pick")
    assert pairs.first.tolist() == [1, 2, 0]
    with pytest.raises(InputError, match="no column 'n'"):
        Comparisons.from_frame(frame, IDS, winner="pick", weight="n")


@pytest.mark.parametrize(
    "same", [[1, 0, 1], [True, False, True], ["yes", "No", "TRUE"], ["1.0", "false", "1"]]
)
def test_each_way_to_say_same(same):
    pairs = Similarities.from_frame(pd.DataFrame(SIDES | {"same": same}), IDS)
    assert pairs.same.tolist() == [1, 0, 1]


def test_numeric_ids_match_whatever_their_type_and_length():
    big = 2**62 + 1
    frame = pd.DataFrame({"winner": [big, big + 1], "loser": [3.0, 3.0]})
    for ids in (np.array([3, big + 1, big]), pl.Series([3, big + 1, big]), ["3", big + 1, big]):
        pairs = Comparisons.from_frame(frame, ids)
        assert (pairs.first.tolist(), pairs.second.tolist()) == ([2, 1], [0, 0])


@pytest.mark.parametrize(
    ("change", "ids", "message"),
    [
        ({"second": ["7", "x", "y"]}, IDS, r"position 1, column 'second'.*'x' is unknown.*1 more"),
        ({"first": ["07", "7", "b"]}, IDS, "'07' could be any of '007', '7'"),
        ({"first": ["B", "7", "b"]}, IDS, "It has 'b', but ids are text"),
        ({"first": [None, "7", "b"]}, IDS, "position 0, column 'first': the value is missing"),
        ({"second": SIDES["first"]}, IDS, "position 0.*'007' is paired with itself"),
        ({"winner": ["tie", "007", "tie"]}, IDS, "position 1.*'007' names no winner"),
        ({"weight": [1, -1, 1]}, IDS, "position 1.*negative"),
        ({"weight": ["1", "two", "1"]}, IDS, "'two' is not a number"),
        ({}, [*IDS, "7"], "position 3.*'7' is a duplicate of the one in row position 1"),
        ({}, [*IDS, None], "position 3.*missing"),
    ],
)
def test_a_bad_cell_is_named(change, ids, message):
    with pytest.raises(InputError, match=message):
        Comparisons.from_frame(pd.DataFrame(SIDES | {"winner": ["tie"] * 3} | change), ids)


def test_an_id_that_reads_as_another_answer_is_refused():
    frame = pd.DataFrame({"first": ["sock"], "second": ["tie"], "winner": ["tie"]})
    with pytest.raises(InputError, match="both an id"):
        Comparisons.from_frame(frame, ["sock", "tie"])


def test_missing_columns_rows_and_unknown_answers():
    with pytest.raises(InputError, match=r"no column 'winner'.*winner,loser"):
        Comparisons.from_frame(pd.DataFrame(SIDES), IDS)
    with pytest.raises(InputError, match="has no pair"):
        Similarities.from_frame(pd.DataFrame(columns=["first", "second", "same"]), IDS)
    with pytest.raises(InputError, match="'2' is no answer"):
        Similarities.from_frame(pd.DataFrame(SIDES | {"same": [1, 2, 0]}), IDS)
