"""The stages of a default fit to comparisons."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pairlearn._data.answers.labels import KnownLabels
from pairlearn._data.tables.table import Table
from pairlearn._data.targets.quantiles import Atoms
from pairlearn._data.targets.target import Target
from pairlearn._judges.dawid_skene import WeightedAnswers
from pairlearn._score.assessment import Estimate
from pairlearn._score.bases import Score
from pairlearn._score.blend import Blend
from pairlearn._score.cross_fit import Task
from pairlearn._score.fit_data import FitData
from pairlearn._score.learning import Learned
from pairlearn._score.options import Options
from pairlearn._utils.types import Floats, Ints
from pairlearn._values import forecast
from pairlearn._values.calibration import check_labels, correct
from pairlearn._values.consensus import Consensus, find_consensus
from pairlearn._values.drift import Drifts
from pairlearn._values.forecast import Forecast, GroupScores, forecasts
from pairlearn._values.groups import warn_if_weakly_linked
from pairlearn._values.latent import Latent
from pairlearn._values.link import GroupLinks, Histogram, Link, through_links
from pairlearn._values.posterior import ValuePosterior, infer_values
from pairlearn._values.scale import settle_scale


@dataclass(frozen=True)
class ValueFindings:
    """What the diagnosis needs of the stages for values."""

    predictions: Histogram
    """Those of all rows, in the target's units."""
    consensus: Latent
    truth: Latent
    """What the answers alone say of the sample's rows, and what the labels make of that."""
    group: Ints
    """For each compared item, the set of items that it was compared among."""
    target: Target | None
    """As the labels have moved it, or have given it."""
    link: Link
    """That of the answers alone, which suits the posterior."""
    validity: float
    """The one that predictions follow."""
    drifts: Drifts
    new: Forecast
    items: Forecast
    """The sample's rows as new rows, and with their own answers too."""
    known: KnownLabels | None
    """The labels, less the wild ones."""


@dataclass(frozen=True)
class ValueFit(Learned[ValuePosterior]):
    """A finished fit to comparisons."""

    score: Score
    link: Link
    groups: GroupLinks | None
    summary: dict[str, Any]
    estimates: Table
    findings: ValueFindings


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


def finish(learned: Learned[ValuePosterior], options: Options) -> ValueFit:
    """Go from the judges' consensus to the truth, and from there to the target's units."""
    consensus = find_consensus(learned)
    if learned.data.groups:
        consensus = forecast.with_known_levels(learned.data, consensus)
    scale = settle_scale(learned.data, consensus, options)
    data, learned = scale.data, replace(learned, data=scale.data)
    trusted = data.updated(known=scale.known)
    pooled = forecast.with_pooled_labels(trusted, consensus.latent, scale.target)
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
    link, groups = new.link, None
    if data.groups:
        by_group = GroupScores.of(data, population.scores, slice(None))
        new, items = by_group.split(raw[0], new), by_group.split(raw[1], items)
        groups = by_group.output(new)
        scores = None if scores is None else np.column_stack([scores, data.groups.of_rows])
    compared = forecast.estimate(data, items)
    if (measured or truth.validity == 1) and not data.groups:
        compared = forecast.as_ratings(
            replace(learned, data=trusted), consensus, truth.plain, compared, bool(measured)
        )

    new_error = new.mean_squared_error(data.population)
    error = new_error if data.encoder.features else compared.mean_squared_error
    summary: dict[str, Any] = {
        "estimated_rmse": new.link.deviation * error**0.5,
        "item_rmse": new.link.deviation * forecast.error(data, compared, new_error) ** 0.5,
        "checked": truth.checked,
        "judge_validity": measured.value if measured else options.validity,
        "judge_validity_lower": measured.lower if measured else None,
        "judge_validity_upper": measured.upper if measured else None,
    }
    if scale.drifts and scale.target and options.target:
        summary["target_shift"] = Atoms.of(scale.target).mean - Atoms.of(options.target).mean
    codes = [data.groups.of_rows] if data.groups else []
    predictions = through_links(
        link, groups, np.column_stack([population.scores, *codes]), lambda own, s: own.mean(s[:, 0])
    )
    findings = ValueFindings(
        replace(population, scores=predictions),
        consensus.latent,
        latent,
        consensus.group,
        scale.target,
        truth.plain,
        truth.validity,
        scale.drifts,
        new,
        items,
        scale.known,
    )
    estimates = forecast.table(data, compared, scores, link, groups)
    return ValueFit(
        **vars(learned),
        score=score,
        link=link,
        groups=groups,
        summary=summary,
        estimates=estimates,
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
    return _Truth(forecast.anchored(learned, consensus, plain), plain, 1.0)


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
