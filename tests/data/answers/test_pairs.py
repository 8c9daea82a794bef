import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr

from pairlearn import Comparisons, InputError, Similarities


@pytest.mark.parametrize("kind", [Comparisons, Similarities])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"first": [0, -1]}, r"first\[1\] is -1.*0 to 3"),
        ({"second": [4, 2]}, r"second\[0\] is 4.*0 to 3"),
        ({"first": [0, 0.5]}, r"first\[1\] is 0.5.*whole number"),
        ({"first": [0, np.nan]}, r"first\[1\] is nan"),
        ({"first": ["0", "1"]}, "from_frame"),
        ({"first": [True, False]}, "row positions"),
        ({"second": [1, 1]}, "Pair 1 sets row 1 against itself"),
        ({"second": [1]}, "second has 1 entries, but it needs 2"),
        ({"first": [], "second": [], "answer": []}, "no pair"),
        ({"answer": [1, -1]}, r"\[1\] is -1.*share"),
        ({"answer": [np.nan, 1]}, r"\[0\] is nan"),
        ({"answer": ["yes", "no"]}, "numbers only"),
        ({"weight": [1, -2]}, r"weight\[1\] is -2"),
        ({"weight": [np.inf, 1]}, r"weight\[0\] is inf"),
        ({"judge": ["a"]}, "judge has 1 entries"),
        ({"n_items": 4.0}, "n_items must be a whole number"),
    ],
)
def test_bad_pairs_are_refused_with_their_place(kind, change, message):
    given = {"first": [0, 1], "second": [1, 2], "answer": [1, 0], "n_items": 4} | change
    positional = [given.pop(name) for name in ("first", "second", "answer")]
    with pytest.raises(InputError, match=message):
        kind(*positional, **given)


def test_the_first_wins_by_default_and_booleans_are_answers():
    assert Comparisons([0, 2], [1, 0], n_items=3).outcome.tolist() == [1, 1]
    assert Similarities([0, 2], [1, 0], [True, False], n_items=3).same.tolist() == [1, 0]


def test_pairs_are_read_only_and_own_their_data():
    first = np.array([0, 1])
    pairs = Comparisons(first, [1, 2], n_items=3)
    first[0] = 2
    assert pairs.first.tolist() == [0, 1]
    for array in (pairs.first, pairs.second, pairs.outcome, pairs.weight):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    with pytest.raises(AttributeError):
        pairs.n_items = 5


@given(st.lists(st.integers(0, 11), unique=True))
def test_indexing_keeps_the_pairs_inside_and_renumbers_them(rows):
    drawn = Comparisons.simulate(np.arange(12), 40, random_state=0)
    answers = drawn.first, drawn.second, drawn.outcome, np.arange(40), [f"j{k}" for k in range(40)]
    pairs = Comparisons(*answers[:3], n_items=12, weight=answers[3], judge=answers[4])
    expected = [
        (rows.index(a), rows.index(b), *rest)
        for a, b, *rest in zip(*answers, strict=True)
        if a in rows and b in rows
    ]
    for part in (pairs[rows], pairs[np.array(rows, dtype=int), ...]):
        found = zip(part.first, part.second, part.outcome, part.weight, part.judge, strict=True)
        assert list(found) == expected
        assert (len(part), part.shape, part.n_pairs) == (len(rows), (len(rows),), len(expected))


def test_masks_and_slices_index_but_repeats_and_scalars_do_not():
    pairs = Comparisons([0, 2], [1, 3], n_items=4)
    assert pairs[2:].first.tolist() == pairs[np.arange(4) > 1].first.tolist() == [0]
    with pytest.raises(InputError, match="repeated rows"):
        pairs[[0, 0, 1]]
    with pytest.raises(TypeError, match="list of rows"):
        pairs[0]


def test_a_tally_merges_repeats_whichever_side_they_are_on():
    pairs = Comparisons([0, 1, 1, 2], [1, 0, 0, 0], [1, 1, 0.5, 1], n_items=3, weight=[2, 3, 1, 0])
    found = pairs._counts()
    assert [*found.first, *found.second, *found.yes, *found.no] == [0, 1, 2.5, 3.5]
    found = Similarities([0, 1], [1, 0], [1, 1], n_items=2)._counts()
    assert [*found.yes, *found.no] == [2, 0]


def test_simulated_pairs_are_uniform_and_true(seed):
    y = np.array([3, 1, 1, 7])
    pairs = Comparisons.simulate(y, 240_000, random_state=seed)
    counts = np.bincount(4 * pairs.first + pairs.second, minlength=16).reshape(4, 4)
    np.testing.assert_allclose(counts, 20_000 * (1 - np.eye(4)), rtol=0.08)
    np.testing.assert_array_equal(
        pairs.outcome, (1 + np.sign(y[pairs.first] - y[pairs.second])) / 2
    )


def test_comparison_noise_is_in_standard_deviations_of_y(seed):
    pairs = Comparisons.simulate([0, 1_000], 40_000, noise=2.0, random_state=seed)
    # The two values lie two standard deviations apart.
    assert np.mean(pairs.outcome == pairs.first) == pytest.approx(ndtr(1), abs=0.01)


@pytest.mark.parametrize("noise", [0, 0.2])
def test_similarity_noise_is_the_share_flipped(noise, seed):
    y = np.array(["a", "b", "c"] * 10)
    pairs = Similarities.simulate(y, 80_000, noise=noise, random_state=seed)
    flipped = pairs.same != (y[pairs.first] == y[pairs.second])
    assert flipped.mean() == pytest.approx(noise, rel=0.05)


@pytest.mark.parametrize("kind", [Comparisons, Similarities])
def test_simulate_refuses_missing_values_and_bad_settings(kind):
    for y, n_pairs, noise in [([1, np.nan], 5, 0), ([1], 5, 0), ([1, 2], 0, 0), ([1, 2], 5, -1)]:
        with pytest.raises(InputError):
            kind.simulate(y, n_pairs, noise=noise)
