"""The stages of a default fit to comparisons."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pairlearn._data.targets.quantiles import Atoms
from pairlearn._data.targets.target import Target
from pairlearn._diagnosis.labels import label_plot
from pairlearn._diagnosis.record import Validities
from pairlearn._fit import value_groups, value_items
from pairlearn._fit.consensus import Consensus, find_consensus
from pairlearn._fit.data import FitData
from pairlearn._fit.forecast import Forecast, forecasts
from pairlearn._fit.latent import Latent
from pairlearn._fit.links import warn_if_weakly_linked
from pairlearn._fit.options import Options
from pairlearn._fit.result import FitResult
from pairlearn._fit.state import Fit, Learned, ValueFindings
from pairlearn._fit.value_checks import check_labels
from pairlearn._fit.value_correction import correct
from pairlearn._fit.value_groups import GroupScores
from pairlearn._fit.value_scale import settle_scale
from pairlearn._inference.crossfit.task import Task
from pairlearn._inference.evaluation.proportions import Estimate
from pairlearn._inference.labels.validity import labels_needed
from pairlearn._inference.learners.blend import Blend
from pairlearn._inference.values.histogram import Histogram
from pairlearn._inference.values.link import Link
from pairlearn._inference.values.posterior import ValuePosterior, infer_values
from pairlearn._judges.weighted_answers import WeightedAnswers
from pairlearn._scorers.score import Score
from pairlearn._utils.types import Floats

_SHOWN_VALIDITIES = np.array([0.9, 0.7, 0.5])


@dataclass(frozen=True)
class _Truth:
    """What is believed of the true values, where the consensus is only what judges agree on."""

    latent: Latent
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
    consensus = find_consensus(learned)
    if learned.data.groups:
        consensus = value_groups.with_known_levels(learned.data, consensus)
    scale = settle_scale(learned.data, consensus, options)
    data, learned = scale.data, replace(learned, data=scale.data)
    trusted = data.updated(known=scale.known)
    pooled = value_groups.with_pooled_labels(trusted, consensus.latent, scale.target)
    truth = _use_labels(replace(learned, data=pooled), consensus, scale.target, options)
    latent, measured, known = truth.latent, truth.measured, pooled.known
    warn_if_weakly_linked(data, consensus.group, consensus.weak, measured is not None)

    options.progress("Scoring the population", 0.92)
    score, own = _with_spread(data, latent)
    scores = data.all_scores(score, own)
    population = _population(data, score, own, scores, latent.spread)
    # Rows' own spreads also reflect the fold models' errors, so alone they overstate the mean one.
    raw = forecasts(latent, population, scale.target, own[:, 1:] if measured else None)
    new, items = (each.calibrated(known, latent) if known and measured else each for each in raw)
    result = FitResult(data.encoder, score, new.link, {}, learned.judges)
    if data.groups:
        by_group = GroupScores.of(data, population.scores, slice(None))
        new, items = by_group.split(raw[0], new), by_group.split(raw[1], items)
        result = replace(result, groups=by_group.output(new))
        scores = None if scores is None else np.column_stack([scores, data.groups.of_rows])
    compared = value_items.estimate(data, items)
    if (measured or truth.validity == 1) and not data.groups:
        compared = value_items.as_ratings(
            replace(learned, data=trusted), consensus, truth.plain, compared, bool(measured)
        )

    new_error = new.mean_squared_error(data.population)
    error = new_error if data.encoder.features else compared.mean_squared_error
    summary: dict[str, Any] = {
        "estimated_rmse": new.link.deviation * error**0.5,
        "item_rmse": new.link.deviation * value_items.error(data, compared, new_error) ** 0.5,
        "checked": truth.checked,
        "judge_validity": measured.value if measured else options.validity,
        "judge_validity_lower": measured.lower if measured else None,
        "judge_validity_upper": measured.upper if measured else None,
    }
    if scale.drifts and scale.target and options.target:
        summary["target_shift"] = Atoms.of(scale.target).mean - Atoms.of(options.target).mean
    codes = [data.groups.of_rows] if data.groups else []
    predictions = result.values(np.column_stack([population.scores, *codes]))
    findings = ValueFindings(
        replace(population, scores=predictions),
        consensus.latent,
        latent,
        consensus.group,
        scale.target,
        truth.plain,
        truth.validity,
        scale.drifts,
    )
    if not measured:
        fitted = new if data.encoder.features else items
        validities = _validities(data, consensus.latent, scale.target, fitted)
        findings = replace(findings, validities=validities)
    if scale.known:
        rows = scale.known.rows
        before = _by_answers_alone(data, consensus.latent, truth.plain).values(rows)
        after = items.values(rows) if measured else before
        findings = replace(findings, labels=label_plot(before, after, scale.known.labels))
    return Fit(
        **vars(learned),
        result=replace(result, summary=summary),
        estimates=value_items.table(data, compared, scores, result),
        findings=findings,
    )


def _use_labels(
    learned: Learned[ValuePosterior], consensus: Consensus, target: Target | None, options: Options
) -> _Truth:
    data, latent, plain = learned.data, consensus.latent, consensus.latent.link(target)
    if data.known:
        # A target that the labels gave can't show whether they are fair.
        settled = replace(options, target=options.target and target)
        measured, fair = check_labels(data, data.known, consensus, plain, settled)
        if measured and options.validity is None:
            options.progress("Learning from the labels", 0.9)
            latent, validity = correct(learned, consensus, plain, options)
            return _Truth(latent, plain, validity, measured, fair)
    if options.validity is not None and options.validity < 1:
        return _Truth(latent.attenuated(options.validity), plain, options.validity)
    return _Truth(value_items.anchored(learned, consensus, plain), plain, 1.0)


def _by_answers_alone(data: FitData, latent: Latent, link: Link) -> Forecast:
    moments = latent.mean, np.sqrt(latent.variance)
    whole = Forecast(link, *moments, (link, *moments))
    return GroupScores.of_latent(data, latent).split(whole) if data.groups else whole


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
    if data.sample.is_whole or data.weights is not None or data.groups:
        every = (data.every_score(score, own) if scores is None else scores)[:, 0]
        return Histogram(every, np.ones(len(every)) if data.weights is None else data.weights)
    count = partial(_histogram, spread)
    return count(own) + data.survey(score, count) if scores is None else count(scores)


def _histogram(spread: float, scores: Floats) -> Histogram:
    return Histogram.of(spread, scores[:, 0])


def _validities(
    data: FitData, latent: Latent, target: Target | None, fitted: Forecast
) -> Validities:
    """Work out the error of the `fitted` values, were the consensus less than valid."""
    rows = data.population if data.encoder.features else data.rows

    def errors(validity: float) -> list[float]:
        truth = latent.attenuated(validity)
        new, items = forecasts(truth, truth.scores[truth.population], target)
        own = new if data.encoder.features else items
        own = GroupScores.of_latent(data, truth).split(own) if data.groups else own
        return [
            own.link.deviation * own.mean_squared_error(rows, of) ** 0.5 for of in (fitted, own)
        ]

    as_fitted, assumed = np.array([errors(each) for each in _SHOWN_VALIDITIES]).T
    mean, variance = (
        latent.mean[latent.population] - latent.centre,
        latent.variance[latent.population],
    )
    needed = labels_needed(mean, variance, latent.total)
    return Validities(_SHOWN_VALIDITIES, as_fitted, assumed, min(needed, data.sample.source.n_rows))
