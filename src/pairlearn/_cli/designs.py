"""The items and the pairs that a command will put to judges."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pairlearn._data.answers.pair_counts import pair_keys
from pairlearn._data.tables.ids import Ids
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._io.files import Inputs
from pairlearn._io.items import LargeItems
from pairlearn._layouts.inline import Items
from pairlearn._layouts.names import SIDES
from pairlearn._layouts.reader import SAMPLING, TARGETED
from pairlearn._layouts.search import Choices, Search
from pairlearn._layouts.sides import named_sides
from pairlearn._study.items import ShownItems, check_size
from pairlearn._study.rounds import Design
from pairlearn._study.shown_columns import ALL, refuse_battles
from pairlearn._utils.errors import InputError, count
from pairlearn._utils.types import Ints


def read_design(
    files: Inputs,
    items_path: Path,
    n_pairs: int | None,
    *,
    show: Sequence[str],
    within: str | None,
    max_appearances: int | None,
    pairs_path: Path | None,
    id_column: str | None,
    seed: int,
    show_all: bool = False,
    study: Path | None = None,
) -> tuple[ShownItems, Design]:
    if show and show_all:
        raise InputError("Give either --show or --show-all, and not both.")
    try:
        items = files.items(items_path, id_column)
    except InputError:
        if (table := files.glimpse) is not None:  # A table of battles often has no ids.
            refuse_battles(table, list(table.columns))
        raise
    if isinstance(items, LargeItems):
        items.count()
        check_size(items.n_rows, items.source)
        rows = np.arange(items.n_rows)
        ids = Ids(SourceTable({"id": items.ids_of(rows)}, len(rows), items.source), "id")
        items = Items(ids, replace(items.take(rows), origin=None))
    shown = ShownItems.of(items, ALL if show_all else show, within, looks=True, study=study)
    listed = _listed(files.pairs_table(pairs_path), items.ids, shown.groups) if pairs_path else None
    return shown, Design(n_pairs, seed, max_appearances, listed)


def _listed(table: SourceTable, ids: Ids, groups: Ints | None) -> Ints:
    """Return a table's pairs in the form of a plan. Any answers that it has are not read."""
    if not table.n_rows:
        raise InputError(f"{table.source} has no pair. Add a row for each.")
    named = named_sides(Search(table, ids, Choices()), ("first", "second"), SIDES)
    sides = named or [name for name in table.columns if ids.fill(table, name)]
    if len(sides) != 2:
        table.require(["first", "second"], "Put the ids of each pair in these two.")
    first, second = (ids.rows(table, side) for side in sides)
    if (alone := first == second).any():
        table.fail(alone, sides[1], "the item {} is paired with itself", "Remove the row.")
    if groups is not None and (apart := groups[first] != groups[second]).any():
        table.fail(apart, sides[1], "the item {} is of another group", "Leave --within out.")
    once = np.sort(np.unique(pair_keys(first, second, len(ids)), return_index=True)[1])
    if len(repeats := np.delete(np.arange(table.n_rows), once)):
        table.warn(
            "repeated_pairs",
            "{where}: a judge gets each pair once, so {rows} with an earlier pair add nothing.",
            int(repeats[0]),
            rows=count(len(repeats), "row"),
        )
    targeted = np.zeros(table.n_rows, bool)
    if name := table.find(SAMPLING):
        targeted = (table.text(name).str.to_lowercase().fill_null("") == TARGETED).to_numpy()
    return np.stack([first, second, targeted])[:, once]
