import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

from pairlearn import Comparisons, InputError, PairClassifier, PairRegressor, Similarities, Table


def test_it_prints_as_aligned_text():
    table = Table(name=["Ann", "Bo\x1b"], value=[1234.56, np.nan], share=[0.5, 0.25], n=[3.0, 12.0])
    assert repr(table).splitlines() == [
        "name    value   share   n",
        "Ann     1,235  0.5000   3",
        "Bo\\x1b    nan  0.2500  12",
        "[2 rows]",
    ]
    assert repr(Table()) == "[0 rows]"


def test_a_long_one_shows_both_ends():
    lines = repr(Table(k=np.arange(1_000))).split()
    assert lines == [
        "k",
        *map(str, range(10)),
        "...",
        *map(str, range(990, 1_000)),
        "[1,000",
        "rows]",
    ]


def test_in_a_notebook_text_stays_text():
    assert Table({"<i>": ["<script>"]})._repr_html_() == (
        "<table><thead><tr><th>&lt;i&gt;</th></tr></thead>"
        "<tbody><tr><td>&lt;script&gt;</td></tr></tbody></table><p>1 row</p>"
    )


@pytest.mark.parametrize("columns", [{"a": [1], "b": [1, 2]}, {"a": 1}, {"a": [[1], [2]]}])
def test_columns_must_be_equally_long_lists(columns):
    with pytest.raises(InputError, match="all of one length"):
        Table(columns)


def test_results_are_tables_that_any_frame_takes():
    y = np.arange(40)
    regressor = PairRegressor(y, random_state=0).fit(
        None, Comparisons.simulate(y, 300, random_state=0)
    )
    pairs = Similarities.simulate(y % 2, 300, random_state=0)
    classifier = PairClassifier(random_state=0).fit(None, pairs)
    for model in (regressor, pickle.loads(pickle.dumps(classifier))):
        for table in (model.judges_, model.item_estimates_):
            assert type(table) is Table
            for frame in (pd.DataFrame(table), pl.DataFrame(table)):
                assert list(frame.columns) == list(table)
                first = next(iter(table))
                assert frame[first].to_list() == table[first].tolist()


def test_estimates_show_a_small_slope_beside_a_large_intercept_and_then_their_notes():
    table = Table(estimate=[1234.56, 0.0123])
    table.notes = ("<Note>",)
    assert repr(table).split() == ["estimate", "1,234.560", "0.012", "[2", "rows]", "<Note>"]
    assert table._repr_html_().endswith("<p>&lt;Note&gt;</p>")
