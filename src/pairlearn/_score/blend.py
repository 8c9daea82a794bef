"""From features and answers to one calibrated score: try each kind of model, and blend them.

What the blend needs of a kind of model.

How far to trust an embedding's own clusters over the model that best predicts the judges.

Judges who err often tend to err alike, and the model that best predicts them learns those mistakes.
Nothing in the answers tells such mistakes from the truth, so this is a belief and not a finding.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import NamedTuple

import numpy as np

from pairlearn._classes.belief_propagation import propagate
from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._score.bases import Score
from pairlearn._score.cross_fit import (
    MAX_VALIDATION_PAIRS,
    Candidate,
    CrossFit,
    concentration,
    count_folds,
    smaller_fractions,
)
from pairlearn._score.designs import Designs
from pairlearn._score.losses import logits
from pairlearn._score.network import Shape
from pairlearn._score.same_class import Rates, chance_loss
from pairlearn._utils.progress import Progress
from pairlearn._utils.types import Bools, Floats


@dataclass(frozen=True)
class Search:
    """What the user has fixed, and where a learner reports the share of its work that is done."""

    penalty: float | None = None
    network: Shape | None = None
    report: Callable[[float], None] = lambda done: None


Earlier = dict[str, Candidate]
"""What the learners before this one found, by their names."""


@dataclass(frozen=True)
class Learner:
    name: str
    """Its key in `summary_["parts"]`."""
    price: float
    """What it must add to the blend, in nats, to stay in it. At infinity it only starts others."""
    fit: Callable[[Designs, CrossFit, Earlier, Search], Candidate | None]
    """Returns None where this kind of model does not apply."""
    title: str
    """For the progress bar."""
    n_folds: Callable[[PairCounts, int], int] = count_folds
    """Takes the answers and the number of columns, where the user gave no number of folds."""


def guide_of(earlier: Earlier) -> Candidate | None:
    """Return the best model so far, from which the next one starts."""
    return min(earlier.values(), key=lambda each: each.calibration.loss, default=None)


def has_stalled(losses: list[float], patience: int, fraction: float) -> bool:
    """Whether the last few checks gained less than half a nat, plus this fraction of the loss."""
    return min(losses[:-patience], default=float("inf")) < min(losses) * (1 + fraction) + 0.5


_EXPLAINED = 0.5, 0.65
"""Clusters that explain less of what the blend does are not what the answers are about."""
_CAREFUL = 0.54, 0.62
"""Judges whose two rates of "same" are further apart make too few mistakes to matter."""


def trust_in_clusters(
    mixture: Candidate, cross: CrossFit, loss: float, held_out: Floats, careless: bool
) -> float:
    """Return the mixture's weight, from 0 to 1, beside a blend with this loss and these scores."""
    nothing, counts = chance_loss(cross.counts), cross.training[-1]
    explained = (nothing - mixture.calibration.loss) / max(nothing - loss, 1.0)
    if not (trust := float(np.interp(explained, _EXPLAINED, (0, 1)))) or careless:
        return trust
    low, high = propagate(counts.summing_to(len(counts.first)), logits(held_out)).rates
    return trust * float(np.interp((high - low) / (1 - 2 * cross.task.flip), _CAREFUL, (1, 0)))


_LEAST_SPREAD = 1e-3
_MOST_REFITTED = 40_000
_MOSTLY = 0.5
_LEAST_DISCOUNT = 0.2
"""Prices stay above the solver's error, so that a candidate with no weight is still dropped."""
_EVENNESS, _MOST_EVENNESS = 15.0, 20.0
"""The pull of the blend's weights towards equal ones, in slacks, and its limit in nats. The limit
lets a few thousand answers outweigh it."""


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
    shared_mistakes: float = 0.0
    """The weight that the mixture has for the belief that the judges err alike."""
    rates: Rates = Rates()  # noqa: RUF009 (a named tuple is immutable)
    with_less: Callable[[], dict[float, Floats]] = dict
    """Returns smaller fractions of the answers, if any, and what `held_out` would be with each."""
    gaussian: Floats | None = None
    """If the mixture is a part: its held-out log-odds, as sure as it is itself."""
    sharpened: float = 1.0
    """The factor by which a later stage has multiplied `score` and `held_out`."""
    left_out: Bools | np.bool_ = np.False_
    """The items that a fold really held out. A hub may be none."""

    @property
    def follows_clusters(self) -> bool:
        """Whether the belief in shared mistakes outweighs the answers' own blend."""
        return self.shared_mistakes > _MOSTLY


class _Weights(NamedTuple):
    factors: dict[str, float]
    loss: float
    rates: Rates
    evenness: float
    shared_mistakes: float = 0.0


def fit_blend(
    learners: Sequence[Learner],
    designs: Designs,
    cross: CrossFit,
    search: Search,
    progress: Progress,
    careless: bool = False,
) -> Blend:
    """Fit the score on the compared rows. `progress` goes from 0 to 0.85.

    `careless` says that the judges are known to err often, though weighing them has hidden that.
    """
    found: Earlier = {}
    start = 0.0
    for k, learner in enumerate(learners):
        span = (0.85 - start) / (len(learners) - k)

        def report(done: float, k: int = k, start: float = start, span: float = span) -> None:
            progress(learners[k].title, start + span * done)

        if learners[0].price < np.inf and _answers_are_spent(found):
            found = {name: each for name, each in found.items() if not each.coefficients}
            break
        if candidate := learner.fit(designs, cross, found, replace(search, report=report)):
            found[learner.name] = candidate
            start += span
    progress("Blending", 0.85)
    prices = {each.name: each.price for each in learners if each.name in found}
    # If all that applies is there to start others, the last of it has to do.
    prices = {k: v for k, v in prices.items() if v < np.inf} or dict([prices.popitem()])
    weights = _weigh(cross, found, prices)
    if "mixture" in prices and designs.embedding is not None:
        weights = _leaning_to_mixture(cross, found, weights, careless)
    return _blend(cross, found, weights)


def _leaning_to_mixture(
    cross: CrossFit, found: Earlier, weights: _Weights, careless: bool
) -> _Weights:
    mixture, factors = found["mixture"], weights.factors
    held_out = reduce(add, (k * cross.held_out(found[x].fold_scores) for x, k in factors.items()))
    if not (trust := trust_in_clusters(mixture, cross, weights.loss, held_out, careless)):
        return weights
    factors = {name: (1 - trust) * k for name, k in factors.items() if trust < 1}
    factors["mixture"] = factors.get("mixture", 0) + trust * mixture.calibration.factors[0]
    rates = mixture.calibration.rates if trust > _MOSTLY else weights.rates
    return weights._replace(factors=factors, rates=rates, shared_mistakes=trust)


def _answers_are_spent(found: Earlier) -> bool:
    """Whether two models have leant on the clusters, and the answers took neither any further."""
    pupils = [each for each in found.values() if each.teaches and each.coefficients]
    return len(pupils) > 1 and all(each is not guide_of(found) for each in pupils)


def _weigh(cross: CrossFit, found: Earlier, prices: dict[str, float]) -> _Weights:
    """Weight the candidates by held-out answers, and drop those that don't pay their price.

    Few answers can't tell similar candidates apart. So the weights lean towards equal ones, and
    prices fall, until only a candidate with next to no weight is dropped.
    """
    # Among K classes, only about 2 random pairs in K say anything.
    evenness = min(_EVENNESS * cross.slack, _MOST_EVENNESS) * min(2 / cross.task.n_outputs, 1)
    discount = max(1 / (1 + evenness), _LEAST_DISCOUNT)
    calibrate = partial(cross.task.calibrate, cross.counts, evenness=evenness)
    cheapest_first = sorted(prices, key=prices.__getitem__)
    held_out = {name: cross.held_out(found[name].fold_scores) for name in cheapest_first}
    calibration = calibrate(list(held_out.values()))
    for name in reversed(cheapest_first):
        if others := {other: scores for other, scores in held_out.items() if other != name}:
            without = calibrate(list(others.values()))
            unused = not calibration.factors[list(held_out).index(name)]
            if unused or without.loss <= calibration.loss + prices[name] * discount:
                held_out, calibration = others, without
    spreads = np.array([scores.std(axis=0).mean() for scores in held_out.values()])
    loss = calibration.loss - evenness * concentration(calibration.factors * spreads)[0]
    factors = dict(zip(held_out, calibration.factors.tolist(), strict=True))
    return _Weights(factors, loss, calibration.rates, evenness)


def _blend(cross: CrossFit, found: Earlier, chosen: _Weights) -> Blend:
    parts = [found[name] for name in chosen.factors]
    held_out = [cross.held_out(each.fold_scores) for each in parts]
    spreads = np.array(
        [[scores.std(axis=0).mean() for scores in each.fold_scores] for each in parts]
    )
    of_folds = spreads[:, : max(len(cross.seen) - 1, 1)].mean(axis=1) + 1e-9
    of_last = spreads[:, -1] + 1e-9
    # A score that shows no skill becomes tiny but not zero, so that it still orders the items.
    factors = np.maximum(list(chosen.factors.values()), _LEAST_SPREAD / np.maximum(of_folds, 1))
    # The factors suit the fold models, so the final model is brought to their spread.
    scores = [
        each.score * factor
        for each, factor in zip(parts, factors * of_folds / of_last, strict=True)
    ]
    weights = factors * of_folds / (factors @ of_folds)
    gaussian = (each.odds * own for each, own in zip(parts, held_out, strict=True) if each.odds)
    return Blend(
        score=reduce(add, scores),
        held_out=np.tensordot(factors, np.stack(held_out), 1),
        blend_weights=dict(zip(chosen.factors, weights.tolist(), strict=True)),
        rounds=sum(each.rounds for each in parts),
        converged=all(each.converged for each in parts),
        loss=chosen.loss,
        shared_mistakes=chosen.shared_mistakes,
        rates=chosen.rates,
        left_out=cross.left_out,
        with_less=_with_less(cross, parts, chosen.evenness),
        gaussian=next(gaussian, None),
    )


def _with_less(
    cross: CrossFit, parts: list[Candidate], evenness: float
) -> Callable[[], dict[float, Floats]]:
    """Only a fit's last blend needs this, so it waits, unless that would hold much memory."""
    n_pairs = len(cross.training[-1].first)

    def held_out(fraction: float) -> Floats:
        less = cross.with_less(fraction)
        scores = [less.held_out(each.refitted(less).fold_scores) for each in parts]
        factors = cross.task.calibrate(cross.counts, scores, evenness=evenness).factors
        return np.tensordot(factors, np.stack(scores), 1)

    def run() -> dict[float, Floats]:
        fractions = smaller_fractions(n_pairs, _MOST_REFITTED) if len(cross.seen) > 1 else []
        return {fraction: held_out(fraction) for fraction in fractions}

    return run if n_pairs <= MAX_VALIDATION_PAIRS else run().copy
