"""The answers behind a leaderboard, one by one, since clustered errors need them unmerged."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.tables.cells import factorised
from pairlearn._judges.clustered_errors import Clustering
from pairlearn._judges.regression import PairedRegression
from pairlearn._judges.verdicts import ORDERED, Replies, numbered
from pairlearn._layouts.controls import SIDE
from pairlearn._layouts.inline import Items
from pairlearn._layouts.reader import Origin, Reading
from pairlearn._utils.distinct import distinct
from pairlearn._utils.types import Floats, Ints


@dataclass(frozen=True)
class Battles:
    """Each array has an entry, or a row, for each answer."""

    first: Ints
    second: Ints
    outcome: Floats
    weight: Floats
    copies: Floats
    """How many independent answers, or lists, the weight counts."""
    covariates: Floats
    side: Floats
    """1 where the first item was shown first, and 0 where that is not known."""
    judge: Ints
    clusters: Ints
    """A column for each that the user named."""
    lists: Ints | None
    """The ranked list that each answer came from, or -1."""
    names: list[str]
    judges: list[str]
    terms: list[str]
    """The names of the items, of the judges and of the covariates."""
    membership: Floats | float = 1.0
    """In a segment's table: the chance that each answer's judge is in that segment."""

    def take(self, at: Ints) -> "Battles":
        """Return these answers, and only their items and judges."""
        arrays = {each.name: getattr(self, each.name) for each in fields(self)}
        rows = slice(None) if np.array_equal(at, np.arange(len(self.first))) else at  # No copies
        part: dict[str, Any] = {k: v[rows] for k, v in arrays.items() if isinstance(v, np.ndarray)}
        items, item = distinct(np.append(part["first"], part["second"]))
        part["first"], part["second"] = item.reshape(2, -1)
        judges, part["judge"] = distinct(part["judge"])
        part |= {
            "names": [self.names[k] for k in items],
            "judges": [self.judges[k] for k in judges],
        }
        return replace(self, **part)

    def with_terms(self, kept: Sequence[int]) -> "Battles":
        terms = [self.terms[k] for k in kept]
        return replace(self, covariates=self.covariates[:, list(kept)], terms=terms)

    @property
    def regression(self) -> PairedRegression:
        return PairedRegression(self.first, self.second, len(self.names), self.covariates)

    @property
    def votes(self) -> Floats:
        """For each answer's first item, and for its second."""
        return self.membership * self.weight * np.stack([self.outcome, 1 - self.outcome])

    @property
    def replies(self) -> Replies:
        return Replies.of(np.array(self.judges, object), self.judge, self.outcome, self.weight)

    @cached_property
    def groupings(self) -> list[Clustering]:
        """The ways in which answers hang together. A column of clusters may be the judges."""
        given = [Clustering(distinct(each)[1], "cluster") for each in self.clusters.T]
        given.insert(0, Clustering(self.judge, "judge"))
        if self.lists is not None:
            alone = self.lists.max() + 1 + np.arange(len(self.lists))
            given.append(
                Clustering(distinct(np.where(self.lists < 0, alone, self.lists))[1], "list")
            )
        kept: list[Clustering] = []
        for each in given:
            if each.codes.any() and not any(map(each.is_like, kept)):
                kept.append(each)
        return kept


def battles_of(items: Items, pairs: Comparisons, readings: Sequence[Reading]) -> Battles:
    """The last term is the side, unless the user has asked for that among the controls."""
    origins = [each.origin for each in readings]
    fraction = np.concatenate(
        [np.ones(len(each.row)) if each.fraction is None else each.fraction for each in origins]
    )
    weight, copies = pairs.weight, np.rint(pairs.weight / fraction)
    if not np.allclose(copies * fraction, weight, atol=0):  # A survey's weights count nothing.
        copies = np.ones(len(weight))
        weight = weight / np.mean(weight[weight > 0] / fraction[weight > 0])
    columns, side = dict(pairs.covariates or {}), np.concatenate([*map(_sides, readings)])
    if SIDE not in map(str.casefold, columns):
        columns[SIDE] = side
    judges, judge = numbered(pairs.judge, pairs.n_pairs)
    return Battles(
        pairs.first,
        pairs.second,
        pairs.outcome,
        weight,
        copies,
        np.array([*columns.values()]).T,
        side,
        judge,
        np.empty((len(weight), 0), np.intp),
        pairs._lists,
        _names(items),
        judges.tolist(),
        list(columns),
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
