"""A leaderboard's anchors, whose marks or grades are known, and its scale of grades."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from pairlearn._data.answers.labels import spellings
from pairlearn._data.tables.cells import from_objects, spell
from pairlearn._data.tables.frames import as_table
from pairlearn._data.tables.ids import Ids
from pairlearn._data.tables.notation import Dialect, read_numbers
from pairlearn._data.tables.source_table import SourceTable, tokens
from pairlearn._io.files import Inputs
from pairlearn._io.formats.grid import INDEX
from pairlearn._io.items import option, warn_if_unused, without_repeats
from pairlearn._io.readers import as_path
from pairlearn._utils import limits
from pairlearn._utils.arrays import Floats
from pairlearn._utils.errors import InputError, count, listing, quote

_NAMES = ("name", "id", "item", "anchor", "script", "candidate")
_MARKS = ("mark", "marks", "score", "points", "value", "label")
_GRADES = ("grade", "grades", "level", "band", "class")
_LOWEST = ("lowest", "min", "minimum", "boundary", "threshold", "from", "lower", *_MARKS)


@dataclass(frozen=True)
class Anchors:
    """What the user knows of some items, and the grades."""

    table: SourceTable
    id_column: str
    known: Floats
    """For each row: its mark, or its grade's place among the `grades`."""
    are_marks: bool
    grades: Sequence[str]
    """From worst to best. There may be none."""
    boundaries: Sequence[float]
    """With marks: the lowest mark of each grade but the worst."""
    values: Mapping[str, float] = field(default_factory=dict)
    """The same as `known`, by each item's name in the answers."""

    @property
    def noun(self) -> str:
        return "mark" if self.are_marks else "grade"

    def spell(self, value: float) -> str:
        return f"{value:.10g}" if self.are_marks else self.grades[int(value)]

    def among(self, names: list[str]) -> "Anchors":
        """Find each anchor among the items that the answers name."""
        ids = Ids(_table("the table of answers", name=names), "name")
        if self.id_column in names and self.id_column.casefold() not in _NAMES:
            raise _no_header(self.table, f"name,{self.noun}")
        rows = ids.rows(self.table, self.id_column)
        if (twice := np.bincount(rows)[rows] > 1).any():
            self.table.fail(twice, self.id_column, "the item {} has two rows", "Keep one.")
        return replace(self, values={names[k]: x for k, x in zip(rows, self.known, strict=True)})

    def on_reversal(self) -> str:
        remedy = (
            "If a lower mark is the better one, list the marks as grades, from worst to best."
            if self.are_marks
            else f"The grades must run from worst to best, and are {listing(self.grades)}."
        )
        return (
            f"{self.table.source}: the anchors with the higher {self.noun}s are those that lose. "
            f"{remedy} If the answers name the worse item, give "
            f"{option(self.table, '--reverse', 'reverse=True')}."
        )


def read_anchors(files: Inputs, anchors: Any, grades: Any) -> Anchors | None:
    """Read both arguments, each a path, a frame, a dict or a series. `grades` may be a list."""
    if anchors is None:
        if grades is not None:
            raise InputError(
                "Grades need anchors (--anchors): a few items whose marks or grades are known. The "
                "answers alone give only an order."
            )
        return None
    table = _as_table(files, anchors, "anchors", ("name", "mark"))
    names, lowest = list[str](), None
    if grades is not None:
        names, lowest = _grades_in(_as_table(files, grades, "grades", ("grade", "lowest")))
    id_column, column = _columns(table, wants_marks=grades is None or lowest is not None)
    table = without_repeats(table, id_column)
    warn_if_unused(table, list(table.without([id_column, column, INDEX]).columns))
    has_numbers = np.isfinite(read_numbers(table.decoded(column).columns[column]).values).any()
    are_marks = bool(has_numbers) and (grades is None or lowest is not None)
    if are_marks and names and _named(table, _GRADES) == column:  # Such as the grades 1 to 9
        are_marks = not set(table.text(column).drop_nulls()) <= set(names)
    table = files.filled(table, column, are_marks)
    known = table.filled_numbers(column) if are_marks else _places(table, column, names)
    if not np.ptp(known):
        raise InputError(
            f"{table.source} needs two anchors or more that differ, to set a scale. About 20 are "
            "best, from the weakest work to the best."
        )
    if are_marks and lowest is not None:
        names, lowest = _with_floor(names, lowest, known)
    found = Anchors(table, id_column, known, are_marks, names, [] if lowest is None else lowest)
    if isinstance(anchors, str | PathLike):
        files.tell("Anchors", table, f"{count(len(known), found.noun)} in {quote(column)}.")
    return found


def _table(source: str, **columns: list[Any]) -> SourceTable:
    cells = {name: from_objects(values, source) for name, values in columns.items()}
    return SourceTable(
        cells, len(next(iter(columns.values()))), source, dialect=Dialect(decimal=".")
    )


def _as_table(files: Inputs, given: Any, role: str, headings: tuple[str, str]) -> SourceTable:
    if nw.dependencies.is_pandas_dataframe(given) and given.shape[1] == 1:
        given = given.iloc[:, 0]  # Its index may hold the names.
    if isinstance(given, str | PathLike):
        table = files.table(as_path(given), role, [*headings, "id", "grade"])
    elif isinstance(nw.from_native(given, pass_through=True), nw.DataFrame | nw.LazyFrame):
        table = as_table(given, role)
    elif hasattr(given, "items") and not (role == "grades" and _is_plain_series(given)):
        entries = [(key, None if spell(value) == "-inf" else value) for key, value in given.items()]
        table = _table(
            role, **{name: [entry[k] for entry in entries] for k, name in enumerate(headings)}
        )
    elif role == "grades" and hasattr(given, "__iter__") and not isinstance(given, set | frozenset):
        table = _table(role, grade=list(given))
    else:
        raise InputError(
            f"{role} is a {type(given).__name__}. Give a path, a data frame, or a dict of each "
            f"{headings[0]} and its {'mark or grade' if role == 'anchors' else 'lowest mark'}."
        )
    if not table.n_rows:
        raise InputError(f"{table.source} has no {role}. Add a row for each.")
    return table


def _is_plain_series(given: Any) -> bool:
    """Return whether it is a pandas series that only numbers its rows."""
    return hasattr(given, "index") and list(given.index) == list(range(len(given)))


def _named(table: SourceTable, words: Sequence[str]) -> str | None:
    """Return the column whose name has the earliest of these words that only one has."""
    for word in words:
        if len(found := [name for name in table.columns if word in tokens(name)]) == 1:
            return found[0]
    return None


def _columns(table: SourceTable, wants_marks: bool) -> tuple[str, str]:
    """Return the column of the items, and that of their marks or grades."""
    if len(table.columns) > 2:
        table = table.without([INDEX])
    column = _named(table, (*_MARKS, *_GRADES) if wants_marks else (*_GRADES, *_MARKS))
    if column is None and len(table.columns) == 2:
        column = list(table.without([_named(table, _NAMES) or ""]).columns)[-1]
    if column is None or len(table.columns) < 2:
        raise InputError(
            f"{table.source} has the columns {listing(table.columns)}. Give the items in a column "
            "called name, and beside it a column called mark or grade."
        )
    rest = table.without([column])
    return _named(rest, ("id", *_NAMES)) or next(iter(rest.columns)), column


def _no_header(table: SourceTable, header: str) -> InputError:
    return InputError(
        f"{table.source} begins with {listing(table.columns)}, which is no heading that is known. "
        f"Put a first row of {header} above it, or in its place."
    )


def _grades_in(table: SourceTable) -> tuple[list[str], list[float] | None]:
    """Return the grades from worst to best, and their lowest marks if the table has them."""
    if len(table.columns) > 1 and _named(table.without([INDEX]), _GRADES):
        table = table.without([INDEX])
    of_marks = _named(table, _LOWEST) if len(table.columns) > 1 else None
    column = _named(table.without([of_marks or ""]), (*_GRADES, "name", "label"))
    if column is None and of_marks is None:
        raise _no_header(table, "grade,lowest" if len(table.columns) > 1 else "grade")
    column = column or next(name for name in table.columns if name != of_marks)
    if of_marks is None and len(table.columns) == 2:
        (other,) = table.without([column]).columns
        of_marks = None if read_numbers(table.columns[other]).words.all() else other
    warn_if_unused(table, list(table.without([column, of_marks or ""]).columns))
    table = without_repeats(table, column)
    names = table.filled_text(column)
    if (twice := names.is_duplicated().to_numpy()).any():
        table.fail(twice, column, "the grade {} is given twice", "Give each grade one row.")
    if len(names) > limits.GRADES:
        raise InputError(
            f"{table.source} has {len(names):,} grades, past the limit of {limits.GRADES}."
        )
    if of_marks is None:
        return names.to_list(), None
    lowest = np.nan_to_num(table.numbers(of_marks), nan=-np.inf)
    in_order = (lowest[1:] > lowest[:-1]).all() or (lowest[1:] < lowest[:-1]).all()
    if (empty := np.isinf(lowest)).any() and not in_order:
        remedy = "Fill it in. Only the worst may have none, if the grades are listed in order."
        table.fail(empty, column, "the grade {} has no lowest mark", remedy)
    if (shared := (lowest[:, None] == lowest).sum(axis=1) > 1).any():
        problem = "the grade {} has the same lowest mark as another"
        table.fail(shared, column, problem, "Give each its own.")
    return [names[int(k)] for k in np.argsort(lowest)], np.sort(lowest).tolist()


def _with_floor(
    names: list[str], lowest: list[float], marks: Floats
) -> tuple[list[str], list[float]]:
    """Return grades for all marks, and the boundaries between them."""
    if lowest[0] == -np.inf or lowest[0] == 0 <= marks.min():
        return names, lowest[1:]
    return [f"below {names[0]}", *names], lowest


def _places(table: SourceTable, column: str, grades: list[str]) -> Floats:
    """Return the place of each anchor's grade, which may differ in its case or its spaces."""
    cells = table.filled_text(column).to_list()
    if not grades:
        raise InputError(
            f"{table.place(None, column)}: {listing(dict.fromkeys(cells), 4)} are no marks. If "
            "they are grades, give all the grades from worst to best, as "
            f"{option(table, '--grades FILE with a column grade', 'a list in grades=')}."
        )
    usual = spellings([*grades, *cells])
    cells = [cell if cell in grades else usual[cell] for cell in cells]
    if (unknown := ~np.isin(cells, grades)).any():
        problem = f"{{}} is none of the grades {listing(grades, 20)}"
        remedy = "Correct it, or add it. If the anchors are marks, give each grade's lowest mark."
        table.fail(unknown, column, problem, remedy)
    return np.array([grades.index(cell) for cell in cells], float)
