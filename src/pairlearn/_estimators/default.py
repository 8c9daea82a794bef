"""The steps that both default estimators share."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeVar

import numpy as np

from pairlearn._data import checks
from pairlearn._data.comparisons import Comparisons
from pairlearn._data.features import Encoder
from pairlearn._data.labels import Known
from pairlearn._data.pairs import Pairs
from pairlearn._data.table import Table
from pairlearn._data.tally import Tally
from pairlearn._errors import InputError, warn
from pairlearn._estimators.base import Estimator
from pairlearn._inference.doubts import doubt_design
from pairlearn._inference.judges import Hearing, JudgeTable, Panel
from pairlearn._inference.selection import MODELS, Selection, select
from pairlearn._inference.side_bias import without_side_bias
from pairlearn._inference.task import Task
from pairlearn._progress import Progress
from pairlearn._scorers.bases import Columns
from pairlearn._scorers.design import Design
from pairlearn._scorers.score import Score
from pairlearn._types import Floats, Ints, Singles

_MOST_REFITS, _MOST_HEARINGS = 2, 5
_SETTLED, _WORTH_A_REFIT = 0.03, 0.1
"""Shares of the answers' weight that a hearing moves."""


class _View(Protocol):
    @property
    def match(self) -> Floats:
        """For each pair, the chance that yes is right, by all but its own answers."""


_V = TypeVar("_V", bound=_View)


@dataclass(frozen=True)
class Data:
    """A fit's input, checked and encoded."""

    pairs: Pairs
    known: Known | None
    encoder: Encoder
    features: Singles
    rows: Ints
    """The rows that are in a pair or have a label. Tallies and held-out scores number these."""
    tally: Tally

    @property
    def labelled(self) -> Ints:
        return np.searchsorted(self.rows, self.known.rows if self.known else [])

    def answers_by_row(self) -> Floats:
        counts = np.zeros(len(self.features))
        counts[self.rows] = self.tally.per_item(self.tally.weight, self.tally.weight)
        return counts

    def summary(
        self, selection: Selection, accuracy: float, chance: float, beats: bool
    ) -> dict[str, Any]:
        """Return the part of `summary_` that both tasks have, and warn of what is doubtful."""
        if not selection.converged:
            warn(
                "The solver did not converge, so the model may be less accurate than it could be. "
                "Remove columns that are nearly copies of each other, or add answers."
            )
        if not beats:
            what = "about held-out items" if self.encoder.features else "that are held out"
            warn(
                f"Answers {what} are predicted no better than by chance "
                f"({accuracy:.0%} right, where chance gives {chance:.0%}; the gap, if any, could "
                "be luck). Check that the pairs point at the right rows, or add answers."
            )
        return {
            "n_items": self.pairs.n_items,
            "n_compared": int(np.count_nonzero(self.answers_by_row())),
            "n_pairs": self.pairs.n_pairs,
            "parts": selection.shares,
            "rounds": selection.rounds,
            "converged": selection.converged,
            "held_out_accuracy": accuracy,
            "chance_accuracy": chance,
            "better_than_chance": beats,
            "n_labels": len(self.labelled),
        }


class DefaultEstimator(Estimator):
    model: str
    embeddings: str | None

    judges_: JudgeTable

    def _prepare(self, X: Any, pairs: Pairs, known: Known | None) -> Data:
        checks.choice(self.model, "model", MODELS)
        if not isinstance(self.embeddings, str | None):
            raise InputError(f"embeddings is {self.embeddings!r}. Give a model's name or folder.")
        table = Table({}, pairs.n_items, "X") if X is None else self._table_for(X, pairs)
        encoder = (
            Encoder.fit(table, embeddings=self.embeddings)
            if table.columns
            else Encoder.empty(table)
        )
        features, tally = encoder.encode(table), pairs._tally()
        doubt_design(table, encoder, features, tally, isinstance(pairs, Comparisons))
        rows, tally = tally.compact(known.rows if known else None)
        return Data(pairs, known, encoder, features, rows, tally)

    def _select(
        self,
        data: Data,
        task: Task,
        answers: Tally,
        progress: Progress,
        implied: Tally | None = None,
        earlier: Selection | None = None,
    ) -> Selection:
        """Fit the score to the answers, and to those that the labels imply."""
        if not data.encoder.features:
            zeros = np.zeros((len(data.rows), task.n_outputs))
            return Selection(Score(zeros[0], {}), zeros, {}, 0, True)
        evidence = answers.as_evidence()
        return select(
            task,
            Columns.of(data.encoder.features),
            data.features[data.rows],
            evidence if implied is None else evidence + implied,
            embedding=data.encoder.embedding(),
            model=self.model,
            careless=bool(earlier and earlier.shared_mistakes),
            rng=checks.generator(self.random_state),
            n_threads=self._n_threads(),
            progress=progress,
        )

    def _hear(
        self,
        data: Data,
        task: Task,
        look: Callable[[Hearing, Selection, bool], _V],
        progress: Progress,
    ) -> tuple[Hearing, Selection, _V]:
        """Fit the answers alone, and again for as long as weighing the judges changes them much.

        `look(hearing, selection, fitted)` infers the items. Its last argument says whether
        the selection was fitted to those very answers. The results are all of the last fit.
        """
        panel = Panel(data.pairs, data.rows, data.tally)
        used = Hearing({}, data.tally, panel.as_given())
        selection: Selection | None = None
        for refit in range(_MOST_REFITS + 1):
            selection = self._select(data, task, used.tally, progress, earlier=selection)
            progress("Weighing the judges", 0.9)
            view = look(used, selection, True)
            earlier, hearing = used, panel.hear(view.match, selection.held_out)
            if refit == _MOST_REFITS:
                break
            for _ in range(_MOST_HEARINGS):
                if hearing.tally.distance(earlier.tally) < _SETTLED:
                    break
                match = look(hearing, selection, False).match
                earlier, hearing = hearing, panel.hear(match, selection.held_out)
            if not refit and hearing.weighed and panel.sides_differ(selection.held_out):
                # The score has taken up part of the bias, so the two must be fitted together.
                columns, rng = (
                    Columns.of(data.encoder.features),
                    checks.generator(self.random_state),
                )
                design = Design.linear(columns, data.features[data.rows], rng)
                used = without_side_bias(panel, hearing, design, selection.held_out)
                selection = self._select(data, task, used.tally, progress)
                view, hearing = look(used, selection, True), used
                break
            if hearing.tally.distance(used.tally) < _WORTH_A_REFIT:
                break
            used = hearing
        assert selection is not None
        return replace(used, table=hearing.table), selection, view
