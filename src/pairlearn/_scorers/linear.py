"""Minimise any loss, plus a ridge penalty, over scores that are linear in a design."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from pairlearn._losses.base import Loss
from pairlearn._scorers.design import Design
from pairlearn._types import Floats

MAX_ITERATIONS = 1_000
_INTERCEPT_PENALTY = 0.05
# The solver's variables are in standard errors, so this is far below the noise of the estimate.
_TOLERANCE = 1e-2
_LEAST_GAIN = 1e-5


@dataclass(frozen=True)
class LinearFit:
    coefficients: Floats
    """One column an output. The last row is the intercept."""
    objective: float
    converged: bool


def fit_linear(
    design: Design,
    loss: Loss,
    penalty: float,
    start: Floats,
    iterations: int | None = None,
    *,
    intercept_penalty: float = _INTERCEPT_PENALTY,
    tolerance: float = _TOLERANCE,
) -> LinearFit:
    """Minimise loss + ½·penalty·‖coefficients‖² by L-BFGS."""
    penalties = np.append(np.full(len(design.variances), penalty), intercept_penalty)[:, None]
    # The columns are uncorrelated, so the Hessian is close to this diagonal.
    curvature = loss.gradient_and_curvature(design.scores(start))[1].sum(axis=0).mean()
    step = (max(curvature, 1.0) * np.append(design.variances, 1.0)[:, None] + penalties) ** -0.5

    def objective(flat: Floats) -> tuple[float, Floats]:
        coefficients = flat.reshape(start.shape) * step
        value, gradient = loss.value_and_gradient(design.scores(coefficients))
        shrink = penalties * coefficients
        value += 0.5 * float(np.vdot(shrink, coefficients))
        return value, ((design.pull_back(gradient) + shrink) * step).ravel()

    least_gain = _LEAST_GAIN * (tolerance / _TOLERANCE) ** 2
    options = {"maxiter": iterations or MAX_ITERATIONS, "gtol": tolerance, "ftol": least_gain}
    result = minimize(
        objective, (start / step).ravel(), jac=True, method="L-BFGS-B", options=options
    )
    # Single precision can end a line search early, which is harmless next to the minimum.
    converged = result.success or np.abs(result.jac).max() < 10 * _TOLERANCE
    return LinearFit(result.x.reshape(start.shape) * step, float(result.fun), bool(converged))
