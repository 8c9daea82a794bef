"""What CIPS, SD and SLLC refuse, and warn of."""

import numpy as np
import pytest

from pairlearn import (
    CIPSClassifier,
    InputError,
    PairlearnWarning,
    SDClassifier,
    Similarities,
    SLLCClassifier,
)
from tests.papers.classes import (
    PAIRS,
    X,
    only,
    y,
)


@pytest.mark.parametrize("model", [CIPSClassifier(penalty=0), SDClassifier(0.7, penalty=0)])
def test_pairs_of_identical_rows_are_refused(model):
    with pytest.raises(InputError, match="all have the same features"):
        model.fit(
            np.vstack([np.zeros((4, 4)), X[:6]]), Similarities([0, 1], [2, 3], [1, 0], n_items=10)
        )


@pytest.mark.parametrize("model", [CIPSClassifier(penalty=100), SDClassifier(0.7, penalty=100)])
def test_a_model_with_one_class_gets_a_warning(model):
    with pytest.warns(PairlearnWarning, match="Every row falls in one class"):
        model.fit(X, PAIRS)


@pytest.mark.parametrize(
    ("model", "answers", "message"),
    [
        (SDClassifier(0.5), PAIRS, "CIPSClassifier"),
        (SDClassifier(0.49), PAIRS, "CIPSClassifier"),
        (SDClassifier(70), PAIRS, "between 0 and 1"),
        (SDClassifier(0.7, risk="sd"), only(1), "needs the other kind"),
        (SDClassifier(0.7, risk=(0.5, 0.6, 0)), PAIRS, "sum to 1"),
        (SDClassifier(0.7, loss="hinge"), PAIRS, "loss must"),
        (CIPSClassifier(), only(1), "the method SD"),
        (CIPSClassifier(), y, "simulate"),
        (CIPSClassifier("log"), PAIRS, "loss must"),
        (CIPSClassifier(solver="adam"), PAIRS, "solver must"),
        (CIPSClassifier("squared", solver="sgd", learning_rate=50), PAIRS, "diverged"),
        (SLLCClassifier(), PAIRS, "CIPSClassifier"),
        (SLLCClassifier(), np.arange(len(X)) % 3, "3 classes"),
    ],
)
def test_bad_input(model, answers, message):
    with pytest.raises(InputError, match=message):
        model.fit(X, answers)
    assert not hasattr(model, "summary_")
