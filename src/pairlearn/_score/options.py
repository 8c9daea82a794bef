"""What the user chose for a default fit, once it is checked."""

from dataclasses import dataclass

from pairlearn._data.encoders.base import Runtime
from pairlearn._data.targets.target import Target
from pairlearn._score.network import Shape
from pairlearn._utils.progress import Progress
from pairlearn._utils.types import Ints, Names


@dataclass(frozen=True)
class Options:
    model: str
    penalty: float | None
    n_folds: int | None
    """None is "auto", here and for the penalty."""
    network: Shape | None
    runtime: Runtime
    seed: int
    progress: Progress
    target: Target | None = None
    whole: bool = False
    """Whether to hold all rows of a large table, and not a sample."""
    validity: float | None = None
    """The judges', if it is assumed."""
    weigh_judges: bool | None = None
    """None weighs them unless they differ in taste."""
    clusters: Ints | None = None
    """Each row's sampling cluster, if those are given."""
    names: Names | None = None
    """Those of the larger and the smaller of two classes."""
