"""From lists of items that were ranked, scored, chosen from or sorted, to answers about pairs.

Each item of a list gets a level, and each two items give an answer: the higher level wins. A list
of k items has k(k − 1)/2 pairs, but k − 1 of them fix an order, so each has the weight 2/k.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import polars as pl

from pairlearn._data.tables.cells import as_text
from pairlearn._data.tables.missing_codes import CODES, missing_codes
from pairlearn._data.tables.notation import read_numbers
from pairlearn._layouts import names, words
from pairlearn._layouts.search import Layout, Place, Search, among
from pairlearn._utils.arrays import Bools, Floats, Ints
from pairlearn._utils.errors import InputError, count, listing

Kind = Literal["ranks", "choices", "piles"]

MOST_COPIES = 1_000_000
MOSTLY_RANKINGS = 0.8
"""Columns hold ranks, and no ratings or counts, if this share of their rows are true rankings."""
_PARTNERS = 64
"""In a longer list, each item is paired with only this many."""
_UNPLACED = words.NO_ANSWER.union(
    names.phrases(
        "dnf dns dsq dq dnq dnpq dnc dnp nc ret ex wd mc cut ocs otl pu ur nr r d e w f n x "
        "retired withdrawn disqualified did_not_finish did_not_start not_classified unranked "
        "not_ranked"
    )
)
_DECORATED = r"(?i)^(?:[tp=#]-?\s?([0-9]+)|([0-9]+)\s?(?:st|nd|rd|th|[.=t]))$"
_CODES = np.append(CODES, 9)
_OFTEN, _GLANCE = 0.2, 50


def break_lists(
    search: Search, title: str, places: list[Place], kind: Kind, list_id: Ints, level: Floats
) -> Layout:
    """Pair the items inside each list. `list_id` and `level` run over all places, end to end.

    NaN is no item. Of choices, equal levels say nothing, unless they are the only two.
    """
    present = np.flatnonzero(~np.isnan(level))
    present = present[np.argsort(list_id[present], kind="stable")]
    _, starts, sizes = np.unique(list_id[present], return_index=True, return_counts=True)
    pairs, weights = [np.empty((2, 0), np.intp)], [np.empty(0)]
    for size in np.unique(sizes[sizes > 1]):
        within = _pairs_among(size)
        ends = present[starts[sizes == size][:, None] + within[:, None, :]].reshape(2, -1)
        if kind == "choices" and size > 2:
            ends = ends[:, level[ends[0]] != level[ends[1]]]
        pairs.append(ends)
        weights.append(np.full(ends.shape[1], (size - 1) / within.shape[1]))
    ends = np.hstack(pairs)
    order = np.argsort(list_id[ends[0]], kind="stable")
    (first, second), weight = ends[:, order], np.concatenate(weights)[order]
    if n_silent := len(np.unique(list_id)) - len(np.unique(list_id[first])):
        search.left_out.append(f"{count(n_silent, 'group')} with one item or no choice")
    if listed := bool(sizes.max(initial=0) > 2):
        title += ", and each group of k items weighs as much as k - 1 answers at most"
    lead = np.sign(level[first] - level[second])
    answer = (lead == 0).astype(float) if kind == "piles" else (1 + lead) / 2
    layout = Layout(title, places, kind == "piles", first, second, answer, weight)
    return replace(layout, listed=listed, list_id=list_id[first], sided=not (listed or places))


def _pairs_among(size: int) -> Ints:
    """Return all pairs or, in a long list, a fixed random choice, as many for each item."""
    if size <= _PARTNERS + 1:
        return np.array(np.triu_indices(size, 1))
    ring = np.random.default_rng(0).permutation(size)
    ahead = (np.arange(size) + np.arange(1, _PARTNERS // 2 + 1)[:, None]).ravel() % size
    return np.sort([np.tile(ring, _PARTNERS // 2), ring[ahead]], axis=0)


def list_for_each_row(search: Search, n_places: int) -> Ints:
    """Return the list of each cell, over all places, where a row is a list."""
    return np.tile(np.arange(search.table.n_rows), n_places)


def fixed_places(search: Search, items: dict[str, str]) -> list[Place]:
    """Give each of these columns a place that holds one item in every row, as its name says."""
    first_row = np.zeros(search.table.n_rows, np.uint32)
    search.rewrite({name: pl.Series([item]).gather(first_row) for name, item in items.items()})
    return [Place(name) for name in items]


def as_copies(answers: Ints, votes: Floats) -> tuple[Ints, Floats | None]:
    """Repeat each answer for its votes, or keep those as weights if they are many or fractions.

    Both give the same fit, but copies are counted as the answers that they are.
    """
    if (votes % 1).any() or votes.sum() > MOST_COPIES:
        return answers, votes
    return np.repeat(answers, votes.astype(int), axis=1), None


def read_ranks(
    search: Search, columns: Sequence[str], list_id: Ints, gaps: bool, race: bool = False
) -> Floats:
    """Return the columns end to end, with NaN for no rank.

    With `gaps`, an empty cell is an item that was not in the list. In a `race`, it is one that
    did not finish.
    """
    ranks, unplaced = _numbers(search, columns)
    if not (gaps or race or unplaced.any()):
        _refuse_empty(search, columns, np.isnan(ranks))
    coded = _are_codes(ranks, np.bincount(list_id)[list_id])
    ranks[coded] = np.nan
    if _zero_is_no_rank(search, columns, ranks, list_id):
        coded |= ranks == 0
        ranks[coded] = np.nan
    _say_left_out(search, columns, coded | unplaced if gaps else np.isnan(ranks), "rank")
    return ranks


def read_scores(search: Search, columns: Sequence[str]) -> Floats:
    """Return the columns end to end, with NaN for no score. A score may well be 99, or -1."""
    scores, unplaced = _numbers(search, columns)
    _refuse_empty(search, columns, np.isnan(scores) & ~unplaced)
    coded = missing_codes(scores) & ((scores < -9) | (scores > 100))
    all_positive = not (scores[~coded] < 0).any()
    for code in np.unique(scores[coded]):
        if search.choices.means.get(cell := f"{code:.12g}") == "score":
            continue
        if code > 0 or not all_positive:  # Only a sign that no score has shows a code for certain.
            raise InputError(
                f"{search.place(columns)}: {cell} lies far from all other scores, and may stand "
                f"for none. Say which, with {search.meanings(cell, 'skip', 'score')}."
            )
        scores[scores == code] = np.nan
    _say_left_out(search, columns, np.isnan(scores), "score")
    return scores


def could_be_ranks(search: Search, name: str, most: int) -> bool:
    """Return whether a column holds nothing but places up to `most`, and signs for none."""

    def are_places(values: Floats) -> bool:
        numbers = values[np.isfinite(values) & ~np.isin(values, _CODES)]
        return bool(((numbers >= 0) & (numbers <= most) & (numbers % 0.5 == 0)).all())

    # A glance settles it for most columns of a wide table.
    top = as_text(search.table.columns[name][:_GLANCE])
    if not are_places(top.cast(pl.Float64, strict=False).to_numpy()):
        return False
    text = _undecorated(search, name)
    if not text.str.contains(r"(?i)\d|true|false").any():  # Reading words as numbers is slow.
        return False
    read = read_numbers(text)
    if not (n_numbers := int((~np.isnan(read.values)).sum())):
        return False
    # A stray word or two is left for the reading to name.
    n_strays = (read.words & ~_unplaced(search, text)).sum()
    return bool(n_strays <= n_numbers // 10 and are_places(read.values))


def share_of_rankings(ranks: Floats) -> float:
    """Return the share of the columns with two ranks or more whose ranks are an order's places.

    Equal items may share the highest of their places, or its mean.
    """
    is_place = (ranks > 0) & (ranks <= len(ranks))
    is_place &= is_place.sum(axis=0) > 1
    if not is_place.any():
        return 0.0
    cells = pl.DataFrame({"rank": ranks[is_place], "list": np.nonzero(is_place)[1]})
    rank = pl.col("rank")
    in_order = (rank == rank.rank("min")).all() | (rank == rank.rank("average")).all()
    lists = cells.group_by("list").agg(in_order & (rank.max() > rank.min()))
    return float(lists["rank"].to_numpy().mean())


def _numbers(search: Search, columns: Sequence[str]) -> tuple[Floats, Bools]:
    """Return the numbers, and which cells have a word for none or are to be skipped."""
    values, unplaced = [], []
    for name in columns:
        text = _undecorated(search, name)
        worded = _unplaced(search, text)
        table = search.table.with_columns({name: text.set(pl.Series(worded), None)})
        read = table.read_numbers(name)
        option = search.meaning((text[int(read.words.argmax())] or "", "skip"))
        values.append(table.checked(name, read, f"Correct it, or leave it out with {option}."))
        unplaced.append(worded | (np.isnan(values[-1]) & text.is_not_null().to_numpy()))
    return np.concatenate(values, dtype=float), np.concatenate(unplaced)


def _undecorated(search: Search, name: str) -> pl.Series:
    """Write 3rd, T3 and =3 as 3."""
    return search.table.decoded(name).text(name).str.replace(_DECORATED, "${1}${2}")


def _unplaced(search: Search, text: pl.Series) -> Bools:
    cells = text.drop_nulls().unique()
    if not search.choices.means:
        cells = cells.filter(cells.cast(pl.Float64, strict=False).is_null())
    return among(text, (x for x in cells if search.skips(x) or words.phrase(x) in _UNPLACED))


def _refuse_empty(search: Search, columns: Sequence[str], empty: Bools) -> None:
    if empty.any() and not search.skips(""):
        remedy = f"Fill it in, or leave such rows out with {search.meaning(('', 'skip'))}."
        search.fail(empty, columns, "the value is missing", remedy)


def _are_codes(ranks: Floats, list_size: Ints) -> Bools:
    """Find the codes for no rank. Among places in their own list, no place can be one."""
    suspect = np.isin(ranks, _CODES)
    if (ranks[~suspect] < 0).any():
        return missing_codes(ranks)
    if (ranks > list_size)[~suspect].any():
        return missing_codes(ranks) | (ranks < 0)
    return suspect & ((ranks < 0) | (ranks > list_size))


def _zero_is_no_rank(search: Search, columns: Sequence[str], ranks: Floats, list_id: Ints) -> bool:
    """Tell a code from ranks that count from 0: one in every list, or several in a tie."""
    if not (ranks == 0).any() or search.meant("0") in ("first", "best"):
        return False
    if (ranks % 0.5 > 0).any() or np.mean(ranks > np.bincount(list_id)[list_id]) > _OFTEN:
        return False  # They are percentiles, or places in one long list.
    zeros, has_one = np.bincount(list_id, ranks == 0), np.bincount(list_id, ranks == 1) > 0
    n_lists = max((np.bincount(list_id, ranks >= 0) > 1).sum(), 1)
    lacking, several = (zeros[has_one] == 0).sum() / n_lists, (zeros[has_one] > 1).sum() / n_lists
    ranked = np.flatnonzero(ranks > 0)
    tied = np.unique([list_id[ranked], ranks[ranked]], axis=1).shape[1] < len(ranked)
    if lacking >= _OFTEN or (several >= _OFTEN and not tied):
        return True
    if not lacking and (not several or (tied and several < 0.5)):
        return False
    raise InputError(
        f"{search.place(columns)}: the rank 0 could be the top one, or stand for no rank. Say "
        f"which, with {search.meanings('0', 'first', 'skip')}."
    )


def _say_left_out(search: Search, columns: Sequence[str], gone: Bools, noun: str) -> None:
    if gone.any():
        text = search.stacked(columns).filter(gone)
        cells = [listing(text.drop_nulls().unique().sort(), 6)] if text.count() else []
        if text.has_nulls():
            cells.append("empty")
        search.left_out.append(f"{count(len(text), 'item')} with no {noun} ({' or '.join(cells)})")
