"""What every classifier shares: its classes, their names, and predicting them."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from pairlearn._data.answers.class_names import unified
from pairlearn._data.answers.similarities import Similarities
from pairlearn._estimators.base import Estimator, Fitted, rowwise
from pairlearn._fit.outputs import Classes
from pairlearn._fit.result import FitResult, renamed
from pairlearn._inference.evaluation import assessment
from pairlearn._inference.evaluation.naming import Names, as_names, match_names, with_spare_names
from pairlearn._utils.errors import InputError, PairsError
from pairlearn._utils.forks import fork_safe
from pairlearn._utils.types import Floats


class Classifier(ClassifierMixin, Estimator):
    _result: FitResult[Classes]
    classes_: Fitted[Names] = Fitted(lambda result: result.output.names)
    class_shares_: Fitted[Floats] = Fitted(lambda result: result.output.shares)

    def name_classes(self, X: Any, y: Any) -> Self:
        """Name the classes from a few labelled rows, and return the estimator.

        A class that no label names is called "other", or among numbers the lowest unused one.
        """
        p, labels = self._votes(X), unified(as_names(y, "y"), "y")
        if len(labels) != len(p):
            raise InputError(f"X has {len(p):,} rows and y {len(labels):,}. Give one label a row.")
        self._rename(match_names(p, labels, self.classes_), True)
        return self

    @rowwise
    def predict(self, X: Any) -> Names:
        """Return each row's most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    @rowwise
    def predict_proba(self, X: Any) -> Floats:
        """Return the probability of each class, in the order of `classes_`."""
        scores = self._scores(X)
        return self._result.output.probabilities(scores)

    @rowwise
    def decision_function(self, X: Any) -> Floats:
        """Return the log-odds of `classes_[1]` or, with more classes, one logit a class."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @fork_safe
    def score(self, X: Any, pairs: Similarities, sample_weight: Any = None) -> float:
        """Return the share of untied pairs that are predicted correctly.

        With a `sample_weight` for each row, a pair counts as the product of its rows' weights.
        """
        table, pairs = self._gathered(X, self._expect(Similarities, pairs), sample_weight)
        classes = self.predict_proba(table).argmax(axis=1)
        return assessment.match_accuracy(pairs, classes)

    def _votes(self, X: Any) -> Floats:
        """Return how strongly a label for each row speaks for each class."""
        return np.asarray(self.predict_proba(X))

    def _rename(self, names: Names, named: bool) -> None:
        self._result = renamed(self._result, names, named)


def names_by_size(majority: Any, minority: Any, n_classes: int) -> Names | None:
    """Return the names of the larger class and the smaller, if the user gave either."""
    given = [name for name in (majority, minority) if name is not None]
    if not given:
        return None
    if n_classes != 2:
        raise InputError(
            f"majority and minority name two classes, but there are {n_classes}. "
            "Name them from a few labelled rows instead."
        )
    if majority == minority:
        raise InputError(f"majority and minority are both {majority!r}. Give two names.")
    names = with_spare_names(as_names(given, "(majority, minority)"), 2, np.arange(2))
    return names[::-1] if majority is None else names


def refuse_one_answer(pairs: Similarities) -> None:
    for present, absent, weight in (
        ("same", "different", pairs.weight * (1 - pairs.same)),
        ("different", "same", pairs.weight * pairs.same),
    ):
        if not weight.any():
            raise PairsError(
                f'Every answer is "{present}", which can\'t show where the classes part. '
                f'Add pairs that were answered "{absent}". For two classes with a known prior, the '
                "method SD (SDClassifier, or --method sd) can learn from one kind of answer."
            )
