"""`analyze`: from the rows, the answers and the target to an `Analysis`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.dask_collections import as_rows
from pairlearn._data.tables.rows import InMemory
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._estimators.regressor import PairRegressor
from pairlearn._findings import analysis, regression
from pairlearn._findings.analysis import Analysis
from pairlearn._findings.plausible_values import Draws
from pairlearn._findings.survey import Survey, Terms, clusters_of, frame_of
from pairlearn._utils import checks
from pairlearn._utils.errors import InputError
from pairlearn._utils.extras import require_survey
from pairlearn._utils.forks import fork_safe
from pairlearn._utils.progress import progress_display
from pairlearn._utils.threads import count_threads, using
from pairlearn._utils.types import Seed
from pairlearn._utils.warnings import collecting

_N_DRAWS, _MOST_DRAWS = 48, 1_000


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
) -> Analysis:
    """Estimate coefficients, means and shares in real units, with valid errors.

    It draws each row's value from its posterior many times. The result's methods analyse each draw,
    and pool the results. It needs the extra `survey`.

    Parameters
    ----------
    X : table or None
        It is held in memory.
    pairs : Comparisons
    target : Target, array or frozen SciPy distribution, or a dict of them with `target_by`
        The distribution of the values in the population. Without it, labels give the scale, and
        with neither, values are percentiles.
    labels : array or dict, optional
        True values, as in `fit`. 20 or more random ones correct the estimates for the judges.
    sample_weight : array or str, optional
        How many of the population each row stands for, or the column that says so.
    cluster : array or str, optional
        Each row's sampling cluster, or the column that has it.
    n_draws : int or "auto"
        "auto" is 48.
    level : float
        That of the bounds.
    terms : str or list of str
        Formulas, such as "education:region", whose terms `draws` and `pool` must hold beside the
        columns themselves. The other methods add what they need.
    target_size : float, optional
        The effective size of the sample behind the target, or `math.inf` for an exact one. By
        default, a sample and whole counts give their own size, and anything else is exact.
    target_by, judge_validity, weigh_judges, flip_probability, random_state, n_jobs, verbose
        As for `PairRegressor`.
    """
    require_survey()
    if not isinstance(pairs, Comparisons):
        raise InputError(f"analyze takes Comparisons, not {type(pairs).__name__}.")
    pairs._refuse_covariates("analyze")
    level, n_draws = checks.fraction(level, "level", "0.95"), _count(n_draws)
    if target_size is not None and target_size != np.inf:
        target_size = checks.number(target_size, "target_size", 2)
    rows = as_rows(SourceTable({}, pairs.n_items, "X") if X is None else X, "X")
    table = rows.table if isinstance(rows, InMemory) else rows.take(np.arange(rows.n_rows))
    of_clusters, clusters = clusters_of(table, cluster)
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
    features = table.without({of_clusters} - {target_by}) if of_clusters else table
    fit = model._fit(features, pairs, labels, sample_weight, whole=True, clusters=clusters)
    data, summary = fit.data, fit.result.summary
    with collecting():  # The fit has warned of the same cells.
        frame = frame_of(X, table, data.encoder)
    notes = [analysis.about_judges(fit)]
    if clusters is None and (clusters := data.clusters) is not None:
        notes.append("The labels come by groups of rows, so the errors take those as clusters.")
    survey = Survey(frame, np.ones(len(frame)) if data.weights is None else data.weights, clusters)
    with using(n_threads := count_threads(n_jobs)), progress_display(verbose) as progress:
        held = Terms(np.empty((len(frame), 0)))
        for formula in [terms] if isinstance(terms, str) else terms:
            held += regression.terms_of(formula, survey)
        draws = Draws(fit, survey, held, n_draws, None if target is None else target_size)
        values = draws.holding(None, progress)
    assert draws.convergence is not None
    sizes = [each.size for each in draws.units.strata]
    facts = {key: summary[key] for key in ("n_items", "n_compared", "n_pairs", "n_labels")} | {
        "n_clusters": None if clusters is None else int(clusters.max()) + 1,
        "checked": summary["checked"],
        "judge_validity": summary["judge_validity"],
        "target_given": target is not None,
        "target_by": data.groups and data.groups.column,
        "target_size": sum(filter(None, sizes)) or None,
        "target_shift": summary.get("target_shift"),
        "converged": draws.convergence.reached,
        "r_hat": draws.convergence.r_hat,
    }
    notes += analysis.about_target(draws, target is not None, summary.get("target_shift"))
    return Analysis(values, tuple(notes), facts, level, survey, draws, n_threads, verbose)


def _count(n_draws: int | str) -> int:
    if isinstance(n_draws, str):
        checks.choice(n_draws, "n_draws", ["auto"], "or a number")
        return _N_DRAWS
    if checks.whole_number(n_draws, "n_draws", 2) > _MOST_DRAWS:
        raise InputError(f"n_draws is {n_draws:,}, past the limit of {_MOST_DRAWS:,}.")
    return int(n_draws)
