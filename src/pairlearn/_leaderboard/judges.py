"""A leaderboard's judges: their verdicts, their segments, and a table for each segment."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri

from pairlearn._data.tables.table import Table
from pairlearn._judges.regression import PairedRegression
from pairlearn._judges.segments import Crowd, Mixture, Segmentation, held_together
from pairlearn._judges.verdicts import standing_out
from pairlearn._leaderboard.battles import Battles
from pairlearn._leaderboard.standings import Remarks, Settings, Standings, standings
from pairlearn._utils.distinct import distinct
from pairlearn._utils.errors import listing, quote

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
    pooled = standings(battles, settings)
    search = Segmentation(_crowd(battles, pooled), rng)
    if segments == 1:
        return _together(battles, settings, pooled, search)
    n = search.count() if segments is None else min(segments, len(battles.judges))
    found = _apart(battles, settings, pooled, search.crowd, search.fit(n, alike=True))
    if segments and search.count(most=2) == 1:
        found.remarks.warnings["no_camps"] = (
            "Two segments predict the judges' held-out answers no better than one does, so these "
            "segments may be luck."
        )
    return found


def _together(
    battles: Battles, settings: Settings, pooled: Standings, search: Segmentation
) -> Board:
    """Give one table, and say if the judges disagree."""
    remarks, n_judges = pooled.remarks, len(battles.judges)
    judges = _verdicts(battles, pooled, search.crowd, None)
    if (pooled.errors.judges_differ or 0) > _WORTH_A_SEARCH:
        camps = search.fit(n) if (n := search.count(most=3)) > 1 else None
        if camps and not settings.weigh_judges and search.differ_in_taste():
            # Whoever keeps to their camp has no fault, but may still not follow the table.
            in_camp = _verdicts(battles, pooled, search.crowd, camps)["verdict"]
            in_all = judges["verdict"]
            in_all[~np.isin(in_all, ("sound", "unsure"))] = "differs"
            judges["verdict"] = np.where(in_camp == "sound", in_all, in_camp)
        if n_judges <= _FEW_JUDGES:
            _on_few_judges(battles, settings, remarks, bool(camps))
        elif camps:
            remarks.warnings["camps"] = (
                f"The judges fall into camps that disagree. The largest has {camps.shares[0]:.0%} "
                "of them, and one table may suit no camp. Get a table for each with "
                "segments='auto' (--segments auto)."
            )
    if found := standing_out(judges):
        counted = " Their answers count as they were given." * (not settings.weigh_judges)
        remarks.notes["judges"] = " ".join(found) + counted
    sizes = Table(segment=[1], share=[1.0], n_judges=[n_judges])
    return Board(pooled.rows, pooled.effects, judges, sizes, remarks)


def _apart(
    battles: Battles, settings: Settings, pooled: Standings, crowd: Crowd, camps: Mixture
) -> Board:
    """Give a table for each segment. An answer counts by its judge's chance of being in it."""
    membership, parts = camps.membership, [pooled]
    if is_split := membership.shape[1] > 1:
        chances = (each[battles.judge] for each in membership.T)
        parts = [
            standings(replace(battles, membership=each).take(at), settings)
            for each in chances
            if len(at := np.flatnonzero(each > _LEAST_MEMBERSHIP))
        ]
    judges = _verdicts(battles, pooled, crowd, camps if is_split else None)
    judges |= {"segment": 1 + membership.argmax(axis=1), "probability": membership.max(axis=1)}
    sizes = Table(
        segment=1 + np.arange(len(parts)),
        share=camps.shares[: len(parts)],
        n_judges=np.bincount(judges["segment"] - 1, minlength=len(parts)),
    )
    numbered = dict(enumerate(parts, 1))
    rows = stacked("segment", {k: part.rows for k, part in numbered.items()})
    effects = stacked("segment", {k: part.effects for k, part in numbered.items()})
    remarks = Remarks.of_all({f"segment {k}": part.remarks for k, part in numbered.items()})
    return Board(rows, effects, judges, sizes, remarks)


def stacked(name: str, tables: dict[str, Table] | dict[int, Table]) -> Table:
    """Join tables, and put their keys in a first column of this name."""
    parts, keys = list(tables.values()), np.array(list(tables))
    columns = {k: np.concatenate([each[k] for each in parts]) for k in parts[0]}
    keys = keys.astype(object) if keys.dtype.kind == "U" else keys
    return Table({name: np.repeat(keys, [each._n_rows for each in parts])} | columns)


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


def _verdicts(battles: Battles, pooled: Standings, crowd: Crowd, camps: Mixture | None) -> Table:
    """Hold each judge to their segment's table, or with no `camps` to that of all the judges."""
    replies = battles.replies
    if camps:
        table = camps.verdicts(crowd, replies)
    else:
        table = crowd.verdicts(replies, pooled.posterior.left_out(battles.copies))
    table["answers"] = replies.per_judge(battles.copies)
    return Table({name: table[name] for name in ("judge", "answers", "agreement", "verdict")})


def _on_few_judges(battles: Battles, settings: Settings, remarks: Remarks, in_camps: bool) -> None:
    """Show each judge's order, if they are in camps or surely put two items in opposite orders."""
    tables = {
        judge: standings(battles.take(np.flatnonzero(battles.judge == k)), settings)
        for k, judge in enumerate(battles.judges)
    }
    if not in_camps and not any(_contradict(*two) for two in combinations(tables.values(), 2)):
        return
    remarks.warnings["camps"] = (
        f"The judges {listing(tables)} plainly disagree, so the table depends on who gave how many "
        "answers. For a table of each, give the judges' column as by (--by), or each file alone."
    )
    for k, (judge, own) in enumerate(tables.items()):
        names = listing(own.rows["name"], _MOST_LISTED)
        remarks.notes[f"order {k}"] = f"The order for {quote(judge)}, best first: {names}."


def _contradict(one: Standings, other: Standings, level: float = 0.01) -> bool:
    """`level` is the chance of a false alarm, over all pairs of items."""
    shared, *places = np.intersect1d(one.names, other.names, return_indices=True)
    if len(shared) < 2:
        return False
    leads = [each.leads(at) for each, at in zip((one, other), places, strict=True)]
    return bool((np.minimum(leads[0], -leads[1]) > -ndtri(level**0.5 / len(shared))).any())
