"""How the summaries for the report are laid out in the model file's manifest."""

from typing import Any

import numpy as np

from pairlearn._diagnosis.record import (
    SHAPES,
    Agreement,
    Curve,
    Diagnostics,
    Effect,
    Reliability,
    Shape,
    Spread,
)
from pairlearn._files.archive import field, require
from pairlearn._files.model_parts import Record
from pairlearn._inference.evaluation.proportions import Estimate
from pairlearn._utils.types import Floats

_LONGEST = 100
_WRONG = "its diagnostics are impossible"


def write_diagnostics(found: Diagnostics) -> Record:
    return {name: _plain(value) for name, value in vars(found).items()}


def read_diagnostics(record: Record, n_outputs: int) -> Diagnostics:
    accuracy = Estimate(
        *(field(field(record, "accuracy", dict), k, float) for k in Estimate._fields)
    )
    require(0 <= accuracy.lower <= accuracy.value <= accuracy.upper <= 1, _WRONG)
    agreement = curve = spread = None
    if part := record["agreement"]:
        agreement = Agreement(field(part, "share", float), field(part, "n_pairs", int))
    reliability = Reliability(*_columns(record["reliability"], Reliability._fields))
    require((reliability.n_pairs > 0).all(), _WRONG)
    if part := record["curve"]:
        curve = Curve(*_columns(part, Curve._fields))
        rising = len(curve.shares) == 3 and (np.diff(curve.shares, prepend=0) > 0).all()
        require(rising and curve.shares[-1] == 1 and curve.errors.min() >= 0, _WRONG)
    if part := record["spread"]:
        spread = Spread(*_columns(part, ["edges"]), *_columns(part, Spread._fields[1:]))
        require(len(spread.edges) == len(spread.target) + 1 > 1, _WRONG)
    effects = [_read_effect(each, n_outputs) for each in field(record, "effects", list)]
    require(len(effects) <= _LONGEST, _WRONG)
    n_targeted = field(record, "n_targeted", int)
    return Diagnostics(accuracy, n_targeted, agreement, reliability, curve, effects, spread)


def _plain(value: Any) -> Any:
    if hasattr(value, "_asdict"):
        return {name: _plain(each) for name, each in value._asdict().items()}
    if isinstance(value, list):
        return [_plain(each) for each in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _read_effect(record: Record, n_outputs: int) -> Effect:
    shape = None
    if part := record["shape"]:
        kind, values = field(part, "kind", str), field(part, "values", list)
        if kind in ("number", "date"):
            values = _columns(part, ["values"])[0].tolist()
        else:
            require(kind in SHAPES and all(isinstance(each, str) for each in values), _WRONG)
        predictions = np.array(field(part, "predictions", list), dtype=float)
        sound = predictions.shape == (len(values), n_outputs) and np.isfinite(predictions).all()
        require(sound and len(values) <= _LONGEST, _WRONG)
        shape = Shape(kind, values, predictions)
    return Effect(field(record, "name", str), field(record, "change", float), shape)


def _columns(record: Record, keys: Any) -> list[Floats]:
    """Read lists of finite numbers that have one length."""
    table = np.array([field(record, key, list) for key in keys], dtype=float)
    require(table.ndim == 2 and table.shape[1] <= _LONGEST and np.isfinite(table).all(), _WRONG)
    return list(table)
