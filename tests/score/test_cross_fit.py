import numpy as np
import pytest
from scipy.special import ndtr

from pairlearn import Similarities
from pairlearn._classes.similarity_task import SimilarityTask, reordering
from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._score import assessment
from pairlearn._score.comparison_task import ComparisonTask
from pairlearn._score.cross_fit import CrossFit
from pairlearn._score.losses import probabilities
from tests.synthetic import make_counts


def test_an_item_is_scored_by_a_member_that_saw_none_of_its_pairs():
    cross = CrossFit(SimilarityTask(2), make_counts(100, 500, seed=0), np.random.default_rng(0), 5)
    pairs_seen = [each.per_item(each.weight, each.weight)[:, None] for each in cross.training]
    assert not cross.held_out(pairs_seen).any()
    assert all(seen.any() for seen in pairs_seen)
    assert len(cross.training[-1].first) == len(cross.counts.first)


def test_the_ranking_blend_finds_the_true_factors():
    rng = np.random.default_rng(0)
    a, b, c = rng.standard_normal((3, 500, 1))
    drawn = make_counts(500, 20_000, seed=0)
    true = (3 * a + 0.5 * b - c * 0)[:, 0]
    wins = ndtr((true[drawn.first] - true[drawn.second]) / np.sqrt(2))
    counts = PairCounts(drawn.first, drawn.second, wins, 1 - wins, 500)
    factors = ComparisonTask().calibrate(counts, [a, b / 100, c, 0 * c]).factors
    np.testing.assert_allclose(factors, [3, 50, 0, 0], rtol=0.01, atol=0.01)
    assert ComparisonTask().calibrate(counts, [-a]).factors == 0


@pytest.mark.parametrize("noise", [0, 0.15])
def test_the_judges_rates_are_learned(noise):
    y = np.arange(600) % 3
    counts = Similarities.simulate(y, 8_000, noise=noise, random_state=0)._counts()
    rates = SimilarityTask(3).calibrate(counts, [8 * np.eye(3)[y]]).rates
    np.testing.assert_allclose(rates, [noise, 1 - noise], atol=0.02)


@pytest.mark.parametrize("order", [[0, 1], [1, 0], [2, 0, 1], [1, 3, 2, 0]])
def test_classes_are_reordered_and_aligned_back(order):
    order = np.array(order)
    scores = np.random.default_rng(0).normal(1, 3, (200, 1 if len(order) == 2 else len(order)))
    moved = scores @ reordering(order)
    np.testing.assert_allclose(probabilities(moved), probabilities(scores)[:, order])
    np.testing.assert_allclose(moved @ SimilarityTask(len(order)).alignment(moved, scores), scores)


def test_the_theorem_gives_the_class_error_from_pairs_alone():
    rng = np.random.default_rng(0)
    y = rng.random(2_000) < 0.3
    predicted = y ^ (np.arange(2_000) < 240)
    counts = Similarities.simulate(y, 100_000, random_state=0)._counts()
    for classes in (predicted, ~predicted):
        assert assessment.two_class_error(counts, classes) == pytest.approx(0.12, abs=0.003)
