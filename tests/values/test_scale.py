"""Labels against the target, and labels that give the scale alone."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

import pairlearn
from pairlearn import Comparisons, InputError, PairlearnWarning, PairRegressor
from tests.synthetic import make_linear, make_villages

X, y = make_linear(600, seed=0)
NEW, TRUTH = make_linear(3_000, seed=1)
PAIRS = Comparisons.simulate(y, 2_400, random_state=0)


def wages(values):
    return 500 * np.exp(0.45 * values)


def fit(target, labels, rows=X, pairs=PAIRS, **options):
    model = PairRegressor(target, model="linear", random_state=0, **options)
    return model.fit(rows, pairs, labels if isinstance(labels, dict) else dict(enumerate(labels)))


def rmse(model, truth):
    return np.mean((model.predict(NEW) - truth) ** 2) ** 0.5


@pytest.mark.parametrize(
    ("values", "stale"),
    [
        (np.asarray, lambda old: old - 0.8),
        (wages, lambda old: old * 1.5),
        (wages, lambda old: old - 250),
        (np.round, lambda old: old - 0.6),
    ],
)
def test_predictions_follow_the_labels_where_the_target_is_off(values, stale, tmp_path):
    right = fit(values(y), values(y)[:60])
    assert "target_shift" not in right.summary_
    with pytest.warns(PairlearnWarning, match="the fit follows the labels"):
        moved = fit(stale(values(y)), values(y)[:60])
    gap = values(y).mean() - stale(values(y)).mean()
    assert moved.summary_["target_shift"] == pytest.approx(gap, 0.2)
    assert rmse(moved, values(TRUTH)) < 1.06 * rmse(right, values(TRUTH))
    pairlearn.save(moved, tmp_path / "model")
    assert pairlearn.load(tmp_path / "model").summary_ == moved.summary_


def test_last_years_scripts_carry_this_years_gain():
    rng = np.random.default_rng(0)
    old = rng.normal(55, 10, 200)
    marks = np.append(old[:30], rng.permutation(old) + 5)
    pairs = Comparisons.simulate(marks, 3_000, noise=0.3, random_state=0)
    with pytest.warns(PairlearnWarning, match="the fit follows the labels"):
        model = fit(old, old[:30], None, pairs)
    assert model.item_estimates_["estimate"][30:].mean() - old.mean() == pytest.approx(5, abs=1.8)


def test_only_the_group_whose_target_is_off_moves():
    frame = pd.DataFrame(X).add_prefix("x").assign(region=np.tile(["north", "south"], 300))
    targets = {"north": y[::2] + 1.2, "south": y[1::2]}
    with pytest.warns(PairlearnWarning, match="differ from the target of 'north', so"):
        model = fit(targets, y[:100], frame, target_by="region")
    errors = pd.Series(model.predict(frame) - y).groupby(frame["region"]).mean()
    assert errors.abs().max() < 0.25


@pytest.mark.parametrize(
    ("target", "labels"),
    [
        (wages(y), 12 * wages(y)[:40]),
        (wages(y), wages(y)[:5] / 12),
        (y, 1_000 * y[:20]),
        (np.ceil(5 * ndtr(y / y.std())), np.ceil(10 * ndtr(y / y.std()))[:40]),
    ],
)
def test_labels_in_another_unit_are_refused(target, labels):
    with pytest.raises(
        InputError, match=r"The labels have a median of .* The target's values have"
    ):
        fit(target, labels)


@pytest.mark.filterwarnings("ignore::pairlearn.PairlearnWarning")  # They are no fair sample.
@pytest.mark.parametrize("distance", [np.abs(y), -y])
def test_labels_of_borderline_or_top_rows_leave_a_right_target_alone(distance):
    rows = np.argsort(distance)[:30]
    assert "target_shift" not in fit(y, dict(zip(rows.tolist(), y[rows], strict=True))).summary_


def test_a_typing_error_does_not_set_the_scale():
    labels = wages(y)[:40]
    row = int(np.argsort(labels)[28])
    clean = fit(None, labels)
    with pytest.warns(PairlearnWarning, match=f"1 label lies far from all.*position {row}"):
        typed = fit(None, np.where(np.arange(40) == row, 10 * labels, labels))
    assert rmse(typed, wages(TRUTH)) < 1.1 * rmse(clean, wages(TRUTH))
    assert typed.summary_["estimated_rmse"] < 1.2 * clean.summary_["estimated_rmse"]
    assert typed.item_estimates_["estimate"][row] == 10 * labels[row]


def test_a_true_heavy_tail_is_kept():
    def pareto(values):
        return ndtr(-values / y.std()) ** (-1 / 2.5)

    model = fit(None, pareto(y)[:300])
    np.testing.assert_allclose(
        np.quantile(model.predict(X), [0.5, 0.99]),
        np.quantile(fit(pareto(y), pareto(y)[:300]).predict(X), [0.5, 0.99]),
        0.2,
    )


@pytest.mark.filterwarnings("ignore:.*weakly linked")
def test_labels_from_whole_villages_give_bounds_that_hold_in_the_other_villages():
    frame, pairs, values = make_villages()
    model = fit(None, values[:400], frame, pairs)
    estimates = pd.DataFrame(model.item_estimates_).assign(value=values)[400:]
    assert model.summary_["checked"]
    assert estimates.eval("lower < value < upper").mean() > 0.8
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert not fit(None, values[:40], frame, pairs).summary_["checked"]
    assert any("only 4 groups" in str(each.message) for each in caught)
