"""Choosing the ridge penalty on held-out answers."""

from collections.abc import Callable
from dataclasses import dataclass

from pairlearn._inference.cross_fit import Candidate, CrossFit
from pairlearn._inference.task import Calibration
from pairlearn._scorers.design import Design
from pairlearn._scorers.linear import fit_linear
from pairlearn._types import Floats

# The design's variances sum to 1, so a penalty is the reciprocal of the score's prior variance.
_WEAKEST, _FIRST, _STRONGEST = 1e-7, 0.1, 100.0
_STEP = 4.0
_LEAST_GAIN = 0.25
"""In nats."""


@dataclass(frozen=True)
class _Trial:
    penalty: float
    coefficients: list[Floats]
    members: list[Floats]
    calibration: Calibration
    converged: bool


def search_penalty(
    kind: str,
    design: Design,
    cross: CrossFit,
    earlier: Candidate | None,
    report: Callable[[float], None],
) -> Candidate:
    """Walk from a middling penalty in the direction that helps, each fit starting from the last."""
    task = cross.task
    n_trials = 0

    def attempt(penalty: float, starts: list[Floats], known: Calibration) -> _Trial:
        nonlocal n_trials
        n_trials += 1
        report(1 - 0.75**n_trials)
        fits = list(
            cross.run(
                lambda loss, start: fit_linear(design, loss, penalty, start),
                cross.losses(known),
                starts,
            )
        )
        coefficients, members = _aligned(design, cross, [fit.coefficients for fit in fits], earlier)
        converged = all(fit.converged for fit in fits)
        return _Trial(penalty, coefficients, members, cross.calibrate(members, known), converged)

    report(0.0)
    hints = earlier.members if earlier else [None] * len(cross.training)
    starts = list(
        cross.run(
            lambda tally, hint, seed: task.start(design, tally, _FIRST, hint, seed),
            cross.training,
            hints,
            cross.rng.integers(2**31, size=len(hints)).tolist(),
        )
    )
    starts, members = _aligned(design, cross, starts, earlier)
    best = attempt(_FIRST, starts, cross.calibrate(members, None))
    for step in (1 / _STEP, _STEP):
        while _WEAKEST <= (penalty := best.penalty * step) <= _STRONGEST:
            trial = attempt(penalty, best.coefficients, best.calibration)
            # A weaker penalty has to earn its place.
            if trial.calibration.loss >= best.calibration.loss - (_LEAST_GAIN if step < 1 else 0):
                break
            best = trial
        if best.penalty != _FIRST:
            break
    score = design.as_score(best.coefficients[-1])
    return Candidate(kind, best.members, best.calibration, score, best.converged)


def _aligned(
    design: Design, cross: CrossFit, coefficients: list[Floats], earlier: Candidate | None
) -> tuple[list[Floats], list[Floats]]:
    """Make all members number their outputs alike. Return their coefficients and scores."""
    members = [design.scores(each) for each in coefficients]
    task = cross.task
    reference = members[-1]
    if earlier:
        reference = reference @ task.alignment(reference, earlier.members[-1])
    orders = [task.alignment(scores, reference) for scores in members]
    return (
        [each @ order for each, order in zip(coefficients, orders, strict=True)],
        [each @ order for each, order in zip(members, orders, strict=True)],
    )
