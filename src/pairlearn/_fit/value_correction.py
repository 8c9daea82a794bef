"""The stage in which a few true values correct what the judges agree on."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from pairlearn._fit.consensus import Consensus
from pairlearn._fit.data import FitData
from pairlearn._fit.latent import Doubt, Latent
from pairlearn._fit.learning import blend_for
from pairlearn._fit.options import Options
from pairlearn._fit.state import Learned
from pairlearn._inference.labels.conformal import Residuals
from pairlearn._inference.labels.correction import FeatureSet, Labelled
from pairlearn._inference.values.link import Link, spread_factors
from pairlearn._inference.values.posterior import ValuePosterior
from pairlearn._inference.values.spread import fit_log_spread
from pairlearn._scorers.design import Design, can_rotate
from pairlearn._scorers.score import Score
from pairlearn._utils.types import Floats, Singles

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
    return replace(truth, spread=float(spread), doubt=Doubt(none, none, 0.0, 0.0, own, log_spread))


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
