"""Numbers and dates as people write them."""

import datetime as dt
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairlearn import InputError, PairlearnWarning
from pairlearn._data.encoders.encoder import Encoder
from pairlearn._data.tables.frames import as_table
from pairlearn._data.tables.notation import Dialect


def table(cells, habit="commas", other=None, **hints):
    frame = pd.DataFrame({"x": cells} | ({"other": other} if other else {}))
    return replace(as_table(frame, "t"), dialect=Dialect(habit, **hints))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "12,34,567", "1,200"], [1234.5, 1234567, 1200]),
        (["1.234,5", "1.200", "0,125"], [1234.5, 1200, 0.125]),
        (["1 234,5", "1\u202f200", "-,5"], [1234.5, 1200, -0.5]),
        (["CHF 1'234.50", "CHF 7"], [1234.5, 7]),
        (["$1,200", "-$5", "$-6", "($7)", "8"], [1200, -5, -6, -7, 8]),
        (["12,5 €", "3 €"], [12.5, 3]),
        (["15%", "2.5 %", "0"], [0.15, 0.025, 0]),
        (["\u22123.5", "4-", "\uff11\uff12", "1E+3"], [-3.5, -4, 12, 1000]),
        (["1", "NA", "n/a", "#N/A", "NULL", "\u2014", "..", "\\N"], [1] + [np.nan] * 7),
    ],
)
def test_numbers(cells, values):
    np.testing.assert_array_equal(table(cells, "semicolons").numbers("x"), values)


@given(
    st.lists(st.integers(-(10**10), 10**10), min_size=1, max_size=5),
    st.sampled_from(["{}", "${}", "{} €", "{}%"]),
    st.sampled_from([(",", "."), (".", ","), ("\xa0", ","), ("'", "."), ("", ","), ("", ".")]),
)
def test_any_amount_in_any_style_reads_back_equal(cents, unit, marks):
    written = [f"{each / 100:,.2f}".translate({44: marks[0], 46: marks[1]}) for each in cents]
    found = table([unit.format(each) for each in written], "unknown").numbers("x")
    np.testing.assert_allclose(found, np.array(cents) / (1e4 if "%" in unit else 100), rtol=1e-15)


@given(
    st.lists(st.datetimes(dt.datetime(1940, 1, 1), dt.datetime(2039, 1, 1)), max_size=4),
    st.sampled_from(
        [
            "%Y-%m-%d",
            "%Y/%m/%d",
            "%d/%m/%Y",
            "%m/%d/%Y",
            "%m/%d/%y",
            "%d.%m.%Y",
            "%d.%m.%y",
            "%d-%m-%Y",
            "%d %b %Y",
            "%d-%b-%y",
            "%B %d, %Y",
            "%a, %d %b %Y",
        ]
    ),
    st.sampled_from(["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %H:%M:%S.%f-03:30"]),
)
def test_any_date_in_any_style_reads_back_equal(moments, day, time):
    form = day + time
    cells = [each.strftime(form) for each in [*moments, dt.datetime(2001, 2, 28)]]
    parsed = [dt.datetime.strptime(cell, form.replace("-03:30", "%z")) for cell in cells]
    if "%y" in form:
        parsed = [each.replace(year=each.year - 100 * (each.year >= 2040)) for each in parsed]
    expected = [each.replace(tzinfo=each.tzinfo or dt.UTC).timestamp() for each in parsed]
    np.testing.assert_allclose(table(cells).numbers("x"), expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    ("cells", "stray"),
    [
        (["1.5", "2.5", "3,5"], "3,5"),
        (["$1", "$2", "€3"], "€3"),
        (["1%", "2%", "3"], "3"),
        (["1", "2", "3%"], "3%"),
        (["1", "2", "10²"], "10²"),
        (["1", "2", "1,2,3"], "1,2,3"),
        (["1", "2", "2020-01-01"], "2020-01-01"),
        (["13/01/2020", "14/01/2020", "01/15/2020"], "01/15/2020"),
        (["2020-01-01", "2020-01-02", "2020-02-30"], "2020-02-30"),
    ],
)
def test_a_cell_in_another_notation_is_refused(cells, stray):
    with pytest.raises(InputError, match="position 2") as error:
        table(cells).numbers("x")
    assert repr(stray) in str(error.value)


def test_what_can_be_read_two_ways_is_settled_by_evidence_or_by_the_user():
    for cell, mark in (("1.234", ","), ("1,234", ".")):
        with pytest.raises(InputError, match="--decimal point or --decimal comma"):
            table([cell], "semicolons").numbers("x")
        assert table([cell], "semicolons", decimal=mark).numbers("x") == 1234
    assert table(["1,234"], "semicolons", ["0,5"]).numbers("x") == 1.234
    assert table(["1,234", "1.234"]).numbers("x").tolist() == [1234, 1.234]
    assert table(["1.234"], "typed", decimal=",").numbers("x") == 1.234
    with pytest.warns(PairlearnWarning, match="read as thousands"):
        assert table(["1.234"], "semicolons", ["0,5"]).numbers("x") == 1234
    with pytest.warns(PairlearnWarning, match="--decimal comma"):
        assert table(["1.234"], "unknown").numbers("x") == 1.234
    with pytest.raises(InputError, match="--dates day-first"):
        table(["01/02/1970"]).numbers("x")
    assert table(["01/02/1970"], dates="month-first").numbers("x") == 86_400
    assert table(["02/01/1970"], other=["31/01/1970"]).numbers("x") == 86_400
    assert table(["02/01/1970", "31/01/1970"]).take(np.array([0])).numbers("x") == 86_400


@pytest.mark.parametrize(
    ("fitted", "new"),
    [
        (["1.200", "0,5", "7"], "1.200"),
        (["1,200", "0.5", "7"], "1,200"),
        (["01/02/2020", "25/02/2020", "26/03/2020"], "01/02/2020"),
        (["01/02/2020", "02/25/2020", "03/26/2020"], "2020-01-02"),
        (["15%", "20%", "60%"], "0.15"),
        (["$15", "$20", "$60"], "15"),
    ],
)
def test_one_new_row_is_read_as_the_fit_read_its_column(fitted, new):
    encoder = Encoder.fit(table(fitted))
    assert encoder.encode_new(table([new], "semicolons"), "") == encoder.encode(table(fitted))[0]


@pytest.mark.parametrize(
    ("fitted", "new"),
    [
        (["15%", "20%", "60%"], "15"),
        (["15", "20", "60"], "15%"),
        (["$15", "$20", "$60"], "€15"),
        (["2020-01-31", "2021-01-31"], "43861"),
        (["43861", "44227"], "2020-01-31"),
    ],
)
def test_another_unit_at_prediction_is_refused(fitted, new):
    with pytest.raises(InputError, match="but at fitting it held"):
        Encoder.fit(table(fitted)).encode_new(table([new]), "")
