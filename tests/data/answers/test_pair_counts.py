import numpy as np
import pytest

from pairlearn._data.answers.pair_counts import PairCounts


def merged(outcome, weight, covariates=None):
    """Two answers about the rows 0 and 1, and one each about two other pairs."""
    ends = np.array([[0, 0, 1, 2], [1, 1, 2, 3]])
    return PairCounts.merge(*ends, np.array(outcome, float), np.array(weight, float), 4, covariates)


@pytest.mark.parametrize(
    ("outcome", "weight", "n_answers", "ties"),
    [
        pytest.param([1, 0, 1, 1], [3, 2, 4, 1], [5, 4, 1], None, id="votes"),
        pytest.param([1, 1, 0.5, 1], [1, 1, 6, 1], [2, 6, 1], None, id="a split vote"),
        pytest.param([1, 1, 0, 1], [400, 400, 400, 200], [2, 1, 0.5], None, id="whole survey"),
        pytest.param([1, 0, 1, 1], [0.1, 0.1, 0.1, 0.3], [2, 1, 3], None, id="other survey"),
        pytest.param([1, 0.5, 0.5, 0], [1, 1, 1, 1], [2, 1, 1], [1, 1, 0], id="ties"),
    ],
)
def test_whether_weights_count_votes_is_decided_once(outcome, weight, n_answers, ties):
    counts = merged(outcome, weight)
    for each in (counts, counts.summing_to(7), counts.to_effective_size(0.2)):
        np.testing.assert_allclose(each.n_answers, n_answers)
        assert each.ties is None if ties is None else each.ties / each.unit == pytest.approx(ties)
    np.testing.assert_allclose(counts.where(np.arange(3) > 0).n_answers, n_answers[1:])


def test_answers_merge_only_where_their_covariates_are_equal():
    alike = merged([1, 0, 1, 1], [1, 2, 1, 1], np.array([[1.0], [1], [-1], [1]]))
    assert (alike.yes.tolist(), alike.no.tolist()) == ([1, 1, 1], [2, 0, 0])
    apart = merged([1, 0, 1, 1], [1, 2, 1, 0], np.array([[1.0], [-1], [-1], [1]]))
    assert apart.second.tolist() == [1, 1, 2]
    assert (apart.yes.tolist(), apart.no.tolist()) == ([0, 1, 1], [2, 0, 0])
    assert apart.covariates[:, 0].tolist() == [-1, 1, -1]
