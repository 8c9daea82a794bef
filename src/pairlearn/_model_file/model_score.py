"""How a fitted score is laid out in the model file. docs/files.md describes it."""

from itertools import pairwise
from typing import Any

import numpy as np

from pairlearn._data.encoders.encoder import Encoder
from pairlearn._model_file.archive import Reader, Writer
from pairlearn._model_file.model_parts import read_rising
from pairlearn._model_file.tree_text import checked_trees
from pairlearn._scorers.bases import Columns, FourierFeatures, PiecewiseLinear
from pairlearn._scorers.network import MOST_LAYERS, Network
from pairlearn._scorers.score import Basis, Score
from pairlearn._scorers.trees import Trees
from pairlearn._utils import limits
from pairlearn._utils.records import require

_KINDS = {
    Columns: "linear",
    FourierFeatures: "smooth",
    Trees: "trees",
    Network: "neural",
    PiecewiseLinear: "bent",
}


def write_score(score: Score, file: Writer, encoder: Encoder) -> list[str]:
    file.array("intercept", score.intercept)
    for basis, weights in score.terms.items():
        if isinstance(basis, FourierFeatures):
            file.array("smooth/frequencies", basis.frequencies)
            file.array("smooth/phases", basis.phases)
        elif isinstance(basis, Trees):
            file.text("trees/lightgbm", checked_trees(basis.text, encoder.width, basis.width))
        elif isinstance(basis, Network):
            _write_network(basis, file)
        elif isinstance(basis, PiecewiseLinear):
            file.array("bent/knots", basis.knots)
            file.array("bent/values", basis.values)
        file.array(f"{_KINDS[type(basis)]}/weights", weights)
    return [_KINDS[type(basis)] for basis in score.terms]


def read_score(kinds: list[Any], file: Reader, encoder: Encoder, n_outputs: int) -> Score:
    require(
        bool(kinds) == bool(encoder.features) and len(set(kinds)) == len(kinds),
        "its list of terms is wrong",
    )
    possible = set(_KINDS.values()) - ({"smooth", "bent"} if encoder.is_sparse else set())
    require(set(kinds) <= possible, "its list of terms is wrong")
    require(
        encoder.width <= limits.MODEL_WIDTH, f"it has more than {limits.MODEL_WIDTH:,} features"
    )
    columns = Columns.of(encoder.features)
    terms = {}
    for kind in kinds:
        basis: Basis = columns
        if kind == "smooth":
            frequencies = file.array("smooth/frequencies", (columns.width, None), np.float32)
            phases = file.array("smooth/phases", frequencies.shape[1:], np.float32)
            basis = FourierFeatures(columns, frequencies, phases)
        elif kind == "trees":
            text = checked_trees(file.text("trees/lightgbm"), encoder.width, n_outputs)
            basis = Trees(text, n_outputs)
        elif kind == "neural":
            basis = _read_network(file, columns)
        elif kind == "bent":
            knots = read_rising(file, "bent/knots", None)
            basis = PiecewiseLinear(columns, knots, read_rising(file, "bent/values", len(knots)))
        terms[basis] = file.array(f"{kind}/weights", (basis.width, n_outputs))
    return Score(file.array("intercept", (n_outputs,)), terms)


def _write_network(network: Network, file: Writer) -> None:
    file.array("neural/inputs", network.inputs.astype(np.int64))
    file.array("neural/widths", np.array([len(biases) for _, biases in network.layers], np.int64))
    for k, (weights, biases) in enumerate(network.layers):
        file.array(f"neural/{k}/weights", weights)
        file.array(f"neural/{k}/biases", biases)


def _read_network(file: Reader, columns: Columns) -> Network:
    inputs, widths = (file.array(f"neural/{x}", (None,), np.int64) for x in ("inputs", "widths"))
    sound = 0 <= inputs.min() <= inputs.max() < columns.width and len(inputs) <= columns.width
    require(sound and len(widths) <= MOST_LAYERS, "its network is impossible")
    layers = []
    for k, shape in enumerate(pairwise([len(inputs), *widths.tolist()])):
        weights = file.array(f"neural/{k}/weights", shape, np.float32)
        layers.append((weights, file.array(f"neural/{k}/biases", shape[1:], np.float32)))
    return Network(columns, inputs, tuple(layers))
