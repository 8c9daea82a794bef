"""The steps that both default estimators share."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any, Protocol, TypeVar

import numpy as np

from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.answers.labels import KnownLabels
from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._data.answers.pairs import Pairs
from pairlearn._data.encoders.columns import Scaling
from pairlearn._data.encoders.encoder import Encoder
from pairlearn._data.encoders.scores import as_columns, check_scores, encode_scores
from pairlearn._data.sample import Sample
from pairlearn._data.tables.rows import NO_ROWS
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._diagnosis.record import Diagnostics
from pairlearn._estimators.base import Estimator
from pairlearn._estimators.fit_data import FitData
from pairlearn._estimators.population import Encode
from pairlearn._inference.crossfit.cross_fit import CrossFit
from pairlearn._inference.crossfit.task import Task
from pairlearn._inference.evaluation.design_warnings import warn_if_design_is_poor
from pairlearn._inference.judges.dawid_skene import DawidSkene, JudgeTable, WeightedAnswers
from pairlearn._inference.judges.side_bias import without_side_bias
from pairlearn._inference.learners.base import Search
from pairlearn._inference.learners.blend import Blend, fit_blend
from pairlearn._inference.learners.table import LEARNERS
from pairlearn._scorers.network import Shape
from pairlearn._scorers.score import Score
from pairlearn._utils import checks
from pairlearn._utils.errors import InputError, warn
from pairlearn._utils.extras import require_torch
from pairlearn._utils.progress import Progress
from pairlearn._utils.threads import together
from pairlearn._utils.types import Floats

_MOST_REFITS, _MOST_HEARINGS = 2, 5
_SETTLED, _WORTH_A_REFIT = 0.03, 0.1
"""Shares of the answers' weight that a hearing moves."""


class _View(Protocol):
    @property
    def match(self) -> Floats:
        """For each pair, the chance that yes is right, by all but its own answers."""


_V = TypeVar("_V", bound=_View)


class DefaultEstimator(Estimator):
    model: str
    embeddings: str | None
    n_folds: int | str
    flip_probability: float
    hidden_layers: Any
    device: Any

    judges_: JudgeTable
    _diagnostics: Diagnostics | None = None
    """A file from before format 4 has none."""

    def _prepare(self, X: Any, pairs: Pairs, known: KnownLabels | None) -> FitData:
        checks.choice(self.model, "model", LEARNERS)
        self._given_penalty()
        self._given_folds()
        self._network()
        if self.model in ("neural", "scores") and self._given_penalty() is not None:
            warn(f"The penalty is that of a linear model, so model={self.model!r} does not use it.")
        if not isinstance(self.embeddings, str | None):
            raise InputError(f"embeddings is {self.embeddings!r}. Give a model's name or folder.")
        if X is None and self.model == "scores":
            raise InputError("The scores are None. Give the other model's score for each item.")
        X = SourceTable({}, pairs.n_items, "X") if X is None else self._as_given(X)
        source = self._rows_for(X, pairs)
        sample = Sample.of(source, np.append(pairs._mentioned(), known.rows if known else NO_ROWS))
        table, pairs = sample.table(), sample.narrowed(pairs)
        known = known and replace(known, rows=sample.places(known.rows))
        ordered, given = isinstance(pairs, Comparisons), self.model == "scores"
        scaling: Scaling = "none" if given and not ordered else "tamed"  # Logits keep their zero.
        fit = partial(Encoder.fit, table, scaling, self.embeddings)
        encoder, counts = together(
            fit if table.width else partial(Encoder.empty, table), pairs._counts
        )
        features = encoder.encode(table)
        if given:
            check_scores(table, encoder, features)
        else:
            warn_if_design_is_poor(table, encoder, features, counts, ordered)
        rows, counts = counts.compact(known.rows if known else None)
        seed = int(checks.generator(self.random_state).integers(2**31))
        return FitData(sample, pairs, known, encoder, features, rows, counts, seed)

    def _as_given(self, X: Any) -> Any:
        return as_columns(X) if self.model == "scores" else X

    def _encoding(self) -> Encode:
        if self.model == "scores":
            return partial(encode_scores, self._encoder, type(self).__name__)
        return super()._encoding()

    def _network(self) -> Shape | None:
        if self.model != "neural":
            return None
        require_torch()
        from pairlearn._scorers.trainer import find_device

        return Shape.checked(self.hidden_layers, find_device(self.device))

    @property
    def _flip(self) -> float:
        return checks.flip_probability(self.flip_probability, "flip_probability")

    def _given_folds(self) -> int | None:
        """Return the number of folds, or None for "auto"."""
        if isinstance(self.n_folds, str):
            checks.choice(self.n_folds, "n_folds", ["auto"], "or a number")
            return None
        if (n_folds := checks.whole_number(self.n_folds, "n_folds", 0)) == 1:
            raise InputError("n_folds is 1, which leaves a fold nothing to learn from. Give 2.")
        if not n_folds and (self.model != "linear" or self._given_penalty() is None):
            raise InputError(
                "With n_folds=0 no answer is held out, so nothing can be chosen. Set "
                "model='linear', and give a number as the penalty."
            )
        return n_folds

    def _select(
        self,
        data: FitData,
        task: Task,
        answers: PairCounts,
        progress: Progress,
        implied: PairCounts | None = None,
        earlier: Blend | None = None,
    ) -> Blend:
        """Fit the score to the answers, and to those that the labels imply."""
        if not data.encoder.features:
            zeros = np.zeros((len(data.rows), task.n_outputs))
            return Blend(Score(zeros[0], {}), zeros, {}, 0, True)
        evidence = answers.to_effective_size(task.flip)
        if implied is not None:
            evidence += implied.as_if_flipped(task.flip)
        learners, n_folds = LEARNERS[self.model], self._given_folds()
        if self.model == "scores":
            n_folds = 0
        elif n_folds is None:
            n_folds = learners[-1].n_folds(evidence, data.designs.columns.width)
        cross = CrossFit(task, evidence, data.rng(), n_folds)
        search = Search(self._given_penalty(), self._network())
        careless = bool(earlier and earlier.shared_mistakes)
        blend = fit_blend(learners, data.designs, cross, search, progress, careless)
        if self.model == "trees" and "trees" not in blend.blend_weights:
            warn("Too few compared items differ for trees to split, so the model is linear.")
        return blend

    def _hear(
        self,
        data: FitData,
        task: Task,
        look: Callable[[WeightedAnswers, Blend, bool], _V],
        progress: Progress,
    ) -> tuple[WeightedAnswers, Blend, _V]:
        """Fit the answers alone, and again for as long as weighing the judges changes them much.

        `look(hearing, selection, fitted)` infers the items. Its last argument says whether
        the selection was fitted to those very answers. The results are all of the last fit.
        """
        make_panel = cache(partial(DawidSkene, data.pairs, data.counts, task.flip))
        used = WeightedAnswers.as_given(data.counts, task.flip)
        blend: Blend | None = None
        for refit in range(_MOST_REFITS + 1):
            blend = self._select(data, task, used.counts, progress, earlier=blend)
            progress("Weighing the judges", 0.9)
            view, judges = together(partial(look, used, blend, True), make_panel)
            earlier, weighted = used, judges.reweight(view.match, blend.held_out)
            if refit == _MOST_REFITS:
                break
            for _ in range(_MOST_HEARINGS):
                if weighted.counts.distance(earlier.counts) < _SETTLED:
                    break
                match = look(weighted, blend, False).match
                earlier, weighted = weighted, judges.reweight(match, blend.held_out)
            if not refit and weighted.weighed and judges.sides_differ(blend.held_out):
                # The score has taken up part of the bias, so the two must be fitted together.
                used = without_side_bias(judges, weighted, data.designs.linear, blend.held_out)
                blend = self._select(data, task, used.counts, progress)
                view, weighted = look(used, blend, True), used
                break
            if weighted.counts.distance(used.counts) < _WORTH_A_REFIT:
                break
            used = weighted
        assert blend is not None
        return replace(used, table=weighted.table), blend, view
