"""Numbers such as -99 and 999, which surveys write where there is no answer."""

from itertools import pairwise

import numpy as np

from pairlearn._utils.arrays import Bools, Floats
from pairlearn._utils.errors import count, listing
from pairlearn._utils.warnings import Private, warn

_REPEATED = [int(digit * n) for digit in "6789" for n in range(2, 10)]
_NEAR_NINES = [10**n - k for n in range(2, 10) for k in (2, 3)]
CODES = np.array(
    [*range(-9, 0), 999.9, -999.9, 9999.9, -9999.9, 999.99, -99.9, -99.99]
    + [sign * code for code in _REPEATED + _NEAR_NINES for sign in (1, -1)]
)
_LONG = 100
"""A real value seldom hits a code past this, which therefore needs a smaller gap from the rest."""


def missing_codes(values: Floats) -> Bools:
    """Mark the usual codes, where they lie so far beyond all other values that they are none."""
    if not (suspect := np.isin(values, CODES)).any():
        return suspect
    ordinary = np.unique(values[~suspect & ~np.isnan(values)])
    if len(ordinary) < 2 or (ordinary % 10 == 9).mean() > 0.5:  # Prices such as 499
        return np.zeros(len(values), bool)
    above = np.unique(values[suspect & (values > ordinary[-1])])
    below = np.unique(values[suspect & (values < ordinary[0])])[::-1]
    high = _after_a_gap(ordinary[-1], above, ordinary, values)
    low = _after_a_gap(ordinary[0], below, ordinary, values)
    return np.isin(values, np.append(high, low))


def _after_a_gap(edge: float, suspects: Floats, ordinary: Floats, values: Floats) -> Floats:
    """Walk outwards from an edge of the ordinary values, and return the suspects past a gap."""
    span, quartile_span = np.ptp(ordinary), np.ptp(np.quantile(ordinary, [0.25, 0.75]))
    for k, (last, code) in enumerate(pairwise([edge, *suspects])):
        wrong_sign = code < 0 <= last and (code < -9 or last >= -10 * code)
        gap = quartile_span if abs(code) > _LONG else span
        is_lone_digit = abs(code) <= 9 and (values == code).sum() == 1
        if wrong_sign or (abs(code - last) > gap and not is_lone_digit):
            return suspects[k:]
    return suspects[:0]


def class_codes(values: Floats) -> Bools:
    """Mark the codes among classes, where a name is NaN. -1 and 9 are often real classes."""
    suspect = np.isin(values, CODES) & (np.abs(values) > 9)
    largest = np.nanmax(np.abs(values[~suspect]), initial=0)
    return suspect & (np.abs(values) > 2 * largest) & (not suspect.all())


def spelled(codes: Floats) -> str:
    return listing(f"{code:.12g}" for code in np.unique(codes))


def warn_if_coded(values: Floats, coded: Bools, what: str) -> None:
    """Warn of codes in an array, which is used as it is, unlike a file."""
    if coded.any():
        warn(
            "missing_code",
            "{what}: {codes} is in {rows}, far from all the rest, and is used as it is. If it is a "
            'code for "no answer", leave those out.',
            what=what,
            codes=Private(spelled(values[coded])),
            rows=count(int(coded.sum()), "row"),
        )
