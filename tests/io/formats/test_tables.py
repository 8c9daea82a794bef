"""Formats and dialects, from bytes to cells."""

import csv
import datetime as dt
import gzip
import io
import json

import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from pairlearn import InputError, PairlearnWarning
from tests.io import forms
from tests.io.forms import cells, workbook

CITIES = {"id": ["007", "7"], "city": ["NA", "Zürich"]}
ROWS = [["id", "pay", "city"], ["a", "10", "Oslo"], ["b", "20.5", "Rome"], ["c", "30", "Oslo"]]
PLAIN = forms.text(ROWS)
TABLE = {name: list(column) for name, *column in zip(*ROWS, strict=True)}


@pytest.mark.parametrize(
    "content",
    [
        "id,city\n007,NA\n7,Zürich\n",
        "id,city\r\n007,NA\n7,Zürich",
        "id,city\n007,NA\n7,Zürich\n".encode("utf-32"),
        ' id , city\n007, "NA" \n"7" ,Zürich \n',
        "\n\nid,city\n007,NA\n\n,\n7,Zürich\n\n",
        "id,city,\n007,NA\n7,Zürich\n",
        '"sep=;"\nid;city\n007;NA\n7;Zürich',
    ],
)
def test_ordinary_variations_read_alike(read, content):
    assert cells(read(content)) == CITIES


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("id;pay, net\na;1,5\nb;2,5", {"id": ["a", "b"], "pay, net": ["1,5", "2,5"]}),
        ("id,tags\na,x;y\nb,x;z", {"id": ["a", "b"], "tags": ["x;y", "x;z"]}),
        ("pay\n1,5\n2\n3,25", {"pay": ["1,5", "2", "3,25"]}),
        ('id\tfilm\na\t"Up" and more\nb\t5"', {"id": ["a", "b"], "film": ['"Up" and more', '5"']}),
        ("id,0,1\n\n#1,2,3\nTotal,4,9", {"id": ["#1", "Total"], "0": ["2", "4"], "1": ["3", "9"]}),
        ("#,x\n1,a\n2,b", {"#": ["1", "2"], "x": ["a", "b"]}),
        ("^a$,*\n1,2", {"^a$": ["1"], "*": ["2"]}),
    ],
)
def test_what_only_looks_like_a_separator_a_title_or_a_total(read, content, expected):
    assert cells(read(content)) == expected


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("Pay, by city\n\n" + PLAIN, "row 1: left out 1 row above the header"),
        ("Who,How much,Where\n" + PLAIN, "row 1: left out 1 row above"),
        ("```csv\n" + PLAIN + "```", "above the header|below the table"),
        (PLAIN.replace("\n", "\n,EUR,\n", 1), "row 2: left out 1 row of units"),
        (PLAIN.replace("\n", '\nId,Your pay,City\n"{""ImportId"":1}",x,y\n', 1), "2 rows of units"),
        (PLAIN + "Total,60.5,\nAverage,20.17,\n\nFrom our own survey", "row 5: left out 3 rows"),
        (PLAIN + ",60.5,", "row 5: left out 1 row of totals"),
    ],
)
def test_what_is_left_out_is_said(read, content, said):
    with pytest.warns(PairlearnWarning, match=said):
        assert cells(read(content)) == TABLE


@pytest.mark.parametrize("content", ["\na,b\n1,2\n\n3,4\n", '\na,b\n1,"x\ny"\n,\n3,4\n'])
def test_rows_are_numbered_as_a_spreadsheet_shows_them(read, content):
    assert read(content).lines.tolist() == [3, 5]


@pytest.mark.filterwarnings("ignore:.*read as Windows-1252")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-32"])
@pytest.mark.parametrize("cell", ["£5", "½", "±", "™", "~^~", "€1.000"])
def test_a_short_table_of_signs_is_not_garbled(read, encoding, cell):
    for n_rows in (1, 2, 9):
        assert cells(read(("a" + f"\n{cell}" * n_rows).encode(encoding))) == {"a": [cell] * n_rows}


@pytest.mark.parametrize("encoding", ["utf-16-be", "utf-16-le"])
def test_utf_16_with_no_mark_is_read_unless_it_shows_too_little(read, encoding):
    for cell in ("£5", "½", "±", "~^~", "€1.000", "大阪"):
        assert cells(read(("a" + f"\n{cell}" * 9).encode(encoding))) == {"a": [cell] * 9}
    for text in ("a\n½", "a" + "\n™" * 9, "文章\n" + "これは長い日本語の文章です" * 30):
        with pytest.raises(InputError, match=r"name its encoding with --encoding"):
            read(text.encode(encoding))
        name, *column = text.split()
        assert cells(read(text.encode(encoding), encoding=encoding)) == {name: column}


@pytest.mark.parametrize(
    ("name", "cell"), [("a", "\x1b[2Jx"), ("BMI", "x"), ("ID3", "é"), ("MZ", "x")]
)
def test_text_that_could_pass_for_binary_is_read(read, name, cell):
    assert cells(read(f"{name}\n{cell}")) == {name: [cell]}


@pytest.mark.parametrize("header", ["MZ", "ID3", "<meta charset='iso-8859-1'>"])
def test_text_that_looks_like_another_kind_of_file_is_text(read, header):
    assert cells(read(f"{header},city\n1,Zürich\n")) == {header: ["1"], "city": ["Zürich"]}


def test_a_message_names_the_option_or_the_keyword(read):
    with pytest.raises(InputError, match=r"'klingon' is no known encoding\. Correct --encoding"):
        read(PLAIN, encoding="klingon")
    with pytest.raises(InputError, match="with encoding="):
        read(b"a\n\x81\x8d", keywords=True)
    with pytest.raises(InputError, match="Choose one with sheet='NAME'"):
        read(workbook(Old=ROWS, New=ROWS), keywords=True)


def test_an_encoding_that_is_named_is_only_for_what_is_not_unicode(read):
    assert cells(read("a\n½\n™", encoding="cp1251")) == {"a": ["½", "™"]}
    assert cells(read("a\n大阪".encode("shift_jis"), encoding="Shift-JIS")) == {"a": ["大阪"]}


def test_an_encoding_that_is_guessed_is_said_and_can_be_named(read):
    with pytest.warns(PairlearnWarning, match="line 3.*Windows-1252, as in 'Zürich'.*--encoding"):
        assert cells(read("id,city\n007,NA\n7,Zürich".encode("cp1252"))) == CITIES
    assert cells(read("\n".join(["city", "Львів"]).encode("cp1251"), encoding="cp1251")) == {
        "city": ["Львів"]
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (",\n,\n", "is empty"),
        ("a,b\n1,2\n3\n", "row 3 has 1 cell, but the header has 2"),
        ("a;b\n1;2\n1;2;3\n4;5\n", "row 3 has 3 cells"),
        ("a,b\n1,2,5\n2,3,5\n", "row 2 has 3 cells"),
        ('a,b\n1,"2\n3,4\n', "row 2: the row can't be read"),
        ("a,a\n1,2\n", "more than one column called 'a'"),
        ("a,,c\n0,1,2\n3,4,5", "row 1: column 2 has no name"),
        (b"a\n\x81\x8d", "--encoding"),
        (b"a,b\n1,\0", "line 2 has a NUL"),
        (b"\xd0\xcf\x11\xe0", "old xls format"),
        (b"PK\x03\x04\0\0", "can't be read as a workbook"),
        (b"PAR1\0\0PAR1", "can't be read as a Parquet file"),
        (gzip.compress(PLAIN.encode(), mtime=0)[:-9], "damaged gzip"),
        ('{"a": 1}\n{"a": 2,}', "row 2: the JSON can't be read"),
        ('{"a": 1}\n[1]', "row 2 is no JSON object"),
        ('{"a": "\\ud800"}', "surrogate"),
    ],
)
def test_a_file_that_could_be_misread_is_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_workbook_keeps_digits_text_dates_and_row_numbers(read):
    day = dt.datetime(2020, 1, 31)
    rows = [
        [],
        ["id", "x", "day"],
        ["007", 1e-12, day],
        [7, 0.1234567890123456, day.replace(hour=6)],
    ]
    table = read(workbook(Data=rows))
    assert (table.text("id").to_list(), table.lines.tolist()) == (["007", "7"], [3, 4])
    assert table.numbers("x").tolist() == [1e-12, 0.1234567890123456]
    assert table.numbers("day").tolist() == [1580428800, 1580428800 + 6 * 3600]


def test_the_choice_of_sheet(read):
    book = workbook(Old=ROWS[:1] + ROWS[:0:-1], New=ROWS, Pairs=[["a"], ["1"]])
    assert cells(read(book, "pairs")) == {"a": ["1"]}
    assert cells(read(book, sheets=("new",))) == TABLE
    assert cells(read(book, sheets=("Old", "items=New", "pairs=Old"))) == TABLE
    with pytest.raises(InputError, match=r"sheets 'Old', 'New'.*--sheet items=NAME"):
        read(book)
    with pytest.raises(InputError, match="no sheet 'Newer'"):
        read(book, sheets=("Newer",))


@pytest.mark.parametrize(
    ("cell", "said"),
    [
        (b'<c r="B2" t="e"><v>#REF!</v>', "errors such as"),
        (b'<c r="B2"><f>1+1</f><v/>', "no stored value"),
    ],
)
def test_a_cell_that_a_workbook_has_no_value_for_is_said(read, cell, said):
    book = forms.repacked(
        workbook(Data=ROWS),
        "xl/worksheets/sheet1.xml",
        lambda xml: xml.replace(b'<c r="B2"><v>10</v>', cell),
    )
    with pytest.warns(PairlearnWarning, match=said):
        assert read(book).text("pay").to_list() == [None, "20.5", "30"]


def test_records_and_lists_are_spread_over_columns(read):
    rows = [{"id": 2**62 + 1, "who": {"age": 3}, "e": [0.5, 1.5], "chat": [{"a": "b"}]}]
    rows.append({"id": 2, "who": None, "e": [2.5, 3.5], "chat": None})
    pl.DataFrame(rows).write_parquet(buffer := io.BytesIO())
    for content in (buffer.getvalue(), "\n".join(map(json.dumps, rows))):
        assert cells(read(content)) == {
            "id": [str(2**62 + 1), "2"],
            "who.age": ["3", None],
            "e_1": ["0.5", "2.5"],
            "e_2": ["1.5", "3.5"],
            "chat": ['[{"a": "b"}]', None],
        }


CELL = st.text("ab01 ,;\t|\"'\n.é€#", max_size=6).map(str.strip)


@st.composite
def tables(draw):
    names = draw(st.lists(st.text("xyzé", min_size=1, max_size=3), max_size=3, unique=True))
    body = draw(st.lists(st.tuples(*[CELL] * len(names)), min_size=1, max_size=6))
    return [["id", *names], *([f"i{k}", *row] for k, row in enumerate(body))]


def as_written(rows):
    return {name: [cell or None for cell in column] for name, *column in zip(*rows, strict=True)}


def test_a_last_column_that_is_empty_keeps_its_tab(read):
    assert cells(read(b"id\tx\na\t\nb\t\n")) == {"id": ["a", "b"], "x": [None, None]}


@pytest.mark.filterwarnings("ignore::pairlearn.PairlearnWarning")
@settings(max_examples=40 * forms.EFFORT)
@given(
    tables(),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["", "sep={}\n", "A title\n\n", "# Note: one\n"]),
    st.booleans(),
)
def test_any_table_in_any_dialect_reads_back_equal(
    read, rows, separator, end, quoting, encoding, top, packed
):
    written = top.format(separator) + forms.text(rows, separator, "\r\n", quoting)
    assume(encoding != "cp1252" or "é€€" not in written)  # Those bytes are valid UTF-8 too.
    content = written.replace("\r\n", end).encode(encoding)
    assert cells(read(gzip.compress(content) if packed else content)) == as_written(rows)


@pytest.mark.filterwarnings("ignore::pairlearn.PairlearnWarning")
@pytest.mark.parametrize("form", ["xlsx", "Parquet", "JSON Lines"])
@settings(max_examples=8)
@given(rows=tables())
def test_any_table_in_any_format_reads_back_equal(read, form, rows):
    assert cells(read(forms.FORMS[form](rows), sheets=("Data",))) == as_written(rows)


@pytest.mark.slow
def test_a_wide_table(read):
    values = np.random.default_rng(0).standard_normal((3, 2_000))
    table = read(forms.text([[f"x{j}" for j in range(2_000)], *values.tolist()]))
    np.testing.assert_array_equal(
        np.transpose([table.numbers(name) for name in table.columns]), values
    )
