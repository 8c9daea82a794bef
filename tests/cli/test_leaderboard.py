import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pairlearn
from pairlearn._cli import example_data
from tests.synthetic import crowd

RANK = "leaderboard battles.csv --cluster prompt --control length"
ORDER = list(example_data._MODELS)


@pytest.fixture
def battles(run):
    example_data.write_battles(Path())
    return pd.read_csv("battles.csv")


def test_the_command_gives_what_the_function_does(run, battles):
    result = run(f"{RANK} --by category --elo --json -o out.csv --effects e.csv --plot p.svg")
    rows = pairlearn.leaderboard(
        "battles.csv", cluster="prompt", control="length", by="category", elo=True
    )
    for found in (pd.DataFrame(json.loads(result.stdout)), pd.read_csv("out.csv")):
        pd.testing.assert_frame_equal(found, pd.DataFrame(rows))
    pd.testing.assert_frame_equal(pd.read_csv("e.csv"), pd.DataFrame(rows.effects))
    assert "120 clusters" in result.stderr
    assert all(word in Path("p.svg").read_text() for word in ("writing", "small-wordy", "Elo"))


def test_the_hints_name_the_options_that_put_the_order_right(run, battles):
    plain, controlled = run("leaderboard battles.csv"), run(RANK)
    assert "--cluster prompt" in plain.stderr
    assert "--control length" in plain.stderr
    assert "Warning" not in controlled.stderr
    before, after = (
        [x.split()[0] for x in k.stdout.splitlines()[1:7]] for k in (plain, controlled)
    )
    assert after == ORDER != before


def test_files_share_their_items_and_clusters(run, battles):
    battles[:1_000].to_csv("one.csv", index=False)
    battles[1_000:].rename(columns=lambda x: x.upper()).to_csv("two.csv", sep=";", index=False)
    parts = run(RANK.replace("battles.csv", "one.csv two.csv") + " --json")
    whole = pd.DataFrame(json.loads(run(f"{RANK} --json").stdout))
    pd.testing.assert_frame_equal(pd.DataFrame(json.loads(parts.stdout)), whole)


BAD_LINES = [
    ("leaderboard alike.csv -o out.csv", "holds similarities"),
    (f"{RANK} --plot p.gif -o out.csv", "end the plot's name"),
    (f"{RANK} --by topic -o out.csv", "no column 'topic'"),
    (f"{RANK} -o battles.csv", "battles.csv"),
    (f"{RANK} --effects -", "standard output"),
    (f"{RANK} --judges -", "standard output"),
    (f"{RANK} --segments 2 -o out.csv", "name only 1 judge"),
    ("fit items.csv pairs.csv --control age --method ra -o out.csv", "has no controls"),
    ("fit items.csv alike.csv --control age -o out.csv", "only comparisons have controls"),
    ("fit items.csv pairs.csv --control length -o out.csv", "no column 'length'"),
]


def test_bad_input_writes_nothing(run, battles):
    for line, message in BAD_LINES:
        assert message in run(line, status=2).stderr
        assert not Path("out.csv").exists(), line


def test_a_fit_takes_a_control_from_the_answers(run, battles):
    assert "--control length" in run("fit battles.csv -o m.model").stderr
    result = run("fit battles.csv --control length --item-estimates e.csv -o m.model")
    assert "Controls" in result.stderr
    assert pd.read_csv("e.csv").sort_values("estimate")["id"].tolist()[::-1] == ORDER
    (effect,) = json.loads(run("inspect m.model --json").stdout)["effects"]
    assert 0 < effect["lower"] < effect["estimate"] < effect["upper"]


def test_a_fit_takes_a_control_from_the_items(run, people):
    (X, _), pairs = people, pd.read_csv("pairs.csv", dtype=str)[:600]
    pairs.to_csv("pairs.csv", index=False)
    X = X.assign(words=np.random.default_rng(0).integers(50, 400, len(X)))
    X.to_csv("items.csv")
    words = X["words"].set_axis(X.index.astype(str))
    pairs["words_a"], pairs["words_b"] = (words[pairs[k]].to_numpy() for k in ("first", "second"))
    pairs.to_csv("beside.csv", index=False)
    for name in ("pairs", "beside"):
        run(f"fit items.csv {name}.csv --control words --model linear -o {name}.model")
    one, other = pairlearn.load("pairs.model"), pairlearn.load("beside.model")
    assert "words" not in one.feature_names_in_
    np.testing.assert_array_equal(one.effects_["estimate"], other.effects_["estimate"])


@pytest.mark.slow
def test_it_starts_with_few_libraries(battles):
    """To import these would take several times as long as the work."""
    heavy = ["sklearn", "pandas", "matplotlib", "statsmodels", "formulaic", "joblib"]
    heavy += [f"scipy.{name}" for name in ("stats", "optimize", "interpolate")]
    code = (
        "import sys; from pairlearn._cli.main import main; main(standalone_mode=False);"
        f"assert not (loaded := set({heavy}) & set(sys.modules)), loaded"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, *RANK.split(), "--json"])
    assert [row["name"] for row in json.loads(printed)] == ORDER


def test_segments_judges_and_the_other_options(run):
    answers = crowd(0, 5, 2, per_judge=30, n_items=4, mirrored=True)[0]
    answers.assign(day=answers.index % 7, room=answers.index % 11).to_csv("a.csv", index=False)
    assert "--segments auto" in run("leaderboard a.csv").stderr
    result = run("leaderboard a.csv --segments auto --judges j.csv --plot p.svg --seed 3")
    rows = pairlearn.leaderboard(answers, segments="auto", random_state=3)
    pd.testing.assert_frame_equal(pd.read_csv("j.csv"), pd.DataFrame(rows.judges))
    assert all("Segment 2" in text for text in (result.stdout, Path("p.svg").read_text()))
    line = "leaderboard a.csv --weigh-judges --no-prior --cluster day --cluster room --json"
    with pytest.warns(pairlearn.PairlearnWarning):
        rows = pairlearn.leaderboard(
            pd.read_csv("a.csv"), weigh_judges=True, prior=None, cluster=["day", "room"]
        )
    pd.testing.assert_frame_equal(pd.DataFrame(json.loads(run(line).stdout)), pd.DataFrame(rows))
