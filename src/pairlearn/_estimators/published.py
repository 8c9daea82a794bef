"""What the papers' estimators share: a linear score, a ridge penalty and a summary."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pairlearn._data.answers.base import Answers
from pairlearn._data.encoders.base import EncoderOptions, Scaling
from pairlearn._data.encoders.encoder import Encoder
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._estimators.base import Estimator
from pairlearn._fit.sample import Sample
from pairlearn._inference.papers.ridge import Choice, Ridge
from pairlearn._scorers.bases import Columns
from pairlearn._scorers.design import Design
from pairlearn._scorers.linear import LinearFit
from pairlearn._scorers.moments import Moments
from pairlearn._utils import checks
from pairlearn._utils.errors import InputError, PairsError
from pairlearn._utils.progress import progress_display
from pairlearn._utils.types import Bools, Ints, Singles
from pairlearn._utils.warnings import warn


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
