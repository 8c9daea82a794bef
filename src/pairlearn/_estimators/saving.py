"""Saving and loading fitted estimators."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from pairlearn._data.tables.contacts import aliased
from pairlearn._data.tables.table import Table
from pairlearn._estimators.base import Estimator
from pairlearn._estimators.classifier import PairClassifier
from pairlearn._estimators.model_file.manifest import read_model, reading, write_model
from pairlearn._estimators.regressor import PairRegressor
from pairlearn._estimators.result import FitResult
from pairlearn._io.formats.sources import read_bytes
from pairlearn._io.output import write_whole
from pairlearn._papers.cips import CIPSClassifier
from pairlearn._papers.rank_match import RankMatchRegressor
from pairlearn._papers.risk_approximation import RiskApproximationRegressor
from pairlearn._papers.sd import SDClassifier
from pairlearn._papers.sllc import SLLCClassifier
from pairlearn._papers.target_transform import TargetTransformRegressor
from pairlearn._utils.errors import InputError
from pairlearn._values.link import Link

_ESTIMATORS = {
    kind.__name__: kind
    for kind in (
        PairRegressor,
        PairClassifier,
        RiskApproximationRegressor,
        TargetTransformRegressor,
        RankMatchRegressor,
        CIPSClassifier,
        SDClassifier,
        SLLCClassifier,
    )
}


def save(model: Estimator, path: str | PathLike[str]) -> None:
    """Write a fitted estimator to a model file. The file appears whole or not at all."""
    write_whole(Path(path), model_bytes(model))


def model_bytes(model: Estimator) -> bytes:
    if not isinstance(model, Estimator):
        raise InputError(
            f"save(model, path) takes a fitted pairlearn estimator, not a {type(model).__name__}. "
            "For a search, save its best_estimator_; for a Pipeline, use pickle."
        )
    if not hasattr(model, "summary_"):
        raise InputError(f"This {type(model).__name__} is not fitted. Call fit before save.")
    return write_model(_with_aliases(model._described(model._result)))


def _with_aliases(result: FitResult[Any]) -> FitResult[Any]:
    """Hide the judges and groups that are named by an address. A pickle keeps their names."""
    if judges := result.judges:
        names = np.array(aliased(judges["judge"].tolist()), object)
        result = replace(result, judges=Table(judges, judge=names))
    if groups := result.groups:
        result = replace(result, groups=replace(groups, names=aliased(groups.names)))
    return result


def load(path: str | PathLike[str]) -> Any:
    """Read a model file, and return the estimator that was saved. Nothing is unpickled or run."""
    content = read_bytes(Path(path))
    with reading(path):
        result = read_model(content)
        model = _ESTIMATORS[result.estimator](**result.parameters)
        if isinstance(model, PairClassifier):
            model.n_classes = len(result.output.names)
        elif groups := result.groups:
            model.target = dict(zip(groups.names, map(Link.target, groups.links), strict=True))
        elif not result.has_classes:
            model.target = result.output.target()
        model._keep(result)
    return model
