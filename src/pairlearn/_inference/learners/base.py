"""What the blend needs of a kind of model."""

from collections.abc import Callable
from dataclasses import dataclass

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._inference.crossfit.cross_fit import Candidate, CrossFit, count_folds
from pairlearn._scorers.designs import Designs
from pairlearn._scorers.network import Shape


@dataclass(frozen=True)
class Search:
    """What the user has fixed, and where a learner reports the share of its work that is done."""

    penalty: float | None = None
    network: Shape | None = None
    report: Callable[[float], None] = lambda done: None


Earlier = dict[str, Candidate]
"""What the learners before this one found, by their names."""


@dataclass(frozen=True)
class Learner:
    name: str
    """Its key in `summary_["parts"]`."""
    price: float
    """What it must add to the blend, in nats, to stay in it. At infinity it only starts others."""
    fit: Callable[[Designs, CrossFit, Earlier, Search], Candidate | None]
    """Returns None where this kind of model does not apply."""
    title: str
    """For the progress bar."""
    n_folds: Callable[[PairCounts, int], int] = count_folds
    """Takes the answers and the number of columns, where the user gave no number of folds."""


def guide_of(earlier: Earlier) -> Candidate | None:
    """Return the best model so far, from which the next one starts."""
    return min(earlier.values(), key=lambda each: each.calibration.loss, default=None)


def has_stalled(losses: list[float], patience: int, fraction: float) -> bool:
    """Whether the last few checks gained less than half a nat, plus this fraction of the loss."""
    return min(losses[:-patience], default=float("inf")) < min(losses) * (1 + fraction) + 0.5
