"""Choosing the number of boosting rounds on held-out answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pairlearn._score.bases import Score
from pairlearn._score.blend import Earlier, Search, guide_of, has_stalled
from pairlearn._score.cross_fit import Calibration, Candidate, CrossFit
from pairlearn._score.design import Design
from pairlearn._score.designs import Designs
from pairlearn._score.losses import Adjusted, Loss
from pairlearn._score.ridge import fit_linear
from pairlearn._score.trees import Grower, Trees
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
_LEAST_WEIGHT = 0.02
"""A check or a fold model that would count less than this, beside the best, is left out."""
_MOST_VOTERS, _MOST_ROWS_FOR_VOTES = 5, 30_000
"""With more rows to score, the fold models' trees would take longer to apply than to grow."""


@dataclass(frozen=True)
class _Check:
    """The fold models and the final one, at some point of the boosting."""

    calibration: Calibration
    fold_scores: list[Floats]
    rounds: list[int]
    coefficients: Sequence[Floats]


def search_trees(
    designs: Designs, cross: CrossFit, earlier: Earlier, search: Search
) -> Candidate | None:
    if not designs.bins.can_split:
        return None
    linear, guide = earlier["linear"], guide_of(earlier)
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

    The result averages the checks that did about as well as the best, and the models that vote.
    Where the loss has poor local minima and `guide` found a better one than the linear model did,
    the first rounds imitate it. `hurry` is the number of rounds that more answers called for. With
    it, steps are longer, and the first check with no gain is the last.
    """
    n_answers = cross.n_answers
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
    checks: list[_Check] = []
    cap = min(max(_MOST_TREES // cross.task.n_outputs, _LEAST_CAP), _MOST_ROUNDS)
    done, most = 0, max(hurry // 3, _FIRST_ROUNDS) if hurry else round(cap / pace)
    while done < most:
        report((done / most) ** 0.5)
        # Gains slow down, so checks can thin out.
        step = min(max(_FIRST_ROUNDS, int(done * growth)), most - done)
        cross.run(partial(Grower.grow, n_rounds=step), growers, losses)
        done += step
        if n_answers >= enough:
            coefficients = cross.run(refit, growers, losses, coefficients, linear.centres)
        fold_scores = [grower.scores for grower in growers]
        known = cross.calibrate(fold_scores, known)
        history.append(known.loss)
        checks.append(_Check(known, fold_scores, [each.rounds for each in growers], coefficients))
        checks = _close_to_best(cross, checks)
        if has_stalled(history, patience, _REAL_GAIN):
            break
    weights = cross.weigh([check.calibration.loss for check in checks])
    fold_scores = list(np.tensordot(weights, np.array([check.fold_scores for check in checks]), 1))
    calibration = checks[weights.argmax()].calibration
    if hurry:
        return replace(linear, fold_scores=fold_scores, calibration=calibration)
    if checks[1:]:
        calibration = cross.calibrate(fold_scores, calibration)
    votes = _votes(cross)
    fold_scores[-1] = np.tensordot(votes, np.array(fold_scores), 1)
    score = _averaged_score(designs.linear, growers, votes, checks, weights)
    rounds = round(weights @ np.array([check.rounds[-1] for check in checks]))

    def again(less: CrossFit) -> Candidate:
        earlier = linear.refitted(less), imitated and imitated.refitted(less)
        return search_rounds(designs, less, *earlier, lambda _: None, max(rounds, 1))

    return Candidate(fold_scores, calibration, score, linear.converged, again, rounds)


def _averaged_score(
    design: Design, growers: list[Grower], votes: Floats, checks: list[_Check], weights: Floats
) -> Score:
    """Average the models by their `votes`, and each one's checks by their `weights`."""
    ends = np.array([check.rounds for check in checks]).T
    # A round counts in each check that came after it.
    trees = Trees.joined(
        [
            (grower.trees(own[-1]), vote * (np.arange(own[-1])[:, None] < own) @ weights)
            for grower, vote, own in zip(growers, votes, ends, strict=True)
            if vote
        ]
    )
    every = np.array([check.coefficients for check in checks])
    linear = design.as_score(np.tensordot(np.outer(weights, votes), every))
    return linear + Score(np.zeros(trees.width), {trees: np.eye(trees.width)})


def _close_to_best(cross: CrossFit, checks: list[_Check]) -> list[_Check]:
    weights = cross.weigh([check.calibration.loss for check in checks])
    return [checks[k] for k in np.flatnonzero(weights >= _LEAST_WEIGHT * weights.max())]


def _votes(cross: CrossFit) -> Floats:
    """Return each model's part in the prediction.

    One booster's splits are much a matter of luck. The fold models are already grown, and together
    they see every item, so they average that out. Those with few of the answers count for little.
    """
    seen = np.array([counts.weight.sum() for counts in cross.training])
    votes = (seen / seen[-1]) ** 3
    if not cross.slack or cross.n_rows > _MOST_ROWS_FOR_VOTES:
        votes[:-1] = 0
    votes[votes < _LEAST_WEIGHT] = 0
    votes[_MOST_VOTERS:-1] = 0
    return votes / votes.sum()


def _refit_linear(
    design: Design,
    penalty: float,
    grower: Grower,
    loss: Loss,
    start: Floats,
    centre: Floats | float,
) -> Floats:
    """Refit the linear part beside the trees, and move the grower to it. Return its coefficients.

    The trees' gains sharpen the whole score. Where its linear part is strong, they would otherwise
    spend most rounds on building that up in steps.
    """
    beside = Adjusted(loss, rest=grower.grown)
    fit = fit_linear(design, beside, penalty, start, _LINEAR_STEPS, centre=centre)
    grower.start = design.scores(fit.coefficients)
    return fit.coefficients
