"""How much the answer about a pair would tell, by what a model believes of its items."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from pairlearn._judges.answer_model import AnswerModel
from pairlearn._losses.same_class import Rates
from pairlearn._utils.types import Floats, Ints

_SUREST = 0.5
"""The share of a class's items that serve as its examples."""


class Belief(Protocol):
    is_symmetric: ClassVar[bool]
    """Whether `information` is about both items, and not about the first alone."""

    @property
    def fraction_to_check(self) -> float:
        """The share of the pairs that test what the model is sure of."""

    def partners(self, subjects: Ints, among: Ints, rng: np.random.Generator) -> Ints:
        """Draw a promising partner for each subject."""

    def information(self, first: Ints, second: Ints) -> Floats:
        """Return each answer's Fisher information about the score that `directions` describes."""

    def directions(self, basis: Floats, first: Ints, second: Ints) -> Floats:
        """Return how the score that each answer is about depends on the coefficients."""


@dataclass(frozen=True)
class Order:
    """An answer is about the difference of two scores, and tells most where they are close."""

    is_symmetric: ClassVar[bool] = True
    fraction_to_check: ClassVar[float] = 0.0
    scores: Floats
    variances: Floats
    """Of the items' latent values about their scores."""
    judge_noise: float
    flip: float

    def partners(self, subjects: Ints, among: Ints, rng: np.random.Generator) -> Ints:
        among = among[np.argsort(self.scores[among], kind="stable")]
        scores, own = self.scores[among], self.scores[subjects]
        reach = 1.5 * np.sqrt(self.variances[subjects] + self.judge_noise)
        low = np.maximum(np.searchsorted(scores, own - reach) - 2, 0)
        high = np.minimum(np.searchsorted(scores, own + reach) + 2, len(among))
        return among[rng.integers(low, high)]

    def information(self, first: Ints, second: Ints) -> Floats:
        of_items = self.variances[first] + self.variances[second]
        variance = of_items + 2 * self.judge_noise
        margin = np.minimum(np.abs(self.scores[first] - self.scores[second]) / np.sqrt(variance), 6)
        log_upset, slope = AnswerModel(self.flip).at_margin(-margin)
        return slope**2 / np.expm1(-log_upset) * of_items / variance / 2

    def directions(self, basis: Floats, first: Ints, second: Ints) -> Floats:
        return basis[first] - basis[second]


@dataclass(frozen=True)
class Likeness:
    """Beside a sure example of a class, an answer is as good as a label for the first item."""

    is_symmetric: ClassVar[bool] = False
    classes: Floats
    rates: Rates

    @property
    def fraction_to_check(self) -> float:
        """Of two classes, random pairs check enough. Of many, they are nearly all different."""
        return 0.5 - 1 / self.classes.shape[1]

    def partners(self, subjects: Ints, among: Ints, rng: np.random.Generator) -> Ints:
        p = self.classes[among]
        drawn = (self.classes[subjects].cumsum(axis=1) < rng.random((len(subjects), 1))).sum(axis=1)
        drawn = np.minimum(drawn, p.shape[1] - 1)
        surest = np.argsort(-p, axis=0, kind="stable")
        n_sure = np.maximum(_SUREST * p.sum(axis=0), min(3, len(p))).astype(np.intp)
        return among[surest[rng.integers(n_sure[drawn]), drawn]]

    def information(self, first: Ints, second: Ints) -> Floats:
        own, other = self.classes[first], self.classes[second]
        match = np.einsum("ij,ij->i", own, other)
        same, gap = self.rates.chance_of_same(match), self.rates.if_same - self.rates.if_different
        slopes = gap * own * (other - match[:, None])
        return np.sum(slopes**2, axis=1) / (2 * same * (1 - same))

    def directions(self, basis: Floats, first: Ints, second: Ints) -> Floats:
        return basis[first]
