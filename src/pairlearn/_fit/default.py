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
    stages: Any = values if isinstance(task, Ranking) else classes
    diagnose = diagnosis.of_values if isinstance(task, Ranking) else diagnosis.of_classes
    learned = learn(data, task, options, stages.infer)
    if data.known:
        learned = stages.use_labels(learned, data.known, options)
    options.progress("Scoring the population", 0.92)
    fit = stages.link(learned, options)
    options.progress("Checking the fit", 0.96)
    return diagnose(fit)
