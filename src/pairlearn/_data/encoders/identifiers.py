"""Columns that identify rows, or their groups, and measure nothing."""

from dataclasses import replace

import numpy as np

from pairlearn._data.encoders.base import UnusableColumnError
from pairlearn._data.layouts import names
from pairlearn._data.tables.parsing.notation import read_numbers
from pairlearn._data.tables.source_table import SourceTable

_ID_WORDS = {"id", "uid", "uuid", "guid", "identifier"}
_OWNERS = (
    *("respondent", "resp", "response", "participant", "subject", "subj", "user", "worker", "case"),
    *("record", "row", "serial", "item", "person", "household", "hh", "customer", "account"),
    *("employee", "student", "patient", "session", "doc", "unique"),
)
_ID_NAMES = {"pid", *(owner + "id" for owner in _OWNERS)}
_NUMBERINGS = {
    *("index", "idx", "row", "key", "serial", "no", "nr", "unnamed0", "level0", "rownames"),
    *(owner + end for owner in _OWNERS for end in ("no", "nr", "num", "number", "key", "index")),
}
"""These are ids only where no two rows share one: a seat's row is a feature."""
_KEY = r"^(\{?[0-9a-fA-F-]{24,}\}?|[^@\s]+@[^@\s]+\.\w+)$"
"""A UUID, a hash or an e-mail address, whose runs of letters would pass for words."""
_GLANCE = 100


def with_identifier_as_category(table: SourceTable, name: str) -> SourceTable:
    """Refuse a column that identifies rows. One that identifies groups holds categories."""
    if not table.named or name in table.categorical or not _is_identifier(table, name):
        return table
    text = table.text(name).drop_nulls()
    if 2 * text.n_unique() > len(text):
        table.warn(
            "id_column",
            "{where} looks like an id, so it is not used. Leave it out to silence this warning. "
            "If it is a feature, rename it.",
            column=name,
        )
        raise UnusableColumnError
    return replace(table, categorical=table.categorical | {name})


def _is_identifier(table: SourceTable, name: str) -> bool:
    words, column = names.tokens(name), table.columns[name]
    named = {*words[:1], *words[-1:]} & _ID_WORDS or "".join(words) in _ID_NAMES
    if named or ("".join(words) in _NUMBERINGS and table.text(name).is_unique().all()):
        values = read_numbers(column).values
        return not (values[np.isfinite(values)] % 1).any()
    if isinstance(column, np.ndarray) or (first := column.head(_GLANCE).drop_nulls()).is_empty():
        return False
    return bool(first.str.contains(_KEY).all() and first.str.contains("[a-fA-F@]").any())
