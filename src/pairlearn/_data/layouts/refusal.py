"""The message for a table that fits no layout: which came nearest, and the option that it needs."""

from functools import partial
from itertools import combinations, pairwise, permutations

import numpy as np
import polars as pl

from pairlearn._data.layouts import names, sides, words
from pairlearn._data.layouts.inline import first_equal
from pairlearn._data.layouts.marks import leaders
from pairlearn._data.layouts.search import Search, as_number, either
from pairlearn._data.tables.captions import is_qualtrics
from pairlearn._data.tables.parsing.notation import DATE, read_numbers
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils.errors import InputError, listing, quote
from pairlearn._utils.types import Ints

_MOST_ROWS, _MOST_COLUMNS, _MOST_OPTIONS = 2_000, 60, 3
_FEW_ANSWERS, _FEW_GRADES = 7, 11
_MARKS = {
    "pile": "puts the items in piles",
    "chosen": "marks the chosen item",
    "rank": "is lowest for the winner",
    "score": "is highest for the winner",
}
_A_LIST = "It is nearest to a list in each row, but no column is known to say which item won."


class NoLayoutError(InputError):
    """The table is of no known layout of pairs."""


def no_layout(search: Search) -> NoLayoutError:
    table, alike = search.table, search.choices.alike
    tidy = ["first,second,winner", "winner,loser"] * (not alike)
    tidy += ["first,second,same"] * (alike is not False)
    nearest = _Glance(search).nearest()
    return NoLayoutError(
        f"{table.source} {_problem(search)}. Its columns are {listing(table.columns) or 'none'}. "
        f"{nearest} Or call the columns {' or '.join(tidy)}."
    )


def _problem(search: Search) -> str:
    table, alike = search.table, search.choices.alike
    if alike is None and table.find("winner") and table.find("same"):
        return "could hold comparisons or similarities, and has no two columns of items"
    if {"loser", "first"} <= set(search.named):
        return f"can't have {listing(search.named)} at once, as they are of different layouts"
    roles = ["first", "second", "same" if alike or table.find("same") else "winner"]
    if not alike and not table.find("first") and (table.find("winner") or table.find("loser")):
        roles = ["winner", "loser"]
    if lacking := [role for role in roles if not (table.find(role) or role in search.named)]:
        return f"has no column {listing(lacking)}, and fits no other known layout of pairs"
    return "fits no layout of pairs with those roles"


class _Glance:
    """The first rows of a table, whose cells show what its columns could be."""

    def __init__(self, search: Search) -> None:
        self.search, self.judge = search, search.candidates("judge")[:1]
        self.table: SourceTable = search.table.take(slice(0, _MOST_ROWS))
        spoken_for = self.judge + search.candidates("weight")
        columns = [name for name in self.table.columns if name not in spoken_for][:_MOST_COLUMNS]
        self.text = {name: self.table.text(name) for name in columns}
        self.cells = {name: set(text.drop_nulls()) for name, text in self.text.items()}
        read = {name: read_numbers(text) for name, text in self.text.items() if self.cells[name]}
        self.numeric = [
            n for n in read if not read[n].words.any() and read[n].notation.unit != DATE
        ]

    def nearest(self) -> str:
        items, ids = self._item_columns(), self.search.ids
        if is_qualtrics(self.table):
            return (
                "It is nearest to a survey with a column for each pair, or for each item of a "
                "question, but no such columns name the items. Export the choices' text, not their "
                "codes, and spell the items as their ids. If that is done, name the columns with "
                f"{self.search.option(questions='NAME,NAME')}."
            )
        # With no ids to go by, columns of numbers may overlap by chance.
        doubtful = (
            ids is None and set(items) <= set(self.numeric) and "first" not in self.search.taken
        )
        if doubtful and (found := self._groups([n for n in self.text if n not in self.numeric])):
            return found
        if found := self._matrix() or self._winner_among(items):
            return found
        if len(items) > 2:
            return self._lists(items)
        if len(items) == 2:
            return self._pairs(*items)
        if found := self._groups(items or ([] if ids else list(self.text))):
            return found
        if ids is not None and not items and len(ids):
            return (
                f"None of them holds the ids of {ids.source}, such as {quote(ids.text[0])}. "
                "Write the items the same way in both, or name the right column of ids there."
            )
        return "It is nearest to a row for each pair, but lacks two columns of items and an answer."

    def _matrix(self) -> str | None:
        search, header = self.search, pl.Series(self.numeric, dtype=pl.String)
        if search.ids is not None:
            columns = header.filter(search.ids.knows(header)).to_list()
        else:  # Lists of numeric ids have numbered columns, or many more values.
            few = [name for name in self.numeric if len(self.cells[name]) <= _FEW_GRADES]
            columns = few if 2 * len(few) > len(self.text) and not names.find_series(few) else []
        if len(columns) < 3 or search.choices.alike or sides.has_named_sides(search):
            return None
        option = search.option(questions=columns)
        return (
            "It is nearest to a column for each item, but its rows are no rankings. If the lowest "
            f"number in a row wins, give {option}. If the highest does, as with ratings, also give "
            f"{search.flag('reverse')}."
        )

    def _item_columns(self) -> list[str]:
        """Return the columns that hold the items, which have the most values among their like."""
        search, cells = self.search, self.cells
        for roles in (("first", "second"), ("winner", "loser")):
            if found := sides.named_sides(
                search, roles, names.SIDES if roles[0] == "first" else ()
            ):
                return list(found)
        if search.ids is not None:
            found_in = [name for name in cells if cells[name] and search.holds_ids(name)]
        else:
            alike = (
                two
                for two in combinations(cells, 2)
                if 3 * len(cells[two[0]] & cells[two[1]]) > len(cells[two[0]] | cells[two[1]]) > 2
            )
            shared = {name for two in alike for name in two}
            found_in = [name for name in cells if name in shared]
            found_in = [name for name in found_in if name not in self.numeric] or found_in
        most = max((len(cells[name]) for name in found_in), default=0)
        return [
            name for name in found_in if name not in self.numeric or 2 * len(cells[name]) > most
        ]

    def _winner_among(self, items: list[str]) -> str | None:
        for winner in [] if self.search.choices.alike else items[:6]:
            ties = list(filter(words.is_even, self.cells[winner]))
            decided = ~self.text[winner].is_in(ties).fill_null(True)
            for one, other in combinations([name for name in items[:6] if name != winner], 2):
                equal = [self.text[winner].eq_missing(self.text[name]) for name in (one, other)]
                if (equal[0] | equal[1]).sum() > 0.95 * int(decided.sum()) and all(
                    e.any() for e in equal
                ):
                    option = self.search.option(first=one, second=other, winner=winner)
                    return (
                        "It is nearest to one answer in each row, but the names don't show the "
                        f"items. If {quote(winner)} holds the winner, give {option}."
                    )
        return None

    def _lists(self, items: list[str]) -> str:
        option = self.search.option
        places = [
            name
            for name in self.text
            if name not in items and 1 < len(self.cells[name]) <= len(items)
        ]
        picks = [
            name
            for name in items
            if np.any(
                [self.text[name].eq_missing(self.text[n]) for n in items if n != name], axis=0
            ).mean()
            > 0.9
        ]
        shown = [name for name in items if name not in picks]
        if found := picks + places:
            ways = either(option(shown=shown, winner=name) for name in found[:_MOST_OPTIONS])
            return f"{_A_LIST} Name it, with {ways}."
        return (
            f"{_A_LIST} If they are in order, from the winner down, give {option(ranking=items)}."
        )

    def _pairs(self, one: str, other: str) -> str:
        search, rest = self.search, [name for name in self.text if name not in (one, other)]
        named = search.taken.get("first") == [one] and not search.named
        both: dict[str, str] = {} if named else {"first": one, "second": other}
        numbers = [
            two
            for two in pairwise(n for n in rest if n in self.numeric)
            if max(len(self.cells[n]) for n in two) > 2
        ]
        numbers.sort(key=lambda two: abs(len(self.cells[two[0]]) - len(self.cells[two[1]])) > 3)
        answers = [name for name in rest if 1 < len(self.cells[name]) <= _FEW_ANSWERS]
        ways = []
        for a, b in [] if search.choices.alike else numbers[:1]:
            ways.append(
                f"If {quote(a)} and {quote(b)} count the wins of {quote(one)} and {quote(other)}, "
                f"give {search.option(**both, first_wins=a, second_wins=b)}. If they are their "
                f"scores, give {search.option(**both, first_score=a, second_score=b)}."
            )
        ways += [
            f"If {quote(name)} holds the answers, give {search.option(**both, answer=name)}."
            for name in answers[:_MOST_OPTIONS]
        ]
        if answers[1:] and not self.judge:
            ways.append(f"If each is one judge's, give {search.option(**both, judges=answers)}.")
        if not (ways or search.choices.alike):
            ways = [
                f"If {quote(a)} is always the winner, give {search.option(winner=a, loser=b)}."
                for a, b in permutations((one, other))
            ]
        return (
            f"It is nearest to a row for each pair, with the items in {quote(one)} and "
            f"{quote(other)}, but no column is known to hold the answer. "
            + (" ".join(ways) or "Add one.")
        )

    def _groups(self, items: list[str]) -> str | None:
        """A group's rows usually stand together, and an item's lie apart."""
        items = sorted(items, key=lambda name: (name in self.numeric, -len(self.cells[name])))
        runs = {name: len(text.rle()) for name, text in self.text.items()}
        columns = sorted(runs, key=runs.__getitem__)
        for keys in [*([name] for name in columns), *map(list, combinations(columns[:4], 2))]:
            group = first_equal(map(self.table.text, [*keys, *self.judge]))
            for item in (name for name in items[:_MOST_OPTIONS] if name not in keys):
                once = first_equal([pl.Series(group), self.text[item]]) == np.arange(len(group))
                lists = once.all() and np.median(np.bincount(group)[group]) > 1
                if lists and (ways := self._marks(keys, item, group)):
                    return (
                        f"It is nearest to a row for each item, with the items in {quote(item)} "
                        f"and their groups in {listing(keys)}, but the names don't say so. {ways}"
                    )
        return None

    def _marks(self, keys: list[str], item: str, group: Ints) -> str:
        """Numbers don't show which end wins, so both are offered."""
        ways = []
        for name in (name for name in self.text if name not in (*keys, item)):
            text, cells = self.text[name], self.cells[name]
            if text.eq_missing(text[group]).all():
                continue
            led = np.median(np.bincount(group, leaders(text))[group])
            marks = {words.CHOSEN.get(words.phrase(cell), as_number(cell)) for cell in cells}
            if self.search.choices.alike:
                roles = ["pile"]
            elif marks <= {-1, 0, 1} or len(cells) <= 2 < np.bincount(group).max():
                if led > 1:
                    return ""  # The groups are merged.
                roles = ["chosen"]
            elif led == 1 or names.standing(name, names.ROLES["rank"]) is not None:
                roles = ["rank", "score"]
            else:
                roles = ["score", "rank"] * (name in self.numeric)
            option = partial(self.search.option, group=keys if keys[1:] else keys[0], item=item)
            ways += [f"If {quote(name)} {_MARKS[r]}, give {option(**{r: name})}." for r in roles]
        return " ".join(ways[: 2 * _MOST_OPTIONS])
