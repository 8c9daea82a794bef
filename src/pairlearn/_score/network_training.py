"""Training a network for each fold model, and stopping on held-out answers.

Minimise any loss over a multilayer perceptron, with PyTorch.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pairlearn._data.answers.pair_counts import PairCounts, gathered, shuffled
from pairlearn._score.blend import Search, has_stalled
from pairlearn._score.cross_fit import Calibration, Candidate, CrossFit, Task
from pairlearn._score.design import Design
from pairlearn._score.designs import Designs
from pairlearn._score.losses import Loss
from pairlearn._score.network import Inputs, Layer
from pairlearn._utils.extras import threads_restored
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


_BATCH = 256
_FIRST_STEPS, _IMITATION_STEPS = 10, 100
_MOST_STEPS, _MOST_EPOCHS = 4_000, 15
"""Training ends when it is past both."""
_REFIT_STEPS = 300
"""A refit to fewer pairs may take as many epochs, or this many steps: few pairs need more."""
_GROWTH, _PATIENCE = 0.35, 3
"""Each check comes after this share more steps. So many with no real gain end the training."""
_REAL_GAIN = 0.002
_START_PENALTY = 0.01


@dataclass(frozen=True)
class Plan:
    inputs: Inputs
    hidden: tuple[int, ...]
    device: Any


def fit_network(designs: Designs, cross: CrossFit, search: Search) -> Candidate:
    shape, inputs = search.network, designs.inputs
    assert shape is not None
    guides = None if cross.task.convex else _guides(designs.most_flexible, cross)
    plan = Plan(inputs, shape.widths(len(inputs.used)), shape.device)
    return search_epochs(plan, cross, guides, search.report)


def _guides(design: Design, cross: CrossFit) -> list[Floats]:
    """Return the scores of rough linear fits, which keep the networks from poor minima."""
    return cross.run(
        lambda counts, seed: design.scores(
            cross.task.start(design, counts, _START_PENALTY, None, seed)
        ),
        cross.training,
        cross.rng.integers(2**31, size=len(cross.training)).tolist(),
    )


def search_epochs(
    plan: Plan,
    cross: CrossFit,
    guides: list[Floats] | None,
    report: Callable[[float], None],
    hurry: int = 0,
) -> Candidate:
    """Train all fold models in step, until held-out answers stop gaining.

    With `hurry`, there are at most that many steps, and the first check with no gain is the last.
    """
    task, n_pairs = cross.task, len(cross.training[-1].first)
    rngs = list(map(np.random.default_rng, cross.rng.integers(2**63, size=len(cross.training))))
    most = hurry or max(_MOST_STEPS, _MOST_EPOCHS * n_pairs // _BATCH)
    known = Calibration(np.ones(1), np.inf)
    with threads_restored():
        trainers = [
            Trainer(plan.inputs, (*plan.hidden, task.n_outputs), plan.device, r) for r in rngs
        ]
        streams = list(map(_pairs, cross.training, rngs))
        if guides:
            lessons = [
                _lessons(task, *each) for each in zip(guides, cross.training, rngs, strict=False)
            ]
            cross.run(Trainer.train, trainers, lessons)
        if not task.convex:
            known = cross.calibrate(_aligned(cross, trainers), None)
        history: list[float] = []
        done = 0
        while done < most:
            report((done / most) ** 0.5)
            steps = min(max(_FIRST_STEPS, int(done * _GROWTH)), most - done)
            batches = [_batches(task, known, islice(stream, steps)) for stream in streams]
            cross.run(Trainer.train, trainers, batches)
            done += steps
            fold_scores = _aligned(cross, trainers)
            known = cross.calibrate(fold_scores, known)
            if known.loss < min(history, default=np.inf):
                best = known, fold_scores, trainers[-1].layers(), done
            history.append(known.loss)
            if has_stalled(history, 1 if hurry else _PATIENCE, _REAL_GAIN):
                break
    calibration, fold_scores, layers, steps = best

    def again(less: CrossFit) -> Candidate:
        fraction = len(less.training[0].first) / max(len(cross.training[0].first), 1)
        allowed = max(int(fraction * steps), _REFIT_STEPS)
        return search_epochs(plan, less, guides and guides[:-1], lambda _: None, allowed)

    epochs = -(-steps * min(_BATCH, n_pairs) // max(n_pairs, 1))
    return Candidate(fold_scores, calibration, plan.inputs.as_score(layers), True, again, epochs)


def _aligned(cross: CrossFit, trainers: list[Trainer]) -> list[Floats]:
    """Return the fold models' scores, with their outputs in the order of the last one's."""
    *others, last = cross.run(Trainer.scores, trainers)
    return [*(own @ cross.task.alignment(own, last) for own in others), last]


def _pairs(counts: PairCounts, rng: np.random.Generator) -> Iterator[PairCounts]:
    """Yield batches of the answers, epoch after epoch, with a mean weight of 1 in all."""
    if not (n_pairs := len(counts.first)):
        return
    n_batches = -(-n_pairs // _BATCH)
    counts = counts.summing_to(n_batches)
    while True:
        for at in map(
            np.sort, np.array_split(shuffled(counts.first, counts.second, rng), n_batches)
        ):
            yield counts.take(at)


def _batches(task: Task, known: Calibration, batches: Iterator[PairCounts]) -> Iterator[Batch]:
    for counts in batches:
        rows, first, second = gathered(counts.first, counts.second)
        yield rows, task.loss(replace(counts, first=first, second=second, n_items=len(rows)), known)


def _lessons(
    task: Task, guide: Floats, counts: PairCounts, rng: np.random.Generator
) -> Iterator[Batch]:
    items = np.flatnonzero(counts.degrees)
    for _ in range(_IMITATION_STEPS if len(items) else 0):
        rows = rng.choice(items, min(_BATCH, len(items)), replace=False)
        if loss := task.imitation(guide[rows], np.full(len(rows), 1 / len(rows))):
            yield rows, loss
