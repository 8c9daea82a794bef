"""The fixed bases: the columns themselves, and smooth waves over them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from pairlearn._data.encoders.base import ColumnEncoder
from pairlearn._data.encoders.category import MOST_INDICATORS
from pairlearn._utils.types import Floats, Ints, Singles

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
