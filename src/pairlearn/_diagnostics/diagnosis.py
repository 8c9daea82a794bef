"""A default fit's figures about itself: its summary, and what its report shows.

How good the compared items' own estimates are. Their answers inform them, unlike new items.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtr

from pairlearn._classes.belief_propagation import fit_rates, propagate
from pairlearn._classes.error import fair_items, with_doubts
from pairlearn._classes.fit import ClassFit
from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._data.tables.rows import effective_rows
from pairlearn._data.targets.target import Target
from pairlearn._diagnostics import chance, curves
from pairlearn._diagnostics.curves import curve_of
from pairlearn._diagnostics.importance import N_ROWS, effects, wordings
from pairlearn._diagnostics.record import (
    Compared,
    Curve,
    Diagnostics,
    Reliability,
    Spread,
    Validities,
)
from pairlearn._judges.dawid_skene import WeightedAnswers
from pairlearn._score import assessment
from pairlearn._score.assessment import unflipped
from pairlearn._score.bases import Score
from pairlearn._score.cross_fit import count_groups, smaller_fractions
from pairlearn._score.fit_data import FitData
from pairlearn._score.learning import Learned
from pairlearn._score.losses import expected_error, probabilities
from pairlearn._score.same_class import match_chance
from pairlearn._utils.threads import map_in_threads, together
from pairlearn._utils.types import Floats, Ints
from pairlearn._utils.warnings import warn
from pairlearn._values.fit import ValueFindings, ValueFit
from pairlearn._values.forecast import Forecast, GroupScores, forecasts
from pairlearn._values.groups import linked_groups, prompts_of
from pairlearn._values.latent import Latent
from pairlearn._values.link import Link
from pairlearn._values.posterior import item_moments
from pairlearn._values.validity import labels_needed

_N_DRAWN = 20_000
_LEVELS_MATTER = 0.03
"""The ranking is judged within groups if their unknown levels misorder this share of all pairs."""


def _compared_values(fit: ValueFit, skill: chance.Skill) -> Compared:
    """`skill` is that of the held-out predictions."""
    data, findings = fit.data, fit.findings
    by_others = chance.of_own_answers(fit) if data.encoder.features else skill
    pairs, beats_chance = data.random_pairs, skill.beats_chance or by_others.beats_chance
    accuracy = assessment.accuracy(by_others.guess, pairs._answer, pairs.weight)

    def within(sets: Ints) -> Compared:
        error = _misordered(findings.truth, data.rows, findings.group, sets)
        return Compared(beats_chance, accuracy, error, len(np.unique(sets)))

    if (prompts := prompts_of(data)) is not None:
        return within(prompts)._replace(by_prompt=True)
    if data.groups:  # Their targets order the groups, and the answers do not.
        return within(data.groups.of_rows[data.sample.rows[data.rows]])
    whole = within(np.zeros(len(data.rows), np.intp))
    if not findings.group.any():
        return whole
    grouped = within(linked_groups(data.counts, findings.group))
    return grouped if whole.error - grouped.error > _LEVELS_MATTER else whole


def _compared_classes(fit: ClassFit, skill: chance.Skill) -> Compared:
    """`skill` is that of the held-out predictions."""
    error, by_others = fit.summary["estimated_error"], skill
    if fit.data.encoder.features:
        error = expected_error(fit.posterior.classes[fair_items(fit)])
        by_others = chance.of_own_classes(fit, skill.beats_chance)
    assert by_others.balanced is not None
    return Compared(by_others.beats_chance, by_others.balanced, error)


def _misordered(beliefs: Latent, rows: Ints, group: Ints, sets: Ints) -> float:
    """Return the share of pairs, drawn within `sets`, that the estimates put in the wrong order.

    The items of one `group` share its level, so the doubt of that cancels between them.
    """
    rng, order, sizes = np.random.default_rng(0), np.argsort(sets), np.bincount(sets)
    first = rng.integers(len(sets), size=_N_DRAWN)
    second = order[np.cumsum(sizes)[sets[first]] - 1 - rng.integers(sizes[sets[first]])]
    ends = np.stack([first, second])[:, first != second]
    doubt, at = beliefs.doubt, rows[ends]
    apart = group[ends[0]] != group[ends[1]]
    variance = (beliefs.variance[at] + doubt.own[at] + apart * doubt.variance[at]).sum(axis=0)
    estimated, shift = (values[at[0]] - values[at[1]] for values in (beliefs.mean, doubt.shift))
    lead = np.sign(estimated) * (estimated + shift)
    return float(ndtr(-lead / np.sqrt(variance + 1e-12)).mean()) if len(lead) else 0.5


_N_BARS = 24
_SHOWN_VALIDITIES = np.array([0.9, 0.7, 0.5])


def of_values(fit: ValueFit) -> tuple[dict[str, Any], Diagnostics]:
    data, weighted, posterior = fit.data, fit.answers, fit.posterior
    link, findings, stated = fit.link, fit.findings, fit.summary
    counts, fair = weighted.counts, data.random
    if data.encoder.features:
        predictions, times = findings.predictions.scores, findings.predictions.counts
    else:
        predictions, times = fit.estimates["estimate"], np.sign(fit.estimates["answers"])
        if data.weights is not None:
            times = times * data.weights[fit.estimates.get("row", slice(None))] + 1e-12

    def chance_of(some: Ints) -> Floats:
        if data.encoder.features:
            values = chance.before_answers(fit)
            gaps = values[counts.first[some]] - values[counts.second[some]]
            return posterior.model.chance(gaps, counts.offsets[some])
        return posterior.model.wrong + (1 - 2 * posterior.model.wrong) * posterior.match[some]

    found = _diagnostics(
        data,
        (skill := chance.of_values(fit)).guess,
        curves.reliability(counts, fair, chance_of, True),
        _value_curve(fit, findings),
        fit.score @ np.eye(len(fit.score.intercept), 1),
        link.mean,
    )
    summary = _summary(fit, found.accuracy.value, skill) | {
        "n_ties": int((data.pairs._answer == 0.5).sum()),
        "judge_noise": 1 - posterior.item_variance,
        **stated,
    }
    spread = _spread(link, predictions, times)
    if not (measured := summary["judge_validity_lower"] is not None):
        fitted = findings.new if data.encoder.features else findings.items
        validities = _validities(data, findings.consensus, findings.target, fitted)
        found = replace(found, validities=validities)
    if known := findings.known:
        before = _by_answers_alone(data, findings.consensus, findings.link).values(known.rows)
        after = findings.items.values(known.rows) if measured else before
        found = replace(found, labels=curves.label_plot(before, after, known.labels))
    return summary, replace(found, spread=spread, compared=_compared_values(fit, skill))


def _value_curve(fit: ValueFit, findings: ValueFindings) -> Curve | None:
    weighted, blend, posterior, link = fit.answers, fit.blend, fit.posterior, findings.link
    if fit.data.encoder.features:
        error = link.error(posterior.prior, np.ones(len(posterior.prior)))

        def error_of(held_out: Floats) -> float:
            # The part of the latent variance that is unexplained, as a multiple of the fit's.
            left = (1 + blend.held_out.var()) / (1 + held_out.var())
            return min(
                error * max(1 + (left - 1) / posterior.item_variance, 0.5) ** 0.5, link.deviation
            )

        smaller = {k: error_of(own) for k, own in blend.with_less().items()}
    else:
        error, counts = (
            link.error_given(posterior.mean, np.sqrt(posterior.variance)),
            weighted.counts,
        )

        def error_at(fraction: float) -> float:
            fewer = WeightedAnswers.as_given(
                counts.where(weighted.trusted & counts.drawn(fraction)), weighted.flip
            )
            mean, variance, _ = item_moments(
                fewer, posterior.prior, posterior.item_variance, posterior.model
            )
            return link.error_given(mean, np.sqrt(variance))

        smaller = _by_fraction(counts, error_at)
    # More answers find the consensus better, and that is only a part of the truth.
    stated, unit = fit.summary["estimated_rmse"], link.deviation

    def of_truth(other: float) -> float:
        change = findings.validity**2 * ((other / unit) ** 2 - (error / unit) ** 2)
        return unit * max((stated / unit) ** 2 + change, 0) ** 0.5

    return curve_of({k: of_truth(each) for k, each in smaller.items()}, stated)


def of_classes(fit: ClassFit) -> tuple[dict[str, Any], Diagnostics]:
    data, weighted, blend, posterior = fit.data, fit.answers, fit.blend, fit.posterior
    counts, fair, flip = weighted.counts, data.random, weighted.flip
    judged, items = counts.where(fair), fair_items(fit)

    def error_of(p: Floats) -> float:
        if p.shape[1] == 2 and data.encoder.features:
            return assessment.two_class_error(judged, p.argmax(axis=1), flip)
        return expected_error(p[items])

    if data.encoder.features:
        p, rates = probabilities(blend.held_out / blend.sharpened), blend.rates
        match = match_chance(data.counts, p)
        smaller = {k: error_of(probabilities(own)) for k, own in blend.with_less().items()}
    else:
        p, match, rates = posterior.classes, posterior.match, posterior.rates

        def error_at(fraction: float) -> float:
            fewer = counts.summing_to(weighted.trusted.sum()).where(counts.drawn(fraction))
            sizes = np.tile(np.log(p.sum(axis=0) + 1), (len(p), 1))
            return error_of(propagate(fewer, sizes, p, rates=rates).classes)

        smaller = _by_fraction(counts, error_at)
    # These rougher estimates only show how the error changes with the number of answers.
    error, own = fit.summary["estimated_error"], error_of(p)
    smaller = {k: max(each - own + error, 0.0) for k, each in smaller.items()}
    found = _diagnostics(
        data,
        (skill := chance.of_classes(fit)).guess,
        curves.reliability(counts, fair, rates.chance_of_same(match).take, False),
        curve_of(smaller, error),
        fit.score,
        probabilities,
    )
    low, high = fit_rates(data.counts, posterior.match, posterior.rates, steps=30)
    summary = _summary(fit, found.accuracy.value, skill) | {
        "n_same": int((data.pairs._answer > 0.5).sum()),
        "held_out_balanced_accuracy": skill.balanced,
        "false_same_rate": float(unflipped(low, flip)),
        "false_different_rate": float(unflipped(1 - high, flip)),
        **fit.summary,
    }
    if skill.beats_chance:
        summary = with_doubts(summary, blend.follows_clusters)
    found = replace(found, confusion=fit.confusion, compared=_compared_classes(fit, skill))
    return summary, found


def _summary(fit: Learned[Any], accuracy: float, skill: chance.Skill) -> dict[str, Any]:
    """Return the part of `summary_` that both tasks have, and warn of a solver that stopped."""
    data, blend = fit.data, fit.blend
    if not blend.converged:
        warn(
            "not_converged",
            "The solver did not converge, so the model may be less accurate than it could be. "
            "Remove columns that are nearly copies of each other, or add answers.",
        )
    return {
        "n_items": data.sample.source.n_rows,
        "n_compared": int(np.count_nonzero(data.counts.degrees)),
        "n_pairs": data.pairs.n_pairs,
        "parts": blend.blend_weights,
        "rounds": blend.rounds,
        "converged": blend.converged,
        "held_out_accuracy": accuracy,
        "chance_accuracy": skill.chance,
        "better_than_chance": skill.beats_chance,
        "n_labels": len(data.known.rows) if data.known else 0,
        "n_groups": count_groups(data.counts),
    } | ({} if data.weights is None else {"n_effective": effective_rows(data.weights)})


def _by_fraction(counts: PairCounts, error_at: Callable[[float], float]) -> dict[float, float]:
    fractions = smaller_fractions(len(counts.first))
    return dict(zip(fractions, map_in_threads(error_at, fractions), strict=True))


def _diagnostics(
    data: FitData,
    guess: Floats,
    reliability: Reliability,
    curve: Curve | None,
    score: Score,
    output: Callable[[Floats], Floats],
) -> Diagnostics:
    """`guess` is 1 for each random answer that is predicted to be a yes, and −1 for a no."""
    fair, pairs = data.population, data.random_pairs
    rows = data.features[np.random.default_rng(0).choice(fair, min(N_ROWS, len(fair)), False)]
    agreement, accuracy = together(
        partial(curves.agreement, pairs), partial(curves.accuracy_with_interval, pairs, guess)
    )
    strongest = effects(data.encoder, rows, score, output)
    found = Diagnostics(accuracy, data.n_targeted, agreement, reliability, curve, strongest)
    return replace(found, held_fixed=False, wordings=wordings(data.encoder, rows, score, output))


def _spread(link: Link, predictions: Floats, times: Floats) -> Spread:
    """The outer bars also hold all that lies beyond them."""
    values, masses = link.values, link.masses()
    low, high = values[np.searchsorted(link.levels, [0.005, 0.99]).clip(max=len(values) - 1)]
    if low == high or link.in_percentiles:
        low, high = values[0], values[-1]
    steps = np.diff(distinct := np.unique(values[(low <= values) & (values <= high)]))
    if len(distinct) <= _N_BARS and np.allclose(steps, steps[0], atol=0):  # A bar for each rating
        edges = np.append(distinct, high + steps[0]) - steps[0] / 2
    else:
        edges = np.linspace(low, high, _N_BARS + 1)

    def shares(found: Floats, weights: Floats) -> Floats:
        counts = np.bincount(np.searchsorted(edges[1:-1], found), weights, len(edges) - 1)
        return counts / counts.sum()

    return Spread(edges, shares(predictions, times), shares(values, masses))


def _by_answers_alone(data: FitData, latent: Latent, link: Link) -> Forecast:
    moments = latent.mean, np.sqrt(latent.variance)
    whole = Forecast(link, *moments, (link, *moments))
    return GroupScores.of_latent(data, latent).split(whole) if data.groups else whole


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
