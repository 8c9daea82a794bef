"""`read_study`, and how quickly the commands about a study start."""

import json
import pickle
import re
import shutil
import subprocess
import sys
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pairlearn
from pairlearn import InputError, PairlearnWarning, PairRegressor, Similarities, ask, read_study
from tests.study.test_asking import by_worth
from tests.study.test_commands import RELEASED, run

SOURCE = Path(pairlearn.__file__).parent


@pytest.mark.parametrize("folder", ["study1", "study1-collect"])
def test_it_gives_what_the_command_prints_and_exports(texts, folder):
    shutil.copy(RELEASED / folder / "study.db", "s.db")
    printed = json.loads(run("study s.db --json -o answers.csv --replies replies.csv").stdout)
    study = read_study("s.db")
    assert study == printed
    for name in ("answers", "replies"):
        text = pd.DataFrame(getattr(study, name)).to_csv(index=False)
        pd.testing.assert_frame_equal(pd.read_csv(StringIO(text)), pd.read_csv(f"{name}.csv"))
    judges = pd.DataFrame(printed["judges"]).drop(columns="skipped").fillna(np.nan)
    pd.testing.assert_frame_equal(pd.DataFrame(study.judges), judges, check_dtype=False)


@pytest.mark.usefixtures("random_pairs")
def test_its_pairs_point_into_any_table_and_all_is_from_one_moment(texts):
    asked = ask(texts, by_worth, 40, study="s.db", random_state=0)
    study = read_study(Path("s.db"))
    ask(texts, lambda a, b: 0.5, 2, study="s.db")
    study = pickle.loads(pickle.dumps(study))
    assert (study.ids, len(study.answers["first"])) == (texts["id"].tolist(), 40)
    assert study.pairs().first.tolist() == asked.first.tolist()
    turned = texts[::-1]
    pairs = study.pairs(turned["id"])
    assert pairs.first.tolist() == (39 - asked.first).tolist()
    model = PairRegressor(model="linear", random_state=0).fit(turned[["worth"]] / 7, pairs)
    assert np.corrcoef(model.predict(texts[["worth"]] / 7), texts["worth"])[0, 1] > 0.9


def test_skips_are_in_the_replies_alone(texts):
    with pytest.warns(PairlearnWarning, match="no answer for 2 pairs"):
        ask(texts, lambda a, b: None if a["id"] == "t0" else 1, 40, same=True, study="s.db")
    study = read_study("s.db")
    assert (len(study.answers["same"]), np.isnan(study.replies["answer"]).sum()) == (38, 2)
    with pytest.warns(PairlearnWarning, match="2 rows with no answer"):
        assert isinstance(study.pairs(), Similarities)


@pytest.mark.parametrize(
    ("path", "message"),
    [("s.db", "does not exist"), ("items.csv", "not a study"), (".", "folder"), (3, "is a int")],
)
def test_what_is_no_study_is_refused(texts, path, message):
    with pytest.raises(InputError, match=message):
        read_study(path)


def test_all_sql_about_a_study_is_in_one_module():
    statement = re.compile(r"import sqlite3|\b(SELECT|PRAGMA|INSERT INTO|DELETE FROM) ")
    modules = [m for room in ("_study", "_io", "_cli") for m in (SOURCE / room).rglob("*.py")]
    with_sql = [path.name for path in modules if statement.search(path.read_text("utf-8"))]
    assert with_sql == ["study_database.py"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "more"),
    [("study old.db", {"polars", "scipy"}), ("collect items.csv --question Q --study s.db", set())],
)
def test_the_commands_load_no_library_that_they_dont_need(texts, line, more):
    shutil.copy(RELEASED / "study1" / "study.db", "old.db")
    script = f"""
import sys, time
from pairlearn._cli.main import main
def interrupt(seconds):
    raise KeyboardInterrupt
time.sleep = interrupt
main({line!r}.split(), standalone_mode=False)
print(*sys.modules)
"""
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    heavy = {"sklearn", "scipy.stats", "scipy.optimize", "pandas", "lightgbm", "matplotlib"}
    assert set(loaded.decode().split()) & (heavy | more) == set()
