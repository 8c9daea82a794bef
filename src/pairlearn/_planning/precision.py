"""How precise a study will be, by simulating its answers and fitting Bradley and Terry's model.

All values have a variance of 1. For an item with the features' score x:

    t = √e·x + √(1 − e)·u      the true value, of which the features explain e
    z = r·t + √(1 − r²)·w      the consensus of judges whose validity is r

A judge prefers one item with the chance expit(σ·Δz), where σ gives the judges' accuracy. What the
answers show depends on their number for each item, and hardly on the number of items. So one small
study is fitted at several sizes, and gives the share of z that they explain at any size.

Labels and the truth then enter by formula, as `fit` and `analyze` use them.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.optimize import brentq
from scipy.special import expit, logit, ndtri

from pairlearn._data.answers.labels import FEWEST_LABELS
from pairlearn._judges.answer_model import LOGISTIC
from pairlearn._judges.bradley_terry import fit_with_predictor
from pairlearn._judges.regression import PairedRegression
from pairlearn._utils.arrays import Floats, Ints, midpoints

_SHARPEST = 12.0
"""The largest spread. Such judges are right 97% of the time, and better ones are taken for them."""


def _normal_quantiles(n: int) -> Floats:
    values = ndtri(midpoints(n))
    return np.asarray(values / values.std(ddof=1))


def accuracy_at(spread: float) -> float:
    """Return how often a judge picks the better of two random items, where σ is `spread`."""
    return float(LOGISTIC.win_chance(spread * 2**0.5 * np.abs(_normal_quantiles(2_000))).mean())


def spread_at(accuracy: float) -> float:
    """The inverse of `accuracy_at`."""
    if accuracy >= accuracy_at(_SHARPEST):
        return _SHARPEST
    return float(brentq(lambda spread: accuracy_at(spread) - accuracy, 0, _SHARPEST))


class Curve(NamedTuple):
    """The share of the items' own variance that their answers explain, by the answers about each.

    It is nearly a line in these units, as Spearman and Brown's formula says, and goes on as that
    line at both ends.
    """

    log_answers: Floats
    log_odds: Floats

    @classmethod
    def simulate(
        cls, n_items: int, spread: float, explained: float, rng: Generator, most_items: int = 240
    ) -> "Curve":
        """Fit rounds of two answers an item. A small study is simulated several times at once."""
        size, rounds = min(n_items, most_items), 2 ** np.arange(8)
        n_studies = most_items // size
        n, items = size * n_studies, np.arange(size * n_studies).reshape(n_studies, size)
        ordered = np.tile(_normal_quantiles(size), (2, n_studies, 1))
        x, own = rng.permuted(ordered, axis=2).reshape(2, n)
        values = spread * (explained**0.5 * x + (1 - explained) ** 0.5 * own)
        rings = rng.permuted(np.tile(items, (rounds[-1], 1, 1)), axis=2)
        first, second = rings.ravel(), np.roll(rings, 1, axis=2).ravel()
        won = values[first] - values[second] > rng.logistic(size=len(first))
        own_spread, shares = spread * (1 - explained) ** 0.5, []
        for end in n * rounds:
            regression = PairedRegression(first[:end], second[:end], n, np.empty((end, 0)))
            votes = np.array([won[:end], ~won[:end]], float)
            fit = fit_with_predictor(regression, votes, x, own_spread)
            # The doubt about the features' effect depends on the study's size, and is added later.
            unknown = np.trace(fit.covariance) - x @ fit.covariance @ x / (x @ x)
            shares.append(1 - unknown / (n - n_studies - 1) / own_spread**2)
        return cls(np.log(2 * rounds), np.maximum.accumulate(logit(np.clip(shares, 1e-12, 1))))

    def share(self, answers: Floats) -> Floats:
        """Return the share at these numbers of answers an item."""
        with np.errstate(divide="ignore"):
            return np.asarray(expit(_continued(np.log(answers), self.log_answers, self.log_odds)))

    def answers(self, share: float) -> float:
        """The inverse of `share`."""
        return float(np.exp(_continued(logit(share), self.log_odds, self.log_answers)))


def _continued(x: Floats, xs: Floats, ys: Floats) -> Floats:
    """Interpolate, and go on with a slope of 1 past both ends."""
    return np.asarray(np.interp(x, xs, ys) + x - np.clip(x, xs[0], xs[-1]))


@dataclass(frozen=True)
class Precision:
    """The figures of any design, for one kind of study. Its methods take arrays of designs."""

    n_items: int
    validity: float
    explained: float
    alone: Curve
    with_features: Curve
    worth: float = 1.0
    """How many of the simulated answers a real one is worth, by a pilot."""
    n_features: int = 3
    """So many are taken to explain equal shares."""

    @classmethod
    def simulate(
        cls, n_items: int, spread: float, validity: float, explained: float, rng: Generator
    ) -> "Precision":
        alone = with_features = Curve.simulate(n_items, spread, 0, rng)
        if explained:
            with_features = Curve.simulate(n_items, spread, validity**2 * explained, rng)
        return cls(n_items, validity, explained, alone, with_features)

    def _answers(self, n_pairs: Ints) -> Floats:
        return np.asarray(2 * self.worth / self.n_items * n_pairs)

    def reliability(self, n_pairs: Ints) -> Floats:
        """Return a leaderboard's, which knows neither features nor labels."""
        return self.alone.share(self._answers(n_pairs))

    def pairs_needed(self, reliability: float) -> int:
        return int(np.ceil(self.alone.answers(reliability) * self.n_items / 2 / self.worth))

    def item_rmse(self, n_pairs: Ints, n_labels: Ints) -> Floats:
        """Return the error of a fit's estimates for the items with no label."""
        r, e, share = self.validity, self.explained, self._share(n_pairs)
        # A fit finds only this share of the features' part, since it must learn them.
        signal = r**2 * e * self.n_items * share
        learned = signal / (signal + self.n_features * (1 - e))
        # With too few labels it takes the consensus for the truth.
        known = r**2 * e * learned + (1 - r**2 * e) * share
        shared = r * (e * learned + (1 - e) * share)
        trusting = np.minimum(1 - 2 * shared + known, 1 + (1 - 2 * r) * self.reliability(n_pairs))
        corrected = (1 - e) * (1 - self._of_residual(n_pairs)) * self._small_sample(n_labels)
        errors = np.where(n_labels < FEWEST_LABELS, trusting, np.minimum(trusting, corrected))
        return np.asarray(np.sqrt(errors) * (n_labels < self.n_items))

    def se_ratio(self, n_pairs: Ints, n_labels: Ints) -> Floats:
        """Return a coefficient's standard error, over that with a label for every item."""
        e, labelled = self.validity**2 * self.explained, n_labels / self.n_items
        share = np.maximum(labelled + (1 - labelled) * self._share(n_pairs), 1e-9)
        # The draws differ in the coefficient, and in the residual variance that sets its unit. That
        # is known to within a factor of about three, before any answer.
        part = e / self.n_features
        of_slope, of_unit = 1 - 2 * part + part * e, (1 - share**2) / (share**2 + 2 / self.n_items)
        trusting = 1 + of_slope * (1 / share - 1) + part * (1 - e) * of_unit / 2
        trusting *= (1 - e) / (1 - self.explained)
        # PPI++ leaves to the labels all that the answers don't predict.
        predicted = self._of_residual(n_pairs)
        rest = (1 - predicted) / np.maximum(labelled, 1e-9) * self._small_sample(n_labels)
        ratios = np.sqrt(np.where(n_labels < FEWEST_LABELS, trusting, predicted + rest))
        return np.where(n_pairs + n_labels, ratios, np.nan)

    def _share(self, n_pairs: Ints) -> Floats:
        return self.with_features.share(self._answers(n_pairs))

    def _of_residual(self, n_pairs: Ints) -> Floats:
        """Return the share that the answers explain of what the features leave of the truth."""
        r, e = self.validity, self.explained
        return self._share(n_pairs) * r**2 * (1 - e) / (1 - r**2 * e)

    def _small_sample(self, n_labels: Ints) -> Floats:
        """Return how a regression on few labels inflates a variance. With all, it is 1."""
        unlabelled = 1 - n_labels / self.n_items
        return np.asarray(1 + unlabelled * self.n_features / np.maximum(n_labels, FEWEST_LABELS))
