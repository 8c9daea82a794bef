import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import r2_score

from pairlearn import Comparisons, InputError, PairlearnWarning, PairRegressor, Similarities
from pairlearn._score import ridge
from tests.synthetic import make_linear

NEW_X, NEW_Y = make_linear(4_000, seed=99)


def fit(X, y, n_pairs, noise=0.0, seed=0, **settings):
    pairs = Comparisons.simulate(y, n_pairs, noise=noise, random_state=seed)
    return PairRegressor(**{"target": y, "random_state": seed} | settings).fit(X, pairs)


def covered(bounds, y):
    return np.mean((bounds[:, 0] <= y) & (y <= bounds[:, 1]))


def test_pairs_do_as_well_as_labels_on_a_mixed_table(regressor, people, newcomers):
    (X, y), (new, truth) = people, newcomers
    typed = {"city": "category"}
    rival = HistGradientBoostingRegressor().fit(X.astype(typed), y).predict(new.astype(typed))
    assert r2_score(truth, regressor.predict(new)) > r2_score(truth, rival) - 0.01
    assert 0.86 < covered(regressor.predict_interval(new), truth) < 0.94
    fresh = Comparisons.simulate(truth, 20_000, random_state=0)
    assert regressor.summary_["held_out_accuracy"] == pytest.approx(
        regressor.score(new, fresh), abs=0.025
    )


def test_comparisons_have_about_their_true_chance(seed):
    model = fit(*make_linear(1_000, seed), 5_000, seed=seed, model="linear")
    first, second = np.split(NEW_X, 2)
    exact = stats.norm.cdf((first - second) @ [1, -0.5, 0.5, 0], scale=0.7 * np.sqrt(2))
    assert np.abs(model.compare(first, second) - exact).mean() < 0.06


def test_the_outputs_agree_with_each_other(regressor, newcomers):
    X = newcomers[0][:50]
    quantiles = regressor.predict_quantiles(X, [0.1, 0.5, 0.9])
    assert (np.diff(quantiles) >= 0).all()
    np.testing.assert_array_equal(regressor.predict_interval(X, 0.8), quantiles[:, ::2])
    # The mean takes the usual spread, where the quantiles may take each row's own.
    levels = (np.arange(5_000) + 0.5) / 5_000
    every = regressor._result.output.quantiles(regressor.decision_function(X), levels)
    np.testing.assert_allclose(regressor.predict(X), every.mean(axis=1), rtol=0.002)
    np.testing.assert_allclose(regressor.compare(X, X[:1]) + regressor.compare(X[:1], X), 1)
    polars = pl.DataFrame({name: X[name].tolist() for name in reversed(X.columns)})
    np.testing.assert_array_equal(regressor.predict(polars), regressor.predict(X))
    assert regressor.predict_interval(X[:0]).shape == (0, 2)


@pytest.mark.usefixtures("few_rounds")
def test_the_model_that_was_asked_for_is_the_one_that_is_fitted(seed):
    X, _ = make_linear(300, seed)
    for kind in ("linear", "trees"):
        model = fit(X, np.abs(X[:, 0]) + X[:, 1], 1_000, seed=seed, model=kind, n_folds=2)
        assert list(model.summary_["parts"]) == [kind]


def test_unlabelled_rows_set_the_scale():
    X, y = make_linear(4_000, seed=0, noise=0.3)
    rows = np.flatnonzero(X[:, 0] > 0.3)
    drawn = Comparisons.simulate(y[rows], 3_000, random_state=0)
    pairs = Comparisons(rows[drawn.first], rows[drawn.second], drawn.outcome, n_items=len(X))
    with pytest.warns(PairlearnWarning, match="unlike the other rows"):
        model = PairRegressor(y, model="linear", random_state=0).fit(X, pairs)
    assert r2_score(y, model.predict(X)) > 0.92


def test_the_target_may_be_a_distribution_or_absent():
    X, y = make_linear(500, seed=0)
    in_units = fit(X, y, 2_000, target=stats.norm(0, np.sqrt(1.99)), model="linear")
    assert r2_score(NEW_Y, in_units.predict(NEW_X)) > 0.72
    percentiles = fit(X, y, 2_000, target=None, model="linear").predict(NEW_X)
    assert 0 < percentiles.min() < percentiles.max() < 1
    assert r2_score(stats.rankdata(NEW_Y) / len(NEW_Y), percentiles) > 0.7


def test_weights_are_copies_and_shares_are_votes():
    X, y = make_linear(150, seed=0)
    pairs = Comparisons.simulate(y, 400, noise=0.3, random_state=0)
    a, b, outcome = pairs.first, pairs.second, pairs.outcome
    k = np.random.default_rng(0).integers(0, 4, 400)

    def predictions(*answers, weight=None):
        pairs = Comparisons(*answers, n_items=150, weight=weight)
        return (
            PairRegressor(y, model="linear", n_folds=2, random_state=0)
            .fit(X, pairs)
            .predict_interval(NEW_X)
        )

    copies = [np.repeat(each, k)[::-1] for each in (b, a, 1 - outcome)]
    np.testing.assert_array_equal(predictions(a, b, outcome, weight=k), predictions(*copies))
    votes = np.tile(a, 4), np.tile(b, 4), np.concatenate([outcome] * 3 + [1 - outcome])
    shares = predictions(a, b, 0.25 + outcome / 2, weight=np.full(400, 4))
    np.testing.assert_array_equal(shares, predictions(*votes))


@pytest.mark.parametrize("weight", [1e-6, 1e6])
def test_the_unit_of_the_weights_leaves_the_score_alone(weight):
    X, y = make_linear(200, seed=0)
    pairs = Comparisons.simulate(y, 500, random_state=0)
    heavy = Comparisons(
        pairs.first, pairs.second, pairs.outcome, n_items=200, weight=[weight] * 500
    )
    plain, scaled = (
        PairRegressor(y, model="linear", n_folds=2, random_state=0).fit(X, p)
        for p in (pairs, heavy)
    )
    np.testing.assert_allclose(scaled.decision_function(X), plain.decision_function(X), atol=1e-3)
    np.testing.assert_allclose(scaled.predict_interval(X), plain.predict_interval(X), atol=0.2)


def test_one_item_against_all(seed):
    X, y = make_linear(400, seed)
    hub = np.argsort(y)[200]
    others = np.delete(np.arange(400), hub)
    pairs = Comparisons(others, np.full(399, hub), y[others] > y[hub], n_items=400)
    model = PairRegressor(y, model="linear", random_state=seed).fit(X, pairs)
    assert np.corrcoef(NEW_Y, model.predict(NEW_X))[0, 1] > 0.7


def test_without_signal_it_warns_at_the_callers_line(seed):
    X, y = make_linear(100, seed)
    # Each row has a twin with the opposite value, so no score can beat chance.
    with pytest.warns(PairlearnWarning, match="no better than by chance") as caught:
        fit(np.vstack([X, X]), np.append(y, -y), 1_000, seed=seed, model="linear")
    assert caught[0].filename == __file__


@pytest.mark.parametrize("model", ["auto", "linear", "trees"])
def test_a_single_pair_fits_with_a_warning(model):
    with pytest.warns(PairlearnWarning):
        fitted = PairRegressor([1, 3], model=model).fit(
            [[0], [1]], Comparisons([1], [0], n_items=2)
        )
    np.testing.assert_allclose(fitted.predict([[0], [1]]), 2, atol=0.05)


def test_a_solver_that_stops_early_warns(monkeypatch):
    monkeypatch.setattr(ridge, "MAX_ITERATIONS", 1)
    with pytest.warns(PairlearnWarning, match="did not converge"):
        assert not fit(*make_linear(300, seed=0), 1_000, model="linear").summary_["converged"]


def test_score_weighs_untied_pairs_only():
    model = fit(*make_linear(200, seed=0), 500, model="linear")
    X = np.outer([0, 1, 2], [1, 0, 0, 0])
    pairs = Comparisons(
        [1, 0, 2, 2], [0, 2, 1, 0], [1, 1, 0.5, 0.8], n_items=3, weight=[3, 1, 9, 1]
    )
    assert model.score(X, pairs) == 0.8
    with pytest.raises(InputError, match="no untied pair"):
        model.score(X[1:], pairs[1:])


@pytest.mark.parametrize(
    ("pairs", "settings", "message"),
    [
        (np.arange(4.0), {}, "Comparisons.simulate"),
        (Similarities([0], [1], [1], n_items=4), {}, "PairClassifier from Similarities"),
        (Comparisons([0], [1], n_items=5), {}, "4 rows, but the pairs are about 5"),
        (Comparisons([0, 1], [1, 2], [0.5, 0.5], n_items=4), {}, "Every answer is a tie"),
        (Comparisons([0], [1], n_items=4, weight=[0]), {}, "no usable pair: every weight is 0"),
        (Comparisons([0], [4], n_items=5)[:4], {}, "no usable pair: none has both items"),
        (Comparisons([0], [1], n_items=4), {"target": [2, 2]}, "constant"),
        (Comparisons([0], [1], n_items=4), {"model": "forest"}, "'auto', 'linear', 'trees'"),
        (Comparisons([0], [1], n_items=4), {"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_fits_are_refused(pairs, settings, message):
    with pytest.raises(InputError, match=message):
        PairRegressor(**settings).fit(np.eye(4), pairs)


def test_bad_requests_are_refused(regressor, people):
    X = people[0]
    for coverage in (0, 1, 90, np.nan):
        with pytest.raises(InputError, match="coverage"):
            regressor.predict_interval(X, coverage)
    with pytest.raises(InputError, match=r"levels\[1\] is 95"):
        regressor.predict_quantiles(X, [0.5, 95])
    with pytest.raises(InputError, match="X_first has 2 rows and X_second 3"):
        regressor.compare(X[:2], X[:3])
