"""The blend: each kind of model is cross-fitted, and held-out answers weigh them (Wolpert, 1992).

    score(x) = Σ factorₘ·scoreₘ(x),  with no factor negative

`blend_for` is the way in. The task supplies the learners.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add

import numpy as np

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._score.bases import Score
from pairlearn._score.cross_fit import (
    MAX_VALIDATION_PAIRS,
    Candidate,
    CrossFit,
    Learner,
    Search,
    Task,
    concentration,
    smaller_fractions,
)
from pairlearn._score.fit_data import FitData, Options
from pairlearn._score.same_class import Rates
from pairlearn._utils.arrays import Bools, Floats
from pairlearn._utils.progress import Progress
from pairlearn._utils.warnings import warn

_END_OF_BAR = 0.85
"""The part of a fit's progress bar that the learners fill."""


@dataclass(frozen=True)
class Blend:
    """A fitted score, and what its cross-fit showed."""

    score: Score
    held_out: Floats
    """For each compared item, the score from models that saw none of its answers."""
    blend_weights: dict[str, float]
    """Each kind of model in the blend, and its share of the score's spread."""
    rounds: int = 0
    converged: bool = True
    loss: float = np.nan
    """Of the held-out answers."""
    rates: Rates = Rates()  # noqa: RUF009 (a named tuple is immutable)
    left_out: Bools | np.bool_ = np.False_
    """The items that a fold really held out. A hub may be none."""
    with_less: Callable[[], dict[float, Floats]] = dict
    """Returns smaller fractions of the answers, if any, and what `held_out` would be with each."""
    shared_mistakes: float = 0.0
    clusters_error: float = 1.0
    """These two are as `Weights` has them."""
    temperature: float = 1.0
    """What a later stage has divided `score` and `held_out` by."""

    @classmethod
    def constant(cls, n_items: int, n_outputs: int) -> "Blend":
        """Return the blend of no learner, which is all that a table with no features allows."""
        return cls(Score(np.zeros(n_outputs), {}), np.zeros((n_items, n_outputs)), {})

    @property
    def is_constant(self) -> bool:
        return not self.blend_weights

    @property
    def follows_clusters(self) -> bool:
        """Whether the belief in shared mistakes outweighs the answers' own blend."""
        return self.shared_mistakes > 0.5


@dataclass(frozen=True)
class Weights:
    """The candidates that stay in the blend, with their factors."""

    factors: dict[str, float]
    loss: float
    rates: Rates
    evenness: float
    """The pull towards equal weights that the factors were fitted with."""
    shared_mistakes: float = 0.0
    """The weight that the rows' own clusters have for the belief that the judges err alike."""
    clusters_error: float = 1.0
    """With that belief: the error that those clusters foretell of themselves."""


def blend_for(
    data: FitData,
    task: Task,
    options: Options,
    answers: PairCounts,
    implied: PairCounts | None = None,
    weight: float = 1.0,
) -> Blend:
    """Fit the score to the answers, at this `weight` beside those that labels have `implied`."""
    if not data.columns.width:
        return Blend.constant(len(data.rows), task.n_outputs)
    if data.weighs_pairs and (row_weights := data.weights_of(data.rows)) is not None:
        pair_weights = row_weights[answers.first] * row_weights[answers.second] + 1e-6
        answers = answers.reweighted(answers.yes * pair_weights, answers.no * pair_weights)
    counts = answers.to_effective_size(task.flip)
    if implied is not None:
        counts = counts.scaled(weight) + implied.as_if_flipped(task.flip)

    learners, n_folds = task.learners(options.model), options.n_folds
    if options.model == "scores":  # Another model's scores owe nothing to these answers.
        n_folds = 0
    elif n_folds is None:
        n_folds = learners[-1].n_folds(counts, data.columns.width)
    n_rows = data.sample.source.n_rows
    cross = CrossFit(task, counts, data.rng(), n_folds, n_rows, data.prompt_codes)
    search = Search(data.designs, cross, {}, options.penalty, options.network)
    search = fit_in_turn(learners, search, options.progress)

    options.progress("Blending", _END_OF_BAR)
    fitted = [learner for learner in learners if learner.name in search.earlier]
    # If all that applies is there to start others, the last of it has to do.
    rivals = [learner for learner in fitted if learner.min_gain < np.inf] or fitted[-1:]
    min_gains = {learner.name: learner.min_gain for learner in rivals}
    weights = task.weigh(search, min_gains, data.counts)
    if options.model == "trees" and "trees" not in weights.factors:
        warn(
            "no_split", "Too few compared items differ for trees to split, so the model is linear."
        )
    return _combine(search, weights)


def fit_in_turn(learners: Sequence[Learner], search: Search, progress: Progress) -> Search:
    """Give each learner what the earlier ones found, and return the search with all candidates."""
    start = 0.0
    for k, learner in enumerate(learners):
        span = (_END_OF_BAR - start) / (len(learners) - k)
        report = partial(_report, progress, learner.title, start, span)
        if candidate := learner.fit(replace(search, report=report)):
            search = replace(search, earlier=search.earlier | {learner.name: candidate})
            start += span
    return search


def _report(progress: Progress, title: str, start: float, span: float, done: float) -> None:
    progress(title, start + span * done)


@dataclass(frozen=True)
class Stacking:
    """Weighs the candidates by held-out answers, and drops those that gain too little.

    Few answers can't tell similar candidates apart. So the weights lean towards equal ones, and
    the gains that are asked fall, until only a candidate with next to no weight is dropped.
    """

    pull: float = 15.0
    """Towards equal weights, as a multiple of the averaging temperature."""
    most_pull: float = 20.0
    """In nats. It lets a few thousand answers outweigh the pull."""
    least_discount: float = 0.2
    """The gains that are asked stay above the solver's error."""

    def weigh(self, search: Search, min_gains: dict[str, float]) -> Weights:
        cross = search.cross
        # Among K classes, only about 2 random pairs in K say anything.
        evenness = min(self.pull * cross.averaging_temperature, self.most_pull)
        evenness *= min(2 / cross.task.n_outputs, 1)
        discount = max(1 / (1 + evenness), self.least_discount)
        calibrate = partial(cross.task.calibrate, cross.validation, evenness=evenness)
        names = sorted(min_gains, key=min_gains.__getitem__)
        held_out = {name: cross.held_out(search.earlier[name].fold_scores) for name in names}
        calibration = calibrate(list(held_out.values()))
        for name in reversed(names):
            if rest := {kept: scores for kept, scores in held_out.items() if kept != name}:
                without = calibrate(list(rest.values()))
                unused = not calibration.factors[list(held_out).index(name)]
                if unused or without.loss <= calibration.loss + min_gains[name] * discount:
                    held_out, calibration = rest, without
        spreads = np.array([_spread(scores) for scores in held_out.values()])
        loss = calibration.loss - evenness * concentration(calibration.factors * spreads)[0]
        factors = dict(zip(held_out, calibration.factors.tolist(), strict=True))
        return Weights(factors, loss, calibration.rates, evenness)


def _spread(scores: Floats) -> float:
    return scores.std(axis=0).mean()


def _combine(search: Search, weights: Weights, least_spread: float = 1e-3) -> Blend:
    """Add up the candidates. One with no skill keeps `least_spread`, so it still orders items."""
    cross, parts = search.cross, [search.earlier[name] for name in weights.factors]
    spreads = np.array([list(map(_spread, part.fold_scores)) for part in parts])
    of_folds = spreads[:, : max(cross.n_folds, 1)].mean(axis=1) + 1e-9
    factors = np.maximum(list(weights.factors.values()), least_spread / np.maximum(of_folds, 1))
    # The factors suit the fold models, so the final model is brought to their spread.
    final_factors = factors * of_folds / (spreads[:, -1] + 1e-9)
    scores = [part.score * factor for part, factor in zip(parts, final_factors, strict=True)]
    shares = factors * of_folds / (factors @ of_folds)
    with_less: Callable[[], dict[float, Floats]]
    with_less = partial(_held_out_with_less, cross, parts, weights.evenness)
    # Only a fit's last blend needs the learning curve, so it waits, unless that holds much memory.
    if len(cross.answers.first) > MAX_VALIDATION_PAIRS:
        with_less = with_less().copy
    return Blend(
        score=reduce(add, scores),
        held_out=np.tensordot(factors, [cross.held_out(part.fold_scores) for part in parts], 1),
        blend_weights=dict(zip(weights.factors, shares.tolist(), strict=True)),
        rounds=sum(part.rounds for part in parts),
        converged=all(part.converged for part in parts),
        loss=weights.loss,
        rates=weights.rates,
        left_out=cross.left_out,
        with_less=with_less,
        shared_mistakes=weights.shared_mistakes,
        clusters_error=weights.clusters_error,
    )


def _held_out_with_less(
    cross: CrossFit, parts: list[Candidate], evenness: float, most_pairs: int = 40_000
) -> dict[float, Floats]:
    """Blend again on fractions of the answers. `most_pairs` keeps that quick beside the fit."""

    def held_out(fraction: float) -> Floats:
        less = cross.with_less(fraction)
        scores = [less.held_out(part.refitted(less).fold_scores) for part in parts]
        factors = cross.task.calibrate(cross.validation, scores, evenness=evenness).factors
        return np.tensordot(factors, scores, 1)

    fractions = smaller_fractions(len(cross.answers.first), most_pairs) if cross.n_folds else []
    return {fraction: held_out(fraction) for fraction in fractions}
