"""Pickles that a release wrote must open in every later one, and say what they said then."""

import io
import json
import pickle
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pairlearn import load
from pairlearn._estimators.old_pickles import OLD_MODULES, Importer
from tests.media import EXTRAS
from tests.released.results import results

HERE = Path(__file__).parent
PICKLES = sorted(HERE.glob("*/*.pickle"))
NEEDS = {"texts": "sentence_transformers", "photos": "transformers", "torch": "torch"}
pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning"),
    pytest.mark.filterwarnings("ignore:The model has no features"),
]


def cases(paths):
    return [
        pytest.param(
            path, id=f"{path.parent.name} {path.stem}", marks=EXTRAS if needs(path) else ()
        )
        for path in paths
    ]


def needs(path):
    return NEEDS.get(path.stem.partition("_")[0])


@pytest.fixture(autouse=True)
def beside_the_file(request, monkeypatch):
    """Photos and pretrained models lie beside the models that name them."""
    if "path" not in request.fixturenames:
        return
    path = request.getfixturevalue("path")
    if needs(path):
        pytest.importorskip(needs(path), reason="needs the extras torch, text and vision")
    monkeypatch.chdir(path.parent)


def items_for(path):
    if path.with_suffix(".txt").exists():
        return np.loadtxt(path.with_suffix(".txt"), ndmin=2)
    items = pd.read_csv(path.with_name("items.csv"), keep_default_na=False, na_values=[""])
    return np.empty((2, 0)) if path.stem == "no_features" else items


def assert_holds(actual, expected):
    """A later release may add entries."""
    if isinstance(expected, dict):
        for key, each in expected.items():
            assert_holds(actual[key], each)
    elif np.asarray(expected).dtype.kind == "f":
        # Processors differ in the last digit of a single-precision cosine.
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)
    else:
        assert actual == expected


def expected_of(path):
    return json.loads(path.with_name("expected.json").read_text())[path.stem]


def pickled_again(value):
    """Return the object as a new pickle gives it back, and the classes that the pickle names."""
    names = set()

    class Lister(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}.{name}")
            return super().find_class(module, name)

    return Lister(io.BytesIO(pickle.dumps(value))).load(), names


@pytest.mark.parametrize("path", cases(PICKLES))
def test_a_released_pickle_opens_whole_and_is_pickled_again_by_public_names(path):
    value, items = pickle.loads(path.read_bytes()), items_for(path)
    again, names = pickled_again(value)
    for opened in (value, again):
        assert_holds(results(opened, items), expected_of(path))
    ours = [name for name in names if name.startswith("pairlearn")]
    assert ours
    assert not [name for name in ours if "._" in name]


@pytest.mark.parametrize(
    "path", cases(each for each in PICKLES if each.with_suffix(".model").exists())
)
def test_the_model_file_of_each_estimator_says_what_its_pickle_did(path):
    # A model file has no item's estimate, and only a table of the target's quantiles.
    lost = "item_estimates_", "quantiles"
    expected = {key: each for key, each in expected_of(path).items() if key not in lost}
    assert_holds(results(load(path.with_suffix(".model")), items_for(path)), expected)


@pytest.mark.parametrize("name", [name for name in OLD_MODULES if not name.startswith("torch")])
def test_no_module_has_taken_an_old_name(name):
    assert find_spec(f"pairlearn.{name}").loader is Importer
