"""Warnings about which items were paired, and about columns that should not be features."""

import re

import numpy as np

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._data.encoders.encoder import Encoder
from pairlearn._data.tables.notation import read_numbers
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._layouts.names import is_prompt
from pairlearn._utils.arrays import Floats, Ints, Singles
from pairlearn._utils.errors import listing
from pairlearn._utils.significance import OVERWHELMING
from pairlearn._utils.warnings import warn

_ENOUGH = 30
"""With fewer pairs or rows, any of these patterns could be luck."""
_MOST_CHECKED = 5_000
_MESSAGES = {
    "constant_in_pairs": (
        "Both items of every pair have the same {}, so the answers can't show what it does. "
        "To compare predictions across it, add pairs that differ in it."
    ),
    "unlike_the_rest": (
        "The compared items are unlike the other rows in {}, so predictions for rows like "
        "those others may be wrong. Add pairs that include some of them."
    ),
    "copy_of_answer": (
        "The column {} alone gives nearly every answer, so it may be a copy of what was asked "
        "about. If new rows won't have it, leave it out."
    ),
    "id_as_number": (
        "The column {} looks like an id, but is used as a number. If it is one, leave it out."
    ),
}
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|index|key|row|unnamed: ?0)$)|[a-z]I[Dd]$")


def warn_if_design_is_poor(
    table: SourceTable,
    encoder: Encoder,
    features: Singles,
    counts: PairCounts,
    ordered: bool,
    by: str | None = None,
) -> None:
    """Check each column against the pairs, which are comparisons if `ordered`.

    `counts` numbers the rows of the table. `by` is a column whose groups have their own targets,
    and so need no pairs between them.
    """
    if encoder.is_sparse:
        return
    pairs = counts.thinned(_MOST_CHECKED)
    columns = [features[rows].T for rows in (pairs.first, pairs.second, *_compared_and_not(counts))]
    flagged: dict[str, list[str]] = {code: [] for code in _MESSAGES}
    for feature, position in zip(encoder.features, encoder.positions, strict=True):
        name, numeric = feature.name, feature.holds == "number"
        if feature.has_own_penalty or name in encoder.prompts:
            continue
        first, second, compared, rest = (rows[position].copy() for rows in columns)
        equal = (first == second) | (np.isnan(first) & np.isnan(second))
        shared_on_purpose = name == by or (ordered and identifies_prompt(name))
        if not shared_on_purpose and equal.all() and _would_differ(first):
            flagged["constant_in_pairs"].append(name)
        if len(compared) and _unlike(compared, rest, numeric):
            flagged["unlike_the_rest"].append(name)
        guess = np.nan_to_num(np.sign(first - second)) if ordered else 2.0 * equal - 1
        if _foretells(pairs, guess) and (numeric or not ordered):
            flagged["copy_of_answer"].append(name)
        if numeric and table.named and _is_id(table, name):
            flagged["id_as_number"].append(name)
    for code, names in flagged.items():
        if names:
            warn(code, _MESSAGES[code].format(listing(names, 4)))


def _compared_and_not(counts: PairCounts) -> list[Ints]:
    """Return some rows that are in a pair and some that are not, or none if either are few."""
    compared, rest = np.flatnonzero(counts.degrees), np.flatnonzero(counts.degrees == 0)
    if min(len(compared), len(rest)) < _ENOUGH or len(rest) < len(compared) / 3:
        return [rest[:0], rest[:0]]
    return [rows[:: 1 + len(rows) // _MOST_CHECKED] for rows in (compared, rest)]


def identifies_prompt(name: str) -> bool:
    """Whether a column's name says that it holds each item's prompt, or the prompt's id."""
    return is_prompt(_ID_NAME.sub(lambda ending: ending[0][:1], name))


def _would_differ(values: Singles) -> bool:
    """Whether as many random pairs of these values would surely include unequal ones."""
    shares = np.unique(values, return_counts=True)[1] / len(values)
    return bool(len(values) * (1 - shares @ shares) > 10)


def _unlike(compared: Singles, rest: Singles, numeric: bool, least_gap: float = 0.5) -> bool:
    """Whether the means, or the shares of a common level, are `least_gap` deviations apart."""
    if numeric:
        a, b = np.nan_to_num(compared)[:, None], np.nan_to_num(rest)[:, None]
    else:
        a, b = compared[:, None] == np.arange(10), rest[:, None] == np.arange(10)
    spread = np.sqrt((a.var(axis=0) + b.var(axis=0)) / 2)
    luck = OVERWHELMING.z * np.sqrt(1 / len(a) + 1 / len(b))
    return bool((np.abs(a.mean(axis=0) - b.mean(axis=0)) > max(least_gap, luck) * spread).any())


def _foretells(counts: PairCounts, guess: Floats) -> bool:
    """Whether the guesses, or their opposites, get nearly all clear answers of both kinds right."""
    answer = np.sign(counts.yes - counts.no)
    if min((answer > 0).sum(), (answer < 0).sum()) < _ENOUGH:
        return False
    return bool(abs(guess[answer > 0].mean() - guess[answer < 0].mean()) > 1.98)


def _is_id(table: SourceTable, name: str) -> bool:
    """Whether a column holds distinct whole numbers that count up, or have an id's name."""
    first = table.columns[name][:100]
    if table.n_rows < _ENOUGH or (read_numbers(first).values % 1 > 0).any():
        return False
    values = table.read_numbers(name).values
    distinct = np.unique(values)
    n_rows = len(values) if table.origin is None else table.origin[-1] + 1
    counts_up = distinct[-1] - distinct[0] < 1.1 * n_rows
    return len(distinct) == len(values) and bool(counts_up or _ID_NAME.search(name))
