"""A fit's result as the bytes of a model file. docs/files.md describes the format."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from pairlearn._fit.outputs import Classes
from pairlearn._fit.result import FitResult
from pairlearn._losses.softmax import output_count
from pairlearn._model_file import model_parts as parts
from pairlearn._model_file.archive import FORMAT_VERSION, NewerFormatError, Reader, Writer
from pairlearn._model_file.model_diagnostics import read_diagnostics, write_diagnostics
from pairlearn._model_file.model_kinds import KINDS, VALIDITY, Kind
from pairlearn._model_file.model_outputs import read_groups, write_groups
from pairlearn._model_file.model_score import read_score, write_score
from pairlearn._utils import checks
from pairlearn._utils.errors import InputError
from pairlearn._utils.records import field, require, strings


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
