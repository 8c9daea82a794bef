"""The default classifier."""

from typing import Any, Self

import numpy as np

from pairlearn._data import checks
from pairlearn._data.similarities import Similarities
from pairlearn._data.tally import Tally
from pairlearn._errors import PairsError, warn
from pairlearn._estimators.classes import Classifier, names_by_size, refuse_one_answer
from pairlearn._estimators.default import DefaultEstimator, Learned
from pairlearn._inference import assessment
from pairlearn._inference.grouping import Grouping
from pairlearn._losses.same_class import match_chance
from pairlearn._losses.softmax import probabilities
from pairlearn._progress import progress_display
from pairlearn._types import Seed


class PairClassifier(Classifier, DefaultEstimator):
    """Predict a class, from answers about whether two rows are alike.

    Pairs tell classes apart but can't name them. Until they are named, the classes are 0, 1, ...
    from the largest down.

    Parameters
    ----------
    n_classes : int
    model : {"auto", "linear", "trees"}
        "trees" boosts from the linear scores. "auto" blends these two with a smooth model, as
        answers about held-out items direct.
    majority, minority : str or number, optional
        With two classes, the names of the larger and of the smaller one.
    random_state : int, RandomState or Generator, optional
        With a number, the same data give the same model again, whatever `n_jobs` is.
    n_jobs : int, optional
        The number of threads. -1 is one a core, and None is one.
    verbose : bool
        Show the fit's progress on standard error.

    Attributes
    ----------
    classes_ : array
        The names, sorted. The columns of `predict_proba` follow them.
    class_shares_ : array of float
        The share of the fitted rows that is predicted to be in each class.
    summary_ : dict
        What the fit read and chose, how well it predicts answers about held-out items, and the
        error that it estimates with no label.
    n_features_in_ : int
    feature_names_in_ : array of str
        Only where `X` had column names.
    """

    def __init__(
        self,
        n_classes: int = 2,
        *,
        model: str = "auto",
        majority: Any = None,
        minority: Any = None,
        random_state: Seed = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.n_classes = n_classes
        self.model = model
        self.majority = majority
        self.minority = minority
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, pairs: Similarities) -> Self:
        """Learn from the pairs. Rows of `X` that are in no pair count towards the class sizes."""
        pairs = self._expect(Similarities, pairs)
        n_classes = checks.whole_number(self.n_classes, "n_classes", 2)
        names = names_by_size(self.majority, self.minority, n_classes)
        pairs._refuse_unlearnable()
        tally = pairs._tally()
        _refuse_unlearnable(tally, n_classes)
        with progress_display(self.verbose) as progress:
            learned = self._learn(X, pairs, tally, Grouping(n_classes), progress)
            progress("Sizing the classes", 0.9)
            p = probabilities(self._apply(learned.selection.score, learned.features))
        summary = _summary(learned, pairs)
        shares = np.bincount(p.argmax(axis=1), minlength=n_classes) / len(p)
        rank = np.argsort(np.lexsort((-p.mean(axis=0), -shares)))
        if not shares.all():
            warn(
                f"No row falls in {(shares == 0).sum()} of the {n_classes} classes. Ask for fewer "
                "classes, or add answers or features."
            )
        if names is not None:
            _doubt_majority(shares[0], p[:, 0].mean(), len(learned.compared))
        self._keep(learned.encoder, learned.selection.score, summary)
        self.class_shares_, self._named = shares, names is not None
        self._rename(rank if names is None else names[rank])
        return self


def _refuse_unlearnable(tally: Tally, n_classes: int) -> None:
    refuse_one_answer(tally)
    if n_classes > (n_compared := len(np.union1d(tally.first, tally.second))):
        raise PairsError(
            f"{n_classes} classes were asked for, but only {n_compared} items are in a pair. "
            "Ask for fewer classes, or add answers."
        )


def _summary(learned: Learned, pairs: Similarities) -> dict[str, Any]:
    p = probabilities(learned.selection.held_out)
    classes, tally = p.argmax(axis=1), learned.tally
    summary = learned.summary(
        pairs,
        accuracy=assessment.match_accuracy(pairs[learned.compared], classes),
        chance=assessment.commoner_answer_accuracy(pairs),
        beats=assessment.match_beats_chance(tally, match_chance(tally, p)),
    )
    two = p.shape[1] == 2
    error = assessment.two_class_error(tally, classes) if two else 1 - p.max(axis=1).mean()
    return summary | {
        "n_same": int((pairs.same > 0.5).sum()),
        "estimated_error": float(error),
    }


def _doubt_majority(share: float, mean_probability: float, n_compared: int) -> None:
    """Warn unless two estimates of one class's size lie clearly on the same side of a half."""
    margin = max(0.02, 1 / np.sqrt(n_compared))  # Two standard errors of a share near a half.
    estimates = (share, mean_probability)
    if min(estimates) < 0.5 + margin and max(estimates) > 0.5 - margin:
        warn(
            f"The two classes are too even ({max(share, 1 - share):.0%} in the larger) to tell "
            "which is the majority, so their names may be swapped. Name them from a few labelled "
            "rows instead."
        )
