"""The columns that hold the two items of a row: their ids, their features, or both."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from pairlearn._data.tables.notation import read_numbers
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._layouts import names
from pairlearn._layouts.inline import first_equal
from pairlearn._layouts.names import Family, Twins, find_twins
from pairlearn._layouts.search import (
    BY_PLACE,
    BY_RESULT,
    GLANCE,
    Layout,
    Place,
    Search,
    distinct_cells,
    either,
)
from pairlearn._utils.errors import InputError, listing

Sides = tuple[str, str]

SCORES = ("score", "scores", "goals", "points", "rating")
_TALLIES = {"win", "wins", "won", "winner", "votes", "vote", "count", "n", "chosen", "preferred"}
_JUDGMENTS = {*SCORES, "ratings", "reward", "grade", "rank"}
_RESULTS = {*_TALLIES, "loss", "losses", "lost", "share", "pct", "percent", "prob", "probability"}
_LONG_TEXT = 60
_NEARLY_ALL, _MANY_ANSWERS = 0.9, 20


def named_sides(search: Search, roles: Sides, families: Sequence[Family]) -> Sides | None:
    """Take two columns that the user named, or whose names say that they hold ids."""
    first, second = (search.named.get(role) or search.table.find(role) for role in roles)
    has_third = roles == BY_PLACE and "" in names.find_series(search.table.columns)
    if first and second and first != second and (search.is_named("first") or not has_third):
        return _keep(search, roles, (first, second))
    named = [search.named[role] for role in roles if role in search.named]
    ranked = []
    for k, twins in enumerate(find_twins([*_could_be_ids(search), *named], families)):
        sureness = 0 if named else names.names_items(twins.stem)
        as_named = tuple(map(search.named.get, roles, twins.columns)) == twins.columns
        if sureness is not None and as_named:
            ranked.append((not all(map(search.holds_ids, twins.columns)), sureness, k, twins))
    return _keep(search, roles, min(ranked)[-1].columns) if ranked else None


def has_named_sides(search: Search) -> bool:
    kinds = (BY_PLACE, names.SIDES), (BY_RESULT, names.WINNER_FIRST)
    return any(named_sides(search.anew(), roles, families) for roles, families in kinds)


def guessed_sides(search: Search, roles: Sides, families: Sequence[Family]) -> Sides | None:
    """Take the only two columns that can hold the ids, by their cells."""
    every = find_twins(_could_be_ids(search), families)
    rivals = [twins.columns for twins in every if not counts_wins(twins)]
    if search.ids is None:
        if len(rivals) > 1:
            rivals = [sides for sides in rivals if _name_the_winners(search, sides)]
        are_ids = len(rivals) == 1 and not _have_fractions(search, rivals[0])
        return _keep(search, roles, rivals[0]) if are_ids else None
    rivals = [sides for sides in rivals if all(map(search.holds_ids, sides))]
    if len(rivals) > 1:
        options = (search.option(**dict(zip(roles, sides, strict=True))) for sides in rivals[:4])
        raise InputError(
            f"{search.table.source}: {listing(name for sides in rivals for name in sides)} could "
            f"all hold ids. Name the two that do, with {either(options)}."
        )
    return _keep(search, roles, rivals[0]) if rivals else None


def adjacent_items(table: SourceTable, columns: Sequence[str]) -> list[str] | None:
    """Return the first run of columns that share values, and never within a row, as ids do."""
    run: list[str] = []
    for name in columns:
        if all(_hold_other_items(table.text(name), table.text(before)) for before in run):
            run.append(name)
        elif len(run) > 1:
            break
        else:
            run = [name]
    return run if len(run) > 1 else None


def places(
    search: Search, sides: Sides | None, families: Sequence[Family], layout: Layout
) -> list[Place]:
    """Return where the two items are. With no table of items, spare twins are their features."""
    if search.ids is not None:
        return [Place(name) for name in sides or (None, None)]
    spare = feature_twins(search, families)
    texts = bool(sides and _are_texts(search, sides))
    twins = [pair for pair in spare if not _restate_answers(search, pair, layout, texts)]
    lone = len(twins) == 1 < len(spare) and "features" not in search.all_named
    if lone and not sides and not _have_fractions(search, twins[0].columns):
        # With the columns that restate the answer set apart, this is a single pair of columns.
        roles = BY_RESULT if layout.winner_first else BY_PLACE
        return places(search, _keep(search, roles, twins[0].columns), families, layout)
    if not twins and not sides:
        twins = spare
    search.keep("features", (name for pair in twins for name in pair.columns))
    features = [{pair.stem: pair.columns[k] for pair in twins} for k in range(2)]
    if sides and (texts or (layout.alike and _are_fields(search, sides, twins))):
        stem = next((pair.stem for pair in find_twins(sides, families)), "") or "text"
        return [Place(None, {stem: sides[k]} | features[k]) for k in range(2)]
    return [Place(sides[k] if sides else None, features[k]) for k in range(2)]


def feature_twins(search: Search, families: Sequence[Family]) -> list[Twins]:
    """Return the twins of the one family that best explains the names, as x1_a has two."""
    by_family: dict[Family, list[Twins]] = {}
    claimed: set[tuple[Family, str]] = set()
    for twins in sorted(find_twins(search.free, families), key=lambda twins: -twins.plain):
        claims = {(twins.family, name) for name in (*twins.columns, f"\0{twins.stem}")}
        if twins.stem and not counts_wins(twins) and not claims & claimed:
            claimed |= claims
            by_family.setdefault(twins.family, []).append(twins)
    if not by_family:
        return []
    said = {
        word
        for name in search.taken_as("winner", "answer")
        for cell in distinct_cells(search.text(name), 20)
        for word in names.tokens(cell)
    }

    def merit(family: Family) -> tuple[int, bool, int]:
        members = by_family[family]
        return len(members), set(family) <= said, sum(twins.plain for twins in members)

    best = max((family for family in families if family in by_family), key=merit)
    position = {name: j for j, name in enumerate(search.table.columns)}
    return sorted(by_family[best], key=lambda twins: position[twins.columns[0]])


def counts_wins(twins: Twins) -> bool:
    """Return whether the twins count wins, as win1 and winner_model_a do."""
    rest = {word for word in names.tokens(twins.stem) if word not in names.ITEMS}
    return bool(rest) and rest <= _TALLIES


def _keep(search: Search, roles: Sides, sides: Sides) -> Sides:
    search.keep_each(roles, sides)
    return sides


def _could_be_ids(search: Search) -> list[str]:
    features = search.all_named.get("features", []) if search.ids is None else []
    return [name for name in search.free if name not in features]


def _name_the_winners(search: Search, sides: Sides) -> bool:
    """Return whether a column of answers repeats these cells, which shows them to be ids."""
    columns = [*sides, *search.candidates("winner"), *search.candidates("answer")]
    first, second, *answers = (search.text(name).head(GLANCE) for name in columns)
    return any(
        text.n_unique() > 3 and 2 * ((text == first) | (text == second)).sum() > len(text)
        for text in answers
    )


def _have_fractions(search: Search, sides: Sides) -> bool:
    return search.stacked(sides).str.contains(r"^-?\d*[.,]\d*[1-9]").any()


def _hold_other_items(left: pl.Series, right: pl.Series) -> bool:
    cells = set(left.drop_nulls()), set(right.drop_nulls())
    shared = 4 * len(cells[0] & cells[1]) > len(cells[0] | cells[1]) > 2
    return shared and (left == right).sum() <= 0.01 * len(left)


def _are_texts(search: Search, sides: Sides) -> bool:
    """Tell the things themselves, such as two replies, from names for them."""
    if {side.casefold() for side in sides} in (set(BY_PLACE), set(BY_RESULT)):
        return False
    text = search.stacked(sides).fill_null("")
    if text.str.count_matches(" ").to_numpy().mean() <= 4:
        return False
    long = text.str.len_chars().to_numpy().mean() > _LONG_TEXT
    return bool(long or text.is_unique().to_numpy().mean() > 0.5)


def _restate_answers(search: Search, twins: Twins, layout: Layout, of_texts: bool) -> bool:
    """Tell scores or counts that restate the answers, which no new item has, from a feature."""
    if layout.alike or twins.columns[0] in search.all_named.get("features", []):
        return False
    words = set(names.tokens(twins.stem))
    if of_texts and words & _JUDGMENTS:
        return True
    first, second = (read_numbers(search.table.columns[name]).values for name in twins.columns)
    votes = (layout.answer - 0.5) * layout.weight_or_ones
    lead = np.bincount(layout.first, votes, search.table.n_rows)
    # Under any name, two shares of one total are no traits of two items, and nor are two counts.
    restated = np.ptp(first + second) < 0.02 or np.allclose(first - second, 2 * lead)
    agreement = np.nan_to_num(np.sign(first - second)) * np.sign(lead)
    if restated or words & _JUDGMENTS or words & _RESULTS:
        return bool(abs(agreement.sum()) > _NEARLY_ALL * np.abs(agreement).sum())
    always = abs(agreement.sum()) == np.count_nonzero(lead) >= _MANY_ANSWERS
    return bool(always and _vary_for_a_name(search, twins))


def _vary_for_a_name(search: Search, twins: Twins) -> bool:
    """Return whether two other columns name the items, and these differ for one name."""
    top = Search(search.table.take(slice(0, GLANCE)), None, search.choices)
    values = top.stacked(twins.columns)
    for labels in find_twins(search.free, [twins.family]):
        text = top.stacked(labels.columns)
        if read_numbers(text).words.all() and adjacent_items(top.table, labels.columns):
            return not values.eq_missing(values[first_equal([text])]).all()
    return False


def _are_fields(search: Search, sides: Sides, twins: list[Twins]) -> bool:
    """Return whether records that are to be matched share a name, which is then no id."""
    if not twins or search.is_named("first") or "name" not in names.tokens(sides[0]):
        return False
    fields = [search.stacked(sides), *(search.stacked(pair.columns) for pair in twins)]
    return len(np.unique(first_equal(fields))) > fields[0].n_unique()
