"""The types of arrays that every layer uses, evenly spread levels, and a quicker `np.unique`."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Complex: TypeAlias = NDArray[np.complex128]
Ints: TypeAlias = NDArray[np.intp]
Bools: TypeAlias = NDArray[np.bool_]
Names: TypeAlias = NDArray[Any]
Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None


def midpoints(n: int) -> Floats:
    """Return n evenly spread levels between 0 and 1."""
    return (np.arange(n) + 0.5) / n


def distinct(keys: Ints) -> tuple[Ints, Ints]:
    """Return the keys in order, once each, and each key's place among them.

    No key may be negative. `np.unique` gives the same, but its indirect sort is slow.
    """
    n, top = len(keys), int(keys.max(initial=0))
    if top < 4 * n:
        present = np.zeros(top + 1, dtype=bool)
        present[keys] = True
        return np.flatnonzero(present), (np.cumsum(present) - 1)[keys]
    bits = n.bit_length()
    if top.bit_length() + bits > 63 or not n:
        return np.unique(keys, return_inverse=True)
    # Each key carries its position in its low bits.
    packed = (keys << bits) | np.arange(n)
    packed.sort()
    order = packed & ((1 << bits) - 1)
    packed >>= bits
    is_new = np.append(True, packed[1:] != packed[:-1])
    place = np.empty(n, dtype=np.intp)
    place[order] = np.cumsum(is_new) - 1
    return packed[is_new], place
