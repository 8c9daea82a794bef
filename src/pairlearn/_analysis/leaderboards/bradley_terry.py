"""The Bradley-Terry model with covariates: logit P(first wins) = θ_first − θ_second + βᵀc.

A tie is half a win each way. The parameters are the scores θ, and then the effects β.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.optimize import minimize
from scipy.sparse.csgraph import connected_components
from scipy.special import expit

from pairlearn._analysis.leaderboards.battles import Battles
from pairlearn._inference.values.groups import find_components
from pairlearn._utils.distinct import distinct
from pairlearn._utils.types import Bools, Floats, Ints
from pairlearn._utils.warnings import warn

_EFFECT_PRECISION = 0.01
"""For a covariate of unit size. It only matters if the covariate never fails to pick the winner."""
_LEAST_WIN = 0.05
"""An item that has less of an answer than this, as a share or by a judge's weight, has lost it."""
_COLLINEAR, _TOLERANCE = 1e-7, 1e-6


class Model:
    """The design, as sums over the answers. No matrix has a row an answer."""

    def __init__(self, battles: Battles) -> None:
        self.battles, self.n_items = battles, len(battles.names)
        self.prior = _EFFECT_PRECISION * np.mean(battles.covariates**2, axis=0)

    @cached_property
    def merged(self) -> tuple["Model", Ints]:
        """One answer for each pair, unless the covariates differ, and each answer's place."""
        battles = self.battles
        if np.ptp(battles.covariates, axis=0).any():
            return Model(battles), np.arange(len(battles.first))
        keys, place = distinct(battles.first * self.n_items + battles.second)
        examples = np.empty(len(keys), np.intp)
        examples[place] = np.arange(len(place))
        return Model(battles.take(examples)), place

    def leads(self, parameters: Floats) -> Floats:
        battles = self.battles
        gaps = parameters[battles.first] - parameters[battles.second]
        return gaps + battles.covariates @ parameters[self.n_items :]

    def pull_back(self, values: Floats) -> Floats:
        """Return Xᵀ·values."""
        return np.append(self.battles.per_item(values, -values), values @ self.battles.covariates)

    def gram(self, weights: Floats) -> Floats:
        """Return Xᵀ·diag(weights)·X."""
        n, battles = self.n_items, self.battles
        links = np.bincount(battles.first * n + battles.second, weights, n * n).reshape(n, n)
        gram = np.empty((n + len(self.prior),) * 2)
        gram[:n, :n] = -links - links.T
        np.fill_diagonal(gram[:n, :n], battles.per_item(weights, weights))
        for k, column in enumerate(battles.covariates.T, n):
            gram[k] = gram[:, k] = self.pull_back(weights * column)
        return gram

    @cached_property
    def component(self) -> Ints:
        return find_components(self.battles.first, self.battles.second, self.n_items)

    @cached_property
    def averaging(self) -> Floats:
        """The matrix that gives each item its component's mean, of which answers say nothing."""
        return (self.component[:, None] == self.component) / np.bincount(self.component)[
            self.component
        ]

    def precision(self, weights: Floats) -> Floats:
        """Return the Hessian, with terms that hold each component's mean at 0."""
        hessian, n = self.gram(weights), self.n_items
        hessian[:n, :n] += self.averaging
        hessian[n:, n:] += np.diag(self.prior)
        return hessian

    def identified(self) -> list[int]:
        """Return the covariates that neither the items nor earlier covariates account for."""
        n, hessian = self.n_items, self.precision(self.battles.weight)
        own = hessian[n:, n:] - np.diag(self.prior)
        left = own - hessian[n:, :n] @ linalg.solve(
            hessian[:n, :n], hessian[:n, n:], assume_a="pos"
        )
        kept = []
        for k in range(len(own)):
            if left[k, k] > _COLLINEAR * own[k, k] > 0:
                kept.append(k)
                left = left - np.outer(left[k], left[k]) / left[k, k]
        return kept


@dataclass(frozen=True)
class Estimate:
    model: Model
    parameters: Floats
    residuals: Floats
    information: Floats
    """The first derivative of each answer's log-likelihood by its lead, and minus the second."""
    inverse: Floats
    """Of the Hessian: the covariance, if the answers were independent and the model right."""
    separated: Bools
    """The answers between sets of items of which one never lost to the other."""

    @property
    def scores(self) -> Floats:
        return self.parameters[: self.model.n_items]

    @cached_property
    def _gap_variances(self) -> Floats:
        first, second, own = self.model.battles.first, self.model.battles.second, self.inverse
        return np.diag(own)[first] + np.diag(own)[second] - 2 * own[first, second]

    @property
    def leverages(self) -> Floats:
        return np.asarray(np.clip(self.information * self._gap_variances, 0, 1))

    def left_out(self) -> Floats:
        """Return each answer's chance by all the others, after one step of Newton's method."""
        variances = self._gap_variances / np.maximum(1 - self.leverages, 1e-6)
        leads = self.model.leads(self.parameters) - self.residuals * variances
        return np.asarray(expit(leads / np.sqrt(1 + np.pi / 8 * variances)))


def fit(model: Model, yes: Floats, no: Floats, start: Floats | None = None) -> Estimate:
    """Maximise the likelihood of these votes for each answer's first item, and for its second."""
    n, ties = model.n_items, _added_ties(model, yes, no)
    yes, weight = yes + ties / 2, yes + no + ties
    merged, place = model.merged
    parameters, hessian = _maximise(
        merged, np.bincount(place, yes), np.bincount(place, weight), start
    )
    inverse = linalg.cho_solve(linalg.cho_factor(hessian), np.eye(len(hessian)))
    inverse[:n, :n] -= merged.averaging
    chance = expit(merged.leads(parameters))[place]
    information = weight * chance * (1 - chance)
    return Estimate(model, parameters, yes - weight * chance, information, inverse, ties > 0)


def _maximise(model: Model, yes: Any, weight: Any, start: Floats | None) -> tuple[Floats, Floats]:
    """Return the parameters, and the Hessian there."""
    n = model.n_items

    def loss(parameters: Floats) -> tuple[float, Floats]:
        chance = expit(leads := model.leads(parameters))
        pull = np.append(model.averaging @ parameters[:n], model.prior * parameters[n:])
        softplus = np.maximum(leads, 0) - np.log(np.maximum(chance, 1 - chance))
        value = weight @ softplus - yes @ leads + parameters @ pull / 2
        return float(value), pull + model.pull_back(weight * chance - yes)

    def hessian(parameters: Floats) -> Floats:
        chance = expit(model.leads(parameters))
        return model.precision(weight * chance * (1 - chance))

    found = minimize(
        loss,
        np.zeros(n + len(model.prior)) if start is None else start,
        jac=True,
        hess=hessian,
        method="trust-exact",
        options={"gtol": _TOLERANCE, "initial_trust_radius": n, "max_trust_radius": 100 * n},
    )
    # Rounding often ends the search, so its own verdict is no guide.
    if np.max(found.jac**2 / np.diag(found.hess)) > 1e-3:
        warn("not_converged", "The solver did not converge, so the scores may be off.")
    return found.x, found.hess


def _added_ties(model: Model, yes: Floats, no: Floats) -> Floats:
    """Return the weak prior: one tie for each set of items that only won, or lost, against another.

    The likelihood has a maximum unless there are such sets (Zermelo, 1929), and then needs none.
    """
    first, second, n = model.battles.first, model.battles.second, model.n_items
    won, lost = (each > _LEAST_WIN * model.battles.weight for each in (yes, no))
    beaten = np.append(first[won] * n + second[won], second[lost] * n + first[lost])
    graph = sparse.csr_array(np.bincount(beaten, minlength=n * n).reshape(n, n))
    sets: Ints = connected_components(graph, connection="strong")[1]
    across = (sets[first] != sets[second]) * (yes + no)
    totals = np.bincount(sets, model.battles.per_item(across, across)) + 1e-300
    return np.asarray(across / np.minimum(totals[sets[first]], totals[sets[second]]))
