"""From a pairs object to batches in which each item appears once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import ceil
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset, Sampler, default_collate

from pairlearn._data.answers.pair_counts import gathered, shuffled
from pairlearn._data.answers.pairs import Pairs
from pairlearn._utils import checks
from pairlearn._utils.arrays import Seed
from pairlearn._utils.errors import InputError
from pairlearn._utils.threads import blocks


class PairBatch(NamedTuple):
    """Some pairs, and each of their items once. A `PairDataset` makes it.

    Attributes
    ----------
    items : Tensor, or whatever a data set's entries collate to
        The network's input.
    first, second : Tensor of shape (n_pairs,)
        The places in `items` of each pair's two items.
    answer : Tensor of shape (n_pairs,)
        The pairs' `outcome`, or `same`.
    weight : Tensor of shape (n_pairs,)
        The pairs' weights.
    rows : Tensor of shape (n_items,)
        The row that each of `items` came from.

    Examples
    --------
    >>> import torch
    >>> from pairlearn import Comparisons
    >>> from pairlearn.torch import PairDataset
    >>> batch = PairDataset(torch.arange(5.0), Comparisons([4, 4], [0, 2], n_items=5))[:]
    >>> first, second, answer, weight = batch.pair_up(10 * batch.items)
    >>> first, second
    (tensor([40., 40.]), tensor([ 0., 20.]))
    """

    items: Any
    first: Tensor
    second: Tensor
    answer: Tensor
    weight: Tensor
    rows: Tensor

    def to(self, device: str | torch.device, non_blocking: bool = False) -> PairBatch:
        """Move every tensor to a device.

        Parameters
        ----------
        device : str or torch.device
            Such as "cuda".
        non_blocking : bool
            As in `Tensor.to`.

        Returns
        -------
        PairBatch
        """
        return PairBatch(*_moved(list(self), torch.device(device), non_blocking))

    def pair_up(self, scores: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Turn the items' scores into a loss's arguments.

        Parameters
        ----------
        scores : Tensor
            The network's output for `items`.

        Returns
        -------
        first, second, answer, weight : Tensor
            One entry a pair.
        """
        if len(scores) != len(self.rows):
            raise InputError(
                f"There are {len(scores):,} scores for the batch's {len(self.rows):,} items."
            )
        return scores[self.first], scores[self.second], self.answer, self.weight


class PairDataset(Dataset[PairBatch]):
    """Gives a `PairBatch` for a list of pairs' positions.

    Use it as `DataLoader(dataset, sampler=PairSampler(pairs), batch_size=None)`.

    Parameters
    ----------
    items : tensor, array, list or map-style Dataset
        One entry for each row that the pairs number. A data set's entries are collated as usual.
    pairs : Comparisons or Similarities
        The answers.

    Attributes
    ----------
    items, pairs
        As they were given.

    Examples
    --------
    >>> import torch
    >>> from torch.utils.data import DataLoader
    >>> from pairlearn import Comparisons
    >>> from pairlearn.torch import PairDataset, PairSampler
    >>> pairs = Comparisons([0, 1, 2], [1, 2, 3], n_items=4)
    >>> dataset = PairDataset(torch.eye(4), pairs)
    >>> loader = DataLoader(dataset, sampler=PairSampler(pairs, 2), batch_size=None)
    >>> [len(batch.answer) for batch in loader]
    [2, 1]
    """

    def __init__(self, items: Any, pairs: Pairs) -> None:
        self.items, self.pairs = items, _checked(pairs)
        if hasattr(items, "columns"):
            raise InputError("items is a data frame. Give its numbers as an array or a tensor.")
        if len(items) != pairs.n_items:
            raise InputError(
                f"items has {len(items):,} entries, but the pairs are about {pairs.n_items:,}. "
                "For a subset, pass items[rows] and pairs[rows]."
            )

    def __len__(self) -> int:
        return self.pairs.n_pairs

    def __getitem__(self, index: Sequence[int] | slice) -> PairBatch:
        if not isinstance(index, slice) and not np.ndim(index):
            raise InputError(
                "A PairDataset gives whole batches. Use DataLoader(dataset, "
                "sampler=PairSampler(pairs), batch_size=None)."
            )
        pairs, at = self.pairs, index if isinstance(index, slice) else np.asarray(index)
        rows, first, second = gathered(pairs.first[at], pairs.second[at])
        if isinstance(self.items, Tensor | np.ndarray):
            items = torch.as_tensor(self.items[rows])
        else:
            items = default_collate([self.items[row] for row in rows.tolist()])
        return PairBatch(
            items,
            torch.tensor(first),
            torch.tensor(second),
            torch.tensor(pairs._answer[at], dtype=torch.get_default_dtype()),
            torch.tensor(pairs.weight[at], dtype=torch.get_default_dtype()),
            torch.tensor(rows),
        )


class PairSampler(Sampler[list[int]]):
    """Yields every pair's position once an epoch, in batches.

    The order is random, but pairs that share an item tend to share a batch, which leaves the
    network fewer items to score.

    Parameters
    ----------
    pairs : Comparisons or Similarities
        The answers.
    batch_size : int
        The pairs in a batch. It has at most twice as many items.
    random_state : int, RandomState or Generator, optional
        Each epoch has a new order. By default the seed comes from PyTorch's generator, so
        `torch.manual_seed` fixes it.

    Attributes
    ----------
    pairs, batch_size
        As they were given.

    Examples
    --------
    >>> from pairlearn import Comparisons
    >>> from pairlearn.torch import PairSampler
    >>> sampler = PairSampler(Comparisons([0, 1, 2], [1, 2, 3], n_items=4), 2, random_state=0)
    >>> sorted(position for batch in sampler for position in batch)
    [0, 1, 2]
    """

    def __init__(self, pairs: Pairs, batch_size: int = 128, *, random_state: Seed = None) -> None:
        self.pairs = _checked(pairs)
        self.batch_size = checks.whole_number(batch_size, "batch_size", 1)
        self._rng = None if random_state is None else checks.generator(random_state)

    def __len__(self) -> int:
        return ceil(self.pairs.n_pairs / self.batch_size)

    def __iter__(self) -> Iterator[list[int]]:
        rng = self._rng or np.random.default_rng(int(torch.randint(2**62, (), device="cpu")))
        order = shuffled(self.pairs.first, self.pairs.second, rng)
        for part in blocks(len(order), self.batch_size):
            yield order[part].tolist()


def _checked(pairs: object) -> Pairs:
    if not isinstance(pairs, Pairs):
        raise InputError(f"pairs must be Comparisons or Similarities, not {type(pairs).__name__}.")
    pairs._refuse_empty()
    return pairs


def _moved(value: Any, device: torch.device, non_blocking: bool) -> Any:
    if isinstance(value, dict):
        return {key: _moved(part, device, non_blocking) for key, part in value.items()}
    if isinstance(value, list):
        return [_moved(part, device, non_blocking) for part in value]
    return value.to(device, non_blocking=non_blocking) if hasattr(value, "to") else value
