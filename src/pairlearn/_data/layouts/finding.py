"""The layouts of pairs, in the order in which they are tried."""

from pairlearn._data.layouts import sides
from pairlearn._data.layouts.controls import set_aside
from pairlearn._data.layouts.exports.crowd_platforms import without_platform
from pairlearn._data.layouts.exports.invalid_rows import leave_out_invalid
from pairlearn._data.layouts.exports.label_studio import from_label_studio
from pairlearn._data.layouts.exports.two_tables import qualify_ids
from pairlearn._data.layouts.picked_rows import pick_rows
from pairlearn._data.layouts.readers import (
    groups,
    lists,
    rank_matrix,
    rows,
    survey_lists,
    survey_pairs,
    win_matrix,
)
from pairlearn._data.layouts.refusal import no_layout
from pairlearn._data.layouts.search import Choices, Layout, Search, UnansweredError
from pairlearn._data.layouts.triplets import refuse_triplets
from pairlearn._data.tables.captions import is_qualtrics, with_captions
from pairlearn._data.tables.ids import Ids
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils.errors import InputError, listing

# From the layouts that their columns' names prove, to those that only their cells suggest.
_LAYOUTS = (
    win_matrix.square_of_wins,
    rows.with_named_sides,
    lists.row_for_each_list,
    rows.winner_and_loser,
    groups.row_for_each_item,
    survey_lists.column_for_each_choice,
    rank_matrix.column_for_each_item,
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
