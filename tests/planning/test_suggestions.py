from copy import deepcopy
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from pairlearn import (
    Comparisons,
    InputError,
    PairClassifier,
    PairlearnWarning,
    PairRegressor,
    RiskApproximationRegressor,
    Similarities,
    suggest,
)
from pairlearn._planning.targeting import Likeness, Order, Uncertainty
from pairlearn._score.losses import probabilities
from pairlearn._score.same_class import Rates
from tests.synthetic import make_linear


@pytest.fixture(scope="module")
def people(seed):
    return make_linear(400, seed, noise=0.2)


@pytest.fixture(scope="module")
def regressor(people, seed):
    X, y = people
    pairs = Comparisons.simulate(y, 2_000, random_state=seed)
    return PairRegressor(y, model="linear", random_state=seed).fit(X, pairs)


@pytest.fixture(scope="module")
def blobs(seed):
    """Three classes that a linear model tells apart, and such a model."""
    y = np.arange(150) % 3
    X = 3 * np.eye(3)[y] + np.random.default_rng(seed).normal(size=(150, 3))
    pairs = Similarities.simulate(y, 600, random_state=seed)
    return (
        X,
        y,
        PairClassifier(3, model="linear", random_state=seed).fit(X, pairs).name_classes(X, y),
    )


def unordered(*parts):
    return [frozenset(pair) for each in parts for pair in zip(each.first, each.second, strict=True)]


def appearances(n_items, *parts):
    return np.bincount([item for pair in set(unordered(*parts)) for item in pair], None, n_items)


@pytest.mark.filterwarnings("ignore:Only .* pairs are suggested")
@given(st.integers(3, 14), st.integers(1, 100), st.none() | st.integers(2, 9), st.integers(0, 99))
def test_no_pair_is_repeated_no_cap_passed_and_none_left_unused(n_items, n_pairs, cap, seed):
    asked = suggest(n_items, n_items // 2, random_state=seed)
    new = suggest(n_items, n_pairs, asked=asked, max_appearances=cap, random_state=seed)
    taken, times = unordered(asked, new), appearances(n_items, asked, new)
    assert len(set(taken)) == len(taken)
    assert {len(pair) for pair in taken} == {2}
    assert times.max() <= (cap or n_items)
    left = {frozenset(pair) for pair in combinations(np.flatnonzero(times < (cap or 99)), 2)}
    assert new.n_pairs == n_pairs or (new.n_pairs < n_pairs and left <= set(taken))


@pytest.mark.parametrize("n_pairs", [30, 101, 450])
def test_a_first_design_is_even_connected_and_shuffled(n_pairs):
    found = suggest(101, n_pairs, random_state=0)
    assert np.ptp(appearances(101, found)) <= 2
    assert not found.targeted.any()
    links = sparse.coo_array((np.ones(n_pairs), (found.first, found.second)), (101, 101))
    assert connected_components(links, directed=False)[0] == max(101 - n_pairs, 1)
    assert 0.3 < np.mean(found.first < found.second) < 0.7


def test_the_same_seed_asks_about_other_rows_in_the_next_round():
    one = suggest(10**9, 500, random_state=0)
    other = suggest(10**9, 500, asked=one, random_state=0)
    assert len({item for pair in unordered(one, other) for item in pair}) == 2_000
    assert unordered(one) == unordered(suggest(10**9, 500, random_state=0))


def test_a_model_asks_about_close_pairs_within_the_rules(regressor, people):
    X, y = people
    asked = Comparisons.simulate(y, 200, random_state=0)
    found = suggest(X, 300, model=regressor, asked=asked, max_appearances=3, random_state=0)
    assert (found.n_pairs, found.targeted.sum()) == (300, 225)
    assert len(set(unordered(found)) - set(unordered(asked))) == 300
    assert appearances(400, asked, found)[np.append(found.first, found.second)].max() == 3
    lead = np.subtract(*regressor.decision_function(X)[[found.first, found.second],])
    assert np.abs(lead[found.targeted]).mean() < np.abs(lead[~found.targeted]).mean() / 2
    assert 0.1 < np.mean(~found.targeted[:100]) < 0.4


def test_a_classifier_asks_about_its_doubts_and_names_rows_to_label(blobs, seed):
    X, y, classifier = blobs
    found = suggest(X, 200, model=classifier, random_state=seed)
    sure = classifier.predict_proba(X).max(axis=1)[[found.first, found.second],].min(axis=0)
    assert sure[found.targeted].mean() < sure[~found.targeted].mean()
    rows = np.concatenate(list(found.to_label.values()))
    assert classifier.predict(X)[rows].tolist() == np.repeat(list(found.to_label), 3).tolist()
    renamed = deepcopy(classifier).name_classes(X[rows], y[rows])
    assert (renamed.predict(X) == classifier.predict(X)).all()
    answers = found.answered([None] * 50 + [True] * 150, judge=["a"] * 200)
    assert isinstance(answers, Similarities)
    assert answers.first.tolist() == found.first[50:].tolist()
    assert answers.targeted.tolist() == found.targeted[50:].tolist()


def test_a_gain_is_the_fall_in_the_predictions_variance():
    rng = np.random.default_rng(0)
    basis, stakes, (first, second) = (
        rng.normal(size=(9, 4)),
        rng.random(9),
        np.arange(8).reshape(2, 4),
    )
    uncertainty = Uncertainty(Order(np.zeros(9), np.ones(9), 0.0, 0.0), basis, stakes)
    uncertainty.learn(first[:3], second[:3], np.full(3, 0.3))

    def variance(n_pairs):
        rows = (basis[first] - basis[second])[:n_pairs]
        covariance = np.linalg.inv(np.eye(4) + 0.3 * rows.T @ rows)
        return np.average(np.diag(basis @ covariance @ basis.T), weights=stakes)

    gain = uncertainty.gains(first[3:], second[3:], np.array([0.3]))
    assert gain == pytest.approx(variance(3) - variance(4))


def test_the_information_of_an_answer_about_likeness_is_fishers():
    scores, rates, ends = np.array([[0.4], [-1.5]]), Rates(0.1, 0.8), np.array([[0], [1]])

    def same(step):
        return rates.chance_of_same(np.dot(*probabilities(np.add(scores, [[step], [0]]))))

    fisher = ((same(1e-5) - same(-1e-5)) / 2e-5) ** 2 / (same(0) * (1 - same(0)))
    assert Likeness(probabilities(scores), rates).information(*ends) == pytest.approx(fisher)


def test_what_cannot_be_done_is_said(regressor, people):
    X, y = people
    with pytest.warns(PairlearnWarning, match="Only 6 of the 9 pairs"):
        everything = suggest(4, 9)
    published = RiskApproximationRegressor(y).fit(X, Comparisons.simulate(y, 99, random_state=0))
    for arguments, message in (
        ({"X": 4, "asked": everything}, "every pair has been asked"),
        ({"asked": everything}, "400 rows, but the asked pairs are about 4"),
        ({"asked": y}, "not ndarray"),
        ({"model": published}, "default method"),
        ({"model": regressor, "question": "same"}, "one question"),
        ({"random_share": 2}, "random_share"),
        ({"X": X[:1]}, "a pair needs two"),
    ):
        with pytest.raises(InputError, match=message):
            suggest(**{"X": X, "n_pairs": 5} | arguments)
    with pytest.raises(InputError, match="needs 6"):
        everything.answered([1, 0])


def test_a_fit_warns_when_it_has_no_random_pairs_to_judge_itself_on():
    X, y = make_linear(100, 0)
    pairs = Similarities.simulate(y > 0, 300, random_state=0)
    pairs = Similarities(pairs.first, pairs.second, pairs.same, n_items=100, targeted=[1] * 300)
    with pytest.warns(PairlearnWarning, match="chosen by a model"):
        PairClassifier(model="linear", random_state=0).fit(X, pairs)


def test_a_huge_number_is_refused_unless_there_are_few_pairs_to_give():
    with pytest.raises(InputError, match="past the limit of 5,000,000"):
        suggest(100_000, 10**12)
    for n_items, cap, n_pairs in ((30, None, 435), (10_000, 1, 5_000)):
        with pytest.warns(PairlearnWarning, match=f"Only {n_pairs:,} of the 1,000,000,000,000"):
            assert suggest(n_items, 10**12, max_appearances=cap).n_pairs == n_pairs


def test_with_no_features_the_answers_direct_the_next_ones(seed):
    y = np.random.default_rng(seed).standard_normal(80)
    pairs = Comparisons.simulate(y, 400, random_state=seed)
    model = PairRegressor(random_state=seed).fit(None, pairs)
    found = suggest(80, 120, model=model, asked=pairs, random_state=seed)
    gaps = np.abs(y[found.first] - y[found.second])
    assert gaps[found.targeted].mean() < gaps[~found.targeted].mean()
    with pytest.raises(InputError, match="no features"):
        suggest(80, 10, model=model)


def test_the_rows_for_a_check_are_spread_evenly_over_the_predictions(regressor, people, seed):
    X, _ = people
    drawn = suggest(X, 0, model=regressor, n_labels=40, random_state=seed).to_check
    ranks = np.argsort(np.argsort(regressor.predict(X)))[drawn]
    assert (np.sort(ranks // 10) == np.arange(40)).all()
    with pytest.warns(PairlearnWarning, match="only 9 rows"):
        assert sorted(suggest(9, 0, n_labels=40).to_check) == list(range(9))
