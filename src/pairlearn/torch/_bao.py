"""Bao et al.'s CIPS, and Shimada et al.'s SD, SU and DU."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from pairlearn._papers.margins import ROUNDING
from pairlearn._papers.two_classes import checked_prior, risk_shares
from pairlearn._utils import checks
from pairlearn._utils.errors import InputError
from pairlearn.torch._losses import PairLoss, both, nonzero, outcomes, single, weights


def _hinge(m: Tensor) -> Tensor:
    share = ((1 - m) / ROUNDING + 0.5).clamp(0, 1)
    return torch.where(share < 1, ROUNDING / 2 * share**2, 1 - m)


_MARGINS: dict[str, Callable[[Tensor], Tensor]] = {
    "logistic": lambda m: -logsigmoid(m),
    "squared": lambda m: (1 - m) ** 2 / 4,
    "hinge": _hinge,
    "unhinged": lambda m: 1 - m,
}


class CIPSLoss(PairLoss):
    """Bao et al.'s ℓ(t·f(x)·f(x′)), with t = 1 for "same" and −1 for "different".

    The sign of f gives the class. The gradient is 0 where f is, so don't start the network there.

    Parameters
    ----------
    loss : {"logistic", "squared", "hinge", "unhinged"}
        "unhinged" has no minimum unless the network's output is bounded.
    reduction : {"mean", "sum", "none"}
    """

    def __init__(self, loss: str = "logistic", *, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.loss = checks.choice(loss, "loss", _MARGINS)

    def forward(
        self, first: Tensor, second: Tensor, same: Tensor, weight: Tensor | None = None
    ) -> Tensor:
        """`same` is 1 for one class, 0 for two, or a share."""
        first, second = both(first, second)
        product, same, margin = first * second, outcomes(same, "same", first), _MARGINS[self.loss]
        losses = same * margin(product * (same > 0)) + (1 - same) * margin(-product * (same < 1))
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
    same_share : float, optional
        The share of "same" among all the answers. By default each batch's own is used, which
        biases the estimate where a batch can lack a kind of answer.
    reduction : {"mean", "sum", "none"}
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
        self.prior, self._mix = checked_prior(prior), risk_shares(risk).tolist()
        self.loss = checks.choice(loss, "loss", ("squared", "logistic"))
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
        """`unlabelled` has the scores of rows drawn from the population, which SU and DU need."""
        first, second = both(first, second)
        same, weight = outcomes(same, "same", first), weights(weight, first)
        (sd, su, du), p, n = self._mix, self.prior, 1 - self.prior
        if self.same_share is None:
            seen = [(weight * part).sum() / nonzero(weight.sum()) for part in (same, 1 - same)]
        else:
            seen = list(same.new_tensor([self.same_share, 1 - self.same_share]))
        similar = (p * p + n * n) * same / nonzero(seen[0])
        dissimilar = 2 * p * n * (1 - same) / nonzero(seen[1])
        positive, negative = self._corrected(torch.stack([first, second])).mean(dim=1)
        losses = sd * (similar * positive + dissimilar * negative)
        losses = losses + (su * similar - du * dissimilar) * (positive - negative)
        if su or du:
            if unlabelled is None:
                raise InputError("SU and DU need unlabelled=, the scores of some random rows.")
            positive, negative = self._corrected(single(unlabelled, "unlabelled")).mean(dim=1)
            losses = losses + su * negative + du * positive
        return self._reduced(losses, weight)

    def _corrected(self, scores: Tensor) -> Tensor:
        """Return L(z, +1) and L(z, −1). Their difference is L̃(z)."""
        p, n, margin = self.prior, 1 - self.prior, _MARGINS[self.loss]
        up, down = margin(scores), margin(-scores)
        return torch.stack([p * up - n * down, p * down - n * up]) / (p - n)
