"""What the report on a leaderboard shows, and what it advises. See `leaderboard.html`."""

from typing import Any

import numpy as np

from pairlearn._data.tables.contacts import aliased
from pairlearn._data.tables.table import Table, title_of
from pairlearn._judges.verdicts import FAULTS
from pairlearn._leaderboard.marking import BORDERLINE, mark_decimals
from pairlearn._leaderboard.reliability import GOALS
from pairlearn._report.model_page import MOST_JUDGES
from pairlearn._utils.errors import InputError, count, quote

_WORDS = (
    (GOALS[1], "good", "highly reliable"),
    (GOALS[0], "good", "reliable"),
    (0.7, "fair", "fairly reliable"),
    (0.5, "weak", "only a rough guide"),
    (0.0, "poor", "not reliable"),
)
"""The least reliability for each colour and phrase."""
_MOST_DRAWN = 30


def leaderboard_facts(table: Table) -> dict[str, Any]:
    """Return the template's variables."""
    if not (table.summary and table.judges):
        raise InputError(
            "report takes a fitted pairlearn model or the Table that leaderboard returned, and "
            "this is another Table."
        )
    names = table.judges["judge"].tolist()
    aliases = {name: new for name, new in zip(names, aliased(names), strict=True) if name != new}
    facts, summary, notes = table._facts, table.summary, _notes(table, aliases)
    _, grade, phrase = next(row for row in _WORDS if round(summary["reliability"], 2) >= row[0])
    subject = f"The order of these {count(summary['n_items'], 'item')} is"
    if len(facts["summaries"]) > 1:
        subject = f"The least sure of these {len(facts['summaries']):,} orders is"
    parts = table._parts("question", "group", "segment")
    judges = _judges(table.judges, aliases)
    return {
        "summary": summary,
        "summaries": facts["summaries"],
        "title_of": title_of,
        "grade": grade,
        "headline": f"{subject} {phrase}",
        "level": facts["level"],
        "notes": notes,
        "steps": _steps(notes, judges),
        "columns": set(table),
        "orders": {title: _order(part, table) for title, part in parts.items()},
        "unit": "Mark" if "mark" in table else "Elo rating" if facts["elo"] else "Score",
        "borderline": BORDERLINE,
        "judges": judges,
        "cheap_judges": _titled_rows(table.cheap_judges, "judge", aliases),
        "segments": table.segments._rows() if table.segments and "segment" in table else [],
        "draws_segments": "segment" in table
        and summary["n_items"] <= _MOST_DRAWN
        and not ({"group", "question"} & set(table)),
        "controls": _titled_rows(table.effects, "term", {}),
    }


def _notes(table: Table, aliases: dict[str, str]) -> dict[str, list[str]]:
    """Return the notes by their kinds, with an alias for any judge who is named by a contact."""
    placed = "warning reliability more_answers mean_mark few_anchors grades_lacking borderline"
    placed += " unusual_items judges unusual_judges other"
    notes: dict[str, list[str]] = {kind: [] for kind in placed.split()}
    for note in table.notes:
        text = note
        for name, alias in aliases.items():
            text = text.replace(quote(name), quote(alias))
        notes.get(table._facts["kinds"].get(note), notes["other"]).append(text)
    return notes


def _titled_rows(table: Table | None, name: str, aliases: dict[str, str]) -> list[dict[str, Any]]:
    """Return the rows, each with its part's title before the cell of the column `name`."""
    rows = table._rows() if table else []
    for row in rows:
        row[name] = ": ".join(filter(None, [title_of(row), aliases.get(row[name], row[name])]))
    return rows


def _order(part: Table, whole: Table) -> dict[str, Any]:
    """Return one table's rows as they are shown, and how many items have each grade."""
    names, digits = ("score", "lower", "upper"), 0 if whole._facts["elo"] else 2
    if "mark" in part:
        names, digits = ("mark", "mark_lower", "mark_upper"), mark_decimals(whole)
    figures = np.array([part[name] for name in names])
    ends = np.append(figures[np.isfinite(figures)], [] if np.isfinite(figures).any() else [0])
    places = (figures - ends.min()) / (np.ptp(ends) or 1)
    rows = part._rows()
    for row, values, bar in zip(rows, figures.T, places.T, strict=True):
        row["shown"] = [f"{x:z,.{digits}f}" for x in values] if np.isfinite(values[0]) else None
        known = row.get("anchor")
        row |= {"bar": bar, "known": f"{known:.10g}" if isinstance(known, float) else known}
        row["is_borderline"] = not row["known"] and (row.get("grade_probability") or 1) < BORDERLINE
    graded = [row for row in rows if not row["known"]]
    grades, lowest = whole._facts["grades"], [None, *whole._facts["boundaries"]]
    tallies = [
        {
            "grade": grade,
            "lowest": lowest[k] if k < len(lowest) else None,
            "n": len(own := [row for row in graded if row["grade"] == grade]),
            "n_borderline": sum(row["is_borderline"] for row in own),
        }
        for k, grade in enumerate(grades)
    ]
    unsure = sorted(
        (row for row in rows if row["is_borderline"]), key=lambda row: row["grade_probability"]
    )
    chances = [row["grade_probability"] for row in graded if row.get("grade")]
    return {
        "rows": rows,
        "grades": tallies[::-1],
        "borderline": unsure,
        "right": np.mean(chances) if chances else None,
    }


def _judges(judges: Table, aliases: dict[str, str]) -> dict[str, Any]:
    """List those with a fault first, and then those who surprise the table most."""
    is_faulty = np.isin(judges["verdict"], FAULTS)
    order = np.lexsort((-judges["infit"], judges["verdict"] == "unsure", ~is_faulty))
    rows = _titled_rows(judges._where(order[:MOST_JUDGES]), "judge", aliases)
    return {"n_rows": len(order), "any_faulty": is_faulty.any(), "rows": rows}


def _steps(notes: dict[str, list[str]], judges: dict[str, Any]) -> list[str]:
    """Return what to do next, the most pressing first."""
    steps = ["Deal with the warnings below."] * bool(notes["warning"])
    steps += notes["few_anchors"] + notes["grades_lacking"]
    steps += [f"Collect more answers. {text}" for text in notes["more_answers"]]
    if judges["any_faulty"] or notes["unusual_judges"]:
        steps.append("Ask the judges who are named below how they read the question.")
    if notes["borderline"]:
        steps.append(
            "Moderate the borderline items, or compare them more, before you give out grades."
        )
    steps += notes["unusual_items"]
    return steps or [
        "Nothing is needed. Read two items as level where their bounds mostly overlap."
    ]
