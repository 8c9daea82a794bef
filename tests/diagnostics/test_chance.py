"""Whether a fit beats chance. benchmarks/claims has the rates of false alarms and of misses.

Luck may pass one test, so a test of noise fails only if two studies in a row pass.
"""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from pairlearn import Comparisons, Similarities
from pairlearn._diagnostics.chance import shuffled_share
from pairlearn._score.design import Design
from tests.designs import DESIGNS, answer, draw
from tests.diagnostics.studies import KINDS, fit, passes, rankings, remade, with_features


@pytest.fixture
def rng(seed):
    return np.random.default_rng(seed)


@pytest.mark.parametrize(
    ("kind", "design"), [(Comparisons, "small"), (Comparisons, "once"), (Similarities, "small")]
)
def test_features_pass_if_they_bear_on_the_answers(kind, design, rng):
    studies = [with_features(kind, design, rng) for _ in range(2)]
    assert any(passes(X, pairs) for X, _, pairs in studies)
    assert not all(passes(unrelated, pairs) for _, unrelated, pairs in studies)


@pytest.mark.parametrize("kind", KINDS)
def test_shuffles_give_the_share_of_all_orders_that_suit_the_answers(kind, rng):
    x = rng.standard_normal(6)
    ends = np.array(np.triu_indices(6, 1))
    pairs = answer(kind, np.array([1.0, 2, 3, -1, -2, -3]), ends, rng)
    # With one column, a kernel is the product of two rows' centred values.
    orders = np.array(list(permutations(x - x.mean())))
    first, second, surprise = orders[:, ends[0]], orders[:, ends[1]], pairs._answer - 0.5
    if kind._alike:
        fits = (first * second) @ (surprise - surprise.mean())
    else:
        fits = ((first - second) @ surprise) ** 2
    design = Design(x[:, None], np.ones(1), (), np.zeros(1), np.ones(1), None)
    share = shuffled_share(pairs._counts(), [design], kind._alike, n_shuffles=10_000)
    assert share == pytest.approx(np.mean(fits >= fits[0] - 1e-9), abs=0.02)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("design", ["small", "small baseline"])
def test_with_no_features_consistent_answers_pass_and_coins_do_not(kind, design, rng):
    ends = DESIGNS[design](rng)
    pairs = answer(kind, np.append(0.5, rng.standard_normal(ends.max())), ends, rng)
    assert passes(None, pairs)
    assert not all(passes(None, remade(pairs, said)) for said in rng.random((2, len(ends.T))) < 0.5)


def test_repeats_of_linked_pairs_do_not_make_coins_consistent(rng):
    ends = np.tile(draw(60, 300, rng), 4)
    tosses = np.tile(rng.random((2, 300)) < 0.5, 4)
    assert not all(passes(None, Comparisons(*ends, said, n_items=60)) for said in tosses)


def test_pairs_that_share_no_item_pass_if_their_answers_repeat(rng):
    ends = np.repeat(np.arange(120).reshape(2, -1), 4, axis=1)
    said = np.repeat(rng.random(60) < 0.5, 4)
    assert passes(None, Comparisons(*ends, said, n_items=120, weight=rng.uniform(0.1, 0.2, 240)))


def test_a_few_items_with_no_features_pass_if_the_judges_agree(rng):
    assert passes(None, rankings(np.arange(6), rng))
    assert passes(None, answer(Similarities, np.resize([1, -1], 6), draw(6, 200, rng), rng))
    assert not all(passes(None, rankings(np.zeros(6), rng)) for _ in range(2))


def test_backing_a_baseline_that_mostly_wins_is_no_skill_of_the_features(rng):
    pairs = answer(
        Comparisons, np.append(1.5, rng.standard_normal(80)), DESIGNS["baseline"](rng), rng
    )
    summaries = [fit(X, pairs).summary_ for X in rng.standard_normal((2, 81, 2))]
    assert not all(summary["better_than_chance"] for summary in summaries)
    assert summaries[0]["chance_accuracy"] > 0.7


def test_scores_are_not_turned_round_for_misplacing_the_baseline(rng):
    y = np.linspace(-1.5, 3, 81)
    pairs = answer(Comparisons, y, DESIGNS["baseline"](None), rng)
    scores = np.append(9.0, y[1:])[:, None]
    said = np.append(0.0, y[1:])[pairs.first] > -0.5
    low, high = fit(scores, remade(pairs, said), "scores").predict(np.array([[-1.0], [2.0]]))
    assert low < high


def test_too_few_classes_lose_to_the_commoner_answer_and_still_beat_chance(rng):
    classes = np.arange(120) % 6
    X = (classes % 2 + 0.1 * rng.standard_normal(120))[:, None]
    summary = fit(X, Similarities.simulate(classes, 800, random_state=rng)).summary_
    assert summary["held_out_accuracy"] < summary["chance_accuracy"]
    assert summary["better_than_chance"]


@pytest.mark.parametrize(("name", "expected"), [("pairs", True), ("pairs_coin_tosses", False)])
def test_a_small_study(shared, name, expected):
    folder = shared / "layouts/exports/false_chance_alarm"
    X, rows = pd.read_csv(folder / "items.csv", index_col=0), pd.read_csv(folder / f"{name}.csv")
    ends = (X.index.get_indexer(rows[side]) for side in ("first", "second"))
    pairs = Comparisons(*ends, rows["winner"] == "first", n_items=len(X))
    for seed in range(2):
        assert fit(X, pairs, "auto", seed).summary_["better_than_chance"] is expected


def test_reversed_judges_are_called_so_and_a_newcomer_is_unsure(rng):
    judge = np.append(np.arange(600) % 6, [6, 6])
    pairs = answer(Comparisons, rng.standard_normal(40), draw(40, 602, rng), rng)
    said = np.select(
        [judge == 0, judge == 1], [1 - pairs.outcome, rng.random(602) < 0.5], pairs.outcome
    )
    turned, coin, *good, newcomer = fit(None, remade(pairs, said, judge=judge)).judges_["verdict"]
    assert (turned, newcomer, *good) == ("reversed", "unsure", *["sound"] * 4)
    assert coin != "sound"
