"""The layouts of a table of answers. Files and `from_frame` share this one reader."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pairlearn._data.ids import Ids
from pairlearn._data.table import Table
from pairlearn._errors import InputError, listing
from pairlearn._types import Floats, Ints

Names: TypeAlias = dict[str, str | None]
"""For each role, such as "winner", the column that the user named for it, if any."""

_WINNERS = {"first": 1.0, "second": 0.0, "tie": 0.5}
_SAME = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_COMPARISON_LAYOUTS = [
    ("first", "second", "winner"),
    ("first", "second", "outcome"),
    ("winner", "loser"),
]
_SIMILARITY_LAYOUTS = [("first", "second", "same")]


@dataclass(frozen=True)
class Reading:
    """A table of answers, as arrays."""

    answers: tuple[Ints, Ints, Floats]
    """The first rows, the second rows and the answers."""
    weight: Floats | None
    judge: NDArray[np.object_] | None
    unused: list[str]
    """The columns that play no part."""


def holds_similarities(table: Table) -> bool:
    """Tell from the columns which question was asked."""
    same, winner = table.find("same"), table.find("winner") or table.find("outcome")
    if same and winner:
        raise InputError(
            f"{table.source} has the columns {listing([winner, same])}, so it could hold "
            "comparisons or similarities. Remove one of the two."
        )
    if not (same or winner):
        raise InputError(
            f"{table.source} has no column 'winner' or 'same'. Its columns are "
            f"{listing(table.columns)}. Name them first,second,winner or winner,loser for "
            "comparisons, and first,second,same for similarities."
        )
    return same is not None


def lone_side(table: Table, ids: Ids) -> str | None:
    """Return "winner" or "loser" if no other column could hold the other item of each pair."""
    roles = [role for role in ("winner", "loser", "first", "second", "same") if table.find(role)]
    if roles not in (["winner"], ["loser"]):
        return None
    own = table.find(roles[0]) or roles[0]
    rest = table.without(filter(None, (own, table.find("weight"), table.find("judge")))).columns
    if rest and (not ids.fill(table, own) or any(ids.fill(table, name) for name in rest)):
        return None
    return roles[0]


def read_side(
    table: Table, ids: Ids, role: str, names: Names
) -> tuple[Ints, Floats | None, list[str]]:
    """Return the rows of the winners or of the losers, their weights, and the unused columns."""
    columns = _columns(table, [(role,)], names)
    unused = table.without(columns[key] for key in (role, "weight") if key in columns)
    return ids.rows(table, columns[role]), _weights(table, columns), list(unused.columns)


def item_ids(table: Table) -> pl.Series:
    """Return each id that the answers name once, in the order in which they first do."""
    columns = _columns(table, _COMPARISON_LAYOUTS + _SIMILARITY_LAYOUTS, {})
    sides = ("winner", "loser") if "loser" in columns else ("first", "second")
    both = pl.concat([table.filled_text(columns[side]).rename("id") for side in sides])
    return both[np.arange(len(both)).reshape(2, -1).T.ravel()].unique(maintain_order=True)


def read_comparisons(table: Table, ids: Ids, names: Names) -> Reading:
    columns = _columns(table, _COMPARISON_LAYOUTS, names)
    if "loser" in columns:
        first, second = _sides(table, ids, columns["winner"], columns["loser"])
        return _reading(table, columns, (first, second, np.ones(table.n_rows)))
    first, second = _sides(table, ids, columns["first"], columns["second"])
    if "outcome" in columns:
        outcome = _shares(table, columns["outcome"], {}, "Write a number from 0 to 1.")
    else:
        outcome = _winners(table, columns)
    return _reading(table, columns, (first, second, outcome))


def read_similarities(table: Table, ids: Ids, names: Names) -> Reading:
    columns = _columns(table, _SIMILARITY_LAYOUTS, names)
    first, second = _sides(table, ids, columns["first"], columns["second"])
    remedy = "Write 1 or 0, yes or no, true or false, or a share from 0 to 1."
    return _reading(table, columns, (first, second, _shares(table, columns["same"], _SAME, remedy)))


def _columns(table: Table, layouts: Sequence[tuple[str, ...]], names: Names) -> dict[str, str]:
    """Return the column for each role of the first layout that the table and the names fit."""
    named = {role: str(name) for role, name in names.items() if name is not None}
    table.require(named.values(), "Correct the keyword that names it.")
    free = table.without(named.values())
    optional = ("weight", "judge")
    possible = [layout for layout in layouts if set(named) <= {*layout, *optional}]
    if not possible:
        raise InputError(f"The keywords {listing(named)} belong to different layouts. Drop one.")
    found = [
        {role: named.get(role) or free.find(role) for role in (*layout, *optional)}
        for layout in possible
    ]
    lacking = [
        [role for role in roles if not roles[role] and role not in optional] for roles in found
    ]
    if all(lacking):
        expected = " or ".join(",".join(layout) for layout in layouts)
        nearest = min(lacking, key=len)
        table.require(nearest, f"It needs the columns {expected}.")
        raise InputError(f"One column is named for two roles: {listing(named.values())}.")
    if not table.n_rows:
        raise InputError(f"{table.source} has no pair. Add a row for each answer.")
    return {role: name for role, name in found[lacking.index([])].items() if name}


def _sides(table: Table, ids: Ids, one: str, other: str) -> tuple[Ints, Ints]:
    first, second = ids.rows(table, one), ids.rows(table, other)
    if (alone := first == second).any():
        remedy = "Correct one of the ids, or remove the row."
        table.fail(alone, other, "the item {} is paired with itself", remedy)
    return first, second


def _winners(table: Table, columns: dict[str, str]) -> Floats:
    name = columns["winner"]
    winner = table.filled_text(name)
    by_word = _look_up(winner, _WINNERS).to_numpy()
    is_side = [(winner == table.text(columns[side])).to_numpy() for side in ("first", "second")]
    by_id = np.select(is_side, [1.0, 0.0], np.nan)
    if (unknown := np.isnan(by_word) & np.isnan(by_id)).any():
        remedy = "Write first, second, tie or one of the row's two ids."
        table.fail(unknown, name, "{} names no winner", remedy)
    if (unclear := np.abs(by_word - by_id) > 0).any():
        problem = "{} is both an id in this row and the word for another answer"
        table.fail(unclear, name, problem, "Rename that item, or use the columns winner,loser.")
    return np.where(np.isnan(by_id), by_word, by_id)


def _shares(table: Table, name: str, words: dict[str, float], remedy: str) -> Floats:
    text = table.filled_text(name)
    shares = text.cast(pl.Float64, strict=False).fill_null(_look_up(text, words)).to_numpy()
    if (bad := ~((shares >= 0) & (shares <= 1))).any():
        table.fail(bad, name, "{} is no answer", remedy)
    return shares


def _look_up(text: pl.Series, words: dict[str, float]) -> pl.Series:
    found = text.str.to_lowercase().replace_strict(words, default=None, return_dtype=pl.Float64)
    return found.cast(pl.Float64)


def _weights(table: Table, columns: dict[str, str]) -> Floats | None:
    if "weight" not in columns:
        return None
    weight = table.filled_numbers(columns["weight"])
    if (negative := weight < 0).any():
        remedy = "A weight counts copies of the answer, so it must be 0 or more."
        table.fail(negative, columns["weight"], "the weight {} is negative", remedy)
    return weight


def _reading(table: Table, columns: dict[str, str], answers: tuple[Ints, Ints, Floats]) -> Reading:
    weight = _weights(table, columns)
    judge = table.text(columns["judge"]).to_numpy() if "judge" in columns else None
    return Reading(answers, weight, judge, list(table.without(columns.values()).columns))
