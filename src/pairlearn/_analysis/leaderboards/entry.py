"""`leaderboard`: from a table of answers to the items in order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pairlearn._analysis.leaderboards.battles import Battles, battles_of, levels
from pairlearn._analysis.leaderboards.hints import warn_if_spelled_twice, warn_of_unused
from pairlearn._analysis.leaderboards.standings import Standings, standings
from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.answers.pairs import as_answers
from pairlearn._data.layouts.inline import Items
from pairlearn._data.layouts.reader import Reading, read_pairs
from pairlearn._data.layouts.search import Choices, as_names
from pairlearn._data.tables.table import Table
from pairlearn._utils import checks, limits
from pairlearn._utils.errors import InputError, PairsError, count, quote
from pairlearn._utils.figures import rounded
from pairlearn._utils.forks import fork_safe
from pairlearn._utils.types import Ints, Seed
from pairlearn._utils.warnings import warn

_ELO_MEAN, _ELO_POINTS = 1_000, 400 / np.log(10)
_MOST_TOLD = 3


@fork_safe
def leaderboard(
    frame: Any,
    *,
    control: str | Sequence[str] = (),
    cluster: str | None = None,
    by: str | None = None,
    level: float = 0.95,
    elo: bool = False,
    random_state: Seed = None,
    means: Mapping[Any, Any] | None = None,
    reverse: bool = False,
    all_rows: bool = False,
    **columns: str | Sequence[str] | None,
) -> Table:
    """Rank the items of a table of comparisons by the Bradley-Terry model, best first.

    Parameters
    ----------
    frame : pandas or Polars frame
        The answers, in any layout of docs/pairs.md. Named judges are weighed as in a fit.
    control : str or list of str
        What sways a judge, and is no part of an item's quality. Each is a column with one number
        an answer, or a stem such as "length" for `length_a` and `length_b`.
    cluster : str, optional
        A column, such as the prompt, whose answers are not independent. The bounds allow for that.
    by : str, optional
        A column of categories. Each gets a leaderboard of its own.
    level : float
        How often the bounds should hold.
    elo : bool
        Give scores and effects in Elo points: a mean of 1,000, and 400 for odds of 10 to 1.
    random_state : optional
        No step is random, so it changes nothing.
    means, reverse, all_rows, **columns
        How to read the frame, as in `Comparisons.from_frame`.

    Returns
    -------
    Table
        `name`, `rank`, `rank_lower`, `rank_upper`, `score`, `lower`, `upper`, `win_rate` and
        `answers`; `group` with `by`; and `component` if some items are not connected. `score` is
        in log-odds with a mean of 0, and `win_rate` is against a rival of that mean. The ranges of
        rank hold for all items at once. Its `effects` are a table of the controls and the side:
        `term`, `estimate`, `se`, `lower` and `upper`.
    """
    checks.generator(random_state)
    request = Request(as_names(control, "control"), cluster, by, level, elo)
    choices = replace(Choices.of(columns, means, reverse, False, all_rows), **request.choices)
    read = read_pairs(as_answers(frame), None, choices)
    assert read.items is not None
    return request.run(read.items, Comparisons._of(read, len(read.items.ids)), [read])


@dataclass(frozen=True)
class Request:
    controls: tuple[str, ...]
    cluster: str | None
    by: str | None
    level: float
    elo: bool

    def __post_init__(self) -> None:
        checks.fraction(self.level, "level", "0.95")
        for what, name in (("cluster", self.cluster), ("by", self.by)):
            if not isinstance(name, str | None):
                raise InputError(f"{what} is a {type(name).__name__}. Give one column's name.")

    @property
    def choices(self) -> dict[str, Any]:
        """How the answers must be read."""
        marks = tuple(filter(None, (self.cluster, self.by)))
        return {"controls": self.controls, "marks": marks, "featureless": True}

    def run(self, items: Items, pairs: Comparisons, readings: Sequence[Reading]) -> Table:
        pairs._refuse_unlearnable()
        origins = [each.origin for each in readings]
        battles, units = _standardised(battles_of(items, pairs, readings), readings)
        notes = []
        if self.cluster is not None:
            names, unit = levels(origins, self.cluster, "Correct the name of the clusters.")
            battles = replace(battles, unit=unit, clustered=True)
            notes.append(f"They allow for {count(len(names), 'cluster')} in {quote(self.cluster)}.")
        groups = self._groups(battles, readings)
        warn_if_spelled_twice(battles.names, "items")
        warn_if_spelled_twice(groups, "categories")
        for reading in readings:
            warn_of_unused(reading, self.cluster is not None)
        offers_side = len(battles.terms) > len(self.controls)
        found = {
            k: standings(battles.take(at), self.level, offers_side) for k, at in groups.items()
        }
        warnings = self._told({group: each.warnings for group, each in found.items()})
        for code, text in warnings.items():
            warn(code, text)
        fitted = {term for each in found.values() for term in each.effects["term"]}
        notes += [text for term, text in units.items() if term in fitted]
        notes += self._told({group: each.notes for group, each in found.items()}).values()
        return self._table(found, [*notes, *warnings.values()])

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

    def _told(self, by_group: dict[str, dict[str, str]]) -> dict[str, str]:
        """Say each kind of thing once, with the first few categories that it is about."""
        told = {}
        for kind in dict.fromkeys(kind for each in by_group.values() for kind in each):
            texts = {group: each[kind] for group, each in by_group.items() if kind in each}
            if len(texts) == len(by_group) and len(set(texts.values())) == 1:
                told[kind] = next(iter(texts.values()))
                continue
            shown = [f"In {quote(group)}: {text}" for group, text in texts.items()][:_MOST_TOLD]
            rest = len(texts) - len(shown)
            told[kind] = " ".join(shown) + f" Likewise in {rest:,} more." * bool(rest)
        return told

    def _table(self, found: dict[str, Standings], notes: list[str]) -> Table:
        rows = self._stacked({group: each.rows for group, each in found.items()})
        effects = self._stacked({group: each.effects for group, each in found.items()})
        if rows["component"].max() == 1:
            del rows["component"]
        if rows["answers"].max() < 2**53:
            rows["answers"] = rows["answers"].astype(np.int64)
        if self.elo:
            rows |= {k: _ELO_MEAN + _ELO_POINTS * rows[k] for k in ("score", "lower", "upper")}
            effects |= {k: _ELO_POINTS * effects[k] for k in ("estimate", "se", "lower", "upper")}
        scale = "Elo points" if self.elo else "log-odds"
        rows.notes = (f"Scores are in {scale}, with {100 * self.level:g}% bounds.", *notes)
        rows.effects = effects
        return rows

    def _stacked(self, tables: dict[str, Table]) -> Table:
        parts = list(tables.values())
        columns = {name: np.concatenate([each[name] for each in parts]) for name in parts[0]}
        if self.by is None:
            return Table(columns)
        sizes = [len(each["lower"]) for each in parts]
        return Table(group=np.repeat(np.array(list(tables), object), sizes), **columns)


def _standardised(battles: Battles, readings: Sequence[Reading]) -> tuple[Battles, dict[str, str]]:
    """Give each log ratio a root mean square of 1, and say what its unit then is.

    It is not centred, since 0 must go on favouring neither item.
    """
    covariates, units = battles.covariates.copy("F"), {}
    for term, column in zip(battles.terms, covariates.T, strict=True):
        if len(kinds := {term in each.ratios for each in readings}) > 1:
            raise PairsError(f"{quote(term)} is a stem in some files, and a column in others.")
        if kinds.pop() and (size := np.sqrt(np.average(column**2, weights=battles.weight))):
            column /= size
            units[term] = (
                f"The effect of {quote(term)} is that of a typical difference, in which one item "
                f"has {rounded(np.exp(size))} times the other's."
            )
    return replace(battles, covariates=covariates), units
