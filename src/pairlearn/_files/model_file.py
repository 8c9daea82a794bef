"""Saving and loading fitted estimators."""

from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from pairlearn._errors import InputError
from pairlearn._estimators.classifier import PairClassifier
from pairlearn._estimators.regressor import PairRegressor
from pairlearn._files import model_parts as parts
from pairlearn._files.archive import (
    FORMAT_VERSION,
    NewerFormatError,
    Reader,
    Writer,
    field,
    require,
)
from pairlearn._files.output import write_whole
from pairlearn._files.tables import read_bytes
from pairlearn._losses.softmax import output_count

Model = PairRegressor | PairClassifier

_SUMMARY: dict[str, type] = {
    "n_items": int,
    "n_compared": int,
    "n_pairs": int,
    "parts": dict,
    "rounds": int,
    "converged": bool,
    "held_out_accuracy": float,
    "chance_accuracy": float,
    "better_than_chance": bool,
}
_REGRESSOR_SUMMARY = _SUMMARY | {"n_ties": int, "judge_noise": float}
_CLASSIFIER_SUMMARY = _SUMMARY | {
    "n_same": int,
    "estimated_error": float,
}


def save(model: Model, path: str | PathLike[str]) -> None:
    """Write a fitted estimator to a model file. The file appears whole or not at all."""
    if not isinstance(model, Model):
        raise InputError(
            f"save(model, path) takes a fitted pairlearn estimator, not a {type(model).__name__}. "
            "For a search, save its best_estimator_; for a Pipeline, use pickle."
        )
    if not hasattr(model, "summary_"):
        raise InputError(f"This {type(model).__name__} is not fitted. Call fit before save.")
    file = Writer()
    manifest = {
        "estimator": "PairRegressor" if isinstance(model, PairRegressor) else "PairClassifier",
        "parameters": _write_parameters(model),
        "summary": model.summary_,
        "columns": parts.write_encoder(model._encoder),
        "terms": parts.write_score(model._score, file),
    }
    if isinstance(model, PairRegressor):
        manifest["link"] = parts.write_link(model._link, file)
    else:
        manifest["classes"] = parts.write_names(model.classes_) | {"named": model._named}
        file.array("class_shares", model.class_shares_)
    write_whole(Path(path), file.pack(manifest))


def load(path: str | PathLike[str]) -> Model:
    """Read a model file. Nothing in it is unpickled or run."""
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
            f"{path} is damaged, or is not a pairlearn model file ({error}). "
            "Copy it again from its source, or fit the model again."
        ) from error


def _write_parameters(model: Model) -> dict[str, Any]:
    """The target is left out, as the link holds its quantiles. So is a seed that is no number."""
    seed = model.random_state
    parameters = {
        "model": model.model,
        "random_state": int(seed) if isinstance(seed, Integral) else None,
        "n_jobs": model.n_jobs,
        "verbose": bool(model.verbose),
    }
    if isinstance(model, PairClassifier):
        parameters |= {"majority": model.majority, "minority": model.minority}
    return {k: v.item() if isinstance(v, np.generic) else v for k, v in parameters.items()}


def _read_model(file: Reader) -> Model:
    manifest = file.manifest
    parameters = field(manifest, "parameters", dict)
    model: Model
    if (estimator := field(manifest, "estimator", str)) == "PairRegressor":
        link = parts.read_link(field(manifest, "link", dict), file)
        model = PairRegressor(link.target(), **parameters)
        model._link = link
        n_outputs, entries = 1, _REGRESSOR_SUMMARY
    else:
        require(estimator == "PairClassifier", f"there is no estimator {estimator!r}")
        classes = field(manifest, "classes", dict)
        names = parts.read_names(classes)
        model = PairClassifier(len(names), **parameters)
        model.classes_, model._named = names, field(classes, "named", bool)
        model.class_shares_ = file.array("class_shares", names.shape)
        n_outputs, entries = output_count(len(names)), _CLASSIFIER_SUMMARY
    stored = field(manifest, "summary", dict)
    summary: dict[str, Any] = {key: field(stored, key, kind) for key, kind in entries.items()}
    summary["parts"] = {kind: field(summary["parts"], kind, float) for kind in summary["parts"]}
    encoder = parts.read_encoder(field(manifest, "columns", dict))
    score = parts.read_score(field(manifest, "terms", list), file, encoder, n_outputs)
    model._keep(encoder, score, summary)
    return model
