"""The forms of the compared rows that the models are fitted on, each built once for a fit."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pairlearn._score.bases import Columns, FeatureBlocks
from pairlearn._score.clusters import Clusters, Projection
from pairlearn._score.design import Design, can_rotate
from pairlearn._score.network import Inputs
from pairlearn._score.trees import Bins
from pairlearn._utils.threads import blocks, map_in_threads
from pairlearn._utils.types import Floats, Ints, Singles

_SAMPLE_ROWS = 10_000
_MOST_CLUSTERED = 50_000
"""Each compared row has a membership of up to a thousand clusters."""


@dataclass(frozen=True)
class Memberships:
    basis: Clusters
    values: Singles
    """For each compared row."""
    labels: list[Ints]
    """For each mixture, each row's likeliest cluster."""


@dataclass(frozen=True)
class Designs:
    """None depends on an answer, so all folds and refits share them. Each has its own draws."""

    columns: Columns
    features: Singles
    seed: int
    embedding: Floats | None = None
    """If most columns are the axes of one space: their scales, and 0 for the others."""
    spare: Callable[[int], Singles] | None = None
    """Returns at most so many rows that are in no pair. They help to show the clusters."""
    kinds: FeatureBlocks | None = None

    @cached_property
    def linear(self) -> Design:
        return Design.linear(
            self.columns, self.features, np.random.default_rng([self.seed, 0]), self.kinds
        )

    @cached_property
    def smooth(self) -> Design | None:
        """None for a sparse or very wide matrix."""
        if not can_rotate(self.columns, self.features):
            return None
        return Design.smooth(
            self.columns, self.features, np.random.default_rng([self.seed, 1]), self.kinds
        )

    @property
    def most_flexible(self) -> Design:
        return self.smooth or self.linear

    @cached_property
    def others(self) -> Singles:
        """Rows in no pair, to make up a sample."""
        room = _SAMPLE_ROWS - len(self.features)
        return self.spare(room) if self.spare and room > 0 else self.features[:0]

    @cached_property
    def projection(self) -> Projection | None:
        """None for a sparse or very wide matrix."""
        if not can_rotate(self.columns, self.features):
            return None
        scales, numbers = None, self.columns.numbers
        if self.embedding is not None:  # Undo each numeric column's standardisation.
            scales = np.append(self.embedding[numbers], np.zeros(self.columns.width - len(numbers)))
        return Projection.fit(self.columns, self._sample(), scales, self.kinds)

    @cached_property
    def memberships(self) -> Memberships | None:
        if len(self.features) > _MOST_CLUSTERED or not self.projection:
            return None
        rng = np.random.default_rng([self.seed, 4])
        if not (basis := Clusters.fit(self.projection, self._sample(), rng)):
            return None
        parts = blocks(len(self.features), 1_024)
        values = np.vstack(
            map_in_threads(lambda rows: basis(self.features[rows]).astype(np.float32), parts)
        )
        return Memberships(basis, values, [values[:, k].argmax(axis=1) for k in basis.mixtures])

    @cached_property
    def diffusion(self) -> Design | None:
        found = self.memberships
        return Design.diffusion(found.basis, found.values) if found else None

    def _sample(self) -> Singles:
        order = np.random.default_rng([self.seed, 3]).permutation(len(self.features))
        return np.vstack([self.features[order[:_SAMPLE_ROWS]], self.others])

    @cached_property
    def bins(self) -> Bins:
        used = self.kinds.for_trees(self.columns.origins) if self.kinds else None
        return Bins(self.features, self.columns.categories.tolist(), self.seed, used)

    @cached_property
    def inputs(self) -> Inputs:
        """For a network."""
        return Inputs.of(self.columns, self.features)
