"""The figures that a fit gives with no label, against the truth or a slow version."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, stats

from pairlearn import Comparisons, PairClassifier, PairRegressor, Similarities, Target
from pairlearn._diagnostics.curves import agreement, forecast
from pairlearn._diagnostics.record import Curve
from pairlearn._values.link import Link
from tests.synthetic import make_linear

QUICK = {"model": "linear", "random_state": 0}


def test_a_fit_with_no_features_states_the_error_of_its_own_items(seed):
    y = np.random.default_rng(seed).gamma(4, size=500)
    model = PairRegressor(y).fit(None, Comparisons.simulate(y, 3_000, noise=0.4, random_state=seed))
    error = np.mean((model.item_estimates_["estimate"] - y) ** 2) ** 0.5
    assert model.summary_["estimated_rmse"] == pytest.approx(error, rel=0.3)
    assert model.summary_["item_rmse"] == pytest.approx(model.summary_["estimated_rmse"])


def test_the_expected_error_is_that_of_a_simulation(seed):
    rng, target = np.random.default_rng(seed), stats.lognorm(0.6, scale=3e200)
    scores = 1.3 * rng.standard_normal(200_000)
    values = target.ppf(stats.norm.cdf(rng.normal(scores, 0.7) / np.hypot(1.3, 0.7)))
    link = Link.fit(scores, 0.7, Target.from_distribution(target))
    error = 1e200 * np.mean(((link.mean(scores) - values) / 1e200) ** 2) ** 0.5
    assert link.error(scores, np.ones(len(scores))) == pytest.approx(error, rel=0.02)
    assert link.error_given(scores[:9_000], np.full(9_000, 0.7)) == pytest.approx(error, rel=0.05)


@settings(max_examples=12)
@given(st.integers(0, 1_000), st.booleans())
def test_agreement_is_that_of_every_two_answers_by_different_judges(seed, named):
    rng = np.random.default_rng(seed)
    drawn = Comparisons.simulate(np.arange(7), 150, random_state=seed)
    outcome, judge = rng.choice([0, 1, 1, 0.5], 150), rng.integers(4, size=150)
    answers = pd.DataFrame({"a": drawn.first, "b": drawn.second, "judge": judge})
    answers = answers.assign(winner=np.where(outcome, answers.a, answers.b))[outcome != 0.5]
    shares = []
    for _, group in answers.groupby(2**answers.a + 2**answers.b):
        twos = [
            (x, y)
            for x, y in permutations(group.itertuples(), 2)
            if x.judge != y.judge or not named
        ]
        shares += [np.mean([x.winner == y.winner for x, y in twos])] if twos else []
    pairs = Comparisons(
        drawn.first, drawn.second, outcome, n_items=7, judge=judge if named else None
    )
    assert agreement(pairs) == pytest.approx((np.mean(shares), len(shares)))


def test_counts_of_votes_show_agreement_and_survey_weights_do_not():
    ends = np.arange(20), np.arange(20) + 20
    assert agreement(Similarities(*ends, [0.75] * 20, n_items=40, weight=[4] * 20)) == (0.5, 20)
    assert agreement(Similarities(*ends, [1] * 20, n_items=40, weight=[1_500] * 20)) is None


@pytest.mark.parametrize("power", [0.4, 0.7, 1.0])
def test_the_forecast_continues_a_power_law(power):
    shares = np.array([1 / 9, 1 / 3, 1])
    assert forecast(Curve(shares, 5 + 2 * shares**-power)) == pytest.approx(5 + 2 * 2**-power)
    assert forecast(Curve(shares, np.array([4.0, 4.5, 5.0]))) == 5


def test_effects_find_the_shapes_that_made_the_salaries(regressor):
    shapes = {each.name: each.shape for each in regressor._result.diagnostics.effects}
    assert next(iter(shapes)) == "age"
    best = {name: each.values[each.predictions.argmax()] for name, each in shapes.items()}
    assert best["age"] == pytest.approx(50, abs=5)
    assert (best["hours"], best["city"]) == (shapes["hours"].values[-1], "Zürich")


@pytest.mark.parametrize("width", [80, 400])
def test_the_few_columns_that_matter_are_found_among_many(width):
    rng = np.random.default_rng(0)
    X = sparse.random_array((2_000, width), density=0.1, rng=rng).tocsr()
    y = X[:, [70, 7]] @ [2, 1] + 0.1 * rng.standard_normal(2_000)
    model = PairRegressor(y, **QUICK).fit(X, Comparisons.simulate(y, 6_000, random_state=0))
    assert [each.name for each in model._result.diagnostics.effects[:2]] == ["70", "7"]


def test_shapes_follow_the_classes_when_they_are_renamed():
    X, y = make_linear(500, seed=0)
    model = PairClassifier(**QUICK).fit(X, Similarities.simulate(y > 0, 1_000, random_state=0))
    for high, low in ("ab", "ba"):
        shape = (
            model.name_classes(X, np.where(y > 0, high, low))._result.diagnostics.effects[0].shape
        )
        assert (np.diff(shape.predictions[:, "ab".index(high)]) > 0).all()
