import builtins
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from pairlearn._data.encoders.category import Category
from pairlearn._data.encoders.number import Number
from pairlearn._score import bases as score_module
from pairlearn._score import design as design_module
from pairlearn._score.bases import Columns
from pairlearn._score.design import Design
from pairlearn._score.losses import LabelLoss
from pairlearn._score.ridge import fit_linear
from pairlearn._score.trees import Bins, Grower, lightgbm


def numeric(n, d):
    features = np.random.default_rng(0).standard_normal((n, d)).astype(np.float32)
    return Columns.of([Number(str(j), 0.0, 1.0, False) for j in range(d)]), features


def test_columns_hold_numbers_then_gaps_then_levels():
    columns = Columns.of([Category("c", ("a", "b")), Number("n", 0.0, 1.0, True)])
    features = np.array([[1, 0.5], [np.nan, np.nan]], dtype=np.float32)
    assert columns(features).tolist() == [[0.5, 0, 0, 1], [0, 1, 0, 0]]


@pytest.mark.parametrize("build", [Design.linear, Design.smooth])
@pytest.mark.parametrize(("n", "d"), [(200, 5), (10, 30)])
@pytest.mark.parametrize("limit", [None, ("WIDEST", 4), ("_SAMPLE_ROWS", 8)])
def test_a_score_repeats_its_design(build, n, d, limit, monkeypatch):
    monkeypatch.setattr(score_module, "_BLOCK_ROWS", 70)
    monkeypatch.setattr(score_module, "_CACHE_CELLS", 500)
    monkeypatch.setattr(design_module, "_BLOCK_ROWS", 30)
    monkeypatch.setattr(design_module, "_SHARED_CELLS", 200)
    if limit:
        monkeypatch.setattr(design_module, *limit)
    columns, features = numeric(n, d)
    rng = np.random.default_rng(0)
    design = build(columns, features, rng)
    coefficients = rng.standard_normal((len(design.variances) + 1, 3))
    score, expected = design.as_score(coefficients), design.scores(coefficients)
    np.testing.assert_allclose(score(features), expected, atol=1e-4)
    mix = rng.standard_normal((3, 3))
    combined = score @ mix + score * 2
    np.testing.assert_allclose(combined(features), expected @ mix + 2 * expected, atol=1e-3)


def test_the_solver_agrees_with_scikit_learn():
    columns, features = numeric(2_000, 5)
    features[:, 1] += 2 * features[:, 0]
    y = features[:, 1] - features[:, 2] > np.random.default_rng(1).logistic(1, size=2_000)
    design = Design.linear(columns, features, np.random.default_rng(0))
    fit = fit_linear(design, LabelLoss(np.eye(2)[y * 1]), 1.0, np.zeros((6, 1)))
    scaled = features / np.sqrt(features.var(axis=0).sum())
    expected = LogisticRegression(tol=1e-8).fit(scaled, y).decision_function(scaled)
    assert fit.converged
    np.testing.assert_allclose(design.scores(fit.coefficients)[:, 0], expected, atol=0.03)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_saved_trees_give_the_scores_that_were_judged(n_classes, capfd):
    _, features = numeric(300, 3)
    labels = np.digitize(np.abs(features[:, 0]), [0.5, 1.0][: n_classes - 1])
    loss = LabelLoss(np.eye(n_classes)[labels])
    start = np.full((300, 1 if n_classes == 2 else 3), 0.3)
    grower = Grower(Bins(features, [], seed=0), start, 400)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(grower.grow, loss, 30).result()
    trees = grower.trees(grower.rounds)
    np.testing.assert_allclose(start + trees(features), grower.scores, atol=1e-9)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(trees))(features), trees(features))
    assert loss.value(grower.scores) < 0.3 * loss.value(start)
    assert "feature_infos=none none none\n" in trees.text
    assert capfd.readouterr() == ("", "")


def test_a_missing_openmp_runtime_is_explained(monkeypatch):
    real = builtins.__import__

    def failing(name, *rest):
        if name == "lightgbm":
            raise OSError("libgomp.so.1: cannot open shared object file")
        return real(name, *rest)

    monkeypatch.setattr(builtins, "__import__", failing)
    with pytest.raises(ImportError, match="apt-get install libgomp1"):
        lightgbm()
