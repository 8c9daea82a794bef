"""`pairlearn analyze`, and the options for surveys in the other commands."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pairlearn
from pairlearn._cli import example_data
from tests.findings.surveys import shorten_chains

ANALYZE = "analyze items.csv pairs.csv --target target.csv"


@pytest.fixture(autouse=True)
def short_chains(monkeypatch):
    shorten_chains(monkeypatch)


@pytest.fixture
def weighted(run, people):
    X, y = people
    X = X.assign(w=np.where(X["age"] > 40, 3, 1))
    X.to_csv("weighted.csv")
    pd.DataFrame({"city": X["city"], "salary": y}).to_csv("cities.csv", index=False)
    return X, y


@pytest.mark.slow
def test_the_demos_survey_from_a_stata_file_to_draws_for_stata(run):
    command = shlex.split(example_data.write_survey(Path("s")))[1:]
    command[1] = "s/people.dta"
    more = "--n-draws 48 --share-below 300 --by region --draws d.dta --plot p.svg --json"
    result = run(f"{shlex.join(command)} {more}")
    table = pd.DataFrame(json.loads(result.stdout)).set_index("term")
    truth = pd.Series({"education": 0.08, "experience": 0.015, "region[T.South]": -0.2})
    assert ((table["estimate"] - truth) / table["se"])[truth.index].abs().max() < 3
    assert list(table.index[-4:]) == ["North", "East", "South", "West"]
    assert table["statistic"].iloc[-1] == "share below 300 by region"
    assert "judges agree on" in result.stderr
    assert "taken as exact" in result.stderr
    draws = pd.read_stata("d.dta").merge(pd.read_csv("s/truth.csv"), on="id")
    assert draws.shape == (2_000, 50)
    assert draws[["value_48", "wage"]].corr("spearman").iloc[0, 1] > 0.6
    assert "region[T.West]" in Path("p.svg").read_text()


def test_the_command_gives_what_the_function_does(run, people):
    X, y = people
    run(f"{ANALYZE} --formula 'log(value) ~ age + city' --gini -o out.csv --draws draws.csv")
    pairs = pairlearn.Comparisons.simulate(y, 2_000, random_state=0)
    analysis = pairlearn.analyze(X, pairs, y, random_state=0)
    expected = pd.concat(
        map(pd.DataFrame, [analysis.regress("log(value) ~ age + city"), analysis.gini()])
    )
    written = pd.read_csv("out.csv")
    assert list(written["term"]) == list(expected["term"])
    assert (np.abs(written["estimate"] - expected["estimate"].values) < written["se"] / 2).all()
    assert list(pd.read_csv("draws.csv", dtype={"id": str})["id"]) == list(X.index)


def test_text_has_the_mean_by_default_and_the_notes(run, weighted):
    survey = "--row-weight w --target cities.csv --target-by city"
    text = run(f"analyze weighted.csv pairs.csv {survey} --by city").stdout
    assert all(words in text for words in ("mean by city", "Zürich", "95% bounds", "targets are"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{ANALYZE} --plot p.bmp", ".png"),
        (f"{ANALYZE} --draws d.sav", "not written as .sav"),
        (f"{ANALYZE} --draws items.csv", "items.csv"),
        (f"{ANALYZE} --formula 'value ~ age' --by city", "does not split"),
        (f"{ANALYZE} --cluster area", "no column 'area'"),
        (f"{ANALYZE} --row-weight hours", "missing"),
        (f"{ANALYZE} --target-by city", "target.csv has no column 'city'"),
        ("analyze items.csv alike.csv", "needs comparisons"),
        ("fit items.csv pairs.csv --target-by city -o m", "no --target"),
        ("fit items.csv pairs.csv --method ra --row-weight age -o m", "--row-weight"),
    ],
)
def test_mistakes(run, line, message):
    assert message in run(line, 2).stderr


@pytest.mark.slow
def test_fit_predict_and_audit_with_weights_and_groups(run, weighted, newcomers):
    line = "fit weighted.csv pairs.csv --row-weight w --model linear --target cities.csv"
    assert "count as" in run(f"{line} --target-by city -o m").stderr
    assert "w" not in json.loads(run("inspect m --json").stdout)["columns"]
    run("predict m new.csv --interval 0.9 -o out.csv")
    expected = pairlearn.load("m").predict(newcomers[0])
    assert pd.read_csv("out.csv")["prediction"].values == pytest.approx(expected)
    assert json.loads(run("evaluate m new.csv --truth truth.csv --json").stdout)["r2"] > 0.6
    assert "count as" in run("fit weighted.csv alike.csv --row-weight w --model linear -o c").stderr
    assert "Exposure" in run("audit weighted.csv pairs.csv --row-weight w").stdout
