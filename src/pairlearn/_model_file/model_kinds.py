"""Each estimator's output and summary, as the model file holds them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from pairlearn._fit.outputs import ByLevel, Direct
from pairlearn._model_file import model_outputs as outputs
from pairlearn._model_file.archive import Reader, Writer
from pairlearn._utils.records import Record


@dataclass(frozen=True)
class Kind:
    write: Callable[[Any, Writer], Record]
    read: Callable[[Reader], Any]
    summary: dict[str, type]
    optional: tuple[str, ...] = ()
    """Keys of the summary that some fits, or older formats, lack."""


_COUNTS: dict[str, type] = {"n_items": int, "n_compared": int, "n_pairs": int}
_OF_JUDGES: dict[str, type] = {"judges_weighed": bool, "n_turned_round": int, "tastes_differ": bool}
_DEFAULT = _COUNTS | {
    "parts": dict,
    "rounds": int,
    "converged": bool,
    "held_out_accuracy": float,
    "chance_accuracy": float,
    "better_than_chance": bool,
    "n_labels": int,
    "n_groups": int,
    "n_effective": float,
}
_LATER = ("n_labels", "n_groups", "n_effective", "checked", *_OF_JUDGES)
VALIDITY = ("judge_validity", "judge_validity_lower", "judge_validity_upper")
"""These may be null."""
_OF_CLASSES: dict[str, type] = {
    "held_out_balanced_accuracy": float,
    "false_same_rate": float,
    "false_different_rate": float,
    "estimated_error": float,
    "estimated_error_lower": float,
    "estimated_error_upper": float,
}
_FIT: dict[str, type] = {"training_accuracy": float, "penalty": float, "converged": bool}
_VALUES = _COUNTS | {"seen": str, "n_ties": int} | _FIT
_ALIKE = _COUNTS | {"n_same": int} | _FIT

KINDS = {
    "PairRegressor": Kind(
        outputs.write_link,
        outputs.read_link,
        _DEFAULT
        | {
            "n_ties": int,
            "judge_noise": float,
            "estimated_rmse": float,
            "item_rmse": float,
            "checked": bool,
            "target_shift": float,
        }
        | dict.fromkeys(VALIDITY, float)
        | _OF_JUDGES,
        (*_LATER, "estimated_rmse", "item_rmse", "target_shift", *VALIDITY),
    ),
    "PairClassifier": Kind(
        outputs.write_classes,
        outputs.read_classes,
        _DEFAULT | {"n_same": int} | _OF_CLASSES | {"checked": bool} | _OF_JUDGES,
        (*_LATER, *(_OF_CLASSES.keys() - {"estimated_error"})),
    ),
    "RiskApproximationRegressor": Kind(
        outputs.write_bounded,
        partial(outputs.read_bounded, Direct),
        _VALUES | dict.fromkeys(("balance", "winner_weight", "loser_weight", "err"), float),
        ("training_accuracy",),
    ),
    "TargetTransformRegressor": Kind(
        outputs.write_bounded,
        partial(outputs.read_bounded, ByLevel),
        _VALUES | {"balance": float},
        ("training_accuracy",),
    ),
    "RankMatchRegressor": Kind(outputs.write_ranks, outputs.read_ranks, _VALUES),
    "CIPSClassifier": Kind(
        outputs.write_two_classes,
        outputs.read_signed_classes,
        _ALIKE | {"epochs": int},
        ("converged", "epochs"),
    ),
    "SDClassifier": Kind(
        outputs.write_two_classes, outputs.read_two_classes, _ALIKE | {"risk": str}
    ),
    "SLLCClassifier": Kind(
        outputs.write_two_classes, outputs.read_two_classes, {"n_items": int} | _FIT
    ),
}
