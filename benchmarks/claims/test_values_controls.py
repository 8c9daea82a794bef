"""How often a control's bounds hold, and the items' beside it."""

import numpy as np

from tests.values.test_controls import EFFECT, leak, linear, plain, replies


def test_predictions_leave_the_effect_out_and_its_bounds_hold():
    errors, leaks, held = [], [], []
    for seed in range(8):
        X, y, pairs = replies(seed)
        model = linear(y).fit(X, pairs)
        errors.append((model.effects_["estimate"][0] - EFFECT) / model.effects_["se"][0])
        leaks.append(leak(model, X))
        own = model.item_estimates_
        held.append((own["lower"] <= y) & (y <= own["upper"]))
    assert np.sqrt(np.mean(np.square(errors))) < 1.6
    assert model.effects_["se"][0] < 0.12
    assert np.mean(leaks) < 0.12
    assert 0.86 < np.mean(held) < 0.94
    assert leak(without := linear(y).fit(X, plain(pairs)), X) > 0.6
    assert not hasattr(without, "effects_")
