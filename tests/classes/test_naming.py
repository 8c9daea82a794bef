import numpy as np
import pytest

from pairlearn import InputError, PairlearnWarning
from pairlearn._classes.naming import as_names, match_names


def name(classes, labels, k, current=None):
    sure = 0.9 * np.eye(k)[classes] + 0.1 / k
    current = np.arange(k) if current is None else np.array(current)
    return match_names(sure, as_names(labels, "y"), current).tolist()


def test_the_best_assignment_survives_a_wrong_label():
    assert name([0, 0, 0, 1, 1, 2], list("bbccca"), 3) == ["b", "c", "a"]


@pytest.mark.parametrize(
    ("classes", "labels", "k", "current", "expected"),
    [
        ([2, 0], ["x", "y"], 3, None, ["y", "other", "x"]),
        ([0], [1], 2, None, [1, 0]),
        ([0], [True], 2, None, [True, False]),
        ([0], ["other"], 2, None, ["other", "other 1"]),
        ([0], ["spam"], 2, ["ham", "spam"], ["spam", "ham"]),
    ],
)
def test_all_names_but_one_fix_the_last(classes, labels, k, current, expected):
    names = name(classes, labels, k, current)
    assert names == expected
    assert type(names[0]) is type(names[1])


def test_doubtful_namings_warn():
    with pytest.warns(PairlearnWarning, match="only 1 of the 3 classes"):
        assert name([1], ["x"], 3) == ["other 1", "x", "other 2"]
    with pytest.warns(PairlearnWarning, match="Only 2 of the 4 labelled rows"):
        name([0, 0, 1, 1], list("abab"), 2)


@pytest.mark.parametrize("labels", [list("abc"), ["a", None, "b"], [1, np.nan, 0], ["a", 1, "a"]])
def test_too_many_missing_or_mixed_labels_are_refused(labels):
    with pytest.raises(InputError):
        name([0, 1, 1], labels, 2)
