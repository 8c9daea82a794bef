"""How `pairlearn leaderboard` writes its table."""

from pathlib import Path
from textwrap import fill

from pairlearn import plots
from pairlearn._cli import results
from pairlearn._data.tables.table import Table, aligned

_MOST_PANELS, _MOST_DRAWN = 12, 60


def as_text(rows: Table, elo: bool) -> str:
    """Scores get the digits that matter, which --json and -o don't limit."""
    digits = dict.fromkeys(("score", "lower", "upper"), 0 if elo else 2) | {"win_rate": 3}
    return "\n".join(
        f"{title}\n" * bool(title) + aligned(own, True, digits) + "\n"
        for title, own in _by_group(rows).items()
    )


def remarks(rows: Table) -> str:
    effects = (aligned(each, True) + "\n" for each in rows._below)
    return "\n".join([*effects, fill(" ".join(rows.notes), 88)])


def picture(rows: Table, level: float, elo: bool, path: Path) -> bytes:
    """A panel for each category. A title says so where more would not be legible."""
    panels, groups = {}, _by_group(rows)
    for k, (title, own) in enumerate(list(groups.items())[:_MOST_PANELS]):
        if (n := len(own["name"])) > _MOST_DRAWN:
            title = f"The first {_MOST_DRAWN} of {n:,}" + f" in {title}" * bool(title)
        if len(groups) > _MOST_PANELS:
            title = f"{k + 1} of {len(groups):,}: {title}"
        panels[title] = Table({name: column[:_MOST_DRAWN] for name, column in own.items()})
    axis = f"{'Elo rating' if elo else 'Score in log-odds'}, with {100 * level:g}% bounds"
    return results.panels(panels, plots.leaderboard, axis, path, one_scale=True)


def _by_group(rows: Table) -> dict[str, Table]:
    if "group" not in rows:
        return {"": rows}
    return {
        group: Table({k: v[rows["group"] == group] for k, v in rows.items() if k != "group"})
        for group in dict.fromkeys(rows["group"])
    }
