"""The error with no label, and the temperature that it comes from."""

import numpy as np
import pytest

from pairlearn import PairClassifier, PairlearnWarning, Similarities
from pairlearn._classes.error import fit_temperature
from pairlearn.metrics import clustering_error
from tests.classes.cases import tempered_answers


@pytest.mark.parametrize(("temperature", "rates"), [(2.5, (0, 0)), (0.5, (0.15, 0.15))])
def test_the_temperature_is_found(temperature, rates, seed):
    counts, log_odds = tempered_answers(rates, seed)
    value, lower, upper = fit_temperature(counts, log_odds * temperature, 0.0)
    assert value == pytest.approx(temperature, rel=0.35)
    assert lower < value < upper


def test_a_warning_and_the_upper_bound_allow_for_classes_that_the_model_has_merged(seed):
    # The features show two kinds, and the judges know two classes of each.
    rng, y = np.random.default_rng(seed), np.arange(600) % 4
    X = rng.standard_normal((600, 3)) + 5 * (y // 2)[:, None]
    pairs = Similarities.simulate(y, 4_000, noise=0.1, random_state=seed)
    with pytest.warns(PairlearnWarning, match="miss a likeness, or there are more classes"):
        model = PairClassifier(2, model="linear", n_folds=2, random_state=seed).fit(X, pairs)
    error = clustering_error(y, model.predict(X))
    assert model.summary_["estimated_error_upper"] == pytest.approx(error, abs=0.1)
