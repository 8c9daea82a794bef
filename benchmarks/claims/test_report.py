"""The errors and the rankings that the report states are true."""

import numpy as np
import pytest
from scipy.stats import kendalltau

from pairlearn import Comparisons, PairClassifier, PairRegressor, Similarities, load, report
from pairlearn._diagnostics.curves import forecast
from pairlearn._report.verdict import verdict
from tests.report.test_verdict import STORED, essays, fit
from tests.synthetic import make_people

QUICK = {"model": "linear", "random_state": 0}


def test_the_regressor_knows_its_error_and_its_accuracy(newcomers):
    (new, truth), ratios, covered, misses = newcomers, [], [], []
    for seed in range(2, 7):
        X, y = make_people(400, seed)
        model = PairRegressor(y, random_state=0).fit(
            X, Comparisons.simulate(y, 2_000, random_state=0)
        )
        found, error = model._result.diagnostics, np.mean((model.predict(new) - truth) ** 2) ** 0.5
        ratios.append(model.summary_["estimated_rmse"] / error)
        accuracy = model.score(new, Comparisons.simulate(truth, 50_000, random_state=0))
        covered.append(found.accuracy.lower < accuracy < found.accuracy.upper)
        assert found.accuracy.upper < found.accuracy.lower + 0.06
        predicted, observed, n_pairs = found.reliability
        misses.append(np.average(np.abs(predicted - observed), weights=n_pairs))
    assert np.mean(ratios) == pytest.approx(1, abs=0.15)
    assert np.mean(covered) >= 0.8
    assert np.mean(misses) < 0.04


def test_with_no_features_the_error_is_of_the_compared_items():
    ratios = []
    for seed in range(6):
        y = np.random.default_rng(seed).gamma(4, size=500)
        pairs = Comparisons.simulate(y, 3_000, noise=0.4, random_state=seed)
        model = PairRegressor(y).fit(None, pairs)
        error = np.mean((model.item_estimates_["estimate"] - y) ** 2) ** 0.5
        ratios.append(model.summary_["estimated_rmse"] / error)
    assert np.mean(ratios) == pytest.approx(1, abs=0.1)
    assert model.summary_["item_rmse"] == pytest.approx(model.summary_["estimated_rmse"])
    assert (np.diff(model._result.diagnostics.curve.errors) < 0).all()


@pytest.mark.parametrize(("n_pairs", "least", "most"), [(300, 0.08, 0.4), (12_000, 0.0, 0.02)])
def test_more_answers_are_foretold_to_help_only_where_they_are_few(n_pairs, least, most):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((3_000, 30))
    y = X.sum(axis=1) + 2 * rng.standard_normal(3_000)
    model = PairRegressor(y, **QUICK).fit(X, Comparisons.simulate(y, n_pairs, random_state=0))
    curve = model._result.diagnostics.curve
    assert least <= 1 - forecast(curve) / curve.errors[-1] <= most


@pytest.mark.parametrize("features", [False, True])
def test_the_share_of_pairs_in_order_is_true_and_coin_tosses_get_no_ranking(features):
    gaps, ranked = [], []
    for seed in range(8):
        y, X, pairs = essays(seed, (0.5, 1.5)[seed % 2])
        model = fit(X if features else None, pairs)
        true = (1 + kendalltau(y, model.item_estimates_["estimate"]).statistic) / 2
        gaps.append(1 - model._result.diagnostics.compared.error - true)
        coins = fit(X if features else None, essays(seed, 1e6)[2])
        ranked.append("Ranking" in verdict(coins._result).findings)
    assert abs(np.mean(gaps)) < 0.03
    assert sum(ranked) <= 1


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_useless_features_leave_the_classes_of_the_compared_items_good(seed):
    y, X, _ = essays(seed)
    model = fit(X, Similarities.simulate(y > 0, 400, random_state=0), PairClassifier)
    headline = verdict(model._result).headline
    assert headline.startswith("The sorting of these 40 items into classes is good, but don't")
    assert np.mean(model.item_estimates_["estimate"] == (y > 0)) in (0, 1)


@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name} {path.stem}")
def test_every_stored_model_gets_its_plots(path):
    assert report(load(path)).count("<svg") >= 2
