"""How a model file holds the way from a row to its score: the encoder, and the score's terms."""

from collections import Counter
from itertools import pairwise
from math import comb
from typing import Any

import numpy as np

from pairlearn._classes.clusters import Clusters
from pairlearn._classes.mixture import MOST_AXES, Projection
from pairlearn._data.encoders.base import ColumnEncoder
from pairlearn._data.encoders.encoder import ENCODERS, Encoder
from pairlearn._data.encoders.number import SparseColumns
from pairlearn._data.encoders.prompts import Relevance
from pairlearn._estimators.model_file.archive import Reader, Writer
from pairlearn._estimators.model_file.tree_text import checked_trees
from pairlearn._score.bases import Basis, Columns, FourierFeatures, PiecewiseLinear, Score, Trees
from pairlearn._score.network import MOST_LAYERS, Network
from pairlearn._utils import limits
from pairlearn._utils.checks import Record, field, require, strings
from pairlearn._values.picks import Picks

_ENCODERS = {encoder.kind: encoder for encoder in ENCODERS}
_KINDS = {
    Columns: "linear",
    FourierFeatures: "smooth",
    Trees: "trees",
    Network: "neural",
    PiecewiseLinear: "bent",
    Clusters: "clusters",
}
"""The stored word for each basis, which also names the folder of its arrays."""
_SPARSE_KINDS = ("linear", "trees", "neural")


def write_encoder(encoder: Encoder, file: Writer) -> Record:
    """Return the manifest's entry on how each column is read."""
    features = []
    for feature in encoder.features:
        if isinstance(feature, SparseColumns):
            file.array("sparse/scales", feature.scales)
        features.append({"name": feature.name, "kind": feature.kind, **feature.state()})
    names = {"names": list(encoder.names), "named": encoder.named, "id_column": encoder.id_column}
    return (
        names | {"features": features} | ({"chats": list(encoder.chats)} if encoder.chats else {})
    )


def read_encoder(record: Record, file: Reader) -> Encoder:
    """Read that entry."""
    names = strings(record, "names") if field(record, "names", list) else ()
    features = tuple(_read_feature(entry, file) for entry in field(record, "features", list))
    used = {feature.name for feature in features}
    replies = {feature.reply for feature in features if isinstance(feature, Relevance)}
    require(bool(used) == bool(names) and replies <= used <= set(names), "its columns disagree")
    if any(isinstance(feature, SparseColumns) for feature in features):
        require([feature.width for feature in features] == [len(names)], "its columns disagree")
    id_column = None if record.get("id_column") is None else field(record, "id_column", str)
    chats = strings(record, "chats") if "chats" in record else ()
    encoder = Encoder(features, names, field(record, "named", bool), id_column, chats)
    too_wide = f"it has more than {limits.MODEL_WIDTH:,} features"
    require(encoder.width <= limits.MODEL_WIDTH, too_wide)
    return encoder


def write_score(score: Score, file: Writer, encoder: Encoder) -> list[str]:
    """Write each term to a folder, and return the folders' names.

    A second term of one kind, which labels can add, has a number: "trees-2".
    """
    file.array("intercept", score.intercept)
    folders, n_seen = [], Counter[str]()
    for basis, weights in score.terms.items():
        kind = _KINDS[type(basis)]
        n_seen[kind] += 1
        folder = kind if n_seen[kind] == 1 else f"{kind}-{n_seen[kind]}"
        _write_basis(basis, file, folder, encoder.width)
        file.array(f"{folder}/weights", weights)
        folders.append(folder)
    return folders


def read_score(
    folders: list[Any], file: Reader, encoder: Encoder, n_outputs: int, varying_spread: bool
) -> Score:
    """Read the terms. A varying spread is one more output, which has no trees of its own."""
    wrong = "its list of terms is wrong"
    require(bool(folders) == bool(encoder.features) and len(set(folders)) == len(folders), wrong)
    width, columns, terms = n_outputs + varying_spread, Columns.of(encoder.features), {}
    for folder in folders:
        kind = folder.removesuffix("-2")
        require(kind in (_SPARSE_KINDS if encoder.is_sparse else _KINDS.values()), wrong)
        basis: Basis
        if kind == "trees":
            text = checked_trees(file.text(f"{folder}/lightgbm"), encoder.width, n_outputs)
            basis = Trees(text, n_outputs)
        else:
            basis = _read_basis(kind, file, folder, columns)
        require(basis not in terms, wrong)
        terms[basis] = file.array(f"{folder}/weights", (basis.width, width))
    return Score(file.array("intercept", (width,)), terms)


def write_picks(picks: Picks, file: Writer, bases: dict[str, Basis]) -> Record:
    """Write the judges' score as further weights, in the folder of each of the model's bases."""
    for folder, basis in bases.items():
        file.array(f"{folder}/judged", picks.score.terms.get(basis, np.zeros((basis.width, 1))))
    return {"lapse": picks.lapse, "across_groups": picks.across_groups}


def read_picks(record: Record, file: Reader, bases: dict[str, Basis]) -> Picks:
    """Read that. Only differences of the score count, so it needs no intercept."""
    terms = {
        basis: file.array(f"{folder}/judged", (basis.width, 1)) for folder, basis in bases.items()
    }
    lapse = field(record, "lapse", float)
    require(0 <= lapse <= 1, "its judges' lapses are impossible")
    return Picks(Score(np.zeros(1), terms), lapse, field(record, "across_groups", bool))


def _read_feature(record: Record, file: Reader) -> ColumnEncoder:
    name, kind = field(record, "name", str), field(record, "kind", str)
    if kind == SparseColumns.kind:
        return SparseColumns.from_state(name, {"scales": file.array("sparse/scales", (None,))})
    require(kind in _ENCODERS, f"the column {name!r} is impossible")
    return _ENCODERS[kind].from_state(name, record)


def _write_basis(basis: Basis, file: Writer, folder: str, n_features: int) -> None:
    if isinstance(basis, FourierFeatures):
        file.arrays(folder, frequencies=basis.frequencies, phases=basis.phases)
    elif isinstance(basis, Trees):
        file.text(f"{folder}/lightgbm", checked_trees(basis.text, n_features, basis.width))
    elif isinstance(basis, PiecewiseLinear):
        file.arrays(folder, knots=basis.knots, values=basis.values)
    elif isinstance(basis, Network):
        widths = np.array([len(biases) for _, biases in basis.layers], np.int64)
        file.arrays(folder, inputs=basis.inputs.astype(np.int64), widths=widths)
        for k, (weights, biases) in enumerate(basis.layers):
            file.arrays(f"{folder}/{k}", weights=weights, biases=biases)
    elif isinstance(basis, Clusters):
        file.arrays(folder, axes=basis.projection.axes, offsets=basis.projection.offsets)
        file.arrays(folder, densities=basis.weights, sizes=basis.sizes.astype(np.int64))


def _read_basis(kind: str, file: Reader, folder: str, columns: Columns) -> Basis:
    """Read a basis that is a function of the linear model's columns."""
    if kind == "smooth":
        frequencies = file.array(f"{folder}/frequencies", (columns.width, None), np.float32)
        phases = file.array(f"{folder}/phases", frequencies.shape[1:], np.float32)
        return FourierFeatures(columns, frequencies, phases)
    if kind == "bent":
        knots = file.rising(f"{folder}/knots")
        return PiecewiseLinear(columns, knots, file.rising(f"{folder}/values", len(knots)))
    if kind == "neural":
        return _read_network(file, folder, columns)
    if kind == "clusters":
        return _read_clusters(file, folder, columns)
    return columns


def _read_network(file: Reader, folder: str, columns: Columns) -> Network:
    inputs = file.array(f"{folder}/inputs", (None,), np.int64)
    widths = file.array(f"{folder}/widths", (None,), np.int64)
    sound = 0 <= inputs.min() <= inputs.max() < columns.width and len(inputs) <= columns.width
    require(sound and len(widths) <= MOST_LAYERS, "its network is impossible")
    layers = []
    for k, shape in enumerate(pairwise([len(inputs), *widths.tolist()])):
        weights = file.array(f"{folder}/{k}/weights", shape, np.float32)
        layers.append((weights, file.array(f"{folder}/{k}/biases", shape[1:], np.float32)))
    return Network(columns, inputs, tuple(layers))


def _read_clusters(file: Reader, folder: str, columns: Columns) -> Clusters:
    axes = file.array(f"{folder}/axes", (columns.width, None))
    n_axes, sizes = axes.shape[1], file.array(f"{folder}/sizes", (None,), np.int64)
    projection = Projection(columns, axes, file.array(f"{folder}/offsets", (n_axes,)))
    weights = file.array(f"{folder}/densities", (comb(n_axes + 2, 2), None), np.float32)
    sound = n_axes <= MOST_AXES and sizes.min() > 0 and sum(sizes.tolist()) == weights.shape[1]
    require(sound, "its clusters are impossible")
    return Clusters(projection, weights, sizes)
