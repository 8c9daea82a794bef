"""Marks and grades for a table of scores, and what a reader should know of its anchors."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from pairlearn._data.tables.table import Table
from pairlearn._io.anchors import Anchors
from pairlearn._leaderboard.equating import Line
from pairlearn._leaderboard.ordered_probit import Cuts
from pairlearn._leaderboard.standings import Standings
from pairlearn._utils.arrays import Floats, Ints
from pairlearn._utils.errors import InputError, count, listing, quote
from pairlearn._utils.figures import rounded
from pairlearn._utils.significance import CLEAR, PLAIN

BORDERLINE = 0.6
"""A grade with a lower chance than this is worth a second look."""


def marks_and_grades(table: Standings, anchors: Anchors, level: float) -> dict[str, Any]:
    """Return the new columns, with an entry for each item, and add to the table's remarks.

    Each set of items that the answers connect needs anchors of its own.
    """
    names, component = np.array(table.battles.names, object), table.posterior.component
    known = np.array([anchors.values.get(name, np.nan) for name in names], float)
    columns, unlinked = _empty_columns(anchors, known), []
    for k in range(component.max() + 1):
        items = np.flatnonzero(component == k)
        if len(np.unique(known[items][~np.isnan(known[items])])) < 2:
            unlinked += names[items].tolist()
            continue
        scale = _Scale(table, anchors, items, known[items], level)
        for name, values in (scale.by_marks() if anchors.are_marks else scale.by_grades()).items():
            columns[name][items] = values
    if unlinked:
        table.remarks.warnings["no_anchors"] = (
            f"No answers connect {listing(unlinked, 3)} to two anchors that differ, so their "
            f"{anchors.noun}s are empty. Compare them with anchors."
        )
    if "grade" in columns:
        _on_borderline(table, names[np.isnan(known)], columns["grade_probability"][np.isnan(known)])
    return columns


def mark_decimals(rows: Table) -> int:
    """Return the decimals that give a leaderboard's known marks three digits across their range."""
    known = rows["anchor"][~np.isnan(rows["anchor"])]
    return int(max(2 - np.floor(np.log10(np.ptp(known) or 1)), 0)) if len(known) else 1


def _empty_columns(anchors: Anchors, known: Floats) -> dict[str, Any]:
    n, columns = len(known), dict[str, Any]()
    if anchors.are_marks:
        columns |= {name: np.full(n, np.nan) for name in ("mark", "mark_lower", "mark_upper")}
    if anchors.grades:
        columns |= {"grade": np.full(n, "", object), "grade_probability": np.full(n, np.nan)}
    if anchors.are_marks:
        return columns | {"anchor": known}
    return columns | {
        "anchor": np.array(["" if x != x else anchors.spell(x) for x in known], object)
    }


def _on_borderline(table: Standings, names: Any, chances: Floats) -> None:
    if n := int(np.sum(chances < BORDERLINE)):
        table.remarks.notes["borderline"] = (
            f"Borderline, with under a {BORDERLINE:.0%} chance of their grade, the least sure "
            f"first: {listing(names[np.argsort(chances, kind='stable')[:n]], 10)}."
        )


@dataclass(frozen=True)
class _Scale:
    """One connected set of items. Scores count from the mean of those that are no anchors."""

    table: Standings
    anchors: Anchors
    items: Ints
    known: Floats
    """Each item's mark, or its grade's place among the grades. It is NaN for all but anchors."""
    level: float
    enough_anchors: int = 10
    most_beyond: float = 0.3
    """The anchors span the scale if at most this share of the items lie beyond them."""

    def by_marks(self) -> dict[str, Any]:
        line, _ = self._checked_line()
        lines, tails = line.draws(), [(1 - self.level) / 2, (1 + self.level) / 2]
        draws = lines.marks(self._centred(self.table.posterior.scores), np.sqrt(self._variances))
        lower, upper = np.quantile(draws, tails, axis=1)
        marks = np.clip(lines.best(self._centred(self.table.scores)), lower, upper)
        if np.isnan(self.known).any():
            mean, low, high = map(rounded, [lines.best_mean, *np.quantile(lines.mean, tails)])
            self._note(
                "mean_mark",
                f"The anchors' known marks average {rounded(line.marks.mean())}. The "
                f"other items average {mean}, with bounds of {low} and {high}.",
            )
        columns = {"mark": marks, "mark_lower": lower, "mark_upper": upper}
        if not self.anchors.grades:
            return columns
        edges = np.array([-np.inf, *self.anchors.boundaries, np.inf])
        grade = np.searchsorted(edges, marks, side="right") - 1
        inside = (draws >= edges[grade, None]) & (draws < edges[grade + 1, None])
        return columns | self._graded(grade, inside.mean(axis=1))

    def by_grades(self) -> dict[str, Any]:
        at, grades = self._checked_line()[1], self.anchors.grades
        scores, of_anchors = self._centred(self.table.posterior.scores), self.known[at].astype(int)
        # An error that all anchors share moves the cuts together, and so counts as the items'.
        covariance = self._of_anchors(self.table.errors.covariance, at)
        shared = max(covariance[~np.eye(len(at), dtype=bool)].mean(), 0)
        variances = np.maximum(np.diag(covariance) - shared, 0)
        cuts = Cuts.of(of_anchors, scores[at], variances, len(grades), self._spread)
        if lacking := [name for k, name in enumerate(grades) if k not in of_anchors]:
            self._note(
                "grades_lacking",
                f"No anchor has the grade {listing(lacking)}, so its boundaries are little more "
                "than a guess. Add some that have it.",
            )
        grade = np.searchsorted(cuts.places, self._centred(self.table.scores))
        chances = cuts.probabilities(scores, self._variances + shared)
        return self._graded(grade, chances[np.arange(len(grade)), grade])

    def _graded(self, grade: Ints, chances: Floats) -> dict[str, Any]:
        return {"grade": np.array(self.anchors.grades, object)[grade], "grade_probability": chances}

    def _checked_line(self) -> tuple[Line, Ints]:
        """Return the anchors' line and their places, less any that contradicts the rest."""
        at = np.flatnonzero(~np.isnan(self.known))
        line, left_out = Line(self.known[at], *self._unshrunk(at), self._spread), list[int]()
        # Anchors that mostly disagree show a poor link, and not a few mistakes.
        while 4 * len(left_out) < len(at) - 3 and (worst := line.contradicting()) is not None:
            left_out.append(at[worst])
            line, at = line.without(worst), np.delete(at, worst)
        if line.chance_of_rising < CLEAR.chance:
            raise InputError(self.anchors.on_reversal())
        if left_out:
            self._on_contradictions(left_out)
        self._on_span(at, line)
        return line, at

    def _unshrunk(self, at: Ints) -> tuple[Floats, Floats]:
        """Undo the prior's pull of the anchors towards their mean. Also return the errors."""
        posterior, k = self.table.posterior, len(at)
        own = self._of_anchors(posterior.covariance, at)
        noise, pull = self._of_anchors(self.table.errors.covariance, at), np.zeros((k, k))
        if posterior.has_prior:  # With the pull goes the doubt about its strength.
            pull = own @ (np.eye(k) - 1 / k) * posterior.prior[0]
            moves = self._centred(posterior.from_spread())[at]
            noise -= pull @ own + np.outer(moves, moves)
        undo = np.linalg.inv(np.eye(k) - pull)
        return undo @ self._centred(posterior.scores)[at], undo @ noise @ undo.T

    @cached_property
    def _others(self) -> Ints:
        """The items that are no anchors or, if there are none, all."""
        return self.items[np.isnan(self.known)] if np.isnan(self.known).any() else self.items

    def _centred(self, scores: Floats) -> Floats:
        return np.asarray(scores[self.items] - scores[self._others].mean())

    def _with_mean(self, covariance: Floats) -> Floats:
        """Return what must be taken from each item's row and column, to centre a covariance."""
        shared = covariance[:, self._others].mean(axis=1)
        return np.asarray(shared[self.items] - shared[self._others].mean() / 2)

    def _of_anchors(self, covariance: Floats, at: Ints) -> Floats:
        items, part = self.items[at], self._with_mean(covariance)[at]
        return np.asarray(covariance[np.ix_(items, items)] - part - part[:, None])

    @cached_property
    def _variances(self) -> Floats:
        """Those of the centred scores, widened as the table's bounds are for a few judges."""
        errors = self.table.errors
        variances = errors.se[self.items] ** 2 - 2 * self._with_mean(errors.covariance)
        widening = errors.margins(self.level) / errors.se / ndtri((1 + self.level) / 2)
        return np.asarray(np.maximum(variances, 0) * widening[self.items] ** 2)

    @cached_property
    def _spread(self) -> float:
        """The standard deviation of the true scores."""
        posterior = self.table.posterior
        if posterior.has_prior:
            return float(posterior.prior[0] ** -0.5)
        variance, noise = posterior.scores[self.items].var(), np.median(self._variances)
        return float(np.sqrt(max(variance - noise, noise)))

    def _on_contradictions(self, places: list[int]) -> None:
        names, noun = self.table.battles.names, self.anchors.noun
        named = [
            f"{quote(names[self.items[k]])} ({self.anchors.spell(self.known[k])})" for k in places
        ]
        warnings = self.table.remarks.warnings
        text = (
            f"The answers and the other anchors contradict the known {noun} of {', '.join(named)}, "
            f"so the {noun}s leave that out. Check it."
        )
        warnings["anchor"] = f"{warnings.get('anchor', '')} {text}".strip()

    def _on_span(self, at: Ints, line: Line) -> None:
        scores, noun = self.table.scores[self.items], self.anchors.noun
        beyond = np.mean((scores < scores[at].min()) | (scores > scores[at].max()))
        faults = [f"There are only {count(len(at), 'anchor')}."] * (len(at) < self.enough_anchors)
        if beyond > self.most_beyond:
            faults.append(
                f"The anchors span only a part of the range: {beyond:.0%} of the items lie above "
                "or below them all."
            )
        if line.chance_of_rising < 1 - PLAIN.chance:
            faults.append(f"The anchors' scores follow their {noun}s only loosely.")
        if faults:
            self._note(
                "few_anchors",
                f"{' '.join(faults)} So the {noun}s are unsure, above all at the ends. "
                "Add anchors, from the weakest work to the best.",
            )

    def _note(self, kind: str, text: str) -> None:
        notes = self.table.remarks.notes
        if self.table.posterior.component.any():
            text = f"With {quote(self.table.battles.names[self.items[0]])}: {text}"
        notes[kind] = f"{notes.get(kind, '')} {text}".strip()
