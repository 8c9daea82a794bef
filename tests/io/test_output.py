"""Tables out, and files that appear whole or not at all."""

import csv
import io
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairlearn import InputError
from pairlearn._io.output import write_together, write_whole
from pairlearn._io.writers import table_bytes
from tests.io.forms import cells

RUNS = ["=1+1", "+49 30", "-x", "@SUM(A1)", "'=quoted", "+7", "-007", "-1", "http://a.b", "007"]


@given(st.lists(st.text("a0 ,\"'=-@+\né", min_size=1).map(str.strip).filter(bool), min_size=1))
def test_any_text_comes_back_and_none_is_a_formula(read, ids):
    written = table_bytes({"id": ids, "=n": [-1.5] * len(ids)})
    assert cells(read(written)) == {"id": ids, "=n": ["-1.5"] * len(ids)}
    header, *rows = csv.reader(io.StringIO(written.decode()))
    for cell in [*header, *(row[0] for row in rows)]:
        assert cell[0] not in "=+-@" or cell == "-0"


@pytest.mark.parametrize("name", ["a.csv", "a.TSV", "a.csv.gz", "a.jsonl", "a.parquet", "a.xlsx"])
def test_every_format_comes_back(read, name):
    values = np.append(np.random.default_rng(0).standard_normal(9) * 1e-7, np.nan)
    table = read(table_bytes({"id": np.array(RUNS, object), "x": values}, Path(name)))
    assert table.text("id").to_list() == RUNS
    np.testing.assert_allclose(table.numbers("x"), values, rtol=1e-15)


def test_a_workbook_holds_no_formula_and_no_link():
    sheet = zipfile.ZipFile(io.BytesIO(table_bytes({"id": RUNS}, Path("a.xlsx"))))
    xml = sheet.read("xl/worksheets/sheet1.xml")
    assert xml.count(b't="s"') == len(RUNS) + 1
    assert b"<f" not in xml
    assert b"hyperlink" not in xml


@pytest.mark.parametrize("column", [np.zeros(2**20), ["x" * 40_000]])
def test_what_a_sheet_would_cut_short_is_refused(column):
    with pytest.raises(InputError, match="a sheet holds at most"):
        table_bytes({"x": column}, Path("a.xlsx"))


def test_of_several_outputs_none_changes_unless_all_can(tmp_path, monkeypatch):
    old = {tmp_path / "model": b"old", tmp_path / "judges": b"old"}
    write_together({path: [content] for path, content in old.items()})
    failures = iter([None, OSError(28, "No space left on device")])

    def fail(_):
        if failure := next(failures):
            raise failure

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="judges"):
        write_together(dict.fromkeys(old, (b"new",)))
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == old


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch, failure):
    path = tmp_path / "out"
    write_whole(path, b"old")

    def fail(_):
        raise failure

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        write_whole(path, b"new")
    assert [(each, each.read_bytes()) for each in tmp_path.iterdir()] == [(path, b"old")]


@pytest.mark.skipif(os.name != "posix", reason="needs links and file modes")
def test_a_rewrite_keeps_links_and_permissions(tmp_path):
    path, link = tmp_path / "out", tmp_path / "link"
    path.touch(0o600)
    link.symlink_to(path)
    write_whole(link, b"new")
    assert (link.is_symlink(), path.read_bytes(), path.stat().st_mode & 0o777) == (
        True,
        b"new",
        0o600,
    )
