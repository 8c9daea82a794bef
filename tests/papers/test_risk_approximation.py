"""RA and its weights, against the statements of Xu et al. (2019)."""

from itertools import product

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import expit
from sklearn.metrics import r2_score

from pairlearn import (
    BregmanGenerator,
    Comparisons,
    RiskApproximationRegressor,
    Target,
)
from pairlearn._data.targets.target import Atoms
from pairlearn._papers.bregman import (
    BUILT_IN,
    Samples,
    Weights,
)
from pairlearn._papers.risk_approximation import Points, best_weights, err
from tests.papers.values import (
    BEST_R2,
    LOSERS,
    NEW,
    PAIRS,
    RA,
    RATIO,
    TRUTH,
    UNIFORM,
    WINNERS,
    X,
    labelled_risk,
    risk,
    y,
)
from tests.synthetic import make_linear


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
    samples = Samples(np.full(60, 1 / 60), wins, 2 / 60 - wins, 1)
    squared = BUILT_IN["squared"]
    bias = abs(risk(squared, h, samples, weights, 0.3) - labelled_risk(squared, h, y))
    assert 0.01 < bias <= np.abs(2 * h).max() * err(points, weights)


def test_err_and_its_weights_against_other_solvers(seed):
    y = np.round(np.random.default_rng(seed).lognormal(size=200), 1)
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
def test_the_closed_form_equals_the_formula_and_the_iterative_solution(seed, balance, penalty):
    X, y = make_linear(300, seed=seed)
    X[:, 3] = np.exp(2 * X[:, 3])  # With far values, which must stay on the straight line.
    y = 50 + 10 * np.exp(y / 3)
    pairs = Comparisons.simulate(y, 900, random_state=seed)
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


@pytest.mark.parametrize("generator", ["kl", "poisson", RATIO], ids=["kl", "poisson", "own"])
def test_ra_with_a_limited_generator_stays_inside_the_targets_range(generator):
    values, truth = expit(y), expit(TRUTH)
    model = RA(values, generator=generator).fit(X, PAIRS)
    assert r2_score(truth, model.predict(NEW)) > BEST_R2 - 0.05
    # On five pairs the risk would have no minimum without the bounds.
    wild = model.fit(X, Comparisons(WINNERS[:5], LOSERS[:5], n_items=600)).predict(100 * NEW)
    assert values.min() <= wild.min() < wild.max() <= values.max()


def test_given_weights_are_used_and_their_err_is_reported():
    model = RA(stats.uniform(2, 4), weights=(3.5, 1.0)).fit(X, PAIRS)
    assert model.predict(X).mean() == pytest.approx(4.5)
    assert model.summary_["err"] == pytest.approx(0.5, abs=1e-4)


def test_a_chosen_penalty_can_be_given_again(seed):
    pairs = Comparisons.simulate(y, 100, random_state=seed)
    chosen = RA(y, penalty="auto", random_state=seed).fit(X, pairs)
    again = RA(y, penalty=chosen.summary_["penalty"]).fit(X, pairs)
    assert chosen.summary_["penalty"] > 0
    np.testing.assert_allclose(again.predict(NEW), chosen.predict(NEW))
