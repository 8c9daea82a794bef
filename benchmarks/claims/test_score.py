"""The accuracy and the stability of the score, on simulated and real answers."""

from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

from benchmarks import labels
from pairlearn import Comparisons, PairClassifier, PairRegressor, Similarities
from pairlearn._score import boosting
from pairlearn._score.boosting import RoundSearch
from pairlearn._score.skill import class_skill
from tests.designs import DESIGNS as PAIRINGS
from tests.designs import answer
from tests.media import babble
from tests.score.cases import curved, grown, texts, with_categories
from tests.synthetic import make_linear

X, y = make_linear(1_000, seed=0)
NEW, TRUTH = make_linear(3_000, seed=1)
ORDER, ROWS = np.argsort(y), np.arange(1_000)
DRAWN = np.random.default_rng(0).integers(900, size=(2, 2_000))


def answered(first, second):
    first, second = first[first != second], second[first != second]
    return Comparisons(first, second, y[first] > y[second], n_items=1_000)


def fit(X, pairs):
    return PairRegressor(y, model="linear", random_state=0).fit(X, pairs)


DESIGNS = {
    "close rivals": (ORDER[DRAWN[0]], ORDER[DRAWN[0] + DRAWN[1] % 100]),
    "all against the median": (np.full(1_000, ORDER[500]), ROWS),
    "all against a high one": (ROWS, np.full(1_000, ORDER[850])),
    "three anchors": (np.repeat(ORDER[[200, 500, 800]], 1_000), np.tile(ROWS, 3)),
    "separate groups": (DRAWN[0], DRAWN[0] // 20 * 20 + DRAWN[1] % 20),
    "each item once": ROWS.reshape(2, -1),
}


@pytest.mark.filterwarnings("ignore:.*by chance")  # Close rivals are hard to tell apart.
@pytest.mark.filterwarnings("ignore:.*weakly linked")
@pytest.mark.parametrize("design", DESIGNS)
def test_a_design_is_fitted_with_honest_intervals(design):
    model = fit(X, answered(*DESIGNS[design]))
    assert np.mean((model.predict(NEW) - TRUTH) ** 2) < 1.3 * 0.7**2
    lower, upper = model.predict_interval(NEW).T
    assert 0.85 < np.mean((lower < TRUTH) & (upper > TRUTH)) < 0.98


def change(seed):
    """Return the mean change between refits, in standard deviations of the predictions."""
    (X, y), new = curved(200, seed), curved(500, 99)[0]
    pairs, refits = Comparisons.simulate(y, 300, random_state=seed), []
    for refit in range(3):
        rows = np.random.default_rng(refit).permutation(len(y))
        first, second = np.argsort(rows)[[pairs.first, pairs.second]]
        moved = Comparisons(first, second, pairs.outcome, n_items=len(y))
        refits.append(PairRegressor(y, random_state=refit).fit(X[rows], moved).predict(new))
    squares = [np.mean((a - b) ** 2) for a, b in combinations(refits, 2)]
    return np.mean(np.sqrt(squares)) / np.std(refits)


def test_another_seed_and_order_of_rows_change_predictions_little():
    assert np.mean([change(seed) for seed in range(4)]) < 0.16


def test_refitting_the_linear_part_helps_the_trees_and_is_kept(monkeypatch):
    monkeypatch.setattr(boosting, "_MOST_ROUNDS", 30)

    def error(seed):
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((4_000, 10))
        y = X.sum(axis=1) / 2 + 3 * (X[:, 0] > 0) * (X[:, 1] > 0) + rng.normal(0, 0.1, 4_000)
        pairs = Comparisons.simulate(y[:2_500], 12_000, random_state=seed)
        model = PairRegressor(y[:2_500], model="trees", n_folds=2, random_state=0)
        return np.mean((model.fit(X[:2_500], pairs).predict(X[2_500:]) - y[2_500:]) ** 2)

    refitted = sum(map(error, range(2)))
    monkeypatch.setattr(boosting, "RoundSearch", partial(RoundSearch, fewest_for_refit=np.inf))
    assert refitted < 0.95 * sum(map(error, range(2)))


@pytest.mark.parametrize("ordered", [True, False])
@pytest.mark.parametrize("partner", [lambda X: X[:, 2], lambda X: X[:, 1] % 2 - 0.3])
def test_few_rows_split_on_a_category_that_interacts(ordered, partner):
    correlations = []
    for seed in range(5):
        X = with_categories(1_150, 6, np.random.default_rng(seed))
        y = (2 * (X[:, 0] % 2) - 1) * partner(X)
        trees = grown(X[:150], y[:150], ordered, seed)
        correlations.append(np.corrcoef(trees(X[150:])[:, 0], y[150:])[0, 1])
    assert np.mean(correlations) > 0.5


def test_many_small_levels_do_not_win_splits_by_luck():
    gains = np.zeros(3)
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = with_categories(300, 50, rng)
        trees = grown(X, np.abs(X[:, 2]) + rng.normal(0, 0.5, 300), True, seed)
        gains += trees.booster.feature_importance("split")
    assert gains[0] < 0.3 * gains[2]


@pytest.mark.parametrize("seed", range(2))
def test_a_useless_text_costs_the_other_columns_little(seed):
    X, errors = texts(900, seed), []
    y = (X[[*"abc"]] @ [1, -1, 0.5]).to_numpy()
    noisy = y[:200] + 0.4 * np.random.default_rng(9).standard_normal(200)
    pairs = Comparisons.simulate(noisy, 800, random_state=seed)
    for table in (X, X.drop(columns="note")):
        model = PairRegressor(noisy, model="linear", random_state=0).fit(table[:200], pairs)
        errors.append(np.mean((model.predict(table[200:]) - y[200:]) ** 2) / y.var())
    assert errors[0] < errors[1] + 0.015


def test_classes_are_learned_beside_a_useless_text(few_rounds):
    X = texts(700, 0)
    y = (X["a"] + X["b"] > 0.3).to_numpy()
    pairs = Similarities.simulate(y[:300], 900, random_state=0)
    model = PairClassifier(model="linear", random_state=0).fit(X[:300], pairs)
    assert np.mean(model.name_classes(X[:9], y[:9]).predict(X[300:]) == y[300:]) > 0.93


def test_labels_can_use_a_word_that_the_judges_overlook():
    X = texts(900, 0)
    marked = np.random.default_rng(1).random(900) < 0.5
    X["note"] += np.where(marked, " urgent urgent", " normal normal")
    y = X["a"].to_numpy() + 2 * marked
    pairs = Comparisons.simulate(X["a"][:400], 1_500, noise=0.3, random_state=0)
    labels = np.where(np.arange(400) < 150, y[:400], np.nan)
    model = PairRegressor(y, model="linear", random_state=0).fit(X[:400], pairs, labels)
    assert np.mean((model.predict(X[400:]) - y[400:]) ** 2) < 0.6  # Without the word it is 1.


def test_a_control_keeps_the_judges_liking_for_length_out_of_a_texts_score():
    X, rng = texts(700, 0), np.random.default_rng(0)
    y, length = X["a"].to_numpy(), np.log(X["note"].str.len().to_numpy())
    first = rng.integers(300, size=1_200)
    second = (first + rng.integers(1, 300, 1_200)) % 300
    longer = length[first] - length[second]
    won = y[first] - y[second] + 1.5 * longer + 0.5 * rng.standard_normal(1_200) > 0
    errors = []
    for covariates in (None, {"length": longer}):
        pairs = Comparisons(first, second, won, n_items=300, covariates=covariates)
        model = PairRegressor(y, model="linear", random_state=0).fit(X[:300], pairs)
        errors.append(np.mean((model.predict(X[300:]) - y[300:]) ** 2))
    assert errors[1] < errors[0] / 10


@pytest.mark.filterwarnings("ignore:.*groups", "ignore:.*chance")
@pytest.mark.parametrize("seed", range(2))
def test_a_prompts_baseline_is_held_out_with_it(seed):
    """The texts say nothing. A baseline that is seen would give away most of its answers."""
    rng, n_prompts, size = np.random.default_rng(seed), 20, 40
    prompts, replies = (babble([6] * n, rng) for n in (n_prompts, n_prompts * size))
    X = pd.DataFrame({"prompt": np.repeat(prompts, size), "reply": replies})
    rows = np.arange(len(X))
    y = rng.standard_normal(len(X)) * np.where(rows % size, 1, 5)
    first = rows[rows % size > 0]
    second = first // size * size
    pairs = Comparisons(first, second, y[first] > y[second], n_items=len(X))
    summary = PairRegressor(model="linear", random_state=0).fit(X, pairs).summary_
    assert summary["held_out_accuracy"] < 0.75
    assert not summary["better_than_chance"]


@pytest.mark.parametrize("design", PAIRINGS)
def test_class_skill_of_unrelated_probabilities_is_no_wider_than_standard(design):
    skills = []
    for rng in map(np.random.default_rng, range(150)):
        ends = PAIRINGS[design](rng)
        y = rng.standard_normal(ends.max() + 1) + 0.5
        counts = answer(Similarities, y, ends, rng)._counts()
        skills.append(class_skill(counts, rng.dirichlet([1, 1], len(y))))
    assert np.mean(skills) < 0.25
    assert 0.6 < np.std(skills) < 1.2


@pytest.mark.extras
def test_the_learning_curve_agrees_with_a_fit_to_fewer_pairs():
    pytest.importorskip("torch")
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 3))
    y = X[:, 0] + X[:, 1] ** 2 / 2 + 0.2 * rng.standard_normal(300)
    whole, third = (
        PairRegressor(y, model="neural", n_folds=3, random_state=0).fit(
            X, Comparisons.simulate(y, n_pairs, random_state=0)
        )
        for n_pairs in (1_500, 500)
    )
    expected = third.summary_["estimated_rmse"]
    assert whole._result.diagnostics.curve.errors[1] == pytest.approx(expected, rel=0.25)


@pytest.mark.extras
def test_no_two_digits_merge():
    pytest.importorskip("torch")
    X, y = load_digits(return_X_y=True)
    X, new, y, truth = X[::2], X[1::2], y[::2], y[1::2]
    model = PairClassifier(10, model="neural", hidden_layers=(64,), n_folds=2, random_state=0)
    model.fit(X, Similarities.simulate(y, 8_000, random_state=0)).name_classes(X[:40], y[:40])
    right = model.predict(new) == truth
    assert min(right[truth == digit].mean() for digit in range(10)) > 0.8


@pytest.mark.filterwarnings("ignore:The judges differ in taste")
@pytest.mark.parametrize(("name", "r2"), [("reading_level", 0.2), ("movie_reviews", 0.77)])
def test_fifty_labels_make_bounds_and_errors_true_of_real_judges(name, r2, shared):
    figures = pd.DataFrame(
        labels.compared(shared / "data/people" / name, 50, k) for k in range(6)
    ).mean()
    assert figures["r2"] > r2
    assert 0.86 < figures["covered"] < 0.95
    assert figures["stated"] == pytest.approx(figures["true"], rel=0.1)


@pytest.mark.filterwarnings("ignore::pairlearn.PairlearnWarning")  # No pair is across villages.
def test_labels_correct_what_villages_agree_on(shared):
    figures = labels.compared(shared / "data/people/villages", 200, 0)
    assert figures["r2"] > max(0.37, figures["alone"] - 0.02)
    assert figures["validity"] == pytest.approx(0.5, abs=0.15)
