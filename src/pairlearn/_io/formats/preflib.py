"""PrefLib's orders (.soc, .soi, .toc, .toi and .cat), as a row for each item of each order."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import polars as pl

from pairlearn._data.tables.cells import Column
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._layouts.rank_breaking import MOST_COPIES
from pairlearn._utils.errors import InputError, quote
from pairlearn._utils.warnings import Private, warn

_HEADER = re.compile(r"(?m)^#\s*(DATA\sTYPE|NUMBER\sVOTERS|ALTERNATIVE\sNAME\s\d+)\s*:(.*)")
_LEGACY = re.compile(r"(\d{1,6})\n1,")
"""The older files begin with the number of alternatives, and then list them."""
_LEVEL = r"\d+|\{(?:\d+(?:,\d+)*+)?\}"
_ORDER = re.compile(rf"(\d{{1,15}})[:,]((?:{_LEVEL})(?:,(?:{_LEVEL}))*+)?,?")
_ORDERS = ("soc", "soi", "toc", "toi", "cat")
_GLANCE = 2**16


class _Order(NamedTuple):
    line: int
    n_voters: int
    ranks: list[tuple[str, int]]
    """Its items, each with its rank."""


def is_preflib(text: str) -> bool:
    if legacy := _LEGACY.match(text):
        after = text.split("\n", int(legacy[1]) + 2)[int(legacy[1]) + 1 :]
        return bool(after and re.fullmatch(r"\d+,\d+,\d+\s*", after[0]))
    start = text[:_GLANCE].lstrip()
    return start.startswith("#") and "ALTERNATIVE" in start and bool(_HEADER.search(start))


def read_preflib(text: str, source: str) -> SourceTable:
    """Read the orders. Items in one pair of braces tie, and an unlisted item has no rank."""
    lines = text.split("\n")
    names, n_voters, skipped = _header(text, lines, source)
    orders = [
        _Order(k, *_parse(line, names, f"{source}, row {k}"))
        for k, line in enumerate(lines[skipped:], skipped + 1)
        if line.strip() and not line.lstrip().startswith("#")
    ]
    times = np.array([order.n_voters for order in orders], np.int64)
    sizes = np.array([len(order.ranks) for order in orders], np.intp)
    if n_voters.isdecimal() and n_voters != str(times.sum()):
        warn(
            "voters_differ",
            "{where} states {stated} voters, but its orders have {found}. It may be cut short.",
            where=Private.file(source),
            stated=n_voters[:20],
            found=times.sum(),
        )
    # As with any counts, a few are made into the answers that they are, and many into weights.
    copied = times @ sizes.astype(float) ** 2 <= 2 * MOST_COPIES and times.sum() <= MOST_COPIES
    copies = np.repeat(np.arange(len(orders)), times if copied else 1)
    ranked = [entry for k in copies.tolist() for entry in orders[k].ranks]
    copy_of_row = np.repeat(np.arange(len(copies)), sizes[copies])
    columns: dict[str, Column] = {
        "order": copy_of_row,
        "alternative": pl.Series([name for name, _ in ranked], dtype=pl.String),
        "rank": np.array([rank for _, rank in ranked], np.intp),
    }
    if not copied:
        columns["weight"] = times[copy_of_row]
    roles = {"group": ["order"], "item": ["alternative"], "rank": ["rank"]}
    line_of_row = np.array([order.line for order in orders], np.intp)[copies[copy_of_row]]
    return SourceTable(columns, len(ranked), source, line_of_row, roles=roles)


def _header(text: str, lines: list[str], source: str) -> tuple[dict[str, str], str, int]:
    """Return the alternatives' names by number, the stated voters, and how many lines to skip."""
    if legacy := _LEGACY.match(text):
        end = int(legacy[1]) + 1
        names = {k.strip(): name.strip() for k, _, name in (x.partition(",") for x in lines[1:end])}
        n_voters, skipped = lines[end].split(",")[1], end + 1
    else:
        facts = {" ".join(key.split()): value.strip() for key, value in _HEADER.findall(text)}
        if (kind := facts.pop("DATA TYPE", "soc")).lower() not in _ORDERS:
            raise InputError(
                f"{source} is PrefLib data of the type {quote(kind)}, which holds no orders. Give "
                f"one of {', '.join(_ORDERS)}."
            )
        n_voters, skipped = facts.pop("NUMBER VOTERS", ""), 0
        names = {key.rpartition(" ")[2]: name for key, name in facts.items()}
    times = Counter(names.values())
    names = {
        k: name if name and times[name] == 1 else f"{name} {k}".strip() for k, name in names.items()
    }
    return names, n_voters, skipped


def _parse(line: str, names: dict[str, str], place: str) -> tuple[int, list[tuple[str, int]]]:
    """Return how many voters gave an order, and its items with their ranks."""
    if not (match := _ORDER.fullmatch(re.sub(r"\s*([:,{}])\s*", r"\1", " ".join(line.split())))):
        raise InputError(
            f"{place}: {quote(line)} is no order. Write a count and the alternatives' numbers, as "
            "in '3: 2,{1,4}'."
        )
    ranks: list[tuple[str, int]] = []
    for level in re.findall(_LEVEL, match[2] or ""):
        tied = re.findall(r"\d+", level)
        if strange := [number for number in tied if names and number not in names]:
            raise InputError(f"{place}: the header has no alternative {quote(strange[0])}. Add it.")
        ranks += [(names.get(number, number), len(ranks) + 1) for number in tied]
    if len(dict(ranks)) < len(ranks):
        raise InputError(f"{place}: the order lists an alternative twice. Correct it.")
    return int(match[1]), ranks
