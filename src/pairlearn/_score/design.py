"""The matrices that linear fits work on: bases of the compared rows, on their principal axes.

A rotation leaves a ridge penalty as it is, and lets the solver precondition itself. It uses no
answer, so all folds and refits share one. `Moments` give the same axes from a pass over blocks.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from operator import add
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from scipy import linalg, sparse
from sklearn.utils.extmath import randomized_svd

from pairlearn._data.encoders.encoder import WIDEST, Encoder
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._score.bases import Basis, Columns, FourierFeatures, Score
from pairlearn._utils.arrays import Bools, Floats, Ints, Singles
from pairlearn._utils.threads import blocks, map_in_threads, side_by_side

if TYPE_CHECKING:
    from pairlearn._score.block_penalties import FeatureBlocks

SAMPLE_ROWS = 10_000
"""So many rows show the principal axes."""
_LEADING_AXES = 128
_BLOCK_ROWS, _SHARED_CELLS = 1_024, 4_000_000
_MOMENT_ROWS = 2_048

_T = TypeVar("_T")


@dataclass(frozen=True)
class Designs:
    """The forms of the compared rows that models are fitted on, each built once for a fit."""

    columns: Columns
    features: Singles
    seed: int
    embedding: Floats | None = None
    """If most columns are the axes of one space: their scales, and 0 for the others."""
    spare: Callable[[int], Singles] | None = None
    """Returns at most so many rows that are in no pair."""
    feature_blocks: "FeatureBlocks | None" = None
    _built: dict[object, Any] = field(default_factory=dict)

    @cached_property
    def linear(self) -> "Design":
        rng = np.random.default_rng([self.seed, 0])
        return Design.linear(self.columns, self.features, rng, self.feature_blocks)

    @cached_property
    def smooth(self) -> "Design | None":
        """None for a sparse or very wide matrix."""
        if not can_rotate(self.columns, self.features):
            return None
        rng = np.random.default_rng([self.seed, 1])
        return Design.smooth(self.columns, self.features, rng, self.feature_blocks)

    @property
    def most_flexible(self) -> "Design":
        return self.smooth or self.linear

    def shared(self, build: Callable[["Designs"], _T]) -> _T:
        """Return a learner's own form of the rows, which `build` makes on the first call."""
        if build not in self._built:
            self._built[build] = build(self)
        return self._built[build]


@dataclass(frozen=True)
class Design:
    """Centred, uncorrelated columns whose variances sum to about 1.

    A sparse matrix is not rotated, and is centred only in use.
    """

    matrix: Any
    variances: Floats
    bases: tuple[Basis, ...]
    means: Floats
    scales: Floats
    axes: Any
    """A row for each column of the bases, and a column for each of the matrix; or None."""

    @classmethod
    def linear(
        cls,
        columns: Columns,
        features: Singles,
        rng: np.random.Generator,
        feature_blocks: "FeatureBlocks | None" = None,
    ) -> "Design":
        """Return the columns, on the principal axes of a sample of the rows."""
        if sparse.issparse(features):
            return cls._sparse(columns, features, features, np.float32)._narrowed()
        sample = _sample(features, rng)
        # A rare level may be missing from the sample, and then no axis may be left out.
        n_axes = columns.width if len(features) > len(sample) else None
        sizes = feature_blocks.sizes if feature_blocks else 1.0
        return cls._build((columns,), features, sample, n_axes, sizes=sizes)

    @classmethod
    def unrotated(cls, values: Floats) -> "Design":
        """Return values that are only centred, so that each coefficient is one column's."""
        means, scales = values.mean(axis=0), np.ones(values.shape[1])
        return cls((values - means).astype(np.float32), values.var(axis=0), (), means, scales, None)

    @classmethod
    def exact(
        cls,
        columns: Columns,
        features: Singles,
        rows: "Bools | Moments | None" = None,
        dtype: type = np.float64,
    ) -> "Design":
        """Return columns that are exactly uncorrelated over all rows, a mask's, or moments'."""
        sample = features[rows] if isinstance(rows, np.ndarray) and not rows.all() else features
        if sparse.issparse(features):
            return cls._sparse(columns, features, sample, dtype)
        population = rows if isinstance(rows, Moments) else sample
        return cls._build((columns,), features, population, None, dtype)

    @classmethod
    def smooth(
        cls,
        columns: Columns,
        features: Singles,
        rng: np.random.Generator,
        feature_blocks: "FeatureBlocks | None" = None,
        most_cells: int = 20_000_000,
        axes_limits: tuple[int, int] = (48, 384),
        most_waves: int = 1_024,
    ) -> "Design":
        """Return the columns and Fourier features together.

        More rows get fewer axes, to bound the memory. More waves would cost time and add little.
        """
        sample = _sample(features, rng)
        n_axes = int(np.clip(most_cells // len(features), *axes_limits))
        n_waves = min(most_waves, 4 * n_axes, 8 * len(features))
        column_sizes, wave_sizes = np.ones(columns.width), None
        if feature_blocks:
            column_sizes, wave_sizes = feature_blocks.sizes, feature_blocks.for_waves
        variances = columns(sample).var(axis=0)
        waves, amplitudes = FourierFeatures.draw(columns, variances, n_waves, rng, wave_sizes)
        sizes = np.append(column_sizes, amplitudes)
        return cls._build((columns, waves), features, sample, n_axes, sizes=sizes)

    @classmethod
    def _build(
        cls,
        bases: tuple[Basis, ...],
        features: Singles,
        sample: "Singles | Moments",
        n_axes: int | None,
        dtype: type = np.float32,
        sizes: Floats | float = 1.0,
    ) -> "Design":
        evaluate, widths = partial(_evaluate, bases), [basis.width for basis in bases]
        if not isinstance(sample, Moments) and sum(widths) <= min(len(sample), WIDEST):
            sample = Moments.of(evaluate, sample)
        axes: Floats | None
        if isinstance(sample, Moments):
            means, covariance = sample.means, sample.scatter / sample.n_rows
            scales = _scales(np.diag(covariance), widths, sizes)
            variances, axes = principal_axes(
                covariance * np.outer(scales, scales), n_axes, n_axes is None
            )
        else:
            values = evaluate(sample)
            means, scales = values.mean(axis=0), _scales(values.var(axis=0), widths, sizes)
            variances, axes = _axes_of_wide((values - means) * scales, n_axes)
        matrix: Floats = np.empty((len(features), len(variances)), dtype=dtype)
        rotation: Any = None if axes is None else (scales[:, None] * axes).astype(dtype)

        def fill(rows: slice) -> None:
            block = evaluate(features[rows])
            block -= means
            matrix[rows] = block * scales if rotation is None else block.astype(dtype) @ rotation

        map_in_threads(fill, blocks(len(features), _BLOCK_ROWS))
        return cls(matrix, variances, bases, means, scales, axes)

    @classmethod
    def _sparse(cls, columns: Columns, features: Any, sample: Any, dtype: type) -> "Design":
        sample = sample.astype(np.float64)
        means = sample.mean(axis=0)
        variances = np.maximum(sample.power(2).mean(axis=0) - means**2, 0)
        scales = _scales(variances, [columns.width])
        matrix = (features * scales[0]).astype(dtype)
        return cls(matrix, variances * scales**2, (columns,), means, scales, None)

    def _narrowed(self) -> "Design":
        """Drop a sparse matrix's empty columns, and give those that one row has a single axis.

        Under a ridge penalty that changes no fit, and most words are such columns.
        """
        entries = self.matrix.tocoo()
        n_rows_with = np.bincount(entries.col, entries.data != 0, len(self.variances))
        shared = np.flatnonzero(n_rows_with > 1)
        lone = (n_rows_with[entries.col] == 1) & (entries.data != 0)
        if not len(shared):
            return self
        row = np.unique(entries.row[lone], return_inverse=True)[1]
        values = entries.data[lone].astype(float)
        values /= np.sqrt(np.bincount(row, values**2))[row]
        old = np.append(shared, entries.col[lone])
        new = np.append(np.arange(len(shared)), len(shared) + row)
        shape = len(self.variances), new.max() + 1
        axes = sparse.csr_array((np.append(np.ones(len(shared)), values), (old, new)), shape)
        matrix = (self.matrix @ axes).astype(self.matrix.dtype)
        # Rare columns that outnumber the rows are far from uncorrelated. Their own tiny variances
        # would lead the solver far along directions that no row spans.
        variances = np.maximum(self.variances @ (axes != 0), 1 / self.n_rows)
        return replace(self, matrix=matrix, variances=variances, axes=axes)

    @property
    def n_rows(self) -> int:
        return int(self.matrix.shape[0])

    @cached_property
    def offsets(self) -> Floats:
        """The means that are still in the matrix."""
        if sparse.issparse(self.matrix):
            means = self.means * self.scales
            return means if self.axes is None else means @ self.axes
        return np.zeros(len(self.variances))

    @cached_property
    def leading(self) -> tuple[Floats | Singles, Floats]:
        """The rows on the axes that vary most, and those axes' variances."""
        if sparse.issparse(self.matrix):
            left, sizes, _ = randomized_svd(self.matrix, _LEADING_AXES, n_iter=2, random_state=0)
            rows = (left - left.mean(axis=0)) * sizes
            return rows, rows.var(axis=0, dtype=np.float64)
        if self.axes is not None:
            return self.matrix[:, :_LEADING_AXES], self.variances[:_LEADING_AXES]
        order = np.argsort(-self.variances, kind="stable")[:_LEADING_AXES]
        return self.matrix[:, order], self.variances[order]

    def zeros(self, n_outputs: int) -> Floats:
        """Return the coefficients of a score that is 0 everywhere."""
        return np.zeros((len(self.variances) + 1, n_outputs))

    def of_rows(self, rows: Ints) -> "Design":
        return replace(self, matrix=self.matrix[rows])

    def scores(self, coefficients: Floats) -> Floats:
        """Score the design's own rows. The last row of `coefficients` is the intercept."""
        slopes = coefficients[:-1].astype(self.matrix.dtype)
        parts = map_in_threads(lambda part: _product(part[1], slopes), self._parts)
        return np.concatenate(parts) + (coefficients[-1] - self.offsets @ coefficients[:-1])

    def pull_back(self, gradient: Floats) -> Floats:
        """Turn a gradient by the scores into one by the coefficients."""
        pull, total = gradient.T.astype(self.matrix.dtype), gradient.sum(axis=0)
        if sparse.issparse(self.matrix):
            return np.vstack([self._transposed @ pull.T - self.offsets[:, None] * total, total])
        parts = map_in_threads(lambda part: np.dot(pull[:, part[0]], part[1]), self._parts)
        return np.vstack([np.sum(parts, axis=0, dtype=np.float64).T, total])

    @cached_property
    def _transposed(self) -> Any:
        return self.matrix.T

    @cached_property
    def _parts(self) -> list[tuple[slice, Any]]:
        """Blocks of rows, each large enough to be worth a thread."""
        if sparse.issparse(self.matrix):
            return [(slice(None), self.matrix)]
        n_parts = max(1, self.matrix.size // _SHARED_CELLS // 2 * 2)
        return [
            (rows, self.matrix[rows]) for rows in blocks(self.n_rows, -(-self.n_rows // n_parts))
        ]

    def as_score(self, coefficients: Floats) -> Score:
        """Return the same function, for any rows."""
        weights = coefficients[:-1] if self.axes is None else self.axes @ coefficients[:-1]
        weights = weights * self.scales[:, None]
        parts = np.split(weights, np.cumsum([basis.width for basis in self.bases])[:-1])
        terms = dict(zip(self.bases, parts, strict=True))
        return Score(coefficients[-1] - self.means @ weights, terms)


def can_rotate(columns: Columns, features: Singles) -> bool:
    """Return whether the matrix is dense, and narrow enough to have its covariance worked out."""
    return columns.width <= WIDEST and not sparse.issparse(features)


def _product(matrix: Any, slopes: Any) -> Singles:
    # Now and then OpenBLAS flags a sound product of a narrow single-precision matrix as invalid.
    with np.errstate(invalid="ignore"):
        return matrix @ slopes


def _evaluate(bases: tuple[Basis, ...], features: Singles) -> Floats:
    parts = [basis(features) for basis in bases]
    return parts[0] if len(parts) == 1 else np.hstack(parts)


def _sample(features: Singles, rng: np.random.Generator) -> Singles:
    if len(features) <= SAMPLE_ROWS:
        return features
    return features[rng.choice(len(features), SAMPLE_ROWS, replace=False)]


def _scales(variances: Floats, widths: list[int], sizes: Floats | float = 1.0) -> Floats:
    """Give each basis the same share of the variance, and within it each column its size."""
    parts = np.split(variances * sizes**2, np.cumsum(widths)[:-1])
    totals = [len(widths) * part.sum() for part in parts]
    return sizes * np.repeat(np.maximum(totals, 1e-12) ** -0.5, widths)


def principal_axes(
    covariance: Floats, n_axes: int | None, only_used: bool
) -> tuple[Floats, Floats]:
    """Return the variances and axes, the largest first, and with `only_used` none that is flat."""
    variances, axes = linalg.eigh(covariance, driver="evd")
    variances, axes = np.maximum(variances[::-1][:n_axes], 0), axes[:, ::-1][:, :n_axes]
    used = max(1, int((variances > 1e-12).sum())) if only_used else None
    return variances[:used], axes[:, :used]


def _axes_of_wide(values: Floats, n_axes: int | None) -> tuple[Floats, Floats | None]:
    """Find the axes from the rows' Gram matrix, unless that is too large as well."""
    if min(values.shape) > WIDEST:
        return values.var(axis=0), None
    variances, axes = principal_axes(values @ values.T / len(values), n_axes, True)
    return variances, values.T @ axes / np.sqrt(len(values) * np.maximum(variances, 1e-12))


@dataclass(frozen=True)
class Moments:
    """The means and covariances of columns, in a form that adds up over blocks of rows."""

    n_rows: int
    means: Floats
    scatter: Floats
    """The sum of the centred rows' outer products."""

    @classmethod
    def of(cls, columns: Callable[[Singles], Floats], features: Singles) -> "Moments":
        def of_block(rows: slice) -> Moments:
            values = columns(features[rows])
            means = values.sum(axis=0) / max(len(values), 1)
            values -= means
            return cls(len(values), means, values.T @ values)

        return reduce(
            add, side_by_side(of_block, blocks(len(features), _MOMENT_ROWS) or [slice(0)])
        )

    def __add__(self, other: "Moments") -> "Moments":
        """Join two sets of rows, by Chan, Golub and LeVeque's update."""
        n_rows, gap = self.n_rows + other.n_rows, other.means - self.means
        share = other.n_rows / max(n_rows, 1)
        scatter = self.scatter + other.scatter + np.outer(self.n_rows * share * gap, gap)
        return Moments(n_rows, self.means + share * gap, scatter)


def moments_of_block(encoder: Encoder, block: SourceTable, left_out: Ints) -> Moments:
    """Return the moments of a block's encoded columns, whose numbers must not be tamed."""
    if len(left_out):
        block = block.take(np.delete(np.arange(block.n_rows), left_out))
    columns = Columns.of(encoder.features)
    quick = None if len(columns.gaps) or not block.n_rows else _of_numbers(encoder, block)
    return quick or Moments.of(columns, encoder.encode(block))


def _of_numbers(encoder: Encoder, block: SourceTable, near_zero: float = 5.0) -> Moments | None:
    """Multiply plain numbers where they lie, and standardise the products instead of the rows.

    Columns whose means are within `near_zero` deviations of 0 lose nothing by being centred last.
    """
    if (numbers := encoder.plain_numbers(block)) is None:
        return None
    centres, spreads = encoder.standards
    shift = centres * (np.abs(centres) > near_zero * spreads).any()
    sums, products, ones = np.zeros(len(shift)), np.zeros((len(shift),) * 2), np.ones(_MOMENT_ROWS)
    with np.errstate(all="ignore"):
        for rows in blocks(len(numbers), _MOMENT_ROWS):
            values = numbers[rows] - shift if shift.any() else np.asarray(numbers[rows], float)
            sums += ones[: len(values)] @ values
            products += values.T @ values
        means = sums / len(numbers)
        scatter = (products - np.outer(sums, means)) / np.outer(spreads, spreads)
    if not np.isfinite(scatter).all() or spreads.min() < 1e-100:
        return None
    return Moments(len(numbers), (means + (shift - centres)) / spreads, scatter)
