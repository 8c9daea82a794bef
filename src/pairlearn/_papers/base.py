"""What the papers' estimators share: a linear score that minimises a mean risk plus a ridge.

    minimise  risk(θᵀx + b) + ½·penalty·‖θ‖²

Each method supplies its risk, as a `Loss`. Held-out rows may choose the penalty. The classifiers
also share the factor that turns their score into a probability.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from scipy.optimize import minimize_scalar
from sklearn.utils import Tags

from pairlearn._classes.naming import Classes, Sign
from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._data.answers.pairs import Answers
from pairlearn._data.answers.similarities import Similarities
from pairlearn._data.encoders.base import EncoderOptions, Scaling
from pairlearn._data.encoders.encoder import Encoder
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._estimators.base import Classifier, Estimator, rowwise
from pairlearn._estimators.result import FitResult
from pairlearn._score.assessment import larger_class, match_accuracy
from pairlearn._score.bases import Columns, Score, root_mean_square
from pairlearn._score.cross_fit import assign_folds
from pairlearn._score.design import Design, Moments
from pairlearn._score.fit_data import Sample
from pairlearn._score.losses import Adjusted, Loss
from pairlearn._score.ridge import LinearFit, fit_linear
from pairlearn._utils import checks
from pairlearn._utils.arrays import Bools, Floats, Ints, Names, Singles
from pairlearn._utils.errors import InputError, PairsError
from pairlearn._utils.progress import Progress, progress_display
from pairlearn._utils.significance import PLAIN
from pairlearn._utils.warnings import warn

N_FOLDS = 5
NEAR_HALF = 0.02 - 1e-12
"""A prior that is closer than this to ½ says nothing about the sign."""
HeldOut = Sequence[tuple[Bools, Floats]]
"""For each fold: the rows that were fitted, and the scores of all rows."""
_Answers = TypeVar("_Answers", bound=Answers)


@dataclass(frozen=True)
class Encoded(Generic[_Answers]):
    """The rows that a fit holds in memory, and the answers as those rows number them."""

    answers: _Answers
    sample: Sample
    encoder: Encoder
    columns: Columns
    features: Singles

    @cached_property
    def counts(self: "Encoded[Any]") -> PairCounts:
        return self.answers._counts()

    def sizes(self, n_compared: int) -> dict[str, Any]:
        """Return the first entries of a summary."""
        n_items, n_pairs = self.sample.source.n_rows, self.answers.n_pairs
        return {"n_items": n_items, "n_compared": n_compared, "n_pairs": n_pairs}


class Choice(NamedTuple):
    """A penalty, with what the search for it left."""

    penalty: float
    start: Floats | None = None
    """Coefficients near the solution with that penalty."""
    held_out: HeldOut = ()


@dataclass
class Ridge:
    """Minimises risk + ½·penalty·‖θ‖², for the coefficients θ of the encoded columns."""

    design: Design
    risk: Callable[[Bools], Loss]
    """Gives the part of the mean risk that concerns some rows alone."""
    n_answers: float
    """About how many independent answers lie behind the risk."""
    start: Floats
    tolerance: float = 1e-4
    search_tolerance: float = 1e-2
    """A rough fit is enough to tell two penalties apart."""
    step: float = 4.0
    span: tuple[float, float] = (1e-5, 1e4)
    """The search starts at 1, in units where that weighs about as much as one answer."""
    min_gain: float = 0.1
    """A tenth of one answer's worth is no reason to search on."""
    enough_held_out: int = 1_500
    """Once so many answers have been held out, the other folds would add little."""

    def __post_init__(self) -> None:
        self._whole = self.risk(np.ones(self.design.n_rows, dtype=bool))
        # The solver's tolerances suit a loss that curves by about 1 an answer.
        curvature = self._whole.gradient_and_curvature(self.design.scores(self.start))[1].sum()
        self._factor = self.n_answers / max(float(curvature), 1e-300)
        self._unit = self._factor * float(self.design.scales[0]) ** 2

    def solve(self, penalty: float, start: Floats | None = None) -> LinearFit:
        return self._fit(self._whole, penalty, start, self.tolerance)

    def choose(self, fold: Ints, progress: Progress) -> Choice:
        """Walk from a middling penalty in the direction that lowers the held-out risk."""
        n_folds = min(ceil(N_FOLDS * self.enough_held_out / self.n_answers), N_FOLDS)
        fitted = [fold != k for k in range(n_folds)]
        risks = [self.risk(rows) for rows in fitted]
        n_trials = 0

        def attempt(penalty: float, starts: list[Floats]) -> _Trial:
            nonlocal n_trials
            progress("Choosing the penalty", 0.9 * (1 - 0.75**n_trials))
            n_trials += 1
            fits, held_out_risk = [], 0.0
            for risk, start in zip(risks, starts, strict=True):
                fits.append(self._fit(risk, penalty, start, self.search_tolerance).coefficients)
                scores = self.design.scores(fits[-1])
                held_out_risk += self._whole.value(scores) - risk.value(scores)
            return _Trial(penalty, held_out_risk, fits)

        first = best = attempt(1 / self._unit, [self.start] * n_folds)
        for step in (1 / self.step, self.step):
            while self.span[0] <= best.penalty * step * self._unit <= self.span[1]:
                trial = attempt(best.penalty * step, best.fits)
                if (best.risk - trial.risk) * self._factor < self.min_gain:
                    break
                best = trial
            if best is not first:
                break
        held_out = list(zip(fitted, map(self.design.scores, best.fits), strict=True))
        return Choice(best.penalty, best.fits[0], held_out)

    def _fit(self, risk: Loss, penalty: float, start: Floats | None, tolerance: float) -> LinearFit:
        # A product of scores has no gradient at 0, where a strong penalty may have left it.
        if start is None or np.abs(start[:-1]).max() < 1e-2:
            start = self.start
        loss, strength = Adjusted(risk, self._factor), penalty * self._unit
        return fit_linear(
            self.design, loss, strength, start, intercept_penalty=0.0, tolerance=tolerance
        )


class _Trial(NamedTuple):
    penalty: float
    risk: float
    fits: list[Floats]


class PublishedEstimator(Estimator):
    """One of the papers' estimators."""

    def _sample(
        self, X: Any, answers: Answers, population: Any = None, spare: bool = False
    ) -> Sample:
        """Choose the rows to hold. `population` marks those that are a fair sample, or is None."""
        rows = self._rows_for(X, answers)
        mask = None if population is None else np.asarray(population)
        if mask is not None and (
            mask.dtype != bool or mask.shape != answers.shape or mask.sum() < 2
        ):
            raise InputError(
                f"population must be True or False for each of the {rows.n_rows:,} rows of X, and "
                "True for at least two."
            )
        return Sample.of(rows, answers._mentioned(), mask, spare)

    def _choose(
        self, ridge: Ridge, penalty: float | None, counts: PairCounts | None = None
    ) -> Choice:
        """Search for the penalty, unless it is given. Folds keep any `counts`' pairs whole."""
        if penalty is not None:
            return Choice(penalty)
        rng = checks.generator(self.random_state)
        if counts is None:
            fold = rng.permutation(ridge.design.n_rows) % N_FOLDS
        else:
            fold = assign_folds(counts, N_FOLDS, rng)
        with progress_display(self.verbose) as progress:
            return ridge.choose(fold, progress)


class TwoClassClassifier(Classifier, PublishedEstimator):
    """CIPS or one of its two rivals: a linear score whose sign is the class."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    @rowwise
    def predict(self, X: Any) -> Names:
        """Predict `classes_[1]` where the linear score is above 0, and `classes_[0]` elsewhere.

        Parameters
        ----------
        X : data frame, array, sparse matrix, Dask collection, dict or list of dicts
            Rows with the columns that the fit had. A dict is one row.

        Returns
        -------
        ndarray of shape (n_rows,)
            It is lazy for a Dask collection.
        """
        positive = self.decision_function(X) > 0
        return self.classes_[positive.astype(np.intp)]

    def _votes(self, X: Any) -> Floats:
        """Count errors, as Bao et al.'s Step 2 does. The probabilities only break a tie."""
        probabilities = super()._votes(X)
        return np.eye(2)[probabilities.argmax(axis=1)] + 1e-9 * probabilities

    def _warn_if_one_class(self) -> None:
        if not self.class_shares_.all():
            warn(
                "one_class",
                "Every row falls in one class, so the model tells nothing apart. Lower the "
                "penalty, or add answers or features.",
            )


def encode(table: SourceTable, scaling: Scaling = "straight") -> tuple[Encoder, Columns, Singles]:
    """Learn to read a table, with no far value drawn in, and read it."""
    encoder = Encoder.fit(table, EncoderOptions(scaling))
    return encoder, Columns.of(encoder.features), encoder.encode(table)


def encoded(sample: Sample, answers: _Answers, scaling: Scaling = "straight") -> Encoded[_Answers]:
    """Read a sample's rows, and renumber the answers to match."""
    return Encoded(sample.narrowed(answers), sample, *encode(sample.table(), scaling))


def design_of(
    columns: Columns,
    features: Singles,
    rows: Bools | Moments | None = None,
    dtype: type = np.float64,
) -> Design:
    """Return the design of the features, whose axes are those of some rows."""
    design = Design.exact(columns, features, rows, dtype)
    if design.variances.max() <= 1e-12:
        raise PairsError(
            "The rows that this method learns from all have the same features. Add answers about "
            "other items or, if a population is marked, more rows to it."
        )
    return design


def constant(design: Design, intercept: float = 0.0) -> Floats:
    """Return the coefficients of a score that is the same for every row."""
    return np.append(np.zeros(len(design.variances)), intercept)[:, None]


def solver_summary(fit: LinearFit, penalty: float) -> dict[str, Any]:
    """Return a summary's entries on the solver, and warn if it did not converge."""
    if not fit.converged:
        warn(
            "not_converged",
            "The solver did not converge, perhaps because the risk has no minimum on these "
            "answers. Raise the penalty, or add answers.",
        )
    return {"penalty": penalty, "converged": fit.converged}


def two_class_result(
    data: Encoded[Similarities],
    score: Score,
    scores: Floats,
    facts: dict[str, Any],
    confidence: float,
    sign: Sign | None = None,
) -> FitResult[Classes]:
    """Return the result of CIPS or SD, whose classes are 0 and 1. `facts` end its summary."""
    summary = data.sizes(int(np.count_nonzero(data.counts.degrees))) | {
        "n_same": int((data.answers.same > 0.5).sum()),
        "training_accuracy": match_accuracy(data.answers, (scores[:, 0] > 0).astype(np.intp)),
    }
    classes = Classes.of_two(scores[data.sample.fair], confidence, sign)
    return FitResult(data.encoder, score, classes, summary | facts).explained(data.features)


def best_confidence(loss_on: Callable[[Bools], Loss], scores: Floats, held_out: HeldOut) -> float:
    """Return the factor that makes the scores the best log-odds, on held-out rows if there are any.

    `loss_on(rows)` is a negative log-likelihood of what is known about those rows.
    """
    folds = held_out or [(np.zeros(len(scores), dtype=bool), scores)]
    losses = [(loss_on(~fitted), fold_scores) for fitted, fold_scores in folds]
    size = root_mean_square(scores)

    def total(log_factor: float) -> float:
        factor = np.exp(log_factor) / size
        return sum(loss.value(factor * fold_scores) for loss, fold_scores in losses)

    best = minimize_scalar(total, bounds=(np.log(0.1), np.log(10)), options={"xatol": 1e-2})
    return float(np.exp(best.x) / size)


def warn_if_prior_is_off(prior: float, counts: PairCounts, slack: float = 0.05) -> None:
    """Warn where the share of "same" is far from what the prior implies.

    A user's prior is a round figure, so it may miss the interval by `slack`.
    """
    estimate = larger_class(counts, 1 - PLAIN.chance)
    if not estimate.lower - slack <= max(prior, 1 - prior) <= estimate.upper + slack:
        warn(
            "prior_is_off",
            f"The prior is {prior:g}, but the answers put {estimate.value:.0%} of the items in the "
            "larger class, if the pairs were drawn at random and answered without error. Check "
            "the prior.",
        )
