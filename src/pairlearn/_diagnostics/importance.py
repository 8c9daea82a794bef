"""Which features and words move the predictions, and how.

A feature's importance is the mean change in a prediction when the feature is shuffled among the
rows (Breiman, 2001). Only the rows that get another value are predicted again, so a rare level is
measured as well as a common one.

A feature's shape is the mean prediction of the rows that have each of its values. No row is changed
for that: to give every row one value would make up rows that can't exist, such as a tiny diamond of
three carats, and show what the model does with those.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from pairlearn._data.encoders.base import Probes
from pairlearn._data.encoders.encoder import Encoder
from pairlearn._data.encoders.text import MEASURES, Style, Tfidf
from pairlearn._diagnostics.record import Effect, Shape, Wording
from pairlearn._score.bases import Columns, Score
from pairlearn._utils.arrays import Floats, Ints, Singles
from pairlearn._utils.threads import blocks, map_in_threads

_N_SHUFFLED, _BLOCK_CELLS = 1_000, 2**18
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
    """Turns scores into predictions, with a column for each class."""
    by: str | None = None
    """If groups have targets: their column. The sample and the scores then end with the group."""

    def importances(
        self, budget: int = 3_000, n_rows: tuple[int, int] = (2, 200), n_strongest: int = 12
    ) -> Floats:
        """Return that of each of the table's columns.

        Many columns share a `budget` of predictions, within `n_rows` each, and the strongest are
        then measured again on the most rows.
        """
        rows, before = self.sample[:_N_SHUFFLED], self._predictions[:_N_SHUFFLED]
        shuffle = _Shuffle(rows, before, self._owners, self._predict)
        varying = np.flatnonzero(shuffle.n_changed)
        each = int(np.clip(budget // max(len(varying), 1), *n_rows))
        if len(varying) * n_rows[1] <= budget + n_strongest * n_rows[1]:
            each = n_rows[1]
        changes = np.zeros(len(self.encoder.names))
        changes[varying] = shuffle.changes(varying, each)
        if each < n_rows[1]:
            strongest = np.argsort(-changes[varying], kind="stable")[:n_strongest]
            changes[varying[strongest]] = shuffle.changes(varying[strongest], n_rows[1])
        return changes

    def effects(self, importances: Floats, n_kept: int = 12, n_shapes: int = 4) -> list[Effect]:
        """Return the strongest features, and the shapes of the first few that matter at all."""
        used = np.unique(self._owners)
        strongest = used[np.argsort(-importances[used], kind="stable")[:n_kept]]
        ranked = [(self.encoder.names[k], float(importances[k])) for k in strongest]
        shaped = [name for name, change in ranked[:n_shapes] if change > 0.02 * ranked[0][1]]
        shaped = [name for name in shaped if name in self.encoder.spans]
        shapes = {} if self.encoder.is_sparse else self._shapes(shaped)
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
        if self.by is None:
            return self.output(self.score(rows))
        return self.output(np.column_stack([self.score(rows[:, :-1]), rows[:, -1]]))

    @cached_property
    def _predictions(self) -> Floats:
        return self._predict(self.sample)

    @cached_property
    def _owners(self) -> Ints:
        """For each column of the sample, the table's column that it comes from."""
        if self.encoder.is_sparse:
            return np.arange(self.encoder.width)
        places = {name: k for k, name in enumerate(self.encoder.names)}
        owners = self.encoder.for_columns([places[part.name] for part in self.encoder.features])
        return np.append(owners, [] if self.by is None else places[self.by]).astype(np.intp)

    def _linear_strength(self, rows: Singles) -> Floats:
        """Return, for each encoded column, the spread of its part in the linear score."""
        strength = np.zeros(self.encoder.width)
        for basis, weights in self.score.terms.items():
            if isinstance(basis, Columns):
                values = basis(rows)
                variances = (values**2).mean(axis=0) - values.mean(axis=0) ** 2
                np.add.at(strength, basis.origins, variances * np.sum(weights**2, axis=1))
        return np.sqrt(np.maximum(strength, 0))

    def _shapes(self, names: list[str], n_rows: int = 200) -> dict[str, Shape | None]:
        predictions, shapes = self._predictions, {}
        strength = self._linear_strength(self.sample[:n_rows, : self.encoder.width])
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


class _Shuffle:
    """Gives each row the value of the row before it, in one of the table's columns at a time."""

    def __init__(
        self, rows: Any, before: Floats, owners: Ints, predict: Callable[[Any], Floats]
    ) -> None:
        self._rows, self._owners, self._predict = rows, owners, predict
        self._others, self._before = rows[np.arange(rows.shape[0]) - 1], before
        if sparse.issparse(rows):
            self._changed = sparse.csc_array(rows != self._others)
        else:
            differs = (rows != self._others) & ~(np.isnan(rows) & np.isnan(self._others))
            row, column = np.nonzero(differs)
            shape = len(rows), owners.max() + 1
            self._changed = sparse.csc_array((differs[row, column], (row, owners[column])), shape)
        self.n_changed = np.diff(self._changed.indptr)

    def changes(self, columns: Ints, most_rows: int) -> Floats:
        """Return the mean change for each column. For classes, count the probability that moves."""
        sizes = np.minimum(self.n_changed[columns], most_rows)
        place = np.arange(len(columns)).repeat(sizes)
        within = np.arange(len(place)) - (np.cumsum(sizes) - sizes)[place]
        column = columns[place]
        row = self._changed.indices[self._changed.indptr[column] + within]
        step = 1 + _BLOCK_CELLS * len(self._before) // max(self._rows.size, _BLOCK_CELLS)
        parts = map_in_threads(lambda at: self._moves(row[at], column[at]), blocks(len(row), step))
        shares = self.n_changed[columns] / len(self._before) / sizes
        moves = np.concatenate([[], *parts]) * shares[place]
        return np.bincount(place, moves, len(columns)).astype(float)

    def _moves(self, row: Ints, column: Ints) -> Floats:
        if sparse.issparse(rows := self._rows[row]):
            gaps = self._others[row, column] - self._rows[row, column]
            changed = rows + sparse.csr_array((gaps, (np.arange(len(row)), column)), rows.shape)
        else:
            changed = np.where(self._owners == column[:, None], self._others[row], rows)
        moves = np.abs(self._predict(changed) - self._before[row])
        return moves.sum(axis=1) / min(moves.shape[1], 2)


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
