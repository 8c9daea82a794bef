"""What the losses share: the checks of their tensors, the weights and the reduction."""

import torch
from torch import Tensor, nn

from pairlearn._utils import checks
from pairlearn._utils.errors import InputError


class PairLoss(nn.Module):
    def __init__(self, reduction: str) -> None:
        super().__init__()
        self.reduction = checks.choice(reduction, "reduction", ("mean", "sum", "none"))

    def _reduced(self, losses: Tensor, weight: Tensor) -> Tensor:
        """The mean is a weighted one, so that a weight of k equals k copies."""
        losses = weight * losses
        if self.reduction == "none":
            return losses
        return losses.sum() if self.reduction == "sum" else losses.sum() / nonzero(weight.sum())


def nonzero(total: Tensor) -> Tensor:
    """Return 1 for 0, so that the mean over no weight is 0."""
    return torch.where(total > 0, total, 1)


def widened(scores: Tensor, name: str) -> Tensor:
    """Half precision would overflow, or round small chances to 0, so it becomes single."""
    if not isinstance(scores, Tensor) or not scores.is_floating_point():
        kind = scores.dtype if isinstance(scores, Tensor) else type(scores).__name__
        raise InputError(f"{name} must be a tensor of floating-point scores, not {kind}.")
    return scores.to(torch.promote_types(scores.dtype, torch.float32))


def single(scores: Tensor, name: str) -> Tensor:
    """Return one score an item, from the shape (n,) or (n, 1)."""
    return _flat(widened(scores, name), name)


def both(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    return matching(single(first, "first"), single(second, "second"))


def matching(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    if first.shape != second.shape:
        raise InputError(
            f"first has the shape {tuple(first.shape)} and second {tuple(second.shape)}. Give the "
            "scores of each pair's two items."
        )
    return first, second


def outcomes(values: Tensor | None, name: str, scores: Tensor) -> Tensor:
    """Return each pair's share of yes, 1 where none are given."""
    return _per_pair(values, name, scores, 1, "Give 0, 1 or a share between them, and not -1.")


def weights(values: Tensor | None, scores: Tensor) -> Tensor:
    return _per_pair(values, "weight", scores, torch.inf, "Give a weight of 0 or more.")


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
