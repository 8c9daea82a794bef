"""Columns of ranks and scores, less the cells that stand for none."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from pairlearn._data.tables.cells import as_text
from pairlearn._data.tables.missing_codes import CODES, missing_codes
from pairlearn._data.tables.notation import read_numbers
from pairlearn._layouts import words
from pairlearn._layouts.search import Search
from pairlearn._utils.errors import InputError, count, listing
from pairlearn._utils.types import Bools, Floats, Ints

_UNPLACED = (
    *("dnf", "dns", "dsq", "dq", "dnq", "dnpq", "dnc", "dnp", "nc", "ret", "ex", "wd", "mc", "cut"),
    *("ocs", "otl", "pu", "ur", "nr", "r", "d", "e", "w", "f", "n", "x", "retired", "withdrawn"),
    *("disqualified", "did not finish", "did not start", "not classified", "unranked"),
    *("not ranked", *words.NO_ANSWER),
)
_DECORATED = r"(?i)^(?:[tp=#]-?\s?([0-9]+)|([0-9]+)\s?(?:st|nd|rd|th|[.=t]))$"
_CODES = np.append(CODES, 9)
_OFTEN, _GLANCE = 0.2, 50


def read_ranks(
    search: Search, columns: Sequence[str], group: Ints, gaps: bool, race: bool = False
) -> Floats:
    """Return the columns end to end, with NaN for no rank. `group` numbers each cell's list.

    With `gaps`, an empty cell is an item that was not in the list. In a `race`, it is one that
    did not finish.
    """
    values, unplaced = _numbers(search, columns)
    if not (gaps or race or unplaced.any() or search.skips("")):
        _refuse_empty(search, columns, np.isnan(values))
    coded = _codes(values, np.bincount(group)[group])
    values = np.where(coded, np.nan, values)
    if _zero_is_no_rank(search, columns, values, group):
        coded |= values == 0
    values = np.where(coded, np.nan, values)
    _say_left_out(search, columns, coded | unplaced if gaps else np.isnan(values), "rank")
    return values


def read_scores(search: Search, columns: Sequence[str]) -> Floats:
    """Return the columns end to end, with NaN for no score. A score may well be 99, or -1."""
    values, unplaced = _numbers(search, columns)
    if not search.skips(""):
        _refuse_empty(search, columns, np.isnan(values) & ~unplaced)
    coded = missing_codes(values) & ((values < -9) | (values > 100))
    all_positive = not (values[~coded] < 0).any()
    for code in np.unique(values[coded]):
        if search.choices.means.get(cell := f"{code:.12g}") == "score":
            continue
        if code > 0 or not all_positive:  # Only a sign that no score has shows a code for certain.
            raise InputError(
                f"{search.table.source}, column {listing(columns, 3)}: {cell} lies far from all "
                f"other scores, and may stand for none. Say which, with "
                f"{search.meanings(cell, 'skip', 'score')}."
            )
        values = np.where(values == code, np.nan, values)
    _say_left_out(search, columns, np.isnan(values), "score")
    return values


def could_be_ranks(search: Search, name: str, most: int) -> bool:
    """Return whether a column holds nothing but places up to `most`, and signs for none."""

    def are_places(values: Floats) -> bool:
        numbers = values[np.isfinite(values) & ~np.isin(values, _CODES)]
        return bool(((numbers >= 0) & (numbers <= most) & (numbers % 0.5 == 0)).all())

    # A glance settles it for most columns of a wide table.
    if not are_places(
        as_text(search.table.columns[name][:_GLANCE]).cast(pl.Float64, strict=False).to_numpy()
    ):
        return False
    read = read_numbers(text := _plain(search, name))
    n_numbers = int((~np.isnan(read.values)).sum())
    # A stray word or two is left for the reading to name.
    strays = (read.words & ~_unplaced(search, text)).sum() if n_numbers else np.inf
    return bool(strays <= n_numbers // 10 and are_places(read.values))


def share_of_rankings(ranks: Floats) -> float:
    """Return the share of the columns with two ranks or more whose ranks are an order's places.

    Equal items may share the highest of their places, or its mean.
    """
    ranks = np.where((ranks > 0) & (ranks <= len(ranks)), ranks, np.nan)
    lists = ranks[:, (~np.isnan(ranks)).sum(axis=0) > 1]
    if not lists.size:
        return 0.0
    cells = pl.DataFrame({"rank": lists.ravel(), "list": np.indices(lists.shape)[1].ravel()})
    rank = pl.col("rank")
    are_places = (rank == rank.rank("min")).all() | (rank == rank.rank("average")).all()
    ordered = cells.drop_nans().group_by("list").agg(are_places & (rank.max() > rank.min()))
    return float(ordered["rank"].to_numpy().mean())


def _plain(search: Search, name: str) -> pl.Series:
    """Write 3rd, T3 and =3 as 3."""
    return search.table.decoded(name).text(name).str.replace(_DECORATED, "${1}${2}")


def _unplaced(search: Search, text: pl.Series) -> Bools:
    cells = text.drop_nulls().unique()
    if not search.choices.means:
        cells = cells.filter(cells.cast(pl.Float64, strict=False).is_null())
    found = [cell for cell in cells if search.skips(cell) or words.phrase(cell) in _UNPLACED]
    return text.is_in(found).fill_null(False).to_numpy()


def _numbers(search: Search, columns: Sequence[str]) -> tuple[Floats, Bools]:
    """Return the numbers, and which cells have a word for none or are to be skipped."""
    values, unplaced = [], []
    for name in columns:
        text = _plain(search, name)
        unplaced.append(_unplaced(search, text))
        table = search.table.with_columns({name: text.set(pl.Series(unplaced[-1]), None)})
        read = table.read_numbers(name)
        option = search.meaning((text[int(read.words.argmax())] or "", "skip"))
        values.append(table.checked(name, read, f"Correct it, or leave it out with {option}."))
        unplaced[-1] = unplaced[-1] | (np.isnan(values[-1]) & text.is_not_null().to_numpy())
    return np.concatenate(values), np.concatenate(unplaced)


def _refuse_empty(search: Search, columns: Sequence[str], empty: Bools) -> None:
    for name, own in zip(columns, empty.reshape(len(columns), -1), strict=True):
        if own.any():
            remedy = f"Fill it in, or leave such rows out with {search.meaning(('', 'skip'))}."
            search.table.fail(own, name, "the value is missing", remedy)


def _codes(values: Floats, size: Ints) -> Bools:
    """Where ranks are places in their own list, a code is one that no such place can be."""
    suspect = np.isin(values, _CODES)
    others = values[~suspect]
    if (others < 0).any():
        return missing_codes(values)
    if (others > size[~suspect]).any():
        return missing_codes(values) | (values < 0)
    return suspect & ((values < 0) | (values > size))


def _zero_is_no_rank(search: Search, columns: Sequence[str], values: Floats, group: Ints) -> bool:
    """Ranks that count from 0 have one in every list, and several only in a tie for the lead."""
    if not (values == 0).any() or search.choices.means.get("0") in ("first", "best"):
        return False
    zeros, ones, size = (
        np.bincount(group, each) for each in (values == 0, values == 1, values >= 0)
    )
    if (values % 0.5 > 0).any() or np.mean(values > np.bincount(group)[group]) > _OFTEN:
        return False  # They are percentiles, or places in one long list.
    lacking, several = (
        (each & (ones > 0)).sum() / (size > 1).sum().clip(1) for each in (zeros == 0, zeros > 1)
    )
    ranked = np.flatnonzero(values > 0)
    tied = np.unique([group[ranked], values[ranked]], axis=1).shape[1] < len(ranked)
    if lacking >= _OFTEN or (several >= _OFTEN and not tied):
        return True
    if not lacking and (not several or (tied and several < 0.5)):
        return False
    raise InputError(
        f"{search.table.source}, column {listing(columns, 3)}: the rank 0 could be the top one, or "
        f"stand for no rank. Say which, with {search.meanings('0', 'first', 'skip')}."
    )


def _say_left_out(search: Search, columns: Sequence[str], gone: Bools, noun: str) -> None:
    if gone.any():
        text = pl.concat([search.table.text(name).rename("") for name in columns]).filter(gone)
        cells = [listing(text.drop_nulls().unique().sort(), 6), "empty" * text.has_nulls()]
        search.left_out.append(
            f"{count(len(text), 'item')} with no {noun} ({' or '.join(filter(None, cells))})"
        )
