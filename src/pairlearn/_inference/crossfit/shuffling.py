"""An exact test of whether the features bear on the answers, for a study of few items.

Held-out scores can't settle that there. With 22 items and features that say nothing, one fit in
seven still predicts two thirds of the answers, since those same answers chose the model.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._inference.crossfit.folds import find_hubs, strata
from pairlearn._inference.crossfit.skill import same_rates, win_rates, within
from pairlearn._scorers.design import Design
from pairlearn._utils.types import Floats

_SHUFFLES, _MOST_PAIRS = 1_000, 3_000
_RIDGE = 0.03
"""A share of the design's variance."""


def chance_of_luck(counts: PairCounts, designs: Sequence[Design], sided: bool) -> float:
    """Return the share of shuffles of the rows that suit the answers as well as their true order.

    Rows suit them if those that are alike in some design are called the same or, for comparisons
    and against hubs, get a yes about equally often.
    """
    group, rng = strata(counts), np.random.default_rng(0)
    order = np.argsort(group, kind="stable")
    # The row that each item gets in each shuffle. The first leaves them as they are.
    rows = np.tile(np.arange(counts.n_items), (_SHUFFLES, 1))
    rows[1:, order] = np.argsort(group + rng.random(rows[1:].shape), axis=1)
    rates = np.empty(rows.shape)
    np.put_along_axis(rates, rows, within(group, (win_rates if sided else same_rates)(counts)), 1)
    some, fits = counts.thinned(_MOST_PAIRS), []
    for likeness in map(_likeness, designs):
        if sided or find_hubs(counts).any():
            fits.append(np.einsum("ij,ij->i", rates @ likeness, rates))
        else:
            fits.append(likeness[rows[:, some.first], rows[:, some.second]] @ some.surprise)
    # A measure that no shuffle changes would only add its rounding errors.
    varied = [(x - x.mean()) / x.std() for x in fits if x.std() > 1e-9 * np.abs(x).max()]
    best = np.max(varied, axis=0) if varied else np.zeros(1)
    return float(np.mean(best >= best[0] - 1e-9))


def _likeness(design: Design) -> Floats:
    """Return the hat matrix of a ridge regression, so that no one direction drowns the others."""
    products = design.matrix @ design.matrix.T
    products = (products.toarray() if sparse.issparse(products) else products).astype(float)
    products -= products.mean(axis=0)
    products -= products.mean(axis=1, keepdims=True)
    return np.linalg.solve(products + _RIDGE * len(products) * np.eye(len(products)), products)
