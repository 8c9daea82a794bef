"""The default fit, from the prepared data to the result that an estimator keeps."""

from dataclasses import dataclass, fields, replace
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
from pairlearn._score.fit_data import FitData, Options
from pairlearn._score.learning import Learned, Posterior, learn
from pairlearn._utils.warnings import Private, warn
from pairlearn._values import fit as values


@dataclass(frozen=True)
class Fit(Learned[Posterior]):
    """A whole default fit. An estimator keeps only `result` and `estimates`."""

    result: FitResult[Any]
    estimates: Table
    values: "values.ValueFit | None"
    """For comparisons: what each step found."""


def fit_default(data: FitData, task: Task, options: Options) -> Fit[Any]:
    """Learn the score, finish it as values or as classes, and diagnose it."""
    fit: values.ValueFit | classes.ClassFit
    result: FitResult[Any]
    if isinstance(task, ComparisonTask):
        fit = values.finish(learn(data, task, options, values.infer), options)
        options.progress("Checking the fit", 0.96)
        summary, diagnostics = diagnosis.of_values(fit)
        result = FitResult(
            data.encoder, fit.score, fit.link, {}, groups=fit.groups, effects=fit.effects
        )
    else:
        fit = classes.finish(learn(data, task, options, classes.infer), options)
        options.progress("Checking the fit", 0.96)
        summary, diagnostics = diagnosis.of_classes(fit)
        result = FitResult(data.encoder, fit.score, fit.classes, {})

    warn_if_no_skill(summary, diagnostics)
    _warn_of_judges(fit, options)
    summary |= {
        "judges_weighed": fit.answers.weighed,
        "n_turned_round": len(fit.answers.turned),
        "tastes_differ": fit.tastes_differ,
    }
    return Fit(
        **{field.name: getattr(fit, field.name) for field in fields(Learned)},
        result=replace(result, summary=summary, judges=fit.judges, diagnostics=diagnostics),
        estimates=fit.estimates,
        values=fit if isinstance(fit, values.ValueFit) else None,
    )


def _warn_of_judges(fit: Learned[Any], options: Options) -> None:
    """Say so if the judges were counted in a way that the user may not expect."""
    if fit.tastes_differ and options.weigh_judges is None:
        text = (
            "The judges differ in taste, so every answer counts as it was given, and the model is "
            "their average. To weigh them anyway, give weigh_judges=True (--weigh-judges)."
        )
        if isinstance(fit, values.ValueFit):
            text += " pairlearn leaderboard --segments auto shows the camps."
        warn("tastes_differ", text)
    if turned := fit.answers.turned:
        warn(
            "turned_round",
            "{judges} To count every answer as it was given, give weigh_judges=False "
            "(--no-weigh-judges).",
            judges=Private(turned_round(turned), turned_round(aliased(turned))),
        )
