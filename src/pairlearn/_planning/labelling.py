"""The rows whose true values or classes are most worth finding out."""

from typing import Any

import numpy as np

from pairlearn._fit.result import FitResult
from pairlearn._fit.sample import Sample
from pairlearn._planning.information import Likeness
from pairlearn._utils.errors import count
from pairlearn._utils.types import Ints
from pairlearn._utils.warnings import warn

_N_A_CLASS = 3


def to_check(
    n_labels: int, result: FitResult[Any] | None, sample: Sample, rng: np.random.Generator
) -> Ints:
    """Give every row the same chance, in even steps through the order of the predictions.

    They come back shuffled, so that those who label only the first ones still have a fair sample.
    """
    order = rng.permutation(np.flatnonzero(sample.fair))
    if n_labels > len(order):
        warn("few_rows", f"There are only {count(len(order), 'row')} to label, so all are listed.")
        n_labels = len(order)
    if result and result.encoder.features:
        scores = result.score(result.encoder.encode_new(sample.table(), result.estimator))[order]
        keys = scores[:, 0]
        if result.has_classes:
            p = result.output.probabilities(scores)
            keys = p.argmax(axis=1) + p.max(axis=1) / 2
        order = order[np.argsort(keys, kind="stable")]
    places = (rng.integers(len(order)) + len(order) * np.arange(n_labels)) // n_labels
    return rng.permutation(sample.rows[order[places]])


def to_name(
    result: FitResult[Any], belief: Likeness, rows: Ints, rng: np.random.Generator
) -> dict[Any, Ints]:
    """Draw from the surer half of each class. Its very surest rows may be outliers."""
    p, found = belief.classes, {}
    if not result.encoder.features:  # This fit has its own order of the classes.
        p = p[:, np.argsort(-p.sum(axis=0))][:, np.argsort(np.argsort(-result.output.shares))]
    for k, name in enumerate(result.output.names.tolist()):
        if n_members := int((member := p.argmax(axis=1) == k).sum()):
            n_wanted = min(_N_A_CLASS, n_members)
            surest = np.argsort(-p[:, k] * member, kind="stable")[: max(n_members // 2, n_wanted)]
            found[name] = rows[np.sort(rng.choice(surest, n_wanted, replace=False))]
    return found
