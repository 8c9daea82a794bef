"""Model files that a release wrote must open in every later one.

Each `formatN` folder holds files saved by the first code that wrote that format, and what those
models predicted then. Never write them again: a new format gets a new folder.
"""

import json
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest

from pairlearn import load, save
from pairlearn._estimators.model_file.archive import FORMAT_VERSION, OLDEST_FORMAT

HERE = Path(__file__).parent


def test_every_format_has_its_files():
    for version in range(OLDEST_FORMAT, FORMAT_VERSION + 1):
        assert list(HERE.glob(f"format{version}/*.model"))


@pytest.mark.parametrize(
    "path", sorted(HERE.glob("format*/*.model")), ids=lambda path: f"{path.parent.name} {path.stem}"
)
def test_a_released_file_predicts_what_it_did(path, tmp_path):
    items = pd.read_csv(path.with_name("items.csv"), keep_default_na=False, na_values=[""])
    expected = json.loads(path.with_name("expected.json").read_text())[path.stem]
    save(load(path), tmp_path / "again")
    before, after = (
        json.loads(ZipFile(each).read("manifest.json")) for each in (path, tmp_path / "again")
    )
    assert all(after.get(key) == before.get(key) for key in ("warnings", "diagnostics"))
    for model in (load(path), load(tmp_path / "again")):
        assert model.summary_.items() >= expected["summary"].items()
        if "effects" in expected:
            assert pd.DataFrame(model.effects_).to_dict("records") == expected["effects"]
        for method, results in expected["results"].items():
            predicted = getattr(model, method)(items)
            if predicted.dtype.kind == "f":
                # Processors differ in the last digit of a single-precision cosine.
                np.testing.assert_allclose(predicted, results, rtol=1e-5, atol=1e-5)
            else:
                assert predicted.tolist() == results
