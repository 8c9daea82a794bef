"""What the commands write: predictions and estimates as tables, as JSON and as pictures."""

import io
import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pairlearn._data.tables.source_table import SourceTable
from pairlearn._data.tables.table import Table
from pairlearn._io.items import AnyItems, LargeItems
from pairlearn._io.sides import sides_to_predict
from pairlearn._layouts.inline import Items
from pairlearn._utils.figures import label
from pairlearn._utils.threads import count_threads, using

if TYPE_CHECKING:
    from pairlearn._estimators.result import FitResult

Columns = dict[str, Any]

_WIDTH, _INCHES_A_ROW, _INCHES_A_PANEL, _TALLEST = 6.5, 0.25, 0.8, 160


def as_json(rows: Table) -> str:
    return json.dumps(rows._rows(), indent=2)


def panels(
    tables: dict[str, Table],
    plot: Callable[..., Any],
    axis: str,
    path: Path,
    one_scale: bool = False,
) -> bytes:
    """Draw each table under its title."""
    from pairlearn._report.page import drawing

    heights = [_INCHES_A_ROW * len(table["lower"]) for table in tables.values()]
    height = min(sum(heights) + _INCHES_A_PANEL * len(heights), _TALLEST)
    with drawing(_WIDTH, height, "estimates") as figure:
        axes = figure.subplots(len(tables), squeeze=False, height_ratios=heights)[:, 0]
        for ax, (title, table) in zip(axes, tables.items(), strict=True):
            if one_scale:
                ax.sharex(axes[0])
            plot(table, ax)
            ax.set_title(label(title, 60), loc="left", fontsize="medium", parse_math=False)
        axes[-1].set_xlabel(axis)
        return picture_bytes(figure, path)


def picture_bytes(figure: Any, path: Path) -> bytes:
    """Save a figure in the format that the path's ending names."""
    figure.savefig(file := io.BytesIO(), format=path.suffix[1:].lower(), dpi=200)
    return file.getvalue()


def predictions(
    result: "FitResult[Any]", items: AnyItems, interval: float | None
) -> Iterator[Columns]:
    """Yield the table that `predict` writes, a part at a time."""
    if isinstance(items, LargeItems):
        yield from items.stream(partial(_by_side, result, interval, None))
    else:
        n_jobs = result.parameters["n_jobs"]
        yield {"id": items.ids.text} | _by_side(result, interval, n_jobs, items.features)


def estimates(result: "FitResult[Any]", fitted: Table, items: AnyItems) -> Iterator[Columns]:
    """Yield a fit's item estimates by id. Of a large table, any rows it lacks are predicted."""
    if isinstance(items, Items):
        columns = {"id": items.ids.text, **fitted}
        # Only their features tell items with no ids apart.
        yield columns | (items.features.without(columns).columns if items.numbered else {})
        return
    start = 0
    for part in predictions(result, items, 0.9):
        n_rows = len(part["id"])
        part = {name.replace("prediction", "estimate"): column for name, column in part.items()}
        part["answers"] = np.zeros(n_rows)
        inside = slice(*np.searchsorted(fitted["row"], [start, start + n_rows]))
        for name in fitted.keys() - {"row"}:
            part[name][fitted["row"][inside] - start] = fitted[name][inside]
        yield part
        start += n_rows


def _by_side(
    result: "FitResult[Any]", interval: float | None, n_jobs: int | None, features: SourceTable
) -> Columns:
    """Predict each row or, where it holds two sides, both: as prediction_a and prediction_b."""
    needed = list(result.encoder.spans) if result.encoder.named else []
    sides = [
        _predict(result, interval, n_jobs, side) for side in sides_to_predict(features, needed)
    ]
    if len(sides) == 1:
        return sides[0]
    return {f"{k}_{mark}": side[k] for mark, side in zip("ab", sides, strict=True) for k in side}


def _predict(
    result: "FitResult[Any]", interval: float | None, n_jobs: int | None, features: SourceTable
) -> Columns:
    with using(count_threads(n_jobs)):
        scores, output = result.scores(features), result.output
    if result.has_classes:
        p = output.probabilities(scores)
        return {"prediction": output.names[p.argmax(axis=1)], "probability": p.max(axis=1)}
    columns = {"prediction": result.values(scores)}
    if interval is not None:
        columns["lower"], columns["upper"] = result.interval(scores, interval).T
    return columns
