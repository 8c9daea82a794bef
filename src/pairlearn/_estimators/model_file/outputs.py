"""How a model file holds an output, which turns scores into values or classes.

A writer adds arrays to the file, and returns entries for the manifest.
"""

from typing import Any

import numpy as np

from pairlearn._classes.naming import Classes, Sign
from pairlearn._data.targets.target import Quantiles
from pairlearn._estimators.model_file.archive import Reader, Writer
from pairlearn._estimators.result import ByLevel, ByRank, Direct, Logistic
from pairlearn._utils.arrays import Names
from pairlearn._utils.checks import Record, field, numbers, require, strings
from pairlearn._values.link import KNOTS, GroupLinks, Link

_NAME_TYPES = {"b": bool, "i": int, "u": int, "f": float, "U": str, "O": str}
"""The type in JSON of class names with each kind of dtype."""


def write_output(output: Any, file: Writer, estimator: str) -> Record:
    """Write any estimator's output."""
    if isinstance(output, Link):
        return _write_link(output, file, "link")
    if isinstance(output, Classes):
        return _write_classes(output, file, estimator)
    file.arrays("target", edges=output.quantiles.edges, values=output.quantiles.values)
    if isinstance(output, ByRank):
        file.arrays("ranks", scores=output.scores, levels=output.levels)
        return {}
    bounds = output.bounds
    return {"bounds": {"low": bounds.low, "high": bounds.high} if bounds else {}}


def read_output(file: Reader, estimator: str) -> Any:
    """Read the kind of output that this estimator has."""
    if estimator == "PairRegressor":
        return _read_link(file.manifest, file, "link")
    if estimator.endswith("Classifier"):
        return _read_classes(file, estimator)
    quantiles = _read_quantiles(file)
    if estimator == "RankMatchRegressor":
        scores = file.rising("ranks/scores")
        return ByRank(quantiles, scores, file.rising("ranks/levels", len(scores)))
    bounds = None
    if record := field(file.manifest, "bounds", dict):
        bounds = Logistic(field(record, "low", float), field(record, "high", float))
        require(bounds.low < bounds.high, "its bounds are out of order")
    kind = Direct if estimator == "RiskApproximationRegressor" else ByLevel
    return kind(quantiles, bounds)


def write_groups(groups: GroupLinks, file: Writer) -> Record:
    """Write the link of each group that has a target of its own."""
    links = [_write_link(link, file, f"groups/{k}") for k, link in enumerate(groups.links)]
    return {"column": groups.column, "names": list(groups.names), "links": links}


def read_groups(record: Record, file: Reader) -> GroupLinks:
    """Read those links."""
    names, entries = strings(record, "names"), field(record, "links", list)
    require(len(names) == len(entries), "its groups disagree")
    links = tuple(_read_link(entry, file, f"groups/{k}") for k, entry in enumerate(entries))
    return GroupLinks(field(record, "column", str), names, links)


def write_names(names: Names) -> Record:
    """Return the classes' names with their dtype, so that they come back as they were given."""
    kind = names.dtype.kind
    return {
        "names": [_NAME_TYPES[kind](name) for name in names],
        "dtype": {"U": "str", "O": "object"}.get(kind, names.dtype.name),
    }


def _write_link(link: Link, file: Writer, folder: str) -> Record:
    file.arrays(folder, levels=link.levels, values=link.values, means=link.means)
    record: Record = {"start": link.start, "step": link.step, "spread": link.spread}
    if link.deviates is not None:
        record["deviates"] = link.deviates.tolist()
    return {"link": record}


def _read_link(entries: Record, file: Reader, folder: str) -> Link:
    record = field(entries, "link", dict)
    start, step, spread = (field(record, key, float) for key in ("start", "step", "spread"))
    require(step > 0 and 0 < spread < step * 1e6, "its link is impossible")
    levels = file.array(f"{folder}/levels", (None,))
    values, means = (file.array(f"{folder}/{name}", levels.shape) for name in ("values", "means"))
    require(len(levels) > 1 and 0 <= levels.min() <= levels.max() <= 1, "its link is impossible")
    deviates = numbers(record, "deviates", len(KNOTS)) if "deviates" in record else None
    require(deviates is None or (np.diff(deviates) >= 0).all(), "its link is impossible")
    return Link(start, step, spread, levels, values, means, deviates)


def _write_classes(classes: Classes, file: Writer, estimator: str) -> Record:
    file.array("class_shares", classes.shares)
    entries: Record = {"classes": write_names(classes.names) | {"named": classes.named}}
    if estimator != "PairClassifier":
        entries["confidence"] = classes.confidence
    if sign := classes.sign:
        entries["sign"] = {"lean": sign.lean, "variance": sign.variance, "labelled": sign.labelled}
    return entries


def _read_classes(file: Reader, estimator: str) -> Classes:
    record = field(file.manifest, "classes", dict)
    names, confidence = _read_names(record), 1.0
    if estimator != "PairClassifier":
        confidence = field(file.manifest, "confidence", float)
        require(len(names) == 2, "it does not have two classes")
        require(confidence > 0, "its confidence is impossible")
    sign = _read_sign(field(file.manifest, "sign", dict)) if estimator == "CIPSClassifier" else None
    shares = file.array("class_shares", names.shape)
    return Classes(names, shares, field(record, "named", bool), confidence, sign)


def _read_names(record: Record) -> Names:
    names, dtype = field(record, "names", list), np.dtype(field(record, "dtype", str))
    typed = all(type(name) is _NAME_TYPES.get(dtype.kind) for name in names)
    require(typed and not (dtype.kind == "U" and dtype.itemsize), "its class names are of no type")
    require(len(set(names)) == len(names) > 1, "its class names are not distinct")
    return np.array(names, dtype=dtype)


def _read_sign(record: Record) -> Sign:
    lean, variance = field(record, "lean", float), field(record, "variance", float)
    require(variance >= 0, "its sign is impossible")
    return Sign(lean, variance, field(record, "labelled", bool))


def _read_quantiles(file: Reader) -> Quantiles:
    values = file.rising("target/values")
    edges = file.rising("target/edges", len(values) + 1)
    require(values[0] < values[-1] and (edges[0], edges[-1]) == (0, 1), "its target is impossible")
    return Quantiles(edges, values)
