import numpy as np
import pytest
from sklearn.metrics import r2_score

from pairlearn import (
    Comparisons,
    InputError,
    PairClassifier,
    PairRegressor,
    Similarities,
    Target,
    audit,
    metrics,
    suggest,
)
from pairlearn._judges.answer_model import AnswerModel
from pairlearn._values.grid_propagation import GridPropagation, TargetGrid
from pairlearn._values.link import Link
from tests.synthetic import make_linear

X, latent = make_linear(800, seed=0, noise=1.2)
y = np.exp(latent / 4)


def recovered(pairs, X=X, **options):
    model = PairRegressor(y, model="linear", random_state=0, **options).fit(X, pairs)
    return model.item_estimates_["estimate"]


@pytest.mark.parametrize(("n_pairs", "flip"), [(400, 0.0), (2_000, 0.0), (4_000, 0.25)])
def test_the_estimate_is_near_what_an_attack_recovers(n_pairs, flip, few_rounds):
    def gaps(seed):
        X, latent = make_linear(800, seed=seed, noise=1.2)
        y, options = np.exp(latent / 4), {"flip_probability": flip, "random_state": 0}
        pairs = Comparisons.simulate(y, n_pairs, random_state=seed).flipped(flip, seed + 100)
        found = audit(X, pairs, np.sort(y), level=0.1, **options)  # No search for the cap
        attack = PairRegressor(y, model="linear", **options).fit(X, pairs)
        rows, estimates = found.items["row"], attack.item_estimates_["estimate"]
        misses = ((y - estimates) ** 2)[rows]
        assert misses[:100].mean() < misses[-100:].mean() / 3
        return [
            found.with_answers - r2_score(y[rows], estimates[rows]),
            found.all_items - r2_score(y, estimates),
            found.features_alone - r2_score(y, attack.predict(X)),
        ]

    assert np.abs(np.mean([gaps(seed) for seed in range(3)], axis=0)).max() < 0.07


@pytest.mark.parametrize("features", [X, None], ids=["features", "none"])
def test_a_design_at_the_cap_stays_under_the_level_and_a_denser_one_does_not(features):
    pairs = Comparisons.simulate(y, 3_000, random_state=0)
    cap = audit(features, pairs, y, level=0.8, random_state=0).max_appearances

    def exposure(times):
        asked = suggest(800, 400 * times, random_state=0)
        return r2_score(y, recovered(asked.answered(y[asked.first] > y[asked.second]), features))

    assert exposure(cap) < 0.83
    assert exposure(cap + 2) > 0.8


def test_ties_between_ratings_give_them_away():
    ratings = np.digitize(latent, [-1.5, 0, 1.5, 3])
    pairs = Comparisons.simulate(ratings, 2_000, random_state=0)
    found = audit(X, pairs, ratings, random_state=0)
    rows, estimates = (
        found.items["row"],
        PairRegressor(ratings, random_state=0).fit(X, pairs).item_estimates_,
    )
    assert found.with_answers == pytest.approx(
        r2_score(ratings[rows], estimates["estimate"][rows]), abs=0.03
    )
    assert found.with_answers > 0.9


@pytest.mark.parametrize("ties", [True, False])
def test_the_attack_is_exact_on_a_chain_of_pairs(ties):
    link = Link.fit(latent, 0.8, Target.from_sample([1, 2, 2, 5] if ties else y))
    attack = GridPropagation.of(cells := TargetGrid.of(link, ties), AnswerModel(0.1))
    prior = cells.given(np.array([0.3, -1.0, 2.0]))
    counts = np.array([[2.0, 0], [0, ties], [1, 1 - ties]])
    found = attack.run(prior, np.array([0, 2]), np.array([1, 1]), counts)[0]
    one, other = (np.prod(attack.answers ** each[:, None, None], axis=0) for each in counts.T)
    joint = np.einsum("a,b,c,ab,cb->abc", *prior, one, other)
    expected = [joint.sum(axis=axes) / joint.sum() for axes in ((1, 2), (0, 2), (0, 1))]
    np.testing.assert_allclose(found, expected, atol=0.002)


def test_no_cap_helps_where_the_features_tell_enough_and_none_is_needed_past_many_flips():
    pairs = Comparisons.simulate(y, 3_000, random_state=0)
    assert audit(X, pairs, level=0.3, random_state=0).max_appearances == 0
    pairs = pairs.flipped(0.3, random_state=0)
    found = audit(X, pairs, level=0.999, flip_probability=0.3, random_state=0)
    assert found.max_appearances is None


def test_classes_are_audited_by_accuracy():
    pairs = Similarities.simulate(latent > 0, 1_500, noise=0.1, random_state=0)
    found = audit(X, pairs, random_state=0)
    estimates = PairClassifier(random_state=0).fit(X, pairs).item_estimates_["estimate"]
    rows = found.items["row"]
    accuracy = 1 - metrics.clustering_error(latent[rows] > 0, estimates[rows])
    assert (found.measure, found.level) == ("accuracy", 0.95)
    assert found.with_answers == pytest.approx(accuracy, abs=0.04)
    assert found.features_alone == pytest.approx(0.75, abs=0.05)
    assert 2 <= found.max_appearances <= 5
    with pytest.raises(InputError, match="target does not apply"):
        audit(X, pairs, y)
