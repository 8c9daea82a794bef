"""`analyze`, on generated surveys whose truth is known."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from matplotlib.figure import Figure

from pairlearn import Comparisons, InputError, PairlearnWarning, Similarities, Table, analyze, plots
from pairlearn._findings import gibbs, plausible_values
from tests.synthetic import make_judged, make_regions, make_villages, stratified, within

FORMULA = "log(value) ~ school + age + region"
EVERYONE, INCOMES = make_regions(40_000, 0)
weak_features = pytest.mark.filterwarnings("ignore:.*no better than by chance")


def ols(frame, formula=FORMULA, **options):
    return smf.ols(formula.replace("log", "np.log"), frame).fit(**options or {"cov_type": "HC1"})


def errors(table, truth):
    """In standard errors."""
    return (table["estimate"] - np.asarray(truth)) / table["se"]


def sample(seed, n=400, n_pairs=800):
    rows = np.random.default_rng(seed).choice(len(INCOMES), n)
    X, y = EVERYONE.iloc[rows].reset_index(drop=True), INCOMES[rows]
    return X, y, Comparisons.simulate(y, n_pairs, random_state=seed)


@pytest.fixture(scope="module")
def analysis():
    X, _, pairs = sample(0)
    return analyze(X.assign(gap=X["age"].mask(X.index < 5)), pairs, INCOMES, random_state=0)


def test_errors_are_as_large_as_stated_in_a_sample_that_was_stratified_by_the_value():
    truth, poor, found = ols(EVERYONE.assign(value=INCOMES)).params, INCOMES < 300, []
    for seed in range(8):
        guess = np.log(INCOMES) + np.random.default_rng(seed).normal(0, 0.6, len(INCOMES))
        rows, weights = stratified(guess < 5.7, 500, seed)
        pairs = Comparisons.simulate(INCOMES[rows], 1_000, random_state=seed)
        own = analyze(EVERYONE.iloc[rows], pairs, INCOMES, sample_weight=weights, random_state=seed)
        slopes, by = own.regress(FORMULA), EVERYONE["region"]
        means, shares = (pd.Series(each).groupby(by).mean() for each in (INCOMES, poor))
        found.append(errors(slopes, truth[slopes["term"]]))
        found += [
            errors(own.mean("region"), means),
            errors(own.share_below(300, "region"), shares)[::2],
        ]
    assert 0.55 < np.sqrt(np.mean(np.hstack(found) ** 2)) < 1.3


def test_the_tables(analysis):
    table = analysis.regress(FORMULA)
    assert isinstance(table, Table)
    assert list(table) == ["term", "estimate", "se", "lower", "upper", "missing_information"]
    assert list(table["term"]) == [
        "Intercept",
        "school",
        "age",
        "region[T.south]",
        "region[T.west]",
    ]
    assert ((table["missing_information"] > 0.1) & (table["missing_information"] < 0.7)).all()
    assert "what the judges agree on" in repr(table)
    assert "a sample of 40,000" in table._repr_html_()
    assert analysis.draws.shape == (400, 48)
    assert analysis.quantile(0.5)["estimate"] == pytest.approx(np.median(INCOMES), rel=0.01)
    ordered = np.sort(INCOMES)
    gini = np.linspace(-1, 1, len(ordered)) @ ordered / ordered.sum()
    assert analysis.gini()["estimate"] == pytest.approx(gini, abs=0.004)
    ax = plots.estimates(analysis.mean("region"), Figure().add_subplot())
    assert [each.get_text() for each in ax.get_yticklabels()] == ["north", "south", "west"]


def test_pool_takes_a_fitted_result_or_estimates_and_variances(analysis):
    direct, pooled = (
        pd.DataFrame(each).set_index("term").sort_index()
        for each in (analysis.regress(FORMULA), analysis.pool(ols))
    )
    pd.testing.assert_frame_equal(direct[["estimate", "se"]], pooled[["estimate", "se"]])
    mean = analysis.pool(lambda frame: (frame["value"].mean(), frame["value"].sem() ** 2))
    assert mean["se"] == pytest.approx(analysis.mean()["se"])
    named = analysis.pool(lambda frame: ({"a": 1, "b": 2}, {"b": 9, "a": 4}))
    assert (list(named["term"]), list(named["se"])) == (["a", "b"], [2, 3])


@weak_features
def test_a_formulas_interaction_is_not_shrunk():
    rng, ratios = np.random.default_rng(0), []
    for seed in range(3):
        X = pd.DataFrame(rng.normal(size=(600, 8))).add_prefix("x")
        y = 0.5 * X["x0"] + 0.5 * X["x1"] * X["x2"] + rng.normal(size=600)
        own = analyze(X, Comparisons.simulate(y, 400, random_state=seed), y, random_state=0)
        tables = own.regress("value ~ x0 + x1:x2"), own.pool(lambda f: ols(f, "value ~ x0 + x1:x2"))
        ratios.append([each["estimate"][-1] / 0.5 for each in tables])
    held, lacking = np.mean(ratios, axis=0)
    assert held == pytest.approx(1, abs=0.25)
    assert lacking < held - 0.2


@weak_features
def test_clusters_widen_the_errors_as_they_would_with_labels():
    rng = np.random.default_rng(0)
    area = np.arange(600) // 20
    X = pd.DataFrame({"area": area, "of_area": rng.normal(size=30)[area]})
    y = rng.normal(size=30)[area] + rng.normal(size=600)
    own = analyze(
        X, Comparisons.simulate(y, 1_200, random_state=0), y, cluster="area", random_state=0
    )
    expected = ols(
        X.assign(value=y), "value ~ of_area", cov_type="cluster", cov_kwds={"groups": area}
    )
    assert own.regress("value ~ of_area")["se"] == pytest.approx(expected.bse.values, rel=0.2)
    assert own.mean()["se"] == pytest.approx(expected.bse.values[0], rel=0.2)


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
    censored, found = np.where(INCOMES < 300, 0, np.minimum(INCOMES, 900)), []
    for seed in range(4):
        X, y, _ = sample(seed)
        pairs = Comparisons.simulate(np.where(y < 300, 0, np.minimum(y, 900)), 800, random_state=0)
        own = analyze(X, pairs, censored, random_state=0)
        found.append(
            errors(own.mean("region"), pd.Series(censored).groupby(EVERYONE["region"]).mean())
        )
        tied = pairs.first[pairs.outcome == 0.5]
        assert np.isin(own.draws[tied], [0, 900]).mean() > 0.85
    assert np.sqrt(np.mean(np.square(found))) < 1.5
    assert "top-coded at 900" in repr(own)
    with pytest.raises(InputError, match=r"log\(value \+ 1\)"):
        own.regress(FORMULA)


def test_labels_correct_for_a_mistake_that_the_judges_share():
    formula, found, widths = "value ~ x0 + x3", [], []
    for seed in range(8):
        X, y, seen = make_judged(800, seed, 0.7)
        X, pairs = (
            pd.DataFrame(X).add_prefix("x"),
            Comparisons.simulate(seen, 2_400, random_state=0),
        )
        X["high"] = X["x3"] > 0
        own = analyze(X, pairs, y, labels=dict(enumerate(y[:120])), random_state=0)
        table = own.regress(formula)
        pooled = own.pool(lambda frame: ols(frame, formula))
        found.append(
            [
                *errors(table, [0, 0.5, 0]),
                *errors(pooled, [0, 0.5, 0]),
                *errors(own.mean("high"), 0),
            ]
        )
        widths.append(table["se"] / ols(X.assign(value=y)[:120], formula).bse)
    assert 0.6 < np.sqrt(np.mean(np.square(found))) < 1.35
    assert np.mean(widths) < 0.95
    assert (own.draws[:120] == y[:120, None]).all()
    assert "120 labels correct" in repr(table)
    assert errors(analyze(X, pairs, y, random_state=0).regress(formula), 0)[-1] > 8


def test_estimates_follow_the_labels_and_add_up_where_the_target_is_off():
    X, y, pairs = sample(0)
    labels, line = dict(enumerate(y[:150])), np.quantile(INCOMES, 0.3)
    with pytest.warns(PairlearnWarning, match="the fit follows the labels"):
        moved = analyze(X, pairs, 0.7 * INCOMES, labels=labels, random_state=0)
    right = analyze(X, pairs, INCOMES, labels=labels, random_state=0)
    shares = X["region"].value_counts(normalize=True)
    for own in (moved, right):
        whole, parts = own.share_below(line), own.share_below(line, "region")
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
    found = analyze(frame, pairs, labels=labels, cluster=cluster, n_draws=2, random_state=0).mean()
    of_villages = values[:250].reshape(25, 10).mean(axis=1)
    assert found["se"][0] == pytest.approx(of_villages.std(ddof=1) / 5, 0.2)


def test_a_group_with_few_labels_rests_on_the_model_and_says_so():
    X, y, pairs = sample(0)
    own = analyze(X, pairs, labels=dict(enumerate(y[:45])), random_state=0)
    table = own.mean("region")
    assert "Too few labels bear on" in table.notes[-1]
    assert "stand in for the target" in table.notes[1]
    assert (np.abs(errors(table, pd.Series(INCOMES).groupby(EVERYONE["region"]).mean())) < 3).all()


def test_an_assumed_validity_shrinks_the_slopes(analysis):
    X, _, pairs = sample(0)
    own = analyze(X, pairs, INCOMES, judge_validity=0.5, n_draws=30, level=0.5, random_state=0)
    half, whole = (each.regress(FORMULA) for each in (own, analysis))
    assert half["estimate"][3] == pytest.approx(whole["estimate"][3] / 2, rel=0.2)
    assert half["upper"] - half["estimate"] == pytest.approx(0.68 * half["se"], rel=0.02)
    assert own.draws.shape == (400, 30)


def test_any_frame_any_number_of_threads_and_a_pickle_give_the_same(monkeypatch):
    monkeypatch.setattr(plausible_values, "_MANY_ANSWERS", 10)
    X, _, pairs = sample(0, 150, 300)
    first = analyze(X, pairs, INCOMES, random_state=0, n_jobs=1)
    second = analyze(pl.DataFrame(X.to_dict("list")), pairs, INCOMES, random_state=0, n_jobs=2)
    assert repr(first.regress(FORMULA)) == repr(pickle.loads(pickle.dumps(second)).regress(FORMULA))


def test_with_no_features_and_no_target_the_draws_are_percentiles():
    _, y, pairs = sample(0, 100, 1_000)
    own = analyze(None, pairs, random_state=0)
    assert np.corrcoef(own.draws.mean(axis=1), y.argsort().argsort())[0, 1] > 0.97
    assert "percentiles" in repr(own)


def test_empty_cells_are_never_dropped_in_silence(analysis):
    with pytest.warns(PairlearnWarning, match="leaves out 5 rows"):
        analysis.regress("value ~ gap")
    with pytest.warns(PairlearnWarning, match="one row"):
        assert analysis.mean("gap")["term"][-1] == "(empty)"


@pytest.mark.filterwarnings("ignore::pairlearn.PairlearnWarning")  # NumPy's would still fail it.
def test_coin_tosses_give_no_finding():
    X, _, pairs = sample(0, 300, 900)
    tosses = np.random.default_rng(0).integers(2, size=900)
    pairs = Comparisons(pairs.first, pairs.second, tosses, n_items=300)
    slopes = analyze(X, pairs, INCOMES, random_state=0).regress("log(value) ~ school + age")
    assert (np.abs(errors(slopes, 0)[1:]) < 3).all()


def test_chains_that_do_not_converge_are_reported(monkeypatch):
    monkeypatch.setattr(gibbs, "_MOST_R_HAT", 1)
    monkeypatch.setattr(plausible_values, "MOST_RUNS", 2)
    X, _, pairs = sample(0, 150, 300)
    with pytest.warns(PairlearnWarning, match="not converged"):
        assert not analyze(X, pairs, INCOMES, random_state=0).summary["converged"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: a.regress("income ~ age"), "needs 'value'"),
        (lambda a: a.regress("value ~ height"), "height.*The columns are 'school'"),
        (lambda a: a.regress("value ~ age +* 2"), "can't be used"),
        (lambda a: a.regress("value ~ age + I(2 * age)"), "told apart"),
        (lambda a: a.regress("value ~ log(value)"), "before the ~ alone"),
        (lambda a: a.regress("value ~ C(age) + C(school)"), "fewer terms"),
        (lambda a: a.regress("value ~ I(1 / (school - 6))"), "infinite"),
        (lambda a: a.mean("state"), "no column 'state'"),
        (lambda a: a.quantile(50), "q"),
        (lambda a: a.share_below(np.nan), "x"),
        (lambda a: a.pool(lambda frame: 1.0), "returned a float"),
        (lambda a: a.pool(lambda frame: (1.0, -1.0)), "0 or more"),
    ],
)
def test_bad_requests(analysis, call, message):
    with pytest.raises(InputError, match=message):
        call(analysis)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"level": 95}, "level"),
        ({"n_draws": 1}, "n_draws"),
        ({"n_draws": 10**6}, "limit"),
        ({"cluster": [1, 2]}, "2 entries"),
        ({"cluster": np.ones(50)}, "one cluster"),
        ({"target_size": 0}, "target_size"),
        ({"pairs": Similarities([0], [1], [1], n_items=50)}, "takes Comparisons"),
    ],
)
def test_bad_arguments(options, message):
    X, _, pairs = sample(0, 50, 100)
    with pytest.raises(InputError, match=message):
        analyze(**{"X": X, "pairs": pairs} | options)


def test_without_the_extra_all_names_import_and_analyze_says_what_to_install():
    hide = "import sys; sys.modules.update(pandas=None, formulaic=None, statsmodels=None)"
    code = f"{hide}; from pairlearn import *; analyze(None, None)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install '.[survey]'" in done.stderr
