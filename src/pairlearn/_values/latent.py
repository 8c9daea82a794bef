"""What a fit to comparisons believes of each row's latent value."""

from dataclasses import dataclass, replace

import numpy as np

from pairlearn._data.answers.labels import KnownLabels
from pairlearn._data.targets.target import Target
from pairlearn._score.bases import Score
from pairlearn._utils.types import Floats, Ints
from pairlearn._values.correction import Labelled
from pairlearn._values.link import Link
from pairlearn._values.validity import LatentLabels, unexplained


@dataclass(frozen=True)
class ExtraVariance:
    """What bounds and stated errors allow for, and predictions leave out."""

    shift: Floats
    variance: Floats
    """Each row's group may lie this far from where the estimates put it, with this variance."""
    between: float
    """The variance of the groups' levels that the items' bounds allow for."""
    of_new_rows: float
    """The part of it that the features or the links give a sign of."""
    own: Floats
    """A further variance for each row, which is below 0 where its spread is small."""
    log_spread: Score | None
    """The log of a factor on a new row's spread."""


@dataclass(frozen=True)
class Latent:
    """Normal beliefs, with an entry for each row of the sample."""

    score: Score
    scores: Floats
    """What each row would get as a new row, which leaves it the standard deviation `spread`."""
    spread: float
    mean: Floats
    variance: Floats
    """These two add the row's own answers."""
    doubt: ExtraVariance
    population: Ints
    """Rows that stand for it, as `FitData` has them."""

    @property
    def centre(self) -> float:
        return float(self.scores[self.population].mean())

    @property
    def total(self) -> float:
        """The population's variance."""
        return float(self.scores[self.population].var() + self.spread**2)

    def link(self, target: Target | None) -> Link:
        """Return the link that the sample gives, with no pass over the other rows."""
        return Link.fit(self.scores[self.population], self.spread, target)

    def labelled(self, known: KnownLabels, link: Link) -> Labelled:
        rows, centre = known.rows, self.centre
        return Labelled(
            LatentLabels.of(known.labels, link, centre, known.weights),
            self.mean[rows] - centre,
            (self.variance + self.doubt.own)[rows],
            self.scores[rows, None] - centre,
            [],
            self.total,
        )

    def attenuated(self, r: float) -> "Latent":
        """Return the beliefs about the truth, if these are about a consensus of that validity."""
        doubt, total = self.doubt, self.total
        spread = float(np.sqrt(unexplained(r, self.spread**2, total)))
        log_spread = doubt.log_spread and doubt.log_spread * (r * self.spread / spread) ** 2
        shared = unexplained(r, doubt.variance, doubt.between)
        return replace(
            self,
            score=self.score * r,
            scores=r * self.scores,
            spread=spread,
            mean=r * self.mean,
            variance=unexplained(r, self.variance, total),
            doubt=replace(
                doubt,
                shift=r * doubt.shift,
                variance=shared,
                own=r**2 * doubt.own,
                log_spread=log_spread,
            ),
        )
