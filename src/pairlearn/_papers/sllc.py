"""SLLC: similarity learning for linear classification, from ordinary labels.

Bellet, Habrard and Sebban (2012), as a rival in Bao et al.'s (2022) poster on CIPS.

For labels y = ±1 and landmarks xₗ, it learns a similarity K(x, x′) = xᵀAx′ and then a classifier:

    Step 1    minimise  meanᵢ hinge(yᵢ·(meanₗ yₗ·K(xᵢ, xₗ) + b)) + ½·penalty·‖A‖²
    Step 2    minimise  meanᵢ logistic(yᵢ·(Σₗ αₗ·K(xᵢ, xₗ) + b)) + sparsity·‖α‖₁

A enters Step 1 only through Aμ, for μ = meanₗ yₗxₗ, so the solution is exactly wμᵀ/‖μ‖², with w
that of a linear SVM. Every similarity is then a multiple of wᵀx, and Step 2 keeps the one landmark
whose multiple is largest. The fit solves these smaller problems.
"""

from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from sklearn.metrics import accuracy_score
from sklearn.utils import column_or_1d

from pairlearn._classes.naming import Classes, as_names
from pairlearn._data.answers.pairs import Answers
from pairlearn._data.answers.similarities import Similarities
from pairlearn._data.dask_collections import as_rows
from pairlearn._estimators.base import fitting, require_one_label_a_row
from pairlearn._estimators.result import FitResult
from pairlearn._papers.base import (
    Ridge,
    TwoClassClassifier,
    constant,
    design_of,
    encode,
    solver_summary,
)
from pairlearn._papers.margins import ItemLoss, hinge, logistic
from pairlearn._score.bases import Columns, Score
from pairlearn._score.fit_data import Sample
from pairlearn._utils import checks
from pairlearn._utils.arrays import Floats, Names, Seed, Singles
from pairlearn._utils.errors import InputError, count, listing


class SLLCClassifier(TwoClassClassifier):
    """Bellet et al.'s SLLC, which learns a similarity and then a classifier, from ordinary labels.

    Step 1 learns K(x, x′) = xᵀAx′ by the hinge loss on yᵢ·meanₗ yₗ·K(xᵢ, xₗ), with an intercept.
    Step 2 is a logistic regression on the similarities to the landmarks xₗ, with an L1 penalty.
    The result is a linear model, which stores no landmark.

    Parameters
    ----------
    penalty : float or "auto"
        Adds ½·penalty·‖A‖² to Step 1's mean loss. "auto" chooses it on held-out rows.
    sparsity : float or "auto"
        Adds sparsity·‖α‖₁ to Step 2's mean loss. "auto" is 1 over the number of rows.
    n_landmarks : int, optional
        How many rows to draw as landmarks. By default every row is one.
    random_state : int, RandomState or Generator, optional
        Draws the landmarks, and the folds for `penalty="auto"`.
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
    feature_importances_ : array of float
        For each column of `X`, its share of how far predictions move when a column is shuffled.
    coef_ : Table
        Each `term`, and as its `estimate` what one of its own units adds to `decision_function`.
    intercept_ : float
        The score where every term of `coef_` is 0.
    n_features_in_ : int
        The number of columns of `X`.
    feature_names_in_ : array of str
        Their names, only where `X` had any.

    Examples
    --------
    >>> import numpy as np
    >>> from pairlearn import SLLCClassifier
    >>> is_dog = np.arange(90) < 63
    >>> kilos = np.random.default_rng(0).normal(np.where(is_dog, 20, 4))[:, None]
    >>> model = SLLCClassifier(random_state=0).fit(kilos, np.where(is_dog, "dog", "cat"))
    >>> model.predict([[5], [18]]).tolist()
    ['cat', 'dog']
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

    @fitting
    def fit(self, X: Any, y: Any) -> Self:
        """Learn from labels.

        Parameters
        ----------
        X : data frame, array, sparse matrix or Dask collection
            The labelled rows.
        y : array of shape (n_rows,)
            Their classes, of which there must be two.

        Returns
        -------
        self
        """
        rows = as_rows(X, "X")
        n = rows.n_rows
        table = Sample.of(rows, np.arange(n)).table()  # Every row has a label.
        names, signs = _two_classes(y, n)
        sparsity = 1 / n if self.sparsity == "auto" else checks.number(self.sparsity, "sparsity", 0)
        encoder, columns, features = encode(table)
        weights = np.array([signs > 0, signs < 0]) / n
        similarity, facts = self._first_step(columns, features, signs, weights)
        alpha, intercept = _second_step(similarity(features), weights, sparsity)
        score = Score(np.array([intercept]), (similarity * alpha).terms)
        scores = score(features)
        accuracy = float(np.mean((scores[:, 0] > 0) == (signs > 0)))
        summary = {"n_items": n, "training_accuracy": accuracy} | facts
        classes = Classes.of_two(scores).renamed(names, True)
        self._keep(FitResult(encoder, score, classes, summary).explained(features))
        self._warn_if_one_class()
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of labels, or of untied pairs, that are predicted correctly.

        Parameters
        ----------
        X : data frame, array, sparse matrix or Dask collection
            Rows with the columns that the fit had.
        y : array of shape (n_rows,), or Similarities
            Their classes, or answers about them.
        sample_weight : array of shape (n_rows,), optional
            How much each row counts. A pair counts as the product of its rows' weights.

        Returns
        -------
        float
        """
        if isinstance(y, Similarities):
            return super().score(X, y, sample_weight)
        return float(accuracy_score(y, np.asarray(self.predict(X)), sample_weight=sample_weight))

    def _first_step(
        self, columns: Columns, features: Singles, signs: Floats, weights: Floats
    ) -> tuple[Score, dict[str, Any]]:
        """Return the similarity to the landmark that Step 2 keeps, and entries for the summary."""
        penalty, rows = (
            self._given_penalty(),
            checks.generator(self.random_state).permutation(len(signs)),
        )
        if self.n_landmarks is not None:
            rows = rows[: checks.whole_number(self.n_landmarks, "n_landmarks", 1)]
        landmarks = columns(features[rows])
        mean = signs[rows] @ landmarks / len(rows)
        squared_length = max(float(mean @ mean), 1e-12)
        design = design_of(columns, features)
        svm = Ridge(
            design, lambda kept: ItemLoss(hinge, *(weights * kept)), len(signs), constant(design)
        )
        choice = self._choose(svm, None if penalty is None else penalty / squared_length)
        fit = svm.solve(choice.penalty, choice.start)
        w = design.as_score(fit.coefficients).terms[columns]
        multiple = np.abs(landmarks @ mean).max() / squared_length
        facts = solver_summary(fit, choice.penalty * squared_length if penalty is None else penalty)
        return Score(np.zeros(1), {columns: w * multiple}), facts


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


def _two_classes(y: Any, n_rows: int) -> tuple[Names, Floats]:
    """Return the two names, and each row's label as −1 or 1."""
    if y is None:
        raise InputError("SLLCClassifier requires y to be passed, but the target y is None.")
    if isinstance(y, Answers):
        raise InputError("SLLCClassifier takes one label a row. For pairs, use CIPSClassifier.")
    labels = as_names(y, "y")
    column_or_1d(y, warn=True)  # scikit-learn warns of a column, as its users expect.
    require_one_label_a_row(labels, n_rows)
    names, label = np.unique(labels, return_inverse=True)
    if len(names) != 2:
        kind = " (continuous values?)" if labels.dtype.kind == "f" and len(names) > 2 else ""
        raise InputError(
            f"Only binary classification is supported, but y has "
            f"{count(len(names), 'class', 'classes')}{kind}: {listing(names)}. Give two."
        )
    return names, 2.0 * label - 1
