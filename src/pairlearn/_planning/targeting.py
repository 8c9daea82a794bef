"""Greedy optimal design: the pairs that most reduce the variance of the predictions.

The score is taken to be linear in a basis Φ, with a unit normal prior. By Laplace's approximation
its coefficients have the precision P = I + Σ w d dᵀ, where an answer has the Fisher information w
about the score in the direction d. One more answer lowers the mean variance of the rows' scores by

    w dᵀP⁻¹ C P⁻¹d / (1 + w dᵀP⁻¹d),    with C = Φᵀ diag(stakes) Φ.

That is the criterion of I-optimal design. The rows to label are chosen here too.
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
from pairlearn._utils.arrays import Floats, Ints
from pairlearn._utils.errors import count
from pairlearn._utils.threads import blocks
from pairlearn._utils.warnings import collecting, warn

_FEWEST_CANDIDATES, _CANDIDATES_A_PAIR = 2_000, 12


class Belief(Protocol):
    """What a model believes of the items, as far as it says how much an answer would tell."""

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
    reach: float = 1.5
    """A partner lies within so many deviations of an item, beyond which an answer is foregone."""

    def partners(self, subjects: Ints, among: Ints, rng: np.random.Generator) -> Ints:
        among = among[np.argsort(self.scores[among], kind="stable")]
        scores, centres = self.scores[among], self.scores[subjects]
        reach = self.reach * np.sqrt(self.variances[subjects] + self.judge_noise)
        low = np.maximum(np.searchsorted(scores, centres - reach) - 2, 0)
        high = np.minimum(np.searchsorted(scores, centres + reach) + 2, len(among))
        return among[rng.integers(low, high)]

    def information(self, first: Ints, second: Ints) -> Floats:
        of_items = self.variances[first] + self.variances[second]
        variance = of_items + 2 * self.judge_noise
        margin = np.minimum(np.abs(self.scores[first] - self.scores[second]) / np.sqrt(variance), 6)
        return AnswerModel(self.flip).information(margin) * of_items / variance / 2

    def directions(self, basis: Floats, first: Ints, second: Ints) -> Floats:
        return basis[first] - basis[second]


@dataclass(frozen=True)
class Likeness:
    """Beside a sure example of a class, an answer is as good as a label for the first item."""

    is_symmetric: ClassVar[bool] = False
    classes: Floats
    rates: Rates
    surest: float = 0.5
    """The share of a class's items that serve as its examples."""

    @property
    def fraction_to_check(self) -> float:
        """Of two classes, random pairs check enough. Of many, they are nearly all different."""
        return 0.5 - 1 / self.classes.shape[1]

    def partners(self, subjects: Ints, among: Ints, rng: np.random.Generator) -> Ints:
        p = self.classes[among]
        drawn = (self.classes[subjects].cumsum(axis=1) < rng.random((len(subjects), 1))).sum(axis=1)
        drawn = np.minimum(drawn, p.shape[1] - 1)
        surest = np.argsort(-p, axis=0, kind="stable")
        n_sure = np.maximum(self.surest * p.sum(axis=0), min(3, len(p))).astype(np.intp)
        return among[surest[rng.integers(n_sure[drawn]), drawn]]

    def information(self, first: Ints, second: Ints) -> Floats:
        subject, example = self.classes[first], self.classes[second]
        match = np.einsum("ij,ij->i", subject, example)
        same, gap = self.rates.chance_of_same(match), self.rates.if_same - self.rates.if_different
        slopes = gap * subject * (example - match[:, None])
        return np.sum(slopes**2, axis=1) / (2 * same * (1 - same))

    def directions(self, basis: Floats, first: Ints, second: Ints) -> Floats:
        return basis[first]


class Uncertainty:
    """Laplace's approximation for a score that is linear in a basis, with a unit prior."""

    def __init__(self, belief: Belief, basis: Floats, stakes: Floats) -> None:
        """`stakes` says how much an error in each row's score costs."""
        self._belief, self._basis = belief, basis
        self._cost = (basis.T * (stakes / stakes.sum())) @ basis
        self._precision = np.eye(basis.shape[1])

    def learn(self, first: Ints, second: Ints, information: Floats) -> None:
        """Take in answers that have this information."""
        for part in blocks(len(first), 16_384):
            directions = self._belief.directions(self._basis, first[part], second[part])
            self._precision += (directions.T * information[part]) @ directions

    def gains(self, first: Ints, second: Ints, information: Floats) -> Floats:
        """Return how far each answer alone would lower the weighted variance of the scores."""
        directions = self._belief.directions(self._basis, first, second)
        moves = directions @ np.linalg.inv(self._precision)
        variance = np.einsum("ij,ij->i", moves, directions)
        saved = np.einsum("ij,ij->i", moves, moves @ self._cost)
        return information * saved / (1 + information * variance)


def fill_by_gain(
    constraints: PairConstraints,
    total: int,
    belief: Belief,
    uncertainty: Uncertainty | None,
    answered: Ints,
    rng: np.random.Generator,
    repeat: float = 0.3,
    n_steps: int = 60,
) -> None:
    """Add the pairs of most gain until there are `total`, or hardly any can be.

    An item's quirk recurs in all its pairs, so each pair that it is in discounts the next by
    `repeat`. To bound the time, pairs are added in `n_steps` batches, each from drawn candidates.
    """

    def information(first: Ints, second: Ints, discount: float = repeat) -> Floats:
        before = constraints.appearances[first] + constraints.appearances[second]
        return belief.information(first, second) / (1 + discount * before)

    if uncertainty:
        first, second = np.hstack([answered, *constraints.added])
        if not belief.is_symmetric:
            first, second = np.append(first, second), np.append(second, first)
        # On average, half of an item's other pairs came before this one.
        uncertainty.learn(first, second, information(first, second, repeat / 2))
    # A model that has merged two classes is sure of both, so no gain would lead to their pairs.
    checked = constraints.n_added + int(belief.fraction_to_check * (total - constraints.n_added))
    batch = -(-(total - constraints.n_added) // n_steps)
    while constraints.n_added < total and len(among := np.flatnonzero(constraints.open())) > 1:
        first = rng.choice(among, max(_FEWEST_CANDIDATES, _CANDIDATES_A_PAIR * batch))
        second = constraints.within_groups(first, belief.partners(first, among, rng), among, rng)
        if not (allowed := constraints.allows(first, second)).any():
            return
        first, second = first[allowed], second[allowed]
        expected = information(first, second)
        if constraints.n_added < checked:
            order = np.arange(len(first))
        else:
            gains = uncertainty.gains(first, second, expected) if uncertainty else expected
            order = np.argsort(-gains, kind="stable")
        n_wanted = min(batch, total - constraints.n_added)
        best = order[constraints.add(first[order], second[order], n_wanted)]
        if uncertainty:
            uncertainty.learn(first[best], second[best], expected[best])


def from_features(
    result: FitResult[Any],
    table: SourceTable,
    rng: np.random.Generator,
    least_variance: float = 0.3,
) -> tuple[Belief, Uncertainty]:
    """Return what a model believes of these rows, and how unsure its score is.

    The prior has the scores' variance, but `least_variance` where a first fit has learned little.
    """
    features = result.encoder.encode_new(table, result.estimator)
    scores, columns = result.score(features), Columns.of(result.encoder.features)
    # A smooth basis stands in for any model, as a linear one would ask only about the extremes.
    smooth = result.parameters["model"] != "linear" and can_rotate(columns, features)
    axes: Any = (Design.smooth if smooth else Design.linear)(columns, features, rng).leading[0]
    if result.has_classes:
        size = float(max(scores.var(axis=0).mean(), least_variance) ** 0.5)
        likeness = Likeness(probabilities(scores), _rates(result))
        basis = size * np.column_stack([axes, np.ones(len(axes), axes.dtype)])
        doubts = 1 - np.sum(likeness.classes**2, axis=1)
        return likeness, Uncertainty(likeness, basis, doubts + 1e-3)
    link, score, noise = result.output, scores[:, 0], result.summary["judge_noise"]
    order = Order(score, np.full(len(score), 1 - noise), noise, result.flip)
    slopes = (link.mean(score + 0.5) - link.mean(score - 0.5)) / link.deviation
    stakes = np.minimum(slopes, np.quantile(slopes, 0.98)) ** 2 + 1e-9
    return order, Uncertainty(order, float(max(score.var(), least_variance) ** 0.5) * axes, stakes)


def from_answers(model: PairRegressor | PairClassifier, answers: Pairs) -> Belief:
    """Fit the answers anew, as a model with no features says nothing of any item."""
    again: Any = clone(model).set_params(verbose=False)
    with collecting():  # The model's own fit has warned of the same things.
        fit = again._fit(None, answers, None)
    rows, posterior, result = fit.data.sample.rows[fit.data.rows], fit.posterior, fit.result

    def for_all(compared: Floats, usual: Floats | float) -> Floats:
        every = np.full((answers.n_items, *compared.shape[1:]), usual)
        every[rows] = compared
        return every

    if result.has_classes:
        return Likeness(
            for_all(posterior.classes, posterior.classes.mean(axis=0)), _rates(model._result)
        )
    variances = for_all(posterior.variance, posterior.item_variance)
    return Order(
        for_all(posterior.mean, 0.0), variances, 1 - posterior.item_variance, fit.task.flip
    )


def _rates(result: FitResult[Any], least: float = 0.01) -> Rates:
    """Return the judges' rates. With no mistakes at all, an answer would tell without bound."""
    false_same = max(result.summary.get("false_same_rate", 0), least)
    false_different = max(result.summary.get("false_different_rate", 0), least)
    return Rates(false_same, max(1 - false_different, false_same + least)).flipped(result.flip)


def to_check(
    n_labels: int, result: FitResult[Any] | None, sample: Sample, rng: np.random.Generator
) -> Ints:
    """Draw rows to label, each as likely as any, in even steps through the predictions.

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
    result: FitResult[Any],
    belief: Likeness,
    rows: Ints,
    rng: np.random.Generator,
    n_a_class: int = 3,
) -> dict[Any, Ints]:
    """Draw rows whose labels would name each class, from its surer half: the surest may be odd."""
    p, examples = belief.classes, {}
    if not result.encoder.features:  # This fit has its own order of the classes.
        p = p[:, np.argsort(-p.sum(axis=0))][:, np.argsort(np.argsort(-result.output.shares))]
    for k, name in enumerate(result.output.names.tolist()):
        if n_members := int((member := p.argmax(axis=1) == k).sum()):
            n_wanted = min(n_a_class, n_members)
            surest = np.argsort(-p[:, k] * member, kind="stable")[: max(n_members // 2, n_wanted)]
            examples[name] = rows[np.sort(rng.choice(surest, n_wanted, replace=False))]
    return examples
