"""The stages of a default fit to similarities."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pairlearn._classes.belief_propagation import ClassPosterior, propagate, without_features
from pairlearn._classes.calibration import Classified, check_and_correct
from pairlearn._classes.class_count import choose_count, count_with_features, warn_if_at_limit
from pairlearn._classes.error import calibrated, stated
from pairlearn._classes.naming import Classes, match_names
from pairlearn._classes.similarity_task import reordering
from pairlearn._data.answers.labels import KnownLabels
from pairlearn._data.tables.table import Table
from pairlearn._judges.dawid_skene import WeightedAnswers
from pairlearn._score.assessment import Estimate, warn_if_likeness_is_reversed
from pairlearn._score.bases import Score
from pairlearn._score.blend import Blend
from pairlearn._score.cross_fit import Task
from pairlearn._score.fit_data import FitData
from pairlearn._score.learners import blend_for
from pairlearn._score.learning import Learned
from pairlearn._score.losses import logits, probabilities, scores_of
from pairlearn._score.options import Options
from pairlearn._score.skill import gains_plainly
from pairlearn._utils.types import Floats
from pairlearn._utils.warnings import warn

_STALLED = 0.1
"""No class has chances that differ by this much between the items."""


@dataclass(frozen=True)
class ClassFit(Learned[ClassPosterior]):
    """A finished fit to similarities. The classes are in the order of their names."""

    score: Score
    classes: Classes
    summary: dict[str, Any]
    estimates: Table
    confusion: Floats | None
    """If labels have checked the classes, as `Diagnostics` has it."""


def count_classes(data: FitData, least: int, flip: float, options: Options) -> int:
    if data.encoder.features:
        counts = data.counts.to_effective_size(flip)
        found = count_with_features(data.designs, counts, data.seed, flip, least, options.progress)
    else:
        counts = data.counts.summing_to(len(data.counts.first))

        def loss(count: int) -> float:
            return without_features(counts, count, data.rng()).loss

        found = choose_count(counts, loss, least, options.progress)
    warn_if_at_limit(found)
    return found


def infer(
    data: FitData, task: Task, answers: WeightedAnswers, blend: Blend, fitted: bool
) -> ClassPosterior:
    unit, scores = answers.counts.summing_to(answers.trusted.sum()), blend.held_out
    by_answers = partial(without_features, unit, max(task.n_outputs, 2), data.rng())
    if not data.encoder.features:
        return by_answers()
    if not fitted:
        scores = scores * task.calibrate(answers.effective, [scores]).factors[0]
    # Where judges share their mistakes, an item's many answers are few facts.
    posterior = propagate(answers.effective if blend.follows_clusters else unit, logits(scores))
    # Scores that tell no items apart leave the classes interchangeable, so no message ever moves.
    if np.ptp(posterior.classes, axis=0).max() < _STALLED and not blend.follows_clusters:
        alone = by_answers()
        return alone if gains_plainly(alone.loss, posterior.loss) else posterior
    return posterior


def finish(learned: Learned[ClassPosterior], options: Options) -> ClassFit:
    if known := learned.data.known:
        learned = _with_implied(learned, known, options)
    learned, error = calibrated(learned) if learned.data.encoder.features else (learned, None)
    found = Classified(learned.blend.score, learned.posterior.classes)
    if known:
        found = check_and_correct(learned, known, options)
    options.progress("Scoring the population", 0.92)
    return _link(learned, found, error, options)


def _with_implied(
    learned: Learned[ClassPosterior], known: KnownLabels, options: Options
) -> Learned[ClassPosterior]:
    """Fit again, with the answers that the labels imply."""
    data, task, answers = learned.data, learned.task, learned.answers
    if data.encoder.features:
        p = learned.posterior.classes[data.labelled]
        # Warns where the labels and the answers alone disagree.
        match_names(p, known.labels, np.arange(p.shape[1]), False)
        implied = known.implied(data.rows, False, data.rng())
        careless = learned.blend.follows_clusters
        blend = blend_for(data, task, options, answers.counts, implied, careless)
        learned = replace(learned, blend=blend, posterior=infer(data, task, answers, blend, True))
    warn_if_likeness_is_reversed(data.counts, data.labelled, known.labels)
    return learned


def _link(
    learned: Learned[ClassPosterior], found: Classified, error: Estimate | None, options: Options
) -> ClassFit:
    """Score all rows to size the classes, and name those by the labels or by their sizes."""
    data, score, classes = learned.data, found.score, found.classes.copy()
    if not data.encoder.features:
        score = Score(scores_of(np.log(classes.sum(axis=0, keepdims=True) + 0.5))[0], {})
    own = probabilities(scores := score(data.features))
    everyone = data.all_scores(score, scores)
    if not data.encoder.features:
        own[data.rows] = classes
    if data.weights is not None:
        p = probabilities(data.every_score(score, scores) if everyone is None else everyone)
        p[data.sample.rows] = own
        sizes = _sizes_of(p, data.weights)
    elif everyone is None:
        sizes = _sizes_of(own) + data.survey(score, _sizes)
    else:
        sizes = _sizes(everyone) + _sizes_of(own) - _sizes(scores)
    # A rare class is seldom a row's likeliest, so the predictions would understate its share.
    predicted, shares = sizes / sizes.sum(axis=1, keepdims=True)
    names = rank = np.argsort(np.argsort(-shares, kind="stable"))
    if not predicted.all():
        warn(
            "empty_class",
            f"No row falls in {(predicted == 0).sum()} of the {len(shares)} classes. Ask for fewer "
            "classes, or add answers or features.",
        )
    if known := data.known:
        names = match_names((own[known.rows] + classes[data.labelled]) / 2, known.labels, rank)
        classes[data.labelled] = names == known.labels[:, None]
    elif options.names is not None:
        _warn_if_even(predicted[0], shares[0], np.count_nonzero(data.counts.degrees))
        names = options.names[rank]

    def likeliest(p: Floats) -> dict[str, Any]:
        return {"estimate": names[p.argmax(axis=1)], "probability": p.max(axis=1)}

    others = None if everyone is None else likeliest(probabilities(everyone))
    figures = (
        stated(learned, error, own) if found.error is None else {"estimated_error": found.error}
    )
    summary = figures | {"checked": found.error is not None}
    order = np.argsort(names)
    return ClassFit(
        **vars(learned),
        score=score @ reordering(order),
        classes=Classes(rank, shares).renamed(names, names is not rank),
        summary=summary,
        estimates=data.estimates(likeliest(classes), others),
        confusion=None if found.confusion is None else found.confusion[np.ix_(order, order)],
    )


def _sizes(scores: Floats) -> Floats:
    return _sizes_of(probabilities(scores))


def _sizes_of(p: Floats, weights: Floats | None = None) -> Floats:
    """Return how many of the rows are predicted to be in each class, and their total probability.

    That is in whole numbers, so that the sum does not depend on how a table is cut into blocks.
    """
    totals = np.rint(p * (2**24 if weights is None else 2**24 * weights[:, None])).sum(axis=0)
    return np.stack([np.bincount(p.argmax(axis=1), weights, p.shape[1]), totals])


def _warn_if_even(share: float, mean_probability: float, n_compared: int | np.intp) -> None:
    """Warn unless two estimates of one class's size lie clearly on the same side of a half."""
    margin = max(0.02, 1 / np.sqrt(n_compared))  # Two standard errors of a share near a half.
    estimates = (share, mean_probability)
    if min(estimates) < 0.5 + margin and max(estimates) > 0.5 - margin:
        warn(
            "even_classes",
            f"The two classes are too even ({max(share, 1 - share):.0%} in the larger) to tell "
            "which is the majority, so their names may be swapped. Name them from a few labelled "
            "rows instead.",
        )
