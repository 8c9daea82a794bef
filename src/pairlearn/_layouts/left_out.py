"""What is left out of a table of answers, in any layout, and the warning that counts it.

Rows go if the user picks others, or if the export marks them as invalid. Answers go if they are
about no item, as N/A is, or pair an item with itself.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from pairlearn._data.tables.notation import NO_NUMBER
from pairlearn._layouts import names, words
from pairlearn._layouts.search import Layout, Search, UnansweredError, among, distinct_cells, key
from pairlearn._utils.arrays import Bools, Ints
from pairlearn._utils.errors import InputError, count, listing
from pairlearn._utils.warnings import Private

_INVALID_FLAGS = names.phrases(
    "invalid rejected spam tainted exclude excluded deleted cancelled canceled was_cancelled "
    "skipped was_skipped discarded void"
)
_REJECTION_REASONS = ("reject", "rejection time")
"""Mechanical Turk fills these in for work that is turned down."""
_INVALID_STATUSES = names.phrases(
    "rejected invalid spam imported_spam excluded deleted cancelled canceled void expired returned "
    "timed_out skipped discarded survey_preview survey_test offline_survey_preview preview"
)
_NOT_REAL = 1 | 2 | 8
"""The bits of Qualtrics' numeric status for a preview, a test and spam."""

_NEVER_IDS = ("n/a", "n.a.", "#n/a", "#na", "<na>", "(null)", "(blank)", "\\n", "#null!")
"""These are left out. Any other placeholder, such as None, may be a name, so the user is asked."""
_PLACEHOLDERS = {
    *NO_NUMBER,
    *words.NO_ANSWER,
    *names.phrases(
        "tie tied draw equal both neither bye tbd tba undefined blank empty not_applicable "
        "not_available no_item no_response deleted [deleted] don't_know #ref! #value! #name? "
        "#div/0! ?? ???"
    ),
}
_CODES = ("-1", "-9", "-99", "-999", "-9999", "999", "9999", "99999")
_FEW_LISTS = 0.05
"""If more rows than this share pair an item with itself, they are of merged lists."""


def warn_of_rows(search: Search) -> None:
    """Count all that was left out, in one warning."""
    if search.left_out:
        without_rows = [part.partition(", from ")[0] for part in search.left_out]
        search.table.warn(
            "rows_left_out",
            "{where}: left out {what}.",
            what=Private(", and ".join(search.left_out), ", and ".join(without_rows)),
        )


def pick_rows(search: Search, columns: Iterable[str]) -> None:
    """Keep the rows of the search's table that have a wanted value in each of these columns.

    A value that no cell spells exactly may differ in case, or as 1 does from 1.0.
    """
    if not search.table.n_rows:
        return
    for column in list(columns):
        table, where = search.table, dict(search.choices.where)
        name = table.column(column, "Correct the column of rows to read.")
        wanted, text = where.pop(column), table.text(name).fill_null("")
        cells = distinct_cells(text)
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
        search.choices = replace(search.choices, where=where)
        search.aside = [*search.aside, name]
        search.notes.append(
            f"It reads the {count(len(rows), 'row')} of {table.n_rows:,} in which "
            f"{listing([name])} is {' or '.join(listing([cell]) for cell in matches)}."
        )


def drop_invalid_rows(search: Search) -> list[str]:
    """Take the rows that are marked as invalid out of the table. Return the columns of marks."""
    table, named = search.table, search.all_named.get("valid", [])
    table.require(named, "Correct the option or the keyword that names it.")
    sides = names.twin_columns(table.columns, names.WINNER_FIRST)  # As in chosen,rejected
    columns = [name for name in search.free if name not in sides] + named
    marks = {name: bad for name in columns if (bad := _marked_invalid(search, name)) is not None}
    invalid = np.any([np.zeros(table.n_rows, bool), *marks.values()], axis=0)
    search.table = table.without(marks)
    other_roles = {role: name for role, name in search.choices.columns.items() if role != "valid"}
    search.choices = replace(search.choices, columns=other_roles)
    if invalid.any() and not search.choices.all_rows:
        by = listing(name for name in marks if marks[name].any())
        search.left_out.append(
            f"{count(int(invalid.sum()), 'row')} marked as invalid in {by} "
            f"({search.flag('all_rows')} counts them), from {table.row_name(int(invalid.argmax()))}"
        )
        search.table = search.table.take(np.flatnonzero(~invalid)).with_columns({})
    return list(marks)


def _marked_invalid(search: Search, name: str) -> Bools | None:
    """Find the rows that a column marks as invalid, or return None if it is no such column."""
    table = search.table
    if name == search.named.get("valid"):
        if (flags := words.flags(table.text(name))) is None:
            odd = ~table.text(name).str.to_lowercase().is_in(list(words.FLAGS)).fill_null(True)
            table.fail(odd.to_numpy(), name, "{} is neither true nor false", "Write 1 or 0.")
        return flags == 0
    for usual, mark in ((names.ROLES["valid"], 0), (_INVALID_FLAGS, 1)):
        if names.is_one_of(name, usual):
            return None if (flags := words.flags(table.text(name))) is None else flags == mark
    if names.is_one_of(name, _REJECTION_REASONS):
        flags = words.flags(table.text(name))
        return table.text(name).is_not_null().to_numpy() if flags is None else flags == 1
    if names.tokens(name)[-1:] not in (("status",), ("state",), ("validity",)):
        return None
    text = table.text(name)
    if table.find("ResponseId") and (codes := text.cast(pl.Float64, strict=False)).count():
        return codes.fill_null(0).to_numpy().astype(int) & _NOT_REAL > 0
    statuses = {cell: words.phrase(cell) for cell in distinct_cells(text, 100)}
    bad = [cell for cell in statuses if statuses[cell] in _INVALID_STATUSES]
    if not bad or any(words.CHOSEN.get(status) == 1 for status in statuses.values()):
        return None  # "Rejected" may be the answer itself.
    return among(text, bad)


def without_placeholders(search: Search, layout: Layout) -> Layout:
    """Leave out the answers about no item. Refuse where that is a guess, or leaves no answer."""
    table = search.table
    if layout.id_columns and (cells := _placeholders(search, layout)):
        text = search.stacked(layout.id_columns)
        _refuse_possible_names(search, layout, text, cells)
        is_placeholder = among(text, cells)
        if (gone := is_placeholder[layout.first] | is_placeholder[layout.second]).any():
            row = table.row_name(int((layout.first[gone] % table.n_rows).min()))
            search.left_out.append(
                f"{count(int(gone.sum()), 'answer')} about no item ({listing(sorted(cells), 4)}), "
                f"from {row}"
            )
        layout = layout.only(~gone)
    if not len(layout.answer):
        cause = " and ".join(search.left_out) or "no answer"
        raise UnansweredError(f"{table.source} has no pair, only {cause}. Add some answers.")
    return layout


def _placeholders(search: Search, layout: Layout) -> list[str]:
    """Return the ids that look like no item, and that nothing shows to be one."""
    text = search.stacked(layout.id_columns)
    ids = text.drop_nulls().unique()
    suspect = ids.str.to_lowercase().is_in([*_PLACEHOLDERS, *_CODES])
    plain_ids = ids.filter(~suspect)
    numbers = plain_ids.cast(pl.Float64, strict=False).drop_nulls().to_numpy()

    def fits_in(cell: str) -> bool:
        """NA is Namibia among other codes of two letters, and 999 is an id after 998."""
        if cell in _CODES and len(numbers):
            return bool((numbers < 0).any() if cell[0] == "-" else 2 * numbers.max() > int(cell))
        return cell == "NA" and bool(plain_ids.str.contains("^[A-Z]{2}$").all())

    def is_item(cell: str) -> bool:
        if fits_in(cell) or search.meant(cell) == "item" or search.known_ids([cell]):
            return True
        # A baseline such as None is in every pair.
        return not search.skips(cell) and bool(among(text, [cell])[layout.ends].any(axis=0).all())

    return [cell for cell in ids.filter(suspect) if not is_item(cell)]


def _refuse_possible_names(
    search: Search, layout: Layout, text: pl.Series, cells: list[str]
) -> None:
    """Ask about a placeholder that could be a name. `text` has the ids' columns, end to end."""
    unsure = [cell for cell in cells if cell.lower() not in _NEVER_IDS and not search.skips(cell)]
    asked = among(text, unsure) & (np.bincount(layout.ends.ravel(), minlength=len(text)) > 0)
    if not asked.any():
        return
    by_column = asked.reshape(len(layout.id_columns), -1)
    place = int(by_column[:, by_column.any(axis=0).argmax()].argmax())
    shown = distinct_cells(text.filter(asked))
    remedy = f"Leave such answers out with {search.meaning(*((cell, 'skip') for cell in shown))}."
    if search.ids is None:
        remedy += f" If it names an item, give {search.meaning(*((x, 'item') for x in shown))}."
    search.table.fail(by_column[place], layout.id_columns[place], "{} looks like no item", remedy)


def without_self_pairs(search: Search, layout: Layout, item_of_cell: Ints) -> Layout:
    """Leave out a pair of an item with itself. Refuse if they show that the ids are wrong."""
    table, alone = search.table, item_of_cell[layout.first] == item_of_cell[layout.second]
    if not alone.any():
        return layout
    place, row = divmod(int(layout.second[alone.argmax()]), table.n_rows)
    what, bad = "two items with equal features", np.zeros(table.n_rows, bool)
    bad[layout.second[alone] % table.n_rows] = True
    if name := layout.places[place].id:
        what = "an item paired with itself"
        if alone.all() or (layout.listed and bad.mean() > _FEW_LISTS):
            remedy = "Correct one of the ids, or remove the row."
            if len(layout.places) == 1:
                remedy += f" If several judges share a group, give {search.option(judge='NAME')}."
            table.fail(bad, name, "the item {} is paired with itself", remedy)
        if layout.alike and (layout.answer[alone] < 0.5).mean() > 0.5 and alone.sum() > 2:
            remedy = (
                "If the ids are from two tables, add the columns source_dataset_l and "
                "source_dataset_r, which name each side's table."
            )
            table.fail(bad, name, "the item {} is paired with itself, and called different", remedy)
    elif alone.all():
        raise InputError(f"{table.source}: the two items of every pair have equal features.")
    search.left_out.append(
        f"{count(int(alone.sum()), 'answer')} about {what}, from {table.row_name(row)}"
    )
    return layout.only(~alone)
