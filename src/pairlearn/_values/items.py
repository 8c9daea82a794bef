"""The estimates for a fit's own rows, which their own answers inform.

They come from the forecast of the items. But where the target is a few ratings and a tie means that
two are equal, belief propagation over those ratings gives much closer ones.
"""

from typing import NamedTuple

import numpy as np

from pairlearn._data.answers.labels import FEWEST_LABELS, KnownLabels
from pairlearn._data.tables.table import Table
from pairlearn._score.fit_data import FitData
from pairlearn._utils.arrays import Floats, Ints
from pairlearn._utils.significance import LIKELY
from pairlearn._values.calibration import Truth
from pairlearn._values.consensus import Consensus
from pairlearn._values.forecast import Forecast
from pairlearn._values.grid_propagation import Ratings
from pairlearn._values.scale import Scale


class Estimates(NamedTuple):
    """Those of the compared items."""

    values: Floats
    bounds: Floats
    mean_squared_error: float
    """Of the items with no label, as a share of the target's variance."""


def estimate_items(
    data: FitData, forecast: Forecast, consensus: Consensus, scale: Scale, truth: Truth
) -> Estimates:
    values, bounds = forecast.values(data.rows), forecast.bounds(data.rows)
    if truth.latent.extra.between:
        # The estimates take the communities to be alike, which the bounds may find unlikely.
        bounds = _hull(bounds, values[:, None])
    unlabelled = _unlabelled(data)
    estimates = Estimates(values, bounds, forecast.mean_squared_error(data.rows[unlabelled]))

    ratings = None
    if not data.groups and (truth.measured or truth.validity == 1):
        ratings = Ratings.of(consensus.posterior, scale.link)
    if ratings is None:
        return estimates
    items, labels = _labelled(data, scale.known)
    excess = _excess_error(ratings, items, labels, values[items]) if truth.measured else 0.0
    if excess is None or (chances := ratings.chances(items, labels)) is None:
        return estimates

    (values, errors), bounds = ratings.moments(chances), ratings.bounds(chances)
    if not truth.measured:  # The ratings' chances take all communities to be alike.
        weak = consensus.weak
        bounds[weak] = _hull(bounds, estimates.bounds)[weak]
        errors[weak] = estimates.mean_squared_error
    stated = float(errors[unlabelled].mean())
    return Estimates(values, bounds, max(stated + excess, stated / 2))


def _excess_error(ratings: Ratings, items: Ints, labels: Floats, rival: Floats) -> float | None:
    """Return how far the ratings err on held-out labels, beyond what they expect.

    It is None if the `rival` estimates are likely nearer, or the ratings' bounds miss too often.
    """
    chances = ratings.chances(items[:0], labels[:0]) if len(items) else None
    if chances is None:
        return None
    chances, n = chances[items], len(items)
    values, expected = ratings.moments(chances)
    errors, rival_errors = ((np.array([values, rival]) - labels) / ratings.link.deviation) ** 2
    worse_by = errors - rival_errors
    if worse_by.mean() > LIKELY.z * worse_by.std() / np.sqrt(n):
        return None

    lower, upper = ratings.bounds(chances).T[..., None]
    outside = (ratings.values < lower) | (ratings.values > upper)
    n_missed, n_expected = (
        outside[np.arange(n), ratings.nearest(labels)].sum(),
        chances[outside].sum(),
    )
    if n_missed > max(n / 10, n_expected + LIKELY.z * np.sqrt(n_expected)):
        return None
    # These chances can be all but certain, so a ratio to what they expect would have no limit.
    return float((errors - expected).sum() / (n + FEWEST_LABELS))


def error_of_all_rows(data: FitData, compared: Estimates, of_new_rows: float) -> float:
    """Return the mean squared error over all rows with no label, compared or not."""
    n_others = data.sample.source.n_rows - len(data.with_labelled().rows)
    weights = len(_unlabelled(data)), n_others
    return float(np.average([compared.mean_squared_error, of_new_rows], weights=weights))


def estimates_table(data: FitData, compared: Estimates, as_new_rows: Floats | None) -> Table:
    """Return `item_estimates_`. `as_new_rows` has a value and two bounds for every row, if any."""
    names, informed = ("estimate", "lower", "upper"), data.with_labelled()
    columns = np.empty((3, len(informed.rows)))
    columns[:, np.searchsorted(informed.rows, data.rows)] = compared.values, *compared.bounds.T
    if data.known:
        columns[:, informed.labelled] = data.known.labels
    others = None if as_new_rows is None else dict(zip(names, as_new_rows.T.copy(), strict=True))
    return informed.estimates(dict(zip(names, columns, strict=True)), others)


def _hull(*bounds: Floats) -> Floats:
    """Return each row's lowest and highest entry."""
    return np.sort(np.hstack(bounds))[:, [0, -1]]


def _labelled(data: FitData, known: KnownLabels | None) -> tuple[Ints, Floats]:
    """Return the places of the compared items that have a label, and their labels."""
    if not known:
        return np.empty(0, np.intp), np.empty(0)
    _, items, places = np.intersect1d(data.rows, known.rows, True, return_indices=True)
    return items, known.labels[places]


def _unlabelled(data: FitData) -> Ints:
    """Return the places of the other compared items or, if there are none, of all."""
    every = np.arange(len(data.rows))
    others = np.delete(every, _labelled(data, data.known)[0])
    return others if len(others) else every
