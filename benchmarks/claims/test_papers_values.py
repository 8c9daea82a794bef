"""How near Xu et al.'s regressors come to the truth, on simulated pairs."""

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import r2_score

from pairlearn import (
    Comparisons,
    Target,
)
from pairlearn._papers.bregman import (
    BUILT_IN,
)
from pairlearn._papers.risk_approximation import Points, best_weights
from tests.papers.values import (
    BEST_R2,
    NEW,
    NORMAL,
    PAIRS,
    RA,
    RATIO,
    TRUTH,
    TT,
    UNIFORM,
    Rank,
    X,
    labelled_risk,
    risk,
    samples_of,
    y,
)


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


def test_a_chosen_penalty_helps_ra_among_useless_columns():
    rng = np.random.default_rng(0)
    wide, new = (np.hstack([each, rng.standard_normal((len(each), 200))]) for each in (X, NEW))
    pairs = Comparisons.simulate(y, 300, random_state=0)
    plain, chosen = (RA(y, penalty=p, random_state=0).fit(wide, pairs) for p in (0, "auto"))
    assert r2_score(TRUTH, plain.predict(new)) < 0 < 0.15 < r2_score(TRUTH, chosen.predict(new))
    again = RA(y, penalty=chosen.summary_["penalty"]).fit(wide, pairs)
    np.testing.assert_allclose(again.predict(new), chosen.predict(new))


@pytest.mark.parametrize("name", BUILT_IN)
@pytest.mark.parametrize("balance", [0.0, 0.2, 0.5, 0.9, 3.0])
def test_the_risk_is_unbiased_for_a_uniform_target(name, balance):
    generator, rng = BUILT_IN[name], np.random.default_rng(0)

    def draw(n):
        x, noise = rng.standard_normal((2, n))
        return stats.norm.cdf(x / 2), 0.2 + 0.7 * stats.norm.cdf(0.8 * x + 0.6 * noise)

    weights = best_weights(Points.everywhere(UNIFORM), "squared")
    estimates = []
    for _ in range(600):  # Samples this small would show any bias of the estimator's own.
        h, y = draw(30)
        first, second = np.arange(10, 20), np.arange(20, 30)
        pairs = Comparisons(first, second, y[first] > y[second], n_items=30)
        estimates.append(
            risk(generator, h, samples_of(pairs, np.arange(30) < 10), weights, balance)
        )
    truth = labelled_risk(generator, *draw(200_000))
    assert abs(np.mean(estimates) - truth) < 3.5 * stats.sem(estimates)
