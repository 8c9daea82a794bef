"""A third item in each row, which makes the answers triplets and no comparisons."""

import numpy as np
import polars as pl

from pairlearn._data.layouts import names
from pairlearn._data.layouts.search import GLANCE, Search, spelled
from pairlearn._utils.errors import InputError, listing, quote

_ANCHORS = {"anchor", "odd", "oddball"}
"""Words that only triplets use."""
_LIKELY_ANCHORS = {*_ANCHORS, "reference", "ref", "probe", "target", "query", "head", "standard"}
_SURPRISING = 9
"""If chance would make a column equal a side this often, and it never does, that is by design."""


class TripletsError(InputError):
    """Each answer is about three items."""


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
        *map(table.find, (*choices.pooled, *filter(None, [choices.by]))),
    ]
    one, other = (table.text(name).rename("") for name in sides)
    for name in [*search.free, *filter(None, map(table.find, choices.marks))]:
        if name not in (*spoken_for, *sides) and _is_third(
            search, name, table.text(name), one, other
        ):
            judge = f"names who judged, give {search.option(judge=name)}. If it "
            may_be_judge = not (search.candidates("judge") or "anchor" in names.tokens(name))
            raise TripletsError(
                f"{table.source}: {quote(name)} holds a third item beside {listing(sides)}, so "
                'these are triplets, as in "which of the two is more like this one?". They put '
                "nothing in one order, and triplets are not read. If that column "
                f"{judge * may_be_judge}has no bearing on the answer, give "
                f"{spelled(table, pool=name)}."
            )


def refuse_named_triplets(search: Search, items: list[str]) -> None:
    """Refuse a table of no layout, if one of its columns is named as only those of triplets are."""
    anchors = [name for name in search.table.columns if _ANCHORS.intersection(names.tokens(name))]
    if len(items) == 3:
        anchors += [name for name in items if _LIKELY_ANCHORS.intersection(names.tokens(name))]
    if anchors and len({*items, anchors[0]}) > 2:
        raise TripletsError(
            f"{search.table.source} has three items in a row, and the column {quote(anchors[0])}, "
            "so these are triplets. They put nothing in one order, and triplets are not read. Give "
            "answers about which of two items is larger, or whether two are alike."
        )


def _is_third(search: Search, name: str, text: pl.Series, one: pl.Series, other: pl.Series) -> bool:
    """Return whether a column holds items, and hardly ever those of its own row's pair."""
    filled, words = text.drop_nulls(), set(names.tokens(name))
    n_equal = (text.eq_missing(one) | text.eq_missing(other)).sum()
    if 2 * len(filled) < len(text) or n_equal > 0.02 * len(text):
        return False
    if "anchor" in words and filled.n_unique() > 2:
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
