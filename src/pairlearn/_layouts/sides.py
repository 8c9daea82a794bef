"""The columns that hold the two items of a row: their ids, their features, or both."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from pairlearn._data.tables.notation import read_numbers
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._layouts import names
from pairlearn._layouts.inline import first_equal
from pairlearn._layouts.names import Family, Twins, find_twins
from pairlearn._layouts.search import GLANCE, Layout, Place, Search, either
from pairlearn._utils.errors import InputError, listing

TALLIES = ("win", "wins", "won", "winner", "votes", "vote", "count", "n", "chosen", "preferred")
SCORES = ("score", "scores", "goals", "points", "rating")
_JUDGMENTS = {*SCORES, "ratings", "reward", "grade", "rank"}
_RESULTS = {*TALLIES, "loss", "losses", "lost", "share", "pct", "percent", "prob", "probability"}
_LONG_TEXT = 60
_NEARLY_ALL, _MANY_ANSWERS = 0.9, 20


def named_sides(
    search: Search, roles: tuple[str, str], families: Sequence[Family]
) -> tuple[str, str] | None:
    """Take two columns that the user named, or whose names say that they hold ids."""
    one, other = (search.named.get(role) or search.table.find(role) for role in roles)
    third = roles[0] not in search.named and "" in names.find_series(search.table.columns)
    if one and other and one != other and not (third and roles[0] == "first"):
        return _keep(search, roles, (one, other))
    named = [search.named[role] for role in roles if role in search.named]
    found = [
        (not all(map(search.holds_ids, twins.columns)), sureness, k, twins.columns)
        for k, twins in enumerate(find_twins([*_could_be_ids(search), *named], families))
        if (sureness := 0 if named else names.names_items(twins.stem)) is not None
        and all(search.named.get(r, c) == c for r, c in zip(roles, twins.columns, strict=True))
    ]
    return _keep(search, roles, min(found)[-1]) if found else None


def has_named_sides(search: Search) -> bool:
    kinds = (("first", "second"), names.SIDES), (("winner", "loser"), names.WINNER_FIRST)
    return any(named_sides(search.anew(), roles, families) for roles, families in kinds)


def guessed_sides(
    search: Search, roles: tuple[str, str], families: Sequence[Family]
) -> tuple[str, str] | None:
    """Take the only two columns that can hold the ids, by their cells."""
    twins = [each for each in find_twins(_could_be_ids(search), families) if not counts_wins(each)]
    if search.ids is None:
        if len(twins) > 1:
            twins = [each for each in twins if _name_the_winners(search, each)]
        are_ids = len(twins) == 1 and not _have_fractions(search, twins[0])
        return _keep(search, roles, twins[0].columns) if are_ids else None
    found = [each.columns for each in twins if all(map(search.holds_ids, each.columns))]
    if len(found) > 1:
        options = either(search.option(**dict(zip(roles, each, strict=True))) for each in found[:4])
        raise InputError(
            f"{search.table.source}: {listing(name for each in found for name in each)} could all "
            f"hold ids. Name the two that do, with {options}."
        )
    return _keep(search, roles, found[0]) if found else None


def adjacent_items(table: SourceTable, columns: Sequence[str]) -> list[str] | None:
    """Return the first run of columns that share values, and never within a row, as ids do."""
    run: list[str] = []
    for name in columns:
        if all(_hold_other_items(table.text(name), table.text(other)) for other in run):
            run.append(name)
        elif len(run) > 1:
            break
        else:
            run = [name]
    return run if len(run) > 1 else None


def _hold_other_items(one: pl.Series, other: pl.Series) -> bool:
    cells = set(one.drop_nulls()), set(other.drop_nulls())
    shared = 4 * len(cells[0] & cells[1]) > len(cells[0] | cells[1]) > 2
    return shared and (one == other).sum() <= 0.01 * len(one)


def _have_fractions(search: Search, twins: Twins) -> bool:
    return any(
        search.table.text(n).str.contains(r"^-?\d*[.,]\d*[1-9]").any() for n in twins.columns
    )


def _name_the_winners(search: Search, twins: Twins) -> bool:
    """Return whether a column of answers repeats these cells, which shows them to be ids."""
    one, other = (search.table.text(name).head(GLANCE) for name in twins.columns)
    answers = (
        search.table.text(n).head(GLANCE)
        for r in ("winner", "answer")
        for n in search.candidates(r)
    )
    return any(
        text.n_unique() > 3 and 2 * ((text == one) | (text == other)).sum() > len(text)
        for text in answers
    )


def _could_be_ids(search: Search) -> list[str]:
    features = search.lists.get("features", []) if search.ids is None else []
    return [name for name in search.free if name not in features]


def places(
    search: Search, sides: tuple[str, str] | None, families: Sequence[Family], layout: Layout
) -> list[Place]:
    """With no table of items, the twins that are left are the items' features."""
    twins = feature_twins(search, families) if search.ids is None else []
    texts = bool(sides and search.ids is None and _are_texts(search, sides))
    others = [each for each in twins if not _judges_them(search, each, layout, texts)]
    lone = len(others) == 1 < len(twins) and "features" not in search.lists
    if lone and not sides and not _have_fractions(search, others[0]):
        # With the columns that restate the answer set apart, this is a single pair of columns.
        roles = ("winner", "loser") if layout.winner_first else ("first", "second")
        return places(search, _keep(search, roles, others[0].columns), families, layout)
    twins = others if others or sides else twins
    search.keep("features", (name for each in twins for name in each.columns))
    features = [{each.stem: each.columns[k] for each in twins} for k in range(2)]
    if sides and (texts or (layout.alike and _are_fields(search, sides, twins))):
        stem = next((each.stem for each in find_twins(sides, families)), "") or "text"
        return [Place(None, {stem: side} | own) for side, own in zip(sides, features, strict=True)]
    return [Place(sides[k] if sides else None, features[k]) for k in range(2)]


def _judges_them(search: Search, twins: Twins, layout: Layout, of_texts: bool) -> bool:
    """Tell scores or counts that restate the answers, which no new item has, from a feature."""
    if layout.alike or twins.columns[0] in search.lists.get("features", []):
        return False
    words = set(names.tokens(twins.stem))
    if of_texts and words & _JUDGMENTS:
        return True
    one, other = (read_numbers(search.table.columns[name]).values for name in twins.columns)
    votes = (layout.answer - 0.5) * (1 if layout.weight is None else layout.weight)
    lead = np.bincount(layout.first, votes, search.table.n_rows)
    # Under any name, two shares of one total are no traits of two items, and nor are two counts.
    restated = np.ptp(one + other) < 0.02 or np.allclose(one - other, 2 * lead)
    agreement = np.nan_to_num(np.sign(one - other)) * np.sign(lead)
    if not (restated or words & _JUDGMENTS or words & _RESULTS):
        always = abs(agreement.sum()) == np.count_nonzero(lead) >= _MANY_ANSWERS
        return bool(always and _varies_for_a_name(search, twins))
    return bool(abs(agreement.sum()) > _NEARLY_ALL * np.abs(agreement).sum())


def _varies_for_a_name(search: Search, twins: Twins) -> bool:
    """Return whether two other columns name the items, and these differ for one name."""
    table = search.table.take(slice(0, GLANCE))
    values = pl.concat([table.text(name).rename("") for name in twins.columns])
    for other in find_twins(search.free, [twins.family]):
        labels = pl.concat([table.text(name).rename("") for name in other.columns])
        if read_numbers(labels).words.all() and adjacent_items(table, other.columns):
            return not values.eq_missing(values[first_equal([labels])]).all()
    return False


def _are_fields(search: Search, sides: tuple[str, str], twins: list[Twins]) -> bool:
    """Records that are to be matched may share a name, which is then a field and no id."""
    if not twins or "first" in search.named or "name" not in names.tokens(sides[0]):
        return False
    columns = [sides, *(each.columns for each in twins)]
    text = [pl.concat([search.table.text(name).rename("") for name in two]) for two in columns]
    return len(np.unique(first_equal(text))) > text[0].n_unique()


def feature_twins(search: Search, families: Sequence[Family]) -> list[Twins]:
    """Return the twins of the one family that best explains the names, as x1_a has two."""
    by_family: dict[Family, list[Twins]] = {}
    claimed: set[tuple[Family, str]] = set()
    for twins in sorted(find_twins(search.free, families), key=lambda each: -each.plain):
        claims = {(twins.family, name) for name in (*twins.columns, f"\0{twins.stem}")}
        if twins.stem and not counts_wins(twins) and not claims & claimed:
            claimed |= claims
            by_family.setdefault(twins.family, []).append(twins)
    answers = [name for role in ("winner", "answer") for name in search.taken.get(role, [])]
    said = {
        word
        for name in answers
        for cell in search.table.text(name).drop_nulls().unique().head(20)
        for word in names.tokens(cell)
    }

    def merit(family: Family) -> tuple[int, bool, int]:
        found = by_family[family]
        return len(found), set(family) <= said, sum(twins.plain for twins in found)

    best = max((family for family in families if family in by_family), key=merit, default=None)
    position = {name: j for j, name in enumerate(search.table.columns)}
    return sorted(by_family[best], key=lambda each: position[each.columns[0]]) if best else []


def counts_wins(twins: Twins) -> bool:
    """Return whether the twins count wins, as win1 and winner_model_a do."""
    rest = [word for word in names.tokens(twins.stem) if word not in names.ITEMS]
    return bool(rest) and set(rest) <= set(TALLIES)


def _are_texts(search: Search, sides: tuple[str, str]) -> bool:
    """Tell the things themselves, such as two replies, from names for them."""
    if {side.casefold() for side in sides} in ({"first", "second"}, {"winner", "loser"}):
        return False
    text = pl.concat([search.table.text(side).rename("") for side in sides]).fill_null("")
    spaced = text.str.count_matches(" ").to_numpy().mean() > 4
    return bool(
        spaced
        and (
            text.str.len_chars().to_numpy().mean() > _LONG_TEXT
            or text.is_unique().to_numpy().mean() > 0.5
        )
    )


def _keep(search: Search, roles: tuple[str, str], columns: tuple[str, str]) -> tuple[str, str]:
    for role, column in zip(roles, columns, strict=True):
        search.keep(role, [column])
    return columns
