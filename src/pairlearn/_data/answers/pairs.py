"""What comparisons and similarities have in common.

What lets answers stand where scikit-learn has `y`.
"""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from types import MappingProxyType
from typing import Any, ClassVar, Self, TypeVar

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from pairlearn._data.answers.pair_counts import PairCounts, merged_keys, pair_keys
from pairlearn._data.tables.frames import as_column_table, as_table
from pairlearn._data.tables.ids import Ids
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils import checks
from pairlearn._utils.distinct import distinct
from pairlearn._utils.errors import InputError, PairsError, listing, quote
from pairlearn._utils.forks import fork_safe
from pairlearn._utils.types import Bools, Floats, Ints, Seed

_Scalar = TypeVar("_Scalar", bound=np.generic)


class Answers:
    """Answers about rows. To scikit-learn, this is a `y` with one entry an item."""

    _positions: ClassVar[tuple[str, ...]]
    """The attributes that hold row positions."""
    _n_items: int
    _weight: Floats
    _items: Any = None

    @property
    def items(self) -> Any:
        """The `ItemTable` that the file held, if `read_pairs` was given no ids; or else None."""
        return self._items

    @property
    def ids(self) -> Any:
        """The ids of those `items`, or None."""
        return None if self._items is None else self._items.ids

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
        moved._n_items, moved._items = n_items, None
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


class Pairs(Answers):
    """Answers about pairs of rows."""

    _answer_name: ClassVar[str]
    _alike: ClassVar[bool]
    _if_all_tie: ClassVar[str]
    _reading: str | None = None
    _direction_question: str | None = None
    """For pairs from ranks that may run either way: the message that asks which."""
    _targeted: Bools | None = None
    _covariates: Floats | None = None
    _controls: tuple[str, ...] = ()
    """The names of the covariates' columns. Only comparisons have any."""
    _contrasts: Mapping[str, str] = MappingProxyType({})
    """For each control that was read from a stem: whether it is a "ratio" or a "difference"."""
    _lists: Ints | None = None
    """For pairs that were broken out of ranked lists: each one's list, or else -1."""
    _fold: Ints | None = None
    """In a fold of scikit-learn's cross-validation: where each of all the rows is now, or -1."""
    _positions = ("_first", "_second")

    def __init__(
        self,
        first: ArrayLike,
        second: ArrayLike,
        answer: ArrayLike | None,
        *,
        n_items: int,
        weight: ArrayLike | None,
        judge: ArrayLike | None,
        targeted: ArrayLike | None,
    ) -> None:
        self._n_items = checks.whole_number(n_items, "n_items", 2)
        self._first = positions(first, "first", self._n_items, None)
        n_pairs = len(self._first)
        self._second = positions(second, "second", self._n_items, n_pairs)
        if not n_pairs:
            raise InputError("There is no pair: first and second are empty. Give at least one.")
        if (alone := self._first == self._second).any():
            at = int(alone.argmax())
            raise InputError(
                f"Pair {at} sets row {self._first[at]} against itself. Correct it, or remove it."
            )
        name = self._answer_name
        self._answer = np.ones(n_pairs) if answer is None else checks.vector(answer, name, n_pairs)
        outside = (self._answer < 0) | (self._answer > 1)
        checks.refuse(outside, self._answer, name, "Give 0, 1 or a share between them.")
        self._weight = checks.weights(weight, "weight", n_pairs)
        self._judge = None if judge is None else _judges(judge, n_pairs)
        if targeted is not None:
            marks = checks.vector(targeted, "targeted", n_pairs)
            checks.refuse((marks != 0) & (marks != 1), marks, "targeted", "Give True or False.")
            self._targeted = marks > 0

    @classmethod
    @fork_safe
    def from_frame(
        cls,
        frame: Any,
        ids: Any,
        *,
        first: str | None = None,
        second: str | None = None,
        means: Mapping[Any, Any] | None = None,
        reverse: bool = False,
        all_rows: bool = False,
        where: Mapping[str, Any] | None = None,
        pool: str | Sequence[str] = (),
        control: str | Sequence[str] = (),
        **columns: str | Sequence[str] | None,
    ) -> Self:
        """Read a data frame of answers that names items by id, in any layout of docs/pairs.md.

        The tidy columns are `first, second, winner` or `winner, loser` for comparisons, and
        `first, second, same` for similarities; `weight` and `judge` are optional.

        Parameters
        ----------
        frame : pandas or Polars frame
        ids : array
            One id for each row of `X`.
        first, second, **columns : str, optional
            The column that plays a role, where its name is unusual: `winner="pick"`. Some roles
            take a list, as in `judges=["ann", "bo"]`.
        means : dict, optional
            What some answers mean, as in `{1: "second"}`: "first", "second", "tie", "same",
            "different", "yes", "no", "best", "worst", "skip" or a share. For ranks, give
            `{1: "largest"}` or `{1: "smallest"}`.
        reverse : bool
            Turn every answer round, as when the question was which is smaller.
        all_rows : bool
            Also count the rows that a column such as `valid` marks as invalid.
        where : dict, optional
            Read only the rows with these values, as in `{"question": "safety"}`. A list gives
            several values for one column.
        pool : str or list of str
            Columns whose values count as one question, though their answers give opposed orders.
        control : str or list of str
            For comparisons: what sways a judge, and is no part of the value. Each is a column with
            one number an answer; a stem such as "length" for `length_a` and `length_b`, which
            gives the log of their ratio; or "side", for being shown first.
        """
        from pairlearn._layouts.reader import read_pairs
        from pairlearn._layouts.search import Choices

        roles = {"first": first, "second": second, **columns}
        choices = Choices.of(roles, means, reverse, cls._alike, all_rows, control, where, pool)
        items = Ids.of(ids)
        return cls._of(read_pairs(as_answers(frame), items, choices), len(items))

    @classmethod
    @fork_safe
    def split_frame(
        cls,
        frame: Any,
        *,
        means: Mapping[Any, Any] | None = None,
        reverse: bool = False,
        all_rows: bool = False,
        where: Mapping[str, Any] | None = None,
        pool: str | Sequence[str] = (),
        control: str | Sequence[str] = (),
        **columns: str | Sequence[str] | None,
    ) -> tuple[Any, list[str], Self]:
        """Read a data frame that holds the items too, and return `X`, its ids, and the pairs.

        Features are columns such as `age_a, age_b`. `X` is a frame of the same library, or None
        if there are none. Without ids, equal items are one, and are numbered from 1. The keywords
        are those of `from_frame`.
        """
        from pairlearn._layouts.reader import read_pairs
        from pairlearn._layouts.search import Choices

        choices = Choices.of(columns, means, reverse, cls._alike, all_rows, control, where, pool)
        read = read_pairs(as_answers(frame), None, choices)
        assert read.items is not None
        ids, table, X = read.items.ids, read.items.features, None
        if table.columns:
            cells = {
                k: v if isinstance(v, np.ndarray) else v.to_list() for k, v in table.columns.items()
            }
            found = nw.from_dict(cells, backend=nw.get_native_namespace(nw.from_native(frame)))
            levels = (
                nw.col(name).cast(nw.String).cast(nw.Categorical)
                for name in table.categorical & set(cells)
            )
            X = found.with_columns(*levels).to_native()
        return X, ids.text.to_list(), cls._of(read, len(ids))

    @classmethod
    def _of(cls, read: Any, n_items: int) -> Self:
        pairs = cls(
            *read.answers,
            n_items=n_items,
            weight=read.weight,
            judge=None,
            targeted=read.targeted,
        )
        pairs._judge, pairs._lists = read.judge, read.origin.group
        pairs._contrasts, pairs._direction_question = read.contrasts, read.direction_question
        pairs._keep_covariates(read.covariates)
        pairs._reading = f"{read.account} {read.example}"
        return pairs

    def _keep_covariates(self, covariates: Mapping[str, ArrayLike]) -> None:
        if covariates:
            columns = (
                checks.vector(v, f"covariates[{k!r}]", self.n_pairs) for k, v in covariates.items()
            )
            self._controls, self._covariates = tuple(covariates), np.column_stack([*columns])

    @classmethod
    def concatenate(cls, parts: Iterable[Self]) -> Self:
        """Join several sets of answers about the same rows, such as the rounds of a survey."""
        parts = list(parts)
        if not parts or not all(isinstance(part, cls) for part in parts):
            raise InputError(f"concatenate takes a list of {cls.__name__}, with one at least.")
        if len(sizes := sorted({part.n_items for part in parts})) > 1:
            raise InputError(
                f"Some answers are about {sizes[0]:,} rows, and some about {sizes[-1]:,}. Number "
                "them all by the same table."
            )
        whole = copy(parts[0])
        if lacking := [p for p in parts if set(p._controls) != set(whole._controls)]:
            names = (listing(part._controls) or "none" for part in (whole, lacking[0]))
            raise InputError(
                "Some answers have the covariates {}, and some {}. Give all the same.".format(
                    *names
                )
            )
        for name in whole._controls:
            if {"ratio", "difference"} <= {part._contrasts.get(name) for part in parts}:
                raise InputError(
                    f"The control {quote(name)} has values under 0 in some answers and not in "
                    "others, so it would be a difference there and a ratio here. Put the answers "
                    "in one table."
                )
        if whole._controls:
            orders = ([*map(part._controls.index, whole._controls)] for part in parts)
            whole._covariates = np.vstack(
                [np.asarray(p._covariates)[:, at] for p, at in zip(parts, orders, strict=True)]
            )
        for name in ("_first", "_second", "_answer", "_weight"):
            setattr(whole, name, np.concatenate([getattr(part, name) for part in parts]))
        whole._targeted = np.concatenate([part.targeted for part in parts])
        if any(part._judge is not None for part in parts):
            whole._judge = np.concatenate(
                [np.full(p.n_pairs, None) if p._judge is None else p._judge for p in parts]
            )
        if any(part._lists is not None for part in parts):
            lists = [np.full(p.n_pairs, -1) if p._lists is None else p._lists for p in parts]
            whole._lists = np.concatenate(
                [np.where(own < 0, -1, own * len(parts) + k) for k, own in enumerate(lists)]
            )
        questions = (part._direction_question for part in parts)
        whole._reading, whole._direction_question = None, next(filter(None, questions), None)
        return whole

    def flipped(self, probability: float, random_state: Seed = None) -> Self:
        """Return a copy in which each answer is turned round with this probability.

        That is randomised response. A tie stays a tie. Whoever knows the seed can undo the flips.
        """
        probability = checks.flip_probability(probability, "probability")
        turned = checks.generator(random_state).random(self.n_pairs) < probability
        result = copy(self)
        result._answer, result._reading = np.abs(turned - self._answer), None
        return result

    @property
    def reading(self) -> str | None:
        """How a frame was read, with one answer spelled out; None for pairs from arrays."""
        return self._reading

    @property
    def first(self) -> Ints:
        """The row position of each pair's first item."""
        return read_only(self._first)

    @property
    def second(self) -> Ints:
        """The row position of each pair's second item."""
        return read_only(self._second)

    @property
    def judge(self) -> NDArray[np.object_] | None:
        """The name of each answer's judge, as text, if judges were given."""
        return None if self._judge is None else read_only(self._judge)

    @property
    def targeted(self) -> Bools:
        """Whether a model chose each pair. A fit judges itself on the others."""
        none = self._targeted is None
        return np.zeros(self.n_pairs, bool) if none else read_only(np.asarray(self._targeted))

    def __getitem__(self, key: Any) -> Self:
        """Return the pairs that lie inside these rows, renumbered in the order given."""
        position, n_rows = self._renumbering(key)
        first, second = position[self._first], position[self._second]
        part = self._where((first >= 0) & (second >= 0))._moved(position.take, n_rows)
        part._fold = None
        part._items = None if self._items is None else self._items[key]
        if _is_cross_validating():
            part._fold = position if self._fold is None else np.append(position, -1)[self._fold]
        return part

    def _weighted_by_rows(self, sample_weight: ArrayLike) -> Self:
        by_row, weighted = checks.weights(sample_weight, "sample_weight", self._n_items), copy(self)
        weighted._weight = self._weight * by_row[self._first] * by_row[self._second]
        return weighted

    def _refuse_unlearnable(self) -> None:
        self._refuse_empty()
        if not self._weight[self._answer != 0.5].any():
            raise PairsError(f"Every answer is a tie, so {self._if_all_tie}")

    def _sizes(self) -> dict[str, int]:
        sizes = {"n_same": int((self._answer > 0.5).sum())} if self._alike else {}
        others = {
            "n_ties": int((self._answer == 0.5).sum()),
            "n_judges": 0 if self._judge is None else len(set(self._judge)),
            "n_targeted": int(self.targeted.sum()),
        }
        return sizes | {name: size for name, size in others.items() if size}

    def _where(self, kept: Bools) -> Self:
        part = copy(self)
        for name in (
            "_first",
            "_second",
            "_answer",
            "_weight",
            "_judge",
            "_targeted",
            "_covariates",
            "_lists",
        ):
            if (column := getattr(self, name)) is not None:
                setattr(part, name, column[kept])
        return part

    def _towards_lower(self) -> Floats | None:
        """Return the covariates as they would be with the lower row first."""
        if self._covariates is None:
            return None
        return self._covariates * np.sign(self._second - self._first)[:, None]

    def _places(self) -> Ints:
        """Return the place of each answer that has any weight, in the counts with covariates."""
        used = self if self._weight.all() else self._where(self._weight > 0)
        keys = pair_keys(used._first, used._second, self._n_items)
        return merged_keys(keys, used._towards_lower())[1]

    def _counts(self, covariates: bool = False) -> PairCounts:
        return PairCounts.merge(
            self._first, self._second, self._answer, self._weight, self._n_items
        )


def as_answers(frame: Any) -> SourceTable:
    """pandas keeps the items of a matrix's rows in its index."""
    square = nw.dependencies.is_pandas_dataframe(frame) and len(frame) == len(frame.columns) > 2
    if square and set(map(str, frame.index)) == set(map(str, frame.columns)):
        frame = frame.rename_axis("(index)").reset_index()
    return as_table(frame, "frame", True)


def draw_pairs(n_items: int, n_pairs: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Draw pairs of distinct rows, uniformly and independently."""
    n_pairs = checks.whole_number(n_pairs, "n_pairs", 1)
    if n_items < 2:
        raise InputError(f"y has {n_items} sample(s), but a pair needs two.")
    first = rng.integers(n_items, size=n_pairs)
    return first, (first + rng.integers(1, n_items, size=n_pairs)) % n_items


@fork_safe
def _judges(values: ArrayLike, n_pairs: int) -> NDArray[np.object_]:
    table = as_column_table(values, "judge")
    if table.n_rows != n_pairs:
        raise InputError(f"judge has {table.n_rows:,} entries, but it needs {n_pairs:,}.")
    return table.text("judge").to_numpy()


def _is_cross_validating() -> bool:
    """Return whether scikit-learn is taking a fold, for which it passes a dict of labels on whole.

    After any other split, as by `train_test_split`, the user numbers the labels anew.
    """
    frame = sys._getframe(2)
    while (module := frame.f_globals.get("__name__", "")).startswith("sklearn.") and frame.f_back:
        if module == "sklearn.model_selection._validation":
            return True
        frame = frame.f_back
    return False
