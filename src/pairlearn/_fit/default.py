"""The default fit, stage by stage."""

from typing import Any

from pairlearn._fit import classes, diagnosis, values
from pairlearn._fit.data import FitData
from pairlearn._fit.learning import learn
from pairlearn._fit.options import Options
from pairlearn._fit.state import Fit
from pairlearn._inference.crossfit.ranking import Ranking
from pairlearn._inference.crossfit.task import Task


def fit_default(data: FitData, task: Task, options: Options) -> Fit[Any]:
    """`data` comes from `prepare`, which is the first stage."""
    if isinstance(task, Ranking):
        fit: Fit[Any] = values.finish(learn(data, task, options, values.infer), options)
    else:
        fit = classes.finish(learn(data, task, options, classes.infer), options)
    options.progress("Checking the fit", 0.96)
    return (diagnosis.of_values if isinstance(task, Ranking) else diagnosis.of_classes)(fit)
