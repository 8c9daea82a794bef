from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from sklearn.metrics import adjusted_rand_score

from pairlearn import Similarities
from pairlearn._classes.belief_propagation import fit_rates, propagate, without_features
from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._score.same_class import Rates


@given(seed=st.integers(0, 10_000))
def test_on_a_tree_the_beliefs_are_the_exact_posterior(seed):
    rng = np.random.default_rng(seed)
    prior, rates = rng.dirichlet(np.ones(3), 5), Rates(0.2, 0.7)
    parent, child = np.array([rng.integers(k) for k in range(1, 5)]), np.arange(1, 5)
    counts = PairCounts.merge(
        parent, child, rng.choice([0, 0.5, 1], 4), rng.choice([1.0, 2.0], 4), 5
    )
    exact = np.zeros((5, 3))
    for classes in map(np.array, product(range(3), repeat=5)):
        said = rates.chance_of_same(classes[counts.first] == classes[counts.second])
        chance = (
            np.prod(said**counts.yes * (1 - said) ** counts.no) * prior[range(5), classes].prod()
        )
        exact[range(5), classes] += chance
    beliefs = propagate(counts, np.log(prior), rates=rates).classes
    np.testing.assert_allclose(beliefs, exact / exact.sum(axis=1, keepdims=True), atol=5e-3)


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("truth", [Rates(0.1, 0.7), Rates(0, 0.8), Rates(0, 1)])
def test_the_rates_are_those_that_a_general_solver_finds(truth, tied, seed):
    rng = np.random.default_rng(seed)
    match = rng.integers(21, size=3_000) / 20
    yes = 1.0 * (rng.random(3_000) < truth.chance_of_same(match))
    counts = PairCounts(np.arange(3_000), np.arange(3_000, 6_000), yes, 1 - yes, 6_000)

    def loss(mistakes):
        said_same = mistakes[0] * (1 - match) + (1 - mistakes[-1]) * match
        return -np.log(np.where(yes, said_same, 1 - said_same)).sum()

    start = [0.2] if tied else [0.2, 0.2]
    best = minimize(loss, start, bounds=[(0.005, 0.49)] * len(start)).x
    rates = fit_rates(counts, match, Rates(0.3, 0.6), tied=tied)
    np.testing.assert_allclose(rates, [best[0], 1 - best[-1]], atol=1e-3)


@pytest.mark.parametrize("tied", [False, True])
def test_judges_are_never_taken_to_be_reversed(tied):
    match = np.arange(10) % 2 * 1.0
    counts = PairCounts(np.arange(10), np.arange(10, 20), 1 - match, match, 20)
    low, high = fit_rates(counts, match, Rates(0.3, 0.6), tied=tied)
    assert 0.49 < low < high < 0.51


def test_answers_alone_show_the_classes_and_the_rates(seed):
    y = np.arange(150) % 3
    counts = Similarities.simulate(y, 3_000, noise=0.1, random_state=seed)._counts()
    posterior = without_features(
        counts.summing_to(len(counts.first)), 3, np.random.default_rng(seed)
    )
    assert adjusted_rand_score(y, posterior.classes.argmax(axis=1)) > 0.95
    np.testing.assert_allclose(posterior.rates, [0.1, 0.9], atol=0.04)
