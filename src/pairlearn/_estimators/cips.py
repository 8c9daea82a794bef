"""Bao et al.'s classifier with inner-product similarity."""

from dataclasses import replace
from functools import partial
from math import ceil
from typing import Any, Self

import numpy as np

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._data.answers.similarities import Similarities
from pairlearn._data.encoders.encoder import Encoder
from pairlearn._estimators import two_classes
from pairlearn._estimators.base import noting
from pairlearn._estimators.classes import names_by_size, refuse_one_answer
from pairlearn._estimators.published import converged, design_of, encode
from pairlearn._fit.outputs import Classes, Sign
from pairlearn._fit.result import FitResult
from pairlearn._fit.sample import Sample
from pairlearn._inference.crossfit.folds import assign_folds
from pairlearn._inference.evaluation import proportions
from pairlearn._inference.evaluation.naming import Names
from pairlearn._inference.papers.products import descend, product_ridge, unhinged_score
from pairlearn._inference.papers.ridge import N_FOLDS
from pairlearn._inference.papers.unbiased import NEAR_HALF
from pairlearn._losses.margin_losses import ProductLoss
from pairlearn._losses.margins import MARGINS
from pairlearn._losses.same_class import Rates, SameClassLoss
from pairlearn._scorers.bases import Columns
from pairlearn._scorers.score import Score
from pairlearn._scorers.sgd import Descent
from pairlearn._utils import checks
from pairlearn._utils.progress import progress_display
from pairlearn._utils.types import Bools, Floats, Seed, Singles
from pairlearn._utils.warnings import warn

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
        sign = Sign(*proportions.lean(counts, scores[:, 0]).tolist())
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
        lean, variance = proportions.lean(counts, scores[:, 0]).tolist()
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
