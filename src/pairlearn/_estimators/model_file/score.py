"""How a fitted score is laid out in the model file. docs/files.md describes it.

How the parts of a fitted model are laid out in the model file. docs/files.md describes it.
"""

from collections import Counter
from itertools import pairwise
from math import comb
from typing import Any

import numpy as np

from pairlearn._data.encoders.base import ColumnEncoder
from pairlearn._data.encoders.encoder import Encoder, SparseColumns
from pairlearn._data.encoders.kinds import ENCODERS
from pairlearn._data.encoders.prompts import Relevance
from pairlearn._data.tables.table import Table
from pairlearn._estimators.model_file.archive import Reader, Writer
from pairlearn._estimators.model_file.tree_text import checked_trees
from pairlearn._judges.verdicts import VERDICTS
from pairlearn._score.bases import Basis, Columns, FourierFeatures, PiecewiseLinear, Score
from pairlearn._score.clusters import MOST_AXES, Clusters, Projection
from pairlearn._score.network import MOST_LAYERS, Network
from pairlearn._score.trees import Trees
from pairlearn._utils import limits
from pairlearn._utils.checks import Record, field, numbers, require, strings
from pairlearn._utils.types import Floats

_ENCODERS = {encoder.kind: encoder for encoder in ENCODERS}


def write_encoder(encoder: Encoder, file: Writer) -> Record:
    return {
        "names": list(encoder.names),
        "named": encoder.named,
        "id_column": encoder.id_column,
        "features": [_write_feature(feature, file) for feature in encoder.features],
    }


def read_encoder(record: Record, file: Reader) -> Encoder:
    names = strings(record, "names") if field(record, "names", list) else ()
    features = tuple(_read_feature(each, file) for each in field(record, "features", list))
    require(bool(features) == bool(names), "its columns disagree")
    require({each.name for each in features} <= set(names), "its columns disagree")
    replies = {each.reply for each in features if isinstance(each, Relevance)}
    require(replies <= {each.name for each in features}, "its columns disagree")
    if any(isinstance(each, SparseColumns) for each in features):
        require([each.width for each in features] == [len(names)], "its columns disagree")
    id_column = None if record.get("id_column") is None else field(record, "id_column", str)
    return Encoder(features, names, field(record, "named", bool), id_column)


def read_rising(file: Reader, name: str, length: int | None) -> Floats:
    values = file.array(name, (length,))
    require((np.diff(values) >= 0).all(), f"the array {name} is out of order")
    return values


def read_judges(record: Record) -> Table:
    names, verdicts = strings(record, "judge"), field(record, "verdict", list)
    require(len(verdicts) == len(names) and set(verdicts) <= set(VERDICTS), "its judges are wrong")
    keys = ("answers", "reliability", "bias", "agreement")
    columns = {
        key: numbers(record, key, len(names), gaps=key in ("reliability", "bias")) for key in keys
    }
    return Table(judge=np.array(names, object), verdict=np.array(verdicts, object), **columns)


def read_effects(record: Record) -> Table:
    terms = strings(record, "term")
    columns = {
        key: numbers(record, key, len(terms)) for key in ("estimate", "se", "lower", "upper")
    }
    return Table(term=np.array(terms, object), **columns)


def _write_feature(feature: ColumnEncoder, file: Writer) -> Record:
    if isinstance(feature, SparseColumns):
        file.array("sparse/scales", feature.scales)
    return {"name": feature.name, "kind": feature.kind, **feature.state()}


def _read_feature(record: Record, file: Reader) -> ColumnEncoder:
    name, kind = field(record, "name", str), field(record, "kind", str)
    if kind == SparseColumns.kind:
        return SparseColumns.from_state(name, {"scales": file.array("sparse/scales", (None,))})
    require(kind in _ENCODERS, f"the column {name!r} is impossible")
    return _ENCODERS[kind].from_state(name, record)


_KINDS = {
    Columns: "linear",
    FourierFeatures: "smooth",
    Trees: "trees",
    Network: "neural",
    PiecewiseLinear: "bent",
    Clusters: "clusters",
}
_DENSE_ONLY = {"smooth", "bent", "clusters"}


def write_score(score: Score, file: Writer, encoder: Encoder) -> list[str]:
    """A second term of one kind, which labels can add, has a number: "trees-2"."""
    file.array("intercept", score.intercept)
    names, seen = [], Counter[str]()
    for basis, weights in score.terms.items():
        seen[kind := _KINDS[type(basis)]] += 1
        names.append(name := kind if seen[kind] == 1 else f"{kind}-{seen[kind]}")
        if isinstance(basis, FourierFeatures):
            file.array(f"{name}/frequencies", basis.frequencies)
            file.array(f"{name}/phases", basis.phases)
        elif isinstance(basis, Trees):
            file.text(f"{name}/lightgbm", checked_trees(basis.text, encoder.width, basis.width))
        elif isinstance(basis, Network):
            _write_network(basis, file, name)
        elif isinstance(basis, PiecewiseLinear):
            file.array(f"{name}/knots", basis.knots)
            file.array(f"{name}/values", basis.values)
        elif isinstance(basis, Clusters):
            _write_clusters(basis, file, name)
        file.array(f"{name}/weights", weights)
    return names


def read_score(
    names: list[Any], file: Reader, encoder: Encoder, n_outputs: int, with_spread: bool
) -> Score:
    require(
        bool(names) == bool(encoder.features) and len(set(names)) == len(names),
        "its list of terms is wrong",
    )
    kinds = [name.removesuffix("-2") for name in names]
    possible = set(_KINDS.values()) - (_DENSE_ONLY if encoder.is_sparse else set())
    require(set(kinds) <= possible, "its list of terms is wrong")
    require(
        encoder.width <= limits.MODEL_WIDTH, f"it has more than {limits.MODEL_WIDTH:,} features"
    )
    columns = Columns.of(encoder.features)
    terms = {}
    for name, kind in zip(names, kinds, strict=True):
        basis: Basis = columns
        if kind == "smooth":
            frequencies = file.array(f"{name}/frequencies", (columns.width, None), np.float32)
            phases = file.array(f"{name}/phases", frequencies.shape[1:], np.float32)
            basis = FourierFeatures(columns, frequencies, phases)
        elif kind == "trees":
            text = checked_trees(file.text(f"{name}/lightgbm"), encoder.width, n_outputs)
            basis = Trees(text, n_outputs)
        elif kind == "neural":
            basis = _read_network(file, columns, name)
        elif kind == "bent":
            knots = read_rising(file, f"{name}/knots", None)
            basis = PiecewiseLinear(columns, knots, read_rising(file, f"{name}/values", len(knots)))
        elif kind == "clusters":
            basis = _read_clusters(file, columns, name)
        require(basis not in terms, "its list of terms is wrong")
        terms[basis] = file.array(f"{name}/weights", (basis.width, n_outputs + with_spread))
    return Score(file.array("intercept", (n_outputs + with_spread,)), terms)


def _write_clusters(clusters: Clusters, file: Writer, name: str) -> None:
    file.array(f"{name}/axes", clusters.projection.axes)
    file.array(f"{name}/offsets", clusters.projection.offsets)
    file.array(f"{name}/densities", clusters.weights)
    file.array(f"{name}/sizes", clusters.sizes.astype(np.int64))


def _read_clusters(file: Reader, columns: Columns, name: str) -> Clusters:
    axes = file.array(f"{name}/axes", (columns.width, None))
    n_axes, sizes = axes.shape[1], file.array(f"{name}/sizes", (None,), np.int64)
    projection = Projection(columns, axes, file.array(f"{name}/offsets", (n_axes,)))
    weights = file.array(f"{name}/densities", (comb(n_axes + 2, 2), None), np.float32)
    sound = n_axes <= MOST_AXES and sizes.min() > 0 and sum(sizes.tolist()) == weights.shape[1]
    require(sound, "its clusters are impossible")
    return Clusters(projection, weights, sizes)


def _write_network(network: Network, file: Writer, name: str) -> None:
    file.array(f"{name}/inputs", network.inputs.astype(np.int64))
    file.array(f"{name}/widths", np.array([len(biases) for _, biases in network.layers], np.int64))
    for k, (weights, biases) in enumerate(network.layers):
        file.array(f"{name}/{k}/weights", weights)
        file.array(f"{name}/{k}/biases", biases)


def _read_network(file: Reader, columns: Columns, name: str) -> Network:
    inputs, widths = (file.array(f"{name}/{x}", (None,), np.int64) for x in ("inputs", "widths"))
    sound = 0 <= inputs.min() <= inputs.max() < columns.width and len(inputs) <= columns.width
    require(sound and len(widths) <= MOST_LAYERS, "its network is impossible")
    layers = []
    for k, shape in enumerate(pairwise([len(inputs), *widths.tolist()])):
        weights = file.array(f"{name}/{k}/weights", shape, np.float32)
        layers.append((weights, file.array(f"{name}/{k}/biases", shape[1:], np.float32)))
    return Network(columns, inputs, tuple(layers))
