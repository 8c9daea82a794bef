"""How the manifest holds the figures that the report draws."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from pairlearn._diagnostics.record import (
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
from pairlearn._score.assessment import Estimate
from pairlearn._utils.arrays import Floats
from pairlearn._utils.checks import Record, field, require, strings

_Part = TypeVar("_Part")
_LONGEST = 100
"""No list is longer, so a file can't make the report draw without end."""
_WRONG = "its diagnostics are impossible"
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


def write_diagnostics(diagnostics: Diagnostics) -> Record:
    """Return the manifest's entry."""
    names = ["accuracy", "n_targeted", "agreement", "reliability", "curve", "effects", "spread"]
    if not diagnostics.held_fixed:  # Else they were read from format 5, and are kept as they were.
        names += ["held_fixed", "validities", "labels", "confusion"]
    names += [name for name in ("wordings", "compared") if getattr(diagnostics, name)]
    return {name: _plain(getattr(diagnostics, name)) for name in names}


def read_diagnostics(record: Record, width: int) -> Diagnostics:
    """Read that entry. `width` is the number of classes, or 1 for values."""
    accuracy = Estimate(*_scalars(record["accuracy"], Estimate, float, float, float))
    _check(0 <= accuracy.lower <= accuracy.value <= accuracy.upper <= 1)
    reliability = Reliability(*_columns(record["reliability"], _KEYS[Reliability]))
    _check((reliability.n_pairs > 0).all())
    effects, wordings = field(record, "effects", list), record.get("wordings", [])
    _check(max(len(effects), len(wordings)) <= _LONGEST)

    def optional(key: str, read: Callable[[Any], _Part]) -> _Part | None:
        return read(record[key]) if record.get(key) else None

    return Diagnostics(
        accuracy,
        field(record, "n_targeted", int),
        optional("agreement", lambda part: Agreement(*_scalars(part, Agreement, float, int))),
        reliability,
        optional("curve", _read_curve),
        [_read_effect(effect, width) for effect in effects],
        optional("spread", _read_spread),
        held_fixed="held_fixed" not in record or field(record, "held_fixed", bool),
        validities=optional("validities", _read_validities),
        labels=optional("labels", _read_labels),
        confusion=optional("confusion", lambda rows: _read_confusion(rows, width)),
        wordings=[_read_wording(wording, width) for wording in wordings],
        compared=optional("compared", _read_compared),
    )


def _plain(value: Any) -> Any:
    """Return records and arrays as JSON's objects and lists."""
    if type(value) in _KEYS:
        return dict(zip(_KEYS[type(value)], map(_plain, value), strict=True))
    if isinstance(value, list):
        return [_plain(entry) for entry in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _read_curve(record: Record) -> Curve:
    fractions, errors = _columns(record, _KEYS[Curve])
    _check(len(fractions) == 3 and (np.diff(fractions, prepend=0) > 0).all())
    _check(fractions[-1] == 1 and errors.min() >= 0)
    return Curve(fractions, errors)


def _read_effect(record: Record, width: int) -> Effect:
    shape = _read_shape(record["shape"], width) if record["shape"] else None
    return Effect(field(record, "name", str), field(record, "change", float), shape)


def _read_shape(record: Record, width: int) -> Shape:
    kind, values = field(record, "kind", str), field(record, "values", list)
    if kind in ("number", "date"):
        values = _columns(record, ["values"])[0].tolist()
    else:
        _check(kind in SHAPES and all(isinstance(value, str) for value in values))
    _check(len(values) <= _LONGEST)
    return Shape(kind, values, _matrix(record["predictions"], len(values), width))


def _read_spread(record: Record) -> Spread:
    (edges,) = _columns(record, ["edges"])
    predicted, target = _columns(record, ["predicted", "target"])
    _check(len(edges) == len(target) + 1 > 1)
    return Spread(edges, predicted, target)


def _read_validities(record: Record) -> Validities:
    validities, errors, assumed = _columns(record, _KEYS[Validities][:-1])
    return Validities(validities, errors, assumed, field(record, "labels_needed", int))


def _read_labels(record: Record) -> LabelPlot:
    plot = LabelPlot(*_columns(record, _KEYS[LabelPlot]))
    _check(len(plot.labels) and plot.deviations.min() >= 0)
    return plot


def _read_confusion(rows: list[Any], width: int) -> Floats:
    confusion = _matrix(rows, width, width)
    _check(confusion.min() >= 0 < confusion.sum())
    return confusion


def _read_wording(record: Record, width: int) -> Wording:
    kind, terms = field(record, "kind", str), list(strings(record, "terms"))
    _check(kind in ("words", "style"))
    changes = _matrix(record["changes"], len(terms), width)
    return Wording(field(record, "name", str), kind, terms, changes)


def _read_compared(record: Record) -> Compared:
    values = _scalars(record, Compared, bool, float, float, int, bool)
    _check(0 <= record["error"] <= 1 <= record["n_groups"])
    return Compared(*values)


def _scalars(record: Record, kind: type, *types: type) -> list[Any]:
    return [field(record, key, type_) for key, type_ in zip(_KEYS[kind], types, strict=True)]


def _columns(record: Record, keys: Sequence[str]) -> list[Floats]:
    """Read lists of finite numbers that have one length."""
    length = len(field(record, keys[0], list))
    _check(length <= _LONGEST)
    return list(_matrix([field(record, key, list) for key in keys], len(keys), length))


def _matrix(rows: list[Any], *shape: int) -> Floats:
    matrix = np.array(rows, dtype=float)
    _check(matrix.shape == shape and np.isfinite(matrix).all())
    return matrix


def _check(condition: object) -> None:
    require(condition, _WRONG)
