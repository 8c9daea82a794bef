"""A whole distribution from a few of its points, as published brackets and quantiles give them."""

import numpy as np
from numpy.typing import ArrayLike

from pairlearn._utils import checks
from pairlearn._utils.errors import InputError
from pairlearn._utils.types import Bools, Floats

_NORMAL_GRID = np.linspace(-5, 5, 4_001)
_TAIL_BASE = 0.4
"""A tail's slope is measured over at least this many normal deviations, where there are as many."""


def bracket_points(edges: ArrayLike, counts: ArrayLike) -> tuple[Floats, Floats]:
    """Return the share of the population below each edge, and the edges."""
    mass = checks.vector(counts, "counts")
    checks.refuse(mass < 0, mass, "counts", "A count must be 0 or more.")
    ends = checks.vector(edges, "edges", finite=False)
    if len(ends) != len(mass) + 1:
        raise InputError(
            f"{len(mass):,} counts need {len(mass) + 1:,} edges, but there are {len(ends):,}. "
            "End with inf if the last bracket is open."
        )
    stalled = np.append(False, (ends[1:] <= ends[:-1]) & ~_exact(ends))
    remedy = "Each edge must be above the one before it or, for one exact value, equal to it."
    checks.refuse(stalled, ends, "edges", remedy)
    if not mass.any():
        raise InputError("Every bracket's count is 0. Give counts, or shares.")
    used = np.flatnonzero(mass)
    running = np.append(0.0, np.cumsum(mass))[used[0] : used[-1] + 2]
    if ends[used[0]] == ends[used[-1] + 1]:
        raise InputError("Only one exact value has any count. Give a target whose values differ.")
    return running / running[-1], ends[used[0] : used[-1] + 2]


def _exact(edges: Floats) -> Bools:
    return (edges[1:] == edges[:-1]) & np.isfinite(edges[1:])


def quantile_points(levels: ArrayLike, values: ArrayLike) -> tuple[Floats, Floats]:
    """Return the levels in order, from 0 to 1, and their values. An end not given is open."""
    at = checks.vector(levels, "levels")
    found = checks.vector(values, "values", len(at))
    checks.refuse((at < 0) | (at > 1), at, "levels", "Give a share from 0 to 1, such as 0.25.")
    order = np.argsort(at, kind="stable")
    at, found = at[order], found[order]
    if len(at) < 2 or found[0] == found[-1]:
        raise InputError("The target needs at least two quantiles whose values differ.")
    if (bad := (np.diff(at) == 0) | (np.diff(found) < 0)).any():
        k = int(bad.argmax())
        raise InputError(
            f"The quantile at {at[k]:g} is {found[k]:.15g}, and that at {at[k + 1]:g} is "
            f"{found[k + 1]:.15g}. Give each level once, with values that rise with the levels."
        )
    # A value that is the first two quantiles is a floor, such as 0, and the last two a top code.
    floor, ceiling = _exact(found)[[0, -1]]
    if at[0] > 0:
        lowest = found[0] if floor else 0.0 if found[0] > 0 else -np.inf
        at, found = np.append(0.0, at), np.append(lowest, found)
    if at[-1] < 1:
        at, found = np.append(at, 1.0), np.append(found, found[-1] if ceiling else np.inf)
    return at, found


def tabulate(levels: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Return a fine table of values and their CDF, through points whose levels go from 0 to 1.

    Φ⁻¹(F) is drawn straight against log y, or against y where values can be 0 or less. Each piece
    is thus log-normal or normal. So are the tails, which are cut at an end that is finite.
    A mass at the lowest value stands apart, so that incomes above 0 are log-normal too.
    """
    from scipy.special import ndtr, ndtri

    if not len(wide := np.flatnonzero(~_exact(values) & (np.diff(levels) > 0))):
        return values, levels
    if start := wide[0]:
        found, at = tabulate((levels[start:] - levels[start]) / (1 - levels[start]), values[start:])
        at = np.minimum(levels[start] + at * (1 - levels[start]), 1)
        return np.append(values[: start + 1], found), np.append(levels[: start + 1], at)
    inner, normal = values[1:-1], ndtri(levels[1:-1])
    if len(inner) < 2 or inner[0] == inner[-1] or normal[0] == normal[-1]:
        if np.isfinite(values).all():
            return values, levels
        raise InputError(
            "The target has too few points to say how its open end falls off. Give three or more "
            "brackets that hold something, or both of its ends."
        )
    logarithmic = values[0] >= 0 and inner[0] > 0
    with np.errstate(divide="ignore"):
        x = np.log(values) if logarithmic else values
    between = _NORMAL_GRID[(normal[0] < _NORMAL_GRID) & (normal[-1] > _NORMAL_GRID)]
    low_levels, low = _tail(normal, x[1:-1], x[0])
    high_levels, high = _tail(-normal[::-1], -x[-2:0:-1], -x[-1])
    found = np.concatenate([low, np.interp(between, normal, x[1:-1]), -high])
    found = np.append(np.exp(found) if logarithmic else found, inner)
    at = np.concatenate([low_levels, ndtr(between), 1 - high_levels, levels[1:-1]])
    return np.clip(np.sort(found), values[0], values[-1]), np.sort(at)


def _tail(normal: Floats, x: Floats, end: float) -> tuple[Floats, Floats]:
    """Return levels from 0 up to the first point's, and their x, which stay above `end`."""
    from scipy.special import ndtr, ndtri

    if end == x[0]:
        return np.zeros(1), x[:1]
    usable = (x > x[0]) & (normal > normal[0] + min(_TAIL_BASE, (normal[-1] - normal[0]) / 2))
    k = int(usable.argmax())
    slope = (x[k] - x[0]) / (normal[k] - normal[0])
    top, cut = ndtr(normal[0]), ndtr(normal[0] + (end - x[0]) / slope)
    shares = ndtr(np.linspace(normal[0] - 5, normal[0], 1_000, endpoint=False)) / top
    found = x[0] + slope * (ndtri(cut + shares * (top - cut)) - normal[0])
    return np.append(0.0, shares * top), np.append(found[0], found)
