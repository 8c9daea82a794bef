"""The papers' risks in PyTorch: RA and TT for values, and CIPS and SD for two classes.

Each has its equations, and its constants, in its module of `_papers`. Only what autograd must see
is written again here. Pickles hold the losses' attributes by name, so those are plain values.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import astuple
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from pairlearn._data.targets.target import Atoms, Quantiles, as_target
from pairlearn._estimators.result import Logistic
from pairlearn._papers.bregman import BUILT_IN, Straight, Weights, as_generator, fixed_balance
from pairlearn._papers.margins import ROUNDING
from pairlearn._papers.risk_approximation import chosen_weights, link_for
from pairlearn._papers.sd import CONVEX_LOSSES, checked_prior, risk_factors, risk_shares
from pairlearn._papers.target_transform import UNIFORM, level_link
from pairlearn._utils import checks
from pairlearn._utils.errors import InputError
from pairlearn.torch._losses import (
    PairLoss,
    nonzero,
    one_score,
    pair_scores,
    shares,
    two_sided,
    weights,
)

_GENERATORS: dict[str, Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]] = {
    "squared": lambda h, _: (h * h, 2 * h),
    "kl": lambda h, rest: (h * h.log() + rest * rest.log(), h.log() - rest.log()),
    "poisson": lambda h, _: (h * h.log() - h, h.log()),
}
"""φ and its slope, from h and its complement."""
_MARGINS: dict[str, Callable[[Tensor], Tensor]] = {
    "logistic": lambda m: -logsigmoid(m),
    "squared": lambda m: (1 - m) ** 2 / 4,
    "hinge": lambda m: _hinge(m),
    "unhinged": lambda m: 1 - m,
}


class _BregmanRisk(PairLoss):
    """Xu et al.'s Eq. 7, for h = link(score). With no link, h is the score."""

    def __init__(
        self, generator: str, link: Logistic | None, sides: Weights, balance: float, reduction: str
    ) -> None:
        super().__init__(reduction)
        self.generator, self._balance = generator, balance
        self._link = (link.low, link.high) if link else None
        self._winner, self._loser = (float(side - balance / 2) for side in sides)

    def forward(
        self,
        first: Tensor,
        second: Tensor,
        outcome: Tensor | None = None,
        weight: Tensor | None = None,
        unlabelled: Tensor | None = None,
    ) -> Tensor:
        """Return the risk of a batch.

        Parameters
        ----------
        first, second : Tensor of shape (n_pairs,) or (n_pairs, 1)
            The scores of each pair's two items.
        outcome : Tensor of shape (n_pairs,), optional
            1 if the first is larger, 0 if the second is, or a share. By default all are 1.
        weight : Tensor of shape (n_pairs,), optional
            A weight of k equals k copies.
        unlabelled : Tensor of shape (n_rows,), optional
            The scores of rows drawn from the population. By default each pair's own items stand in
            for those, which is right if the pairs were drawn at random.

        Returns
        -------
        Tensor
            One number or, with `reduction="none"`, one for each pair.
        """
        first, second = pair_scores(first, second)
        won = shares(outcome, "outcome", first)
        of_rows, slopes = self._terms(torch.stack([first, second]))
        if unlabelled is not None:
            of_rows, _ = self._terms(one_score(unlabelled, "unlabelled"))
        wins = torch.stack([won, 1 - won])
        of_answers = ((self._winner * wins + self._loser * (1 - wins)) * slopes).sum(dim=0)
        return self._reduced(of_rows.mean(dim=0) - of_answers, weights(weight, first))

    def _terms(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        """Return what each score adds as one of the population, and φ's slope there."""
        h = rest = self._linked(scores)
        if self._link:
            low, high = self._link
            # In single precision, 1 − h would keep few digits where h is near 1.
            rest = (1 - high) + (high - low) * (-scores).sigmoid()
        value, slope = _GENERATORS[self.generator](h, rest)
        return (h - self._balance) * slope - value, slope

    def _linked(self, scores: Tensor) -> Tensor:
        if self._link is None:
            return scores
        low, high = self._link
        return low + (high - low) * scores.sigmoid()


class RiskApproximationLoss(_BregmanRisk):
    """Xu et al.'s RA: an estimate of the labelled risk, less a constant, so it can be negative.

    Scores are of about unit size, and `predict` takes them to the target's units. The squared risk
    is in variances of the target.

    Parameters
    ----------
    target : Target, array or frozen SciPy distribution, optional
        The distribution of the values. Without it, predictions are percentiles from 0 to 1.
    generator : {"squared", "kl", "poisson"}
        The loss between a value and its prediction.
    weights : {"squared", "absolute"} or (float, float)
        (w₁, w₂), as in `RiskApproximationRegressor`.
    balance : {"even", "winners", "losers"} or float
        λ. With "winners" or "losers", and `unlabelled`, the other side's scores don't count.
    reduction : {"mean", "sum", "none"}
        How the pairs' losses are combined. The mean is weighted.

    Attributes
    ----------
    generator, reduction : str
        As they were given.

    Examples
    --------
    >>> import torch
    >>> from pairlearn.torch import RiskApproximationLoss
    >>> loss = RiskApproximationLoss([10, 20, 30])
    >>> high, low = torch.tensor([0.5]), torch.tensor([-0.5])
    >>> bool(loss(high, low) < loss(low, high))
    True
    >>> loss.predict(torch.zeros(1))
    tensor([20.])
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
        phi = as_generator(checks.choice(generator, "generator", BUILT_IN), *atoms.values[[0, -1]])
        link, _ = link_for(phi, atoms)
        sides = chosen_weights(weights, atoms)
        # Scores stand for standardised values, unless a bounded link takes them to the target.
        centre, unit = astuple(link) if isinstance(link, Straight) else (0.0, 1.0)
        super().__init__(
            generator,
            link if isinstance(link, Logistic) else None,
            Weights(*((side - centre / 2) / unit for side in sides)),
            (fixed_balance(balance, sides) - centre) / unit,
            reduction,
        )
        self._centre, self._unit = centre, unit

    def predict(self, scores: Tensor) -> Tensor:
        """Return each item's value, in the target's units.

        Parameters
        ----------
        scores : Tensor of shape (n_items,) or (n_items, 1)
            The network's outputs.

        Returns
        -------
        Tensor of shape (n_items,)
        """
        return self._centre + self._unit * self._linked(one_score(scores, "scores"))


class TargetTransformLoss(_BregmanRisk):
    """Xu et al.'s TT in its logistic form: σ(score) estimates each item's level F(y).

    It is the risk less a constant, so it can be negative. Only `predict` uses the target.

    Parameters
    ----------
    target : Target, array or frozen SciPy distribution, optional
        The distribution F of the values. Without it, predictions are percentiles from 0 to 1.
    generator : {"squared", "kl", "poisson"}
        The loss on levels.
    balance : {"even", "winners", "losers"} or float
        λ. With "winners" or "losers", and `unlabelled`, the other side's scores don't count.
    reduction : {"mean", "sum", "none"}
        How the pairs' losses are combined. The mean is weighted.

    Attributes
    ----------
    generator, reduction : str
        As they were given.

    Examples
    --------
    >>> import torch
    >>> from pairlearn.torch import TargetTransformLoss
    >>> loss = TargetTransformLoss([10, 20, 30])
    >>> high, low = torch.tensor([1.0]), torch.tensor([-1.0])
    >>> bool(loss(high, low) < loss(low, high))
    True
    >>> loss.predict(torch.zeros(1)).round()
    tensor([20.])
    """

    def __init__(
        self,
        target: Any = None,
        *,
        generator: str = "squared",
        balance: str | float = "even",
        reduction: str = "mean",
    ) -> None:
        link = level_link(BUILT_IN[checks.choice(generator, "generator", BUILT_IN)])
        super().__init__(generator, link, UNIFORM, fixed_balance(balance, UNIFORM), reduction)
        atoms = Quantiles.of(None if target is None else as_target(target)).atoms()
        self._target = atoms.values, atoms.mass

    def predict(self, scores: Tensor) -> Tensor:
        """Return each item's value, in the target's units.

        Parameters
        ----------
        scores : Tensor of shape (n_items,) or (n_items, 1)
            The network's outputs.

        Returns
        -------
        Tensor of shape (n_items,)
            It has no gradient.
        """
        levels = self._linked(one_score(scores, "scores"))
        return levels.new_tensor(Atoms(*self._target).smooth_ppf(levels.numpy(force=True)))


class CIPSLoss(PairLoss):
    """Bao et al.'s ℓ(t·f(x)·f(x′)), with t = 1 for "same" and −1 for "different".

    The sign of f gives the class. The gradient is 0 where f is, so don't start the network there.

    Parameters
    ----------
    loss : {"logistic", "squared", "hinge", "unhinged"}
        ℓ. "unhinged" has no minimum unless the network's output is bounded.
    reduction : {"mean", "sum", "none"}
        How the pairs' losses are combined. The mean is weighted.

    Attributes
    ----------
    loss, reduction : str
        As they were given.

    Examples
    --------
    >>> import torch
    >>> from pairlearn.torch import CIPSLoss
    >>> first, second = torch.tensor([2.0, 2.0]), torch.tensor([1.0, -1.0])
    >>> CIPSLoss("hinge", reduction="none")(first, second, same=torch.ones(2))
    tensor([0., 3.])
    """

    def __init__(self, loss: str = "logistic", *, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.loss = checks.choice(loss, "loss", _MARGINS)

    def forward(
        self, first: Tensor, second: Tensor, same: Tensor, weight: Tensor | None = None
    ) -> Tensor:
        """Return the loss of a batch.

        Parameters
        ----------
        first, second : Tensor of shape (n_pairs,) or (n_pairs, 1)
            The scores of each pair's two items.
        same : Tensor of shape (n_pairs,)
            1 for one class, 0 for two, or a share.
        weight : Tensor of shape (n_pairs,), optional
            A weight of k equals k copies.

        Returns
        -------
        Tensor
            One number or, with `reduction="none"`, one for each pair.
        """
        first, second = pair_scores(first, second)
        losses = two_sided(_MARGINS[self.loss], first * second, shares(same, "same", first))
        return self._reduced(losses, weights(weight, first))


class SDLoss(PairLoss):
    """Shimada et al.'s unbiased estimate of the labelled risk. A score above 0 means class 1.

    A flexible network can take the estimate below 0 by overfitting, so stop on held-out pairs.

    Parameters
    ----------
    prior : float
        The share of class 1 in the population. It must be at least 0.02 from ½.
    risk : {"sd", "su", "du"} or (float, float, float)
        "su" uses the similar pairs and `unlabelled` scores, and "du" the dissimilar pairs and
        those. Three shares mix them, in that order.
    loss : {"squared", "logistic"}
        The loss of a labelled row's margin.
    same_share : float, optional
        The share of "same" among all the answers. By default each batch's own is used, which
        biases the estimate where a batch can lack a kind of answer.
    reduction : {"mean", "sum", "none"}
        How the pairs' losses are combined. The mean is weighted.

    Attributes
    ----------
    prior, loss, same_share, reduction
        As they were given.

    Examples
    --------
    >>> import torch
    >>> from pairlearn.torch import SDLoss
    >>> first, second = torch.tensor([1.0, 1.0]), torch.tensor([1.0, -1.0])
    >>> loss, same = SDLoss(0.7), torch.tensor([1, 0])
    >>> bool(loss(first, second, same) < loss(-first, -second, same))
    True
    """

    def __init__(
        self,
        prior: float,
        *,
        risk: str | tuple[float, float, float] = "sd",
        loss: str = "squared",
        same_share: float | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(reduction)
        self.prior, self._mix = checked_prior(prior), risk_shares(risk)
        self.loss = checks.choice(loss, "loss", CONVEX_LOSSES)
        self.same_share = same_share
        if same_share is not None:
            checks.number(same_share, "same_share", 0, 1)

    def forward(
        self,
        first: Tensor,
        second: Tensor,
        same: Tensor,
        weight: Tensor | None = None,
        unlabelled: Tensor | None = None,
    ) -> Tensor:
        """Return the risk of a batch.

        Parameters
        ----------
        first, second : Tensor of shape (n_pairs,) or (n_pairs, 1)
            The scores of each pair's two items.
        same : Tensor of shape (n_pairs,)
            1 for one class, 0 for two, or a share.
        weight : Tensor of shape (n_pairs,), optional
            A weight of k equals k copies.
        unlabelled : Tensor of shape (n_rows,), optional
            The scores of rows drawn from the population, which SU and DU need.

        Returns
        -------
        Tensor
            One number or, with `reduction="none"`, one for each pair.
        """
        first, second = pair_scores(first, second)
        same, weight = shares(same, "same", first), weights(weight, first)
        kinds, ends = torch.stack([same, 1 - same]), torch.stack([first, second])
        if self.same_share is None:
            seen = (weight * kinds).sum(dim=1) / nonzero(weight.sum())
        else:
            seen = same.new_tensor([self.same_share, 1 - self.same_share])
        similar, dissimilar = kinds / nonzero(seen)[:, None]
        of_similar, of_dissimilar, of_population = risk_factors(self.prior, self._mix)
        losses = similar * self._mean(ends, of_similar)
        losses = losses + dissimilar * self._mean(ends, of_dissimilar)
        if any(of_population):
            if unlabelled is None:
                raise InputError("SU and DU need unlabelled=, the scores of some random rows.")
            losses = losses + self._mean(one_score(unlabelled, "unlabelled"), of_population)
        return self._reduced(losses, weight)

    def _mean(self, scores: Tensor, factors: tuple[float, float]) -> Tensor:
        """Return the mean of a·ℓ(f) + b·ℓ(−f) along the first axis, for the factors (a, b)."""
        (a, b), margin = factors, _MARGINS[self.loss]
        return (a * margin(scores) + b * margin(-scores)).mean(dim=0)


def _hinge(m: Tensor) -> Tensor:
    share = ((1 - m) / ROUNDING + 0.5).clamp(0, 1)
    return torch.where(share < 1, ROUNDING / 2 * share**2, 1 - m)
