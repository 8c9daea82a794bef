"""A linear fit whose pairs are shared out among the workers, which each return a gradient."""

from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import replace
from functools import partial
from threading import Lock
from typing import Any

from pairlearn._data.tally import Tally
from pairlearn._losses.base import Loss
from pairlearn._scorers.design import Design
from pairlearn._scorers.linear import Objective, Sums, sums_of
from pairlearn._threads import blocks, using
from pairlearn._types import Floats

FEWEST_PAIRS = 4_000_000
"""With fewer, a pass on one machine is about as quick as a round trip."""
_ATTEMPTS = 4

MakeLoss = Callable[[Tally], Loss]


class SharedPairs:
    """Every worker gets the design, and some pairs. Then only coefficients and gradients travel."""

    def __init__(self, client: Any) -> None:
        self._client, self._lock = client, Lock()
        self._sent: dict[int, tuple[object, list[Any]]] = {}

    @classmethod
    def if_worthwhile(cls, tally: Tally) -> "SharedPairs | None":
        if len(tally.first) < FEWEST_PAIRS:
            return None
        try:
            from distributed import default_client

            client = default_client()
        except (ImportError, ValueError):  # Dask's local schedulers have no workers.
            return None
        return cls(client) if len(client.nthreads()) > 1 else None

    def objective(self, design: Design, tally: Tally, loss: MakeLoss) -> Objective:
        return partial(self._sums, design, tally, loss)

    def _sums(self, design: Design, tally: Tally, *given: Any) -> Sums:
        """Add up the parts' sums, and send again whatever a lost worker held."""
        for _ in range(_ATTEMPTS):
            try:
                (whole,), parts = self._placed(design), self._placed(tally)
                found = [self._client.submit(_of_part, whole, p, *given, pure=False) for p in parts]
                return Sums._make(map(sum, zip(*self._client.gather(found), strict=True)))
            except (CancelledError, OSError) as error:
                cause = error
                self._sent.clear()
        raise RuntimeError("Dask's workers keep losing the pairs. Check their logs.") from cause

    def _placed(self, data: Design | Tally) -> list[Any]:
        with self._lock:
            if (sent := self._sent.get(id(data))) is None:
                if isinstance(data, Design):
                    futures = self._client.scatter([replace(data)], broadcast=True, hash=False)
                else:
                    n_parts = max(sum(self._client.nthreads().values()), 1)
                    futures = self._client.scatter(_split(data, n_parts), hash=False)
                sent = self._sent[id(data)] = data, futures
        return sent[1]


def _split(tally: Tally, n_parts: int) -> list[Tally]:
    parts = blocks(len(tally.first), len(tally.first) // n_parts + 1) or [slice(0)]
    first, second, yes, no = tally.first, tally.second, tally.yes, tally.no
    return [Tally(first[at], second[at], yes[at], no[at], tally.n_items) for at in parts]


def _of_part(
    design: Design, part: Tally, loss: MakeLoss, coefficients: Floats, curved: bool
) -> Sums:
    with using(1):
        return sums_of(design, loss(part), coefficients, curved)
