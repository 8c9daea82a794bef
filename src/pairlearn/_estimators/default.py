"""The steps that both default estimators share."""

from dataclasses import dataclass
from typing import Any

from pairlearn._data import checks
from pairlearn._data.features import Encoder
from pairlearn._data.pairs import Pairs
from pairlearn._data.tally import Tally
from pairlearn._errors import warn
from pairlearn._estimators.base import Estimator
from pairlearn._inference.selection import MODELS, Selection, select
from pairlearn._inference.task import Task
from pairlearn._progress import Progress
from pairlearn._scorers.bases import Columns
from pairlearn._types import Ints, Singles


@dataclass(frozen=True)
class Learned:
    """What a fit knows once its score is chosen. The estimator keeps only summaries of it."""

    encoder: Encoder
    features: Singles
    compared: Ints
    """The rows that are in a pair. `tally` and the held-out scores number these alone."""
    tally: Tally
    selection: Selection

    def summary(self, pairs: Pairs, accuracy: float, chance: float, beats: bool) -> dict[str, Any]:
        """Return the part of `summary_` that both tasks have, and warn of what is doubtful."""
        if not self.selection.converged:
            warn(
                "The solver did not converge, so the model may be less accurate than it could be. "
                "Remove columns that are nearly copies of each other, or add answers."
            )
        if not beats:
            warn(
                f"Answers about held-out items are predicted no better than by chance "
                f"({accuracy:.0%} right, where chance gives {chance:.0%}; the gap, if any, could "
                "be luck). Check that the pairs point at the right rows, or add answers."
            )
        return {
            "n_items": pairs.n_items,
            "n_compared": len(self.compared),
            "n_pairs": pairs.n_pairs,
            "parts": self.selection.shares,
            "rounds": self.selection.rounds,
            "converged": self.selection.converged,
            "held_out_accuracy": accuracy,
            "chance_accuracy": chance,
            "better_than_chance": beats,
        }


class DefaultEstimator(Estimator):
    model: str

    def _learn(self, X: Any, pairs: Pairs, tally: Tally, task: Task, progress: Progress) -> Learned:
        checks.choice(self.model, "model", MODELS)
        table = self._table_for(X, pairs)
        encoder = Encoder.fit(table)
        features = encoder.encode(table)
        compared, tally = tally.compact()
        selection = select(
            task,
            Columns.of(encoder.features),
            features[compared],
            tally.as_evidence(),
            model=self.model,
            rng=checks.generator(self.random_state),
            n_threads=self._n_threads(),
            progress=progress,
        )
        return Learned(encoder, features, compared, tally, selection)
