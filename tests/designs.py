"""Ways to choose pairs, and simulated answers to them."""

import numpy as np


def draw(n_items, n_pairs, rng):
    first = rng.integers(n_items, size=n_pairs)
    return np.stack([first, (first + rng.integers(1, n_items, n_pairs)) % n_items])


DESIGNS = {
    "small": lambda rng: draw(24, 280, rng),
    "groups": lambda rng: draw(10, 300, rng) + np.arange(300) % 8 * 10,
    "baseline": lambda rng: np.stack([np.arange(1, 81), np.zeros(80, int)]),
    "small baseline": lambda rng: np.repeat([np.arange(1, 29), np.zeros(28, int)], 8, axis=1),
    "once": lambda rng: np.arange(300).reshape(2, -1),
}


def answer(kind, y, ends, rng, **given):
    """Answer with a few mistakes. The classes are the signs of `y`."""
    first, second = y[ends] + 0.2 * rng.standard_normal(ends.shape)
    said = (first > 0) == (second > 0) if kind._alike else first > second
    return kind(*ends, said, n_items=len(y), **given)
