"""The statements of Xu et al. (2019), checked with the library's own risk."""

from itertools import product

import numpy as np
import pytest
from scipy import optimize, stats

from pairlearn import BregmanGenerator, Comparisons, RiskApproximationRegressor, Target
from pairlearn._data.targets.quantiles import Atoms
from pairlearn._estimators.links import Straight
from pairlearn._papers.bregman import BUILT_IN, BregmanLoss
from pairlearn._papers.uncoupled import (
    Points,
    RiskWeights,
    Weights,
    best_weights,
    err,
    least_variance,
)
from tests.synthetic import make_linear

UNIFORM = Atoms.of(Target.from_distribution(stats.uniform(0.2, 0.7)))


def sides_of(pairs, population=None):
    return RiskWeights.of(pairs, np.ones(len(pairs), bool) if population is None else population)


def risk(generator, h, risk_weights, weights, balance):
    pull = risk_weights.pull(weights, balance)
    return BregmanLoss(generator, Straight(0, 1), risk_weights.population, pull).value(h[:, None])


def labelled_risk(generator, h, y):
    """The mean divergence, less the constant E[φ(Y)]."""
    return np.mean(-generator.value(h) - (y - h) * generator.slope(h))


@pytest.mark.parametrize("rounded", [False, True], ids=["continuous", "with ties"])
def test_lemma_1(rounded):
    X, y = make_linear(2_000, seed=0)
    y = np.round(y) if rounded else y
    g = np.exp(X[:, 0] / 2)
    level = (stats.rankdata(y) - 0.5) / len(y)
    risk_weights = sides_of(Comparisons.simulate(y, 400_000, random_state=0))
    assert risk_weights.winners @ g == pytest.approx(2 * np.mean(level * g), abs=0.004)
    assert risk_weights.losers @ g == pytest.approx(2 * np.mean((1 - level) * g), abs=0.004)
    assert risk_weights.winners @ g - risk_weights.losers @ g > 0.3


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
        estimates.append(risk(generator, h, sides_of(pairs, np.arange(30) < 10), weights, balance))
    truth = labelled_risk(generator, *draw(200_000))
    assert abs(np.mean(estimates) - truth) < 3.5 * stats.sem(estimates)


@pytest.mark.parametrize("error", ["squared", "absolute"])
@pytest.mark.parametrize("points", [Points.everywhere, Points.on_grid])
def test_a_uniform_target_has_the_weights_of_the_main_text_and_no_err(error, points):
    weights = best_weights(points(UNIFORM), error)
    assert weights == pytest.approx((0.9 / 2, 0.2 / 2), abs=1e-6)
    assert err(Points.everywhere(UNIFORM), weights) < 1e-6


def test_lemma_2_bounds_the_bias_by_err():
    X, y = make_linear(60, seed=1)
    y, h = np.exp(y / 2), 1 + np.tanh(X[:, 0])
    points = Points.everywhere(Atoms.of(Target.from_sample(y)))
    weights = best_weights(points, "absolute")
    # The exact distribution of the winner of two independent draws.
    wins = np.mean((y[:, None] > y) + (y[:, None] == y) / 2, axis=1) * 2 / 60
    risk_weights = RiskWeights(np.full(60, 1 / 60), wins, 2 / 60 - wins, 1)
    squared = BUILT_IN["squared"]
    bias = abs(risk(squared, h, risk_weights, weights, 0.3) - labelled_risk(squared, h, y))
    assert 0.01 < bias <= np.abs(2 * h).max() * err(points, weights)


def test_err_and_its_weights_against_other_solvers():
    y = np.round(np.random.default_rng(0).lognormal(size=200), 1)
    level = (stats.rankdata(y) - 0.5) / len(y)
    basis = np.column_stack([2 * level, 2 - 2 * level])
    points = Points.everywhere(Atoms.of(Target.from_sample(y)))
    np.testing.assert_allclose(best_weights(points, "squared"), np.linalg.lstsq(basis, y)[0])
    programme = optimize.linprog(
        np.r_[0, 0, np.full(400, 1 / 200)],
        A_eq=np.hstack([basis, np.eye(200), -np.eye(200)]),
        b_eq=y,
        bounds=[(None, None)] * 2 + [(0, None)] * 400,
    )
    assert err(points, best_weights(points, "absolute")) == pytest.approx(programme.fun)


def test_err_of_a_known_distribution_against_its_integral_and_appendix_a():
    known = stats.gamma(3, scale=2)
    target, weights = Atoms.of(Target.from_distribution(known)), Weights(5.0, 0.5)

    def gap(y):
        return np.abs(y - 10 * known.cdf(y) - known.sf(y))

    assert err(Points.everywhere(target), weights) == pytest.approx(known.expect(gap), rel=1e-3)
    grid = np.linspace(*known.ppf([0.01, 0.99]), 1_001)
    expected = np.average(gap(grid), weights=known.pdf(grid))
    assert err(Points.on_grid(target), weights) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("penalty", [0.0, 0.3])
@pytest.mark.parametrize("balance", ["even", "winners", "losers", "least_variance", -2.0])
def test_the_closed_form_equals_the_formula_and_the_iterative_solution(balance, penalty):
    X, y = make_linear(300, seed=2)
    X[:, 3] = np.exp(2 * X[:, 3])  # With far values, which must stay on the straight line.
    y = 50 + 10 * np.exp(y / 3)
    pairs = Comparisons.simulate(y, 900, random_state=0)
    settings = {"balance": balance, "penalty": penalty}
    closed = RiskApproximationRegressor(y, **settings).fit(X, pairs)
    by_hand = BregmanGenerator(lambda x: x**2, lambda x: 2 * x, lambda x: 2 + 0 * x)
    iterative = RiskApproximationRegressor(y, generator=by_hand, **settings).fit(X, pairs)
    np.testing.assert_allclose(iterative.predict(X), closed.predict(X), rtol=1e-5)

    w1, w2, lam = (closed.summary_[key] for key in ("winner_weight", "loser_weight", "balance"))
    Z = np.column_stack([stats.zscore(X), np.ones(300)])
    won = pairs.outcome == 1
    winners, losers = np.where(won, [pairs.first, pairs.second], [pairs.second, pairs.first])
    moment = lam * Z.mean(0) + (w1 - lam / 2) * Z[winners].mean(0)
    moment += (w2 - lam / 2) * Z[losers].mean(0)
    theta = np.linalg.solve(Z.T @ Z / 300 + np.diag([penalty / 2] * 4 + [0]), moment)
    np.testing.assert_allclose(closed.predict(X), Z @ theta, rtol=1e-6)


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


def test_theorem_3_two_distributions_look_alike_but_have_different_means():
    # Appendix C.4's densities. Rows: x below 0 and above. Columns: y in [0,1), [1,2), [3,4].
    one = np.full((2, 3), 1 / 6)
    other = np.array([[1 / 8, 1 / 4, 1 / 8], [5 / 24, 1 / 12, 5 / 24]])
    y = np.array([0.5, 1.5, 3.5])
    np.testing.assert_allclose(one.sum(0), other.sum(0))
    np.testing.assert_allclose(one.sum(1), other.sum(1))
    np.testing.assert_allclose(one @ y / one.sum(1), [11 / 6, 11 / 6])
    np.testing.assert_allclose(other @ y / other.sum(1), [7 / 4, 23 / 12])

    X = np.array([[-0.5], [-0.5], [0.5], [0.5]])
    predictions = []
    for joint in (one, other):
        wins = np.zeros((2, 2))
        for (a, i), (b, j) in product(np.ndindex(2, 3), repeat=2):
            wins[a, b] += 2 * joint[a, i] * joint[b, j] * ((i > j) + (i == j) / 2)
        np.testing.assert_allclose(wins, 0.25)
        pairs = Comparisons([0, 0, 2, 2], [1, 3, 1, 3], n_items=4, weight=wins.ravel())
        target = Target.from_sample(y, joint.sum(0))
        predictions.append(RiskApproximationRegressor(target).fit(X, pairs).predict(X))
    np.testing.assert_allclose(predictions, 11 / 6)
