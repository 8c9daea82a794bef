"""The forms of the compared rows that the models are fitted on, each built once for a fit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pairlearn._scorers.bases import Columns
from pairlearn._scorers.design import Design, can_rotate
from pairlearn._scorers.network import Inputs
from pairlearn._scorers.trees import Bins
from pairlearn._utils.types import Floats, Singles


@dataclass(frozen=True)
class Designs:
    """None depends on an answer, so all folds and refits share them. Each has its own draws."""

    columns: Columns
    features: Singles
    seed: int
    embedding: Floats | None = None
    """If most columns are the axes of one space: their scales, and 0 for the others."""

    @cached_property
    def linear(self) -> Design:
        return Design.linear(self.columns, self.features, np.random.default_rng([self.seed, 0]))

    @cached_property
    def smooth(self) -> Design | None:
        """None for a sparse or very wide matrix."""
        if not can_rotate(self.columns, self.features):
            return None
        return Design.smooth(self.columns, self.features, np.random.default_rng([self.seed, 1]))

    @property
    def most_flexible(self) -> Design:
        return self.smooth or self.linear

    @cached_property
    def bins(self) -> Bins:
        return Bins(self.features, self.columns.categories.tolist(), self.seed)

    @cached_property
    def inputs(self) -> Inputs:
        """For a network."""
        return Inputs.of(self.columns, self.features)
