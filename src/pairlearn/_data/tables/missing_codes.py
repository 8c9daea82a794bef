"""Numbers such as -99 and 999, which surveys write where there is no answer."""

import numpy as np

from pairlearn._utils.errors import count, listing
from pairlearn._utils.types import Bools, Floats
from pairlearn._utils.warnings import Private, warn

_REPEATED = [int(digit * n) for digit in "6789" for n in range(2, 10)]
_NEAR_NINES = [10**n - k for n in range(2, 10) for k in (2, 3)]
CODES = np.array(
    [*range(-9, 0), 999.9, -999.9, 9999.9, -9999.9, 999.99, -99.9, -99.99]
    + [sign * code for code in _REPEATED + _NEAR_NINES for sign in (1, -1)]
)
_LONG = 100
_FEWEST_VALUES = 2


def missing_codes(values: Floats) -> Bools:
    """Find the usual codes, where they lie so far beyond all other values that they are none.

    A longer code needs a smaller gap, since a real value is less likely to hit it.
    """
    if not (suspect := np.isin(values, CODES)).any():
        return suspect
    others = np.unique(values[~suspect & ~np.isnan(values)])
    if len(others) < _FEWEST_VALUES or (others % 10 == 9).mean() > 0.5:  # Prices such as 499
        return np.zeros(len(values), bool)
    span, middle = np.ptp(others), np.ptp(np.quantile(others, [0.25, 0.75]))
    found = []
    for sign, edge in ((1, others[-1]), (-1, others[0])):
        beyond = sign * np.unique(sign * values[suspect & (sign * values > sign * edge)])
        for k, (last, code) in enumerate(zip([edge, *beyond], beyond, strict=False)):
            wrong_sign = code < 0 <= last and (code < -9 or last >= -10 * code)
            apart = abs(code - last) > (middle if abs(code) > _LONG else span)
            if wrong_sign or (apart and (abs(code) > 9 or (values == code).sum() > 1)):
                found.extend(beyond[k:])
                break
    return np.isin(values, found)


def class_codes(values: Floats) -> Bools:
    """The same among classes, where a name is NaN. -1 and 9 are classes as often as not."""
    suspect = np.isin(values, CODES) & (np.abs(values) > 9)
    largest = np.nanmax(np.abs(values[~suspect]), initial=0)
    return suspect & (np.abs(values) > 2 * largest) & (not suspect.all())


def spelled(codes: Floats) -> str:
    return listing(f"{code:.12g}" for code in np.unique(codes))


def warn_if_coded(values: Floats, coded: Bools, what: str) -> None:
    """An array is taken as it is given."""
    if coded.any():
        warn(
            "missing_code",
            "{what}: {codes} is in {rows}, far from all the rest, and is used as it is. If it is a "
            'code for "no answer", leave those out.',
            what=what,
            codes=Private(spelled(values[coded])),
            rows=count(int(coded.sum()), "row"),
        )
