"""Bao et al.'s classifier with inner-product similarity.

The linear score whose products agree most with answers about likeness.

Minimise a loss on pairs by stochastic gradient descent, over a linear score.

Step 1 of CIPS: a linear score whose products fit the answers, by each of its solvers.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from typing import Any, Self

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from pairlearn._classes.naming import Classes, Sign
from pairlearn._data.answers.pair_counts import PairCounts, effective_size
from pairlearn._data.answers.similarities import Similarities
from pairlearn._data.encoders.encoder import Encoder
from pairlearn._estimators.base import names_by_size, noting, refuse_one_answer
from pairlearn._estimators.result import FitResult
from pairlearn._papers import two_classes
from pairlearn._papers.base import N_FOLDS, Ridge, converged, design_of, encode
from pairlearn._papers.margins import MARGINS, Margin, ProductLoss
from pairlearn._papers.two_classes import NEAR_HALF
from pairlearn._score import assessment
from pairlearn._score.bases import Columns, Score, root_mean_square
from pairlearn._score.cross_fit import assign_folds
from pairlearn._score.design import Design
from pairlearn._score.fit_data import Sample
from pairlearn._score.losses import Loss
from pairlearn._score.same_class import Rates, SameClassLoss
from pairlearn._utils import checks
from pairlearn._utils.errors import InputError
from pairlearn._utils.progress import Progress, progress_display
from pairlearn._utils.threads import one_blas_thread
from pairlearn._utils.types import Bools, Floats, Names, Seed, Singles
from pairlearn._utils.warnings import warn


@one_blas_thread()
def top_eigenvector(matrix: Any, counts: PairCounts, constant: float = 1.0) -> Floats:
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


_LARGEST = 1e8


@dataclass(frozen=True)
class Descent:
    loss: Callable[[PairCounts], Loss]
    rate: float
    batch_size: int
    penalty: float
    on_sphere: bool
    """Whether to hold the coefficients to length 1, for a loss that has no minimum otherwise."""

    def epoch(
        self, matrix: Floats, counts: PairCounts, start: Floats, rng: np.random.Generator
    ) -> Floats:
        """Pass once over the pairs, shuffled. The last row of `start` is the intercept."""
        coefficients = start.copy()
        order = rng.permutation(len(counts.first))
        # Every pair gets the same step, so a short last batch takes a shorter one.
        unit = counts.weight.mean() * min(self.batch_size, len(order))
        for at in range(0, len(order), self.batch_size):
            part = order[at : at + self.batch_size]
            rows = matrix[np.concatenate([counts.first[part], counts.second[part]])]
            first, second = np.arange(n_rows := 2 * len(part)).reshape(2, -1)
            batch = PairCounts(
                first, second, counts.yes[part] / unit, counts.no[part] / unit, n_rows
            )
            scores = rows @ coefficients[:-1] + coefficients[-1]
            gradient = self.loss(batch).value_and_gradient(scores)[1]
            coefficients[:-1] -= self.rate * (rows.T @ gradient + self.penalty * coefficients[:-1])
            coefficients[-1] -= self.rate * gradient.sum()
            if self.on_sphere:
                coefficients /= np.linalg.norm(coefficients)
            if not np.abs(coefficients).max() < _LARGEST:
                raise InputError(
                    f"Stochastic gradient descent diverged at a learning_rate of {self.rate:g}. "
                    "Lower it, or fit with solver='lbfgs'."
                )
        return coefficients


def unhinged_score(columns: Columns, features: Singles, counts: PairCounts) -> Score:
    return _as_score(columns, top_eigenvector(columns(features), counts))


def product_ridge(design: Design, counts: PairCounts, margin: Margin) -> Ridge:
    """Set the problem up for L-BFGS, which must not start at the stationary point f = 0."""
    scale = design.scales[0]  # The design's columns are the encoded ones times this.
    start = top_eigenvector(design.matrix, counts, scale)
    start[-1] = start[-1] * scale + design.offsets @ start[:-1]
    return Ridge(
        design,
        lambda rows: ProductLoss(margin, counts.within(rows)),
        effective_size(len(counts.first), counts.n_items),
        start / root_mean_square(design.scores(start)),
    )


def descend(
    descent: Descent,
    start: Score | Columns,
    features: Singles,
    counts: PairCounts,
    epochs: int,
    rng: np.random.Generator,
    progress: Progress,
) -> Score:
    """Make passes of SGD from an earlier score or, given only the columns, from the eigenvector."""
    if isinstance(start, Score):
        ((columns, weights),) = start.terms.items()
        assert isinstance(columns, Columns)
        matrix, coefficients = columns(features), np.vstack([weights, start.intercept])
    else:
        columns, matrix = start, start(features)
        coefficients = top_eigenvector(matrix, counts)
        if not descent.on_sphere:
            coefficients /= root_mean_square(matrix @ coefficients[:-1] + coefficients[-1])
    for epoch in range(epochs):
        progress("Descending", epoch / epochs)
        coefficients = descent.epoch(matrix, counts, coefficients, rng)
    return _as_score(columns, coefficients)


def _as_score(columns: Columns, coefficients: Floats) -> Score:
    return Score(coefficients[-1], {columns: coefficients[:-1]})


_SGD_PENALTY = 1e-4
_LEAST_EPOCHS, _LEAST_STEPS = 50, 10_000
_CLEAR_SIGN = 2.5
"""In standard errors."""
_SUMMED = ("n_items", "n_compared", "n_pairs", "n_same")


class CIPSClassifier(two_classes.TwoClassClassifier):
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
    learning_rate, batch_size, epochs
        For SGD: the constant rate, the pairs in a step, and the passes that `fit` makes.
        "auto" is 50 passes, or more if 10,000 steps need them.
    random_state : int, RandomState or Generator, optional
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
    n_features_in_ : int
    feature_names_in_ : array of str
        Only where `X` had column names.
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

    @noting
    def fit(self, X: Any, pairs: Similarities) -> Self:
        """Learn from the pairs, which must have both kinds of answer."""
        sample, pairs, counts = self._checked(X, pairs)
        refuse_one_answer(pairs)
        sgd = checks.choice(self.solver, "solver", ("lbfgs", "sgd")) == "sgd"
        encoder, columns, features = self._encode(sample)
        compared, compact = counts.summing_to(1).compact()
        held_out: list[tuple[Bools, Floats]] = []
        status: dict[str, Any] = {}
        with self._threads():
            if sgd:
                epochs = status["epochs"] = self._epochs(len(compact.first))
                rng = checks.generator(self.random_state)
                score, penalty = self._descend(columns, features[compared], compact, epochs, rng)
            elif self.loss == "unhinged":
                score, penalty = unhinged_score(columns, features[compared], compact), 0.0
            else:
                design = design_of(columns, features[compared], dtype=np.float32)
                ridge = product_ridge(design, compact, MARGINS[self.loss])
                folds = partial(assign_folds, compact, N_FOLDS)
                choice = self._choose(ridge, self._given_penalty(), folds)
                fit = ridge.solve(choice.penalty, choice.start)
                score, status["converged"] = design.as_score(fit.coefficients), converged(fit)
                penalty, held_out = choice.penalty, choice.held_out
            scores = score(features)
        summary = two_classes.pairs_summary(pairs, counts, scores, sample.source.n_rows)
        summary |= {"penalty": penalty, **status}
        likelihood = partial(_likelihood, compact)
        confidence = two_classes.confidence(likelihood, scores[compared], held_out)
        sign = Sign(*assessment.lean(counts, scores[:, 0]).tolist())
        output = Classes.of_two(scores[sample.fair], confidence, sign)
        self._keep(FitResult(encoder, score, output, summary))
        self._name_by_size()
        self._warn_if_one_class()
        if self.prior is not None:
            two_classes.warn_if_prior_is_off(self.prior, counts)
        return self

    @noting
    def partial_fit(self, X: Any, pairs: Similarities) -> Self:
        """Make one pass of SGD over a batch of pairs. Each batch may have its own rows.

        The first batch fixes how the columns are read. Names from `name_classes` are kept.
        """
        sample, pairs, counts = self._checked(X, pairs)
        earlier = getattr(self, "summary_", None)
        start: Score | Columns
        if earlier is None:
            encoder, start, features = self._encode(sample)
        else:
            encoder, start, table = self._result.encoder, self._result.score, sample.table()
            features = encoder.encode_new(table, type(self).__name__)
            encoder.warn_if_unused(table)
        compared, compact = counts.summing_to(1).compact()
        # With a number as the seed, each batch still gets an order of its own.
        seed = int(checks.generator(self.random_state).integers(2**31))
        rng = np.random.default_rng([seed, earlier["n_pairs"] if earlier else 0])
        with self._threads():
            score, penalty = self._descend(start, features[compared], compact, 1, rng)
            scores = score(features)
        summary = two_classes.pairs_summary(pairs, counts, scores, sample.source.n_rows)
        summary["penalty"] = penalty
        confidence = two_classes.confidence(partial(_likelihood, compact), scores[compared])
        before = Sign()
        if earlier is not None:
            summary |= {key: summary[key] + earlier[key] for key in _SUMMED}
            before = self._sign
        lean, variance = assessment.lean(counts, scores[:, 0]).tolist()
        sign = Sign(before.lean + lean, before.variance + variance, before.labelled)
        output = Classes.of_two(scores[sample.fair], confidence, sign)
        if sign.labelled:
            output = replace(output, names=self.classes_, named=True)
        self._keep(FitResult(encoder, score, output, summary))
        if not sign.labelled:
            self._name_by_size()
        return self

    def name_classes(self, X: Any, y: Any) -> Self:
        """Take the sign that makes fewer errors on a few labelled rows. Return the estimator."""
        super().name_classes(X, y)
        output = replace(self._result.output, sign=self._sign._replace(labelled=True))
        self._result = replace(self._result, output=output)
        return self

    @property
    def _sign(self) -> Sign:
        return self._result.output.sign or Sign()

    def _checked(self, X: Any, pairs: Similarities) -> tuple[Sample, Similarities, PairCounts]:
        self._expect(Similarities, pairs)._refuse_unlearnable()
        checks.choice(self.loss, "loss", MARGINS)
        self._given_penalty()
        self._names()
        pairs = (sample := self._sample(X, pairs)).narrowed(pairs)
        return sample, pairs, pairs._counts()

    def _encode(self, sample: Sample) -> tuple[Encoder, Columns, Singles]:
        with self._threads():
            return encode(sample.table(), "straight" if self.standardize else "none")

    def _descend(
        self,
        start: Score | Columns,
        features: Singles,
        counts: PairCounts,
        epochs: int,
        rng: np.random.Generator,
    ) -> tuple[Score, float]:
        """Return the score after some passes of SGD, and the penalty."""
        given, on_sphere = self._given_penalty(), self.loss == "unhinged"
        descent = Descent(
            partial(ProductLoss, MARGINS[self.loss]),
            checks.positive(self.learning_rate, "learning_rate"),
            checks.whole_number(self.batch_size, "batch_size", 1),
            0.0 if on_sphere else _SGD_PENALTY if given is None else given,
            on_sphere,
        )
        with progress_display(self.verbose) as progress:
            return descend(descent, start, features, counts, epochs, rng, progress), descent.penalty

    def _epochs(self, n_pairs: int) -> int:
        if self.epochs != "auto":
            return checks.whole_number(self.epochs, "epochs", 1)
        steps = ceil(n_pairs / checks.whole_number(self.batch_size, "batch_size", 1))
        return max(_LEAST_EPOCHS, ceil(_LEAST_STEPS / steps))

    def _names(self) -> Names | None:
        """Return the names of the larger class and the smaller, if the parameters give them."""
        names = names_by_size(self.majority, self.minority, 2)
        if self.prior is None:
            return names
        larger = int(checks.fraction(self.prior, "prior", "0.7") > 0.5)
        return np.array([larger, 1 - larger]) if names is None else names

    def _name_by_size(self) -> None:
        """Take the sign s = sign(2p − 1)·sign(1 − 2Q)."""
        names, (lean, variance, _) = self._names(), self._sign
        unclear = abs(lean) <= _CLEAR_SIGN * np.sqrt(variance)
        if names is not None and (unclear or abs((self.prior or 0) - 0.5) < NEAR_HALF):
            warn(
                "even_classes",
                "The two classes are too even for these pairs to tell which is the larger, so "
                "their names may be swapped. Name them from a few labelled rows instead.",
            )
        rank = np.array([1, 0] if lean > 0 else [0, 1])
        named = self.majority is not None or self.minority is not None
        self._rename(rank if names is None else names[rank], named)


def _likelihood(counts: PairCounts, rows: Bools) -> SameClassLoss:
    return SameClassLoss(counts.touching(rows), Rates())
