"""Single splits of public data. benchmarks/claims has more, and the benchmarks the full tables."""

import numpy as np
import pandas as pd
import pytest

from pairlearn import (
    Comparisons,
    PairlearnWarning,
    PairRegressor,
    leaderboard,
)


def test_crowd_answers_predict_the_stars_of_new_reviews(shared):
    folder = shared / "data/people/movie_reviews"
    X = pd.read_csv(folder / "items.csv", index_col="id")
    pairs = Comparisons.from_frame(pd.read_csv(folder / "pairs.csv"), X.index)
    model = PairRegressor(pd.read_csv(folder / "target.csv"), random_state=0)
    model.fit(X[:400], pairs[:400])
    stars = pd.read_csv(folder / "truth.csv", index_col="id").loc[X.index[400:], "stars"]
    assert np.mean((model.predict(X[400:]) - stars) ** 2) < 0.65 * stars.var()
    assert model.summary_["judge_noise"] > 0.2


def test_every_taste_in_patterns_counts(shared):
    answers = pd.read_csv(shared / "data/people/judging/Spehar2016_expt2-Edges.csv")
    with pytest.warns(PairlearnWarning, match="camps"):
        scores = pd.DataFrame(leaderboard(answers)).set_index("name")["score"]
    assert scores.corr(answers["winner"].value_counts()) > 0.99
    _, ids, pairs = Comparisons.split_frame(answers)
    with pytest.warns(PairlearnWarning, match="differ in taste"):
        model = PairRegressor(random_state=0).fit(None, pairs)
    assert scores.corr(pd.Series(model.item_estimates_["estimate"], ids)) > 0.97
