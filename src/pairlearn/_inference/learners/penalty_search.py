"""Choosing the ridge penalty on held-out answers."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._inference.crossfit.cross_fit import Candidate, CrossFit
from pairlearn._inference.crossfit.task import Calibration, Task
from pairlearn._inference.learners.base import Earlier, Search
from pairlearn._scorers.design import Design
from pairlearn._scorers.designs import Designs
from pairlearn._scorers.linear import fit_linear
from pairlearn._utils.types import Floats

# The design's variances sum to 1, so a penalty is the reciprocal of the score's prior variance.
_WEAKEST, _FIRST, _STRONGEST = 1e-7, 0.1, 100.0
_STEP, _SLIGHT = 4.0, 0.02
_LEAST_GAIN = 0.25
"""In nats."""


def search_linear(designs: Designs, cross: CrossFit, earlier: Earlier, search: Search) -> Candidate:
    return search_penalty(designs.linear, cross, earlier.get("smooth"), search)


def search_smooth(
    designs: Designs, cross: CrossFit, _: Earlier, search: Search
) -> Candidate | None:
    return search_penalty(designs.smooth, cross, None, search) if designs.smooth else None


def search_guide(designs: Designs, cross: CrossFit, _: Earlier, search: Search) -> Candidate | None:
    """The smooth model, where other models need it to keep from poor minima."""
    return None if cross.task.convex else search_smooth(designs, cross, {}, search)


def search_penalty(
    design: Design, cross: CrossFit, earlier: Candidate | None, search: Search
) -> Candidate:
    """Walk from a middling penalty in the direction that helps, each fit starting from the last.

    The result averages the fits that did about as well as the best. With a given penalty there is
    no walk.
    """
    task, given, report = cross.task, search.penalty, search.report
    n_trials, shrinkage = 0, 1.0

    def attempt(penalty: float, starts: Sequence[Floats], known: Calibration) -> Candidate:
        nonlocal n_trials, shrinkage
        n_trials += 1
        report(1 - 0.75**n_trials)
        fits = cross.run(
            lambda counts, start: fit_linear(design, task.loss(counts, known), penalty, start),
            cross.training,
            starts,
        )
        fitted, scores = _aligned(design, cross, [fit.coefficients for fit in fits], earlier)
        converged, shrinkage = all(fit.converged for fit in fits), fits[-1].shrinkage
        calibration, score = cross.calibrate(scores, known), design.as_score(fitted[-1])
        return Candidate(scores, calibration, score, converged, None, 0, penalty, fitted)

    report(0.0)
    hints = earlier.fold_scores if earlier else [None] * len(cross.training)
    first = _FIRST if given is None else given
    starts = cross.run(
        lambda counts, hint, seed: task.start(design, counts, first, hint, seed),
        cross.training,
        hints,
        cross.rng.integers(2**31, size=len(hints)).tolist(),
    )
    starts, fold_scores = _aligned(design, cross, starts, earlier)
    best = attempt(first, starts, cross.calibrate(fold_scores, None))
    # With answers to spare, no stronger penalty can help, nor a weaker if this shrinks nothing.
    settled = given is not None or (cross.has_plenty(len(design.variances)) and shrinkage < _SLIGHT)
    trials = [best]
    for step in () if settled else (1 / _STEP, _STEP):
        while _WEAKEST <= (penalty := best.penalty * step) <= _STRONGEST:
            trial = attempt(penalty, best.coefficients, best.calibration)
            if cross.slack:
                trials.append(trial)
            # A weaker penalty has to earn its place.
            if trial.calibration.loss >= best.calibration.loss - (_LEAST_GAIN if step < 1 else 0):
                break
            best = trial
        if best.penalty != _FIRST:
            break
    if trials[1:]:
        best = _averaged(design, cross, trials, best)

    @lru_cache(maxsize=1)
    def again(less: CrossFit) -> Candidate:
        fitted = less.run(
            partial(_refit, design, task, best), less.training, best.coefficients[:-1]
        )
        fold_scores = less.run(design.scores, fitted)
        calibration = less.calibrate(fold_scores, best.calibration)
        return replace(best, fold_scores=fold_scores, calibration=calibration, coefficients=fitted)

    return replace(best, again=again)


def _averaged(
    design: Design, cross: CrossFit, trials: list[Candidate], best: Candidate
) -> Candidate:
    weights = cross.weigh([trial.calibration.loss for trial in trials])
    fitted = list(np.tensordot(weights, np.array([trial.coefficients for trial in trials]), 1))
    fold_scores = [design.scores(each) for each in fitted]
    return replace(
        best,
        fold_scores=fold_scores,
        calibration=cross.calibrate(fold_scores, best.calibration),
        score=design.as_score(fitted[-1]),
        penalty=float(np.exp(weights @ np.log([trial.penalty for trial in trials]))),
        coefficients=fitted,
    )


def _refit(
    design: Design, task: Task, trial: Candidate, counts: PairCounts, start: Floats
) -> Floats:
    """Return the coefficients of a fit to other answers, at the trial's penalty."""
    part = design
    if 0 < 2 * len(counts.first) < design.n_rows:
        rows, counts = counts.compact()
        part = design.of_rows(rows)
    loss = task.loss(counts, trial.calibration)
    return fit_linear(part, loss, trial.penalty, start).coefficients


def _aligned(
    design: Design, cross: CrossFit, coefficients: list[Floats], earlier: Candidate | None
) -> tuple[list[Floats], list[Floats]]:
    """Make all fold models number their outputs alike. Return their coefficients and scores."""
    fold_scores = [design.scores(each) for each in coefficients]
    task = cross.task
    reference = fold_scores[-1]
    if earlier:
        reference = reference @ task.alignment(reference, earlier.fold_scores[-1])
    orders = [task.alignment(scores, reference) for scores in fold_scores]
    return (
        [each @ order for each, order in zip(coefficients, orders, strict=True)],
        [each @ order for each, order in zip(fold_scores, orders, strict=True)],
    )
