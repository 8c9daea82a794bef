"""The audit is near the truth, and the pairs that `suggest` chooses save answers."""

import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import r2_score

from pairlearn import (
    Comparisons,
    InputError,
    PairClassifier,
    PairlearnWarning,
    PairRegressor,
    Similarities,
    audit,
    metrics,
    suggest,
)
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


def test_fewer_chosen_answers_do_as_well_as_random_ones_and_the_estimates_stay_honest():
    (X, y), (new, _) = make_linear(3_000, 0, noise=0.2), make_linear(3_000, 1)
    X, new = (np.hstack([each, np.cos(40 * each), np.sin(70 * each)]) for each in (X, new))
    signal, errors, gaps = new[:, :4] @ [1, -0.5, 0.5, 0], [], []
    for seed in range(4):
        model, parts = PairRegressor(y, model="linear", random_state=0), []
        for _ in range(3):
            found = suggest(X, 200, model=model if parts else None, asked=parts, random_state=seed)
            parts.append(found.answered(y[found.first] > y[found.second]))
            model.fit(X, Comparisons.concatenate(parts))
        unseen = Comparisons.simulate(y, 20_000, random_state=9)
        gaps.append(model.summary_["held_out_accuracy"] - model.score(X, unseen))
        chosen = np.mean((model.predict(new) - signal) ** 2)
        model.fit(X, Comparisons.simulate(y, 1_000, random_state=seed))
        errors.append([chosen, np.mean((model.predict(new) - signal) ** 2)])
    assert np.less(*np.mean(errors, axis=0))
    assert abs(np.mean(gaps)) < 0.02


def test_with_no_features_the_answers_direct_the_next_ones():
    y = np.random.default_rng(0).standard_normal(150)
    model, parts = PairRegressor(random_state=0), []
    for n_pairs in (300, 150, 150):
        found = suggest(150, n_pairs, model=model if parts else None, asked=parts, random_state=0)
        parts.append(found.answered(y[found.first] > y[found.second]))
        model.fit(None, Comparisons.concatenate(parts))
    random = PairRegressor(random_state=0).fit(None, Comparisons.simulate(y, 800, random_state=0))
    chosen, usual = (spearmanr(each.item_estimates_["estimate"], y)[0] for each in (model, random))
    assert chosen > usual
    with pytest.raises(InputError, match="no features"):
        suggest(150, 10, model=model)


def test_every_row_is_as_likely_to_be_drawn_for_a_check(regressor, people):
    X, _ = people
    drawn = [
        suggest(X, 0, model=regressor, n_labels=40, random_state=k).to_check for k in range(50)
    ]
    ranks = np.argsort(np.argsort(regressor.predict(X)))[drawn]
    assert (np.sort(ranks // 10) == np.arange(40)).all()
    assert len(np.unique(drawn)) > 380
    assert ranks[:, :10].mean() == pytest.approx(200, abs=20)
    with pytest.warns(PairlearnWarning, match="only 9 rows"):
        assert sorted(suggest(9, 0, n_labels=40).to_check) == list(range(9))
