"""Greedy optimal design: add the pairs that most reduce the variance of the predictions.

How much the answer about a pair would tell, by what a model believes of its items.

What a fitted model believes of the rows at hand, in the form that targeting needs.

The rows whose true values or classes are most worth finding out.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np
from sklearn.base import clone

from pairlearn._data.answers.pairs import Pairs
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._estimators.classifier import PairClassifier
from pairlearn._estimators.regressor import PairRegressor
from pairlearn._estimators.result import FitResult
from pairlearn._judges.answer_model import AnswerModel
from pairlearn._planning.pair_constraints import PairConstraints
from pairlearn._score.bases import Columns
from pairlearn._score.design import Design, can_rotate
from pairlearn._score.fit_data import Sample
from pairlearn._score.losses import probabilities
from pairlearn._score.same_class import Rates
from pairlearn._utils.errors import count
from pairlearn._utils.threads import blocks
from pairlearn._utils.types import Floats, Ints
from pairlearn._utils.warnings import collecting, warn

_SUREST = 0.5
"""The share of a class's items that serve as its examples."""


class Belief(Protocol):
    is_symmetric: ClassVar[bool]
    """Whether `information` is about both items, and not about the first alone."""

    @property
    def fraction_to_check(self) -> float:
        """The share of the pairs that test what the model is sure of."""

    def partners(self, subjects: Ints, among: Ints, rng: np.random.Generator) -> Ints:
        """Draw a promising partner for each subject."""

    def information(self, first: Ints, second: Ints) -> Floats:
        """Return each answer's Fisher information about the score that `directions` describes."""

    def directions(self, basis: Floats, first: Ints, second: Ints) -> Floats:
        """Return how the score that each answer is about depends on the coefficients."""


@dataclass(frozen=True)
class Order:
    """An answer is about the difference of two scores, and tells most where they are close."""

    is_symmetric: ClassVar[bool] = True
    fraction_to_check: ClassVar[float] = 0.0
    scores: Floats
    variances: Floats
    """Of the items' latent values about their scores."""
    judge_noise: float
    flip: float

    def partners(self, subjects: Ints, among: Ints, rng: np.random.Generator) -> Ints:
        among = among[np.argsort(self.scores[among], kind="stable")]
        scores, own = self.scores[among], self.scores[subjects]
        reach = 1.5 * np.sqrt(self.variances[subjects] + self.judge_noise)
        low = np.maximum(np.searchsorted(scores, own - reach) - 2, 0)
        high = np.minimum(np.searchsorted(scores, own + reach) + 2, len(among))
        return among[rng.integers(low, high)]

    def information(self, first: Ints, second: Ints) -> Floats:
        of_items = self.variances[first] + self.variances[second]
        variance = of_items + 2 * self.judge_noise
        margin = np.minimum(np.abs(self.scores[first] - self.scores[second]) / np.sqrt(variance), 6)
        log_upset, slope = AnswerModel(self.flip).at_margin(-margin)
        return slope**2 / np.expm1(-log_upset) * of_items / variance / 2

    def directions(self, basis: Floats, first: Ints, second: Ints) -> Floats:
        return basis[first] - basis[second]


@dataclass(frozen=True)
class Likeness:
    """Beside a sure example of a class, an answer is as good as a label for the first item."""

    is_symmetric: ClassVar[bool] = False
    classes: Floats
    rates: Rates

    @property
    def fraction_to_check(self) -> float:
        """Of two classes, random pairs check enough. Of many, they are nearly all different."""
        return 0.5 - 1 / self.classes.shape[1]

    def partners(self, subjects: Ints, among: Ints, rng: np.random.Generator) -> Ints:
        p = self.classes[among]
        drawn = (self.classes[subjects].cumsum(axis=1) < rng.random((len(subjects), 1))).sum(axis=1)
        drawn = np.minimum(drawn, p.shape[1] - 1)
        surest = np.argsort(-p, axis=0, kind="stable")
        n_sure = np.maximum(_SUREST * p.sum(axis=0), min(3, len(p))).astype(np.intp)
        return among[surest[rng.integers(n_sure[drawn]), drawn]]

    def information(self, first: Ints, second: Ints) -> Floats:
        own, other = self.classes[first], self.classes[second]
        match = np.einsum("ij,ij->i", own, other)
        same, gap = self.rates.chance_of_same(match), self.rates.if_same - self.rates.if_different
        slopes = gap * own * (other - match[:, None])
        return np.sum(slopes**2, axis=1) / (2 * same * (1 - same))

    def directions(self, basis: Floats, first: Ints, second: Ints) -> Floats:
        return basis[first]


_MOST_STEPS, _FEWEST_TRIED, _TRIED_A_PAIR = 60, 2_000, 12
_REPEAT = 0.3
"""An item's own quirk recurs in all its pairs, so each pair that it is in discounts the next."""


class Uncertainty:
    """Laplace's approximation for a score that is linear in a basis, with a unit prior."""

    def __init__(self, belief: Belief, basis: Floats, stakes: Floats) -> None:
        """`stakes` says how much an error in each row's score costs."""
        self._belief, self._basis = belief, basis
        self._cost = (basis.T * (stakes / stakes.sum())) @ basis
        self._precision = np.eye(basis.shape[1])

    def learn(self, first: Ints, second: Ints, information: Floats) -> None:
        for part in blocks(len(first), 16_384):
            directions = self._belief.directions(self._basis, first[part], second[part])
            self._precision += (directions.T * information[part]) @ directions

    def gains(self, first: Ints, second: Ints, information: Floats) -> Floats:
        directions = self._belief.directions(self._basis, first, second)
        moves = directions @ np.linalg.inv(self._precision)
        variance, saved = (
            np.einsum("ij,ij->i", moves, v) for v in (directions, moves @ self._cost)
        )
        return information * saved / (1 + information * variance)


def fill_by_gain(
    ledger: PairConstraints,
    total: int,
    belief: Belief,
    uncertainty: Uncertainty | None,
    answered: Ints,
    rng: np.random.Generator,
) -> None:
    """Add pairs until there are `total`, or hardly any can be. Only drawn candidates are tried."""

    def information(first: Ints, second: Ints, repeat: float = _REPEAT) -> Floats:
        before = ledger.appearances[first] + ledger.appearances[second]
        return belief.information(first, second) / (1 + repeat * before)

    if uncertainty:
        first, second = np.hstack([answered, *ledger.added])
        if not belief.is_symmetric:
            first, second = np.append(first, second), np.append(second, first)
        # On average, half of an item's other pairs came before this one.
        uncertainty.learn(first, second, information(first, second, _REPEAT / 2))
    # A model that has merged two classes is sure of both, so no gain would lead to their pairs.
    checked = ledger.n_added + int(belief.fraction_to_check * (total - ledger.n_added))
    batch = -(-(total - ledger.n_added) // _MOST_STEPS)
    while ledger.n_added < total and len(among := np.flatnonzero(ledger.open())) > 1:
        first = rng.choice(among, max(_FEWEST_TRIED, _TRIED_A_PAIR * batch))
        second = ledger.within_groups(first, belief.partners(first, among, rng), among, rng)
        if not (allowed := ledger.allows(first, second)).any():
            return
        first, second = first[allowed], second[allowed]
        gains = expected = information(first, second)
        if ledger.n_added < checked:
            gains = np.zeros(len(first))
        elif uncertainty:
            gains = uncertainty.gains(first, second, expected)
        best = np.argsort(-gains, kind="stable")
        best = best[ledger.add(first[best], second[best], min(batch, total - ledger.n_added))]
        if uncertainty:
            uncertainty.learn(first[best], second[best], expected[best])


_LEAST_RATE, _LEAST_VARIANCE = 0.01, 0.3


def from_features(
    result: FitResult[Any], table: SourceTable, rng: np.random.Generator
) -> tuple[Belief, Uncertainty]:
    features = result.encoder.encode_new(table, result.estimator)
    scores, columns = result.score(features), Columns.of(result.encoder.features)
    # A smooth basis stands in for any model, as a linear one would ask only about the extremes.
    smooth = result.parameters["model"] != "linear" and can_rotate(columns, features)
    axes: Any = (Design.smooth if smooth else Design.linear)(columns, features, rng).leading[0]
    scores = scores if result.has_classes else scores[:, :1]
    size = float(max(scores.var(axis=0).mean(), _LEAST_VARIANCE) ** 0.5)
    belief: Belief
    if not result.has_classes:
        link, own, noise = result.output, scores[:, 0], result.summary["judge_noise"]
        belief = Order(own, np.full(len(own), 1 - noise), noise, result.flip)
        slopes = (link.mean(own + 0.5) - link.mean(own - 0.5)) / link.deviation
        stakes = np.minimum(slopes, np.quantile(slopes, 0.98)) ** 2 + 1e-9
        return belief, Uncertainty(belief, size * axes, stakes)
    belief = Likeness(p := probabilities(scores), _rates(result))
    basis = size * np.column_stack([axes, np.ones(len(axes), axes.dtype)])
    return belief, Uncertainty(belief, basis, 1 - np.sum(p * p, axis=1) + 1e-3)


def from_answers(model: PairRegressor | PairClassifier, answers: Pairs) -> Belief:
    """With no features, the model file says nothing of any item, so the answers are fitted anew."""
    again: Any = clone(model).set_params(verbose=False)
    with collecting():  # The model's own fit has warned of the same things.
        fit = again._fit(None, answers, None)
    rows, found, result = fit.data.sample.rows[fit.data.rows], fit.posterior, fit.result

    def for_all(own: Floats, usual: Floats | float) -> Floats:
        every = np.full((answers.n_items, *own.shape[1:]), usual)
        every[rows] = own
        return every

    if result.has_classes:
        return Likeness(for_all(found.classes, found.classes.mean(axis=0)), _rates(model._result))
    variances = for_all(found.variance, found.item_variance)
    return Order(for_all(found.mean, 0.0), variances, 1 - found.item_variance, fit.task.flip)


def _rates(result: FitResult[Any]) -> Rates:
    low, high = (
        max(result.summary.get(f"false_{word}_rate", 0), _LEAST_RATE)
        for word in ("same", "different")
    )
    return Rates(low, max(1 - high, low + _LEAST_RATE)).flipped(result.flip)


_N_A_CLASS = 3


def to_check(
    n_labels: int, result: FitResult[Any] | None, sample: Sample, rng: np.random.Generator
) -> Ints:
    """Give every row the same chance, in even steps through the order of the predictions.

    They come back shuffled, so that those who label only the first ones still have a fair sample.
    """
    order = rng.permutation(np.flatnonzero(sample.fair))
    if n_labels > len(order):
        warn("few_rows", f"There are only {count(len(order), 'row')} to label, so all are listed.")
        n_labels = len(order)
    if result and result.encoder.features:
        scores = result.score(result.encoder.encode_new(sample.table(), result.estimator))[order]
        keys = scores[:, 0]
        if result.has_classes:
            p = result.output.probabilities(scores)
            keys = p.argmax(axis=1) + p.max(axis=1) / 2
        order = order[np.argsort(keys, kind="stable")]
    places = (rng.integers(len(order)) + len(order) * np.arange(n_labels)) // n_labels
    return rng.permutation(sample.rows[order[places]])


def to_name(
    result: FitResult[Any], belief: Likeness, rows: Ints, rng: np.random.Generator
) -> dict[Any, Ints]:
    """Draw from the surer half of each class. Its very surest rows may be outliers."""
    p, found = belief.classes, {}
    if not result.encoder.features:  # This fit has its own order of the classes.
        p = p[:, np.argsort(-p.sum(axis=0))][:, np.argsort(np.argsort(-result.output.shares))]
    for k, name in enumerate(result.output.names.tolist()):
        if n_members := int((member := p.argmax(axis=1) == k).sum()):
            n_wanted = min(_N_A_CLASS, n_members)
            surest = np.argsort(-p[:, k] * member, kind="stable")[: max(n_members // 2, n_wanted)]
            found[name] = rows[np.sort(rng.choice(surest, n_wanted, replace=False))]
    return found
