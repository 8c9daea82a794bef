"""The risk that RA and TT share, against the statements of Xu et al. (2019)."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import kl_div, rel_entr
from sklearn.metrics import r2_score

from pairlearn import (
    BregmanGenerator,
    Comparisons,
    InputError,
    Losers,
    PairRegressor,
    Winners,
)
from pairlearn._papers.bregman import (
    BUILT_IN,
    BregmanLoss,
    Samples,
    Straight,
    Weights,
    least_variance,
)
from tests.papers.values import (
    BEST_R2,
    LOSERS,
    NEW,
    NORMAL,
    PAIRS,
    RA,
    RATIO,
    TRUTH,
    TT,
    WINNERS,
    Rank,
    X,
    labelled_risk,
    risk,
    samples_of,
    y,
)
from tests.synthetic import make_linear

MISPRINT = BregmanGenerator(
    lambda x: x * np.log(x) - (1 - x) * np.log(1 - x),
    lambda x: np.log(x * (1 - x)) + 2,
    lambda x: 1 / x - 1 / (1 - x),
    (0, 1),
)


@pytest.mark.parametrize("rounded", [False, True], ids=["continuous", "with ties"])
def test_lemma_1(rounded):
    X, y = make_linear(2_000, seed=0)
    y = np.round(y) if rounded else y
    g = np.exp(X[:, 0] / 2)
    level = (stats.rankdata(y) - 0.5) / len(y)
    samples = samples_of(Comparisons.simulate(y, 400_000, random_state=0))
    assert samples.winners @ g == pytest.approx(2 * np.mean(level * g), abs=0.004)
    assert samples.losers @ g == pytest.approx(2 * np.mean((1 - level) * g), abs=0.004)
    assert samples.winners @ g - samples.losers @ g > 0.3


@pytest.mark.parametrize("name", BUILT_IN)
@pytest.mark.parametrize("balance", [0.0, 0.5, 3.0])
def test_on_a_uniform_population_the_estimate_is_the_labelled_risk(name, balance, seed):
    """It is linear in its three samples, so its mean is its value on their distributions."""
    levels = (np.arange(50) + 0.5) / 50
    h = np.random.default_rng(seed).uniform(0.1, 0.9, 50)
    samples = Samples(np.full(50, 1 / 50), levels / 25, (1 - levels) / 25, 1)
    estimate = risk(BUILT_IN[name], h, samples, Weights(0.9 / 2, 0.2 / 2), balance)
    assert estimate == pytest.approx(labelled_risk(BUILT_IN[name], h, 0.2 + 0.7 * levels))


def test_the_generators_give_the_known_divergences(seed):
    y, h = np.random.default_rng(seed).uniform(0.05, 0.95, (2, 6))
    known = {"squared": (y - h) ** 2, "kl": rel_entr(y, h) + rel_entr(1 - y, 1 - h)}
    for name, expected in (known | {"poisson": kl_div(y, h)}).items():
        loss = BregmanLoss(BUILT_IN[name], Straight(0, 1), np.ones(6), y)
        assert loss.value(h[:, None]) - loss.value(y[:, None]) == pytest.approx(expected.sum())


def test_the_balance_of_least_variance_has_the_least_variance():
    X, y = make_linear(20_000, seed=3, noise=0.3)
    h, weights = np.exp(X @ [1.0, -0.5, 0.5, 0.0] / 2), Weights(1.5, 0.1)
    pairs = Comparisons.simulate(y, 40_000, random_state=0)
    best, printed = (least_variance(pairs, 2 * h, weights, paired) for paired in (True, False))

    fresh = Comparisons.simulate(y, 200_000, random_state=1)
    ends = [fresh.first, fresh.second]
    winners, losers = 2 * h[np.where(fresh.outcome == 1, ends, ends[::-1])]

    def variance(lam):
        """Of one pair's term of the risk. With unlimited unlabelled rows, no other term varies."""
        return np.var((1.5 - lam / 2) * winners + (0.1 - lam / 2) * losers)

    assert best == pytest.approx(optimize.minimize_scalar(variance).x, rel=0.02)
    assert variance(best) < min(map(variance, (printed, 0.0, 1.6, 0.2, 3.0)))
    theorem = 2 * (1.5 * winners.var() + 0.1 * losers.var()) / (winners.var() + losers.var())
    assert printed == pytest.approx(theorem, rel=0.02)


@pytest.mark.parametrize(
    "model",
    [
        RA(weights="absolute", grid=True),
        RA(balance="theorem_1", penalty="auto"),
        TT(generator="kl", balance="least_variance"),
        TT(generator=RATIO, form="exact"),
        Rank(),
    ],
    ids=["ra", "ra pilot", "tt", "tt exact", "rank"],
)
def test_each_learns_values_or_with_no_target_percentiles(model, seed):
    pairs = Comparisons.simulate(y, 3_000, random_state=seed)
    for target, truth in ((y, TRUTH), (None, NORMAL.cdf(TRUTH))):
        model.set_params(target=target, random_state=seed).fit(X, pairs)
        assert r2_score(truth, model.predict(NEW)) > 0.6
        assert model.score(X, pairs) == pytest.approx(model.summary_["training_accuracy"])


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
