"""What the user says about a table of answers, and the search for the rest."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from pairlearn._data.layouts import names
from pairlearn._data.tables.cells import spell
from pairlearn._data.tables.ids import Ids
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils.errors import InputError, listing, quote
from pairlearn._utils.types import Floats, Ints

OUTCOMES = {
    "first": 1.0,
    "second": 0.0,
    "tie": 0.5,
    "same": 1.0,
    "different": 0.0,
    "yes": 1.0,
    "no": 0.0,
}
MEANINGS = (*OUTCOMES, "skip")


@dataclass(frozen=True)
class Choices:
    columns: Mapping[str, str] = field(default_factory=dict)
    """The column for each of some roles."""
    means: Mapping[str, str] = field(default_factory=dict)
    """For some cells, as `key` writes them, one of MEANINGS or a share."""
    reverse: bool = False
    alike: bool | None = None
    """Whether the answers are known to be similarities, or known not to be."""

    @classmethod
    def of(
        cls,
        columns: Mapping[str, object],
        means: Mapping[object, object] | None = None,
        reverse: bool = False,
        alike: bool | None = None,
    ) -> "Choices":
        if strange := [role for role in columns if role not in names.ROLES]:
            raise InputError(
                f"{listing(strange)} is no role of a column. The roles of pairs are "
                f"{', '.join(names.ROLES)}."
            )
        if not isinstance(means, Mapping | None):
            raise InputError(f"means is {means!r}. Give a dict, such as {{1: 'second'}}.")
        meanings = {key(spell(cell)): key(spell(word)) for cell, word in (means or {}).items()}
        for cell, word in meanings.items():
            if word not in MEANINGS and not 0 <= as_number(word) <= 1:
                raise InputError(
                    f"The answer {quote(cell)} is said to mean {quote(word)}. Give one of "
                    f"{', '.join(MEANINGS)}, or a share from 0 to 1."
                )
        named = {role: str(name) for role, name in columns.items() if name is not None}
        return cls(named, meanings, bool(reverse), alike)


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


class Search:
    """One attempt to fit a layout to the table, which keeps track of the columns that it takes."""

    def __init__(self, table: SourceTable, ids: Ids | None, choices: Choices) -> None:
        self.table, self.ids, self.choices = table, ids, choices
        self.named = {role: table.find(name) or name for role, name in choices.columns.items()}
        self.taken: dict[str, list[str]] = {}
        self.left_out: list[str] = []
        """What the layout gave no answer for, in words."""

    @property
    def free(self) -> list[str]:
        used = {*self.named.values(), *(name for each in self.taken.values() for name in each)}
        return [name for name in self.table.columns if name not in used]

    def candidates(self, role: str, fits: Callable[[str], bool] | None = None) -> list[str]:
        """Return the column that the user named, or those with a usual name, the surest first."""
        if role in self.named:
            return [self.named[role]]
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

    def option(self, **columns: str) -> str:
        """Spell the option that names these columns, for the command or for Python."""
        if self.table.dialect.habit == "frame":
            return ", ".join(f"{role}={name!r}" for role, name in columns.items())
        return " ".join(f"--column {_word(f'{role}={name}')}" for role, name in columns.items())

    def meaning(self, *pairs: tuple[str, str]) -> str:
        """Spell the option that says what these cells mean."""
        if self.table.dialect.habit == "frame":
            return f"means={dict(pairs)!r}"
        return " ".join(f"--means {_word(f'{cell}={word}')}" for cell, word in pairs)


def _word(text: str) -> str:
    return text if re.fullmatch(r"[\w=.-]+", text) else quote(text)
