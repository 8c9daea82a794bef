"""Another model's scores, calibrated on held-out pairs."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from scipy.special import expit, softmax

from pairlearn import (
    Comparisons,
    InputError,
    PairlearnWarning,
    Similarities,
    calibrate,
    load,
    report,
    save,
    suggest,
)

SCALES = {
    "plain": lambda s: s,
    "shifted": lambda s: 1e9 + 1e3 * s,
    "probability": lambda s: expit(3 * s),
    "skewed": lambda s: np.exp(2 * s),
}
TARGET = stats.lognorm(0.5)


def values(n, seed):
    """The score explains 64% of log y, so E[y | s] is known."""
    s, noise = np.random.default_rng(seed).standard_normal((2, n))
    return s, np.exp(0.4 * s + 0.3 * noise), np.exp(0.4 * s + 0.045)


def classes(n, k, seed):
    logits = 3 * np.random.default_rng(seed).standard_normal((n, k))
    return logits, (logits + np.random.default_rng(seed + 9).gumbel(size=(n, k))).argmax(axis=1)


S, Y, _ = values(2_000, 0)
PAIRS = Comparisons.simulate(Y, 2_000, random_state=0)


@pytest.mark.parametrize("scale", SCALES.values(), ids=SCALES)
def test_scores_on_any_scale_give_the_expected_value_and_honest_intervals(scale, tmp_path):
    model = calibrate(scale(S), PAIRS, TARGET)
    s, y, expected = values(5_000, 1)
    predicted = model.predict(scale(s))
    assert np.mean((predicted - y) ** 2) < 1.03 * np.mean((expected - y) ** 2)
    assert (np.diff(predicted[np.argsort(s)]) >= 0).all()
    lower, upper = model.predict_interval(scale(s), 0.8).T
    assert np.mean((lower <= y) & (y <= upper)) == pytest.approx(0.8, abs=0.04)
    save(model, tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").predict(scale(s)), predicted)


def test_scores_come_in_any_container():
    model = calibrate(S, PAIRS, TARGET)
    expected = model.predict(S)
    for form in (list, pd.Series, pl.Series, lambda s: s[:, None]):
        np.testing.assert_allclose(calibrate(form(S), PAIRS, TARGET).predict(S), expected)
        np.testing.assert_allclose(model.predict(form(S)), expected)
    assert model.score(S, PAIRS) == pytest.approx(model.summary_["held_out_accuracy"])
    assert model.compare([1.0], [0.0, 1.0]) == pytest.approx([stats.norm.cdf(0.94), 0.5], abs=0.04)
    assert "<svg" in report(model)
    assert len(suggest(S, 5, model=model).first) == 5


@pytest.mark.slow
def test_scores_may_be_a_dask_array():
    from dask.array import from_array

    expected = calibrate(S, PAIRS, TARGET).predict(S)
    model = calibrate(from_array(S), PAIRS, TARGET)
    for scores in (S, from_array(S)):
        np.testing.assert_allclose(model.predict(scores), expected)


def test_scores_that_run_backwards_are_turned_round_with_a_warning():
    with pytest.warns(PairlearnWarning, match="lower score is taken as a larger value"):
        model = calibrate(-S, PAIRS, TARGET)
    expected = calibrate(S, PAIRS, TARGET).predict(S)
    np.testing.assert_allclose(model.predict(-S), expected, rtol=1e-3)


def test_useless_scores_predict_the_mean():
    with pytest.warns(PairlearnWarning, match="no better than by chance"):
        model = calibrate(S[::-1], PAIRS, TARGET)
    np.testing.assert_allclose(model.predict([-1, 0, 1]), TARGET.mean(), rtol=0.05)


@pytest.mark.parametrize(
    ("k", "form"),
    [(3, lambda z: 5 * z), (3, lambda z: softmax(z, axis=1)), (2, lambda z: z[:, 1] - z[:, 0])],
)
def test_logits_or_probabilities_give_named_classes(k, form, seed):
    names, (logits, y) = np.array(list("cba"))[:k], classes(300, k, seed)
    pairs = Similarities.simulate(y, 1_000, random_state=seed)
    model = calibrate(form(logits), pairs).name_classes(form(logits), names[y])
    assert model.predict(form(logits)).tolist() == names[logits.argmax(axis=1)].tolist()


ALIKE = Similarities.simulate(Y > 1, 500, random_state=0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: calibrate(np.c_[S, Y], PAIRS), "2 columns of scores, but comparisons need one"),
        (lambda: calibrate(np.append(S[1:], np.nan), PAIRS), "position 1999.*score is missing"),
        (lambda: calibrate(S, PAIRS).predict([0, np.nan]), "position 1,.*score is missing"),
        (lambda: calibrate(np.where(S > 0, "hi", "lo"), PAIRS), "does not hold scores"),
        (lambda: calibrate(S[:5], PAIRS), "5 rows, but the pairs are about 2,000"),
        (lambda: calibrate(None, PAIRS), "scores are None"),
        (lambda: calibrate(0 * S, PAIRS), "constant"),
        (lambda: calibrate(S, Y), "takes Comparisons"),
        (lambda: calibrate(S, ALIKE, Y), "give labels= instead"),
    ],
)
def test_bad_input_names_the_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()
