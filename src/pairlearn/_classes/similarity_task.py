"""The task behind similarities: scores whose softmax gives each item's class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment, minimize

from pairlearn._classes.starts import Blocks, best_start, likeliest_partitions
from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._score.cross_fit import Calibration, concentration
from pairlearn._score.design import Design
from pairlearn._score.losses import LabelLoss, logits, output_count, probabilities, scores_of
from pairlearn._score.same_class import LEAST_RATE, Rates, SameClassLoss, answer_loss, match_chance
from pairlearn._utils.types import Bools, Floats, Ints

# In nats. An unsure model and careless judges look much alike, so judges get the benefit of doubt.
_EVIDENCE_FOR_MISTAKES = 4.0
_NEARLY, _LEAST_GAIN = 0.9, 4.0
"""A teacher must explain this share of what another start does, and so many nats."""


@dataclass(frozen=True)
class SimilarityTask:
    """The loss is not convex, and each fold numbers the classes in its own way."""

    n_classes: int
    flip: float = 0.0
    convex = False

    @property
    def n_outputs(self) -> int:
        return output_count(self.n_classes)

    def loss(self, counts: PairCounts, calibration: Calibration) -> SameClassLoss:
        return SameClassLoss(counts, calibration.rates)

    def start(
        self, design: Design, counts: PairCounts, penalty: float, hint: Floats | None, seed: int
    ) -> Floats:
        rng = np.random.default_rng(seed)
        return best_start(design, counts, self.n_classes, penalty, hint, rng, self.flip)

    def outdoes_starts(
        self, design: Design, scores: Floats, seen: PairCounts, unseen: PairCounts
    ) -> bool:
        if not (seen.yes.any() and seen.no.any()):
            return False
        own = likeliest_partitions(design, seen, self.n_classes, np.random.default_rng(0))[0]
        given = logits(scores).argmax(axis=1)
        theirs, mine = (Blocks.of(unseen, labels).gain() for labels in (given, own))
        return theirs >= max(_NEARLY * mine, _LEAST_GAIN)

    def imitation(self, scores: Floats, weights: Bools | Floats) -> LabelLoss:
        return LabelLoss(probabilities(scores) * weights[:, None])

    def alignment(self, scores: Floats, reference: Floats) -> Floats:
        own, other = probabilities(scores), probabilities(reference)
        # Covariances, because with one large class two opposite scores still overlap most.
        _, order = linear_sum_assignment((other - other.mean(axis=0)).T @ own, maximize=True)
        return reordering(order)

    def centre(self, scores: Floats) -> Floats:
        return scores

    def calibrate(
        self,
        counts: PairCounts,
        held_out: Sequence[Floats],
        near: Calibration | None = None,
        evenness: float = 0.0,
    ) -> Calibration:
        """Fit a factor for each score, and the judges' rates if the answers call for them."""
        n = len(held_out)
        stacked = np.stack(held_out)
        total, spreads = counts.weight.sum(), stacked.std(axis=1).mean(axis=1)

        def objective(x: Floats) -> tuple[float, Floats]:
            factors, (low, reach) = x[:n], x[n:]
            scores = np.tensordot(factors, stacked, 1)
            rates = _rates(low, reach)
            match = match_chance(counts, p := probabilities(scores))
            value, by_scores = SameClassLoss(counts, rates).given_match(p, match)
            slope = answer_loss(counts, rates.chance_of_same(match))[1]
            by_rates = [slope @ (1 - reach * match), slope @ match * (1 - low)]
            # A weak prior, so that a few answers that all agree don't make the model certain.
            excess = max(factors.sum() - 1, 0)
            by_factors = np.tensordot(stacked, by_scores, 2) + excess
            if evenness:
                uneven, by_sizes = concentration(factors * spreads)
                value += evenness * uneven
                by_factors += evenness * by_sizes * spreads
            return (value + excess**2 / 2) / total, np.append(by_factors, by_rates) / total

        def solve(start: Floats, rate_bounds: list[tuple[float, float]]) -> Calibration:
            bounds = [(0.0, 100.0)] * n + rate_bounds
            result = minimize(
                objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-6}
            )
            return Calibration(result.x[:n], float(result.fun * total), _rates(*result.x[n:]))

        least = max(LEAST_RATE, self.flip)
        most = 1 - max(LEAST_RATE, self.flip / (1 - self.flip))
        factors = np.maximum(near.factors, 0.05) if near else np.full(n, 1 / n)
        careful = solve(np.append(factors, [least, most]), [(least, least), (most, most)])
        guess = [
            self.flip + 0.1 * (counts.yes.sum() / total - self.flip),
            0.9 * (1 - self.flip / (1 - self.flip)),
        ]
        careless = solve(np.append(factors, guess), [(least, 0.9), (min(0.1, most), most)])
        careless = replace(careless, loss=careless.loss + _EVIDENCE_FOR_MISTAKES)
        return min(careful, careless, key=lambda calibration: calibration.loss)


def reordering(order: Ints) -> Floats:
    """Return the matrix that makes class `order[k]` of some scores their class k."""
    return scores_of(logits(np.eye(output_count(len(order))))[:, order])


def _rates(low: float, reach: float) -> Rates:
    """`reach` is how far the upper rate goes from the lower one to 1, which keeps them in order."""
    return Rates(float(low), float(low + reach * (1 - low)))
