"""The stage that fits the blend and weighs the judges, each in the light of the other.

The stage that asks whether the judges differ in taste, and so must all be counted.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from pairlearn._data.answers.pairs import Pairs
from pairlearn._data.tables.table import Table
from pairlearn._judges.answer_model import SCALE, SOUND
from pairlearn._judges.dawid_skene import MOST_REWEIGHTINGS, SETTLED, Panel, WeightedAnswers
from pairlearn._judges.regression import PairedRegression, linear_fit
from pairlearn._judges.segments import Crowd, Segmentation, held_together
from pairlearn._judges.verdicts import Replies, numbered
from pairlearn._score.blend import Blend
from pairlearn._score.cross_fit import Task, find_hubs
from pairlearn._score.design import Design
from pairlearn._score.fit_data import FitData
from pairlearn._score.learners import blend_for
from pairlearn._score.options import Options
from pairlearn._utils.threads import one_blas_thread, together
from pairlearn._utils.types import Floats, Ints

_AXES_FOR_VALUES, _AXES_FOR_CLASSES = 32, 10
"""How many of the features' principal axes a taste may lie along."""


def verdicts_by_taste(data: FitData) -> Table | None:
    """Return the judges' table if they differ in taste, with each held to their own segment."""
    pairs = data.compared_pairs
    names, judge = numbered(pairs.judge, pairs.n_pairs)
    if len(names) == 1 or (pairs._alike and not data.encoder.features):
        return None
    replies = Replies.of(names, judge, pairs._answer, pairs.weight, not pairs._alike)
    offset, side = np.zeros(pairs.n_pairs), np.full(pairs.n_pairs, float(not replies.is_sorted))
    if pairs._alike:  # How readily a judge says "same" is no taste.
        yes, no = (replies.per_judge(each / data.counts.unit) + 1 for each in replies.said)
        offset, side = np.log(yes / no)[judge], 0 * side
    crowd = Crowd(
        (_of_likeness if pairs._alike else _of_order)(data, pairs),
        np.arange(pairs.n_pairs),
        replies.said / data.counts.unit,
        judge,
        offset,
        side,
        np.maximum(np.rint(pairs.weight / data.counts.unit), 1),
        held_together(pairs.first, pairs.second, pairs._lists),
    )
    search = Segmentation(crowd, data.rng())
    if not search.differ_in_taste():
        return None
    return search.fit(search.count(most=4)).verdicts(crowd, replies)


def _axes(data: FitData, most: int) -> Floats:
    if not data.encoder.features:
        return np.empty((len(data.rows), 0))
    return np.asarray(data.designs.linear.leading[0][:, :most], float)


def _of_order(data: FitData, pairs: Pairs) -> Callable[[Ints], PairedRegression]:
    """A segment has its own effect for each item, each axis and each control."""
    axes = _axes(data, _AXES_FOR_VALUES)
    controls = np.empty((pairs.n_pairs, 0)) if pairs._covariates is None else pairs._covariates
    controls = controls / (np.sqrt(np.mean(controls**2, axis=0)) + 1e-300)

    def regression(at: Ints) -> PairedRegression:
        first, second = pairs.first[at], pairs.second[at]
        covariates = np.hstack([axes[first] - axes[second], controls[at]])
        return PairedRegression(first, second, len(axes), covariates)

    return regression


def _of_likeness(data: FitData, pairs: Pairs) -> Callable[[Ints], PairedRegression]:
    """A segment has its own inner product of two items' axes."""
    axes = _axes(data, _AXES_FOR_CLASSES)
    axes /= np.sqrt(axes.var(axis=0).sum()) + 1e-300
    one, other = np.triu_indices(axes.shape[1])

    def regression(at: Ints) -> PairedRegression:
        first, second = axes[pairs.first[at]], axes[pairs.second[at]]
        products = first[:, one] * second[:, other] + first[:, other] * second[:, one]
        ends = pairs.first[at], pairs.second[at]
        return PairedRegression(*ends, len(axes), products, item_effects=False)

    return regression


_MOST_REFITS, _CALLS_FOR_A_REFIT = 2, 0.1
"""The latter is a share of the answers' weight that a reweighting moves."""
_PLAINLY = 3.0
"""In standard errors."""


class ItemBeliefs(Protocol):
    """What the features and their own answers together say of the compared items."""

    @property
    def match(self) -> Floats:
        """For each pair, the chance of a yes by all that is known but its own answers."""

    def residuals(self, held_out: Floats) -> Floats:
        """Return what each item's own answers add to its held-out score, a row an item."""


Posterior = TypeVar("Posterior", bound=ItemBeliefs)


@dataclass(frozen=True)
class Learned(Generic[Posterior]):
    """A fit that is still on the scale of its scores. It holds rows, so it is never saved."""

    data: FitData
    task: Task
    answers: WeightedAnswers
    judges: Table
    blend: Blend
    posterior: Posterior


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
    residuals = posterior.residuals(blend.held_out)
    products = (weights - weights.mean())[:, None] * (residuals - residuals.mean(axis=0))
    return bool(np.any(products.sum(axis=0) ** 2 > _PLAINLY**2 * np.sum(products**2, axis=0)))
