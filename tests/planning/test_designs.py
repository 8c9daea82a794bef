"""`plan`. How well it foretells fits and analyses is among the claims."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from pairlearn import InputError, leaderboard, plan, plots
from pairlearn._planning.precision import spread_at
from tests.leaderboard.scripts import judged
from tests.study.test_commands import run


def chosen(table):
    (row,) = table._where(table["chosen"])._rows()
    return row


@pytest.mark.parametrize("accuracy", [0.55, 0.7, 0.9])
def test_judges_of_that_spread_have_that_accuracy(accuracy, seed):
    rng = np.random.default_rng(seed)
    leads = spread_at(accuracy) * np.abs(rng.normal(0, 2**0.5, 200_000))
    assert np.mean(leads > rng.logistic(size=len(leads))) == pytest.approx(accuracy, abs=0.006)


def test_the_chosen_design_is_the_cheapest_that_reaches_the_goal_and_does_so(seed):
    table = plan(200, judge_accuracy=0.8, reliability=0.85, pair_cost=0.5, random_state=seed)
    assert list(table) == [
        "n_pairs",
        "n_labels",
        "cost",
        "reliability",
        "item_rmse",
        "se_ratio",
        "chosen",
    ]
    row = chosen(table)
    assert row["cost"] == row["n_pairs"] / 2 == table["cost"][table["reliability"] >= 0.85].min()
    assert row["reliability"] == pytest.approx(0.85, abs=0.001)
    assert table.notes[0].startswith(f"Ask {row['n_pairs']:,} pairs")
    assert (np.diff(table["reliability"]) > 0).all()
    assert table["item_rmse"] == pytest.approx(np.sqrt(1 - table["reliability"]))
    rng = np.random.default_rng(seed)
    values = rng.normal(size=200)
    answers = judged(spread_at(0.8) * values / values.std(), round(row["n_pairs"] / 100), rng)
    assert leaderboard(answers.drop(columns="judge")).summary["reliability"] == pytest.approx(
        0.85, abs=0.04
    )


def test_a_budget_is_shared_between_pairs_and_labels():
    table = plan(
        1_000, budget=3_000, pair_cost=0.1, label_cost=5, judge_validity=0.7, explained=0.3
    )
    row = chosen(table)
    assert row["n_labels"] > 0
    assert row["cost"] == pytest.approx(0.1 * row["n_pairs"] + 5 * row["n_labels"]) == 3_000
    assert row["item_rmse"] == table["item_rmse"][table["cost"] <= 3_000].min()


def test_labels_end_the_trust_in_the_judges_and_all_of_them_leave_no_error():
    table = plan(400, n_pairs=[0, 4_000], n_labels=[0, 25, 100, 400], judge_validity=0.7)
    ratios, errors = (table[name].reshape(4, 2) for name in ("se_ratio", "item_rmse"))
    assert ratios[0, 1] < ratios[2, 1] < ratios[1, 1]
    assert ratios[2, 0] == pytest.approx((400 / 100) ** 0.5, rel=0.03)  # The labels alone
    assert ratios[3] == pytest.approx(1)
    assert np.isnan(ratios[0, 0])
    assert errors[0, 0] == 1 > errors[0, 1] > errors[2, 1] > (1 - 0.7**2) ** 0.5
    assert errors[3].tolist() == [0, 0]


def test_a_goal_past_the_budget_chooses_nothing_and_says_what_it_takes():
    table = plan(20, reliability=0.95, budget=50)
    assert not table["chosen"].any()
    assert f"0.95 takes {chosen(plan(20, reliability=0.95))['n_pairs']:,} pairs" in table.notes[0]


def test_a_pilot_with_no_agreement_chooses_nothing():
    table = plan(20, pilot=pd.DataFrame({"winner": [*"abc"] * 9, "loser": [*"bca"] * 9}))
    assert not table["chosen"].any()
    assert "could be luck" in table.notes[0]


@pytest.mark.filterwarnings("ignore::pairlearn.PairlearnWarning")
def test_the_command_takes_a_pilot_in_place_of_the_accuracy(tmp_path, monkeypatch, seed):
    monkeypatch.chdir(tmp_path)
    pilot = judged(np.linspace(-3, 3, 40), 12, np.random.default_rng(seed))
    pilot.to_csv("pilot.csv", index=False)
    table = plan(40, n_pairs=[240, 720], pilot=pilot, judge_accuracy=0.55)
    reached = leaderboard(pilot).summary["reliability"]
    assert table["reliability"] == pytest.approx(
        [reached, 3 * reached / (1 + 2 * reached)], abs=0.03
    )
    line = "plan 40 --n-pairs 240 --n-pairs 720 --pilot pilot.csv"
    assert json.loads(run(f"{line} --json").stdout) == table._rows()
    Path("p.csv").write_text(",".join(table) + "\n" + "1," * 6 + "1\n")  # An earlier plan
    assert "The pilot's 240 answers" in run(f"{line} -o p.csv --plot p.svg").stderr
    assert pd.read_csv("p.csv")["n_pairs"].tolist() == [240, 720]
    assert "Reliability" in Path("p.svg").read_text()
    assert "once" in run("plan 40 --n-items 50", 2).output
    ax = plots.plan(table, "item_rmse", Figure().add_subplot())
    assert ax.lines[0].get_xydata().T.tolist() == [[240, 720], table["item_rmse"].tolist()]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_items": 1}, "n_items must be a whole number, 2 or more"),
        ({"reliability": 1}, "No number of answers reaches"),
        ({"reliability": 90}, "between 0 and 1"),
        ({"judge_accuracy": 0.5}, "a coin has 0.5"),
        ({"judge_validity": 1.2}, "from 0 to 1"),
        ({"explained": 1}, "leaves no error"),
        ({"budget": 0.5}, "buys no pair"),
        ({"label_cost": -1}, "label_cost must be"),
        ({"n_labels": [10, 51]}, "no more than 50"),
        ({"n_pairs": range(200)}, "Give 1 to 100"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        plan(**{"n_items": 50} | arguments)
