"""`fit --method`, and the other commands on its models."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pairlearn import Similarities, load

CUT = 60_000


@pytest.fixture(scope="module")
def more_files(tmp_path_factory, people, newcomers, tidy_files):
    folder, (X, y), (new, truth) = tmp_path_factory.mktemp("methods"), people, newcomers
    pairs = Similarities.simulate(y < CUT, 2_000, random_state=0)
    sides = {"first": X.index[pairs.first], "second": X.index[pairs.second]}
    pd.DataFrame(sides | {"same": pairs.same}).to_csv(folder / "two.csv", index=False)
    pd.DataFrame({"low": (truth < CUT).astype(int)}, new.index).to_csv(folder / "low.csv")
    pd.DataFrame({"pay": np.where(truth < CUT, "low", "high")}, new.index).to_csv(
        folder / "words.csv"
    )
    pd.DataFrame({"pay": np.where(y < CUT, "low", "high")}, X.index)[:15].to_csv(folder / "few.csv")
    answers = pd.read_csv(io.BytesIO(tidy_files["pairs.csv"]), dtype=str)
    for role, word in (("winner", "first"), ("loser", "second")):
        side = answers["first"].where(answers["winner"] == word, answers["second"])
        side.rename(role).to_csv(folder / f"{role}.csv", index=False)
    return folder


@pytest.fixture
def two(run, more_files, people):
    """Add files for two classes, and for one side of the comparisons. Return class 1's share."""
    shutil.copytree(more_files, ".", dirs_exist_ok=True)
    return round(np.mean(people[1] < CUT), 2)


@pytest.mark.parametrize(
    ("method", "pairs", "words"),
    [
        ("ra", "pairs", "Err "),
        ("tt", "pairs", "Target transformation"),
        ("rank", "pairs", "RankSVM"),
        ("ra", "winner", "the winners alone"),
        ("tt", "loser", "the losers alone"),
    ],
)
def test_values(run, two, newcomers, method, pairs, words):
    fitted = run(f"fit items.csv {pairs}.csv --target target.csv --method {method} -o m")
    assert words in fitted.stderr
    assert words in run("inspect m").stdout
    assert json.loads(run("inspect m --json").stdout)["estimator"] == type(load("m")).__name__
    predicted = pd.read_csv(io.StringIO(run("predict m new.csv").stdout))
    np.testing.assert_allclose(predicted["prediction"], load("m").predict(newcomers[0]))
    assert json.loads(run("evaluate m new.csv --truth truth.csv --json").stdout)["r2"] > 0.55
    assert (
        json.loads(run("evaluate m items.csv --pairs pairs.csv --json").stdout)["n_pairs"] == 2000
    )
    assert "no intervals" in run("predict m new.csv --interval 0.9", status=2).stderr


@pytest.mark.parametrize(
    ("options", "truth"),
    [
        ("cips --labels few.csv", "words"),
        ("cips --majority low --minority high", "words"),
        ("cips --prior {}", "low"),
        ("sd --prior {}", "low"),
        ("sd --prior {} --majority low --minority high", "words"),
        ("sd --prior {} --labels few.csv --model linear", "words"),
    ],
)
def test_classes(run, two, options, truth):
    assert "Warning" not in run(f"fit items.csv two.csv --method {options.format(two)} -o m").stderr
    result = run(f"evaluate m new.csv --truth {truth}.csv --json")
    assert json.loads(result.stdout)["accuracy"] > 0.78
    assert not result.stderr
    assert run("predict m new.csv").stdout.startswith("id,prediction,probability\n")


def test_beside_the_winners_a_remark_is_left_out_but_another_item_is_not(run, two):
    winners, losers = (pd.read_csv(f"{role}.csv", dtype=str) for role in ("winner", "loser"))
    winners.assign(remark="sure").to_csv("remarks.csv", index=False)
    assert "not used: 'remark'" in run("fit items.csv remarks.csv --method ra -o m").stderr
    winners.assign(beaten=losers["loser"]).to_csv("both.csv", index=False)
    assert "no column 'loser'" in run("fit items.csv both.csv --method ra -o m", status=2).stderr


def test_a_prior_on_the_wrong_side_shows_against_the_truth(run, two):
    run(f"fit items.csv two.csv --method sd --prior {1 - two} -o m")
    assert json.loads(run("evaluate m new.csv --truth low.csv --json").stdout)["accuracy"] < 0.25
    assert "have no names" in run("evaluate m new.csv --truth words.csv").stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("pairs.csv --method cips", "must be auto, ra, tt or rank"),
        ("two.csv --method tt", "must be auto, cips or sd"),
        ("winner.csv", "must be ra or tt"),
        ("pairs.csv --method ra --prior 0.7", "--prior does not apply"),
        ("two.csv --prior 0.7", "--prior does not apply"),
        ("pairs.csv --method ra --model trees", "is a linear model"),
        ("two.csv --method sd", "needs --prior, the share of class 1 among the items. The answers"),
        ("two.csv --method sd --prior 0.5", "--method cips"),
        ("alike.csv --method cips --classes 3", "learns two"),
        ("alike.csv --method cips --labels labels.csv", "names 3 classes"),
    ],
)
def test_options_that_do_not_go_together(run, two, options, message):
    assert message in run(f"fit items.csv {options} -o m", status=2).stderr
    assert not Path("m").exists()
