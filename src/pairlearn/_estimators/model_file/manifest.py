"""A fit's result as the bytes of a model file. docs/files.md describes the format.

How the summaries for the report are laid out in the model file's manifest.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pairlearn._classes.naming import Classes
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
from pairlearn._estimators.model_file import score as parts
from pairlearn._estimators.model_file.archive import (
    FORMAT_VERSION,
    NewerFormatError,
    Reader,
    Writer,
)
from pairlearn._estimators.model_file.outputs import (
    KINDS,
    VALIDITY,
    Kind,
    read_groups,
    write_groups,
)
from pairlearn._estimators.model_file.score import read_score, write_score
from pairlearn._estimators.result import FitResult
from pairlearn._score.assessment import Estimate
from pairlearn._score.losses import output_count
from pairlearn._utils import checks
from pairlearn._utils.checks import Record, field, require, strings
from pairlearn._utils.errors import InputError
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


def write_model(result: FitResult[Any], compressed: bool = True) -> bytes:
    file = Writer()
    manifest = {
        "estimator": result.estimator,
        "parameters": {k: np.asarray(value).tolist() for k, value in result.parameters.items()},
        "summary": result.summary,
        "warnings": result.warnings,
        "columns": parts.write_encoder(result.encoder, file),
        "terms": write_score(result.score, file, result.encoder),
        **KINDS[result.estimator].write(result.output, file),
    }
    if not result.has_classes and len(result.score.intercept) > 1:
        manifest["varying_spread"] = True
    if result.groups:
        manifest["groups"] = write_groups(result.groups, file)
    if result.judges:
        manifest["judges"] = result.judges._columns()
    if result.effects:
        manifest["effects"] = result.effects._columns()
    if result.diagnostics:
        manifest["diagnostics"] = write_diagnostics(result.diagnostics)
    if result.warning_codes:
        manifest["warning_codes"] = sorted(result.warning_codes)
    if result.value_name:
        manifest["value_name"] = result.value_name
    return file.pack(manifest, compressed)


def read_model(content: bytes) -> FitResult[Any]:
    """Call it inside `reading`, which words its errors."""
    file = Reader(content)
    manifest, name = file.manifest, field(file.manifest, "estimator", str)
    require(name in KINDS, f"there is no estimator {name!r}")
    stored, output = field(manifest, "parameters", dict), KINDS[name].read(file)
    require(type(stored.get("n_jobs")) in (int, type(None)), "its n_jobs is impossible")
    checks.flip_probability(stored.get("flip_probability", 0.0), "flip_probability")
    parameters = {k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()}
    width = len(output.names) if isinstance(output, Classes) else 1
    encoder = parts.read_encoder(field(manifest, "columns", dict), file)
    varying = name == "PairRegressor" and manifest.get("varying_spread") is True  # From format 6
    score = read_score(field(manifest, "terms", list), file, encoder, output_count(width), varying)
    summary = _read_summary(field(manifest, "summary", dict), KINDS[name])
    judges = diagnostics = warnings = groups = effects = None
    if name == "PairRegressor" and "groups" in manifest:  # From format 6
        groups = read_groups(field(manifest, "groups", dict), file)
    if name == "PairRegressor" and "effects" in manifest:  # From format 6
        effects = parts.read_effects(field(manifest, "effects", dict))
    if "judges" in manifest:  # From format 2
        judges = parts.read_judges(field(manifest, "judges", dict))
    if "diagnostics" in manifest:  # From format 4
        diagnostics = read_diagnostics(field(manifest, "diagnostics", dict), width)
        require(width > 1 or "estimated_rmse" in summary, "its summary is not whole")
    if manifest.get("warnings") is not None:
        warnings = field(manifest, "warnings", list)
        require(all(isinstance(each, str) for each in warnings), "a warning is no text")
    # These two are from format 7.
    codes = frozenset(strings(manifest, "warning_codes") if "warning_codes" in manifest else ())
    value_name = field(manifest, "value_name", str) if "value_name" in manifest else None
    file.check_manifest()
    result = FitResult(encoder, score, output, summary, judges, diagnostics, warnings, name)
    result = replace(result, warning_codes=codes, value_name=value_name)
    return replace(result, parameters=parameters, groups=groups, effects=effects)


@contextmanager
def reading(source: object) -> Iterator[None]:
    try:
        yield
    except NewerFormatError as error:
        raise InputError(
            f"{source} is a model file in format version {error}, which is newer than this "
            f"pairlearn's {FORMAT_VERSION}. Upgrade pairlearn."
        ) from None
    except ImportError:
        raise
    except Exception as error:  # zipfile, zlib, json, NumPy and LightGBM each have their own.
        raise InputError(
            f"{source} is damaged, or is not a pairlearn model file ({str(error)[:200]}). "
            "Copy it again from its source, or fit the model again."
        ) from error


def _read_summary(stored: dict[str, Any], kind: Kind) -> dict[str, Any]:
    entries = {k: v for k, v in kind.summary.items() if k in stored or k not in kind.optional}
    summary: dict[str, Any] = {
        key: None if key in VALIDITY and stored[key] is None else field(stored, key, type_)
        for key, type_ in entries.items()
    }
    value, lower, upper = (summary.get(key) is not None for key in VALIDITY)
    require(lower == upper <= value, "its validity is not whole")
    require(summary.get("n_labels", 0) > 0 or not summary.get("checked"), "it has no label")
    if weights := summary.get("parts"):
        summary["parts"] = {part: field(weights, part, float) for part in weights}
    return summary
