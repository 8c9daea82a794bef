"""Past a limit comes a refusal that names it, before the memory is taken."""

import gzip
import io
import json
import zipfile
from pathlib import Path

import polars as pl
import pytest

from pairlearn import InputError, load
from pairlearn._utils import limits
from tests.io.forms import repacked, workbook

MODEL = (Path(__file__).parents[1] / "released" / "deedd93" / "ra.model").read_bytes()
BOOK, SHEET = workbook(Data=[["id", "x"], ["a", "1"]]), "xl/worksheets/sheet1.xml"
MANY, LONG = range(limits.COLUMNS + 1), "x" * (limits.CELL_LENGTH + 1)


def parquet(frame):
    frame.write_parquet(buffer := io.BytesIO(), row_group_size=len(frame))
    return buffer.getvalue()


def swollen(content, name, mebibytes):
    """Pad one member of a zip with spaces."""
    old, buffer = zipfile.ZipFile(io.BytesIO(content)), io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as new:
        for each in old.namelist():
            with new.open(each, "w") as file:
                file.write(old.read(each))
                for _ in range(mebibytes * (each == name)):
                    file.write(b" " * 2**20)
    return buffer.getvalue()


TABLES = {
    "columns": (lambda: ",".join(map(str, MANY)) + "\n" + "1," * limits.COLUMNS + "1", "columns"),
    "keys": (lambda: json.dumps({f"x{j}": 1 for j in MANY}), "columns"),
    "a list": (lambda: json.dumps({"x": list(MANY)}), "columns"),
    "a cell": (lambda: f"id,x\na,{LONG}", "characters"),
    "an open quote": (lambda: f'id,x\na,"{LONG}', "characters"),
    "a cell of JSON": (lambda: json.dumps({"x": LONG}), "characters"),
    "a cell of Parquet": (lambda: parquet(pl.DataFrame({"x": [LONG]})), "characters"),
    "nesting": (lambda: '{"x":' + "[" * 100_000, "levels"),
    "gzip": (lambda: gzip.compress(b"1,2\n" * 2**20) * 20, "times its size"),
    "a workbook": (lambda: swollen(BOOK, SHEET, 70), "times its size"),
    "a far cell": (
        lambda: repacked(BOOK, SHEET, lambda xml: xml.replace(b'r="B2"', b'r="XFD1048576"')),
        "empty cells",
    ),
    "ragged rows": (lambda: "a,b\n" * 100_000 + "," * 40_000, "empty cells"),
    "scattered keys": (lambda: "\n".join(f'{{"x{j}": 1}}' for j in range(20_000)), "empty cells"),
    "Parquet": (
        lambda: parquet(pl.select(x=pl.repeat(None, limits.SMALL + 1, dtype=pl.Boolean))),
        "cells for each byte",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", TABLES)
def test_a_table_past_a_limit(read, name):
    make, unit = TABLES[name]
    with pytest.raises(InputError, match=rf"limit of [\d,]+ {unit}"):
        read(make())


def test_a_cell_at_the_limit(read):
    assert read(f'id,x\na,"{LONG[1:]}"').text("x")[0] == LONG[1:]


@pytest.mark.parametrize(
    ("make", "unit"),
    [
        (lambda: swollen(MODEL, "intercept.npy", 70), "times its size"),
        (lambda: repacked(MODEL, "manifest.json", lambda _: b"[" * 100_000), "levels"),
    ],
)
def test_a_model_past_a_limit(tmp_path, make, unit):
    (tmp_path / "m").write_bytes(make())
    with pytest.raises(InputError, match=rf"limit of \d+ {unit}"):
        load(tmp_path / "m")


def test_the_absolute_limits_hold_for_files_that_pack_poorly(read, tmp_path, monkeypatch):
    for name in ("UNPACKED_GZIP", "UNPACKED_WORKBOOK", "UNPACKED_MODEL"):
        monkeypatch.setattr(limits, name, 2**20)
    for content in (gzip.compress(b"1,2\n" * 2**19), swollen(BOOK, SHEET, 1)):
        with pytest.raises(InputError, match="limit of 1 MiB"):
            read(content)
    (tmp_path / "m").write_bytes(swollen(MODEL, "intercept.npy", 1))
    with pytest.raises(InputError, match="limit of 1 MiB"):
        load(tmp_path / "m")


def test_the_docs_state_the_limits():
    manual = (Path(__file__).parents[2] / "docs/reference/formats.md").read_text("utf-8")
    for limit in (limits.COLUMNS, limits.CELL_LENGTH, limits.NESTING, limits.PACKING):
        assert f" {limit:,} " in manual
