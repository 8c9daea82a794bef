"""The posterior of the items' classes, by belief propagation, and the judges' rates of mistakes.

    cᵢ ~ priorᵢ,    P("same" | cᵢ, cⱼ) = b if cᵢ = cⱼ, and otherwise a

This is the stochastic block model, with a prior for each item from its features. Its parameters
are learned between the sweeps, as in Decelle, Krzakala, Moore and Zdeborová (2011).
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import nnls
from scipy.sparse.linalg import eigsh
from scipy.special import softmax

from pairlearn._classes.partitions import k_means, softened
from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._score.losses import probabilities, softmax_in_place
from pairlearn._score.same_class import Rates, answer_loss
from pairlearn._utils.arrays import Floats

GAIN_OF_A_RATE = 2.0
"""In nats: what each fitted rate of mistakes must gain. An unsure model and careless judges look
much alike, so the judges get the benefit of the doubt."""


@dataclass(frozen=True)
class ClassPosterior:
    """What the features and the answers together say of the compared items."""

    classes: Floats
    """The probability of each class for each item."""
    match: Floats
    """For each pair, the chance that its items are of one class, by all else that is known."""
    rates: Rates
    loss: float
    """How badly `match` predicts the answers."""

    def residuals(self, held_out: Floats) -> Floats:
        """Return what each item's own answers add to the probabilities of its held-out score."""
        return self.classes - probabilities(held_out)


def propagate(
    counts: PairCounts,
    log_prior: Floats,
    start: Floats | None = None,
    sweeps: int = 30,
    rates: Rates | None = None,
    damping: float = 0.5,
    tolerance: float = 1e-3,
) -> ClassPosterior:
    """Pass messages along the pairs, and learn the judges' rates on the way unless they are given.

    `start` has class probabilities that break the symmetry where the prior does not. `damping`
    keeps the messages from swinging.
    """
    ends = np.concatenate([counts.first, counts.second])
    n_pairs, n_classes = len(counts.first), log_prior.shape[1]
    # Each end of each pair has a message about each class, so those are in single precision.
    entries = np.ones(2 * n_pairs, np.float32), (ends, np.arange(2 * n_pairs))
    to_items = sparse.csr_array(entries, (counts.n_items, 2 * n_pairs))
    messages = np.zeros((2 * n_pairs, n_classes), np.float32)
    classes = softmax(log_prior, axis=1) if start is None else start
    cavities = classes.astype(np.float32)[ends]
    learns_rates, rates = rates is None, rates or rough_rates(counts)
    fitted = rates
    for sweep in range(sweeps):
        if learns_rates:
            # Early beliefs are rough, and would make the judges seem worse than they are.
            fitted = fit_rates(counts, _match(cavities), rates, steps=1)
            rates = Rates(*np.average([rates, fitted], axis=0, weights=[1, sweep + 1]).tolist())
        fresh = _messages(counts, cavities, rates)
        messages += (damping if sweep else 1.0) * (fresh - messages)
        total = log_prior + to_items @ messages
        total -= total.max(axis=1, keepdims=True)
        cavities = softmax_in_place(total.astype(np.float32)[ends] - messages)
        previous, classes = classes, softmax(total, axis=1)
        moved = np.abs(classes - previous).sum(axis=1).mean()
        if max(moved, *np.abs(np.subtract(rates, fitted))) < tolerance:
            break
    match = _match(cavities)
    loss, _ = answer_loss(counts, rates.chance_of_same(match))
    return ClassPosterior(classes, match, rates, loss)


def _match(cavities: Floats) -> Floats:
    return np.einsum("ij,ij->i", *np.split(cavities, 2)).astype(np.float64).clip(0, 1)


def _messages(counts: PairCounts, cavities: Floats, rates: Rates, most: float = 12.0) -> Floats:
    """Return the log-message to each end of each pair, from what is known of the other end.

    One pair gives at `most` so many nats, since judges who all agree may all share a mistake.
    """
    low, high = rates
    evidence = counts.yes * np.log(high / low) + counts.no * np.log((1 - high) / (1 - low))
    gain = np.expm1(np.clip(evidence, -most, most)).astype(np.float32)
    messages = cavities.reshape(2, len(gain), cavities.shape[1])[::-1] * gain[:, None]
    messages += 1
    return np.log(messages, out=messages).reshape(cavities.shape)


def rough_rates(counts: PairCounts) -> Rates:
    """Return a start: half of all "same" are false, and a fifth of likenesses are missed."""
    return Rates(0.5 * counts.yes.sum() / counts.weight.sum() + 1e-9, 0.8)


def fit_rates(
    counts: PairCounts,
    match: Floats,
    start: Rates,
    steps: int = 10,
    *,
    tied: bool = False,
    least: float = 0.005,
    least_reach: float = 0.005,
    n_bins: int = 200,
) -> Rates:
    """Return the judges' likeliest rates, given each pair's chance that it is a match.

    The chance of "same" is linear in the two rates of mistakes, a and 1 − b, which may be `tied`.
    So each step of Fisher scoring is a least-squares fit, to the pairs in bins of their chance.
    Neither rate is under `least`, so that no one answer overrules all else. And b lies at least
    `least_reach` of the way from a to 1, so that judges are never reversed, or mere guessers.
    """
    bins = np.rint(match * n_bins).astype(np.intp)
    totals = [np.bincount(bins, x) for x in (counts.weight, counts.yes, counts.weight * match)]
    weight, yes, matches = np.compress(totals[0] > 0, totals, axis=1)
    if not len(weight):
        return start
    share, match = yes / weight, matches / weight
    slopes = (1 - 2 * match)[:, None] if tied else np.column_stack([1 - match, -match])
    beyond_least = share - Rates(least, 1 - least).chance_of_same(match)
    rates = start
    for _ in range(steps):
        said_same = rates.chance_of_same(match)
        roots = np.sqrt(weight / (said_same * (1 - said_same)))
        mistakes = least + nnls(slopes * roots[:, None], beyond_least * roots)[0]
        low, high = mistakes[0], 1 - mistakes[-1]
        if high - low < least_reach * (1 - low):
            reached = least_reach * np.average(match, weights=weight)
            overall = 0.5 if tied else (np.average(share, weights=weight) - reached) / (1 - reached)
            low = np.clip(overall, least, 1 - least)
            high = min(low + least_reach * (1 - low), 1 - least)
        previous, rates = rates, Rates(float(low), float(high))
        if np.abs(np.subtract(rates, previous)).max() < 1e-4:
            break
    return rates


def without_features(
    counts: PairCounts, n_classes: int, rng: np.random.Generator, n_starts: int = 4
) -> ClassPosterior:
    """Find the classes from the answers alone, starting from a spectral clustering of them."""
    n, degree = counts.n_items, counts.per_item(counts.weight, counts.weight)
    scale = (degree + degree.mean()) ** -0.5
    entries = counts.surprise * scale[counts.first] * scale[counts.second]
    matrix = sparse.coo_array((entries, (counts.first, counts.second)), (n, n)).tocsr()
    _, vectors = eigsh(
        matrix + matrix.T + sparse.diags_array(1e-6 * rng.random(n)),
        n_classes - 1,
        which="LA",
        v0=rng.standard_normal(n),
        tol=1e-3,  # Many small components have equal eigenvalues, which no solver can part.
    )
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12
    posteriors = []
    for _ in range(n_starts):
        start = softened(np.eye(n_classes)[k_means(vectors, n_classes, rng)], 0.2)
        classes = propagate(counts, np.zeros((n, n_classes)), start).classes
        log_sizes = np.tile(np.log(classes.sum(axis=0) + 1), (n, 1))
        posteriors.append(propagate(counts, log_sizes, classes))
    return min(posteriors, key=lambda posterior: posterior.loss)
