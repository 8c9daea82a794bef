"""CIPS, SD and SLLC."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from sklearn.metrics import log_loss

from pairlearn import (
    CIPSClassifier,
    InputError,
    PairlearnWarning,
    SDClassifier,
    Similarities,
    SLLCClassifier,
    load,
    save,
)
from pairlearn.metrics import clustering_error

LOSSES = ["logistic", "squared", "hinge", "unhinged"]


def blobs(n, prior, seed):
    """Two normal classes whose centres are three standard deviations apart."""
    rng = np.random.default_rng(seed)
    y = (rng.random(n) < prior).astype(int)
    return rng.standard_normal((n, 4)) + np.outer(y, [2.0, -2.0, 1.0, 0.0]) + 5, y


def problem(prior, n_pairs=2_000):
    X, y = blobs(1_500, prior, 0)
    return X, y, Similarities.simulate(y, n_pairs, random_state=0), *blobs(4_000, prior, 1)


X, y, PAIRS, NEW, TRUTH = problem(0.7)
Z = np.column_stack([stats.zscore(X), np.ones(len(X))])
T = 2 * PAIRS.same - 1


def error(model, new=NEW, truth=TRUTH):
    return np.mean(model.predict(new) != truth)


@pytest.mark.parametrize("solver", ["lbfgs", "sgd"])
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("prior", [0.5, 0.8])
def test_cips_learns_at_any_prior(solver, loss, prior):
    X, y, pairs, new, truth = problem(prior)
    model = CIPSClassifier(loss, solver=solver, random_state=0).fit(X, pairs)
    assert error(model.name_classes(X[:5], y[:5]), new, truth) < 0.085
    assert log_loss(truth, model.predict_proba(new)) < 0.22


@pytest.mark.parametrize(
    ("loss", "formula"),
    [
        ("logistic", lambda m: np.logaddexp(0, -m)),
        ("squared", lambda m: (1 - m) ** 2 / 4),
        ("hinge", lambda m: np.maximum(0, 1 - m)),
    ],
)
def test_cips_minimises_the_papers_formula(loss, formula):
    def objective(w):
        f = Z @ w
        return formula(T * f[PAIRS.first] * f[PAIRS.second]).mean() + 0.025 * w[:-1] @ w[:-1]

    best = optimize.minimize(objective, [1, -1, 0.5, 0, 0.5], method="Powell", tol=1e-9)
    for settings, slack in (({}, 1e-4), ({"solver": "sgd", "epochs": 200}, 2e-3)):
        model = CIPSClassifier(loss, penalty=0.05, random_state=0, **settings).fit(X, PAIRS)
        assert objective(np.linalg.lstsq(Z, model.decision_function(X))[0]) < best.fun + slack


def test_the_unhinged_solution_is_the_top_eigenvector():
    matrix = (Z[PAIRS.first].T * T) @ Z[PAIRS.second]
    expected = Z @ np.linalg.eigh(matrix + matrix.T)[1][:, -1]
    found = CIPSClassifier("unhinged").fit(X, PAIRS).decision_function(X)
    np.testing.assert_allclose(found * np.sign(found @ expected), expected, atol=1e-5)


@pytest.mark.parametrize("prior", [0.25, 0.7])
def test_the_sign_from_pairs_alone(prior):
    X, _, pairs, new, truth = problem(prior)
    assert error(CIPSClassifier(prior=prior, random_state=0).fit(X, pairs), new, truth) < 0.08
    larger = truth == (prior > 0.5)
    assert error(CIPSClassifier(random_state=0).fit(X, pairs), new, 1 - larger) < 0.08
    for model in (CIPSClassifier(), SDClassifier(prior)):
        model.set_params(majority="usual", minority="rare", random_state=0).fit(X, pairs)
        assert error(model, new, np.where(larger, "usual", "rare")) < 0.08
        assert model.classes_.tolist() == ["rare", "usual"]
        assert model.class_shares_[1] > 0.65


@pytest.mark.parametrize("settings", [{"prior": 0.5}, {"prior": 0.53}, {"majority": "a"}])
def test_even_classes_get_a_warning(settings):
    X, _, pairs, *_ = problem(0.5)
    with pytest.warns(PairlearnWarning, match="too even"):
        CIPSClassifier(**settings).fit(X, pairs)


@pytest.mark.parametrize("kind", [CIPSClassifier, SDClassifier])
def test_a_prior_that_the_answers_contradict_gets_a_warning(kind):
    X, _, pairs, *_ = problem(0.9)
    with pytest.warns(PairlearnWarning, match=r"prior is 0.7, but the answers put (8[89]|9[01])%"):
        kind(prior=0.7, random_state=0).fit(X, pairs)


def test_labels_pick_the_sign_by_their_errors_not_by_their_margins():
    model = CIPSClassifier(prior=0.7, random_state=0).fit(X, PAIRS)
    order = np.argsort(model.decision_function(NEW))
    barely = order[np.searchsorted(np.sort(model.decision_function(NEW)), 0) :][:2]
    model.name_classes(NEW[[*barely, order[-1]]], ["yes", "yes", "no"])
    assert error(model, NEW, np.where(TRUTH, "yes", "no")) < 0.08


def test_partial_fit_learns_from_a_stream_and_keeps_the_names(tmp_path):
    def batch(seed):
        X, y = blobs(200, 0.7, seed)
        return X, Similarities.simulate(y, 200, random_state=seed)

    model = CIPSClassifier(prior=0.7, learning_rate=0.05, random_state=0)
    first = log_loss(TRUTH, stats.logistic.cdf(model.partial_fit(*batch(2)).decision_function(NEW)))
    for seed in range(3, 40):
        model.partial_fit(*batch(seed))
    assert error(model) < 0.07
    assert log_loss(TRUTH, stats.logistic.cdf(model.decision_function(NEW))) < 0.8 * first
    assert model.summary_["n_pairs"] == 38 * 200

    names = np.array(["z", "a"])
    save(model.name_classes(X[:9], names[y[:9]]), tmp_path / "m")
    only_same = Similarities(*np.flatnonzero(y)[:4].reshape(2, 2), [1, 1], n_items=len(X))
    models = [each.partial_fit(X, only_same) for each in (model, load(tmp_path / "m"))]
    assert error(model, NEW, names[TRUTH]) < 0.07
    np.testing.assert_array_equal(*(each.predict_proba(NEW) for each in models))


def test_a_column_that_the_first_batch_lacked_is_reported_or_kept():
    frame = pd.DataFrame(X, columns=list("abcd")) - 5
    flat = frame.assign(a=0.0)
    with pytest.warns(PairlearnWarning, match="columns 'a' are not used"):
        CIPSClassifier().partial_fit(flat, PAIRS).partial_fit(frame, PAIRS)
    model = CIPSClassifier(standardize=False).partial_fit(flat, PAIRS).partial_fit(frame, PAIRS)
    assert not np.allclose(model.decision_function(frame), model.decision_function(flat))


def only(kind):
    kept = PAIRS.same == kind
    return Similarities(PAIRS.first[kept], PAIRS.second[kept], PAIRS.same[kept], n_items=len(X))


@pytest.mark.parametrize("loss", ["squared", "logistic"])
@pytest.mark.parametrize(("pairs", "risk"), [(PAIRS, "sd"), (only(1), "su"), (only(0), "du")])
def test_sd_learns_from_the_kinds_of_pair_that_there_are(loss, pairs, risk):
    model = SDClassifier(0.7, loss=loss, random_state=0).fit(X, pairs)
    assert model.summary_["risk"] == risk
    assert error(model) < 0.1
    assert log_loss(TRUTH, model.predict_proba(NEW)) < 0.25
    flipped = SDClassifier(0.3, loss=loss, random_state=0).fit(X, pairs)
    np.testing.assert_allclose(flipped.predict_proba(X), 1 - model.predict_proba(X), atol=5e-3)


def test_su_equals_its_closed_form_on_the_marked_population():
    pairs, population = only(1), np.arange(len(X)) % 3 == 0
    U, S = Z[population], Z[np.concatenate([pairs.first, pairs.second])]
    moment = (2 * (0.7**2 + 0.3**2) * S.mean(0) - U.mean(0)) / (2 * 0.7 - 1)
    expected = Z @ np.linalg.solve(U.T @ U / len(U), moment)
    model = SDClassifier(0.7, penalty=0).fit(X, pairs, population=population)
    np.testing.assert_allclose(model.decision_function(X), expected, atol=1e-4)


def test_sllc_equals_its_two_steps_done_in_full():
    X, y = blobs(60, 0.6, 2)
    x, sign = stats.zscore(X), 2 * y - 1

    def first(v):
        A = v[:16].reshape(4, 4)
        margin = sign * ((x @ A @ x.T) @ sign / 60 + v[16])
        return np.mean(np.logaddexp(0, 500 * (1 - margin)) / 500) + 0.1 * np.sum(A * A)

    K = x @ optimize.minimize(first, np.zeros(17), tol=1e-10).x[:16].reshape(4, 4) @ x.T

    def second(v):
        """The weights are split into their positive and negative parts."""
        margin = sign * (K @ (v[:60] - v[60:120]) + v[120])
        slope = -sign / (1 + np.exp(margin)) / 60
        gradient = np.r_[K.T @ slope + 0.05, -K.T @ slope + 0.05, slope.sum()]
        return np.logaddexp(0, -margin).mean() + 0.05 * v[:120].sum(), gradient

    bounds = [(0, None)] * 120 + [(None, None)]
    v = optimize.minimize(second, np.zeros(121), jac=True, bounds=bounds, tol=1e-14).x
    model = SLLCClassifier(penalty=0.2, sparsity=0.05).fit(X, y)
    expected = K @ (v[:60] - v[60:120]) + v[120]
    np.testing.assert_allclose(model.decision_function(X), expected, atol=0.06)


def test_sllc_learns_from_labels_and_scores_on_either():
    names = np.array(["z", "a"])
    model = SLLCClassifier(n_landmarks=50, random_state=0).fit(X, names[y])
    assert model.score(NEW, names[TRUTH]) == 1 - error(model, NEW, names[TRUTH]) > 0.93
    wrong = clustering_error(y, model.predict(X))
    assert model.score(X, PAIRS) == pytest.approx(1 - 2 * wrong * (1 - wrong), abs=0.015)


@pytest.mark.parametrize("model", [CIPSClassifier(penalty=0), SDClassifier(0.7, penalty=0)])
def test_pairs_of_identical_rows_are_refused(model):
    with pytest.raises(InputError, match="all have the same features"):
        model.fit(
            np.vstack([np.zeros((4, 4)), X[:6]]), Similarities([0, 1], [2, 3], [1, 0], n_items=10)
        )


@pytest.mark.parametrize("model", [CIPSClassifier(penalty=100), SDClassifier(0.7, penalty=100)])
def test_a_model_with_one_class_gets_a_warning(model):
    with pytest.warns(PairlearnWarning, match="Every row falls in one class"):
        model.fit(X, PAIRS)


@pytest.mark.parametrize(
    ("model", "answers", "message"),
    [
        (SDClassifier(0.5), PAIRS, "CIPSClassifier"),
        (SDClassifier(0.49), PAIRS, "CIPSClassifier"),
        (SDClassifier(70), PAIRS, "between 0 and 1"),
        (SDClassifier(0.7, risk="sd"), only(1), "needs the other kind"),
        (SDClassifier(0.7, risk=(0.5, 0.6, 0)), PAIRS, "sum to 1"),
        (SDClassifier(0.7, loss="hinge"), PAIRS, "loss must"),
        (CIPSClassifier(), only(1), "the method SD"),
        (CIPSClassifier(), y, "simulate"),
        (CIPSClassifier("log"), PAIRS, "loss must"),
        (CIPSClassifier(solver="adam"), PAIRS, "solver must"),
        (CIPSClassifier("squared", solver="sgd", learning_rate=50), PAIRS, "diverged"),
        (SLLCClassifier(), PAIRS, "CIPSClassifier"),
        (SLLCClassifier(), np.arange(len(X)) % 3, "3 classes"),
    ],
)
def test_bad_input(model, answers, message):
    with pytest.raises(InputError, match=message):
        model.fit(X, answers)
    assert not hasattr(model, "summary_")
