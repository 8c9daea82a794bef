"""The task behind comparisons: one score s that orders the items.

    P(the first item is called the larger) = Φ((s − s′)/√2)

This is Thurstone's model (1927).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._judges.answer_model import AnswerModel
from pairlearn._score.blend import Stacking, Weights
from pairlearn._score.boosting import TREES
from pairlearn._score.cross_fit import Calibration, Learner, Search, concentration
from pairlearn._score.design import Design
from pairlearn._score.external_scores import RANKS, VALUE_SCORES
from pairlearn._score.network import NETWORK
from pairlearn._score.probit import ProbitLoss, fit_effects
from pairlearn._score.ridge import LINEAR, SMOOTH, fit_linear
from pairlearn._utils.arrays import Bools, Floats

_LEARNERS = {
    "auto": (SMOOTH, LINEAR, TREES),
    "linear": (LINEAR,),
    "trees": (replace(LINEAR, min_gain=np.inf), TREES),
    "neural": (NETWORK,),
    "scores": (VALUE_SCORES, RANKS),
}


@dataclass(frozen=True)
class ComparisonTask:
    """The `Task` of ordering. Its loss is convex, or with flips nearly so, and all folds agree."""

    flip: float = 0.0
    start_pairs: int = 10_000
    start_pairs_a_column: int = 100
    """Where pairs abound, a first fit to so few saves most of the passes over all."""
    convex = True
    n_outputs = 1

    def learners(self, model: str) -> Sequence[Learner]:
        return _LEARNERS[model]

    def loss(self, counts: PairCounts, calibration: Calibration) -> ProbitLoss:
        return ProbitLoss(counts, AnswerModel(self.flip))

    def start(
        self, design: Design, counts: PairCounts, penalty: float, hint: Floats | None, seed: int
    ) -> Floats:
        zero = design.zeros(1)
        few = max(self.start_pairs, self.start_pairs_a_column * len(design.variances))
        if len(counts.first) < 8 * few:
            return zero
        rows, thinned = counts.thinned(few).compact()
        loss = ProbitLoss(thinned.to_effective_size(self.flip), AnswerModel(self.flip))
        return fit_linear(design.of_rows(rows), loss, penalty, zero).coefficients

    def imitation(self, scores: Floats, weights: Bools | Floats) -> None:
        return None

    def alignment(self, scores: Floats, reference: Floats) -> Floats:
        return np.eye(1)

    def centre(self, scores: Floats) -> Floats:
        return scores - scores.mean()

    def calibrate(
        self,
        counts: PairCounts,
        held_out: Sequence[Floats],
        near: Calibration | None = None,
        evenness: float = 0.0,
    ) -> Calibration:
        """Find the most probable factors, none negative.

        The prior is uniform on the correlation between the score and the latent value. It keeps
        a few answers that happen to agree from making the model certain.
        """
        scores = np.hstack(held_out)
        spreads = scores.std(axis=0)
        standardise = np.where(spreads > 1e-9, 1 / np.maximum(spreads, 1e-9), 0)
        scores *= standardise
        covariance = np.atleast_2d(np.cov(scores, rowvar=False, bias=True))

        def prior(factors: Floats) -> tuple[float, Floats]:
            shared = covariance @ factors
            variance = 1 + factors @ shared
            value, slope = float(1.5 * np.log(variance)), 3 * shared / variance
            if not evenness:
                return value, slope
            uneven, by_factors = concentration(factors)
            return value + evenness * uneven, slope + evenness * by_factors

        n, gaps = len(held_out), scores[counts.first] - scores[counts.second]
        start = near.factors * spreads if near else np.full(n, 1 / n)
        factors, loss = fit_effects(
            counts, gaps, AnswerModel(self.flip), prior, start, [(0, 1e3)] * n
        )
        return Calibration(factors * standardise, loss)

    def weigh(self, search: Search, min_gains: dict[str, float], as_given: PairCounts) -> Weights:
        return Stacking().weigh(search, min_gains)
