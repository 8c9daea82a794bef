import multiprocessing
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest

from pairlearn import Comparisons, InputError, PairRegressor, suggest

pytestmark = pytest.mark.skipif(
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


def test_a_forked_worker_gives_what_its_parent_does(people):
    pl.DataFrame({"a": ["x"]}).select(pl.col("a").str.strip_chars())
    with multiprocessing.get_context("fork").Pool(1) as pool:
        found = pool.apply_async(work, people).get(timeout=120)
    np.testing.assert_equal(found, work(*people))
    assert "Atlantis" in found[-1][0]
