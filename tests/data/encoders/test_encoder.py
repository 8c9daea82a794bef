import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from pairlearn import InputError, PairlearnWarning
from pairlearn._data.encoders.category import Category
from pairlearn._data.encoders.encoder import Encoder
from pairlearn._data.tables.frames import as_table

MIXED = {
    "size": [1.5, None, 3.0, 8.0, 2.0],
    "count": [1, 2, None, 4, 2],
    "colour": ["red", "NA", None, "red", "NA"],
    "flag": [True, False, True, None, True],
    "day": [dt.date(2020, 1, day) for day in (1, 2, 3, 9)] + [None],
}


def fit(data):
    return Encoder.fit(as_table(data, "X"))


def encode(data, encoder=None):
    return (encoder or fit(data)).encode_new(as_table(data, "X"), "the model")


def test_every_container_gives_the_same_numbers():
    expected = encode(pl.DataFrame(MIXED))
    frame = pd.DataFrame(MIXED)
    for data in (
        frame,
        frame.convert_dtypes(),
        frame.astype({"colour": "category", "day": "datetime64[ns]"}),
        frame.set_axis([4, 0, 3, 1, 2]),
        frame.to_numpy(),
        frame.to_numpy().tolist(),
        pl.DataFrame(MIXED).cast({"colour": pl.Categorical}).lazy(),
        pl.DataFrame(MIXED).cast(pl.String),
    ):
        np.testing.assert_array_equal(encode(data), expected)
    np.testing.assert_array_equal(expected[:, 2], [1, 0, np.nan, 1, 0])
    np.testing.assert_array_equal(np.isnan(expected).sum(axis=0), 1)


@pytest.mark.parametrize(("factor", "offset"), [(1e9, 0), (1e-300, 0), (1e300, 0), (1, 1.7e9)])
def test_units_do_not_matter(factor, offset, seed):
    X = np.random.default_rng(seed).standard_normal((200, 2))
    np.testing.assert_allclose(encode(X * factor + offset), encode(X), atol=1e-5)


def test_one_wild_cell_neither_flattens_its_column_nor_loses_its_place(seed):
    X = np.append(np.random.default_rng(seed).standard_normal(300), 1e15)[:, None]
    encoded = encode(X)[:, 0]
    assert encoded[:-1].std() == pytest.approx(1, abs=0.1)
    assert encoded[:-1].max() < encoded[-1] < 40


def test_masked_cells_are_empty():
    X = np.ma.masked_equal([[1.0], [2.0], [-999.0]], -999)
    np.testing.assert_array_equal(encode(X)[:, 0], [-1, 1, np.nan])


def test_columns_are_matched_by_name():
    frame = pd.DataFrame(MIXED)
    encoder = fit(frame)
    shuffled = frame.iloc[:, ::-1].assign(extra="x")
    np.testing.assert_array_equal(encode(shuffled, encoder), encode(frame))
    np.testing.assert_array_equal(encode(frame.rename(columns=str.upper), encoder), encode(frame))
    with pytest.raises(InputError, match="no column 'colour'"):
        encode(frame.drop(columns="colour"), encoder)
    with pytest.warns(PairlearnWarning, match="by position"):
        np.testing.assert_array_equal(encode(frame.to_numpy(), encoder), encode(frame))
    with pytest.raises(InputError, match="has 2 features, but the model is expecting 5"):
        encode(np.ones((1, 2)), encoder)


def test_an_unseen_category_is_an_empty_cell_with_a_warning():
    encoder = fit(pd.DataFrame({"c": list("aabb")}))
    with pytest.warns(PairlearnWarning, match="empty cells, in 1 row.*'z'"):
        codes = encode(pd.DataFrame({"c": ["b", "z", None]}), encoder)
    np.testing.assert_array_equal(codes[:, 0], [1, np.nan, np.nan])


def test_both_ways_to_write_an_accent_are_one_category():
    encoder = fit(pd.DataFrame({"c": ["Z\u00fcrich", "Zu\u0308rich", "Oslo", "Oslo"]}))
    assert encode(pd.DataFrame({"c": ["Zu\u0308rich", "Z\u00fcrich"]}), encoder).tolist() == [
        [1],
        [1],
    ]


def test_a_column_is_read_at_prediction_as_it_was_at_fitting():
    encoder = fit(pd.DataFrame({"code": pd.Categorical([1, 1, 2, 2]), "n": [1.0, 2, 3, 4]}))
    assert isinstance(encoder.features[0], Category)
    for codes in ([2, 1], [2.0, 1.0], ["2.0", "1"]):
        with pytest.warns(PairlearnWarning, match="column 'n': every cell is empty"):
            encoded = encode(pd.DataFrame({"code": codes, "n": [None, None]}), encoder)
        np.testing.assert_array_equal(encoded, [[1, np.nan], [0, np.nan]])
    with pytest.raises(InputError, match="position 0, column 'n': 'many' is not a number"):
        encode(pd.DataFrame({"code": [1], "n": ["many"]}), encoder)


def test_levels_that_one_row_has_are_not_kept():
    frame = pd.DataFrame({"name": list("wxyz"), "c": list("aabc"), "same": 1, "none": None})
    with pytest.warns(PairlearnWarning, match="'name': no value occurs twice"):
        assert fit(frame).features == (Category("c", ("a",)),)


def test_numbers_are_not_turned_into_categories_in_silence():
    with pytest.raises(InputError, match="position 30, column 'x': 'ten' is not a number"):
        fit(pd.DataFrame({"x": [*map(str, range(30)), "ten"]}))
    for style in ("{},5", "${}", "{}%", "1 {}00"):
        found = encode(pd.DataFrame({"x": [style.format(k) for k in range(1, 10)]}))
        np.testing.assert_allclose(found, encode(np.arange(9.0)[:, None]), atol=1e-6)
    with pytest.warns(
        PairlearnWarning, match="position 40.*'ten' is not a number, so it is read as"
    ):
        found = encode(pd.DataFrame({"x": ["1", "2"] * 20 + ["ten"]}))
    np.testing.assert_array_equal(found[-3:, 0], [-1, 1, np.nan])
    with pytest.warns(PairlearnWarning, match="'many' is not a number, so the whole column"):
        fit(pd.DataFrame({"x": ["1", "2"] * 30 + ["many"] * 2}))
    with pytest.warns(PairlearnWarning, match="take the unit out"):
        fit(pd.DataFrame({"x": [f"{k} kg" for k in range(30)] * 2}))
    with pytest.warns(PairlearnWarning, match="day or the month first.*read as categories"):
        fit(pd.DataFrame({"x": ["01/02/2020", "01/03/2020"] * 2}))
    assert isinstance(fit(pd.DataFrame({"x": ["1", "2", "3+"] * 9})).features[0], Category)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pd.DataFrame({"a": [1, -np.inf]}), "position 1, column 'a': the value is infinite"),
        (pd.DataFrame({"a": ["1", "inf"]}), "infinite"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "more than one column called 'a'"),
        (pl.DataFrame({"a": [[1], [2]]}), "column 'a' holds List"),
        (np.ones((3, 2)), "no feature to learn from"),
        (np.arange(3), "Reshape"),
        (1j * sparse.eye_array(3), "Complex"),
    ],
)
def test_bad_features_are_refused(data, message):
    with pytest.raises(InputError, match=message):
        fit(data)
