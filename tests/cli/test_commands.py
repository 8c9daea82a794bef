import io
import json
from copy import copy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_squared_error, r2_score

from pairlearn import Comparisons, PairRegressor, RiskApproximationRegressor, evaluate, load, save
from tests.synthetic import bands


def table(text):
    return pd.read_csv(io.StringIO(text), dtype={"id": str})


def words(text):
    return " ".join(text.split())


@pytest.mark.slow
def test_comparisons_give_what_python_gives(run, people, newcomers):
    (X, y), (new, truth) = people, newcomers
    regressor = PairRegressor(y, random_state=0)
    regressor.fit(X, Comparisons.simulate(y, 2_000, random_state=0))
    fitted = run("fit items.csv pairs.csv --target target.csv -o m")
    assert fitted.stdout == ""
    assert "2,000 comparisons (0 ties) about 400 of 400 items" in fitted.stderr
    assert f"{regressor.summary_['held_out_accuracy']:.1%} of untied answers" in fitted.stderr

    printed = run("predict m new.csv --interval 0.8").stdout
    found = table(printed)
    assert list(found) == ["id", "prediction", "lower", "upper"]
    assert found["id"].tolist() == new.index.tolist()
    np.testing.assert_allclose(found["prediction"], regressor.predict(new))
    np.testing.assert_allclose(found[["lower", "upper"]], regressor.predict_interval(new, 0.8))
    assert run("predict m new.csv --interval 0.8 -o out.csv").output == ""
    assert Path("out.csv").read_text() == printed

    results = json.loads(run("evaluate m new.csv --truth truth.csv --json").stdout)
    assert results["mse"] == pytest.approx(mean_squared_error(truth, found["prediction"]))
    assert results["r2"] == pytest.approx(r2_score(truth, found["prediction"]))
    assert results == pytest.approx(evaluate(regressor, "new.csv", truth="truth.csv"))
    text = run("evaluate m new.csv --truth truth.csv").stdout
    assert f"{results['rmse']:,.6g} in 'salary'\n" in text
    accuracy = regressor.score(people[0], Comparisons.simulate(people[1], 2_000, random_state=0))
    assert f"{accuracy:.1%}" in run("evaluate m items.csv --pairs pairs.csv").stdout


def test_similarities_give_what_python_gives(run, classes_model, newcomers):
    classifier, (new, truth) = classes_model, newcomers
    line = "fit items.csv alike.csv --labels labels.csv --model linear --item-estimates e.csv -o m"
    summary = words(run(line).stderr)
    assert set(pd.read_csv("e.csv")["estimate"]) == {"low", "middle", "top"}
    assert f"wrong class for about {classifier.summary_['estimated_error']:.0%} of new" in summary
    found = table(run("predict m new.csv").stdout)
    assert list(found) == ["id", "prediction", "probability"]
    assert found["prediction"].tolist() == classifier.predict(new).tolist()
    np.testing.assert_allclose(found["probability"], classifier.predict_proba(new).max(axis=1))
    results = json.loads(run("evaluate m new.csv --truth bands.csv --json").stdout)
    assert results["accuracy"] == np.mean(found["prediction"] == bands(truth))
    results = json.loads(run("evaluate m items.csv --pairs alike.csv --json").stdout)
    assert 0.5 < results["chance_accuracy"] < results["pair_accuracy"]


def test_unnamed_classes_are_measured_under_their_best_naming(run, classes_model):
    (unnamed := copy(classes_model))._rename(np.array([2, 0, 1]), False)
    save(unnamed, "m")
    result = run("evaluate m new.csv --truth bands.csv --json")
    assert "have no names" in result.stderr
    assert json.loads(result.stdout)["accuracy"] > 0.65


def test_majority_names_the_classes(run):
    run("fit items.csv alike.csv --majority usual --minority rare --model linear -o m")
    assert table(run("predict m items.csv").stdout)["prediction"].mode()[0] == "usual"


def test_without_a_target_only_the_order_is_measured(run):
    assert "Percentiles" in run("fit items.csv pairs.csv --model linear -o m").stderr
    results = json.loads(run("evaluate m new.csv --truth truth.csv --json").stdout)
    assert set(results) == {"n_items", "rank_correlation"}
    assert results["rank_correlation"] > 0.7


def test_column_options_are_kept_in_the_model(run, people):
    X = people[0].rename_axis("person").assign(leak=people[1], team=np.arange(400) % 3, one=1)
    X.to_csv("items.csv")
    run("fit items.csv pairs.csv --id person --ignore leak --categorical team --method ra -o m")
    facts = json.loads(run("inspect m --json").stdout)
    kinds = {"age": "number", "hours": "number", "city": "category", "team": "category"}
    assert facts["columns"] == kinds | {"one": "unused"}
    assert "Categories 'city', 'team'" in words(run("inspect m").stdout)
    X[["team", "city", "hours", "age"]].to_csv("new.csv")
    np.testing.assert_allclose(
        table(run("predict m new.csv").stdout)["prediction"], load("m").predict(X)
    )


def test_a_model_from_an_array_takes_columns_by_position(run, people):
    X, y = people[0].to_numpy(), people[1]
    model = RiskApproximationRegressor().fit(X, Comparisons.simulate(y, 500, random_state=0))
    save(model, "m")
    np.testing.assert_allclose(
        table(run("predict m items.csv").stdout)["prediction"], model.predict(X)
    )


def test_the_seed_decides_the_file(run):
    for name, seed in (("a", ""), ("b", "--seed 0"), ("c", "--seed 1")):
        run(f"fit items.csv pairs.csv --model linear {seed} -o {name}")
    assert Path("a").read_bytes() == Path("b").read_bytes() != Path("c").read_bytes()


def test_what_is_left_out_or_guessed_is_said(run):
    Path("target.csv").write_text("10\n20\n\n30\n")
    pd.read_csv("pairs.csv", dtype=str).assign(seconds=2).to_csv("pairs.csv", index=False)
    Path("items.csv").write_text(Path("items.csv").read_text() + "Total,17000,15000,\n")
    said = run("fit items.csv pairs.csv --target target.csv --method ra -o m").stderr
    assert "Warning: pairs.csv: these columns are not used: 'seconds'" in said
    assert "Warning: items.csv, row 402: left out 1 row of totals" in said
    assert "Warning: target.csv: 1 empty row" in said
    assert "Warning: target.csv has no header, so its first row, '10', is read as a value" in said
    assert load("m").target.mean() == pytest.approx(20, abs=0.1)


def test_a_long_fit_shows_progress(run, monkeypatch):
    monkeypatch.setattr("pairlearn._utils.progress._QUIET_SECONDS", 0)
    assert "Boosting trees (42%)\n" in run("fit items.csv pairs.csv --model trees -o m").stderr
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert "━" in run("fit pairs.csv -o m").stderr


def test_the_demo_spares_files_that_are_not_its_own(run):
    Path("digits").mkdir()
    assert "not the demo's own" in run("demo --out .", status=2).stderr
    assert not Path("diabetes").exists()
