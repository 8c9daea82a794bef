import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pairlearn import Comparisons, PairlearnWarning, PairRegressor, load
from pairlearn._data.encoders import photo
from tests.media import EXTRAS, reviews, text_model, vision_model, write_photos
from tests.reading import write

pytestmark = [*EXTRAS, pytest.mark.xdist_group("pretrained")]
N = 60
REDNESS, IDS = np.random.default_rng(0).random(N), [f"p{k}" for k in range(N)]


def write_pairs(name, values, ids=IDS):
    pairs = Comparisons.simulate(values, 500, random_state=0)
    ends = {"first": np.take(ids, pairs.first), "second": np.take(ids, pairs.second)}
    write(name, ends | {"winner": np.where(pairs.outcome, "first", "second")})


def predictions(run, line):
    run(f"predict {line} -o out.csv")
    return pd.read_csv("out.csv")["prediction"].to_numpy()


@pytest.fixture(scope="module")
def vision(tmp_path_factory):
    return vision_model(tmp_path_factory.mktemp("vision"))


@pytest.fixture
def fit(run, vision, monkeypatch, tmp_path):
    """The photos and their table are in a folder of their own, and not in the working one."""
    monkeypatch.setenv("PAIRLEARN_CACHE", str(tmp_path / "cache"))
    write("study/items.csv", {"id": IDS, "photo": [f"photos/{name}.png" for name in IDS]})
    write_photos(Path("study/photos"), REDNESS)
    write_pairs("pairs.csv", REDNESS)

    def fit(paths="study/items.csv pairs.csv", status=0):
        return run(f"fit {paths} --model linear --image-embeddings {vision} -o m", status).stderr

    return fit


@pytest.fixture
def embedded(monkeypatch):
    """The name of every file that reaches the network."""
    names, embed = [], photo.VisionModel.embed

    def noted(self, inputs):
        names.extend(each.name for each in inputs if isinstance(each, Path))
        return embed(self, inputs)

    monkeypatch.setattr(photo.VisionModel, "embed", noted)
    return names


def test_a_table_a_folder_and_bare_pairs_give_one_model(run, fit):
    assert "1 of photos" in fit()
    expected = predictions(run, "m study/items.csv")
    assert np.corrcoef(expected, REDNESS)[0, 1] > 0.95
    np.testing.assert_array_equal(predictions(run, "m study/photos"), expected)
    assert "a folder of images" in fit("study/photos pairs.csv")
    np.testing.assert_array_equal(predictions(run, "m study/items.csv"), expected)
    write_pairs("study/named.csv", REDNESS, [f"photos/{name}.png" for name in IDS])
    fit("study/named.csv")
    assert np.corrcoef(predictions(run, "m study/photos"), expected)[0, 1] > 0.99


def test_the_other_commands_read_photos(run, fit, vision):
    fit("study/photos pairs.csv")
    asked = run("suggest study/photos --model m --asked pairs.csv -n 5").stdout
    assert asked.count(".png") >= 10
    scores = json.loads(run("evaluate m study/photos --pairs pairs.csv --json").stdout)
    assert scores["pair_accuracy"] > 0.9
    audit = run(f"audit study/photos pairs.csv --image-embeddings {vision} --json")
    assert json.loads(audit.stdout)["features_alone"] > 0.7
    assert "does not apply" in run("predict m study/photos --embeddings any", 2).stderr


def test_a_photo_is_embedded_once_by_its_content(run, fit, embedded, tmp_path):
    shutil.copy("study/photos/p0.png", "study/photos/p1.png")
    fit()
    assert len(embedded) == N - 1
    embedded.clear()
    photo.on_disk.cache_clear()  # As in a new process
    shutil.copy("study/photos/p2.png", "study/photos/copy.png")
    write_photos(Path("study/photos"), [0.123])
    predictions(run, "m study/photos")
    assert embedded == ["p0.png"]
    (tmp_path / "cache/photos.sqlite").write_bytes(b"damaged" * 999)
    assert fit().count("The cache") == 1


def test_bad_photos_are_named_before_any_is_embedded(run, fit, embedded):
    Path("study/photos/p58.png").write_bytes(Path("study/photos/p58.png").read_bytes()[:200])
    Path("study/photos/p59.png").unlink()
    said = " ".join(fit(status=2).split())
    assert "row 60, column 'photo'" in said
    assert "p58.png' is damaged" in said
    assert "'photos/p59.png' is missing" in said
    assert not embedded


def test_a_swapped_model_is_refused_and_a_moved_one_is_found(run, fit, vision):
    shutil.copytree(vision, "own")
    run("fit study/items.csv pairs.csv --model linear --image-embeddings own -o m")
    expected = predictions(run, "m study/photos")
    vision_model(Path("own"), seed=1)
    assert "its output has changed" in " ".join(run("predict m study/photos", 2).stderr.split())
    found = predictions(run, f"m study/photos --image-embeddings {vision}")
    np.testing.assert_array_equal(found, expected)


def test_without_the_option_the_fit_says_how_to_use_photos(run, fit):
    for items, status in (("study/items.csv", 2), ("study/photos", 0)):
        assert "--image-embeddings" in run(f"fit {items} pairs.csv -o m", status).stderr


def test_text_photos_and_columns_work_together(run, fit, vision, tmp_path):
    X, tone = reviews(N, 0)
    X["photo"], X["size"] = write_photos(tmp_path / "all", REDNESS), np.sin(np.arange(N))
    parts = np.column_stack([tone / tone.std(), REDNESS / REDNESS.std(), 1.4 * X["size"]])
    pairs = Comparisons.simulate(parts.sum(axis=1), 900, random_state=0)
    models = {"embeddings": text_model(tmp_path / "text"), "image_embeddings": vision}
    model = PairRegressor(random_state=0, **models).fit(X, pairs)
    scores = model.decision_function(X)
    slopes = np.linalg.lstsq(parts - parts.mean(axis=0), scores)[0]
    assert slopes.min() > 0.7 * slopes.max()
    X.loc[3, "photo"] = None
    with pytest.warns(PairlearnWarning, match="position 3.*no photo"):
        assert np.isfinite(model.predict(X)).all()
    write("mixed.csv", X.assign(id=IDS))
    write_pairs("pairs.csv", parts.sum(axis=1))
    fit(f"mixed.csv pairs.csv --embeddings {models['embeddings']} --report r.html")
    assert len(load("m")._result.encoder.pretrained) == 2
    assert "Which words matter" in Path("r.html").read_text("utf-8")
