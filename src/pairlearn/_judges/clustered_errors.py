"""Errors of the scores where answers are not independent.

A judge has a taste for each item, and so has a prompt or a ranked list. In such a cluster g,

    lead = θ_first − θ_second + (u_first,g − u_second,g) + βᵀc,    u ~ N(0, τ²).

The scores are averages over the clusters, and u makes them less certain than the posterior says.
There are two estimates of how much less.

- Random effects. τ² is estimated from how far one cluster's residuals about one item agree. It
  pools all the items, so three clusters are enough, but it takes all tastes to be equally strong.
- The sandwich (Liang and Zeger, 1986). It assumes nothing, but needs many clusters.

Each item's variance moves from the first to the second as its clusters grow in number, much as
in Smyth's (2004) moderated t. Several groupings, such as judges and prompts, combine by inclusion
and exclusion (Cameron, Gelbach and Miller, 2011).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import combinations
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import stdtrit

from pairlearn._judges.bradley_terry import Posterior
from pairlearn._utils.distinct import distinct
from pairlearn._utils.types import Bools, Floats, Ints

_PRIOR_DEGREES = 8.0
"""With so many clusters, an item's own sandwich counts as much as the pooled estimate."""
_PRIOR_ANSWERS = 30.0
"""How many answers the overall share of ties is worth beside an item's own."""


class Clustering(NamedTuple):
    """Answers with one code are not independent."""

    codes: Ints
    kind: Literal["cluster", "judge", "list"]
    """The copies of a list are independent. Those of an answer share its cluster and its judge."""

    def is_like(self, other: "Clustering") -> bool:
        """Whether the two put the same answers together."""
        if self.codes.max() != other.codes.max() or "list" in (self.kind, other.kind):
            return False
        return bool((self & other).codes.max() == self.codes.max())

    def __and__(self, other: "Clustering") -> "Clustering":
        codes = distinct(self.codes * (other.codes.max() + 1) + other.codes)[1]
        return Clustering(codes, "list" if "list" in (self.kind, other.kind) else self.kind)


class Errors(NamedTuple):
    covariance: Floats
    degrees: Floats
    """Of freedom, for each parameter."""
    effective: Floats
    """How many equally large clusters each parameter's answers are worth. Judges don't count."""
    judges_differ: float | None
    """The evidence for that in standard errors, if the errors allow for the judges."""

    @property
    def se(self) -> Floats:
        return np.sqrt(np.diag(self.covariance))

    def margins(self, level: float) -> Floats:
        return np.asarray(stdtrit(self.degrees, (1 + level) / 2) * self.se)


class _Extra(NamedTuple):
    """What one grouping adds to the covariance of independent answers."""

    covariance: Floats
    degrees: Floats
    effective: Floats
    evidence: float
    """That τ² is over 0, in standard errors."""


@dataclass(frozen=True)
class ErrorModel:
    """What the errors need to know of the answers behind a posterior."""

    posterior: Posterior
    copies: Floats
    """How many equal answers each one's weight counts."""
    split: Bools
    """Marks the outcomes that are shares of separate votes, and not ties or degrees."""
    membership: Floats | float = 1.0
    """For a segment's scores: the chance that each answer's judge is in that segment."""

    def errors(self, groupings: Sequence[Clustering] = ()) -> Errors:
        """Return the errors that allow for all these groupings."""
        independent = np.diag(self._independent)
        covariance, least = self._independent.copy(), np.zeros(len(independent))
        doubt, effective = np.full(len(least), 1e-100), np.full(len(least), np.inf)
        kept, judges_differ = [], None
        for grouping in groupings:
            extra = self._extra(grouping)
            if grouping.kind == "judge":
                # Two judges say too little of judges at large, unless they plainly differ.
                if grouping.codes.max() == 1 and extra.evidence < 3:
                    continue
                judges_differ = extra.evidence
            elif grouping.kind == "cluster":
                effective = np.minimum(effective, extra.effective)
            kept.append(grouping)
            covariance += extra.covariance
            added = np.diag(extra.covariance)
            least = np.maximum(least, independent + added)
            doubt += np.maximum(added, 0) * (independent + added) / extra.degrees
        for size in range(2, len(kept) + 1):
            for shared in combinations(kept, size):
                overlap = self._extra(reduce(Clustering.__and__, shared))
                covariance -= (-1) ** size * overlap.covariance
        # No grouping's doubt is lost beside another's, and judges never make the bounds narrower.
        if all(each.kind != "cluster" for each in kept):
            least = np.maximum(least, independent)
        np.fill_diagonal(covariance, variances := np.maximum(np.diag(covariance), least))
        if self.posterior.has_prior:
            covariance += np.outer(shift := self.posterior.from_spread(), shift)
        for judges in (each for each in kept if each.kind == "judge"):
            covariance = self._with_doubt_of_membership(covariance, judges)
        # As in Satterthwaite's rule, the degrees grow as the clusters' part of the variance falls.
        return Errors(covariance, np.clip(variances**2 / doubt, 2, 1e9), effective, judges_differ)

    def _with_doubt_of_membership(self, covariance: Floats, judges: Clustering) -> Floats:
        """Answers that place their judges in a segment tell less of its scores (Louis, 1982)."""
        if np.all(self.membership == 1):
            return covariance
        odds = np.empty(judges.codes.max() + 1)
        odds[judges.codes] = np.maximum(1 / self.membership - 1, 0)
        missing = self._between(_Clusters(self, judges).outer_products(odds**0.5))
        shares = np.minimum(np.diag(missing) / np.diag(self.posterior.covariance), 0.8)
        return _scaled(covariance, (1 - shares) ** -2)

    @cached_property
    def squares(self) -> Floats:
        """The sum of the squared residuals of each answer's copies."""
        yes, no = self.posterior.votes
        return (self.posterior.derivatives[0] ** 2 + self.split * yes * no) / self.copies

    @cached_property
    def _independent(self) -> Floats:
        """The covariance of independent answers. Ties vary less than wins and losses do."""
        posterior, regression = self.posterior, self.posterior.regression
        (yes, no), information = posterior.votes, posterior.derivatives[1]
        variances = information * (yes + no) / self.copies
        undecided = ~self.split * yes * no / self.copies
        if undecided.any():
            # The fit takes up a part of each residual, and the model's variance stands in for it.
            seen = self.squares + variances * information * posterior.gap_variances / self.copies
            own = np.array([regression.per_item(each, each) for each in (seen, seen + undecided)])
            own += _PRIOR_ANSWERS * own.sum(axis=1, keepdims=True) / (2 * self.copies.sum())
            shares = own[0] / own[1]
            variances = variances * (shares[regression.first] + shares[regression.second]) / 2
        if np.allclose(variances, information):
            return posterior.covariance
        return posterior.covariance + self._between(regression.gram(variances - information))

    def _between(self, meat: Floats) -> Floats:
        return self.posterior.covariance @ meat @ self.posterior.covariance

    def _extra(self, grouping: Clustering) -> _Extra:
        clusters, n = _Clusters(self, grouping), self.posterior.regression.n_items
        independent = self._independent
        of_tastes, squares = clusters.meat_of_tastes()
        absorbed = float(np.vdot(of_tastes, independent))
        taste_variance, evidence = clusters.taste_variance(squares, absorbed)
        of_tastes = self._between(of_tastes)
        modelled = independent + taste_variance * of_tastes
        observed = independent + self._between(clusters.meat_observed())

        # With G equal clusters, this share is 1/G, and the sandwich misses that much.
        together = clusters.share_together()
        # Where tastes could hardly move a score, its own residuals tell only noise about them.
        noise = 2 * (np.diag(independent) / np.maximum(np.diag(of_tastes), 1e-100)) ** 2
        prior_degrees = _PRIOR_DEGREES + noise
        # The model has no tastes for the covariates, so their effects rest on the sandwich.
        prior_degrees[n:] = 1e-3
        own_degrees = (1 - together) / together
        # By a hundred clusters this is the plain sandwich, as other tools have it.
        trust = (own_degrees / np.hypot(own_degrees, prior_degrees)) ** 2
        covariance = _scaled(modelled, 1 - trust) + _scaled(observed, trust / (1 - together))
        # A sandwich of a few clusters may be tiny by luck.
        few = n + np.flatnonzero(own_degrees[n:] < _PRIOR_DEGREES)
        covariance[few, few] = np.maximum(covariance[few, few], modelled[few, few])
        others = (n - 2) * np.median(own_degrees[:n])
        degrees = own_degrees + np.minimum(prior_degrees, others)
        return _Extra(covariance - independent, degrees, 1 / together, evidence)


def _scaled(covariance: Floats, factors: Floats) -> Floats:
    return np.sqrt(factors)[:, None] * covariance * np.sqrt(factors)


class _Clusters:
    """Sums over one grouping. A cell is one cluster's answers about one item.

    Each sum of products leaves out an answer's product with itself, which independence has too.
    """

    def __init__(self, model: ErrorModel, grouping: Clustering) -> None:
        posterior, self._codes = model.posterior, grouping.codes
        self._regression = regression = posterior.regression
        residuals, information = posterior.derivatives
        self._own_residuals = model.squares
        self._own_information = information**2 / model.copies
        self._total = regression.diagonal(information) + posterior.prior
        if grouping.kind == "list":
            residuals, information = (x / np.sqrt(model.copies) for x in (residuals, information))
        self._residuals, self._information = residuals, information
        n, ends = regression.n_items, np.append(regression.first, regression.second)
        cells, self._cell = distinct(np.tile(grouping.codes, 2) * n + ends)
        self._cluster, self._item = np.divmod(cells, n)
        self._sizes = self._per_cell(information, information)
        self._sums = self._per_cell(residuals, -residuals)

    def _per_cell(self, of_first: Floats, of_second: Floats) -> Floats:
        return np.asarray(np.bincount(self._cell, np.append(of_first, of_second)), float)

    def meat_of_tastes(self) -> tuple[Floats, Floats]:
        """Return what tastes with a variance of 1 add to the covariance of the gradient.

        Also return what they add to the square of each cell's residuals. A cell of one answer adds
        nothing to either.
        """
        regression, n_cells = self._regression, len(self._item)
        own = self._per_cell(self._own_information, self._own_information)
        shared = self._sizes**2 > own * (1 + 1e-9)
        ends = shared[self._cell].reshape(2, -1)
        answer = np.nonzero(ends)[1]
        rivals = np.append(regression.second[ends[0]], regression.first[ends[1]])
        # How a unit of taste in each cell pulls on each item, and on each effect
        values = np.append(self._sizes[shared], -self._information[answer])
        rows = np.concatenate([np.flatnonzero(shared), self._cell[ends.ravel()]], dtype=np.int32)
        columns = np.concatenate([self._item[shared], rivals], dtype=np.int32)
        of_items = sparse.csr_array((values, (rows, columns)), (n_cells, regression.n_items))
        weighted = (self._information * each for each in regression.covariates.T)
        of_effects = [shared * self._per_cell(each, -each) for each in weighted]
        alone = regression.gram(self._own_information * ends.sum(axis=0))
        squares = of_items.power(2).sum(axis=1) - 2 * shared * own
        return _products(of_items, of_effects) - alone, squares

    def meat_observed(self) -> Floats:
        """Return what the residuals show the clusters to add."""
        products = self.outer_products(np.ones(self._codes.max() + 1))
        return products - self._regression.gram(self._own_residuals)

    def outer_products(self, factors: Floats) -> Floats:
        """Sum the outer products of the clusters' gradients, each times its factor."""
        sums, covariates = factors[self._cluster] * self._sums, self._regression.covariates
        shape = len(factors), self._regression.n_items
        of_items = sparse.csr_array((sums, (self._cluster, self._item)), shape)
        of_effects = [factors * np.bincount(self._codes, self._residuals * x) for x in covariates.T]
        return _products(of_items, of_effects)

    def taste_variance(self, expected: Floats, absorbed: float) -> tuple[float, float]:
        """Return τ² by the method of moments, and the evidence for it in standard errors.

        `expected` is what a variance of 1 adds to the square of each cell's residuals. The fit
        makes the residuals about an item cancel, and `absorbed` is what that takes from the sum of
        those squares if there are no tastes.
        """
        products = self._sums @ self._sums - 2 * self._own_residuals.sum() + absorbed
        shares = self._sizes / self._total[self._item]
        of_item = np.bincount(self._item, expected)[self._item]
        slope = np.sum(expected * (1 - 2 * shares) + shares**2 * of_item)
        noise = 2 * max(expected.sum(), 0) + 1e-9
        # Where the design can't tell tastes from the scores, this stays near 0.
        return max(products * slope / (slope**2 + noise), 0), products / np.sqrt(noise)

    def share_together(self) -> Floats:
        """For each parameter, return the share of its pairs of answers that are in one cluster."""
        squares = self._regression.covariates**2
        own = self._regression.per_item(self._own_information, self._own_information)
        of_items = np.bincount(self._item, self._sizes**2) - own
        of_effects = [
            np.sum(np.bincount(self._codes, self._information * each) ** 2)
            - self._own_information @ each**2
            for each in squares.T
        ]
        return np.clip(np.append(of_items, of_effects) / self._total**2, 1e-9, 1 - 1e-9)


def _products(of_items: Any, of_effects: list[Any]) -> Floats:
    """Return MᵀM, where M has these sparse columns and then these dense ones."""
    dense = np.reshape(of_effects, (len(of_effects), of_items.shape[0]))
    across = dense @ of_items
    if 10 * of_items.nnz > np.prod(of_items.shape):  # A dense product is then far quicker.
        square = (full := of_items.toarray()).T @ full
    else:
        square = (of_items.T @ of_items).toarray()
    return np.block([[square, across.T], [across, dense @ dense.T]])
