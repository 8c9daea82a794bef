"""A fitted score, and the bases that it is made of.

    score(x) = intercept + Σ basis(x) @ weights

A basis is a set of functions of the encoded features: the columns themselves, random Fourier
features, a rising curve, or trees. Model files store these, so what they compute must not change.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from pairlearn._data.encoders.base import ColumnEncoder
from pairlearn._data.encoders.category import MOST_INDICATORS
from pairlearn._utils.arrays import Bools, Floats, Ints, Singles
from pairlearn._utils.threads import blocks, map_in_threads

_BLOCK_ROWS, _FEW_BLOCKS = 4_096, 8
_FEWEST_ROWS, _CACHE_CELLS = 64, 2**17
"""A wide basis is evaluated on few rows at once, so that it stays in the processor's cache."""


class Basis(Protocol):
    """Functions of the encoded features, one column each."""

    @property
    def width(self) -> int: ...

    def __call__(self, features: Singles) -> Floats: ...


@dataclass(frozen=True)
class Score:
    """A weighted sum of bases, with one column an output."""

    intercept: Floats
    terms: dict[Basis, Floats]

    def __call__(self, features: Singles) -> Floats:
        scores = np.tile(self.intercept, (features.shape[0], 1))

        def fill(block: slice) -> None:
            rows, totals = features[block], scores[block]
            for basis, weights in self.terms.items():
                step = max(_FEWEST_ROWS, _CACHE_CELLS // basis.width)
                for part in blocks(len(totals), len(totals) if sparse.issparse(rows) else step):
                    totals[part] += basis(rows[part]) @ weights

        # A short table gets short blocks, so that the threads have even shares.
        is_long = len(scores) > _FEW_BLOCKS * _BLOCK_ROWS
        map_in_threads(fill, blocks(len(scores), _BLOCK_ROWS // (1 if is_long else _FEW_BLOCKS)))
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


@dataclass(frozen=True, eq=False)
class Columns:
    """The linear basis: each number, with 0 for a gap, then indicators of gaps and of levels."""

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

    @cached_property
    def width(self) -> int:
        return len(self.numbers) + len(self.gaps) + int(self.n_levels.sum())

    @property
    def origins(self) -> Ints:
        """The feature that each column comes from."""
        return np.concatenate([self.numbers, self.gaps, self.indicated])

    @cached_property
    def indicated(self) -> Ints:
        """The feature of each level's indicator."""
        return self.categories.repeat(self.n_levels)

    @cached_property
    def codes(self) -> Singles:
        """And the level's code."""
        return np.concatenate([[], *map(np.arange, self.n_levels)], dtype=np.float32)

    def __call__(self, features: Singles) -> Floats:
        if sparse.issparse(features):
            return features.astype(np.float64)
        numbers = features[:, self.numbers] if len(self.categories) else features
        if (empty := np.isnan(numbers)).any():
            numbers = np.where(empty, 0, numbers)
        if not len(self.gaps) + len(self.categories):
            return numbers.astype(np.float64)
        gaps, levels = np.isnan(features[:, self.gaps]), features[:, self.indicated] == self.codes
        return np.concatenate([numbers, gaps, levels], axis=1, dtype=np.float64)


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
        paces: Sequence[float] = (0.5, 1.0, 2.0),
    ) -> tuple["FourierFeatures", Floats]:
        """Draw waves for a mixture of kernels, and return them with their amplitudes.

        `paces` are the kernels' inverse length scales, so there is no bandwidth to tune. Long
        waves are much alike, so the luck of the draw is in the short ones. Those are drawn more
        often, and the amplitudes undo that. With `sizes`, the kernel is that of scaled columns.
        """
        seen = _columns_seen(columns.origins, variances, n_waves, rng, sizes)
        if sizes is None:
            sizes = np.ones(columns.width)
        # Each half of the waves has its exact share of each pace.
        half, ends = n_waves // 2, np.cumsum(paces) / np.sum(paces)
        pace = np.take(paces, np.searchsorted(ends, (np.arange(n_waves) % half + 0.5) / half))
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


def _columns_seen(
    origins: Ints, variances: Floats, n_waves: int, rng: np.random.Generator, sizes: Floats | None
) -> Bools:
    """Mark the columns that each wave depends on.

    Half of the waves see about two features, which suits effects that add up. The rest see all.
    With `sizes`, a larger feature is seen more often.
    """
    n_features, waves = origins.max() + 1, np.arange(n_waves)
    if sizes is None:
        seen = rng.random((n_features, n_waves)) < 1 / n_features
        seen[rng.permutation(n_features)[waves % n_features], waves] = True
        seen[:, n_waves // 2 :] = True
    else:
        chances = np.bincount(origins, variances * sizes**2 + 1e-12 * (sizes > 0))
        chances = chances / chances.sum()
        seen = rng.random((n_features, n_waves)) < chances[:, None]
        seen[rng.choice(n_features, n_waves, p=chances), waves] = True
        seen[:, n_waves // 2 :] = chances[:, None] > 0
    return seen[origins]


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


@dataclass(frozen=True, eq=False)
class Trees:
    """Fitted trees as a basis, with one column an output."""

    text: str
    """LightGBM's text format."""
    width: int

    @classmethod
    def joined(cls, parts: Sequence[tuple["Trees", Floats]]) -> "Trees":
        """Return the sum of some sets of trees. Each comes with a factor for each of its rounds."""
        first, bodies = parts[0][0], []
        for trees, factors in parts:
            by_tree = factors.repeat(first.width).tolist()
            for body, factor in zip(trees._bodies(), by_tree, strict=True):
                before, key, rest = body.partition("\nleaf_value=")
                leaves, _, after = rest.partition("\n")
                leaves = " ".join(repr(factor * float(leaf)) for leaf in leaves.split())
                bodies.append(f"{before}{key}{leaves}\n{after}")
        return first._with(bodies)

    def _bodies(self) -> list[str]:
        return re.split(r"\nTree=\d+\n", self.text.partition("\nend of trees")[0])[1:]

    def _with(self, bodies: list[str]) -> "Trees":
        texts = (f"\nTree={k}\n{body}" for k, body in enumerate(bodies))
        head = self.text[: self.text.find("\nTree=")]
        return Trees("".join([head, *texts, "\nend of trees\n"]), self.width)

    @cached_property
    def booster(self) -> Any:
        # The trees' texts have been rewritten, and LightGBM can do without their lengths.
        return lightgbm().Booster(model_str=re.sub("\ntree_sizes=.*", "", self.text, count=1))

    @cached_property
    def _small_boosters(self) -> list[Any]:
        """A few trees each, which stay in the processor's cache while many rows pass through.

        Each reads the rows again, so wide rows get more. One booster can't serve for all, since
        LightGBM keeps its range of trees where other threads would change it.
        """
        bodies, n_trees = self._bodies(), max(64, 4 * self.booster.num_feature())
        if len(parts := blocks(len(bodies), self.width * -(-n_trees // self.width))) < 2:
            return [self.booster]
        return [self._with(bodies[part]).booster for part in parts]

    def __call__(self, features: Singles) -> Floats:
        rows = (
            sparse.csr_matrix(features) if sparse.issparse(features) else features.copy(order="C")
        )
        boosters = self._small_boosters if rows.shape[0] >= _FEWEST_ROWS else [self.booster]
        scores = sum(booster.predict(rows, raw_score=True, num_threads=1) for booster in boosters)
        return np.reshape(scores, (rows.shape[0], self.width))

    def __getstate__(self) -> dict[str, Any]:
        return {"text": self.text, "width": self.width}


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
