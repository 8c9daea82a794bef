"""A third item in each row, which makes the answers triplets and no comparisons."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from pairlearn._layouts import names
from pairlearn._layouts.search import BY_PLACE, BY_RESULT, GLANCE, Search, end_to_end
from pairlearn._utils.arrays import Floats
from pairlearn._utils.errors import InputError, listing, quote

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
        options = filter(None, [search.option(**roles), table.spell_option(pool=column)])
        ignored = (", " if table.dialect.in_python else " ").join(options)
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
    if len(sides := search.taken_as(*BY_PLACE) or search.taken_as(*BY_RESULT)) != 2:
        return
    top = search.table.take(slice(0, GLANCE))
    spoken_for = {*sides, *search.kept_apart, *search.candidates("weight")}
    spoken_for.update(search.candidates("judge")[:1])
    for name in [*search.free, *search.find_all(search.choices.marks)]:
        if name not in spoken_for and _is_third(search, name, *map(top.text, [name, *sides])):
            raise TripletsError(search, name, sides, {})


def _is_third(search: Search, name: str, text: pl.Series, *sides: pl.Series) -> bool:
    """Return whether a column holds items, and hardly ever those of its own row's pair."""
    filled, words = text.drop_nulls(), set(names.tokens(name))
    n_equal = (text.eq_missing(sides[0]) | text.eq_missing(sides[1])).sum()
    if 2 * len(filled) < len(text) or filled.n_unique() < 2 or n_equal > 0.02 * len(text):
        return False
    asked = {word for n in search.taken_as("winner", "answer") for word in names.tokens(n)}
    likely = bool(words & _LIKELY_ANCHORS)
    if ("anchor" in words or (likely and asked & _LIKENESS)) and filled.n_unique() > 2:
        return True
    items = end_to_end(sides)
    known = filled.is_in(items.implode()) if search.ids is None else search.ids.knows(filled)
    worded = filled.cast(pl.Float64, strict=False).has_nulls()
    if worded or (likely and search.ids is None):  # With many items, few are met twice.
        return bool(2 * known.sum() > len(filled))
    # Numbers may be ids by chance, as those of rows and rounds are.
    counts = items.drop_nulls().value_counts()
    times = filled.replace_strict(*counts.get_columns(), default=0).to_numpy()
    by_design = np.sum(times) / len(text) >= _SURPRISING and not n_equal
    return bool(known.sum() > 0.9 * len(filled) and (by_design or likely))


def refuse_unchosen_third(search: Search, shown: list[str], chosen: Floats) -> None:
    """Refuse choices among three in which one column never wins. `chosen` has a row for each."""
    if len(shown) != 3 or search.is_named("shown") or np.isnan(chosen).any():
        return
    times = chosen.sum(axis=1)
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
