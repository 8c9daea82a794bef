"""The stages of a default fit to comparisons."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pairlearn._data.targets.target import Target
from pairlearn._diagnosis.labels import label_plot
from pairlearn._diagnosis.record import Validities
from pairlearn._fit import value_items
from pairlearn._fit.consensus import Consensus, find_consensus, warn_if_weakly_linked
from pairlearn._fit.data import FitData
from pairlearn._fit.forecast import Forecast, forecasts
from pairlearn._fit.latent import Latent
from pairlearn._fit.options import Options
from pairlearn._fit.result import FitResult
from pairlearn._fit.state import Fit, Learned, ValueFindings
from pairlearn._fit.value_checks import read_labels
from pairlearn._fit.value_correction import correct
from pairlearn._inference.crossfit.task import Task
from pairlearn._inference.evaluation.proportions import Estimate
from pairlearn._inference.judges.dawid_skene import WeightedAnswers
from pairlearn._inference.labels.validity import labels_needed
from pairlearn._inference.learners.blend import Blend
from pairlearn._inference.values.histogram import Histogram
from pairlearn._inference.values.link import Link
from pairlearn._inference.values.posterior import ValuePosterior, infer_values
from pairlearn._scorers.score import Score
from pairlearn._utils.types import Floats

_SHOWN_VALIDITIES = np.array([0.9, 0.7, 0.5])


@dataclass(frozen=True)
class _Truth:
    """What is believed of the true values, where the consensus is only what judges agree on."""

    latent: Latent
    target: Target | None
    plain: Link
    """The link of the consensus."""
    validity: float
    measured: Estimate | None = None
    checked: bool = False


def infer(
    data: FitData, task: Task, answers: WeightedAnswers, blend: Blend, fitted: bool
) -> ValuePosterior:
    return infer_values(answers, blend.held_out[:, 0], fitted, data.random)


def finish(learned: Learned[ValuePosterior], options: Options) -> Fit[ValuePosterior]:
    """Go from the judges' consensus to the truth, and from there to the target's units."""
    data, consensus = learned.data, find_consensus(learned)
    truth = _use_labels(learned, consensus, options)
    latent, measured, known = truth.latent, truth.measured, data.known
    warn_if_weakly_linked(data, consensus, measured is not None)

    options.progress("Scoring the population", 0.92)
    score, own = _with_spread(data, latent)
    scores = data.all_scores(score, own)
    population = _population(data, score, own, scores, latent.spread)
    # Rows' own spreads also reflect the fold models' errors, so alone they overstate the mean one.
    new, items = forecasts(latent, population, truth.target, own[:, 1:] if measured else None)
    if known and measured:
        new, items = new.calibrated(known, latent), items.calibrated(known, latent)
    compared = value_items.estimate(data, items)
    if measured or truth.validity == 1:
        compared = value_items.as_ratings(learned, consensus, truth.plain, compared, bool(measured))

    new_error = new.mean_squared_error(np.flatnonzero(latent.fair))
    error = new_error if data.encoder.features else compared.mean_squared_error
    summary: dict[str, Any] = {
        "estimated_rmse": new.link.deviation * error**0.5,
        "item_rmse": new.link.deviation * value_items.error(data, compared, new_error) ** 0.5,
        "checked": truth.checked,
        "judge_validity": measured.value if measured else options.validity,
        "judge_validity_lower": measured.lower if measured else None,
        "judge_validity_upper": measured.upper if measured else None,
    }
    findings = ValueFindings(population, truth.plain, truth.validity)
    if not measured:
        fitted = new if data.encoder.features else items
        validities = _validities(data, consensus.latent, truth.target, fitted)
        findings = replace(findings, validities=validities)
    if known:
        mean, variance = consensus.latent.mean[known.rows], consensus.latent.variance[known.rows]
        before = truth.plain.mean_given(mean, np.sqrt(variance))
        after = items.values(known.rows) if measured else before
        findings = replace(findings, labels=label_plot(before, after, known.labels))
    return Fit(
        **vars(learned),
        result=FitResult(data.encoder, score, new.link, summary, learned.answers.table),
        estimates=value_items.table(data, compared, scores, new.link),
        findings=findings,
    )


def _use_labels(learned: Learned[ValuePosterior], consensus: Consensus, options: Options) -> _Truth:
    data, latent = learned.data, consensus.latent
    reading = data.known and read_labels(data, data.known, consensus, options)
    target = reading.target if reading else options.target
    plain = latent.link(target)
    if reading and reading.validity and options.validity is None:
        options.progress("Learning from the labels", 0.9)
        latent, validity = correct(learned, consensus, plain, options)
        return _Truth(latent, target, plain, validity, reading.validity, reading.fair)
    if options.validity is not None and options.validity < 1:
        return _Truth(latent.attenuated(options.validity), target, plain, options.validity)
    return _Truth(value_items.anchored(learned, consensus, plain), target, plain, 1.0)


def _with_spread(data: FitData, latent: Latent) -> tuple[Score, Floats]:
    """Return the score and the sample's scores, with the log spread, if any, as a second output."""
    if not (log_spread := latent.doubt.log_spread):
        return latent.score, latent.scores[:, None]
    score = latent.score @ np.eye(1, 2) + log_spread @ np.eye(1, 2, 1)
    return score, np.column_stack([latent.scores, log_spread(data.features)])


def _population(
    data: FitData, score: Score, own: Floats, scores: Floats | None, spread: float
) -> Histogram:
    """Return the scores of all rows. `own` are the sample's."""
    if data.sample.is_whole:
        return Histogram(own[:, 0], np.ones(len(own)))
    count = partial(_histogram, spread)
    return count(own) + data.survey(score, count) if scores is None else count(scores)


def _histogram(spread: float, scores: Floats) -> Histogram:
    return Histogram.of(spread, scores[:, 0])


def _validities(
    data: FitData, latent: Latent, target: Target | None, fitted: Forecast
) -> Validities:
    """Work out the error of the `fitted` values, were the consensus less than valid."""
    rows = np.flatnonzero(latent.fair) if data.encoder.features else data.rows

    def errors(validity: float) -> list[float]:
        truth = latent.attenuated(validity)
        new, items = forecasts(truth, truth.scores[truth.fair], target)
        own = new if data.encoder.features else items
        return [
            own.link.deviation * own.mean_squared_error(rows, of) ** 0.5 for of in (fitted, own)
        ]

    as_fitted, assumed = np.array([errors(each) for each in _SHOWN_VALIDITIES]).T
    mean, variance = latent.mean[latent.fair] - latent.centre, latent.variance[latent.fair]
    needed = labels_needed(mean, variance, latent.total)
    return Validities(_SHOWN_VALIDITIES, as_fitted, assumed, min(needed, data.sample.source.n_rows))
