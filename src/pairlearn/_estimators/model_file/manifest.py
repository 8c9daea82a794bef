"""A fit's result as the bytes of a model file, and back.

This file has the manifest's entries, the summary and the tables. The score, the output and the
diagnostics each have a file beside it.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from pairlearn._classes.naming import Classes
from pairlearn._data.tables.table import Table
from pairlearn._estimators.model_file.archive import Reader, Writer
from pairlearn._estimators.model_file.diagnostics import read_diagnostics, write_diagnostics
from pairlearn._estimators.model_file.outputs import (
    read_groups,
    read_output,
    write_groups,
    write_output,
)
from pairlearn._estimators.model_file.score import (
    read_encoder,
    read_picks,
    read_score,
    write_encoder,
    write_picks,
    write_score,
)
from pairlearn._estimators.result import DEFAULT_ESTIMATORS, FitResult
from pairlearn._judges.verdicts import VERDICTS
from pairlearn._score.losses import output_count
from pairlearn._utils.checks import Record, field, flip_probability, numbers, require, strings

_KEYS_BY_TYPE = {
    bool: "better_than_chance checked converged judges_weighed tastes_differ",
    int: "epochs n_compared n_groups n_items n_labels n_pairs n_same n_ties n_trusted "
    "n_turned_round rounds",
    str: "risk seen",
    dict: "parts",
}
"""The summary's other entries are floats."""
_TYPES = {key: kind for kind, keys in _KEYS_BY_TYPE.items() for key in keys.split()}
_COUNTS = "n_items n_compared n_pairs"
_DEFAULT = f"{_COUNTS} parts rounds converged held_out_accuracy chance_accuracy better_than_chance"
_OF_LABELS_AND_JUDGES = (
    "n_labels n_groups n_effective checked judges_weighed n_turned_round tastes_differ"
)
_VALIDITY = "judge_validity judge_validity_lower judge_validity_upper"
_UNCOUPLED = f"{_COUNTS} seen n_ties penalty converged"
_SUMMARIES = {
    "PairRegressor": (
        f"{_DEFAULT} n_ties judge_noise estimated_rmse",
        f"{_OF_LABELS_AND_JUDGES} {_VALIDITY} item_rmse target_shift n_trusted",
    ),
    "PairClassifier": (
        f"{_DEFAULT} n_same estimated_error",
        f"{_OF_LABELS_AND_JUDGES} held_out_balanced_accuracy false_same_rate false_different_rate "
        "estimated_error_lower estimated_error_upper",
    ),
    "RiskApproximationRegressor": (
        f"{_UNCOUPLED} balance winner_weight loser_weight err",
        "training_accuracy",
    ),
    "TargetTransformRegressor": (f"{_UNCOUPLED} balance", "training_accuracy"),
    "RankMatchRegressor": (f"{_UNCOUPLED} training_accuracy", ""),
    "CIPSClassifier": (f"{_COUNTS} n_same training_accuracy penalty", "converged epochs"),
    "SDClassifier": (f"{_COUNTS} n_same training_accuracy penalty converged risk", ""),
    "SLLCClassifier": ("n_items training_accuracy penalty converged", ""),
}
"""Each estimator's keys: those that it always has, and those that some fits or formats lack."""


def write_model(result: FitResult[Any], compressed: bool = True) -> bytes:
    """Return the bytes of a model file."""
    file, parameters = Writer(), result.parameters
    columns, terms = (
        write_encoder(result.encoder, file),
        write_score(result.score, file, result.encoder),
    )
    manifest = {
        "estimator": result.estimator,
        "parameters": {name: np.asarray(value).tolist() for name, value in parameters.items()},
        "summary": result.summary,
        "warnings": result.warnings,
        "columns": columns,
        "terms": terms,
        **write_output(result.output, file, result.estimator),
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
    if result.importances is not None:
        file.array("importances", result.importances)
        manifest["importances"] = True
    if result.picks:
        manifest["picks"] = write_picks(
            result.picks, file, dict(zip(terms, result.score.terms, strict=True))
        )
    return file.pack(manifest, compressed)


def read_model(content: bytes) -> FitResult[Any]:
    """Return the result that a model file holds. Call it inside `reading`."""
    file = Reader(content)
    manifest, estimator = file.manifest, field(file.manifest, "estimator", str)
    require(estimator in _SUMMARIES, f"there is no estimator {estimator!r}")
    output = read_output(file, estimator)
    width = len(output.names) if isinstance(output, Classes) else 1
    encoder = read_encoder(field(manifest, "columns", dict), file)
    varying_spread = estimator == "PairRegressor" and manifest.get("varying_spread") is True
    terms = field(manifest, "terms", list)
    result = FitResult(
        encoder,
        read_score(terms, file, encoder, output_count(width), varying_spread),
        output,
        _read_summary(field(manifest, "summary", dict), estimator),
        estimator=estimator,
        parameters=_read_parameters(field(manifest, "parameters", dict)),
        **_read_findings(file, estimator, width),
    )
    if manifest.get("importances") is True:
        result = replace(result, importances=file.array("importances", (len(encoder.names),)))
    if estimator == "PairRegressor" and "picks" in manifest:
        bases = dict(zip(terms, result.score.terms, strict=True))
        result = replace(result, picks=read_picks(field(manifest, "picks", dict), file, bases))
    file.check_manifest()  # Last, since any other check can say more about what is wrong.
    return result


def _read_summary(stored: Record, estimator: str) -> Record:
    required, optional = (keys.split() for keys in _SUMMARIES[estimator])
    validity = _VALIDITY.split()
    summary: Record = {key: value for key, value in stored.items() if key in required + optional}
    for key in (*required, *summary):
        if key not in validity or summary[key] is not None:
            field(summary, key, _TYPES.get(key, float))
    for part in summary.get("parts", ()):
        field(summary["parts"], part, float)
    has_value, has_lower, has_upper = (summary.get(key) is not None for key in validity)
    require(has_lower == has_upper <= has_value, "its validity is not whole")
    require(summary.get("n_labels", 0) > 0 or not summary.get("checked"), "it has no label")
    return summary


def _read_parameters(stored: Record) -> Record:
    """Check those that predicting and the report use. The others wait for a new fit."""
    require(type(stored.get("n_jobs")) in (int, type(None)), "its n_jobs is impossible")
    flip_probability(stored.get("flip_probability", 0.0), "flip_probability")
    return {key: tuple(value) if type(value) is list else value for key, value in stored.items()}


def _read_findings(file: Reader, estimator: str, width: int) -> Record:
    """Return the fields of a result that only some fits have."""
    manifest = file.manifest
    findings: Record = {}
    if estimator in DEFAULT_ESTIMATORS:
        findings["diagnostics"] = read_diagnostics(field(manifest, "diagnostics", dict), width)
    if "judges" in manifest:
        findings["judges"] = _read_judges(field(manifest, "judges", dict))
    if estimator == "PairRegressor" and "groups" in manifest:
        findings["groups"] = read_groups(field(manifest, "groups", dict), file)
    if estimator == "PairRegressor" and "effects" in manifest:
        findings["effects"] = _read_effects(field(manifest, "effects", dict))
    if manifest.get("warnings") is not None:
        findings["warnings"] = field(manifest, "warnings", list)
        require(all(isinstance(text, str) for text in manifest["warnings"]), "a warning is no text")
    if "warning_codes" in manifest:
        findings["warning_codes"] = frozenset(strings(manifest, "warning_codes"))
    if "value_name" in manifest:
        findings["value_name"] = field(manifest, "value_name", str)
    return findings


def _read_judges(record: Record) -> Table:
    names, verdicts = strings(record, "judge"), field(record, "verdict", list)
    require(len(verdicts) == len(names) and set(verdicts) <= set(VERDICTS), "its judges are wrong")
    columns = {
        key: numbers(record, key, len(names), gaps=key in ("reliability", "bias"))
        for key in ("answers", "reliability", "bias", "agreement")
    }
    return Table(judge=np.array(names, object), verdict=np.array(verdicts, object), **columns)


def _read_effects(record: Record) -> Table:
    terms, keys = strings(record, "term"), ("estimate", "se", "lower", "upper")
    columns = {key: numbers(record, key, len(terms)) for key in keys}
    return Table(term=np.array(terms, object), **columns)
