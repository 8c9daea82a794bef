"""The rows that an export itself marks as not to be counted.

The rows that Qualtrics writes below its header: the questions, and then their import ids.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from pairlearn._data.tables.source_table import SourceTable
from pairlearn._layouts import names, words
from pairlearn._layouts.search import Search
from pairlearn._utils.errors import count, listing
from pairlearn._utils.types import Bools

Row = Sequence[str | None]
_RESPONSE = "responseid"
_OWN = (_RESPONSE, "v1")


def count_caption_rows(header: Row, below: Sequence[Row]) -> int:
    """A workbook, and the legacy export, have the questions alone."""
    if len(below) > 1 and any('"ImportId"' in (cell or "") for cell in below[1]):
        return 2
    pairs = zip(header, below[0], strict=False) if below else ()
    return int(any(_bare(cell) == _RESPONSE and _bare(name) in _OWN for name, cell in pairs))


def _bare(cell: str | None) -> str:
    return re.sub(r"[\s_]", "", (cell or "")[:20].lower())


def is_qualtrics(table: SourceTable) -> bool:
    return any(_bare(text) == _RESPONSE for text in table.captions.values())


def with_captions(table: SourceTable) -> SourceTable:
    """Take those rows out of a data frame that was read with them."""
    top = table.take(slice(0, 2))
    below = list(zip(*map(top.text, top.columns), strict=True))
    if table.captions or not (n_rows := count_caption_rows(list(table.columns), below)):
        return table
    captions = {name: cell for name, cell in zip(table.columns, below[0], strict=True) if cell}
    return replace(table.take(slice(n_rows, None)), captions=captions, whole=None)


_FLAGS = (
    *("invalid", "rejected", "spam", "tainted", "exclude", "excluded", "deleted", "cancelled"),
    *("canceled", "was cancelled", "skipped", "was skipped", "discarded", "void"),
)
_REASONS = ("reject", "rejection time")
"""Mechanical Turk fills these in for work that is turned down."""
_BAD = (
    *("rejected", "invalid", "spam", "imported spam", "excluded", "deleted", "cancelled"),
    *("canceled", "void", "expired", "returned", "timed out", "skipped", "discarded"),
    *("survey preview", "survey test", "offline survey preview", "preview"),
)
_NOT_REAL = 1 | 2 | 8
"""The bits of Qualtrics' numeric status for a preview, a test and spam."""


def leave_out_invalid(search: Search) -> list[str]:
    """Take those rows out of the search's table. Return the columns that mark rows."""
    table = search.table
    table.require(search.lists.get("valid", []), "Correct the option or the keyword that names it.")
    picks = {
        name
        for each in names.find_twins(table.columns, names.WINNER_FIRST)
        for name in each.columns
    }
    columns = [name for name in search.free if name not in picks] + search.lists.get("valid", [])
    marks = {name: bad for name in columns if (bad := _marked(search, name)) is not None}
    invalid = np.any([np.zeros(table.n_rows, bool), *marks.values()], axis=0)
    search.table = table.without(marks)
    others = {role: name for role, name in search.choices.columns.items() if role != "valid"}
    search.choices = replace(search.choices, columns=others)
    if invalid.any() and not search.choices.all_rows:
        by = listing(name for name in marks if marks[name].any())
        search.left_out.append(
            f"{count(int(invalid.sum()), 'row')} marked as invalid in {by} "
            f"({search.flag('all_rows')} counts them), from {table.row_name(int(invalid.argmax()))}"
        )
        search.table = search.table.take(np.flatnonzero(~invalid)).with_columns({})
    return list(marks)


def _marked(search: Search, name: str) -> Bools | None:
    table = search.table
    if name == search.named.get("valid"):
        if (flags := words.flags(table.text(name))) is None:
            odd = ~table.text(name).str.to_lowercase().is_in(list(words.FLAGS)).fill_null(True)
            table.fail(odd.to_numpy(), name, "{} is neither true nor false", "Write 1 or 0.")
        return flags == 0
    for usual, mark in ((names.ROLES["valid"], 0), (_FLAGS, 1)):
        if names.standing(name, usual) is not None:
            return None if (flags := words.flags(table.text(name))) is None else flags == mark
    if names.standing(name, _REASONS) is not None:
        flags = words.flags(table.text(name))
        return table.text(name).is_not_null().to_numpy() if flags is None else flags == 1
    if names.tokens(name)[-1:] not in (("status",), ("state",), ("validity",)):
        return None
    text = table.text(name)
    if table.find("ResponseId") and (codes := text.cast(pl.Float64, strict=False)).count():
        return codes.fill_null(0).to_numpy().astype(int) & _NOT_REAL > 0
    cells = {cell: words.phrase(cell) for cell in text.drop_nulls().unique().head(100)}
    bad = [cell for cell in cells if cells[cell] in _BAD]
    if not bad or any(words.CHOSEN.get(each) == 1 for each in cells.values()):
        return None  # "Rejected" may be the answer itself.
    return text.is_in(bad).fill_null(False).to_numpy()
