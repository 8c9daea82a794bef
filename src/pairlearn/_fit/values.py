"""The stages of a default fit to comparisons."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pairlearn._data.answers.labels import KnownLabels
from pairlearn._data.tables.table import Table
from pairlearn._fit.data import FitData
from pairlearn._fit.learning import blend_for
from pairlearn._fit.options import Options
from pairlearn._fit.result import FitResult
from pairlearn._fit.state import Fit, Learned
from pairlearn._inference.crossfit.task import Task
from pairlearn._inference.judges.dawid_skene import WeightedAnswers
from pairlearn._inference.labels import known_values
from pairlearn._inference.learners.blend import Blend
from pairlearn._inference.values.grid_propagation import as_ratings
from pairlearn._inference.values.histogram import Histogram
from pairlearn._inference.values.link import Link
from pairlearn._inference.values.posterior import ValuePosterior, infer_values
from pairlearn._scorers.score import Score
from pairlearn._utils.types import Floats

_LEAST_FACTOR = 1e-3
"""A score that shows no skill becomes tiny but not zero, so that it still orders the items."""


def infer(
    data: FitData, task: Task, answers: WeightedAnswers, blend: Blend, fitted: bool
) -> ValuePosterior:
    return infer_values(answers, blend.held_out[:, 0], fitted, data.random)


def use_labels(
    learned: Learned[ValuePosterior], known: KnownLabels, options: Options
) -> Learned[ValuePosterior]:
    """Fit again, with the answers that the labels imply."""
    data, task, answers = learned.data, learned.task, learned.answers
    known_values.warn_if_order_is_reversed(learned.posterior.mean[data.labelled], known.labels)
    implied = known.implied(data.rows, True, data.rng())
    blend = blend_for(data, task, options, answers.counts, implied)
    posterior = infer(data, task, answers, blend, False)
    posterior = known_values.recalibrated(posterior, answers, implied, blend.held_out[:, 0])
    return replace(learned, blend=blend, posterior=posterior)


def link(learned: Learned[ValuePosterior], options: Options) -> Fit[ValuePosterior]:
    """Score all rows, and match their distribution to the target's."""
    data, answers, posterior = learned.data, learned.answers, learned.posterior
    score, own = _centred(data, learned.blend, posterior.factor)
    spread, scores = np.sqrt(posterior.item_variance), data.all_scores(score, own)
    population = _population(data, score, own, scores, spread)
    output = Link.fit(population, spread, target := options.target)
    if known := data.known:
        items = data.labelled
        if target is None:
            moments = posterior.mean[items], posterior.variance[items]
            target = known_values.target_from(known.labels, *moments, output)
            output = Link.fit(population, spread, target)
        else:
            known_values.warn_if_target_is_off(target, known.labels, own[known.rows, 0], output)
        posterior = known_values.held_at_labels(posterior, answers, items, known.labels, output)
    result = FitResult(data.encoder, score, output, {}, answers.table)
    estimates = _estimates(data, answers, scores, posterior, output)
    return Fit(data, learned.task, answers, learned.blend, posterior, result, estimates, population)


def _centred(data: FitData, blend: Blend, factor: float) -> tuple[Score, Floats]:
    """Return the score, centred, and the scores that the sample's rows would get as new rows."""
    factor = max(factor, _LEAST_FACTOR)
    score = blend.score * factor
    scores = score(data.features)
    offset = scores[data.rows].mean()
    scores -= offset
    scores[data.rows] = factor * blend.held_out
    return replace(score, intercept=score.intercept - offset), scores


def _population(
    data: FitData, score: Score, own: Floats, scores: Floats | None, spread: float
) -> Histogram:
    """Return the scores of all rows. `own` are the sample's."""
    if data.sample.is_whole:
        return Histogram(own[:, 0], np.ones(len(own)))
    count = partial(Histogram.of, spread)
    return count(own) + data.survey(score, count) if scores is None else count(scores)


def _estimates(
    data: FitData,
    answers: WeightedAnswers,
    scores: Floats | None,
    posterior: ValuePosterior,
    link: Link,
) -> Table:
    def named(estimates: Floats, bounds: Floats) -> dict[str, Any]:
        return {"estimate": estimates, "lower": bounds[:, 0].copy(), "upper": bounds[:, 1].copy()}

    spreads = np.sqrt(posterior.variance)
    known = data.labelled, data.known.labels if data.known else np.empty(0)
    chances = as_ratings(answers.counts, answers.flip, posterior.prior, link, *known)
    if chances is None:
        own = named(
            link.mean_given(posterior.mean, spreads), link.interval(posterior.mean, 0.9, spreads)
        )
    else:
        values, below = np.unique(link.values), chances.cumsum(axis=1)[:, :-1, None]
        own = named(chances @ values, values[(below < [0.05, 0.95]).sum(axis=1)])
    if data.known:
        for column in own.values():
            column[data.labelled] = data.known.labels
    if scores is None:
        return data.estimates(own, None)
    return data.estimates(own, named(link.mean(scores[:, 0]), link.interval(scores[:, 0], 0.9)))
