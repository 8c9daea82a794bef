"""Comparisons of which only one side was seen."""

from copy import copy
from typing import Any, ClassVar, Self

from numpy.typing import ArrayLike

from pairlearn._data.answers.pairs import Answers, positions, read_only
from pairlearn._data.tables.frames import as_table
from pairlearn._data.tables.ids import Ids
from pairlearn._utils import checks
from pairlearn._utils.errors import InputError
from pairlearn._utils.forks import fork_safe
from pairlearn._utils.types import Ints


class OneSided(Answers):
    _role: ClassVar[str]
    _positions = ("_rows",)

    def __init__(self, rows: ArrayLike, *, n_items: int, weight: ArrayLike | None = None) -> None:
        self._n_items = checks.whole_number(n_items, "n_items", 2)
        self._rows = positions(rows, "rows", self._n_items, None)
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
        """Read a data frame with a column `winner`, or `loser`, of ids, and perhaps `weight`.

        Keywords give other names for the two columns. `ids` has one id for each row of `X`.
        """
        from pairlearn._layouts.one_sided import read_side
        from pairlearn._layouts.search import Choices

        items = Ids.of(ids)
        choices = Choices.of({cls._role: column, "weight": weight})
        rows, weights, _ = read_side(as_table(frame, "frame", True), items, cls._role, choices)
        return cls(rows, n_items=len(items), weight=weights)

    def __getitem__(self, key: Any) -> Self:
        """Return the answers about these rows, renumbered in the order given."""
        part = copy(self)
        position, part._n_items = self._renumbering(key)
        inside = position[self._rows] >= 0
        part._rows, part._weight = position[self._rows[inside]], self._weight[inside]
        part._items = None if self._items is None else self._items[key]
        return part


class Winners(OneSided):
    """The larger item of each comparison, where the other was not seen.

    `RiskApproximationRegressor` and `TargetTransformRegressor` fit from these.

    Parameters
    ----------
    rows : array of int
        Row positions in `X`, one entry a comparison. A row that won twice is listed twice.
    n_items : int
        The number of rows in `X`.
    weight : array of float, optional
        A weight of k equals k copies of the answer.
    """

    __module__ = "pairlearn"

    _role = "winner"


class Losers(OneSided):
    """The smaller item of each comparison. The arguments are those of `Winners`."""

    __module__ = "pairlearn"
    _role = "loser"
