import numpy as np
import pytest
from sklearn.datasets import load_digits, make_blobs, make_circles
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from pairlearn import Comparisons, InputError, PairClassifier, PairlearnWarning, Similarities
from pairlearn._score.assessment import best_naming_accuracy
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
    np.testing.assert_allclose(classifier.class_shares_, shares, atol=0.04)


def test_two_classes_match_labels_in_error_and_in_probabilities():
    (X, y), (new, truth) = make_linear(2_000, seed=0), make_linear(5_000, seed=1)
    y, truth = np.where(y > 0.8, "rare", "usual"), np.where(truth > 0.8, "rare", "usual")
    model = fit(X, y, 2_000, majority="usual", minority="rare")
    rival = LogisticRegression().fit(X, y)
    error = np.mean(model.predict(new) != truth)
    assert error < 1 - rival.score(new, truth) + 0.01
    assert model.summary_["estimated_error"] == pytest.approx(error, abs=0.025)
    losses = [log_loss(truth, each.predict_proba(new)) for each in (model, rival)]
    assert losses[0] < losses[1] + 0.015
    np.testing.assert_array_equal(model.decision_function(new) > 0, model.predict(new) == "usual")


@pytest.mark.parametrize("model", ["auto", "trees"])
def test_classes_that_leave_a_linear_model_at_chance(model):
    X, y = make_circles(1_500, noise=0.08, factor=0.5, random_state=0)
    predicted = fit(X[:700], y[:700], 700, model=model).predict(X[700:])
    assert best_naming_accuracy(y[700:], predicted) > 0.97


def test_the_answers_win_over_the_largest_clusters():
    X, cluster = make_blobs(800, centers=[[0, 0], [0, 4], [40, 0], [40, 4]], random_state=0)
    assert best_naming_accuracy(cluster % 2, fit(X, cluster % 2, 600).predict(X)) > 0.95


def test_ten_digits_are_all_told_apart():
    X, y = load_digits(return_X_y=True)
    model = fit(X[::2], y[::2], 5_000, model="linear").name_classes(X[:120:2], y[:120:2])
    predicted = model.predict(X[1::2])
    assert predicted.dtype == y.dtype
    assert min(np.mean(predicted[y[1::2] == digit] == digit) for digit in range(10)) > 0.8


def test_mistaken_answers_cost_little():
    X, y = make_blobs(900, centers=[[0, 0], [5, 0], [0, 5]], random_state=0)
    assert best_naming_accuracy(y, fit(X, y, 2_000, noise=0.2).predict(X)) > 0.97


def test_unnamed_classes_go_from_the_largest_down_and_can_be_renamed():
    X, y = make_blobs([60, 300, 150], centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    model = fit(X, y, 800, model="linear")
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
    assert fit(X, y, 300, model="linear", **names).predict([[0, 0], [9, 0]]).tolist() == expected


def test_even_classes_cannot_be_named_by_size():
    X, y = make_blobs(300, centers=[[0, 0], [9, 0]], random_state=0)
    with pytest.warns(PairlearnWarning, match="too even"):
        fit(X, y, 300, model="linear", majority="a", minority="b")


def test_weights_are_copies():
    X, y = make_blobs(200, centers=[[0, 0], [3, 0], [0, 3]], random_state=0)
    pairs = Similarities.simulate(y, 600, random_state=0)
    answers, k = (pairs.first, pairs.second, pairs.same), np.arange(600) % 3
    weighted = Similarities(*answers, n_items=200, weight=k)
    copied = Similarities(*(np.repeat(each, k) for each in answers), n_items=200)
    one, other = (PairClassifier(3, random_state=0).fit(X, each) for each in (weighted, copied))
    np.testing.assert_array_equal(one.predict_proba(X), other.predict_proba(X))
    assert one.score(X, weighted) == pytest.approx(one.score(X, copied))


@pytest.mark.filterwarnings("ignore:No row falls")
@pytest.mark.parametrize("n_classes", [2, 4])
def test_without_signal_it_warns_and_admits_its_error(n_classes):
    X, _ = make_linear(300, seed=0)
    with pytest.warns(PairlearnWarning, match="no better than by chance"):
        model = fit(X, np.arange(300) % n_classes, 1_000)
    assert model.summary_["estimated_error"] > 0.7 * (1 - 1 / n_classes)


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
