"""`export`, which writes a fitted estimator as an ONNX file."""

import json
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pairlearn._estimators.base import Estimator
from pairlearn._estimators.result import FitResult
from pairlearn._io.output import check_destinations, write_whole
from pairlearn._score.bases import Columns
from pairlearn._utils.errors import InputError, listing, quote
from pairlearn._utils.extras import require_onnx
from pairlearn._utils.forks import fork_safe
from pairlearn._utils.warnings import warn

if TYPE_CHECKING:
    from onnx import ModelProto

_PREDICTING = "predict", "predict_proba", "predict_interval", "decision_function"


def export(model: Estimator, path: str | PathLike[str]) -> None:
    """Write a fitted estimator as one ONNX file, which predicts without pairlearn.

    The file has an input of shape (rows, 1) for each column that the model uses, under its name.
    Numbers are doubles, with NaN for an empty cell. Categories and dates are strings, with "" for
    one. A column of texts or photos takes what the estimator's `encode` gives. A model that was
    fitted on an array has the one input `X`.

    The outputs are `prediction` and, for a `PairRegressor`, the 90% bounds `lower` and `upper`. A
    classifier has the class's name as `prediction`, and `probabilities` in the order of `classes_`.

    It needs the extra `onnx`. Where onnxruntime is installed, the file is first checked against
    `predict`.

    Parameters
    ----------
    model : estimator
        Any of pairlearn's, once it is fitted.
    path : str or path
        The file to write. It appears whole or not at all.

    Returns
    -------
    None

    Raises
    ------
    InputError
        If a part of the model can't be exported. The message names it.

    Examples
    --------
    >>> import numpy as np
    >>> import onnxruntime
    >>> from pairlearn import Comparisons, PairRegressor, export
    >>> y = np.arange(60.0)
    >>> pairs = Comparisons.simulate(y, 300, random_state=0)
    >>> export(PairRegressor(y, model="linear", random_state=0).fit(y[:, None], pairs), "my.onnx")
    >>> session = onnxruntime.InferenceSession("my.onnx")
    >>> session.run(["prediction"], {"X": np.array([[20.0], [40.0]])})[0].round(-1)
    array([20., 40.])
    """
    check_destinations([Path(path)], [])
    write_whole(Path(path), exported(model).SerializeToString())


def exported(model: Estimator) -> "ModelProto":
    """Return what `export` writes."""
    require_onnx()
    if not isinstance(model, Estimator):
        raise InputError(
            f"export takes a fitted pairlearn estimator, not a {type(model).__name__}. For a "
            "search, export its best_estimator_. A Pipeline's other steps can't be exported."
        )
    kind, public = type(model), model._public_class()
    if not hasattr(model, "summary_"):
        raise InputError(f"This {kind.__name__} is not fitted. Call fit before export.")
    for method in _PREDICTING:
        if getattr(kind, method, None) is not getattr(public, method, None):
            raise InputError(f"{kind.__name__} has a {method} of its own, which can't be exported.")
    encoder = model._result.encoder
    if not encoder.features:
        raise InputError(
            "The model has no features, so it can't be exported: every row would get the same "
            "prediction. The compared items' own estimates are the fit's item_estimates_."
        )
    proto = _built(model._result)
    if encoder.opaque:
        warn(
            "encoded_inputs",
            f"The file does not read texts or photos. For {listing(encoder.opaque)} it takes the "
            "numbers that the estimator's encode(X) gives.",
        )
    return proto


def signature(proto: "ModelProto", most: int = 40) -> str:
    """List a file's inputs and outputs, each with its type and its meaning."""
    from onnx import TensorProto

    lines = []
    for title, entries in (("Inputs", proto.graph.input), ("Outputs", proto.graph.output)):
        lines.append(f"{title}:")
        for entry in entries[:most]:
            tensor = entry.type.tensor_type
            kind = TensorProto.DataType.Name(tensor.elem_type).lower()
            shape = ", ".join(axis.dim_param or str(axis.dim_value) for axis in tensor.shape.dim)
            lines.append(f"  {quote(entry.name)}, {kind} ({shape}): {entry.doc_string}")
        if len(entries) > most:
            lines.append(f"  and {len(entries) - most:,} more")
    return "\n".join(lines)


def can_check() -> bool:
    return find_spec("onnxruntime") is not None


@fork_safe
def _built(result: FitResult[Any]) -> "ModelProto":
    import onnx

    from pairlearn._export import check, graph, inputs, outputs, score

    nodes, groups, output = graph.Graph(), result.groups, result.output
    columns = inputs.Inputs(nodes, result.encoder, groups)
    features = columns.features(complete=result.takes_scores)
    scores = score.scores_of(result.score, features, Columns.of(result.encoder.features))
    metadata = {"estimator": result.estimator}
    if result.has_classes:
        outputs.add_classes(output, scores)
        metadata["classes"] = json.dumps(output.names.tolist(), ensure_ascii=False)
    elif result.is_default:
        group = columns.group() if groups else nodes.constant([[0]], np.int64)
        links = [*(groups.links if groups else ()), output]
        outputs.add_values(links, group, scores, varying_spread=len(result.score.intercept) > 1)
    else:
        outputs.add_uncoupled(output, scores)
    description = f"A {result.estimator} from pairlearn."
    if opaque := result.encoder.opaque:
        metadata["encoded_inputs"] = json.dumps(opaque, ensure_ascii=False)
        description += " Its texts and photos go in as the numbers that its encode(X) gives."
    proto = nodes.model(description, metadata)
    if proto.ByteSize() > onnx.checker.MAXIMUM_PROTOBUF:
        raise InputError("The model can't be exported: it is past ONNX's limit of 2 GB a file.")
    if can_check():
        check.check(proto.SerializeToString(), result, columns)
    return proto
