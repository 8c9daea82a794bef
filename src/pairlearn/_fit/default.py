"""The default fit, stage by stage."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from pairlearn._data.tables.contacts import aliased
from pairlearn._fit import classes, diagnosis, values
from pairlearn._fit.controls import learn_with_controls
from pairlearn._fit.data import FitData
from pairlearn._fit.learning import learn
from pairlearn._fit.options import Options
from pairlearn._fit.state import Fit
from pairlearn._fit.tastes import verdicts_by_taste
from pairlearn._inference.crossfit.ranking import Ranking
from pairlearn._inference.crossfit.task import Task
from pairlearn._judges.dawid_skene import turned_round
from pairlearn._utils.warnings import Private, warn


def fit_default(data: FitData, task: Task, options: Options) -> Fit[Any]:
    """`data` comes from `prepare`, which is the first stage."""
    by_taste = None if options.weigh_judges else verdicts_by_taste(data)
    learner = partial(learn, task=task, options=options, by_taste=by_taste)
    fit: Fit[Any]
    diagnose: Callable[[Any], Fit[Any]] = diagnosis.of_values
    if not isinstance(task, Ranking):
        diagnose = diagnosis.of_classes
        fit = classes.finish(learner(data, infer=classes.infer), options)
    elif data.pairs._controls:
        learned, effects = learn_with_controls(data, partial(learner, infer=values.infer))
        fit = values.finish(learned, options)
        fit = replace(fit, result=replace(fit.result, effects=effects))
    else:
        fit = values.finish(learner(data, infer=values.infer), options)
    options.progress("Checking the fit", 0.96)
    return _told_of_judges(diagnose(fit), bool(by_taste), options)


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
