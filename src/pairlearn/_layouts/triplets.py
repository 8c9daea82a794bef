"""A third item in each row, which makes the answers triplets and no comparisons."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from pairlearn._layouts import names
from pairlearn._layouts.search import GLANCE, Search, spelled
from pairlearn._utils.errors import InputError, listing, quote
from pairlearn._utils.types import Floats

_ANCHORS = {"anchor", "odd", "oddball"}
"""Words that only triplets use."""
_LIKELY_ANCHORS = {*_ANCHORS, "reference", "ref", "probe", "target", "query", "head", "standard"}
_LIKENESS = {"similar", "closer", "closest", "nearer", "nearest", "alike", "resembles"}
_NOT_READ = "They put nothing in one order, and triplets are not read."
_MANY_CHOICES = 20
_SURPRISING = 9
"""If chance would make a column equal a side this often, and it never does, that is by design."""


class TripletsError(InputError):
    """A column holds a third item beside the two sides. `roles` name those, if they need it."""

    def __init__(
        self, search: Search, column: str, sides: list[str], roles: Mapping[str, Any]
    ) -> None:
        self.column, self.sides, table = column, sides, search.table
        ignored = (", " if search.in_python else " ").join(
            filter(None, [search.option(**roles), spelled(table, pool=column)])
        )
        message = (
            f"{table.source}: {quote(column)} holds a third item beside {listing(sides)}, so these "
            f'are triplets, as in "which of the two is more like this one?". {_NOT_READ} If that '
            f"column has no bearing on the answer, give {ignored}."
        )
        if not (search.candidates("judge") or "anchor" in names.tokens(column)):
            message += f" If it names who judged, give {search.option(**roles, judge=column)}."
        super().__init__(message)

    def __reduce__(self) -> tuple[type[InputError], tuple[str]]:
        """Cross from another process as a plain error."""
        return InputError, (str(self),)


def refuse_triplets(search: Search) -> None:
    """Refuse a reading of pairs that leaves out a column with a third item."""
    taken, choices = search.taken, search.choices
    roles = ("first", "second") if "first" in taken else ("winner", "loser")
    if not set(roles) <= set(taken):
        return
    table, sides = search.table.take(slice(0, GLANCE)), [taken[role][0] for role in roles]
    spoken_for = [
        *search.candidates("judge")[:1],
        *search.candidates("weight"),
        *search.kept_apart,
    ]
    one, other = (table.text(name).rename("") for name in sides)
    for name in [*search.free, *filter(None, map(table.find, choices.marks))]:
        if name not in (*spoken_for, *sides) and _is_third(
            search, name, table.text(name), one, other
        ):
            raise TripletsError(search, name, sides, {})


def refuse_unchosen_third(search: Search, shown: list[str], chosen: Floats) -> None:
    """Refuse choices among three in which one column never wins. `chosen` has a row for each."""
    times = np.nansum(chosen > 0, axis=1)
    if len(shown) != 3 or "shown" in search.named or np.isnan(chosen).any():
        return
    if (times == 0).sum() == 1 and times.sum() >= _MANY_CHOICES:
        raise InputError(
            f"{search.table.source}: the item in {quote(shown[times.argmin()])} is never chosen, "
            f"so it looks like an anchor, and these are triplets. {_NOT_READ} If it could have "
            f"been chosen, give {search.option(shown=shown)}."
        )


def refuse_named_triplets(search: Search, items: list[str]) -> None:
    """Refuse a table of no layout, if one of its columns is named as only those of triplets are."""
    anchors = [name for name in search.table.columns if _ANCHORS.intersection(names.tokens(name))]
    if len(items) == 3:
        anchors += [name for name in items if _LIKELY_ANCHORS.intersection(names.tokens(name))]
    if anchors and len({*items, anchors[0]}) > 2:
        raise InputError(
            f"{search.table.source} has three items in a row, and the column {quote(anchors[0])}, "
            f"so these are triplets. {_NOT_READ} Give answers about which of two items is larger, "
            "or whether two are alike."
        )


def _is_third(search: Search, name: str, text: pl.Series, one: pl.Series, other: pl.Series) -> bool:
    """Return whether a column holds items, and hardly ever those of its own row's pair."""
    filled, words = text.drop_nulls(), set(names.tokens(name))
    n_equal = (text.eq_missing(one) | text.eq_missing(other)).sum()
    if 2 * len(filled) < len(text) or filled.n_unique() < 2 or n_equal > 0.02 * len(text):
        return False
    asked = {
        word
        for role in ("winner", "answer")
        for n in search.taken.get(role, [])
        for word in names.tokens(n)
    }
    by_name = "anchor" in words or (words & _LIKELY_ANCHORS and asked & _LIKENESS)
    if by_name and filled.n_unique() > 2:
        return True
    items = pl.concat([one, other])
    known = filled.is_in(items.implode()) if search.ids is None else search.ids.knows(filled)
    if words & _LIKELY_ANCHORS and search.ids is None:  # With many items, few are met twice.
        return bool(2 * known.sum() > len(filled))
    if filled.cast(pl.Float64, strict=False).null_count():
        return bool(2 * known.sum() > len(filled))
    # Numbers may be ids by chance, as those of rows and rounds are.
    counts = items.drop_nulls().value_counts()
    times = filled.replace_strict(*counts.get_columns(), default=0).to_numpy()
    by_design = np.sum(times) / len(text) >= _SURPRISING and not n_equal
    return bool(known.sum() > 0.9 * len(filled) and (by_design or words & _LIKELY_ANCHORS))
