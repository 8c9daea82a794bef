"""Minimise any loss, plus a ridge penalty, over scores that are linear in a design."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from pairlearn._losses.base import Loss
from pairlearn._scorers.design import Design
from pairlearn._utils.types import Floats

MAX_ITERATIONS = 1_000
_INTERCEPT_PENALTY = 0.05
# The solver's variables are in standard errors, so this is far below the noise of the estimate.
_TOLERANCE = 1e-2
_LEAST_GAIN = 1e-5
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

    least_gain = _LEAST_GAIN * (tolerance / _TOLERANCE) ** 2
    limits = {"maxiter": iterations or MAX_ITERATIONS, "gtol": tolerance * unit, "ftol": least_gain}
    limits["maxcor"] = 10 if start.size < _MANY_COEFFICIENTS else 3
    result = minimize(
        objective, (start / step).ravel(), jac=True, method="L-BFGS-B", options=limits
    )
    # Single precision can end a line search early, which is harmless next to the minimum.
    converged = result.success or np.abs(result.jac).max() < 10 * _TOLERANCE * unit
    coefficients = result.x.reshape(start.shape) * step
    return LinearFit(coefficients, float(result.fun), bool(converged), shrinkage)
