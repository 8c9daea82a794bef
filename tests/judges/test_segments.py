"""Fits to judges who differ in taste."""

import numpy as np
import pytest

from pairlearn import (
    Comparisons,
    InputError,
    PairClassifier,
    PairlearnWarning,
    PairRegressor,
    Similarities,
    audit,
    load,
    report,
    save,
)
from tests.synthetic import crowd

TOLD = r"differ in taste, so every answer counts.*weigh_judges=True \(--weigh-judges\)"


def estimates(pairs, **options):
    model = PairRegressor(random_state=0, **options).fit(None, pairs)
    return model, model.item_estimates_["estimate"]


def pairs_of(answers):
    return Comparisons.split_frame(answers)[2]


@pytest.fixture(scope="module")
def two_camps(seed):
    return crowd(seed, n_judges=5, n_others=2, per_judge=150)[0]


@pytest.fixture(scope="module")
def one_mirrored(seed):
    return pairs_of(crowd(seed, n_judges=5, n_others=1, per_judge=150, mirrored=True)[0])


def test_all_are_counted_and_the_model_file_says_so(two_camps, tmp_path):
    pairs = pairs_of(two_camps)
    with pytest.warns(PairlearnWarning, match=TOLD):
        model, values = estimates(pairs)
    np.testing.assert_array_equal(values, estimates(pairs_of(two_camps.iloc[:, 1:]))[1])
    np.testing.assert_array_equal(values, estimates(pairs, weigh_judges=False)[1])
    assert model.judges_["verdict"].tolist() == ["differs"] * 2 + ["sound"] * 3
    save(model, tmp_path / "m")
    summary = load(tmp_path / "m").summary_
    assert (summary["tastes_differ"], summary["judges_weighed"]) == (True, False)


def test_on_request_a_taste_counts_as_a_mistake(two_camps):
    model = estimates(pairs_of(two_camps), weigh_judges=True)[0]
    assert not model.summary_["tastes_differ"]
    assert "differs" not in model.judges_["verdict"]


def test_with_two_items_a_mirror_image_is_a_taste(seed):
    pairs = pairs_of(crowd(seed, per_judge=10, n_items=2, mirrored=True)[0])
    with pytest.warns(PairlearnWarning) as told:
        model = estimates(pairs)[0]
    assert any("differ in taste" in str(warning.message) for warning in told)
    assert model.summary_["n_turned_round"] == 0


@pytest.mark.parametrize("alike", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_taste_for_another_feature_is_found_where_each_item_is_seen_once(seed, alike):
    rng = np.random.default_rng(seed)
    X, (first, second) = rng.normal(size=(1_000, 2)), np.arange(1_000).reshape(2, -1)
    judge = np.arange(500) % 5
    one, other = (X[rows, 1 * (judge < 2)] for rows in (first, second))
    said = (one * other > 0) if alike else one > other
    kind, estimator = (Similarities, PairClassifier) if alike else (Comparisons, PairRegressor)
    pairs = kind(first, second, said ^ (rng.random(500) < 0.05), n_items=1_000, judge=judge)
    with pytest.warns(PairlearnWarning, match=TOLD):
        model = estimator(model="linear", random_state=0).fit(X, pairs)
    assert model.judges_["verdict"].tolist() == ["differs"] * 2 + ["sound"] * 3


@pytest.mark.slow
def test_an_audit_turns_a_mirrored_judge_round_unless_the_user_declines(one_mirrored):
    with pytest.warns(PairlearnWarning, match="turned round: 'j000'"):
        weighed = audit(None, one_mirrored, random_state=0)
    as_given = audit(None, one_mirrored, weigh_judges=False, random_state=0)
    assert as_given.with_answers < weighed.with_answers


def test_a_judge_who_is_not_weighed_still_gets_a_verdict(one_mirrored):
    model = estimates(one_mirrored, weigh_judges=False)[0]
    assert model.judges_["verdict"].tolist() == ["reversed"] + ["sound"] * 4
    with pytest.raises(InputError, match="weigh_judges must be True or False or 'auto'"):
        estimates(one_mirrored, weigh_judges="yes")


@pytest.mark.slow
def test_the_report_says_how_the_judges_count(two_camps, one_mirrored, tmp_path):
    newcomer = two_camps["judge"].mask(two_camps.index < 2, "newcomer")
    with pytest.warns(PairlearnWarning, match=TOLD):
        save(estimates(pairs_of(two_camps.assign(judge=newcomer)))[0], tmp_path / "m")
    page = report(model := load(tmp_path / "m"))
    assert "The 6 judges differ in taste" in page
    assert np.isnan(model.judges_["reliability"]).tolist() == [False] * 5 + [True]
    assert "<td>unsure</td><td>2</td><td>\N{EN DASH}</td>" in page
    page = report(estimates(one_mirrored, weigh_judges=False)[0])
    assert "Their answers count as they were given" in page
