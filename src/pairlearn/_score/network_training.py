"""Training a network with PyTorch for each model of a cross-fit, and stopping early.

The loss is any of the library's own: PyTorch gets only its gradient by the scores.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, pairwise

import numpy as np
import torch
from torch import Tensor

from pairlearn._data.answers.pair_counts import PairCounts, gathered, shuffled
from pairlearn._score.cross_fit import Calibration, Candidate, CrossFit, Search, has_stalled
from pairlearn._score.design import Designs
from pairlearn._score.losses import Loss
from pairlearn._score.network import Inputs, Layer
from pairlearn._utils.arrays import Floats, Ints
from pairlearn._utils.extras import threads_restored
from pairlearn._utils.threads import blocks

_MOST_STEPS = 4_000
_BLOCK_ROWS = 4_096

Batch = tuple[Ints, Loss]
"""Some rows, and a mean loss of their scores."""


def fit_network(search: Search, start_penalty: float = 0.01) -> Candidate:
    """Train the networks. For classes they first imitate rough linear fits, at a weak penalty."""
    cross, guides = search.cross, []
    if not cross.task.convex:
        design = search.designs.most_flexible

        def guide(counts: PairCounts, seed: int) -> Floats:
            return design.scores(cross.task.start(design, counts, start_penalty, None, seed))

        guides = cross.run(guide, cross.training, cross.seeds())
    return EpochSearch(search, guides).run()


@dataclass(frozen=True)
class EpochSearch:
    """Training of all models in step, until held-out answers stop gaining."""

    search: Search
    guides: list[Floats]
    """Each network first imitates these scores, if any, which keeps it from poor minima."""
    imitation_steps: int = 100
    batch: int = 256
    first_steps: int = 10
    growth: float = 0.35
    """Gains slow down, so each check comes after this share more steps."""
    patience: int = 3
    min_gain: float = 0.002
    """So many checks that gain less than this share of the loss end the training."""
    most_epochs: int = 15
    """Training also ends when it is past both these and `_MOST_STEPS`."""
    refit_steps: int = 300
    """A refit to fewer pairs may take as many epochs, or this many steps: few pairs need more."""

    def run(self, most_steps: int | None = None) -> Candidate:
        n_pairs = len(self.search.cross.training[-1].first)
        if most_steps is None:
            most_steps = max(_MOST_STEPS, self.most_epochs * n_pairs // self.batch)
        with threads_restored():
            best, steps = self._train(most_steps)
        epochs = -(-steps * min(self.batch, n_pairs) // max(n_pairs, 1))
        return replace(best, refit=partial(self._refit, steps), rounds=epochs)

    def _train(self, most_steps: int) -> tuple[Candidate, int]:
        """Return the models at the best check, and the number of steps to it."""
        cross, shape = self.search.cross, self.search.network
        assert shape is not None
        inputs = self.search.designs.shared(_inputs)
        widths = (*shape.widths(len(inputs.used)), cross.task.n_outputs)
        rngs = list(map(np.random.default_rng, cross.rng.integers(2**63, size=len(cross.training))))
        trainers = [Trainer(inputs, widths, shape.device, rng) for rng in rngs]
        streams = list(map(self._pairs, cross.training, rngs))
        calibration = Calibration(np.ones(1), np.inf)
        if self.guides:
            lessons = list(map(self._lessons, self.guides, cross.training, rngs))
            cross.run(Trainer.train, trainers, lessons)
            calibration = cross.calibrate(self._scores(trainers))
        history, done = list[float](), 0
        while done < most_steps:
            self.search.report((done / most_steps) ** 0.5)
            steps = min(max(self.first_steps, int(done * self.growth)), most_steps - done)
            batches = [self._batches(islice(stream, steps), calibration) for stream in streams]
            cross.run(Trainer.train, trainers, batches)
            done += steps
            fold_scores = self._scores(trainers)
            calibration = cross.calibrate(fold_scores, calibration)
            if calibration.loss < min(history, default=np.inf):
                score = inputs.as_score(trainers[-1].layers())
                best = Candidate(fold_scores, calibration, score), done
            history.append(calibration.loss)
            if has_stalled(history, self.patience, self.min_gain):
                break
        return best

    def _refit(self, steps: int, less: CrossFit) -> Candidate:
        """Train the fold models on fewer answers. The first check with no gain is the last."""
        fraction = len(less.training[0].first) / max(len(self.search.cross.training[0].first), 1)
        search = Search(self.search.designs, less, network=self.search.network)
        hurried = replace(self, search=search, guides=self.guides[:-1], patience=1)
        return hurried.run(max(int(fraction * steps), self.refit_steps))

    def _scores(self, trainers: list["Trainer"]) -> list[Floats]:
        cross = self.search.cross
        return cross.aligned(cross.run(Trainer.scores, trainers), np.asarray)

    def _lessons(
        self, guide: Floats, counts: PairCounts, rng: np.random.Generator
    ) -> Iterator[Batch]:
        if not len(items := np.flatnonzero(counts.degrees)):
            return
        for _ in range(self.imitation_steps):
            rows = rng.choice(items, min(self.batch, len(items)), replace=False)
            loss = self.search.cross.task.imitation(guide[rows], np.full(len(rows), 1 / len(rows)))
            assert loss is not None
            yield rows, loss

    def _pairs(self, counts: PairCounts, rng: np.random.Generator) -> Iterator[PairCounts]:
        """Yield batches of the answers, epoch after epoch, with a mean weight of 1 in all."""
        if not (n_pairs := len(counts.first)):
            return
        n_batches = -(-n_pairs // self.batch)
        counts = counts.summing_to(n_batches)
        while True:
            for places in np.array_split(shuffled(counts.first, counts.second, rng), n_batches):
                yield counts.take(np.sort(places))

    def _batches(self, pairs: Iterator[PairCounts], calibration: Calibration) -> Iterator[Batch]:
        for counts in pairs:
            rows, first, second = gathered(counts.first, counts.second)
            renumbered = replace(counts, first=first, second=second, n_items=len(rows))
            yield rows, self.search.cross.task.loss(renumbered, calibration)


def _inputs(designs: Designs) -> Inputs:
    return Inputs.of(designs.columns, designs.features)


@dataclass
class Trainer:
    """A network under training by AdamW at a constant rate, with a running average of its weights.

    Averaging does the work of a falling rate, and needs no end in sight, which suits early
    stopping. All that is random comes from `rng`, and none of it from PyTorch's own generator.
    """

    inputs: Inputs
    widths: Sequence[int]
    device: torch.device
    rng: np.random.Generator
    rate: float = 3e-3
    decay: float = 0.1
    dropout: float = 0.2
    """These two are strong, since the answers are about few distinct rows."""
    memory: float = 0.2
    """The share of the steps so far that the averaged weights mostly come from."""

    def __post_init__(self) -> None:
        self._steps, rng, device = 0, self.rng, self.device
        start: list[Floats] = []
        for n_in, n_out in pairwise([len(self.inputs.used), *self.widths]):
            reach = min(n_in, 64) ** -0.5 if not start else n_in**-0.5
            start += [rng.uniform(-reach, reach, shape) for shape in ((n_in, n_out), n_out)]
        with _one_thread():
            self._average = [torch.tensor(x, dtype=torch.float32, device=device) for x in start]
            self._weights = [x.clone().requires_grad_() for x in self._average]
        self._optimiser = torch.optim.AdamW(
            self._weights, self.rate, weight_decay=self.decay, fused=True
        )

    def train(self, batches: Iterable[Batch]) -> None:
        with _one_thread():
            for rows, loss in batches:
                scores = self._forward(self._weights, rows, True)
                _, gradient = loss.value_and_gradient(scores.numpy(force=True).astype(float))
                self._optimiser.zero_grad()
                torch.autograd.backward(scores, scores.new_tensor(gradient))
                self._optimiser.step()
                self._steps += 1
                pace = min(1.0, 1 / (self.memory * self._steps))
                for average, weights in zip(self._average, self._weights, strict=True):
                    average.lerp_(weights.detach(), pace)

    def scores(self) -> Floats:
        """Score all rows."""
        with _one_thread():
            parts = blocks(self.inputs.matrix.shape[0], _BLOCK_ROWS)
            scores = torch.cat([self._forward(self._average, rows, False) for rows in parts])
        return scores.numpy(force=True).astype(float)

    def layers(self) -> list[Layer]:
        arrays = [tensor.numpy(force=True).copy() for tensor in self._average]
        return list(zip(arrays[::2], arrays[1::2], strict=True))

    def _forward(self, weights: list[Tensor], rows: Ints | slice, dropout: bool) -> Tensor:
        values = torch.from_numpy(self.inputs.of_rows(rows)).to(self.device)
        for matrix, biases in zip(weights[:-2:2], weights[1:-2:2], strict=True):
            values = torch.addmm(biases, values, matrix).relu_()
            if dropout:
                values = values * self._mask(values.shape)
        return torch.addmm(weights[-1], values, weights[-2])

    def _mask(self, shape: torch.Size) -> Tensor:
        """Draw a dropout mask from random bytes, which is many times faster than PyTorch's."""
        words = self.rng.bit_generator.random_raw(-(-shape.numel() // 8))
        cut = int(256 * self.dropout)
        kept = words.view(np.uint8)[: shape.numel()].reshape(shape) >= cut
        return torch.from_numpy(kept * np.float32(256 / (256 - cut))).to(self.device)


@contextmanager
def _one_thread() -> Iterator[None]:
    """Keep PyTorch to this thread, so that networks train side by side as the other models do.

    The backward pass stays on it too. On PyTorch's own thread for a GPU, cuBLAS would warn that it
    has no context.
    """
    torch.set_num_threads(1)
    in_this_thread = torch.autograd.set_multithreading_enabled
    with torch.inference_mode(False), torch.enable_grad(), in_this_thread(False):
        yield
