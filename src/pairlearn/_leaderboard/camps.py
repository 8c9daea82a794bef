"""A leaderboard's judges: their verdicts, their segments, and a table for each segment."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from pairlearn._data.tables.table import Table
from pairlearn._judges.regression import PairedRegression
from pairlearn._judges.segments import Crowd, Mixture, Segmentation, held_together
from pairlearn._judges.verdicts import agreement, standing_out
from pairlearn._leaderboard.battles import Battles
from pairlearn._leaderboard.standings import Remarks, Settings, Standings, standings
from pairlearn._utils.distinct import distinct
from pairlearn._utils.errors import listing, quote
from pairlearn._utils.types import Floats

_FEW_JUDGES, _MOST_LISTED = 3, 30
_WORTH_A_SEARCH = 2.0
"""The evidence that judges differ, in standard errors, at which camps are looked for unasked."""
_LEAST_MEMBERSHIP = 0.01


@dataclass(frozen=True)
class Board:
    """The tables of one category."""

    rows: Table
    effects: Table
    judges: Table
    segments: Table
    remarks: Remarks


def board(battles: Battles, settings: Settings, segments: int | None, rng: Generator) -> Board:
    """`segments` is their number, or None to choose it."""
    pooled, n_judges = standings(battles, settings), len(battles.judges)
    search = Segmentation(_crowd(battles, pooled), rng)
    differ = (pooled.errors.judges_differ or 0) > _WORTH_A_SEARCH
    if segments == 1:
        camps = search.fit(n) if differ and (n := search.count(most=3)) > 1 else None
        by_taste = camps and not settings.weigh_judges and search.differ_in_taste()
        judges = _verdicts(battles, pooled, search.crowd, camps if by_taste else None)
        if camps:
            _on_camps(battles, settings, pooled, camps)
        if found := standing_out(judges):
            counted = " Their answers count as they were given." * (not settings.weigh_judges)
            pooled.remarks.notes["judges"] = " ".join(found) + counted
        sizes = Table(segment=[1], share=[1.0], n_judges=[n_judges])
        return Board(pooled.rows, pooled.effects, judges, sizes, pooled.remarks)

    n = search.count() if segments is None else min(segments, n_judges)
    mixture = search.fit(n, alike=True)
    membership, remarks = mixture.membership, Remarks()
    if segments and search.count(most=2) == 1:
        remarks.warnings["no_camps"] = (
            "Two segments predict the judges' held-out answers no better than one does, so these "
            "segments may be luck."
        )
    parts = [pooled] if n == 1 else _tables(battles, settings, membership)
    for k, part in reversed(list(enumerate(parts, 1))):
        for own, of_all in zip(vars(part.remarks).values(), vars(remarks).values(), strict=True):
            of_all |= {kind: _about(k, kind, text, parts) for kind, text in own.items()}
    judges = _verdicts(battles, pooled, search.crowd, mixture if n > 1 else None)
    judges |= {"segment": 1 + membership.argmax(axis=1), "probability": membership.max(axis=1)}
    sizes = Table(
        segment=1 + np.arange(len(parts)),
        share=mixture.shares[: len(parts)],
        n_judges=np.bincount(judges["segment"] - 1, minlength=len(parts)),
    )
    rows, effects = (
        stacked("segment", {k: getattr(part, name) for k, part in enumerate(parts, 1)})
        for name in ("rows", "effects")
    )
    return Board(rows, effects, judges, sizes, remarks)


def stacked(name: str, tables: dict[str, Table] | dict[int, Table]) -> Table:
    """Join tables, and put their keys in a first column of this name."""
    parts, keys = list(tables.values()), np.array(list(tables))
    columns = {k: np.concatenate([each[k] for each in parts]) for k in parts[0]}
    keys = keys.astype(object) if keys.dtype.kind == "U" else keys
    return Table({name: np.repeat(keys, [each._n_rows for each in parts])} | columns)


def _about(segment: int, kind: str, text: str, parts: list[Standings]) -> str:
    """Name the segment, unless the same is said of all."""
    said = {(each.remarks.warnings | each.remarks.notes).get(kind) for each in parts}
    return text if len(said) == 1 else f"In segment {segment}: {text}"


def _crowd(battles: Battles, pooled: Standings) -> Crowd:
    """The segments differ in their scores, and share the effects of the controls."""
    regression = pooled.posterior.regression
    offset = regression.covariates @ regression.effects(pooled.posterior.mean)
    blocks = held_together(battles.first, battles.second, battles.lists)
    if battles.clusters.size and battles.lists is None and len(battles.judges) > 1:
        # One prompt's answers give each other away, and would pass for their judge's taste.
        for column in battles.clusters.T[::-1]:
            cells, cell = distinct(battles.judge * (column.max() + 1) + column)
            has_several = np.bincount(cells // (column.max() + 1)) > 1
            blocks = np.where(has_several[battles.judge], cell, blocks)
    return Crowd(
        lambda at: PairedRegression(
            battles.first[at], battles.second[at], len(battles.names), np.empty((len(at), 0))
        ),
        np.arange(len(offset)),
        battles.votes,
        battles.judge,
        offset,
        battles.side * pooled.shows_sides,
        battles.copies,
        blocks,
    )


def _tables(battles: Battles, settings: Settings, membership: Floats) -> list[Standings]:
    """Each answer counts in each segment by its judge's chance of being in it."""
    tables = []
    for chances in membership.T:
        if len(at := np.flatnonzero(chances[battles.judge] > _LEAST_MEMBERSHIP)):
            own = replace(battles, membership=chances[battles.judge]).take(at)
            tables.append(standings(own, settings))
    return tables


def _verdicts(battles: Battles, pooled: Standings, crowd: Crowd, camps: Mixture | None) -> Table:
    """Agreement is always with the table of all the judges."""
    replies, chance = battles.replies, pooled.posterior.left_out(battles.copies)
    if camps:
        table = camps.verdicts(crowd, replies)
        table["agreement"] = agreement(replies, crowd.without_lean(chance))
    else:
        table = crowd.verdicts(replies, chance)
    table["answers"] = replies.per_judge(battles.copies)
    return Table({name: table[name] for name in ("judge", "answers", "agreement", "verdict")})


def _on_camps(battles: Battles, settings: Settings, pooled: Standings, camps: Mixture) -> None:
    warnings, n_judges = pooled.remarks.warnings, len(battles.judges)
    if n_judges > _FEW_JUDGES:
        warnings["camps"] = (
            f"The judges fall into camps that disagree. The largest has {camps.shares[0]:.0%} of "
            "them, and one table may suit no camp. Get a table for each with segments='auto' "
            "(--segments auto)."
        )
        return
    warnings["camps"] = (
        f"The judges {listing(battles.judges)} plainly disagree, so the table depends on who gave "
        "how many answers. Get separate tables with segments='auto' (--segments auto)."
    )
    for k, judge in enumerate(battles.judges):
        own = standings(battles.take(np.flatnonzero(battles.judge == k)), settings)
        names = listing(own.rows["name"], _MOST_LISTED)
        pooled.remarks.notes[f"order {k}"] = f"The order for {quote(judge)}, best first: {names}."
