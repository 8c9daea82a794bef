"""A default fit's figures about itself: its summary, and what its report shows.

With features the figures are about new rows, and without them about the compared items. `Compared`
is always about those items, whose own answers inform their estimates.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from pairlearn._classes.belief_propagation import fit_rates, propagate
from pairlearn._classes.error import fair_items, with_doubts
from pairlearn._classes.fit import ClassFit
from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._data.tables.rows import effective_rows
from pairlearn._diagnostics import chance, curves
from pairlearn._diagnostics.chance import Skill
from pairlearn._diagnostics.curves import curve_of
from pairlearn._diagnostics.importance import Explainer
from pairlearn._diagnostics.record import (
    Compared,
    Curve,
    Diagnostics,
    Spread,
    Validities,
)
from pairlearn._judges.dawid_skene import WeightedAnswers
from pairlearn._score import assessment
from pairlearn._score.assessment import unflipped
from pairlearn._score.bases import Score
from pairlearn._score.cross_fit import count_components, smaller_fractions
from pairlearn._score.learning import Learned
from pairlearn._score.losses import expected_error, probabilities
from pairlearn._utils.arrays import Floats, Ints
from pairlearn._utils.threads import map_in_threads, together
from pairlearn._utils.warnings import warn
from pairlearn._values.communities import prompts_of, split_by_component
from pairlearn._values.consensus import Latent
from pairlearn._values.fit import ValueFit
from pairlearn._values.link import Link, through_links

_SHOWN_VALIDITIES = np.array([0.9, 0.7, 0.5])


class Diagnosis(NamedTuple):
    summary: dict[str, Any]
    diagnostics: Diagnostics
    importances: Floats | None
    """Of each of the table's columns, if it has any."""


def of_values(fit: ValueFit) -> Diagnosis:
    data, labels = fit.data, None
    skills, validities = together(partial(_skills, fit), partial(_validities, fit))
    skill, of_compared = skills
    if data.encoder.features:
        predicted = fit.predictions()
        predictions, weights = predicted.scores, predicted.counts
    else:
        predictions = fit.estimates["estimate"]
        weights = np.sign(fit.estimates["answers"])
        if data.weights is not None:
            weights = weights * data.weights[fit.estimates.get("row", slice(None))] + 1e-12
    if fit.scale.known:
        labels = curves.label_plot(*fit.labelled_values(), fit.scale.known.labels)
    score = fit.score @ np.eye(len(fit.score.intercept), 1)  # Without any output for the spread
    diagnostics, importances = _diagnostics(fit, skill, score, partial(_values, fit))
    diagnostics = replace(
        diagnostics,
        curve=_value_curve(fit),
        spread=_spread(fit.link, predictions, weights),
        validities=validities,
        labels=labels,
        compared=_compared_values(fit, of_compared),
    )
    summary = _summary(fit, skill, diagnostics) | {
        "n_ties": int((data.pairs._answer == 0.5).sum()),
        "judge_noise": 1 - fit.posterior.item_variance,
    }
    return Diagnosis(summary | fit.summary, diagnostics, importances)


def _skills(fit: ValueFit) -> tuple[Skill, Skill]:
    """Return that on new rows and that on the compared items. With no features there is one."""
    if not fit.data.encoder.features:
        return (skill := chance.of_compared_values(fit)), skill
    skill = chance.of_new_values(fit)
    return skill, chance.of_compared_values(fit, proven=skill.beats_chance)


def _validities(fit: ValueFit) -> Validities | None:
    if fit.truth.measured:
        return None
    errors = np.array([fit.rmse_at_validity(validity) for validity in _SHOWN_VALIDITIES])
    return Validities(_SHOWN_VALIDITIES, errors[:, 0], errors[:, 1], fit.labels_needed())


def _values(fit: ValueFit, scores: Floats) -> Floats:
    return through_links(fit.link, fit.groups, scores, lambda link, rows: link.mean(rows))


def of_classes(fit: ClassFit) -> Diagnosis:
    data, posterior, flip = fit.data, fit.posterior, fit.answers.flip
    error = of_items = fit.summary["estimated_error"]
    if data.encoder.features:
        skill, rough = chance.of_new_classes(fit), _errors_of_new_classes(fit)
        of_compared = chance.of_compared_classes(fit, proven=skill.beats_chance)
        of_items = expected_error(posterior.classes[fair_items(fit)])
    else:
        skill = of_compared = chance.of_compared_classes(fit)
        rough = _errors_of_compared_classes(fit)
    # The rough errors only show how the stated one changes with the number of answers.
    bias = rough.pop(1) - error
    curve = curve_of({fraction: max(value - bias, 0.0) for fraction, value in rough.items()}, error)
    diagnostics, importances = _diagnostics(fit, skill, fit.score, probabilities)
    diagnostics = replace(
        diagnostics,
        curve=curve,
        confusion=fit.confusion,
        compared=Compared(of_compared.beats_chance, of_compared.accuracy, of_items),
    )
    if_different, if_same = fit_rates(data.counts, posterior.match, posterior.rates, steps=30)
    summary = _summary(fit, skill, diagnostics) | {
        "n_same": int((data.pairs._answer > 0.5).sum()),
        "held_out_balanced_accuracy": skill.accuracy,
        "false_same_rate": float(unflipped(if_different, flip)),
        "false_different_rate": float(unflipped(1 - if_same, flip)),
        **fit.summary,
    }
    if skill.beats_chance:
        summary = with_doubts(summary, fit.blend.follows_clusters)
    return Diagnosis(summary, diagnostics, importances)


def _diagnostics(
    fit: Learned[Any],
    skill: Skill,
    score: Score,
    output: Callable[[Floats], Floats],
    n_rows: int = 3_000,
) -> tuple[Diagnostics, Floats | None]:
    """Return the part that both tasks have, and the importances. `output` takes scores."""
    data, pairs = fit.data, fit.data.random_pairs
    agreement, accuracy = together(
        partial(curves.agreement, pairs), partial(curves.accuracy_with_interval, pairs, skill.guess)
    )
    sided = not pairs._alike
    reliability = curves.reliability(fit.answers.counts, data.random, skill.chance_of_yes, sided)
    population = data.population
    rows = np.random.default_rng(0).choice(population, min(n_rows, len(population)), False)
    parts = accuracy, data.n_targeted, agreement, reliability, None
    if not data.encoder.features:
        return Diagnostics(*parts, [], held_fixed=False), None
    sample, by = data.features[rows], None
    if data.groups:
        group, by = data.groups.of_rows[data.sample.rows[rows], None], data.groups.column
        sample = np.hstack([sample, group], dtype=np.float32)
    explainer = Explainer(data.encoder, sample, score, output, by)
    importances, wordings = explainer.importances(), explainer.wordings()
    effects = explainer.effects(importances)
    return Diagnostics(*parts, effects, held_fixed=False, wordings=wordings), importances


def _summary(fit: Learned[Any], skill: Skill, diagnostics: Diagnostics) -> dict[str, Any]:
    """Return the part of `summary_` that both tasks have, and warn of a solver that stopped."""
    data, blend = fit.data, fit.blend
    if not blend.converged:
        warn(
            "not_converged",
            "The solver did not converge, so the model may be less accurate than it could be. "
            "Remove columns that are nearly copies of each other, or add answers.",
        )
    summary = {
        "n_items": data.sample.source.n_rows,
        "n_compared": int(np.count_nonzero(data.counts.degrees)),
        "n_pairs": data.pairs.n_pairs,
        "parts": blend.blend_weights,
        "rounds": blend.rounds,
        "converged": blend.converged,
        "held_out_accuracy": diagnostics.accuracy.value,
        "chance_accuracy": skill.by_chance,
        "better_than_chance": skill.beats_chance,
        "n_labels": len(data.known.rows) if data.known else 0,
        "n_groups": count_components(data.counts),
    }
    if data.weights is not None:
        summary["n_effective"] = effective_rows(data.weights)
    return summary


def _compared_values(fit: ValueFit, skill: Skill, levels_matter: float = 0.03) -> Compared:
    """Judge the items' order: within prompts, within groups, or overall.

    It is within weakly linked communities if their unknown levels misorder `levels_matter` of all
    the pairs.
    """
    data, community = fit.data, fit.consensus.community

    def within(sets: Ints) -> Compared:
        error = _misordered(fit.truth.latent, data.rows, community, sets)
        return Compared(skill.beats_chance, skill.accuracy, error, len(np.unique(sets)))

    if (prompts := prompts_of(data)) is not None:
        return within(prompts)._replace(by_prompt=True)
    if data.groups:  # Their targets order the groups, and the answers do not.
        return within(data.groups.of_rows[data.sample.rows[data.rows]])
    overall = within(np.zeros(len(data.rows), np.intp))
    if not community.any():
        return overall
    apart = within(split_by_component(data.counts, community))
    return apart if overall.error - apart.error > levels_matter else overall


def _misordered(
    beliefs: Latent, rows: Ints, community: Ints, sets: Ints, n_drawn: int = 20_000
) -> float:
    """Return the share of pairs, drawn within `sets`, that the estimates put in the wrong order.

    The items of one `community` share its level, so the doubt of that cancels between them.
    """
    rng, order, sizes = np.random.default_rng(0), np.argsort(sets), np.bincount(sets)
    first = rng.integers(len(sets), size=n_drawn)
    second = order[np.cumsum(sizes)[sets[first]] - 1 - rng.integers(sizes[sets[first]])]
    ends = np.stack([first, second])[:, first != second]
    extra, at = beliefs.extra, rows[ends]
    apart = community[ends[0]] != community[ends[1]]
    variance = (beliefs.variance[at] + extra.of_item[at] + apart * extra.of_level[at]).sum(axis=0)
    estimated, shift = (values[at[0]] - values[at[1]] for values in (beliefs.mean, extra.shift))
    lead = np.sign(estimated) * (estimated + shift)
    return float(ndtr(-lead / np.sqrt(variance + 1e-12)).mean()) if len(lead) else 0.5


def _spread(link: Link, predictions: Floats, weights: Floats, n_bars: int = 24) -> Spread:
    """Bin the predictions and the target alike. The outer bars also hold all beyond them."""
    values = link.values
    low, high = values[np.searchsorted(link.levels, [0.005, 0.99]).clip(max=len(values) - 1)]
    if low == high or link.in_percentiles:
        low, high = values[0], values[-1]
    steps = np.diff(distinct := np.unique(values[(low <= values) & (values <= high)]))
    if len(distinct) <= n_bars and np.allclose(steps, steps[0], atol=0):  # A bar for each rating
        edges = np.append(distinct, high + steps[0]) - steps[0] / 2
    else:
        edges = np.linspace(low, high, n_bars + 1)

    def shares(points: Floats, masses: Floats) -> Floats:
        bars = np.bincount(np.searchsorted(edges[1:-1], points), masses, len(edges) - 1)
        return bars / bars.sum()

    return Spread(edges, shares(predictions, weights), shares(values, link.masses()))


def _value_curve(fit: ValueFit) -> Curve | None:
    """Work out the error with fewer answers, by how much worse they find the consensus."""
    stated, link = fit.summary["estimated_rmse"], fit.scale.link
    errors = _errors_of_new_values(fit) if fit.data.encoder.features else _errors_of_items(fit)
    now = (errors.pop(1) / link.deviation) ** 2

    def of_truth(error: float) -> float:
        # The consensus is only a part of the truth.
        change = fit.truth.validity**2 * ((error / link.deviation) ** 2 - now)
        return link.deviation * max((stated / link.deviation) ** 2 + change, 0) ** 0.5

    return curve_of({fraction: of_truth(error) for fraction, error in errors.items()}, stated)


def _errors_of_new_values(fit: ValueFit) -> dict[float, float]:
    """Return the held-out scores' errors, by the fraction of the answers that they saw."""
    blend, posterior, link = fit.blend, fit.posterior, fit.scale.link
    error = link.error(posterior.prior, np.ones(len(posterior.prior)))

    def error_of(held_out: Floats) -> float:
        # The part of the latent variance that is unexplained, as a multiple of the fit's.
        left = (1 + blend.held_out.var()) / (1 + held_out.var())
        factor = max(1 + (left - 1) / posterior.item_variance, 0.5) ** 0.5
        return min(error * factor, link.deviation)

    return {part: error_of(held_out) for part, held_out in blend.with_less().items()} | {1: error}


def _errors_of_items(fit: ValueFit) -> dict[float, float]:
    """Return the compared items' own errors, by the fraction of the answers."""
    posterior, link, answers = fit.posterior, fit.scale.link, fit.posterior.answers

    def error_at(fraction: float) -> float:
        counts = answers.counts.where(answers.trusted & answers.counts.drawn(fraction))
        fewer = replace(posterior, answers=WeightedAnswers.as_given(counts, answers.flip))
        fewer = fewer.given(posterior.prior)
        return link.error_given(fewer.mean, np.sqrt(fewer.variance))

    error = link.error_given(posterior.mean, np.sqrt(posterior.variance))
    return _by_fraction(answers.counts, error_at) | {1: error}


def _errors_of_new_classes(fit: ClassFit) -> dict[float, float]:
    """Return rough errors of held-out scores, by the fraction of the answers that they saw."""
    blend, items = fit.blend, fair_items(fit)
    random = fit.answers.counts.where(fit.data.random)

    def error_of(p: Floats) -> float:
        if p.shape[1] == 2:
            return assessment.two_class_error(random, p.argmax(axis=1), fit.answers.flip)
        return expected_error(p[items])

    scores = blend.with_less() | {1.0: blend.held_out * blend.temperature}
    return {fraction: error_of(probabilities(held_out)) for fraction, held_out in scores.items()}


def _errors_of_compared_classes(fit: ClassFit) -> dict[float, float]:
    """Return rough errors of the items' own classes, by the fraction of the answers."""
    p, items = fit.posterior.classes, fair_items(fit)
    counts = fit.answers.counts.summing_to(fit.answers.trusted.sum())
    log_sizes = np.tile(np.log(p.sum(axis=0) + 1), (len(p), 1))

    def error_at(fraction: float) -> float:
        fewer = counts.where(counts.drawn(fraction))
        posterior = propagate(fewer, log_sizes, p, rates=fit.posterior.rates)
        return expected_error(posterior.classes[items])

    return _by_fraction(counts, error_at) | {1.0: expected_error(p[items])}


def _by_fraction(counts: PairCounts, error_at: Callable[[float], float]) -> dict[float, float]:
    fractions = smaller_fractions(len(counts.first))
    return dict(zip(fractions, map_in_threads(error_at, fractions), strict=True))
