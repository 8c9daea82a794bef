"""Replies to shared prompts, where a good reply is one that keeps to its prompt."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairlearn import Comparisons, PairlearnWarning, PairRegressor, load, save
from pairlearn._data.encoders.prompts import find_prompts
from pairlearn._data.tables.frames import as_table
from pairlearn._score import cross_fit
from pairlearn._score.cross_fit import assign_folds
from pairlearn.model_selection import PairKFold
from tests.media import babble
from tests.reading import read, refusal, write

N_REPLIES = 6


def study(n_prompts, seed):
    """A reply alone says nothing, as every word is as likely on topic as off it."""
    rng = np.random.default_rng(seed)
    words = babble([1] * 2_000, np.random.default_rng(0))
    prompts = np.repeat(rng.choice(words, (n_prompts, 6)), N_REPLIES, axis=0)
    y = rng.integers(7, size=len(prompts))
    replies = [
        [*topic[:k], *rng.choice(words, 12 - k)] for topic, k in zip(prompts, y, strict=True)
    ]
    X = pd.DataFrame({"task": map(" ".join, prompts), "reply": map(" ".join, replies)})
    starts = np.arange(0, len(X), N_REPLIES)
    first, second = ((starts[:, None] + k).ravel() for k in np.triu_indices(N_REPLIES, 1))
    return X, Comparisons(first, second, (np.sign(y[first] - y[second]) + 1) / 2, n_items=len(X))


X, PAIRS = study(30, 0)


@pytest.mark.filterwarnings("ignore:.*groups")
def test_the_prompt_is_used_and_kept_in_one_fold(monkeypatch, tmp_path):
    folds = []
    monkeypatch.setattr(
        cross_fit, "assign_folds", lambda *args: folds.append(assign_folds(*args)) or folds[-1]
    )
    # Links between the prompts make all of the items one connected group.
    ends = np.arange(0, len(X), N_REPLIES)
    links = Comparisons(ends[1:], ends[:-1], np.full(29, 0.5), n_items=len(X))
    model = PairRegressor(model="linear", random_state=0)
    model.fit(X, Comparisons.concatenate([PAIRS, links]))
    assert folds
    assert all(np.ptp(fold.reshape(-1, N_REPLIES), axis=1).max() == 0 for fold in folds)
    new, pairs = study(40, 1)
    assert model.score(new, pairs) > 0.9
    save(model, tmp_path / "m")
    np.testing.assert_array_equal(load(tmp_path / "m").predict(new), model.predict(new))
    with pytest.warns(PairlearnWarning, match="column 'task': every cell is empty"):
        assert model.score(new[["reply"]], pairs) < 0.65


def test_cross_validation_holds_whole_prompts_out():
    X, pairs = study(6, 0)  # So few that their groups alone would be split
    for train, test in PairKFold(5).split(X, pairs):
        assert len(test)
        assert not set(X["task"][train]) & set(X["task"][test])


@given(st.integers(2, 5), st.lists(st.integers(1, 30), min_size=2, max_size=12), st.integers(0, 99))
def test_no_prompt_leaves_a_fold_empty(n_folds, sizes, seed):
    codes = np.repeat(np.arange(len(sizes)), np.array(sizes) + 3)
    counts = Comparisons.simulate(np.arange(len(codes)), 9 * len(codes), random_state=0)._counts()
    fold = assign_folds(counts, n_folds, np.random.default_rng(seed), [codes])
    assert set(fold) == set(range(n_folds))


def test_text_that_the_sides_do_not_share_is_no_prompt():
    def prompts_of(X):
        return find_prompts(as_table(X, "X"), PAIRS.first, PAIRS.second).columns

    assert prompts_of(X) == ("task",)
    assert not prompts_of(X.assign(task=np.random.default_rng(0).permutation(X["task"])))
    assert not prompts_of(X.assign(task="the same for all of them"))
    assert not prompts_of(X.assign(reply=np.arange(len(X))))


def test_a_prompt_in_the_row_of_an_answer_is_a_feature_but_a_reason_is_not(fruit):
    sides = {"chosen": X["reply"][PAIRS.first].array, "rejected": X["reply"][PAIRS.second].array}
    task = X["task"][PAIRS.first].array
    write("pairs.csv", {"prompt": task, "reason": task[::-1], **sides})
    features = read("pairs.csv").items.features
    assert (features.n_rows, features.width) == (len(X), 2)
    assert sorted(features.columns["prompt"]) == sorted(X["task"])
    assert "reason" in read("pairs.csv --column prompt=reason").items.features.columns
    write("ids.csv", {"winner": ["Fig"], "loser": ["Apple"], "task": ["Which is sweeter?"]})
    for items in ("items.csv", ""):
        refusal(f"{items} ids.csv --column prompt=task", "column of the items")
