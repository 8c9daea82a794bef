"""The stage that fits the blend and weighs the judges, each in the light of the other."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._data.tables.table import Table
from pairlearn._fit.data import FitData
from pairlearn._fit.options import Options
from pairlearn._fit.state import Learned, Posterior
from pairlearn._inference.crossfit.cross_fit import CrossFit
from pairlearn._inference.crossfit.folds import find_hubs
from pairlearn._inference.crossfit.task import Task
from pairlearn._inference.learners.base import Search
from pairlearn._inference.learners.blend import Blend, fit_blend
from pairlearn._inference.learners.table import LEARNERS
from pairlearn._inference.values.posterior import ValuePosterior
from pairlearn._judges.answer_model import SCALE, SOUND
from pairlearn._judges.dawid_skene import MOST_REWEIGHTINGS, SETTLED
from pairlearn._judges.regression import linear_fit
from pairlearn._judges.weighted_answers import Panel, WeightedAnswers
from pairlearn._losses.softmax import probabilities
from pairlearn._scorers.design import Design
from pairlearn._scorers.score import Score
from pairlearn._utils.threads import one_blas_thread, together
from pairlearn._utils.types import Floats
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
    by_taste: Table | None,
) -> Learned[Posterior]:
    """Fit the answers alone, and again for as long as weighing the judges changes them much.

    The last argument of `infer` says whether the blend was fitted to those very answers.
    `by_taste` has the verdicts on judges who differ in taste. They are not weighed.
    """
    make_panel = cache(partial(Panel, data.pairs, data.counts, data.all_places, task.flip))
    used, careless = WeightedAnswers.as_given(data.counts, task.flip), False
    n_refits = 0 if by_taste or options.weigh_judges is False else _MOST_REFITS
    for refit in range(n_refits + 1):
        blend = blend_for(data, task, options, used.counts, careless=careless)
        options.progress("Weighing the judges", 0.9)
        posterior, panel = together(partial(infer, data, task, used, blend, True), make_panel)
        match = posterior.match
        if refit == n_refits:
            break
        earlier, latest = used, panel.reweight(match, blend.held_out)
        for _ in range(MOST_REWEIGHTINGS):
            if latest.counts.distance(earlier.counts) < SETTLED:
                break
            match = infer(data, task, latest, blend, False).match
            earlier, latest = latest, panel.reweight(match, blend.held_out)
        if not refit and latest.weighed and _sides_differ(panel, blend.held_out):
            # The score has taken up part of the bias, so the two must be fitted together.
            used, match = _without_side_bias(panel, latest, data.designs.linear, blend.held_out)
            blend = blend_for(data, task, options, used.counts)
            posterior = infer(data, task, used, blend, True)
            break
        if latest.counts.distance(used.counts) < _CALLS_FOR_A_REFIT:
            break
        used, careless = latest, blend.follows_clusters
    judges = by_taste or panel.table(match, blend.held_out)
    if _weights_are_informative(data, blend, posterior):
        data = replace(data, weighs_pairs=True)
        blend = blend_for(data, task, options, used.counts, careless=careless)
        posterior = infer(data, task, used, blend, True)
    return Learned(data, task, used, judges, blend, posterior)


def _sides_differ(panel: Panel, scores: Floats) -> bool:
    """Whether the items on one side score higher, so that a bias could pass for an effect."""
    if not panel.replies.sided or panel.replies.is_sorted or find_hubs(panel.counts).any():
        return False
    leads = panel.leads(scores)
    return bool(abs(leads.mean()) > max(0.1, 4 / np.sqrt(len(leads))) * leads.std())


@one_blas_thread()
def _without_side_bias(
    panel: Panel, weighted: WeightedAnswers, design: Design, held_out: Floats, n_steps: int = 5
) -> tuple[WeightedAnswers, Floats]:
    """Weigh the answers so that no bias is left for the score to take up.

    Also return each pair's chance by a linear score that was fitted together with the side.
    """
    counts = panel.counts
    for step in range(n_steps):
        if weighted.by_side is None:
            break
        scores, (bias,) = linear_fit(weighted.by_side().to_effective_size(), design, 0.5)
        if not step:
            match = SOUND.chance(scores[counts.first] - scores[counts.second], counts.offsets)
        else:
            panel.tilt -= bias / SCALE
        weighted = panel.reweight(match, held_out)
    return weighted, match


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
