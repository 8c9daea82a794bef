"""Xu et al.'s three regressors."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import expit
from sklearn.metrics import r2_score
from sklearn.svm import LinearSVC

from pairlearn import (
    BregmanGenerator,
    Comparisons,
    InputError,
    Losers,
    PairRegressor,
    RankMatchRegressor,
    RiskApproximationRegressor,
    Target,
    TargetTransformRegressor,
    Winners,
)
from tests.synthetic import make_linear

RA, TT, Rank = RiskApproximationRegressor, TargetTransformRegressor, RankMatchRegressor
X, y = make_linear(600, seed=0)
NEW, TRUTH = make_linear(3_000, seed=1)
PAIRS = Comparisons.simulate(y, 3_000, random_state=0)
WINNERS, LOSERS = np.where(
    PAIRS.outcome == 1, [PAIRS.first, PAIRS.second], [PAIRS.second, PAIRS.first]
)
Z = np.column_stack([stats.zscore(X), np.ones(len(X))])
NORMAL = stats.norm(0, np.sqrt(1.99))
BEST_R2 = r2_score(TRUTH, NEW @ [1.0, -0.5, 0.5, 0.0])
# Itakura and Saito's divergence.
RATIO = BregmanGenerator(lambda x: -np.log(x), lambda x: -1 / x, lambda x: x**-2.0, (0, np.inf))


@pytest.mark.parametrize("target", [y, NORMAL, Target.from_kde(y)], ids=["sample", "known", "kde"])
@pytest.mark.parametrize(
    "model",
    [
        RA(),
        RA(weights="absolute", grid=True),
        RA(balance="theorem_1", penalty="auto", random_state=0),
        TT(),
        TT(form="exact"),
        TT(generator="kl", balance="least_variance"),
        TT(generator="poisson", form="exact", balance=0.3),
        Rank(random_state=0),
    ],
    ids=lambda model: "".join(repr(model).split()),
)
def test_each_comes_near_the_true_function(model, target):
    predicted = model.set_params(target=target).fit(X, PAIRS).predict(NEW)
    assert r2_score(TRUTH, predicted) > BEST_R2 - 0.04
    assert model.score(X, PAIRS) == pytest.approx(model.summary_["training_accuracy"])


@pytest.mark.parametrize("kind", [RA, TT, Rank])
def test_with_no_target_predictions_are_percentiles(kind):
    predicted = kind(random_state=0).fit(X, PAIRS).predict(NEW)
    assert r2_score(NORMAL.cdf(TRUTH), predicted) > 0.65


@pytest.mark.parametrize(
    ("form", "balance"), [("logistic", 0.5), ("logistic", 0.1), ("exact", 0.5)]
)
def test_tt_minimises_the_papers_formula(form, balance):
    level = expit if form == "logistic" else NORMAL.cdf

    def formula(theta):
        q = level(Z @ theta)
        on_pairs = (1 - balance) * q[WINNERS].mean() - balance * q[LOSERS].mean()
        return -np.mean((balance - q) * 2 * q + q**2) - on_pairs

    h = Z @ optimize.minimize(formula, np.zeros(5), tol=1e-9).x
    model = TT(NORMAL, form=form, balance=balance, penalty=0).fit(X, PAIRS)
    np.testing.assert_allclose(model.decision_function(X), h, atol=3e-3)
    np.testing.assert_allclose(model.predict(X), NORMAL.ppf(level(h)), atol=3e-3)


@pytest.mark.parametrize("generator", ["kl", "poisson", RATIO], ids=["kl", "poisson", "own"])
def test_ra_with_a_limited_generator_stays_inside_the_targets_range(generator):
    values, truth = expit(y), expit(TRUTH)
    model = RA(values, generator=generator).fit(X, PAIRS)
    assert r2_score(truth, model.predict(NEW)) > BEST_R2 - 0.05
    # On five pairs the risk would have no minimum without the bounds.
    wild = model.fit(X, Comparisons(WINNERS[:5], LOSERS[:5], n_items=600)).predict(100 * NEW)
    assert values.min() <= wild.min() < wild.max() <= values.max()


@pytest.mark.parametrize("form", ["logistic", "exact"])
def test_a_generator_that_is_steep_at_0_does_not_drive_tt_there(form):
    predicted = TT(y, generator=RATIO, form=form).fit(X, PAIRS).predict(NEW)
    assert r2_score(TRUTH, predicted) > BEST_R2 - 0.1


def test_ra_for_counts_with_zeros():
    counts, truth = (np.floor(np.exp(each / 2)) for each in (y, TRUTH))
    pairs = Comparisons.simulate(counts, 3_000, random_state=0)
    predicted = RA(counts, generator="poisson").fit(X, pairs).predict(NEW)
    assert predicted.min() > 0
    assert r2_score(truth, predicted) > 0.45


@pytest.mark.parametrize("form", ["logistic", "exact"])
def test_the_penalty_cures_tt_on_few_pairs(form):
    def errors(penalty):
        model = TT(NORMAL, form=form, penalty=penalty)
        draws = (Comparisons.simulate(y, 20, random_state=seed) for seed in range(20))
        return np.array([np.mean((model.fit(X, each).predict(NEW) - TRUTH) ** 2) for each in draws])

    assert errors("auto").max() < TRUTH.var() < errors(0).mean()


@pytest.mark.parametrize("form", ["logistic", "exact"])
def test_tt_smooths_ratings(form):
    ratings, truth = np.round(y / 1.5), np.round(TRUTH / 1.5)
    model = TT(ratings, form=form).fit(X, Comparisons.simulate(ratings, 3_000, random_state=0))
    predicted = model.predict(NEW)
    assert r2_score(truth, predicted) > r2_score(truth, np.round(predicted)) + 0.05


@pytest.mark.parametrize("kind", [RA, TT])
@pytest.mark.parametrize(("side", "rows"), [(Winners, WINNERS), (Losers, LOSERS)])
def test_one_side_alone(kind, side, rows):
    alone = kind(y).fit(X, side(rows, n_items=600))
    from_pairs = kind(y, balance=side.__name__.lower(), penalty=alone.summary_["penalty"])
    np.testing.assert_allclose(alone.predict(NEW), from_pairs.fit(X, PAIRS).predict(NEW), atol=1e-4)
    assert r2_score(TRUTH, alone.predict(NEW)) > BEST_R2 - 0.04

    # The winners' rows may come from elsewhere, and must then not count as the population.
    both = np.vstack([X, X[rows]])
    added = side(np.arange(600, len(both)), n_items=len(both))
    apart = kind(y, penalty=0).fit(both, added, population=np.arange(len(both)) < 600)
    together = kind(y, penalty=0).fit(X, side(rows, n_items=600))
    np.testing.assert_allclose(apart.predict(NEW), together.predict(NEW), atol=1e-3)


def test_one_side_from_a_frame_and_by_rows():
    frame = pd.DataFrame({"Loser": ["b", "c", "b"], "n": [1, 2, 3]})
    losers = Losers.from_frame(frame, ["a", "b", "c"], weight="n")
    assert (losers.rows.tolist(), losers.weight.tolist(), len(losers)) == ([1, 2, 1], [1, 2, 3], 3)
    assert (losers[[1, 0]].rows.tolist(), losers[[1, 0]].weight.tolist()) == ([0, 0], [1, 3])
    assert Winners.from_frame(frame, ["c", "b"], column="Loser").rows.tolist() == [1, 0, 1]
    with pytest.raises(InputError, match="no column 'winner'"):
        Winners.from_frame(frame, ["b", "c"])


def test_the_ranker_is_an_svm_on_differences_and_predicts_by_eq_4():
    model = Rank(y, penalty=0.01).fit(X, PAIRS)
    differences = (Z[PAIRS.first] - Z[PAIRS.second])[:, :-1]
    svm = LinearSVC(loss="hinge", C=1 / (0.01 * 3_000), fit_intercept=False, tol=1e-6)
    svm.set_params(max_iter=100_000, random_state=0).fit(differences, PAIRS.outcome)
    scores = model.decision_function(X)
    np.testing.assert_allclose(scores, Z[:, :-1] @ svm.coef_[0], atol=0.01)
    below = np.mean(scores < model.decision_function(NEW)[:, None], axis=1)
    places = np.searchsorted(np.sort(y), model.predict(NEW))
    assert np.isin(model.predict(NEW), y).all()
    assert np.abs(places - 600 * below).max() <= 2


def test_rows_with_one_score_get_their_middle_rank():
    groups = np.repeat([0, 1, 2], [100, 300, 100])
    values = np.arange(500.0)
    pairs = Comparisons.simulate(values, 500, random_state=0)
    model = Rank(values, random_state=0).fit(groups[:, None], pairs)
    np.testing.assert_allclose(model.predict([[0], [1], [2]]), [50, 250, 450], atol=1.5)


def test_a_chosen_penalty_helps_ra_among_useless_columns():
    rng = np.random.default_rng(0)
    wide, new = (np.hstack([each, rng.standard_normal((len(each), 200))]) for each in (X, NEW))
    pairs = Comparisons.simulate(y, 300, random_state=0)
    plain, chosen = (RA(y, penalty=p, random_state=0).fit(wide, pairs) for p in (0, "auto"))
    assert r2_score(TRUTH, plain.predict(new)) < 0 < 0.15 < r2_score(TRUTH, chosen.predict(new))
    again = RA(y, penalty=chosen.summary_["penalty"]).fit(wide, pairs)
    np.testing.assert_allclose(again.predict(new), chosen.predict(new))


def test_given_weights_are_used_and_their_err_is_reported():
    model = RA(stats.uniform(2, 4), weights=(3.5, 1.0)).fit(X, PAIRS)
    assert model.predict(X).mean() == pytest.approx(4.5)
    assert model.summary_["err"] == pytest.approx(0.5, abs=1e-4)


MISPRINT = BregmanGenerator(
    lambda x: x * np.log(x) - (1 - x) * np.log(1 - x),
    lambda x: np.log(x * (1 - x)) + 2,
    lambda x: 1 / x - 1 / (1 - x),
    (0, 1),
)


@pytest.mark.parametrize(
    ("model", "answers", "message"),
    [
        (RA(y, generator="kl"), PAIRS, "defined from 0 to 1"),
        (RA(y, generator="l2"), PAIRS, "one of 'squared'"),
        (TT(generator=MISPRINT), PAIRS, "not strictly convex"),
        (TT(generator=BregmanGenerator(np.square, np.negative, np.ones_like)), PAIRS, "slope is"),
        (RA(y * 1e200), PAIRS, "another unit"),
        (RA(weights=(1, 2, 3)), PAIRS, "needs 2"),
        (RA(balance="best"), PAIRS, "or a number"),
        (RA(balance="even"), Winners([1], n_items=600), "needs more than the winners"),
        (TT(balance="winners"), Losers([1], n_items=600), "needs more than the losers"),
        (TT(form="probit"), PAIRS, "form must"),
        (TT(penalty=-1), PAIRS, "0 or more"),
        (Rank(), Winners([1], n_items=600), "both items"),
        (PairRegressor(), Winners([1], n_items=600), "RA and TT"),
        (RA(), y, "simulate"),
        (RA(), Winners([1], n_items=600, weight=[0]), "every weight is 0"),
        (Rank(), Comparisons([0], [1], [0.5], n_items=600), "Every answer is a tie"),
        (RA(), PAIRS[:500], "600 rows"),
    ],
)
def test_bad_input(model, answers, message):
    with pytest.raises(InputError, match=message):
        model.fit(X, answers)


@pytest.mark.parametrize("population", [np.arange(600), [True] * 5, np.zeros(600, bool)])
def test_a_population_must_be_a_mask(population):
    with pytest.raises(InputError, match="True or False for each"):
        RA().fit(X, PAIRS, population=population)
