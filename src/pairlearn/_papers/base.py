"""What the papers' estimators share: a linear score, a ridge penalty and a summary.

The papers' linear fits: a mean risk plus a ridge penalty, which held-out answers may choose.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pairlearn._data.answers.pairs import Answers
from pairlearn._data.encoders.base import EncoderOptions, Scaling
from pairlearn._data.encoders.encoder import Encoder
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._estimators.base import Estimator
from pairlearn._score.bases import Columns
from pairlearn._score.design import Design, Moments
from pairlearn._score.fit_data import Sample
from pairlearn._score.losses import Adjusted, Loss
from pairlearn._score.ridge import LinearFit, fit_linear
from pairlearn._utils import checks
from pairlearn._utils.errors import InputError, PairsError
from pairlearn._utils.progress import Progress, progress_display
from pairlearn._utils.threads import one_blas_thread
from pairlearn._utils.types import Bools, Floats, Ints, Singles
from pairlearn._utils.warnings import warn

N_FOLDS = 5
# In the solver's units, where a penalty of 1 weighs about as much as one answer.
_WEAKEST, _FIRST, _STRONGEST = 1e-5, 1.0, 1e4
_STEP = 4.0
_ENOUGH_HELD_OUT = 1_500
_ROUGH, _FINE = 1e-2, 1e-4


@dataclass(frozen=True)
class Choice:
    penalty: float
    start: Floats | None
    """Coefficients near the solution with that penalty."""
    held_out: list[tuple[Bools, Floats]]
    """For each fold: the rows that were fitted, and the scores of all rows."""


class Ridge:
    """Minimises risk + ½·penalty·‖θ‖², for the coefficients θ of the encoded columns.

    `risk(rows)` is the part of the mean risk that concerns those rows alone. `n_answers` is
    about how many independent answers lie behind it.
    """

    def __init__(
        self, design: Design, risk: Callable[[Bools], Loss], n_answers: float, start: Floats
    ) -> None:
        self._design, self._risk, self._n_answers, self._start = design, risk, n_answers, start
        self._whole = risk(np.ones(design.n_rows, dtype=bool))
        # The solver's tolerances suit a loss that curves by about 1 an answer.
        curvature = self._whole.gradient_and_curvature(design.scores(start))[1].sum()
        self._factor = n_answers / max(float(curvature), 1e-300)
        self._unit = self._factor * float(design.scales[0]) ** 2

    @one_blas_thread()
    def solve(self, penalty: float, start: Floats | None = None) -> LinearFit:
        return self._fit(self._whole, penalty, start, _FINE)

    @one_blas_thread()
    def choose(self, fold: Ints, progress: Progress) -> Choice:
        """Walk from a middling penalty in the direction that lowers the held-out risk."""
        n_folds = int(np.clip(np.ceil(N_FOLDS * _ENOUGH_HELD_OUT / self._n_answers), 1, N_FOLDS))
        masks = [fold != k for k in range(n_folds)]
        risks = [self._risk(mask) for mask in masks]
        n_trials = 0

        def attempt(penalty: float, starts: list[Floats]) -> tuple[float, float, list[Floats]]:
            nonlocal n_trials
            progress("Choosing the penalty", 0.9 * (1 - 0.75**n_trials))
            n_trials += 1
            fits = [
                self._fit(risk, penalty, start, _ROUGH).coefficients
                for risk, start in zip(risks, starts, strict=True)
            ]
            scores = map(self._design.scores, fits)
            rest = (self._whole.value(s) - r.value(s) for r, s in zip(risks, scores, strict=True))
            return sum(rest), penalty, fits

        first = best = attempt(_FIRST / self._unit, [self._start] * n_folds)
        for step in (1 / _STEP, _STEP):
            while _WEAKEST <= best[1] * step * self._unit <= _STRONGEST:
                trial = attempt(best[1] * step, best[2])
                # A gain of a tenth of one answer's worth is no reason to go on.
                if (best[0] - trial[0]) * self._factor < 0.1:
                    break
                best = trial
            if best is not first:
                break
        _, penalty, fits = best
        scores = map(self._design.scores, fits)
        return Choice(penalty, fits[0], list(zip(masks, scores, strict=True)))

    def _fit(self, risk: Loss, penalty: float, start: Floats | None, tolerance: float) -> LinearFit:
        # A product of scores has no gradient at 0, where a strong penalty may have left it.
        if start is None or np.abs(start[:-1]).max() < 1e-2:
            start = self._start
        return fit_linear(
            self._design,
            Adjusted(risk, self._factor),
            penalty * self._unit,
            start,
            intercept_penalty=0.0,
            tolerance=tolerance,
        )


def random_folds(n_rows: int, rng: np.random.Generator) -> Ints:
    return rng.permutation(n_rows) % N_FOLDS


def constant(design: Design, intercept: float = 0.0) -> Floats:
    """Return the coefficients of a score that is the same for every row."""
    return np.append(np.zeros(len(design.variances)), intercept)[:, None]


class PublishedEstimator(Estimator):
    def _sample(
        self, X: Any, answers: Answers, population: Any = None, spare: bool = False
    ) -> Sample:
        rows = self._rows_for(X, answers)
        return Sample.of(rows, answers._mentioned(), as_population(population, rows.n_rows), spare)

    def _choose(
        self, ridge: Ridge, given: float | None, folds: Callable[[np.random.Generator], Ints]
    ) -> Choice:
        if given is not None:
            return Choice(given, None, [])
        with progress_display(self.verbose) as progress:
            return ridge.choose(folds(checks.generator(self.random_state)), progress)


def encode(table: SourceTable, scaling: Scaling = "straight") -> tuple[Encoder, Columns, Singles]:
    encoder = Encoder.fit(table, EncoderOptions(scaling))
    return encoder, Columns.of(encoder.features), encoder.encode(table)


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


def as_population(population: Any, n_rows: int) -> Bools | None:
    """Check the mask of the rows that are a fair sample of the population. None is all rows."""
    if population is None:
        return None
    mask = np.asarray(population)
    if mask.dtype != bool or mask.shape != (n_rows,) or mask.sum() < 2:
        raise InputError(
            f"population must be True or False for each of the {n_rows:,} rows of X, and True "
            "for at least two."
        )
    return mask


def count_summary(answers: Answers, n_compared: int, n_items: int) -> dict[str, Any]:
    return {"n_items": n_items, "n_compared": n_compared, "n_pairs": answers.n_pairs}


def converged(fit: LinearFit) -> bool:
    """Return whether the solver converged, and warn if it did not."""
    if not fit.converged:
        warn(
            "not_converged",
            "The solver did not converge, perhaps because the risk has no minimum on these "
            "answers. Raise the penalty, or add answers.",
        )
    return fit.converged
