"""From scores to the file's outputs: values with their bounds, or classes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pairlearn._classes.naming import Classes
from pairlearn._estimators.result import ByLevel, ByRank, Direct, Logistic
from pairlearn._export.graph import Tensor, interp, searchsorted, side_by_side, where
from pairlearn._score.losses import logits, output_count
from pairlearn._values.link import KNOTS, LOG_SPREAD_LIMITS, NARROWER, Link

COVERAGE = 0.9
_PREDICTION = "the predicted value"


def add_classes(classes: Classes, scores: Tensor) -> None:
    graph, n_classes = scores.graph, len(classes.names)
    to_logits = logits(np.eye(output_count(n_classes))) * classes.confidence
    likeliest = (by_class := scores @ to_logits).first_largest().shaped(-1)
    graph.output("prediction", graph.constant(classes.names)[likeliest], "the likeliest class")
    meaning = "each class's probability, in the order of the metadata's classes"
    graph.output("probabilities", by_class.apply("Softmax"), meaning, n_classes)


def add_uncoupled(output: Direct | ByLevel | ByRank, scores: Tensor) -> None:
    """Add the prediction of one of Xu et al.'s regressors."""
    quantiles, scores = output.quantiles, scores.shaped(-1)
    if isinstance(output, ByRank):
        cell = searchsorted(quantiles.edges[1:-1], interp(scores, output.scores, output.levels))
        values = scores.like(quantiles.values)[cell]
    elif isinstance(output, Direct):
        values = _bounded(scores, output.bounds) if output.bounds else scores
    elif output.bounds:
        atoms = quantiles.atoms()
        values = interp(_bounded(scores, output.bounds), atoms.mid_levels, atoms.values)
    else:
        values = scores.clip(*quantiles.values[[0, -1]])
    scores.graph.output("prediction", values, _PREDICTION)


def _bounded(scores: Tensor, bounds: Logistic) -> Tensor:
    return bounds.low + scores.like(bounds.high - bounds.low) / (1 + (0 - scores).apply("Exp"))


def add_values(links: Sequence[Link], group: Tensor, scores: Tensor, varying_spread: bool) -> None:
    """Add the default regressor's mean and bounds. `group` has each row's place among the links."""
    tables, score = _Links(links, group), scores.columns([0])
    spread = tables.each(lambda link: link.spread)
    if varying_spread:
        spread *= scores.columns([1]).clip(*LOG_SPREAD_LIMITS).apply("Exp")
    scores.graph.output("prediction", tables.mean(score).shaped(-1), _PREDICTION)
    for name, bound in zip(("lower", "upper"), tables.interval(score, spread), strict=True):
        scores.graph.output(name, bound.shaped(-1), f"the {name} end of a {COVERAGE:.0%} interval")


class _Links:
    """`Link`'s methods, for tables that lie end to end. All tensors have a row for each row."""

    def __init__(self, links: Sequence[Link], group: Tensor) -> None:
        self._links, self._group = links, group
        sizes = np.array([len(link.values) for link in links])
        self._first = group.like(np.cumsum(sizes) - sizes)[group]
        self._start, self._step = self.each(lambda x: x.start), self.each(lambda x: x.step)
        self._last = self.each(lambda link: len(link.values) - 1.0)
        self._values = self._joined(lambda link: link.values)

    def each(self, of_link: Callable[[Link], Any]) -> Tensor:
        """Return something of each row's own link."""
        return self._group.graph.constant(list(map(of_link, self._links)))[self._group]

    def mean(self, score: Tensor) -> Tensor:
        steps, means = self._steps(score), self._joined(lambda link: link.means)
        whole = steps.clip(0, self._last - 1).to(np.int64)
        below, above = means[self._first + whole], means[self._first + whole + 1]
        return below + (steps - whole.to(float)) * (above - below)

    def interval(self, score: Tensor, spread: Tensor) -> tuple[Tensor, Tensor]:
        n_tried = max(len(link.tried_deviates(COVERAGE)) for link in self._links)

        def entries(end: int) -> Tensor:
            deviates = self.each(lambda x: np.resize(x.tried_deviates(COVERAGE)[:, end], n_tried))
            steps = self._steps(score + spread * deviates.shaped(-1, n_tried))
            return self._first + steps.apply("Round").to(np.int64)

        low, high = entries(0), entries(1)
        if n_tried > 1:
            widths = self._values[high] - self._values[low]
            best = (widths * NARROWER <= widths.reduced("Min")).first_largest()
            low, high = (ends.apply("GatherElements", best, axis=1) for ends in (low, high))
            if self._links[-1].deviates is not None:
                return self._trimmed(low, high, score, spread)
        return self._values[low], self._values[high]

    def _trimmed(
        self, low: Tensor, high: Tensor, score: Tensor, spread: Tensor
    ) -> tuple[Tensor, Tensor]:
        ends, deviates = side_by_side([low, high]), self._links[-1].deviates
        assert deviates is not None  # A fit gives all of its links the same.
        starts, stops = (self._edges(side)[ends] for side in ("left", "right"))

        def below(edges: Tensor) -> Tensor:
            residuals = (self._start + self._step * (edges.to(float) - 0.5) - score) / spread
            normal = residuals + interp(residuals, deviates, KNOTS - deviates)
            return (1 + (normal / 2**0.5).to(np.float32).apply("Erf").to(float)) / 2

        before, after = below(starts), below(stops)
        excess = after.columns([1]) - before.columns([0]) - COVERAGE
        of_low, of_high = ((after - before).columns([end]) for end in (0, 1))
        lower, upper, last = self._values[low], self._values[high], self._last.to(np.int64)
        may_drop = (lower < upper) & self.each(lambda link: link.has_few_values)
        above_low = self._values[self._first + stops.columns([0]).clip(0, last)]
        under_high = self._values[self._first + (starts.columns([1]) - 1).clip(0, last)]
        return (
            where(may_drop & (of_low <= of_high) & (of_low < 2 * excess), above_low, lower),
            where(may_drop & (of_high < of_low) & (of_high < 2 * excess), under_high, upper),
        )

    def _edges(self, side: str) -> Tensor:
        """Return where each entry's value begins or ends in its own table."""
        return self._joined(lambda link: np.searchsorted(link.values, link.values, side))  # type: ignore[call-overload]

    def _steps(self, latent: Tensor) -> Tensor:
        return ((latent - self._start) / self._step).clip(0, self._last)

    def _joined(self, table_of: Callable[[Link], Any]) -> Tensor:
        return self._group.graph.constant(np.concatenate(list(map(table_of, self._links))))
