"""The regressors as Xu et al. set them up, and as pairlearn does by default."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression

from pairlearn import (
    Comparisons,
    PairRegressor,
    RankMatchRegressor,
    RiskApproximationRegressor,
    TargetTransformRegressor,
)

LABELS, RANK, DEFAULT = "Linear, labels", "Ranking", "PairRegressor"
RA, RA_SQUARED, RA_DEFAULT = "RA", "RA, squared Err", "RA, defaults"
TT, TT_EXACT, TT_DEFAULT = "TT", "TT, exact form", "TT, defaults"


def errors(
    names: Iterable[str],
    targets: tuple[Any, Any],
    data: list[Any],
    pairs: Comparisons,
    seed: int,
    population: Any = None,
) -> dict[str, float]:
    """Return each model's test MSE. `targets` are the paper's and the one for the defaults.

    `data` is X, X_test, y and y_test. Only the linear regression sees y.
    """
    (smooth, raw), (X, X_test, y, y_test) = targets, data
    models = {
        RANK: RankMatchRegressor(smooth),
        RA: RiskApproximationRegressor(smooth, weights="absolute", grid=True),
        RA_SQUARED: RiskApproximationRegressor(smooth, grid=True),
        TT: TargetTransformRegressor(smooth, penalty=0),
        RA_DEFAULT: RiskApproximationRegressor(raw),
        TT_DEFAULT: TargetTransformRegressor(raw),
        TT_EXACT: TargetTransformRegressor(raw, form="exact"),
        DEFAULT: PairRegressor(raw),
    }
    results = {}
    for name in names:
        if name == LABELS:
            rows = slice(None) if population is None else population
            linear = LinearRegression().fit(_numbers(X)[rows], y[rows])
            predicted = linear.predict(_numbers(X_test))
        else:
            model = models[name].set_params(random_state=seed)
            extra = {} if name == DEFAULT else {"population": population}
            predicted = model.fit(X, pairs, **extra).predict(X_test)
        results[name] = float(np.mean((predicted - y_test) ** 2))
    return results


def _numbers(X: Any) -> Any:
    return pd.get_dummies(X).to_numpy(float) if isinstance(X, pd.DataFrame) else X
