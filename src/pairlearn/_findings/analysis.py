"""`analyze`, and the `Analysis` that it returns.

A linear fit starts the chains, `plausible_values` draws every row's value, and `pooling` turns a
statistic of the draws, or of the labels and their predictions, into an estimate with an error.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from textwrap import fill
from typing import Any, Literal

import numpy as np

from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.answers.labels import FEWEST_LABELS
from pairlearn._data.dask_collections import as_rows
from pairlearn._data.tables.rows import InMemory, effective_rows
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._data.tables.table import Table
from pairlearn._data.targets.target import Atoms
from pairlearn._estimators.default import Fit
from pairlearn._estimators.regressor import PairRegressor
from pairlearn._findings import survey as statistics
from pairlearn._findings.latent_regression import Terms
from pairlearn._findings.plausible_values import PlausibleValues
from pairlearn._findings.pooling import Pooled, by_rubin, from_draws, from_labels
from pairlearn._findings.regression import Regression, terms_of
from pairlearn._findings.survey import Statistic, Survey, frame_of, read_clusters
from pairlearn._utils import checks
from pairlearn._utils.arrays import Floats, Ints, Seed
from pairlearn._utils.errors import InputError, count, listing
from pairlearn._utils.extras import require_survey
from pairlearn._utils.figures import rounded
from pairlearn._utils.forks import fork_safe
from pairlearn._utils.progress import progress_display
from pairlearn._utils.threads import count_threads, using
from pairlearn._utils.warnings import Private, collecting, warn

_N_DRAWS, _MOST_DRAWS = 48, 1_000
_Kind = Literal["mean", "share", "other"]
"""The groups' means and shares average to that of all rows."""


@fork_safe
def analyze(
    X: Any,
    pairs: Comparisons,
    target: Any = None,
    *,
    labels: Any = None,
    sample_weight: Any = None,
    cluster: Any = None,
    target_by: str | None = None,
    judge_validity: float | str = "auto",
    n_draws: int | str = "auto",
    level: float = 0.95,
    terms: str | Sequence[str] = (),
    target_size: float | None = None,
    weigh_judges: bool | str = "auto",
    flip_probability: float = 0.0,
    random_state: Seed = None,
    n_jobs: int | None = -1,
    verbose: bool = False,
) -> "Analysis":
    """Estimate coefficients, means and shares in real units, with valid errors.

    It draws each row's value from its posterior many times. The result's methods analyse each draw,
    and pool the results. It needs the extra `survey`.

    Parameters
    ----------
    X : table or None
        The rows of the survey. It is held in memory.
    pairs : Comparisons
        The answers about those rows.
    target : Target, array or frozen SciPy distribution, or a dict of them with `target_by`
        The distribution of the values in the population. Without it, labels give the scale, and
        with neither, values are percentiles.
    labels : array or dict, optional
        True values, as in `fit`. 20 or more random ones correct the estimates for the judges.
    sample_weight : array or str, optional
        How many of the population each row stands for, or the column that says so.
    cluster : array or str, optional
        Each row's sampling cluster, or the column that has it.
    target_by : str, optional
        A column whose every value has its own target.
    judge_validity : float or "auto"
        The correlation of what the judges agree on with the truth. "auto" measures it on the
        labels, and with too few takes it as 1.
    n_draws : int or "auto"
        The number of plausible values for each row. "auto" is 48.
    level : float
        The chance that a pair of bounds holds the truth.
    terms : str or list of str
        Formulas, such as "education:region", whose terms `draws` and `pool` must hold beside the
        columns themselves. The other methods add what they need.
    target_size : float, optional
        The effective size of the sample behind the target, or `math.inf` for an exact one. By
        default, a sample and whole counts give their own size, and anything else is exact.
    weigh_judges : bool or "auto"
        Whether unreliable judges count for less. "auto" weighs them unless they differ in taste.
    flip_probability : float
        The chance that an answer was turned round on purpose, for privacy.
    random_state : int or Generator, optional
        Seeds the fit and the draws.
    n_jobs : int or None
        The number of threads, with -1 for all cores. Results don't depend on it.
    verbose : bool
        Whether to show progress.

    Returns
    -------
    Analysis

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from pairlearn import Comparisons, analyze
    >>> rng = np.random.default_rng(0)
    >>> people = pd.DataFrame({"school": rng.integers(6, 18, 100)})
    >>> wages = 2 * people["school"] + rng.normal(0, 2, 100)
    >>> pairs = Comparisons.simulate(wages, 300, random_state=0)
    >>> slopes = analyze(people, pairs, wages, random_state=0).regress("value ~ school")
    >>> slopes["term"][1], round(slopes["estimate"][1])
    ('school', 2)
    """
    require_survey()
    if not isinstance(pairs, Comparisons):
        raise InputError(f"analyze takes Comparisons, not {type(pairs).__name__}.")
    pairs._refuse_covariates("analyze")
    level, n_draws = checks.fraction(level, "level", "0.95"), _count_draws(n_draws)
    if target_size is not None and target_size != np.inf:
        target_size = checks.number(target_size, "target_size", 2)
    model = PairRegressor(
        target,
        target_by=target_by,
        judge_validity=judge_validity,
        model="linear",  # The draws have a smooth model of their own.
        weigh_judges=weigh_judges,
        flip_probability=flip_probability,
        random_state=random_state,
        n_jobs=n_jobs,
        verbose=verbose,
    )
    fit, survey = _fit_survey(model, X, pairs, labels, sample_weight, cluster)
    with using(n_threads := count_threads(n_jobs)), progress_display(verbose) as progress:
        held = Terms.of_factors(pairs.n_items)
        for formula in [terms] if isinstance(terms, str) else terms:
            held += terms_of(formula, survey)
        size = None if target is None else target_size
        draws = PlausibleValues(fit, survey, held, n_draws, size, progress)
    summary = _summary(fit, survey, draws) | {"target_given": target is not None}
    notes = [_about_judges(summary, fit.result.summary["judge_validity_lower"] is not None)]
    if cluster is None and survey.clusters is not None:
        notes.append("The labels come by groups of rows, so the errors take those as clusters.")
    notes += _about_target(summary, draws)
    return Analysis(draws.values, tuple(notes), summary, level, survey, draws, n_threads, verbose)


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """Estimates about the population, from plausible values. `analyze` makes it.

    Each method returns a `Table` with `term`, `estimate`, `se`, the bounds `lower` and `upper`,
    and `missing_information`: the share of the variance that a label for every row would remove.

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
        The chance that a pair of bounds holds the truth.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from pairlearn import Comparisons, analyze
    >>> people = pd.DataFrame({"region": ["north", "south"] * 50})
    >>> wages = np.random.default_rng(0).normal([30, 20] * 50, 3)
    >>> pairs = Comparisons.simulate(wages, 300, random_state=0)
    >>> analysis = analyze(people, pairs, wages, random_state=0)
    >>> analysis.draws.shape
    (100, 48)
    >>> analysis.mean(by="region")["estimate"].round(-1)
    array([30., 20.])
    """

    __module__ = "pairlearn"

    draws: Floats
    notes: tuple[str, ...]
    summary: dict[str, Any]
    level: float
    _survey: Survey
    _plausible: PlausibleValues
    _n_threads: int
    _verbose: bool

    def __repr__(self) -> str:
        n_rows, n_draws = self.draws.shape
        head = f"Analysis({count(n_rows, 'row')}, {count(n_draws, 'draw')})"
        return "\n".join([head, *(fill(note, 88) for note in self.notes)])

    def regress(self, formula: str) -> Table:
        """Fit least squares, with robust errors.

        Parameters
        ----------
        formula : str
            Such as "log(value) ~ education + experience". It is run as Python code, so never take
            one from someone whom you don't trust.

        Returns
        -------
        Table
            A row for each coefficient.
        """
        known, predictions = self._plausible.known, self._plausible.predictions
        with using(self._n_threads):
            model, pooled, notes = Regression.of(formula, self._survey), None, list(self.notes)
            if known and predictions is not None:
                pooled = model.from_labels(known, predictions)
                if pooled is None:
                    notes.append(_too_few_labels("some of the terms"))
            if pooled is None:
                pooled = model.from_draws(self._holding(model.terms))
        return _table(model.names, pooled, pooled.bounds(self.level), notes)

    def mean(self, by: str | None = None) -> Table:
        """Estimate the mean value.

        Parameters
        ----------
        by : str, optional
            A column to group the rows by.

        Returns
        -------
        Table
            One row, or one for each group.
        """
        return self._describe("mean", statistics.mean, by, "mean")

    def quantile(self, q: float, by: str | None = None) -> Table:
        """Estimate a quantile of the values.

        Parameters
        ----------
        q : float
            Its level, such as 0.5 for the median.
        by : str, optional
            A column to group the rows by.

        Returns
        -------
        Table
            One row, or one for each group.
        """
        q = checks.fraction(q, "q", "0.5")
        return self._describe(f"quantile {q:g}", partial(statistics.quantile, q), by)

    def share_below(self, x: float, by: str | None = None) -> Table:
        """Estimate the share of the population whose value is less than `x`.

        Parameters
        ----------
        x : float
            A value, such as a poverty line.
        by : str, optional
            A column to group the rows by.

        Returns
        -------
        Table
            One row, or one for each group. The bounds are Wilson's.
        """
        if not np.isfinite(x := checks.number(x, "x", -np.inf)):
            raise InputError(f"x is {x}. Give a finite number.")
        statistic = partial(statistics.share_below, x)
        return self._describe(f"share below {x:.15g}", statistic, by, "share")

    def gini(self, by: str | None = None) -> Table:
        """Estimate the Gini coefficient, from 0 for equal values to 1.

        Parameters
        ----------
        by : str, optional
            A column to group the rows by.

        Returns
        -------
        Table
            One row, or one for each group.
        """
        return self._describe("gini", statistics.gini, by)

    def pool(self, function: Callable[[Any], Any]) -> Table:
        """Pool any statistic over the draws, by Rubin's rules.

        Parameters
        ----------
        function : callable
            Takes a pandas frame of the rows, with a column `value`, and returns estimates and their
            variances, or a fitted statsmodels result. It must itself allow for weights and
            clusters. Name any interaction that it uses in the `terms` of `analyze`.

        Returns
        -------
        Table
            A row for each estimate.
        """
        frames = (self._survey.with_values(values.copy()) for values in self.draws.T)
        results = [_read_result(function(frame)) for frame in frames]
        names, estimates, variances, degrees = zip(*results, strict=True)
        if len(set(names)) > 1:
            raise InputError("The function's terms differ from one draw to the next.")
        pooled = by_rubin(np.array(estimates), np.array(variances), min(degrees))
        notes = [*self.notes, *self._about_draws()]
        return _table(names[0], pooled, pooled.bounds(self.level), notes)

    def _about_draws(self) -> list[str]:
        """Return the notes for those who analyse the draws themselves."""
        if self._plausible.lack_labels:
            return [
                "The labels are too few to correct the draws in every column. Name some as terms."
            ]
        if names := self._plausible.basis.left_out:
            return [
                f"The draws understate what {listing(names, 3)} does, unless it is among the terms."
            ]
        return []

    def _describe(self, name: str, statistic: Statistic, by: Any, kind: _Kind = "other") -> Table:
        everyone = np.zeros(len(self.draws), np.intp)
        names, group = ([name], everyone) if by is None else self._survey.groups(by)
        pooled, thin = self._by_group(statistic, group, use_labels=True)
        if lone := [names[k] for k in np.flatnonzero(np.isnan(pooled.variances))]:
            warn(
                "no_errors",
                "A group needs more than one row or cluster for a standard error: {names}.",
                names=Private(listing(lone, 3)),
            )
        estimates = self._best_estimates(statistic, pooled, by, group, kind)
        if kind == "share":
            weights = [self._survey.weights[group == k] for k in range(len(names))]
            sizes = [effective_rows(part) if part.any() else np.nan for part in weights]
            lower, upper = pooled.bounds_of_shares(self.level, np.array(sizes))
            estimates = np.clip(estimates, 0, 1)
        else:
            lower, upper = pooled.bounds(self.level)
        bounds = np.array([np.minimum(lower, estimates), np.maximum(upper, estimates)])
        notes = list(self.notes)
        if thin:
            notes.append(_too_few_labels(listing([names[k] for k in thin], 4)))
        return _table(names, pooled._replace(estimates=estimates), bounds, notes)

    def _by_group(
        self, statistic: Statistic, group: Ints, use_labels: bool
    ) -> tuple[Pooled, list[int]]:
        """Return each group's estimate, and the groups with too few labels to give their own."""
        survey, known, predictions = (
            self._survey,
            self._plausible.known,
            self._plausible.predictions,
        )
        parts, thin, draws = [], [], None
        with using(self._n_threads):
            for k in range(group.max() + 1):
                rows = np.flatnonzero((group == k) & (survey.weights > 0))
                if not len(rows):
                    parts.append(Pooled(*np.full((4, 1), np.nan)))
                    continue
                if use_labels and known and predictions is not None:
                    if pooled := from_labels(statistic, survey, rows, known, predictions):
                        parts.append(pooled)
                        continue
                    thin.append(k)
                if draws is None:
                    draws = self._holding(Terms.of_levels(group))
                parts.append(from_draws(statistic, survey, rows, draws))
        return Pooled(*np.hstack(parts)), thin

    def _best_estimates(
        self, statistic: Statistic, pooled: Pooled, by: Any, group: Ints, kind: _Kind
    ) -> Floats:
        """Improve on PPI++ by the target, where the labels agree with it, and by adding up.

        The bounds stay those of the labels, which hold whatever the target says.
        """
        summary, weights = self.summary, self._survey.weights
        if self._plausible.predictions is None:
            return pooled.estimates
        target_stands = summary["target_given"] and summary["target_shift"] is None
        if target_stands and (by is None or self._survey.column(by) == summary["target_by"]):
            return self._by_group(statistic, group, use_labels=False)[0].estimates
        if by is None or kind == "other":
            return pooled.estimates
        whole, _ = self._by_group(statistic, np.zeros_like(group), use_labels=not target_stands)
        return pooled.adding_up(np.bincount(group, weights) / weights.sum(), whole.estimates[0])

    def _holding(self, terms: Terms) -> Floats:
        with progress_display(self._verbose) as progress:
            return self._plausible.holding(terms, progress)


def _count_draws(n_draws: int | str) -> int:
    if isinstance(n_draws, str):
        checks.choice(n_draws, "n_draws", ["auto"], "or a number")
        return _N_DRAWS
    if checks.whole_number(n_draws, "n_draws", 2) > _MOST_DRAWS:
        raise InputError(f"n_draws is {n_draws:,}, past the limit of {_MOST_DRAWS:,}.")
    return int(n_draws)


def _fit_survey(
    model: PairRegressor, X: Any, pairs: Comparisons, labels: Any, weights: Any, cluster: Any
) -> tuple[Fit[Any], Survey]:
    """Fit all rows in memory. With no clusters given, those that the labels came by are taken."""
    rows = as_rows(SourceTable({}, pairs.n_items, "X") if X is None else X, "X")
    table = rows.table if isinstance(rows, InMemory) else rows.take(np.arange(rows.n_rows))
    column, clusters = read_clusters(table, cluster)
    features = table.without({column} - {model.target_by}) if column else table
    fit = model._fit(features, pairs, labels, weights, whole=True, clusters=clusters)
    with collecting():  # The fit has warned of the same cells.
        frame = frame_of(X, table, fit.data.encoder)
    weights = np.ones(len(frame)) if fit.data.weights is None else fit.data.weights
    return fit, Survey(frame, weights, fit.data.clusters if clusters is None else clusters)


def _summary(fit: Fit[Any], survey: Survey, draws: PlausibleValues) -> dict[str, Any]:
    fitted, groups = fit.result.summary, fit.data.groups
    return {key: fitted[key] for key in ("n_items", "n_compared", "n_pairs")} | {
        "n_labels": len(draws.known.rows) if draws.known else 0,
        "n_clusters": None if survey.clusters is None else int(survey.clusters.max()) + 1,
        "checked": fitted["checked"],
        "judge_validity": fitted["judge_validity"],
        "target_by": groups.column if groups else None,
        "target_size": sum(stratum.size or 0 for stratum in draws.units.strata) or None,
        "target_shift": fitted.get("target_shift"),
        "converged": draws.convergence.reached,
        "r_hat": draws.convergence.r_hat,
    }


def _about_judges(summary: dict[str, Any], measured: bool) -> str:
    validity, labels = summary["judge_validity"], count(summary["n_labels"], "label")
    if measured:
        note = f"{labels} correct the estimates for the judges, whose validity is {validity:.2f}."
        if summary["checked"]:
            return note
        return f"{note} They are no fair sample, so the correction rests on a model."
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


def _about_target(summary: dict[str, Any], draws: PlausibleValues) -> list[str]:
    strata, shift, size = draws.units.strata, summary["target_shift"], summary["target_size"]
    subject = "The target is" if len(strata) == 1 else "The targets are"
    if strata[0].target is None:
        return ["There is no target, so values are percentiles from 0 to 1."]
    if not summary["target_given"]:
        note = "The labels stand in for the target, and the errors allow for their number."
    elif shift is not None:
        moved = f"{'up' if shift > 0 else 'down'} by {rounded(abs(shift), 3)}"
        note = f"The estimates follow the labels, which move the target's mean {moved}."
    elif draws.predictions is not None:
        note = (
            "The labels agree with the target, so it gives the overall estimates. The bounds come "
            "from the labels, and hold even if the target is a little off."
        )
    elif size is None:
        note = f"{subject} taken as exact. If it comes from a small sample, give that size."
    else:
        all_sized = all(stratum.size for stratum in strata)
        rest = "" if all_sized else ", or as exact where no size is known"
        note = f"{subject} taken as a sample of {size:,.0f}{rest}, and the errors allow for that."
    for atoms in (Atoms.of(stratum.target) for stratum in strata):
        # The top value of a scale of ratings is common too, but so are the others.
        if atoms.mass[-1] > max(0.005, 10 * np.median(atoms.mass)):
            return [
                note,
                f"The target is top-coded at {atoms.values[-1]:.15g}, so means, coefficients and "
                "the Gini are those of values that end there.",
            ]
    return [note]


def _too_few_labels(terms: str) -> str:
    return f"Too few labels bear on {terms}, so a model of them stands in."


def _table(terms: Sequence[str], pooled: Pooled, bounds: Floats, notes: Sequence[str]) -> Table:
    table = Table(
        term=np.array(terms, object),
        estimate=pooled.estimates,
        se=np.sqrt(pooled.variances),
        lower=bounds[0],
        upper=bounds[1],
        missing_information=pooled.missing,
    )
    table.notes = tuple(notes)
    return table


def _read_result(result: Any) -> tuple[tuple[str, ...], Floats, Floats, float]:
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
    names = list(result[0].keys()) if hasattr(result[0], "keys") else []

    def as_array(part: Any) -> Any:
        by_name = names and isinstance(part, Mapping)
        return np.atleast_1d([part[name] for name in names] if by_name else part)

    estimates = checks.vector(as_array(result[0]), "The function's estimates")
    errors, n_terms = as_array(result[1]), len(estimates)
    diagonal = np.diag(errors) if errors.shape == (n_terms, n_terms) else errors
    variances = checks.vector(diagonal, "The function's variances", n_terms)
    checks.refuse(variances < 0, variances, "The function's variances", "Give 0 or more.")
    unnamed = range(n_terms) if n_terms > 1 else ["estimate"]
    return tuple(map(str, names or unnamed)), estimates, variances, float(degrees)
