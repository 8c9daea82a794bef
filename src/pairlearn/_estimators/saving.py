"""Saving and loading fitted estimators."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from pairlearn._data.tables.contacts import aliased
from pairlearn._data.tables.table import Table
from pairlearn._estimators.base import Estimator, public_estimator
from pairlearn._estimators.model_file.archive import reading
from pairlearn._estimators.model_file.manifest import read_model, write_model
from pairlearn._estimators.result import FitResult
from pairlearn._io.formats.sources import read_bytes
from pairlearn._io.output import write_whole
from pairlearn._utils.errors import InputError


def save(model: Estimator, path: str | PathLike[str]) -> None:
    """Write a fitted estimator to a model file, which every later release opens.

    The file appears whole or not at all. It holds no row, id or pair, and so no
    `item_estimates_`. Judges and groups that are named by an address get an alias.

    Parameters
    ----------
    model : estimator
        Any of pairlearn's, once it is fitted. For a `Pipeline` or a search, use `pickle`.
    path : str or path
        The file to write.

    Returns
    -------
    None

    Examples
    --------
    >>> import numpy as np
    >>> from pairlearn import Comparisons, PairRegressor, load, save
    >>> y = np.arange(60.0)
    >>> pairs = Comparisons.simulate(y, 300, random_state=0)
    >>> model = PairRegressor(y, model="linear", random_state=0).fit(y[:, None], pairs)
    >>> save(model, "my.model")
    >>> load("my.model").summary_ == model.summary_
    True
    """
    write_whole(Path(path), model_bytes(model))


def load(path: str | PathLike[str]) -> Any:
    """Read a model file. Nothing in it is unpickled or run.

    Parameters
    ----------
    path : str or path
        A file from `save` or `pairlearn fit`, of this release or an earlier one.

    Returns
    -------
    estimator
        The one that was saved, which predicts exactly as it did. Its target is rebuilt from a
        table of quantiles.

    Raises
    ------
    InputError
        If the file is damaged, or is in a newer format.

    Examples
    --------
    >>> import numpy as np
    >>> from pairlearn import Comparisons, PairRegressor, load, save
    >>> y = np.arange(60.0)
    >>> pairs = Comparisons.simulate(y, 300, random_state=0)
    >>> save(PairRegressor(y, model="linear", random_state=0).fit(y[:, None], pairs), "my.model")
    >>> load("my.model").predict([[20], [40]]).round(-1)
    array([20., 40.])
    """
    content = read_bytes(Path(path))
    with reading(path):
        result = read_model(content)
        model = public_estimator(result.estimator)(**result.parameters | _implied(result))
        model._keep(result)
    return model


def model_bytes(model: Estimator) -> bytes:
    """Return what `save` writes."""
    if not isinstance(model, Estimator):
        raise InputError(
            f"save(model, path) takes a fitted pairlearn estimator, not a {type(model).__name__}. "
            "For a search, save its best_estimator_; for a Pipeline, use pickle."
        )
    if not hasattr(model, "summary_"):
        raise InputError(f"This {type(model).__name__} is not fitted. Call fit before save.")
    return write_model(_with_aliases(model._described(model._result)))


def _implied(result: FitResult[Any]) -> dict[str, Any]:
    """Return the parameters that a model file leaves out, since its output tells them."""
    if result.has_classes:
        return {"n_classes": len(result.output.names)} if result.is_default else {}
    if groups := result.groups:
        targets = [link.target() for link in groups.links]
        return {"target": dict(zip(groups.names, targets, strict=True))}
    return {"target": result.output.target()}


def _with_aliases(result: FitResult[Any]) -> FitResult[Any]:
    """Hide the judges and groups that are named by an address. A pickle keeps their names."""
    if judges := result.judges:
        names = np.array(aliased(judges["judge"].tolist()), object)
        result = replace(result, judges=Table(judges, judge=names))
    if groups := result.groups:
        result = replace(result, groups=replace(groups, names=aliased(groups.names)))
    return result
