"""The labels beside the estimates, in a form that shows no one row."""

import numpy as np

from pairlearn._diagnosis.record import LabelPlot
from pairlearn._utils.types import Floats

_FEWEST_A_GROUP, _MOST_GROUPS = 5, 20


def label_plot(estimates: Floats, corrected: Floats, labels: Floats) -> LabelPlot | None:
    if (n_groups := min(len(labels) // _FEWEST_A_GROUP, _MOST_GROUPS)) < 2:
        return None
    groups = np.array_split(np.argsort(estimates, kind="stable"), n_groups)
    unit = np.abs(labels).max() or 1.0  # Squares of extreme values overflow.
    means = (np.array([each[k].mean() for k in groups]) for each in (estimates, corrected, labels))
    deviations = np.array([unit * np.std(labels[k] / unit, ddof=1) for k in groups])
    return LabelPlot(next(means), next(means), next(means), deviations)
