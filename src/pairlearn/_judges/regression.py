"""The paired regression: every model of an answer's lead that is linear in its parameters.

    lead = (θ_first − θ_second) + wᵀ(x_first − x_second) + βᵀc

θ has an effect for each item, w a weight for each feature, and β an effect for each covariate of
the answer, such as the side or a ratio of lengths. Any of the three may be absent. The parameters
stand in that order, and each has a normal prior with a mean of 0.

The design X is never built, since it would have a row for each answer.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._judges.answer_model import Terms, probit
from pairlearn._utils.types import Floats, Ints

Likelihood = Callable[[Floats], Terms]
"""Takes the answers' leads."""

EFFECT_PRECISION = 0.005
"""For a covariate of unit size. It is slight, so a control gets all it shares with the scores."""


class Features(Protocol):
    """Centred columns with a row for each item. The last coefficient is an intercept."""

    @property
    def variances(self) -> Floats: ...

    def scores(self, coefficients: Floats) -> Floats: ...

    def pull_back(self, gradient: Floats) -> Floats: ...


@dataclass(frozen=True)
class PairedRegression:
    first: Ints
    second: Ints
    n_items: int
    covariates: Floats
    """A row for each answer."""
    features: Features | None = None
    item_effects: bool = True

    @cached_property
    def sizes(self) -> tuple[int, int, int]:
        """The numbers of item effects, of weights and of covariates."""
        n_weights = len(self.features.variances) if self.features else 0
        return self.n_items * self.item_effects, n_weights, self.covariates.shape[1]

    def prior(self, of_items: float, of_weights: float, of_effects: float) -> Floats:
        """Return each parameter's prior precision. No result depends on a covariate's unit."""
        squares = np.mean(self.covariates**2, axis=0)
        return np.append(np.repeat([of_items, of_weights], self.sizes[:2]), of_effects * squares)

    def effects(self, parameters: Floats) -> Floats:
        return parameters[sum(self.sizes[:2]) :]

    def scores(self, parameters: Floats) -> Floats:
        """Return θ + wᵀx for each item."""
        n, n_weights, _ = self.sizes
        scores = parameters[:n] if n else np.zeros(self.n_items)
        if self.features:
            weights = np.append(parameters[n : n + n_weights], 0)
            scores = scores + self.features.scores(weights[:, None])[:, 0]
        return scores

    def leads(self, parameters: Floats) -> Floats:
        """Return X·parameters."""
        scores = self.scores(parameters)
        gaps = scores[self.first] - scores[self.second]
        return gaps + self.covariates @ self.effects(parameters)

    def pull_back(self, values: Floats) -> Floats:
        """Return Xᵀ·values."""
        pulls = self.per_item(values, -values)
        of_weights = self.features.pull_back(pulls[:, None])[:-1, 0] if self.features else pulls[:0]
        return np.concatenate([pulls[: self.sizes[0]], of_weights, values @ self.covariates])

    def per_item(self, of_first: Floats, of_second: Floats) -> Floats:
        """Sum values from the answers back to their items."""
        n = self.n_items
        total = np.bincount(self.first, of_first, n) + np.bincount(self.second, of_second, n)
        return np.asarray(total, float)

    def diagonal(self, weights: Floats) -> Floats:
        """Return the diagonal of Xᵀ·diag(weights)·X. That of the features is approximate."""
        totals = self.per_item(weights, weights)
        of_weights = totals.sum() * self.features.variances if self.features else []
        return np.concatenate([totals[: self.sizes[0]], of_weights, weights @ self.covariates**2])

    def lead_variances(self, variances: Floats) -> Floats:
        """Return those of the leads, were the parameters independent. It takes no features."""
        of_items = variances if self.item_effects else np.zeros(self.n_items)
        of_effects = self.covariates**2 @ self.effects(variances)
        return of_items[self.first] + of_items[self.second] + of_effects

    def gram(self, weights: Floats) -> Floats:
        """Return Xᵀ·diag(weights)·X, for a regression with item effects and no features."""
        n = self.n_items
        links = np.bincount(self.first * n + self.second, weights, n * n).reshape(n, n)
        gram = np.empty((sum(self.sizes),) * 2)
        gram[:n, :n] = -links - links.T
        np.fill_diagonal(gram[:n, :n], self.per_item(weights, weights))
        for k, column in enumerate(self.covariates.T, n):
            gram[k] = gram[:, k] = self.pull_back(weights * column)
        return gram

    def solve(self, weights: Floats, prior: Floats, pull: Floats, tolerance: float) -> Floats:
        """Solve (Xᵀ·diag(weights)·X + diag(prior))·x = pull, by conjugate gradients."""
        unit = (self.diagonal(weights) + prior) ** -0.5

        def times(scaled: Floats) -> Floats:
            x = unit * scaled
            return unit * (self.pull_back(weights * self.leads(x)) + prior * x)

        matrix = LinearOperator((len(unit),) * 2, times, dtype=np.float64)
        return unit * cg(matrix, unit * pull, rtol=tolerance, maxiter=1_000)[0]

    def newton_step(
        self,
        likelihood: Likelihood,
        prior: Floats,
        parameters: Floats,
        solve: Callable[[Floats, Floats], Floats] | None = None,
    ) -> tuple[Floats, float]:
        """Return parameters of a higher posterior density, and the log of the gain.

        `solve` takes the answers' curvatures and the gradient. By default it is a rough one.
        """
        value, slopes, curvatures = likelihood(self.leads(parameters))
        value -= float(prior @ parameters**2) / 2
        gradient = self.pull_back(slopes) - prior * parameters
        if solve:
            step = solve(curvatures, gradient)
        else:
            step = self.solve(curvatures, prior, gradient, tolerance=0.1)
        for _ in range(30):
            moved = parameters + step
            gain = likelihood(self.leads(moved)).value - prior @ moved**2 / 2 - value
            if gain > -1e-12 * abs(value):  # Near the top, rounding hides the gain.
                return moved, float(gain)
            step /= 2
        return parameters, 0.0

    def mode(
        self,
        likelihood: Likelihood,
        prior: Floats,
        start: Floats | None = None,
        tolerance: float = 1e-4,
    ) -> Floats:
        """Return the most probable parameters. The search ends at a gain of `tolerance` nats."""
        parameters = np.zeros(len(prior)) if start is None else start.copy()
        for _ in range(100):
            parameters, gain = self.newton_step(likelihood, prior, parameters)
            if gain < tolerance:
                break
        return parameters


def linear_fit(
    counts: PairCounts, features: Features, effect_precision: float = EFFECT_PRECISION
) -> tuple[Floats, Floats]:
    """Return the items' linear scores, and the covariates' effects, on the scale of a fit."""
    assert counts.covariates is not None
    ends = counts.first, counts.second, counts.n_items
    regression = PairedRegression(*ends, counts.covariates, features, item_effects=False)
    parameters = regression.mode(
        lambda leads: probit(leads + counts.offsets, counts.yes, counts.no),
        regression.prior(0, 1, effect_precision),
    )
    return regression.scores(parameters), regression.effects(parameters)
