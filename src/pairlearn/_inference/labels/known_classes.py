"""The second stage for classes: from the crowd's classes and the features to the true ones."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from pairlearn._utils.threads import each
from pairlearn._utils.types import Bools, Floats, Ints

_N_FOLDS = 5
_PRICES = {0.0: 1.0, 1.0: 2.0, 10.0: 2.5, 100.0: 3.0}
"""Each prior variance of a logit's change, and the nats that it must gain on held-out labels."""
_OF_TEMPERATURE = 0.25
_DOUBT = 0.002
"""One wrong label must not decide among the priors."""


@dataclass(frozen=True)
class ClassCorrection:
    """The true classes' logits are logits @ mixing + features @ coefficients + intercept."""

    mixing: Floats
    coefficients: Floats
    intercept: Floats

    def __call__(self, logits: Floats, features: Floats) -> Floats:
        return logits @ self.mixing + features @ self.coefficients + self.intercept


def correct_classes(
    logits: Floats, features: Floats, labels: Ints
) -> tuple[ClassCorrection | None, Floats]:
    """Return a correction if it predicts held-out labels better, and the held-out probabilities.

    It is a multinomial regression whose prior is centred on no change.
    """
    fold = np.random.default_rng(0).permutation(len(labels)) % _N_FOLDS

    def held_out(variance: float) -> Floats:
        found = np.empty_like(logits)
        for k in range(_N_FOLDS):
            out = fold == k
            found[out] = _fit(logits, features, labels, variance, ~out)(logits[out], features[out])
        return softmax(found, axis=1)

    def loss(p: Floats) -> float:
        return -float(np.log(p[np.arange(len(p)), labels] + _DOUBT).sum())

    unchanged, tried = softmax(logits, axis=1), each(held_out, _PRICES)
    losses = [loss(p) + price for p, price in zip(tried, _PRICES.values(), strict=True)]
    if min(losses) >= loss(unchanged):
        return None, unchanged
    best = int(np.argmin(losses))
    return _fit(logits, features, labels, list(_PRICES)[best], fold >= 0), tried[best]


def _fit(
    logits: Floats, features: Floats, labels: Ints, variance: float, among: Bools
) -> ClassCorrection:
    n_classes = logits.shape[1]
    centring = np.eye(n_classes) - 1 / n_classes
    logits, truth = logits[among] @ centring, np.eye(n_classes)[labels[among]]
    size = np.sqrt(np.mean(logits**2) * n_classes) + 1e-9
    columns = np.sqrt(variance) * np.column_stack(
        [logits / size, features[among], np.full(len(truth), 0.5)]
    )
    slope = np.sqrt(_OF_TEMPERATURE) * logits

    def objective(x: Floats) -> tuple[float, Floats]:
        logs = log_softmax(logits + x[0] * slope + columns @ x[1:].reshape(-1, n_classes), axis=1)
        errors = np.exp(logs) - truth
        gradient = np.append(np.vdot(errors, slope), columns.T @ errors) + x
        return float(x @ x / 2 - np.vdot(truth, logs)), gradient

    start = np.zeros(1 + columns.shape[1] * n_classes)
    x = minimize(objective, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-6}).x
    weights = np.sqrt(variance) * x[1:].reshape(-1, n_classes)
    mixing = (1 + np.sqrt(_OF_TEMPERATURE) * x[0]) * np.eye(n_classes) + weights[:n_classes] / size
    return ClassCorrection(centring @ mixing, weights[n_classes:-1], 0.5 * weights[-1])
