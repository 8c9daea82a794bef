"""The default fit, stage by stage."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from pairlearn._fit import classes, diagnosis, values
from pairlearn._fit.controls import learn_with_controls
from pairlearn._fit.data import FitData
from pairlearn._fit.learning import learn
from pairlearn._fit.options import Options
from pairlearn._fit.state import Fit
from pairlearn._inference.crossfit.ranking import Ranking
from pairlearn._inference.crossfit.task import Task


def fit_default(data: FitData, task: Task, options: Options) -> Fit[Any]:
    """`data` comes from `prepare`, which is the first stage."""
    fit: Fit[Any]
    diagnose: Callable[[Any], Fit[Any]] = diagnosis.of_values
    if not isinstance(task, Ranking):
        diagnose = diagnosis.of_classes
        fit = classes.finish(learn(data, task, options, classes.infer), options)
    elif data.pairs._controls:
        plain = partial(learn, task=task, options=options, infer=values.infer)
        learned, effects = learn_with_controls(data, plain)
        fit = values.finish(learned, options)
        fit = replace(fit, result=replace(fit.result, effects=effects))
    else:
        fit = values.finish(learn(data, task, options, values.infer), options)
    options.progress("Checking the fit", 0.96)
    return diagnose(fit)
