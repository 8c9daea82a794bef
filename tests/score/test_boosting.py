"""Trees, and the search for their rounds."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from pairlearn import Comparisons, PairRegressor
from pairlearn._score.boosting import Bins, Grower, RoundSearch
from pairlearn._score.losses import LabelLoss
from pairlearn._score.probit import ProbitLoss
from tests.score.cases import curved, grown, numeric, with_categories, words
from tests.synthetic import make_counts


@pytest.mark.parametrize("n_classes", [2, 3])
def test_saved_trees_give_the_scores_that_were_judged(n_classes, capfd):
    _, features = numeric(300, 3)
    labels = np.digitize(np.abs(features[:, 0]), [0.5, 1.0][: n_classes - 1])
    loss = LabelLoss(np.eye(n_classes)[labels])
    start = np.full((300, 1 if n_classes == 2 else 3), 0.3)
    grower = Grower(Bins(features, [], seed=0), start, 400)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(grower.grow, loss, 30).result()
    trees = grower.trees(grower.rounds)
    np.testing.assert_allclose(start + trees(features), grower.scores, atol=1e-9)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(trees))(features), trees(features))
    assert loss.value(grower.scores) < 0.3 * loss.value(start)
    assert "feature_infos=none none none\n" in trees.text
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("n_outputs", [1, 3])
def test_many_rows_in_many_threads_get_what_lightgbm_gives_each(n_outputs):
    _, features = numeric(300, 3)
    loss = LabelLoss(np.random.default_rng(0).random((300, max(n_outputs, 2))))
    grower = Grower(Bins(features, [], seed=0), np.zeros((300, n_outputs)), 400)
    grower.grow(loss, 300 // n_outputs)
    trees = grower.trees(grower.rounds)
    expected = trees.booster.predict(features, raw_score=True).reshape(300, -1)
    with ThreadPoolExecutor(4) as pool:
        for scores in pool.map(trees, [features] * 40):
            np.testing.assert_allclose(scores, expected, atol=1e-12)
    assert len(trees._small_boosters) > 2


def test_trees_on_some_columns_of_a_sparse_matrix_predict_from_all():
    features = words(0)
    grower = Grower(Bins(features, [], seed=0, sparse_columns=20), np.zeros((200, 1)), 600)
    grower.grow(ProbitLoss(make_counts(200, 600, seed=0)), 8)
    assert grower.scores.std() > 0.05
    np.testing.assert_allclose(grower.trees(grower.rounds)(features), grower.scores, atol=1e-9)


def test_few_rows_split_on_a_category(seed):
    X = with_categories(300, 6, np.random.default_rng(seed))
    y = X[:, 0] % 2 - 0.5
    assert np.corrcoef(grown(X[:150], y[:150], False, seed)(X[150:])[:, 0], y[150:])[0, 1] > 0.9


@pytest.mark.filterwarnings("ignore:.*by chance")
@pytest.mark.parametrize(("n_folds", "refits_linear"), [(2, True), (5, False), (8, False)])
def test_the_averaged_trees_give_the_scores_that_were_judged(
    n_folds, refits_linear, seed, monkeypatch
):
    searches, run = [], RoundSearch.run

    def noted(search):
        if refits_linear:
            search = replace(search, fewest_for_refit=0, answers_a_coefficient=0)
        searches.append((search.search.designs, run(search)))
        return searches[-1][1]

    monkeypatch.setattr(RoundSearch, "run", noted)
    X, y = curved(150, seed)
    pairs = Comparisons.simulate(y, 400, random_state=seed)
    PairRegressor(y, model="trees", n_folds=n_folds, random_state=seed).fit(X, pairs)
    designs, trees = searches[0]
    np.testing.assert_allclose(trees.score(designs.features), trees.fold_scores[-1], atol=1e-4)
