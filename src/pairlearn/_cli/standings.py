"""How `pairlearn leaderboard` writes its table."""

from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np

from pairlearn import plots
from pairlearn._cli import results
from pairlearn._data.tables.table import Table, aligned

_MOST_PANELS, _MOST_DRAWN = 12, 60


def as_text(rows: Table, elo: bool) -> str:
    """Scores get the digits that matter, which --json and -o don't limit."""
    digits = dict.fromkeys(("score", "se", "lower", "upper"), 0 if elo else 2) | {"win_rate": 3}
    parts = []
    for group, table in _split(rows, "group").items():
        for segment, own in _split(table, "segment").items():
            title = ", ".join(filter(None, [group, segment and f"Segment {segment}"]))
            parts.append(f"{title}\n" * bool(title) + aligned(own, True, digits) + "\n")
    return "\n".join(parts)


def remarks(rows: Table) -> str:
    tables = (aligned(each, True, {"share": 2}) + "\n" for each in rows._below)
    notes = (fill(each, 88, break_on_hyphens=False) for each in rows.notes)
    return "\n".join([*tables, *notes])


def picture(rows: Table, level: float, elo: bool, path: Path) -> bytes:
    """A panel for each category. A title says so where more would not be legible."""
    panels, groups = {}, _split(rows, "group")
    for k, (title, own) in enumerate(list(groups.items())[:_MOST_PANELS]):
        if (n := len(names := list(dict.fromkeys(own["name"])))) > _MOST_DRAWN:
            title = f"The first {_MOST_DRAWN} of {n:,}" + f" in {title}" * bool(title)
        if len(groups) > _MOST_PANELS:
            title = f"{k + 1} of {len(groups):,}: {title}"
        drawn = np.isin(own["name"], names[:_MOST_DRAWN])
        panels[title] = Table({name: column[drawn] for name, column in own.items()})
    axis = f"{'Elo rating' if elo else 'Score in log-odds'}, with {100 * level:g}% bounds"
    return results.panels(panels, plots.leaderboard, axis, path, one_scale=True)


def _split(rows: Table, by: str) -> dict[Any, Table]:
    if by not in rows:
        return {"": rows}
    return {
        key: Table({k: v[rows[by] == key] for k, v in rows.items() if k != by})
        for key in dict.fromkeys(rows[by])
    }
