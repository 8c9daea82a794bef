"""Records, and short tables, are read as the same rows of a long frame are."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from pairlearn import Comparisons, InputError, PairlearnWarning, PairRegressor, calibrate
from pairlearn._data.tables.cells import FEW_CELLS, from_objects, tidy_text
from pairlearn._data.tables.notation import read_numbers


@pytest.fixture(scope="module")
def wide(people):
    X, y = people
    rng = np.random.default_rng(0)
    X = X.assign(
        senior=X["age"] > 50,
        hired=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=len(X)), "D"),
        grade=pd.Categorical(rng.choice([1, 2, 3, None], len(X))),
        children=pd.array(rng.choice([0, 1, 2, None], len(X)), "Int64"),
    )
    model = PairRegressor(y, model="linear", penalty=1e-3, n_folds=0, random_state=0)
    return model.fit(X, Comparisons.simulate(y, 600, random_state=0)), X


def test_every_form_of_a_few_rows_gives_the_long_frames_predictions(wide):
    model, X = wide
    expected, few = model.predict(X)[:40], X[:40]
    records = few.astype(object).where(few.notna(), None).to_dict("records")
    without_gaps = [{k: cell for k, cell in row.items() if cell is not None} for row in records]
    as_json = [
        row | {"hired": row["hired"].date().isoformat(), "more": {"a": [1]}} for row in records
    ]
    plain = [row | {"hired": row["hired"].date()} for row in records]
    columns = {name: few[name] for name in few}
    for given_rows in (
        few,
        few.to_dict("records"),
        without_gaps,
        as_json,
        pl.DataFrame(plain),
        columns,
    ):
        np.testing.assert_allclose(model.predict(given_rows), expected, rtol=1e-12)
    whole = [k for k, row in enumerate(without_gaps) if len(row) == X.shape[1]][:5]
    for k in whole:
        assert model.predict(dict(reversed(records[k].items()))) == pytest.approx([expected[k]])


def test_predicts_kin_take_records(regressor, classifier, people):
    X = people[0][:3]
    records = X.to_dict("records")
    for method in (
        regressor.predict_interval,
        regressor.decision_function,
        classifier.predict_proba,
    ):
        np.testing.assert_allclose(method(records), method(X))
        np.testing.assert_allclose(method(records[0]), method(X[:1]))
    assert classifier.predict(records).tolist() == classifier.predict(X).tolist()
    np.testing.assert_allclose(regressor.compare(records[0], records), regressor.compare(X[:1], X))
    np.testing.assert_allclose(
        regressor.predict_quantiles(records, 0.3), regressor.predict_quantiles(X, 0.3)
    )


def test_a_records_number_is_not_read_in_the_notation_of_the_fits_text():
    y = np.linspace(0.5, 3, 60)
    X = pd.DataFrame({"size": [f"{size:.2f}".replace(".", ",") for size in y]})
    model = PairRegressor(y, model="linear", penalty=0.1, n_folds=0)
    model.fit(X, Comparisons.simulate(y, 300, random_state=0))
    for number in (1.125, np.float64(1.125), np.float32(1.125)):
        assert model.predict({"size": number}) == model.predict({"size": "1,125"})


def test_named_scores_may_be_records():
    y = np.arange(50.0)
    model = calibrate(pd.DataFrame({"reward": y}), Comparisons.simulate(y, 200, random_state=0), y)
    assert (
        model.predict([{"reward": 9}])
        == model.predict({"reward": 9})
        == model.predict(pd.DataFrame({"reward": [9]}))
    )


def test_bad_records_name_their_fault(linear_regressor):
    row = {"age": 40, "hours": 38, "city": "Oslo"}
    for records, message in [
        ({"age": 40, "city": "Oslo"}, "has no column 'hours'"),
        ({}, "has 0 features"),
        (
            [row, [40, 38, "Oslo"]],
            "row position 1: the first row is a dict, but this one is a list",
        ),
        ([row, row | {"age": "old"}], "row position 1, column 'age': 'old' is not a number"),
        (row | {"age": float("inf")}, "column 'age': the value is infinite"),
        ({"age": [40, 50], "hours": [38], "city": ["Oslo"]}, "must all be of one length"),
    ]:
        with pytest.raises(InputError, match=message):
            linear_regressor.predict(records)
    with pytest.warns(PairlearnWarning, match="saw once or never.*'Bergen'"):
        linear_regressor.predict(row | {"city": "Bergen"})


DATES = st.datetimes().map(lambda at: at.replace(microsecond=0))


@given(
    st.lists(st.none() | st.booleans(), max_size=4)
    | st.lists(st.none() | DATES | st.dates() | DATES.map(dt.datetime.isoformat), max_size=4)
    | st.lists(
        st.sampled_from(["2023-02-29", "2024-01-01 24:00:00", "2024-02-29", "True"]), max_size=3
    )
)
def test_a_few_cells_are_read_as_many_are(values):
    few, many = (read_numbers(from_objects(values * n, "X")) for n in (1, FEW_CELLS + 1))
    np.testing.assert_array_equal(few.values, many.values[: len(values)])
    assert (few.notation, few.words.tolist()) == (many.notation, many.words[: len(values)].tolist())


def test_python_strips_the_spaces_that_polars_does():
    cells = [f"{sign}a{sign}" for sign in map(chr, range(0xD800))]
    assert from_objects(cells, "X").equals(tidy_text(pl.Series(cells)))


@pytest.mark.parametrize("form", [sparse.dok_array, sparse.dok_matrix])
def test_a_sparse_matrix_that_is_also_a_dict_is_no_record(form):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 3)) * (rng.random((60, 3)) < 0.7)
    y = X.sum(axis=1)
    pairs = Comparisons.simulate(y, 200, random_state=0)
    model = PairRegressor(y, model="linear", penalty=0.1, n_folds=0, random_state=0)
    expected = model.fit(X, pairs).predict(X)
    np.testing.assert_allclose(model.predict(form(X[:1])), expected[:1], atol=1e-6)
    np.testing.assert_allclose(model.fit(form(X), pairs).predict(form(X)), expected, atol=1e-6)
    np.testing.assert_allclose(model.compare(form(X[:1]), form(X)), model.compare(X[:1], X))
