"""Judges, published targets, labels and the items' own estimates, on the command line."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pairlearn import load


def test_judges_are_named_and_written(run):
    pairs = pd.read_csv("pairs.csv", dtype=str)
    pairs["judge"] = np.array(["Ann", "Bo", "Cy", "=Di", None])[np.arange(len(pairs)) % 5]
    flipped = pairs["winner"].map({"first": "second", "second": "first"})
    pairs.assign(winner=flipped.where(pairs["judge"] == "=Di", pairs["winner"])).to_csv(
        "j.csv", index=False
    )
    result = run("fit j.csv --judges judges.csv -o m")
    assert "Reversed: '=Di'" in result.stderr
    assert "--no-weigh-judges" in result.stderr
    assert "Reversed: '=Di'" in run("inspect m").stdout
    as_given = run("fit j.csv --no-weigh-judges -o as_given")
    assert "turned round" not in as_given.stderr
    assert [load(k).summary_["judges_weighed"] for k in ("m", "as_given")] == [True, False]
    table = pd.read_csv("judges.csv", keep_default_na=False).set_index("judge")
    assert table["verdict"].to_dict() == {"'=Di": "reversed"} | dict.fromkeys(
        ["", "Ann", "Bo", "Cy"], "sound"
    )


@pytest.mark.parametrize("items", ["items.csv", ""])
def test_item_estimates_with_and_without_items(run, people, items):
    X, y = people
    run(f"fit {items} pairs.csv --target target.csv --model linear --item-estimates e.csv -o m")
    found = pd.read_csv("e.csv", dtype={"id": str}).set_index("id").loc[X.index]
    assert list(found) == ["estimate", "lower", "upper", "answers"]
    assert np.corrcoef(found["estimate"], y)[0, 1] > 0.9
    assert ("no features" in run("predict m new.csv").stderr) == (not items)


def test_labels_give_the_scale(run, people):
    X, y = people
    pd.DataFrame({"salary": y}, X.index)[:60][::-1].to_csv("few.csv")
    assert (
        "and 60 labels"
        in run("fit items.csv pairs.csv --labels few.csv --model linear -o m").stderr
    )
    assert json.loads(run("evaluate m new.csv --truth truth.csv --json").stdout)["r2"] > 0.6


def test_a_column_that_may_not_be_weights_gets_a_warning(run):
    Path("t.csv").write_text("height,weight\n170,70\n180,80")
    result = run("fit pairs.csv --target t.csv -o m")
    assert "'height' is read as the values" in result.stderr


def test_classes_auto(run):
    run("fit alike.csv --classes auto -o m")
    assert len(load("m").classes_) == 3


@pytest.mark.parametrize(
    ("options", "target", "message"),
    [
        ("", "lower,upper,count\n0,10,3\n15,20,4", "row 3, column 'lower': the brackets overlap"),
        ("", "lower,upper,count\n0,10,3\n10,,4\n0,,7", "remove any row of totals"),
        ("", "lower,upper,count\n0,10,3\n10,more,4", "empty for an open end"),
        ("", "lower,upper,count\n0,10,3\n10,,4", "t.csv: The target has too few points"),
        ("", "quantile,value\n25,1\n50,2", "row 2, column 'quantile'"),
        ("", "pay,weight\n1,1\n2,-3", "row 3, column 'weight'"),
        ("", "id,weight\n1,70\n2,80", "one column of values"),
        ("", "quantile\n0.1\n0.5", "one column of values"),
        ("--judges m", "a\n1\n2", "the same path"),
        ("--item-estimates pairs.csv", "a\n1\n2", "also an input"),
        ("--method ra --item-estimates e", "a\n1\n2", "--item-estimates does not apply"),
        ("--method ra --labels labels.csv", "a\n1\n2", "--labels does not apply"),
        ("--classes many", "a\n1\n2", "--classes"),
        ("third.csv", "a\n1\n2", "third.csv can't be read"),
    ],
)
def test_bad_input(run, options, target, message):
    Path("t.csv").write_text(target)
    assert message in run(f"fit items.csv pairs.csv --target t.csv {options} -o m", status=2).stderr
    assert not Path("m").exists()
