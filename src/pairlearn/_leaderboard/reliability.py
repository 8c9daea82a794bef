"""How reliable a table of scores is: by its posterior, and by the two classical figures.

The reliability is the squared correlation of the scores with the judges' true consensus:

    var(scores) / (var(scores) + the mean posterior variance).

The scale separation reliability, SSR, is 1 − mean(se²)/var(scores), for scores with no prior.
Sparse and adaptive designs inflate it. The split-half correlation is that between such scores from
two halves of the judges. Both follow Kinnear, Jones and Davies (2025), who used R's `sirt::btm`.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from pairlearn._data.answers.pair_counts import find_components
from pairlearn._judges.bradley_terry import Posterior, merged_pairs
from pairlearn._judges.clustered_errors import Errors
from pairlearn._judges.regression import EFFECT_PRECISION, Likelihood, PairedRegression
from pairlearn._leaderboard.battles import Battles
from pairlearn._utils.arrays import Floats, Ints
from pairlearn._utils.figures import rounded

GOALS = 0.8, 0.9
"""The usual bars: for a study of a group, and for decisions about single items."""
LEAST_TELLING = 0.2
"""A lower reliability may be luck, and then foretells nothing."""


def reliability(posterior: Posterior, errors: Errors) -> float:
    """Return the formula above, in a form that also holds where the prior or independence fails.

    The scores are S·θ plus noise, where S is the prior's shrinkage. The noise includes the judges'
    tastes. What is left of the scores' variance is real, however wide the prior was.
    """
    scores, precision = posterior.scores, posterior.prior[0]
    n, covariance = len(scores), posterior.covariance[: len(scores), : len(scores)]
    unknown, squares = precision * np.trace(covariance), np.sum(covariance**2)
    noise = np.sum(errors.se[:n] ** 2) - precision * squares
    if posterior.has_prior:  # Doubt about the scale changes no correlation.
        noise -= np.sum(posterior.from_spread()[:n] ** 2)
    real = 1 - noise / (scores @ scores + 1e-12)
    n_free = n - posterior.component.max() - 1
    shrinkage_squared = n_free - 2 * unknown + precision**2 * squares
    evenness = (n_free - unknown) ** 2 / ((n - 1) * shrinkage_squared + 1e-12)
    return float(np.clip(real * evenness, 0, 1))


def more_answers(reached: float, n_answers: float, component: Ints, noun: str = "answers") -> str:
    """Say how many more answers reach each of the `GOALS`, by Spearman and Brown's formula.

    `component` numbers each item by its connected set. The sets' levels stay unknown.
    """
    if not (goals := [goal for goal in GOALS if goal > round(reached, 2)]):
        return ""
    if reached < LEAST_TELLING:
        return f"It is too low to say how many more {noun} would reach {goals[0]}."
    if 1 - component.max() / (len(component) - 1) <= GOALS[-1]:
        return "To raise it, compare items across the sets that no answer connects."
    more = [rounded(np.ceil(n_answers * (goal / reached - 1) / (1 - goal)), 2) for goal in goals]
    rest = f", and {more[1]} would reach {goals[1]}" if len(goals) > 1 else ""
    return f"About {more[0]} more {noun} would reach {goals[0]}{rest}."


class Classical(NamedTuple):
    """Scores with no prior, and their errors as if each item's rivals were known exactly."""

    scores: Floats
    variances: Floats

    @classmethod
    def of(cls, regression: PairedRegression, votes: Floats, epsilon: float = 0.3) -> "Classical":
        """Fit by maximum likelihood, with Rasch's adjustment of each item's wins.

        Of n answers, an item's wins are moved from between 0 and n to between ε and n − ε.
        """
        regression, place = merged_pairs(regression)
        yes, no = (np.bincount(place, side).astype(float) for side in votes)
        wins, totals = regression.per_item(yes, no), regression.per_item(yes + no, yes + no)
        added = epsilon * (1 - 2 * wins / totals)
        component = find_components(regression.first, regression.second, regression.n_items)
        added -= (
            totals * (np.bincount(component, added) / np.bincount(component, totals))[component]
        )
        # Votes pass from one item of a pair to the other, until each item has its own.
        plain = replace(regression, covariates=regression.covariates[:, :0])
        passed = (yes + no) * plain.leads(plain.solve(yes + no, 1e-9 * totals, added, 1e-8))
        likelihood = Likelihood.logistic(yes + passed, no - passed)
        # The slight prior is for the rare sparse design that the adjustment leaves unbounded.
        mode = regression.mode(likelihood, regression.prior(1e-3, 0, EFFECT_PRECISION))
        information = likelihood.derivatives(regression.leads(mode))[1] + 1e-12
        return cls(regression.scores(mode), 1 / regression.per_item(information, information))

    @property
    def ssr(self) -> float:
        return float(max(1 - self.variances.mean() / (self.scores.var(ddof=1) + 1e-12), 0))


def split_half(battles: Battles, rng: Generator, n_splits: int = 100) -> float | None:
    """Return the median correlation over random splits of the judges, or of one judge's answers.

    It is None if the halves never share three items that they tell apart.
    """
    unit = battles.judge if len(battles.judges) > 1 else np.arange(len(battles.judge))
    correlations = []
    for _ in range(n_splits if unit.max() else 0):
        in_first = (rng.permutation(unit.max() + 1) % 2 == 0)[unit]
        halves = [battles.take(np.flatnonzero(half)) for half in (in_first, ~in_first)]
        _, *shared = np.intersect1d(halves[0].names, halves[1].names, return_indices=True)
        scores = [
            Classical.of(half.regression, half.votes).scores[at]
            for half, at in zip(halves, shared, strict=True)
        ]
        if len(scores[0]) > 2 and np.ptp(scores, axis=1).min() > 1e-6:
            correlations.append(np.corrcoef(scores).flat[1])
    return float(np.median(correlations)) if correlations else None
