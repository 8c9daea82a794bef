"""Which features move the predictions, and how.

The mean prediction of the rows that have each value of a feature.

No row is changed. To give every row one value would make up rows that can't exist, such as a tiny
diamond of three carats, and show what the model does with those.

The words, and the traits of style, that move a text's prediction.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from pairlearn._data.encoders.base import Probes
from pairlearn._data.encoders.encoder import Encoder
from pairlearn._data.encoders.style import MEASURES, Style
from pairlearn._data.encoders.tfidf import Tfidf
from pairlearn._diagnostics.record import Effect, Shape, Wording
from pairlearn._score.bases import Columns, Score
from pairlearn._utils.threads import map_in_threads
from pairlearn._utils.types import Floats, Ints, Singles

_FEWEST_ROWS = 5


def shape_of(probes: Probes, encoded: Singles, predictions: Floats) -> Shape | None:
    """`encoded` has the feature's own columns for the rows that were predicted."""
    kind, values, codes, columns = probes
    cells = encoded[:, np.broadcast_to(columns, len(codes))].astype(float)
    if kind in ("number", "date"):
        weights, n_rows = _local_linear(cells - codes)
    else:
        members = cells > 0 if kind == "words" else cells == codes
        n_rows = members.sum(axis=0)
        weights = members / np.maximum(n_rows, 1)
    if len(kept := np.flatnonzero(n_rows >= _FEWEST_ROWS)) < 2:
        return None
    means = np.clip(weights.T[kept] @ predictions, predictions.min(axis=0), predictions.max(axis=0))
    return Shape(kind, [values[k] for k in kept], means)


def _local_linear(gaps: Floats) -> tuple[Floats, Floats]:
    """Return the weights of a local linear regression at each point, and the rows near to it.

    `gaps` are standardised, with a column for each point.
    """
    gaps = np.nan_to_num(gaps, nan=1e3) / (0.8 * len(gaps) ** -0.2)
    near = np.exp(-(gaps**2) / 2)
    total = near.sum(axis=0) + 1e-12
    centre = np.sum(near * gaps, axis=0) / total
    variance = np.sum(near * (gaps - centre) ** 2, axis=0) / total + 0.01
    return near / total * (1 - centre * (gaps - centre) / variance), total


N_ROWS, MOST_TRIED = 3_000, 30
_MOST_KEPT, _N_SHAPES, _N_SHUFFLED = 12, 4, 200


def effects(
    encoder: Encoder, sample: Singles, score: Score, output: Callable[[Floats], Floats]
) -> list[Effect]:
    """`sample` has encoded rows, in random order. `output` turns scores into predictions."""
    if not encoder.features:
        return []
    rows = sample[:_N_SHUFFLED]
    probe = _Probe(rows, score, output)
    strength = probe.linear_strength(encoder)
    if encoder.is_sparse:
        tried = np.argsort(-strength, kind="stable")[:MOST_TRIED].tolist()
        places = [slice(j, j + 1) for j in tried]
        names, features = [encoder.names[j] for j in tried], None
    else:
        tried = _promising(encoder, rows, score(rows), strength).tolist()
        first = {feature.name: feature for feature in reversed(encoder.features)}
        names = np.array([*encoder.spans], object)[tried].tolist()
        features, places = [first[name] for name in names], [encoder.spans[name] for name in names]
    before = output(score(rows))
    changes = np.array(map_in_threads(lambda place: probe.change(place, before), places))
    predictions = output(score(sample)) if features else before

    def effect(rank: int, k: int) -> Effect:
        shape = None
        if features and rank < _N_SHAPES and changes[k] > 0.02 * changes.max():
            own = slice(places[k].start, places[k].start + features[k].width)
            if probes := features[k].probes(sample[:, own], strength[own]):
                shape = shape_of(probes, sample[:, own], predictions)
        return Effect(names[k], float(changes[k]), shape)

    strongest = np.argsort(-changes, kind="stable")[:_MOST_KEPT].tolist()
    return [effect(rank, k) for rank, k in enumerate(strongest)]


def _promising(encoder: Encoder, rows: Singles, scores: Floats, strength: Floats) -> Ints:
    """Of many features, pick those with large linear weights, or that go with the scores."""
    values = np.nan_to_num(rows).astype(float)
    values = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-12)
    together = np.linalg.norm(values.T @ (scores - scores.mean(axis=0)), axis=1)
    starts = [span.start for span in encoder.spans.values()]
    sizes = [np.add.reduceat(size**2, starts) for size in (strength, together)]
    ranks = [np.argsort(np.argsort(-size, kind="stable")) for size in sizes]
    return np.argsort(np.minimum(ranks[0], 2 * ranks[1]), kind="stable")[:MOST_TRIED]


@dataclass(frozen=True)
class _Probe:
    rows: Any
    score: Score
    output: Callable[[Floats], Floats]

    def linear_strength(self, encoder: Encoder) -> Floats:
        """Return, for each encoded column, the spread of its part in the linear score."""
        strength = np.zeros(encoder.width)
        for basis, weights in self.score.terms.items():
            if isinstance(basis, Columns):
                values = basis(self.rows)
                variances = (values**2).mean(axis=0) - values.mean(axis=0) ** 2
                np.add.at(strength, basis.origins, variances * np.sum(weights**2, axis=1))
        return np.sqrt(np.maximum(strength, 0))

    def change(self, place: slice, before: Floats) -> float:
        """Give each row the next one's value. For classes, count the probability that moves."""
        if sparse.issparse(self.rows):
            own = self.rows[:, place].toarray()
            unit = sparse.eye_array(1, self.rows.shape[1], k=place.start, dtype=np.float32)
            changed = self.rows + sparse.csr_array(np.roll(own, 1, axis=0) - own) @ unit
        else:
            changed = self.rows.copy()
            changed[:, place] = np.roll(self.rows[:, place], 1, axis=0)
        moves = np.abs(self.output(self.score(changed)) - before)
        return float(moves.sum(axis=1).mean() / min(before.shape[1], 2))


_FEWEST_TEXTS = 5
"""A rarer word could point to one row, and its weight is mostly luck."""
_N_TRIED, _MOST_ROWS, _MOST_TEXTS = 60, 50, 4


def wordings(
    encoder: Encoder, sample: Singles, score: Score, output: Callable[[Floats], Floats]
) -> list[Wording]:
    """`sample` has encoded rows, in random order. `output` turns scores into predictions."""
    texts = [each.name for each in encoder.features if isinstance(each, Style)][:_MOST_TEXTS]
    found = []
    steps: list[tuple[Singles | float, float]]
    for start, feature in zip(encoder.positions, encoder.features, strict=True):
        if feature.name not in texts:
            continue
        own = sample[:, start : start + feature.width]
        if isinstance(feature, Tfidf):
            tried = _promising_words(
                own, _weights(score, encoder.width)[start : start + feature.width]
            )
            rows = [sample[np.flatnonzero(own[:, k])[:_MOST_ROWS]] for k in tried]
            steps = [(-each[:, start + k], 0.0) for each, k in zip(rows, tried, strict=True)]
            terms = [feature.terms[k] for k in tried]
        elif isinstance(feature, Style):
            tried = np.flatnonzero(np.count_nonzero(own > 0, axis=0) >= _FEWEST_TEXTS).tolist()
            rows = [sample[np.flatnonzero(~np.isnan(own[:, 0]))[:_MOST_ROWS]]] * len(tried)
            steps, terms = [(-0.5, 0.5)] * len(tried), [[*MEASURES][k] for k in tried]
        else:
            continue
        changes = []
        for each, k, ends in zip(rows, tried, steps, strict=True):
            less, more = (output(score(_moved(each, start + k, step))) for step in ends)
            changes.append(np.mean(more - less, axis=0))
        if changes:
            found.append(Wording(feature.name, feature.kind, terms, np.array(changes)))
    return found


def _weights(score: Score, width: int) -> Floats:
    """Return each encoded column's weights in the linear part of the score."""
    weights = np.zeros((width, len(score.intercept)))
    for basis, own in score.terms.items():
        if isinstance(basis, Columns):
            weights[basis.numbers] += own[: len(basis.numbers)]
    return weights


def _promising_words(words: Singles, weights: Floats) -> list[int]:
    """Return the words whose parts in the linear score are largest, in turn up and down."""
    common = np.flatnonzero(np.count_nonzero(words, axis=0) >= _FEWEST_TEXTS)
    parts = weights[common] * words[:, common].std(axis=0)[:, None]
    ranked = common[np.argsort(np.hstack([parts, -parts]), axis=0, kind="stable")]
    return list(dict.fromkeys(ranked[:_N_TRIED].ravel().tolist()))[:_N_TRIED]


def _moved(rows: Singles, column: int, step: Singles | float) -> Singles:
    rows = rows.copy()
    rows[:, column] += step
    return rows
