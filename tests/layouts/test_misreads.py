"""Tables that could be read wrongly with no sign of it."""

import numpy as np
import pandas as pd
import pytest

from pairlearn import Comparisons, PairlearnWarning
from tests.reading import FRUIT, in_order, random_lists, read, refusal, suggestions, tally, write

TWOS = random_lists(40, 2)
WINNER, LOSER = np.array(TWOS).T
FLIP = np.arange(40) % 3 == 0
SIDES = {"left": np.where(FLIP, LOSER, WINNER), "right": np.where(FLIP, WINNER, LOSER)}
SAID = np.where(FLIP, "right", "left")
OTHER = np.roll(SAID, 1)


@pytest.mark.parametrize(
    "names",
    [
        "FTR HTR",
        "sweeter cheaper",
        "safer livelier wealthier",
        "Q1 Q2 Q3",
        "answer_1 answer_2",
        "mine control",
        "overall helpfulness safety",
        "rater1_clear rater1_short rater2_clear",
        "winner_2019 winner_2020",
    ],
)
def test_a_second_column_of_answers_is_no_second_judge(items, names):
    one, *others = names.split()
    write("p.csv", SIDES | {one: SAID} | dict.fromkeys(others, OTHER))
    first, *_, as_judges = suggestions(f"{items} p.csv", f"each of '{one}', '{others[0]}'")
    assert read(f"{items} p.csv {first}").answers() == in_order(TWOS)
    assert set(read(f"{items} p.csv {as_judges}").pairs.judge) == {one, *others}


@pytest.mark.parametrize(
    "names",
    [
        "j1 j2",
        "rater_a rater_b",
        "Annotator1 Annotator2",
        "gpt4 claude",
        "Peter Anna Bo",
        "vote1 vote2",
    ],
)
def test_plain_judges_are_read_unless_a_column_names_the_judge(items, names):
    table = SIDES | dict.fromkeys(names.split(), SAID)
    found = read(f"{items} {write('p.csv', table)}")
    assert found.answers() == in_order(TWOS * len(names.split()))
    refusal(f"{items} {write('p.csv', table | {'worker': 'w'})}", "could hold the answers")


BAD = np.arange(40) % 5 == 0


@pytest.mark.parametrize(
    ("name", "bad", "good"),
    [
        ("Valid", "FALSE", "TRUE"),
        ("is_valid", 0, 1),
        ("rejected", "yes", "no"),
        ("excluded", "1", ""),
        ("_tainted", "true", "false"),
        ("status", "REJECTED", "APPROVED"),
        ("review_status", "spam", "ok"),
        ("AssignmentStatus", "Rejected", "Submitted"),
    ],
)
def test_rows_that_are_marked_invalid_are_left_out(items, name, bad, good):
    write("p.csv", SIDES | {"winner": np.where(BAD, "", SAID), name: np.where(BAD, bad, good)})
    found = read(f"{items} p.csv")
    assert found.answers() == in_order(np.array(TWOS)[~BAD])
    assert f"left out 8 rows marked as invalid in '{name}'" in found.said
    assert read(f"{items} p.csv --all-rows --means =tie").pairs.n_pairs == 40


def test_a_mark_of_any_name_and_one_that_is_the_answer(fruit):
    frame = pd.DataFrame(SIDES | {"winner": SAID, "ok": ~BAD})
    with pytest.warns(PairlearnWarning, match="8 rows marked as invalid in 'ok'"):
        assert Comparisons.from_frame(frame, FRUIT, valid="ok").n_pairs == 32
    write("p.csv", SIDES | {"valid": ~BAD})
    assert read("p.csv --means true=same").pairs.same.tolist() == (~BAD).tolist()
    rows = [
        (k, x, s)
        for k, two in enumerate(TWOS)
        for x, s in zip(two, ("chosen", "rejected"), strict=True)
    ]
    write("p.csv", pd.DataFrame(rows, columns=["task", "item", "status"]))
    assert read("p.csv --column chosen=status").answers() == in_order(TWOS)
    refusal(write("p.csv", SIDES | {"winner": SAID, "valid": 0}), "no pair, only 40 rows marked")


FIVES = random_lists(20, 5)
PLACED = [each[: 3 + k % 3] for k, each in enumerate(FIVES)]


def ranks(code, placed=PLACED, spell=lambda k: k + 1, names=("task", "item", "rank")):
    rows = [
        (k, item, spell(top.index(item)) if item in top else code)
        for k, (each, top) in enumerate(zip(FIVES, placed, strict=True))
        for item in sorted(each)
    ]
    return pd.DataFrame(rows, columns=names)


@pytest.mark.parametrize("code", [0, -1, -99, 9, 99, 999, "DNF", "Ret", "not ranked", "-", "NA"])
def test_a_code_for_no_rank_is_no_rank(items, code):
    found = read(f"{items} {write('p.csv', ranks(code))}")
    assert found.answers() == in_order(PLACED)
    assert f"21 items with no rank ('{code}')" in found.said
    write("p.csv", ranks(code).pivot(index="task", columns="item", values="rank"))
    assert read(f"{items} p.csv").answers() == in_order(PLACED)


def test_what_the_rank_zero_is(items):
    assert read(f"{items} {write('p.csv', ranks(None, FIVES, int))}").answers() == in_order(FIVES)
    top = [each[:3] for each in FIVES]
    assert read(f"{items} {write('p.csv', ranks(0, top))}").answers() == in_order(top)
    one_short = ranks(None, FIVES, int).query("not (task == 0 and rank == 0)")
    as_top, as_none = suggestions(f"{items} {write('p.csv', one_short)}", "rank 0 could be")
    assert read(f"{items} p.csv {as_top}").answers() == in_order([FIVES[0][1:], *FIVES[1:]])
    assert read(f"{items} p.csv {as_none}").answers() == in_order(each[1:] for each in FIVES)


@pytest.mark.parametrize("code", ["", "gone"])
def test_another_cell_among_ranks_needs_the_option(items, code):
    (option,) = suggestions(f"{items} {write('p.csv', ranks(code))}")
    assert read(f"{items} p.csv {option}").answers() == in_order(PLACED)


@pytest.mark.parametrize(
    ("names", "spell"),
    [
        ("Race Driver Pos", "P{}".format),
        ("event athlete place", "{}.".format),
        ("heat horse finish", "T{}".format),
    ],
)
def test_race_results(items, names, spell):
    table = ranks("", spell=lambda k: spell(k + 1), names=names.split())
    race = table.columns[0]
    table = table.assign(season=table[race] // 10, points=0, **{race: table[race] % 10})
    found = read(f"{items} {write('p.csv', table)}")
    assert found.answers() == in_order(PLACED)
    assert "21 items with no rank (empty)" in found.said


def test_a_position_on_the_screen_is_no_rank(items):
    table = ranks(None, FIVES, lambda k: 10 - k, ("task", "item", "score"))
    table["position"] = np.tile(np.arange(1, 6), 20)
    assert read(f"{items} {write('p.csv', table)}").answers() == in_order(FIVES)
    refusal(f"{items} {write('p.csv', table.drop(columns='score'))}", "--column rank=position")


def test_a_code_for_no_score_or_no_answer(items):
    table = ranks(-99, spell=lambda k: 99 - k, names=("task", "item", "score"))
    assert read(f"{items} {write('p.csv', table)}").answers() == in_order(PLACED)
    write("p.csv", SIDES | {"winner": np.where(BAD, -99, 1 + FLIP)})
    (option,) = suggestions(f"{items} p.csv")
    assert read(f"{items} p.csv {option}").answers() == in_order(np.array(TWOS)[~BAD])


def test_a_score_that_may_be_a_code_is_not_dropped_on_a_guess(items):
    path = write("p.csv", ranks(999, spell=lambda k: 99 - k, names=("task", "item", "score")))
    skip, keep = suggestions(f"{items} {path}")
    assert read(f"{items} p.csv {skip}").answers() == in_order(PLACED)
    assert len(read(f"{items} p.csv {keep}").answers()) > len(in_order(PLACED))


GOOD, POOR = (
    [f"{word} reply to the question number {k}, at length" for k in range(40)]
    for word in ("A good", "A poor")
)


@pytest.mark.parametrize(
    "table",
    [
        {"chosen": GOOD, "rejected": POOR, "chosen_rating": 5, "rejected_rating": 2 + 4 * BAD},
        {"chosen": GOOD, "rejected": POOR, "reward_chosen": 0.5, "reward_rejected": -0.5},
        {"text_a": GOOD, "text_b": POOR, "score_a": 8.5, "score_b": 3.5, "winner": "a"},
    ],
)
def test_texts_are_features_and_their_scores_are_not(fruit, table):
    found = read(write("p.csv", table))
    assert list(found.items.features.columns) == ["text"]
    assert found.answers(names=found.items.features.text("text")) == in_order(
        zip(GOOD, POOR, strict=True)
    )


def test_other_features_stay_beside_texts_and_so_does_a_rating_that_is_no_answer(fruit):
    found = read(
        write(
            "p.csv", {"chosen": GOOD, "rejected": POOR, "chosen_model": "x", "rejected_model": "y"}
        )
    )
    assert list(found.items.features.columns) == ["text", "model"]
    table = {
        "age_a": range(40),
        "age_b": 50,
        "rating_a": 1_500.5,
        "rating_b": 1_400 + 200 * BAD,
        "winner": "a",
    }
    assert list(read(write("p.csv", table)).items.features.columns) == ["age", "rating"]


@pytest.mark.parametrize(
    "tie",
    [
        "tie (both bad)",
        "tie (inconsistent)",
        "both_bad",
        "bothbad_vote",
        "tievote",
        "It's a tie",
        "Both are equally good",
        "👎 Both are bad",
    ],
)
def test_the_spellings_of_a_tie(items, tie):
    ties = tally(zip(WINNER, LOSER, np.where(BAD, 0.5, 1), strict=True))
    for said in (SAID, np.char.add(SAID, "vote"), WINNER):
        assert (
            read(
                f"{items} {write('p.csv', SIDES | {'winner': np.where(BAD, tie, said)})}"
            ).answers()
            == ties
        )


def test_a_column_that_marks_ties(items):
    both_bad = BAD & FLIP
    marks = {"winner_left": ~BAD & ~FLIP, "winner_right": ~BAD & FLIP, "winner_tie": BAD & ~FLIP}
    for table in (
        {"winner": WINNER, "loser": LOSER, "draw": BAD},
        SIDES | {"winner": np.where(BAD, "", WINNER), "both_equal": BAD},
        SIDES
        | {name: 1 * mark for name, mark in (marks | {"winner_tie_bothbad": both_bad}).items()},
    ):
        found = read(f"{items} {write('p.csv', table)}")
        assert found.answers() == tally(zip(WINNER, LOSER, np.where(BAD, 0.5, 1), strict=True))


@pytest.mark.parametrize("said", [SAID, WINNER])
def test_an_item_paired_with_itself_is_counted_and_left_out(items, said):
    sides = {side: np.where(BAD, WINNER, ids) for side, ids in SIDES.items()}
    found = read(f"{items} {write('p.csv', sides | {'winner': said})}")
    assert found.answers() == in_order(np.array(TWOS)[~BAD])
    assert "8 answers about an item paired with itself, from row 2" in found.said


@pytest.mark.parametrize(
    "names",
    [
        "Candidate Chosen,Candidate Not Chosen",
        "selected,unselected",
        "preferred_id,non_preferred_id",
        "CHOSEN,NOT_CHOSEN",
    ],
)
def test_chosen_and_not_chosen(items, names):
    chosen, other = names.split(",")
    assert read(f"{items} {write('p.csv', {other: LOSER, chosen: WINNER})}").answers() == in_order(
        TWOS
    )


def test_an_id_is_one_item_however_a_frame_wrote_it(fruit):
    table = {"winner": ["7.0", "é", "8"], "loser": ["e\u0301", "8.0", "7"]}
    assert len(read(write("p.csv", table)).ids) == 3


def test_a_races_other_numbers_are_not_its_result(items):
    table = ranks("\\N", names=("raceId", "driverId", "position"))
    table.insert(0, "resultId", range(100))
    table = table.assign(rank=np.tile(np.arange(1, 6), 20), points=0)
    assert read(f"{items} {write('p.csv', table)}").answers() == in_order(PLACED)
