"""Holding an exported file against `predict`, in onnxruntime.

A model keeps no row, so the rows are made up: near the fitted ones and far from them, with empty
cells and unknown levels. Texts and photos enter as numbers, and so need no pretrained model.
"""

from typing import Any

import numpy as np
import polars as pl

from pairlearn._data.encoders.category import Category
from pairlearn._data.encoders.number import Number, SparseColumns
from pairlearn._data.tables.cells import Column, as_text
from pairlearn._data.tables.source_table import SourceTable, numbered_columns
from pairlearn._estimators.result import FitResult
from pairlearn._export.inputs import MATRIX, Inputs, group_values, kind_of
from pairlearn._export.outputs import COVERAGE
from pairlearn._utils.arrays import Floats, Singles
from pairlearn._utils.errors import InputError
from pairlearn._utils.warnings import collecting
from pairlearn._values.link import GroupLinks

TOLERANCE = 1e-3
"""In standard deviations of the predictions, or in probability."""
_N_ROWS, _MOST_CELLS = 500, 5_000_000
_ROUNDING = 1e-5
"""Scores may differ by so much, which can take a bound to the next entry of its table."""
_YEARS = np.array(["1000", "9999"], "M8[s]").astype(float)


def check(content: bytes, result: FitResult[Any], inputs: Inputs) -> None:
    """Refuse a file whose outputs are not those of the result."""
    import onnxruntime

    with collecting():  # The rows are odd on purpose.
        feeds, scores = _trial(result, inputs, np.random.default_rng(0))
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    exported = dict(zip(names, session.run(None, feeds), strict=True))
    nudge = _ROUNDING * np.eye(1, scores.shape[1]) * (not result.has_classes)
    nearby = [_outputs(result, scores + side * nudge) for side in (0, -1, 1)]
    unit = 1.0 if result.has_classes else _deviation(nearby[0]["prediction"])
    for name in nearby[0]:
        gap = np.min([np.abs(exported[name] - outputs[name]) for outputs in nearby], axis=0).max()
        if not gap <= TOLERANCE * unit:
            raise InputError(
                f"The model can't be exported: in onnxruntime {onnxruntime.__version__} the output "
                f"{name!r} is {gap:.3g} away from pairlearn's own. No file was written."
            )


def _outputs(result: FitResult[Any], scores: Floats) -> dict[str, Floats]:
    if result.has_classes:
        return {"probabilities": result.output.probabilities(scores)}
    outputs = {"prediction": result.values(scores)}
    if result.is_default:
        outputs["lower"], outputs["upper"] = result.interval(scores, COVERAGE).T
    return outputs


def _deviation(values: Floats) -> float:
    """Return the standard deviation, but no less than rounding leaves of a constant."""
    size = np.abs(values).max() or 1.0  # Squares of extreme values overflow.
    return float(size * max((values / size).std(), 1e-9))


def _trial(
    result: FitResult[Any], inputs: Inputs, rng: np.random.Generator
) -> tuple[dict[str, Any], Floats]:
    """Return some rows as the file takes them, and the scores that pairlearn gives them."""
    encoder, n_rows = result.encoder, int(np.clip(_MOST_CELLS // result.encoder.width, 5, _N_ROWS))
    if isinstance(first := encoder.features[0], SparseColumns):
        matrix = first.scales * _scattered(n_rows, encoder.width, rng)
        table = SourceTable(numbered_columns(matrix), n_rows, "X", named=False, matrix=matrix)
        return {MATRIX: matrix}, result.score(encoder.encode(table))
    columns = {name: _column(result, inputs, name, n_rows, rng) for name in inputs.kinds}
    table, feeds = SourceTable(columns, n_rows, "X"), {}
    features = np.empty((n_rows, encoder.width), np.float32)
    for name, span in encoder.spans.items():
        if name in inputs.raw:
            features[:, span] = inputs.raw[name].encode(table)[:, None]
        else:
            features[:, span] = feeds[name] = _scattered(n_rows, span.stop - span.start, rng)
    scores = result.score(features)
    if result.groups:
        scores = np.column_stack([scores, _groups(result.groups, inputs, table)])
    if encoder.named:
        return feeds | {name: _fed(column) for name, column in columns.items()}, scores
    if columns:
        every = [columns.get(name, np.zeros(n_rows)) for name in encoder.names]
        is_text = inputs.matrix_type is object
        feeds[MATRIX] = np.hstack([_fed(as_text(cells) if is_text else cells) for cells in every])
    return feeds, scores


def _column(
    result: FitResult[Any], inputs: Inputs, name: str, n_rows: int, rng: np.random.Generator
) -> Column:
    feature, groups = inputs.raw.get(name), result.groups
    names = groups.names if groups and groups.column == name else ()
    if not isinstance(feature, Number):
        levels = feature.levels if isinstance(feature, Category) else ()
        cells = rng.choice(np.array([*levels, *names, "an unknown level", None], object), n_rows)
        return pl.Series(cells.tolist(), dtype=pl.String)
    largest = np.finfo(float).max
    with np.errstate(over="ignore"):
        values = (feature.centre + feature.spread * rng.standard_t(3, n_rows)).clip(
            -largest, largest
        )
    if not result.takes_scores:
        values[rng.random(n_rows) < 0.05] = np.nan
    if names:
        known = rng.choice(group_values(feature, names), n_rows)
        values = np.where(rng.random(n_rows) < 0.8, known, values)
    return _written(feature, values)


def _written(number: Number, values: Floats) -> Column:
    if kind_of(number) != "date":
        return values
    milliseconds = pl.Series(np.rint(1e3 * values.clip(*_YEARS)), nan_to_null=True).cast(pl.Int64)
    return milliseconds.cast(pl.Datetime("ms")).cast(pl.String)


def _groups(groups: GroupLinks, inputs: Inputs, table: SourceTable) -> Floats:
    """Return the rows' groups. The file knows a group that is a number by its value alone."""
    if isinstance(feature := inputs.raw.get(groups.column), Number):
        written = as_text(_written(feature, group_values(feature, groups.names)))
        cells = table.text(groups.column).replace(dict(zip(written, groups.names, strict=True)))
        table = table.with_columns({groups.column: cells})
    return groups.places(table)


def _scattered(n_rows: int, width: int, rng: np.random.Generator, n_filled: int = 30) -> Singles:
    """Return rows that are mostly 0, as those of words are."""
    filled = rng.random((n_rows, width), np.float32) < n_filled / width
    return np.where(filled, rng.random((n_rows, width), np.float32), np.float32(0))


def _fed(column: Column) -> Any:
    return (column if isinstance(column, np.ndarray) else column.fill_null("").to_numpy())[:, None]
