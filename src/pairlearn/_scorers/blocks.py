"""Blocks of features that each have a penalty of their own: words, embeddings, and the rest."""

from dataclasses import dataclass, replace

import numpy as np

from pairlearn._data.encoders.encoder import Encoder
from pairlearn._scorers.bases import Columns
from pairlearn._utils.types import Bools, Floats, Ints, Singles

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
