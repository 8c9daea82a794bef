"""What lets answers stand where scikit-learn has `y`."""

from collections.abc import Callable
from copy import copy
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from pairlearn._utils import checks
from pairlearn._utils.distinct import distinct
from pairlearn._utils.errors import InputError, PairsError
from pairlearn._utils.types import Floats, Ints

_Scalar = TypeVar("_Scalar", bound=np.generic)


class Answers:
    """Answers about rows. To scikit-learn, this is a `y` with one entry an item."""

    _positions: ClassVar[tuple[str, ...]]
    """The attributes that hold row positions."""
    _n_items: int
    _weight: Floats

    @property
    def weight(self) -> Floats:
        """How many copies of each answer there are."""
        return read_only(self._weight)

    @property
    def n_pairs(self) -> int:
        return len(self._weight)

    @property
    def n_items(self) -> int:
        return self._n_items

    @property
    def shape(self) -> tuple[int]:
        return (self._n_items,)

    def __len__(self) -> int:
        return self._n_items

    def __repr__(self) -> str:
        sizes = {"n_pairs": self.n_pairs, "n_items": self.n_items}
        sizes |= {"n_compared": len(distinct(self._mentioned())[0]), **self._sizes()}
        shown = (f"{name}={size}" for name, size in sizes.items())
        return f"{type(self).__name__}({', '.join(shown)})"

    def _sizes(self) -> dict[str, int]:
        """What else the `repr` counts."""
        return {}

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        """Give placeholders, never numbers, so that an ordinary estimator refuses the pairs."""
        if dtype is not None and np.dtype(dtype) != object:
            raise TypeError(f"{self!r} holds no labels. Fit it with one of pairlearn's estimators.")
        return np.full(self._n_items, _NoLabel(), dtype=object)

    def _refuse_empty(self) -> None:
        if not self._weight.any():
            cause = "every weight is 0" if self.n_pairs else "none has both items in these rows"
            raise PairsError(f"There is no usable pair: {cause}. Give answers with some weight.")

    def _refuse_unlearnable(self) -> None:
        """Refuse answers that no estimator can learn from."""
        self._refuse_empty()

    def _mentioned(self) -> Ints:
        """Return the rows that the answers are about, with repeats."""
        return np.concatenate([getattr(self, name) for name in self._positions])

    def _moved(self, places: Callable[[Ints], Ints], n_items: int) -> Self:
        """Return the same answers, for a table that has their rows in other places."""
        moved = copy(self)
        moved._n_items = n_items
        for name in self._positions:
            setattr(moved, name, places(getattr(self, name)))
        return moved

    def _renumbering(self, key: Any) -> tuple[Ints, int]:
        """Return each item's position among the selected rows, or -1, and their number."""
        if isinstance(key, tuple) and len(key) == 2 and key[1] is Ellipsis:
            key = key[0]
        rows = np.arange(self._n_items)[key]
        if rows.ndim != 1:
            raise TypeError("Index pairs with a list of rows, a mask or a slice.")
        if len(np.unique(rows)) < len(rows):
            raise InputError("Pairs can't be indexed with repeated rows. Select each row once.")
        position = np.full(self._n_items, -1)
        position[rows] = np.arange(len(rows))
        return position, len(rows)


class _NoLabel:
    """An item of a pairs object: it has neither a value nor an order."""


def read_only(array: NDArray[_Scalar]) -> NDArray[_Scalar]:
    view = array.view()
    view.flags.writeable = False
    return view


def positions(values: ArrayLike, name: str, n_items: int, length: int | None) -> Ints:
    given = np.asarray(values)
    if given.size and (given.dtype.kind in "bSUT" or isinstance(given.flat[0], str)):
        raise InputError(f"{name} must hold row positions. For ids, use from_frame.")
    array = checks.vector(given, name, length)
    bad = (array < 0) | (array >= n_items) | (array != np.floor(array))
    remedy = f"A row position must be a whole number from 0 to {n_items - 1} (n_items - 1)."
    checks.refuse(bad, array, name, remedy)
    return array.astype(np.intp)
