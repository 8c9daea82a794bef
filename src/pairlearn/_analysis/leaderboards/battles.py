"""The answers behind a leaderboard, one by one, since clustered errors need them unmerged."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.layouts.controls import SIDE
from pairlearn._data.layouts.inline import Items
from pairlearn._data.layouts.reader import Origin, Reading
from pairlearn._data.tables.cells import factorised
from pairlearn._inference.judges.dawid_skene import ORDERED
from pairlearn._utils.distinct import distinct
from pairlearn._utils.types import Floats, Ints


@dataclass(frozen=True)
class Battles:
    """Each array has an entry an answer."""

    first: Ints
    second: Ints
    outcome: Floats
    weight: Floats
    copies: Floats
    """How many independent answers, or lists, the weight counts."""
    covariates: Floats
    unit: Ints
    """Answers with one number are not independent: they share a cluster, or else a list."""
    judge: NDArray[np.object_] | None
    names: list[str]
    terms: list[str]
    """The names of the items, and of the covariates."""
    clustered: bool

    def take(self, at: Ints) -> "Battles":
        """Return these answers, and only their items."""
        arrays = {each.name: getattr(self, each.name) for each in fields(self)}
        rows = slice(None) if np.array_equal(at, np.arange(len(self.first))) else at  # No copies
        part: dict[str, Any] = {k: v[rows] for k, v in arrays.items() if isinstance(v, np.ndarray)}
        items, item = distinct(np.append(part["first"], part["second"]))
        part["first"], part["second"] = item.reshape(2, -1)
        return replace(self, names=[self.names[k] for k in items], **part)

    def with_terms(self, kept: Sequence[int]) -> "Battles":
        terms = [self.terms[k] for k in kept]
        return replace(self, covariates=self.covariates[:, list(kept)], terms=terms)

    def per_item(self, of_first: Floats, of_second: Floats) -> Floats:
        n = len(self.names)
        total = np.bincount(self.first, of_first, n) + np.bincount(self.second, of_second, n)
        return np.asarray(total, float)


def battles_of(items: Items, pairs: Comparisons, readings: Sequence[Reading]) -> Battles:
    """The last term is the side, unless the user has asked for that among the controls."""
    origins = [each.origin for each in readings]
    fraction = np.concatenate([_or(each.fraction, np.ones(len(each.row))) for each in origins])
    weight, copies = pairs.weight, np.rint(pairs.weight / fraction)
    if not np.allclose(copies * fraction, weight, atol=0):  # A survey's weights count nothing.
        copies = np.ones(len(weight))
        weight = weight / np.mean(weight[weight > 0] / fraction[weight > 0])
    columns = dict(pairs.covariates or {})
    if SIDE not in map(str.casefold, columns):
        columns[SIDE] = np.concatenate([*map(_sides, readings)])
    lists = [_or(each.group, np.arange(len(each.row))) for each in origins]
    starts = np.cumsum([0, *(each.max() + 1 for each in lists)])
    return Battles(
        pairs.first,
        pairs.second,
        pairs.outcome,
        weight,
        copies,
        np.array([*columns.values()]).T,
        np.concatenate([each + start for each, start in zip(lists, starts, strict=False)]),
        pairs.judge,
        _names(items),
        list(columns),
        False,
    )


def levels(origins: Sequence[Origin], name: str, remedy: str) -> tuple[list[str], Ints]:
    """Return a column's values in the order of their first mention, and each answer's."""
    parts = (
        each.table.without(set(each.table.columns) - {column}).take(each.row).filled_text(column)
        for each in origins
        for column in [each.table.column(name, remedy)]
    )
    cells, at = factorised(pl.concat([each.rename("") for each in parts]))
    values, value = factorised(cells.str.normalize("NFC"))
    return values.to_list(), value[at]


def _or(given: NDArray[Any] | None, otherwise: NDArray[Any]) -> NDArray[Any]:
    return otherwise if given is None else given


def _sides(reading: Reading) -> Floats:
    """Where nearly all winners are on one side, they were put there afterwards."""
    leads = np.sign(reading.answers[2] - 0.5)
    shown = reading.origin.sided and abs(leads.sum()) < (2 * ORDERED - 1) * np.abs(leads).sum()
    return np.full(len(leads), float(shown))


def _names(items: Items) -> list[str]:
    """Items with no id go by their features."""
    if not items.numbered:
        return items.ids.text.to_list()
    cells = [items.features.text(name).fill_null("") for name in items.features.columns]
    return [", ".join(row) for row in zip(*cells, strict=True)]
