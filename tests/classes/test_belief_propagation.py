from itertools import product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pairlearn._classes import belief_propagation as membership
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
    found = membership.propagate(counts, np.log(prior), rates=rates).classes
    np.testing.assert_allclose(found, exact / exact.sum(axis=1, keepdims=True), atol=5e-3)
