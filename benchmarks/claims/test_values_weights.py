"""How well weights bring a stratified sample back to its population."""

import numpy as np
import pandas as pd
import pytest

from pairlearn import (
    Comparisons,
    PairRegressor,
)
from tests.synthetic import covered, make_linear, stratified
from tests.values.test_forecast import LINEAR


@pytest.mark.parametrize("by", ["a feature", "the value"])
def test_weights_bring_a_stratified_sample_back_to_the_population(by):
    X, y = make_linear(20_000, 0, noise=1.2)
    found = []
    for seed in range(3):
        proxy = y + np.random.default_rng(seed).standard_normal(len(y))
        rows, weights = stratified((X[:, 0] if by == "a feature" else proxy) > 0.7, 1_000, seed)
        pairs = Comparisons.simulate(y[rows], 2_500, random_state=seed)
        plain = PairRegressor(y, **LINEAR).fit(X[rows], pairs)
        model = PairRegressor(y, **LINEAR).fit(X[rows], pairs, sample_weight=weights)
        errors, items = model.predict(X) - y, model.item_estimates_
        found.append(
            {
                "plain": np.mean(plain.predict(X) - y),
                "bias": errors.mean(),
                "stated": model.summary_["estimated_rmse"] / errors.std(),
                "new": covered(y, *model.predict_interval(X).T),
                "items": covered(y[rows], items["lower"], items["upper"]),
            }
        )
    found = pd.DataFrame(found).mean()
    assert found["plain"] < -0.3
    assert found["bias"] == pytest.approx(0, abs=0.1)
    assert found["stated"] == pytest.approx(1, abs=0.1)
    assert [found["new"], found["items"]] == pytest.approx([0.9, 0.9], abs=0.04)
