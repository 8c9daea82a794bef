"""What Bao et al.'s classifier and its two rivals share.

Shimada et al.'s rewritings of the labelled risk, as weights on each row's two losses.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from sklearn.utils import Tags

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._data.answers.similarities import Similarities
from pairlearn._estimators.base import Classifier, rowwise
from pairlearn._papers.base import PublishedEstimator, count_summary
from pairlearn._score import assessment
from pairlearn._score import assessment as proportions
from pairlearn._score.bases import root_mean_square
from pairlearn._score.losses import Loss
from pairlearn._utils import checks
from pairlearn._utils.errors import InputError
from pairlearn._utils.types import Bools, Floats, Names
from pairlearn._utils.warnings import warn

RISKS = ("sd", "su", "du")
NEAR_HALF = 0.02 - 1e-12
"""A prior that is closer than this to ½ says nothing about the sign."""


def checked_prior(given: object) -> float:
    prior = checks.fraction(given, "prior", "0.7")
    if abs(prior - 0.5) < NEAR_HALF:
        raise InputError(
            f"The prior is {prior:g}, but SD divides by its distance from 0.5, and is useless "
            "this near. Use CIPSClassifier (--method cips) or CIPSLoss, which work at any prior."
        )
    return prior


def risk_shares(risk: Any) -> Floats:
    """Return the shares of SD, SU and DU, from a name or from three numbers."""
    if isinstance(risk, str):
        return np.eye(3)[RISKS.index(checks.choice(risk, "risk", RISKS, "or three shares"))]
    mix = checks.vector(risk, "risk", 3)
    if mix.min() < 0 or not np.isclose(mix.sum(), 1):
        raise InputError(f"risk is {risk!r}. Give three shares that sum to 1.")
    return mix


def label_weights(
    counts: PairCounts, population: Bools, prior: float, mix: Floats
) -> tuple[Floats, Floats]:
    """Return a and b such that Σ a·ℓ(f, +1) + Σ b·ℓ(f, −1) estimates the labelled risk.

    `mix` has the shares of SD, SU and DU. A weight can be below zero.
    """
    p, n = prior, 1 - prior

    def spread(weight: Floats) -> Floats:
        return counts.per_item(weight, weight) / (2 * weight.sum() or 1.0)

    similar, dissimilar = (p * p + n * n) * spread(counts.yes), 2 * p * n * spread(counts.no)
    unlabelled = population / population.sum()
    # The factors of ℓ(z, +1) and ℓ(z, −1) in L(z, +1), L(z, −1) and L̃(z).
    as_positive, as_negative, gap = np.array([[p, -n], [-n, p], [1, -1]])[:, :, None] / (p - n)
    sd = as_positive * similar + as_negative * dissimilar
    su = gap * similar + as_negative * unlabelled
    du = -gap * dissimilar + as_positive * unlabelled
    positive, negative = mix[0] * sd + mix[1] * su + mix[2] * du
    return positive, negative


_PRIOR_SLACK = 0.05


class TwoClassClassifier(Classifier, PublishedEstimator):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    @rowwise
    def predict(self, X: Any) -> Names:
        """Return `classes_[1]` where the linear score is above 0, and `classes_[0]` elsewhere."""
        positive = self.decision_function(X) > 0
        return self.classes_[positive.astype(np.intp)]

    def _votes(self, X: Any) -> Floats:
        """Bao et al.'s Step 2 counts errors, so the probabilities only break a tie."""
        p = super()._votes(X)
        return np.eye(2)[p.argmax(axis=1)] + 1e-9 * p

    def _warn_if_one_class(self) -> None:
        if not self.class_shares_.all():
            warn(
                "one_class",
                "Every row falls in one class, so the model tells nothing apart. Lower the "
                "penalty, or add answers or features.",
            )


def pairs_summary(
    pairs: Similarities, counts: PairCounts, scores: Floats, n_items: int
) -> dict[str, Any]:
    return count_summary(pairs, int(np.count_nonzero(counts.degrees)), n_items) | {
        "n_same": int((pairs.same > 0.5).sum()),
        "training_accuracy": assessment.match_accuracy(pairs, (scores[:, 0] > 0).astype(np.intp)),
    }


def confidence(
    loss_on: Callable[[Bools], Loss], scores: Floats, held_out: Sequence[tuple[Bools, Floats]] = ()
) -> float:
    """Return the factor that makes the scores the best log-odds, on held-out rows if there are any.

    `loss_on(rows)` is a negative log-likelihood of what is known about those rows.
    """
    parts = held_out or [(np.zeros(len(scores), dtype=bool), scores)]
    losses = [(loss_on(~fitted), each) for fitted, each in parts]
    size = root_mean_square(scores)
    best = minimize_scalar(
        lambda log: sum(loss.value(np.exp(log) / size * each) for loss, each in losses),
        bounds=(np.log(0.1), np.log(10)),
        options={"xatol": 1e-2},
    )
    return float(np.exp(best.x) / size)


def warn_if_prior_is_off(prior: float, counts: PairCounts) -> None:
    """Warn where the share of "same" is far from what the prior implies."""
    estimate = proportions.larger_class(counts, 0.999)
    if not estimate.lower - _PRIOR_SLACK <= max(prior, 1 - prior) <= estimate.upper + _PRIOR_SLACK:
        warn(
            "prior_is_off",
            f"The prior is {prior:g}, but the answers put {estimate.value:.0%} of the items in the "
            "larger class, if the pairs were drawn at random and answered without error. Check "
            "the prior.",
        )
