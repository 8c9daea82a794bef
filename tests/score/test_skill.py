from itertools import permutations, product

import numpy as np
import pytest

from pairlearn import Comparisons, Similarities
from pairlearn._score.skill import class_skill, order_skill


def test_order_skill_is_standard_over_every_shuffle_within_the_components():
    counts = Comparisons([0, 0, 1, 2, 4, 5], [1, 2, 2, 3, 5, 6], n_items=7, weight=range(1, 7))
    shuffles = product(permutations([0.0, 1, 5, 5]), permutations([2.0, 3, 9]))
    skills = [order_skill(counts._counts(), np.append(*parts)) for parts in shuffles]
    assert (np.mean(skills), np.std(skills)) == pytest.approx((0, 1))


def test_class_skill_tells_the_true_classes_from_unrelated_ones(seed):
    y = np.arange(200) % 2
    counts = Similarities.simulate(y, 600, random_state=seed)._counts()
    unrelated = np.random.default_rng(seed).dirichlet([1, 1], 200)
    assert class_skill(counts, unrelated) < 4 < class_skill(counts, np.eye(2)[y])
