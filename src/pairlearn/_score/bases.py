"""The fixed bases: the columns themselves, and smooth waves over them.

Blocks of features that each have a penalty of their own: words, embeddings, and the rest.

A fitted score: a weighted sum of bases, such as the columns, smooth waves and trees.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import sparse

from pairlearn._data.encoders.base import ColumnEncoder
from pairlearn._data.encoders.category import MOST_INDICATORS
from pairlearn._data.encoders.encoder import Encoder
from pairlearn._utils.threads import blocks, map_in_threads
from pairlearn._utils.types import Bools, Floats, Ints, Singles

_PACES = np.array([0.5, 1.0, 2.0])


@dataclass(frozen=True, eq=False)
class Columns:
    """Every number, with 0 for a gap; then indicators of gaps, and of the levels of categories."""

    numbers: Ints
    """The positions of the numeric features."""
    gaps: Ints
    """The positions of those that had empty cells at fitting."""
    categories: Ints
    n_levels: Ints
    """How many indicators each of `categories` gets."""

    @classmethod
    def of(cls, features: Sequence[ColumnEncoder]) -> "Columns":
        numbers: list[int] = []
        gaps, categories, n_levels = [], [], []
        position = 0
        for feature in features:
            if feature.n_levels:
                categories.append(position)
                n_levels.append(min(feature.n_levels, MOST_INDICATORS))
            else:
                numbers.extend(range(position, position + feature.width))
                if feature.may_be_empty:
                    gaps.append(position)
            position += feature.width
        return cls(*(np.array(part, np.intp) for part in (numbers, gaps, categories, n_levels)))

    @property
    def width(self) -> int:
        return len(self.numbers) + len(self.gaps) + int(self.n_levels.sum())

    @property
    def origins(self) -> Ints:
        """The feature that each column comes from."""
        return np.concatenate([self.numbers, self.gaps, self.categories.repeat(self.n_levels)])

    def __call__(self, features: Singles) -> Floats:
        if sparse.issparse(features):
            return features.astype(np.float64)
        numbers = features[:, self.numbers] if len(self.categories) else features
        if (empty := np.isnan(numbers)).any():
            numbers = np.where(empty, 0, numbers)
        if not len(self.gaps) + len(self.categories):
            return numbers.astype(np.float64)
        blocks = [numbers, np.isnan(features[:, self.gaps])]
        for position, n_levels in zip(self.categories, self.n_levels, strict=True):
            blocks.append(features[:, [position]] == np.arange(n_levels))
        return np.hstack(blocks, dtype=np.float64)


@dataclass(frozen=True, eq=False)
class FourierFeatures:
    """Random Fourier features (Rahimi and Recht, 2007), which stand in for a Gaussian kernel.

    They are drawn at random, so unlike a kernel's landmarks they hold no row of the data.
    """

    columns: Columns
    frequencies: Singles
    phases: Singles

    @classmethod
    def draw(
        cls,
        columns: Columns,
        variances: Floats,
        n_waves: int,
        rng: np.random.Generator,
        sizes: Floats | None = None,
    ) -> tuple["FourierFeatures", Floats]:
        """Draw a mixture of kernels, so that there is no bandwidth to tune. Return amplitudes too.

        Waves differ in length, and half of them look at about two features only, which suits
        effects that add up. Long waves are much alike, so the luck of the draw is in the short
        ones. Those are thus drawn more often, and the amplitudes undo that. The kernel stays the
        same. A stronger tilt of the paces would leave too few long waves for a wide table.

        With `sizes`, the kernel is that of the columns so scaled, and larger ones are seen more.
        """
        origins, places = columns.origins, np.arange(n_waves)
        n_features, half = origins.max() + 1, n_waves // 2
        if sizes is None:
            seen = rng.random((n_features, n_waves)) < 1 / n_features
            seen[rng.permutation(n_features)[places % n_features], places] = True
            seen[:, half:], sizes = True, np.ones(len(origins))
        else:
            chances = np.bincount(origins, variances * sizes**2 + 1e-12 * (sizes > 0))
            chances = chances / chances.sum()
            seen = rng.random((n_features, n_waves)) < chances[:, None]
            seen[rng.choice(n_features, n_waves, p=chances), places] = True
            seen[:, half:] = chances[:, None] > 0
        seen = seen[origins]
        # Each half has its exact share of each pace.
        ends = np.cumsum(_PACES) / np.sum(_PACES)
        pace = _PACES[np.searchsorted(ends, (places % half + 0.5) / half)]
        frequencies, n_seen = rng.standard_normal(seen.shape) * seen, seen.sum(axis=0)
        # A χ² density times its variable is the χ² density with two more degrees of freedom.
        squares = rng.chisquare(n_seen + 2)
        frequencies *= pace * np.sqrt(squares / np.sum(frequencies**2, axis=0))
        frequencies *= sizes[:, None] / np.sqrt(np.maximum(variances * sizes**2 @ seen, 1.0))
        phases = rng.uniform(0, 2 * np.pi, n_waves)
        waves = cls(columns, frequencies.astype(np.float32), phases.astype(np.float32))
        return waves, np.sqrt(n_seen / squares / pace)

    @property
    def width(self) -> int:
        return len(self.phases)

    def __call__(self, features: Singles) -> Floats:
        ones = np.ones((len(features), 1))
        angles = np.hstack([self.columns(features), ones]) @ self._with_phases
        # The cosine is many times faster in single precision.
        return np.cos(angles, dtype=np.float32, out=angles)

    @cached_property
    def _with_phases(self) -> Floats:
        return np.vstack([self.frequencies, self.phases], dtype=np.float64)


@dataclass(frozen=True, eq=False)
class PiecewiseLinear:
    """The columns, each put through one rising curve, which is level beyond its knots."""

    columns: Columns
    knots: Floats
    values: Floats

    @property
    def width(self) -> int:
        return self.columns.width

    def __call__(self, features: Singles) -> Floats:
        return np.interp(self.columns(features), self.knots, self.values)


Waves, Bent = FourierFeatures, PiecewiseLinear
"""The names in the pickles of release ed34fe9."""


_SAMPLE_ROWS, _FEWEST_FOR_TREES = 2_000, 16


@dataclass(frozen=True)
class FeatureBlocks:
    """Under one ridge penalty, to scale a block's columns is to give it a penalty of its own."""

    labels: Ints
    """The block of each of the `Columns`."""
    variances: Floats
    """Of each of the `Columns`."""
    is_own: Bools
    is_word: Bools
    shows_clusters: Bools
    shares: Floats
    """Each block's share of the score's prior variance."""

    @classmethod
    def of(cls, encoder: Encoder, columns: Columns, features: Singles) -> "FeatureBlocks | None":
        """Return None for a single block."""
        found = encoder.features
        own = [(k + 1) * one.has_own_penalty for k, one in enumerate(found)]
        if len(set(own)) < 2:
            return None
        labels, is_own, is_word, shows_clusters = (
            encoder.for_columns(values)[columns.origins]
            for values in (
                np.unique(own, return_inverse=True)[1].tolist(),
                [one.has_own_penalty for one in found],
                [one.kind == "words" for one in found],
                [one.shows_clusters for one in found],
            )
        )
        variances = columns(features[:: 1 + len(features) // _SAMPLE_ROWS]).var(axis=0)
        shares = np.full(n_blocks := len(set(own)), 1 / n_blocks)
        return cls(labels, variances, is_own, is_word, shows_clusters, shares)

    @property
    def sizes(self) -> Floats:
        return self.balanced(np.ones(len(self.labels)))

    def balanced(self, scales: Floats) -> Floats:
        """Multiply each block's scales, so that its scaled variances sum to its share."""
        totals = np.bincount(self.labels, self.variances * scales**2)
        return scales * np.sqrt(self.shares / np.where(totals > 1e-9, totals, 1))[self.labels]

    @property
    def for_waves(self) -> Floats:
        """Each column's size in a smooth kernel, the largest being that of a standardised number.

        Words get none, as texts share too few for a kernel to add to the linear model. The shares
        count by their roots, since a block may matter in a way that no line shows.
        """
        sizes = self.sizes * ~self.is_word / self.shares[self.labels] ** 0.25
        return sizes / np.sqrt(np.max(self.variances * sizes**2) + 1e-12)

    def for_trees(self, origins: Ints) -> Ints:
        """Return the features to split on, where `origins` are those of the `Columns`.

        Trees have no penalty, so a block with one of its own offers them its share of its columns.
        Of words, those are the commonest.
        """
        kept = np.ones(len(self.labels), bool)
        for k in np.unique(self.labels[self.is_own]):
            places = np.flatnonzero(self.labels == k)
            kept[places[max(_FEWEST_FOR_TREES, round(self.shares[k] * len(places))) :]] = False
        return np.unique(origins[kept])

    def evened(self) -> "FeatureBlocks":
        return replace(self, shares=(self.shares + self.shares.mean()) / 2)


_BLOCK_ROWS, _FEWEST_ROWS, _CACHE_CELLS = 4_096, 64, 2**17


class Basis(Protocol):
    """Functions of the encoded features, one column each."""

    @property
    def width(self) -> int: ...

    def __call__(self, features: Singles) -> Floats: ...


@dataclass(frozen=True)
class Score:
    """intercept + Σ basis(features) @ weights, with one column an output."""

    intercept: Floats
    terms: dict[Basis, Floats]

    def __call__(self, features: Singles) -> Floats:
        scores = np.tile(self.intercept, (features.shape[0], 1))

        def fill(block: slice) -> None:
            rows, found = features[block], scores[block]
            for basis, weights in self.terms.items():
                # A wide basis is evaluated on few rows at once, so that it stays in the cache.
                step = max(_FEWEST_ROWS, _CACHE_CELLS // basis.width)
                for part in blocks(len(found), len(found) if sparse.issparse(rows) else step):
                    found[part] += basis(rows[part]) @ weights

        map_in_threads(fill, blocks(len(scores), _BLOCK_ROWS))
        return scores

    def shifted(self, by: float) -> "Score":
        return Score(self.intercept + by, self.terms)

    def __add__(self, other: "Score") -> "Score":
        terms = dict(self.terms)
        for basis, weights in other.terms.items():
            terms[basis] = terms.get(basis, 0) + weights
        return Score(self.intercept + other.intercept, terms)

    def __matmul__(self, matrix: Floats) -> "Score":
        """Mix the outputs, to rescale them or to reorder classes."""
        terms = {basis: weights @ matrix for basis, weights in self.terms.items()}
        return Score(self.intercept @ matrix, terms)

    def __mul__(self, factor: float) -> "Score":
        return self @ (factor * np.eye(len(self.intercept)))


def root_mean_square(scores: Floats) -> float:
    """Return the size of some scores, or 1 if they are all 0, so that it can divide them."""
    return float(np.sqrt(np.mean(scores**2))) or 1.0
