"""Ranked lists, choices in a group, and sortings."""

from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest

from pairlearn import Comparisons, InputError, PairlearnWarning, Similarities

IDS = list("pqrstu")
LISTS = ["rpsq", "utp", "sqtr"]
SHOWN = [sorted(each) for each in LISTS]


def wins(frame, **options):
    frame = frame if isinstance(frame, pl.DataFrame) else pd.DataFrame(frame)
    pairs = Comparisons.from_frame(frame, IDS, **options)
    ends = np.where(pairs.outcome == 1, [pairs.first, pairs.second], [pairs.second, pairs.first])
    assert set(pairs.outcome) <= {0, 1}
    return sorted((IDS[a], IDS[b], w) for a, b, w in zip(*ends, pairs.weight.round(9), strict=True))


def implied(known):
    return sorted(
        (a, b, round(2 / len(each), 9))
        for each in LISTS
        for a, b in combinations(each, 2)
        if known(a == each[0], b == each[-1])
    )


def wide(stem, rows):
    return {f"{stem}{k + 1}": [row[k] if k < len(row) else None for row in rows] for k in range(4)}


def long(**cells):
    rows = [(k, item, each) for k, each in enumerate(LISTS) for item in sorted(each)]
    found = {name: [cell(item, each) for _, item, each in rows] for name, cell in cells.items()}
    return {"set": [row[0] for row in rows], "item": [row[1] for row in rows], **found}


def rank(item, each):
    return each.index(item) + 1 if item in each else None


@pytest.mark.parametrize(
    "frame",
    [
        long(rank=rank),
        long(score=lambda item, each: 10 - rank(item, each)),
        wide("Rank ", LISTS),
        dict(zip(["first", "second", "third", "fourth"], wide("", LISTS).values(), strict=True)),
        dict(zip(["1st", "2nd", "3rd", "4th"], wide("", LISTS).values(), strict=True)),
        {"ranking": [" > ".join(each) for each in LISTS]},
        {"ranking": [str(list(each)) for each in LISTS]},
        {"ranking": [list(each) for each in LISTS]},
        pl.DataFrame({"ranking": [list(each) for each in LISTS]}),
        {item: [rank(item, each) for each in LISTS] for item in IDS},
        wide("item", SHOWN)
        | wide("rank", [[rank(i, each) for i in sorted(each)] for each in LISTS]),
    ],
)
def test_a_list_of_k_weighs_k_minus_1(frame):
    assert wins(frame) == implied(lambda best, worst: True)


BEST, WORST = [each[0] for each in LISTS], [each[-1] for each in LISTS]


def places(items):
    return [shown.index(item) + 1 for shown, item in zip(SHOWN, items, strict=True)]


@pytest.mark.parametrize(
    "frame",
    [
        wide("Item", SHOWN) | {"BestItem": BEST, "WorstItem": WORST},
        wide("option_", SHOWN) | {"most": places(BEST), "least": places(WORST)},
        {"items": ["|".join(each) for each in SHOWN], "best": BEST, "worst": WORST},
        long(best=lambda i, each: int(i == each[0]), worst=lambda i, each: int(i == each[-1])),
        long(choice=lambda i, each: {each[0]: "best", each[-1]: "worst"}.get(i)),
        long(response=lambda i, each: (i == each[0]) - (i == each[-1])),
    ],
)
def test_best_and_worst_say_nothing_of_the_items_between(frame):
    assert wins(frame) == implied(lambda best, worst: best or worst)


@pytest.mark.parametrize(
    "frame", [wide("option", SHOWN) | {"choice": BEST}, long(chosen=lambda i, each: i == each[0])]
)
def test_one_chosen_from_several(frame):
    assert wins(frame) == implied(lambda best, worst: best)


def test_equal_ranks_tie_and_a_group_with_no_choice_is_said():
    frame = pd.DataFrame({"list": 1, "item": IDS[:3], "rank": [1, 2, 2]})
    assert Comparisons.from_frame(frame, IDS).outcome.tolist() == [1, 1, 0.5]
    with pytest.warns(PairlearnWarning, match="left out 1 group"):
        assert len(wins(long(chosen=lambda i, each: i == each[0] != "u"))) == 6


def test_a_long_list_gives_a_sample_of_its_pairs():
    ranks = np.random.default_rng(0).permutation(2_000)
    frame = pd.DataFrame({"judge": "ann", "item": range(2_000), "rank": ranks + 1})
    pairs = Comparisons.from_frame(frame, range(2_000))
    assert set(np.bincount(np.append(pairs.first, pairs.second))) == {64}
    assert pairs.weight.sum() == pytest.approx(1_999)
    np.testing.assert_array_equal(pairs.outcome, ranks[pairs.first] < ranks[pairs.second])


def test_a_sorting_into_piles():
    frame = pd.DataFrame({"judge": list("aaabb"), "item": list("pqrpr"), "pile": list("xxyzz")})
    pairs = Similarities.from_frame(frame, IDS)
    assert (pairs.same.tolist(), pairs.judge.tolist()) == ([1, 0, 0, 1], list("aaab"))


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (wide("item", SHOWN), "fits no other known layout"),
        (wide("rank", ["rpsr", "utp"]), "'r' is paired with itself"),
        (wide("item", SHOWN) | {"best": list("rru")}, "position 1.*names none of the items shown"),
        (wide("item", SHOWN) | {"best": BEST, "worst": BEST}, "both the best and the worst"),
        ({"ranking": ["p > q = r"]}, "'q = r' is more than one id"),
        (long(rank=lambda i, each: None if i == "u" else 1), "'rank': the value is missing"),
        (long(chosen=lambda i, each: i in each[:2]), "several winners.*judge='NAME'"),
    ],
)
def test_a_group_that_could_be_misread_is_refused(frame, message):
    with pytest.raises(InputError, match=message):
        wins(frame)


def test_ranks_are_not_taken_for_numeric_ids():
    frame = pd.DataFrame({"rank1": [2, 1], "rank2": [3, 3], "rank3": [1, 2]})
    with pytest.raises(InputError, match="ranking='rank1'"):
        Comparisons.from_frame(frame, [1, 2, 3])
    assert Comparisons.from_frame(frame, [1, 2, 3], ranking="rank1").first[0] == 1
