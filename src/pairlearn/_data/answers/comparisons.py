"""Answers to "which of the two is larger?"."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from pairlearn._data.answers.labels import KnownLabels
from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._data.answers.pairs import Pairs, draw_pairs, read_only
from pairlearn._data.tables.table import Table
from pairlearn._utils import checks
from pairlearn._utils.errors import InputError, listing
from pairlearn._utils.types import Floats, Seed


class Comparisons(Pairs):
    """Answers about which of two rows has the larger value.

    Parameters
    ----------
    first, second : array of int
        Row positions in `X`, one entry a pair.
    outcome : array of float, optional
        1 where the first is larger, 0 where the second is, 0.5 for a tie, and anything between
        for a share of votes. By default the first is always the larger.
    n_items : int
        The number of rows in `X`, with those that are in no pair.
    weight : array of float, optional
        A weight of k equals k copies of the answer.
    judge : array, optional
        Who gave each answer. The default estimators learn how far to trust each judge.
    targeted : array of bool, optional
        True where a model chose the pair, as `suggest` does. A fit learns from all the answers,
        and judges itself on the others.
    covariates : dict or data frame, optional
        A name and one number an answer, for what sways the judge towards the first item and is no
        part of the value, such as the log ratio of two replies' lengths. 0 favours neither.
        `PairRegressor` estimates each one's effect, and its predictions leave that out.
    """

    __module__ = "pairlearn"

    _answer_name = "outcome"
    _alike = False
    _if_all_tie = "there is no order to learn. Add some wins."

    def __init__(
        self,
        first: ArrayLike,
        second: ArrayLike,
        outcome: ArrayLike | None = None,
        *,
        n_items: int,
        weight: ArrayLike | None = None,
        judge: ArrayLike | None = None,
        targeted: ArrayLike | None = None,
        covariates: Any = None,
    ) -> None:
        super().__init__(
            first, second, outcome, n_items=n_items, weight=weight, judge=judge, targeted=targeted
        )
        self._keep_covariates(_by_name(covariates))

    @property
    def covariates(self) -> Table | None:
        """A column for each control, if any was given."""
        if self._covariates is None:
            return None
        return Table(zip(self._controls, read_only(self._covariates).T, strict=True))

    @property
    def outcome(self) -> Floats:
        """The share of each answer that calls the first item the larger."""
        return read_only(self._answer)

    @classmethod
    def simulate(
        cls, y: ArrayLike, n_pairs: int, *, noise: float = 0.0, random_state: Seed = None
    ) -> Self:
        """Draw pairs of distinct rows uniformly, and answer them from the values `y`.

        `noise` is the standard deviation of a normal error on each difference, in standard
        deviations of `y`. Equal values tie, with or without noise.
        """
        values = checks.vector(y, "y")
        noise = checks.number(noise, "noise", 0)
        rng = checks.generator(random_state)
        first, second = draw_pairs(len(values), n_pairs, rng)
        difference = values[first] - values[second]
        seen = difference + noise * values.std() * rng.standard_normal(len(first))
        outcome = np.where(difference == 0, 0.5, seen > 0)
        return cls(first, second, outcome, n_items=len(values))

    def _counts(self, covariates: bool = False) -> PairCounts:
        outcome = np.where(self._first < self._second, self._answer, 1 - self._answer)
        own = self._towards_lower() if covariates else None
        return PairCounts.merge(
            self._first, self._second, outcome, self._weight, self._n_items, own
        )

    def _require_direction(self, known: KnownLabels | None = None) -> None:
        """Before values get real units, ask which way ranks run, unless the labels show it."""
        if self._direction_question and not (known and self._agree_with(known)):
            raise InputError(self._direction_question)

    def _agree_with(self, known: KnownLabels) -> bool:
        """Return whether the labelled items plainly win more often, the larger their labels are."""
        from scipy.stats import kendalltau  # It is slow to import.

        ends, weight = np.append(self._first, self._second), np.tile(self._weight, 2)
        won = np.append(self._answer, 1 - self._answer) * weight
        wins, total = (np.bincount(ends, w, self._n_items)[known.rows] for w in (won, weight))
        if (compared := total > 0).sum() < 3:
            return False
        shares = wins[compared] / total[compared]
        return bool(kendalltau(shares, known.labels[compared], alternative="greater").pvalue < 0.05)

    def _refuse_covariates(self, user: str) -> None:
        if self._controls:
            raise InputError(
                f"{user} can't allow for the controls {listing(self._controls)}. Fit "
                "PairRegressor, or leave them out."
            )


def _by_name(covariates: Any) -> dict[str, ArrayLike]:
    if covariates is None:
        return {}
    if not isinstance(covariates, Mapping) and not hasattr(covariates, "columns"):
        raise InputError(
            f"covariates is a {type(covariates).__name__}. Give a data frame, or a dict such as "
            "{'length': log_ratios}."
        )
    return {str(name): covariates[name] for name in getattr(covariates, "columns", covariates)}
