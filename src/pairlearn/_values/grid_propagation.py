"""Belief propagation for the compared items, over a grid of the target's values.

Expectation propagation takes each latent value to be normal, and a tie to be a judge's doubt. This
is slower, but sees that a long tail stays uncertain, and that a tie between ratings tells much.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.special import ndtr, softmax

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._judges.answer_model import AnswerModel
from pairlearn._utils.types import Floats, Ints
from pairlearn._values.link import Link

MOST_PAIRS = 250_000
"""With more, the messages take too much memory."""
_MOST_CELLS, _REACH, _FEW_TIES = 48, 3.5, 0.01
_EXACT = 0.97
_SWEEPS, _DAMPING, _TOLERANCE = 30, 0.7, 0.002
_MOST_ANSWERS, _FAR, _LEAST_CHANCE = 8, 3, 1e-3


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
    def of(cls, link: Link, ties: bool) -> "TargetGrid":
        values, masses = link.standardised(), link.masses() + 1e-300
        cell = np.unique(link.values, return_inverse=True)[1]
        if not (exact := ties and cell.max() < _MOST_CELLS):
            levels = ndtr(np.linspace(-_REACH, _REACH, _MOST_CELLS - 1))
            cell = np.unique(np.searchsorted(levels, link.levels), return_inverse=True)[1]
        centres, means, squares = (
            np.bincount(cell, masses * each) / np.bincount(cell, masses)
            for each in (link.grid, values, values**2)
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

    @classmethod
    def of(cls, grid: TargetGrid, model: AnswerModel) -> "GridPropagation":
        """Judges have the noise that the link leaves to them, and slip as `model` says."""
        noise = np.sqrt(2 * (1 - grid.spread**2) + 1e-12)
        model = AnswerModel(max(model.wrong, _LEAST_CHANCE))
        wins = model.chance(grid.centres[:, None] - grid.centres, scale=noise)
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
        results = results * np.minimum(_MOST_ANSWERS / results.sum(axis=0), 1)
        # Pairs with the same counts share one table of likelihoods.
        kinds, kind = np.unique(np.rint(2 * results) / 2, axis=1, return_inverse=True)
        order, n = np.argsort(kind, kind="stable"), len(first)
        ends = np.append(first[order], second[order])
        stops = np.cumsum(np.bincount(kind)).tolist()
        groups = list(map(slice, [0, *stops], stops))
        collect = sparse.csr_array(
            (np.ones(2 * n, np.float32), (ends, np.arange(2 * n))), (len(prior), 2 * n)
        )
        total = start = np.log(prior, dtype=np.float32)
        messages = np.zeros((2, n, prior.shape[1]), np.float32)
        learned, chances = self, prior
        for _ in range(_SWEEPS):
            seen, logs = np.zeros_like(self.answers), np.log(learned.answers + 1e-12)
            for group, times in zip(groups, kinds.T, strict=True):
                table = np.exp(np.tensordot(times, logs, 1))
                table = (table / table.max() + 1e-9).astype(np.float32)
                own, other = softmax(
                    total[ends.reshape(2, n)[:, group]] - messages[:, group], axis=2
                )
                own, other = own + np.float32(1e-20), other + np.float32(1e-20)  # No subnormals
                fresh = np.stack([other @ table.T, own @ table])
                if learn and self.grid.exact:
                    own /= np.einsum("ij,ij->i", own, fresh[0])[:, None]
                    seen += times[:, None, None] * table * (own.T.astype(float) @ other)
                messages[:, group] += _DAMPING * (np.log(fresh) - messages[:, group])
            total = start + collect @ messages.reshape(2 * n, -1)
            learned = replace(self, answers=_by_distance(seen)) if seen.any() else self
            before, chances = chances, softmax(total.astype(float), axis=1)
            if np.abs(chances - before).sum(axis=1).mean() < _TOLERANCE:
                break
        return chances, learned


def answer_counts(counts: PairCounts) -> Floats:
    """Return each pair's number of wins, of ties and of losses."""
    ties = np.zeros(len(counts.yes)) if counts.ties is None else counts.ties
    return np.stack([counts.yes - ties / 2, ties, counts.no - ties / 2]) / counts.unit


def has_ties(results: Floats) -> bool:
    return bool(results[1].sum() > _FEW_TIES * results.sum())


def nearest_rating(ratings: Floats, labels: Floats) -> Ints:
    """Return the place of the rating that each label counts as."""
    return np.asarray(np.abs(labels[:, None] - ratings).argmin(axis=1))


def as_ratings(
    counts: PairCounts, flip: float, prior: Floats, link: Link, labelled: Ints, labels: Floats
) -> Floats | None:
    """Return each item's chance of each of the target's values, if equal values and no others tie.

    Ties that are only close calls don't chain as equal values do, and the answers show that.
    """
    if len(counts.first) > MOST_PAIRS or counts.ties is None or counts.offset is not None:
        return None
    if not (grid := TargetGrid.of(link, True)).exact:
        return None
    if not has_ties(results := answer_counts(counts)):
        return None
    start, chances = GridPropagation.of(grid, AnswerModel(flip)), grid.given(prior)
    nearest = nearest_rating(np.unique(link.values), labels)
    chances[labelled] = np.eye(chances.shape[1])[nearest] + 1e-9
    chances, learned = start.run(chances, counts.first, counts.second, results, True)
    ties = learned.answers[1, 0]
    return chances if ties[0] > _EXACT and ties[1] < 1 - _EXACT else None


def _by_distance(seen: Floats) -> Floats:
    """Turn expected counts of each answer into chances that depend on the gap between the cells."""
    places = np.arange(seen.shape[1])
    gap = np.clip(places[:, None] - places, -_FAR, _FAR) + _FAR
    results = np.array([np.bincount(gap.ravel(), each.ravel(), 2 * _FAR + 1) for each in seen])
    results = results + results[::-1, ::-1] + 1e-9
    chances = np.maximum(results / results.sum(axis=0), _LEAST_CHANCE)
    return (chances / chances.sum(axis=0))[:, gap]
