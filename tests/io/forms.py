"""Rows of cells, saved as people and programs save them."""

import csv
import gzip
import io
import json
import os
import re
import zipfile

import polars as pl
from xlsxwriter import Workbook

EFFORT = int(os.environ.get("PAIRLEARN_EFFORT", "1"))
"""A multiple of the usual number of random files. `make claims` tries ten times as many."""


def cells(table):
    return {name: table.text(name).to_list() for name in table.columns}


def text(rows, separator=",", end="\n", quoting=csv.QUOTE_MINIMAL):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator, lineterminator=end, quoting=quoting).writerows(rows)
    return buffer.getvalue()


def typed(cell):
    """As a spreadsheet or a program holds a cell: a number, if it writes the same."""
    if re.fullmatch(r"-?(0|[1-9]\d{0,12})(\.\d*[1-9])?", cell):
        return float(cell) if "." in cell else int(cell)
    return cell or None


def workbook(**sheets):
    buffer = io.BytesIO()
    with Workbook(
        buffer, {"in_memory": True, "strings_to_formulas": False, "default_date_format": "dd/mm/yy"}
    ) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for k, row in enumerate(rows):
                sheet.write_row(
                    k, 0, [typed(each) if isinstance(each, str) else each for each in row]
                )
    return buffer.getvalue()


def records(rows):
    return [dict(zip(rows[0], map(typed, row), strict=True)) for row in rows[1:]]


def parquet(rows):
    frame = pl.DataFrame(records(rows), infer_schema_length=None, strict=False)
    frame.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def repacked(content, name, change):
    """Change one member of a zip."""
    old, buffer = zipfile.ZipFile(io.BytesIO(content)), io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as new:
        for each in old.namelist():
            new.writestr(each, change(old.read(each)) if each == name else old.read(each))
    return buffer.getvalue()


def _fractions(rows, write):
    return [[write(float(c)) if re.fullmatch(r"\d+\.\d+", c) else c for c in row] for row in rows]


def _german(value):
    return f"{value:,}".translate(str.maketrans(".,", ",."))


def _total(rows):
    sums = [
        str(sum(map(float, filter(None, column)))) if re.fullmatch(r"\d+\.\d+", column[0]) else ""
        for column in zip(*rows[1:], strict=True)
    ]
    return text([*rows, sums if sums[0] else ["Total", *sums[1:]]])


FORMS = {
    "semicolons": lambda rows: text(rows, ";"),
    "tabs": lambda rows: text(rows, "\t"),
    "sep line": lambda rows: "sep=|\r\n" + text(rows, "|", "\r\n"),
    "all quoted": lambda rows: text(rows, quoting=csv.QUOTE_ALL),
    "decimal commas": lambda rows: text(_fractions(rows, _german), ";"),
    "thousands and a currency": lambda rows: text(_fractions(rows, "${:,}".format)),
    "spaces between thousands": lambda rows: text(
        _fractions(rows, lambda value: _german(value).replace(".", "\xa0") + " €"), ";"
    ),
    "exponents": lambda rows: text(_fractions(rows, "{:.12E}".format)),
    "plus signs": lambda rows: text(_fractions(rows, "{:+}".format)),
    "remarks": lambda rows: text([[*rows[0], "Remarks"], *([*row, "checked"] for row in rows[1:])]),
    "units": lambda rows: text(
        [rows[0], ["$" if re.fullmatch(r"\d+\.\d+", c) else "" for c in rows[1]], *rows[1:]]
    ),
    "byte-order mark": lambda rows: text(rows).encode("utf-8-sig"),
    "UTF-16": lambda rows: text(rows, "\t", "\r\n").encode("utf-16"),
    "UTF-16 with no mark": lambda rows: text(rows).encode("utf-16-le"),
    "Windows-1252": lambda rows: text(rows).encode("cp1252"),
    "old Mac line ends": lambda rows: text(rows, end="\r"),
    "title": lambda rows: "Survey of 2024\n\n" + text(rows),
    "padded title": lambda rows: text([["Our survey"] + [""] * (len(rows[0]) - 1), *rows]),
    "comments": lambda rows: "# Exported: 2024-01-31\n# Source: a survey\n" + text(rows),
    "note below": lambda rows: text(rows) + "\nSource: a survey\n",
    "total": _total,
    "empty rows and columns": lambda rows: text(
        [["", *row, ""] for row in [*rows[:3], [""] * len(rows[0]), *rows[3:]]]
    ),
    "trailing separators": lambda rows: text([rows[0], *([*row, ""] for row in rows[1:])]),
    "index": lambda rows: text([[k - 1 if k else "", *row] for k, row in enumerate(rows)]),
    "spaces": lambda rows: text([[f" {cell} " for cell in row] for row in rows]),
    "capitals": lambda rows: text([[name.upper() for name in rows[0]], *rows[1:]]),
    "missing values": lambda rows: text([[cell or "#N/A" for cell in row] for row in rows]),
    "gzip": lambda rows: gzip.compress(text(rows).encode()),
    "xlsx": lambda rows: workbook(Notes=[["From a survey"]], Data=[["Our survey"], [], *rows]),
    "Parquet": parquet,
    "JSON Lines": lambda rows: "\n".join(map(json.dumps, records(rows))),
    "JSON": lambda rows: json.dumps(records(rows), indent=1),
}
