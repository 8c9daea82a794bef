"""What the encoder of a whole table needs of each kind of column.

A column's encoder is part of the model file: its `kind`, its `state`, and the numbers that `encode`
gives for a stored state must all stay as they are.
"""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

from numpy.typing import NDArray

from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils.arrays import Floats, Singles
from pairlearn._utils.checks import Record, require

Scaling = Literal["tamed", "straight", "none"]
LENGTH = 4.0
"""Of a text's or a photo's vector, which thus weighs about as much as 16 numeric columns."""
N_PROBED = 8
"""The most levels, or words, that a plot shows."""


class Runtime(NamedTuple):
    """Which pretrained models to use, and how to run them. No encoder's state holds it."""

    embeddings: str | None = None
    image_embeddings: str | None = None
    device: str = "cpu"
    verbose: bool = False


class EncoderOptions(NamedTuple):
    """How to encode a table. "tamed" draws far values in, and "none" leaves numbers as they are."""

    scaling: Scaling = "tamed"
    runtime: Runtime = Runtime()
    prompts: tuple[str, ...] = ()
    """The columns that hold a prompt."""


class Probes(NamedTuple):
    """The values of a feature at which its effect is plotted."""

    kind: str
    values: list[Any]
    codes: Floats
    """Each value as it is encoded."""
    columns: Any = 0
    """The feature's own column that takes each code."""


class UnusableColumnError(Exception):
    """The column is of this kind, so no other need try it, but it can't tell rows apart."""


class ColumnEncoder(ABC):
    """One reading of a fitted column. A subclass is a frozen dataclass, listed in `ENCODERS`."""

    kind: ClassVar[str]
    """Its word in the model file."""
    holds: ClassVar[Literal["number", "category", "text", "photo"]]
    has_own_penalty: ClassVar[bool] = False
    """Whether its columns are a block of their own. All other encoders' are one block."""
    shows_clusters: ClassVar[bool] = True
    """Whether rows that are close in it tend to be of one class."""
    name: str

    @classmethod
    @abstractmethod
    def fit(cls, table: SourceTable, name: str, options: EncoderOptions) -> Self | None:
        """Learn how to encode the column, or return None if it is of another kind."""

    @abstractmethod
    def encode(self, table: SourceTable) -> NDArray[Any]:
        """Return `width` numbers a row, with NaN for an empty cell."""

    @abstractmethod
    def state(self) -> Record:
        """Return JSON values, under the keys that the model file gives them."""

    @classmethod
    @abstractmethod
    def from_state(cls, name: str, state: Record) -> Self:
        """Read what `state` gave, and check it, since the file may be damaged."""

    if TYPE_CHECKING:  # It may be a field, a constant or a property.

        @property
        def width(self) -> int: ...

    @property
    def n_levels(self) -> int:
        """How many codes it has, if they stand for categories."""
        return 0

    @property
    def may_be_empty(self) -> bool:
        """Whether it gives NaN for an empty cell, and had some at fitting."""
        return False

    @property
    def axis_spread(self) -> float:
        """The spread of its values, if they could be axes of an embedding, and else 0."""
        return 0.0

    @property
    def terms_by_column(self) -> list[str]:
        """What a table of coefficients calls each of its columns."""
        return [f"{self.name}[{self.kind} {k + 1}]" for k in range(self.width)]

    @property
    def own_units(self) -> tuple[Any, Any]:
        """The centres and the spreads that turn its columns back into a user's units."""
        return 0.0, 1.0

    def with_runtime(self, runtime: Runtime) -> Self:
        return self

    def check(self, table: SourceTable) -> None:  # noqa: B027
        """Refuse what `encode` would, before any column's long work begins."""

    def warn_if_unknown(self, table: SourceTable, encoded: Singles) -> None:  # noqa: B027
        """Warn of new cells that the fit gives no meaning to."""

    def probes(self, encoded: Singles, strength: Floats) -> Probes | None:
        """Return the values at which to plot its effect, if a plot makes sense.

        `encoded` has its columns for a few rows, and `strength` their parts in the score.
        """
        return None


def require_possible(condition: object, name: str) -> None:
    """Refuse a column's stored state that no fit could have left."""
    require(condition, f"the column {name!r} is impossible")
