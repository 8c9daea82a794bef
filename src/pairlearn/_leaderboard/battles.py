"""From a table as it was read to the answers behind a leaderboard.

They stay one by one, since clustered errors need them unmerged.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.answers.labels import spellings
from pairlearn._data.answers.pair_counts import pair_keys
from pairlearn._data.tables.cells import factorised
from pairlearn._data.tables.ids import loosely
from pairlearn._judges.clustered_errors import Clustering
from pairlearn._judges.regression import PairedRegression
from pairlearn._judges.verdicts import Replies, numbered, on_one_side
from pairlearn._layouts.controls import SIDE, is_length
from pairlearn._layouts.names import SIDES, may_be_prompt, twin_columns
from pairlearn._layouts.reader import Reading
from pairlearn._utils import limits
from pairlearn._utils.arrays import Bools, Floats, Ints, distinct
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
    side_biases: Mapping[str, float] = field(default_factory=dict)
    """Those of the judges who got both orders, so that their answers have no side."""
    # The rest is only for a table with trusted judges.
    trusted: Bools | None = None
    keys: Ints = field(default_factory=lambda: np.empty(0, np.intp))
    """Equal for two answers about one battle."""
    is_matched: bool = False
    """Whether a column tells the battles apart. Otherwise the keys are those of the pairs."""
    lengths: Floats | None = None
    """The log ratio of the two items' lengths, or 0 where a file lacks them."""
    categories: Ints = field(default_factory=lambda: np.empty((0, 0), np.intp))
    category_names: Sequence[str] = ()
    """Spare columns of a few values, in which a sample must be like the rest. -1 is for none."""

    def rows(self, at: Ints) -> "Battles":
        """Return these answers, and only their judges. The items keep their numbers."""
        values, n = {each.name: getattr(self, each.name) for each in fields(self)}, len(self.first)
        rows = slice(None) if np.array_equal(at, np.arange(n)) else at  # No copies
        part: dict[str, Any] = {
            k: v[rows] for k, v in values.items() if isinstance(v, np.ndarray) and len(v) == n
        }
        judges, part["judge"] = distinct(part["judge"])
        return replace(self, **part, judges=[self.judges[k] for k in judges])

    def take(self, at: Ints) -> "Battles":
        """Return these answers, and only their items and judges."""
        part = self.rows(at)
        items, item = distinct(np.append(part.first, part.second))
        first, second = item.reshape(2, -1)
        return replace(part, first=first, second=second, names=[self.names[k] for k in items])

    def by_battle(self) -> "Battles":
        """Where several answers are about one battle, make the battles clusters too."""
        if self.is_matched and 1 < len(distinct(self.keys)[0]) < len(self.keys):
            return replace(self, clusters=np.column_stack([self.clusters, self.keys]))
        return self

    def without_controls(self) -> "Battles":
        return replace(self, covariates=self.side[:, None], terms=[SIDE], offers_side=True)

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
    def is_split(self) -> Bools:
        """Marks each share of votes each way. The copies of a tie are all alike."""
        return np.asarray((self.copies > 1) & ~np.isin(self.outcome, (0, 0.5, 1)).all())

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
    judges, judge = numbered(pairs.judge, pairs.n_pairs)
    studies = filter(None, (reading.origin.table.study for reading in readings))
    biases = {name: bias for study in studies for name, bias in study.side_biases.items()}
    side *= np.array([name not in biases for name in judges])[judge]
    if offers_side := SIDE not in map(str.casefold, covariates):
        covariates[SIDE] = side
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
        side_biases=biases,
    )
    _warn_if_spelled_twice(names, "items")
    return battles, units


def with_trust(
    battles: Battles, trusted: Bools, readings: Sequence[Reading], match: str | None
) -> Battles:
    """Mark the trusted answers, and add what is needed to set the others beside them."""
    n_items, battle = len(battles.names), None
    if match is not None:
        values, battle = _levels(readings, match, "Give every file the column to match.")
        battle = factorised(loosely(pl.Series(values)))[1][battle]  # One file's 7 is another's 7.0.
    elif len(readings) == 1 and (np.bincount(readings[0].origin.row) > 1).any():
        battle = readings[0].origin.row  # Each judge has a column.
    keys = pair_keys(battles.first, battles.second, n_items)
    if battle is not None:
        keys = keys + battle.astype(np.int64) * n_items**2
    lengths: Any = None
    if any(reading.lengths is not None for reading in readings):
        lengths = np.concatenate(
            [0.0 * own.origin.row if own.lengths is None else own.lengths for own in readings]
        )
    names, categories = _categories(readings, len(keys))
    return replace(
        battles,
        trusted=trusted,
        keys=distinct(keys)[1],
        is_matched=battle is not None,
        lengths=lengths,
        categories=categories,
        category_names=names,
    )


def _categories(readings: Sequence[Reading], n: int, most: int = 20) -> tuple[list[str], Ints]:
    """Number the values of at `most` so many spare columns, each with no more values than that."""
    columns: dict[str, Ints] = {}
    start = 0
    for reading in readings:
        table, row = reading.origin.table, reading.origin.row
        twins = twin_columns(table.columns, SIDES)
        for name in (name for name in reading.spare[:most] if name not in twins):
            if 1 < (text := table.text(name).fill_null("")).n_unique() <= most:
                codes = columns.setdefault(name, np.full(n, -1))
                codes[start : start + len(row)] = factorised(text)[1][row] + codes.max() + 1
        start += len(row)
    return list(columns), np.array([*columns.values()], np.intp).reshape(-1, n).T


def shared_by_all(readings: Sequence[Reading], fits: Callable[[str], bool]) -> dict[str, int]:
    """Count the values of each spare column whose name fits, and that all tables have filled."""
    tables = [reading.origin.table for reading in readings]
    names = [name for name in readings[0].spare if fits(name)] if readings else []
    columns = {name: [table.find(name) for table in tables] for name in names}
    filled = [
        name
        for name, own in columns.items()
        if all(k and not table.text(k).has_nulls() for table, k in zip(tables, own, strict=True))
    ]
    return {name: len(_levels(readings, name, "")[0]) for name in filled}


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
    if reading.unused_length and not any(map(is_length, reading.covariates)):
        table.warn(
            "unused_length",
            "{where}: {name} looks like a length, which can sway judges. Take its effect out of "
            "the scores with {option}.",
            name=quote(reading.unused_length),
            option=table.spell_option(control=reading.unused_length),
        )
