"""How each kind of output is laid out in the model file. Writers return entries of its manifest.

Each estimator's output and summary, as the model file holds them.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pairlearn._classes.naming import Classes, Sign
from pairlearn._data.targets.quantiles import Quantiles
from pairlearn._estimators.links import Logistic
from pairlearn._estimators.model_file.archive import Reader, Writer
from pairlearn._estimators.model_file.score import read_rising
from pairlearn._estimators.result import ByLevel, ByRank, Direct
from pairlearn._utils.checks import Record, field, numbers, require, strings
from pairlearn._utils.types import Names
from pairlearn._values.link import KNOTS, GroupLinks, Link

_NAME_TYPES = {"b": bool, "i": int, "u": int, "f": float, "U": str, "O": str}


def write_link(link: Link, file: Writer, name: str = "link") -> Record:
    for part in ("levels", "values", "means"):
        file.array(f"{name}/{part}", getattr(link, part))
    record: Record = {"start": link.start, "step": link.step, "spread": link.spread}
    if link.deviates is not None:
        record["deviates"] = link.deviates.tolist()
    return {"link": record}


def read_link(file: Reader, name: str = "link", owner: Record | None = None) -> Link:
    record = field(file.manifest if owner is None else owner, "link", dict)
    start, step, spread = (field(record, key, float) for key in ("start", "step", "spread"))
    require(step > 0 and 0 < spread < step * 1e6, "its link is impossible")
    levels = file.array(f"{name}/levels", (None,))
    values, means = (file.array(f"{name}/{part}", levels.shape) for part in ("values", "means"))
    require(len(levels) > 1 and 0 <= levels.min() <= levels.max() <= 1, "its link is impossible")
    deviates = numbers(record, "deviates", len(KNOTS)) if "deviates" in record else None
    require(deviates is None or (np.diff(deviates) >= 0).all(), "its link is impossible")
    return Link(start, step, spread, levels, values, means, deviates)


def write_groups(groups: GroupLinks, file: Writer) -> Record:
    links = [write_link(link, file, f"groups/{k}") for k, link in enumerate(groups.links)]
    return {"column": groups.column, "names": list(groups.names), "links": links}


def read_groups(record: Record, file: Reader) -> GroupLinks:
    names, own = strings(record, "names"), field(record, "links", list)
    require(len(names) == len(own), "its groups disagree")
    links = tuple(read_link(file, f"groups/{k}", each) for k, each in enumerate(own))
    return GroupLinks(field(record, "column", str), names, links)


def _write_quantiles(quantiles: Quantiles, file: Writer) -> None:
    file.array("target/edges", quantiles.edges)
    file.array("target/values", quantiles.values)


def _read_quantiles(file: Reader) -> Quantiles:
    values = read_rising(file, "target/values", None)
    edges = read_rising(file, "target/edges", len(values) + 1)
    require(values[0] < values[-1] and (edges[0], edges[-1]) == (0, 1), "its target is impossible")
    return Quantiles(edges, values)


def write_bounded(output: Direct | ByLevel, file: Writer) -> Record:
    _write_quantiles(output.quantiles, file)
    return {"bounds": {"low": b.low, "high": b.high} if (b := output.bounds) else {}}


def read_bounded(kind: type[Direct | ByLevel], file: Reader) -> Direct | ByLevel:
    bounds = None
    if record := field(file.manifest, "bounds", dict):
        bounds = Logistic(field(record, "low", float), field(record, "high", float))
        require(bounds.low < bounds.high, "its bounds are out of order")
    return kind(_read_quantiles(file), bounds)


def write_ranks(output: ByRank, file: Writer) -> Record:
    _write_quantiles(output.quantiles, file)
    file.array("ranks/scores", output.scores)
    file.array("ranks/levels", output.levels)
    return {}


def read_ranks(file: Reader) -> ByRank:
    scores = read_rising(file, "ranks/scores", None)
    return ByRank(_read_quantiles(file), scores, read_rising(file, "ranks/levels", len(scores)))


def write_classes(output: Classes, file: Writer) -> Record:
    file.array("class_shares", output.shares)
    return {"classes": write_names(output.names) | {"named": output.named}}


def read_classes(file: Reader) -> Classes:
    record = field(file.manifest, "classes", dict)
    names = _read_names(record)
    return Classes(names, file.array("class_shares", names.shape), field(record, "named", bool))


def write_two_classes(output: Classes, file: Writer) -> Record:
    record = write_classes(output, file) | {"confidence": output.confidence}
    if sign := output.sign:
        record["sign"] = {"lean": sign.lean, "variance": sign.variance, "labelled": sign.labelled}
    return record


def read_two_classes(file: Reader) -> Classes:
    output = replace(read_classes(file), confidence=field(file.manifest, "confidence", float))
    require(len(output.names) == 2, "it does not have two classes")
    require(output.confidence > 0, "its confidence is impossible")
    return output


def read_signed_classes(file: Reader) -> Classes:
    record = field(file.manifest, "sign", dict)
    lean, variance = (field(record, key, float) for key in ("lean", "variance"))
    require(variance >= 0, "its sign is impossible")
    return replace(
        read_two_classes(file), sign=Sign(lean, variance, field(record, "labelled", bool))
    )


def write_names(names: Names) -> Record:
    kind = names.dtype.kind
    return {
        "names": [_NAME_TYPES[kind](name) for name in names],
        "dtype": {"U": "str", "O": "object"}.get(kind, names.dtype.name),
    }


def _read_names(record: Record) -> Names:
    names, dtype = field(record, "names", list), np.dtype(field(record, "dtype", str))
    typed = all(type(name) is _NAME_TYPES.get(dtype.kind) for name in names)
    require(typed and not (dtype.kind == "U" and dtype.itemsize), "its class names are of no type")
    require(len(set(names)) == len(names) > 1, "its class names are not distinct")
    return np.array(names, dtype=dtype)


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
        write_link,
        read_link,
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
        write_classes,
        read_classes,
        _DEFAULT | {"n_same": int} | _OF_CLASSES | {"checked": bool} | _OF_JUDGES,
        (*_LATER, *(_OF_CLASSES.keys() - {"estimated_error"})),
    ),
    "RiskApproximationRegressor": Kind(
        write_bounded,
        partial(read_bounded, Direct),
        _VALUES | dict.fromkeys(("balance", "winner_weight", "loser_weight", "err"), float),
        ("training_accuracy",),
    ),
    "TargetTransformRegressor": Kind(
        write_bounded,
        partial(read_bounded, ByLevel),
        _VALUES | {"balance": float},
        ("training_accuracy",),
    ),
    "RankMatchRegressor": Kind(write_ranks, read_ranks, _VALUES),
    "CIPSClassifier": Kind(
        write_two_classes,
        read_signed_classes,
        _ALIKE | {"epochs": int},
        ("converged", "epochs"),
    ),
    "SDClassifier": Kind(write_two_classes, read_two_classes, _ALIKE | {"risk": str}),
    "SLLCClassifier": Kind(write_two_classes, read_two_classes, {"n_items": int} | _FIT),
}
