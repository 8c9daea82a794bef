"""Choosing the number of boosting rounds on held-out answers."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from pairlearn._inference.crossfit.cross_fit import Candidate, CrossFit
from pairlearn._inference.learners.base import Earlier, Search, has_stalled
from pairlearn._losses.base import Adjusted, Loss
from pairlearn._scorers.design import Design
from pairlearn._scorers.designs import Designs
from pairlearn._scorers.linear import fit_linear
from pairlearn._scorers.score import Score
from pairlearn._scorers.trees import Grower
from pairlearn._utils.types import Floats

_MOST_ROUNDS, _LEAST_CAP = 300, 40
_MOST_TREES = 1_000
"""A round has one tree an output, so many classes get fewer rounds."""
_IMITATION_ROUNDS, _FIRST_ROUNDS = 8, 5
_GROWTH, _PATIENCE = 0.2, 3
"""Each check comes after this share more rounds. So many with no real gain end the boosting."""
_HURRIED_GROWTH, _HURRIED_PACE = 0.7, 1.5
_PACE_BY_ANSWERS = (4_000, 8_000), (0.6, 1.0)
"""On few answers rounds are cheap, so there are more of them, with shorter steps."""
_REAL_GAIN = 0.0005
_LINEAR_STEPS, _ANSWERS_A_COEFFICIENT, _FEWEST_ANSWERS = 3, 100, 5_000
"""The linear part is refitted beside the trees only on so many answers that it can't overfit."""


def search_trees(
    designs: Designs, cross: CrossFit, earlier: Earlier, search: Search
) -> Candidate | None:
    if not designs.bins.can_split:
        return None
    linear, guide = earlier["linear"], earlier.get("smooth")
    return search_rounds(designs, cross, linear, guide, search.report)


def search_rounds(
    designs: Designs,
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
    n_answers = cross.training[-1].weight.sum() * (1 - 2 * cross.task.flip) ** 2
    pace = float(np.interp(n_answers, *_PACE_BY_ANSWERS)) * (_HURRIED_PACE if hurry else 1)
    growth, patience = (_HURRIED_GROWTH, 1) if hurry else (_GROWTH, _PATIENCE)
    growers = [Grower(designs.bins, start, n_answers, pace) for start in linear.fold_scores]
    known, imitated = linear.calibration, None
    if guide and guide.calibration.loss < known.loss:
        known = guide.calibration
        imitations = list(map(cross.task.imitation, guide.fold_scores, cross.seen))
        if all(imitations):
            imitate = partial(Grower.grow, n_rounds=int(_IMITATION_ROUNDS / pace))
            cross.run(imitate, growers, imitations)
            imitated = guide
    losses, coefficients = cross.losses(known), linear.coefficients
    refit = partial(_refit_linear, designs.linear, linear.penalty)
    enough = max(_FEWEST_ANSWERS, _ANSWERS_A_COEFFICIENT * coefficients[0].size)
    history: list[float] = []
    cap = min(max(_MOST_TREES // cross.task.n_outputs, _LEAST_CAP), _MOST_ROUNDS)
    done, most = 0, max(hurry // 3, _FIRST_ROUNDS) if hurry else round(cap / pace)
    while done < most:
        report((done / most) ** 0.5)
        # Gains slow down, so checks can thin out.
        step = min(max(_FIRST_ROUNDS, int(done * growth)), most - done)
        cross.run(partial(Grower.grow, n_rounds=step), growers, losses)
        done += step
        if n_answers >= enough:
            coefficients = cross.run(refit, growers, losses, coefficients)
        fold_scores = [grower.scores for grower in growers]
        known = cross.calibrate(fold_scores, known)
        if known.loss < min(history, default=np.inf):
            best = known, fold_scores, growers[-1].rounds, coefficients[-1]
        history.append(known.loss)
        if has_stalled(history, patience, _REAL_GAIN):
            break
    calibration, fold_scores, rounds, final = best
    if hurry:
        return replace(linear, fold_scores=fold_scores, calibration=calibration)
    trees = growers[-1].trees(rounds)
    boosted = Score(np.zeros(trees.width), {trees: np.eye(trees.width)})
    score = designs.linear.as_score(final) + boosted

    def again(less: CrossFit) -> Candidate:
        earlier = linear.refitted(less), imitated and imitated.refitted(less)
        return search_rounds(designs, less, *earlier, lambda _: None, max(rounds, 1))

    return Candidate(fold_scores, calibration, score, linear.converged, again, rounds)


def _refit_linear(
    design: Design, penalty: float, grower: Grower, loss: Loss, start: Floats
) -> Floats:
    """Refit the linear part beside the trees, and move the grower to it. Return its coefficients.

    The trees' gains sharpen the whole score. Where its linear part is strong, they would otherwise
    spend most rounds on building that up in steps.
    """
    fit = fit_linear(design, Adjusted(loss, rest=grower.grown), penalty, start, _LINEAR_STEPS)
    grower.start = design.scores(fit.coefficients)
    return fit.coefficients
