"""A default fit's figures about itself: its summary, and what its report shows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._data.tables.row_weights import effective_rows
from pairlearn._diagnosis import answers
from pairlearn._diagnosis.curve import curve_of
from pairlearn._diagnosis.effects import N_ROWS, effects
from pairlearn._diagnosis.record import Curve, Diagnostics, Reliability, Spread
from pairlearn._diagnosis.words import wordings
from pairlearn._fit import chance, compared
from pairlearn._fit.class_error import fair_items, with_doubts
from pairlearn._fit.data import FitData
from pairlearn._fit.state import Fit, ValueFindings
from pairlearn._inference.classes.belief_propagation import ClassPosterior, fit_rates, propagate
from pairlearn._inference.crossfit.cross_fit import smaller_fractions
from pairlearn._inference.crossfit.folds import count_groups
from pairlearn._inference.evaluation import assessment
from pairlearn._inference.evaluation.proportions import unflipped
from pairlearn._inference.values.link import Link
from pairlearn._inference.values.posterior import ValuePosterior, item_moments
from pairlearn._judges.weighted_answers import WeightedAnswers
from pairlearn._losses.same_class import match_chance
from pairlearn._losses.softmax import expected_error, probabilities
from pairlearn._scorers.score import Score
from pairlearn._utils.threads import each, together
from pairlearn._utils.types import Floats, Ints
from pairlearn._utils.warnings import warn

_N_BARS = 24


def of_values(fit: Fit[ValuePosterior]) -> Fit[ValuePosterior]:
    data, weighted, posterior = fit.data, fit.answers, fit.posterior
    link, findings, stated = fit.result.output, fit.findings, fit.result.summary
    assert findings is not None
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
        answers.reliability(counts, fair, chance_of, True),
        _value_curve(fit, findings),
        fit.result.score @ np.eye(len(fit.result.score.intercept), 1),
        link.mean,
    )
    summary = _summary(fit, found.accuracy.value, skill) | {
        "n_ties": int((data.pairs._answer == 0.5).sum()),
        "judge_noise": 1 - posterior.item_variance,
        **stated,
    }
    spread = _spread(link, predictions, times)
    found = replace(found, spread=spread, validities=findings.validities, labels=findings.labels)
    return _diagnosed(fit, summary, replace(found, compared=compared.of_values(fit, skill)))


def _value_curve(fit: Fit[ValuePosterior], findings: ValueFindings) -> Curve | None:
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
    stated, unit = fit.result.summary["estimated_rmse"], link.deviation

    def of_truth(other: float) -> float:
        change = findings.validity**2 * ((other / unit) ** 2 - (error / unit) ** 2)
        return unit * max((stated / unit) ** 2 + change, 0) ** 0.5

    return curve_of({k: of_truth(each) for k, each in smaller.items()}, stated)


def of_classes(fit: Fit[ClassPosterior]) -> Fit[ClassPosterior]:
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
    error, own = fit.result.summary["estimated_error"], error_of(p)
    smaller = {k: max(each - own + error, 0.0) for k, each in smaller.items()}
    found = _diagnostics(
        data,
        (skill := chance.of_classes(fit)).guess,
        answers.reliability(counts, fair, rates.chance_of_same(match).take, False),
        curve_of(smaller, error),
        fit.result.score,
        probabilities,
    )
    low, high = fit_rates(data.counts, posterior.match, posterior.rates, steps=30)
    summary = _summary(fit, found.accuracy.value, skill) | {
        "n_same": int((data.pairs._answer > 0.5).sum()),
        "held_out_balanced_accuracy": skill.balanced,
        "false_same_rate": float(unflipped(low, flip)),
        "false_different_rate": float(unflipped(1 - high, flip)),
        **fit.result.summary,
    }
    if skill.beats_chance:
        summary = with_doubts(summary, blend.follows_clusters)
    found = replace(found, confusion=fit.confusion, compared=compared.of_classes(fit, skill))
    return _diagnosed(fit, summary, found)


def _diagnosed(fit: Fit[Any], summary: dict[str, Any], diagnostics: Diagnostics) -> Fit[Any]:
    chance.warn_if_no_skill(summary, diagnostics)
    return replace(fit, result=replace(fit.result, summary=summary, diagnostics=diagnostics))


def _summary(fit: Fit[Any], accuracy: float, skill: chance.Skill) -> dict[str, Any]:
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
    return dict(zip(fractions, each(error_at, fractions), strict=True))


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
        partial(answers.agreement, pairs), partial(answers.accuracy_with_interval, pairs, guess)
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
