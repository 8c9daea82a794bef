"""From scores to values or classes. The default regressor's output is a `Link`."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pairlearn._data.targets.quantiles import Quantiles
from pairlearn._data.targets.target import Target
from pairlearn._inference.evaluation.naming import Names
from pairlearn._losses.links import Logistic
from pairlearn._losses.softmax import probabilities
from pairlearn._utils.types import Floats


@dataclass(frozen=True)
class _Uncoupled:
    """The output of one of Xu et al.'s regressors."""

    quantiles: Quantiles

    def target(self) -> Target | None:
        return self.quantiles.target()


@dataclass(frozen=True)
class Direct(_Uncoupled):
    """RA's score is the value, or is taken between bounds to give it."""

    bounds: Logistic | None

    def mean(self, scores: Floats) -> Floats:
        return scores if self.bounds is None else self.bounds(scores)[0]


@dataclass(frozen=True)
class ByLevel(_Uncoupled):
    """TT's score gives a level in its logistic form, which has bounds, and else the value."""

    bounds: Logistic | None

    def mean(self, scores: Floats) -> Floats:
        if self.bounds is None:
            # F is level beyond the target's range, so the risk says nothing there.
            return np.clip(scores, *self.quantiles.values[[0, -1]])
        return self.quantiles.atoms().smooth_ppf(self.bounds(scores)[0])


@dataclass(frozen=True)
class ByRank(_Uncoupled):
    """The target's quantile at the share of the rows whose score is lower."""

    scores: Floats
    levels: Floats

    def mean(self, scores: Floats) -> Floats:
        return self.quantiles.ppf(np.interp(scores, self.scores, self.levels))


class Sign(NamedTuple):
    """What CIPS knows of which class is which, and `partial_fit` adds to."""

    lean: float = 0.0
    """The evidence that the second class is the larger."""
    variance: float = 0.0
    labelled: bool = False


@dataclass(frozen=True)
class Classes:
    names: Names
    """Sorted, as scikit-learn expects."""
    shares: Floats
    named: bool = False
    """Whether the names are the user's, and not numbers that stand in for them."""
    confidence: float = 1.0
    """The factor that turns the scores into logits."""
    sign: Sign | None = None

    @classmethod
    def of_two(cls, scores: Floats, confidence: float = 1.0, sign: Sign | None = None) -> "Classes":
        """Return the classes 0 and 1. `scores` are those of the population."""
        positive = np.mean(scores > 0)
        return cls(np.arange(2), np.array([1 - positive, positive]), False, confidence, sign)

    def probabilities(self, scores: Floats) -> Floats:
        return probabilities(scores * self.confidence)

    def renamed(self, names: Names, named: bool) -> "Classes":
        order, sign = np.argsort(names), self.sign
        if sign and order[0]:
            sign = sign._replace(lean=-sign.lean)
        return replace(self, names=names[order], shares=self.shares[order], named=named, sign=sign)
