"""The stage that fits the blend and weighs the judges, each in the light of the other."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._fit.data import FitData
from pairlearn._fit.options import Options
from pairlearn._fit.state import Learned, Posterior
from pairlearn._inference.crossfit.cross_fit import CrossFit
from pairlearn._inference.crossfit.task import Task
from pairlearn._inference.judges.dawid_skene import (
    MOST_REWEIGHTINGS,
    SETTLED,
    DawidSkene,
    WeightedAnswers,
)
from pairlearn._inference.judges.side_bias import without_side_bias
from pairlearn._inference.learners.base import Search
from pairlearn._inference.learners.blend import Blend, fit_blend
from pairlearn._inference.learners.table import LEARNERS
from pairlearn._inference.values.posterior import ValuePosterior
from pairlearn._losses.softmax import probabilities
from pairlearn._scorers.score import Score
from pairlearn._utils.threads import together
from pairlearn._utils.warnings import warn

_MOST_REFITS, _CALLS_FOR_A_REFIT = 2, 0.1
"""The latter is a share of the answers' weight that a reweighting moves."""
_PLAINLY = 3.0
"""In standard errors."""


def learn(
    data: FitData,
    task: Task,
    options: Options,
    infer: Callable[[FitData, Any, WeightedAnswers, Blend, bool], Posterior],
) -> Learned[Posterior]:
    """Fit the answers alone, and again for as long as weighing the judges changes them much.

    The last argument of `infer` says whether the blend was fitted to those very answers.
    """
    make_judges = cache(partial(_judges, data, task.flip))
    used, careless = WeightedAnswers.as_given(data.counts, task.flip), False
    for refit in range(_MOST_REFITS + 1):
        blend = blend_for(data, task, options, used.counts, careless=careless)
        options.progress("Weighing the judges", 0.9)
        posterior, judges = together(partial(infer, data, task, used, blend, True), make_judges)
        earlier, latest = used, judges.reweight(posterior.match, blend.held_out)
        if refit == _MOST_REFITS:
            break
        for _ in range(MOST_REWEIGHTINGS):
            if latest.counts.distance(earlier.counts) < SETTLED:
                break
            match = infer(data, task, latest, blend, False).match
            earlier, latest = latest, judges.reweight(match, blend.held_out)
        if not refit and latest.weighed and judges.sides_differ(blend.held_out):
            # The score has taken up part of the bias, so the two must be fitted together.
            used = latest = without_side_bias(judges, latest, data.designs.linear, blend.held_out)
            blend = blend_for(data, task, options, used.counts)
            posterior = infer(data, task, used, blend, True)
            break
        if latest.counts.distance(used.counts) < _CALLS_FOR_A_REFIT:
            break
        used, careless = latest, blend.follows_clusters
    if _weights_are_informative(data, blend, posterior):
        data = replace(data, weighs_pairs=True)
        blend = blend_for(data, task, options, used.counts, careless=careless)
        posterior = infer(data, task, used, blend, True)
    return Learned(data, task, replace(used, table=latest.table), blend, posterior)


def _judges(data: FitData, flip: float) -> DawidSkene:
    return DawidSkene(data.pairs, data.counts, data.all_places, flip)


def _weights_are_informative(data: FitData, blend: Blend, posterior: Posterior) -> bool:
    """Test whether heavy rows differ from light ones in what their features leave unexplained.

    If not, an unweighted fit is as right, and more precise (DuMouchel and Duncan, 1983).
    """
    if (weights := data.weights_of(data.rows)) is None or not data.encoder.features:
        return False
    if isinstance(posterior, ValuePosterior):
        residuals = (posterior.mean - posterior.prior)[:, None]
    else:
        residuals = posterior.classes - probabilities(blend.held_out)
    products = (weights - weights.mean())[:, None] * (residuals - residuals.mean(axis=0))
    return bool(np.any(products.sum(axis=0) ** 2 > _PLAINLY**2 * np.sum(products**2, axis=0)))


def blend_for(
    data: FitData,
    task: Task,
    options: Options,
    answers: PairCounts,
    implied: PairCounts | None = None,
    careless: bool = False,
    weight: float = 1.0,
) -> Blend:
    """Fit the score to the answers, at this weight beside those that the labels imply."""
    if not data.encoder.features:
        zeros = np.zeros((len(data.rows), task.n_outputs))
        return Blend(Score(zeros[0], {}), zeros, {}, 0, True)
    if data.weighs_pairs and (weights := data.weights_of(data.rows)) is not None:
        both = weights[answers.first] * weights[answers.second] + 1e-6
        answers = answers.reweighted(answers.yes * both, answers.no * both)
    counts = answers.to_effective_size(task.flip)
    if implied is not None:
        counts = counts.scaled(weight) + implied.as_if_flipped(task.flip)
    # Another model's scores owe nothing to these answers, so they need no folds.
    learners, n_folds = LEARNERS[options.model], 0 if options.model == "scores" else options.n_folds
    if n_folds is None:
        n_folds = learners[-1].n_folds(counts, data.designs.columns.width)
    cross = CrossFit(
        task, counts, data.rng(), n_folds, data.sample.source.n_rows, data.prompt_codes
    )
    search = Search(options.penalty, options.network)
    blend = fit_blend(learners, data.designs, cross, search, options.progress, careless)
    if options.model == "trees" and "trees" not in blend.blend_weights:
        warn(
            "no_split", "Too few compared items differ for trees to split, so the model is linear."
        )
    return blend
