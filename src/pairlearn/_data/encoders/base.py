"""What the encoder of a whole table needs of each kind of column."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

from numpy.typing import NDArray

from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils.checks import Record
from pairlearn._utils.types import Floats, Singles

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
    scaling: Scaling = "tamed"
    runtime: Runtime = Runtime()
    prompts: tuple[str, ...] = ()
    """The columns that hold one."""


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
        """Return None for a column of another kind."""

    @abstractmethod
    def encode(self, table: SourceTable) -> NDArray[Any]:
        """Return `width` numbers a row, with NaN for an empty cell."""

    @abstractmethod
    def state(self) -> Record:
        """Return JSON values, under the keys that the model file gives them."""

    @classmethod
    @abstractmethod
    def from_state(cls, name: str, state: Record) -> Self:
        """Check the values, which may come from a damaged file."""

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

    def with_runtime(self, runtime: Runtime) -> Self:
        return self

    def check(self, table: SourceTable) -> None:  # noqa: B027
        """Refuse what `encode` would, before any column's long work begins."""

    def warn_if_unknown(self, table: SourceTable, encoded: Singles) -> None:  # noqa: B027
        """Warn of new cells that the fit gives no meaning to."""

    def probes(self, encoded: Singles, strength: Floats) -> Probes | None:
        """`encoded` has its columns for a few rows, and `strength` their parts in the score."""
        return None
