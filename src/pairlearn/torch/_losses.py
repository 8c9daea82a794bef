"""The default estimators' two likelihoods in PyTorch, and the checks that every loss shares.

    comparisons     P(first wins) = flip + (1 − 2·flip)·Φ((s − s′)/√2)
    similarities    P(same) = a + (b − a)·Σₖ Pₖ(x)·Pₖ(x′)

The first is `AnswerModel(flip)`, and the second is that of `_score/same_class.py`. They are written
again because autograd must see them. Pickles hold the losses' attributes by name.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from pairlearn._score.same_class import LEAST_RATE
from pairlearn._utils import checks
from pairlearn._utils.errors import InputError

_ROOT_HALF = math.sqrt(0.5)
_LEAST_START = 0.02
"""A learned rate would hardly move from nearer to 0."""


class PairLoss(nn.Module):
    """A loss with one term for each pair, and a weighted reduction."""

    def __init__(self, reduction: str) -> None:
        super().__init__()
        self.reduction = checks.choice(reduction, "reduction", ("mean", "sum", "none"))

    def _reduced(self, losses: Tensor, weight: Tensor) -> Tensor:
        weighted = weight * losses
        if self.reduction == "none":
            return weighted
        return weighted.sum() if self.reduction == "sum" else weighted.sum() / nonzero(weight.sum())


class ProbitLoss(PairLoss):
    """The negative log-likelihood of comparisons, where P(first wins) = Φ((s − s′)/√2).

    Parameters
    ----------
    flip_probability : float
        The chance that an answer was turned round. Above 0 it also bounds what one mistake costs.
    reduction : {"mean", "sum", "none"}
        How the pairs' losses are combined. The mean is weighted.

    Attributes
    ----------
    flip_probability, reduction
        As they were given.

    Examples
    --------
    >>> import torch
    >>> from pairlearn.torch import ProbitLoss
    >>> winners, losers = torch.tensor([1.0, 0.0]), torch.tensor([0.0, 0.0])
    >>> ProbitLoss(reduction="none")(winners, losers).round(decimals=2)
    tensor([0.2700, 0.6900])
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
        """Return the loss of a batch.

        Parameters
        ----------
        first, second : Tensor of shape (n_pairs,) or (n_pairs, 1)
            The scores of each pair's two items.
        outcome : Tensor of shape (n_pairs,), optional
            1 if the first is larger, 0 if the second is, or a share. By default all are 1.
        weight : Tensor of shape (n_pairs,), optional
            A weight of k equals k copies.

        Returns
        -------
        Tensor
            One number or, with `reduction="none"`, one for each pair.
        """
        first, second = pair_scores(first, second)
        margin, won = (first - second) * _ROOT_HALF, shares(outcome, "outcome", first)
        return self._reduced(-two_sided(self._log_chance, margin, won), weights(weight, first))

    def _log_chance(self, margin: Tensor) -> Tensor:
        if flip := self.flip_probability:
            return torch.log(flip + (0.5 - flip) * torch.erfc(-margin * _ROOT_HALF))
        return _log_cdf(margin)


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
        How the pairs' losses are combined. The mean is weighted.

    Attributes
    ----------
    false_same_rate, false_different_rate : float
        The rates as they are now.
    rate_logits : Parameter or None
        What the optimiser changes, if the rates are learned.

    Examples
    --------
    >>> import torch
    >>> from pairlearn.torch import SameClassLoss
    >>> unsure = torch.zeros(1, 3)  # Two such items are of one class a third of the time.
    >>> SameClassLoss()(unsure, unsure, same=torch.ones(1)).round(decimals=2)
    tensor(1.1000)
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
    @torch.no_grad()
    def false_same_rate(self) -> float:
        """How often unlike pairs are taken to be answered "same"."""
        return float(self._rates()[0])

    @property
    @torch.no_grad()
    def false_different_rate(self) -> float:
        """How often like pairs are taken to be answered "different"."""
        return float(self._rates()[1])

    def forward(
        self, first: Tensor, second: Tensor, same: Tensor, weight: Tensor | None = None
    ) -> Tensor:
        """Return the loss of a batch.

        Parameters
        ----------
        first, second : Tensor of shape (n_pairs, n_classes) or (n_pairs,)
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
        p, q = _matching(_probabilities(first, "first"), _probabilities(second, "second"))
        match, same = (p * q).sum(dim=1), shares(same, "same", p)
        a, miss = self._rates()
        gap = 1 - a - miss
        yes, no = a + gap * match, miss + gap * (1 - match)
        return self._reduced(-same * yes.log() - (1 - same) * no.log(), weights(weight, p))

    def _rates(self) -> tuple[Tensor | float, Tensor | float]:
        if self.rate_logits is None:
            return self._given
        parts = _widened(self.rate_logits, "rate_logits").softmax(dim=0)
        a, miss, _ = LEAST_RATE + (1 - 2 * LEAST_RATE) * parts
        return a, miss


def two_sided(term: Callable[[Tensor], Tensor], margin: Tensor, share: Tensor) -> Tensor:
    """Return share·term(margin) + (1 − share)·term(−margin)."""
    # A side with no share must not count, even where its term overflows.
    return share * term(margin * (share > 0)) + (1 - share) * term(-margin * (share < 1))


def nonzero(total: Tensor) -> Tensor:
    """Return 1 for 0, so that the mean over no weight is 0."""
    return torch.where(total > 0, total, 1)


def pair_scores(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """Return one score for each pair's first item, and one for its second."""
    return _matching(one_score(first, "first"), one_score(second, "second"))


def one_score(scores: Tensor, name: str) -> Tensor:
    """Return one score an item, from the shape (n,) or (n, 1)."""
    return _flat(_widened(scores, name), name)


def shares(values: Tensor | None, name: str, scores: Tensor) -> Tensor:
    """Return each pair's share of yes, 1 where none are given."""
    return _per_pair(values, name, scores, 1, "Give 0, 1 or a share between them, and not -1.")


def weights(values: Tensor | None, scores: Tensor) -> Tensor:
    """Return each pair's weight, 1 where none are given."""
    return _per_pair(values, "weight", scores, torch.inf, "Give a weight of 0 or more.")


def _log_cdf(x: Tensor, switch: float = 10.0) -> Tensor:
    """Return log Φ(x), by its asymptotic series below −`switch`.

    The gradient of PyTorch's own `log_ndtr` loses all its digits far out.
    """
    far = x < -switch
    near, t = torch.where(far, 0, x), torch.where(far, -x, switch)
    r = t.reciprocal().square()
    series = torch.log1p(-r * (1 - 3 * r * (1 - 5 * r * (1 - 7 * r * (1 - 9 * r)))))
    tail = series - 0.5 * t * t - torch.log(t) - 0.5 * math.log(2 * math.pi)
    return torch.where(far, tail, torch.log(0.5 * torch.erfc(-near * _ROOT_HALF)))


def _probabilities(scores: Tensor, name: str) -> Tensor:
    scores = _widened(scores, name)
    if scores.ndim == 2 and scores.shape[1] > 1:
        return scores.softmax(dim=1)
    log_odds = _flat(scores, name)
    return torch.stack([-log_odds, log_odds], dim=1).sigmoid()


def _widened(scores: Tensor, name: str) -> Tensor:
    """Turn half precision to single, since it would overflow, or round small chances to 0."""
    if not isinstance(scores, Tensor) or not scores.is_floating_point():
        kind = scores.dtype if isinstance(scores, Tensor) else type(scores).__name__
        raise InputError(f"{name} must be a tensor of floating-point scores, not {kind}.")
    return scores.to(torch.promote_types(scores.dtype, torch.float32))


def _matching(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    if first.shape != second.shape:
        raise InputError(
            f"first has the shape {tuple(first.shape)} and second {tuple(second.shape)}. Give the "
            "scores of each pair's two items."
        )
    return first, second


def _per_pair(values: Tensor | None, name: str, scores: Tensor, most: float, remedy: str) -> Tensor:
    if values is None:
        return scores.new_ones(len(scores))
    if not isinstance(values, Tensor):
        values = torch.tensor(values)  # A copy, as the arrays of a pairs object are read-only.
    values = _flat(values.to(scores.device, scores.dtype), name)
    if len(values) != len(scores):
        raise InputError(f"{name} has {len(values):,} entries, for {len(scores):,} pairs.")
    if not values.is_meta and not torch.compiler.is_compiling():
        bad = ~(values.isfinite() & (values >= 0) & (values <= most))
        if bad.any():
            at = int(bad.nonzero()[0])
            raise InputError(f"{name}[{at}] is {values[at].item():g}. {remedy}")
    return values


def _flat(values: Tensor, name: str) -> Tensor:
    if values.ndim == 0 or values.shape[1:] not in ((), (1,)):
        raise InputError(f"{name} must have the shape (n,) or (n, 1), not {tuple(values.shape)}.")
    return values.flatten()
