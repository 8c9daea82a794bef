"""A column that splits the answers into opposed orders, and the options that settle it."""

import numpy as np
import pandas as pd
import pytest

from pairlearn import Comparisons, InputError, leaderboard
from tests.reading import FRUIT, read, refusal, suggestions, write

ORDER = np.linspace(-2, 2, 6)


def votes(scores, n, seed, names=FRUIT, lean=0.0):
    """Answer random pairs. Each follows a random row of the scores, and `part` says which."""
    rng, scores, names = np.random.default_rng(seed), np.array(scores), np.array(names)
    part, one = rng.integers(len(scores), size=n), rng.integers(len(names), size=n)
    other = (one + rng.integers(1, len(names), n)) % len(names)
    won = rng.logistic(size=n) < scores[part, one] - scores[part, other] + lean
    table = {"left": names[one], "right": names[other], "winner": np.where(won, "left", "right")}
    return pd.DataFrame(table | {"part": part})


def named(table, name, values=("safe", "dull", "rich")):
    return table.assign(**{name: np.array(values)[table["part"]]}).drop(columns="part")


@pytest.fixture(scope="module")
def opposed(seed):
    return votes([ORDER, -ORDER, ORDER], 600, seed)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("category", ("safe", "dull", "rich")),
        ("question", ("Which is safer?", "Which is duller?", "Which is richer?")),
        ("study_id", (11, 12, 13)),
        ("condition", "ABC"),
        ("x", (True, False, True)),
        ("task", (1, 2, 3)),
    ],
)
def test_opposed_orders_are_refused_whatever_the_name(items, name, values, opposed):
    table = named(opposed, name, list(values))
    line = f"{items} {write('p.csv', table)}"
    *picks, pool, judge = suggestions(line, f"column '{name}'.*opposed orders.*--by {name}")
    sizes = [read(f"{line} {pick}").pairs.n_pairs for pick in picks]
    assert sorted(sizes) == sorted(table[name].value_counts())
    assert read(f"{line} {pool}").pairs.n_pairs == read(f"{line} {judge}").pairs.n_pairs == 600


def test_the_keywords_do_the_same(opposed):
    table = named(opposed, "asked").assign(code=opposed["part"], day=np.arange(600) % 3)
    with pytest.raises(InputError, match=r"where=\{'asked': 'safe'\}.*by='asked'.*pool='asked'"):
        leaderboard(table)
    assert leaderboard(table, where={"asked": "dull"})["name"][0] == FRUIT[0]
    assert leaderboard(table, where={"code": [0, 2.0]})["name"][0] == FRUIT[-1]
    assert len(leaderboard(table, by="asked")["name"]) == 18
    assert Comparisons.from_frame(table, FRUIT, pool="asked").n_pairs == 600
    picked = Comparisons.split_frame(table, where={"asked": "SAFE", "day": 1})[2]
    assert picked.n_pairs == len(table.query("asked == 'safe' and day == 1"))
    with pytest.raises(InputError, match="opposed orders"):
        leaderboard(table, by="day")


def test_a_wrong_column_or_value_is_named(items, opposed):
    line = f"{items} {write('p.csv', named(opposed, 'asked'))}"
    refusal(f"{line} --where asked=nice", "no row has 'nice'. Pick one of '")
    refusal(f"{line} --where topic=safe", "p.csv has no column 'topic'")
    refusal(f"{line} --pool topic", "p.csv has no column 'topic'")
    assert "no row has 'nice'" in read(f"{line} --where asked=nice --where asked=dull").said


def test_an_export_s_column_goes_by_either_name(fruit, opposed):
    table = named(opposed, "asked").add_prefix("Input.").assign(WorkerId="w")
    write("p.csv", table.rename(columns={"Input.winner": "Answer.choice"}))
    refusal("p.csv", "--where asked=safe")
    for name in ("asked", "Input.asked"):
        assert read(f"p.csv --pool {name}").pairs.n_pairs == 600
        assert read(f"p.csv --where {name}=dull").pairs.n_pairs == (opposed["part"] == 1).sum()


def test_other_layouts_and_sizes(fruit, opposed, seed):
    table = named(opposed, "asked")
    left = table["winner"] == "left"
    results = table.assign(
        winner=table["left"].where(left, table["right"]),
        loser=table["right"].where(left, table["left"]),
    )[["winner", "loser", "asked"]]
    counts = table.assign(wins_left=1 * left, wins_right=1 * ~left).drop(columns="winner")
    long = results.reset_index(names="task").melt(["task", "asked"], value_name="item")
    long["chosen"] = 1 * (long.pop("variable") == "winner")
    two = votes([[1, 0], [0, 1]], 300, seed, names=["old", "new"]).query("left == 'old'")
    many = np.random.default_rng(seed).normal(0, 1.5, (2, 400))
    for each in (
        results,
        results.value_counts().reset_index(),
        counts.groupby(["left", "right", "asked"], as_index=False).sum(),
        long,
        named(two, "asked"),
        named(votes([many[0], -many[0]], 2_400, seed, names=range(400)), "asked"),
        named(votes(many[:, :40], 6_000, seed, names=range(40)), "asked"),
    ):
        refusal(write("p.csv", each), "column 'asked'.*opposed orders")


def test_each_judge_may_answer_one_question(fruit, opposed):
    table = named(opposed, "asked").assign(judge=opposed["part"] * 10 + np.arange(600) % 5)
    refusal(write("p.csv", table), "column 'asked'.*opposed orders")


@pytest.mark.parametrize(
    "values_a_part",
    [
        {"judge": 1},
        {"prompt": 1},
        {"worker": 1, "session": 2},
        {"question_id": 5},
        {"prompt_id": 1, "title": 1},
    ],
)
def test_judges_and_prompts_may_have_orders_of_their_own(fruit, values_a_part, opposed):
    columns = {name: opposed["part"] * k + np.arange(600) % k for name, k in values_a_part.items()}
    assert read(write("p.csv", opposed.drop(columns="part").assign(**columns))).pairs.n_pairs == 600


@pytest.mark.slow
def test_orders_that_mostly_agree_or_say_nothing_pass_at_any_size(fruit, seed):
    for other in (ORDER[[0, 2, 1, 3, 5, 4]], ORDER / 5, 0 * ORDER):
        assert read(write("p.csv", votes([ORDER, other], 30_000, seed))).pairs.n_pairs == 30_000


def test_a_lean_to_one_side_is_no_order(fruit, seed):
    table = votes([[0, 0]], 2_000, seed, names=["old", "new"], lean=1.5)
    assert read(write("p.csv", table.assign(part=table["left"] == "old"))).pairs.n_pairs == 2_000


def test_a_column_that_follows_from_the_answer_is_no_question(fruit, seed):
    table = votes([ORDER / 2], 3_000, seed).query("left < right")
    left = table["winner"] == "left"
    table = table.assign(
        correct=~left,
        margin=np.where(left, 1, -1) * (1 + np.arange(len(table)) % 2),
        champion=table["left"].where(left, table["right"]),
        second_opinion=table["winner"].where(np.arange(len(table)) % 9 > 0, "left"),
    )
    for rows in (table, table.query("left == 'Apple' and right == 'Cherry'")):
        assert read(write("p.csv", rows)).pairs.n_pairs == len(rows)
    table = table.sort_values("champion").assign(page=np.arange(len(table)) // 400)
    assert read(write("p.csv", table)).pairs.n_pairs == len(table)


def test_days_may_differ_by_the_few_judges_that_they_happen_to_have(fruit, opposed):
    table = opposed.assign(judge=opposed["part"] * 2 + np.arange(600) % 2)
    assert read(write("p.csv", named(table, "day"))).pairs.n_pairs == 600


@pytest.mark.parametrize("mark", ["rank", "score"])
def test_each_judge_may_rank_the_items_once_for_each_question(fruit, mark):
    rows = [
        (judge, asked, item, 1 + (k if asked == "safe" else 5 - k))
        for judge in range(20)
        for asked in ("safe", "dull")
        for k, item in enumerate(FRUIT)
    ]
    write("p.csv", pd.DataFrame(rows, columns=["respondent", "asked", "item", mark]))
    (option,) = suggestions("p.csv", "tells the judges or the groups apart")
    refusal(f"p.csv {option}", "column 'asked'.*opposed orders")
    assert read("p.csv --where asked=safe").pairs.n_pairs == 20 * 15
    assert read("p.csv --pool asked").pairs.n_pairs == 40 * 15
