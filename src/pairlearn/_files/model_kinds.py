"""What each estimator keeps in the model file beside its columns and its score."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pairlearn._estimators.cips import CIPSClassifier
from pairlearn._estimators.classes import Classifier
from pairlearn._estimators.classifier import PairClassifier
from pairlearn._estimators.default import DefaultEstimator
from pairlearn._estimators.rank_match import RankMatchRegressor
from pairlearn._estimators.regressor import PairRegressor
from pairlearn._estimators.risk_approximation import RiskApproximationRegressor
from pairlearn._estimators.sd import SDClassifier
from pairlearn._estimators.sllc import SLLCClassifier
from pairlearn._estimators.target_transform import TargetTransformRegressor
from pairlearn._estimators.two_classes import TwoClassClassifier
from pairlearn._estimators.uncoupled import UncoupledRegressor
from pairlearn._files import model_parts as parts
from pairlearn._files.archive import Reader, Writer, field, require
from pairlearn._files.model_diagnostics import read_diagnostics, write_diagnostics
from pairlearn._files.model_parts import Record
from pairlearn._losses.links import Logistic


@dataclass(frozen=True)
class Part:
    """Some of a fitted estimator's state. `write` returns entries for the manifest."""

    write: Callable[[Any, Writer], Record]
    read: Callable[[Any, Reader], None]


@dataclass(frozen=True)
class Kind:
    estimator: type[Any]
    summary: dict[str, type]
    parts: tuple[Part, ...]
    optional: tuple[str, ...] = ()
    """Keys of the summary that some fits, or older formats, lack."""


def _write_link(model: PairRegressor, file: Writer) -> Record:
    return {"link": parts.write_link(model._link, file)}


def _read_link(model: PairRegressor, file: Reader) -> None:
    model._link = parts.read_link(field(file.manifest, "link", dict), file)
    model.target = model._link.target()


def _write_judges(model: DefaultEstimator, file: Writer) -> Record:
    return {"judges": parts.write_judges(model.judges_)} if hasattr(model, "judges_") else {}


def _read_judges(model: DefaultEstimator, file: Reader) -> None:
    if "judges" in file.manifest:  # Format 1 has none.
        model.judges_ = parts.read_judges(field(file.manifest, "judges", dict))


def _write_diagnostics(model: DefaultEstimator, file: Writer) -> Record:
    found = model._diagnostics
    return {"diagnostics": write_diagnostics(found)} if found else {}


def _read_diagnostics(model: DefaultEstimator, file: Reader) -> None:
    if "diagnostics" in file.manifest:  # From format 4
        n_outputs = len(model.classes_) if isinstance(model, Classifier) else 1
        model._diagnostics = read_diagnostics(field(file.manifest, "diagnostics", dict), n_outputs)
        summary = field(file.manifest, "summary", dict)
        require(n_outputs > 1 or "estimated_rmse" in summary, "its summary is not whole")


def _write_quantiles(model: UncoupledRegressor, file: Writer) -> Record:
    parts.write_quantiles(model._quantiles, file)
    return {}


def _read_quantiles(model: UncoupledRegressor, file: Reader) -> None:
    model._quantiles = parts.read_quantiles(file)
    model.target = model._quantiles.target()


def _write_bounds(
    model: RiskApproximationRegressor | TargetTransformRegressor, file: Writer
) -> Record:
    bounds = model._bounds
    return {"bounds": {} if bounds is None else {"low": bounds.low, "high": bounds.high}}


def _read_bounds(
    model: RiskApproximationRegressor | TargetTransformRegressor, file: Reader
) -> None:
    model._bounds = None
    if record := field(file.manifest, "bounds", dict):
        model._bounds = Logistic(field(record, "low", float), field(record, "high", float))
        require(model._bounds.low < model._bounds.high, "its bounds are out of order")


def _write_ranks(model: RankMatchRegressor, file: Writer) -> Record:
    file.array("ranks/scores", model._rank_scores)
    file.array("ranks/levels", model._rank_levels)
    return {}


def _read_ranks(model: RankMatchRegressor, file: Reader) -> None:
    model._rank_scores = parts.read_rising(file, "ranks/scores", None)
    model._rank_levels = parts.read_rising(file, "ranks/levels", len(model._rank_scores))


def _write_classes(model: Classifier, file: Writer) -> Record:
    file.array("class_shares", model.class_shares_)
    return {"classes": parts.write_names(model.classes_) | {"named": model._named}}


def _read_classes(model: Classifier, file: Reader) -> None:
    record = field(file.manifest, "classes", dict)
    model.classes_, model._named = parts.read_names(record), field(record, "named", bool)
    model.class_shares_ = file.array("class_shares", model.classes_.shape)
    if isinstance(model, PairClassifier):
        model.n_classes = len(model.classes_)
    else:
        require(len(model.classes_) == 2, "it does not have two classes")


def _write_confidence(model: TwoClassClassifier, file: Writer) -> Record:
    return {"confidence": model._confidence}


def _read_confidence(model: TwoClassClassifier, file: Reader) -> None:
    model._confidence = field(file.manifest, "confidence", float)
    require(model._confidence > 0, "its confidence is impossible")


def _write_sign(model: CIPSClassifier, file: Writer) -> Record:
    lean, variance = model._lean.tolist()
    return {"sign": {"lean": lean, "variance": variance, "labelled": model._labelled}}


def _read_sign(model: CIPSClassifier, file: Reader) -> None:
    record = field(file.manifest, "sign", dict)
    model._lean = np.array([field(record, key, float) for key in ("lean", "variance")])
    model._labelled = field(record, "labelled", bool)
    require(model._lean[1] >= 0, "its sign is impossible")


_QUANTILES = Part(_write_quantiles, _read_quantiles)
_BOUNDED = (_QUANTILES, Part(_write_bounds, _read_bounds))
_FINDINGS = (Part(_write_judges, _read_judges), Part(_write_diagnostics, _read_diagnostics))
_CLASSES = Part(_write_classes, _read_classes)
_TWO_CLASSES = (_CLASSES, Part(_write_confidence, _read_confidence))

_COUNTS: dict[str, type] = {"n_items": int, "n_compared": int, "n_pairs": int}
_DEFAULT = _COUNTS | {
    "parts": dict,
    "rounds": int,
    "converged": bool,
    "held_out_accuracy": float,
    "chance_accuracy": float,
    "better_than_chance": bool,
    "n_labels": int,
}
_RATES: dict[str, type] = {"false_same_rate": float, "false_different_rate": float}
_FIT: dict[str, type] = {"training_accuracy": float, "penalty": float, "converged": bool}
_VALUES = _COUNTS | {"seen": str, "n_ties": int} | _FIT
_ALIKE = _COUNTS | {"n_same": int} | _FIT

KINDS = {
    kind.estimator.__name__: kind
    for kind in (
        Kind(
            PairRegressor,
            _DEFAULT | {"n_ties": int, "judge_noise": float, "estimated_rmse": float},
            (Part(_write_link, _read_link), *_FINDINGS),
            ("n_labels", "estimated_rmse"),
        ),
        Kind(
            PairClassifier,
            _DEFAULT | {"n_same": int, "estimated_error": float} | _RATES,
            (_CLASSES, *_FINDINGS),
            ("n_labels", *_RATES),
        ),
        Kind(
            RiskApproximationRegressor,
            _VALUES | dict.fromkeys(("balance", "winner_weight", "loser_weight", "err"), float),
            _BOUNDED,
            ("training_accuracy",),
        ),
        Kind(
            TargetTransformRegressor, _VALUES | {"balance": float}, _BOUNDED, ("training_accuracy",)
        ),
        Kind(RankMatchRegressor, _VALUES, (_QUANTILES, Part(_write_ranks, _read_ranks))),
        Kind(
            CIPSClassifier,
            _ALIKE | {"epochs": int},
            (*_TWO_CLASSES, Part(_write_sign, _read_sign)),
            ("converged", "epochs"),
        ),
        Kind(SDClassifier, _ALIKE | {"risk": str}, _TWO_CLASSES),
        Kind(SLLCClassifier, {"n_items": int} | _FIT, _TWO_CLASSES),
    )
}
