"""How well predictions agree with known values or classes."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.stats import spearmanr
from sklearn.metrics.cluster import contingency_matrix

from pairlearn._utils.types import Floats


def value_errors(truth: Floats, predicted: Floats) -> dict[str, float | None]:
    """R² is None where the truth is constant."""
    mse = float(np.mean((predicted - truth) ** 2))
    return {
        "mse": mse,
        "rmse": mse**0.5,
        "mae": float(np.mean(np.abs(predicted - truth))),
        "r2": 1 - mse / float(truth.var()) if np.ptp(truth) else None,
    }


def coverage(truth: Floats, bounds: Floats) -> float:
    return float(np.mean((bounds[:, 0] <= truth) & (truth <= bounds[:, 1])))


def rank_correlation(truth: Floats, predicted: Floats) -> float | None:
    """Spearman's correlation, or None where either side is constant."""
    defined = np.ptp(truth) and np.ptp(predicted)
    return float(spearmanr(truth, predicted).statistic) if defined else None


def best_naming_accuracy(truth: Sequence[object], predicted: Sequence[object]) -> float:
    """The accuracy if each predicted class gets its own name, as suits the truth best."""
    counts = contingency_matrix(truth, predicted)
    return float(counts[linear_sum_assignment(counts, maximize=True)].sum() / counts.sum())
