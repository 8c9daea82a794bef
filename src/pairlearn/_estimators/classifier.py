"""The default classifier."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from pairlearn._data import checks
from pairlearn._data.similarities import Similarities
from pairlearn._data.tally import Tally
from pairlearn._errors import InputError, PairsError, warn
from pairlearn._estimators.base import Learned, PairEstimator
from pairlearn._inference import assessment
from pairlearn._inference.grouping import Grouping, reordering
from pairlearn._inference.naming import Names, as_names, match_names, with_spare_names
from pairlearn._losses.same_class import match_chance
from pairlearn._losses.softmax import probabilities
from pairlearn._progress import progress_display
from pairlearn._types import Floats, Seed


class PairClassifier(ClassifierMixin, PairEstimator):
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

    classes_: Names
    class_shares_: Floats
    _named: bool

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
        names = self._names_by_size(n_classes)
        tally = self._usable(pairs)
        _refuse_unlearnable(pairs, tally, n_classes)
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

    def name_classes(self, X: Any, y: Any) -> Self:
        """Name the classes from a few labelled rows, and return the estimator.

        A class that no label names is called "other", or among numbers the lowest unused one.
        """
        p, labels = self.predict_proba(X), as_names(y, "y")
        if len(labels) != len(p):
            raise InputError(f"X has {len(p):,} rows and y {len(labels):,}. Give one label a row.")
        self._rename(match_names(p, labels, self.classes_))
        self._named = True
        return self

    def predict(self, X: Any) -> Names:
        """Return each row's most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> Floats:
        """Return the probability of each class, in the order of `classes_`."""
        return probabilities(self._scores(X))

    def decision_function(self, X: Any) -> Floats:
        """Return the log-odds of `classes_[1]` or, with more classes, one logit a class."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def score(self, X: Any, pairs: Similarities) -> float:
        """Return the share of untied pairs that are predicted correctly."""
        pairs = self._expect(Similarities, pairs)
        classes = self.predict_proba(self._table_for(X, pairs)).argmax(axis=1)
        return assessment.match_accuracy(pairs, classes)

    def _rename(self, names: Names) -> None:
        """Give each output its name, and sort the outputs by name as scikit-learn expects."""
        order = np.argsort(names)
        self._score = self._score @ reordering(order)
        self.classes_, self.class_shares_ = names[order], self.class_shares_[order]

    def _names_by_size(self, n_classes: int) -> Names | None:
        given = [name for name in (self.majority, self.minority) if name is not None]
        if not given:
            return None
        if n_classes != 2:
            raise InputError(
                f"majority and minority name two classes, but there are {n_classes}. "
                "Name them from a few labelled rows instead."
            )
        if self.majority == self.minority:
            raise InputError(f"majority and minority are both {self.majority!r}. Give two names.")
        names = with_spare_names(as_names(given, "(majority, minority)"), 2, np.arange(2))
        return names[::-1] if self.majority is None else names


def _refuse_unlearnable(pairs: Similarities, tally: Tally, n_classes: int) -> None:
    if not pairs.weight[pairs.same != 0.5].any():
        raise PairsError("Every answer is a tie, so there are no classes to learn. Add clear ones.")
    for present, absent, weight in (
        ("same", "different", tally.no),
        ("different", "same", tally.yes),
    ):
        if not weight.any():
            raise PairsError(
                f'Every answer is "{present}", which can\'t show where the classes part. '
                f'Add pairs that were answered "{absent}".'
            )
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
