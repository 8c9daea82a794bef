"""Xu et al.'s risk approximation and target transformation."""

from collections.abc import Callable
from dataclasses import astuple
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pairlearn._data.targets.quantiles import Atoms, Quantiles
from pairlearn._data.targets.target import as_target
from pairlearn._estimators.links import Logistic
from pairlearn._papers.bregman import BUILT_IN, as_generator, bounded_link
from pairlearn._papers.uncoupled import UNIFORM, Weights, chosen_weights, fixed_balance
from pairlearn._utils import checks
from pairlearn._utils.errors import InputError
from pairlearn.torch._losses import PairLoss, both, outcomes, single, weights

_GENERATORS: dict[str, Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]] = {
    "squared": lambda h, _: (h * h, 2 * h),
    "kl": lambda h, rest: (h * h.log() + rest * rest.log(), h.log() - rest.log()),
    "poisson": lambda h, _: (h * h.log() - h, h.log()),
}
"""φ and its slope, from h and its complement."""


_PRIVATE = {"_link": Logistic, "_target": Atoms}


class _BregmanRisk(PairLoss):
    """Eq. 7, for h = link(score). With no link, h is the score."""

    def __init__(
        self, generator: str, link: Logistic | None, sides: Weights, balance: float, reduction: str
    ) -> None:
        super().__init__(reduction)
        self.generator, self._link, self._balance = generator, link, balance
        self._winner, self._loser = (float(side - balance / 2) for side in sides)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds plain numbers in place of private classes."""
        state = dict(vars(self))
        return state | {name: astuple(state[name]) for name in _PRIVATE if state.get(name)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        plain = (name for name in _PRIVATE if isinstance(state.get(name), tuple))
        super().__setstate__(state | {name: _PRIVATE[name](*state[name]) for name in plain})  # type: ignore[no-untyped-call]

    def forward(
        self,
        first: Tensor,
        second: Tensor,
        outcome: Tensor | None = None,
        weight: Tensor | None = None,
        unlabelled: Tensor | None = None,
    ) -> Tensor:
        """`outcome` is 1 if the first is larger, 0 if the second is, or a share. None is all 1.

        `unlabelled` has the scores of rows drawn from the population. By default each pair's own
        items stand in for those, which is right if the pairs were drawn at random.
        """
        first, second = both(first, second)
        won, ends = outcomes(outcome, "outcome", first), self._terms(torch.stack([first, second]))
        rows = ends if unlabelled is None else self._terms(single(unlabelled, "unlabelled"))
        wins = torch.stack([won, 1 - won])
        of_answers = ((self._winner * wins + self._loser * (1 - wins)) * ends[1]).sum(dim=0)
        return self._reduced(rows[0].mean(dim=0) - of_answers, weights(weight, first))

    def _terms(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        """Return what each score adds as one of the population, and φ's slope there."""
        h = rest = self._linked(scores)
        if link := self._link:
            # In single precision, 1 − h would keep few digits where h is near 1.
            rest = (1 - link.high) + (link.high - link.low) * (-scores).sigmoid()
        value, slope = _GENERATORS[self.generator](h, rest)
        return (h - self._balance) * slope - value, slope

    def _linked(self, scores: Tensor) -> Tensor:
        if (link := self._link) is None:
            return scores
        return link.low + (link.high - link.low) * scores.sigmoid()


class RiskApproximationLoss(_BregmanRisk):
    """Xu et al.'s RA: an estimate of the labelled risk, less a constant, so it can be negative.

    Scores are of about unit size, and `predict` takes them to the target's units. The squared risk
    is in variances of the target.

    Parameters
    ----------
    target : Target, array or frozen SciPy distribution, optional
        The distribution of the values. Without it, predictions are percentiles from 0 to 1.
    generator : {"squared", "kl", "poisson"}
    weights : {"squared", "absolute"} or (float, float)
        (w₁, w₂), as in `RiskApproximationRegressor`.
    balance : {"even", "winners", "losers"} or float
        λ. With "winners" or "losers", and `unlabelled`, the other side's scores don't count.
    reduction : {"mean", "sum", "none"}
    """

    def __init__(
        self,
        target: Any = None,
        *,
        generator: str = "squared",
        weights: str | tuple[float, float] = "squared",
        balance: str | float = "even",
        reduction: str = "mean",
    ) -> None:
        atoms = Atoms.of(None if target is None else as_target(target))
        low, high = atoms.values[[0, -1]].tolist()
        if not low < high:
            raise InputError("The target is constant. Give a target whose values differ.")
        phi = as_generator(checks.choice(generator, "generator", BUILT_IN), low, high)
        sides = chosen_weights(weights, atoms)
        at, link, centre, unit = fixed_balance(balance, sides), None, 0.0, 1.0
        if generator == "squared":
            centre, unit = atoms.mean, atoms.spread
        else:
            link = bounded_link(phi, low, high, atoms.mean, atoms.spread)
        sides = Weights(*((side - centre / 2) / unit for side in sides))
        super().__init__(generator, link, sides, (at - centre) / unit, reduction)
        self._centre, self._unit = centre, unit

    def predict(self, scores: Tensor) -> Tensor:
        """Return each item's value, in the target's units."""
        return self._centre + self._unit * self._linked(single(scores, "scores"))


class TargetTransformLoss(_BregmanRisk):
    """Xu et al.'s TT in its logistic form: σ(score) estimates each item's level F(y).

    It is the risk less a constant, so it can be negative. Only `predict` uses the target.

    Parameters
    ----------
    target : Target, array or frozen SciPy distribution, optional
        The distribution F of the values. Without it, predictions are percentiles from 0 to 1.
    generator : {"squared", "kl", "poisson"}
    balance : {"even", "winners", "losers"} or float
        λ. With "winners" or "losers", and `unlabelled`, the other side's scores don't count.
    reduction : {"mean", "sum", "none"}
    """

    def __init__(
        self,
        target: Any = None,
        *,
        generator: str = "squared",
        balance: str | float = "even",
        reduction: str = "mean",
    ) -> None:
        phi = BUILT_IN[checks.choice(generator, "generator", BUILT_IN)]
        link = bounded_link(phi, 0, 1, 0.5, np.sqrt(1 / 12))
        super().__init__(generator, link, UNIFORM, fixed_balance(balance, UNIFORM), reduction)
        self._target = Quantiles.of(None if target is None else as_target(target)).atoms()

    def predict(self, scores: Tensor) -> Tensor:
        """Return each item's value, in the target's units. It has no gradient."""
        levels = self._linked(single(scores, "scores"))
        return levels.new_tensor(self._target.smooth_ppf(levels.numpy(force=True)))
