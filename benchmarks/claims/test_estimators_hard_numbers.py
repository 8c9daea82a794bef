"""The tests of hard tables and answers, with the default estimators' whole blend."""

import pytest

from tests.estimators.test_hard_numbers import *  # noqa: F403
from tests.estimators.test_hard_numbers import DEFAULT


@pytest.fixture(autouse=True)
def whole_blend(monkeypatch):
    monkeypatch.setitem(DEFAULT, "model", "auto")
    monkeypatch.setitem(DEFAULT, "n_folds", 3)
