import numpy as np
import pytest
from sklearn.metrics import r2_score

from pairlearn import (
    Comparisons,
    InputError,
    PairRegressor,
    Similarities,
    Target,
    audit,
)
from pairlearn._judges.answer_model import AnswerModel
from pairlearn._planning import privacy
from pairlearn._values.grid_propagation import GridPropagation, TargetGrid
from pairlearn._values.link import Link
from tests.synthetic import make_linear

X, latent = make_linear(800, seed=0, noise=1.2)
y = np.exp(latent / 4)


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


@pytest.fixture
def few_simulated(monkeypatch):
    monkeypatch.setattr(privacy, "_N_SIMULATED", 100)


def test_the_estimate_is_near_what_an_attack_recovers_and_the_cap_is_under_what_was_asked(
    few_simulated, seed
):
    values = np.random.default_rng(seed).normal(size=200)
    pairs = Comparisons.simulate(values, 800, random_state=seed)
    found = audit(None, pairs, values, level=0.5, random_state=seed)
    estimates = PairRegressor(values, random_state=seed).fit(None, pairs).item_estimates_
    assert found.with_answers == pytest.approx(r2_score(values, estimates["estimate"]), abs=0.07)
    assert 1 <= found.max_appearances <= 3
    assert (np.diff(found.items["exposure"]) <= 1e-4).all()


def test_ties_between_ratings_tell_more_than_wins(few_simulated, seed):
    values = np.random.default_rng(seed).normal(size=200)
    exposures = [
        audit(None, Comparisons.simulate(z, 500, random_state=seed), z, level=0.01).with_answers
        for z in (values, np.digitize(values, [-0.5, 0.5]))
    ]
    assert exposures[0] < exposures[1]


@pytest.mark.parametrize("most_safe", [0, 1, 2, 5, 64, 127, 128])
def test_the_search_finds_the_largest_safe_cap(most_safe):
    assert privacy._largest(lambda cap: cap <= most_safe) == (
        most_safe if most_safe < 128 else None
    )


def test_classes_are_audited_by_accuracy_and_take_no_target(few_simulated, seed):
    pairs = Similarities.simulate(latent[:100] > 0, 500, random_state=seed)
    found = audit(None, pairs, random_state=seed)
    assert (found.measure, found.level) == ("accuracy", 0.95)
    assert found.features_alone < 0.7 < 0.95 < found.with_answers
    with pytest.raises(InputError, match="target does not apply"):
        audit(X[:100], pairs, y)
