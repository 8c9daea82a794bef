"""What Bao et al.'s classifier and its two rivals share."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from sklearn.utils import Tags

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._data.answers.similarities import Similarities
from pairlearn._estimators.base import rowwise
from pairlearn._estimators.classes import Classifier
from pairlearn._estimators.published import PublishedEstimator, count_summary
from pairlearn._inference.evaluation import assessment, proportions
from pairlearn._inference.evaluation.naming import Names
from pairlearn._losses.base import Loss
from pairlearn._scorers.score import root_mean_square
from pairlearn._utils.types import Bools, Floats
from pairlearn._utils.warnings import warn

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
