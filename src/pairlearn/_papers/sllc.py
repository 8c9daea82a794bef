"""Bellet et al.'s similarity learning for linear classification."""

from functools import partial
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from sklearn.metrics import accuracy_score
from sklearn.utils import column_or_1d

from pairlearn._classes.naming import Classes, as_names
from pairlearn._data.answers.pairs import Answers
from pairlearn._data.answers.similarities import Similarities
from pairlearn._data.dask_collections import as_rows
from pairlearn._estimators.base import noting
from pairlearn._estimators.result import FitResult
from pairlearn._papers.base import Ridge, constant, converged, design_of, encode, random_folds
from pairlearn._papers.margins import ItemLoss, hinge, logistic
from pairlearn._papers.two_classes import TwoClassClassifier
from pairlearn._score.bases import Score
from pairlearn._score.fit_data import Sample
from pairlearn._utils import checks
from pairlearn._utils.errors import InputError, count, listing
from pairlearn._utils.types import Floats, Names, Seed


class SLLCClassifier(TwoClassClassifier):
    """Bellet et al.'s SLLC, which learns a similarity and then a classifier, from ordinary labels.

    Step 1 learns K(x, x′) = xᵀAx′ by the hinge loss on yᵢ·meanₗ yₗ·K(xᵢ, xₗ), with an intercept.
    Step 2 is a logistic regression on the similarities to the landmarks xₗ, with an L1 penalty.

    A enters Step 1 only through Aμ, for μ = meanₗ yₗxₗ, so the penalised solution is exactly
    wμᵀ/‖μ‖², with w that of a linear SVM. Every similarity is then a multiple of wᵀx, and Step 2
    keeps the one landmark whose multiple is largest. The fit solves these smaller problems.

    Parameters
    ----------
    penalty : float or "auto"
        Adds ½·penalty·‖A‖² to Step 1's mean loss. "auto" chooses it on held-out rows.
    sparsity : float or "auto"
        Adds sparsity·‖α‖₁ to Step 2's mean loss. "auto" is 1 over the number of rows.
    n_landmarks : int, optional
        How many rows to draw as landmarks. By default every row is one.
    random_state : int, RandomState or Generator, optional
    n_jobs : int, optional
        The number of threads. -1 is one a core, and None is one.
    verbose : bool
        Show the search for a penalty on standard error.

    Attributes
    ----------
    classes_ : array
        The two labels, sorted.
    class_shares_ : array of float
        The share of the fitted rows that is predicted to be in each class.
    summary_ : dict
        What the fit read, and the penalty.
    n_features_in_ : int
    feature_names_in_ : array of str
        Only where `X` had column names.
    """

    __module__ = "pairlearn"

    def __init__(
        self,
        *,
        penalty: float | str = "auto",
        sparsity: float | str = "auto",
        n_landmarks: int | None = None,
        random_state: Seed = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.penalty = penalty
        self.sparsity = sparsity
        self.n_landmarks = n_landmarks
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @noting
    def fit(self, X: Any, y: Any) -> Self:
        """Learn from one label for each row of `X`."""
        source = as_rows(X, "X")
        table = Sample.of(source, np.arange(source.n_rows)).table()  # Every row has a label.
        names, sign = _two_classes(y, table.n_rows)
        given, n = self._given_penalty(), table.n_rows
        sparsity = 1 / n if self.sparsity == "auto" else checks.number(self.sparsity, "sparsity", 0)
        encoder, columns, features = encode(table)
        rows = checks.generator(self.random_state).permutation(n)
        if self.n_landmarks is not None:
            rows = rows[: checks.whole_number(self.n_landmarks, "n_landmarks", 1)]
        weights = np.array([sign > 0, sign < 0]) / n
        with self._threads():
            landmarks = columns(features[rows])
            mean = sign[rows] @ landmarks / len(rows)
            squared_length = max(float(mean @ mean), 1e-12)
            design = design_of(columns, features)
            ridge = Ridge(
                design, lambda kept: ItemLoss(hinge, *(weights * kept)), n, constant(design)
            )
            on_w = None if given is None else given / squared_length
            choice = self._choose(ridge, on_w, partial(random_folds, n))
            fit = ridge.solve(choice.penalty, choice.start)
            w = design.as_score(fit.coefficients).terms[columns]
            multiple = np.abs(landmarks @ mean).max() / squared_length
            similarity = Score(np.zeros(1), {columns: w * multiple})
            alpha, intercept = _second_step(similarity(features), weights, sparsity)
            score = Score(np.array([intercept]), (similarity * alpha).terms)
            scores = score(features)
        summary = {
            "n_items": n,
            "training_accuracy": float(np.mean((scores[:, 0] > 0) == (sign > 0))),
            "penalty": choice.penalty * squared_length if given is None else given,
            "converged": converged(fit),
        }
        self._keep(FitResult(encoder, score, Classes.of_two(scores).renamed(names, True), summary))
        self._warn_if_one_class()
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of labels, or of untied pairs, that are predicted correctly."""
        if isinstance(y, Similarities):
            return super().score(X, y, sample_weight)
        return float(accuracy_score(y, np.asarray(self.predict(X)), sample_weight=sample_weight))


def _two_classes(y: Any, n_rows: int) -> tuple[Names, Floats]:
    """Return the two names, and each row's label as −1 or 1."""
    if y is None:
        raise InputError("SLLCClassifier requires y to be passed, but the target y is None.")
    if isinstance(y, Answers):
        raise InputError("SLLCClassifier takes one label a row. For pairs, use CIPSClassifier.")
    labels = as_names(y, "y")
    column_or_1d(y, warn=True)  # scikit-learn warns of a column, as its users expect.
    if len(labels) != n_rows:
        raise InputError(f"X has {n_rows:,} rows and y {len(labels):,}. Give one label a row.")
    names, label = np.unique(labels, return_inverse=True)
    if len(names) != 2:
        kind = " (continuous values?)" if labels.dtype.kind == "f" and len(names) > 2 else ""
        raise InputError(
            f"Only binary classification is supported, but y has "
            f"{count(len(names), 'class', 'classes')}{kind}: {listing(names)}. Give two."
        )
    return names, 2.0 * label - 1


def _second_step(similarity: Floats, weights: Floats, sparsity: float) -> tuple[float, float]:
    """Minimise the logistic loss of α·similarity + b, plus sparsity·α, for α ≥ 0."""
    loss, size = ItemLoss(logistic, *weights), similarity.std() or 1.0
    z = similarity / size

    def objective(at: Floats) -> tuple[float, Floats]:
        value, gradient = loss.value_and_gradient(at[0] * z + at[1])
        by_slope = np.vdot(gradient, z) + sparsity / size
        return value + sparsity / size * at[0], np.array([by_slope, gradient.sum()])

    bounds = [(0, None), (None, None)]
    slope, intercept = minimize(objective, [1, 0], jac=True, bounds=bounds, tol=1e-10).x
    return float(slope / size), float(intercept)
