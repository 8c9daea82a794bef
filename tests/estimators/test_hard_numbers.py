"""Tables and answers that break solvers. benchmarks/claims tries each alone, on the whole blend."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pairlearn
from pairlearn import Comparisons, PairlearnWarning, Similarities

N = 150
SLOPES = np.array([1.0, -0.6, 0.3])
DEFAULT = {"model": "linear", "n_folds": 0}
MODELS = {
    "regressor": lambda y: pairlearn.PairRegressor(y, **DEFAULT),
    "ra": pairlearn.RiskApproximationRegressor,
    "tt": pairlearn.TargetTransformRegressor,
    "rank": pairlearn.RankMatchRegressor,
    "classifier": lambda y: pairlearn.PairClassifier(**DEFAULT),
    "cips": lambda y: pairlearn.CIPSClassifier(),
    "sd": lambda y: pairlearn.SDClassifier(0.7),
}
OF_CLASSES = ("classifier", "cips", "sd")


@pytest.fixture(params=MODELS)
def case(request, seed):
    """Return a table, its values, separable answers, and a function that fits and scores."""
    X = np.random.default_rng(seed).integers(0, 120, (N, 3)).astype(float)
    y = X @ SLOPES
    if request.param in OF_CLASSES:
        pairs = Similarities.simulate(y > np.quantile(y, 0.3), 1_200, random_state=seed)
    else:
        pairs = Comparisons.simulate(y, 1_200, random_state=seed)

    def scores(X, pairs):
        model = MODELS[request.param](y).set_params(penalty=0.01, random_state=seed)
        return model.fit(X, pairs).decision_function(X)

    return X, y, pairs, scores


def read_only(array, dtype):
    array = array.astype(dtype)
    array.flags.writeable = False
    return array


def test_the_same_data_in_another_guise_give_the_same_model(case):
    X, _, pairs, scores = case
    columns = {"a": X[:, 0] * 1e9, "b": X[:, 1] * 1e-9 + 1e-3, "c": X[:, 2].astype(np.int8)}
    useless = {"constant": 7.0, "who": pd.Categorical([f"p{k}" for k in range(N)])}
    table = pd.DataFrame(columns | useless, np.arange(N)[::-1])
    arrays = (read_only(array, np.uint8) for array in (pairs.first, pairs.second, pairs._answer))
    weight = read_only(pairs.weight, np.float16)
    with pytest.warns(PairlearnWarning, match="'who': no value occurs twice"):
        disguised = scores(table, type(pairs)(*arrays, n_items=np.uint8(N), weight=weight))
    plain = scores(X, pairs)
    assert np.abs(disguised - plain).mean() < 0.005 * plain.std()


def test_copied_columns_that_outnumber_the_rows(case):
    X, y, pairs, scores = case
    assert abs(stats.spearmanr(scores(np.tile(X, 60), pairs), y).statistic) > 0.9
