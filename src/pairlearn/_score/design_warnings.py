"""Warnings about which items were paired, and about columns that should not be features."""

import re

import numpy as np

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._data.encoders.encoder import Encoder
from pairlearn._data.tables.notation import read_numbers
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._layouts.names import is_prompt
from pairlearn._utils.errors import listing
from pairlearn._utils.types import Floats, Singles
from pairlearn._utils.warnings import warn

_ENOUGH_PAIRS = 30
_MOST_CHECKED = 5_000
_UNLIKE = 0.5
"""In standard deviations."""
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|index|key|row|unnamed: ?0)$)|[a-z]I[Dd]$")


def warn_if_design_is_poor(
    table: SourceTable,
    encoder: Encoder,
    features: Singles,
    counts: PairCounts,
    ordered: bool,
    by: str | None = None,
) -> None:
    """`counts` numbers the rows of the table. `ordered` says that it holds comparisons.

    `by` is a column whose groups have their own targets, and so need no pairs between them.
    """
    if encoder.is_sparse:
        return
    some = counts.thinned(_MOST_CHECKED)
    compared, others = np.flatnonzero(counts.degrees), np.flatnonzero(counts.degrees == 0)
    if min(len(compared), len(others)) < _ENOUGH_PAIRS or len(others) < len(compared) / 3:
        compared = others = others[:0]
    groups = [each[:: 1 + len(each) // _MOST_CHECKED] for each in (compared, others)]
    columns = [features[rows].T for rows in (some.first, some.second, *groups)]
    frozen, unlike, copies, ids = [], [], [], []
    for feature, position in zip(encoder.features, encoder.positions, strict=True):
        if feature.has_own_penalty or feature.name in encoder.prompts:
            continue
        numeric = feature.holds == "number"
        first, second, inside, outside = (each[position].copy() for each in columns)
        equal = (first == second) | (np.isnan(first) & np.isnan(second))
        shared_on_purpose = feature.name == by or (ordered and identifies_prompt(feature.name))
        if not shared_on_purpose and equal.all() and _would_differ(first):
            frozen.append(feature.name)
        if len(inside) and _unlike(inside, outside, not numeric):
            unlike.append(feature.name)
        guess = np.nan_to_num(np.sign(first - second)) if ordered else 2.0 * equal - 1
        if _foretells(some, guess) and (numeric or not ordered):
            copies.append(feature.name)
        if numeric and table.named and _is_id(table, feature.name):
            ids.append(feature.name)
    for code, names, message in (
        (
            "constant_in_pairs",
            frozen,
            "Both items of every pair have the same {}, so the answers can't show what it does. "
            "To compare predictions across it, add pairs that differ in it.",
        ),
        (
            "unlike_the_rest",
            unlike,
            "The compared items are unlike the other rows in {}, so predictions for rows like "
            "those others may be wrong. Add pairs that include some of them.",
        ),
        (
            "copy_of_answer",
            copies,
            "The column {} alone gives nearly every answer, so it may be a copy of what was asked "
            "about. If new rows won't have it, leave it out.",
        ),
        (
            "id_as_number",
            ids,
            "The column {} looks like an id, but is used as a number. If it is one, leave it out.",
        ),
    ):
        if names:
            warn(code, message.format(listing(names, 4)))


def identifies_prompt(name: str) -> bool:
    """Whether a column's name says that it holds each item's prompt, or the prompt's id."""
    return is_prompt(_ID_NAME.sub(lambda ending: ending[0][:1], name))


def _would_differ(values: Singles) -> bool:
    """Whether as many random pairs of these values would surely include unequal ones."""
    shares = np.unique(values, return_counts=True)[1] / len(values)
    return bool(len(values) * (1 - shares @ shares) > 10)


def _unlike(compared: Singles, others: Singles, categories: bool) -> bool:
    a, b = (
        each[:, None] == np.arange(10) if categories else np.nan_to_num(each)[:, None]
        for each in (compared, others)
    )
    spread = np.sqrt((a.var(axis=0) + b.var(axis=0)) / 2)
    luck = 5 * np.sqrt(1 / len(a) + 1 / len(b))
    return bool((np.abs(a.mean(axis=0) - b.mean(axis=0)) > max(_UNLIKE, luck) * spread).any())


def _foretells(counts: PairCounts, guess: Floats) -> bool:
    """Whether the guesses, or their opposites, get nearly all clear answers of both kinds right."""
    answer = np.sign(counts.yes - counts.no)
    if min((answer > 0).sum(), (answer < 0).sum()) < _ENOUGH_PAIRS:
        return False
    return bool(abs(guess[answer > 0].mean() - guess[answer < 0].mean()) > 1.98)


def _is_id(table: SourceTable, name: str) -> bool:
    """Ids are distinct whole numbers, which either count up or have an id's name."""
    first = table.columns[name][:100]
    if table.n_rows < _ENOUGH_PAIRS or (read_numbers(first).values % 1 > 0).any():
        return False
    values = table.read_numbers(name).values
    distinct = np.unique(values)
    n_rows = len(values) if table.origin is None else table.origin[-1] + 1
    counts_up = distinct[-1] - distinct[0] < 1.1 * n_rows
    return len(distinct) == len(values) and bool(counts_up or _ID_NAME.search(name))
