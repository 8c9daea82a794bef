"""A judge who was asked about each pair in both orders, with a column for each verdict."""

from dataclasses import replace

import numpy as np

from pairlearn._data.layouts import names
from pairlearn._data.layouts.answer_cells import AnswerCells
from pairlearn._data.layouts.by_row import by_row
from pairlearn._data.layouts.meanings import read_answers
from pairlearn._data.layouts.search import Layout, Search
from pairlearn._utils.errors import InputError, count, listing, quote
from pairlearn._utils.types import Floats

_SWAPPED = {
    *("ba", "21", "rl", "swapped", "swap", "switched", "reversed", "reverse", "rev", "flipped"),
    *("flip", "backward", "backwards", "bwd", "mirrored", "mirror", "inverted", "inverse"),
}
_UNSWAPPED = {
    *("ab", "12", "lr", "original", "orig", "forward", "forwards", "fwd", "normal", "unswapped"),
    *("straight", "direct", "standard", "order"),
}
_TURNS = {"g", "game", "order", "ordering", "permutation", "perm"}
"""With a number, as in g1 and g2, these name the two orders."""
_PLAINLY = 2.5
"""In standard errors."""


def find_orders(search: Search, ids: tuple[str, ...]) -> tuple[str, str] | None:
    """Return two columns of answers whose names differ only as those of two orders do."""
    twins = names.find_twins(search.free, (("1", "2"), ("0", "1"), ("a", "b"), ("first", "second")))
    found = [each.columns for each in twins if _TURNS.intersection(names.tokens(each.stem))]
    for swapped in (name for name in search.free if _SWAPPED.intersection(names.tokens(name))):
        stem = set(names.tokens(swapped)) - _SWAPPED - _UNSWAPPED
        found += [
            (name, swapped) for name in search.free if set(names.tokens(name)) - _UNSWAPPED == stem
        ]
    found = [two for two in found if _share_their_answers(search, two, ids)]
    return found[0] if len(found) == 1 else None


def _share_their_answers(search: Search, columns: tuple[str, str], ids: tuple[str, ...]) -> bool:
    """A flag that says whether the sides were swapped is no second verdict."""
    one, other = (search.table.text(name).drop_nulls() for name in columns)
    shared = 2 * other.is_in(one.unique().implode()).sum() > len(other)
    worded = not search.choices.means and AnswerCells(search, columns, ids).are_answers(False)
    coded = bool(search.choices.means) or names.speaks_of_answers(columns[1])
    return shared and (worded or (coded and AnswerCells(search, columns, ids).are_answers(True)))


def both_orders(search: Search, columns: tuple[str, str], ids: tuple[str, ...]) -> Layout:
    """Make one answer of the two verdicts, which is a tie unless they favour the same item."""
    cells = AnswerCells(search, columns, ids)
    if "swapped" in search.named:
        search.keep("answer", columns[:1])
        search.keep("swapped", columns[1:])
    else:
        search.keep("orders", columns)
    alike, outcomes = read_answers(cells, "answer")
    one, other = outcomes.reshape(2, -1)
    if "swapped" in search.named or not (
        "orders" in search.named or alike or _agree(cells, one, other)
    ):
        other = 1 - other
        search.notes.append(f"In {quote(columns[1])} the two sides are swapped.")
    one, other = np.where(np.isnan(one), other, one), np.where(np.isnan(other), one, other)
    differ = (np.sign(one - 0.5) != np.sign(other - 0.5)) & ~np.isnan(one)
    search.notes.append(f"The orders differ in {count(int(differ.sum()), 'row')}, each a tie.")
    title = "One judge's verdicts in both orders in each row"
    layout = by_row(search, title, alike, np.where(differ, 0.5, (one + other) / 2))
    if n_silent := int(np.isnan(one).sum()):
        search.left_out.append(f"{count(n_silent, 'row')} with no answer")
    return replace(layout, sided=False)


def _agree(cells: AnswerCells, one: Floats, other: Floats) -> bool:
    """Return whether the second column names the row's own sides, and not the swapped ones.

    A lean to one side moves the two columns' means, but not the sign of their correlation.
    """
    search, both = cells.search, ~np.isnan(one + other)
    if np.mean(~np.isnan(cells.by_id) & np.isnan(cells.codes)[cells.at]) > 0.5:
        return True
    products = (
        (one[both] - one[both].mean()) * (other[both] - other[both].mean()) if both.any() else 0
    )
    evidence = np.sum(products) / max(np.sqrt(np.sum(np.square(products))), 1e-9)
    if abs(evidence) >= _PLAINLY:
        return bool(evidence > 0)
    first, second = cells.columns
    raise InputError(
        f"{search.table.source}: {listing(cells.columns)} hold the verdicts in two orders, but "
        f"don't show which side {quote(second)} calls the first. If it is the row's first, give "
        f"{search.option(orders=[first, second])}. If it is the row's second, give "
        f"{search.option(answer=first, swapped=second)}."
    )
