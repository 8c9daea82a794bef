"""The layouts of pairs, in the order in which they are tried.

The rows that the user picked by their cells, with `where`.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from pairlearn._data.tables.ids import Ids
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._layouts import sides
from pairlearn._layouts.controls import set_aside
from pairlearn._layouts.exports.crowd_platforms import without_platform
from pairlearn._layouts.exports.invalid_rows import is_qualtrics, leave_out_invalid, with_captions
from pairlearn._layouts.exports.label_studio import from_label_studio
from pairlearn._layouts.exports.two_tables import qualify_ids
from pairlearn._layouts.readers import groups, lists, matrices, rows
from pairlearn._layouts.readers import surveys as survey_lists
from pairlearn._layouts.readers import surveys as survey_pairs
from pairlearn._layouts.refusal import no_layout
from pairlearn._layouts.search import Choices, Layout, Search, UnansweredError, key
from pairlearn._layouts.triplets import refuse_triplets
from pairlearn._utils.errors import InputError, count, listing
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


# From the layouts that their columns' names prove, to those that only their cells suggest.
_LAYOUTS = (
    matrices.square_of_wins,
    rows.with_named_sides,
    lists.row_for_each_list,
    rows.winner_and_loser,
    groups.row_for_each_item,
    survey_lists.column_for_each_choice,
    matrices.column_for_each_item,
    rows.with_other_sides,
    survey_pairs.column_for_each_pair,
)
_SURVEYS = (survey_lists.column_for_each_choice, survey_pairs.column_for_each_pair)
"""These go first in Qualtrics' exports, whose columns Q1_1 and Q1_2 look like two sides."""
_EXPORTS = (without_platform, from_label_studio, qualify_ids)


def start(table: SourceTable, ids: Ids | None, choices: Choices) -> Search:
    search = Search(table, ids, choices)
    named = [name for role in choices.columns for name in search.lists[role]]
    table.require(named, "Correct the option or the keyword that names it.")
    if len(set(named)) < len(named):
        raise InputError(f"One column is named for two roles: {listing(named)}.")
    if not table.n_rows:
        raise InputError(f"{table.source} has no pair. Add a row for each answer.")
    return search


def find_layout(table: SourceTable, ids: Ids | None, choices: Choices) -> tuple[Search, Layout]:
    plain = Search(with_captions(table), ids, choices)
    # The user may name a column as the file has it, or as an export's step leaves it.
    pick_rows(plain, filter(table.find, choices.where))
    for step in _EXPORTS:
        step(plain)
    pick_rows(plain, plain.choices.where)
    pooled = [name for name in plain.choices.pooled if not table.find(name)]
    for name in pooled:
        plain.table.column(name, "Correct the column to pool.")
    plain.aside = set_aside(plain)
    marks = leave_out_invalid(valid := plain.anew())
    if valid.left_out and not valid.table.n_rows:
        raise UnansweredError(f"{table.source} has no pair, only {' and '.join(valid.left_out)}.")
    if found := _fitting(valid):
        return found
    # With no other answers, a column such as `valid` may be the answer itself.
    if marks and (found := _fitting(plain)) and not set(marks) <= set(found[0].free):
        return found
    raise no_layout(valid, _fitting)


def _fitting(export: Search) -> tuple[Search, Layout] | None:
    start(export.table, export.ids, export.choices)
    surveys = _SURVEYS if is_qualtrics(export.table) and not sides.has_named_sides(export) else ()
    for find in dict.fromkeys((*surveys, *_LAYOUTS)):
        if (layout := find(search := export.anew())) is None:
            continue
        if not set(search.named) <= {*search.taken, "weight", "judge", "prompt"}:
            continue
        if export.choices.alike in (None, layout.alike):
            refuse_triplets(search)
            return search, layout
    return None
