"""The stage in which a few true values correct what the judges agree on.

What true values add with no second stage: their own rows, and two warnings.

What a few true values show of the judges and of themselves, before any correction.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.stats import kendalltau

from pairlearn._data.answers.labels import KnownLabels
from pairlearn._data.tables.missing_codes import missing_codes, warn_if_coded
from pairlearn._data.targets.target import Target
from pairlearn._judges.dawid_skene import WeightedAnswers
from pairlearn._score.assessment import Estimate
from pairlearn._score.bases import Score
from pairlearn._score.design import Design, can_rotate
from pairlearn._score.fit_data import FitData
from pairlearn._score.learners import blend_for
from pairlearn._score.learning import Learned
from pairlearn._score.options import Options
from pairlearn._utils.errors import count
from pairlearn._utils.types import Floats, Ints, Singles
from pairlearn._utils.warnings import Private, item_name, warn
from pairlearn._values import representativeness
from pairlearn._values.consensus import Consensus, fit_log_spread
from pairlearn._values.correction import FeatureSet, Labelled, Residuals
from pairlearn._values.latent import ExtraVariance, Latent
from pairlearn._values.link import Link, spread_factors
from pairlearn._values.posterior import ValuePosterior, item_moments
from pairlearn._values.validity import FEWEST_CLUSTERS


def warn_if_order_is_reversed(estimates: Floats, labels: Floats, corrected: bool) -> bool:
    """`estimates` are the labelled items' values by the answers alone."""
    if len(labels) <= 2 or not (np.ptp(labels) and np.ptp(estimates)):
        return False
    if (test := kendalltau(estimates, labels, alternative="less")).pvalue >= 0.03:
        return False
    warn(
        "reversed_answers",
        "The labels say that the answers run backwards: items that win have the lower labels "
        f"(Kendall's tau is {test.statistic:.2f}). Predictions follow the "
        f"{'labels' if corrected else 'answers'}. If the answers name the smaller item, or a "
        "higher rank is the larger, fit again with --reverse (reverse=True in from_frame).",
    )
    return True


def held_at_labels(
    posterior: ValuePosterior, weighted: WeightedAnswers, items: Ints, labels: Floats, link: Link
) -> ValuePosterior:
    """Hold the labelled items at their values, so that they also place the items that they met."""
    low, high = link.span(labels)
    prior, variance = posterior.prior.copy(), np.full(len(posterior.prior), posterior.item_variance)
    prior[items] = (low + high) / 2
    variance[items] = (high - low) ** 2 / 12 + 0.01 * posterior.item_variance
    mean, spread, _ = item_moments(
        weighted, prior, posterior.item_variance, posterior.model, variance
    )
    return replace(posterior, mean=mean, variance=spread)


def warn_of_strays(target: Target | None, labels: Floats, rows: Ints) -> None:
    """With no target to go by, only the usual codes for "no answer" can be told."""
    low, high = target.ppf(np.array([1e-6, 1 - 1e-6])) if target else (-np.inf, np.inf)
    far = np.abs(labels - np.clip(labels, low, high)) > high - low
    warn_if_coded(labels, missing_codes(labels) & ~far, "labels")
    if far.any():
        warn(
            "stray_labels",
            "The target's range is {low:,.6g} to {high:,.6g}, and {n} far outside it{first}. That "
            "raises the stated error. Check for a typing error, another unit, or a code such as "
            '-99 for "no answer".',
            low=low,
            high=high,
            n=count(int(far.sum()), "label lies", "labels lie"),
            first=Private(f", first that of {item_name(rows[far.argmax()])}", ""),
        )


_POOR = 0.3


def check_labels(
    data: FitData, known: KnownLabels, consensus: Consensus, link: Link, options: Options
) -> tuple[Estimate | None, bool]:
    """Return the judges' validity if the labels are enough, and whether they are a fair sample.

    `link` takes the consensus to the labels' units.
    """
    latent, rows, labels = consensus.latent, known.rows, known.labels
    enough = data.can_check(known)
    corrected = enough and options.validity is None
    backwards = warn_if_order_is_reversed(latent.mean[rows], labels, corrected)
    if not enough:
        return None, False
    validity = latent.labelled(known, link).validity.measured(data.clusters_of(known))
    found = (
        f"{validity.value:.2f}, with 90% bounds of {validity.lower:.2f} and {validity.upper:.2f}"
    )
    if options.validity is not None and not validity.lower <= options.validity <= validity.upper:
        warn(
            "assumed_validity",
            f"The judges' validity is assumed to be {options.validity:g}, but the labels measure "
            f"{found}. Leave the assumption out, and the labels will correct the fit.",
        )
    elif validity.upper < _POOR and not backwards:
        warn(
            "invalid_judges",
            f"The answers say little or nothing of the labels: the judges' validity is {found}. "
            "Check that the pairs point at the right rows, and ask about what the labels measure.",
        )
    return validity, _is_fair(data, known, consensus, options.target)


def _is_fair(
    data: FitData, known: KnownLabels, consensus: Consensus, target: Target | None
) -> bool:
    rows, mean, clusters = known.rows, consensus.latent.mean, data.clusters_of(known)
    n_drawn = len(rows if clusters is None else np.unique(clusters))
    if n_drawn < FEWEST_CLUSTERS:
        representativeness.warn_of_unfair(f"they come from only {count(n_drawn, 'group')} of rows")
        return False
    traits = {
        "what the answers say of them": representativeness.of_numbers(
            mean[rows], mean[data.sample.fair]
        )
    }
    if target is not None and known.weights is None:
        traits["their values"] = representativeness.of_labels(known.labels, target)
    if len(groups := consensus.group[np.isin(data.rows, rows)]) == len(rows):
        traits["their groups"] = representativeness.of_levels(groups, consensus.group)
    columns = representativeness.of_features(data.encoder, data.features, rows, data.sample.fair)
    return representativeness.warn_if_unfair(n_drawn, traits, columns)


_FEWEST_TO_REFIT, _SPREAD_STEPS = 100, 2
_ANSWERS_FROM_POOR_JUDGES = 200
"""Shared mistakes don't average out, so answers count for at most this over 1 - r²."""


def correct(
    learned: Learned[ValuePosterior], consensus: Consensus, link: Link, options: Options
) -> tuple[Latent, float]:
    """Return beliefs about the truth, and the validity that they take.

    Those about the labelled rows are held out from their labels.
    """
    data, latent, known = learned.data.for_labels(), consensus.latent, learned.data.known
    assert known is not None
    labelled, centre = latent.labelled(known, link), latent.centre
    r, _ = labelled.validity.expected()
    designs, members = _designs(data, options), _members(learned.data, consensus)
    rivals = [(latent.score.shifted(-centre), latent.scores - centre)]
    if designs and len(known.rows) >= _FEWEST_TO_REFIT and options.n_folds != 0:
        rivals.append(_refitted(learned, data, labelled, r, options))
    sets = [FeatureSet.of(each.matrix[data.labelled], each.offsets) for each in designs]
    if members is not None:
        sets.append(FeatureSet.of(members[known.rows], members.mean(axis=0), False))
    scores = np.column_stack([own for _, own in rivals])
    clusters = data.clusters_of(known)
    second_stage = replace(labelled, scores=scores[known.rows], sets=sets, clusters=clusters)
    found, as_item, as_new = second_stage.correction()

    added = Score(np.array([found.intercept]), {})
    for design, coefficients in zip(designs, found.coefficients, strict=False):
        added += design.as_score(np.append(coefficients, 0)[:, None])
    score = sum((own * k for (own, _), k in zip(rivals, found.of_scores, strict=True)), added)
    score += rivals[0][0] * found.of_consensus
    rest = scores @ found.of_scores + added(data.features)[:, 0]
    mean, new = found.of_consensus * (np.array([latent.mean, latent.scores]) - centre) + rest
    if members is not None:
        mean += members @ found.coefficients[-1] - members.mean(axis=0) @ found.coefficients[-1]
    mean[known.rows], new[known.rows] = as_item, as_new
    truth = replace(latent.attenuated(r), score=score, scores=new, mean=mean)
    return _with_spreads(truth, data, labelled, designs), r


def _with_spreads(
    truth: Latent, data: FitData, labelled: Labelled, designs: list[Design]
) -> Latent:
    """Set the spread of new rows, and let it vary where the labels show that it does."""
    rows, total, doubt = data.rows[data.labelled], labelled.total, truth.doubt
    spreads = truth.spread * _factors(doubt.log_spread, data.features[rows])
    residuals = Residuals(labelled.labels, truth.scores[rows], spreads)
    left = (residuals.factor(total) * truth.spread) ** 2
    # The target fixes the variance of all rows, and tells it better than a few labels do.
    spread = np.sqrt(np.clip(total - truth.scores[truth.population].var(), left / 4, 4 * left))
    own, log_spread = doubt.own, doubt.log_spread
    for _ in range(_SPREAD_STEPS if designs and can_rotate(data.columns, data.features) else 0):
        squares = replace(residuals, spreads=residuals.factor(total) * residuals.spreads).squares()
        more = fit_log_spread(designs[-1], designs[0], squares, np.ones(len(rows)), data.labelled)
        if more is None:
            break
        factors, log_spread = (
            _factors(more, data.features),
            more + log_spread if log_spread else more,
        )
        own = (truth.variance + own) * factors**2 - truth.variance
        residuals = replace(residuals, spreads=residuals.spreads * factors[rows])
    # The labels' residuals include the groups' levels, so those need no doubt of their own.
    none = np.zeros(len(own))
    return replace(
        truth, spread=float(spread), doubt=ExtraVariance(none, none, 0.0, 0.0, own, log_spread)
    )


def _factors(log_spread: Score | None, features: Singles) -> Floats:
    return spread_factors(log_spread(features)[:, 0]) if log_spread else np.ones(features.shape[0])


def _designs(data: FitData, options: Options) -> list[Design]:
    """Another model's scores keep their order, and a linear model stays linear."""
    if not data.encoder.features or options.model == "scores":
        return []
    smooth = options.model in ("auto", "neural") and data.designs.smooth
    return [data.designs.linear, *([smooth] if smooth else [])]


def _members(data: FitData, consensus: Consensus) -> sparse.csr_array | None:
    """Return a column for each group, which marks its rows in the sample."""
    if not (group := consensus.group).any():
        return None
    shape = len(data.sample.rows), group.max() + 1
    return sparse.csr_array((np.ones(len(group)), (data.rows, group)), shape)


def _refitted(
    learned: Learned[ValuePosterior], data: FitData, labelled: Labelled, r: float, options: Options
) -> tuple[Score, Floats]:
    """Fit the blend again with the answers that the labels imply, so that trees learn from them.

    Return it on the labels' scale, and the sample's held-out scores.
    """
    assert data.known is not None
    counts = learned.data.renumbered(learned.answers.counts, data.rows)
    size = learned.answers.effective.weight.sum()
    weight = 1 / (1 + size * (1 - max(r, 0) ** 2) / _ANSWERS_FROM_POOR_JUDGES)
    implied = data.known.implied(data.rows, True, data.rng())
    quiet = replace(options, progress=lambda *_: None)
    blend = blend_for(data, learned.task, quiet, counts, implied, weight=weight)
    scores = blend.score(data.features)[:, 0]
    score = blend.score.shifted(-(offset := scores[data.rows].mean()))
    scores -= offset
    scores[data.rows] = blend.held_out[:, 0]
    centre = scores[data.population].mean()
    own = scores[data.known.rows] - centre
    slope = max(own @ labelled.labels.points, 0) / (own @ own + 1e-12)
    return score.shifted(-centre) * slope, slope * (scores - centre)
