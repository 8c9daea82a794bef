"""A multilayer perceptron with rectified units, as a basis and a learner.

Nothing here needs PyTorch, so a saved network predicts without it. `network_training` trains it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from pairlearn._score.bases import Columns, Score
from pairlearn._score.cross_fit import Candidate, Learner, Search, count_folds
from pairlearn._utils import checks
from pairlearn._utils.arrays import Floats, Ints, Singles
from pairlearn._utils.errors import InputError
from pairlearn._utils.threads import blocks

MOST_LAYERS = 16
_BLOCK_ROWS = 1_024
_FULL_SIZE = 64
"""Past this many inputs, their total variance grows no more."""

Layer = tuple[Singles, Singles]
"""Weights, with a row for each input, and biases."""


def _train(search: Search) -> Candidate:
    from pairlearn._score.network_training import fit_network  # This imports PyTorch.

    return fit_network(search)


# A network costs about four times what the other models do, whatever the number of columns.
NETWORK = Learner(
    "neural", "Training the network", _train, n_folds=lambda counts, _: count_folds(counts, 0, 4)
)


@dataclass(frozen=True)
class Shape:
    """What network to train, and where."""

    hidden: tuple[int, ...] | None
    device: Any

    @classmethod
    def checked(cls, hidden_layers: Any, device: object) -> "Shape":
        hidden = None
        if isinstance(hidden_layers, str):
            checks.choice(hidden_layers, "hidden_layers", ["auto"], "or a list of widths")
        elif np.ndim(hidden_layers) == 1 and 0 < len(hidden_layers) <= MOST_LAYERS:
            hidden = tuple(checks.whole_number(n, "A layer's width", 1) for n in hidden_layers)
        else:
            raise InputError(
                f"hidden_layers is {hidden_layers!r}. Give from 1 to {MOST_LAYERS} widths, such as "
                "(64, 32)."
            )
        return cls(hidden, device)

    def widths(self, n_inputs: int) -> tuple[int, ...]:
        return self.hidden or ((128, 128) if n_inputs <= _FULL_SIZE else (256, 128))


@dataclass(frozen=True, eq=False)
class Network:
    """The units of the last hidden layer. Every unit is rectified."""

    columns: Columns
    inputs: Ints
    """Those of the columns that the first layer reads."""
    layers: tuple[Layer, ...]

    @property
    def width(self) -> int:
        return len(self.layers[-1][1])

    def __call__(self, features: Singles) -> Floats:
        # In double precision, so that a row's result does not depend on the rows beside it.
        values = self.columns(features)[:, self.inputs]
        for weights, biases in self._doubled:
            values = np.maximum(values @ weights + biases, 0)
        return values

    @cached_property
    def _doubled(self) -> list[tuple[Floats, Floats]]:
        return [(weights.astype(float), biases.astype(float)) for weights, biases in self.layers]


@dataclass(frozen=True)
class Inputs:
    """The compared rows as a network is trained on them: (columns − centres)·scales.

    Each column is scaled by its range. By their deviations, a rare pixel, word or level would
    outweigh the common ones. A sparse matrix is not centred.
    """

    columns: Columns
    used: Ints
    centres: Floats
    scales: Floats
    matrix: Any

    @classmethod
    def of(cls, columns: Columns, features: Any, most_inputs: int = 2_500) -> "Inputs":
        """Scale the columns, and keep those that vary most. More would make a large model."""
        n_rows = features.shape[0]
        sums, squares, low, high = _summed_up(columns, features)
        means, ranges = sums / n_rows, np.where(high > low, high - low, 1.0)
        variances = np.maximum(squares / n_rows - means**2, 0) / ranges**2
        used = np.sort(np.argsort(-variances, kind="stable")[:most_inputs])
        total = variances[used].sum()
        size = np.sqrt(min(len(used), _FULL_SIZE) / total) if total > 1e-12 else 0.0
        # A column that no compared row varies in must not move other rows by its first weights.
        scales = np.where(high > low, size / ranges, 0.0)[used]
        if sparse.issparse(features):
            matrix = (features[:, used] @ sparse.diags_array(scales)).astype(np.float32).tocsr()
            return cls(columns, used, np.zeros(len(used)), scales, matrix)
        matrix = np.empty((n_rows, len(used)), np.float32)
        for rows in blocks(n_rows, _BLOCK_ROWS):
            matrix[rows] = (columns(features[rows])[:, used] - means[used]) * scales
        return cls(columns, used, means[used], scales, matrix)

    def of_rows(self, rows: Ints | slice) -> Singles:
        part = self.matrix[rows]
        return part.toarray() if sparse.issparse(part) else part

    def as_score(self, layers: list[Layer]) -> Score:
        """Return the function that trained layers compute, for any rows."""
        (weights, biases), *middle, (last, intercept) = layers
        scaled = self.scales[:, None] * weights
        first = scaled.astype(np.float32), (biases - self.centres @ scaled).astype(np.float32)
        network = Network(self.columns, self.used, (first, *middle))
        return Score(intercept.astype(float), {network: last.astype(float)})


def _summed_up(columns: Columns, features: Any) -> tuple[Floats, Floats, Floats, Floats]:
    """Return each column's sum, sum of squares, least value and greatest."""
    sums, squares = np.zeros((2, columns.width))
    low, high = np.full(columns.width, np.inf), np.full(columns.width, -np.inf)
    n_rows = features.shape[0]
    for rows in blocks(n_rows, n_rows if sparse.issparse(features) else _BLOCK_ROWS):
        values = columns(features[rows])
        ends = values.min(axis=0), values.max(axis=0)
        least, most = (end.toarray().ravel() if sparse.issparse(end) else end for end in ends)
        sums, squares = sums + values.sum(axis=0), squares + (values**2).sum(axis=0)
        low, high = np.minimum(low, least), np.maximum(high, most)
    return sums, squares, low, high
