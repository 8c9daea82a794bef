import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import roc_auc_score

import pairlearn
from pairlearn import Comparisons, InputError, PairRegressor, Similarities, load, save
from pairlearn._data.encoders.encoder import Encoder
from pairlearn._data.tables.frames import as_table
from pairlearn._score.bases import Columns
from pairlearn._score.design import Design
from tests.synthetic import make_linear

WIDTH = 20_000


def texts(n, seed):
    """Return TF-IDF rows, in which some words grow commoner with the value and some rarer."""
    rng = np.random.default_rng(seed)
    y = rng.standard_normal(n)
    telling = 2 * rng.integers(50, size=(n, 20)) + (rng.logistic(size=(n, 20)) < 2 * y[:, None])
    words = np.hstack([199 * telling, rng.zipf(1.2, (n, 20)) % WIDTH])
    entries = np.ones(words.size), (np.arange(n).repeat(40), words.ravel())
    return TfidfTransformer(use_idf=False).fit_transform(sparse.coo_array(entries, (n, WIDTH))), y


(X, Y), (NEW, TRUTH) = texts(1_200, seed=0), texts(500, seed=1)
ORDER = Comparisons.simulate(Y, 2_500, random_state=0)
ALIKE = Similarities.simulate(Y > 0.5, 2_500, random_state=0)
MODELS = {
    "trees": (PairRegressor(Y, model="trees", n_folds=2), ORDER),
    "classifier": (pairlearn.PairClassifier(n_folds=2), ALIKE),
    "ra": (pairlearn.RiskApproximationRegressor(Y, penalty="auto"), ORDER),
    "tt": (pairlearn.TargetTransformRegressor(Y), ORDER),
    "rank": (pairlearn.RankMatchRegressor(Y, penalty=0.01), ORDER),
    "cips": (pairlearn.CIPSClassifier(penalty=0.01), ALIKE),
    "sgd": (pairlearn.CIPSClassifier(solver="sgd", epochs=3), ALIKE),
    "sd": (pairlearn.SDClassifier(0.31, penalty=0.1), ALIKE),
    "sllc": (pairlearn.SLLCClassifier(penalty=0.1), Y > 0.5),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_a_wide_matrix_is_learned_and_never_made_dense(name, tmp_path, few_rounds):
    model, answers = MODELS[name]
    tracemalloc.start()
    try:
        scores = model.set_params(random_state=0).fit(X, answers).decision_function(NEW)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < X.shape[0] * WIDTH * 4 / 2
    assert abs(roc_auc_score(TRUTH > 0.5, scores) - 0.5) > 0.35
    save(model, tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").decision_function(NEW.tocsc()), scores)


def test_a_sparse_design_is_the_centred_dense_one():
    rng = np.random.default_rng(0)
    table = as_table(sparse.random_array((50, 300), density=0.1, rng=rng), "X")
    encoder = Encoder.fit(table)
    features = encoder.encode(table)
    design = Design.exact(Columns.of(encoder.features), features)
    dense = features.toarray().astype(float)
    dense = (dense - dense.mean(axis=0)) / np.sqrt(dense.var(axis=0).sum())
    dense = np.column_stack([dense, np.ones(50)])
    coefficients, gradient = rng.standard_normal((301, 2)), rng.standard_normal((50, 2))
    np.testing.assert_allclose(design.scores(coefficients), dense @ coefficients, atol=1e-6)
    np.testing.assert_allclose(design.pull_back(gradient), dense.T @ gradient, atol=1e-6)
    score = design.as_score(coefficients)
    np.testing.assert_allclose(score(features), dense @ coefficients, atol=1e-6)


def test_a_narrow_matrix_gives_what_its_dense_form_does():
    dense, y = make_linear(300, seed=0)
    dense[dense < 0] = 0
    pairs = Comparisons.simulate(y, 600, random_state=0)
    predictions = [
        PairRegressor(y, model="linear", random_state=0).fit(fitted, pairs).predict(given)
        for fitted, given in ((dense, sparse.coo_matrix(dense)), (sparse.csc_array(dense), dense))
    ]
    np.testing.assert_array_equal(*predictions)


def test_rows_to_predict_may_be_dense_but_not_wrong():
    wide = sparse.csr_array(X)[:, ::19]
    model = pairlearn.RiskApproximationRegressor(Y, penalty=0.1).fit(wide, ORDER)
    np.testing.assert_allclose(model.predict(wide[:5].toarray()), model.predict(wide[:5]))
    with pytest.raises(InputError, match="has 9 features"):
        model.predict(wide[:, :9])
    with pytest.raises(InputError, match="row position 2, column '7': the value is infinite"):
        model.predict(sparse.coo_array(([np.inf], ([2], [7])), (3, wide.shape[1])))
