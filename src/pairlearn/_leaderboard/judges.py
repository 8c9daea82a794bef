"""A leaderboard's judges: their verdicts, their segments, and a table for each segment."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri

from pairlearn._data.tables.table import Table
from pairlearn._judges.answer_model import LOGISTIC
from pairlearn._judges.segments import Crowd, Mixture, Segmentation, held_together
from pairlearn._judges.verdicts import judge_table, standing_out
from pairlearn._leaderboard.baseline import against_baseline
from pairlearn._leaderboard.battles import Battles
from pairlearn._leaderboard.finished import Finished, by_name
from pairlearn._leaderboard.mean_squares import MeanSquares
from pairlearn._leaderboard.standings import Method, Remarks, Standings, concatenated, standings
from pairlearn._leaderboard.trust import for_the_trusted
from pairlearn._utils.arrays import Floats, distinct
from pairlearn._utils.errors import listing, quote
from pairlearn._utils.significance import CLEAR


class Board(NamedTuple):
    """The tables of one group of answers."""

    rows: Table
    effects: Table
    judges: Table
    segments: Table
    remarks: Remarks
    summaries: list[dict[str, Any]]
    """One for each segment."""
    cheap_judges: Table | None = None


def board(battles: Battles, method: Method, segments: int | None, rng: Generator) -> Board:
    """Make the tables for this number of segments, or with None for the best number."""
    if battles.trusted is not None and not battles.trusted.all():
        return _with_trust(battles, method, rng)
    pooled = against_baseline(standings, battles, method)
    search = Segmentation(_crowd(battles, pooled), rng)
    if segments == 1:
        judges = _together(battles, method, pooled, search)
        rows, summary = Finished.of(pooled, method, rng)
        return Board(rows, pooled.effects, judges, _one_segment(battles), pooled.remarks, [summary])
    n = search.count() if segments is None else min(segments, len(battles.judges))
    tables = _apart(battles, method, pooled, search.crowd, search.fit(n, alike=True), rng)
    if segments and search.count(most=2) == 1:
        tables.remarks.warnings["no_camps"] = (
            "Two segments predict the judges' held-out answers no better than one does, so these "
            "segments may be luck."
        )
    return tables


def _with_trust(battles: Battles, method: Method, rng: Generator) -> Board:
    """The trusted judges are held to each other, and the cheap ones to the table."""
    assert battles.trusted is not None
    trusted = battles.take(np.flatnonzero(battles.trusted))
    alone = standings(trusted, method)
    of_trusted = _together(trusted, method, alone, Segmentation(_crowd(trusted, alone), rng))
    table = against_baseline(for_the_trusted, battles, method)
    if "camps" in alone.remarks.warnings:
        table.remarks.warnings["camps"] = (
            "The trusted judges plainly disagree, and the table is their average."
        )
    for kind in filter(alone.remarks.notes.__contains__, ("judges", "unusual_judges")):
        table.remarks.notes[kind] = alone.remarks.notes[kind]
    cheap, scores = battles.rows(np.flatnonzero(~battles.trusted)), table.posterior.scores
    leads, replies = scores[cheap.first] - scores[cheap.second], cheap.replies
    chances = LOGISTIC.win_chance(leads)
    verdicts = judge_table(replies, chances, replies.sideless(leads), cheap.copies)
    verdicts["answers"] = replies.per_judge(cheap.copies)
    verdicts |= MeanSquares.of_judges(cheap, chances).columns
    judges, sizes = concatenated([of_trusted, verdicts]), _one_segment(trusted)
    rows, summary = Finished.of(table, method, rng, alone)
    return Board(rows, table.effects, judges, sizes, table.remarks, [summary], table.cheap_judges)


def _one_segment(battles: Battles) -> Table:
    return Table(segment=[1], share=[1.0], n_judges=[len(battles.judges)])


def _mean_squares(table: Standings, members: Any) -> dict[str, Floats]:
    """Return the infit and outfit of these judges, and name those of them who are unusual."""
    squares, names = MeanSquares.of_judges(*table.by_vote), table.battles.judges
    wanted, worst = set(members), (names[k] for k in squares.unusual(all_at_once=True))
    if len(names) > 1 and (unusual := [name for name in worst if name in wanted]):
        table.remarks.notes["unusual_judges"] = (
            f"By their infit, {listing(unusual, 5)} went against the other judges unusually often."
        )
    return by_name(squares.columns, names, members)


def _crowd(battles: Battles, pooled: Standings) -> Crowd:
    """The segments differ in their scores, and share the effects of the controls."""
    regression = pooled.posterior.regression
    offset = regression.covariates @ regression.effects(pooled.posterior.mean)
    blocks = held_together(battles.first, battles.second, battles.lists)
    if battles.lists is None and len(battles.judges) > 1:
        # One prompt's answers give each other away, and would pass for their judge's taste.
        for column in battles.clusters.T[::-1]:
            cells, cell = distinct(battles.judge * (column.max() + 1) + column)
            has_several = np.bincount(cells // (column.max() + 1)) > 1
            blocks = np.where(has_several[battles.judge], cell, blocks)
    return Crowd(
        lambda at: replace(
            regression,
            first=battles.first[at],
            second=battles.second[at],
            covariates=np.empty((len(at), 0)),
        ),
        np.arange(len(offset)),
        battles.votes,
        battles.judge,
        offset,
        battles.side * pooled.shows_sides,
        battles.copies,
        blocks,
    )


def _together(
    battles: Battles, method: Method, pooled: Standings, search: Segmentation, few_judges: int = 3
) -> Table:
    """Return the judges of one table, and say if they disagree."""
    remarks, n_judges = pooled.remarks, len(battles.judges)
    judges = _verdicts(battles, pooled, search.crowd, None)
    # The search for camps costs far more than the table, so it needs a sign of them.
    if (pooled.errors.judges_differ or 0) > CLEAR.z:
        camps = search.fit(n) if (n := search.count(most=3)) > 1 else None
        if camps and not method.weigh_judges and search.differ_in_taste():
            # Whoever keeps to their camp has no fault, but may still not follow the table.
            in_camp = _verdicts(battles, pooled, search.crowd, camps)["verdict"]
            in_all = judges["verdict"]
            in_all[~np.isin(in_all, ("sound", "unsure"))] = "differs"
            judges["verdict"] = np.where(in_camp == "sound", in_all, in_camp)
        if n_judges <= few_judges:
            _on_each_order(battles, method, remarks, bool(camps))
        elif camps:
            remarks.warnings["camps"] = (
                f"The judges fall into camps that disagree. The largest has {camps.shares[0]:.0%} "
                "of them, and one table may suit no camp. Get a table for each with "
                "segments='auto' (--segments auto)."
            )
    if sentences := standing_out(judges):
        if not method.weigh_judges:
            sentences.append("Their answers count as they were given.")
        remarks.notes["judges"] = " ".join(sentences)
    return Table(judges | _mean_squares(pooled, judges["judge"]))


def _apart(
    battles: Battles,
    method: Method,
    pooled: Standings,
    crowd: Crowd,
    camps: Mixture,
    rng: Generator,
    least_chance: float = 0.01,
) -> Board:
    """Give a table for each segment. An answer counts by its judge's chance of being in it."""
    membership, parts = camps.membership, [pooled]
    if is_split := membership.shape[1] > 1:
        parts = [
            against_baseline(standings, replace(battles, membership=chances).take(at), method)
            for chances in membership[battles.judge].T
            if len(at := np.flatnonzero(chances > least_chance))
        ]
    judges = _verdicts(battles, pooled, crowd, camps if is_split else None)
    judges |= {name: np.full(len(membership), np.nan) for name in ("infit", "outfit")}
    judges |= {"segment": 1 + membership.argmax(axis=1), "probability": membership.max(axis=1)}
    for k, part in enumerate(parts, 1):
        members = judges["segment"] == k
        for name, column in _mean_squares(part, judges["judge"][members]).items():
            judges[name][members] = column
    tables = [Finished.of(part, method, rng) for part in parts]
    sizes = Table(
        segment=1 + np.arange(len(parts)),
        share=camps.shares[: len(parts)],
        n_judges=np.bincount(judges["segment"] - 1, minlength=len(parts)),
    )
    rows = stacked("segment", sizes["segment"], [finished.rows for finished in tables])
    effects = stacked("segment", sizes["segment"], [part.effects for part in parts])
    remarks = said_once({f"segment {k}": part.remarks for k, part in enumerate(parts, 1)})
    summaries = [
        {"segment": size["segment"]} | finished.summary | {"n_judges": size["n_judges"]}
        for finished, size in zip(tables, sizes._rows(), strict=True)
    ]
    return Board(rows, effects, judges, sizes, remarks, summaries)


def _verdicts(battles: Battles, pooled: Standings, crowd: Crowd, camps: Mixture | None) -> Table:
    """Hold each judge to their segment's table, or with no `camps` to that of all the judges."""
    replies = battles.replies
    table = camps.verdicts(crowd, replies) if camps else crowd.verdicts(replies, pooled.chances)
    table["answers"] = replies.per_judge(battles.copies)
    return Table({name: table[name] for name in ("judge", "answers", "agreement", "verdict")})


def _on_each_order(battles: Battles, method: Method, remarks: Remarks, in_camps: bool) -> None:
    """Show each judge's order, if they are in camps or surely put two items in opposite orders."""
    tables = {
        judge: standings(battles.take(np.flatnonzero(battles.judge == k)), method)
        for k, judge in enumerate(battles.judges)
    }
    if not in_camps and not any(_contradict(*two) for two in combinations(tables.values(), 2)):
        return
    remarks.warnings["camps"] = (
        f"The judges {listing(tables)} plainly disagree, so the table depends on who gave how many "
        "answers. For a table of each, give the judges' column as by (--by), or each file alone. "
        "If one is to be believed, name it as trust (--trust)."
    )
    for k, (judge, table) in enumerate(tables.items()):
        names = listing(table.rows["name"], 30)
        remarks.notes[f"order {k}"] = f"The order for {quote(judge)}, best first: {names}."


def _contradict(first: Standings, second: Standings) -> bool:
    """Test for two items in opposite orders. The level holds over all pairs of items at once."""
    shared, in_first, in_second = np.intersect1d(
        first.battles.names, second.battles.names, return_indices=True
    )
    if len(shared) < 2:
        return False
    opposed = np.minimum(first.leads(in_first), -second.leads(in_second))
    return bool(opposed.max() > -ndtri(CLEAR.chance**0.5 / len(shared)))


def stacked(name: str, keys: Any, tables: Sequence[Table | None]) -> Table:
    """Join the tables that there are, with each one's key in a first column of this name."""
    sizes = [table._n_rows if table else 0 for table in tables]
    return Table({name: np.repeat(keys, sizes)} | concatenated(list(filter(None, tables))))


def said_once(by_title: Mapping[str, Remarks]) -> Remarks:
    """Say each kind of thing once, with the titles of the first few tables that it is about."""
    return Remarks(
        _once({title: remarks.warnings for title, remarks in by_title.items()}),
        _once({title: remarks.notes for title, remarks in by_title.items()}),
    )


def _once(by_title: dict[str, dict[str, str]], most: int = 3) -> dict[str, str]:
    told = {}
    for kind in dict.fromkeys(kind for by_kind in by_title.values() for kind in by_kind):
        texts = {title: by_kind[kind] for title, by_kind in by_title.items() if kind in by_kind}
        if len(texts) == len(by_title) and len(set(texts.values())) == 1:
            told[kind] = next(iter(texts.values()))
            continue
        told[kind] = " ".join([f"In {title}: {text}" for title, text in texts.items()][:most])
        if len(texts) > most:
            told[kind] += f" Likewise in {len(texts) - most:,} more."
    return told
