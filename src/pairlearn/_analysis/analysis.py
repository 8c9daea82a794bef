"""What `analyze` returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from textwrap import fill
from typing import Any, Literal

import numpy as np

from pairlearn._analysis import descriptives, estimates, statistics
from pairlearn._analysis.draws import Draws
from pairlearn._analysis.pooling import Pooled, adding_up, by_rubin
from pairlearn._analysis.predictors import Terms
from pairlearn._analysis.regression import Regression
from pairlearn._analysis.survey import Survey
from pairlearn._data.tables.row_weights import effective_rows
from pairlearn._data.tables.table import Table
from pairlearn._utils import checks
from pairlearn._utils.errors import InputError, count, listing
from pairlearn._utils.progress import progress_display
from pairlearn._utils.threads import using
from pairlearn._utils.types import Floats, Ints
from pairlearn._utils.warnings import Private, warn

_Kind = Literal["mean", "share", "other"]
"""The groups' means and shares average to that of all rows."""


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """Estimates about the population, from plausible values. `analyze` makes it.

    Each method returns a `Table` with `term`, `estimate`, `se`, the bounds `lower` and `upper`,
    and `missing_information`: the share of the variance that a label for every row would remove.
    `by` names a column, and gives a row for each of its values.

    Attributes
    ----------
    draws : array of shape (rows, draws)
        Plausible values, in the target's units. Analyse each column and pool the results, as `pool`
        does. Their mean is no substitute.
    notes : tuple of str
        What the estimates rest on. Each table has them too.
    summary : dict
        The same as figures.
    level : float
        That of the bounds.
    """

    __module__ = "pairlearn"

    draws: Floats
    notes: tuple[str, ...]
    summary: dict[str, Any]
    level: float
    _survey: Survey
    _draws: Draws
    _n_threads: int
    _verbose: bool

    def __repr__(self) -> str:
        n_rows, n_draws = self.draws.shape
        head = f"Analysis({count(n_rows, 'row')}, {count(n_draws, 'draw')})"
        return "\n".join([head, *(fill(note, 88) for note in self.notes)])

    def regress(self, formula: str) -> Table:
        """Fit least squares, as in "log(value) ~ education + experience", with robust errors.

        A formula is Python code, so never take one from someone whom you don't trust.
        """
        with using(self._n_threads):
            model, known = Regression.of(formula, self._survey), self._draws.known
            found = None
            if known and self._draws.predictions is not None:
                found = model.from_labels(known, self._draws.predictions)
            notes = self._notes("" if found else "some of the terms")
            found = found or model.from_draws(self._holding(model.terms))
        return estimates.table(model.names, found, found.bounds(self.level), notes)

    def mean(self, by: str | None = None) -> Table:
        """Estimate the mean value."""
        return self._describe("mean", statistics.mean, by, "mean")

    def quantile(self, q: float, by: str | None = None) -> Table:
        """Estimate a quantile of the values. `q` is 0.5 for the median."""
        q = checks.fraction(q, "q", "0.5")
        return self._describe(f"quantile {q:g}", partial(statistics.quantile, q), by)

    def share_below(self, x: float, by: str | None = None) -> Table:
        """Estimate the share of the population whose value is less than `x`."""
        if not np.isfinite(x := checks.number(x, "x", -np.inf)):
            raise InputError(f"x is {x}. Give a finite number.")
        return self._describe(
            f"share below {x:.15g}", partial(statistics.share_below, x), by, "share"
        )

    def gini(self, by: str | None = None) -> Table:
        """Estimate the Gini coefficient, from 0 for equal values to 1."""
        return self._describe("gini", statistics.gini, by)

    def pool(self, function: Callable[[Any], Any]) -> Table:
        """Pool any statistic over the draws, by Rubin's rules.

        `function` gets a pandas frame of the rows, with a column `value`. It returns estimates and
        their variances, or a fitted statsmodels result, and must itself allow for weights and
        clusters. Name any interaction that it uses in the `terms` of `analyze`.
        """
        found = [_read(function(self._survey.with_values(own.copy()))) for own in self.draws.T]
        names, values, variances, degrees = zip(*found, strict=True)
        if any(own != names[0] for own in names):
            raise InputError("The function's terms differ from one draw to the next.")
        pooled = by_rubin(np.array(values), np.array(variances), min(degrees))
        notes = [*self.notes, *estimates.about_columns(self._draws)]
        return estimates.table(names[0], pooled, pooled.bounds(self.level), notes)

    def _describe(
        self, name: str, statistic: statistics.Statistic, by: Any, kind: _Kind = "other"
    ) -> Table:
        survey, everyone = self._survey, np.zeros(len(self.draws), np.intp)
        names, group = ([name], everyone) if by is None else survey.groups(by)
        pooled, thin = self._by_group(statistic, group, len(names), True)
        if lone := [own for own, v in zip(names, pooled.variances, strict=True) if np.isnan(v)]:
            warn(
                "no_errors",
                "A group needs more than one row or cluster for a standard error: {names}.",
                names=Private(listing(lone, 3)),
            )
        bounds = self._bounds(pooled, group, kind)
        if self._draws.predictions is not None:
            # The bounds stay those of the labels, which hold whatever the target says.
            stands = self.summary["target_given"] and self.summary["target_shift"] is None
            if stands and (by is None or survey.column(by) == self.summary["target_by"]):
                best = self._by_group(statistic, group, len(names), False)[0].estimates
            elif by is not None and kind != "other":
                total = self._by_group(statistic, everyone, 1, not stands)[0].estimates[0]
                shares = np.bincount(group, survey.weights) / survey.weights.sum()
                best = adding_up(pooled, shares, total)
            else:
                best = pooled.estimates
            pooled = pooled._replace(estimates=best)
        if kind == "share":
            pooled = pooled._replace(estimates=np.clip(pooled.estimates, 0, 1))
        bounds = np.array(
            [np.minimum(bounds[0], pooled.estimates), np.maximum(bounds[1], pooled.estimates)]
        )
        notes = self._notes(listing([names[k] for k in thin], 4) if thin else "")
        return estimates.table(names, pooled, bounds, notes)

    def _by_group(
        self, statistic: statistics.Statistic, group: Ints, n_groups: int, from_labels: bool
    ) -> tuple[Pooled, list[int]]:
        """Return each group's estimate, and the groups with too few labels to give their own."""
        survey, known, predictions = self._survey, self._draws.known, self._draws.predictions
        parts, thin, draws = [], [], None
        with using(self._n_threads):
            for k in range(n_groups):
                rows = np.flatnonzero((group == k) & (survey.weights > 0))
                found = None if len(rows) else Pooled(*np.full((4, 1), np.nan))
                if not found and from_labels and known and predictions is not None:
                    found = descriptives.from_labels(statistic, survey, rows, known, predictions)
                    thin += [k] * (found is None)
                if not found:
                    draws = self._holding(Terms.of_levels(group)) if draws is None else draws
                    found = descriptives.from_draws(statistic, survey, rows, draws)
                parts.append(found)
        return Pooled(*np.hstack(parts)), thin

    def _bounds(self, pooled: Pooled, group: Ints, kind: _Kind) -> Floats:
        if kind != "share":
            return pooled.bounds(self.level)
        weights = [self._survey.weights[group == k] for k in range(len(pooled.estimates))]
        sizes = [effective_rows(own) if own.any() else np.nan for own in weights]
        clipped = pooled._replace(estimates=np.clip(pooled.estimates, 0, 1))
        return clipped.bounds_of_shares(self.level, np.array(sizes))

    def _holding(self, terms: Terms) -> Floats:
        with progress_display(self._verbose) as progress:
            return self._draws.holding(terms, progress)

    def _notes(self, thin: str) -> list[str]:
        if self._draws.predictions is None or not thin:
            return list(self.notes)
        return [*self.notes, f"Too few labels bear on {thin}, so a model of them stands in."]


def _read(result: Any) -> tuple[list[str], Floats, Floats, float]:
    """Return the names, estimates, variances and degrees of freedom of one draw's result."""
    degrees = np.inf
    if hasattr(result, "params") and hasattr(result, "bse"):
        if getattr(result, "use_t", False):
            degrees = getattr(result, "df_resid_inference", None) or result.df_resid
        result = result.params, result.bse**2
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise InputError(
            f"The function returned a {type(result).__name__}. Return estimates and their "
            "variances, or a fitted statsmodels result."
        )
    names = list(result[0].keys()) if hasattr(result[0], "keys") else None
    values, variances = (
        np.atleast_1d([each[k] for k in names] if names and isinstance(each, Mapping) else each)
        for each in result
    )
    values = checks.vector(values, "The function's estimates")
    variances = np.diag(variances) if variances.shape == (len(values),) * 2 else variances
    variances = checks.vector(variances, "The function's variances", len(values))
    checks.refuse(variances < 0, variances, "The function's variances", "Give 0 or more.")
    default = range(len(values)) if len(values) > 1 else ["estimate"]
    return list(map(str, names or default)), values, variances, float(degrees)
