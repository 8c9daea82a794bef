"""The judges who are invited by name, and the items that each must not see."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple
from unicodedata import category, normalize

import numpy as np
import polars as pl

from pairlearn._data.answers.pair_counts import find_components
from pairlearn._data.tables.frames import as_column_table, as_table
from pairlearn._data.tables.ids import loosely
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._io.formats.grid import INDEX
from pairlearn._io.formats.study_database import PERSON, Study, new_token
from pairlearn._study.items import ShownItems
from pairlearn._utils import limits
from pairlearn._utils.errors import InputError, count, listing, quote
from pairlearn._utils.forks import fork_safe
from pairlearn._utils.warnings import Private


class Invitation(NamedTuple):
    """One judge of a roster."""

    name: str
    cells: dict[str, str | None]
    """The roster's other columns."""
    barred: frozenset[int]
    """The rows of the items that they must not see."""


@dataclass(frozen=True)
class Roster:
    """The invited judges, by the token of each one's own link."""

    by_token: dict[str, Invitation]

    @classmethod
    def enrol(cls, study: Study, invited: list[Invitation]) -> "Roster":
        """Give each judge the link that they had, or a new one. Call it in a transaction.

        Someone who began by the open link keeps their answers, but not that page, to which their
        name led anyone.
        """
        tokens = study.roster()
        people = {name: number for number, name, _ in study.people()}
        others = {judge.name for judge in study.judges().values() if judge.kind != PERSON}
        if taken := [judge.name for judge in invited if judge.name in others]:
            raise InputError(f"In {study.source}, {quote(taken[0])} is no person. Rename one.")
        by_token, tokens, people = {}, _in_any_case(tokens), _in_any_case(people)
        for judge in invited:
            token = tokens.get(judge.name) or tokens.get(judge.name.casefold()) or new_token()
            study.keep_on_roster(judge.name, token, judge.cells)
            if number := people.get(judge.name) or people.get(judge.name.casefold()):
                study.keep_token(number, token)
            by_token[token] = judge
        return cls(by_token)

    def links(self, judges_url: str) -> dict[str, str]:
        """Return each judge's link, by name."""
        return {judge.name: judges_url + token for token, judge in self.by_token.items()}

    def table(self, judges_url: str) -> dict[str, list[str | None]]:
        """Return a table of `name`, `link` and the roster's other columns, as for a mail merge."""
        judges, links = self.by_token.values(), self.links(judges_url)
        others = [name for name in next(iter(judges)).cells if name.casefold() != "link"]
        return {
            "name": list(links),
            "link": list(links.values()),
            **{name: [judge.cells[name] for judge in judges] for name in others},
        }


def _in_any_case(by_name: Mapping[str, Any]) -> dict[str, Any]:
    return {name.casefold(): value for name, value in by_name.items()} | dict(by_name)


def fits_as_name(name: str) -> bool:
    return 0 < len(name) <= limits.JUDGE_NAME


def plain_name(typed: str) -> str:
    """Return a judge's name in the one form that is stored, or "" if nothing of it would show."""
    name = " ".join(normalize("NFC", typed).split())
    kinds = set(map(category, name))
    return "" if "Cc" in kinds or kinds <= {"Cf", "Zs"} else name


@fork_safe
def invitations(roster: Any, avoid: str | None, items: ShownItems) -> list[Invitation]:
    """Read a table of judges, or a list of their names."""
    is_list = isinstance(roster, list | tuple) or len(getattr(roster, "shape", ())) == 1
    table = as_column_table(roster, "name") if is_list else as_table(roster, "roster")
    column = table.column("name", "Put each judge's name in a column of that name.")
    if not 0 < table.n_rows <= limits.ROSTER:
        raise InputError(
            f"{table.source} has {count(table.n_rows, 'judge')}. Give 1 to {limits.ROSTER:,}."
        )
    names = _names(table, column)
    barred = [frozenset[int]()] * len(names) if avoid is None else _barred(table, avoid, items)
    others = {name: table.text(name) for name in table.without([column, INDEX]).columns}
    return [
        Invitation(name, {column: cells[row] for column, cells in others.items()}, barred[row])
        for row, name in enumerate(names)
    ]


def _names(table: SourceTable, column: str) -> list[str]:
    names = list(map(plain_name, table.filled_text(column)))
    if (unfit := np.array([not fits_as_name(name) for name in names])).any():
        remedy = f"Give 1 to {limits.JUDGE_NAME} characters, and no control character."
        table.fail(unfit, column, "{} will not do as a name", remedy)
    if (again := ~pl.Series(list(map(str.casefold, names))).is_first_distinct()).any():
        remedy = "Give each judge one row, with any values to avoid in one cell, as in 7a; 7b."
        table.fail(again.to_numpy(), column, "the name {} has a row already", remedy)
    return names


def _barred(table: SourceTable, avoid: str, items: ShownItems) -> list[frozenset[int]]:
    """Return the rows that share a value with each judge. A cell may list several values."""
    remedy = "The column to avoid must be in both the roster and the items."
    column, of_items = table.column(avoid, remedy), items.whole.column(avoid, remedy)
    rows = defaultdict(list)
    for row, values in enumerate(item_values := _values(items.whole.text(of_items))):
        for value in values:
            rows[value].append(row)
    items.whole.warn_of_rows(
        np.array([not values for values in item_values]),
        of_items,
        "nobodys_item",
        "{where} is empty, so any judge may see that item. That is so in {rows}.",
    )
    wanted = _values(table.text(column))
    known = [frozenset(values & rows.keys()) for values in wanted]
    if not any(known):
        raise InputError(
            f"{table.place(None, column)}: no judge has a value that an item has, so nothing would "
            f"be avoided. The items have {listing(rows)}."
        )
    table.warn_of_rows(
        np.array([bool(values - rows.keys()) for values in wanted]),
        column,
        "avoids_nothing",
        "{where}: no item has a value in {cell}. If that is a slip, the judge will see work that "
        "they should not. That is so in {rows}.",
    )

    @cache
    def rows_with(values: frozenset[str]) -> frozenset[int]:
        return frozenset(row for value in values for row in rows[value])

    _warn_of_gaps(set(map(rows_with, known)), items, table)
    return list(map(rows_with, known))


def _values(cells: pl.Series) -> list[set[str]]:
    """Split each cell, and undo what typing or a spreadsheet may do to a value: 7A is 7a."""
    parts = [re.split("[;,]", cell or "") for cell in cells]
    plain = pl.Series([" ".join(part.split()).casefold() for own in parts for part in own])
    values = iter(loosely(plain))
    return [{next(values) for _ in own} - {""} for own in parts]


def _warn_of_gaps(barred: set[frozenset[int]], items: ShownItems, table: SourceTable) -> None:
    """Warn if the pairs that the judges may see can't connect all items."""
    n_items = len(items.ids)
    component = np.arange(n_items)
    for rows in sorted(barred, key=len):
        seen = np.delete(component, list(rows))
        component = find_components(seen[:-1], seen[1:], n_items)[component]
        if not np.ptp(component):
            return
    apart = np.flatnonzero(component != np.bincount(component).argmax())
    table.warn(
        "avoided_by_all",
        "{where}: no judge may compare {n_apart}, such as {example}, with the rest, so they can't "
        "be put on one scale. Add a judge who may see both.",
        n_apart=count(len(apart), "item"),
        example=Private.cell(items.ids[apart[0]]),
    )
