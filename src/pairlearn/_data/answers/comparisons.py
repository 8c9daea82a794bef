"""Answers to "which of the two is larger?", with both items or with only one of them."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from pairlearn._data.answers.labels import KnownLabels
from pairlearn._data.answers.pairs import Answers, Pairs, draw_pairs, positions, read_only
from pairlearn._data.tables.frames import as_table
from pairlearn._data.tables.ids import Ids
from pairlearn._data.tables.table import Table
from pairlearn._utils import checks
from pairlearn._utils.arrays import Floats, Ints, Seed
from pairlearn._utils.errors import InputError, listing
from pairlearn._utils.forks import fork_safe
from pairlearn._utils.significance import LIKELY


class Comparisons(Pairs):
    """Answers about which of two rows has the larger value.

    They stand where scikit-learn has `y`: `len(pairs)` is the number of items, and `pairs[rows]`
    keeps the pairs inside those rows, renumbered.

    Parameters
    ----------
    first, second : array-like of int
        Row positions in `X`, one entry a pair. For ids, use `from_frame`.
    outcome : array-like of float, optional
        1 where the first is larger, 0 where the second is, 0.5 for a tie, and anything between
        for a share of votes. By default the first is always the larger.
    n_items : int
        The number of rows in `X`, with those that are in no pair.
    weight : array-like of float, optional
        A weight of k equals k copies of the answer.
    judge : array-like, optional
        Who gave each answer. The default estimators learn how far to trust each judge.
    targeted : array-like of bool, optional
        True where a model chose the pair, as `suggest` does. A fit learns from all the answers,
        and judges itself on the others.
    covariates : dict or data frame, optional
        A name and one number an answer, for what sways the judge towards the first item and is no
        part of the value, such as the log ratio of two replies' lengths. 0 favours neither.
        `PairRegressor` estimates each one's effect, and its predictions leave that out.

    Attributes
    ----------
    first, second, outcome, weight, targeted : ndarray
        One entry an answer. They are read-only.
    judge : ndarray of str, or None
        Each answer's judge.
    covariates : Table or None
        A column for each control.
    n_pairs, n_items : int
        The numbers of answers and of rows.
    reading : str or None
        How a frame or a file was read.

    Examples
    --------
    Row 0 beats row 1, and rows 1 and 2 tie.

    >>> from pairlearn import Comparisons
    >>> pairs = Comparisons([0, 1], [1, 2], [1, 0.5], n_items=4)
    >>> pairs
    Comparisons(n_pairs=2, n_items=4, n_compared=3, n_ties=1)
    >>> pairs[[1, 2]].outcome.tolist()
    [0.5]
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
        if covariates is None:
            return
        if not isinstance(covariates, Mapping) and not hasattr(covariates, "columns"):
            raise InputError(
                f"covariates is a {type(covariates).__name__}. Give a data frame, or a dict such "
                "as {'length': log_ratios}."
            )
        names = getattr(covariates, "columns", covariates)
        self._keep_covariates({str(name): covariates[name] for name in names})

    @property
    def outcome(self) -> Floats:
        """The share of each answer that calls the first item the larger."""
        return read_only(self._answer)

    @property
    def covariates(self) -> Table | None:
        """A column for each control, if any was given."""
        if self._covariates is None:
            return None
        return Table(zip(self._controls, read_only(self._covariates).T, strict=True))

    @classmethod
    def simulate(
        cls, y: ArrayLike, n_pairs: int, *, noise: float = 0.0, random_state: Seed = None
    ) -> Self:
        """Draw pairs of distinct rows uniformly, and answer them from known values.

        Parameters
        ----------
        y : array-like of float
            Each row's value.
        n_pairs : int
            The number of pairs to draw. A pair may recur.
        noise : float, default=0
            The standard deviation of a normal error on each difference, in standard deviations
            of `y`. Equal values tie, with or without noise.
        random_state : int, RandomState or Generator, optional
            The seed.

        Returns
        -------
        Comparisons
            The simulated answers.

        Examples
        --------
        >>> from pairlearn import Comparisons
        >>> Comparisons.simulate([3.5, 1.0, 8.2], 100, noise=0.3, random_state=0)
        Comparisons(n_pairs=100, n_items=3, n_compared=3)
        """
        values = checks.vector(y, "y")
        noise = checks.number(noise, "noise", 0)
        rng = checks.generator(random_state)
        first, second = draw_pairs(len(values), n_pairs, rng)
        difference = values[first] - values[second]
        seen = difference + noise * values.std() * rng.standard_normal(len(first))
        outcome = np.where(difference == 0, 0.5, seen > 0)
        return cls(first, second, outcome, n_items=len(values))

    def _require_direction(self, known: KnownLabels | None = None) -> None:
        """Before values get real units, ask which way ranks run, unless the labels show it."""
        if self._direction_question and not (known and self._agree_with(known)):
            raise InputError(self._direction_question)

    def _agree_with(self, known: KnownLabels) -> bool:
        """Return whether the labelled items win more often, the larger their labels are."""
        from scipy.stats import kendalltau  # It is slow to import.

        ends, weight = self._mentioned(), np.tile(self._weight, 2)
        won = np.append(self._answer, 1 - self._answer) * weight
        wins, total = (np.bincount(ends, w, self._n_items)[known.rows] for w in (won, weight))
        if (compared := total > 0).sum() < 3:
            return False
        shares = wins[compared] / total[compared]
        test = kendalltau(shares, known.labels[compared], alternative="greater")
        return bool(test.pvalue < LIKELY.chance)

    def _refuse_covariates(self, user: str) -> None:
        if self._controls:
            raise InputError(
                f"{user} can't allow for the controls {listing(self._controls)}. Fit "
                "PairRegressor, or leave them out."
            )


class OneSided(Answers):
    """Comparisons of which only one item was seen."""

    _role: ClassVar[str]
    _positions = ("_rows",)

    def __init__(self, rows: ArrayLike, *, n_items: int, weight: ArrayLike | None = None) -> None:
        self._n_items = checks.whole_number(n_items, "n_items", 2)
        self._rows = positions(rows, "rows", self._n_items)
        if not len(self._rows):
            raise InputError(f"There is no {self._role}: rows is empty. Give at least one.")
        self._weight = checks.weights(weight, "weight", len(self._rows))

    @property
    def rows(self) -> Ints:
        """The row position of the item that was seen, for each comparison."""
        return read_only(self._rows)

    @classmethod
    @fork_safe
    def from_frame(
        cls, frame: Any, ids: Any, *, column: str | None = None, weight: str | None = None
    ) -> Self:
        """Read a data frame that names each winner, or each loser, by its id.

        Parameters
        ----------
        frame : pandas or Polars frame
            It has a column `winner` or `loser`, and perhaps `weight`.
        ids : array-like
            One id for each row of `X`.
        column, weight : str, optional
            Other names for those two columns.

        Returns
        -------
        Winners or Losers
            The answers, with the ids turned into row positions.
        """
        from pairlearn._layouts.one_sided import read_side
        from pairlearn._layouts.search import Choices

        items, choices = Ids.of(ids), Choices.of({cls._role: column, "weight": weight})
        table = as_table(frame, "frame", nested=True)
        rows, weights, _ = read_side(table, items, cls._role, choices)
        return cls(rows, n_items=len(items), weight=weights)


class Winners(OneSided):
    """The larger item of each comparison, where the other was not seen.

    `RiskApproximationRegressor` and `TargetTransformRegressor` fit from these.

    Parameters
    ----------
    rows : array-like of int
        Row positions in `X`, one entry a comparison. A row that won twice is listed twice.
    n_items : int
        The number of rows in `X`.
    weight : array-like of float, optional
        A weight of k equals k copies of the answer.

    Attributes
    ----------
    rows, weight : ndarray
        One entry a comparison. They are read-only.
    n_pairs, n_items : int
        The numbers of comparisons and of rows.

    Examples
    --------
    >>> from pairlearn import Winners
    >>> Winners([2, 2, 0], n_items=4)
    Winners(n_pairs=3, n_items=4, n_compared=2)
    """

    __module__ = "pairlearn"
    _role = "winner"


class Losers(OneSided):
    """The smaller item of each comparison, where the other was not seen.

    `RiskApproximationRegressor` and `TargetTransformRegressor` fit from these.

    Parameters
    ----------
    rows : array-like of int
        Row positions in `X`, one entry a comparison. A row that lost twice is listed twice.
    n_items : int
        The number of rows in `X`.
    weight : array-like of float, optional
        A weight of k equals k copies of the answer.

    Attributes
    ----------
    rows, weight : ndarray
        One entry a comparison. They are read-only.
    n_pairs, n_items : int
        The numbers of comparisons and of rows.

    Examples
    --------
    >>> from pairlearn import Losers
    >>> Losers([1, 3], n_items=4, weight=[5, 1]).weight.tolist()
    [5.0, 1.0]
    """

    __module__ = "pairlearn"
    _role = "loser"
