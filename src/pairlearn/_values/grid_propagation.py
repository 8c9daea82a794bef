"""Belief propagation for the compared items, over a grid of the target's values.

Expectation propagation takes each latent value to be normal, and a tie to be a judge's doubt. This
is slower, but sees that a long tail stays uncertain, and that a tie between ratings tells much.
It gives the items' estimates where ties mean equal ratings, and the privacy audit its attack.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.special import ndtr, softmax

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._judges.answer_model import AnswerModel
from pairlearn._utils.arrays import Floats, Ints
from pairlearn._values.link import Link
from pairlearn._values.posterior import ValuePosterior

MOST_PAIRS = 250_000
"""With more, the messages take too much memory."""
_LEAST_CHANCE = 1e-3
"""Of any answer, so that one slip can't rule a value out."""


@dataclass(frozen=True)
class TargetGrid:
    """Ranges of the latent value, with the target's mean and variance in each, standardised."""

    edges: Floats
    centres: Floats
    means: Floats
    variances: Floats
    spread: float
    exact: bool
    """Whether each cell is one value of the target, so that its items tie."""

    @classmethod
    def of(cls, link: Link, ties: bool, most_cells: int = 48) -> "TargetGrid":
        """Give each value its own cell, if they are few and the answers have `ties`."""
        values, masses = link.standardised(), link.masses() + 1e-300
        cell = np.unique(link.values, return_inverse=True)[1]
        exact = ties and cell.max() < most_cells
        if not exact:
            levels = ndtr(np.linspace(-3.5, 3.5, most_cells - 1))
            cell = np.unique(np.searchsorted(levels, link.levels), return_inverse=True)[1]
        centres, means, squares = (
            np.bincount(cell, masses * table) / np.bincount(cell, masses)
            for table in (link.grid, values, values**2)
        )
        edges = link.grid[1:][np.diff(cell) > 0] - link.step / 2
        return cls(edges, centres, means, np.maximum(squares - means**2, 0), link.spread, exact)

    def given(self, scores: Floats) -> Floats:
        """Return each item's chance of each cell, by its score alone."""
        below = ndtr((self.edges - scores[:, None]) / self.spread)
        chances = np.diff(below, prepend=0, append=1) + 1e-9
        return chances / chances.sum(axis=1, keepdims=True)

    def recovered(self, chances: Floats) -> Floats:
        """Return 1 less each item's variance."""
        return 1 - chances @ (self.variances + self.means**2) + (chances @ self.means) ** 2


@dataclass(frozen=True)
class GridPropagation:
    grid: TargetGrid
    answers: Floats
    """The chance of a win, a tie and a loss, by the first item's cell and the second's."""
    most_answers: int = 8
    """A pair counts for at most so many, since its judges share their view of it."""
    damping: float = 0.7
    tolerance: float = 0.002
    """For a sweep's mean change to an item's chances."""
    most_sweeps: int = 30

    @classmethod
    def of(cls, grid: TargetGrid, model: AnswerModel) -> "GridPropagation":
        """Judges have the noise that the link leaves to them, and slip as `model` says."""
        noise = np.sqrt(2 * (1 - grid.spread**2) + 1e-12)
        model = AnswerModel(flip=max(model.wrong, _LEAST_CHANCE))
        wins = model.chance(grid.centres[:, None] - grid.centres, scale=noise)
        # A first guess, which `run` can learn: most equal values tie, and a few others do.
        ties = 0.8 * np.eye(len(wins)) + 0.05 if grid.exact else 0 * wins
        return cls(grid, np.stack([wins * (1 - ties), ties, wins.T * (1 - ties)]))

    def run(
        self, prior: Floats, first: Ints, second: Ints, results: Floats, learn: bool = False
    ) -> tuple[Floats, "GridPropagation"]:
        """Return each item's chance of each cell. `results` has each pair's wins, ties and losses.

        With `learn`, exact cells get the chances of each answer that the counts show.
        """
        if not self.grid.exact:
            results = results + np.outer([0.5, -1, 0.5], results[1])
        results = results * np.minimum(self.most_answers / results.sum(axis=0), 1)
        # Pairs with the same counts share one table of likelihoods.
        kinds, kind = np.unique(np.rint(2 * results) / 2, axis=1, return_inverse=True)
        order, n = np.argsort(kind, kind="stable"), len(first)
        ends = np.append(first[order], second[order])
        stops = np.cumsum(np.bincount(kind)).tolist()
        alike = list(map(slice, [0, *stops], stops))
        collect = sparse.csr_array(
            (np.ones(2 * n, np.float32), (ends, np.arange(2 * n))), (len(prior), 2 * n)
        )
        total = start = np.log(prior, dtype=np.float32)
        messages = np.zeros((2, n, prior.shape[1]), np.float32)
        learned, chances = self, prior
        for _ in range(self.most_sweeps):
            seen, logs = np.zeros_like(self.answers), np.log(learned.answers + 1e-12)
            for pairs, times in zip(alike, kinds.T, strict=True):
                table = np.exp(np.tensordot(times, logs, 1))
                table = (table / table.max() + 1e-9).astype(np.float32)
                cavities = softmax(total[ends.reshape(2, n)[:, pairs]] - messages[:, pairs], axis=2)
                of_first, of_second = cavities + np.float32(1e-20)  # No subnormals
                fresh = np.stack([of_second @ table.T, of_first @ table])
                if learn and self.grid.exact:
                    of_first /= np.einsum("ij,ij->i", of_first, fresh[0])[:, None]
                    seen += times[:, None, None] * table * (of_first.T.astype(float) @ of_second)
                messages[:, pairs] += self.damping * (np.log(fresh) - messages[:, pairs])
            total = start + collect @ messages.reshape(2 * n, -1)
            learned = replace(self, answers=_by_distance(seen)) if seen.any() else self
            before, chances = chances, softmax(total.astype(float), axis=1)
            if np.abs(chances - before).sum(axis=1).mean() < self.tolerance:
                break
        return chances, learned


def answer_counts(counts: PairCounts) -> Floats:
    """Return each pair's number of wins, of ties and of losses."""
    ties = np.zeros(len(counts.yes)) if counts.ties is None else counts.ties
    return np.stack([counts.yes - ties / 2, ties, counts.no - ties / 2]) / counts.unit


def has_ties(results: Floats) -> bool:
    """Whether over one answer in a hundred is a tie."""
    return bool(results[1].sum() > 0.01 * results.sum())


@dataclass(frozen=True)
class Ratings:
    """The compared items' chances of each of the target's few values, which ties pin down."""

    posterior: ValuePosterior
    link: Link
    grid: TargetGrid
    exact: float = 0.97
    """Ties mean equal values if these tie so often, and neighbouring values differ as often."""

    @classmethod
    def of(cls, posterior: ValuePosterior, link: Link) -> "Ratings | None":
        """Return None unless the target has few values and the answers have ties."""
        counts = posterior.answers.counts
        if len(counts.first) > MOST_PAIRS or counts.ties is None or counts.offset is not None:
            return None
        grid = TargetGrid.of(link, has_ties(answer_counts(counts)))
        return cls(posterior, link, grid) if grid.exact else None

    @property
    def values(self) -> Floats:
        return np.unique(self.link.values)

    def nearest(self, labels: Floats) -> Ints:
        """Return the place of the rating that each label counts as."""
        return np.asarray(np.abs(labels[:, None] - self.values).argmin(axis=1))

    def chances(self, labelled: Ints, labels: Floats) -> Floats | None:
        """Return them, given these items' labels, or None if ties are only close calls.

        Close calls don't chain as equal values do, and the answers show that.
        """
        answers, prior = self.posterior.answers, self.grid.given(self.posterior.prior)
        prior[labelled] = np.eye(prior.shape[1])[self.nearest(labels)] + 1e-9
        counts, start = (
            answers.counts,
            GridPropagation.of(self.grid, AnswerModel(flip=answers.flip)),
        )
        chances, learned = start.run(
            prior, counts.first, counts.second, answer_counts(counts), True
        )
        if_equal, if_next = learned.answers[1, 0, :2]
        return chances if min(if_equal, 1 - if_next) > self.exact else None

    def moments(self, chances: Floats) -> tuple[Floats, Floats]:
        """Return each item's mean, and its variance as a share of the target's."""
        means = chances @ self.values
        deviations = (self.values - means[:, None]) / self.link.deviation
        return means, np.sum(chances * deviations**2, axis=1)

    def bounds(self, chances: Floats) -> Floats:
        """Return each item's 90% bounds."""
        below = chances.cumsum(axis=1)[:, :-1, None]
        return np.asarray(self.values[(below < [0.05, 0.95]).sum(axis=1)])


def _by_distance(seen: Floats, far: int = 3) -> Floats:
    """Turn expected counts of each answer into chances that depend on the gap between the cells."""
    places = np.arange(seen.shape[1])
    gap = np.clip(places[:, None] - places, -far, far) + far
    results = np.array([np.bincount(gap.ravel(), table.ravel(), 2 * far + 1) for table in seen])
    results = results + results[::-1, ::-1] + 1e-9
    chances = np.maximum(results / results.sum(axis=0), _LEAST_CHANCE)
    return (chances / chances.sum(axis=0))[:, gap]
