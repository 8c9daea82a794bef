"""Choosing the number of boosting rounds on held-out answers."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from pairlearn._inference.crossfit.cross_fit import Candidate, CrossFit
from pairlearn._scorers.score import Score
from pairlearn._scorers.trees import Bins, Grower

_MOST_ROUNDS = 1_000
_MOST_TREES = 2_500
"""A round has one tree an output, so many classes get fewer rounds, but at least 100."""
_IMITATION_ROUNDS = 20
_PATIENCE = 3
"""Checks in a row without a real gain, after which boosting stops."""
_HURRIED_PACE = 2
_REAL_GAIN, _REAL_SHARE = 0.5, 0.0005
"""A real gain is this many nats, plus this share of the loss."""


def search_rounds(
    bins: Bins,
    cross: CrossFit,
    linear: Candidate,
    guide: Candidate | None,
    report: Callable[[float], None],
    hurry: int = 0,
) -> Candidate:
    """Boost all fold models in step, from their linear scores, until held-out answers stop gaining.

    Where the loss has poor local minima and `guide` found a better one than the linear model did,
    the first rounds imitate it. `hurry` is the number of rounds that more answers called for. With
    it, steps are longer, and the first check with no gain is the last.
    """
    pace, patience = (_HURRIED_PACE, 1) if hurry else (1, _PATIENCE)
    growers = [Grower(bins, start, pace) for start in linear.fold_scores]
    known, imitated = linear.calibration, None
    if guide and guide.calibration.loss < known.loss:
        known = guide.calibration
        imitations = list(map(cross.task.imitation, guide.fold_scores, cross.seen))
        if all(imitations):
            imitate = partial(Grower.grow, n_rounds=_IMITATION_ROUNDS // pace)
            cross.run(imitate, growers, imitations)
            imitated = guide
    losses = cross.losses(known)
    history: list[float] = []
    done, most = 0, min(max(_MOST_TREES // linear.fold_scores[0].shape[1], 100), _MOST_ROUNDS)
    most = max(hurry // pace, 2) if hurry else most
    while done < most:
        report((done / most) ** 0.5)
        # Gains slow down, so checks can thin out.
        step = min(max(10 // pace, done // (2 if hurry else 8)), most - done)
        cross.run(partial(Grower.grow, n_rounds=step), growers, losses)
        done += step
        fold_scores = [grower.scores for grower in growers]
        known = cross.calibrate(fold_scores, known)
        if known.loss < min(history, default=np.inf):
            best = known, fold_scores, growers[-1].rounds
        history.append(known.loss)
        if min(history[:-patience], default=np.inf) < min(history) * (1 + _REAL_SHARE) + _REAL_GAIN:
            break
    calibration, fold_scores, rounds = best
    if hurry:
        return replace(linear, kind="trees", fold_scores=fold_scores, calibration=calibration)
    trees = growers[-1].trees(rounds)
    score = linear.score + Score(np.zeros(trees.width), {trees: np.eye(trees.width)})

    def again(less: CrossFit) -> Candidate:
        earlier = linear.refitted(less), imitated and imitated.refitted(less)
        return search_rounds(bins, less, *earlier, lambda _: None, max(rounds, 1))

    return Candidate("trees", fold_scores, calibration, score, linear.converged, again, rounds)
