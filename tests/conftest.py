import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

from pairlearn import Comparisons, PairClassifier, PairRegressor, Similarities
from pairlearn._data.tables import rows
from pairlearn._score import boosting, fit_data
from tests.reading import FRUIT, write
from tests.synthetic import bands, make_people

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


def pytest_configure(config):
    """Each worker has a core, so more threads would only wait. A test may ask for its own."""
    os.environ["PAIRLEARN_CACHE"] = "off"  # The user's own cache stays as it is.
    if config.getoption("numprocesses", None):
        pools = "LOKY_MAX_CPU_COUNT", "OMP_NUM_THREADS", "POLARS_MAX_THREADS"
        os.environ.update(dict.fromkeys(pools, "1"))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "shared" in item.fixturenames:
            item.add_marker("slow")
    # The manual's examples are the longest group. Were it last, the other workers would sit idle.
    items.sort(key=lambda item: "demo" not in item.fixturenames)


def pytest_collection_finish():
    """The libraries and the tests' cases stay to the end, so the collector need not visit them."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session")
def seed():
    """A test that takes this must pass for any value. PAIRLEARN_SEED varies it."""
    return int(os.environ.get("PAIRLEARN_SEED", 0))


@pytest.fixture(scope="session")
def people():
    return make_people(400, seed=0)


@pytest.fixture(scope="session")
def newcomers():
    return make_people(2_000, seed=1)


@pytest.fixture(scope="session")
def regressor(people):
    X, y = people
    pairs = Comparisons.simulate(y, 2_000, random_state=0)
    return PairRegressor(y, n_folds=2, random_state=0).fit(X, pairs)


@pytest.fixture(scope="session")
def linear_regressor(people):
    """What `fit items.csv pairs.csv --target target.csv --model linear` gives."""
    X, y = people
    pairs = Comparisons.simulate(y, 2_000, random_state=0)
    return PairRegressor(y, model="linear", random_state=0).fit(X, pairs)


@pytest.fixture(scope="session")
def classifier(people):
    X, y = people
    pairs = Similarities.simulate(bands(y), 2_000, random_state=0)
    return (
        PairClassifier(3, n_folds=2, random_state=0)
        .fit(X, pairs)
        .name_classes(X[:30], bands(y)[:30])
    )


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared")
    return folder


@pytest.fixture
def few_rounds(monkeypatch):
    """Cut the boosting short, for a test that is not about its accuracy."""
    monkeypatch.setattr(boosting, "_MOST_ROUNDS", 6)


@pytest.fixture
def small_samples(monkeypatch):
    """Make a table of a few thousand rows count as large."""
    monkeypatch.setattr(fit_data, "FEWEST_DRAWN", 500)
    monkeypatch.setattr(fit_data, "MOST_DRAWN", 500)
    monkeypatch.setattr(rows, "_MOST_ROWS", 700)
    monkeypatch.setattr(rows, "_FEWEST_ROWS", 700)


@pytest.fixture
def fruit(tmp_path, monkeypatch):
    """Work in an empty folder, but for items.csv."""
    monkeypatch.chdir(tmp_path)
    write("items.csv", {"id": FRUIT, "price": [3.5, 1.5, 4, 1, 5, 9]})


@pytest.fixture(params=["items.csv", ""], ids=["items", "no items"])
def items(fruit, request):
    return request.param
