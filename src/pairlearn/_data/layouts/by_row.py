"""From columns of answers about each row's pair, to a layout."""

import numpy as np
from numpy.typing import NDArray

from pairlearn._data.layouts.search import Layout, Search
from pairlearn._utils.errors import count
from pairlearn._utils.types import Floats, Ints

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
