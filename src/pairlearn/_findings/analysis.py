"""What `analyze` returns.

A table of estimates, and the notes that say what they rest on.

Means, quantiles, shares and the Gini, for one group of rows.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from textwrap import fill
from typing import Any, Literal

import numpy as np

from pairlearn._data.answers.labels import FEWEST_LABELS, KnownLabels
from pairlearn._data.tables.rows import effective_rows
from pairlearn._data.tables.table import Table
from pairlearn._data.targets.quantiles import Atoms
from pairlearn._estimators.default_fit import Fit
from pairlearn._findings import pooling
from pairlearn._findings.plausible_values import Draws
from pairlearn._findings.pooling import (
    Linearised,
    Pooled,
    Statistic,
    adding_up,
    by_prediction,
    by_rubin,
    covariance,
)
from pairlearn._findings.regression import Regression
from pairlearn._findings.survey import Survey, Terms
from pairlearn._utils import checks
from pairlearn._utils.errors import InputError, count, listing
from pairlearn._utils.figures import rounded
from pairlearn._utils.progress import progress_display
from pairlearn._utils.threads import using
from pairlearn._utils.types import Floats, Ints
from pairlearn._utils.warnings import Private, warn


def table(terms: Sequence[str], found: Pooled, bounds: Floats, notes: Sequence[str]) -> Table:
    made = Table(
        term=np.array(terms, object),
        estimate=found.estimates,
        se=np.sqrt(found.variances),
        lower=bounds[0],
        upper=bounds[1],
        missing_information=found.missing,
    )
    made.notes = tuple(notes)
    return made


def about_judges(fit: Fit[Any]) -> str:
    summary = fit.result.summary
    validity, labels = summary["judge_validity"], count(summary["n_labels"], "label")
    if summary["judge_validity_lower"] is not None:
        found = f"{labels} correct the estimates for the judges, whose validity is {validity:.2f}."
        unfair = " They are no fair sample, so the correction rests on a model."
        return found + unfair * (not summary["checked"])
    if validity is not None:
        return (
            f"The estimates assume that what the judges agree on has a validity of {validity:g}, "
            "and that their mistakes have nothing to do with the columns."
        )
    if summary["n_labels"] >= FEWEST_LABELS:
        why = f"the {labels} could not check them"
    else:
        why = f"{FEWEST_LABELS} or more random labels would correct for mistakes that they share"
    return f"The estimates describe what the judges agree on, which may not be the truth: {why}."


def about_target(draws: Draws, given: bool, shift: float | None) -> list[str]:
    strata = draws.units.strata
    if strata[0].target is None:
        return ["There is no target, so values are percentiles from 0 to 1."]
    noun, sizes = "target is" if len(strata) == 1 else "targets are", [x.size for x in strata]
    if not given:
        notes = ["The labels stand in for the target, and the errors allow for their number."]
    elif shift is not None:
        moved = f"{'up' if shift > 0 else 'down'} by {rounded(abs(shift), 3)}"
        notes = [f"The estimates follow the labels, which move the target's mean {moved}."]
    elif draws.predictions is not None:
        notes = [
            "The labels agree with the target, so it gives the overall estimates. The bounds come "
            "from the labels, and hold even if the target is a little off."
        ]
    elif not any(sizes):
        notes = [f"The {noun} taken as exact. If it comes from a small sample, give that size."]
    else:
        size, others = sum(filter(None, sizes)), ", or as exact where no size is known"
        taken = f"a sample of {size:,.0f}{others * (not all(sizes))}"
        notes = [f"The {noun} taken as {taken}, and the errors allow for that."]
    tops = [Atoms.of(each.target) for each in strata]
    if capped := [each for each in tops if _is_top_coded(each)]:
        notes.append(
            f"The target is top-coded at {capped[0].values[-1]:.15g}, so means, coefficients and "
            "the Gini are those of values that end there."
        )
    return notes


def _is_top_coded(atoms: Atoms) -> bool:
    """The top value of a scale of ratings is common too, but so are the others."""
    return bool(atoms.mass[-1] > max(0.005, 10 * np.median(atoms.mass)))


def about_columns(draws: Draws) -> list[str]:
    """For those who analyse the draws themselves."""
    if draws.from_labels and not draws.from_labels.holds(draws.basis):
        return ["The labels are too few to correct the draws in every column. Name some as terms."]
    if shrunk := draws.basis.shrunk:
        return [
            f"The draws understate what {listing(shrunk, 3)} does, unless it is among the terms."
        ]
    return []


def from_draws(statistic: Statistic, survey: Survey, rows: Ints, draws: Floats) -> Pooled:
    found = _of(statistic, draws[rows], survey.weights[rows])
    clusters = None if survey.clusters is None else survey.clusters[rows]
    matrix, n_units = covariance(found.contributions, clusters)
    return by_rubin(found.estimates[:, None], np.diag(matrix)[:, None], n_units - 1)


def _powered_by_labels(
    statistic: Statistic, survey: Survey, rows: Ints, known: KnownLabels, predictions: Floats
) -> Pooled | None:
    """Return None if the rows have too few labels to show their own error."""
    _, places, own = np.intersect1d(rows, known.rows, True, return_indices=True)
    if len(places) < FEWEST_LABELS:
        return None
    labelled = rows[places]
    labels = _of(statistic, known.labels[own, None], survey.weights[labelled])
    if np.abs(labels.contributions).max() <= 1e-12 * np.abs(labels.estimates[0]):
        return None
    predicted, everyone = (
        _averaged(_of(statistic, predictions[each], survey.weights[each]))
        for each in (labelled, rows)
    )
    clusters = None if survey.clusters is None else survey.clusters[rows]
    return by_prediction(labels, predicted, everyone, places, clusters)


def _of(statistic: Statistic, values: Floats, weights: Floats) -> Linearised:
    return statistic(values, weights / weights.sum())


def _averaged(found: Linearised) -> Linearised:
    return Linearised(*(each.mean(axis=-1, keepdims=True) for each in found))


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
        return table(model.names, found, found.bounds(self.level), notes)

    def mean(self, by: str | None = None) -> Table:
        """Estimate the mean value."""
        return self._describe("mean", pooling.mean, by, "mean")

    def quantile(self, q: float, by: str | None = None) -> Table:
        """Estimate a quantile of the values. `q` is 0.5 for the median."""
        q = checks.fraction(q, "q", "0.5")
        return self._describe(f"quantile {q:g}", partial(pooling.quantile, q), by)

    def share_below(self, x: float, by: str | None = None) -> Table:
        """Estimate the share of the population whose value is less than `x`."""
        if not np.isfinite(x := checks.number(x, "x", -np.inf)):
            raise InputError(f"x is {x}. Give a finite number.")
        return self._describe(f"share below {x:.15g}", partial(pooling.share_below, x), by, "share")

    def gini(self, by: str | None = None) -> Table:
        """Estimate the Gini coefficient, from 0 for equal values to 1."""
        return self._describe("gini", pooling.gini, by)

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
        notes = [*self.notes, *about_columns(self._draws)]
        return table(names[0], pooled, pooled.bounds(self.level), notes)

    def _describe(
        self, name: str, statistic: pooling.Statistic, by: Any, kind: _Kind = "other"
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
        return table(names, pooled, bounds, notes)

    def _by_group(
        self, statistic: pooling.Statistic, group: Ints, n_groups: int, from_labels: bool
    ) -> tuple[Pooled, list[int]]:
        """Return each group's estimate, and the groups with too few labels to give their own."""
        survey, known, predictions = self._survey, self._draws.known, self._draws.predictions
        parts, thin, draws = [], [], None
        with using(self._n_threads):
            for k in range(n_groups):
                rows = np.flatnonzero((group == k) & (survey.weights > 0))
                found = None if len(rows) else Pooled(*np.full((4, 1), np.nan))
                if not found and from_labels and known and predictions is not None:
                    found = _powered_by_labels(statistic, survey, rows, known, predictions)
                    thin += [k] * (found is None)
                if not found:
                    draws = self._holding(Terms.of_levels(group)) if draws is None else draws
                    found = from_draws(statistic, survey, rows, draws)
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
