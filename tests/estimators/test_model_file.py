import io
import json
import pickle
import shutil
import zipfile
from copy import deepcopy
from hashlib import sha256
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from pairlearn import Comparisons, InputError, PairRegressor, load, save
from tests.synthetic import bands


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewrite(path, change):
    """Let `change` edit the manifest and the members, and zip them again."""
    files = members(path)
    manifest = json.loads(files.pop("manifest.json"))
    change(manifest, files)
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in {"manifest.json": json.dumps(manifest), **files}.items():
            archive.writestr(name, data)


@pytest.fixture(scope="module")
def boosted(people):
    X, y = people
    return PairRegressor(model="trees", n_folds=2, random_state=0).fit(
        X, Comparisons.simulate(y, 800, random_state=0)
    )


@pytest.fixture
def path(boosted, tmp_path):
    save(boosted, tmp_path / "m.model")
    return tmp_path / "m.model"


@pytest.mark.parametrize("name", ["regressor", "classifier", "boosted"])
def test_a_loaded_model_is_the_saved_one(name, request, newcomers, tmp_path):
    model, X = request.getfixturevalue(name), newcomers[0]
    save(model, str(tmp_path / "a"))
    loaded = load(str(tmp_path / "a"))
    for method in ("predict", "decision_function", "predict_proba", "predict_interval"):
        if hasattr(model, method):
            expected = getattr(model, method)(X)
            np.testing.assert_array_equal(getattr(loaded, method)(X), expected, strict=True)
    assert loaded.summary_ == model.summary_
    assert loaded.feature_names_in_.tolist() == ["age", "hours", "city"]
    save(pickle.loads(pickle.dumps(loaded)), tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@pytest.mark.parametrize(
    "names",
    [np.array([-1.0, 0.5, 2]), np.array([3, 1, 2], np.uint8), np.array(["é", "1", "=x"], object)],
)
def test_class_names_keep_their_type(classifier, people, names, tmp_path):
    X, y = people
    labels = names[np.unique(bands(y), return_inverse=True)[1]]
    model = deepcopy(classifier).name_classes(X, labels)
    save(model, tmp_path / "m")
    np.testing.assert_array_equal(load(tmp_path / "m").predict(X), model.predict(X), strict=True)


def test_a_loaded_regressor_refits_in_the_same_units(people, tmp_path):
    X, y = people
    pairs = Comparisons.simulate(y, 2_000, random_state=0)
    model = PairRegressor(y, model="linear", n_folds=2, random_state=0).fit(X, pairs)
    save(model, tmp_path / "m")
    again = clone(load(tmp_path / "m")).fit(X, pairs)
    np.testing.assert_allclose(again.predict(X), model.predict(X), rtol=0.01)


def test_the_file_holds_nothing_by_row(regressor, people, tmp_path):
    X, _ = people
    save(regressor, tmp_path / "m")
    for name, data in members(tmp_path / "m").items():
        if name.endswith(".npy"):
            array = np.load(io.BytesIO(data), allow_pickle=False)
            assert not {len(X), 2_000} & set(array.shape)
            assert not np.isin(X["age"], array).any()
        else:
            assert name in ("manifest.json", "trees/lightgbm.txt")
            assert not any(f'"{id_}"' in data.decode() for id_ in X.index)


def test_only_a_fitted_estimator_is_saved(regressor, tmp_path):
    for model, message in [(PairRegressor(), "not fitted"), (make_pipeline(regressor), "pickle")]:
        with pytest.raises(InputError, match=message):
            save(model, tmp_path / "m")
    assert not list(tmp_path.iterdir())


def test_a_newer_format_asks_for_an_upgrade(path):
    rewrite(path, lambda manifest, _: manifest.update(format_version=99))
    with pytest.raises(InputError, match=r"format version 99.*Upgrade"):
        load(path)


def test_a_format_from_before_the_releases_asks_for_a_new_fit(path):
    rewrite(path, lambda manifest, _: manifest.update(format_version=4))
    with pytest.raises(InputError, match=r"format version 4.*Fit the model again"):
        load(path)


def test_a_cut_foreign_or_absent_file_is_refused(path):
    whole = path.read_bytes()
    for content in (b"", b"id,x\n", pickle.dumps(1), whole[: len(whole) // 2], whole[:-1]):
        path.write_bytes(content)
        with pytest.raises(InputError, match=r"m\.model is damaged"):
            load(path)
    with pytest.raises(InputError, match="can't be read"):
        load(path.with_name("absent"))


def test_a_flipped_byte_is_refused_or_harmless(path, boosted, people):
    whole, X, refused = path.read_bytes(), people[0][:20], 0
    for at in np.linspace(0, len(whole) - 1, 150).astype(int):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        try:
            np.testing.assert_array_equal(load(path).predict(X), boosted.predict(X))
        except InputError:
            refused += 1
    assert refused > 130


def replace_array(name, array):
    def change(manifest, files):
        np.save(buffer := io.BytesIO(), array)
        files[name] = buffer.getvalue()
        manifest["sha256"][name] = sha256(files[name]).hexdigest()

    return change


def infinite_intercept(manifest, files):
    intercept = np.load(io.BytesIO(files["intercept.npy"]))
    replace_array("intercept.npy", intercept + np.inf)(manifest, files)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m, f: f.pop("link/means.npy"), "link/means.npy is missing"),
        (lambda m, f: f.update({"trees/lightgbm.txt": b"tree\n"}), "has been changed"),
        (lambda m, f: m.pop("diagnostics"), "'diagnostics' is missing"),
        (lambda m, f: m.pop("columns"), "'columns' is missing"),
        (lambda m, f: m.update(estimator="os.system"), "no estimator"),
        (lambda m, f: m["columns"]["features"].pop(), "wrong shape"),
        (lambda m, f: m["link"].update(step=float("nan")), "not finite"),
        (lambda m, f: m["summary"].update(n_pairs="many"), "not a"),
        (replace_array("intercept.npy", np.zeros(3)), "wrong shape"),
        (infinite_intercept, "not finite"),
        (replace_array("intercept.npy", np.array([print], dtype=object)), "wrong type"),
    ],
)
def test_an_edited_file_is_refused(path, change, message):
    rewrite(path, change)
    with pytest.raises(InputError, match=f"damaged.*{message}"):
        load(path)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("ra", lambda m, f: m["bounds"].update(low=1e12), "out of order"),
        ("ra", lambda m, f: m["summary"].pop("err"), "'err' is missing"),
        ("tt", replace_array("target/values.npy", -np.arange(9.0)), "out of order"),
        ("rank", replace_array("ranks/levels.npy", np.zeros(3)), "wrong shape"),
        ("cips", lambda m, f: m.update(confidence=-1.0), "impossible"),
        ("sd", lambda m, f: m["parameters"].pop("prior"), "prior"),
    ],
)
def test_an_edited_file_of_a_papers_method_is_refused(name, change, message, tmp_path):
    path = Path(
        shutil.copy(Path(__file__).parents[1] / "released" / "ed34fe9" / f"{name}.model", tmp_path)
    )
    test_an_edited_file_is_refused(path, change, message)


@pytest.mark.parametrize(
    "change",
    [
        lambda manifest: manifest["columns"]["features"][0].update(centre=1.0),
        lambda manifest: manifest["summary"].update(estimated_rmse=1.0),
        lambda manifest: manifest.update(format_version=5),
    ],
)
def test_a_changed_number_in_the_manifest_is_refused(path, change):
    rewrite(path, lambda *_: None)
    load(path)
    rewrite(path, lambda manifest, _: change(manifest))
    with pytest.raises(InputError, match=r"manifest\.json has been changed"):
        load(path)


@pytest.mark.parametrize(
    ("name", "array", "message"),
    [
        ("sizes", np.array([2, 3]), "clusters are impossible"),
        ("sizes", np.array([2**62] * 4), "clusters are impossible"),
        ("offsets", np.zeros(70), "wrong shape"),
        ("densities", np.zeros((2, 5), np.float32), "wrong shape"),
    ],
)
def test_damaged_clusters_are_refused(name, array, message, tmp_path):
    path = tmp_path / "m.model"
    shutil.copy(Path(__file__).parents[1] / "released/format6/clusters.model", path)
    rewrite(path, replace_array(f"clusters/{name}.npy", array))
    with pytest.raises(InputError, match=f"damaged.*{message}"):
        load(path)
