"""Every experiment runs, and writes its files. The full size is for `make reproduce`."""

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config

from benchmarks import results
from benchmarks.papers import curves, mnist, noise, priors, signs, table1, ties
from benchmarks.papers.runner import Setting
from tests.synthetic import make_linear


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Generated stand-ins for the public files."""
    folder = tmp_path_factory.mktemp("data")
    for name in ("regression", "classification"):
        (folder / name).mkdir()
    X, y = make_linear(12_000, seed=0)
    pd.DataFrame(X[:100]).assign(y=y[:100]).to_csv(folder / "regression/housing.csv", index=False)
    pixels, digits = 128 + 20 * X, (y > 0).astype(int)
    arrays = {"X_train": pixels[500:], "y_train": digits[500:]}
    np.savez(folder / mnist.FILE, **arrays, X_test=pixels[:500], y_test=digits[:500])
    return folder


@pytest.mark.parametrize(
    ("report", "module", "smaller"),
    [
        (table1.report, table1, {"PUBLISHED": {"housing": table1.PUBLISHED["housing"]}}),
        (ties.report, ties, {"TABLES": ["housing"]}),
        (curves.report_synthetic, curves, {"SIZES": [20, 80], "N_UNLABELLED": 500}),
        (curves.report_housing, curves, {"SIZES": [20, 80], "DEFAULT_REPEATS": 1}),
        (noise.report, noise, {"NOISES": [0.1]}),
        (mnist.report, mnist, {"SIZES": [4_000]}),
        (priors.report, priors, {"PRIORS": [0.5, 0.8]}),
        (signs.report, signs, {"DRAWS": 5}),
    ],
    ids=["table1", "ties", "figure1", "figure2", "noise", "mnist", "priors", "signs"],
)
@pytest.mark.usefixtures("few_rounds")
def test_an_experiment_in_small(report, module, smaller, data, tmp_path, monkeypatch, capsys):
    for name, value in smaller.items():
        monkeypatch.setattr(module, name, value)
    monkeypatch.setattr(results, "FOLDER", tmp_path)
    with parallel_config("sequential"):
        report(Setting(data, tmp_path / "out", 2))
    printed = capsys.readouterr().out
    assert printed.startswith("| ")
    assert "nan" not in printed
    assert set(pd.read_csv(tmp_path / "out.csv")["seed"]) == {0, 1}
    assert (tmp_path / "out.png").is_file() == (module not in (table1, ties, noise))
