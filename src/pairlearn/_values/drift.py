"""How far the labelled items have drifted from the target, which may be last year's.

Let u be a label's normal score in the target, and t its row's in the population of today. Then

    u = shift + scale · t.

The answers show where each row ranks, so t has the distribution of the judges' consensus, at a
validity r that is integrated out. The prior mostly believes that shift is 0 and scale is 1. The
labelled rows are probably a fair sample. They may instead have been chosen by their consensus or
by their values, and neither is taken for a drift.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, ndtr, ndtri, softmax

from pairlearn._data.targets.target import Atoms, Target, of_sample
from pairlearn._utils.arrays import Floats
from pairlearn._values.link import FEW_VALUES
from pairlearn._values.validity import STRAY_SHARE, unexplained

_PRIOR = np.array(
    [
        # Chance, and the standard deviations of the shift and of the scale's log
        [0.650, 0.02, 0.02],  # The target is right.
        [0.270, 0.40, 0.07],  # It is shifted.
        [0.075, 0.40, 0.30],  # Its spread has changed too.
        [0.005, 3.00, 1.50],  # It is in another unit, or is of something else.
    ]
)
_VALIDITIES = np.array([0, -0.95, -0.6, 0.25, 0.45, 0.6, 0.72, 0.82, 0.9, 0.95, 0.98, 1])
_TAIL = 0.01
"""Of a label further out than this, only the side counts. So a typing error weighs little."""


@dataclass(frozen=True)
class Placed:
    """Labels that share a target, and what the answers say of their rows."""

    labels: Floats
    weights: Floats
    """What each counts for. They add up to the effective number of labels."""
    target: Target
    n_rows: float
    """How many rows of the table have that target."""
    consensus: Floats
    """The mean and the variance of each labelled row's consensus, as two rows."""
    everyone: Floats
    """The same for rows that stand for the target's population."""


@dataclass(frozen=True)
class Drift:
    """The posterior of the shift and the scale's log, as points with chances."""

    points: Floats
    chances: Floats
    negligible: float = 0.05
    """A smaller shift or log scale is not worth a move."""
    largest: tuple[float, float] = (1.5, 2.5)
    """Past this shift or factor on the scale, labels and target can't describe one population."""

    @classmethod
    def of(cls, groups: Sequence[Placed], rarity: float = 1.0, most_labels: int = 500) -> "Drift":
        """Find the drift that these groups share. Its prior chance is divided by `rarity`."""
        step = 1 + (sum(len(group.labels) for group in groups) - 1) // most_labels
        likelihood = _Likelihood([_Cells.of(group, step) for group in groups])
        chances = np.append(1 - _PRIOR[1:, 0].sum() / rarity, _PRIOR[1:, 0] / rarity)
        # The variances of a normal sample's mean and log spread, times its size
        sampling = np.array([1, 0.5])
        # The rows are a sample, and differ from a right target by luck. That part is no drift.
        luck = sampling / sum(group.n_rows for group in groups)
        # But a target that is a still smaller sample is off by its own error.
        small = sum(1 / (group.target._size or np.inf) for group in groups) / len(groups) ** 2
        variances = _PRIOR[:, 1:] ** 2 + np.maximum(small * sampling - luck, 0)
        gaps, logs = zip(
            *(_integrate(likelihood, np.sqrt(v + luck)) for v in variances), strict=True
        )
        points = np.array(gaps) * (variances / (variances + luck))[:, None]
        return cls(np.vstack(points), softmax(np.array(logs) + np.log(chances)[:, None]).ravel())

    @property
    def mean(self) -> Floats:
        return self.chances @ self.points

    @property
    def is_shown(self) -> bool:
        """Whether moving the target removes most of the expected error of its shift or scale."""
        return bool((2 * self.mean**2 > self.chances @ self.points**2 + self.negligible**2).any())

    @property
    def is_a_mistake(self) -> bool:
        """Whether it is probably past the largest drift."""
        limits = self.largest[0], np.log(self.largest[1])
        return bool(self.chances @ (np.abs(self.points) > limits).any(axis=1) > 0.5)

    def moved(self, target: Target, labels: Floats) -> Target:
        """Return the target after the mean drift.

        Ratings, zeros and top codes keep their values, and change their shares. Any other target
        keeps its shape: its values move, by a factor and a power if they are all positive.
        """
        atoms, (shift, scale) = Atoms.of(target), (self.mean[0], np.exp(self.mean[1]))
        values, mass = atoms.values, atoms.mass
        end_mass = max(2 * _TAIL, 2.5 / (target._size or np.inf))  # Several rows, in a small sample
        keeps_values = mass[[0, -1]].max() > end_mass
        if mass @ mass > 1 / FEW_VALUES:  # They are ratings only if the labels have them too.
            keeps_values = np.isin(labels, values).mean() > 0.5
        if keeps_values:
            below = ndtr((ndtri(np.minimum(mass.cumsum()[:-1], 1)) - shift) / scale)
            mass = np.diff(below, prepend=0, append=1)
        else:
            values = _stretched(atoms, shift, scale)
        result = of_sample(values, mass)
        result._size = target._size
        return result

    def redrawn(self, levels: Floats, rng: np.random.Generator) -> Floats:
        """Add the error of the moved target to levels in it, with a draw for each column."""
        shift, log_scale = rng.choice(self.points, levels.shape[1], p=self.chances).T
        scores = shift + np.exp(log_scale) * ndtri(levels)
        return ndtr((scores - self.mean[0]) / np.exp(self.mean[1]))


Drifts = tuple[tuple[Drift, list[int]], ...]
"""Each drift that a fit followed, with the groups whose targets it moved. One target is group 0."""


def _stretched(atoms: Atoms, shift: float, scale: float) -> Floats:
    """Find the line from the old quantiles to the new, where the target shows both."""
    positive = atoms.values[0] > 0
    axis = np.log(atoms.values) if positive else atoms.values / atoms.spread
    middle = ndtri((np.arange(40) + 5.5) / 50)  # The middle four fifths of a normal distribution
    scores = (middle - shift / (1 + scale)) / max(scale, 1)
    old, new = np.interp(ndtr([scores, shift + scale * scores]), atoms.mid_levels, axis)
    axis = new.mean() + (axis - old.mean()) * new.std() / old.std()
    if positive:
        return np.exp(axis)
    return np.maximum(axis * atoms.spread, 0 if atoms.values[0] == 0 else -np.inf)


@dataclass(frozen=True)
class _Cells:
    """A group's labels, and their rows' consensus, each as a range of normal scores."""

    of_labels: Floats
    of_consensus: Floats
    weights: Floats
    scores: Floats
    latent: Floats
    """For each validity, the normal scores in the population of these latent values."""
    centres: Floats
    spreads: Floats
    """These two are of each labelled row's true latent value, with a row for each validity."""

    @classmethod
    def of(cls, group: Placed, step: int, most_rows: int = 200) -> "_Cells":
        """Take every `step`-th label, and `most_rows` rows for the population."""
        atoms, used = Atoms.of(group.target), slice(None, None, step)
        tops, labels = atoms.mass.cumsum(), group.labels[used]
        levels = np.array(
            [np.interp(labels, atoms.values, end) for end in (tops - atoms.mass, tops)]
        )
        everyone = group.everyone[:, group.everyone[0].argsort()]
        labelled = group.consensus[:, used]
        ranks = [np.searchsorted(everyone[0], labelled[0], side) for side in ("left", "right")]
        centre, total = everyone[0].mean(), everyone[0].var() + everyone[1].mean()

        def truth(consensus: Floats) -> tuple[Floats, Floats]:
            variances = [unexplained(r, consensus[1], total) for r in _VALIDITIES]
            return np.outer(_VALIDITIES, consensus[0] - centre), np.sqrt(variances)

        stride = 1 + everyone.shape[1] // most_rows
        centres, spreads = truth(everyone[:, stride // 2 :: stride])
        latent = np.sqrt(total) * np.linspace(-6, 6, 121)
        below = ndtr((latent[:, None, None] - centres) / spreads).mean(axis=2).T
        return cls(
            _normal_scores(levels),
            _normal_scores(np.array([ranks[0], ranks[1] + 1]) / (everyone.shape[1] + 1)),
            group.weights[used],
            ndtri(np.clip(below, 1e-12, 1 - 1e-12)),
            latent,
            *truth(labelled),
        )

    def given_consensus(self, points: Floats) -> Floats:
        """Return the labels' log likelihood, with a row for each validity."""
        scores = _undrifted(self.of_labels, points)
        latent = np.array([np.interp(scores, table, self.latent) for table in self.scores])
        below = ndtr((latent - self.centres[:, None, None]) / self.spreads[:, None, None])
        return self._total(below[:, 1] - below[:, 0], self.of_labels)

    def alone(self, cells: Floats, points: Floats) -> Floats:
        """Return the log likelihood of these cells, where the answers say nothing of them."""
        low, high = ndtr(_undrifted(cells, points))
        return self._total(high - low, cells)

    def _total(self, chances: Floats, cells: Floats) -> Floats:
        strays = np.diff(ndtr(cells / 2), axis=0)[0]
        return np.log((1 - STRAY_SHARE) * chances + STRAY_SHARE * strays) @ self.weights


class _Likelihood:
    """The log likelihood of points, over all three ways in which the rows may have been chosen."""

    fair, by_consensus, by_value = np.log([0.9, 0.07, 0.03])
    """The log of each way's prior chance."""
    choice = np.array([1.0, 1.5])
    """The prior spread of the mean and of the log spread of rows that someone chose."""

    def __init__(self, groups: Sequence[_Cells]) -> None:
        self._groups = groups
        chosen = logsumexp(_integrate(self._of_consensus, self.choice)[1])
        chosen -= self._of_consensus(np.zeros((1, 2)))
        self._not_by_value = np.logaddexp(self.fair, self.by_consensus + chosen)
        self._by_value = self.by_value + logsumexp(_integrate(self._of_labels, self.choice)[1])

    def __call__(self, points: Floats) -> Floats:
        by_validity = sum(group.given_consensus(points) for group in self._groups)
        # Rows that were chosen by their values show only how the consensus follows the labels.
        by_value = self._by_value - self._of_labels(points)
        return np.asarray(logsumexp(by_validity, 0) + np.logaddexp(self._not_by_value, by_value))

    def _of_labels(self, points: Floats) -> Floats:
        return np.sum([group.alone(group.of_labels, points) for group in self._groups], axis=0)

    def _of_consensus(self, points: Floats) -> Floats:
        return np.sum([group.alone(group.of_consensus, points) for group in self._groups], axis=0)


def _normal_scores(levels: Floats) -> Floats:
    """Take a row of lower levels and one of upper levels. Each tail becomes one cell."""
    low = np.where(levels[1] <= _TAIL, 0, np.minimum(levels[0], 1 - _TAIL))
    high = np.where(levels[0] >= 1 - _TAIL, 1, np.maximum(levels[1], _TAIL))
    return ndtri(np.clip([low, high], 0, 1))


def _undrifted(cells: Floats, points: Floats) -> Floats:
    return (cells[:, None] - points[:, :1]) / np.exp(points[:, 1:])


def _integrate(
    likelihood: Callable[[Floats], Floats], spread: Floats, most_passes: int = 5
) -> tuple[Floats, Floats]:
    """Return points, and the log of the likelihood times the mass that a normal prior gives each.

    The grid begins on the prior, and closes in on the posterior (Naylor and Smith, 1982).
    """
    nodes = np.stack(np.meshgrid(np.linspace(-4, 4, 9), np.linspace(-3, 3, 7)), -1).reshape(-1, 2)
    centre, step = np.zeros(2), spread
    for _ in range(most_passes):
        points = centre + step * nodes
        masses = np.log(np.prod(step / spread) / (2 * np.pi)) - (points / spread) ** 2 @ [0.5, 0.5]
        chances = softmax(logs := masses + likelihood(points))
        centre = chances @ points
        if ((width := np.sqrt(chances @ (points - centre) ** 2)) > step / 2).all():
            break
        step = np.maximum(width, step / 4)
    return points, logs
