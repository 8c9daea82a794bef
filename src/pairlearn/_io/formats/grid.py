"""The table inside a grid of cells: its header, and none of the titles, totals and notes."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from pairlearn._data.tables.cells import Column
from pairlearn._data.tables.notation import NO_NUMBER, read_numbers
from pairlearn._data.tables.source_table import SourceTable, refuse_repeated_names
from pairlearn._layouts.surveys import count_caption_rows
from pairlearn._utils import limits
from pairlearn._utils.arrays import Bools, Ints
from pairlearn._utils.errors import InputError, count, listing, quote
from pairlearn._utils.warnings import Private, warn

INDEX = "Unnamed: 0"
"""What pandas calls a first column that has no name."""
FORMULA = r"'*[=+\-@]"
"""A spreadsheet runs a cell that begins like this, unless an apostrophe comes first."""

_TOP, _SAMPLE, _FEWEST_SHORT = 50, 1_000, 3
_NUMERAL = re.compile(r"\W{0,3}\d[\d.,:/\s-]*\W?")
_UNIT = re.compile(r"[-%$€£¥]|-+|USD|EUR|GBP|CHF|\(\D+\)|\[\D+\]")
_REMARK = re.compile(r"#\s?\w.*|```.*|.*:", re.DOTALL)
_NOTE = re.compile(r"(?i)```|[#*]+ |(sources?|notes?|quelle|generated|exported)\b.*:|\(\d+ rows?\)")
_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum|summe|gesamt|insgesamt):?")
_SUMMARY = re.compile(rf"(?i)({_TOTAL.pattern[4:]}|average|mean|all)\b.*")


@dataclass(frozen=True)
class Grid:
    cells: pl.DataFrame
    """Every cell as text."""
    first_line: int = 1
    widths: Ints | None = None
    """How many cells each row had, if they were padded."""


def find_table(
    grid: Grid, source: str, expected: Collection[str], first: bool = True, last: bool = True
) -> SourceTable:
    """Return the table, and warn of the rows around it that are left out.

    The names in `expected`, in lower case, mark a row as the header. A part of a file that is not
    the `first` begins with a copy of the header, and no titles.
    """
    sheet = _Sheet(grid, source)
    top, start = 0, 1
    if first:
        top = sheet.header(expected)
        start = top + 1 + sheet.subheadings(top)
    end = sheet.end(start) if last else len(sheet.lines)
    for code, rows, what in (
        ("titles", range(top), "above the header"),
        ("subheadings", range(top + 1, start), "of units or descriptions below the header"),
        ("notes", range(end, len(sheet.lines)), "of totals or notes below the table"),
    ):
        if rows:
            warn(
                code,
                "{where}: left out {rows} {what}, beginning with {cell}.",
                where=Private.file(source, f"row {sheet.lines[rows[0]]}"),
                rows=count(len(rows), "row"),
                cell=Private(quote(sheet.first_cell(rows[0]))),
                what=what,
            )
    return sheet.table(top, start, end)


def header_cells(grid: Grid, source: str, expected: Collection[str]) -> tuple[str | None, ...]:
    sheet = _Sheet(grid, source)
    row = sheet.lines[sheet.header(expected)] - grid.first_line
    return grid.cells.row(row)[: None if grid.widths is None else grid.widths[row]]


class _Sheet:
    """The grid's rows that are not empty, numbered from 0."""

    def __init__(self, grid: Grid, source: str) -> None:
        cells = _tidy(grid.cells)
        if not any(column.count() for column in cells):
            raise InputError(f"{source} is empty. Give a header row, and then the data.")
        filled = cells.select(pl.all().is_not_null()).to_numpy()
        rows = np.flatnonzero(filled.any(axis=1))
        self._source = source
        self._cells = cells if len(rows) == len(cells) else cells[rows]
        self._filled: Bools = filled[rows]
        self._widths = None if grid.widths is None else grid.widths[rows]
        self.lines = rows + grid.first_line
        self._top = self._cells.head(_TOP).rows()
        self._dense = np.flatnonzero(self._filled[:_SAMPLE].mean(axis=0) >= 0.5)
        """The columns that are mostly filled."""
        self._n_used = int(self._filled.any(axis=0).sum())
        for size in (pl.all().str.len_bytes(), pl.all().str.len_chars()):  # The first is quicker.
            long = self._cells.select(pl.any_horizontal(size > limits.CELL_LENGTH)).to_series()
            if not long.any():
                return
        raise limits.long_cell(f"{source}, row {self.lines[long.arg_max()]}")

    def row(self, k: int) -> tuple[str | None, ...]:
        return self._top[k] if k < len(self._top) else self._cells.row(k)

    def first_cell(self, k: int) -> str:
        return next(cell for cell in self.row(k) if cell)

    def header(self, expected: Collection[str]) -> int:
        """Return the first row that names the columns. Only an index may go without a name."""
        wide = [
            k
            for k in range(len(self._top))
            if self._filled[k, self._dense[1:]].all() and 2 * self._filled[k].sum() >= self._n_used
        ]
        for k in wide[:3]:
            named = any(cell and cell.casefold() in expected for cell in self._top[k])
            if named and (k == wide[0] or self._are_names(k)):
                return k
        k = next((k for k in wide if not self._is_remark(k)), 0)
        half_filled = self._filled[k - 1].sum() > max(1, len(self._dense) / 2)
        if k and half_filled and not self._are_names(k):
            return k - 1  # A header with a gap, which is refused later.
        return k

    def subheadings(self, top: int) -> int:
        """Count the rows below the header that hold units, or a Qualtrics export's questions."""
        below = self._top[top + 1 : top + 4]
        if n_rows := count_caption_rows(self.row(top), below):
            return n_rows
        if len(below) < 3 or not len(self._dense):
            return 0
        units = [j for j, cell in enumerate(below[0]) if cell]
        signs = all(_UNIT.fullmatch(cell) for cell in below[0] if cell) and below[0] != ("-",)
        if below[0][self._dense[0]] is not None and not signs:
            return 0
        return int(
            not any(_is_numeral(below[0][j]) for j in units)
            and 2 * sum(_is_numeral(below[1][j] or below[2][j]) for j in units) > len(units)
        )

    def end(self, start: int) -> int:
        """Return the row past the last of the data."""
        end = len(self.lines)
        for k in range(end - 1, max(start, end - _TOP), -1):
            if self._filled[k].sum() > 1:
                break
            cell = self.first_cell(k)
            apart = self.lines[k] > self.lines[k - 1] + 1 and len(self._dense) > 1
            if _NOTE.match(cell) or (apart and " " in cell):
                end = k
        for size in (3, 2, 1):  # A total may have an average below it.
            rows = range(end - size, end)
            if rows[0] > start + 1 and all(self._sums_up(k, start, rows[0]) for k in rows):
                return rows[0]
        return end

    def table(self, top: int, start: int, end: int) -> SourceTable:
        header, used = self.row(top), self._filled[start:end].sum(axis=0)
        self._refuse_ragged(top, start, end)
        names: list[str] = []
        columns = []
        for j, column in enumerate(self._cells[start:end].iter_columns()):
            name = header[j]
            if name is None and used[j]:
                if names or column.null_count() or not column.is_unique().all():
                    raise InputError(
                        f"{self._source}, row {self.lines[top]}: column {j + 1} has no name, but "
                        f"row {self.lines[start + self._filled[start:end, j].argmax()]} fills it. "
                        "Name or remove that column."
                    )
                name = INDEX if INDEX not in header else f"{INDEX}.1"
            if name is not None:
                names.append(name)
                columns.append(column)
        refuse_repeated_names(names, self._source)
        lines = self.lines[start:end]
        below = zip(header, self.row(top + 1), strict=True) if start > top + 1 else ()
        captions = {name: cell for name, cell in below if name and cell}
        by_name: dict[str, Column] = dict(zip(names, columns, strict=True))
        return SourceTable(by_name, len(lines), self._source, lines, captions=captions)

    def _refuse_ragged(self, top: int, start: int, end: int) -> None:
        """Refuse a row with other cells than the header. It has a comma too many, or is cut short.

        But if many rows end at the same column, their writer leaves out empty cells at the end.
        """
        if self._widths is None or start == end:
            return
        widths, named = self._widths[start:end], np.flatnonzero(self._filled[top])[-1] + 1
        # Every row may end in a separator that the header lacks, or the other way round.
        even = (widths == widths[0]).all() and widths[0] >= named
        if even and not self._filled[start:end, named:].any():
            return
        sizes, times = np.unique(widths, return_counts=True)
        usual = (times == len(widths)) | (times >= max(_FEWEST_SHORT, len(widths) / 10))
        shortest = min([*sizes[usual & (2 * sizes > named)], self._widths[top]])
        if (odd := (widths < shortest) | (widths > self._widths[top])).any():
            k = int(odd.argmax())
            raise InputError(
                f"{self._source}, row {self.lines[start + k]} has {count(widths[k], 'cell')}, but "
                f"the header has {self._widths[top]}. Give every row the same cells, and quote any "
                "that holds the separator."
            )
        if (short := widths < named).any():
            warn(
                "short_rows",
                "{where}: the last cells are missing from {rows}, and are read as empty: {names}.",
                where=Private.file(self._source, f"row {self.lines[start + short.argmax()]}"),
                rows=count(int(short.sum()), "row"),
                names=listing(filter(None, self.row(top)[shortest:])),
            )

    def _are_names(self, k: int) -> bool:
        """Return whether a row has no number, and no cell that recurs in its own column."""
        return k < len(self._top) and not any(
            _is_numeral(cell)
            or cell.casefold() in NO_NUMBER
            or any(row[j] == cell for row in self._top[k + 1 :])
            for j, cell in enumerate(self._top[k])
            if cell
        )

    def _is_remark(self, k: int) -> bool:
        """Tell a title from the header, where the table is so narrow that a title fills a row."""
        if not self._are_names(k + 1) and not (k + 1 < len(self._top) and self._marked(k + 1)):
            return False
        first = self.first_cell(k)
        alone = self._n_used == 1 and (" " in first or self.lines[k + 1] > self.lines[k] + 1)
        return (self._marked(k) and (self._n_used <= 2 or first[0] == "#")) or alone

    def _marked(self, k: int) -> bool:
        return bool(_REMARK.fullmatch(self.first_cell(k)))

    def _sums_up(self, k: int, start: int, end: int) -> bool:
        """Return whether a row totals those from start to end. An item may be called Total."""
        cells = [(j, cell) for j, cell in enumerate(self.row(k)) if cell]
        labelled = bool(_SUMMARY.fullmatch(cells[0][1]))
        rest = cells[1:] if labelled else cells
        numbers = [j for j, cell in rest if _is_numeral(cell)]
        lacks_text = any(
            not self._filled[k, j]
            and self._filled[start:end, j].all()
            and not _is_numeral(self.row(start)[j])
            for j in self._dense
        )
        if len(numbers) == len(rest) and _TOTAL.fullmatch(cells[0][1]) and (lacks_text or not rest):
            return True
        alone = self._n_used == 1 and end - start >= 10
        nameless = len(self._dense) and not self._filled[k, self._dense[0]]
        if not numbers or not (labelled or alone or nameless):
            return False
        agree = [self._agrees(j, k, start, end, labelled) for j in numbers[:10]]
        return 2 * sum(agree) > len(agree)

    def _agrees(self, j: int, k: int, start: int, end: int, labelled: bool) -> bool:
        """Return whether a cell is its column's sum or, in a row with a label, its mean."""
        column = self._cells[start : k + 1].to_series(j)
        values = read_numbers(column, lambda ways, _: ways[0]).values
        above = values[: end - start][np.isfinite(values[: end - start])]
        if not len(above):
            return False
        with np.errstate(all="ignore"):
            if labelled:
                return bool(np.isclose(values[-1], [above.sum(), above.mean()], rtol=2e-3).any())
            return bool(
                np.isclose(values[-1], above.sum(), rtol=1e-9)
                and values[-1] > 1.5 * np.abs(above).max()
            )


def _tidy(cells: pl.DataFrame) -> pl.DataFrame:
    """Strip spaces and guarding apostrophes, and make empty cells null. Few columns have those."""
    cells = cells.select(pl.all().str.strip_chars())
    guarded = _columns_where(cells, pl.all().str.starts_with("'"))
    cells = cells.with_columns(column.str.replace(f"^'({FORMULA})", "${1}") for column in guarded)
    empty = _columns_where(cells, pl.all().str.len_bytes() == 0)
    return cells.with_columns(column.replace("", None) for column in empty)


def _columns_where(cells: pl.DataFrame, test: pl.Expr) -> list[pl.Expr]:
    return [pl.col(passed.name) for passed in cells.select(test.any()) if passed.item()]


def _is_numeral(cell: str | None) -> bool:
    return bool(cell and len(cell) < 40 and _NUMERAL.fullmatch(cell))
