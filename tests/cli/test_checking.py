"""From an unchecked model to a checked one, on the command line."""

import json
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pairlearn import load

FIT = "fit items.csv pairs.csv --target target.csv --model linear"


def said(result):
    return " ".join(result.output.split())


def test_suggest_draws_the_labels_that_check_a_fit(run, people, monkeypatch):
    monkeypatch.setattr("pairlearn._report.page.svg", lambda *_: "")
    X, y = people
    first = said(run(f"{FIT} -o m --report before.html"))
    assert "Unchecked The bounds and errors are about what the judges agree on" in first
    assert "Drew 60 items" in said(
        run("suggest items.csv --model m --to-label l.csv --n-labels 60")
    )
    labels, truth = pd.read_csv("l.csv", dtype={"id": str}), pd.Series(y, X.index, name="y")
    labels.assign(label=truth[labels["id"]].to_numpy()).to_csv("l.csv", index=False)
    second = said(run(f"{FIT} --labels l.csv -o m --item-estimates e.csv --report after.html"))
    assert "checked against 60 labels" in second
    assert "What the judges agree on correlates" in second
    before, after = (
        unescape(Path(f"{name}.html").read_text("utf-8")) for name in ("before", "after")
    )
    assert "unchecked" in before.split("</h1>")[0].split("<h1>")[1]
    assert "unchecked" not in after.split("<body>")[1]
    assert ('id="validity"' in before, 'id="labels"' in after) == (True, True)

    truth.drop(labels["id"]).to_csv("rest.csv")
    found = json.loads(run("evaluate --estimates e.csv --truth rest.csv --json").stdout)
    # A value may equal its bound, and older versions of pandas' own parser lose the last digit.
    estimates = pd.read_csv("e.csv", dtype=str).set_index("id").astype(float)
    rest = estimates.join(truth).drop(labels["id"])
    assert found["mse"] == pytest.approx(np.mean((rest["estimate"] - rest["y"]) ** 2))
    assert found["coverage_90"] == rest["y"].between(rest["lower"], rest["upper"]).mean()
    assert list(found) == list(
        json.loads(run("evaluate m new.csv --truth truth.csv --json").stdout)
    )
    pd.read_csv("e.csv", dtype=str).rename(columns=str.upper).to_csv("s.csv", sep=";", index=False)
    assert json.loads(run("evaluate --estimates s.csv --truth rest.csv --json").stdout) == found
    truth.to_csv("all.csv")
    assert "exactly the truth in 60 rows" in said(run("evaluate --estimates e.csv --truth all.csv"))


def test_the_report_s_errors_are_those_of_fits_that_assume_each_validity(run, linear_regressor):
    validities, errors, assumed, _ = linear_regressor._result.diagnostics.validities
    assert "validity is assumed to be 0.7" in said(run(f"{FIT} --judge-validity 0.7 -o m"))
    summary = json.loads(run("inspect m --json").stdout)
    assert (summary["judge_validity"], summary["checked"]) == (0.7, False)
    assert validities.tolist() == [0.9, 0.7, 0.5]
    assert assumed[1] == pytest.approx(summary["estimated_rmse"], rel=0.02)
    assert (errors > assumed).all()


def test_estimates_of_classes_and_of_percentiles(run, people):
    X, y = people
    run("fit alike.csv --labels labels.csv --item-estimates e.csv -o m")
    assert set(pd.read_csv("e.csv")["estimate"]) == {"low", "middle", "top"}
    found = json.loads(run("evaluate --estimates e.csv --truth labels.csv --json").stdout)
    assert found == {"n_items": 30, "accuracy": 1, "error": 0, "best_naming_accuracy": 1}
    run("fit pairs.csv --item-estimates e.csv -o m")
    pd.DataFrame({"salary": y}, X.index).to_csv("own.csv")
    found = json.loads(run("evaluate --estimates e.csv --truth own.csv --json").stdout)
    assert list(found) == ["n_items", "rank_correlation"]
    assert found["rank_correlation"] > 0.85


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate --estimates items.csv --truth labels.csv", "no column 'estimate'"),
        ("evaluate m --estimates items.csv --truth labels.csv", "takes no MODEL"),
        ("evaluate --truth labels.csv", "MODEL"),
        ("suggest items.csv", "'-n'"),
        (f"{FIT} --judge-validity 70 -o m", "--judge-validity"),
        ("fit items.csv alike.csv --judge-validity 0.7 -o m", "does not apply"),
        ("fit items.csv pairs.csv --method rank --judge-validity 0.7 -o m", "does not apply"),
    ],
)
def test_mistakes_are_named(run, line, message):
    assert message in said(run(line, 2))


def test_weak_links_are_named_by_ids_that_the_model_does_not_keep(run):
    rows = [(f"{g}{i}", f"{g}{j}") for g in ("north", "south") for i in range(9) for j in range(i)]
    pd.DataFrame([*rows, ("north1", "south5")], columns=["winner", "loser"]).to_csv(
        "two.csv", index=False
    )
    assert "9 items including 'south" in said(run("fit two.csv -o m"))
    assert "south" not in str(load("m")._result.warnings)


def test_the_direction_of_ranks_is_stated_and_percentiles_are_doubted(run):
    table = pd.DataFrame({"list": np.arange(40) // 8, "id": np.arange(40) % 10})
    table.assign(rank=table.groupby("list")["id"].rank()).to_csv("places.csv", index=False)
    table.assign(rank=table["id"] / 11).to_csv("shares.csv", index=False)
    places, shares = (said(run(f"fit {name}.csv -o m")) for name in ("places", "shares"))
    assert "Direction A lower rank is read as the larger value" in places
    assert ("not places" in places, "not places" in shares) == (False, True)
    turned = said(run("fit shares.csv --reverse -o m"))
    assert "Direction A higher rank is read as the larger value" in turned
    assert "not places" not in turned


@pytest.mark.parametrize(
    ("option", "header", "rows"),
    [
        ("--target", "rent", "".join(f"{k}\n" for k in range(400, 900, 7))),
        ("--target", "quantile,rent", "0.1,400\n0.5,600\n0.9,900\n"),
        ("--target", "rent,count", "300-500,10\n500-700,30\n700-900,10\n"),
        ("--labels", "id,rent", None),
    ],
    ids=["values", "quantiles", "brackets", "labels"],
)
def test_fit_and_inspect_name_the_errors_unit_from_the_file(run, people, option, header, rows):
    X, y = people
    Path("own.csv").write_text(
        f"{header}\n{rows or pd.Series(y, X.index)[:30].to_csv(header=False)}"
    )
    for line in (f"fit pairs.csv {option} own.csv -o m", "inspect m"):
        assert "in 'rent' (the root mean squared error)" in said(run(line))
