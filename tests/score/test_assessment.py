"""Measures of a model against answers."""

from itertools import permutations

import numpy as np
import pytest

from pairlearn import Comparisons, Similarities
from pairlearn._score import assessment
from pairlearn._score.assessment import blind_accuracy


def test_the_theorem_gives_the_class_error_from_pairs_alone(seed):
    rng = np.random.default_rng(seed)
    y = rng.random(2_000) < 0.3
    predicted = y ^ (np.arange(2_000) < 240)
    counts = Similarities.simulate(y, 400_000, random_state=seed)._counts()
    for classes in (predicted, ~predicted):
        assert assessment.two_class_error(counts, classes) == pytest.approx(0.12, abs=0.003)


def test_chance_against_a_hub_is_the_mean_accuracy_of_shuffled_guesses():
    first, second = np.array([0, 2, 0, 4, 0]), np.array([1, 0, 3, 0, 5])
    side, hub_wins = np.where(first == 0, 1, -1), np.array([1, 1, 1, 1, -1])
    pairs, backs_hub = Comparisons(first, second, side * hub_wins > 0, n_items=6), [1, 1, -1, 1, 1]
    expected = np.mean([hub_wins == guesses for guesses in permutations(backs_hub)])
    assert blind_accuracy(pairs, side * backs_hub, np.arange(6) == 0) == pytest.approx(expected)
