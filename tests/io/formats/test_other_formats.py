"""PrefLib, Stata and SPSS, and the types that only Parquet and workbooks have."""

import datetime as dt
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
import xlsxwriter

from pairlearn._io.files import Inputs
from pairlearn._io.formats.tables import read_table
from pairlearn._utils import extras
from tests.reading import FRUIT, in_order, read, refusal, tally, write

pytestmark = pytest.mark.usefixtures("one_native_reader")

NAMES = "".join(f"# ALTERNATIVE NAME {k}: {name}\n" for k, name in enumerate(FRUIT[:4], 1))
MODERN = f"# TITLE: A, B\n# DATA TYPE: toi\n# NUMBER VOTERS: 3\n{NAMES}2: 2, {{1, 4}}\n1: 3,1,2\n"
LEGACY = (
    "4\n"
    + NAMES.replace("# ALTERNATIVE NAME ", "").replace(": ", ",")
    + "3,3,2\n2,2,{1,4}\n1,3,1,2\n"
)


@pytest.mark.parametrize("text", [MODERN, LEGACY, "\ufeff" + MODERN.replace("\n", "\r\n")])
def test_preflib(items, text):
    Path("p.toi").write_bytes(text.encode())
    a, b, c, d = FRUIT[:4]
    found = read(f"{items} p.toi")
    assert found.answers() == in_order([(c, a, b)]) + tally([(b, a, 1), (b, d, 1), (a, d, 0.5)] * 2)
    assert found.pairs.weight.sum() == pytest.approx(6)


def test_preflib_with_many_voters_or_a_fault(fruit):
    Path("p").write_text(MODERN.replace("\n2: ", "\n2000000000: "))
    assert (found := read("p")).pairs.weight.sum() == pytest.approx(4e9 + 2)
    assert "states 3 voters" in found.said
    for old, new, message in (
        ("3,1,2", "3,1,9", "row 9: the header has no alternative '9'"),
        ("3,1,2", "3,{1,2", "row 9: .* is no order"),
        ("3,1,2", "3,1,3", "twice"),
        ("toi", "wmd", "holds no orders"),
    ):
        Path("p").write_text(MODERN.replace(old, new))
        refusal("p", message)


PEOPLE = pd.DataFrame(
    {
        "id": [1, 2, 3, 4, 5],
        "region": [1, 2, 2, 9, 1],
        "income": [1_200, 998, 3_400, 2_100, 700],
        "mood": [1, 3, 5, 2, 4],
        "grade": [1, 2, 3, 3, 1],
    }
)
LABELS = {
    "region": {1: "North", 2: "Süd", 9: "Refused"},
    "income": {998: "Don't know"},
    "mood": {1: "Low", 5: "High"},
    "grade": {1: "Poor", 2: "Fair", 3: "Good"},
}


def save(path, frame, labels):
    if path.suffix == ".dta":
        frame.to_stata(path, write_index=False, value_labels=labels, version=int(path.stem))
    else:
        pyreadstat.write_sav(
            frame, path, variable_value_labels=labels, compress=path.suffix == ".zsav"
        )
    return path


@pytest.mark.filterwarnings("ignore::pairlearn.PairlearnWarning")
@pytest.mark.parametrize("name", ["114.dta", "118.dta", "a.sav", "a.zsav"])
def test_value_labels_and_missing_codes(tmp_path, name):
    table = read_table(save(tmp_path / name, PEOPLE, LABELS))
    assert table.text("id").to_list() == list("12345")
    assert table.text("region").to_list() == ["North", "Süd", "Süd", None, "North"]
    assert table.categorical == {"region", "grade"}
    np.testing.assert_array_equal(table.numbers("income"), [1_200, np.nan, 3_400, 2_100, 700])
    for column in ("mood", "grade"):
        np.testing.assert_array_equal(table.numbers(column), PEOPLE[column])


def test_declared_missing_values_and_labelled_answers(fruit):
    pyreadstat.write_sav(
        PEOPLE[["income"]], "t.sav", missing_ranges={"income": [{"lo": 900, "hi": 999}]}
    )
    frame = pd.DataFrame({"income": [1_200, "a", 3_400, 2_100, 700]})
    pyreadstat.write_dta(frame, "t.dta", missing_user_values={"income": ["a"]})
    for name in ("t.sav", "t.dta"):
        with pytest.warns(UserWarning, match="1 empty row"):
            assert Inputs().target(Path(name)).mean() == 1_850
    fruit = dict(enumerate(FRUIT, 1))
    frame = pd.DataFrame({"left": [1, 2], "right": [3, 4], "choice": [2, 1]})
    save(Path("p.sav"), frame, {"left": fruit, "right": fruit, "choice": {1: "Left", 2: "Right"}})
    assert read("items.csv p.sav").answers() == in_order([FRUIT[2::-2], FRUIT[1:4:2]])


def test_a_damaged_file_and_a_missing_extra(fruit, monkeypatch):
    content = save(Path("a.sav"), PEOPLE, LABELS).read_bytes()
    Path("a.sav").write_bytes(content[:300])
    refusal("a.sav", "can't be read as a Stata or SPSS file")
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    with pytest.raises(ImportError, match="extra 'survey'"):
        read("a.sav")


def test_long_decimals_and_uuids_in_parquet(tmp_path):
    keys = [uuid.UUID(int=2**127 + k) for k in range(3)]
    columns = {
        "long": pl.Series([Decimal(10**30 + k) for k in range(3)], dtype=pl.Decimal(38, 2)),
        "amount": [Decimal("1.50"), Decimal("2.25"), None],
        "key": [key.bytes for key in keys],
        "text": [b"sixteen letters!", "é".encode(), None],
    }
    pl.DataFrame(columns).write_parquet(tmp_path / "a")
    table = read_table(tmp_path / "a")
    assert table.text("long").to_list() == [str(10**30 + k) for k in range(3)]
    assert table.text("amount").to_list() == ["1.5", "2.25", None]
    assert table.text("key").to_list() == list(map(str, keys))
    assert table.text("text").to_list() == ["sixteen letters!", "é", None]


@pytest.mark.parametrize("date_1904", [False, True])
def test_durations_are_seconds_in_a_workbook_and_in_csv(tmp_path, date_1904):
    seconds, day = [90, 5_400, 70 * 86_400 + 30], dt.date(1985, 3, 1)
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"date_1904": date_1904}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["took", "born", "n"])
        sheet.write_column(
            1, 0, [k / 86_400 for k in seconds], book.add_format({"num_format": "[h]:mm:ss"})
        )
        sheet.write_column(1, 1, [day] * 3, book.add_format({"num_format": "yyyy-mm-dd"}))
        sheet.write_column(1, 2, [1, 2, 3])
    table = read_table(tmp_path / "a.xlsx")
    assert table.numbers("took").tolist() == seconds
    assert (table.text("born")[0], table.numbers("n").tolist()) == ("1985-03-01", [1, 2, 3])
    write(tmp_path / "a.csv", {"id": list("abc"), "took": ["0:01:30", "01:30:00", "1680:00:30"]})
    assert read_table(tmp_path / "a.csv").numbers("took").tolist() == seconds
