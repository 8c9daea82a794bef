"""Scores that are linear in a design, with a ridge penalty that held-out answers choose.

    minimise  loss(design @ w) + ½·penalty·‖w − centre‖²

The centre is 0, or the coefficients that imitate a teacher. A design's variances sum to 1, so the
penalty is the reciprocal of the score's prior variance.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
from scipy.optimize import minimize

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._score.cross_fit import (
    N_FOLDS,
    Calibration,
    Candidate,
    CrossFit,
    Learner,
    Search,
    count_folds,
)
from pairlearn._score.design import Design
from pairlearn._score.losses import Loss
from pairlearn._utils.arrays import Bools, Floats

MAX_ITERATIONS = 1_000
_TOLERANCE, _TOLERANCE_OF_LOSS = 1e-2, 1e-5
"""The solver's variables are in standard errors, so this is far below the noise of the estimate."""
_LARGE = 20_000
"""With so many rows, passes are dear enough for the first step to matter. With so many
coefficients, the solver's memory of earlier steps costs more time than the loss does."""


def _search_smooth(search: Search) -> Candidate | None:
    design = search.designs.smooth
    return PenaltySearch(design, search).run() if design else None


def _search_linear(search: Search) -> Candidate:
    return PenaltySearch(search.designs.linear, search).run()


SMOOTH = Learner("smooth", "Fitting the smooth model", _search_smooth)
LINEAR = Learner("linear", "Fitting the linear model", _search_linear, min_gain=0.1)


@dataclass(frozen=True)
class PenaltySearch:
    """A walk from a middling penalty in the direction that helps, each fit starting from the last.

    The result averages the fits that did about as well as the best.
    """

    design: Design
    search: Search
    teacher: Candidate | None = None
    """The model that the penalty pulls towards. Few answers can't pay for sharp boundaries between
    many classes, so a score that is pulled towards 0 loses whole classes."""
    first: float = 0.1
    """Most walks end within a step of this."""
    step: float = 4.0
    """The loss is flat near the best penalty, so finer steps would gain nothing. With a teacher,
    there is less to learn, and the walk starts one step stronger."""
    limits: tuple[float, float] = (1e-7, 100.0)
    """Beyond these, the fit is as good as unpenalised, or flat."""
    min_gain: float = 0.25
    """In nats. A weaker penalty has to earn its place."""
    slight_shrinkage: float = 0.02
    """A penalty that shrinks no coefficient by this share is as good as none."""
    imitation_steps: int = 25
    """The centre only has to lie near the teacher."""

    def run(self) -> Candidate:
        cross = self.search.cross
        self.search.report(0.0)
        penalty = self.search.penalty
        if penalty is None:
            penalty = self.first * self.step if self.teacher else self.first
        starts: Any = self._centres if self.teacher else self._starts(penalty)
        at_start = cross.calibrate(list(map(self.design.scores, starts)))
        best, shrinkage = self._fit(penalty, starts, at_start)
        # With answers to spare, no stronger penalty can help, nor a weaker if this shrinks nothing.
        plenty = count_folds(cross.answers, 5 * len(self.design.variances)) < N_FOLDS
        if self.search.penalty is None and not (plenty and shrinkage < self.slight_shrinkage):
            # If a move away from the teacher has done harm, a longer one will do more.
            harmed = self.teacher and best.loss > at_start.loss
            best = self._walk(best, [self.step] if harmed else [1 / self.step, self.step])
        refit = lru_cache(maxsize=1)(partial(self._refit, best))
        return replace(best, refit=refit, centres=self._centres, from_clusters=bool(self.teacher))

    def _starts(self, penalty: float) -> list[Floats]:
        cross = self.search.cross

        def start(counts: PairCounts, hint: Floats | None, seed: int) -> Floats:
            return cross.task.start(self.design, counts, penalty, hint, seed)

        starts = cross.run(start, cross.training, self.search.hints, cross.seeds())
        return cross.aligned(starts, self.design.scores, self.search.guide)

    @cached_property
    def _centres(self) -> Sequence[Floats | float]:
        if not self.teacher:
            return [0.0] * len(self.search.cross.training)
        return self._imitations(self.teacher, self.search.cross)

    def _imitations(self, teacher: Candidate, cross: CrossFit) -> list[Floats]:
        """Return the coefficients that imitate each of the teacher's models."""
        zero, weak = self.design.zeros(cross.task.n_outputs), self.first / self.step

        def imitate(scores: Floats, seen: Bools) -> Floats:
            loss = cross.task.imitation(scores * teacher.calibration.factors[0], seen)
            assert loss is not None
            return fit_linear(self.design, loss, weak, zero, self.imitation_steps).coefficients

        return cross.run(imitate, teacher.fold_scores, cross.seen)

    def _fit(
        self, penalty: float, starts: Sequence[Floats], near: Calibration
    ) -> tuple[Candidate, float]:
        """Fit all models at one penalty. Return the final one's shrinkage too."""
        cross = self.search.cross

        def fit(loss: Loss, start: Floats, centre: Floats | float) -> LinearFit:
            return fit_linear(self.design, loss, penalty, start, centre=centre)

        fits = cross.run(fit, cross.losses(near), starts, self._centres)
        coefficients = [fit.coefficients for fit in fits]
        if not self.teacher:
            coefficients = cross.aligned(coefficients, self.design.scores, self.search.guide)
        converged = all(fit.converged for fit in fits)
        return self._candidate(coefficients, penalty, near, converged), fits[-1].shrinkage

    def _candidate(
        self, coefficients: list[Floats], penalty: float, near: Calibration, converged: bool
    ) -> Candidate:
        fold_scores = list(map(self.design.scores, coefficients))
        calibration = self.search.cross.calibrate(fold_scores, near)
        score = self.design.as_score(coefficients[-1])
        return Candidate(
            fold_scores, calibration, score, converged, penalty=penalty, coefficients=coefficients
        )

    def _walk(self, first: Candidate, steps: list[float]) -> Candidate:
        """Try each direction until one helps, and go on in it for as long as it does."""
        cross, (weakest, strongest) = self.search.cross, self.limits
        best, trials, remaining = first, [first], 1.0
        for step in steps:
            needed = self.min_gain if step < 1 else 0
            while weakest <= (penalty := best.penalty * step) <= strongest:
                remaining /= 2
                self.search.report(1 - remaining)
                trial, _ = self._fit(penalty, best.coefficients, best.calibration)
                if cross.averaging_temperature:
                    trials.append(trial)
                if trial.loss >= best.loss - needed:
                    break
                best = trial
            if best is not first:
                break
        if len(trials) == 1:
            return best
        weights = cross.averaging_weights([trial.loss for trial in trials])
        mean = np.tensordot(weights, np.array([trial.coefficients for trial in trials]), 1)
        penalty = float(np.exp(weights @ np.log([trial.penalty for trial in trials])))
        return self._candidate(list(mean), penalty, best.calibration, best.converged)

    def _refit(self, best: Candidate, less: CrossFit) -> Candidate:
        """Fit the fold models to fewer answers, at the penalty that was chosen."""
        starts, centres = best.coefficients[:-1], self._centres[:-1]
        if self.teacher:
            starts = centres = self._imitations(self.teacher.refitted(less), less)

        def fit(counts: PairCounts, start: Floats, centre: Floats | float) -> Floats:
            design = self.design
            if 0 < 2 * len(counts.first) < design.n_rows:
                rows, counts = counts.compact()
                design = design.of_rows(rows)
            loss = less.task.loss(counts, best.calibration)
            return fit_linear(design, loss, best.penalty, start, centre=centre).coefficients

        fitted = less.run(fit, less.training, starts, centres)
        scores = less.run(self.design.scores, fitted)
        calibration = less.calibrate(scores, best.calibration)
        return replace(
            best, fold_scores=scores, calibration=calibration, coefficients=fitted, centres=centres
        )


@dataclass(frozen=True)
class LinearFit:
    """The minimum that `fit_linear` found."""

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
    intercept_penalty: float = 0.05,
    tolerance: float = _TOLERANCE,
) -> LinearFit:
    """Minimise the penalised loss by L-BFGS. Each column may have its own penalty.

    The intercept's slight penalty keeps it finite where the loss does not fix it.
    """
    penalties = np.append(np.full(len(design.variances), penalty), intercept_penalty)[:, None]
    # The columns are uncorrelated, so the Hessian is close to this diagonal.
    gradient, curvatures = loss.gradient_and_curvature(design.scores(start))
    curvature = max(curvatures.sum(axis=0).mean(), 1.0)
    step = (curvature * np.append(design.variances, 1.0)[:, None] + penalties) ** -0.5
    shrinkage = float(np.max(penalties[:-1] * step[:-1] ** 2))
    unit = 1.0
    if design.n_rows >= _LARGE:
        # The solver's first step has the length 1. In these units, that is Newton's.
        newton = (design.pull_back(gradient) + penalties * (start - centre)) * step
        unit = max(float(np.linalg.norm(newton)), 1.0)
    step *= unit

    def objective(flat: Floats) -> tuple[float, Floats]:
        coefficients = flat.reshape(start.shape) * step
        value, gradient = loss.value_and_gradient(design.scores(coefficients))
        shrink = penalties * (moved := coefficients - centre)
        value += 0.5 * float(np.vdot(shrink, moved))
        return value, ((design.pull_back(gradient) + shrink) * step).ravel()

    limits = {
        "maxiter": iterations or MAX_ITERATIONS,
        "gtol": tolerance * unit,
        "ftol": _TOLERANCE_OF_LOSS * (tolerance / _TOLERANCE) ** 2,
        "maxcor": 10 if start.size < _LARGE else 3,
    }
    result = minimize(
        objective, (start / step).ravel(), jac=True, method="L-BFGS-B", options=limits
    )
    # Single precision can end a line search early, which is harmless next to the minimum.
    converged = result.success or np.abs(result.jac).max() < 10 * _TOLERANCE * unit
    coefficients = result.x.reshape(start.shape) * step
    return LinearFit(coefficients, float(result.fun), bool(converged), shrinkage)
