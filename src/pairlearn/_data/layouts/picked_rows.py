"""The rows that the user picked by their cells, with `where`."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from pairlearn._data.layouts.search import Search, UnansweredError, key
from pairlearn._utils.errors import count, listing
from pairlearn._utils.warnings import Private


def pick_rows(search: Search, columns: Iterable[str]) -> None:
    """Keep the rows of the search's table that have a wanted value in each of these columns.

    A value that no cell spells exactly may differ in case, or as 1 does from 1.0.
    """
    for given in list(columns) if search.table.n_rows else ():
        table, others = search.table, dict(search.choices.where)
        name, wanted = table.column(given, "Correct the column of rows to read."), others.pop(given)
        text = table.text(name).fill_null("")
        cells = text.unique(maintain_order=True).to_list()
        inexact = {key(value) for value in wanted if value not in cells}
        matches = [cell for cell in cells if cell in wanted or (inexact and key(cell) in inexact)]
        lacking = [value for value in wanted if key(value) not in map(key, matches)]
        if not matches:
            raise UnansweredError(
                f"{table.place(None, name)}: no row has {listing(lacking)}. Pick one of "
                f"{listing(cells)}."
            )
        if lacking:
            values = Private(listing(lacking))
            table.warn("no_such_rows", "{where}: no row has {values}.", column=name, values=values)
        rows = np.flatnonzero(text.is_in(matches))
        search.table = table.take(rows).with_columns({})
        search.choices = replace(search.choices, where=others)
        search.aside = [*search.aside, name]
        search.notes.append(
            f"It reads the {count(len(rows), 'row')} of {table.n_rows:,} in which "
            f"{listing([name])} is {' or '.join(listing([cell]) for cell in matches)}."
        )
