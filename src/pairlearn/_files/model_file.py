"""Saving and loading fitted estimators."""

from inspect import signature
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from pairlearn._estimators.classes import Classifier
from pairlearn._estimators.regressor import PairRegressor
from pairlearn._estimators.uncoupled import UncoupledRegressor
from pairlearn._files import model_parts as parts
from pairlearn._files.archive import (
    FORMAT_VERSION,
    NewerFormatError,
    Reader,
    Writer,
    field,
    require,
)
from pairlearn._files.formats.output import write_whole
from pairlearn._files.formats.sources import read_bytes
from pairlearn._files.model_kinds import KINDS, Kind
from pairlearn._files.model_score import read_score, write_score
from pairlearn._losses.bregman import BregmanGenerator
from pairlearn._losses.softmax import output_count
from pairlearn._utils.errors import InputError

Model = PairRegressor | UncoupledRegressor | Classifier

_IMPLIED = ("target", "n_classes")


def save(model: Model, path: str | PathLike[str]) -> None:
    """Write a fitted estimator to a model file. The file appears whole or not at all."""
    write_whole(Path(path), model_bytes(model))


def model_bytes(model: Model) -> bytes:
    kind = next((kind for kind in KINDS.values() if isinstance(model, kind.estimator)), None)
    if kind is None:
        raise InputError(
            f"save(model, path) takes a fitted pairlearn estimator, not a {type(model).__name__}. "
            "For a search, save its best_estimator_; for a Pipeline, use pickle."
        )
    if not hasattr(model, "summary_"):
        raise InputError(f"This {type(model).__name__} is not fitted. Call fit before save.")
    file = Writer()
    manifest = {
        "estimator": kind.estimator.__name__,
        "parameters": _write_parameters(model, kind),
        "summary": model.summary_,
        "warnings": model._warnings,
        "columns": parts.write_encoder(model._encoder, file),
        "terms": write_score(model._score, file, model._encoder),
    }
    for part in kind.parts:
        manifest |= part.write(model, file)
    return file.pack(manifest)


def load(path: str | PathLike[str]) -> Any:
    """Read a model file, and return the estimator that was saved. Nothing is unpickled or run."""
    content = read_bytes(Path(path))
    try:
        return _read_model(Reader(content))
    except NewerFormatError as error:
        raise InputError(
            f"{path} is a model file in format version {error}, which is newer than this "
            f"pairlearn's {FORMAT_VERSION}. Upgrade pairlearn."
        ) from None
    except ImportError:
        raise
    except Exception as error:  # zipfile, zlib, json, NumPy and LightGBM each have their own.
        raise InputError(
            f"{path} is damaged, or is not a pairlearn model file ({str(error)[:200]}). "
            "Copy it again from its source, or fit the model again."
        ) from error


def _write_parameters(model: Model, kind: Kind) -> dict[str, Any]:
    """The target and the number of classes are left out, as the fitted state tells them."""
    names = [name for name in signature(kind.estimator).parameters if name not in _IMPLIED]
    parameters = {name: getattr(model, name) for name in names}
    if not isinstance(model.random_state, Integral):
        parameters["random_state"] = None
    if "device" in parameters:
        parameters["device"] = str(parameters["device"])
    if isinstance(parameters.get("generator"), BregmanGenerator):
        parameters["generator"] = "custom"  # It is code, and predicting does not need it.
    return {name: np.asarray(value).tolist() for name, value in parameters.items()}


def _read_model(file: Reader) -> Model:
    manifest = file.manifest
    name = field(manifest, "estimator", str)
    require(name in KINDS, f"there is no estimator {name!r}")
    kind, stored = KINDS[name], field(manifest, "parameters", dict)
    require(type(stored.get("n_jobs")) in (int, type(None)), "its n_jobs is impossible")
    model = kind.estimator(**{k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()})
    for part in kind.parts:
        part.read(model, file)
    n_outputs = output_count(len(model.classes_)) if isinstance(model, Classifier) else 1
    encoder = parts.read_encoder(field(manifest, "columns", dict), file)
    score = read_score(field(manifest, "terms", list), file, encoder, n_outputs)
    model._keep(encoder, score, _read_summary(field(manifest, "summary", dict), kind))
    if manifest.get("warnings") is not None:
        model._warnings = field(manifest, "warnings", list)
        require(all(isinstance(each, str) for each in manifest["warnings"]), "a warning is no text")
    return model


def _read_summary(stored: dict[str, Any], kind: Kind) -> dict[str, Any]:
    entries = {k: v for k, v in kind.summary.items() if k in stored or k not in kind.optional}
    summary: dict[str, Any] = {key: field(stored, key, type_) for key, type_ in entries.items()}
    if shares := summary.get("parts"):
        summary["parts"] = {part: field(shares, part, float) for part in shares}
    return summary
