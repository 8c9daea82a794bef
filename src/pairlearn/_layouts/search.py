"""What the user says about a table of answers, and the search for the rest."""

import csv
import io
import shlex
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pairlearn._data.tables.cells import spell
from pairlearn._data.tables.ids import Ids
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._layouts import names
from pairlearn._utils.errors import InputError, listing, quote
from pairlearn._utils.types import Bools, Floats, Ints

OUTCOMES = {
    "first": 1.0,
    "second": 0.0,
    "tie": 0.5,
    "same": 1.0,
    "different": 0.0,
    "yes": 1.0,
    "no": 0.0,
}
_LONGEST_OPTION = 2_000
GLANCE = 2_000
"""So many rows show what a column could be."""
EXTREMES = {"best": 1.0, "worst": -1.0}
MEANINGS = (*OUTCOMES, *EXTREMES, "skip", "item", "score")
_RANK_ENDS = ("largest", "smallest")


class UnansweredError(InputError):
    """The table has pairs, but no answer to any."""


@dataclass(frozen=True)
class Choices:
    columns: Mapping[str, str] = field(default_factory=dict)
    """The column for each of some roles. Several are written as a line of CSV."""
    means: Mapping[str, str] = field(default_factory=dict)
    """For some cells, as `key` writes them, one of MEANINGS or a share."""
    reverse: bool = False
    alike: bool | None = None
    """Whether the answers are known to be similarities, or known not to be."""
    all_rows: bool = False
    """Whether to count the rows that the table marks as invalid."""
    controls: tuple[str, ...] = ()
    """Columns, or stems of columns, for what sways a judge."""
    of_items: SourceTable | None = None
    """The items' own columns, which may be controls too."""
    marks: tuple[str, ...] = ()
    """Columns that sort the answers into clusters or categories."""
    featureless: bool = False
    """Whether to read no features, where ids name the items."""
    where: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For some columns, the values of the rows to read."""
    pooled: tuple[str, ...] = ()
    """Columns whose values count as one question."""
    by: str | None = None
    """The column whose values the caller keeps apart."""
    rank_one: str | None = None
    """Whether rank 1 is the "largest" value or the "smallest", if the user said so."""

    @classmethod
    def of(
        cls,
        columns: Mapping[str, object],
        means: Mapping[object, object] | None = None,
        reverse: bool = False,
        alike: bool | None = None,
        all_rows: bool = False,
        control: object = (),
        where: Mapping[str, object] | None = None,
        pool: object = (),
    ) -> "Choices":
        if strange := [role for role in columns if role not in names.ROLES]:
            raise InputError(
                f"{listing(strange)} is no role of a column. The roles of pairs are "
                f"{', '.join(names.ROLES)}."
            )
        if not isinstance(means, Mapping | None):
            raise InputError(f"means is {means!r}. Give a dict, such as {{1: 'second'}}.")
        meanings = {key(spell(cell)): key(spell(word)) for cell, word in (means or {}).items()}
        ends = {meanings.pop(top) for top in ("0", "1") if meanings.get(top) in _RANK_ENDS}
        if len(ends) + bool(reverse) > 1:
            raise InputError(
                "The direction of the ranks is given twice. Say only what rank 1 means, or only "
                "that the answers are to be reversed."
            )
        for cell, word in meanings.items():
            if word not in MEANINGS and not 0 <= as_number(word) <= 1:
                raise InputError(
                    f"The answer {quote(cell)} is said to mean {quote(word)}. Give one of "
                    f"{', '.join(MEANINGS)}, or a share from 0 to 1. Rank 1 may mean "
                    f"{either(_RANK_ENDS)}."
                )
        named = {role: as_line(name) for role, name in columns.items() if name is not None}
        return cls(
            named,
            meanings,
            bool(reverse),
            alike,
            bool(all_rows),
            as_names(control, "control"),
            where=_wanted_values(where),
            pooled=as_names(pool, "pool"),
            rank_one=next(iter(ends), None),
        )


def _wanted_values(where: Mapping[str, object] | None) -> dict[str, tuple[str, ...]]:
    """Take one value or several for each column, as text. None stands for an empty cell."""
    if not isinstance(where, Mapping | None):
        raise InputError(f"where is {where!r}. Give a dict, such as {{'question': 'safety'}}.")
    wanted = {}
    for name, given in (where or {}).items():
        values = given if isinstance(given, list | tuple | set | np.ndarray) else [given]
        wanted[str(name)] = tuple((spell(value) or "").strip() for value in values)
        if not wanted[str(name)]:
            raise InputError(f"where has no value for {quote(name)}. Give one or more.")
    return wanted


def as_names(given: object, what: str) -> tuple[str, ...]:
    """Take one name or several."""
    several = () if given is None else [given] if isinstance(given, str) else given
    if not isinstance(several, list | tuple) or not all(isinstance(n, str) for n in several):
        raise InputError(f"{what} is a {type(given).__name__}. Give a name, or a list of names.")
    return tuple(dict.fromkeys(several))


def as_line(columns: object) -> str:
    if not isinstance(columns, list | tuple):
        return str(columns)
    csv.writer(line := io.StringIO(), lineterminator="").writerow(columns)
    return line.getvalue()


def columns_for(table: SourceTable, role: str, given: str) -> list[str]:
    """Return the columns that the user means, as the table spells them if it has them."""
    several = role in names.SEVERAL and not table.find(given) and "\n" not in given
    found = next(csv.reader([given], skipinitialspace=True)) if several else []
    return [table.find(name) or name for name in found or [given]]


def as_number(cell: str) -> float:
    """Return a cell's value, or NaN. No answer is in the thousands, so a comma is a decimal one."""
    try:
        value = float(cell.removesuffix("%").replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        return np.nan
    return np.nan if np.isinf(value) else value / 100 if cell.endswith("%") else value


def key(cell: str | None) -> str:
    """Write equal answers the same way: 1 and 1.0, Left and left, and an empty cell as ""."""
    text = (cell or "").strip().lower()
    return text if np.isnan(value := as_number(text)) else str(spell(value))


@dataclass(frozen=True)
class Place:
    """Where a row holds one item: in a column of ids, in columns of features, or in both."""

    id: str | None
    features: dict[str, str] = field(default_factory=dict)
    """Each feature's name, and its column."""


@dataclass(frozen=True)
class Layout:
    """A table's answers, before their items are looked up."""

    title: str
    places: list[Place]
    alike: bool
    first: Ints
    second: Ints
    """Each answer's two items, as place · n_rows + row."""
    answer: Floats
    weight: Floats | None = None
    judge: NDArray[np.object_] | None = None
    """Given only by a layout in which no column names the judges."""
    listed: bool = False
    """Whether the pairs were broken out of groups of three or more."""
    direction: str | None = None
    """Which way the table was read, where nothing in it shows that."""
    group: Ints | None = None
    """The group that each answer was broken out of."""
    sided: bool = False
    """Whether each first item is, as far as the layout goes, the one that was shown first."""
    winner_first: bool = False
    """Whether the two places are those of the winner and the loser."""

    def only(self, kept: Bools) -> "Layout":
        """Return the layout with some of its answers."""
        arrays: dict[str, Any] = {k: v for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, **{name: array[kept] for name, array in arrays.items()})


class Search:
    """One attempt to fit a layout to the table, which keeps track of the columns that it takes."""

    def __init__(self, table: SourceTable, ids: Ids | None, choices: Choices) -> None:
        self.table, self.ids, self.choices = table, ids, choices
        self.lists = {role: list(columns) for role, columns in table.roles.items()}
        """All the columns that the user, or else the file's format, gives each role."""
        for role, given in choices.columns.items():
            self.lists[role] = columns_for(table, role, given)
        self.named = {role: each[0] for role, each in self.lists.items() if role != "features"}
        self.taken: dict[str, list[str]] = {}
        self.notes: list[str] = []
        """Sentences for the account of how the table was read."""
        self.passed: list[str] = []
        """Columns that an export always has, and that nobody needs to be told of."""
        self.aside: list[str] = []
        """Columns that the caller reads, and that are no part of the layout."""
        self.left_out: list[str] = []
        """What the layout gave no answer for, in words."""

    def anew(self) -> "Search":
        """Return another attempt at the table as it now is, which has taken no column yet."""
        search = Search(self.table, self.ids, self.choices)
        search.notes, search.left_out = [*self.notes], [*self.left_out]
        search.aside = self.aside
        return search

    def branch(self) -> "Search":
        """Return a copy of this attempt, in which a reading can be tried without harm to it."""
        search = self.anew()
        search.taken, search.passed = dict(self.taken), [*self.passed]
        return search

    @property
    def free(self) -> list[str]:
        given = (self.lists[role] for role in self.named)
        used = {name for each in (*given, *self.taken.values(), self.passed) for name in each}
        used.update(self.aside)
        return [name for name in self.table.columns if name not in used]

    @property
    def kept_apart(self) -> list[str]:
        """The columns whose values the user knows to differ, and has pooled or ranks apart."""
        given = (*self.choices.pooled, *filter(None, [self.choices.by]))
        return [name for name in map(self.table.find, given) if name]

    def candidates(self, role: str, fits: Callable[[str], bool] | None = None) -> list[str]:
        """Return the column that the user named, or those with a usual name, the surest first."""
        if role in self.named:
            return self.lists[role]
        places = {name: names.standing(name, names.ROLES[role]) for name in self.free}
        usual = sorted(
            (place, name.casefold() != role, name)
            for name, place in places.items()
            if place is not None
        )
        return [name for *_, name in usual if fits is None or fits(name)]

    def take(self, role: str, fits: Callable[[str], bool] | None = None) -> str | None:
        """Take the role's column, if it has not been taken yet, and return it."""
        found = self.taken.get(role) or self.candidates(role, fits)[:1]
        self.keep(role, found)
        return found[0] if found else None

    def keep(self, role: str, columns: Iterable[str]) -> None:
        if kept := list(columns):
            self.taken[role] = kept

    def holds_ids(self, name: str) -> bool:
        return self.ids is None or self.ids.fill(self.table, name)

    def option(self, **columns: str | list[str]) -> str:
        """Spell the option that names these columns, for the command or for Python."""
        if self.in_python:
            return ", ".join(f"{role}={name!r}" for role, name in columns.items())
        return " ".join(f"--column {_word(f'{k}={as_line(v)}')}" for k, v in columns.items())

    def meaning(self, *pairs: tuple[str, str]) -> str:
        """Spell the option that says what these cells mean."""
        if self.in_python:
            return f"means={dict(pairs)!r}"
        return " ".join(f"--means {_word(f'{cell}={word}')}" for cell, word in pairs)

    def meanings(self, cell: str, *words: str) -> str:
        """Spell an option for each thing that a cell could mean."""
        return either(self.meaning((cell, word)) for word in words)

    def where(self, column: str, value: str) -> str:
        """Spell the option that picks the rows with this value."""
        if self.in_python:
            return f"where={ {column: value}!r}"
        return f"--where {_word(f'{column}={value}')}"

    def flag(self, name: str) -> str:
        return f"{name}=True" if self.in_python else "--" + name.replace("_", "-")

    def skips(self, cell: str | None) -> bool:
        return self.choices.means.get(key(cell)) == "skip"

    @property
    def in_python(self) -> bool:
        return self.table.dialect.habit == "frame"


def spelled(table: SourceTable, **option: str) -> str:
    """Spell one option and its value, for the command or for Python."""
    ((name, value),) = option.items()
    if table.dialect.habit == "frame":
        return f"{name}={value!r}"
    return f"--{name.replace('_', '-')} {_word(value)}"


def either(options: Iterable[str]) -> str:
    *most, last = options
    return f"{', '.join(most)} or {last}" if most else last


def _word(text: str) -> str:
    """Quote for a shell. A cell of any length could end up here."""
    return shlex.quote(text) if len(text) <= _LONGEST_OPTION else quote(text)
