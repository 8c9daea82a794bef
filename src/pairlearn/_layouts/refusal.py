"""The message for a table that fits no layout: which came nearest, and the option that it needs.

Each option is tried on the first rows before it is offered.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations, dropwhile, pairwise, permutations

import numpy as np
import polars as pl

from pairlearn._data.tables.notation import DATE, read_numbers
from pairlearn._layouts import names, sides, words
from pairlearn._layouts.inline import first_equal
from pairlearn._layouts.item_rows import leaders, recurs_within, same_within
from pairlearn._layouts.search import (
    BY_PLACE,
    BY_RESULT,
    GLANCE,
    Layout,
    Search,
    as_line,
    as_number,
)
from pairlearn._layouts.surveys import is_qualtrics
from pairlearn._layouts.triplets import TripletsError, refuse_named_triplets
from pairlearn._utils.arrays import Bools, Ints
from pairlearn._utils.errors import InputError, listing, quote
from pairlearn._utils.warnings import collecting

_Roles = dict[str, str | list[str]]
_Way = tuple[str, _Roles]
"""A condition, and the roles of the columns if it holds."""
_Reader = Callable[[Search], tuple[Search, Layout] | None]
"""Finds the layout that a search's choices lead to."""

_MOST_COLUMNS, _MOST_OPTIONS, _MOST_WAYS = 60, 3, 8
_FEW_ANSWERS, _FEW_GRADES, _FEW_ROWS = 7, 11, 10
_MARKS = {
    "pile": "puts the items in piles",
    "chosen": "marks the chosen item",
    "rank": "is lowest for the winner",
    "score": "is highest for the winner",
}


class NoLayoutError(InputError):
    """The table is of no known layout of pairs."""


@dataclass(frozen=True)
class _Offer:
    """One way to read the table, and the option for it."""

    layout: str
    """What the table is nearest to, if this reading is right."""
    condition: str
    roles: _Roles
    more: str = ""


def no_layout(search: Search, read: _Reader) -> NoLayoutError:
    table = search.table
    tidy = {
        False: "first,second,winner or winner,loser",
        True: "first,second,same",
        None: "first,second,winner or winner,loser or first,second,same",
    }
    nearest = _Glance(search, read).nearest()
    return NoLayoutError(
        f"{table.source} {_problem(search)}. Its columns are {listing(table.columns) or 'none'}. "
        f"{nearest} Or call the columns {tidy[search.choices.alike]}."
    )


def _problem(search: Search) -> str:
    has, alike = search.table.find, search.choices.alike
    if alike is None and has("winner") and has("same"):
        return "could hold comparisons or similarities, and has no two columns of items"
    if search.is_named("loser") and search.is_named("first"):
        return f"can't have {listing(search.named)} at once, as they are of different layouts"
    roles = [*BY_PLACE, "same" if alike or has("same") else "winner"]
    if not alike and not has("first") and (has("winner") or has("loser")):
        roles = [*BY_RESULT]
    if lacking := [role for role in roles if not (has(role) or search.is_named(role))]:
        return f"has no column {listing(lacking)}, and fits no other known layout of pairs"
    return "fits no layout of pairs with those roles"


class _Glance:
    """The first rows of a table, whose cells show what its columns could be."""

    def __init__(self, search: Search, read: _Reader) -> None:
        self.search, self.read, self.judge = search, read, search.candidates("judge")[:1]
        self.table = search.table.take(slice(0, GLANCE))
        spoken_for = self.judge + search.candidates("weight")
        columns = [name for name in self.table.columns if name not in spoken_for][:_MOST_COLUMNS]
        self.text = {name: self.table.text(name) for name in columns}
        self.cells = {name: set(text.drop_nulls()) for name, text in self.text.items()}
        self.n_values = {name: len(cells) for name, cells in self.cells.items()}
        self.numeric = [name for name in columns if _is_numeric(self.text[name])]

    def nearest(self) -> str:
        """Name the nearest layout, and what it would take."""
        items, ids = self._item_columns(), self.search.ids
        if is_qualtrics(self.table):
            return (
                "It is nearest to a survey with a column for each pair, or for each item of a "
                "question, but no such columns name the items. Export the choices' text, not their "
                "codes, and spell the items as their ids. If that is done, name the columns with "
                f"{self.search.option(questions='NAME,NAME')}."
            )
        refuse_named_triplets(self.search, items)
        for offers in self._readings(items):
            if working := list(filter(self._works, offers)):
                return self._in_words(working)
        if ids is not None and not items and len(ids):
            return (
                f"None of them holds the ids of {ids.source}, such as {quote(ids.text[0])}. "
                "Write the items the same way in both, or name the right column of ids there."
            )
        if len(items) == 2:
            return f"It is nearest to {_a_row_for_each_pair(*items)}. Add one."
        return "It is nearest to a row for each pair, but lacks two columns of items and an answer."

    def _item_columns(self) -> list[str]:
        """Return the columns that hold the items, which have the most values among their like."""
        search, cells = self.search, self.cells
        named = sides.named_sides(search, BY_PLACE, names.SIDES)
        if named := named or sides.named_sides(search, BY_RESULT, ()):
            return list(named)
        if search.ids is not None:
            columns = [name for name in cells if cells[name] and search.holds_ids(name)]
        else:
            columns = [a for a in cells if any(self._overlap(a, b) for b in cells if b != a)]
            if worded := [name for name in columns if name not in self.numeric]:
                return worded
            # Columns of numbers overlap by chance, but then they are often equal in a row too.
            adjacent = sides.adjacent_items(self.table, self.numeric)
            if adjacent and not self._winner_among(columns):
                return adjacent
        most = max(map(self.n_values.__getitem__, columns), default=0)
        return [n for n in columns if n not in self.numeric or 2 * self.n_values[n] > most]

    def _overlap(self, left: str, right: str) -> bool:
        a, b = self.cells[left], self.cells[right]
        return 3 * len(a & b) > len(a | b) > 2

    def _readings(self, items: list[str]) -> Iterator[list[_Offer]]:
        """Yield the ways to read the table, from those that explain the most of it down.

        One winner in every list, or one of the row's items in every answer, is no accident. That
        some columns hold numbers, as a column for each item does, says the least.
        """
        has_ids = self.search.ids is not None
        worded = [name for name in self.text if name not in self.numeric]
        doubtful = not (has_ids or set(items) & set(worded) or self.search.taken)
        if has_ids:  # A header of known ids is no accident either.
            yield self._matrix()
        elif doubtful or len(items) < 2:
            yield self._item_rows(worded, unnamed=True)
        yield self._winner_among(items)
        if len(items) == 2:
            by_cells = not doubtful or sides.adjacent_items(self.table, items)
            offers = self._pair_rows(*items) if by_cells else []
            # In a few rows of ratings, two columns may look like ids by chance.
            yield offers + self._matrix() if doubtful and self.table.n_rows < _FEW_ROWS else offers
        if doubtful or len(items) != 2:
            yield self._matrix()
        if len(items) > 1:
            yield self._list_rows(items) if len(items) > 2 else self._pair_rows(*items)
        yield self._item_rows(items if len(items) == 1 or has_ids else list(self.text))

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
                fit = self.read(Search(self.table, self.search.ids, told))
        except TripletsError as error:
            raise TripletsError(self.search, error.column, error.sides, offer.roles) from None
        except InputError:
            return False
        return bool(fit and len(fit[1].answer) and not _pairs_items_with_themselves(*fit))

    def _in_words(self, offers: list[_Offer]) -> str:
        sentences: list[str] = []
        for layout in dict.fromkeys(offer.layout for offer in offers):
            sentences.append(f"{'It may also be' if sentences else 'It is nearest to'} {layout}.")
            for offer in [offer for offer in offers if offer.layout == layout][:_MOST_WAYS]:
                new = {k: v for k, v in offer.roles.items() if k not in self.search.choices.columns}
                option = self.search.option(**new)
                sentences.append(f"If {offer.condition}, give {option}.{offer.more}")
        return " ".join(sentences)

    def _matrix(self) -> list[_Offer]:
        search = self.search
        if search.ids is not None:
            columns = search.known_ids(self.numeric)
        else:  # Lists of numeric ids have numbered columns, or many more values.
            few = [name for name in self.numeric if self.n_values[name] <= _FEW_GRADES]
            columns = few if 2 * len(few) > len(self.text) and not names.find_series(few) else []
        if len(columns) < 3 or search.choices.alike or sides.has_named_sides(search):
            return []
        layout = "a column for each item, but its rows are no rankings"
        more = f" If the highest does, as with ratings, also give {search.flag('reverse')}."
        return [_Offer(layout, "the lowest number in a row wins", {"questions": columns}, more)]

    def _winner_among(self, items: list[str]) -> list[_Offer]:
        """Offer a column that repeats one of two others, in nearly every row that is no tie."""
        if self.search.choices.alike:
            return []
        for winner in items[:6]:
            ties = list(filter(words.is_even, self.cells[winner]))
            n_decided = int((~self.text[winner].is_in(ties).fill_null(True)).sum())
            for first, second in combinations([name for name in items[:6] if name != winner], 2):
                equal = self._equal(winner, [first, second])
                if equal.any(axis=0).sum() > 0.95 * n_decided and equal.any(axis=1).all():
                    layout = "one answer in each row, but the names don't show the items"
                    roles: _Roles = {"first": first, "second": second, "winner": winner}
                    return [_Offer(layout, f"{quote(winner)} holds the winner", roles)]
        return []

    def _equal(self, name: str, columns: list[str]) -> Bools:
        """Find, for each of some columns, the rows in which it equals this one."""
        return np.stack([self.text[name].eq_missing(self.text[column]) for column in columns])

    def _list_rows(self, items: list[str]) -> list[_Offer]:
        places = [n for n in self.text if n not in items and 1 < self.n_values[n] <= len(items)]
        picks = [
            name
            for name in items
            if self._equal(name, [n for n in items if n != name]).any(axis=0).mean() > 0.9
        ]
        shown = [name for name in items if name not in picks]
        layout = "a list in each row, but no column is known to say which item won"
        offers = [
            _Offer(layout, f"{quote(name)} names the winner", {"shown": shown, "winner": name})
            for name in (picks + places)[:_MOST_OPTIONS]
        ]
        in_order = _Offer(layout, "they are in order, from the winner down", {"ranking": items})
        return list(filter(self._works, offers)) or [in_order]

    def _pair_rows(self, first: str, second: str) -> list[_Offer]:
        search, rest = self.search, [name for name in self.text if name not in (first, second)]
        results = [] if search.choices.alike else self._counts_and_scores(rest, first, second)
        counted = {name for _, roles in results for name in roles.values()}
        counted.update(search.candidates("ties"))
        items = self.cells[first] | self.cells[second]
        answers = [
            name
            for name in rest
            if 1 < self.n_values[name] <= (3 if name in counted else _FEW_ANSWERS)
            and (name in self.numeric or len(self.cells[name] & items) < 3)
        ]
        # Columns of the same few codes are likelier verdicts than counts.
        codes = set().union(*(self.cells[name] for name in answers))
        coded = len(answers) > 1 and counted & set(rest) <= set(answers) and len(codes) <= 3
        verdicts = self._verdicts(answers)
        ways = verdicts + results if coded else results + verdicts
        layout = _a_row_for_each_pair(first, second)
        if not ways and not search.choices.alike:
            return [
                _Offer(layout, f"{quote(a)} is always the winner", {"winner": a, "loser": b})
                for a, b in permutations((first, second))
            ]
        by_name = search.taken_as("first") == [first] and not search.named
        both: _Roles = {} if by_name else {"first": first, "second": second}
        return [_Offer(layout, condition, both | roles) for condition, roles in ways]

    def _verdicts(self, answers: list[str]) -> list[_Way]:
        ways: list[_Way] = [
            (f"{quote(name)} holds the answers", {"answer": name})
            for name in answers[:_MOST_OPTIONS]
        ]
        if len(answers) == 2 and self.cells[answers[0]] & self.cells[answers[1]]:
            ways.append(("they are one judge's verdicts in both orders", {"orders": answers}))
        if len(answers) > 1 and not self.judge:
            ways.append(("each is one judge's", {"judges": answers}))
        return ways

    def _counts_and_scores(self, rest: list[str], first: str, second: str) -> list[_Way]:
        """Return the ways in which neighbouring columns of numbers are the two items' results."""
        ties, n_values = self.search.candidates("ties"), self.n_values
        numeric = [name for name in rest if name in self.numeric and name not in ties]
        later = [name for name in dropwhile(first.__ne__, self.table.columns) if name in numeric]
        if len(later) > 1:  # A year or a row's number comes before the items.
            numeric = later
        twos = [(a, b) for a, b in pairwise(numeric) if max(n_values[a], n_values[b]) > 2]
        if not twos:
            return []
        ways: list[_Way] = []
        if len(numeric) == 3 and not ties:  # The ties are counted last, or in between.
            for a, b, tied in (numeric, [numeric[0], numeric[2], numeric[1]]):
                counts = (
                    f"{listing([a, b, tied])} count the wins, losses and ties of {quote(first)}"
                )
                ways.append((counts, {"first_wins": a, "second_wins": b, "ties": tied}))
        a, b = next(((a, b) for a, b in twos if abs(n_values[a] - n_values[b]) <= 3), twos[0])
        these = f"{quote(a)} and {quote(b)}"
        wins = f"{these} count the wins of {quote(first)} and {quote(second)}"
        ways.append((wins, {"first_wins": a, "second_wins": b}))
        ways.append((f"{these} are their scores", {"first_score": a, "second_score": b}))
        return ways

    def _item_rows(self, items: list[str], unnamed: bool = False) -> list[_Offer]:
        """Offer a row for each item. A list's rows usually stand together, and an item's apart.

        If the items may be `unnamed`, they go by their features unless a column fixes those.
        """
        likeliest = sorted(items, key=lambda name: (name in self.numeric, -self.n_values[name]))
        columns = sorted(self.text, key=lambda name: len(self.text[name].rle()))
        for keys in [*([name] for name in columns), *map(list, combinations(columns[:4], 2))]:
            list_id = first_equal(map(self.table.text, [*keys, *self.judge]))
            if np.median(np.bincount(list_id)[list_id]) < 2:
                continue
            offers: list[_Offer] = []
            for item in likeliest[:_MOST_OPTIONS]:
                if item not in keys and not recurs_within(self.text[item], list_id).any():
                    offers = offers or self._marks(keys, item, list_id)
            if unnamed and not (offers and self._names_items(offers[0], list_id)):
                offers = self._choices(keys, list_id) + offers
            if offers:
                return offers
        return []

    def _marks(self, keys: list[str], item: str, list_id: Ints) -> list[_Offer]:
        """Offer each column that differs in a list. For numbers, either end may win."""
        layout = (
            f"a row for each item, with the items in {quote(item)} and their groups in "
            f"{listing(keys)}, but the names don't say so"
        )
        shared: _Roles = {"group": _name_or_names(keys), "item": item}
        offers = []
        for name, text in self.text.items():
            if name in (*keys, item) or same_within(text, list_id):
                continue
            n_leaders = np.median(np.bincount(list_id, leaders(text))[list_id])
            marks = {words.CHOSEN.get(words.phrase(x), as_number(x)) for x in self.cells[name]}
            if self.search.choices.alike:
                roles = ["pile"]
            elif marks <= {-1, 0, 1} or self.n_values[name] <= 2 < np.bincount(list_id).max():
                if n_leaders > 1:
                    return []  # The lists are merged.
                roles = ["chosen"]
            elif n_leaders == 1 or names.is_one_of(name, names.ROLES["rank"]):
                roles = ["rank", "score"]
            else:
                roles = ["score", "rank"] if name in self.numeric else []
            for role in roles:
                offers.append(
                    _Offer(layout, f"{quote(name)} {_MARKS[role]}", shared | {role: name})
                )
        return sorted(offers, key=lambda offer: "chosen" not in offer.roles)

    def _names_items(self, offer: _Offer, list_id: Ints) -> bool:
        """Return whether the offer's column of items fixes whatever else differs in a list."""
        item = first_equal([self.text[str(offer.roles["item"])]])
        rest = (text for name, text in self.text.items() if name not in offer.roles.values())
        return all(same_within(text, item) or same_within(text, list_id) for text in rest)

    def _choices(self, keys: list[str], list_id: Ints) -> list[_Offer]:
        """Offer each column that marks one row of nearly every list, and two of none."""
        layout = f"a row for each alternative of a choice, with the choices in {listing(keys)}"
        offers = []
        for name in (name for name in self.text if name not in keys and self.n_values[name] <= 2):
            chosen = leaders(self.text[name])
            times = np.bincount(list_id, chosen)[np.unique(list_id)]
            # The same row of every list may be marked, as by an alternative's number.
            places = (np.arange(len(list_id)) - list_id)[chosen]
            if times.max() == 1 and times.mean() > 0.6 and (len(places) <= 5 or np.ptp(places)):
                roles: _Roles = {"group": _name_or_names(keys), "chosen": name}
                offers.append(_Offer(layout, f"{quote(name)} {_MARKS['chosen']}", roles))
        return offers


def _is_numeric(text: pl.Series) -> bool:
    if not text.count():
        return False
    numbers = read_numbers(text)
    return not numbers.words.any() and numbers.notation.unit != DATE


def _name_or_names(columns: list[str]) -> str | list[str]:
    return columns if len(columns) > 1 else columns[0]


def _a_row_for_each_pair(first: str, second: str) -> str:
    return (
        f"a row for each pair, with the items in {quote(first)} and {quote(second)}, but no column "
        "is known to hold the answer"
    )


def _pairs_items_with_themselves(search: Search, layout: Layout) -> bool:
    """Return whether a reading often does, which shows that it has the wrong columns."""
    if not layout.id_columns:
        return False
    ids = search.stacked(layout.id_columns)
    return bool((ids[layout.first] == ids[layout.second]).sum() > 0.05 * len(layout.first))
