"""From features and answers to one calibrated score: try each kind of model, and blend them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._inference.crossfit.cross_fit import (
    JUDGED,
    Candidate,
    CrossFit,
    count_folds,
    smaller_fractions,
)
from pairlearn._inference.crossfit.task import Task
from pairlearn._inference.learners.given import given_scores
from pairlearn._inference.learners.mixture import err_often, explains_enough, search_mixture
from pairlearn._inference.learners.penalty_search import search_penalty
from pairlearn._inference.learners.round_search import search_rounds
from pairlearn._losses.same_class import Rates
from pairlearn._scorers.bases import Columns
from pairlearn._scorers.design import Design, can_rotate
from pairlearn._scorers.network import Shape
from pairlearn._scorers.score import Score
from pairlearn._scorers.trees import Bins
from pairlearn._utils.errors import warn
from pairlearn._utils.progress import Progress
from pairlearn._utils.types import Floats, Singles

MODELS = ("auto", "linear", "trees", "neural", "scores")

_PRICES = {"trees": 1.0, "smooth": 0.5, "mixture": 0.5, "linear": 0.1}
_PRICES |= {"ranks": 1.0, "scores": 0.1}
"""What a kind of model must add to the blend, in nats, to stay in it."""
_LEAST_SPREAD = 1e-3
_MOST_REFITTED = 40_000
_NETWORK_THRIFT = 4
"""A network costs more than the other models, so it takes fewer folds this many times sooner."""


@dataclass(frozen=True)
class Blend:
    score: Score
    held_out: Floats
    """For each compared item, the score from models that saw none of its answers."""
    blend_weights: dict[str, float]
    """Each kind of model in the blend, and its share of the score's spread."""
    rounds: int
    converged: bool
    loss: float = np.nan
    """Of the held-out answers."""
    shared_mistakes: bool = False
    """Whether the model was chosen in the belief that the judges err alike."""
    rates: Rates = Rates()  # noqa: RUF009 (a named tuple is immutable)
    with_less: Callable[[], dict[float, Floats]] = dict
    """Returns smaller shares of the answers, if any, and what `held_out` would be with each."""


def select(
    task: Task,
    columns: Columns,
    features: Singles,
    counts: PairCounts,
    *,
    embedding: Floats | None = None,
    careless: bool = False,
    model: str,
    rng: np.random.Generator,
    penalty: float | None,
    n_folds: int | None,
    progress: Progress,
    network: Shape | None = None,
) -> Blend:
    """Fit the score on the compared rows. `progress` goes from 0 to 0.9.

    `embedding` has the scales of the columns that are one space, if there are such. `careless`
    says that the judges are known to err often, though weighing them has since hidden that.
    `penalty` and `n_folds` are chosen here if they are None. `network` is for the model "neural".
    """

    def stage(name: str, start: float, end: float) -> Callable[[float], None]:
        progress(name, start)
        return lambda done: progress(name, start + done * (end - start))

    if model == "scores":
        cross = CrossFit(task, counts, rng, 0)
        return _blend(cross, given_scores(cross, columns, features))
    if network:
        # Only this branch may import PyTorch.
        from pairlearn._inference.learners.epoch_search import fit_network

        cross = CrossFit(task, counts, rng, n_folds or count_folds(counts, 0, _NETWORK_THRIFT))
        report = stage("Training the network", 0.0, 0.85)
        return _blend(cross, [fit_network(network, columns, features, cross, report)])
    n_folds = count_folds(counts, columns.width) if n_folds is None else n_folds
    cross = CrossFit(task, counts, rng, n_folds)
    smooth = None
    wanted = model == "auto" or (model == "trees" and not task.convex)
    if wanted and can_rotate(columns, features):
        report = stage("Fitting the smooth model", 0.0, 0.35)
        design = Design.smooth(columns, features, rng)
        smooth = search_penalty("smooth", design, cross, None, report, penalty)
    report = stage("Fitting the linear model", 0.35, 0.5)
    design = Design.linear(columns, features, rng)
    linear = search_penalty("linear", design, cross, smooth, report, penalty)
    trees = None
    if model != "linear":
        report = stage("Boosting trees", 0.5, 0.85)
        bins = Bins(features, columns.categories.tolist(), int(rng.integers(2**31)))
        if bins.can_split:
            trees = search_rounds(bins, cross, linear, smooth, report)
        elif model == "trees":
            warn("Too few compared items differ for trees to split, so the model is linear.")
    progress("Blending", 0.85)
    if model != "auto":
        return _blend(cross, [trees or linear])
    candidates = [each for each in (linear, smooth, trees) if each]
    blend = _blend(cross, candidates)
    if embedding is None or task.convex:
        return blend
    mixture = search_mixture(columns, features, embedding, cross, smooth or linear)
    if mixture is None:
        return blend
    if explains_enough(mixture, cross.counts, blend.loss) and (
        careless or err_often(counts, blend.held_out, task.flip)
    ):
        return replace(_blend(cross, [mixture]), shared_mistakes=True)
    return _blend(cross, [*candidates, mixture])


def _blend(cross: CrossFit, candidates: list[Candidate]) -> Blend:
    """Weight the candidates by held-out answers, and drop those that don't pay their way."""
    held_out = {each.kind: cross.held_out(each.fold_scores) for each in candidates}
    calibration = cross.task.calibrate(cross.counts, list(held_out.values()))
    for kind, price in _PRICES.items():
        if kind in held_out and len(held_out) > 1:
            others = {other: scores for other, scores in held_out.items() if other != kind}
            without = cross.task.calibrate(cross.counts, list(others.values()))
            if without.loss <= calibration.loss + price:
                held_out, calibration = others, without
    parts = [each for each in candidates if each.kind in held_out]

    spreads = np.array(
        [[scores.std(axis=0).mean() for scores in each.fold_scores] for each in parts]
    )
    of_folds = spreads[:, : max(len(cross.seen) - 1, 1)].mean(axis=1) + 1e-9
    of_last = spreads[:, -1] + 1e-9
    # A score that shows no skill becomes tiny but not zero, so that it still orders the items.
    factors = np.maximum(calibration.factors, _LEAST_SPREAD / np.maximum(of_folds, 1))
    # The factors suit the fold models, so the final model is brought to their spread.
    scores = [
        each.score * factor
        for each, factor in zip(parts, factors * of_folds / of_last, strict=True)
    ]
    shares = factors * of_folds / (factors @ of_folds)

    return Blend(
        score=reduce(add, scores),
        held_out=np.tensordot(factors, np.stack(list(held_out.values())), 1),
        blend_weights=dict(zip(held_out, shares.tolist(), strict=True)),
        rounds=sum(each.rounds for each in parts),
        converged=all(each.converged for each in parts),
        loss=calibration.loss,
        rates=calibration.rates,
        with_less=_with_less(cross, parts),
    )


def _with_less(cross: CrossFit, parts: list[Candidate]) -> Callable[[], dict[float, Floats]]:
    """Only a fit's last selection needs this, so it waits, unless that would hold much memory."""
    n_pairs = len(cross.training[-1].first)

    def held_out(fraction: float) -> Floats:
        less = cross.with_less(fraction)
        scores = [less.held_out(each.refitted(less).fold_scores) for each in parts]
        return np.tensordot(cross.task.calibrate(cross.counts, scores).factors, np.stack(scores), 1)

    def run() -> dict[float, Floats]:
        shares = smaller_fractions(n_pairs, _MOST_REFITTED) if len(cross.seen) > 1 else []
        return {fraction: held_out(fraction) for fraction in shares}

    return run if n_pairs <= JUDGED else run().copy
