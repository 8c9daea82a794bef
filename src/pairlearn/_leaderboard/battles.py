"""From a table as it was read to the answers behind a leaderboard.

They stay one by one, since clustered errors need them unmerged.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.answers.labels import spellings
from pairlearn._data.tables.cells import factorised
from pairlearn._judges.clustered_errors import Clustering
from pairlearn._judges.regression import PairedRegression
from pairlearn._judges.verdicts import Replies, numbered, on_one_side
from pairlearn._layouts.controls import SIDE, is_length, lengths_among
from pairlearn._layouts.names import may_be_prompt
from pairlearn._layouts.reader import Reading
from pairlearn._utils import limits
from pairlearn._utils.arrays import Floats, Ints, distinct
from pairlearn._utils.errors import PairsError, quote
from pairlearn._utils.figures import rounded
from pairlearn._utils.warnings import Private, warn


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
    offers_side: bool
    """Whether the last term is the side, which then stays only if the answers show a lean."""
    membership: Floats | float = 1.0
    """In a segment's table: the chance that each answer's judge is in that segment."""

    def take(self, at: Ints) -> "Battles":
        """Return these answers, and only their items and judges."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        rows = slice(None) if np.array_equal(at, np.arange(len(self.first))) else at  # No copies
        part: dict[str, Any] = {k: v[rows] for k, v in values.items() if isinstance(v, np.ndarray)}
        items, item = distinct(np.append(part["first"], part["second"]))
        part["first"], part["second"] = item.reshape(2, -1)
        judges, part["judge"] = distinct(part["judge"])
        part["names"] = [self.names[k] for k in items]
        return replace(self, **part, judges=[self.judges[k] for k in judges])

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
    def clusterings(self) -> list[Clustering]:
        """The ways in which answers hang together. A column of clusters may be the judges."""
        candidates = [Clustering(self.judge, "judge")]
        candidates += [Clustering(distinct(column)[1], "cluster") for column in self.clusters.T]
        if self.lists is not None:
            alone = self.lists.max() + 1 + np.arange(len(self.lists))
            codes = distinct(np.where(self.lists < 0, alone, self.lists))[1]
            candidates.append(Clustering(codes, "list"))
        kept: list[Clustering] = []
        for candidate in candidates:
            if candidate.n_clusters > 1 and not any(map(candidate.is_like, kept)):
                kept.append(candidate)
        return kept


def battles_of(
    pairs: Comparisons, names: list[str], readings: Sequence[Reading], clusters: Sequence[str]
) -> tuple[Battles, dict[str, str]]:
    """Gather the answers. Also return a note on the unit of each control that was scaled.

    `readings` has the tables that they were read from, if any, in their order.
    """
    weight, copies = _weights_and_copies(pairs, readings)
    covariates, units = _controls(pairs, readings, weight)
    parts = [(reading.answers[2], reading.origin.sided) for reading in readings]
    side = np.concatenate([_sides(*part) for part in parts or [(pairs.outcome, True)]])
    if offers_side := SIDE not in map(str.casefold, covariates):
        covariates[SIDE] = side
    judges, judge = numbered(pairs.judge, pairs.n_pairs)
    codes = [_levels(readings, name, "Correct the name of the clusters.")[1] for name in clusters]
    battles = Battles(
        pairs.first,
        pairs.second,
        pairs.outcome,
        weight,
        copies,
        np.array([*covariates.values()]).T,
        side,
        judge,
        np.array(codes, np.intp).reshape(-1, pairs.n_pairs).T,
        pairs._lists,
        names,
        judges.tolist(),
        list(covariates),
        offers_side,
    )
    _warn_if_spelled_twice(names, "items")
    return battles, units


def _weights_and_copies(pairs: Comparisons, readings: Sequence[Reading]) -> tuple[Floats, Floats]:
    """Whole weights count copies of an answer, or of its list. A survey's count nothing."""
    parts = [
        np.ones(len(origin.row)) if origin.fraction is None else origin.fraction
        for origin in (reading.origin for reading in readings)
    ]
    fraction = np.concatenate(parts) if parts else 1.0
    of_lists = pairs.weight / fraction
    if np.allclose(copies := np.rint(of_lists), of_lists, atol=0):
        return pairs.weight, copies
    return pairs.weight / of_lists[of_lists > 0].mean(), np.ones(pairs.n_pairs)


def _controls(
    pairs: Comparisons, readings: Sequence[Reading], weight: Floats
) -> tuple[dict[str, Floats], dict[str, str]]:
    """Give each contrast of two items a root mean square of 1, and say what its unit then is.

    It is not centred, since 0 must go on favouring neither item.
    """
    covariates, units = dict(pairs.covariates or {}), {}
    for term, column in covariates.items():
        kinds = {reading.contrasts.get(term) for reading in readings} or {
            pairs._contrasts.get(term)
        }
        if len(kinds) > 1:
            raise PairsError(f"{quote(term)} is a stem in some files, and a column in others.")
        kind, size = kinds.pop(), np.sqrt(np.average(column**2, weights=weight))
        if kind and size:
            covariates[term] = column / size
            ratio = kind == "ratio"
            more = f"{rounded(np.exp(size))} times" if ratio else f"{rounded(size)} more than"
            units[term] = (
                f"The effect of {quote(term)} is that of a typical difference, in which one item "
                f"has {more} the other's."
            )
    return covariates, units


def _sides(outcome: Floats, sided: bool) -> Floats:
    """Where nearly all winners are on one side, they were put there afterwards."""
    leads = np.sign(outcome - 0.5)
    return np.full(len(leads), float(sided and not on_one_side(leads.sum(), np.abs(leads).sum())))


def _levels(readings: Sequence[Reading], name: str, remedy: str) -> tuple[list[str], Ints]:
    """Return a column's values in the order of their first mention, and each answer's."""
    parts = []
    for origin in (reading.origin for reading in readings):
        column = origin.table.column(name, remedy)
        alone = origin.table.without(set(origin.table.columns) - {column})
        parts.append(alone.take(origin.row).filled_text(column).rename(""))
    cells, at = factorised(pl.concat(parts))
    values, value = factorised(cells.str.normalize("NFC"))
    return values.to_list(), value[at]


def by_group(battles: Battles, readings: Sequence[Reading], by: str | None) -> dict[str, Ints]:
    """Return the answers with any weight for each value of the column `by`, or all under ""."""
    used = np.flatnonzero(battles.weight)
    groups = {"": used}
    if by is not None:
        names, group = _levels(readings, by, "Correct the name of the categories.")
        if len(names) > limits.LEADERBOARDS:
            raise PairsError(
                f"{quote(by)} has {len(names):,} values, past the limit of "
                f"{limits.LEADERBOARDS:,} leaderboards. Give a column of broader categories."
            )
        ordered = used[np.argsort(group[used], kind="stable")]
        parts = np.split(ordered, np.searchsorted(group[ordered], np.arange(1, len(names))))
        groups = {name: at for name, at in zip(names, parts, strict=True) if len(at)}
    if len(battles.names) > limits.RANKED:
        n = max(len(np.union1d(battles.first[at], battles.second[at])) for at in groups.values())
        if n > limits.RANKED:
            raise PairsError(
                f"There are {n:,} items, past a leaderboard's limit of {limits.RANKED:,}. Rank "
                "them by category, or take the item estimates of a fit, which has no limit."
            )
    _warn_if_spelled_twice(groups, "categories")
    return groups


def _warn_if_spelled_twice(names: Iterable[str], what: str) -> None:
    if twice := [(usual, name) for name, usual in spellings(names).items() if name != usual]:
        warn(
            "spelled_twice",
            "The {what} {one} and {other} differ only by case, spaces or Unicode form, and are "
            "kept apart. If they are one, write them alike.",
            what=what,
            one=Private.cell(twice[0][0]),
            other=Private.cell(twice[0][1]),
        )


def warn_of_unused(reading: Reading, clustered: bool) -> None:
    """Name the option for a column that looks like a prompt or a length."""
    table, unused = reading.origin.table, reading.unused
    prompts = (name for name in unused if may_be_prompt(name) and not is_length(name))
    sizes = {name: table.text(name).n_unique() for name in prompts}
    recurring = [name for name in sizes if 1 < sizes[name] < table.n_rows]
    if recurring and not clustered:
        prompt = max(recurring, key=sizes.__getitem__)
        table.warn(
            "unused_prompt",
            "{where}: {name} looks like a prompt. Answers to one prompt are not independent, so "
            "the bounds may be too narrow. Allow for that with {option}.",
            name=quote(prompt),
            option=table.spell_option(cluster=prompt),
        )
    # A prompt's own length favours neither item.
    lengths = lengths_among(unused) + [n for n in unused if is_length(n) and not may_be_prompt(n)]
    if lengths and not any(map(is_length, reading.covariates)):
        table.warn(
            "unused_length",
            "{where}: {name} looks like a length, which can sway judges. Take its effect out of "
            "the scores with {option}.",
            name=quote(lengths[0]),
            option=table.spell_option(control=lengths[0]),
        )
