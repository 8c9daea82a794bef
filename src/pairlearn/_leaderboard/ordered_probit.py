"""The ordered probit (McKelvey and Zavoina, 1975): from scores to grades, through graded anchors.

    P(grade ≤ g | θ) = Φ((c_g − θ)/s)

An item's θ is normal about its score, which adds its variance to s². The cuts c are in order, and
have a normal prior. Each anchor bears on two neighbouring cuts only, so their posterior is a chain.
It is found exactly on a grid, by one pass forwards and one backwards.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, softmax

from pairlearn._leaderboard.equating import MISFIT_PRIOR, MISFITS
from pairlearn._utils.arrays import Floats, Ints


@dataclass(frozen=True)
class Cuts:
    """The posterior of the cuts between the grades."""

    grid: Floats
    noises: Floats
    """The values of s."""
    chances: Floats
    """For each s and each cut, the chance of that s and of each point of the grid."""

    @classmethod
    def of(
        cls,
        grades: Ints,
        scores: Floats,
        variances: Floats,
        n_grades: int,
        spread: float,
        n_points: int = 121,
    ) -> "Cuts":
        """Fit the anchors' grades, numbered from the worst. `spread` is that of all true scores."""
        width = max(spread, scores.std())
        standard = np.linspace(-4, 4, n_points)
        grid, prior = scores.mean() + width * standard, np.exp(-(standard**2) / 2)
        noises = spread * MISFITS / np.sqrt(1 - MISFITS**2)
        chances, evidence = [], np.log(MISFIT_PRIOR)
        for k, noise in enumerate(noises):
            under = ndtr((grid - scores[:, None]) / np.sqrt(variances + noise**2)[:, None])
            marginals, log_evidence = _chain([under[grades == g] for g in range(n_grades)], prior)
            chances.append(marginals)
            evidence[k] += log_evidence
        return cls(grid, noises, softmax(evidence)[:, None, None] * np.array(chances))

    @property
    def places(self) -> Floats:
        """Each cut's mean."""
        return np.asarray(self.chances.sum(axis=0) @ self.grid)

    def probabilities(self, scores: Floats, variances: Floats) -> Floats:
        """Return each item's chance of each grade."""
        at_most = sum(
            ndtr((self.grid - scores[:, None]) / np.sqrt(variances + noise**2)[:, None]) @ chances.T
            for noise, chances in zip(self.noises, self.chances, strict=True)
        )
        return np.diff(at_most, prepend=0, append=1, axis=1)


def _chain(under: list[Floats], prior: Floats) -> tuple[Floats, float]:
    """Return each cut's posterior on the grid, and the log evidence.

    `under` has a matrix for each grade: its anchors' chances of lying under each point.
    """
    in_order = np.triu(np.ones((len(prior),) * 2), 1)
    logs = [np.log(under[0] + 1e-30).sum(axis=0)[None]]
    for anchors in under[1:-1]:
        between = (np.log(np.maximum(row - row[:, None], 1e-30)) for row in anchors)
        logs.append(np.where(in_order, sum(between, 0 * in_order), -np.inf))
    logs.append(np.log(1 - under[-1] + 1e-30).sum(axis=0)[:, None])
    links = [link + np.log(prior) for link in logs[:-1]] + logs[-1:]
    forwards, backwards = [np.zeros(1)], [np.zeros(1)]
    for early, late in zip(links, links[::-1], strict=True):
        forwards.append(np.logaddexp.reduce(forwards[-1][:, None] + early, axis=0))
        backwards.append(np.logaddexp.reduce(late + backwards[-1], axis=1))
    return softmax(np.add(forwards[1:-1], backwards[-2:0:-1]), axis=1), float(forwards[-1][0])
