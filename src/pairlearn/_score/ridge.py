"""Choosing the ridge penalty on held-out answers.

Minimise any loss, plus a ridge penalty, over scores that are linear in a design.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
from scipy.optimize import minimize

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._score.blend import Earlier, Search, guide_of
from pairlearn._score.cross_fit import Calibration, Candidate, CrossFit, Task
from pairlearn._score.design import Design
from pairlearn._score.designs import Designs
from pairlearn._score.losses import Loss
from pairlearn._utils.types import Bools, Floats

MAX_ITERATIONS = 1_000
_INTERCEPT_PENALTY = 0.05
# The solver's variables are in standard errors, so this is far below the noise of the estimate.
_TOLERANCE = 1e-2
_TOLERANCE_OF_LOSS = 1e-5
_MANY_ROWS = 20_000
"""With fewer, passes are cheap, and a short first step is as good."""
_MANY_COEFFICIENTS = 20_000
"""Past this, the solver's memory of earlier steps costs more time than the loss does."""


@dataclass(frozen=True)
class LinearFit:
    coefficients: Floats
    """One column an output. The last row is the intercept."""
    objective: float
    converged: bool
    shrinkage: float = 1.0
    """About the largest share by which the penalty shrinks a coefficient."""


def fit_linear(
    design: Design,
    loss: Loss,
    penalty: float | Floats,
    start: Floats,
    iterations: int | None = None,
    *,
    centre: Floats | float = 0.0,
    intercept_penalty: float = _INTERCEPT_PENALTY,
    tolerance: float = _TOLERANCE,
) -> LinearFit:
    """Minimise loss + ½·penalty·‖coefficients − centre‖² by L-BFGS. Each may have its penalty."""
    penalties = np.append(np.full(len(design.variances), penalty), intercept_penalty)[:, None]
    # The columns are uncorrelated, so the Hessian is close to this diagonal.
    gradient, curvatures = loss.gradient_and_curvature(design.scores(start))
    gradient, curvature = design.pull_back(gradient), curvatures.sum(axis=0).mean()
    step = (max(curvature, 1.0) * np.append(design.variances, 1.0)[:, None] + penalties) ** -0.5
    shrinkage = float(np.max(penalties[:-1] * step[:-1] ** 2))
    # The solver's first step has the length 1. In these units, that is Newton's.
    unit = float(np.linalg.norm((gradient + penalties * (start - centre)) * step))
    unit = max(unit, 1.0) if design.n_rows >= _MANY_ROWS else 1.0
    step *= unit

    def objective(flat: Floats) -> tuple[float, Floats]:
        coefficients = flat.reshape(start.shape) * step
        value, gradient = loss.value_and_gradient(design.scores(coefficients))
        shrink = penalties * (moved := coefficients - centre)
        value += 0.5 * float(np.vdot(shrink, moved))
        return value, ((design.pull_back(gradient) + shrink) * step).ravel()

    least_gain = _TOLERANCE_OF_LOSS * (tolerance / _TOLERANCE) ** 2
    limits = {"maxiter": iterations or MAX_ITERATIONS, "gtol": tolerance * unit, "ftol": least_gain}
    limits["maxcor"] = 10 if start.size < _MANY_COEFFICIENTS else 3
    result = minimize(
        objective, (start / step).ravel(), jac=True, method="L-BFGS-B", options=limits
    )
    # Single precision can end a line search early, which is harmless next to the minimum.
    converged = result.success or np.abs(result.jac).max() < 10 * _TOLERANCE * unit
    coefficients = result.x.reshape(start.shape) * step
    return LinearFit(coefficients, float(result.fun), bool(converged), shrinkage)


# The design's variances sum to 1, so a penalty is the reciprocal of the score's prior variance.
_WEAKEST, _FIRST, _STRONGEST = 1e-7, 0.1, 100.0
_FIRST_WITH_TEACHER, _IMITATING, _IMITATION_STEPS = 0.4, 0.025, 25
_STEP, _SLIGHT = 4.0, 0.02
_LEAST_GAIN = 0.25
"""In nats."""


def search_linear(designs: Designs, cross: CrossFit, earlier: Earlier, search: Search) -> Candidate:
    return search_penalty(designs.linear, cross, guide_of(earlier), search)


def search_linear_alone(
    designs: Designs, cross: CrossFit, earlier: Earlier, search: Search
) -> Candidate:
    """A teacher may hold back a pupil that outdoes it, and here no blend makes up for that."""
    pupil, guide = search_linear(designs, cross, earlier, search), guide_of(earlier)
    if not (guide and pupil.teaches and pupil.calibration.loss < guide.calibration.loss):
        return pupil
    free = search_penalty(designs.linear, cross, replace(guide, teaches=False), Search())
    return min(pupil, free, key=lambda each: each.calibration.loss)


def search_smooth(
    designs: Designs, cross: CrossFit, earlier: Earlier, search: Search
) -> Candidate | None:
    design = designs.smooth
    return search_penalty(design, cross, guide_of(earlier), search) if design else None


def search_diffusion(
    designs: Designs, cross: CrossFit, earlier: Earlier, search: Search
) -> Candidate | None:
    """A score that is smooth along the clusters, and free across the gaps between them."""
    if "clusters" not in earlier or not designs.diffusion:
        return None
    return search_penalty(designs.diffusion, cross, guide_of(earlier), search)


def search_penalty(
    design: Design, cross: CrossFit, earlier: Candidate | None, search: Search
) -> Candidate:
    """Walk from a middling penalty in the direction that helps, each fit starting from the last.

    The result averages the fits that did about as well as the best. With a given penalty there is
    no walk. A chosen penalty pulls towards `earlier` if that is a good teacher, and otherwise to 0.
    """
    task, given, report = cross.task, search.penalty, search.report
    n_trials, shrinkage = 0, 1.0
    report(0.0)
    teacher = earlier if given is None and earlier and _is_teacher(earlier, design, cross) else None
    centres = _centres(design, cross, teacher)
    first = (_FIRST_WITH_TEACHER if teacher else _FIRST) if given is None else given

    def attempt(penalty: float, starts: Sequence[Floats], known: Calibration) -> Candidate:
        nonlocal n_trials, shrinkage
        n_trials += 1
        report(1 - 0.75**n_trials)

        def fit(loss: Loss, start: Floats, centre: Floats | float) -> LinearFit:
            return fit_linear(design, loss, penalty, start, centre=centre)

        fits = cross.run(fit, cross.losses(known), starts, centres)
        fitted = [fit.coefficients for fit in fits]
        if not teacher:
            fitted = _aligned(design, cross, fitted, earlier)
        scores = [design.scores(each) for each in fitted]
        converged, shrinkage = all(fit.converged for fit in fits), fits[-1].shrinkage
        calibration, score = cross.calibrate(scores, known), design.as_score(fitted[-1])
        return Candidate(scores, calibration, score, converged, None, 0, penalty, fitted)

    starts: Any = centres if teacher else _starts(design, cross, first, earlier)
    at_start = cross.calibrate([design.scores(each) for each in starts], None)
    best = attempt(first, starts, at_start)
    # If a move away from the teacher has done harm, a longer one will do more.
    steps = (_STEP,) if teacher and best.calibration.loss > at_start.loss else (1 / _STEP, _STEP)
    # With answers to spare, no stronger penalty can help, nor a weaker if this shrinks nothing.
    settled = given is not None or (cross.has_plenty(len(design.variances)) and shrinkage < _SLIGHT)
    trials = [best]
    for step in () if settled else steps:
        while _WEAKEST <= (penalty := best.penalty * step) <= _STRONGEST:
            trial = attempt(penalty, best.coefficients, best.calibration)
            if cross.slack:
                trials.append(trial)
            # A weaker penalty has to earn its place.
            if trial.calibration.loss >= best.calibration.loss - (_LEAST_GAIN if step < 1 else 0):
                break
            best = trial
        if best.penalty != first:
            break
    if trials[1:]:
        best = _averaged(design, cross, trials, best)

    @lru_cache(maxsize=1)
    def again(less: CrossFit) -> Candidate:
        own = _centres(design, less, teacher and teacher.refitted(less))
        starts = own if teacher else best.coefficients[:-1]
        fitted = less.run(partial(_refit, design, task, best), less.training, starts, own)
        scores = less.run(design.scores, fitted)
        calibration = less.calibrate(scores, best.calibration)
        return replace(
            best, fold_scores=scores, calibration=calibration, coefficients=fitted, centres=own
        )

    return replace(best, again=again, centres=centres, teaches=bool(teacher))


def _is_teacher(earlier: Candidate, design: Design, cross: CrossFit) -> bool:
    """Where the classes are not the clusters, the design finds a better start by itself."""
    if not earlier.teaches:
        return False
    unseen = cross.counts.touching(~cross.seen[0])
    return cross.task.outdoes_starts(design, earlier.fold_scores[0], cross.training[0], unseen)


def _starts(
    design: Design, cross: CrossFit, penalty: float, earlier: Candidate | None
) -> list[Floats]:
    hints = earlier.fold_scores if earlier else [None] * len(cross.training)
    starts = cross.run(
        lambda counts, hint, seed: cross.task.start(design, counts, penalty, hint, seed),
        cross.training,
        hints,
        cross.rng.integers(2**31, size=len(hints)).tolist(),
    )
    return _aligned(design, cross, starts, earlier)


def _centres(design: Design, cross: CrossFit, teacher: Candidate | None) -> list[Floats | float]:
    """Return the coefficients that imitate each of the teacher's fold models.

    Few answers can't pay a penalty for sharp boundaries between many classes, so a score that is
    pulled towards 0 loses whole classes.
    """
    if not teacher:
        return [0.0] * len(cross.training)
    zero = np.zeros((len(design.variances) + 1, cross.task.n_outputs))

    def imitate(scores: Floats, seen: Bools) -> Floats | float:
        loss = cross.task.imitation(scores * teacher.calibration.factors[0], seen)
        assert loss is not None
        return fit_linear(design, loss, _IMITATING, zero, _IMITATION_STEPS).coefficients

    return cross.run(imitate, teacher.fold_scores, cross.seen)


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
    design: Design,
    task: Task,
    trial: Candidate,
    counts: PairCounts,
    start: Floats,
    centre: Floats | float,
) -> Floats:
    """Return the coefficients of a fit to other answers, at the trial's penalty."""
    part = design
    if 0 < 2 * len(counts.first) < design.n_rows:
        rows, counts = counts.compact()
        part = design.of_rows(rows)
    loss = task.loss(counts, trial.calibration)
    return fit_linear(part, loss, trial.penalty, start, centre=centre).coefficients


def _aligned(
    design: Design, cross: CrossFit, coefficients: list[Floats], earlier: Candidate | None
) -> list[Floats]:
    """Make all fold models number their outputs alike."""
    if cross.task.convex:
        return coefficients
    fold_scores = [design.scores(each) for each in coefficients]
    orders = cross.alignments(fold_scores, earlier)
    return [each @ order for each, order in zip(coefficients, orders, strict=True)]
