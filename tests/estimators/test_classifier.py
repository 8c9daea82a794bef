import numpy as np
import pytest
from sklearn.datasets import make_blobs

from pairlearn import Comparisons, InputError, PairClassifier, PairlearnWarning, Similarities
from tests.synthetic import bands, make_linear


def fit(X, y, n_pairs, noise=0.0, **settings):
    pairs = Similarities.simulate(y, n_pairs, noise=noise, random_state=0)
    return PairClassifier(len(set(y)), random_state=0, **settings).fit(X, pairs)


def test_three_named_classes_on_a_mixed_table(classifier, people, newcomers):
    X, truth = newcomers[0], bands(newcomers[1])
    p, predicted = classifier.predict_proba(X), classifier.predict(X)
    assert classifier.classes_.tolist() == ["low", "middle", "top"]
    np.testing.assert_array_equal(predicted, classifier.classes_[p.argmax(axis=1)])
    np.testing.assert_allclose(p.sum(axis=1), 1)
    error = np.mean(predicted != truth)
    assert error < 0.22
    assert classifier.summary_["estimated_error"] == pytest.approx(error, abs=0.04)
    shares = [np.mean(bands(people[1]) == name) for name in classifier.classes_]
    assert classifier.class_shares_ == pytest.approx(classifier.predict_proba(people[0]).mean(0))
    np.testing.assert_allclose(classifier.class_shares_, shares, atol=0.05)


def test_two_classes_have_one_score_whose_sign_is_the_class(seed):
    X, y = make_linear(400, seed)
    y = np.where(y > 0.8, "rare", "usual")
    model = fit(X, y, 1_000, model="linear", n_folds=2, majority="usual", minority="rare")
    assert np.mean(model.predict(X) == y) > 0.8
    np.testing.assert_array_equal(model.decision_function(X) > 0, model.predict(X) == "usual")


def test_unnamed_classes_go_from_the_largest_down_and_can_be_renamed():
    X, y = make_blobs([60, 300, 150], centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    model = fit(X, y, 800, model="linear", n_folds=2)
    np.testing.assert_array_equal(model.predict(X), np.array([2, 0, 1])[y])
    for names in (np.array(["z", "a", "m"]), np.array([7, 9, 8])):
        assert model.name_classes(X[:40], names[y[:40]]) is model
        np.testing.assert_array_equal(model.predict(X), names[y])


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ({"majority": "z", "minority": "a"}, ["z", "a"]),
        ({"minority": "fraud"}, ["other", "fraud"]),
        ({"majority": 1}, [1, 0]),
    ],
)
def test_majority_and_minority_name_two_classes(names, expected):
    X, y = make_blobs([200, 60], centers=[[0, 0], [9, 0]], random_state=0)
    model = fit(X, y, 300, model="linear", n_folds=0, penalty=0.1, **names)
    assert model.predict([[0, 0], [9, 0]]).tolist() == expected


def test_even_classes_cannot_be_named_by_size():
    X, y = make_blobs(300, centers=[[0, 0], [9, 0]], random_state=0)
    with pytest.warns(PairlearnWarning, match="too even"):
        fit(X, y, 300, model="linear", n_folds=2, majority="a", minority="b")


def test_weights_are_copies():
    X, y = make_blobs(200, centers=[[0, 0], [3, 0], [0, 3]], random_state=0)
    pairs = Similarities.simulate(y, 600, random_state=0)
    answers, k = (pairs.first, pairs.second, pairs.same), np.arange(600) % 3
    weighted = Similarities(*answers, n_items=200, weight=k)
    copied = Similarities(*(np.repeat(each, k) for each in answers), n_items=200)
    one, other = (
        PairClassifier(3, model="linear", n_folds=2, random_state=0).fit(X, each)
        for each in (weighted, copied)
    )
    np.testing.assert_array_equal(one.predict_proba(X), other.predict_proba(X))
    assert one.score(X, weighted) == pytest.approx(one.score(X, copied))


@pytest.mark.filterwarnings("ignore:No row falls")
def test_without_signal_it_warns(seed):
    # Each row has a twin in the other class, so no score can beat chance.
    X = np.tile(make_linear(100, seed)[0], (2, 1))
    with pytest.warns(PairlearnWarning, match="no better than by chance"):
        fit(X, np.arange(200) < 100, 600, model="linear", n_folds=2)


def test_two_pairs_fit_with_a_warning():
    with pytest.warns(PairlearnWarning):
        model = PairClassifier(3).fit(np.eye(4), Similarities([0, 2], [1, 3], [1, 0], n_items=4))
    np.testing.assert_allclose(model.predict_proba(np.eye(4)).sum(axis=1), 1)


def answers(*same):
    return Similarities([0, 1], [1, 2], same, n_items=4)


@pytest.mark.parametrize(
    ("pairs", "settings", "message"),
    [
        ([0, 1, 0, 1], {}, "Similarities.simulate"),
        (Comparisons([0], [1], n_items=4), {}, "takes Similarities, not Comparisons"),
        (answers(1, 1), {}, 'Every answer is "same"'),
        (answers(0, 0), {}, 'Every answer is "different"'),
        (answers(0.5, 0.5), {}, "Every answer is a tie"),
        (answers(1, 0), {"n_classes": 1}, "n_classes must be a whole number, 2 or more"),
        (answers(1, 0), {"n_classes": 4}, "only 3 items are in a pair"),
        (answers(1, 0), {"n_classes": 3, "majority": "a"}, "name two classes"),
        (answers(1, 0), {"majority": "a", "minority": "a"}, "both 'a'"),
    ],
)
def test_bad_fits_are_refused(pairs, settings, message):
    with pytest.raises(InputError, match=message):
        PairClassifier(**settings).fit(np.eye(4), pairs)
