"""`np.unique` for many whole numbers, without its slow indirect sort."""

import numpy as np

from pairlearn._utils.types import Ints


def distinct(keys: Ints) -> tuple[Ints, Ints]:
    """Return the keys in order, once each, and each key's place among them. None is negative."""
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
    new = np.append(True, packed[1:] != packed[:-1])
    place = np.empty(n, dtype=np.intp)
    place[order] = np.cumsum(new) - 1
    return packed[new], place
