"""Which features and words move the predictions, and how.

A feature's importance is the mean change in a prediction when the feature is shuffled among the
rows (Breiman, 2001). Its shape is the mean prediction of the rows that have each of its values.
No row is changed for that: to give every row one value would make up rows that can't exist, such as
a tiny diamond of three carats, and show what the model does with those.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from pairlearn._data.encoders.base import Probes
from pairlearn._data.encoders.encoder import Encoder
from pairlearn._data.encoders.text import MEASURES, Style, Tfidf
from pairlearn._diagnostics.record import Effect, Shape, Wording
from pairlearn._score.bases import Columns, Score
from pairlearn._utils.arrays import Floats, Singles
from pairlearn._utils.threads import map_in_threads

MOST_TRIED = 30
"""Of more features, only the most promising are shuffled."""
_FEWEST_ROWS = 5
"""A rarer value or word could point to one row, and its effect is mostly luck."""


@dataclass(frozen=True)
class Explainer:
    """Probes a fitted model on some rows."""

    encoder: Encoder
    sample: Any
    """Encoded rows, in random order."""
    score: Score
    output: Callable[[Floats], Floats]
    """Turns scores into predictions."""

    def effects(self, n_shuffled: int = 200, n_kept: int = 12, n_shapes: int = 4) -> list[Effect]:
        """Return the strongest features, and the shapes of the first few that matter at all."""
        rows = self.sample[:n_shuffled]
        strength = self._linear_strength(rows)
        tried, before = self._promising_features(rows, strength), self._predict(rows)
        changes = map_in_threads(lambda span: self._change(rows, span, before), [*tried.values()])
        ranked = sorted(zip(tried, changes, strict=True), key=lambda pair: -pair[1])[:n_kept]
        shaped = [name for name, change in ranked[:n_shapes] if change > 0.02 * ranked[0][1]]
        shapes = {} if self.encoder.is_sparse else self._shapes(shaped, strength)
        return [Effect(name, change, shapes.get(name)) for name, change in ranked]

    def wordings(self, most_texts: int = 4) -> list[Wording]:
        """Return how the first few columns of text move a prediction, by words and by style."""
        features, wordings = self.encoder.features, []
        texts = [feature.name for feature in features if isinstance(feature, Style)][:most_texts]
        for start, feature in zip(self.encoder.positions, features, strict=True):
            if feature.name not in texts or not isinstance(feature, Tfidf | Style):
                continue
            span = slice(start, start + feature.width)
            moves = self._words(span, feature) if isinstance(feature, Tfidf) else self._traits(span)
            if moves:
                changes = np.array([*moves.values()])
                wordings.append(Wording(feature.name, feature.kind, [*moves], changes))
        return wordings

    def _predict(self, rows: Singles) -> Floats:
        return self.output(self.score(rows))

    def _linear_strength(self, rows: Singles) -> Floats:
        """Return, for each encoded column, the spread of its part in the linear score."""
        strength = np.zeros(self.encoder.width)
        for basis, weights in self.score.terms.items():
            if isinstance(basis, Columns):
                values = basis(rows)
                variances = (values**2).mean(axis=0) - values.mean(axis=0) ** 2
                np.add.at(strength, basis.origins, variances * np.sum(weights**2, axis=1))
        return np.sqrt(np.maximum(strength, 0))

    def _promising_features(self, rows: Singles, strength: Floats) -> dict[str, slice]:
        """Return the columns of those with large linear weights, or that go with the scores."""
        if self.encoder.is_sparse:
            tried = np.argsort(-strength, kind="stable")[:MOST_TRIED].tolist()
            return {self.encoder.names[k]: slice(k, k + 1) for k in tried}
        values, scores = np.nan_to_num(rows).astype(float), self.score(rows)
        standard = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-12)
        covariances = np.linalg.norm(standard.T @ (scores - scores.mean(axis=0)), axis=1)
        spans = [*self.encoder.spans.items()]

        def ranks(sizes: Floats) -> Floats:
            totals = np.array([np.sum(sizes[span] ** 2) for _, span in spans])
            return np.argsort(np.argsort(-totals, kind="stable")).astype(float)

        order = np.argsort(np.minimum(ranks(strength), 2 * ranks(covariances)), kind="stable")
        return dict(spans[k] for k in order[:MOST_TRIED])

    def _change(self, rows: Any, span: slice, before: Floats) -> float:
        """Give each row the next one's value. For classes, count the probability that moves."""
        if sparse.issparse(rows):
            column = rows[:, span].toarray()
            unit = sparse.eye_array(1, rows.shape[1], k=span.start, dtype=np.float32)
            changed = rows + sparse.csr_array(np.roll(column, 1, axis=0) - column) @ unit
        else:
            changed = rows.copy()
            changed[:, span] = np.roll(rows[:, span], 1, axis=0)
        moves = np.abs(self._predict(changed) - before)
        return float(moves.sum(axis=1).mean() / min(before.shape[1], 2))

    def _shapes(self, names: list[str], strength: Floats) -> dict[str, Shape | None]:
        predictions, shapes = self._predict(self.sample), {}
        for name in names:
            feature = next(feature for feature in self.encoder.features if feature.name == name)
            start = self.encoder.spans[name].start
            span = slice(start, start + feature.width)
            if probes := feature.probes(self.sample[:, span], strength[span]):
                shapes[name] = _shape(probes, self.sample[:, span], predictions)
        return shapes

    def _words(self, span: slice, feature: Tfidf, n_tried: int = 60) -> dict[str, Floats]:
        """Take out the words whose parts in the linear score are largest, in turn up and down."""
        words = self.sample[:, span]
        weights = np.zeros((self.encoder.width, len(self.score.intercept)))
        for basis, slopes in self.score.terms.items():
            if isinstance(basis, Columns):
                weights[basis.numbers] += slopes[: len(basis.numbers)]
        common = np.flatnonzero(np.count_nonzero(words, axis=0) >= _FEWEST_ROWS)
        parts = weights[span][common] * words[:, common].std(axis=0)[:, None]
        ranked = common[np.argsort(np.hstack([parts, -parts]), axis=0, kind="stable")]
        moves = {}
        for k in [*dict.fromkeys(ranked[:n_tried].ravel().tolist())][:n_tried]:
            moves[feature.terms[k]] = self._move(words[:, k] != 0, span.start + k, lambda x: (0, x))
        return moves

    def _traits(self, span: slice) -> dict[str, Floats]:
        """Change each trait of style by one standard deviation."""
        traits = self.sample[:, span]
        common, filled = np.sum(traits > 0, axis=0) >= _FEWEST_ROWS, ~np.isnan(traits[:, 0])
        return {
            name: self._move(filled, span.start + k, lambda x: (x - 0.5, x + 0.5))
            for k, name in enumerate(MEASURES)
            if common[k]
        }

    def _move(
        self, among: Any, column: int, ends: Callable[[Singles], tuple[Any, Any]], n_rows: int = 50
    ) -> Floats:
        """Return the mean change in some rows' predictions, between two ends for one column."""
        less = self.sample[np.flatnonzero(among)[:n_rows]]
        more = less.copy()
        less[:, column], more[:, column] = ends(less[:, column].copy())
        return np.mean(self._predict(more) - self._predict(less), axis=0)


def _shape(probes: Probes, encoded: Singles, predictions: Floats) -> Shape | None:
    """Average the predictions near each probe. `encoded` has the feature's own columns."""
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

    `gaps` are standardised, with a column for each point. The bandwidth falls as n to the −1/5.
    """
    scaled = np.nan_to_num(gaps, nan=1e3) / (0.8 * len(gaps) ** -0.2)
    near = np.exp(-(scaled**2) / 2)
    total = near.sum(axis=0) + 1e-12
    centre = np.sum(near * scaled, axis=0) / total
    variance = np.sum(near * (scaled - centre) ** 2, axis=0) / total + 0.01
    return near / total * (1 - centre * (scaled - centre) / variance), total
