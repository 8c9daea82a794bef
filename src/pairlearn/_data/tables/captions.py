"""The rows that Qualtrics writes below its header: the questions, and then their import ids."""

import re
from collections.abc import Sequence
from dataclasses import replace

from pairlearn._data.tables.source_table import SourceTable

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
