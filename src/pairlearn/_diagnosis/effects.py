"""Which features move the predictions, and how."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from pairlearn._data.encoders.base import ColumnEncoder
from pairlearn._data.encoders.encoder import Encoder
from pairlearn._diagnosis.record import Effect, Shape
from pairlearn._scorers.bases import Columns
from pairlearn._scorers.score import Score
from pairlearn._utils.threads import each
from pairlearn._utils.types import Floats, Ints, Singles

N_ROWS, MOST_TRIED = 200, 30
_MOST_KEPT, _N_SHAPES, _ROWS_A_SHAPE = 12, 4, 60


def effects(
    encoder: Encoder, rows: Singles, score: Score, output: Callable[[Floats], Floats]
) -> list[Effect]:
    """`rows` are a few encoded ones, in random order. `output` turns scores into predictions."""
    if not encoder.features:
        return []
    probe = _Probe(rows, score, output)
    strength = probe.linear_strength(encoder)
    if encoder.is_sparse:
        tried = np.argsort(-strength, kind="stable")[:MOST_TRIED].tolist()
        places = [slice(j, j + 1) for j in tried]
        names, features = [encoder.names[j] for j in tried], None
    else:
        tried = _promising(encoder, rows, score(rows), strength).tolist()
        features = [encoder.features[k] for k in tried]
        places = [slice(j := encoder.positions[k], j + encoder.features[k].width) for k in tried]
        names = [feature.name for feature in features]
    before = output(score(rows))
    changes = np.array(each(lambda place: probe.change(place, before), places))

    def effect(rank: int, k: int) -> Effect:
        shown = features and rank < _N_SHAPES and changes[k] > 0.02 * changes.max()
        shape = probe.shape(features[k], places[k], strength) if features and shown else None
        return Effect(names[k], float(changes[k]), shape)

    return each(effect, range(_MOST_KEPT), np.argsort(-changes, kind="stable").tolist())


def _promising(encoder: Encoder, rows: Singles, scores: Floats, strength: Floats) -> Ints:
    """Of many features, pick those with large linear weights, or that go with the scores."""
    values = np.nan_to_num(rows).astype(float)
    values = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-12)
    together = np.linalg.norm(values.T @ (scores - scores.mean(axis=0)), axis=1)
    sizes = [np.add.reduceat(size**2, encoder.positions) for size in (strength, together)]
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

    def shape(self, feature: ColumnEncoder, place: slice, strength: Floats) -> Shape | None:
        probes = feature.probes(self.rows[:, place], strength[place])
        if probes is None or len(probes.values) < 2:
            return None
        kind, values, codes, columns = probes
        changed = np.repeat(self.rows[None, :_ROWS_A_SHAPE], len(values), axis=0)
        changed[np.arange(len(values)), :, place.start + columns] = codes[:, None]
        found = self.output(self.score(changed.reshape(-1, changed.shape[2])))
        return Shape(kind, values, found.reshape(*changed.shape[:2], -1).mean(axis=1))
