"""Look the items of a table's layout up, and say how it was read.

Cells such as N/A in a column of ids, which stand for no item.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pairlearn._data.tables.cells import factorised
from pairlearn._data.tables.ids import Ids
from pairlearn._data.tables.notation import NO_NUMBER
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._layouts import words
from pairlearn._layouts.controls import read_controls
from pairlearn._layouts.finding import find_layout
from pairlearn._layouts.inline import Items, items_within, with_names, with_prompt
from pairlearn._layouts.mixed_questions import refuse_mixed_questions
from pairlearn._layouts.search import Choices, Layout, Search, UnansweredError, key
from pairlearn._utils.errors import InputError, count, listing, quote
from pairlearn._utils.types import Bools, Floats, Ints
from pairlearn._utils.warnings import Private

_NEVER_IDS = ("n/a", "n.a.", "#n/a", "#na", "<na>", "(null)", "(blank)", "\\n", "#null!")
"""These are left out. Any other placeholder, such as None, may be a name, so the user is asked."""
_WORDS = {
    *NO_NUMBER,
    *words.NO_ANSWER,
    *("tie", "tied", "draw", "equal", "both", "neither", "bye", "tbd", "tba", "undefined"),
    *("blank", "empty", "not applicable", "not available", "no item", "no response", "deleted"),
    *("[deleted]", "don't know", "#ref!", "#value!", "#name?", "#div/0!", "??", "???"),
}
_CODES = ("-1", "-9", "-99", "-999", "-9999", "999", "9999", "99999")


def without_placeholders(search: Search, layout: Layout) -> Layout:
    """Leave out the answers about no item, and count them. Refuse where that would be a guess."""
    table, columns = search.table, [place.id for place in layout.places if place.id]
    if not columns:
        return layout
    text = pl.concat([table.text(name).rename("") for name in columns])
    cells = [
        cell
        for cell in _placeholders(text.drop_nulls().unique())
        if search.choices.means.get(key(cell)) != "item"
        and not (search.ids is not None and search.ids.knows(pl.Series([cell]))[0])
    ]
    # A baseline such as None is in every pair.
    cells = [cell for cell in cells if search.skips(cell) or not _about(layout, text, [cell]).all()]
    if not cells:
        return layout
    mentioned = np.bincount(np.append(layout.first, layout.second), minlength=len(text)) > 0
    unsure = [cell for cell in cells if cell.lower() not in _NEVER_IDS and not search.skips(cell)]
    if (asked := text.is_in(unsure).fill_null(False).to_numpy() & mentioned).any():
        by_column = asked.reshape(len(columns), -1)
        place = int(by_column[:, by_column.any(axis=0).argmax()].argmax())
        unsure = text.filter(asked).unique(maintain_order=True).to_list()
        skip, keep = (
            search.meaning(*((cell, word) for cell in unsure)) for word in ("skip", "item")
        )
        remedy = f"Leave such answers out with {skip}."
        remedy += f" If it names an item, give {keep}." * (search.ids is None)
        table.fail(by_column[place], columns[place], "{} looks like no item", remedy)
    if (gone := _about(layout, text, cells)).any():
        row = table.row_name(int((layout.first[gone] % table.n_rows).min()))
        search.left_out.append(
            f"{count(int(gone.sum()), 'answer')} about no item ({listing(sorted(cells), 4)}), "
            f"from {row}"
        )
    return layout.only(~gone)


def _about(layout: Layout, text: pl.Series, ids: list[str]) -> Bools:
    """Find the answers about any of these ids. `text` has the places' columns, end to end."""
    is_one = text.is_in(ids).fill_null(False).to_numpy()
    return is_one[layout.first] | is_one[layout.second]


def _placeholders(ids: pl.Series) -> list[str]:
    """Return those of some distinct ids that look like no item, and unlike the other ids."""
    suspect = ids.str.to_lowercase().is_in([*_WORDS, *_CODES])
    others = ids.filter(~suspect)
    numbers = others.cast(pl.Float64, strict=False).drop_nulls().to_numpy()

    def fits_in(cell: str) -> bool:
        """NA is Namibia among other codes of two letters, and 999 is an id after 998."""
        if cell in _CODES and len(numbers):
            return bool((numbers < 0).any() if cell[0] == "-" else 2 * numbers.max() > int(cell))
        return cell == "NA" and bool(others.str.contains("^[A-Z]{2}$").all())

    return [cell for cell in ids.filter(suspect) if not fits_in(cell)]


_FEW_LISTS = 0.05
_RANKS = {"rank", "ranks", "ranking"}
"""The roles of the columns that give places in an order."""

SAMPLING, RANDOM, TARGETED = "sampling", "random", "targeted"
"""The column in which `suggest` says how it came by each pair, and its two values."""


@dataclass(frozen=True)
class Reading:
    """A table of answers, as arrays."""

    alike: bool
    answers: tuple[Ints, Ints, Floats]
    """The first rows, the second rows and the answers."""
    weight: Floats | None
    judge: NDArray[np.object_] | None
    targeted: Bools | None
    items: Items | None
    """The items that the table holds, if no ids were given."""
    unused: list[str]
    """The columns that play no part."""
    account: str
    """The layout and the columns, in words."""
    example: str
    direction: str | None
    """Which way ranks were read, if the table has any."""
    direction_question: str | None
    """The question for the user, if nothing settled which way those ranks run."""
    covariates: dict[str, Floats]
    contrasts: dict[str, str]
    """The covariates that come from the two items' own numbers, as a "ratio" or a "difference"."""
    origin: "Origin"


class Origin(NamedTuple):
    """Where each answer came from."""

    table: SourceTable
    row: Ints
    group: Ints | None
    fraction: Floats | None
    """For pairs that were broken out of lists: each one's list, and its weight within that."""
    sided: bool
    """Whether the first item may be the one that was shown first."""


def read_pairs(table: SourceTable, ids: Ids | None, choices: Choices) -> Reading:
    search, layout = find_layout(table, ids, choices)
    table, layout = search.table, without_placeholders(search, layout)
    if not len(layout.answer):
        cause = " and ".join(search.left_out) or "no answer"
        raise UnansweredError(f"{table.source} has no pair, only {cause}. Add some answers.")
    if choices.featureless:
        layout = with_names(search, layout)
    if not (choices.featureless and layout.places[0].id):
        layout = with_prompt(search, layout)
    cells = np.stack([layout.first, layout.second])
    place, row = np.divmod(cells, table.n_rows)
    used = [row[place == k] for k in range(len(layout.places))]
    items, item = None, np.full((len(layout.places), table.n_rows), -1)
    for k, each in enumerate(layout.places):
        if each.id:
            at = np.flatnonzero(np.bincount(used[k], minlength=table.n_rows))
            part = table if len(at) == table.n_rows else table.take(at)
            part.filled_text(each.id)
            item[k, at] = ids.rows(part, each.id) if ids is not None else 0
    if ids is None:
        items, item = items_within(table, layout.places, cells)
        ids = items.ids
    first, second = ends = item.ravel()[cells]
    kept = _distinct(search, layout, first == second)
    weight, judge = weights(search), layout.judge
    weight = layout.weight if weight is None else weight[row[0]] * _or_ones(layout)
    if judge is None and (name := search.take("judge")):
        judges, of_rows = factorised(table.text(name))  # A judge's answers share one string.
        judge = judges.to_numpy()[of_rows[row[0]]]
    targeted = _targeted(search)
    turned = choices.reverse or (choices.rank_one == "smallest" and _are_ranks(search))
    answer = 1 - layout.answer if turned else layout.answer
    controls = read_controls(search, layout, kept, ends)
    final = replace(layout, weight=weight, judge=judge).only(kept)
    refuse_mixed_questions(search, final, ends[:, kept])
    origin = Origin(table, row[0][kept], None, None, layout.sided)
    if layout.listed and layout.group is not None:
        origin = origin._replace(group=layout.group[kept], fraction=_or_ones(layout)[kept])
    say_left_out(search)
    return Reading(
        layout.alike,
        (first[kept], second[kept], answer[kept]),
        None if weight is None else weight[kept],
        None if judge is None else judge[kept],
        None if targeted is None else targeted[row[0]][kept],
        items,
        [
            name
            for name in search.free
            if name not in map(table.find, (*choices.where, *choices.pooled))
        ],
        _account(search, layout, turned),
        _example(table, replace(layout, answer=np.where(kept, answer, 0.5)), item, ids, items),
        layout.direction or _direction(search),
        None if layout.direction else _direction_question(search),
        *controls,
        origin,
    )


def say_left_out(search: Search) -> None:
    if search.left_out:
        counted = [each.partition(", from ")[0] for each in search.left_out]  # With no row
        search.table.warn(
            "rows_left_out",
            "{where}: left out {what}.",
            what=Private(", and ".join(search.left_out), ", and ".join(counted)),
        )


def _are_ranks(search: Search) -> bool:
    return bool(_RANKS & set(search.taken))


def _direction(search: Search) -> str | None:
    """No table shows which end of a ranking is the larger, and a mistake turns a model round."""
    choices = search.choices
    if not _are_ranks(search):
        if choices.rank_one:
            search.table.warn("no_ranks", "{where} has no ranks, so what rank 1 means is not used.")
        return None
    if choices.reverse or choices.rank_one == "smallest":
        return "A higher rank is read as the larger value, so rank 1 is the smallest."
    direction = "A lower rank is read as the larger value, so rank 1 is the largest."
    if not _direction_question(search):
        return direction
    direction += f" If it is the smallest, give {search.meaning(('1', 'smallest'))}."
    # Places are whole or, with ties, halves. Anything else is likelier a percentile or a score.
    for name in (search.taken.get("rank") or search.taken.get("ranks", []))[:1]:
        if (2 * search.table.read_numbers(name).values % 1 > 0).any():
            search.table.warn(
                "ranks_are_no_places",
                "{where}: these ranks are not places such as 1, 2, 3. {direction}",
                column=name,
                direction=direction,
            )
    return direction


def _direction_question(search: Search) -> str | None:
    """Return the question of which way ranks run, unless the user has settled it.

    No name of a column settles it. A race's first place has the most speed and the least time.
    """
    choices = search.choices
    told = choices.reverse or choices.rank_one or _RANKS & set(choices.columns)
    if told or not _are_ranks(search):
        return None
    ranks = [name for role in sorted(_RANKS) for name in search.taken.get(role, [])]
    return (
        f"{search.table.source}, column {listing(ranks, 3)}: nothing shows whether the lowest "
        "rank, called rank 1, has the largest value or the smallest. A mistake turns every result "
        f"round, so say which, with {search.meanings('1', 'largest', 'smallest')}."
    )


def weights(search: Search) -> Floats | None:
    table = search.table

    def fits(name: str) -> bool:
        """A column called count may only number the rows."""
        values = table.read_numbers(name).values
        return name.casefold() == "weight" or not (
            np.isnan(values).any() or (np.diff(values) == 1).all()
        )

    name = search.take("weight", fits)
    return table.counts(name, "weight") if name else None


def _targeted(search: Search) -> Bools | None:
    name = search.table.find(SAMPLING)
    if name is None or name not in search.free:
        return None
    text = search.table.text(name).str.to_lowercase().fill_null(RANDOM)
    if not text.is_in([RANDOM, TARGETED]).all():
        return None
    search.keep(SAMPLING, [name])
    return (text == TARGETED).to_numpy()


def _distinct(search: Search, layout: Layout, alone: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Leave out a pair of an item with itself. Many lists with an item twice are merged lists."""
    table = search.table
    if not alone.any():
        return ~alone
    place, row = divmod(int(layout.second[alone.argmax()]), table.n_rows)
    what, bad = "two items with equal features", np.zeros(table.n_rows, bool)
    bad[layout.second[alone] % table.n_rows] = True
    if name := layout.places[place].id:
        what = "an item paired with itself"
        if alone.all() or (layout.listed and bad.mean() > _FEW_LISTS):
            remedy = "Correct one of the ids, or remove the row."
            if len(layout.places) == 1:
                remedy += f" If several judges share a group, give {search.option(judge='NAME')}."
            table.fail(bad, name, "the item {} is paired with itself", remedy)
        if layout.alike and (layout.answer[alone] < 0.5).mean() > 0.5 and alone.sum() > 2:
            remedy = (
                "If the ids are from two tables, add the columns source_dataset_l and "
                "source_dataset_r, which name each side's table."
            )
            table.fail(bad, name, "the item {} is paired with itself, and called different", remedy)
    elif alone.all():
        raise InputError(f"{table.source}: the two items of every pair have equal features.")
    search.left_out.append(
        f"{count(int(alone.sum()), 'answer')} about {what}, from {table.row_name(row)}"
    )
    return ~alone


def _or_ones(layout: Layout) -> Floats:
    return np.ones(len(layout.answer)) if layout.weight is None else layout.weight


def _account(search: Search, layout: Layout, is_turned: bool) -> str:
    roles = "; ".join(
        f"{role.replace('_', ' ')}: {listing(columns, 4)}" for role, columns in search.taken.items()
    )
    turned = " Every answer is turned round." if is_turned else ""
    return " ".join([f"{layout.title} ({roles}).{turned}", *search.notes])


def _traits(features: SourceTable, row: int) -> str:
    shown = list(features.columns)[:3]
    return ", ".join(f"{name} {quote(features.text(name)[row] or '')}" for name in shown)


def _example(table: SourceTable, layout: Layout, item: Ints, ids: Ids, items: Items | None) -> str:
    """Spell out the first clear answer, together with the others in its row about that pair."""
    k = int((np.abs(layout.answer - 0.5) > 0.25).argmax())
    together = (layout.first == layout.first[k]) & (layout.second == layout.second[k])
    outcome = float(np.average(layout.answer[together], weights=_or_ones(layout)[together]))
    one, other = (
        f"the item with {_traits(items.features, row)}"
        if items and items.numbered
        else quote(ids.text[row])
        for row in item.ravel()[[layout.first[k], layout.second[k]]].tolist()
    )
    if layout.alike:
        statement = f"{one} and {other} are {'alike' if outcome >= 0.5 else 'different'}"
    elif outcome == 0.5:
        statement = f"{one} ties with {other}"
    else:
        statement = (
            f"{one} is larger than {other}" if outcome > 0.5 else f"{other} is larger than {one}"
        )
    partly = "" if outcome in (0, 0.5, 1) else f", with {max(outcome, 1 - outcome):.0%} of the vote"
    where = table.row_name(int(layout.first[k] % table.n_rows))
    return f"{where.capitalize()} says that {statement}{partly}."
