"""Each input, saved in each form, must give what the tidy file gives."""

import io

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from pairlearn import (
    Comparisons,
    RiskApproximationRegressor,
    Similarities,
    load,
    read_items,
    read_pairs,
    read_target,
)
from pairlearn._cli.main import main
from pairlearn._io.files import Inputs
from tests.io.forms import FORMS, text
from tests.synthetic import make_people


def survey():
    X, y = make_people(60, seed=0)
    ids, pay = X.index.to_numpy(), [f"{value:.0f}.25" for value in y]
    bands = np.where(y > np.quantile(y, 0.3), "élevé", "bas")
    order, alike = (
        Comparisons.simulate(y, 300, random_state=0),
        Similarities.simulate(bands, 300, random_state=0),
    )
    features = [
        [f"{age:.0f}", "" if np.isnan(hours) else f"{100 * hours:.0f}.5", city]
        for age, hours, city in X.to_numpy()
    ]

    def table(header, *columns):
        return [header.split(), *map(list, zip(*columns, strict=True))]

    def answers(name, pairs, words):
        return table(f"first second {name}", ids[pairs.first], ids[pairs.second], words)

    return {
        "items": table("id age minutes city", ids, *zip(*features, strict=True)),
        "pairs": answers("winner", order, np.where(order.outcome, "first", "second").tolist()),
        "alike": answers("same", alike, np.where(alike.same, "yes", "no").tolist()),
        "target": table("pay", pay),
        "values": table("id pay", ids[:12], pay[:12]),
        "classes": table("id band", ids[:12], bands[:12].tolist()),
    }


TABLES = survey()
EVERY_FORM = [
    pytest.param(form, marks=[pytest.mark.slow] if form in ("xlsx", "Parquet") else [])
    for form in FORMS
]
"""Two of them are read in a process of their own."""


def save(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def command(*words, stdin=None):
    result = CliRunner().invoke(main, list(map(str, words)), stdin, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def fit(files, model, stdin=None):
    paths = files["items"], files["pairs"], "--target", files["target"]
    return command("fit", *paths, "--method", "ra", "-o", model, stdin=stdin)


def predictions(model, items, stdin=None):
    written = command("predict", model, items, stdin=stdin).stdout
    return pd.read_csv(io.StringIO(written), dtype={"id": str})


@pytest.fixture(scope="module")
def tidy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tidy")
    files = {name: save(folder / name, text(rows)) for name, rows in TABLES.items()}
    fit(files, folder / "model")
    files["model"] = folder / "model"
    return files


@pytest.fixture(scope="module")
def expected(tidy):
    return predictions(tidy["model"], tidy["items"])


@pytest.fixture(scope="module")
def fitted(tidy):
    X = read_items(tidy["items"])
    return load(tidy["model"]), X, read_pairs(tidy["pairs"], ids=X), read_target(tidy["target"])


@pytest.mark.filterwarnings("ignore::pairlearn.PairlearnWarning")
@pytest.mark.parametrize("form", EVERY_FORM)
def test_items_at_fitting_and_at_prediction(fitted, expected, tmp_path, form):
    model, tidy_items, pairs, target = fitted
    path = save(tmp_path / "items", FORMS[form](TABLES["items"]))
    refitted = RiskApproximationRegressor(target, random_state=0)
    refitted.fit(read_items(path), pairs)
    np.testing.assert_allclose(refitted.predict(tidy_items), expected["prediction"], rtol=1e-9)
    new = Inputs().new_items(path, model._result.encoder, None)
    assert new.ids.text.to_list() == expected["id"].tolist()
    np.testing.assert_allclose(model.predict(new.features), expected["prediction"], rtol=1e-9)


def contents(name, path, items):
    """Return all that a fit gets from a file."""
    if name == "target":
        return Inputs().target(path).ppf(np.linspace(0, 1, 200)).tolist()
    if name in ("values", "classes"):
        labels = Inputs().labels(path, items, numeric=name == "values")
        known = labels.values().tolist() if name == "values" else labels.classes()
        return labels.rows.tolist(), known
    pairs = Inputs().pairs(path, items)
    answer = pairs.outcome if name == "pairs" else pairs.same
    return np.stack([pairs.first, pairs.second, answer, pairs.weight]).tolist()


@pytest.fixture(scope="module")
def tidy_contents(tidy):
    items = Inputs().items(tidy["items"])
    return items, {name: contents(name, tidy[name], items) for name in TABLES.keys() - {"items"}}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::pairlearn.PairlearnWarning")
@pytest.mark.parametrize("form", EVERY_FORM)
def test_the_other_inputs(tidy_contents, tmp_path, form):
    items, expected = tidy_contents
    for name in expected:
        path = save(tmp_path / name, FORMS[form](TABLES[name]))
        assert contents(name, path, items) == expected[name], name


@pytest.mark.parametrize(
    ("name", "form"), [("items", "xlsx"), ("pairs", "gzip"), ("target", "UTF-16")]
)
def test_any_input_may_be_standard_input(tidy, expected, tmp_path, name, form):
    result = fit(tidy | {name: "-"}, tmp_path / "model", FORMS[form](TABLES[name]))
    assert "standard input" in result.stderr
    found = predictions(tmp_path / "model", "-", text(TABLES["items"]))
    pd.testing.assert_frame_equal(found, expected, rtol=1e-9)


@pytest.mark.parametrize("ending", ["xlsx", "parquet", "tsv", "jsonl", "csv.gz"])
def test_the_ending_chooses_the_format_of_the_output(tidy, expected, tmp_path, ending):
    command("predict", tidy["model"], tidy["items"], "-o", out := tmp_path / f"out.{ending}")
    start = {"xlsx": b"PK", "parquet": b"PAR1", "tsv": b"id\t", "jsonl": b"{", "csv.gz": b"\x1f"}
    assert out.read_bytes().startswith(start[ending])
    found = Inputs().items(out)
    assert found.ids.text.to_list() == expected["id"].tolist()
    np.testing.assert_allclose(found.features.numbers("prediction"), expected["prediction"])
