"""The table in which the library gives its results."""

from collections.abc import Collection, Mapping
from html import escape
from textwrap import fill
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pairlearn._utils.errors import InputError, count, quote
from pairlearn._utils.figures import label

_MOST_ROWS, _LONGEST_CELL = 20, 40


class Table(dict[str, NDArray[Any]]):
    """A table of results: a `dict` of equally long arrays.

    `pd.DataFrame(table)` and `pl.DataFrame(table)` both take it. It prints as aligned text, and as
    HTML in a notebook. Of over 20 rows, both show the first and the last ten.

    Parameters
    ----------
    *mapping : dict, or pairs of a name and values, optional
        The columns, as `dict` takes them.
    **columns : array-like
        More columns, by name.

    Attributes
    ----------
    notes : tuple of str
        What a table of estimates rests on. They are printed below it.
    effects, judges, segments : Table or None
        For a leaderboard: the effects of its controls, its judges, and their segments.
    cheap_judges : Table or None
        For a leaderboard with `trust`: how each of the other judges compares with the trusted.
    summary : dict or None
        For a leaderboard: its reliability, and the numbers of items, judges and answers.

    Examples
    --------
    >>> from pairlearn import Table
    >>> table = Table(item=["tea", "coffee"], score=[0.25, -1.5])
    >>> table
    item     score
    tea      0.250
    coffee  -1.500
    [2 rows]
    >>> table["score"].tolist()
    [0.25, -1.5]
    """

    __module__ = "pairlearn"
    notes: tuple[str, ...] = ()
    effects: "Table | None" = None
    judges: "Table | None" = None
    segments: "Table | None" = None
    cheap_judges: "Table | None" = None
    summary: dict[str, Any] | None = None
    _facts: Mapping[str, Any] = MappingProxyType({})
    """What else a leaderboard's report or a plan's plot needs."""

    def __init__(self, *mapping: Any, **columns: Any) -> None:
        for name, values in dict(*mapping, **columns).items():
            self[name] = column = np.asarray(values)
            if column.ndim != 1 or len(column) != self._n_rows:
                raise InputError(
                    f"The column {quote(name)} has the shape {column.shape}. Give each column of a "
                    "Table one list of values, all of one length."
                )

    def __repr__(self) -> str:
        notes = (fill(note, 88) for note in self.notes)
        lines = [*aligned(self).splitlines(), f"[{count(self._n_rows, 'row')}]"]
        return "\n".join([*lines, *map(aligned, self._below), *notes])

    def _repr_html_(self) -> str:
        def row(cells: tuple[str, ...], tag: str) -> str:
            return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

        head, *rows = list(zip(*(cells for cells, _ in self._shown()), strict=True)) or [()]
        body = "".join(row(cells, "td") for cells in rows)
        parts = [
            f"<table><thead>{row(head, 'th')}</thead><tbody>{body}</tbody></table>",
            f"<p>{count(self._n_rows, 'row')}</p>",
            *(table._repr_html_() for table in self._below),
        ]
        return "".join([*parts, *(f"<p>{escape(note)}</p>" for note in self.notes)])

    @property
    def _below(self) -> list["Table"]:
        """The tables that are printed under this one."""
        segments = self.segments if "segment" in self else None
        below = segments, self.effects, self.cheap_judges
        return [table for table in below if table and table._n_rows]

    @property
    def _n_rows(self) -> int:
        return int(np.size(next(iter(self.values()), [])))

    def _where(self, kept: Any, without: Collection[str] = ()) -> "Table":
        return Table({name: column[kept] for name, column in self.items() if name not in without})

    def _parts(self, *keys: str) -> dict[str, "Table"]:
        """Split the rows by those of these columns that it has, and give each part a title."""
        keys = tuple(key for key in keys if key in self)
        places: dict[str, list[int]] = {}
        for k in range(self._n_rows):
            places.setdefault(title_of({key: self[key][k] for key in keys}), []).append(k)
        return {title: self._where(at, keys) for title, at in places.items()}

    def _columns(self) -> dict[str, list[Any]]:
        """Return plain values, with None for NaN."""
        return {k: [None if x != x else x for x in column.tolist()] for k, column in self.items()}

    def _rows(self) -> list[dict[str, Any]]:
        rows = zip(*self._columns().values(), strict=True)
        return [dict(zip(self, row, strict=True)) for row in rows]

    def _shown(
        self, whole: bool = False, decimals: Mapping[str, int] | None = None
    ) -> list[tuple[list[str], bool]]:
        """Return each column's name and cells as text, and whether they are numbers."""
        half, shown = _MOST_ROWS // 2, []
        for name, values in self.items():
            is_cut = len(values) > _MOST_ROWS and not whole
            column = np.append(values[:half], values[-half:]) if is_cut else np.asarray(values)
            cells = _spelled(column, bool(self.notes), (decimals or {}).get(name))
            if is_cut:
                cells.insert(half, "...")
            shown.append(([label(name, _LONGEST_CELL), *cells], column.dtype.kind in "iuf"))
        return shown


def title_of(row: Mapping[str, Any]) -> str:
    """Name the part of a leaderboard that a row is in. It is "" if there is only one."""
    words = [str(row[key]) for key in ("question", "group") if key in row]
    return ", ".join(words + ([f"Segment {row['segment']}"] if "segment" in row else []))


def aligned(table: Table, whole: bool = False, decimals: Mapping[str, int] | None = None) -> str:
    """Write a table as text: every row if `whole`, and with `decimals` for some columns."""
    columns = []
    for cells, numeric in table._shown(whole, decimals):
        align, width = str.rjust if numeric else str.ljust, max(map(len, cells))
        columns.append([align(cell, width) for cell in cells])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def _spelled(column: NDArray[Any], of_estimates: bool, decimals: int | None) -> list[str]:
    """Write a column's cells. Numbers all get the decimals that give the largest four digits.

    A slope may be far smaller than an intercept, so estimates get more where one needs them.
    """
    if column.dtype.kind != "f":
        return [label(cell, _LONGEST_CELL) for cell in column]
    if decimals is not None:
        return [f"{x:z.{decimals}f}" for x in column.tolist()]
    finite = column[np.isfinite(column)]
    size = np.floor(np.log10(np.abs(finite).max(initial=0) or 1))
    has_fractions = (finite % 1).any()
    decimals = int(max(3 - size, 0)) if has_fractions else 0
    if of_estimates and has_fractions:
        smallest = np.floor(np.log10(np.abs(finite[finite != 0]).min()))
        decimals = int(np.clip(1 - smallest, decimals, decimals + 4))
    form = f",.{decimals}f" if -4 <= size < 15 else ".3e"
    return [format(x, form) for x in column.tolist()]
