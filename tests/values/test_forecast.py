"""Rows with weights, and a target for each group."""

import pickle

import numpy as np
import pytest

import pairlearn
from pairlearn import (
    Comparisons,
    InputError,
    PairClassifier,
    PairlearnWarning,
    PairRegressor,
    Similarities,
    Target,
)
from tests.synthetic import covered, make_linear, make_regions, stratified, within

LINEAR = {"model": "linear", "random_state": 0}


def test_weights_undo_a_sample_that_was_chosen_by_its_values(seed):
    X, y = make_linear(20_000, seed, noise=1.2)
    proxy = y + np.random.default_rng([seed, 1]).standard_normal(len(y))
    rows, weights = stratified(proxy > 0.7, 1_000, seed)
    pairs = Comparisons.simulate(y[rows], 2_500, random_state=seed)
    model = PairRegressor(y, **LINEAR).fit(X[rows], pairs, sample_weight=weights)
    assert np.mean(model.predict(X) - y) == pytest.approx(0, abs=0.2)
    assert covered(y[rows], model.item_estimates_["lower"], model.item_estimates_["upper"]) > 0.82


def test_weights_give_the_populations_class_shares_and_so_its_majority():
    X, y = make_linear(20_000, 0, noise=0.3)
    rare = y > np.quantile(y, 0.75)
    rows, weights = stratified(X[:, :3] @ [1, -0.5, 0.5] > 0.8, 1_000, 0)
    assert rare[rows].mean() > 0.5
    pairs = Similarities.simulate(rare[rows], 2_000, random_state=0)
    model = PairClassifier(majority="usual", minority="rare", **LINEAR)
    model.fit(X[rows], pairs, sample_weight=weights)
    assert model.class_shares_ == pytest.approx([0.25, 0.75], abs=0.03)
    error = np.mean((model.predict(X) == "rare") != rare)
    assert model.summary_["estimated_error"] == pytest.approx(error, abs=0.025)


def test_a_column_of_weights_is_no_feature_and_their_unit_does_not_matter(people):
    X, y = people
    X, pairs = X.assign(w=1.0 + (X["age"] > 40)), Comparisons.simulate(y, 1_000, random_state=0)
    first, *others = (
        PairRegressor(y, **LINEAR).fit(table, pairs, sample_weight=weights)
        for table, weights in [(X, "w"), (X, X["w"]), (X.drop(columns="w"), 1e6 * X["w"].values)]
    )
    assert list(first.feature_names_in_) == ["age", "hours", "city"]
    assert first.summary_["n_effective"] == pytest.approx(X["w"].sum() ** 2 / (X["w"] ** 2).sum())
    assert "have weights" in pairlearn.report(pickle.loads(pickle.dumps(first)))
    for other in others:
        np.testing.assert_allclose(other.predict(X), first.predict(X))


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 2], "2 entries"),
        (np.r_[-1, np.ones(99)], "0 or more"),
        (np.r_[np.nan, np.ones(99)], "finite"),
        (np.zeros(100), "above 0"),
        ("w", "no column 'w'"),
    ],
)
def test_bad_weights(weights, message):
    X, y = make_linear(100, 0)
    with pytest.raises(InputError, match=message):
        PairRegressor().fit(X, Comparisons.simulate(y, 200, random_state=0), None, weights)


def test_an_audit_places_the_rows_by_their_weights():
    X, y = make_linear(20_000, 0)
    rows, weights = stratified(X[:, 0] < 0, 600, 0)
    pairs, values = Comparisons.simulate(y[rows], 600, random_state=0), np.exp(y / 2)
    plain, weighted = (
        pairlearn.audit(X[rows], pairs, values, sample_weight=each, random_state=0)
        for each in (None, weights)
    )
    # The sample is mostly of low values, which lie close together.
    assert weighted.with_answers > plain.with_answers + 0.03


@pytest.fixture(scope="module")
def regions():
    X, y = make_regions(12_000, 0)
    return X, y, {name: y[X["region"] == name] for name in X["region"].unique()}


@pytest.mark.parametrize("labelled", [False, True])
def test_targets_set_the_levels_of_groups_that_no_pair_connects(regions, labelled):
    X, y, targets = regions
    pairs = within(Comparisons.simulate(y[:900], 6_000, random_state=0), X["region"].values)
    model = PairRegressor(targets, target_by="region", **LINEAR)
    model.fit(X[:900], pairs, dict(enumerate(y[:90])) if labelled else None)
    assert model.summary_["checked"] == labelled
    items, errors = model.item_estimates_, model.predict(X) - y
    for name, own in targets.items():
        inside = (X["region"] == name).to_numpy()
        assert errors[inside].mean() == pytest.approx(0, abs=0.12 * own.std())
        assert covered(own, *model.predict_interval(X[inside]).T) == pytest.approx(0.9, abs=0.05)
    assert model.summary_["estimated_rmse"] == pytest.approx(errors.std(), rel=0.2)
    assert covered(y[:900], items["lower"], items["upper"]) == pytest.approx(0.91, abs=0.05)
    first, second = X[1_000:2_000], X[2_000:3_000]
    chances, wins = model.compare(first, second), y[1_000:2_000] > y[2_000:3_000]
    assert np.mean((chances - wins) ** 2) == pytest.approx(np.mean(chances - chances**2), abs=0.02)
    assert model.score(X, Comparisons.simulate(y, 2_000, random_state=1)) > 0.78


def test_a_model_file_keeps_the_groups(regions, tmp_path):
    X, y, targets = regions
    pairs = Comparisons.simulate(y[:300], 600, random_state=0)
    model = PairRegressor(targets, target_by="region", **LINEAR).fit(X[:300], pairs)
    pairlearn.save(model, tmp_path / "m")
    loaded = pairlearn.load(tmp_path / "m")
    np.testing.assert_array_equal(loaded.predict_interval(X), model.predict_interval(X))
    assert loaded.target["west"].ppf(0.5) == pytest.approx(np.median(targets["west"]), rel=0.02)
    assert "each of 3 groups in region" in pairlearn.report(loaded)
    with pytest.warns(PairlearnWarning) as caught:
        assert np.isfinite(loaded.predict(X[:2].assign(region="east"))).all()
    assert any("all groups together" in str(each.message) for each in caught)


def test_groups_and_targets_must_match(regions):
    X, y, targets = regions
    X, pairs = X[:100], Comparisons.simulate(y[:100], 300, random_state=0)
    for target, by, message in [
        (targets, None, "target_by"),
        (y, "region", "must be a dict"),
        (targets, "state", "no column 'state'"),
        ({"west": y}, "region", "has no target"),
        (targets | {"west": [1, 1]}, "region", "group 'west'.*constant"),
    ]:
        with pytest.raises(InputError, match=message):
            PairRegressor(target, target_by=by).fit(X, pairs)
    with pytest.warns(PairlearnWarning, match="left out: 'east'"):
        PairRegressor(targets | {"east": y}, target_by="region", **LINEAR).fit(X, pairs)


def test_bounds_hold_with_a_bracket_of_zero_and_a_top_code():
    X, y = make_linear(6_000, 0)
    y = np.where(y < -0.7, 0, np.minimum(100 * np.exp(y / 2), 250))
    between = np.histogram(y[(y > 0) & (y < 250)], [0, 80, 120, 180, 250])[0]
    counts = [np.sum(y == 0), *between, np.sum(y == 250)]
    target = Target.from_brackets([0, 0, 80, 120, 180, 250, 250], counts)
    pairs = Comparisons.simulate(y[:1_000], 2_000, random_state=0)
    bounds = PairRegressor(target, **LINEAR).fit(X[:1_000], pairs).predict_interval(X)
    assert covered(y, *bounds.T) == pytest.approx(0.92, abs=0.04)
    assert (bounds.min(), bounds.max()) == (0, 250)
