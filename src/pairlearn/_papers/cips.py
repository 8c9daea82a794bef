"""CIPS: a classifier with inner-product similarity.

Bao, Shimada, Xu, Sato and Sugiyama (2022), Pairwise Supervision Can Provably Elicit a Decision
Boundary. This follows the poster, whose equations have no numbers.

A pair has t = 1 for "same" and −1 for "different". For h = sign f, the main theorem ties the class
error under the better naming to the error on pairs, R_pair = P(h(x)·h(x′) ≠ t):

    R_clus = ½ − √(1 − 2·R_pair)/2.

    Step 1    minimise  mean ℓ(t·f(x)·f(x′)) + ½·penalty·‖w‖²,  for f = wᵀx + b
    Step 2    take the sign s for which s·h errs less on a few labelled rows

With no label, s = sign(2p − 1)·sign(1 − 2Q), where p is the share of class 1 and 1 − 2Q is the mean
of t·(h(x) + h(x′))/2. Step 1 is not convex, and is stationary at f = 0. So each solver starts from
the solution for the unhinged loss, which is an eigenvector.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from pairlearn._classes.naming import Classes, Sign
from pairlearn._data.answers.pair_counts import PairCounts, effective_size
from pairlearn._data.answers.similarities import Similarities
from pairlearn._estimators.base import fitting, names_by_size, require_both_answers
from pairlearn._estimators.result import FitResult
from pairlearn._papers.base import (
    NEAR_HALF,
    Encoded,
    HeldOut,
    Ridge,
    TwoClassClassifier,
    best_confidence,
    design_of,
    encoded,
    solver_summary,
    two_class_result,
    warn_if_prior_is_off,
)
from pairlearn._papers.margins import MARGINS, PairLoss
from pairlearn._score.assessment import lean
from pairlearn._score.bases import Columns, Score, root_mean_square
from pairlearn._score.losses import Loss
from pairlearn._score.same_class import Rates, SameClassLoss
from pairlearn._utils import checks
from pairlearn._utils.arrays import Floats, Ints, Names, Seed, Singles
from pairlearn._utils.errors import InputError
from pairlearn._utils.progress import progress_display
from pairlearn._utils.significance import CLEAR
from pairlearn._utils.warnings import warn

_SGD_PENALTY = 1e-4
"""What "auto" stands for with SGD, which holds nothing out."""


class CIPSClassifier(TwoClassClassifier):
    """Bao et al.'s CIPS: a linear f whose product f(x)·f(x′) predicts whether two rows are alike.

    That fixes two classes up to their names. `name_classes` picks the sign from a few labels.
    `prior`, `majority` or `minority` picks it from the pairs alone, with a warning where the
    classes are too even to tell. Until then, class 0 is the one that the pairs show to be larger.

    Parameters
    ----------
    loss : {"logistic", "squared", "hinge", "unhinged"}
        The unhinged risk has no minimum, so its coefficients are held to length 1, with no
        penalty. The solution is then an eigenvector, from which the other losses start.
    solver : {"lbfgs", "sgd"}
        `partial_fit` always uses SGD.
    penalty : float or "auto"
        Adds ½·penalty·‖w‖² to the mean loss. "auto" chooses it on held-out items for L-BFGS, and
        is 0.0001 for SGD.
    prior : float, optional
        The share of class 1. Only its side of ½ is used.
    majority, minority : str or number, optional
        The names of the larger class and of the smaller one.
    standardize : bool
        False uses numeric columns as they are. That suits pixels from 0 to 1, and a stream whose
        first batch does not show every column's spread.
    learning_rate : float
        SGD's constant rate.
    batch_size : int
        The pairs in a step of SGD.
    epochs : int or "auto"
        The passes of SGD that `fit` makes. "auto" is 50, or more if 10,000 steps need them.
    random_state : int, RandomState or Generator, optional
        Draws the folds for `penalty="auto"`, and the order of the pairs for SGD.
    n_jobs : int, optional
        The number of threads. -1 is one a core, and None is one.
    verbose : bool
        Show the fit's progress on standard error.

    Attributes
    ----------
    classes_ : array
        The two names, sorted.
    class_shares_ : array of float
        The share of the fitted rows, or of the last batch, that is predicted to be in each class.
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
    >>> from pairlearn import CIPSClassifier, Similarities
    >>> is_dog = np.arange(90) < 63
    >>> kilos = np.random.default_rng(0).normal(np.where(is_dog, 20, 4))[:, None]
    >>> pairs = Similarities.simulate(is_dog, 500, random_state=0)
    >>> model = CIPSClassifier(penalty=0.01).fit(kilos, pairs)
    >>> model.name_classes([[21], [3]], ["dog", "cat"]).predict([[5], [18]]).tolist()
    ['cat', 'dog']
    """

    __module__ = "pairlearn"

    def __init__(
        self,
        loss: str = "logistic",
        *,
        solver: str = "lbfgs",
        penalty: float | str = "auto",
        prior: float | None = None,
        majority: Any = None,
        minority: Any = None,
        standardize: bool = True,
        learning_rate: float = 0.01,
        batch_size: int = 64,
        epochs: int | str = "auto",
        random_state: Seed = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.loss = loss
        self.solver = solver
        self.penalty = penalty
        self.prior = prior
        self.majority = majority
        self.minority = minority
        self.standardize = standardize
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.epochs = epochs
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @fitting
    def fit(self, X: Any, pairs: Similarities) -> Self:
        """Learn from the pairs.

        Parameters
        ----------
        X : data frame, array, sparse matrix or Dask collection
            A row for each item that the pairs number.
        pairs : Similarities
            The answers, which must be of both kinds.

        Returns
        -------
        self
        """
        require_both_answers(self._checked(pairs))
        solver = checks.choice(self.solver, "solver", ("lbfgs", "sgd"))
        batch = self._batch(X, pairs)
        if solver == "sgd":
            epochs = self._epochs(len(batch.counts.first))
            solution = self._by_sgd(batch, None, epochs, checks.generator(self.random_state))
            solution.facts["epochs"] = epochs
        elif self.loss == "unhinged":
            eigenvector = _top_eigenvector(batch.data.columns(batch.features), batch.counts)
            solution = _Solution(batch.score(eigenvector), {"penalty": 0.0})
        else:
            solution = self._by_lbfgs(batch)
        self._keep(batch.result(solution))
        self._name_by_size()
        self._warn_if_one_class()
        if self.prior is not None:
            warn_if_prior_is_off(self.prior, batch.data.counts)
        return self

    @fitting
    def partial_fit(self, X: Any, pairs: Similarities) -> Self:
        """Make one pass of SGD over a batch of pairs.

        The first batch fixes how the columns are read. Names from `name_classes` are kept.

        Parameters
        ----------
        X : data frame, array, sparse matrix or Dask collection
            A row for each item that the pairs number. Each batch may have its own.
        pairs : Similarities
            The batch's answers.

        Returns
        -------
        self
        """
        earlier = getattr(self, "_result", None)
        batch = self._batch(X, self._checked(pairs), earlier)
        # With a number as the seed, each batch still gets an order of its own.
        seed = int(checks.generator(self.random_state).integers(2**31))
        rng = np.random.default_rng([seed, earlier.summary["n_pairs"] if earlier else 0])
        result = batch.result(self._by_sgd(batch, earlier, 1, rng))
        self._keep(_added_up(earlier, result) if earlier else result)
        if not _sign(self._result).labelled:
            self._name_by_size()
        return self

    def name_classes(self, X: Any, y: Any) -> Self:
        """Take the sign that makes fewer errors on a few labelled rows, which is Step 2.

        Parameters
        ----------
        X : data frame, array or sparse matrix
            The labelled rows.
        y : array of shape (n_rows,)
            Their classes: all text, or all numbers.

        Returns
        -------
        self
        """
        result = super().name_classes(X, y)._result
        sign = _sign(result)._replace(labelled=True)
        self._result = replace(result, output=replace(result.output, sign=sign))
        return self

    def _checked(self, pairs: Similarities) -> Similarities:
        """Refuse bad pairs and parameters before any work is done."""
        self._expect(Similarities, pairs)._refuse_unlearnable()
        checks.choice(self.loss, "loss", MARGINS)
        self._given_penalty()
        self._names()
        return pairs

    def _batch(
        self, X: Any, pairs: Similarities, earlier: FitResult[Classes] | None = None
    ) -> "_Batch":
        """Encode the rows: afresh, or as an earlier batch's were."""
        sample = self._sample(X, pairs)
        if earlier is None:
            data = encoded(sample, pairs, "straight" if self.standardize else "none")
        else:
            encoder, table = earlier.encoder, sample.table()
            features = encoder.encode_new(table, type(self).__name__)
            encoder.warn_if_unused(table)
            columns = Columns.of(encoder.features)
            data = Encoded(sample.narrowed(pairs), sample, encoder, columns, features)
        return _Batch(data, *data.counts.summing_to(1).compact())

    def _by_lbfgs(self, batch: "_Batch") -> "_Solution":
        counts, margin = batch.counts, MARGINS[self.loss]
        design = design_of(batch.data.columns, batch.features, dtype=np.float32)
        scale = design.scales[0]  # The design's columns are the encoded ones times this.
        start = _top_eigenvector(design.matrix, counts, scale)
        start[-1] = start[-1] * scale + design.offsets @ start[:-1]
        ridge = Ridge(
            design,
            lambda rows: ProductLoss(margin, counts.within(rows)),
            effective_size(len(counts.first), counts.n_items),
            start / root_mean_square(design.scores(start)),
        )
        choice = self._choose(ridge, self._given_penalty(), counts)
        fit = ridge.solve(choice.penalty, choice.start)
        facts = solver_summary(fit, choice.penalty)
        return _Solution(design.as_score(fit.coefficients), facts, choice.held_out)

    def _by_sgd(
        self,
        batch: "_Batch",
        earlier: FitResult[Classes] | None,
        epochs: int,
        rng: np.random.Generator,
    ) -> "_Solution":
        descent, matrix = self._descent(), batch.data.columns(batch.features)
        if earlier:
            coefficients = np.vstack([*earlier.score.terms.values(), earlier.score.intercept])
        else:
            coefficients = _top_eigenvector(matrix, batch.counts)
            if not descent.on_sphere:
                coefficients /= root_mean_square(matrix @ coefficients[:-1] + coefficients[-1])
        with progress_display(self.verbose) as progress:
            for epoch in range(epochs):
                progress("Descending", epoch / epochs)
                descent.epoch(matrix, batch.counts, coefficients, rng)
        return _Solution(batch.score(coefficients), {"penalty": descent.penalty})

    def _descent(self) -> "_Descent":
        penalty, on_sphere = self._given_penalty(), self.loss == "unhinged"
        if penalty is None:
            penalty = _SGD_PENALTY
        return _Descent(
            partial(ProductLoss, MARGINS[self.loss]),
            checks.positive(self.learning_rate, "learning_rate"),
            checks.whole_number(self.batch_size, "batch_size", 1),
            0.0 if on_sphere else penalty,
            on_sphere,
        )

    def _epochs(self, n_pairs: int, least_epochs: int = 50, least_steps: int = 10_000) -> int:
        """Return the number of passes. Nothing tells SGD when to stop, so "auto" is generous."""
        if self.epochs != "auto":
            return checks.whole_number(self.epochs, "epochs", 1)
        steps_an_epoch = ceil(n_pairs / self._descent().batch_size)
        return max(least_epochs, ceil(least_steps / steps_an_epoch))

    def _names(self) -> Names | None:
        """Return the names of the larger class and the smaller, if the parameters give them."""
        names = names_by_size(self.majority, self.minority, 2)
        if self.prior is None:
            return names
        larger = int(checks.fraction(self.prior, "prior", "0.7") > 0.5)
        return np.array([larger, 1 - larger]) if names is None else names

    def _name_by_size(self) -> None:
        """Take the sign s = sign(2p − 1)·sign(1 − 2Q)."""
        names, sign = self._names(), _sign(self._result)
        even_pairs = abs(sign.lean) <= CLEAR.z * np.sqrt(sign.variance)
        even_prior = self.prior is not None and abs(self.prior - 0.5) < NEAR_HALF
        if names is not None and (even_pairs or even_prior):
            warn(
                "even_classes",
                "The two classes are too even for these pairs to tell which is the larger, so "
                "their names may be swapped. Name them from a few labelled rows instead.",
            )
        rank = np.array([1, 0] if sign.lean > 0 else [0, 1])
        named = self.majority is not None or self.minority is not None
        self._rename(rank if names is None else names[rank], named)


class ProductLoss(PairLoss):
    """Step 1's Σ ℓ(t·f(x)·f(x′))."""

    def _evaluate(self, scores: Floats) -> tuple[float, Floats, Floats]:
        counts = self._counts
        first, second = scores[counts.first], scores[counts.second]
        value, slope, bend = self._sum(first * second)
        gradient = counts.per_item(slope * second, slope * first)
        return value, gradient, counts.per_item(bend * second**2, bend * first**2)


class _Solution(NamedTuple):
    """What a solver of Step 1 gives."""

    score: Score
    facts: dict[str, Any]
    """Entries for the summary."""
    held_out: HeldOut = ()


@dataclass(frozen=True)
class _Batch:
    """The data of one call, narrowed to the rows that are in a pair."""

    data: Encoded[Similarities]
    compared: Ints
    counts: PairCounts
    """They number the compared rows, and their weights sum to 1."""

    @property
    def features(self) -> Singles:
        return self.data.features[self.compared]

    def score(self, coefficients: Floats) -> Score:
        """Return the linear score whose intercept is the last coefficient."""
        return Score(coefficients[-1], {self.data.columns: coefficients[:-1]})

    def result(self, solution: _Solution) -> FitResult[Classes]:
        scores = solution.score(self.data.features)
        confidence = best_confidence(
            lambda rows: SameClassLoss(self.counts.touching(rows), Rates()),
            scores[self.compared],
            solution.held_out,
        )
        sign = Sign(*lean(self.data.counts, scores[:, 0]).tolist())
        return two_class_result(self.data, solution.score, scores, solution.facts, confidence, sign)


def _top_eigenvector(matrix: Any, counts: PairCounts, constant: float = 1.0) -> Floats:
    """Return the top eigenvector of Σ t·(xx′ᵀ + x′xᵀ), where x is a row with `constant` appended.

    It minimises the unhinged loss of the products among vectors of length 1.
    """
    t = (counts.yes - counts.no) / counts.weight.sum()

    def product(vector: Floats) -> Floats:
        scores = matrix @ vector[:-1].astype(matrix.dtype) + constant * vector[-1]
        pull = counts.per_item(t * scores[counts.second], t * scores[counts.first])
        return np.append(pull.astype(matrix.dtype) @ matrix, constant * pull.sum())

    size = matrix.shape[1] + 1
    guess = np.random.default_rng(0).standard_normal(size)
    if not product(guess).any():  # Answers that cancel out prefer no direction.
        return guess[:, None] / np.linalg.norm(guess)
    operator = LinearOperator((size, size), product, dtype=np.float64)
    return eigsh(operator, 1, which="LA", v0=guess, tol=1e-8)[1]


@dataclass(frozen=True)
class _Descent:
    """Stochastic gradient descent at a constant rate, which is the poster's solver."""

    loss: Callable[[PairCounts], Loss]
    rate: float
    batch_size: int
    penalty: float
    on_sphere: bool
    """Whether to hold the coefficients to length 1, for a loss that has no minimum otherwise."""
    largest: float = 1e8
    """A coefficient beyond this has diverged, and is stopped before it overflows."""

    def epoch(
        self, matrix: Floats, counts: PairCounts, coefficients: Floats, rng: np.random.Generator
    ) -> None:
        """Pass once over the pairs, shuffled, and update the coefficients in place."""
        weights, intercept = coefficients[:-1], coefficients[-1]
        order = rng.permutation(len(counts.first))
        # Every pair gets the same step, so a short last batch takes a shorter one.
        unit = counts.weight.mean() * min(self.batch_size, len(order))
        for at in range(0, len(order), self.batch_size):
            part = order[at : at + self.batch_size]
            rows = matrix[np.concatenate([counts.first[part], counts.second[part]])]
            first, second = np.arange(2 * len(part)).reshape(2, -1)
            yes, no = counts.yes[part] / unit, counts.no[part] / unit
            loss = self.loss(PairCounts(first, second, yes, no, 2 * len(part)))
            gradient = loss.value_and_gradient(rows @ weights + intercept)[1]
            weights -= self.rate * (rows.T @ gradient + self.penalty * weights)
            intercept -= self.rate * gradient.sum()
            if self.on_sphere:
                coefficients /= np.linalg.norm(coefficients)
            if not np.abs(coefficients).max() < self.largest:
                raise InputError(
                    f"Stochastic gradient descent diverged at a learning_rate of {self.rate:g}. "
                    "Lower it, or fit with solver='lbfgs'."
                )


def _added_up(earlier: FitResult[Classes], latest: FitResult[Classes]) -> FitResult[Classes]:
    """Add the earlier batches' sizes, their evidence on the sign, and any names from labels."""
    keys = "n_items", "n_compared", "n_pairs", "n_same"
    totals = {key: latest.summary[key] + earlier.summary[key] for key in keys}
    before, now = _sign(earlier), _sign(latest)
    sign = Sign(before.lean + now.lean, before.variance + now.variance, before.labelled)
    classes = replace(latest.output, sign=sign)
    if sign.labelled:
        classes = replace(classes, names=earlier.output.names, named=True)
    return replace(latest, output=classes, summary=latest.summary | totals)


def _sign(result: FitResult[Classes]) -> Sign:
    return result.output.sign or Sign()
