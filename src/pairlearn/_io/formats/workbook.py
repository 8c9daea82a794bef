"""A sheet of an xlsx workbook, as a grid of cells."""

import io
import re
import zipfile
from collections.abc import Sequence

import polars as pl

from pairlearn._io.formats import native
from pairlearn._io.formats.grid import Grid
from pairlearn._io.formats.sources import open_zip, read_member
from pairlearn._utils import limits
from pairlearn._utils.errors import InputError, count, listing
from pairlearn._utils.warnings import Private, warn

_FOR_A_ROLE = re.compile("(items|pairs|target|labels|truth|anchors|grades|roster|checks)=")
_CELL = re.compile(rb"<(?:\w+:)?c(\s[^<>]*+)?(?<!/)>")
_REFERENCE = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]+)(\d+)""")
_FIRST_YEARS = 4 * 365 * 86_400


def read_sheet(
    content: bytes, source: str, role: str, wanted: Sequence[str], keywords: bool
) -> tuple[Grid, str]:
    """Return the cells of the sheet that is wanted, called `role`, or alone in holding a table.

    Each of `wanted` is a sheet's name, or ROLE=NAME. With `keywords`, a message is for a caller
    in Python.
    """
    for_role = [sheet.partition("=")[2] for sheet in wanted if sheet.startswith(f"{role}=")]
    asked = for_role or [sheet for sheet in wanted if not _FOR_A_ROLE.match(sheet)]
    names, sheets = native.read("workbook", source, _checked(content, source), [*asked, role])
    option = "sheet=" if keywords else "--sheet"
    folded = set(map(str.casefold, names))
    # A name with no role may be meant for another input's workbook.
    required = for_role or (asked and len(names) > 1 and role not in folded)
    if required and folded.isdisjoint(map(str.casefold, asked)):
        raise InputError(
            f"{source} has no sheet {listing(asked)}. Its sheets are {listing(names)}. "
            f"Correct {option}."
        )
    filled = [name for name, (text, *_) in sheets.items() if text.height]
    tables = [name for name in filled if _holds_a_table(sheets[name][0])] or filled
    if not tables:
        raise InputError(f"{source} is empty. Give a header row, and then the data.")
    if len(tables) > 1:
        remedy = f"--sheet NAME or, if it serves for several inputs, with --sheet {role}=NAME"
        raise InputError(
            f"{source} has the sheets {listing(tables)}. Choose one with "
            + ("sheet='NAME'." if keywords else f"{remedy}.")
        )
    if len(filled) > 1:
        warn(
            "other_sheets",
            "{where}: only the sheet {sheet} is read. {option} chooses another.",
            where=Private.file(source),
            sheet=Private.cell(tables[0]),
            option=option,
        )
    return Grid(pl.DataFrame(list(map(_exact, *sheets[tables[0]])))), tables[0]


def _checked(content: bytes, source: str) -> bytes:
    """Pack the workbook anew, as the native reader takes its sizes and its cells on trust."""
    try:
        archive = open_zip(content, limits.UNPACKED_WORKBOOK)
        members = {name: read_member(archive, name) for name in dict.fromkeys(archive.namelist())}
    except Exception as error:  # zipfile and zlib have many of their own.
        raise native.damaged("workbook", source, error) from None
    if not any(name.lower().endswith("workbook.xml") for name in members):
        raise InputError(
            f"{source} is a zip file, but no xlsx workbook. Unpack it, or save it as xlsx."
        )
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as plain:
        for name in filter(None, members):
            if b"sheetData" in members[name]:
                _check_sheet(members[name], source)
            plain.writestr(name, members[name])
    return buffer.getvalue()


def _check_sheet(xml: bytes, source: str) -> None:
    """Refuse cells so scattered that the reader would fill memory, and warn of unreadable ones."""
    letters, last_row, n_cells = {b"A"}, 1, 0
    for cell in _CELL.finditer(xml):
        n_cells += 1
        if reference := _REFERENCE.search(cell[0]):
            letters.add(reference[1])
            last_row = max(last_row, int(reference[2][:12]))
    last = max(letters, key=lambda column: (len(column), column.upper())).upper()[:8]
    n_columns = sum((letter - 64) * 26**k for k, letter in enumerate(reversed(last)))
    limits.check_extent(last_row, n_columns, n_cells, source)
    if n_errors := len(re.findall(rb"""\st=["']e["']""", xml)):
        warn(
            "error_cells",
            "{where}: errors such as #DIV/0! are read as empty, in {cells}.",
            where=Private.file(source),
            cells=count(n_errors, "cell"),
        )
    if n_blank := len(re.findall(rb"</f>\s*(?:<v\s*/>|<v></v>|</c>)", xml)):
        warn(
            "uncomputed_formulas",
            "{where}: formulas have no stored value, and are read as empty, in {cells}. Open the "
            "workbook and save it again to compute them.",
            where=Private.file(source),
            cells=count(n_blank, "cell"),
        )


def _holds_a_table(text: pl.DataFrame) -> bool:
    """Tell a table from notes, which are a few lines of words."""
    filled = text.select(pl.all().is_not_null()).to_numpy().sum(axis=1)
    numbers = sum(column.cast(pl.Float64, strict=False).count() for column in text)
    return bool((filled > 1).sum() > 2 or numbers > 2)


def _exact(text: pl.Series, numbers: pl.Series, elapsed: pl.Series) -> pl.Series:
    """Return a column as text, mended by its two other readings.

    As text, fastexcel rounds a number to nine decimals, and gives every date a time. It writes a
    duration, or a time of day, as a date at the start of the workbook's calendar.
    """
    seconds = (elapsed.dt.total_milliseconds() / 1000).set(numbers.is_not_null(), None)
    if 2 * (seconds < _FIRST_YEARS).sum() > seconds.count():
        text = seconds.cast(pl.String).str.strip_suffix(".0").fill_null(text).rename(text.name)
    rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    text = numbers.cast(pl.String).zip_with(rounded, text).rename(text.name)
    return text.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "${1}")
