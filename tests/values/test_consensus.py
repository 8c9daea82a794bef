"""Bounds where answers stay within groups, fix the whole order, or fit some rows worse."""

import warnings

import numpy as np
import pytest
from scipy import stats

from pairlearn import Comparisons, PairlearnWarning, PairRegressor, load, save, suggest
from tests.synthetic import covered, make_grouped_pairs

ignoring_links = pytest.mark.filterwarnings("ignore:.*weakly linked")


def fit(X, pairs, target, labels=None):
    return PairRegressor(target, model="linear", random_state=0).fit(X, pairs, labels)


def answered(y, first, second):
    return Comparisons(first, second, y[first] > y[second], n_items=len(y))


def grouped(n_groups, size, n_links, seed, spread=1.0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_groups * size, 4))
    y = X.sum(axis=1) / 2 + spread * rng.standard_normal(n_groups).repeat(size)
    return X[:, :3], answered(y, *make_grouped_pairs(n_groups, size, n_links, rng)), y


def of_items(model, y):
    found = model.item_estimates_
    assert ((found["lower"] <= found["estimate"]) & (found["estimate"] <= found["upper"])).all()
    return covered(y, found["lower"], found["upper"]), np.mean((found["estimate"] - y) ** 2) ** 0.5


def test_the_fit_names_weak_links_and_suggest_mends_them():
    _, pairs, y = grouped(2, 30, 1, 0, spread=0)
    y[:30] += 3
    pairs = answered(y, pairs.first, pairs.second)
    names = r"30 items including row position 0 \(1 link\), 30 items including row position 30 "
    with pytest.warns(PairlearnWarning, match=f"2 groups with only 1 pair between them.*{names}"):
        model = fit(None, pairs, y)
    assert "position" not in model._result.warnings[0]
    new = suggest(60, 30, model=model, asked=pairs, random_state=0)
    assert new.n_links == np.sum((new.first < 30) != (new.second < 30)) >= 29
    both = Comparisons.concatenate([pairs, new.answered(y[new.first] > y[new.second])])
    with warnings.catch_warnings(action="ignore"):
        linked = fit(None, both, y)
    assert of_items(linked, y)[1] < 0.5 * of_items(model, y)[1]
    assert linked.summary_["item_rmse"] < 0.75 * model.summary_["item_rmse"]


def test_one_sweep_of_suggest_connects_many_groups():
    _, pairs, y = grouped(40, 8, 0, 0)
    new = suggest(320, 40, asked=pairs, max_appearances=8, random_state=0)
    both = Comparisons.concatenate([pairs, new.answered(y[new.first] > y[new.second])])
    with pytest.warns(PairlearnWarning, match="weakly linked"):
        assert fit(None, both, y).summary_["n_groups"] == 1


@ignoring_links
def test_groups_with_no_link_widen_the_bounds_until_labels_place_them(seed):
    _, pairs, y = grouped(10, 30, 0, seed, spread=1.5)
    alone, labelled = (
        fit(None, pairs, y),
        fit(None, pairs, y, np.where(np.arange(300) % 5, np.nan, y)),
    )
    assert alone.summary_["n_groups"] == 10
    assert np.median(alone.item_estimates_["upper"] - alone.item_estimates_["lower"]) > 2 * y.std()
    assert of_items(labelled, y)[1] < 0.7 * of_items(alone, y)[1]


def test_a_fixed_order_gives_the_values_and_still_leaves_the_doubt_of_a_sample(seed):
    y = np.random.default_rng(seed).standard_normal(60)
    pairs = answered(y, *np.triu_indices(60, 1))
    assert of_items(fit(None, pairs, y), y)[1] < 0.15
    estimates = fit(None, pairs, stats.norm()).item_estimates_
    of_the_median = 2 * 1.645 * np.sqrt(np.pi / 2 / 60)
    widths = estimates["upper"] - estimates["lower"]
    assert widths[y.argsort()[30]] == pytest.approx(of_the_median, rel=0.25)


@pytest.mark.parametrize("source", ["answers", "labels"])
def test_a_model_file_has_wider_intervals_where_the_noise_is(source, seed, tmp_path):
    rng, rough = np.random.default_rng(seed), np.arange(600) % 3 == 0
    X = np.column_stack([rng.standard_normal(600), rough])
    y = X[:, 0] + np.where(rough, 1.2, 0.4) * rng.standard_normal(600)
    seen, labels = (y, None) if source == "answers" else (X[:, 0] + 0.2 * y, y)
    save(
        fit(X, Comparisons.simulate(seen, 4_000, noise=0.2, random_state=seed), y, labels),
        tmp_path / "m",
    )
    calm, noisy = np.diff(load(tmp_path / "m").predict_interval([[0, 0], [0, 1]]))[:, 0]
    assert noisy > 1.5 * calm
