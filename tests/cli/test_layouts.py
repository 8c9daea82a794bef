"""The layouts of pairs and their options, through the command."""

import json
from pathlib import Path

import pandas as pd
import pytest


def table(name):
    return pd.read_csv(name, dtype=str, keep_default_na=False)


def fit(run, files):
    said = run(f"fit {files} --method ra --target target.csv -o m").stderr
    return Path("m").read_bytes(), " ".join(said.split())


def test_the_summary_spells_out_an_answer(run):
    first, second, winner = table("pairs.csv").iloc[0]
    larger, smaller = (first, second) if winner == "first" else (second, first)
    _, said = fit(run, "items.csv pairs.csv")
    assert "pairs.csv (separated by commas, UTF-8). One answer in each row" in said
    assert f"Row 2 says that '{larger}' is larger than '{smaller}'." in said
    assert f"'{smaller}' is larger than '{larger}'" in fit(run, "items.csv pairs.csv --reverse")[1]


def test_options_settle_what_a_file_leaves_open(run):
    tidy, _ = fit(run, "items.csv pairs.csv")
    pairs = table("pairs.csv").replace({"first": "0", "second": "1"})
    pairs.set_axis(["p", "q", "label"], axis=1).to_csv("odd.csv", index=False)
    assert "--means 1=second" in run("fit items.csv odd.csv -o m", 2).stderr
    options = "--means 1=second --column first=p --column second=q"
    assert fit(run, f"items.csv odd.csv {options}")[0] == tidy


def test_a_file_that_holds_the_features_needs_no_items(run):
    items, pairs = table("items.csv").set_index("id"), table("pairs.csv")
    sides = [
        items.loc[pairs[side]].add_suffix(end).reset_index(drop=True)
        for side, end in (("first", "_a"), ("second", "_b"))
    ]
    pd.concat([*sides, pairs["winner"]], axis=1).to_csv("inline.csv", index=False)
    run("fit inline.csv --target target.csv --model linear --item-estimates e.csv -o m")
    assert table("e.csv")["age"].sort_values().tolist() == sorted(items["age"])
    assert json.loads(run("evaluate m new.csv --truth truth.csv --json").stdout)["r2"] > 0.5
    assert (
        run("evaluate m --pairs inline.csv").stdout
        == run("evaluate m items.csv --pairs pairs.csv").stdout
    )


@pytest.mark.parametrize(
    "name", ["winner_is_an_id", "arena", "two_rows_per_comparison", "one_column_per_judge"]
)
def test_the_published_layouts_give_the_same_model(run, shared, name):
    folder = shared / "layouts"
    models = []
    for pairs in ("tidy", name):
        run(f"fit {folder}/items.csv {folder}/{pairs}.csv --model linear -o m")
        models.append(Path("m").read_bytes())
    assert models[0] == models[1]
