"""The score and each of its bases, as a graph. It has double precision wherever `predict` does."""

from functools import cached_property
from typing import Any

import numpy as np
from onnx import numpy_helper

from pairlearn._classes.clusters import Clusters
from pairlearn._export.graph import ML, Tensor, interp, side_by_side, where
from pairlearn._score.bases import Basis, Columns, FourierFeatures, PiecewiseLinear, Score, Trees
from pairlearn._score.network import Network
from pairlearn._utils.errors import InputError


def scores_of(score: Score, features: Tensor, columns: Columns) -> Tensor:
    """Return the scores, with one column an output."""
    bases = _Bases(features, columns)
    parts = (bases.of(basis) @ weights for basis, weights in score.terms.items())
    return sum(parts, features.graph.constant(score.intercept))


class _Bases:
    """All but the trees are functions of the linear columns, which they share."""

    def __init__(self, features: Tensor, columns: Columns) -> None:
        self._features, self._columns = features, columns

    def of(self, basis: Basis) -> Tensor:
        match basis:
            case Columns():
                return self._linear
            case FourierFeatures():
                angles = self._linear @ self._doubled(basis.frequencies) + basis.phases
                return angles.to(np.float32).apply("Cos").to(float)
            case PiecewiseLinear():
                return interp(self._linear, basis.knots, basis.values)
            case Network():
                values = self._linear.columns(basis.inputs)
                for weights, biases in basis.layers:
                    values = (values @ self._doubled(weights) + biases).apply("Max", 0.0)
                return values
            case Clusters():
                return self._memberships(basis)
            case Trees():
                return _Ensemble(basis).applied_to(self._features)
        raise InputError(f"The model's part {type(basis).__name__} can't be exported.")

    @cached_property
    def _linear(self) -> Tensor:
        features, columns = self._features, self._columns
        parts = []
        if len(columns.numbers):
            numbers = features.columns(columns.numbers)
            parts.append(where(numbers.apply("IsNaN"), 0, numbers))
        if len(columns.gaps):
            parts.append(features.columns(columns.gaps).apply("IsNaN"))
        if len(columns.categories):
            parts.append(features.columns(columns.indicated).equals(columns.codes))
        return side_by_side([part.to(float) for part in parts])

    def _memberships(self, basis: Clusters) -> Tensor:
        axes, offsets = basis.projection.axes, basis.projection.offsets
        points = self._linear @ np.pad(axes, ((0, 0), (0, 1))) + np.append(offsets, 1)
        first, second = np.triu_indices(len(offsets) + 1)
        logs = points.columns(first) * points.columns(second) @ self._doubled(basis.weights)
        return side_by_side([logs.columns(np.r_[part]).apply("Softmax") for part in basis.mixtures])

    def _doubled(self, singles: Any) -> Tensor:
        """Store them as they are, which halves their size."""
        return self._features.graph.constant(singles).to(float)


class _Ensemble:
    """LightGBM's trees as one `TreeEnsembleRegressor`.

    That has no test for a set of categories, so a chain of tests for equality stands for one.
    """

    def __init__(self, trees: Trees) -> None:
        self._width = trees.width
        self._nodes: list[list[Any]] = []
        """Each has its tree, number, mode, feature, value, side for NaN, and its two children."""
        self._leaves: list[tuple[int, int, float]] = []
        for tree, entry in enumerate(trees.booster.dump_model()["tree_info"]):
            self._tree, self._root = tree, len(self._nodes)
            self._add(entry["tree_structure"])

    def _add(self, node: dict[str, Any]) -> int:
        """Add a node and all below it, and return its number in its tree."""
        number = len(self._nodes) - self._root
        if "leaf_value" in node:
            self._nodes.append([self._tree, number, "LEAF", 0, 0.0, 0, 0, 0])
            self._leaves.append((self._tree, number, node["leaf_value"]))
            return number
        if node["decision_type"] == "==":
            mode, values, gaps_left = "BRANCH_EQ", node["threshold"].split("||"), False
        else:
            mode, values = "BRANCH_LEQ", [node["threshold"]]
            # A feature that had no gap at fitting takes one for 0.
            gaps_left = node["default_left"] if node["missing_type"] == "NaN" else values[0] >= 0
        chain = [
            [self._tree, number + k, mode, node["split_feature"], float(value), int(gaps_left)]
            for k, value in enumerate(values)
        ]
        self._nodes += chain
        right, left = self._add(node["right_child"]), self._add(node["left_child"])
        for test, following in zip(
            chain, [*range(number + 1, number + len(chain)), right], strict=True
        ):
            test += left, following
        return number

    def applied_to(self, features: Tensor) -> Tensor:
        trees, numbers, modes, columns, values, gaps_left, lefts, rights = zip(
            *self._nodes, strict=True
        )
        of_trees, leaves, weights = zip(*self._leaves, strict=True)
        used, places = np.unique(columns, return_inverse=True)
        return (
            features.columns(used)
            .to(float)
            .apply(
                "TreeEnsembleRegressor",
                dtype=np.float32,
                domain=ML,
                n_targets=self._width,
                nodes_treeids=trees,
                nodes_nodeids=numbers,
                nodes_modes=modes,
                nodes_featureids=places.tolist(),
                nodes_values_as_tensor=numpy_helper.from_array(np.array(values)),
                nodes_missing_value_tracks_true=gaps_left,
                nodes_truenodeids=lefts,
                nodes_falsenodeids=rights,
                target_treeids=of_trees,
                target_nodeids=leaves,
                target_ids=[tree % self._width for tree in of_trees],
                target_weights_as_tensor=numpy_helper.from_array(np.array(weights, float)),
            )
            .to(float)
        )
