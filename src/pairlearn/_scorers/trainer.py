"""Minimise any loss over a multilayer perceptron, with PyTorch."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from pairlearn._losses.base import Loss
from pairlearn._scorers.network import Inputs, Layer
from pairlearn._utils.threads import blocks
from pairlearn._utils.types import Floats, Ints

_RATE, _DECAY, _DROPPED = 3e-3, 0.1, 0.2
_MEMORY = 0.2
"""The share of the steps so far that the averaged weights mostly come from."""
_BLOCK_ROWS = 4_096

Batch = tuple[Ints, Loss]
"""Some rows, and a mean loss of their scores."""


@contextmanager
def _one_thread() -> Iterator[None]:
    """Networks train side by side, as the other models do, with one thread each.

    The backward pass stays on it too. On PyTorch's own thread for a GPU, cuBLAS would warn that it
    has no context.
    """
    torch.set_num_threads(1)
    in_this_thread = torch.autograd.set_multithreading_enabled
    with torch.inference_mode(False), torch.enable_grad(), in_this_thread(False):
        yield


class Trainer:
    """AdamW at a constant rate. The result is a running average of the weights.

    Averaging does the work of a falling rate, and needs no end in sight, which suits early
    stopping. All that is random comes from `rng`, and none of it from PyTorch's own generator.
    """

    def __init__(
        self, inputs: Inputs, widths: Sequence[int], device: torch.device, rng: np.random.Generator
    ) -> None:
        self._inputs, self._device, self._rng, self._steps = inputs, device, rng, 0
        start: list[Floats] = []
        for n_in, n_out in pairwise([len(inputs.used), *widths]):
            reach = min(n_in, 64) ** -0.5 if not start else n_in**-0.5
            start += [rng.uniform(-reach, reach, shape) for shape in ((n_in, n_out), n_out)]
        with _one_thread():
            self._average = [torch.tensor(x, dtype=torch.float32, device=device) for x in start]
            self._weights = [each.clone().requires_grad_() for each in self._average]
        self._optimiser = torch.optim.AdamW(self._weights, _RATE, weight_decay=_DECAY, fused=True)

    def train(self, batches: Iterable[Batch]) -> None:
        with _one_thread():
            for rows, loss in batches:
                scores = self._forward(self._weights, rows, True)
                _, gradient = loss.value_and_gradient(scores.numpy(force=True).astype(float))
                self._optimiser.zero_grad()
                torch.autograd.backward(scores, scores.new_tensor(gradient))
                self._optimiser.step()
                self._steps += 1
                pace = min(1.0, 1 / (_MEMORY * self._steps))
                for average, weights in zip(self._average, self._weights, strict=True):
                    average.lerp_(weights.detach(), pace)

    def scores(self) -> Floats:
        """Score all rows."""
        with _one_thread():
            parts = blocks(self._inputs.matrix.shape[0], _BLOCK_ROWS)
            found = torch.cat([self._forward(self._average, rows, False) for rows in parts])
        return found.numpy(force=True).astype(float)

    def layers(self) -> list[Layer]:
        arrays = [each.numpy(force=True).copy() for each in self._average]
        return list(zip(arrays[::2], arrays[1::2], strict=True))

    def _forward(self, weights: list[Tensor], rows: Ints | slice, dropout: bool) -> Tensor:
        values = torch.from_numpy(self._inputs.of_rows(rows)).to(self._device)
        for matrix, biases in zip(weights[:-2:2], weights[1:-2:2], strict=True):
            values = torch.addmm(biases, values, matrix).relu_()
            if dropout:
                values = values * self._mask(values.shape)
        return torch.addmm(weights[-1], values, weights[-2])

    def _mask(self, shape: torch.Size) -> Tensor:
        """Random bytes are many times faster to draw than PyTorch's own dropout."""
        words = self._rng.bit_generator.random_raw(-(-shape.numel() // 8))
        kept = words.view(np.uint8)[: shape.numel()].reshape(shape) >= (cut := int(256 * _DROPPED))
        return torch.from_numpy(kept * np.float32(256 / (256 - cut))).to(self._device)
