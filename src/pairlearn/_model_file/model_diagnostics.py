"""How the summaries for the report are laid out in the model file's manifest."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pairlearn._diagnosis.record import (
    SHAPES,
    Agreement,
    Compared,
    Curve,
    Diagnostics,
    Effect,
    LabelPlot,
    Reliability,
    Shape,
    Spread,
    Validities,
    Wording,
)
from pairlearn._inference.evaluation.proportions import Estimate
from pairlearn._utils.records import Record, field, require, strings
from pairlearn._utils.types import Floats

_LONGEST = 100
_WRONG = "its diagnostics are impossible"
_PARTS = (
    "accuracy",
    "n_targeted",
    "agreement",
    "reliability",
    "curve",
    "effects",
    "spread",
)
_LATER = ("held_fixed", "validities", "labels", "confusion")  # From format 6
_KEYS: dict[type, tuple[str, ...]] = {
    Estimate: ("value", "lower", "upper"),
    Agreement: ("share", "n_pairs"),
    Reliability: ("predicted", "observed", "n_pairs"),
    Curve: ("shares", "errors"),
    Effect: ("name", "change", "shape"),
    Shape: ("kind", "values", "predictions"),
    Wording: ("name", "kind", "terms", "changes"),
    Spread: ("edges", "predicted", "target"),
    Validities: ("validities", "errors", "assumed", "labels_needed"),
    LabelPlot: ("estimates", "corrected", "labels", "deviations"),
    Compared: ("beats_chance", "accuracy", "error", "n_groups", "by_prompt"),
}
"""The stored names of each record's fields, which stay whatever the fields are called."""


def write_diagnostics(found: Diagnostics) -> Record:
    names = [*_PARTS, *(() if found.held_fixed else _LATER)]
    names += [name for name in ("wordings", "compared") if getattr(found, name)]
    return {name: _plain(getattr(found, name)) for name in names}


def read_diagnostics(record: Record, n_outputs: int) -> Diagnostics:
    accuracy = Estimate(
        *(field(field(record, "accuracy", dict), k, float) for k in _KEYS[Estimate])
    )
    require(0 <= accuracy.lower <= accuracy.value <= accuracy.upper <= 1, _WRONG)
    agreement = curve = spread = None
    if part := record["agreement"]:
        agreement = Agreement(field(part, "share", float), field(part, "n_pairs", int))
    reliability = Reliability(*_columns(record["reliability"], _KEYS[Reliability]))
    require((reliability.n_pairs > 0).all(), _WRONG)
    if part := record["curve"]:
        curve = Curve(*_columns(part, _KEYS[Curve]))
        rising = len(curve.fractions) == 3 and (np.diff(curve.fractions, prepend=0) > 0).all()
        require(rising and curve.fractions[-1] == 1 and curve.errors.min() >= 0, _WRONG)
    if part := record["spread"]:
        spread = Spread(*_columns(part, ["edges"]), *_columns(part, _KEYS[Spread][1:]))
        require(len(spread.edges) == len(spread.target) + 1 > 1, _WRONG)
    effects = [_read_effect(each, n_outputs) for each in field(record, "effects", list)]
    require(len(effects) <= _LONGEST, _WRONG)
    n_targeted = field(record, "n_targeted", int)
    found = Diagnostics(accuracy, n_targeted, agreement, reliability, curve, effects, spread)
    if "wordings" in record:
        wordings = [_read_wording(each, n_outputs) for each in field(record, "wordings", list)]
        require(len(wordings) <= _LONGEST, _WRONG)
        found = replace(found, wordings=wordings)
    if "compared" in record:
        part, kinds = field(record, "compared", dict), (bool, float, float, int, bool)
        compared = Compared._make(map(partial(field, part), _KEYS[Compared], kinds))
        require(0 <= compared.error <= 1 <= compared.n_groups, _WRONG)
        found = replace(found, compared=compared)
    return _with_checks(found, record, n_outputs) if "held_fixed" in record else found


def _with_checks(found: Diagnostics, record: Record, n_outputs: int) -> Diagnostics:
    validities = labels = confusion = None
    if part := record["validities"]:
        columns = _columns(part, _KEYS[Validities][:-1])
        validities = Validities._make([*columns, field(part, "labels_needed", int)])
    if part := record["labels"]:
        labels = LabelPlot(*_columns(part, _KEYS[LabelPlot]))
        require(len(labels.labels) and labels.deviations.min() >= 0, _WRONG)
    if record["confusion"]:
        confusion = np.array(field(record, "confusion", list), dtype=float)
        sound = confusion.shape == (n_outputs,) * 2 and np.isfinite(confusion).all()
        require(sound and confusion.min() >= 0 < confusion.sum(), _WRONG)
    held_fixed = field(record, "held_fixed", bool)
    return replace(
        found, held_fixed=held_fixed, validities=validities, labels=labels, confusion=confusion
    )


def _plain(value: Any) -> Any:
    if type(value) in _KEYS:
        return dict(zip(_KEYS[type(value)], map(_plain, value), strict=True))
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


def _read_wording(record: Record, n_outputs: int) -> Wording:
    kind, terms = field(record, "kind", str), strings(record, "terms")
    changes = np.array(field(record, "changes", list), dtype=float)
    sound = changes.shape == (len(terms), n_outputs) and np.isfinite(changes).all()
    require(sound and kind in ("words", "style"), _WRONG)
    return Wording(field(record, "name", str), kind, list(terms), changes)


def _columns(record: Record, keys: Any) -> list[Floats]:
    """Read lists of finite numbers that have one length."""
    table = np.array([field(record, key, list) for key in keys], dtype=float)
    require(table.ndim == 2 and table.shape[1] <= _LONGEST and np.isfinite(table).all(), _WRONG)
    return list(table)
