"""What expectation propagation gets wrong where the answers all but fix the order in a group.

It treats the items as independent. So it counts a pair again in each chain that implies it, which
pushes the items apart. And it misses that neighbours in the order can still move together.
"""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri

from pairlearn._inference.values.posterior import ValuePosterior
from pairlearn._utils.types import Floats, Ints

_DENSE = 0.1
"""Answers that leave this much of the items' variance have few such chains."""
_DRAWS = 50_000


def order_variance(posterior: ValuePosterior, group: Ints) -> Floats:
    """Return the variance of each item's order statistic, as far as its answers make it one."""
    rho, sizes = posterior.item_variance, np.bincount(group)
    centre = (np.bincount(group, posterior.prior) / sizes)[group]
    total = rho + (np.bincount(group, (posterior.prior - centre) ** 2) / sizes)[group]
    n = sizes[group]
    level = np.clip(ndtr((posterior.mean - centre) / np.sqrt(total)), 0.5 / n, 1 - 0.5 / n)
    squared_density = np.exp(-(ndtri(level) ** 2)) / (2 * np.pi)
    variance = total * level * (1 - level) / ((n + 2) * squared_density)
    resolved = np.maximum(1 - posterior.variance / rho, 0)
    return variance * resolved**2


def matched(posterior: ValuePosterior, group: Ints) -> ValuePosterior:
    """Move the means, in their order, until each group's values are spread as its priors say."""
    n, rho = len(group), posterior.item_variance
    if (weight := 1 - posterior.variance.mean() / (_DENSE * rho)) <= 0:
        return posterior
    times = 1 + _DRAWS // n
    noise = np.random.default_rng(0).permutation(ndtri((np.arange(times * n) + 0.5) / (times * n)))
    noise = noise.reshape(times, n)
    found = (posterior.mean + np.sqrt(posterior.variance) * noise).ravel()
    wanted, groups = (posterior.prior + np.sqrt(rho) * noise).ravel(), np.tile(group, times)
    moves = -found
    moves[np.lexsort((found, groups))] += wanted[np.lexsort((wanted, groups))]
    return replace(posterior, mean=posterior.mean + weight * moves.reshape(times, n).mean(axis=0))
