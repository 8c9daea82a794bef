"""Minimise any loss by boosting trees, through LightGBM's custom objective."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np
from scipy import sparse

from pairlearn._score.losses import Loss
from pairlearn._utils.types import Floats, Ints, Singles

_SETTINGS = {
    # LightGBM infers a leaf's rows from its curvature, which undercounts those it predicts well.
    "min_data_in_leaf": 5,
    "feature_fraction_bynode": 0.7,
    "max_delta_step": 4.0,
}
_BY_ANSWERS = {
    "learning_rate": ((8_000, 80_000), (0.25, 0.3)),
    "lambda_l2": ((200, 1_200, 4_000, 80_000), (1.5, 0.1, 0.1, 5)),
    "num_leaves": ((500, 1_200, 100_000, 400_000), (8, 15, 15, 31)),
}
"""Settings that change between some effective numbers of answers, and their values at those."""
_FOR_CATEGORIES = {"min_data_per_group": (5, 100), "cat_smooth": (3, 10), "cat_l2": (3, 10)}
_FEW_ROWS, _MANY_ROWS = 2_000, 20_000
"""Settings on so few rows and on so many. The second values are LightGBM's own, with which a
category of a few hundred rows is never split, least of all where the rows are undercounted."""
_FREE_LEVELS, _LEAST_GAIN_FACTOR = 8, 0.125
_ROWS_A_BIN, _FEWEST_BINS, _MOST_BINS = 32, 127, 255
"""On few rows, the search for a split takes its time from the bins."""
_COLUMNS_A_TREE, _SPARSE_COLUMNS = 100, 2_500
# Folds run side by side, each on one thread, so the result does not depend on `n_jobs`.
_PLUMBING = {
    "objective": "none",
    "metric": "none",
    "num_threads": 1,
    "force_col_wise": True,
    "deterministic": True,
    "feature_pre_filter": False,
    "enable_bundle": False,  # Each fold would build the bundles of sparse columns anew.
    "verbosity": -1,
}


@dataclass(frozen=True, eq=False)
class Trees:
    """Fitted trees as a basis, with one column an output."""

    text: str
    """LightGBM's text format."""
    width: int

    @classmethod
    def joined(cls, parts: Sequence[tuple["Trees", Floats]]) -> "Trees":
        """Return the sum of some sets of trees. Each comes with a factor for each of its rounds."""
        head, width = parts[0][0].text.partition("\nTree=")[0], parts[0][0].width
        found: list[str] = []
        for trees, factors in parts:
            blocks = re.split(r"\nTree=\d+\n", trees.text.partition("\nend of trees")[0])[1:]
            for block, factor in zip(blocks, factors.repeat(width).tolist(), strict=True):
                before, key, rest = block.partition("\nleaf_value=")
                leaves, _, after = rest.partition("\n")
                leaves = " ".join(repr(factor * float(leaf)) for leaf in leaves.split())
                found.append(f"\nTree={len(found)}\n{before}{key}{leaves}\n{after}")
        return cls("".join([head, *found, "\nend of trees\n"]), width)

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

    def __init__(
        self, features: Any, categories: Sequence[int], seed: int, used: Ints | None = None
    ) -> None:
        n_rows, self.width = features.shape
        self.used = np.arange(self.width) if used is None else used
        """The columns that trees may split on. The linear score still uses the others."""
        if sparse.issparse(features):
            commonest = np.argsort(-np.bincount(features.indices), kind="stable")
            self.used = np.sort(commonest[:_SPARSE_COLUMNS]) if features.nnz else self.used[:1]
            features = sparse.csr_matrix(features[:, self.used])
        elif used is not None:
            features, categories = features[:, used], np.searchsorted(used, categories).tolist()
        self.settings = _SETTINGS | _PLUMBING | {"seed": seed}
        self.settings["max_bin"] = int(np.clip(n_rows // _ROWS_A_BIN, _FEWEST_BINS, _MOST_BINS))
        # Time grows with the columns, so in a wide table each tree sees a random share of them.
        self.settings["feature_fraction"] = float(np.clip(_COLUMNS_A_TREE / len(self.used), 0.1, 1))
        if len(categories):
            self.settings |= _category_settings(features, categories)
        self.data = lightgbm().Dataset(
            features, categorical_feature=list(categories), params=self.settings
        )
        self.data.construct()
        self.can_split = any(self.data.feature_num_bin(j) > 1 for j in range(len(self.used)))


def _category_settings(features: Singles, categories: Sequence[int]) -> dict[str, Any]:
    """Let few rows split on categories, and keep small levels from winning by luck.

    A split sorts the levels by their gradients, so by luck alone it gains in proportion to their
    number. The gain of a column with many small levels is marked down by as much.
    """
    few = float(np.interp(np.log(len(features)), np.log([_FEW_ROWS, _MANY_ROWS]), (1, 0)))
    settings: dict[str, Any] = {
        name: round(on_few**few * on_many ** (1 - few))
        for name, (on_few, on_many) in _FOR_CATEGORIES.items()
    }
    factors = np.ones(features.shape[1])
    for j in categories:
        sizes = np.unique(features[:, j], return_counts=True)[1]
        n_small = int(np.sum(sizes < _FOR_CATEGORIES["min_data_per_group"][1]))
        factors[j] = max(_FREE_LEVELS / max(n_small, _FREE_LEVELS), _LEAST_GAIN_FACTOR) ** few
    return settings | {"feature_contri": factors.tolist()}


class Grower:
    """Grows trees on top of some starting scores, a few rounds at a time."""

    def __init__(self, bins: Bins, start: Floats, n_answers: float, pace: float = 1.0) -> None:
        """`n_answers` is an effective number, and `pace` multiplies the learning rate."""
        own = {
            name: float(np.interp(np.log(n_answers + 1), np.log(sizes), values))
            for name, (sizes, values) in _BY_ANSWERS.items()
        }
        own["learning_rate"] *= pace
        own |= {"num_class": start.shape[1], "num_leaves": round(own["num_leaves"])}
        self._bins, self._booster = bins, lightgbm().Booster(bins.settings | own, bins.data)
        self.start = start
        """It may be changed between rounds."""
        self.grown = np.zeros_like(start)
        """What the first `rounds` rounds add to the start."""
        self.rounds = 0

    @property
    def scores(self) -> Floats:
        return self.start + self.grown

    def grow(self, loss: Loss, n_rounds: int) -> None:
        def objective(grown: Floats, _: object) -> tuple[Floats, Floats]:
            # LightGBM shows its scores only here, just before it adds a round.
            self.grown = grown.reshape(self.start.shape).copy()
            self.rounds = self._booster.current_iteration()
            gradient, curvature = loss.gradient_and_curvature(self.scores)
            return gradient.reshape(grown.shape), curvature.reshape(grown.shape)

        # LightGBM keeps its log level by thread, and this one may be new to it.
        self._booster.reset_parameter({"verbosity": -1})
        for _ in range(n_rounds):
            self._booster.update(fobj=objective)

    def trees(self, rounds: int) -> Trees:
        """Return the first rounds, for a matrix that has all the columns."""
        text, width = self._booster.model_to_string(num_iteration=rounds), self._bins.width

        def renumbered(line: re.Match[str]) -> str:
            return " ".join(str(self._bins.used[int(j)]) for j in line[0].split())

        lines: dict[str, Any] = {
            "split_feature": renumbered,
            "max_feature_idx": str(width - 1),
            "feature_names": " ".join(f"Column_{j}" for j in range(width)),
            # This line lists each column's extreme values, which are single rows' own.
            "feature_infos": " ".join(["none"] * width),
        }
        for key, value in lines.items():
            text = re.sub(f"(?<=\n{key}=).*", value, text)
        # Renumbering has changed the length of each tree's text, which LightGBM can do without.
        return Trees(re.sub("\ntree_sizes=.*", "", text), self.start.shape[1])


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
