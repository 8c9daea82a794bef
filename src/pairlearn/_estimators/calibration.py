"""From any model's scores to values in real units, or to named classes."""

from typing import Any

from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.answers.similarities import Similarities
from pairlearn._data.dask_collections import as_rows
from pairlearn._data.encoders.encoder import as_columns
from pairlearn._estimators.classifier import PairClassifier
from pairlearn._estimators.regressor import PairRegressor
from pairlearn._utils.errors import InputError


def calibrate(
    scores: Any,
    pairs: Comparisons | Similarities,
    target: Any = None,
    *,
    labels: Any = None,
    **options: Any,
) -> Any:
    """Make another model's scores predict values with intervals, or named classes.

    The scores keep their order. The result takes new scores wherever an estimator takes `X`.

    Parameters
    ----------
    scores : array, tensor, series or frame
        A row for each item that the pairs number. Use items that the model was not trained on:
        its scores for the others look better than they are, and give intervals that are too narrow.
        For comparisons, one score on any scale. For similarities, a logit or a probability for
        each class or, with two classes, that of the second alone.
    pairs : Comparisons or Similarities
        Answers about those items.
    target : Target, array or frozen SciPy distribution, optional
        For comparisons, the distribution of the values among these items.
    labels : array or dict, optional
        The true values or classes of a few rows, as in `fit`. They name the classes.
    **options
        Other arguments of the estimator, such as `majority` or `flip_probability`.

    Returns
    -------
    PairRegressor or PairClassifier
        Fitted, with `model="scores"`.

    Examples
    --------
    >>> import numpy as np
    >>> from pairlearn import Comparisons, calibrate
    >>> salaries = np.linspace(20_000, 80_000, 100)
    >>> rewards = np.log(salaries)  # Another model's scores
    >>> model = calibrate(rewards, Comparisons.simulate(salaries, 500, random_state=0), salaries)
    >>> model.predict(np.log([30_000, 60_000])).round(-4)
    array([30000., 60000.])
    """
    options = {"random_state": 0, **options}
    if not isinstance(pairs, Similarities):
        return PairRegressor(target, model="scores", **options).fit(scores, pairs, labels)
    if target is not None:
        raise InputError("A target is for comparisons. To name the classes, give labels= instead.")
    rows = as_rows(as_columns(scores), "X")
    return PairClassifier(max(rows.width, 2), model="scores", **options).fit(rows, pairs, labels)
