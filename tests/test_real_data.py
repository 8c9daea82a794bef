"""Single splits of public data. The full tables are the benchmarks'."""

import numpy as np
import pandas as pd

from benchmarks import classification, people
from pairlearn import Comparisons, PairClassifier, PairRegressor, Similarities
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


def test_breeds_are_learned_from_a_crowd_that_errs_a_third_of_the_time(shared):
    X, pairs, breeds = people.read(shared / "data/people/dogs", Similarities)
    model = PairClassifier(3, random_state=0).fit(X[:380], pairs[:380])
    assert clustering_error(breeds[380:], model.predict(X[380:])) < 0.06
