from pathlib import Path

import numpy as np

from pairlearn import save
from pairlearn._utils import extras
from tests.export.serving import served


def test_export_writes_a_file_and_lists_its_inputs(run, linear_regressor, newcomers):
    save(linear_regressor, "my.model")
    for _ in range(2):  # The second time, it replaces the first file.
        message = run("export my.model -o my.onnx").stderr
    assert "It agrees with predict" in message
    assert "'city', string (rows, 1): a category" in message
    X = newcomers[0]
    np.testing.assert_allclose(served("my.onnx", X)["prediction"], linear_regressor.predict(X))


def test_export_refuses_and_leaves_everything_as_it_was(run, linear_regressor, monkeypatch):
    save(linear_regressor, "my.model")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "Missing option" in run("export my.model", 2).stderr
    assert "also an input" in run("export my.model -o my.model", 2).stderr
    assert "would be lost" in run("export my.model -o pairs.csv", 2).stderr
    assert "not a pairlearn model file" in run("export items.csv -o my.onnx", 2).stderr
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    assert 'pip install "pairlearn[onnx]"' in run("export my.model -o my.onnx", 1).stderr
    assert before == {path: path.read_bytes() for path in Path().iterdir()}
