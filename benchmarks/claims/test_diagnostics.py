"""How often a fit is right about chance, about its judges and about their noise."""

import numpy as np
import pandas as pd
import pytest

from pairlearn import Comparisons, PairClassifier, PairlearnWarning, Similarities
from pairlearn._diagnostics.chance import shuffled_share
from pairlearn._score.design import Design
from tests.designs import DESIGNS, answer, draw
from tests.diagnostics.studies import KINDS, fit, passes, rankings, remade, with_features


def generators(n):
    return map(np.random.default_rng, range(n))


@pytest.mark.parametrize(
    ("kind", "design"),
    [(Comparisons, design) for design in DESIGNS]
    + [(Similarities, "small"), (Similarities, "small baseline")],
)
def test_features_pass_if_they_bear_on_the_answers(kind, design):
    studies = [with_features(kind, design, rng) for rng in generators(16)]
    assert sum(passes(X, pairs) for X, _, pairs in studies) >= 12
    assert sum(passes(unrelated, pairs) for _, unrelated, pairs in studies) <= 1


@pytest.mark.parametrize("kind", KINDS)
def test_shuffling_gives_even_chances_to_unrelated_features(kind):
    shares = []
    for rng in generators(200):
        X, y = rng.standard_normal((15, 2)), rng.standard_normal(15)
        counts = answer(kind, y, draw(15, 60, rng), rng)._counts()
        design = Design(X, X.var(axis=0), (), X.mean(axis=0), np.ones(2), None)
        shares.append(shuffled_share(counts, [design], kind is Similarities))
    np.testing.assert_allclose(np.quantile(shares, [0.1, 0.5, 0.9]), [0.1, 0.5, 0.9], atol=0.1)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("design", ["small", "groups", "small baseline"])
def test_with_no_features_consistent_answers_pass_and_coins_do_not(kind, design):
    consistent, coins = [], []
    for rng in generators(4):
        ends = DESIGNS[design](rng)
        pairs = answer(kind, np.append(0.5, rng.standard_normal(ends.max())), ends, rng)
        consistent.append(passes(None, pairs))
        coins.append(passes(None, remade(pairs, rng.random(pairs.n_pairs) < 0.5)))
    assert all(consistent)
    assert sum(coins) <= 1


def test_backing_a_baseline_that_mostly_wins_is_no_skill_of_the_features():
    results = []
    for rng in generators(5):
        y = np.append(1.2, rng.standard_normal(80))
        pairs = answer(Comparisons, y, DESIGNS["baseline"](rng), rng)
        results.append(fit(rng.standard_normal((81, 2)), pairs).summary_)
    means = pd.DataFrame(results)[["better_than_chance", "chance_accuracy"]].mean()
    assert means["better_than_chance"] <= 0.2
    assert means["chance_accuracy"] > 0.7


def test_six_items_with_no_features_pass_if_the_judges_agree():
    assert all(passes(None, rankings(np.arange(6) / 2, rng)) for rng in generators(5))
    assert sum(passes(None, rankings(np.zeros(6), rng)) for rng in generators(15)) <= 1


def test_too_few_classes_lose_to_the_commoner_answer_and_still_beat_chance():
    rng = np.random.default_rng(0)
    classes = np.arange(300) % 12
    X = np.eye(3)[classes % 3] + 0.1 * rng.standard_normal((300, 3))
    pairs = Similarities.simulate(classes, 2_000, random_state=0)
    with pytest.warns(PairlearnWarning, match="need many more than 3 classes"):
        summary = PairClassifier(3, model="linear", random_state=0).fit(X, pairs).summary_
    assert summary["held_out_accuracy"] < summary["chance_accuracy"]
    # It gets every "same", and the 8 in 11 of "different" that cross its classes.
    assert summary["held_out_balanced_accuracy"] == pytest.approx((1 + 8 / 11) / 2, abs=0.02)
    assert summary["better_than_chance"]
    assert summary["estimated_error"] == pytest.approx(0.75, abs=0.06)


def test_unlucky_coins_are_not_called_reversed_and_reversed_judges_are():
    judge, called = np.arange(800) % 40, {"coins": [], "reversed": []}
    for rng in generators(8):
        pairs = answer(Comparisons, rng.standard_normal(40), draw(40, 800, rng), rng)
        for fault, said in ("coins", rng.random(800) < 0.5), ("reversed", 1 - pairs.outcome):
            answers = remade(pairs, np.where(judge < 12, said, pairs.outcome), judge=judge)
            table = fit(None, answers).judges_
            called[fault].append(table["verdict"][table["judge"].astype(int) < 12] == "reversed")
    assert np.sum(called["coins"]) <= 1
    assert np.mean(called["reversed"]) > 0.9


def test_a_crowd_of_coins_is_unsure():
    results = []
    for rng in generators(12):
        said, judge = rng.random(500) < 0.5, np.arange(500) % 3
        pairs = Comparisons(*draw(50, 500, rng), said, n_items=50, judge=judge)
        results.append(fit(None, pairs).judges_["verdict"])
    assert np.mean(np.array(results) == "unsure") > 0.85


def test_a_coin_among_three_judges_is_flagged_and_a_newcomer_is_unsure():
    judge, results = np.append(np.arange(180) % 3, [3, 3, 3]), []
    for rng in generators(20):
        pairs = answer(Comparisons, rng.standard_normal(40), draw(40, 183, rng), rng)
        said = np.where(judge == 0, rng.random(183) < 0.5, pairs.outcome)
        results.append(fit(None, remade(pairs, said, judge=judge)).judges_["verdict"])
    coin, *good, newcomer = np.transpose(results)
    assert np.mean(coin == "sound") <= 0.1
    assert np.mean(coin == "careless") > 0.7
    assert np.mean(np.array(good) == "sound") > 0.85
    assert np.mean(newcomer == "unsure") > 0.85


@pytest.mark.parametrize(("times", "noise"), [(1, 0.0), (3, 0.0), (8, 0.5)])
def test_a_few_stock_items_do_not_decide_the_judges_noise(times, noise):
    """A row's value is x + ε, and a judge adds an error of the variance `noise` to it."""
    results = []
    for rng in generators(4):
        X = rng.standard_normal((600, 1))
        y = X[:, 0] + (1 - noise) ** 0.5 * rng.standard_normal(600)
        ends = np.hstack([rng.permutation(600).reshape(2, -1) for _ in range(times)])
        first, second = y[ends] + noise**0.5 * rng.standard_normal(ends.shape)
        ends = np.where(rng.random(600) < 0.15, rng.integers(4, size=600), range(600))[ends]
        kept = ends[0] != ends[1]
        pairs = Comparisons(*ends[:, kept], (first > second)[kept], n_items=600)
        results.append(fit(X, pairs).summary_["judge_noise"])
    assert np.mean(results) == pytest.approx(noise, abs=0.08)


def test_many_classes_that_overlap_pass_though_always_different_is_more_often_right():
    rng = np.random.default_rng(0)
    classes = np.arange(500) % 6
    X = np.eye(6)[classes] + 0.7 * rng.standard_normal((500, 6))
    pairs = Similarities.simulate(classes, 6_000, random_state=0)
    model = PairClassifier(6, model="linear", penalty=0.1, n_folds=3, random_state=0).fit(X, pairs)
    summary = model.summary_
    assert summary["held_out_accuracy"] < summary["chance_accuracy"]
    assert summary["better_than_chance"]


def test_judges_who_always_say_same_do_not_make_a_good_model_fail():
    rng, judge = np.random.default_rng(0), np.arange(2_000) % 10
    X = rng.standard_normal((200, 2))
    pairs = answer(Similarities, X[:, 0], draw(200, 2_000, rng), rng)
    assert passes(X, remade(pairs, np.where(judge < 6, 1, pairs.same), judge=judge))
