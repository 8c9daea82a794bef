"""model="neural" in both default estimators."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_circles

from pairlearn import (
    Comparisons,
    InputError,
    PairClassifier,
    PairlearnWarning,
    PairRegressor,
    Similarities,
    calibrate,
    load,
    report,
    save,
)
from pairlearn._data.encoders.encoder import Encoder
from pairlearn._data.tables.frames import as_table
from pairlearn._score.bases import Columns
from pairlearn._score.network import Inputs
from pairlearn.metrics import clustering_error
from tests.synthetic import make_linear

torch = pytest.importorskip("torch", reason="needs the extra torch")
from pairlearn._score.network_training import Trainer  # noqa: E402

SMALL = {"model": "neural", "hidden_layers": (32, 16), "n_folds": 2, "random_state": 0}
pytestmark = pytest.mark.extras
GPU = pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))


@pytest.mark.parametrize("device", ["cpu", GPU])
def test_values_that_no_line_can_fit(device, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (2_500, 3))
    y = X[:, 0] * X[:, 1] + 0.1 * rng.standard_normal(2_500)
    pairs = Comparisons.simulate(y[:500], 2_000, random_state=0)
    model = PairRegressor(y[:500], device=torch.device(device), **SMALL).fit(X[:500], pairs)
    predicted, (lower, upper) = model.predict(X[500:]), model.predict_interval(X[500:]).T
    assert np.mean((predicted - y[500:]) ** 2) < 1.5 * 0.1**2
    assert 0.87 < np.mean((lower <= y[500:]) & (y[500:] <= upper)) < 0.98
    assert model.summary_["parts"] == {"neural": 1}
    assert "<svg" in report(model)
    save(model, tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").predict(X[500:]), predicted)
    assert load(tmp_path / "model").get_params()["hidden_layers"] == (32, 16)


@pytest.mark.parametrize("device", ["cpu", GPU])
def test_two_rings(device):
    X, y = make_circles(1_000, noise=0.08, factor=0.5, random_state=0)
    pairs = Similarities.simulate(y[:500], 1_000, noise=0.1, random_state=0)
    model = PairClassifier(device=device, **SMALL).fit(X[:500], pairs)
    assert clustering_error(y[500:], model.predict(X[500:])) < 0.02
    assert model.summary_["false_same_rate"] == pytest.approx(0.1, abs=0.04)


@pytest.mark.parametrize("wide", [False, True])
def test_numpy_computes_what_pytorch_trained(people, wide):
    X = sparse.random_array((50, 4_000), density=0.05, rng=0) if wide else people[0]
    encoder = Encoder.fit(table := as_table(X, "X"))
    inputs = Inputs.of(Columns.of(encoder.features), features := encoder.encode(table))
    trainer = Trainer(inputs, (8, 5, 3), torch.device("cpu"), np.random.default_rng(0))
    assert len(inputs.used) == (2_500 if wide else 6)
    assert trainer.scores().std(axis=0).min() > 1e-3
    predicted = inputs.as_score(trainer.layers())(features)
    np.testing.assert_allclose(predicted, trainer.scores(), atol=1e-6)


def test_a_seed_fixes_the_fit_whatever_the_threads_and_leaves_pytorch_alone():
    X, y = make_linear(100, 0)
    pairs, before = Comparisons.simulate(y, 300, random_state=0), torch.get_rng_state()
    torch.set_num_threads(2)

    def scores(**options):
        return PairRegressor(**SMALL | options).fit(X, pairs).decision_function(X).tolist()

    with torch.inference_mode():
        alone = scores(n_jobs=1)
    assert alone == scores(n_jobs=2) != scores(random_state=1)
    assert torch.equal(torch.get_rng_state(), before)
    assert torch.get_num_threads() == 2


def test_training_stops_early_where_there_is_nothing_to_learn():
    X, y = np.random.default_rng(0).standard_normal((2, 200, 20))
    pairs = Comparisons.simulate(y[:, 0], 1_000, random_state=0)
    with pytest.warns(PairlearnWarning, match="no better than by chance"):
        model = PairRegressor(y[:, 0], **SMALL).fit(X, pairs)
    assert model.summary_["rounds"] < 20
    assert model.predict(X).std() < 0.3


def test_a_tensor_with_a_gradient_can_be_calibrated():
    _, y = make_linear(200, 0)
    scores = torch.tensor(y + np.sin(np.arange(200)), requires_grad=True).bfloat16()
    pairs, plain = Comparisons.simulate(y, 300, random_state=0), scores.tolist()
    expected = calibrate(plain, pairs, y).predict(plain)
    np.testing.assert_array_equal(calibrate(scores, pairs, y).predict(scores[:, None]), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "abacus"}, "device 'abacus' can't be used"),
        ({"device": "cuda:99"}, "device 'cuda:99' can't be used"),
        ({"hidden_layers": 64}, r"widths, such as \(64, 32\)"),
        ({"hidden_layers": (8, 0)}, "width must be a whole number"),
        ({"n_folds": 0}, "no answer is held out"),
    ],
)
def test_bad_options_name_the_cause(options, message):
    X, y = make_linear(20, 0)
    with pytest.raises(InputError, match=message):
        PairRegressor(**SMALL | options).fit(X, Comparisons.simulate(y, 20, random_state=0))
