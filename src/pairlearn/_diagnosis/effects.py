"""Which features move the predictions, and how."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from pairlearn._data.encoders.encoder import Encoder
from pairlearn._diagnosis.record import Effect
from pairlearn._diagnosis.shapes import shape_of
from pairlearn._scorers.bases import Columns
from pairlearn._scorers.score import Score
from pairlearn._utils.threads import each
from pairlearn._utils.types import Floats, Ints, Singles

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
    changes = np.array(each(lambda place: probe.change(place, before), places))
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
