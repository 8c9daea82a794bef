"""The likelihood of similarities, for any number of classes."""

import torch
from torch import Tensor, nn

from pairlearn._losses.same_class import LEAST_RATE
from pairlearn._utils import checks
from pairlearn._utils.errors import InputError
from pairlearn.torch._base import PairLoss, matching, outcomes, single, weights, widened

_LEAST_START = 0.02
"""A learned rate would hardly move from nearer to 0."""


class SameClassLoss(PairLoss):
    """The negative log-likelihood of similarities, where P(same) = a + (b − a)·Σₖ Pₖ(x)·Pₖ(x′).

    Scores are K logits an item or, for two classes, the log-odds of the second.

    Parameters
    ----------
    false_same_rate, false_different_rate : float
        How often unlike pairs are answered "same" (a), and like pairs "different" (1 − b). Neither
        is taken as under 0.0001, so the loss stays finite.
    learn_rates : bool
        Make the rates parameters, which start from those values, or from 0.02. Give the optimiser
        this module's `parameters()` too.
    reduction : {"mean", "sum", "none"}
    """

    def __init__(
        self,
        false_same_rate: float = 0.0,
        false_different_rate: float = 0.0,
        *,
        learn_rates: bool = False,
        reduction: str = "mean",
    ) -> None:
        super().__init__(reduction)
        least = _LEAST_START if learn_rates else LEAST_RATE
        a = max(checks.number(false_same_rate, "false_same_rate", 0, 1), least)
        miss = max(checks.number(false_different_rate, "false_different_rate", 0, 1), least)
        if a + miss >= 1:
            raise InputError(
                f"The two rates of mistakes sum to {a + miss:g}, so the answers would say nothing, "
                "or the opposite. Give rates that sum to under 1."
            )
        self._given = a, miss
        # The shares of a, 1 − b and b − a. As a softmax they keep a below b.
        start = torch.tensor([a, miss, 1 - a - miss]).log()
        self.rate_logits = nn.Parameter(start) if learn_rates else None

    @property
    def false_same_rate(self) -> float:
        return self._rate(0)

    @property
    def false_different_rate(self) -> float:
        return self._rate(1)

    def forward(
        self, first: Tensor, second: Tensor, same: Tensor, weight: Tensor | None = None
    ) -> Tensor:
        """`same` is 1 for one class, 0 for two, or a share."""
        p, q = matching(_chances(first, "first"), _chances(second, "second"))
        match, same = (p * q).sum(dim=1), outcomes(same, "same", p)
        a, miss = self._rates()
        gap = 1 - a - miss
        yes, no = a + gap * match, miss + gap * (1 - match)
        return self._reduced(-same * yes.log() - (1 - same) * no.log(), weights(weight, p))

    def _rates(self) -> tuple[Tensor | float, Tensor | float]:
        if self.rate_logits is None:
            return self._given
        parts = widened(self.rate_logits, "rate_logits").softmax(dim=0)
        a, miss, _ = LEAST_RATE + (1 - 2 * LEAST_RATE) * parts
        return a, miss

    @torch.no_grad()
    def _rate(self, which: int) -> float:
        return float(self._rates()[which])


def _chances(scores: Tensor, name: str) -> Tensor:
    scores = widened(scores, name)
    if scores.ndim == 2 and scores.shape[1] > 1:
        return scores.softmax(dim=1)
    scores = single(scores, name)
    return torch.stack([-scores, scores], dim=1).sigmoid()
