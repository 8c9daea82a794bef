"""The errors of `analyze` are as large as it states, on generated surveys whose truth is known."""

import numpy as np
import pandas as pd
import pytest

from pairlearn import Comparisons, InputError, PairlearnWarning, analyze
from pairlearn._findings import survey
from pairlearn._findings.pooling import by_prediction
from tests.findings.surveys import EVERYONE, FORMULA, INCOMES, errors, ols, sample, weak_features
from tests.synthetic import make_judged, make_villages, stratified, within


def test_errors_are_as_large_as_stated_in_a_sample_that_was_stratified_by_the_value():
    truth, poor, results = ols(EVERYONE.assign(value=INCOMES)).params, INCOMES < 300, []
    for seed in range(8):
        guess = np.log(INCOMES) + np.random.default_rng(seed).normal(0, 0.6, len(INCOMES))
        rows, weights = stratified(guess < 5.7, 500, seed)
        pairs = Comparisons.simulate(INCOMES[rows], 1_000, random_state=seed)
        analysis = analyze(
            EVERYONE.iloc[rows], pairs, INCOMES, sample_weight=weights, random_state=seed
        )
        slopes, by = analysis.regress(FORMULA), EVERYONE["region"]
        means, shares = (pd.Series(part).groupby(by).mean() for part in (INCOMES, poor))
        results.append(errors(slopes, truth[slopes["term"]]))
        results += [
            errors(analysis.mean("region"), means),
            errors(analysis.share_below(300, "region"), shares)[::2],
        ]
    assert 0.55 < np.sqrt(np.mean(np.hstack(results) ** 2)) < 1.3


@weak_features
def test_a_formulas_interaction_is_not_shrunk():
    rng, ratios = np.random.default_rng(0), []
    for seed in range(3):
        X = pd.DataFrame(rng.normal(size=(600, 8))).add_prefix("x")
        y = 0.5 * X["x0"] + 0.5 * X["x1"] * X["x2"] + rng.normal(size=600)
        analysis = analyze(X, Comparisons.simulate(y, 400, random_state=seed), y, random_state=0)
        tables = (
            analysis.regress("value ~ x0 + x1:x2"),
            analysis.pool(lambda f: ols(f, "value ~ x0 + x1:x2")),
        )
        ratios.append([part["estimate"][-1] / 0.5 for part in tables])
    held, lacking = np.mean(ratios, axis=0)
    assert held == pytest.approx(1, abs=0.25)
    assert lacking < held - 0.2


@weak_features
def test_clusters_widen_the_errors_as_they_would_with_labels():
    rng = np.random.default_rng(0)
    area = np.arange(600) // 20
    X = pd.DataFrame({"area": area, "of_area": rng.normal(size=30)[area]})
    y = rng.normal(size=30)[area] + rng.normal(size=600)
    analysis = analyze(
        X, Comparisons.simulate(y, 1_200, random_state=0), y, cluster="area", random_state=0
    )
    expected = ols(
        X.assign(value=y), "value ~ of_area", cov_type="cluster", cov_kwds={"groups": area}
    )
    assert analysis.regress("value ~ of_area")["se"] == pytest.approx(expected.bse.values, rel=0.2)
    assert analysis.mean()["se"] == pytest.approx(expected.bse.values[0], rel=0.2)


def test_a_small_target_widens_the_errors_unless_it_is_declared_exact():
    X, _, pairs = sample(0)
    small, exact = (
        analyze(X, pairs, INCOMES[:40], target_size=size, random_state=0) for size in (None, np.inf)
    )
    assert small.mean()["se"] == pytest.approx(INCOMES[:40].std() / 40**0.5, rel=0.3)
    assert exact.mean()["se"] == pytest.approx(INCOMES[:40].std() / 400**0.5, rel=0.1)
    assert "a sample of 40," in repr(small)
    assert "taken as exact" in repr(exact)


def test_groups_that_no_pair_connects_are_unknown_without_their_own_targets():
    X, _, pairs = sample(0, n_pairs=2_400)
    pairs, truth = within(pairs, X["region"].values), pd.Series(INCOMES).groupby(EVERYONE["region"])
    known = analyze(X, pairs, dict(list(truth)), target_by="region", random_state=0)
    assert known.mean("region")["estimate"] == pytest.approx(truth.mean().values, rel=0.02)
    with pytest.warns(PairlearnWarning, match="no pair between|same 'region'"):
        unknown = analyze(X, pairs, INCOMES, random_state=0).mean("region")
    assert (unknown["se"] > 0.2 * INCOMES.std()).all()


def test_a_mass_at_zero_and_a_top_code():
    censored, results = np.where(INCOMES < 300, 0, np.minimum(INCOMES, 900)), []
    for seed in range(4):
        X, y, _ = sample(seed)
        pairs = Comparisons.simulate(np.where(y < 300, 0, np.minimum(y, 900)), 800, random_state=0)
        analysis = analyze(X, pairs, censored, random_state=0)
        results.append(
            errors(analysis.mean("region"), pd.Series(censored).groupby(EVERYONE["region"]).mean())
        )
        tied = pairs.first[pairs.outcome == 0.5]
        assert np.isin(analysis.draws[tied], [0, 900]).mean() > 0.85
    assert np.sqrt(np.mean(np.square(results))) < 1.5
    assert "top-coded at 900" in repr(analysis)
    with pytest.raises(InputError, match=r"log\(value \+ 1\)"):
        analysis.regress(FORMULA)


def test_labels_correct_for_a_mistake_that_the_judges_share():
    formula, results, widths = "value ~ x0 + x3", [], []
    for seed in range(8):
        X, y, seen = make_judged(800, seed, 0.7)
        X, pairs = (
            pd.DataFrame(X).add_prefix("x"),
            Comparisons.simulate(seen, 2_400, random_state=0),
        )
        X["high"] = X["x3"] > 0
        analysis = analyze(X, pairs, y, labels=dict(enumerate(y[:120])), random_state=0)
        table = analysis.regress(formula)
        pooled = analysis.pool(lambda frame: ols(frame, formula))
        results.append(
            [
                *errors(table, [0, 0.5, 0]),
                *errors(pooled, [0, 0.5, 0]),
                *errors(analysis.mean("high"), 0),
            ]
        )
        widths.append(table["se"] / ols(X.assign(value=y)[:120], formula).bse)
    assert 0.6 < np.sqrt(np.mean(np.square(results))) < 1.35
    assert np.mean(widths) < 0.95
    assert (analysis.draws[:120] == y[:120, None]).all()
    assert "120 labels correct" in repr(table)
    assert errors(analyze(X, pairs, y, random_state=0).regress(formula), 0)[-1] > 8


def test_estimates_follow_the_labels_and_add_up_where_the_target_is_off():
    X, y, pairs = sample(0)
    labels, line = dict(enumerate(y[:150])), np.quantile(INCOMES, 0.3)
    with pytest.warns(PairlearnWarning, match="the fit follows the labels"):
        moved = analyze(X, pairs, 0.7 * INCOMES, labels=labels, random_state=0)
    right = analyze(X, pairs, INCOMES, labels=labels, random_state=0)
    shares = X["region"].value_counts(normalize=True)
    for analysis in (moved, right):
        whole, parts = analysis.share_below(line), analysis.share_below(line, "region")
        assert abs(errors(whole, 0.3)[0]) < 3
        assert shares[parts["term"]] @ parts["estimate"] == pytest.approx(whole["estimate"][0])
    assert right.share_below(line)["estimate"][0] == pytest.approx(0.3, abs=0.01)
    assert np.mean(moved.draws < line) == pytest.approx(np.mean(y < line), abs=0.05)
    assert "follow the labels" in repr(moved.mean())
    assert moved.mean()["se"][0] == pytest.approx(right.mean()["se"][0], 0.2)


@pytest.mark.filterwarnings("ignore:.*weakly linked")
@pytest.mark.parametrize("cluster", [None, np.repeat(np.arange(150), 10)])
def test_labels_from_whole_villages_count_as_so_many_villages(cluster):
    frame, pairs, values = make_villages()
    labels = dict(enumerate(values[:250]))
    results = analyze(
        frame, pairs, labels=labels, cluster=cluster, n_draws=2, random_state=0
    ).mean()
    of_villages = values[:250].reshape(25, 10).mean(axis=1)
    assert results["se"][0] == pytest.approx(of_villages.std(ddof=1) / 5, 0.2)


def test_a_group_with_few_labels_rests_on_the_model_and_says_so():
    X, y, pairs = sample(0)
    analysis = analyze(X, pairs, labels=dict(enumerate(y[:45])), random_state=0)
    table = analysis.mean("region")
    assert "Too few labels bear on" in table.notes[-1]
    assert "stand in for the target" in table.notes[1]
    assert (np.abs(errors(table, pd.Series(INCOMES).groupby(EVERYONE["region"]).mean())) < 3).all()


def test_the_tables_match_the_population():
    X, _, pairs = sample(0)
    analysis = analyze(X, pairs, INCOMES, random_state=0)
    missing = analysis.regress(FORMULA)["missing_information"]
    assert ((missing > 0.1) & (missing < 0.7)).all()
    assert analysis.quantile(0.5)["estimate"] == pytest.approx(np.median(INCOMES), rel=0.01)
    ordered = np.sort(INCOMES)
    gini = np.linspace(-1, 1, len(ordered)) @ ordered / ordered.sum()
    assert analysis.gini()["estimate"] == pytest.approx(gini, abs=0.004)


def test_an_assumed_validity_shrinks_the_slopes_in_proportion():
    X, _, pairs = sample(0)
    half, whole = (
        analyze(X, pairs, INCOMES, judge_validity=validity, random_state=0).regress(FORMULA)
        for validity in (0.5, "auto")
    )
    assert half["estimate"][3] == pytest.approx(whole["estimate"][3] / 2, rel=0.2)


def test_prediction_powered_errors_hold_with_biased_predictions():
    rng, results = np.random.default_rng(0), []
    for _ in range(400):
        y = rng.normal(size=(600, 1))
        guess = 5 + 0.8 * (y + 0.6 * rng.normal(size=y.shape))
        parts = (survey.mean(x, np.full(len(x), 1 / len(x))) for x in (y[:60], guess[:60], guess))
        results.append(np.ravel(by_prediction(*parts, np.arange(60), None)))
    estimates, variances, *_ = np.transpose(results)
    assert estimates.mean() == pytest.approx(0, abs=0.015)
    assert variances.mean() ** 0.5 == pytest.approx(estimates.std(), rel=0.12)
    assert estimates.std() < 0.7 / 60**0.5
