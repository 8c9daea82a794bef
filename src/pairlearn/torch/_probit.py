"""The probit loss for comparisons."""

import math

import torch
from torch import Tensor

from pairlearn._utils import checks
from pairlearn.torch._base import PairLoss, both, outcomes, weights

_ROOT_HALF, _FAR = math.sqrt(0.5), 10.0


class ProbitLoss(PairLoss):
    """The negative log-likelihood of comparisons, where P(first wins) = Φ((s − s′)/√2).

    Parameters
    ----------
    flip_probability : float
        The chance that an answer was turned round. Above 0 it also bounds what one mistake costs.
    reduction : {"mean", "sum", "none"}
    """

    def __init__(self, *, flip_probability: float = 0.0, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.flip_probability = checks.flip_probability(flip_probability, "flip_probability")

    def forward(
        self,
        first: Tensor,
        second: Tensor,
        outcome: Tensor | None = None,
        weight: Tensor | None = None,
    ) -> Tensor:
        """`outcome` is 1 if the first is larger, 0 if the second is, or a share. None is all 1."""
        first, second = both(first, second)
        margin, won = (first - second) * _ROOT_HALF, outcomes(outcome, "outcome", first)
        # A side with no share must not count, even where its loss overflows.
        if_won, if_lost = margin * (won > 0), -margin * (won < 1)
        losses = -won * self._log_chance(if_won) - (1 - won) * self._log_chance(if_lost)
        return self._reduced(losses, weights(weight, first))

    def _log_chance(self, margin: Tensor) -> Tensor:
        if flip := self.flip_probability:
            return torch.log(flip + (0.5 - flip) * torch.erfc(-margin * _ROOT_HALF))
        return _log_cdf(margin)


def _log_cdf(x: Tensor) -> Tensor:
    """log Φ(x). The gradient of PyTorch's own `log_ndtr` loses all its digits far out."""
    far = x < -_FAR
    near, t = torch.where(far, 0, x), torch.where(far, -x, _FAR)
    r = t.reciprocal().square()
    series = torch.log1p(-r * (1 - 3 * r * (1 - 5 * r * (1 - 7 * r * (1 - 9 * r)))))
    tail = series - 0.5 * t * t - torch.log(t) - 0.5 * math.log(2 * math.pi)
    return torch.where(far, tail, torch.log(0.5 * torch.erfc(-near * _ROOT_HALF)))
