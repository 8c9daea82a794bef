"""Running an exported file as a service would, and holding it against the estimator."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd

from pairlearn import PairRegressor, export


def served(path, X, encoded=()):
    """Return the file's outputs by name."""
    session, feeds = onnxruntime.InferenceSession(path), dict(encoded)
    for entry in session.get_inputs():
        if entry.name not in feeds:
            cells = X[[entry.name]] if isinstance(X, pd.DataFrame) else pd.DataFrame(X)
            if entry.type == "tensor(string)":
                cells = cells.astype(object).map(lambda cell: "" if pd.isna(cell) else str(cell))
            feeds[entry.name] = cells.to_numpy(float if "double" in entry.type else object)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, feeds), strict=True))


def assert_same(model, X, path):
    """Export the model, and return the file's outputs once they are seen to be the model's."""
    export(model, path)
    onnx.checker.check_model(path, full_check=True)
    outputs = served(path, X, model.encode(X))
    if hasattr(model, "classes_"):
        assert [*outputs] == ["prediction", "probabilities"]
        np.testing.assert_allclose(outputs["probabilities"], model.predict_proba(X), atol=1e-5)
        assert outputs["prediction"].tolist() == model.predict(X).tolist()
        return outputs
    predicted = model.predict(X)
    np.testing.assert_allclose(outputs["prediction"], predicted, 1e-9, 1e-4 * np.ptp(predicted))
    if isinstance(model, PairRegressor):
        differ = np.column_stack([outputs["lower"], outputs["upper"]]) != model.predict_interval(X)
        # Rounding takes about one bound in 100,000 to the next entry of its table.
        assert differ.sum() <= 1
    else:
        assert [*outputs] == ["prediction"]
    return outputs
