from itertools import permutations, product

import numpy as np
import pytest

from pairlearn import Comparisons, Similarities
from pairlearn._diagnostics.chance import chance_of_luck
from pairlearn._score.assessment import blind_accuracy
from pairlearn._score.design import Design
from pairlearn._score.skill import class_skill, order_skill
from tests.designs import DESIGNS, answer, draw


def test_order_skill_is_standard_over_every_shuffle_within_the_groups():
    counts = Comparisons([0, 0, 1, 2, 4, 5], [1, 2, 2, 3, 5, 6], n_items=7, weight=range(1, 7))
    shuffles = product(permutations([0.0, 1, 5, 5]), permutations([2.0, 3, 9]))
    found = [order_skill(counts._counts(), np.append(*each)) for each in shuffles]
    assert (np.mean(found), np.std(found)) == pytest.approx((0, 1))


@pytest.mark.parametrize("design", DESIGNS)
def test_class_skill_of_unrelated_probabilities_is_no_wider_than_standard(design):
    found = []
    for rng in map(np.random.default_rng, range(150)):
        ends = DESIGNS[design](rng)
        y = rng.standard_normal(ends.max() + 1) + 0.5
        counts = answer(Similarities, y, ends, rng)._counts()
        found.append(class_skill(counts, rng.dirichlet([1, 1], len(y))))
    assert np.mean(found) < 0.25
    assert 0.6 < np.std(found) < 1.2


@pytest.mark.parametrize("kind", [Comparisons, Similarities])
def test_shuffling_gives_even_chances_to_unrelated_features(kind):
    found = []
    for rng in map(np.random.default_rng, range(200)):
        X, y = rng.standard_normal((15, 2)), rng.standard_normal(15)
        counts = answer(kind, y, draw(15, 60, rng), rng)._counts()
        design = Design(X, X.var(axis=0), (), X.mean(axis=0), np.ones(2), None)
        found.append(chance_of_luck(counts, [design], kind is Comparisons))
    np.testing.assert_allclose(np.quantile(found, [0.1, 0.5, 0.9]), [0.1, 0.5, 0.9], atol=0.1)


def test_chance_against_a_hub_is_the_mean_accuracy_of_shuffled_guesses():
    first, second = np.array([0, 2, 0, 4, 0]), np.array([1, 0, 3, 0, 5])
    side, hub_wins = np.where(first == 0, 1, -1), np.array([1, 1, 1, 1, -1])
    pairs, backs_hub = Comparisons(first, second, side * hub_wins > 0, n_items=6), [1, 1, -1, 1, 1]
    expected = np.mean([hub_wins == each for each in permutations(backs_hub)])
    assert blind_accuracy(pairs, side * backs_hub, np.arange(6) == 0) == pytest.approx(expected)
