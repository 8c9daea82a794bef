"""`leaderboard`: from a table of answers to the items in order.

What a user may have overlooked: a column that an option would use, or a name spelled twice.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.answers.labels import spellings
from pairlearn._data.answers.pairs import as_answers
from pairlearn._data.tables.table import Table
from pairlearn._layouts import names
from pairlearn._layouts.controls import is_length, lengths_among
from pairlearn._layouts.inline import Items
from pairlearn._layouts.reader import Reading, read_pairs
from pairlearn._layouts.search import Choices, as_names, spelled
from pairlearn._leaderboard.battles import Battles, battles_of, levels
from pairlearn._leaderboard.judges import Board, board, stacked
from pairlearn._leaderboard.standings import Remarks, Settings
from pairlearn._utils import checks, limits
from pairlearn._utils.errors import InputError, PairsError, count, quote
from pairlearn._utils.figures import rounded
from pairlearn._utils.forks import fork_safe
from pairlearn._utils.types import Ints, Seed
from pairlearn._utils.warnings import Private, warn


def warn_of_unused(reading: Reading, clustered: bool) -> None:
    table, unused = reading.origin.table, reading.unused
    prompts = (name for name in unused if names.may_be_prompt(name) and not is_length(name))
    sizes = {name: table.text(name).n_unique() for name in prompts}
    recurring = [name for name in sizes if 1 < sizes[name] < table.n_rows]
    if not clustered and (prompt := max(recurring, key=sizes.__getitem__, default=None)):
        table.warn(
            "unused_prompt",
            "{where}: {name} looks like a prompt. Answers to one prompt are not independent, so "
            "the bounds may be too narrow. Allow for that with {option}.",
            name=quote(prompt),
            option=spelled(table, cluster=prompt),
        )
    # A prompt's own length favours neither item.
    lone = [n for n in unused if is_length(n) and not names.may_be_prompt(n)]
    if not any(map(is_length, reading.covariates)) and (lengths := lengths_among(unused) or lone):
        table.warn(
            "unused_length",
            "{where}: {name} looks like a length, which can sway judges. Take its effect out of "
            "the scores with {option}.",
            name=quote(lengths[0]),
            option=spelled(table, control=lengths[0]),
        )


def warn_if_spelled_twice(given: Iterable[str], what: str) -> None:
    if twice := [(usual, name) for name, usual in spellings(given).items() if name != usual]:
        warn(
            "spelled_twice",
            "The {what} {one} and {other} differ only by case, spaces or Unicode form, and are "
            "kept apart. If they are one, write them alike.",
            what=what,
            one=Private.cell(twice[0][0]),
            other=Private.cell(twice[0][1]),
        )


_ELO_MEAN, _ELO_POINTS = 1_000, 400 / np.log(10)


@fork_safe
def leaderboard(
    frame: Any,
    *,
    control: str | Sequence[str] = (),
    cluster: str | Sequence[str] | None = None,
    by: str | None = None,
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
    **columns: str | Sequence[str] | None,
) -> Table:
    """Rank the items of a table of comparisons by the Bradley-Terry model, best first.

    The scores are the average preference of all the judges. If the table names its judges, the
    bounds allow for how much they differ.

    Parameters
    ----------
    frame : pandas or Polars frame
        The answers, in any layout of docs/pairs.md.
    control : str or list of str
        What sways a judge, and is no part of an item's quality. Each is a column with one number
        an answer, or a stem such as "length" for `length_a` and `length_b`.
    cluster : str or list of str, optional
        Up to three columns, such as the prompt, whose answers are not independent. The bounds
        allow for that.
    by : str, optional
        A column of categories. Each gets a leaderboard of its own.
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
        It seeds the search for segments. None is the same as 0.
    means, reverse, all_rows, where, pool, **columns
        How to read the frame, as in `Comparisons.from_frame`.

    Returns
    -------
    Table
        `name`, `rank`, `rank_lower`, `rank_upper`, `score`, `se`, `lower`, `upper`, `win_rate` and
        `answers`; `group` with `by`; `segment` with `segments`; and `component` if some items are
        not connected. `score` is in log-odds with a mean of 0, and `win_rate` is against a rival of
        that mean. Each range of rank holds for its own item, and not for all at once.

        It has three more tables. `effects` has the controls and the side: `term`, `estimate`,
        `se`, `lower` and `upper`. `judges` has `judge`, `answers`, `agreement` and `verdict`, and
        with `segments` each judge's `segment` and its `probability`. `segments` has `segment`,
        `share` and `n_judges`.

    Examples
    --------
    >>> import polars as pl
    >>> from pairlearn import leaderboard
    >>> winners, losers = ["cola"] * 58 + ["tea"] * 42, ["tea"] * 58 + ["cola"] * 42
    >>> table = leaderboard(pl.DataFrame({"winner": winners, "loser": losers}))
    >>> table["name"].tolist(), table["score"].round(2).tolist()
    (['cola', 'tea'], [0.16, -0.16])
    """
    names = as_names(control, "control"), as_names(cluster, "cluster")
    request = LeaderboardOptions(
        *names, by, segments, weigh_judges, prior, level, elo, random_state
    )
    choices = Choices.of(columns, means, reverse, False, all_rows, (), where, pool)
    read = read_pairs(as_answers(frame), None, replace(choices, **request.choices))
    assert read.items is not None
    return request.run(read.items, Comparisons._of(read, len(read.items.ids)), [read])


@dataclass(frozen=True)
class LeaderboardOptions:
    controls: tuple[str, ...]
    clusters: tuple[str, ...]
    by: str | None
    segments: int | str
    weigh_judges: bool
    prior: str | None
    level: float
    elo: bool
    random_state: Seed

    def __post_init__(self) -> None:
        checks.fraction(self.level, "level", "0.95")
        checks.generator(self.random_state or 0)
        checks.flag(self.weigh_judges, "weigh_judges")
        if self.prior is not None:
            checks.choice(self.prior, "prior", ["auto"], "or None")
        if not isinstance(self.by, str | None):
            raise InputError(f"by is a {type(self.by).__name__}. Give one column's name.")
        if len(self.clusters) > limits.CLUSTER_COLUMNS:
            raise InputError(
                f"There are {len(self.clusters)} columns of clusters, past the limit of "
                f"{limits.CLUSTER_COLUMNS}. Leave out the judges, and any that lies within another."
            )
        if (self._n_segments or 1) > limits.SEGMENTS:
            raise InputError(f"segments is {self.segments}, past the limit of {limits.SEGMENTS}.")
        if self.weigh_judges and self.segments != 1:
            raise InputError(
                "Weighing the judges takes them to share one taste, and segments do not. Ask for "
                "one of the two."
            )

    @property
    def _n_segments(self) -> int | None:
        """The number of segments, or None for "auto"."""
        if isinstance(self.segments, str):
            checks.choice(self.segments, "segments", ["auto"], "or a number")
            return None
        return checks.whole_number(self.segments, "segments", 1)

    @property
    def choices(self) -> dict[str, Any]:
        """How the answers must be read."""
        marks = tuple(filter(None, (*self.clusters, self.by)))
        return {"controls": self.controls, "marks": marks, "by": self.by, "featureless": True}

    def run(self, items: Items, pairs: Comparisons, readings: Sequence[Reading]) -> Table:
        pairs._refuse_unlearnable()
        battles, units = _standardised(battles_of(items, pairs, readings), readings)
        self._refuse_too_few_judges(battles)
        battles, notes = self._clustered(battles, readings)
        groups = self._groups(battles, readings)
        warn_if_spelled_twice(battles.names, "items")
        warn_if_spelled_twice(groups, "categories")
        for reading in readings:
            warn_of_unused(reading, bool(self.clusters))
        offers_side = len(battles.terms) > len(self.controls)
        settings = Settings(self.level, self.prior is not None, self.weigh_judges, offers_side)
        seed, found = checks.generator(self.random_state or 0).integers(2**31), {}
        for group, at in groups.items():
            rng = np.random.default_rng(seed)
            found[group] = board(battles.take(at), settings, self._n_segments, rng)
        remarks = Remarks.of_all({quote(group): each.remarks for group, each in found.items()})
        for code, text in remarks.warnings.items():
            warn(code, text)
        fitted = {term for each in found.values() for term in each.effects["term"]}
        notes += [text for term, text in units.items() if term in fitted]
        return self._table(found, [*notes, *remarks.notes.values(), *remarks.warnings.values()])

    def _refuse_too_few_judges(self, battles: Battles) -> None:
        if (self._n_segments or 1) > (n_judges := len(battles.judges)):
            raise PairsError(
                f"{self.segments} segments were asked for, but the answers name only "
                f"{count(n_judges, 'judge')}. Give a column of judges, or ask for fewer."
            )

    def _clustered(
        self, battles: Battles, readings: Sequence[Reading]
    ) -> tuple[Battles, list[str]]:
        """Add the columns of clusters, and return a note on them."""
        if not self.clusters:
            return battles, []
        origins, remedy = [each.origin for each in readings], "Correct the name of the clusters."
        found = {name: levels(origins, name, remedy) for name in self.clusters}
        parts = (f"{count(len(own), 'cluster')} in {quote(k)}" for k, (own, _) in found.items())
        clusters = np.array([codes for _, codes in found.values()]).T
        return replace(battles, clusters=clusters), [f"They allow for {' and '.join(parts)}."]

    def _groups(self, battles: Battles, readings: Sequence[Reading]) -> dict[str, Ints]:
        """Return each category's answers, unless that would pass a limit."""
        groups = {"": np.flatnonzero(battles.weight)}
        if self.by is not None:
            origins, used = [each.origin for each in readings], groups.pop("")
            names, group = levels(origins, self.by, "Correct the name of the categories.")
            if len(names) > limits.LEADERBOARDS:
                raise PairsError(
                    f"{quote(self.by)} has {len(names):,} values, past the limit of "
                    f"{limits.LEADERBOARDS:,} leaderboards. Give a column of broader categories."
                )
            used = used[np.argsort(group[used], kind="stable")]
            parts = np.split(used, np.searchsorted(group[used], np.arange(1, len(names))))
            groups = {name: at for name, at in zip(names, parts, strict=True) if len(at)}
        for at in groups.values() if len(battles.names) > limits.RANKED else ():
            if (n := len(np.union1d(battles.first[at], battles.second[at]))) > limits.RANKED:
                raise PairsError(
                    f"There are {n:,} items, past a leaderboard's limit of {limits.RANKED:,}. Rank "
                    "them by category, or take the item estimates of a fit, which has no limit."
                )
        return groups

    def _table(self, found: dict[str, Board], notes: list[str]) -> Table:
        rows, effects, judges, segments = (
            stacked("group", {group: getattr(each, name) for group, each in found.items()})
            for name in ("rows", "effects", "judges", "segments")
        )
        for table in (rows, effects, judges, segments):
            if self.by is None:
                del table["group"]
            if "answers" in table and table["answers"].max() < 2**53:
                table["answers"] = np.rint(table["answers"]).astype(np.int64)
        if rows["component"].max() == 1:
            del rows["component"]
        if self.elo:
            rows |= {k: _ELO_MEAN + _ELO_POINTS * rows[k] for k in ("score", "lower", "upper")}
            rows["se"] *= _ELO_POINTS
            effects |= {k: _ELO_POINTS * effects[k] for k in ("estimate", "se", "lower", "upper")}
        scale, level = "Elo points" if self.elo else "log-odds", f"{100 * self.level:g}%"
        rows.notes = (
            f"Each range of rank is a {level} range for that item, and not for all at once. "
            f"Scores are in {scale}, with {level} bounds.",
            *notes,
        )
        rows.effects, rows.judges, rows.segments = effects, judges, segments
        return rows


def _standardised(battles: Battles, readings: Sequence[Reading]) -> tuple[Battles, dict[str, str]]:
    """Give each contrast of two items a root mean square of 1, and say what its unit then is.

    It is not centred, since 0 must go on favouring neither item.
    """
    covariates, units = battles.covariates.copy("F"), {}
    for term, column in zip(battles.terms, covariates.T, strict=True):
        if len(kinds := {each.contrasts.get(term) for each in readings}) > 1:
            raise PairsError(f"{quote(term)} is a stem in some files, and a column in others.")
        kind, size = kinds.pop(), np.sqrt(np.average(column**2, weights=battles.weight))
        if kind and size:
            column /= size
            ratio = kind == "ratio"
            more = f"{rounded(np.exp(size))} times" if ratio else f"{rounded(size)} more than"
            units[term] = (
                f"The effect of {quote(term)} is that of a typical difference, in which one item "
                f"has {more} the other's."
            )
    return replace(battles, covariates=covariates), units
