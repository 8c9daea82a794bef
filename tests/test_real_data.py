"""Single splits of public data. The full tables are the benchmarks'."""

import numpy as np
import pandas as pd
import pytest

from benchmarks import classification, labels, people
from pairlearn import (
    Comparisons,
    PairClassifier,
    PairlearnWarning,
    PairRegressor,
    Similarities,
    leaderboard,
)
from pairlearn.metrics import clustering_error


def test_banana_is_learned_though_a_linear_model_is_at_chance(shared):
    errors = classification.run(shared / "data/classification/banana.csv", 2_000, 2_000, seed=0)
    assert errors["pairs"] < errors["rival"] + 0.015


def test_crowd_answers_predict_the_stars_of_new_reviews(shared):
    folder = shared / "data/people/movie_reviews"
    X = pd.read_csv(folder / "items.csv", index_col="id")
    pairs = Comparisons.from_frame(pd.read_csv(folder / "pairs.csv"), X.index)
    model = PairRegressor(pd.read_csv(folder / "target.csv"), random_state=0)
    model.fit(X[:400], pairs[:400])
    stars = pd.read_csv(folder / "truth.csv", index_col="id").loc[X.index[400:], "stars"]
    assert np.mean((model.predict(X[400:]) - stars) ** 2) < 0.65 * stars.var()
    assert model.summary_["judge_noise"] > 0.2


@pytest.mark.filterwarnings("ignore:.*are turned round")
def test_breeds_are_learned_from_a_crowd_that_errs_a_third_of_the_time(shared):
    X, pairs, breeds = people.read(shared / "data/people/dogs", Similarities)
    with pytest.warns(PairlearnWarning, match="error can't be known"):
        model = PairClassifier(3, random_state=0).fit(X[:380], pairs[:380])
    error = clustering_error(breeds[380:], model.predict(X[380:]))
    assert error < 0.06
    assert model.summary_["estimated_error"] == pytest.approx(error, abs=0.05)


@pytest.mark.filterwarnings("ignore:The judges differ in taste")
@pytest.mark.parametrize(("name", "r2"), [("reading_level", 0.2), ("movie_reviews", 0.77)])
def test_fifty_labels_make_bounds_and_errors_true_of_real_judges(name, r2, shared):
    found = pd.DataFrame(
        labels.compared(shared / "data/people" / name, 50, k) for k in range(6)
    ).mean()
    assert found["r2"] > r2
    assert 0.86 < found["covered"] < 0.95
    assert found["stated"] == pytest.approx(found["true"], rel=0.1)


@pytest.mark.filterwarnings("ignore::pairlearn.PairlearnWarning")  # No pair is across villages.
def test_labels_correct_what_villages_agree_on(shared):
    found = labels.compared(shared / "data/people/villages", 200, 0)
    assert found["r2"] > max(0.37, found["alone"] - 0.02)
    assert found["validity"] == pytest.approx(0.5, abs=0.15)


def test_every_taste_in_patterns_counts(shared):
    answers = pd.read_csv(shared / "data/people/judging/Spehar2016_expt2-Edges.csv")
    with pytest.warns(PairlearnWarning, match="camps"):
        scores = pd.DataFrame(leaderboard(answers)).set_index("name")["score"]
    assert scores.corr(answers["winner"].value_counts()) > 0.99
    _, ids, pairs = Comparisons.split_frame(answers)
    with pytest.warns(PairlearnWarning, match="differ in taste"):
        model = PairRegressor(random_state=0).fit(None, pairs)
    assert scores.corr(pd.Series(model.item_estimates_["estimate"], ids)) > 0.97
