"""`compare(judged=True)` gives the share of new answers that pick the first."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pairlearn import Comparisons, InputError, PairRegressor, load, save
from tests.synthetic import make_judged, make_linear, make_regions, within

pytestmark = pytest.mark.filterwarnings("ignore::pairlearn.PairlearnWarning")
LINEAR = {"model": "linear", "random_state": 0}


def overconfidence(model, X, new, judged=True):
    """Return the mean chance that the likelier side is given, less the share that it wins."""
    rows = getattr(X, "iloc", X)
    chances = model.compare(rows[new.first], rows[new.second], judged=judged)
    won = np.where(chances > 0.5, new.outcome, 1 - new.outcome)
    return np.maximum(chances, 1 - chances).mean() - won.mean()


def answers(y, n_pairs, seed, noise=0.0, careless=0):
    """Of ten judges, so many toss a coin."""
    pairs, rng = (
        Comparisons.simulate(y, n_pairs, noise=noise, random_state=seed),
        np.random.default_rng(seed + 9),
    )
    judge = rng.integers(10, size=n_pairs)
    outcome = np.where(judge < careless, rng.integers(2, size=n_pairs), pairs.outcome)
    return Comparisons(pairs.first, pairs.second, outcome, n_items=len(y), judge=judge)


@pytest.mark.parametrize("judges", [{"noise": 1.5}, {"careless": 4}], ids=str)
def test_it_allows_for_noise_and_carelessness_which_the_values_leave_out(judges, seed, tmp_path):
    X, y = make_linear(4_000, seed, noise=0.3)
    model = PairRegressor(**LINEAR).fit(X[:1_000], answers(y[:1_000], 6_000, seed, **judges))
    new = answers(y[1_000:], 20_000, seed + 1, **judges)
    assert overconfidence(model, X[1_000:], new) == pytest.approx(0, abs=0.035)
    assert overconfidence(model, X[1_000:], new, judged=False) > 0.08
    save(model, tmp_path / "my.model")
    again = load(tmp_path / "my.model").compare(X[:1], X[:9], judged=True)
    np.testing.assert_allclose(again, model.compare(X[:1], X[:9], judged=True))


def test_it_keeps_the_mistake_that_labels_take_out_of_the_values(seed):
    X, y, seen = make_judged(800, seed, 0.5)
    pairs = Comparisons.simulate(seen, 4_000, random_state=0)
    plain = PairRegressor(y, **LINEAR).fit(X, pairs)
    corrected = PairRegressor(y, **LINEAR).fit(X, pairs, dict(enumerate(y[:300])))
    assumed = PairRegressor(y, judge_validity=0.5, **LINEAR).fit(X, pairs)
    for model in (corrected, assumed):
        np.testing.assert_allclose(*(m.compare(X[:1], X, judged=True) for m in (model, plain)))
    overrated = [[0, 0, 0, 1]], [[0, 0, 0, -1]]
    assert corrected.compare(*overrated, judged=True) > 0.2 + corrected.compare(*overrated)


def test_flips_for_privacy_are_no_part_of_a_pick(seed):
    X, y = make_linear(3_000, seed)
    pairs = Comparisons.simulate(y[:1_500], 12_000, random_state=seed).flipped(0.2, seed + 1)
    model = PairRegressor(flip_probability=0.2, **LINEAR).fit(X[:1_500], pairs)
    new = Comparisons.simulate(y[1_500:], 20_000, random_state=1)
    assert overconfidence(model, X[1_500:], new) == pytest.approx(0, abs=0.05)


def test_groups_that_no_answer_compared_are_ordered_by_their_targets(seed):
    X, y = make_regions(600, seed)
    pairs = within(Comparisons.simulate(y, 6_000, random_state=0), X["region"].to_numpy())
    targets = {name: y[X["region"] == name] for name in X["region"].unique()}
    model = PairRegressor(targets, target_by="region", **LINEAR).fit(X, pairs)
    south, west = ({"school": 12, "age": 40, "region": name} for name in ("south", "west"))
    assert model.compare(south, west, judged=True) > 0.75
    assert model.compare(south, south, judged=True) == 0.5


def test_a_released_file_gives_it_unless_it_kept_only_a_corrected_score():
    folder = Path(__file__).parents[1] / "released" / "format6"
    X = pd.read_csv(folder / "items.csv", keep_default_na=False, na_values=[""])
    model = load(folder / "controls.model")
    larger, picked = (model.compare(X[:1], X[1:], judged) - 0.5 for judged in (False, True))
    assert (np.sign(larger) == np.sign(picked)).all()
    with pytest.raises(InputError, match="fit it again"):
        load(folder / "corrected.model").compare(X, X, judged=True)
