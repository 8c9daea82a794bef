"""A finished table: its scores, with their reliability, mean squares, marks and grades."""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.tables.table import Table
from pairlearn._leaderboard.battles import Battles, battles_of
from pairlearn._leaderboard.marking import marks_and_grades
from pairlearn._leaderboard.mean_squares import MeanSquares
from pairlearn._leaderboard.reliability import Classical, more_answers, reliability, split_half
from pairlearn._leaderboard.standings import Method, Standings, standings
from pairlearn._utils.arrays import Floats
from pairlearn._utils.errors import listing


class Finished(NamedTuple):
    """One table as the user gets it."""

    rows: Table
    summary: dict[str, Any]

    @classmethod
    def of(
        cls, table: Standings, method: Method, rng: Generator, alone: Standings | None = None
    ) -> "Finished":
        """With trusted judges, `alone` is the table of their answers, which the fit is about."""
        rows, judged = Table(table.rows), alone or table
        component, battles = rows.pop("component"), judged.battles
        if method.anchors:
            rows |= Table(marks_and_grades(table, method.anchors, method.level))._where(table.order)
        squares = MeanSquares.of_items(*judged.by_vote)
        rows |= by_name(squares.columns, battles.names, rows["name"]) | {"component": component}
        if len(unusual := squares.unusual(all_at_once=False)):
            table.remarks.notes["unusual_items"] = (
                f"The answers about {listing((battles.names[k] for k in unusual), 10)} are "
                "unusually inconsistent, by their infit. Look at each again: the judges may differ "
                "over it, though luck alone names up to one item in a hundred."
            )
        summary = _summary(table, battles, method, rng)
        _on_reliability(summary, table)
        return cls(rows, summary)


def by_name(columns: dict[str, Floats], names: list[str], wanted: Any) -> dict[str, Floats]:
    """Put columns in the order of the `wanted` names, with NaN for one that they lack."""
    places = {name: k for k, name in enumerate(names)}
    at = [places.get(name, -1) for name in wanted]
    return {name: np.append(column, np.nan)[at] for name, column in columns.items()}


def _summary(table: Standings, battles: Battles, method: Method, rng: Generator) -> dict[str, Any]:
    if not (table.posterior.has_prior or table.cheap_judges):  # It would be inflated, as SSR is.
        table = standings(battles, method._replace(with_prior=True))
    return {
        "reliability": reliability(table.posterior, table.errors),
        "ssr": Classical.of(battles.regression, battles.votes).ssr,
        "split_half": split_half(battles, rng) if method.split_half else None,
        "n_items": len(table.scores),
        "n_judges": len(battles.judges),
        "n_answers": round(np.sum(battles.membership * battles.copies)),
    }


def _on_reliability(summary: dict[str, Any], table: Standings) -> None:
    text = "The reliability is {reliability:.2f}, and the classical SSR is {ssr:.2f}."
    if summary["split_half"] is not None:
        halves = "judges" if summary["n_judges"] > 1 else "answers"
        text += f" Two halves of the {halves} correlate by {{split_half:.2f}}."
    table.remarks.notes["reliability"] = text.format(**summary)
    noun = "trusted answers" if table.cheap_judges else "answers"
    reached, n_answers = summary["reliability"], summary["n_answers"]
    if more := more_answers(reached, n_answers, table.posterior.component, noun):
        table.remarks.notes["more_answers"] = more


def reliability_of(pairs: Comparisons) -> tuple[float, str]:
    """Return the reliability that a leaderboard would state, and its advice, with less work."""
    names = list(map(str, range(pairs.n_items)))
    battles = battles_of(pairs, names, [], [])[0].take(np.arange(pairs.n_pairs))
    table = standings(battles, Method(0.95, with_prior=True, weigh_judges=False))
    reached = reliability(table.posterior, table.errors)
    return reached, more_answers(reached, pairs.n_pairs, table.posterior.component)
