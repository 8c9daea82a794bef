"""`fit --model neural` and `--model scores`, and what works without PyTorch."""

import json
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

SAVED = Path(__file__).parents[1] / "released" / "format5"


@pytest.mark.extras
def test_a_network_from_files(run, monkeypatch):
    pytest.importorskip("torch", reason="needs the extra torch")
    monkeypatch.setattr("pairlearn._score.network_training._MOST_STEPS", 300)
    fitted = run("fit items.csv pairs.csv --target target.csv --model neural --device auto -o m")
    assert "A neural network, trained for" in fitted.stderr
    assert json.loads(run("evaluate m new.csv --truth truth.csv --json").stdout)["r2"] > 0.75
    assert len(run("suggest items.csv --model m -n 5").stdout.splitlines()) == 6


def test_only_a_network_takes_a_device(run):
    assert "--device does not apply" in run("fit items.csv pairs.csv --device cpu -o m", 2).stderr


def test_scores_from_files(run, people, newcomers):
    for name, (X, y) in (("items", people), ("new", newcomers)):
        pd.DataFrame({"reward": np.log(y) + 0.1 * np.sin(y)}, X.index).to_csv(f"{name}.csv")
    fitted = run("fit items.csv pairs.csv --target target.csv --model scores -o m")
    assert "he given scores" in fitted.stderr
    assert json.loads(run("evaluate m new.csv --truth truth.csv --json").stdout)["r2"] > 0.9


def test_without_pytorch_a_saved_network_predicts_and_a_fit_says_what_to_install(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    for name in ("torch", "_scorers.trainer", "_inference.epoch_search"):
        monkeypatch.delitem(sys.modules, f"pairlearn.{name}", raising=False)
    assert len(run(f"predict '{SAVED}/network.model' new.csv").stdout.splitlines()) == 2_001
    refused = run("fit items.csv pairs.csv --model neural -o m", 1)
    assert 'pip install "pairlearn[torch]"' in refused.stderr
    with pytest.raises(ImportError, match=r'pip install "pairlearn\[torch\]"'):
        import_module("pairlearn.torch")
