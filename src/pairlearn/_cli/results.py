"""Tables of estimates with bounds, as JSON and as a picture."""

import io
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pairlearn._data.tables.table import Table
from pairlearn._report.drawing import drawing
from pairlearn._utils.figures import label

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
    heights = [_INCHES_A_ROW * len(each["lower"]) for each in tables.values()]
    height = min(sum(heights) + _INCHES_A_PANEL * len(heights), _TALLEST)
    with drawing(_WIDTH, height, "estimates") as figure:
        axes = figure.subplots(len(tables), squeeze=False, height_ratios=heights)[:, 0]
        for ax, (title, table) in zip(axes, tables.items(), strict=True):
            if one_scale:
                ax.sharex(axes[0])
            plot(table, ax)
            ax.set_title(label(title, 60), loc="left", fontsize="medium", parse_math=False)
        axes[-1].set_xlabel(axis)
        figure.savefig(file := io.BytesIO(), format=path.suffix[1:].lower(), dpi=200)
    return file.getvalue()
