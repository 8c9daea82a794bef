"""The default fit, stage by stage."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pairlearn._classes import fit as classes
from pairlearn._data.tables.contacts import aliased
from pairlearn._data.tables.table import Table
from pairlearn._diagnostics import diagnosis
from pairlearn._diagnostics.chance import warn_if_no_skill
from pairlearn._estimators.result import FitResult
from pairlearn._judges.dawid_skene import turned_round
from pairlearn._score.comparison_task import ComparisonTask
from pairlearn._score.cross_fit import Task
from pairlearn._score.fit_data import FitData
from pairlearn._score.learning import Learned, Posterior, learn, verdicts_by_taste
from pairlearn._score.options import Options
from pairlearn._utils.warnings import Private, warn
from pairlearn._values import fit as values
from pairlearn._values.controls import learn_with_controls
from pairlearn._values.fit import ValueFindings


@dataclass(frozen=True)
class Fit(Learned[Posterior]):
    """A whole default fit. An estimator keeps only `result` and `estimates`."""

    result: FitResult[Any]
    estimates: Table
    findings: ValueFindings | None = None


def fit_default(data: FitData, task: Task, options: Options) -> Fit[Any]:
    """`data` comes from `prepare`, which is the first stage."""
    by_taste = None if options.weigh_judges else verdicts_by_taste(data)
    learner = partial(learn, task=task, options=options, by_taste=by_taste)
    fit = (_fit_values if isinstance(task, ComparisonTask) else _fit_classes)(
        data, learner, options
    )
    assert fit.result.diagnostics is not None
    warn_if_no_skill(fit.result.summary, fit.result.diagnostics)
    return _told_of_judges(fit, bool(by_taste), options)


def _fit_values(data: FitData, learner: Callable[..., Learned[Any]], options: Options) -> Fit[Any]:
    if data.pairs._controls:
        learned, effects = learn_with_controls(data, partial(learner, infer=values.infer))
    else:
        learned, effects = learner(data, infer=values.infer), None
    fit = values.finish(learned, options)
    options.progress("Checking the fit", 0.96)
    summary, diagnostics = diagnosis.of_values(fit)
    result = FitResult(
        data.encoder,
        fit.score,
        fit.link,
        summary,
        fit.judges,
        diagnostics,
        groups=fit.groups,
        effects=effects,
    )
    return Fit(
        fit.data,
        fit.task,
        fit.answers,
        fit.judges,
        fit.blend,
        fit.posterior,
        result,
        fit.estimates,
        fit.findings,
    )


def _fit_classes(data: FitData, learner: Callable[..., Learned[Any]], options: Options) -> Fit[Any]:
    fit = classes.finish(learner(data, infer=classes.infer), options)
    options.progress("Checking the fit", 0.96)
    summary, diagnostics = diagnosis.of_classes(fit)
    result = FitResult(data.encoder, fit.score, fit.classes, summary, fit.judges, diagnostics)
    return Fit(
        fit.data, fit.task, fit.answers, fit.judges, fit.blend, fit.posterior, result, fit.estimates
    )


def _told_of_judges(fit: Fit[Any], tastes_differ: bool, options: Options) -> Fit[Any]:
    """Say in the summary, and in any warning, how the judges were counted."""
    if tastes_differ and options.weigh_judges is None:
        camps = " pairlearn leaderboard --segments auto shows the camps."
        warn(
            "tastes_differ",
            "The judges differ in taste, so every answer counts as it was given, and the model is "
            "their average. To weigh them anyway, give weigh_judges=True (--weigh-judges)."
            + camps
            * (not fit.result.has_classes),
        )
    if turned := fit.answers.turned:
        warn(
            "turned_round",
            "{judges} To count every answer as it was given, give weigh_judges=False "
            "(--no-weigh-judges).",
            judges=Private(turned_round(turned), turned_round(aliased(turned))),
        )
    facts = {
        "judges_weighed": fit.answers.weighed,
        "n_turned_round": len(turned),
        "tastes_differ": tastes_differ,
    }
    return replace(fit, result=replace(fit.result, summary=fit.result.summary | facts))
