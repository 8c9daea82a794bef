"""The task behind comparisons: one score that orders the items."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._judges.answer_model import AnswerModel
from pairlearn._score.cross_fit import Calibration, concentration
from pairlearn._score.design import Design
from pairlearn._score.probit import ProbitLoss, fit_effects
from pairlearn._score.ridge import fit_linear
from pairlearn._utils.types import Bools, Floats

_FEW_PAIRS, _PAIRS_A_COLUMN = 10_000, 100


@dataclass(frozen=True)
class ComparisonTask:
    """The loss is convex, or with flips nearly so. Any start will do, and all folds agree."""

    flip: float = 0.0
    convex = True
    n_outputs = 1

    def loss(self, counts: PairCounts, calibration: Calibration) -> ProbitLoss:
        return ProbitLoss(counts, AnswerModel(self.flip))

    def start(
        self, design: Design, counts: PairCounts, penalty: float, hint: Floats | None, seed: int
    ) -> Floats:
        """Where pairs abound, a fit to a few of them saves most of the passes over all."""
        zero = np.zeros((len(design.variances) + 1, 1))
        few = max(_FEW_PAIRS, _PAIRS_A_COLUMN * len(design.variances))
        if len(counts.first) < 8 * few:
            return zero
        rows, some = counts.thinned(few).compact()
        loss = ProbitLoss(some.to_effective_size(self.flip), AnswerModel(self.flip))
        return fit_linear(design.of_rows(rows), loss, penalty, zero).coefficients

    def outdoes_starts(
        self, design: Design, scores: Floats, seen: PairCounts, unseen: PairCounts
    ) -> bool:
        return False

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
