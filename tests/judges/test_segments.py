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


def test_all_are_counted_and_the_model_file_and_the_report_say_so(seed, tmp_path):
    answers = crowd(seed)[0]
    pairs, unnamed = (Comparisons.split_frame(k)[2] for k in (answers, answers.iloc[:, 1:]))
    with pytest.warns(PairlearnWarning, match=TOLD):
        model, found = estimates(pairs)
    np.testing.assert_array_equal(found, estimates(unnamed)[1])
    np.testing.assert_array_equal(found, estimates(pairs, weigh_judges=False)[1])
    assert model.judges_["verdict"].tolist() == ["differs"] * 8 + ["sound"] * 12
    save(model, tmp_path / "m")
    loaded = load(tmp_path / "m")
    assert (loaded.summary_["tastes_differ"], loaded.summary_["judges_weighed"]) == (True, False)
    assert "The 20 judges differ in taste" in report(loaded)


def test_a_small_camp_is_weighed_only_on_request(seed):
    answers, (usual, _), names = crowd(seed, n_others=4, per_judge=150)
    _, ids, pairs = Comparisons.split_frame(answers)
    with pytest.warns(PairlearnWarning, match=TOLD):
        of_all = estimates(pairs)[1]
    model, of_majority = estimates(pairs, weigh_judges=True)
    assert model.judges_["verdict"].tolist() == ["careless"] * 4 + ["sound"] * 16
    with_majority = np.corrcoef([usual[names.searchsorted(ids)], of_all, of_majority])[0]
    assert with_majority[2] > with_majority[1]


def test_with_two_items_a_mirror_image_is_a_taste(seed):
    pairs = Comparisons.split_frame(crowd(seed, per_judge=10, n_items=2, mirrored=True)[0])[2]
    with pytest.warns(PairlearnWarning) as told:
        model = estimates(pairs)[0]
    assert any("differ in taste" in str(each.message) for each in told)
    assert model.summary_["n_turned_round"] == 0


@pytest.mark.parametrize("alike", [False, True])
def test_a_taste_for_another_feature_is_found_where_each_item_is_seen_once(seed, alike):
    rng = np.random.default_rng(seed)
    X, (first, second) = rng.normal(size=(3_000, 4)), np.arange(3_000).reshape(2, -1)
    judge = np.arange(1_500) % 5
    one, other = (X[each, 1 * (judge < 2)] for each in (first, second))
    said = (one * other > 0) if alike else one > other
    kind, estimator = (Similarities, PairClassifier) if alike else (Comparisons, PairRegressor)
    pairs = kind(first, second, said ^ (rng.random(1_500) < 0.05), n_items=3_000, judge=judge)
    with pytest.warns(PairlearnWarning, match=TOLD):
        model = estimator(model="linear", random_state=0).fit(X, pairs)
    assert model.judges_["verdict"].tolist() == ["differs"] * 2 + ["sound"] * 3


def test_a_mirrored_judge_is_turned_round_unless_the_user_declines(seed):
    pairs = Comparisons.split_frame(
        crowd(seed, n_judges=5, n_others=1, per_judge=150, mirrored=True)[0]
    )[2]
    with pytest.warns(PairlearnWarning, match="turned round: 'j000'"):
        weighed = audit(None, pairs, random_state=0)
    assert (
        audit(None, pairs, weigh_judges=False, random_state=0).with_answers < weighed.with_answers
    )
    model = estimates(pairs, weigh_judges=False)[0]
    assert model.judges_["verdict"].tolist() == ["reversed"] + ["sound"] * 4
    assert "Their answers count as they were given" in report(model)
    with pytest.raises(InputError, match="weigh_judges must be True or False or 'auto'"):
        estimates(pairs, weigh_judges="yes")


def test_an_unsure_judge_has_no_figure_in_the_report(seed, tmp_path):
    answers = crowd(seed, n_judges=3, n_others=0)[0]
    answers.loc[:1, "judge"] = "newcomer"
    save(estimates(Comparisons.split_frame(answers)[2])[0], tmp_path / "m")
    assert np.isnan(load(tmp_path / "m").judges_["reliability"]).tolist() == [False] * 3 + [True]
    assert "<td>unsure</td><td>2</td><td>\N{EN DASH}</td>" in report(load(tmp_path / "m"))
