"""Losses and batches for training your own PyTorch network on pairs. It needs the extra `torch`."""

from pairlearn._utils.extras import require_torch as _require_torch

_require_torch()

from pairlearn.torch._batches import PairBatch, PairDataset, PairSampler
from pairlearn.torch._losses import ProbitLoss, SameClassLoss
from pairlearn.torch._papers import CIPSLoss, RiskApproximationLoss, SDLoss, TargetTransformLoss

__all__ = [
    "CIPSLoss",
    "PairBatch",
    "PairDataset",
    "PairSampler",
    "ProbitLoss",
    "RiskApproximationLoss",
    "SDLoss",
    "SameClassLoss",
    "TargetTransformLoss",
]

for _name in __all__:  # So that pickles name no private module.
    globals()[_name].__module__ = __name__
