"""From groups of items that were ranked, chosen from or sorted, to answers about pairs.

From columns of answers about each row's pair, to a layout.
"""

from dataclasses import replace
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pairlearn._layouts.search import Layout, Place, Search
from pairlearn._utils.errors import count
from pairlearn._utils.types import Floats, Ints

Kind = Literal["ranks", "choices", "piles"]

_PARTNERS = 64


def break_groups(
    search: Search, title: str, places: list[Place], kind: Kind, group: Ints, level: Floats
) -> Layout:
    """Pair the items inside each group. `group` and `level` run over all places, end to end.

    The higher level wins, and NaN is no item. Of choices, equal levels say nothing, unless they
    are the only two. A group of k items has k(k − 1)/2 pairs, but k − 1 of them fix an order, so
    each has the weight 2/k.
    """
    present = np.flatnonzero(~np.isnan(level))
    present = present[np.argsort(group[present], kind="stable")]
    _, starts, sizes = np.unique(group[present], return_index=True, return_counts=True)
    parts = [np.empty((2, 0), np.intp)], [np.empty(0)]
    for size in np.unique(sizes[sizes > 1]):
        ends = present[starts[sizes == size][:, None] + _pairs_among(size)[:, None, :]]
        weight = np.full(ends[0].size, (size - 1) / ends.shape[2])
        ends = ends.reshape(2, -1)
        telling = level[ends[0]] != level[ends[1]] if kind == "choices" and size > 2 else weight > 0
        parts[0].append(ends[:, telling])
        parts[1].append(weight[telling])
    ends, weight = np.hstack(parts[0]), np.concatenate(parts[1])
    order = np.argsort(group[ends[0]], kind="stable")
    (first, second), weight = ends[:, order], weight[order]
    if n_silent := len(np.unique(group)) - len(np.unique(group[first])):
        search.left_out.append(f"{count(n_silent, 'group')} with one item or no choice")
    if listed := bool(sizes.max(initial=0) > 2):
        title += ", and each group of k items weighs as much as k - 1 answers at most"
    lead = np.sign(level[first] - level[second])
    answer = (lead == 0).astype(float) if kind == "piles" else (1 + lead) / 2
    layout = Layout(title, places, kind == "piles", first, second, answer, weight)
    return replace(layout, listed=listed, group=group[first], sided=not (listed or places))


def with_items(search: Search, items: dict[str, str]) -> list[Place]:
    """Give each of these columns a place that holds one item in every row, as its name says."""
    n_rows = search.table.n_rows
    ids = {
        name: pl.repeat(item, n_rows, dtype=pl.String, eager=True) for name, item in items.items()
    }
    search.table = search.table.with_columns(ids)
    return [Place(name) for name in items]


def _pairs_among(size: int) -> Ints:
    """Return all pairs or, in a long list, a fixed random choice, as many for each item."""
    if size <= _PARTNERS + 1:
        return np.array(np.triu_indices(size, 1))
    ring = np.random.default_rng(0).permutation(size)
    ahead = (np.arange(size) + np.arange(1, _PARTNERS // 2 + 1)[:, None]).ravel() % size
    return np.sort([np.tile(ring, _PARTNERS // 2), ring[ahead]], axis=0)


MOST_COPIES = 1_000_000


def by_row(
    search: Search,
    title: str,
    alike: bool,
    outcomes: Floats,
    votes: Floats | None = None,
    judges: NDArray[np.object_] | None = None,
) -> Layout:
    """`outcomes` holds one or more columns, end to end, with NaN where there is no answer."""
    n_rows = search.table.n_rows
    row, column = np.nonzero(~np.isnan(outcomes.reshape(-1, n_rows).T))
    if n_silent := n_rows - len(np.unique(row)) if len(outcomes) > n_rows else 0:
        search.left_out.append(f"{count(n_silent, 'row')} with no answer")
    weight = None if votes is None else votes[column * n_rows + row]
    if weight is not None:
        (row, column), weight = as_copies(np.stack([row, column]), weight)
    judge = None if judges is None else judges[column]
    answer = outcomes[column * n_rows + row]
    return Layout(title, [], alike, row, row + n_rows, answer, weight, judge, sided=votes is None)


def as_copies(answers: Ints, votes: Floats) -> tuple[Ints, Floats | None]:
    """Copies and weights give the same fit, but copies are counted as the answers they are."""
    if (votes % 1).any() or votes.sum() > MOST_COPIES:
        return answers, votes
    return np.repeat(answers, votes.astype(int), axis=1), None
