import multiprocessing
import os
import subprocess
import sys
import warnings
from contextlib import closing

import numpy as np
import pandas as pd
import polars as pl
import pytest

from pairlearn import Comparisons, InputError, PairRegressor, suggest
from pairlearn._utils.forks import Interpreter

pytestmark = pytest.mark.slow
needs_fork = pytest.mark.skipif(
    "fork" not in multiprocessing.get_all_start_methods(), reason="the platform can't fork"
)


def work(X, y):
    drawn = Comparisons.simulate(y, 500, random_state=0)
    frame = {"a": X.index[drawn.first], "b": X.index[drawn.second], "a_wins": drawn.outcome}
    pairs = Comparisons.from_frame(pd.DataFrame(frame | {"judge": "ann"}), X.index)
    model = PairRegressor(y, model="linear", random_state=0).fit(X, pairs)
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        predicted = model.predict(X.assign(city="Atlantis"))
    with pytest.raises(InputError, match="no column 'age'"):
        model.predict(X.drop(columns="age"))
    many = pl.DataFrame(
        {
            "x": np.tile(X["age"], 300),
            "c": pl.Series(X["city"].tolist() * 300, dtype=pl.Categorical),
        }
    )
    linear = PairRegressor(model="linear", random_state=0).fit(many[: len(y)], drawn)
    predicted = np.append(predicted, linear.predict(many))
    asked = suggest(X, 5, model=model, random_state=0)
    return predicted, model.score(X, pairs), asked.first, [str(each.message) for each in warned]


@needs_fork
def test_a_forked_worker_gives_what_its_parent_does(people):
    pl.DataFrame({"a": ["x"]}).select(pl.col("a").str.strip_chars())
    with multiprocessing.get_context("fork").Pool(1) as pool:
        found = pool.apply_async(work, people).get(timeout=120)
    np.testing.assert_equal(found, work(*people))
    assert "Atlantis" in found[-1][0]


def test_an_interpreter_outlives_an_error_and_reports_a_crash():
    with closing(Interpreter()) as child:
        with pytest.raises(ValueError, match="invalid literal"):
            child.run(int, "x")
        assert child.run(os.getppid) == os.getpid()
        with pytest.raises(ChildProcessError, match="status 7"):
            child.run(os._exit, 7)


def test_a_script_needs_no_guard_of_main(tmp_path):
    (script := tmp_path / "script.py").write_text(
        "from pairlearn._utils.forks import Interpreter\nprint(Interpreter().run(abs, -3))"
    )
    ran = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
    assert (ran.stdout, ran.stderr) == ("3\n", "")
