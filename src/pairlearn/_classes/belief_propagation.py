"""Belief propagation for the items' classes, given their features' view and their own answers."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import eigsh
from scipy.special import softmax

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._score.clusters import k_means
from pairlearn._score.losses import probabilities, softmax_in_place
from pairlearn._score.same_class import Rates, answer_loss
from pairlearn._utils.types import Floats

_DAMPING = 0.5
_TOLERANCE = 1e-3
_LEAST_RATE = 0.005
"""No one answer overrules everything else that is known of an item."""
_MOST_EVIDENCE = 12.0
"""In nats, from one pair. Judges who all agree may all share a mistake."""


@dataclass(frozen=True)
class ClassPosterior:
    classes: Floats
    """The probability of each class for each item."""
    match: Floats
    """For each pair, the chance that its items are of one class, by all else that is known."""
    rates: Rates
    loss: float
    """How badly `match` predicts the answers."""

    def residuals(self, held_out: Floats) -> Floats:
        return self.classes - probabilities(held_out)


def propagate(
    counts: PairCounts,
    log_prior: Floats,
    start: Floats | None = None,
    sweeps: int = 30,
    rates: Rates | None = None,
) -> ClassPosterior:
    """Pass messages along the pairs, and learn the judges' rates on the way unless they are given.

    `start` has class probabilities that break the symmetry where the prior does not.
    """
    ends = np.concatenate([counts.first, counts.second])
    n = len(counts.first)
    # Each end of each pair has a message about each class, so those are in single precision.
    entries = np.ones(2 * n, np.float32), (ends, np.arange(2 * n))
    collect = sparse.csr_array(entries, (counts.n_items, 2 * n))
    messages = np.zeros((2 * n, log_prior.shape[1]), np.float32)
    classes = softmax(log_prior, axis=1) if start is None else start
    cavities = classes.astype(np.float32)[ends]
    steps = 0 if rates else 3
    rates = rates or Rates(0.5 * counts.yes.sum() / counts.weight.sum(), 0.8)
    for sweep in range(sweeps):
        rates = fit_rates(counts, _match(cavities), rates, steps)
        low, high = rates
        evidence = counts.yes * np.log(high / low) + counts.no * np.log((1 - high) / (1 - low))
        gain = np.expm1(np.clip(evidence, -_MOST_EVIDENCE, _MOST_EVIDENCE))
        fresh = cavities.reshape(2, n, log_prior.shape[1])[::-1] * gain.astype(np.float32)[:, None]
        fresh += 1
        fresh = np.log(fresh, out=fresh).reshape(messages.shape)
        messages += (_DAMPING if sweep else 1.0) * (fresh - messages)
        total = log_prior + collect @ messages
        total -= total.max(axis=1, keepdims=True)
        cavities = softmax_in_place(total.astype(np.float32)[ends] - messages)
        previous, classes = classes, softmax(total, axis=1)
        if np.abs(classes - previous).mean() < _TOLERANCE / classes.shape[1]:
            break
    match = _match(cavities)
    return ClassPosterior(
        classes, match, rates, answer_loss(counts, rates.chance_of_same(match))[0]
    )


def _match(cavities: Floats) -> Floats:
    return np.einsum("ij,ij->i", *np.split(cavities, 2)).astype(np.float64).clip(0, 1)


def fit_rates(counts: PairCounts, match: Floats, rates: Rates, steps: int) -> Rates:
    """Take steps of EM towards the likeliest rates, given each pair's chance of a match."""
    for _ in range(steps):
        said_same = rates.chance_of_same(match)
        yes = counts.yes @ (match * rates.if_same / said_same)
        no = counts.no @ (match * (1 - rates.if_same) / (1 - said_same))
        other_yes, other_no = counts.yes.sum() - yes, counts.no.sum() - no
        low, high = other_yes / (other_yes + other_no + 1e-9), yes / (yes + no + 1e-9)
        low = float(np.clip(low, _LEAST_RATE, 1 - 2 * _LEAST_RATE))
        rates = Rates(low, float(np.clip(high, low + _LEAST_RATE, 1 - _LEAST_RATE)))
    return rates


def without_features(
    counts: PairCounts, n_classes: int, rng: np.random.Generator
) -> ClassPosterior:
    """Find the classes from the answers alone, starting from the pair matrix's top eigenvectors."""
    n, degree = counts.n_items, counts.per_item(counts.weight, counts.weight)
    scale = (degree + degree.mean()) ** -0.5
    entries = counts.surprise * scale[counts.first] * scale[counts.second]
    matrix = sparse.coo_array((entries, (counts.first, counts.second)), (n, n)).tocsr()
    vectors = eigsh(
        matrix + matrix.T + sparse.diags_array(1e-6 * rng.random(n)),
        n_classes - 1,
        which="LA",
        v0=rng.standard_normal(n),
        tol=1e-3,  # Many small groups have equal eigenvalues, which no solver can part.
    )[1]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12
    fits = []
    for _ in range(4):
        start = 0.8 * np.eye(n_classes)[k_means(vectors, n_classes, rng)] + 0.2 / n_classes
        posterior = propagate(counts, np.zeros((n, n_classes)), start)
        sizes = np.tile(np.log(posterior.classes.sum(axis=0) + 1), (n, 1))
        fits.append(propagate(counts, sizes, posterior.classes))
    return min(fits, key=lambda each: each.loss)
