"""`leaderboard`: from a table of answers to the items in order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.answers.pairs import as_answers, as_judges
from pairlearn._data.tables.cells import spell
from pairlearn._data.tables.table import Table
from pairlearn._io.anchors import Anchors, read_anchors
from pairlearn._io.files import Inputs, blaming
from pairlearn._io.formats.sources import name_of
from pairlearn._io.pairs import by_question, pairs_as_read
from pairlearn._io.readers import are_paths, as_paths, opened
from pairlearn._layouts.battles import BATTLE
from pairlearn._layouts.inline import Items
from pairlearn._layouts.names import is_one_of, tells_prompts_apart
from pairlearn._layouts.reader import Reading, read_layout
from pairlearn._layouts.search import Choices, as_names
from pairlearn._leaderboard.battles import (
    battles_of,
    by_group,
    shared_by_all,
    warn_of_unused,
    with_trust,
)
from pairlearn._leaderboard.judges import Board, board, said_once, stacked
from pairlearn._leaderboard.standings import Method
from pairlearn._utils import checks, limits
from pairlearn._utils.arrays import Seed
from pairlearn._utils.errors import InputError, PairsError, count, listing, quote
from pairlearn._utils.forks import fork_safe
from pairlearn._utils.warnings import warn

_ELO_MEAN, _ELO_POINTS = 1_000, 400 / np.log(10)
_BESIDE = "effects", "judges", "segments", "cheap_judges"
"""The tables that go with the rows."""
_COUNTS = {"answers", "wins", "ties", "losses", "shared", "worth"}


@fork_safe
def leaderboard(
    frame: Any,
    *,
    control: str | Sequence[str] = (),
    cluster: str | Sequence[str] | None = None,
    by: str | None = None,
    baseline: str | None = None,
    trust: str | Sequence[str] | None = None,
    match: str | None = None,
    anchors: Any = None,
    grades: Any = None,
    split_half: bool = False,
    segments: int | str = 1,
    weigh_judges: bool = False,
    prior: str | None = "auto",
    level: float = 0.95,
    elo: bool = False,
    random_state: Seed = None,
    means: Mapping[Any, Any] | None = None,
    reverse: bool = False,
    all_rows: bool = False,
    where: Mapping[str, Any] | None = None,
    pool: str | Sequence[str] = (),
    **columns: Any,
) -> Table:
    """Rank the items of a table of comparisons by the Bradley-Terry model, best first.

    The scores are the average preference of all the judges. If the table names its judges, the
    bounds allow for how much they differ.

    Parameters
    ----------
    frame : data frame, path, list of paths or Comparisons
        The answers, in any layout of docs/reference/layouts.md. A path is any file that the
        command reads, a study too. Among several files, one with no column of judges is one judge,
        and studies of different questions each get a table. The items of a `Comparisons` go by
        their ids or else their rows, and its covariates are the controls.
    control : str or list of str
        What sways a judge, and is no part of an item's quality. Each is a column with one number
        an answer, or a stem such as "length" for `length_a` and `length_b`. A stem of texts stands
        for their lengths, and so does "length" in a table that has only the replies.
    cluster : str or list of str, optional
        Up to three columns, such as the prompt, whose answers are not independent. The bounds
        allow for that. By default, a column of prompts is one where there is a `baseline`, a
        `trust`, or a study of replies.
    by : str, optional
        A column of categories. Each gets a leaderboard of its own.
    baseline : str, optional
        An item. Scores and rates are then against it, and the rates have bounds.
    trust : str or list of str, optional
        The judges whom the table is for. The others only sharpen it. A name may also be a file's
        stem, or "people" for those of a study. Their battles must be a random sample of all.
    match : str, optional
        With `trust`: the column that is equal where two judges saw the same battle. By default it
        is the one called `battle`, or else the prompt.
    anchors : dict, series, data frame or path, optional
        The known marks, or the known grades, of some items. They put every item on that scale.
    grades : dict, list, data frame or path, optional
        Each grade's lowest mark. Where the anchors are grades, list all of them from worst to best.
    split_half : bool
        Also find how well the scores from two random halves of the judges correlate.
    segments : int or "auto"
        Split the judges into so many camps of one taste, with a table for each. "auto" adds camps
        while they predict the judges' held-out answers better.
    weigh_judges : bool
        Count careless judges less, and turn reversed ones round. It overrules a minority's taste.
    prior : "auto" or None
        "auto" learns the spread of the scores, which steadies those of items with few answers.
        None gives maximum likelihood, as other tools do.
    level : float
        How often the bounds should hold.
    elo : bool
        Give scores and effects in Elo points: a mean of 1,000, and 400 for odds of 10 to 1.
    random_state : int, RandomState or Generator, optional
        It seeds the search for segments, and the halves. None is the same as 0.
    means : dict, optional
        What some answers mean, such as {"left": "first"}.
    reverse : bool
        Turn every answer round.
    all_rows : bool
        Also count the rows that a column such as `valid` marks as invalid.
    where : dict, optional
        Read only the rows that have these values in these columns.
    pool : str or list of str
        Columns whose values count as one question, though they put the items in opposed orders.
    **columns
        Columns by their roles, such as `winner="choice"`, as in `Comparisons.from_frame`. With
        paths, also a file's `sheet`, `encoding`, `decimal` and `dates`, as in `read_pairs`.

    Returns
    -------
    Table
        `name`, `rank`, `rank_lower`, `rank_upper`, `score`, `se`, `lower`, `upper`, `win_rate`,
        `answers`, `infit` and `outfit`; `group` with `by`; `segment` with `segments`; and
        `component` if some items are not connected. `score` is in log-odds with a mean of 0, and
        `win_rate` is against a rival of that mean or, of two items, against the other. Each range
        of rank holds for its own item, and not for all at once. With studies of several questions
        there is a column `question`.

        Anchors with marks add `mark`, `mark_lower` and `mark_upper`. `grades` adds `grade` and
        `grade_probability`. The column `anchor` has what was known.

        A `baseline` adds `win_rate_lower` and `win_rate_upper`; the same three with `raw_` before
        them, if there are controls to leave out; and the `wins`, `ties` and `losses` against it.

        It has three more tables. `effects` has the controls and the side: `term`, `estimate`,
        `se`, `lower` and `upper`. `judges` has `judge`, `answers`, `agreement`, `verdict`, `infit`
        and `outfit`, and with `segments` each judge's `segment` and its `probability`. `segments`
        has `segment`, `share` and `n_judges`. With `trust` there is also `cheap_judges`: `judge`,
        `answers`, `shared`, `agreement`, `picks_first`, `picks_longer`, `worth` and `overrates`.

        Its `summary` is a dict of `reliability`, `ssr`, `split_half`, `n_items`, `n_judges` and
        `n_answers`. Of several groups, segments or questions, it has the lowest of each
        reliability, and under `tables` a dict for each.

    Examples
    --------
    >>> import polars as pl
    >>> from pairlearn import leaderboard
    >>> winners, losers = ["cola"] * 58 + ["tea"] * 42, ["tea"] * 58 + ["cola"] * 42
    >>> table = leaderboard(pl.DataFrame({"winner": winners, "loser": losers}))
    >>> table["name"].tolist(), table["score"].round(2).tolist()
    (['cola', 'tea'], [0.16, -0.16])
    """
    column_names = as_names(control, "control"), as_names(cluster, "cluster")
    options = LeaderboardOptions(
        *column_names,
        by,
        segments,
        weigh_judges,
        prior,
        level,
        elo,
        random_state,
        None if baseline is None else spell(baseline),
        as_judges(trust),
        match,
        split_half,
    )
    layout = {
        "means": means,
        "reverse": reverse,
        "all_rows": all_rows,
        "where": where,
        "pool": pool,
    }
    if are_paths(frame):
        with opened("leaderboard", layout | columns) as files:
            options = replace(options, anchors=read_anchors(files, anchors, grades))
            return rank_files(files, as_paths(frame), options)
    with opened("leaderboard", {}) as files:
        options = replace(options, anchors=read_anchors(files, anchors, grades))
    if isinstance(frame, Comparisons):
        if frame._lists is not None or any([*column_names, by, match, *layout.values(), columns]):
            raise InputError(
                "A Comparisons has no columns to name or to read, and keeps no ranked list whole. "
                "Give the table or the file that it came from."
            )
        return _rank(*_by_name(frame), [], options)
    choices = Choices.of(columns, means, reverse, False, all_rows, (), where, pool)
    reading = read_layout(as_answers(frame), None, replace(choices, **options.choices))
    assert reading.items is not None
    names = _names(reading.items)
    return _rank(Comparisons._of(reading, len(names)), names, [reading], options)


@dataclass(frozen=True)
class LeaderboardOptions:
    """The arguments of `leaderboard` that are not about the layout, checked."""

    controls: tuple[str, ...] = ()
    clusters: tuple[str, ...] = ()
    by: str | None = None
    segments: int | str = 1
    weigh_judges: bool = False
    prior: str | None = "auto"
    level: float = 0.95
    elo: bool = False
    random_state: Seed = None
    baseline: str | None = None
    trust: tuple[str, ...] = ()
    match: str | None = None
    split_half: bool = False
    anchors: Anchors | None = None

    def __post_init__(self) -> None:
        checks.fraction(self.level, "level", "0.95")
        checks.generator(self.random_state or 0)
        checks.flag(self.weigh_judges, "weigh_judges")
        checks.flag(self.split_half, "split_half")
        if self.prior is not None:
            checks.choice(self.prior, "prior", ["auto"], "or None")
        for name, column in (("by", self.by), ("match", self.match)):
            if not isinstance(column, str | None):
                raise InputError(f"{name} is a {type(column).__name__}. Give one column's name.")
        if self.match is not None and not self.trust:
            raise InputError(
                "Battles are matched only between trusted judges and others. Name the trusted."
            )
        if self.trust and (self.weigh_judges or self.segments != 1):
            raise InputError(
                "A table for the trusted judges has no segments, and weighs no judge. For those, "
                "give the trusted answers alone."
            )
        if len(self.clusters) > limits.CLUSTER_COLUMNS:
            raise InputError(
                f"There are {len(self.clusters)} columns of clusters, past the limit of "
                f"{limits.CLUSTER_COLUMNS}. Leave out the judges, and any that lies within another."
            )
        if (self.n_segments or 1) > limits.SEGMENTS:
            raise InputError(f"segments is {self.segments}, past the limit of {limits.SEGMENTS}.")
        if self.weigh_judges and self.segments != 1:
            raise InputError(
                "Weighing the judges takes them to share one taste, and segments do not. Ask for "
                "one of the two."
            )

    @property
    def n_segments(self) -> int | None:
        """The number of segments, or None for "auto"."""
        if isinstance(self.segments, str):
            checks.choice(self.segments, "segments", ["auto"], "or a number")
            return None
        return checks.whole_number(self.segments, "segments", 1)

    @property
    def choices(self) -> dict[str, Any]:
        """How the answers must be read."""
        marks = tuple(filter(None, (*self.clusters, self.by, self.match)))
        reading = {"featureless": True, "with_lengths": bool(self.trust)}
        return {"controls": self.controls, "marks": marks, "by": self.by, **reading}


def rank_files(files: Inputs, paths: Sequence[Path], options: LeaderboardOptions) -> Table:
    """Return the leaderboard of some files, for the function and the command alike."""
    files.choose(**options.choices)
    questions = by_question(files, paths) if len(paths) > 1 else {}
    if len(questions) < 2 or sum(map(len, questions.values())) < len(paths):
        return _rank_one_question(files, paths, options)
    if options.anchors:
        raise InputError("Anchors are for one question, but the studies ask several. Give one.")
    tables, account = {}, dict[str, str]()
    for k, (question, studies) in enumerate(questions.items(), 1):
        tables[question] = _rank_one_question(files, studies, options)
        account |= {f"{k}: {title}": text for title, text in files.account.items()}
        files.account.clear()
    files.account |= account
    return _side_by_side(tables)


def _rank_one_question(files: Inputs, paths: Sequence[Path], options: LeaderboardOptions) -> Table:
    items, pairs, readings = pairs_as_read(files, paths)
    if not isinstance(pairs, Comparisons):
        raise InputError(f"{name_of(paths[0])} holds similarities, which put nothing in order.")
    with blaming(*paths):
        return _rank(pairs, _names(items), readings, options)


def _side_by_side(tables: dict[str, Table]) -> Table:
    """Put the tables of several questions in one, with the column `question`."""
    questions, parts = np.array(list(tables), object), list(tables.values())
    if any("component" in part for part in parts):
        for part in parts:
            part.setdefault("component", np.ones(part._n_rows, np.intp))
    rows = stacked("question", questions, parts)
    for name in _BESIDE:
        beside = [getattr(part, name) for part in parts]
        if any(beside):
            setattr(rows, name, stacked("question", questions, beside))

    def titled(question: str, note: str) -> str:
        return (
            note if all(note in part.notes for part in parts) else f"For {quote(question)}: {note}"
        )

    notes = (titled(question, note) for question, part in tables.items() for note in part.notes)
    rows.notes = tuple(dict.fromkeys(notes))
    summaries = [
        {"question": question} | summary
        for question, part in tables.items()
        for summary in part._facts["summaries"]
    ]
    n_answers = sum(part.summary["n_answers"] for part in parts if part.summary)
    rows.summary = _overall(summaries, rows, n_answers)
    kinds = {
        titled(k, note): kind
        for k, part in tables.items()
        for note, kind in part._facts["kinds"].items()
    }
    rows._facts = {**parts[0]._facts, "summaries": summaries, "kinds": kinds}
    return rows


def _overall(summaries: list[dict[str, Any]], rows: Table, n_answers: int) -> dict[str, Any]:
    """Return the summary of all the tables. A reliability is the lowest of theirs."""
    assert rows.judges is not None
    overall: dict[str, Any] = {
        name: min((own[name] for own in summaries if own[name] is not None), default=None)
        for name in ("reliability", "ssr", "split_half")
    }
    overall |= {"n_items": len(set(rows["name"])), "n_judges": len(set(rows.judges["judge"]))}
    return overall | {"n_answers": n_answers} | ({"tables": summaries} if summaries[1:] else {})


def _by_name(pairs: Comparisons) -> tuple[Comparisons, list[str]]:
    """Return the answers and their items' names. Replies from `ask` go by who gave them."""
    if pairs._names is None:
        return pairs, list(map(str, range(pairs.n_items) if pairs.ids is None else pairs.ids))
    names, place = np.unique(pairs._names, return_inverse=True)
    named = pairs._moved(place.take, len(names))
    if (alone := named.first == named.second).any():
        answers = count(int(alone.sum()), "answer")
        warn("rows_left_out", f"Left out {answers} about two replies of one name.")
    return named._where(~alone), names.tolist()


def _names(items: Items) -> list[str]:
    """Items with no id go by their features."""
    if not items.numbered:
        return items.ids.text.to_list()
    cells = [items.features.text(name).fill_null("") for name in items.features.columns]
    return [", ".join(row) for row in zip(*cells, strict=True)]


def _rank(
    pairs: Comparisons, names: list[str], readings: Sequence[Reading], options: LeaderboardOptions
) -> Table:
    """Make the tables of each group, and give the warnings about them."""
    pairs._refuse_unlearnable()
    options = _settled(options, names, readings)
    battles, units = battles_of(pairs, names, readings, options.clusters)
    if options.trust:
        battles = with_trust(battles, pairs._given_by(options.trust), readings, options.match)
    if (options.n_segments or 1) > len(battles.judges):
        raise PairsError(
            f"{options.segments} segments were asked for, but the answers name only "
            f"{count(len(battles.judges), 'judge')}. Give a column of judges, or ask for fewer."
        )
    groups = by_group(battles, readings, options.by)
    for group, at in groups.items():
        if battles.trusted is not None and not battles.trusted[at].any():
            raise PairsError(
                f"No trusted answer counts{f' in {quote(group)}' if group else ''}. Add some, or "
                "leave those rows out."
            )
    for reading in readings:
        warn_of_unused(reading, bool(options.clusters))
    anchors = options.anchors and options.anchors.among(names)
    method = Method(
        options.level,
        options.prior is not None,
        options.weigh_judges,
        options.baseline,
        anchors,
        options.split_half,
    )
    seed = checks.generator(options.random_state or 0).integers(2**31)
    boards = {
        group: board(battles.take(at), method, options.n_segments, np.random.default_rng(seed))
        for group, at in groups.items()
    }
    remarks = said_once({quote(group): tables.remarks for group, tables in boards.items()})
    for code, text in remarks.warnings.items():
        warn(code, text)
    table = _joined(boards, options)
    fitted = {term for tables in boards.values() for term in tables.effects["term"]}
    table.notes = (
        *_on_bounds(options, (battles.clusters.max(axis=0) + 1).tolist()),
        *_on_options(options, table, battles.is_matched),
        *(text for term, text in units.items() if term in fitted),
        *remarks.notes.values(),
        *remarks.warnings.values(),
    )
    summaries = [
        ({"group": group} if options.by else {}) | summary
        for group, tables in boards.items()
        for summary in tables.summaries
    ]
    table.summary = _overall(summaries, table, round(battles.copies.sum()))
    kinds = {text: kind for kind, text in remarks.notes.items()}
    table._facts = {
        "summaries": summaries,
        "kinds": kinds | dict.fromkeys(remarks.warnings.values(), "warning"),
        "level": options.level,
        "elo": options.elo,
        "grades": list(anchors.grades) if anchors else [],
        "boundaries": list(anchors.boundaries) if anchors else [],
    }
    return table


def _settled(
    options: LeaderboardOptions, names: list[str], readings: Sequence[Reading]
) -> LeaderboardOptions:
    """Check the baseline, and fill in the columns of the clusters and of the battles."""
    if options.baseline is not None and options.baseline not in names:
        raise PairsError(
            f"The baseline {quote(options.baseline)} is no item. Name one of {listing(names, 20)}."
        )
    studies = (reading.origin.table.study for reading in readings)
    of_replies = any(study and study.shown for study in studies)
    if not (options.baseline is not None or options.trust or of_replies):
        return options
    # Of two such columns, the one with more values is the prompt.
    prompts = shared_by_all(readings, tells_prompts_apart)
    prompts.pop(options.by or "", None)
    battles = shared_by_all(readings, lambda name: is_one_of(name, [BATTLE]))
    prompt = max(prompts, key=prompts.__getitem__, default=None)
    if options.trust and options.match is None:
        options = replace(options, match=next(iter(battles), prompt))
    unit, n_answers = prompt or next(iter(battles), None), sum(len(r.origin.row) for r in readings)
    recurs = unit and 1 < (prompts | battles)[unit] < n_answers
    # Trusted answers are clustered by their battles in any case.
    if unit and recurs and not options.clusters and (prompt or not options.trust):
        options = replace(options, clusters=(unit,))
    return options


def _joined(boards: dict[str, Board], options: LeaderboardOptions) -> Table:
    """Put all the groups in one table, in the user's units."""
    groups = np.array(list(boards), object)
    tables = {}
    for name in ("rows", *_BESIDE):
        if any(parts := [getattr(own, name) for own in boards.values()]):
            tables[name] = table = stacked("group", groups, parts)
            if options.by is None:
                del table["group"]
            for column in _COUNTS.intersection(table):
                if table[column].max() < 2**53:
                    table[column] = np.rint(table[column]).astype(np.int64)
    rows, effects = tables.pop("rows"), tables["effects"]
    if rows["component"].max() == 1:
        del rows["component"]
    if options.elo:
        rows |= {k: _ELO_MEAN + _ELO_POINTS * rows[k] for k in ("score", "lower", "upper")}
        rows["se"] *= _ELO_POINTS
        effects |= {k: _ELO_POINTS * effects[k] for k in ("estimate", "se", "lower", "upper")}
    vars(rows).update(tables)
    return rows


def _on_bounds(options: LeaderboardOptions, n_clusters: Sequence[int]) -> list[str]:
    scale, level = "Elo points" if options.elo else "log-odds", f"{100 * options.level:g}%"
    notes = [
        f"Each range of rank is a {level} range for that item, and not for all at once. "
        f"Scores are in {scale}, with {level} bounds."
    ]
    if options.clusters:
        columns = zip(n_clusters, options.clusters, strict=True)
        parts = (f"{count(n, 'cluster')} in {quote(name)}" for n, name in columns)
        notes.append(f"They allow for {' and '.join(parts)}.")
    return notes


def _on_options(options: LeaderboardOptions, table: Table, is_matched: bool) -> list[str]:
    notes = []
    if options.baseline is not None:
        notes.append(
            f"Scores and rates are against {quote(options.baseline)}, and a tie is half a win. The "
            "wins, ties and losses are those against it alone."
        )
    if "raw_win_rate" in table:
        notes.append("The raw rates are without the controls.")
    if table.cheap_judges and options.match is not None:
        notes.append(f"Battles are matched by {quote(options.match)} and their two items.")
    elif table.cheap_judges and not is_matched:
        notes.append(
            "Battles are matched only by their two items. If a column tells them apart, give it as "
            "match (--match) for narrower bounds."
        )
    elif options.trust and not table.cheap_judges:
        notes.append("Every judge is trusted.")
    return notes
