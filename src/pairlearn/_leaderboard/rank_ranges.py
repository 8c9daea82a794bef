"""Each item's range of rank: the central part of the ranks that it gets in draws of all scores."""

import numpy as np
from scipy import linalg
from scipy.special import ndtri

from pairlearn._judges.bradley_terry import Posterior
from pairlearn._judges.clustered_errors import Errors
from pairlearn._utils.types import Floats, Ints


def rank_ranges(
    posterior: Posterior, errors: Errors, level: float, order: Ints, n_draws: int = 4_000
) -> tuple[Ints, Ints]:
    """Return the best rank and the worst. Nothing is sure of two items that no answers connect.

    The draws go to the items in this `order`, so that the order of the answers changes nothing.
    """
    n, rng = len(order), np.random.default_rng(0)
    se, margins = errors.se[order], errors.margins(level)[order]
    correlation = errors.covariance[np.ix_(order, order)] / np.outer(se, se)
    # A sandwich need not be positive definite.
    values, vectors = linalg.eigh(correlation, driver="evd", overwrite_a=True)
    root = (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T
    root *= margins / ndtri((1 + level) / 2) / np.linalg.norm(root, axis=0)
    draws = rng.standard_normal((n_draws, n)) @ root
    draws += _real_share(posterior, errors) ** 0.5 * posterior.scores[order]
    best, worst, component = (
        np.empty(n, np.int64),
        np.empty(n, np.int64),
        posterior.component[order],
    )
    tail = int(n_draws * (1 - level) / 2)
    for k in range(component.max() + 1):
        own = np.flatnonzero(component == k)
        ranks = np.sort(1 + (-draws[:, own]).argsort(axis=1).argsort(axis=1), axis=0)
        best[order[own]], worst[order[own]] = ranks[tail], ranks[-1 - tail] + n - len(own)
    return best, worst


def _real_share(posterior: Posterior, errors: Errors) -> float:
    """Return the share of the scores' variance that is no noise, after James and Stein.

    The prior has taken out the noise of independent answers, but not that of clusters.
    """
    scores, n = posterior.scores, len(posterior.scores)
    noise: Floats = np.diag(errors.covariance) - posterior.has_prior * np.diag(posterior.covariance)
    share = 1 - max(n - 3, 0) / (n - 1) * noise[:n].sum() / (scores @ scores + 1e-12)
    return float(np.clip(share, 0.05, 1))
