"""The mean prediction of the rows that have each value of a feature.

No row is changed. To give every row one value would make up rows that can't exist, such as a tiny
diamond of three carats, and show what the model does with those.
"""

import numpy as np

from pairlearn._data.encoders.base import Probes
from pairlearn._diagnosis.record import Shape
from pairlearn._utils.types import Floats, Singles

_FEWEST_ROWS = 5


def shape_of(probes: Probes, encoded: Singles, predictions: Floats) -> Shape | None:
    """`encoded` has the feature's own columns for the rows that were predicted."""
    kind, values, codes, columns = probes
    cells = encoded[:, np.broadcast_to(columns, len(codes))].astype(float)
    if kind in ("number", "date"):
        weights, n_rows = _local_linear(cells - codes)
    else:
        members = cells > 0 if kind == "words" else cells == codes
        n_rows = members.sum(axis=0)
        weights = members / np.maximum(n_rows, 1)
    if len(kept := np.flatnonzero(n_rows >= _FEWEST_ROWS)) < 2:
        return None
    means = np.clip(weights.T[kept] @ predictions, predictions.min(axis=0), predictions.max(axis=0))
    return Shape(kind, [values[k] for k in kept], means)


def _local_linear(gaps: Floats) -> tuple[Floats, Floats]:
    """Return the weights of a local linear regression at each point, and the rows near to it.

    `gaps` are standardised, with a column for each point.
    """
    gaps = np.nan_to_num(gaps, nan=1e3) / (0.8 * len(gaps) ** -0.2)
    near = np.exp(-(gaps**2) / 2)
    total = near.sum(axis=0) + 1e-12
    centre = np.sum(near * gaps, axis=0) / total
    variance = np.sum(near * (gaps - centre) ** 2, axis=0) / total + 0.01
    return near / total * (1 - centre * (gaps - centre) / variance), total
