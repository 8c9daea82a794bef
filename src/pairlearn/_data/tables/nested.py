"""Cells that hold records or lists, as JSON and Parquet have them, spread over columns."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils import limits
from pairlearn._utils.errors import InputError, quote

_LISTS = (list, tuple, np.ndarray)


def spread(name: str, cells: list[Any], source: str, depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Yield columns of plain cells: `name.key` for a record, and `name_1`, ... for a list.

    Anything else that is nested, such as a list of records, becomes its JSON text.
    """
    kinds = {type(cell) for cell in cells if cell is not None and not _is_nan(cell)}
    if not any(issubclass(kind, (dict, *_LISTS)) for kind in kinds):
        yield name, cells
    elif depth >= limits.NESTING:
        raise InputError(
            f"{source}, column {quote(name)}: the cells are nested more than {limits.NESTING} "
            "deep. Flatten the column, or remove it."
        )
    elif kinds == {dict}:
        records = [cell if isinstance(cell, dict) else {} for cell in cells]
        keys = dict.fromkeys(key for record in records for key in record)
        limits.check_extent(len(cells), len(keys), sum(map(len, records)), source)
        for key in keys:
            inner = f"{name}.{key}" if depth or name else str(key)
            yield from spread(inner, [record.get(key) for record in records], source, depth + 1)
    elif kinds <= set(_LISTS) and _are_flat(
        lists := [cell if isinstance(cell, _LISTS) else () for cell in cells]
    ):
        longest = max(map(len, lists))
        limits.check_extent(len(cells), longest, sum(map(len, lists)), source)
        for k in range(longest):
            yield f"{name}_{k + 1}", [each[k] if k < len(each) else None for each in lists]
    else:
        yield name, [_as_json(cell) for cell in cells]


def _is_nan(cell: object) -> bool:
    return isinstance(cell, float) and cell != cell


def _are_flat(lists: list[Any]) -> bool:
    return not any(isinstance(entry, (dict, *_LISTS)) for each in lists for entry in each)


def _as_json(cell: Any) -> Any:
    if not isinstance(cell, (dict, *_LISTS)):
        return cell
    return json.dumps(
        cell, ensure_ascii=False, default=lambda x: x.tolist() if hasattr(x, "tolist") else str(x)
    )


def nesting(text: str) -> int:
    """Return how deeply JSON is nested, without the recursion that parsing it would take."""
    signs = re.sub(r'"(?:[^"\\]++|\\.)*+"?|[^\[\]{}"]++', "", text).encode()
    steps = np.frombuffer(signs.translate(bytes.maketrans(b"[{]}", b"\1\1\xff\xff")), np.int8)
    return int(steps.cumsum(dtype=np.int32).max(initial=0))


def parsed(table: SourceTable, name: str) -> list[Any]:
    """Return a column of JSON texts as values, with None for an empty cell."""
    values = []
    for row, cell in enumerate(table.text(name)):
        try:
            values.append(cell and json.loads(cell if nesting(cell) <= limits.NESTING else ""))
        except json.JSONDecodeError:
            table.fail(
                np.arange(table.n_rows) == row,
                name,
                "{} can't be read as JSON",
                "Export the file again.",
            )
    return values
