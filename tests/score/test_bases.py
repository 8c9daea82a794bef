"""The bases of a score."""

import builtins

import numpy as np
import pytest

from pairlearn._data.encoders.category import Category
from pairlearn._data.encoders.number import Number
from pairlearn._score.bases import Columns, FourierFeatures, lightgbm


def test_columns_hold_numbers_then_gaps_then_levels():
    columns = Columns.of([Category("c", ("a", "b")), Number("n", 0.0, 1.0, True)])
    features = np.array([[1, 0.5], [np.nan, np.nan]], dtype=np.float32)
    assert columns(features).tolist() == [[0.5, 0, 0, 1], [0, 1, 0, 0]]


def test_amplitudes_make_up_for_drawing_more_short_waves(seed):
    """On one column of variance 1, the kernel is the mean of three Gaussians."""
    columns = Columns(np.arange(1), *np.empty((3, 0), np.intp))
    waves, amplitudes = FourierFeatures.draw(
        columns, np.ones(1), 200_000, np.random.default_rng(seed)
    )
    gaps = np.array([0, 0.3, 1, 3], np.float32)[:, None]
    values = waves(gaps) * amplitudes
    distances = np.mean((values - values[0]) ** 2, axis=1)
    kernel = np.exp(-((gaps * [0.5, 1, 2]) ** 2) / 2).mean(axis=1)
    # The factor is 1 over the mean pace.
    np.testing.assert_allclose(distances, 3 / 3.5 * (1 - kernel), rtol=0.03)


def test_a_missing_openmp_runtime_is_explained(monkeypatch):
    real = builtins.__import__

    def failing(name, *rest):
        if name == "lightgbm":
            raise OSError("libgomp.so.1: cannot open shared object file")
        return real(name, *rest)

    monkeypatch.setattr(builtins, "__import__", failing)
    with pytest.raises(ImportError, match="apt-get install libgomp1"):
        lightgbm()
