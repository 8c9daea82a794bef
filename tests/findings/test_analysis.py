"""`analyze`, on generated surveys. benchmarks/claims has the studies of its coverage."""

import pickle
import subprocess
import sys
from functools import partial, partialmethod

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from matplotlib.figure import Figure

from pairlearn import Comparisons, InputError, PairlearnWarning, Similarities, Table, analyze, plots
from pairlearn._findings import gibbs, plausible_values
from tests.findings.surveys import (
    EVERYONE,
    FORMULA,
    INCOMES,
    errors,
    ols,
    sample,
    shorten_chains,
    weak_features,
)
from tests.synthetic import make_judged, make_villages, within


@pytest.fixture(autouse=True)
def short_chains(monkeypatch):
    shorten_chains(monkeypatch)


@pytest.fixture(scope="module")
def analysis(seed):
    """This one has whole chains."""
    X, _, pairs = sample(seed)
    return analyze(X.assign(gap=X["age"].mask(X.index < 5)), pairs, INCOMES, random_state=seed)


def test_the_tables(analysis):
    table = analysis.regress(FORMULA)
    assert isinstance(table, Table)
    assert list(table) == ["term", "estimate", "se", "lower", "upper", "missing_information"]
    assert " ".join(table["term"]) == "Intercept school age region[T.south] region[T.west]"
    assert "what the judges agree on" in repr(table)
    assert "a sample of 40,000" in table._repr_html_()
    assert analysis.draws.shape == (400, 48)
    ax = plots.estimates(analysis.mean("region"), Figure().add_subplot())
    assert [label.get_text() for label in ax.get_yticklabels()] == ["north", "south", "west"]


def test_the_estimates_are_near_those_of_the_population(analysis):
    slopes, truth = analysis.regress(FORMULA), ols(EVERYONE.assign(value=INCOMES)).params
    assert np.abs(errors(slopes, truth[slopes["term"]])).max() < 4
    assert analysis.quantile(0.5)["estimate"] == pytest.approx(np.median(INCOMES), rel=0.01)
    assert analysis.share_below(np.quantile(INCOMES, 0.3))["estimate"] == pytest.approx(0.3, 0.01)


def test_pool_takes_a_fitted_result_or_estimates_and_variances(analysis):
    direct, pooled = (
        pd.DataFrame(table).set_index("term").sort_index()
        for table in (analysis.regress(FORMULA), analysis.pool(ols))
    )
    pd.testing.assert_frame_equal(direct[["estimate", "se"]], pooled[["estimate", "se"]])
    mean = analysis.pool(lambda frame: (frame["value"].mean(), frame["value"].sem() ** 2))
    assert mean["se"] == pytest.approx(analysis.mean()["se"])
    named = analysis.pool(lambda frame: ({"a": 1, "b": 2}, {"b": 9, "a": 4}))
    assert (list(named["term"]), list(named["se"])) == (["a", "b"], [2, 3])


@weak_features
def test_a_formulas_interaction_is_drawn_again_and_not_shrunk(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(300, 8))).add_prefix("x")
    y = 0.5 * X["x0"] + X["x1"] * X["x2"] + rng.normal(size=300)
    pairs = Comparisons.simulate(y, 300, random_state=seed)
    analysis = analyze(X, pairs, y, random_state=seed)
    held, lacking = (
        analysis.regress("value ~ x1:x2"),
        analysis.pool(partial(ols, formula="value ~ x1:x2")),
    )
    assert held["estimate"][1] > lacking["estimate"][1] + 0.15


@weak_features
def test_weights_and_clusters_count_as_they_would_with_labels(seed):
    rng, area = np.random.default_rng(seed), np.arange(240) // 12
    X = pd.DataFrame({"area": area, "of_area": rng.normal(size=20)[area], "w": 1 + area % 3})
    y = rng.normal(size=20)[area] + 0.5 * rng.normal(size=240)
    pairs, target = Comparisons.simulate(y, 1_200, random_state=seed), np.repeat(y, X["w"])
    analysis = analyze(X, pairs, target, sample_weight="w", cluster="area", random_state=seed)
    model = smf.wls("y ~ of_area", X.assign(y=y), weights=X["w"])
    expected = model.fit(cov_type="cluster", cov_kwds={"groups": area})
    slopes = analysis.regress("value ~ of_area")
    assert slopes["se"] == pytest.approx(expected.bse.values, rel=0.2)
    assert np.abs(errors(slopes, expected.params)).max() < 0.5


def test_a_small_target_widens_the_errors_unless_it_is_declared_exact(seed):
    X, _, pairs = sample(seed, 200, 400)
    small, exact = (
        analyze(X, pairs, INCOMES[:20], target_size=size, random_state=seed)
        for size in (None, np.inf)
    )
    assert small.mean()["se"] > 2 * exact.mean()["se"]
    assert "a sample of 20," in repr(small)
    assert "taken as exact" in repr(exact)


def test_groups_that_no_pair_connects_are_unknown_without_their_own_targets(seed):
    X, _, pairs = sample(seed, 150, 1_200)
    pairs, truth = within(pairs, X["region"].values), pd.Series(INCOMES).groupby(EVERYONE["region"])
    known = analyze(X, pairs, dict(list(truth)), target_by="region", random_state=seed)
    assert known.mean("region")["estimate"] == pytest.approx(truth.mean().values, rel=0.02)
    with pytest.warns(PairlearnWarning, match="no pair between|same 'region'"):
        unknown = analyze(X, pairs, INCOMES, random_state=seed).mean("region")
    assert unknown["se"].mean() > 0.2 * INCOMES.std()


def test_ties_fall_in_a_mass_at_zero_or_at_a_top_code(seed):
    def censored(values):
        return np.where(values < 300, 0, np.minimum(values, 900))

    X, y, _ = sample(seed, 200)
    pairs = Comparisons.simulate(censored(y), 500, random_state=seed)
    analysis = analyze(X, pairs, censored(INCOMES), random_state=seed)
    assert np.isin(analysis.draws[pairs.first[pairs.outcome == 0.5]], [0, 900]).mean() > 0.6
    assert "top-coded at 900" in repr(analysis)
    with pytest.raises(InputError, match=r"log\(value \+ 1\)"):
        analysis.regress(FORMULA)


def test_labels_correct_for_a_mistake_that_the_judges_share(seed):
    X, y, seen = make_judged(400, seed, 0.7)
    X, formula = pd.DataFrame(X).add_prefix("x"), "value ~ x0 + x3"
    pairs, labels = Comparisons.simulate(seen, 1_200, random_state=seed), dict(enumerate(y[:120]))
    analysis = analyze(X, pairs, y, labels=labels, random_state=seed)
    for table in analysis.regress(formula), analysis.pool(partial(ols, formula=formula)):
        assert np.abs(errors(table, [0, 0.5, 0])).max() < 4
        assert "120 labels correct" in repr(table)
    assert ols(X.assign(value=seen), formula).tvalues["x3"] > 8
    assert (analysis.draws[:120] == y[:120, None]).all()


def test_estimates_follow_the_labels_and_add_up_where_the_target_is_off(seed):
    X, y, pairs = sample(seed, 300)
    with pytest.warns(PairlearnWarning, match="the fit follows the labels"):
        moved = analyze(X, pairs, 0.6 * INCOMES, labels=dict(enumerate(y[:150])), random_state=seed)
    line, shares = np.quantile(INCOMES, 0.3), X["region"].value_counts(normalize=True)
    whole, parts = moved.share_below(line), moved.share_below(line, "region")
    assert abs(errors(whole, 0.3)[0]) < 4
    assert shares[parts["term"]] @ parts["estimate"] == pytest.approx(whole["estimate"][0])
    assert "follow the labels" in repr(whole)


@pytest.mark.filterwarnings("ignore:.*weakly linked")
def test_labels_from_whole_villages_count_as_so_many_villages():
    frame, pairs, values = make_villages()
    analysis = analyze(frame, pairs, labels=dict(enumerate(values[:250])), random_state=0)
    of_villages = values[:250].reshape(25, 10).mean(axis=1)
    assert analysis.mean()["se"][0] == pytest.approx(of_villages.std(ddof=1) / 5, 0.2)
    assert "take those as clusters" in repr(analysis)


def test_few_labels_give_the_scale_without_a_wild_one_and_a_model_stands_in_for_groups(seed):
    X, y, pairs = sample(seed, 200)
    typo = int(np.abs(y[:45] - np.median(y)).argmin())
    labels = dict(enumerate(y[:45])) | {typo: 1_000 * y[typo]}
    with pytest.warns(PairlearnWarning):
        analysis = analyze(X, pairs, labels=labels, random_state=seed)
    assert analysis.summary["n_labels"] == 44
    assert analysis.draws.max() < 10 * INCOMES.max()
    assert analysis.mean()["estimate"] == pytest.approx(y.mean(), rel=0.25)
    notes = analysis.mean("region").notes
    assert "stand in for the target" in notes[1]
    assert "Too few labels bear on" in notes[-1]


def test_an_assumed_validity_shrinks_the_slopes(analysis, seed):
    X, _, pairs = sample(seed)
    assumed = analyze(
        X, pairs, INCOMES, judge_validity=0.5, n_draws=30, level=0.5, random_state=seed
    )
    half, whole = assumed.regress(FORMULA), analysis.regress(FORMULA)
    assert half["estimate"][3] == pytest.approx(whole["estimate"][3] / 2, abs=half["se"][3])
    assert half["upper"] - half["estimate"] == pytest.approx(0.68 * half["se"], rel=0.02)
    assert assumed.draws.shape == (400, 30)


@pytest.mark.slow
def test_any_frame_any_number_of_threads_and_a_pickle_give_the_same(monkeypatch):
    monkeypatch.setattr(plausible_values._GivenAnswers, "many_answers", 10)
    X, _, pairs = sample(0, 150, 300)
    first = analyze(X, pairs, INCOMES, random_state=0, n_jobs=1)
    second = analyze(pl.DataFrame(X.to_dict("list")), pairs, INCOMES, random_state=0, n_jobs=2)
    assert repr(first.regress(FORMULA)) == repr(pickle.loads(pickle.dumps(second)).regress(FORMULA))


def test_with_no_features_and_no_target_the_draws_are_percentiles(seed):
    _, y, pairs = sample(seed, 100, 1_000)
    analysis = analyze(None, pairs, random_state=0)
    assert np.corrcoef(analysis.draws.mean(axis=1), y.argsort().argsort())[0, 1] > 0.97
    assert "percentiles" in repr(analysis)


def test_empty_cells_are_never_dropped_in_silence(analysis):
    with pytest.warns(PairlearnWarning, match="leaves out 5 rows"):
        analysis.regress("value ~ gap")
    with pytest.warns(PairlearnWarning, match="one row"):
        assert analysis.mean("gap")["term"][-1] == "(empty)"


@pytest.mark.filterwarnings("ignore::pairlearn.PairlearnWarning")  # NumPy's would still fail it.
def test_coin_tosses_give_no_finding(seed):
    X, _, pairs = sample(seed, 100, 300)
    tosses = np.random.default_rng(seed).integers(2, size=300)
    pairs = Comparisons(pairs.first, pairs.second, tosses, n_items=100)
    slopes = analyze(X, pairs, INCOMES, random_state=0).regress("log(value) ~ school + age")
    assert (np.abs(errors(slopes, 0)[1:]) < 3).all()


def test_chains_that_do_not_converge_are_reported(monkeypatch):
    monkeypatch.setattr(
        gibbs.Monitor, "verdict", partialmethod(gibbs.Monitor.verdict, most_r_hat=1)
    )
    monkeypatch.setattr(gibbs, "Schedule", partial(gibbs.Schedule, burn_in=0, most_runs=2))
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


@pytest.mark.slow
def test_without_the_extra_all_names_import_and_analyze_says_what_to_install():
    hide = "import sys; sys.modules.update(pandas=None, formulaic=None, statsmodels=None)"
    code = f"{hide}; from pairlearn import *; analyze(None, None)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install "pairlearn[survey]"' in done.stderr
