"""A text model is read whole, run once for each text, and known again by its output."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pairlearn import Comparisons, InputError, PairlearnWarning, PairRegressor, load, save
from pairlearn._data.encoders.base import LENGTH, Runtime
from pairlearn._data.encoders.embedding import Embedding, TextModel
from pairlearn._data.tables.frames import as_table
from pairlearn._utils import limits, progress
from tests.media import EXTRAS, FILLER, WINDOW, reviews, text_model

pytestmark = [*EXTRAS, pytest.mark.xdist_group("pretrained")]
X, y = reviews(80, 0)
PAIRS = Comparisons.simulate(y, 400, random_state=0)


def fitted(name, **settings):
    return PairRegressor(model="linear", embeddings=name, random_state=0, **settings).fit(X, PAIRS)


def embedded(column, texts):
    return column.encode(as_table(pd.DataFrame({"review": texts}), "X")) / LENGTH


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return text_model(tmp_path_factory.mktemp("models") / "small")


@pytest.fixture
def given(monkeypatch):
    """Every text that reaches a network."""
    from sentence_transformers import SentenceTransformer

    texts, encode = [], SentenceTransformer.encode
    monkeypatch.setattr(
        SentenceTransformer,
        "encode",
        lambda self, some, **options: texts.extend(some) or encode(self, some, **options),
    )
    return texts


def test_a_long_text_is_read_to_its_end_and_each_text_once(folder, given):
    column = Embedding.identified("review", Runtime(str(folder)))
    network, long = column.loaded().model.network, " ".join(FILLER * 9)
    given.clear()
    good, again, bad = embedded(column, [f"{long} superb", f"{long} superb", f"{long} boring"])
    assert "".join(given) == f"{long} superb{long} boring"
    assert max(len(network.tokenizer(piece)["input_ids"]) for piece in given) <= WINDOW
    np.testing.assert_array_equal(good, again)
    assert np.abs(good - bad).max() > 1e-3
    pieces = network.encode(given[: len(given) // 2], normalize_embeddings=True).sum(axis=0)
    np.testing.assert_allclose(good, pieces / np.linalg.norm(pieces), atol=1e-5)
    given.clear()
    embedded(column, [f"{long} boring"])
    assert not given


def test_past_the_limit_a_text_is_cut_with_a_warning(folder, monkeypatch):
    monkeypatch.setattr(limits, "EMBEDDED_LENGTH", 8)
    column = Embedding.identified("review", Runtime(str(folder)))
    with pytest.warns(PairlearnWarning, match="position 1.*only the first 8 characters.*1 row"):
        np.testing.assert_array_equal(*embedded(column, ["the film", "the film was superb"]))


@pytest.mark.parametrize(
    ("name", "prompts", "prefix"),
    [
        ("e5-small-v2", {}, "query: "),
        ("tuned", {"query": "query: ", "passage": "the: "}, "query: "),
        ("searching", {"query": "query: "}, ""),
        ("tale5", {}, ""),
    ],
)
def test_a_model_gets_the_prefix_that_it_asks_for(tmp_path, name, prompts, prefix):
    (column,) = fitted(text_model(tmp_path / name, prompts=prompts))._result.encoder.pretrained
    expected = column.loaded().model.network.encode(f"{prefix}the film", normalize_embeddings=True)
    np.testing.assert_allclose(embedded(column, ["the film"])[0], expected, atol=1e-5)


def test_a_changed_or_swapped_model_is_refused(folder, tmp_path):
    save(fitted(own := shutil.copytree(folder, tmp_path / "own")), tmp_path / "m")
    expected = load(tmp_path / "m").predict(X)
    text_model(own, seed=1)
    with pytest.raises(InputError, match="not the one that embedded the column 'review'"):
        load(tmp_path / "m").predict(X)
    model = load(tmp_path / "m").set_params(embeddings=folder)
    np.testing.assert_array_equal(model.predict(X), expected)


def test_a_folder_is_found_from_elsewhere_and_never_sought_on_the_hub(
    folder, tmp_path, monkeypatch
):
    shutil.copytree(folder, tmp_path / "project/org/small")
    monkeypatch.chdir(tmp_path / "project")
    save(model := fitted("org/small"), tmp_path / "m")
    expected = model.predict(X)
    monkeypatch.chdir(tmp_path)
    np.testing.assert_array_equal(load("m").predict(X), expected)
    Path("project").rename("moved")
    with monkeypatch.context() as patch:
        patch.setattr(TextModel, "__init__", lambda *given: pytest.fail("It was looked up."))
        with pytest.raises(InputError, match=r"folder 'org/small' is missing.*--embeddings"):
            load("m").predict(X)
    monkeypatch.chdir("moved")
    np.testing.assert_array_equal(load("../m").predict(X), expected)


def test_no_code_of_a_models_folder_runs(folder, tmp_path):
    save(fitted(own := shutil.copytree(folder, tmp_path / "own")), tmp_path / "m")
    (own / "planted.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\nclass Own: ...\n")
    modules = json.loads((own / "modules.json").read_text())
    (own / "modules.json").write_text(json.dumps([modules[0] | {"type": "planted.Own"}]))
    for work in (lambda: load(tmp_path / "m").predict(X), lambda: fitted(own)):
        with pytest.raises(InputError, match="can't be loaded"):
            work()
    assert not (tmp_path / "ran").exists()


def test_the_device_is_checked_and_progress_is_shown(folder, tmp_path, capsys, monkeypatch):
    with pytest.raises(InputError, match="device"):
        fitted(folder, device="cuda:99")
    devices, start = [], TextModel.__init__
    monkeypatch.setattr(TextModel, "__init__", lambda *a: devices.append(a[-1]) or start(*a))
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    model = fitted(text_model(tmp_path, seed=2), device="cpu:0", verbose=True)
    assert [str(each) for each in devices] == ["cpu:0"]
    assert "Embedding 80 texts" in capsys.readouterr().err
    # A model that was fitted on a GPU predicts where there is none.
    np.testing.assert_allclose(model.predict(X), model.set_params(device="cuda:99").predict(X))


def test_a_model_of_format_5_reads_only_the_start_as_it_did(folder):
    column = Embedding.from_state("review", {"model": str(folder), "width": 16})
    texts = [" ".join(FILLER * 9), "the film"]
    expected = column.loaded().model.network.encode(texts, normalize_embeddings=True)
    np.testing.assert_allclose(embedded(column, texts), expected, atol=1e-6)
    assert column.state() == {"model": str(folder), "width": 16}
