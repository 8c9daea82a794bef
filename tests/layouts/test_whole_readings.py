"""Tables in which the first guess fits, and another column contradicts it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.reading import FRUIT, in_order, random_lists, read, refusal, suggestions, tally, write

N = 90
RNG = np.random.default_rng(0)
ONE, OTHER, THIRD = np.array(random_lists(N, 3)).T
OUTCOME = RNG.choice([1, 0, 0.5], N, p=[0.45, 0.45, 0.1])
ANSWERS = tally(zip(ONE, OTHER, OUTCOME, strict=True))
SIDES = {"left": ONE, "right": OTHER}
COIN = RNG.random(N) < 0.5


def coded(first, second, tie, outcome=OUTCOME):
    return np.select([outcome == 1, outcome == 0], [first, second], tie)


def sentences(word):
    return [f"{word} is what the model wrote for question number {k} today" for k in range(N)]


def every_option(line, match=None, **choices):
    """Follow each option of the refusal, and return what each one reads."""
    return [read(f"{line} {each}", **choices) for each in suggestions(line, match, **choices)]


SAID = coded("left", "right", "tie")
GOALS = RNG.integers(3, size=N)
SCORES = {"left_score": GOALS + (OUTCOME == 1), "right_score": GOALS + (OUTCOME == 0)}


@pytest.mark.parametrize(
    "bystanders",
    [
        {"venue": np.where(np.arange(N) % 4, ONE, THIRD)},
        {"host": ONE},
        {"ground": np.where(np.arange(N) % 5, np.where(COIN, ONE, OTHER), "Qatar")},
        {"neutral": COIN},
        {"leg": 1 + COIN, "extra_time": np.where(COIN, "yes", "no")},
        {"type": np.where(COIN, "cup", "league")},
        {"result": [f"{k}-{k % 3}" for k in range(N)]},
        {"FTR": SAID},
    ],
)
def test_two_scores_explain_more_than_a_bystander(items, bystanders):
    assert read(f"{items} {write('p.csv', bystanders | SIDES | SCORES)}").answers() == ANSWERS


def test_a_column_that_always_names_a_side_rivals_the_scores(items):
    write("p.csv", SIDES | SCORES | {"server": np.where(COIN, ONE, OTHER)})
    by_scores, by_column = every_option(f"{items} p.csv", "'server' and the scores")
    assert by_column.answers() == tally(zip(ONE, OTHER, 1 * COIN, strict=True))
    assert by_scores.answers() == ANSWERS


def test_a_bystander_does_not_hide_the_advice(items):
    goals = dict(zip(("FTHG", "FTAG"), SCORES.values(), strict=True))
    write("p.csv", SIDES | goals | {"country": np.where(np.arange(N) % 4, ONE, THIRD)})
    assert ANSWERS in [each.answers() for each in every_option(f"{items} p.csv")[:2]]


@pytest.mark.parametrize("judges", ["rater1 rater2", "gpt4 claude gemini", "ann bo cy"])
@pytest.mark.parametrize("number", [np.arange(N), np.arange(N) + 1, np.arange(N) // 3 + 1])
def test_a_number_of_the_row_is_no_judge(items, judges, number):
    write("p.csv", {"no": number} | SIDES | dict.fromkeys(judges.split(), coded(1, 2, 0)))
    found = read(f"{items} p.csv --means 1=first --means 2=second --means 0=tie")
    assert set(found.pairs.judge) == set(judges.split())
    assert found.answers() == {k: n * len(judges.split()) for k, n in ANSWERS.items()}


def test_named_judges_explain_more_than_a_column_of_the_same_codes(items):
    write("p.csv", SIDES | {"turn": 1 + COIN} | dict.fromkeys(("rater1", "rater2"), coded(1, 2, 0)))
    found = read(f"{items} p.csv --means 1=first --means 2=second --means 0=tie")
    assert set(found.pairs.judge) == {"rater1", "rater2"}


@pytest.mark.parametrize(
    "codes", [(1, 2, 0), (1, 2, 3), (0, 1, 2), (1, 0, 2), (0, 1, -1), (1, -1, 0), (1, 2, 1.5)]
)
def test_any_of_three_codes_may_be_the_tie(fruit, codes):
    tidy = {"first": ONE, "second": OTHER, "outcome": coded(*codes)}
    assert suggestions(write("p.csv", tidy)) == suggestions(
        write("p.csv", SIDES | {"label": coded(*codes)})
    )
    readings = every_option("p.csv", "ambiguous")
    assert ANSWERS in [each.answers() for each in readings[:2]]
    assert len({tuple(each.pairs.outcome) for each in readings}) == 6


def test_two_of_four_codes_may_be_ties(fruit):
    write("p.csv", SIDES | {"label": coded(1, 2, 3 + np.arange(N) % 2)})
    assert every_option("p.csv")[0].answers() == ANSWERS


@pytest.mark.parametrize(
    "criteria",
    ["helpful safe concise", "Sweet Salty Crisp", "harmless honest short", "fun fair new"],
)
def test_criteria_are_no_judges(items, criteria):
    write("p.csv", SIDES | dict.fromkeys(criteria.split(), SAID))
    *alone, together = every_option(f"{items} p.csv", "could hold the answers")
    assert [each.answers() for each in alone] == [ANSWERS] * 3
    assert set(together.pairs.judge) == set(criteria.split())


def test_columns_of_unknown_names_must_share_an_order(items):
    said = np.where(ONE < OTHER, "left", "right")
    opposite = np.where(ONE < OTHER, "right", "left")
    write("p.csv", SIDES | {"sicher": said, "kurz": opposite, "klug": said})
    assert len(every_option(f"{items} p.csv", "'sicher', 'kurz', 'klug'.*opposed orders")) == 4
    write("p.csv", SIDES | {"rater1": said, "rater2": opposite})
    assert read(f"{items} p.csv").pairs.n_pairs == 2 * N


NUMBERS = [np.searchsorted(FRUIT, each) for each in (ONE, OTHER, THIRD)]


@pytest.mark.parametrize(
    "table",
    [
        {"anchor": THIRD} | SIDES | {"winner": SAID},
        SIDES | {"choice": SAID, "shown above": THIRD},
        {"head": THIRD, "winner": ONE, "loser": OTHER},
        {"query": THIRD, "x": ONE, "z": OTHER, "took": np.where(COIN, ONE, OTHER)},
        {"anchor": THIRD, "positive": ONE, "negative": OTHER},
        {"reference": THIRD, "near": ONE, "far": OTHER},
        {"one": ONE, "two": OTHER, "three": THIRD, "odd_one_out": np.where(COIN, ONE, THIRD)},
        {"item1": THIRD, "item2": ONE, "item3": OTHER, "choice": np.where(COIN, ONE, OTHER)},
        {"reference": [f"x{k}" for k in range(N)]} | SIDES | {"closer": SAID},
        {"anchor_id": [f"x{k}" for k in range(N)]} | SIDES | {"winner": SAID},
    ],
)
def test_triplets_are_refused(items, table):
    refusal(f"{items} {write('p.csv', table)}", "these are triplets")


def test_triplets_of_numbers_and_a_third_item_that_is_no_anchor(fruit):
    table = {"left": NUMBERS[0], "right": NUMBERS[1], "winner": SAID}
    ignored, as_judge = every_option(write("p.csv", table | {"top": NUMBERS[2]}), "triplets")
    assert as_judge.answers() == ignored.answers()
    assert len(set(as_judge.pairs.judge)) == 6
    assert read(write("p.csv", table | {"round": np.arange(N) % 6})).pairs.n_pairs == N
    assert read(write("p.csv", SIDES | {"winner": SAID, "judge": THIRD})).answers() == ANSWERS
    write("p.csv", {"up": THIRD, "this": ONE, "that": OTHER, "took": np.where(COIN, ONE, OTHER)})
    assert [each.pairs.n_pairs for each in every_option("p.csv", "triplets")] == [N, N]


TEAS = {"tea1": ONE, "tea2": OTHER}
WINS = {"win1": 1 * (OUTCOME == 1), "win2": 1 * (OUTCOME == 0), "tied": 1 * (OUTCOME == 0.5)}


@pytest.mark.parametrize("featureless", [True, False])
@pytest.mark.parametrize(
    "table",
    [
        WINS | {"prize1": (1 + GOALS) * (OUTCOME > 0), "prize2": (1 + GOALS) * (OUTCOME < 1)},
        WINS | {"adj1": OUTCOME, "adj2": 1 - OUTCOME},
        WINS | {"all_wins1": 3 * OUTCOME + GOALS, "all_wins2": 3 - 3 * OUTCOME + GOALS},
        {"winner": SAID, "p1": 0.1 + 0.8 * OUTCOME, "p2": 0.9 - 0.8 * OUTCOME},
        {"winner": SAID, "points1": coded(3, 0, 1), "points2": coded(0, 3, 1)},
        {"winner": coded(ONE, OTHER, "tie"), "price1": NUMBERS[0] / 4, "price2": NUMBERS[1] / 4},
    ],
)
def test_more_columns_for_the_sides_leave_the_ids_alone(fruit, table, featureless):
    found = read(write("p.csv", TEAS | table), featureless=featureless)
    assert found.answers() == ANSWERS
    assert set(found.items.features.columns) <= {"price"}


@pytest.mark.parametrize(
    "others",
    [
        {"text1": sentences("This"), "text2": sentences("That")},
        {"cup1": RNG.permutation(900)[:N], "cup2": RNG.permutation(900)[:N]},
        {"price1": NUMBERS[0] / 4, "price2": NUMBERS[1] / 4},
        {"kind1": ONE < "C", "kind2": OTHER < "C", "heat1": RNG.random(N), "heat2": RNG.random(N)},
    ],
)
def test_a_leaderboard_ranks_the_names_and_not_their_details(fruit, others):
    write("p.csv", others | TEAS | {"winner": SAID})
    assert read("p.csv", featureless=True).answers() == ANSWERS
    assert "tea" in read("p.csv").items.features.columns


def test_a_leaderboard_ranks_the_writers_of_chosen_and_rejected_replies(fruit):
    table = {"chosen": sentences("This"), "rejected": sentences("That")}
    write("p.csv", table | {"chosen_writer": ONE, "rejected_writer": OTHER})
    assert read("p.csv", featureless=True).answers() == in_order(zip(ONE, OTHER, strict=True))


def test_a_leaderboard_asks_whether_the_items_are_names_or_combinations(fruit):
    write("p.csv", TEAS | {"milk1": COIN, "milk2": np.roll(COIN, 1), "winner": SAID})
    by_name, combined = every_option("p.csv", "named by 'tea', or by all", featureless=True)
    assert by_name.answers() == ANSWERS
    assert len(combined.ids) == 12


SECOND = np.where(np.arange(N) % 6, OUTCOME, 1)
BOTH = tally(zip(ONE, OTHER, np.where(SECOND == OUTCOME, OUTCOME, 0.5), strict=True))


@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize(
    "names",
    [
        "g1_winner g2_winner",
        "winner winner_swapped",
        "verdict_ab verdict_ba",
        "forward reversed",
        "Game1 Game2",
        "pick_order_1 pick_order_2",
    ],
)
def test_both_orders_are_one_answer(items, names, swapped):
    cells = coded("A", "B", "tie"), coded("A", "B", "tie", 1 - SECOND if swapped else SECOND)
    write("p.csv", SIDES | dict(zip(names.split(), cells, strict=True)))
    assert read(f"{items} p.csv").answers() == BOTH


def test_both_orders_that_the_table_does_not_show(fruit):
    write("p.csv", SIDES | {"run1": SAID, "run2": coded("left", "right", "tie", SECOND)})
    assert every_option("p.csv", "both orders")[2].answers() == BOTH
    write("p.csv", SIDES | {"g1": SAID, "g2": "left"})
    as_written, swapped = every_option("p.csv", "which side 'g2' calls the first")
    assert as_written.pairs.outcome.tolist() == np.where(OUTCOME == 1, 1, 0.5).tolist()
    assert swapped.pairs.outcome.tolist() == np.where(OUTCOME == 0, 0, 0.5).tolist()


@pytest.mark.parametrize(
    "others", [{"swapped": COIN}, {"winner_swapped": COIN}, {"g1": "left", "g2": SAID}]
)
def test_a_final_verdict_stands_beside_the_orders(fruit, others):
    assert read(write("p.csv", SIDES | {"winner": SAID} | others)).answers() == ANSWERS


@pytest.mark.parametrize(
    "names",
    [
        "row col win loss tie",
        "team opponent won lost drawn",
        "this that won lost drawn",
        "p q for against level",
        "this that W L D",
    ],
)
@pytest.mark.parametrize("numbered", [True, pytest.param(False, marks=pytest.mark.slow)])
@pytest.mark.parametrize("order", [[0, 1, 2, 3, 4], [0, 1, 2, 4, 3]])
def test_counts_are_read_or_advised(fruit, names, numbered, order):
    ids = np.arange(1, 7) if numbered else np.array(FRUIT)
    one, other = ids[np.array(np.triu_indices(6, 1))]
    counts = np.random.default_rng(1).integers(1, 9, (3, 15))
    table = pd.DataFrame(dict(zip(names.split(), [one, other, *counts], strict=True)))
    write("p.csv", table.iloc[:, order])
    expected = tally(
        (str(a), str(b), outcome)
        for outcome, times in zip((1, 0, 0.5), counts, strict=True)
        for a, b in np.repeat(np.column_stack([one, other]), times, axis=0)
    )
    readings = [read("p.csv")] if names[0] == "r" or "team" in names else every_option("p.csv")
    assert expected in [each.answers() for each in readings[:2]]


@pytest.mark.parametrize("brand", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize("within", [False, True])
@pytest.mark.parametrize("marks", [(1, 0), ("yes", "no"), (True, False)])
def test_a_conjoint_is_advised(fruit, brand, within, marks):
    rng, row = np.random.default_rng(0), np.arange(180)
    chosen = row % 3 == np.repeat(rng.integers(3, size=60), 3)
    table = {"person": row // 18, "card": row // 3 % 6 if within else row // 3}
    table |= {"bought": np.where(chosen, *marks), "price": rng.permutation(180)}
    table |= {"size": rng.integers(1, 4, 180), "organic": rng.integers(2, size=180)}
    write("p.csv", table | ({"brand": np.tile(FRUIT[:3], 60)} if brand else {}))
    found = every_option("p.csv", "alternative of a choice")[0]
    assert found.pairs.n_pairs == 120
    assert {"price", "size", "organic"} <= set(found.items.features.columns)
    winners = np.where(found.pairs.outcome == 1, found.pairs.first, found.pairs.second)
    prices = found.items.features.numbers("price")[winners]
    assert prices.tolist() == np.repeat(table["price"][chosen], 2).tolist()


GONE = np.arange(N) % 10 == 3
REST = tally(zip(ONE[~GONE], OTHER[~GONE], OUTCOME[~GONE], strict=True))


@pytest.mark.parametrize("cell", ["N/A", "#N/A", "\\N"])
def test_what_is_never_an_id_is_left_out(items, cell):
    write("p.csv", {"left": ONE, "right": np.where(GONE, cell, OTHER), "winner": SAID})
    found = read(f"{items} p.csv")
    assert found.answers() == REST
    assert "left out 9 answers about no item" in found.said


@pytest.mark.parametrize("cell", ["NA", "None", "null", "nan", "-", "?", "-99", "Unknown", "BYE"])
def test_what_may_be_no_id_is_asked_about(fruit, cell):
    write("p.csv", {"left": np.where(GONE, cell, ONE), "right": OTHER, "winner": SAID})
    skipped, kept = every_option("p.csv", "row 5, column 'left'.*looks like no item")
    assert skipped.answers() == REST
    assert cell in kept.ids


def test_an_id_that_is_like_the_others_is_an_item(fruit):
    for ids in (["NA", "ZA", "DE"], [999, 998, 1], [-1, -2, 0]):
        assert len(read(write("p.csv", {"winner": ids, "loser": np.roll(ids, 1)})).ids) == 3
    write("items.csv", {"id": ["None", "Salt"], "price": [0, 1]})
    assert read(f"items.csv {write('p.csv', {'winner': ['Salt'], 'loser': ['None']})}").pairs


@pytest.mark.parametrize("ends", [[""], ["", ",x", ",,too quick"], [",,", ",,", ""]])
def test_rows_may_lack_their_empty_last_cells(fruit, ends):
    rows = [f"{ONE[k]},{OTHER[k]},{SAID[k]}{ends[k % len(ends)]}" for k in range(N)]
    Path("p.csv").write_text("\n".join(["left,right,winner,checked,note", *rows]))
    found = read("p.csv")
    assert found.answers() == ANSWERS
    assert "read as empty: 'checked', 'note'" in found.said
    Path("p.csv").write_text("\n".join(["left,right,winner,checked,note", *rows, "Fig,Gra"]))
    refusal("p.csv", "row 92 has 2 cells")
