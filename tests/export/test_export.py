import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from scipy import sparse
from sklearn.pipeline import make_pipeline

from pairlearn import (
    CIPSClassifier,
    Comparisons,
    InputError,
    PairClassifier,
    PairlearnWarning,
    PairRegressor,
    RankMatchRegressor,
    RiskApproximationRegressor,
    Similarities,
    TargetTransformRegressor,
    calibrate,
    export,
    load,
)
from pairlearn._export import entry, outputs
from tests.export.serving import assert_same, served
from tests.media import reviews
from tests.synthetic import make_judged, make_linear, make_regions

RELEASED = Path(__file__).parents[1] / "released"
QUICK = {"model": "linear", "penalty": 0.1, "n_folds": 0, "random_state": 0}
lenient = pytest.mark.filterwarnings("ignore::pairlearn.PairlearnWarning")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "my.onnx"


def quick(X, y, target=None, n_pairs=600, labels=None, **options):
    pairs = Comparisons.simulate(y, n_pairs, random_state=0)
    return PairRegressor(y if target is None else target, **QUICK | options).fit(X, pairs, labels)


def test_the_file_has_an_input_for_each_column_and_gives_what_predict_does(
    regressor, newcomers, path
):
    assert_same(regressor, newcomers[0], path)
    graph = onnx.load(path).graph
    shapes = {
        x.name: [d.dim_param or d.dim_value for d in x.type.tensor_type.shape.dim]
        for x in graph.input
    }
    assert [*shapes.items()] == [(name, ["rows", 1]) for name in ("age", "hours", "city")]
    assert [output.name for output in graph.output] == ["prediction", "lower", "upper"]
    assert not len(served(path, newcomers[0][:0])["prediction"])


def test_a_classifier_gives_names_and_probabilities(classifier, newcomers, path):
    assert_same(classifier, newcomers[0], path)
    metadata = {entry.key: entry.value for entry in onnx.load(path).metadata_props}
    assert json.loads(metadata["classes"]) == ["low", "middle", "top"]


@pytest.mark.parametrize("names", [(3, 7), (0.5, -1.5), (False, True), ("é", "東京")])
def test_class_names_keep_their_type(people, path, names):
    X, y = people
    pairs = Similarities.simulate(y > np.quantile(y, 0.7), 500, random_state=0)
    model = CIPSClassifier(majority=names[0], minority=names[1], penalty=0.01).fit(X, pairs)
    assert {*map(type, assert_same(model, X, path)["prediction"].tolist())} == {type(names[0])}


@lenient
@pytest.mark.parametrize(
    "file",
    [
        *("deedd93/classifier", "deedd93/network", "deedd93/trees", "deedd93/sd", "deedd93/sllc"),
        *("format5/network_classes", "format6/clusters", "format6/corrected", "format6/groups"),
        *("format6-text/replies", "deedd93-inputs/words"),
    ],
)
def test_released_models_of_every_kind_are_exported(file, path):
    items = (RELEASED / file).with_name("items.csv")
    X = pd.read_csv(items, keep_default_na=False, na_values=[""])
    assert_same(load(RELEASED / f"{file}.model"), X, path)


@pytest.mark.parametrize(
    "model",
    [
        RiskApproximationRegressor(),
        RiskApproximationRegressor(generator="kl", penalty=0.01),
        TargetTransformRegressor(),
        TargetTransformRegressor(form="exact"),
        RankMatchRegressor(penalty=0.01),
    ],
    ids=repr,
)
def test_the_papers_regressors(model, path):
    X, y = make_linear(300, 0)
    y = 1 / (1 + np.exp(-y))
    model.set_params(target=y).fit(X, Comparisons.simulate(y, 500, random_state=0))
    assert_same(model, np.vstack([X, 5 * X]), path)


@lenient
def test_trees_on_many_levels_and_gaps(path, few_rounds, seed):
    rng = np.random.default_rng(seed)
    shop, size = rng.integers(60, size=1_500), rng.normal(size=1_500)
    y = rng.normal(size=60)[shop] * np.sign(size) + 2 * (empty := rng.random(1_500) < 0.1)
    X = pd.DataFrame(
        {"shop": [f"s{k}" for k in shop], "size": size, "gaps": np.where(empty, np.nan, size)}
    )
    model = PairRegressor(y, model="trees", n_folds=2, random_state=0)
    model.fit(X, Comparisons.simulate(y, 5_000, random_state=0))
    X.loc[::7, "shop"], X.loc[::11, "shop"], X.loc[::5, "size"] = "new", None, np.nan
    assert_same(model, X, path)
    (trees,) = (node for node in onnx.load(path).graph.node if node.op_type.startswith("Tree"))
    assert b"BRANCH_EQ" in onnx.helper.get_node_attr_value(trees, "nodes_modes")


@lenient
@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("rated", [False, True])
def test_bounds_of_ratings_and_after_labels(path, seed, labelled, rated):
    X, y, seen = make_judged(400, seed, 0.7)
    y = np.clip(np.rint(y + 3), 1, 5) if rated else y
    model = quick(X, seen, y, labels=dict(enumerate(y[:80])) if labelled else None)
    assert model.summary_["judge_validity"] if labelled else not model.summary_["n_labels"]
    assert_same(model, make_judged(1_000, seed + 1, 0.7)[0], path)


@lenient
@pytest.mark.parametrize(
    "names",
    [("north", "south", "west"), (1, 2, 30), ("2020-01-01", "2021-01-01", "2022-06-01")],
    ids=str,
)
def test_each_group_has_its_own_target_and_a_new_one_has_that_of_all(path, names):
    X, y = make_regions(400, 0)
    X["region"] = X["region"].map(dict(zip(("north", "south", "west"), names, strict=True)))
    y = np.where(X["region"] == names[2], np.digitize(y, [200, 300, 450]), y)  # One has ratings.
    targets = {name: y[X["region"] == name] for name in names}
    model = quick(X, y, targets, labels=dict(enumerate(y[:60])), target_by="region")
    X.loc[:20, "region"], X.loc[30:40, "region"] = names[0] * 7 if names[0] == 1 else None, None
    assert_same(model, X, path)


def test_groups_may_be_true_and_false(people, path):
    X, y = people[0].assign(senior=people[0]["age"] > 50), people[1]
    targets = {flag: (1 + flag) * y[X["senior"] == flag] for flag in (False, True)}
    assert_same(quick(X, y, targets, target_by="senior"), X, path)


def test_an_array_is_one_input_of_numbers_or_of_text(people, path):
    X, y = people
    numbers = np.column_stack([X["age"], np.ones(len(X)), X["hours"]])
    mixed = X.assign(senior=X["age"] > 50).to_numpy(object)
    for table in (numbers, mixed):
        assert_same(quick(table, y), table, path)
        assert [entry.name for entry in onnx.load(path).graph.input] == ["X"]


@lenient
def test_a_sparse_matrix_goes_in_dense(path, few_rounds):
    X = sparse.random_array((300, 400), density=0.05, format="csr", rng=np.random.default_rng(0))
    y = X[:, :100].sum(axis=1)
    model = quick(X, y, model="trees", n_folds=2)
    dense = X.toarray()
    dense[0, 0] = np.nan
    assert_same(model, dense, path)


@lenient
def test_another_models_scores(path):
    X, y = make_linear(300, 0)
    skewed = np.exp(3 * y)[:, None]
    assert_same(calibrate(skewed, Comparisons.simulate(y, 900, random_state=0), y), skewed, path)
    with pytest.raises(Exception, match="A score is missing"):
        served(path, [[np.nan]])
    chances = 1 / (1 + np.exp(-X[:, :1]))
    assert_same(
        calibrate(chances, Similarities.simulate(y > 0, 900, random_state=0)), chances, path
    )


def test_text_goes_in_as_the_numbers_of_encode_and_the_export_says_so(path):
    X, y = reviews(200, 0)
    model = quick(X, y)
    with pytest.warns(PairlearnWarning, match=r"For 'review' it takes the numbers .* encode"):
        assert_same(model, X, path)
    ((name, numbers),) = model.encode(X.to_dict("records")[0]).items()
    assert name == "review"
    np.testing.assert_array_equal(numbers, model.encode(X)["review"][:1])
    assert "encode(X)" in onnx.load(path).graph.input[0].doc_string
    assert b"superb" not in path.read_bytes()


def test_an_infinite_number_is_refused_as_predict_refuses_it(linear_regressor, people, path):
    export(linear_regressor, path)
    with pytest.raises(Exception, match="A number is infinite"):
        served(path, people[0].assign(age=np.inf))


class Doubled(PairRegressor):
    def predict(self, X):
        return 2 * super().predict(X)


@lenient
def test_what_cannot_be_exported_is_refused_by_name_and_leaves_no_file(people, path):
    X, y = people
    pairs, mails = Comparisons.simulate(y, 600, random_state=0), X["city"] + "@example.org"
    by_mail = {name: y[mails == name] for name in mails.unique()}
    for model, message in [
        (PairRegressor(), "not fitted"),
        (make_pipeline(PairClassifier()), "not a Pipeline"),
        (Doubled(y, **QUICK).fit(X, pairs), "Doubled has a predict of its own"),
        (PairRegressor(y).fit(None, pairs), "no features"),
        (quick(X.rename(columns={"age": "lower"}), y), "column 'lower'"),
        (quick(X.assign(city=X["city"] + " (ann@example.org)"), y), "column 'city'.* addresses"),
        (quick(X.assign(city=mails), y, by_mail, target_by="city"), "column 'city'.* addresses"),
    ]:
        with pytest.raises(InputError, match=message):
            export(model, path)
        assert not [*path.parent.iterdir()]


def test_a_file_that_differs_from_predict_is_not_written(
    linear_regressor, people, path, monkeypatch
):
    add_values = outputs.add_values

    def off(links, *rest, **options):
        add_values([replace(link, spread=1.02 * link.spread) for link in links], *rest, **options)

    monkeypatch.setattr(outputs, "add_values", off)
    path.write_bytes(b"\0an earlier file")
    with pytest.raises(InputError, match=r"the output 'lower' is .* away"):
        export(linear_regressor, path)
    assert path.read_bytes() == b"\0an earlier file"
    monkeypatch.setattr(entry, "can_check", lambda: False)
    export(linear_regressor, path)
    assert len(served(path, people[0])["lower"]) == len(people[0])


@pytest.mark.slow
def test_the_file_needs_no_pairlearn(classifier, people, path):
    export(classifier, path)
    program = (
        "import sys, numpy as np; sys.modules['pairlearn'] = None; import onnxruntime;"
        "row = {'age': [[50.0]], 'hours': [[np.nan]], 'city': [['Oslo']]};"
        "print(*onnxruntime.InferenceSession(sys.argv[1]).run(['prediction'], row)[0])"
    )
    done = subprocess.run([sys.executable, "-c", program, path], capture_output=True, text=True)
    assert done.stdout.split() == [*classifier.predict({"age": 50, "hours": None, "city": "Oslo"})]
