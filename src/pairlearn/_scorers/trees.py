"""Minimise any loss by boosting trees, through LightGBM's custom objective."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np
from scipy import sparse

from pairlearn._losses.base import Loss
from pairlearn._utils.types import Floats, Ints, Singles

_SETTINGS = {
    "learning_rate": 0.1,
    "num_leaves": 15,
    # LightGBM infers a leaf's rows from its curvature, which undercounts those it predicts well.
    "min_data_in_leaf": 5,
    "feature_fraction_bynode": 0.7,
    "lambda_l2": 0.1,
    "max_delta_step": 4.0,
}
_COLUMNS_A_TREE, _SPARSE_COLUMNS = 100, 2_500
# Folds run side by side, each on one thread, so the result does not depend on `n_jobs`.
_PLUMBING = {
    "objective": "none",
    "metric": "none",
    "num_threads": 1,
    "force_col_wise": True,
    "deterministic": True,
    "feature_pre_filter": False,
    "verbosity": -1,
}


@dataclass(frozen=True, eq=False)
class Trees:
    """Fitted trees as a basis, with one column an output."""

    text: str
    """LightGBM's text format."""
    width: int

    @cached_property
    def booster(self) -> Any:
        return lightgbm().Booster(model_str=self.text)

    def __call__(self, features: Singles) -> Floats:
        rows = (
            sparse.csr_matrix(features) if sparse.issparse(features) else features.copy(order="C")
        )
        scores = self.booster.predict(rows, raw_score=True, num_threads=1)
        return scores.reshape(features.shape[0], self.width)

    def __getstate__(self) -> dict[str, Any]:
        return {"text": self.text, "width": self.width}


class Bins:
    """The compared rows, binned once for all folds. A row outside a fold gets no gradient."""

    def __init__(self, features: Singles, categories: Sequence[int], seed: int) -> None:
        self.settings = _SETTINGS | _PLUMBING | {"seed": seed}
        used = np.arange(features.shape[1])
        if sparse.issparse(features):
            used, features = _commonest_columns(features)
        # Time grows with the columns, so in a wide table each tree sees a random share of them.
        self.settings["feature_fraction"] = float(np.clip(_COLUMNS_A_TREE / len(used), 0.1, 1))
        self.data = lightgbm().Dataset(
            features, categorical_feature=list(categories), params=self.settings
        )
        self.data.construct()
        self.can_split = any(self.data.feature_num_bin(j) > 1 for j in used.tolist())


class Grower:
    """Grows trees on top of some starting scores, a few rounds at a time."""

    def __init__(self, bins: Bins, start: Floats, pace: float = 1.0) -> None:
        self._start = start
        own = {"num_class": start.shape[1], "learning_rate": pace * _SETTINGS["learning_rate"]}
        self._booster = lightgbm().Booster(bins.settings | own, bins.data)
        self.scores = start
        """The start plus the first `rounds` rounds."""
        self.rounds = 0

    def grow(self, loss: Loss, n_rounds: int) -> None:
        def objective(grown: Floats, _: object) -> tuple[Floats, Floats]:
            # LightGBM shows its scores only here, just before it adds a round.
            self.scores = self._start + grown.reshape(self._start.shape)
            self.rounds = self._booster.current_iteration()
            gradient, curvature = loss.gradient_and_curvature(self.scores)
            return gradient.reshape(grown.shape), curvature.reshape(grown.shape)

        # LightGBM keeps its log level by thread, and this one may be new to it.
        self._booster.reset_parameter({"verbosity": -1})
        for _ in range(n_rounds):
            self._booster.update(fobj=objective)

    def trees(self, rounds: int) -> Trees:
        text = self._booster.model_to_string(num_iteration=rounds)
        # This line lists each column's extreme values, which are single rows' own.
        blank = " ".join(["none"] * self._booster.num_feature())
        text = re.sub("(?m)^feature_infos=.*$", f"feature_infos={blank}", text, count=1)
        return Trees(text, self._start.shape[1])


def _commonest_columns(features: Any) -> tuple[Ints, Any]:
    """Empty all but the columns that most rows have. The linear score still uses the others."""
    counts = np.bincount(features.indices, minlength=features.shape[1])
    used = np.argsort(-counts, kind="stable")[:_SPARSE_COLUMNS]
    kept = sparse.csr_matrix(features, copy=True)
    kept.data *= np.isin(kept.indices, used)
    kept.eliminate_zeros()
    return used, kept


def lightgbm() -> ModuleType:
    """Import LightGBM on first use, since it is slow to load and needs a system library."""
    try:
        import lightgbm
    except OSError as error:
        raise ImportError(
            "LightGBM needs the OpenMP runtime. Install it with `brew install libomp` on macOS, "
            "`apt-get install libgomp1` on Debian or Ubuntu, or `dnf install libgomp` on Fedora. "
            f"The linear model works without it. ({error})"
        ) from error
    return lightgbm
