"""The message for a table that fits no layout: which came nearest, and the option that it needs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations, dropwhile, pairwise, permutations

import numpy as np
import polars as pl

from pairlearn._data.tables.notation import DATE, read_numbers
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._layouts import names, sides, words
from pairlearn._layouts.choice_columns import leaders
from pairlearn._layouts.exports.invalid_rows import is_qualtrics
from pairlearn._layouts.inline import first_equal
from pairlearn._layouts.search import GLANCE, Layout, Search, as_line, as_number
from pairlearn._layouts.triplets import TripletsError, refuse_named_triplets
from pairlearn._utils.errors import InputError, listing, quote
from pairlearn._utils.types import Ints
from pairlearn._utils.warnings import collecting

Roles = dict[str, str | list[str]]
Reader = Callable[[Search], tuple[Search, Layout] | None]
"""Finds the layout that a search's choices lead to."""

_MOST_COLUMNS, _MOST_OPTIONS, _MOST_WAYS = 60, 3, 8
_FEW_ANSWERS, _FEW_GRADES, _FEW_ROWS = 7, 11, 10
_MARKS = {
    "pile": "puts the items in piles",
    "chosen": "marks the chosen item",
    "rank": "is lowest for the winner",
    "score": "is highest for the winner",
}


@dataclass(frozen=True)
class _Offer:
    """One way to read the table, and the option for it."""

    layout: str
    """What the table is nearest to, if this reading is right."""
    condition: str
    roles: Roles
    more: str = ""


class NoLayoutError(InputError):
    """The table is of no known layout of pairs."""


def no_layout(search: Search, read: Reader) -> NoLayoutError:
    table, alike = search.table, search.choices.alike
    tidy = ["first,second,winner", "winner,loser"] * (not alike)
    tidy += ["first,second,same"] * (alike is not False)
    nearest = _Glance(search, read).nearest()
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

    def __init__(self, search: Search, read: Reader) -> None:
        self.search, self.read, self.judge = search, read, search.candidates("judge")[:1]
        self.table: SourceTable = search.table.take(slice(0, GLANCE))
        spoken_for = self.judge + search.candidates("weight")
        columns = [name for name in self.table.columns if name not in spoken_for][:_MOST_COLUMNS]
        self.text = {name: self.table.text(name) for name in columns}
        self.cells = {name: set(text.drop_nulls()) for name, text in self.text.items()}
        numbers = {name: read_numbers(text) for name, text in self.text.items() if self.cells[name]}
        self.numeric = [
            name
            for name, each in numbers.items()
            if not each.words.any() and each.notation.unit != DATE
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
        refuse_named_triplets(self.search, items)
        sentences: dict[str, list[str]] = {}
        for offers in self._readings(items):
            for offer in filter(self._works, offers):
                new = {k: v for k, v in offer.roles.items() if k not in self.search.choices.columns}
                sentences.setdefault(offer.layout, []).append(
                    f"If {offer.condition}, give {self.search.option(**new)}.{offer.more}"
                )
            if sentences:
                leads = ["It is nearest to", *["It may also be"] * len(sentences)]
                return " ".join(
                    f"{lead} {layout}. {' '.join(ways[:_MOST_WAYS])}"
                    for lead, (layout, ways) in zip(leads, sentences.items(), strict=False)
                )
        if ids is not None and not items and len(ids):
            return (
                f"None of them holds the ids of {ids.source}, such as {quote(ids.text[0])}. "
                "Write the items the same way in both, or name the right column of ids there."
            )
        if len(items) == 2:
            return f"It is nearest to {_a_row_for_each_pair(*items)}. Add one."
        return "It is nearest to a row for each pair, but lacks two columns of items and an answer."

    def _readings(self, items: list[str]) -> Iterator[list[_Offer]]:
        """Yield the ways to read the table, from those that explain the most of it down.

        One winner in every group, or one of the row's items in every answer, is no accident. That
        some columns hold numbers, as a column for each item does, says the least.
        """
        search = self.search
        worded = [name for name in self.text if name not in self.numeric]
        doubtful = search.ids is None and not set(items) & set(worded) and not search.taken
        if search.ids is None and (doubtful or len(items) < 2):
            yield self._groups(worded, unnamed=True)
        if search.ids is not None:  # A header of known ids is no accident either.
            yield self._matrix()
        yield self._winner_among(items)
        if len(items) == 2:
            by_cells = not doubtful or sides.adjacent_items(self.table, items)
            # In a few rows of ratings, two columns may look like ids by chance.
            few = doubtful and self.table.n_rows < _FEW_ROWS
            yield (self._pairs(*items) if by_cells else []) + self._matrix() * few
        if doubtful or len(items) != 2:
            yield self._matrix()
        if len(items) > 1:
            yield self._lists(items) if len(items) > 2 else self._pairs(*items)
        yield self._groups(items if len(items) == 1 or search.ids is not None else list(self.text))

    def _works(self, offer: _Offer) -> bool:
        """Try the option on these rows. One for a column of answers may lead on to its meanings."""
        choices, roles = self.search.choices, {k: as_line(v) for k, v in offer.roles.items()}
        if any(choices.columns.get(role, name) != name for role, name in roles.items()):
            return False
        if {"answer", "orders", "judges"} & set(roles):
            return True
        told = replace(choices, columns={**choices.columns, **roles})
        try:
            with collecting():
                found = self.read(Search(self.table, self.search.ids, told))
        except TripletsError as error:
            raise TripletsError(self.search, error.column, error.sides, offer.roles) from None
        except InputError:
            return False
        return bool(found and len(found[1].answer) and not _pairs_items_with_themselves(*found))

    def _matrix(self) -> list[_Offer]:
        search, header = self.search, pl.Series(self.numeric, dtype=pl.String)
        if search.ids is not None:
            columns = header.filter(search.ids.knows(header)).to_list()
        else:  # Lists of numeric ids have numbered columns, or many more values.
            few = [name for name in self.numeric if len(self.cells[name]) <= _FEW_GRADES]
            columns = few if 2 * len(few) > len(self.text) and not names.find_series(few) else []
        if len(columns) < 3 or search.choices.alike or sides.has_named_sides(search):
            return []
        return [
            _Offer(
                "a column for each item, but its rows are no rankings",
                "the lowest number in a row wins",
                {"questions": columns},
                f" If the highest does, as with ratings, also give {search.flag('reverse')}.",
            )
        ]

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
            worded = [name for name in found_in if name not in self.numeric]
            # Columns of numbers overlap by chance, but then they are often equal in a row too.
            adjacent = None if worded else sides.adjacent_items(self.table, self.numeric)
            if adjacent and not self._winner_among(found_in):
                return adjacent
            found_in = worded or found_in
        most = max((len(cells[name]) for name in found_in), default=0)
        return [
            name for name in found_in if name not in self.numeric or 2 * len(cells[name]) > most
        ]

    def _winner_among(self, items: list[str]) -> list[_Offer]:
        for winner in [] if self.search.choices.alike else items[:6]:
            ties = list(filter(words.is_even, self.cells[winner]))
            decided = ~self.text[winner].is_in(ties).fill_null(True)
            for one, other in combinations([name for name in items[:6] if name != winner], 2):
                equal = [self.text[winner].eq_missing(self.text[name]) for name in (one, other)]
                if (equal[0] | equal[1]).sum() > 0.95 * int(decided.sum()) and all(
                    e.any() for e in equal
                ):
                    layout = "one answer in each row, but the names don't show the items"
                    roles: Roles = {"first": one, "second": other, "winner": winner}
                    return [_Offer(layout, f"{quote(winner)} holds the winner", roles)]
        return []

    def _lists(self, items: list[str]) -> list[_Offer]:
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
        layout = "a list in each row, but no column is known to say which item won"
        offers = [
            _Offer(layout, f"{quote(name)} names the winner", {"shown": shown, "winner": name})
            for name in (picks + places)[:_MOST_OPTIONS]
        ]
        in_order = _Offer(layout, "they are in order, from the winner down", {"ranking": items})
        return list(filter(self._works, offers)) or [in_order]

    def _pairs(self, one: str, other: str) -> list[_Offer]:
        search, rest = self.search, [name for name in self.text if name not in (one, other)]
        named = search.taken.get("first") == [one] and not search.named
        both: Roles = {} if named else {"first": one, "second": other}
        ways = [] if search.choices.alike else self._counts_and_scores(rest, one, other)
        counted = {name for _, roles in ways for name in roles.values()}
        counted.update(search.candidates("ties"))
        items = self.cells[one] | self.cells[other]
        answers = [
            name
            for name in rest
            if 1 < len(self.cells[name]) <= (3 if name in counted else _FEW_ANSWERS)
            and (name in self.numeric or len(self.cells[name] & items) < 3)
        ]
        # Columns of the same few codes are likelier verdicts than counts.
        coded = len(answers) > 1 and counted & set(rest) <= set(answers)
        coded &= len(set().union(*(self.cells[name] for name in answers))) <= 3
        counts, ways = (
            ways,
            [(f"{quote(n)} holds the answers", {"answer": n}) for n in answers[:_MOST_OPTIONS]],
        )
        if len(answers) == 2 and self.cells[answers[0]] & self.cells[answers[1]]:
            ways.append(("they are one judge's verdicts in both orders", {"orders": answers}))
        if answers[1:] and not self.judge:
            ways.append(("each is one judge's", {"judges": answers}))
        ways = ways + counts if coded else counts + ways
        layout = _a_row_for_each_pair(one, other)
        if ways or search.choices.alike:
            return [_Offer(layout, condition, both | roles) for condition, roles in ways]
        return [
            _Offer(layout, f"{quote(a)} is always the winner", {"winner": a, "loser": b})
            for a, b in permutations((one, other))
        ]

    def _counts_and_scores(self, rest: list[str], one: str, other: str) -> list[tuple[str, Roles]]:
        """Return the ways in which neighbouring columns of numbers are the two items' results."""
        ties = self.search.candidates("ties")
        numeric = [name for name in rest if name in self.numeric and name not in ties]
        later = [name for name in numeric if name in [*dropwhile(one.__ne__, self.table.columns)]]
        numeric = later if len(later) > 1 else numeric  # A year or a row's number comes before.
        twos = [two for two in pairwise(numeric) if max(len(self.cells[n]) for n in two) > 2]
        twos.sort(key=lambda two: abs(len(self.cells[two[0]]) - len(self.cells[two[1]])) > 3)
        ways: list[tuple[str, Roles]] = []
        if len(numeric) == 3 and twos and not ties:  # The ties are counted last, or in between.
            for a, b, tied in (numeric, [numeric[0], numeric[2], numeric[1]]):
                condition = (
                    f"{listing([a, b, tied])} count the wins, losses and ties of {quote(one)}"
                )
                ways.append((condition, {"first_wins": a, "second_wins": b, "ties": tied}))
        for a, b in twos[:1]:
            these = f"{quote(a)} and {quote(b)}"
            wins = f"{these} count the wins of {quote(one)} and {quote(other)}"
            ways.append((wins, {"first_wins": a, "second_wins": b}))
            ways.append((f"{these} are their scores", {"first_score": a, "second_score": b}))
        return ways

    def _groups(self, items: list[str], unnamed: bool = False) -> list[_Offer]:
        """A group's rows usually stand together, and an item's lie apart.

        If the items may be `unnamed`, they go by their features unless a column fixes those.
        """
        items = sorted(items, key=lambda name: (name in self.numeric, -len(self.cells[name])))
        runs = {name: len(text.rle()) for name, text in self.text.items()}
        columns = sorted(runs, key=runs.__getitem__)
        for keys in [*([name] for name in columns), *map(list, combinations(columns[:4], 2))]:
            group = first_equal(map(self.table.text, [*keys, *self.judge]))
            if np.median(np.bincount(group)[group]) < 2:
                continue
            offers = []
            for item in (name for name in items[:_MOST_OPTIONS] if name not in keys):
                once = first_equal([pl.Series(group), self.text[item]]) == np.arange(len(group))
                if once.all() and (offers := self._marks(keys, item, group)):
                    break
            if unnamed and not (offers and self._names_items(offers[0], group)):
                offers = self._choices(keys, group) + offers
            if offers:
                return offers
        return []

    def _names_items(self, offer: _Offer, group: Ints) -> bool:
        """Return whether the offer's column of items fixes whatever else differs in a group."""
        item = first_equal([self.text[str(offer.roles["item"])]])
        others = (text for name, text in self.text.items() if name not in offer.roles.values())
        return all(any(x.eq_missing(x[by]).all() for by in (item, group)) for x in others)

    def _choices(self, keys: list[str], group: Ints) -> list[_Offer]:
        """Offer each column that marks one row of nearly every group, and two of none."""
        layout = f"a row for each alternative of a choice, with the choices in {listing(keys)}"
        flags = (name for name in self.text if name not in keys and len(self.cells[name]) <= 2)
        chosen = {n: np.bincount(group, leaders(self.text[n]))[np.unique(group)] for n in flags}
        return [
            _Offer(
                layout, f"{quote(name)} {_MARKS['chosen']}", {"group": _one(keys), "chosen": name}
            )
            for name, times in chosen.items()
            if times.max() == 1
            and times.mean() > 0.6
            and not _follows_the_rows(self.text[name], group)
        ]

    def _marks(self, keys: list[str], item: str, group: Ints) -> list[_Offer]:
        """Numbers don't show which end wins, so both are offered."""
        layout = (
            f"a row for each item, with the items in {quote(item)} and their groups in "
            f"{listing(keys)}, but the names don't say so"
        )
        offers = []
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
                    return []  # The groups are merged.
                roles = ["chosen"]
            elif led == 1 or names.standing(name, names.ROLES["rank"]) is not None:
                roles = ["rank", "score"]
            else:
                roles = ["score", "rank"] * (name in self.numeric)
            shared: Roles = {"group": _one(keys), "item": item}
            offers += [
                _Offer(layout, f"{quote(name)} {_MARKS[r]}", shared | {r: name}) for r in roles
            ]
        return sorted(offers, key=lambda offer: "chosen" not in offer.roles)


def _one(columns: list[str]) -> str | list[str]:
    return columns if columns[1:] else columns[0]


def _follows_the_rows(text: pl.Series, group: Ints) -> bool:
    """Return whether the same row of every group is marked, as by an alternative's number."""
    places = (np.arange(len(group)) - group)[leaders(text)]
    return len(places) > 5 and not np.ptp(places)


def _a_row_for_each_pair(one: str, other: str) -> str:
    return (
        f"a row for each pair, with the items in {quote(one)} and {quote(other)}, but no column is "
        "known to hold the answer"
    )


def _pairs_items_with_themselves(search: Search, layout: Layout) -> bool:
    """Return whether a reading often does, which shows that it has the wrong columns."""
    if not (columns := [place.id for place in layout.places if place.id]):
        return False
    ids = pl.concat([search.table.text(name).rename("") for name in columns])
    return bool((ids[layout.first] == ids[layout.second]).sum() > 0.05 * len(layout.first))
