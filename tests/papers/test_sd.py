"""SD, SU and DU, against the statements of Shimada et al. (2021)."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from sklearn.metrics import log_loss

from pairlearn import (
    SDClassifier,
)
from pairlearn._papers.margins import MARGINS, ItemLoss
from pairlearn._papers.sd import label_weights
from tests.papers.classes import (
    NEW,
    PAIRS,
    TRUTH,
    X,
    Z,
    error,
    only,
    population,
    populations,
)


@pytest.mark.parametrize("mix", [(1, 0, 0), (0, 1, 0), (0, 0, 1), (0.2, 0.5, 0.3)], ids=str)
@pytest.mark.parametrize("loss", ["squared", "logistic", "hinge"])
@settings(max_examples=10)
@given(drawn=populations)
def test_sd_su_and_du_are_unbiased(mix, loss, drawn):
    """Each is linear in its three samples, so its mean is its value on the populations."""
    chance, y, score, pairs = population(*drawn)
    prior = chance @ (y > 0)
    assume(abs(prior - 0.5) > 0.01)
    weights = label_weights(pairs._counts(), chance, prior, mix)
    labelled = chance @ MARGINS[loss](y * score)[0]
    assert ItemLoss(MARGINS[loss], *weights).value(score[:, None]) == pytest.approx(labelled)


@pytest.mark.parametrize("loss", ["squared", "logistic"])
@pytest.mark.parametrize(("pairs", "risk"), [(PAIRS, "sd"), (only(1), "su"), (only(0), "du")])
def test_sd_learns_from_the_kinds_of_pair_that_there_are(loss, pairs, risk):
    model = SDClassifier(0.7, loss=loss, random_state=0).fit(X, pairs)
    assert model.summary_["risk"] == risk
    assert error(model) < 0.1
    assert log_loss(TRUTH, model.predict_proba(NEW)) < 0.25
    flipped = SDClassifier(0.3, loss=loss, random_state=0).fit(X, pairs)
    np.testing.assert_allclose(flipped.predict_proba(X), 1 - model.predict_proba(X), atol=5e-3)


def test_su_equals_its_closed_form_on_the_marked_population():
    pairs, population = only(1), np.arange(len(X)) % 3 == 0
    U, S = Z[population], Z[np.concatenate([pairs.first, pairs.second])]
    moment = (2 * (0.7**2 + 0.3**2) * S.mean(0) - U.mean(0)) / (2 * 0.7 - 1)
    expected = Z @ np.linalg.solve(U.T @ U / len(U), moment)
    model = SDClassifier(0.7, penalty=0).fit(X, pairs, population=population)
    np.testing.assert_allclose(model.decision_function(X), expected, atol=1e-4)
