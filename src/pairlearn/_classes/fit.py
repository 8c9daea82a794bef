"""The default fit to similarities.

An item has the class k with the probability Pₖ = softmax(score(x))ₖ, and a judge says "same" with
the probability b for two items of one class, and a for two others. The steps are:

1. Score: blend the learners of `SimilarityTask`, which `learn` does.
2. Infer: add each item's own answers to its held-out score, by belief propagation.
3. With labels, blend once more, with the answers that they imply.
4. Temper: scale the score so that its probabilities are right, which gives its error.
5. Calibrate: let the labels check and correct the classes.
6. Size the classes over all rows, and name them.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pairlearn._classes.belief_propagation import ClassPosterior, propagate, without_features
from pairlearn._classes.calibration import calibrate, warn_if_likeness_is_reversed
from pairlearn._classes.error import stated_error, tempered
from pairlearn._classes.naming import Classes, match_names
from pairlearn._classes.similarity_task import reordering
from pairlearn._data.answers.labels import KnownLabels
from pairlearn._data.tables.table import Table
from pairlearn._judges.dawid_skene import WeightedAnswers
from pairlearn._score.bases import Score
from pairlearn._score.blend import Blend, blend_for
from pairlearn._score.cross_fit import Task
from pairlearn._score.fit_data import FitData, Options
from pairlearn._score.learning import Learned
from pairlearn._score.losses import logits, probabilities, scores_of
from pairlearn._score.skill import gains_plainly
from pairlearn._utils.arrays import Floats, Ints, Names
from pairlearn._utils.significance import CLEAR
from pairlearn._utils.warnings import warn


@dataclass(frozen=True)
class ClassFit(Learned[ClassPosterior]):
    """A finished fit to similarities. The classes are in the order of their names."""

    score: Score
    classes: Classes
    summary: dict[str, Any]
    estimates: Table
    confusion: Floats | None
    """If labels have checked the classes, as `Diagnostics` has it."""


def infer(
    data: FitData,
    task: Task,
    answers: WeightedAnswers,
    blend: Blend,
    fitted: bool,
    least_contrast: float = 0.1,
) -> ClassPosterior:
    """Return the compared items' classes. `fitted` says that the blend saw these very answers.

    Scores that tell no items apart leave the classes interchangeable, so no message ever moves. So
    where no class's chances differ by `least_contrast`, the answers get a start of their own.
    """
    counts, scores = answers.counts.summing_to(answers.trusted.sum()), blend.held_out
    n_classes = max(task.n_outputs, 2)
    if blend.is_constant:
        return without_features(counts, n_classes, data.rng())
    if not fitted:
        scores = scores * task.calibrate(answers.effective, [scores]).factors[0]
    if blend.follows_clusters:  # Where judges share their mistakes, many answers are few facts.
        return propagate(answers.effective, logits(scores))
    posterior = propagate(counts, logits(scores))
    if np.ptp(posterior.classes, axis=0).max() >= least_contrast:
        return posterior
    alone = without_features(counts, n_classes, data.rng())
    return alone if gains_plainly(alone.loss, posterior.loss) else posterior


def finish(learned: Learned[ClassPosterior], options: Options) -> ClassFit:
    """Take the steps from 3 on."""
    data = learned.data
    if data.known:
        learned = _with_implied(learned, data.known, options)
    learned, held_out_error = tempered(learned)
    calibrated = calibrate(learned, options)

    options.progress("Scoring the population", 0.92)
    population = _Population.of(data, calibrated.score, calibrated.classes)
    names, of_items = _names(data, population, calibrated.classes, options)
    named = data.known is not None or options.names is not None
    order = np.argsort(names)

    def likeliest(p: Floats) -> dict[str, Any]:
        return {"estimate": names[p.argmax(axis=1)], "probability": p.max(axis=1)}

    summary: dict[str, Any] = {"estimated_error": calibrated.error}
    if calibrated.error is None:
        summary = stated_error(learned, held_out_error, population.of_sample[data.rows])
    of_all = None if population.of_all is None else likeliest(population.of_all)
    confusion = calibrated.confusion
    return ClassFit(
        **vars(learned),
        score=population.score @ reordering(order),
        classes=Classes(population.ranks, population.shares).renamed(names, named),
        summary=summary | {"checked": calibrated.error is not None},
        estimates=data.estimates(likeliest(of_items), of_all),
        confusion=None if confusion is None else confusion[np.ix_(order, order)],
    )


def _with_implied(
    learned: Learned[ClassPosterior], known: KnownLabels, options: Options
) -> Learned[ClassPosterior]:
    """Blend again with the answers that the labels imply, and warn if those contradict the rest."""
    data, task, answers = learned.data, learned.task, learned.answers
    if not learned.blend.is_constant:
        by_answers = learned.posterior.classes[data.labelled]
        match_names(by_answers, known.labels, np.arange(by_answers.shape[1]), False)
        implied = known.implied(data.rows, False, data.rng())
        blend = blend_for(data, task, options, answers.counts, implied)
        learned = replace(learned, blend=blend, posterior=infer(data, task, answers, blend, True))
    warn_if_likeness_is_reversed(data, known)
    return learned


@dataclass(frozen=True)
class _Population:
    """The classes of all rows, by the final score."""

    score: Score
    of_sample: Floats
    of_all: Floats | None
    """The rows' probabilities. Those of all rows are kept only for a table in memory."""
    predicted: Floats
    """The share of the rows that each class is the likeliest for."""
    shares: Floats
    """Each class's mean probability. A rare class is seldom the likeliest, so this is its size."""

    @classmethod
    def of(cls, data: FitData, score: Score, of_items: Floats) -> "_Population":
        """A constant score becomes the classes' shares, and leaves the compared items their own."""
        if is_constant := not score.terms:
            score = Score(scores_of(np.log(of_items.sum(axis=0, keepdims=True) + 0.5))[0], {})
        scores = score(data.features)
        of_sample, of_all = probabilities(scores), None
        if is_constant:
            of_sample[data.rows] = of_items
        if data.in_memory or data.weights is not None:
            of_all = probabilities(data.every_score(score, scores))
            of_all[data.sample.rows] = of_sample
            sizes = _sizes(of_all, data.weights)
        else:
            sizes = _sizes(of_sample) + data.survey(score, _sizes_by_scores)
        predicted, shares = sizes / sizes.sum(axis=1, keepdims=True)
        if not predicted.all():
            warn(
                "empty_class",
                f"No row falls in {(predicted == 0).sum()} of the {len(shares)} classes. Ask for "
                "fewer classes, or add answers or features.",
            )
        return cls(score, of_sample, of_all if data.in_memory else None, predicted, shares)

    @property
    def ranks(self) -> Ints:
        """Each class's place by its size, from 0 for the largest."""
        return np.argsort(np.argsort(-self.shares, kind="stable"))


def _sizes(p: Floats, weights: Floats | None = None) -> Floats:
    """Return how many of the rows are predicted to be in each class, and their total probability.

    That is in whole numbers, so that the sum does not depend on how a table is cut into blocks.
    """
    totals = np.rint(p * (2**24 if weights is None else 2**24 * weights[:, None])).sum(axis=0)
    return np.stack([np.bincount(p.argmax(axis=1), weights, p.shape[1]), totals])


def _sizes_by_scores(scores: Floats) -> Floats:
    return _sizes(probabilities(scores))


def _names(
    data: FitData, population: _Population, of_items: Floats, options: Options
) -> tuple[Names, Floats]:
    """Name the classes by labels or sizes. Return `of_items` too, with labelled ones certain."""
    if known := data.known:
        p = (population.of_sample[known.rows] + of_items[data.labelled]) / 2
        names, of_items = match_names(p, known.labels, population.ranks), of_items.copy()
        of_items[data.labelled] = names == known.labels[:, None]
        return names, of_items
    if options.names is None:
        return population.ranks, of_items
    _warn_if_even(population, int(np.count_nonzero(data.counts.degrees)))
    return options.names[population.ranks], of_items


def _warn_if_even(population: _Population, n_compared: int, least_margin: float = 0.02) -> None:
    """Warn unless both estimates of one class's size lie clearly on the same side of a half.

    However many items were compared, the model's own mistakes leave `least_margin`.
    """
    margin = max(least_margin, CLEAR.z * 0.5 / np.sqrt(n_compared))
    share = population.predicted[0]
    estimates = share, population.shares[0]
    if min(estimates) < 0.5 + margin and max(estimates) > 0.5 - margin:
        warn(
            "even_classes",
            f"The two classes are too even ({max(share, 1 - share):.0%} in the larger) to tell "
            "which is the majority, so their names may be swapped. Name them from a few labelled "
            "rows instead.",
        )
