import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest

from pairlearn import Audit, Comparisons, InputError, PairRegressor, Similarities, Table, Target
from pairlearn._estimators.model_file import archive
from tests.released.test_pickles import HERE


@pytest.mark.slow
def test_an_old_pickle_opens_before_anything_is_imported():
    script = (
        "import pickle, sys\n"
        "print(pickle.load(open(sys.argv[1], 'rb')).n_pairs, 'sklearn' in sys.modules)"
    )
    command = [sys.executable, "-c", script, HERE / "ed34fe9" / "comparisons.pickle"]
    assert subprocess.check_output(command, text=True).split() == ["1200", "False"]


class Mine(PairRegressor):
    def __init__(self, note="mine"):
        super().__init__(model="linear", random_state=np.random.default_rng(0))
        self.note = note


def test_a_parameter_that_is_newer_than_a_pickle_gets_its_default():
    old = pickle.loads((HERE / "ed34fe9" / "unfitted.pickle").read_bytes())
    assert old.get_params() == PairRegressor(old.target, model="linear").get_params()


def test_a_pickle_keeps_what_a_model_file_loses(people):
    X, y = people
    model = Mine().fit(X, Comparisons.simulate(y, 500, random_state=0))
    again = pickle.loads(pickle.dumps(model))
    assert (type(again), again.note) == (Mine, "mine")
    assert again.random_state.random() == model.random_state.random()
    np.testing.assert_array_equal(again.item_estimates_["upper"], model.item_estimates_["upper"])
    np.testing.assert_array_equal(again.predict_interval(X), model.predict_interval(X))


def test_a_copy_shares_the_result_until_it_is_changed(classifier, people):
    other, names = copy.copy(classifier), classifier.classes_.tolist()
    assert other._result is classifier._result is classifier._for_workers()._result
    before = classifier.item_estimates_["estimate"]
    other.name_classes(people[0], [name[::-1] for name in before])
    assert other.item_estimates_["estimate"].tolist() == [name[::-1] for name in before]
    assert classifier.classes_.tolist() == names != other.classes_.tolist()


def test_a_pickle_from_a_later_release_is_refused(regressor, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(archive, "FORMAT_VERSION", 99)
        content = pickle.dumps(regressor)
    with pytest.raises(InputError, match="Upgrade pairlearn"):
        pickle.loads(content)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (
            Comparisons([0, 1], [1, 2], [1, 0.5], n_items=9, judge=["a", "b"]),
            "Comparisons(n_pairs=2, n_items=9, n_compared=3, n_ties=1, n_judges=2)",
        ),
        (
            Similarities([0], [1], [0], n_items=2, targeted=[True]),
            "Similarities(n_pairs=1, n_items=2, n_compared=2, n_same=0, n_targeted=1)",
        ),
        (
            Target.from_sample([1e3, 2e3, 3e3, 4e3, 5e3]),
            "Target(a sample of 5 distinct values; median 3,000, quartiles 2,000 and 4,000)",
        ),
        (
            Audit("r2", 0.91234, 0.5, 0.7, 0.8, None, Table(row=np.arange(2_000))),
            "Audit(measure='r2', with_answers=0.912, features_alone=0.5, all_items=0.7, "
            "level=0.8, max_appearances=None, items: 2,000 rows)",
        ),
    ],
)
def test_what_an_object_prints(value, text):
    assert repr(value) == repr(pickle.loads(pickle.dumps(value))) == text
