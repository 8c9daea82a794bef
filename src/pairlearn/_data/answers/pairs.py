"""What all kinds of answers share, and what comparisons and similarities do besides.

Answers stand where scikit-learn has `y`: their length is the number of items, and indexing them by
rows keeps the answers about those rows. Their attributes' names are in stored pickles, so they must
stay, and each one added since the first release needs a default on its class.
"""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from numbers import Real
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from pairlearn._data.answers.pair_counts import PairCounts, merged_keys, pair_keys
from pairlearn._data.tables.cells import spell
from pairlearn._data.tables.frames import as_column_table, as_table
from pairlearn._data.tables.ids import Ids
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils import checks
from pairlearn._utils.arrays import Bools, Floats, Ints, Seed, distinct
from pairlearn._utils.errors import InputError, PairsError, listing, quote
from pairlearn._utils.forks import fork_safe

if TYPE_CHECKING:
    from pairlearn._layouts.reader import Reading

_Scalar = TypeVar("_Scalar", bound=np.generic)
_REQUIRED = ("_first", "_second", "_answer", "_weight")
_OPTIONAL = ("_judge", "_targeted", "_covariates", "_lists")
"""These attributes of pairs have one entry an answer."""
PEOPLE = "people"


class Answers:
    """Answers about rows. To scikit-learn, this is a `y` with one entry an item."""

    _positions: ClassVar[tuple[str, ...]]
    """The attributes that hold row positions."""
    _n_items: int
    _weight: Floats
    _items: Any = None
    _names: list[str] | None = None
    """Where `ask` was given replies: who gave each."""

    @property
    def weight(self) -> Floats:
        """How many copies of each answer there are."""
        return read_only(self._weight)

    @property
    def n_pairs(self) -> int:
        """The number of answers."""
        return len(self._weight)

    @property
    def n_items(self) -> int:
        """The number of rows in `X`, with those that are in no pair."""
        return self._n_items

    @property
    def shape(self) -> tuple[int]:
        """`(n_items,)`, as a `y` has it."""
        return (self._n_items,)

    @property
    def items(self) -> Any:
        """The `ItemTable` that the file held, if `read_pairs` was given no ids; or else None."""
        return self._items

    @property
    def ids(self) -> Any:
        """The ids of those `items`, or None."""
        return None if self._items is None else self._items.ids

    def __len__(self) -> int:
        return self._n_items

    def __getitem__(self, key: Any) -> Self:
        """Return the answers that lie inside these rows, renumbered in the order given."""
        if isinstance(key, tuple) and len(key) == 2 and key[1] is Ellipsis:
            key = key[0]
        rows = np.arange(self._n_items)[key]
        if rows.ndim != 1:
            raise TypeError("Index pairs with a list of rows, a mask or a slice.")
        if len(np.unique(rows)) < len(rows):
            raise InputError("Pairs can't be indexed with repeated rows. Select each row once.")
        position = np.full(self._n_items, -1)
        position[rows] = np.arange(len(rows))
        part = self._inside(position)._moved(position.take, len(rows))
        part._items = None if self._items is None else self._items[key]
        return part

    def __repr__(self) -> str:
        sizes = {"n_pairs": self.n_pairs, "n_items": self.n_items}
        sizes |= {"n_compared": len(distinct(self._mentioned())[0]), **self._sizes()}
        shown = (f"{name}={size}" for name, size in sizes.items())
        return f"{type(self).__name__}({', '.join(shown)})"

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        """Give placeholders, never numbers, so that an ordinary estimator refuses the pairs."""
        if dtype is not None and np.dtype(dtype) != object:
            raise TypeError(f"{self!r} holds no labels. Fit it with one of pairlearn's estimators.")
        return np.full(self._n_items, _NoLabel(), dtype=object)

    def _sizes(self) -> dict[str, int]:
        """Return what else the `repr` counts."""
        return {}

    def _inside(self, position: Ints) -> Self:
        """Return the answers all of whose rows have a new `position`, which is -1 for none."""
        ends = [position[getattr(self, name)] for name in self._positions]
        return self._where(np.min(ends, axis=0) >= 0)

    def _where(self, kept: Bools) -> Self:
        part = copy(self)
        for name in {*self._positions, *_REQUIRED, *_OPTIONAL}:
            if (column := getattr(self, name, None)) is not None:
                setattr(part, name, column[kept])
        return part

    def _mentioned(self) -> Ints:
        """Return the rows that the answers are about, with repeats."""
        return np.concatenate([getattr(self, name) for name in self._positions])

    def _moved(self, places: Callable[[Ints], Ints], n_items: int) -> Self:
        """Return the same answers, for a table that has their rows in other places."""
        moved = copy(self)
        moved._n_items, moved._items, moved._names = n_items, None, None
        for name in self._positions:
            setattr(moved, name, places(getattr(self, name)))
        return moved

    def _refuse_empty(self) -> None:
        if not self._weight.any():
            cause = "every weight is 0" if self.n_pairs else "none has both items in these rows"
            raise PairsError(f"There is no usable pair: {cause}. Give answers with some weight.")

    def _refuse_unlearnable(self) -> None:
        """Refuse answers that no estimator can learn from."""
        self._refuse_empty()


class Pairs(Answers):
    """Answers about pairs of rows."""

    _answer_name: ClassVar[str]
    _alike: ClassVar[bool]
    _if_all_tie: ClassVar[str]
    _positions = ("_first", "_second")
    _reading: str | None = None
    _direction_question: str | None = None
    """For pairs from ranks that may run either way: the message that asks which."""
    _targeted: Bools | None = None
    _covariates: Floats | None = None
    _controls: tuple[str, ...] = ()
    """The names of the covariates' columns. Only comparisons have any."""
    _contrasts: Mapping[str, str] = MappingProxyType({})
    """For each control that was read from a stem: whether it is a "ratio" or a "difference"."""
    _panels: Mapping[str, frozenset[str]] = MappingProxyType({})
    """Names that stand for several judges: a file's stem, and "people" for those of a study."""
    _lists: Ints | None = None
    """For pairs that were broken out of ranked lists: each one's list, or else -1."""
    _fold: Ints | None = None
    """In a fold of scikit-learn's cross-validation: where each of all the rows is now, or -1."""

    def __init__(
        self,
        first: ArrayLike,
        second: ArrayLike,
        answer: ArrayLike | None,
        *,
        n_items: int,
        weight: ArrayLike | None = None,
        judge: ArrayLike | None = None,
        targeted: ArrayLike | None = None,
    ) -> None:
        self._n_items = checks.whole_number(n_items, "n_items", 2)
        self._first = positions(first, "first", self._n_items)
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
        return np.zeros(self.n_pairs, bool) if self._targeted is None else read_only(self._targeted)

    @property
    def reading(self) -> str | None:
        """How a frame was read, with one answer spelled out; None for pairs from arrays."""
        return self._reading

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
        """Read a data frame of answers that names items by id.

        The tidy columns are `first, second, winner` or `winner, loser` for comparisons, and
        `first, second, same` for similarities; `weight` and `judge` are optional. Any other layout
        of docs/reference/layouts.md works too.

        Parameters
        ----------
        frame : pandas or Polars frame
            The answers.
        ids : array-like
            One id for each row of `X`.
        first, second : str, optional
            The columns of the two items, where their names are unusual.
        means : dict, optional
            What some answers mean, as in `{1: "second"}`: "first", "second", "tie", "same",
            "different", "yes", "no", "best", "worst", "skip" or a share. For ranks, give
            `{1: "largest"}` or `{1: "smallest"}`.
        reverse : bool, default=False
            Turn every answer round, as when the question was which is smaller.
        all_rows : bool, default=False
            Also count the rows that a column such as `valid` marks as invalid.
        where : dict, optional
            Read only the rows with these values, as in `{"question": "safety"}`. A list gives
            several values for one column.
        pool : str or list of str, optional
            Columns whose values count as one question, though their answers give opposed orders.
        control : str or list of str, optional
            For comparisons: what sways a judge, and is no part of the value. Each is a column with
            one number an answer; a stem such as "length" for `length_a` and `length_b`, which
            gives the log of their ratio; or "side", for being shown first.
        **columns : str or list of str
            The column that plays any other role, as in `winner="pick"`. Some roles take a list,
            as in `judges=["ann", "bo"]`.

        Returns
        -------
        Comparisons or Similarities
            The answers, with the ids turned into row positions. Its `reading` says how.

        Examples
        --------
        >>> import polars as pl
        >>> from pairlearn import Comparisons
        >>> frame = pl.DataFrame({"winner": ["fig", "fig"], "loser": ["lime", "pear"]})
        >>> pairs = Comparisons.from_frame(frame, ["lime", "pear", "fig"])
        >>> pairs.first.tolist(), pairs.second.tolist()
        ([2, 2], [0, 1])
        """
        roles, items = {"first": first, "second": second, **columns}, Ids.of(ids)
        read = cls._read(frame, items, roles, means, reverse, all_rows, control, where, pool)
        return cls._of(read, len(items))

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
        """Read a data frame that holds the items too, in columns such as `age_a, age_b`.

        Parameters
        ----------
        frame : pandas or Polars frame
            The answers and their items.
        means, reverse, all_rows, where, pool, control, **columns
            As for `from_frame`.

        Returns
        -------
        X : frame or None
            The items' features, in a frame of the same library. None if there are none.
        ids : list of str
            Their ids. If the frame has none, equal items are one, and are numbered from 1.
        pairs : Comparisons or Similarities
            The answers about the rows of `X`.

        Examples
        --------
        >>> import polars as pl
        >>> from pairlearn import Comparisons
        >>> answers = {"id_a": ["ann", "bo"], "id_b": ["cy", "ann"], "winner": ["cy", "bo"]}
        >>> frame = pl.DataFrame(answers | {"age_a": [30, 52], "age_b": [41, 30]})
        >>> X, ids, pairs = Comparisons.split_frame(frame)
        >>> sorted(zip(ids, X["age"]))
        [('ann', 30), ('bo', 52), ('cy', 41)]
        """
        read = cls._read(frame, None, columns, means, reverse, all_rows, control, where, pool)
        assert read.items is not None
        ids = read.items.ids.text.to_list()
        return _frame_like(frame, read.items.features), ids, cls._of(read, len(ids))

    @classmethod
    def concatenate(cls, parts: Iterable[Self]) -> Self:
        """Join several sets of answers about the same rows, such as the rounds of a survey.

        Parameters
        ----------
        parts : list of Comparisons, or of Similarities
            All must have the same `n_items`, and the same covariates.

        Returns
        -------
        Comparisons or Similarities
            The answers of each part in turn.
        """
        parts = list(parts)
        if not parts or not all(isinstance(part, cls) for part in parts):
            raise InputError(f"concatenate takes a list of {cls.__name__}, with one at least.")
        _refuse_mismatch(parts)
        whole = copy(parts[0])
        for name in _REQUIRED:
            setattr(whole, name, np.concatenate([getattr(part, name) for part in parts]))
        whole._targeted = np.concatenate([part.targeted for part in parts])
        if whole._controls:
            whole._covariates = np.vstack([part._ordered_as(whole._controls) for part in parts])
        if any(part._judge is not None for part in parts):
            whole._judge = np.concatenate([part._or_filled(part._judge, None) for part in parts])
        if any(part._lists is not None for part in parts):
            lists = [part._or_filled(part._lists, -1) for part in parts]
            # Each part numbers its ranked lists from 0, so their numbers are interleaved.
            apart = [np.where(at < 0, -1, at * len(parts) + k) for k, at in enumerate(lists)]
            whole._lists = np.concatenate(apart)
        whole._panels = {
            name: frozenset().union(*(part._panels.get(name, ()) for part in parts))
            for part in parts
            for name in part._panels
        }
        questions = (part._direction_question for part in parts)
        whole._reading, whole._direction_question = None, next(filter(None, questions), None)
        return whole

    def flipped(self, probability: float, random_state: Seed = None) -> Self:
        """Turn each answer round at random, which is known as randomised response.

        Parameters
        ----------
        probability : float
            The chance of each flip, from 0 to under 0.5. A tie stays a tie.
        random_state : int, RandomState or Generator, optional
            The seed. Whoever knows it can undo the flips.

        Returns
        -------
        Comparisons or Similarities
            A copy with the flipped answers.
        """
        probability = checks.flip_probability(probability, "probability")
        turned = checks.generator(random_state).random(self.n_pairs) < probability
        result = copy(self)
        result._answer, result._reading = np.abs(turned - self._answer), None
        return result

    @classmethod
    def _read(
        cls, frame: Any, ids: Ids | None, roles: Any, means: Any, reverse: bool, *options: Any
    ) -> "Reading":
        from pairlearn._layouts.reader import read_layout
        from pairlearn._layouts.search import Choices

        choices = Choices.of(roles, means, reverse, cls._alike, *options)
        return read_layout(as_answers(frame), ids, choices)

    @classmethod
    def _of(cls, read: "Reading", n_items: int) -> Self:
        pairs = cls(*read.answers, n_items=n_items, weight=read.weight, targeted=read.targeted)
        pairs._judge, pairs._lists = read.judge, read.origin.list_id
        pairs._contrasts, pairs._direction_question = read.contrasts, read.direction_question
        pairs._keep_covariates(read.covariates)
        if (study := read.origin.table.study) and study.people:
            pairs._panels = {PEOPLE: study.people}
        pairs._reading = f"{read.account} {read.example}"
        return pairs

    def _keep_covariates(self, covariates: Mapping[str, ArrayLike]) -> None:
        if covariates:
            columns = [
                checks.vector(values, f"covariates[{name!r}]", self.n_pairs)
                for name, values in covariates.items()
            ]
            self._controls, self._covariates = tuple(covariates), np.column_stack(columns)

    def _ordered_as(self, controls: Sequence[str]) -> Floats:
        """Return the covariates, with their columns in this order."""
        return np.asarray(self._covariates)[:, [self._controls.index(name) for name in controls]]

    def _or_filled(self, column: NDArray[Any] | None, blank: object) -> NDArray[Any]:
        return np.full(self.n_pairs, blank) if column is None else column

    def _sizes(self) -> dict[str, int]:
        sizes = {"n_same": int((self._answer > 0.5).sum())} if self._alike else {}
        if_any = {
            "n_ties": int((self._answer == 0.5).sum()),
            "n_judges": 0 if self._judge is None else len(set(self._judge)),
            "n_targeted": int(self.targeted.sum()),
        }
        return sizes | {name: size for name, size in if_any.items() if size}

    def _inside(self, position: Ints) -> Self:
        part = super()._inside(position)
        part._fold = None
        if _is_cross_validating():
            part._fold = position if self._fold is None else np.append(position, -1)[self._fold]
        return part

    def _refuse_unlearnable(self) -> None:
        self._refuse_empty()
        if not self._weight[self._answer != 0.5].any():
            raise PairsError(f"Every answer is a tie, so {self._if_all_tie}")

    def _given_by(self, trusted: Sequence[str]) -> Bools:
        """Mark the answers of these judges or panels. A judge's own name comes first."""
        judges = self._or_filled(self._judge, None)
        known, wanted = dict.fromkeys(filter(None, judges.tolist())), set[str]()
        for name in trusted:
            if name not in known and name not in self._panels:
                choices = [*self._panels, *(judge for judge in known if judge not in self._panels)]
                remedy = (
                    f"Name one of {listing(choices, 10)}." if choices else "Add a column judge."
                )
                raise PairsError(f"There is no judge {quote(name)} to trust. {remedy}")
            wanted |= {name} if name in known else self._panels[name]
        if known or not self._panels:
            return np.fromiter(map(wanted.__contains__, judges), bool, self.n_pairs)
        return np.ones(self.n_pairs, bool)  # One file with no judges was named by its stem.

    def _weighted_by_rows(self, sample_weight: ArrayLike) -> Self:
        """Return a copy in which each answer also has the weights of its two rows."""
        by_row, weighted = checks.weights(sample_weight, "sample_weight", self._n_items), copy(self)
        weighted._weight = self._weight * by_row[self._first] * by_row[self._second]
        return weighted

    def _counts(self, covariates: bool = False) -> PairCounts:
        """Merge the answers by pair and, if asked, by their covariates too."""
        outcome = self._answer
        if not self._alike:
            outcome = np.where(self._first < self._second, outcome, 1 - outcome)
        oriented = self._towards_lower() if covariates else None
        ends = self._first, self._second
        return PairCounts.merge(*ends, outcome, self._weight, self._n_items, oriented)

    def _places(self) -> Ints:
        """Return the place of each answer that has any weight, in the counts with covariates."""
        used = self if self._weight.all() else self._where(self._weight > 0)
        keys = pair_keys(used._first, used._second, self._n_items)
        return merged_keys(keys, used._towards_lower())[1]

    def _towards_lower(self) -> Floats | None:
        """Return the covariates as they would be with the lower row first."""
        if self._covariates is None:
            return None
        return self._covariates * np.sign(self._second - self._first)[:, None]


class _NoLabel:
    """An item of a pairs object: it has neither a value nor an order."""


def read_only(array: NDArray[_Scalar]) -> NDArray[_Scalar]:
    view = array.view()
    view.flags.writeable = False
    return view


def positions(values: ArrayLike, name: str, n_items: int, length: int | None = None) -> Ints:
    """Check that the values are row positions, and return them as whole numbers."""
    raw = np.asarray(values)
    if raw.size and (raw.dtype.kind in "bSUT" or isinstance(raw.flat[0], str)):
        raise InputError(f"{name} must hold row positions. For ids, use from_frame.")
    array = checks.vector(raw, name, length)
    bad = (array < 0) | (array >= n_items) | (array != np.floor(array))
    remedy = f"A row position must be a whole number from 0 to {n_items - 1} (n_items - 1)."
    checks.refuse(bad, array, name, remedy)
    return array.astype(np.intp)


def draw_pairs(n_items: int, n_pairs: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Draw pairs of distinct rows, uniformly and independently."""
    n_pairs = checks.whole_number(n_pairs, "n_pairs", 1)
    if n_items < 2:
        raise InputError(f"y has {n_items} sample(s), but a pair needs two.")
    first = rng.integers(n_items, size=n_pairs)
    return first, (first + rng.integers(1, n_items, size=n_pairs)) % n_items


def as_judges(trust: object) -> tuple[str, ...]:
    """Take the name of one trusted judge, or of several. A judge may go by a number."""
    several: Any = trust if isinstance(trust, list | tuple | set | np.ndarray) else [trust]
    if trust is None:
        return ()
    if not len(several) or not all(isinstance(name, str | Real) for name in several):
        raise InputError(f"trust is {trust!r}. Give a judge's name, or a list of names.")
    return tuple(dict.fromkeys(str(spell(name)) for name in several))


def as_answers(frame: Any) -> SourceTable:
    """View a frame of answers as a table, with the index in which pandas names a matrix's rows."""
    square = nw.dependencies.is_pandas_dataframe(frame) and len(frame) == len(frame.columns) > 2
    if square and set(map(str, frame.index)) == set(map(str, frame.columns)):
        frame = frame.rename_axis("(index)").reset_index()
    return as_table(frame, "frame", nested=True)


@fork_safe
def _judges(values: ArrayLike, n_pairs: int) -> NDArray[np.object_]:
    table = as_column_table(values, "judge")
    if table.n_rows != n_pairs:
        raise InputError(f"judge has {table.n_rows:,} entries, but it needs {n_pairs:,}.")
    return table.text("judge").to_numpy()


def _frame_like(frame: Any, table: SourceTable) -> Any:
    """Return a table as a frame of the same library as `frame`, or None if it has no column."""
    if not table.columns:
        return None
    columns = {
        name: column if isinstance(column, np.ndarray) else column.to_list()
        for name, column in table.columns.items()
    }
    result = nw.from_dict(columns, backend=nw.get_native_namespace(nw.from_native(frame)))
    declared = table.categorical & set(columns)
    categories = (nw.col(name).cast(nw.String).cast(nw.Categorical) for name in declared)
    return result.with_columns(*categories).to_native()


def _refuse_mismatch(parts: Sequence[Pairs]) -> None:
    """Refuse to join answers that are about other rows, or have other controls."""
    if len(sizes := sorted({part.n_items for part in parts})) > 1:
        raise InputError(
            f"Some answers are about {sizes[0]:,} rows, and some about {sizes[-1]:,}. Number "
            "them all by the same table."
        )
    controls = parts[0]._controls
    for part in parts:
        if set(part._controls) != set(controls):
            raise InputError(
                f"Some answers have the covariates {listing(controls) or 'none'}, and some "
                f"{listing(part._controls) or 'none'}. Give all the same."
            )
    for name in controls:
        if {"ratio", "difference"} <= {part._contrasts.get(name) for part in parts}:
            raise InputError(
                f"The control {quote(name)} has values under 0 in some answers and not in others, "
                "so it would be a difference there and a ratio here. Put the answers in one table."
            )


def _is_cross_validating() -> bool:
    """Return whether scikit-learn is taking a fold, for which it passes a dict of labels on whole.

    After any other split, as by `train_test_split`, the user numbers the labels anew.
    """
    frame = sys._getframe(3)  # Past `_inside` and `__getitem__`
    while (module := frame.f_globals.get("__name__", "")).startswith("sklearn.") and frame.f_back:
        if module == "sklearn.model_selection._validation":
            return True
        frame = frame.f_back
    return False
