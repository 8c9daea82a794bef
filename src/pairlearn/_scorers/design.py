"""The matrix that a linear fit works on: bases of the compared rows, on their principal axes."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from pairlearn._scorers.bases import Columns, Waves
from pairlearn._scorers.score import Basis, Score, chunks
from pairlearn._types import Bools, Floats, Ints, Singles

WIDEST = 3_000
"""Past this many columns, finding the axes would cost more than it saves."""
_SAMPLE_ROWS = 10_000
_SMOOTH_CELLS = 20_000_000
_FEWEST_AXES, _MOST_AXES = 48, 384
_MOST_WAVES = 1_024


@dataclass(frozen=True)
class Design:
    """Centred, uncorrelated columns whose variances sum to about 1.

    A rotation leaves the ridge penalty as it is, and lets the solver precondition itself. It uses
    no answer, so all folds share it.
    """

    matrix: Singles | Floats
    variances: Floats
    bases: tuple[Basis, ...]
    means: Floats
    scales: Floats
    axes: Floats | None

    @classmethod
    def linear(cls, columns: Columns, features: Singles, rng: np.random.Generator) -> "Design":
        sample = _sample(features, rng)
        # A rare level may be missing from the sample, and then no axis may be left out.
        n_axes = columns.width if len(features) > len(sample) else None
        return cls._build((columns,), features, sample, n_axes)

    @classmethod
    def exact(
        cls,
        columns: Columns,
        features: Singles,
        rows: Bools | None = None,
        dtype: type = np.float64,
    ) -> "Design":
        """Exactly centred and uncorrelated over all rows, or over those in the mask."""
        sample = features if rows is None else features[rows]
        return cls._build((columns,), features, sample, None, dtype)

    @classmethod
    def smooth(cls, columns: Columns, features: Singles, rng: np.random.Generator) -> "Design":
        """The columns and waves together. More rows get fewer axes, to bound the memory."""
        sample = _sample(features, rng)
        n_axes = int(np.clip(_SMOOTH_CELLS // len(features), _FEWEST_AXES, _MOST_AXES))
        n_waves = min(_MOST_WAVES, 4 * n_axes, 8 * len(features))
        waves = Waves.draw(columns, columns(sample).var(axis=0), n_waves, rng)
        return cls._build((columns, waves), features, sample, n_axes)

    @classmethod
    def _build(
        cls,
        bases: tuple[Basis, ...],
        features: Singles,
        sample: Singles,
        n_axes: int | None,
        dtype: type = np.float32,
    ) -> "Design":
        blocks = [basis(sample) for basis in bases]
        # Each basis gets the same share of the variance, however many columns it has.
        totals = [len(bases) * block.var(axis=0).sum() for block in blocks]
        scales = np.repeat(np.maximum(totals, 1e-12) ** -0.5, [basis.width for basis in bases])
        values = np.hstack(blocks)
        means = values.mean(axis=0)
        values = (values - means) * scales
        variances, axes = _principal_axes(values, n_axes)
        matrix: Floats = np.empty((len(features), len(variances)), dtype=dtype)
        rotation: Floats | None = None if axes is None else axes.astype(dtype)
        for rows in chunks(len(features), len(means)):
            block = (np.hstack([basis(features[rows]) for basis in bases]) - means) * scales
            matrix[rows] = block if rotation is None else block.astype(dtype) @ rotation
        return cls(matrix, variances, bases, means, scales, axes)

    def of_rows(self, rows: Ints) -> "Design":
        return replace(self, matrix=self.matrix[rows])

    def scores(self, coefficients: Floats) -> Floats:
        """Score the design's own rows. The last row of `coefficients` is the intercept."""
        return self.matrix @ coefficients[:-1].astype(self.matrix.dtype) + coefficients[-1]

    def pull_back(self, gradient: Floats) -> Floats:
        """Turn a gradient by the scores into one by the coefficients."""
        by_axis = np.dot(gradient.T.astype(self.matrix.dtype), self.matrix)
        return np.vstack([by_axis.T, gradient.sum(axis=0)])

    def as_score(self, coefficients: Floats) -> Score:
        """Return the same function, for any rows."""
        weights = coefficients[:-1] if self.axes is None else self.axes @ coefficients[:-1]
        weights = weights * self.scales[:, None]
        parts = np.split(weights, np.cumsum([basis.width for basis in self.bases])[:-1])
        terms = dict(zip(self.bases, parts, strict=True))
        return Score(coefficients[-1] - self.means @ weights, terms)


def _sample(features: Singles, rng: np.random.Generator) -> Singles:
    if len(features) <= _SAMPLE_ROWS:
        return features
    return features[rng.choice(len(features), _SAMPLE_ROWS, replace=False)]


def _principal_axes(values: Floats, n_axes: int | None) -> tuple[Floats, Floats | None]:
    """Return variances and axes, the largest first. With no `n_axes`, keep every one in use."""
    n_rows, width = values.shape
    if min(n_rows, width) > WIDEST:
        return values.var(axis=0), None
    wide = n_rows < width
    gram = values @ values.T if wide else values.T @ values
    variances, axes = linalg.eigh(gram / n_rows, driver="evd")
    variances, axes = np.maximum(variances[::-1][:n_axes], 0), axes[:, ::-1][:, :n_axes]
    if wide or n_axes is None:
        used = max(1, int((variances > 1e-12).sum()))
        variances, axes = variances[:used], axes[:, :used]
    if wide:
        axes = values.T @ axes / np.sqrt(n_rows * np.maximum(variances, 1e-12))
    return variances, axes
