"""Errors of a two-class predictor on pairs and on classes, and Bao et al.'s theorem between them.

    R_clus = ½ − √(1 − 2·R_pair)/2

`predicted` always has one class for each row that the pairs are about, as `model.predict(X)` has.
The estimates assume pairs that were drawn at random and answered without error.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pairlearn._classes.naming import as_names
from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._data.answers.similarities import Similarities
from pairlearn._score.assessment import (
    Estimate,
    best_naming_accuracy,
    class_error,
    larger_class,
    mistakes,
    proportion,
)
from pairlearn._utils import checks
from pairlearn._utils.arrays import Floats, Ints
from pairlearn._utils.errors import InputError, count

__all__ = [
    "Estimate",
    "clustering_error",
    "estimate_clustering_error",
    "estimate_prior",
    "pairwise_error",
    "to_clustering_error",
    "to_pairwise_error",
]


def pairwise_error(pairs: Similarities, predicted: ArrayLike) -> float:
    """Return the share of the answers that the predicted classes contradict: R_pair.

    An answer that is a share of votes counts as that much "same" and the rest "different".

    Parameters
    ----------
    pairs : Similarities
        The answers.
    predicted : array of shape (n_items,)
        A class for each row that the pairs are about.

    Returns
    -------
    float

    Examples
    --------
    >>> from pairlearn import Similarities, metrics
    >>> pairs = Similarities([0, 0], [1, 2], [1, 1], n_items=3)
    >>> metrics.pairwise_error(pairs, ["a", "a", "b"])
    0.5
    """
    counts = _counts(pairs)
    return float(mistakes(counts, _classes(predicted, pairs)).sum() / counts.weight.sum())


def clustering_error(truth: ArrayLike, predicted: ArrayLike) -> float:
    """Return the class error under the best naming of the predicted classes: R_clus.

    Parameters
    ----------
    truth, predicted : array of shape (n_items,)
        Each row's class. The two may use different names, and any number of classes.

    Returns
    -------
    float

    Examples
    --------
    >>> from pairlearn import metrics
    >>> metrics.clustering_error(["cat", "cat", "dog", "dog"], [1, 1, 0, 1])
    0.25
    """
    known, guessed = as_names(truth, "truth"), as_names(predicted, "predicted")
    if len(known) != len(guessed) or not len(known):
        raise InputError(
            f"truth has {count(len(known), 'entry', 'entries')} and predicted {len(guessed):,}. "
            "Give both for each of one or more rows."
        )
    return 1 - best_naming_accuracy(known.tolist(), guessed.tolist())


def to_clustering_error(pairwise: ArrayLike) -> Floats:
    """Return ½ − √(1 − 2R)/2 for a pairwise error R, or for each of several.

    No two-class predictor has R above ½, except by luck in a sample. Such an R counts as ½.

    Parameters
    ----------
    pairwise : float or array
        Errors on pairs, from 0 to 1.

    Returns
    -------
    float or ndarray
        Class errors, in the same shape.

    Examples
    --------
    >>> from pairlearn import metrics
    >>> metrics.to_clustering_error([0.18, 0.5]).round(2)
    array([0.1, 0.5])
    """
    return class_error(_errors(pairwise, "pairwise"))


def to_pairwise_error(clustering: ArrayLike) -> Floats:
    """Return 2e(1 − e), the pairwise error of a two-class predictor whose class error is e.

    Parameters
    ----------
    clustering : float or array
        Class errors, from 0 to 1.

    Returns
    -------
    float or ndarray
        Errors on pairs, in the same shape.

    Examples
    --------
    >>> from pairlearn import metrics
    >>> metrics.to_pairwise_error([0.1, 0.5]).round(2)
    array([0.18, 0.5 ])
    """
    error = _errors(clustering, "clustering")
    return 2 * error * (1 - error)


def estimate_clustering_error(
    pairs: Similarities, predicted: ArrayLike, *, confidence: float = 0.95
) -> Estimate:
    """Estimate the class error on new rows with no label, from pairs about held-out rows.

    The interval allows for pairs that share an item. Mistaken answers make all of it too high.

    Parameters
    ----------
    pairs : Similarities
        The answers.
    predicted : array of shape (n_items,)
        A class for each row that the pairs are about. There are at most two.
    confidence : float
        The chance that the interval holds the true figure.

    Returns
    -------
    Estimate
        Its `value`, and the interval's ends `lower` and `upper`.

    Examples
    --------
    >>> import numpy as np
    >>> from pairlearn import Similarities, metrics
    >>> truth = np.arange(1_000) < 700
    >>> pairs = Similarities.simulate(truth, 5_000, random_state=0)
    >>> predicted = np.arange(1_000) < 600
    >>> round(metrics.estimate_clustering_error(pairs, predicted).value, 1)
    0.1
    """
    counts, classes = _counts(pairs), _classes(predicted, pairs)
    if classes.max() > 1:
        raise InputError(
            f"predicted has {classes.max() + 1:,} classes, but the theorem holds for two. "
            "For more, use pairwise_error."
        )
    on_pairs = proportion(counts, mistakes(counts, classes), _confidence(confidence))
    return Estimate(*class_error(np.array(on_pairs)).tolist())


def estimate_prior(pairs: Similarities, *, confidence: float = 0.95) -> Estimate:
    """Estimate the share of the larger of two classes. Pairs can't say which class that is.

    Parameters
    ----------
    pairs : Similarities
        The answers.
    confidence : float
        The chance that the interval holds the true figure.

    Returns
    -------
    Estimate
        Its `value`, and the interval's ends `lower` and `upper`.

    Examples
    --------
    >>> import numpy as np
    >>> from pairlearn import Similarities, metrics
    >>> truth = np.arange(1_000) < 700
    >>> pairs = Similarities.simulate(truth, 5_000, random_state=0)
    >>> round(metrics.estimate_prior(pairs).value, 1)
    0.7
    """
    return larger_class(_counts(pairs), _confidence(confidence))


def _counts(pairs: Any) -> PairCounts:
    if not isinstance(pairs, Similarities):
        raise InputError(f"pairs must be Similarities, but it is a {type(pairs).__name__}.")
    pairs._refuse_empty()
    return pairs._counts()


def _classes(predicted: ArrayLike, pairs: Similarities) -> Ints:
    names = as_names(predicted, "predicted")
    if len(names) != pairs.n_items:
        raise InputError(
            f"predicted has {len(names):,} entries, but the pairs are about {pairs.n_items:,} "
            "items. Give one class for each row, not for each pair."
        )
    return np.unique(names, return_inverse=True)[1]


def _errors(values: ArrayLike, name: str) -> Floats:
    errors = checks.vector(np.ravel(values), name)
    checks.refuse((errors < 0) | (errors > 1), errors, name, "An error is a share from 0 to 1.")
    return errors.reshape(np.shape(values))


def _confidence(value: float) -> float:
    return checks.fraction(value, "confidence", "0.95")
