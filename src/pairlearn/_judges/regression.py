"""The paired regression: every model of an answer's lead that is linear in its parameters.

    lead = (θ_first − θ_second) + wᵀ(x_first − x_second) + βᵀc

θ has an effect for each item, w a weight for each feature, and β an effect for each covariate of
the answer, such as the side or a ratio of lengths. Any of the three may be absent. The parameters
stand in that order, and each has a normal prior with a mean of 0. An `AnswerModel` gives the
chance of an answer at its lead.

The design X is never built, since it would have a row for each answer.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._judges.answer_model import LOGISTIC, SCALE, SOUND, AnswerModel, flattening
from pairlearn._utils.arrays import Floats, Ints

EFFECT_PRECISION = 0.005
"""For a covariate of unit size. It is slight, so a control gets all it shares with the scores."""


class Features(Protocol):
    """Centred columns with a row for each item. The last coefficient is an intercept."""

    @property
    def variances(self) -> Floats: ...

    def scores(self, coefficients: Floats) -> Floats: ...

    def pull_back(self, gradient: Floats) -> Floats: ...


class Likelihood(NamedTuple):
    """The log-likelihood of some answers, as a function of their leads."""

    model: AnswerModel
    yes: Floats
    no: Floats
    """The votes for each answer's first item, and for its second."""
    offset: Floats | float
    scale: Floats | float

    @classmethod
    def of(cls, counts: PairCounts, model: AnswerModel = SOUND) -> "Likelihood":
        """Return that of a fit's answers, where each item has unit noise."""
        return cls(model, counts.yes, counts.no, counts.offsets, SCALE)

    @classmethod
    def logistic(cls, yes: Floats, no: Floats, variances: Floats | float = 0.0) -> "Likelihood":
        """Return Bradley and Terry's, averaged over leads that have these variances."""
        scale = 1 / flattening(variances)
        return cls(LOGISTIC, scale * yes, scale * no, 0.0, scale)

    def value(self, leads: Floats) -> float:
        margins = (leads + self.offset) / self.scale
        return float(self.model.log_likelihood(margins, self.yes, self.no).sum())

    def derivatives(self, leads: Floats) -> tuple[Floats, Floats]:
        """Return each answer's slope, and minus its second derivative."""
        margins = (leads + self.offset) / self.scale
        slopes, curvatures = self.model.derivatives(margins, self.yes, self.no)
        return slopes / self.scale, curvatures / self.scale**2


@dataclass(frozen=True)
class PairedRegression:
    """The design X of some answers, and Newton's method for the parameters."""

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
        return self.n_items if self.item_effects else 0, n_weights, self.covariates.shape[1]

    def prior(self, of_items: float, of_weights: float, of_effects: float) -> Floats:
        """Return each parameter's prior precision. No result depends on a covariate's unit."""
        squares = np.mean(self.covariates**2, axis=0)
        return np.append(np.repeat([of_items, of_weights], self.sizes[:2]), of_effects * squares)

    def effects(self, parameters: Floats) -> Floats:
        """Return β."""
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
        """Return the leads' variances, were the parameters independent. It takes no features."""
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

    def mode(
        self,
        likelihood: Likelihood,
        prior: Floats,
        start: Floats | None = None,
        tolerance: float = 1e-4,
        most_steps: int = 100,
    ) -> Floats:
        """Return the most probable parameters. The search ends at a gain of `tolerance` nats."""
        parameters = np.zeros(len(prior)) if start is None else start.copy()
        for _ in range(most_steps):
            slopes, curvatures = likelihood.derivatives(self.leads(parameters))
            gradient = self.pull_back(slopes) - prior * parameters
            step = self.solve(curvatures, prior, gradient, tolerance=0.1)
            parameters, gain = self.line_search(likelihood, prior, parameters, step)
            if gain < tolerance:
                break
        return parameters

    def line_search(
        self, likelihood: Likelihood, prior: Floats, start: Floats, step: Floats
    ) -> tuple[Floats, float]:
        """Halve the step until the density rises. Return the new parameters, and the gain."""

        def log_density(parameters: Floats) -> float:
            return likelihood.value(self.leads(parameters)) - float(prior @ parameters**2) / 2

        before = log_density(start)
        for length in 0.5 ** np.arange(30):
            gain = log_density(moved := start + length * step) - before
            if gain > -1e-12 * abs(before):  # Near the top, rounding hides the gain.
                return moved, gain
        return start, 0.0


def linear_fit(
    counts: PairCounts, features: Features, effect_precision: float = EFFECT_PRECISION
) -> tuple[Floats, Floats]:
    """Return the items' linear scores, and the covariates' effects, on the scale of a fit."""
    assert counts.covariates is not None
    ends = counts.first, counts.second, counts.n_items
    regression = PairedRegression(*ends, counts.covariates, features, item_effects=False)
    parameters = regression.mode(Likelihood.of(counts), regression.prior(0, 1, effect_precision))
    return regression.scores(parameters), regression.effects(parameters)
