from contextlib import nullcontext
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairlearn import InputError, PairlearnWarning, PairRegressor, suggest
from pairlearn._planning import suggestions as planning


def unordered(*parts):
    return [frozenset(pair) for each in parts for pair in zip(each.first, each.second, strict=True)]


@pytest.mark.filterwarnings("ignore:Only .* pairs are suggested", "ignore:.*a group of its own")
@given(
    st.lists(st.integers(0, 3), min_size=3, max_size=14),
    st.integers(1, 60),
    st.none() | st.integers(2, 9),
    st.integers(0, 99),
)
def test_pairs_stay_within_groups_and_none_is_left_unused(groups, n_pairs, cap, seed):
    groups = np.array([*groups, *[groups[0]] * 3])
    n = len(groups)
    asked = suggest(n, 2, random_state=seed)  # These may cross between groups.
    found = suggest(n, n_pairs, asked=asked, within=groups, max_appearances=cap, random_state=seed)
    assert (groups[found.first] == groups[found.second]).all()
    taken = unordered(asked, found)
    assert len(set(taken)) == len(taken)
    times = np.bincount([item for pair in taken for item in pair], None, n)
    assert times.max() <= (cap or n)
    free = [
        (i, j)
        for i, j in combinations(range(n), 2)
        if groups[i] == groups[j] and {i, j} not in taken and times[[i, j]].max() < (cap or n)
    ]
    assert found.n_pairs == n_pairs or not free


def test_a_short_round_is_spread_over_the_groups_and_their_items():
    groups = np.arange(400) // 4
    found = suggest(400, 200, within=groups, random_state=0)
    assert set(np.append(found.first, found.second)) == set(range(400))
    assert len(set(groups[suggest(400, 50, within=groups, random_state=0).first])) > 25


def test_a_model_chooses_close_pairs_within_groups(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.normal(size=600), "prompt": np.arange(600) % 20})
    y = X["x"].to_numpy()
    asked = suggest(X, 300, within="prompt", random_state=0)
    pairs = asked.answered(y[asked.first] > y[asked.second])
    with pytest.warns(PairlearnWarning):
        model = PairRegressor(model="linear", random_state=0).fit(X, pairs)
    found = suggest(X, 200, model=model, asked=pairs, within="prompt", random_state=0)
    assert (found.first % 20 == found.second % 20).all()
    assert (found.n_links, found.targeted.sum()) == (0, 150)
    gaps = np.abs(y[found.first] - y[found.second])
    assert gaps[found.targeted].mean() < gaps[~found.targeted].mean() / 2


def test_small_groups_of_a_large_table_still_have_pairs(monkeypatch):
    monkeypatch.setattr(planning, "_FEWEST_ROWS", 20)
    found = suggest(20_000, 100, within=np.arange(20_000) // 2, random_state=0)
    assert found.n_pairs == 100
    assert (found.first // 2 == found.second // 2).all()


@pytest.mark.parametrize(
    ("within", "message"),
    [
        ("topic", "no column 'topic'"),
        ("x", "No two rows"),
        ("gap", "row position 2, column 'gap': the value is missing"),
        ([1, 1], "has 2 entries, but it needs 4"),
    ],
)
def test_groups_that_cant_be_used_are_refused(within, message):
    X = pd.DataFrame({"x": [1, 2, 3, 4], "gap": ["a", "a", None, "b"]})
    with pytest.raises(InputError, match=message):
        suggest(X, 1, within=within)


def test_a_row_alone_in_its_group_is_named():
    with pytest.warns(PairlearnWarning, match="1 row with a group of its own, such as 'b'"):
        assert suggest(3, 1, within=["a", "b", "a"]).n_pairs == 1


@pytest.mark.parametrize(("column", "stays"), [("prompt_id", True), ("school", False)])
def test_asked_pairs_that_stay_within_prompts_are_not_linked_but_others_are(column, stays, seed):
    X = pd.DataFrame({"x": np.arange(60.0), column: np.arange(60) // 20})
    asked = suggest(X, 200, within=column, random_state=seed)
    with (
        pytest.warns(PairlearnWarning, match="share their 'prompt_id'") if stays else nullcontext()
    ):
        found = suggest(X, 30, asked=asked, random_state=seed)
    n_across = np.sum(found.first // 20 != found.second // 20)
    assert found.n_links == n_across == (0 if stays else 30)


def test_a_few_pairs_that_share_their_prompt_by_luck_bind_no_others():
    X = pd.DataFrame({"prompt": np.arange(60) // 30})
    found = suggest(X, 60, asked=suggest(X, 3, within="prompt"), random_state=0)
    assert (found.first // 30 != found.second // 30).any()
