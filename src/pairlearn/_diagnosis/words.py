"""The words, and the traits of style, that move a text's prediction."""

from collections.abc import Callable

import numpy as np

from pairlearn._data.encoders.encoder import Encoder
from pairlearn._data.encoders.style import MEASURES, Style
from pairlearn._data.encoders.tfidf import Tfidf
from pairlearn._diagnosis.record import Wording
from pairlearn._scorers.bases import Columns
from pairlearn._scorers.score import Score
from pairlearn._utils.types import Floats, Singles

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
            tried = _promising(own, _weights(score, encoder.width)[start : start + feature.width])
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


def _promising(words: Singles, weights: Floats) -> list[int]:
    """Return the words whose parts in the linear score are largest, in turn up and down."""
    common = np.flatnonzero(np.count_nonzero(words, axis=0) >= _FEWEST_TEXTS)
    parts = weights[common] * words[:, common].std(axis=0)[:, None]
    ranked = common[np.argsort(np.hstack([parts, -parts]), axis=0, kind="stable")]
    return list(dict.fromkeys(ranked[:_N_TRIED].ravel().tolist()))[:_N_TRIED]


def _moved(rows: Singles, column: int, step: Singles | float) -> Singles:
    rows = rows.copy()
    rows[:, column] += step
    return rows
