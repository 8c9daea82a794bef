"""Simulated data for Xu et al.'s regressors, and their risk."""

import numpy as np
from scipy import stats
from sklearn.metrics import r2_score

from pairlearn import (
    BregmanGenerator,
    Comparisons,
    RankMatchRegressor,
    RiskApproximationRegressor,
    Target,
    TargetTransformRegressor,
)
from pairlearn._data.targets.target import Atoms
from pairlearn._papers.bregman import (
    BregmanLoss,
    Samples,
    Straight,
)
from tests.synthetic import make_linear

RA, TT, Rank = RiskApproximationRegressor, TargetTransformRegressor, RankMatchRegressor
X, y = make_linear(600, seed=0)
NEW, TRUTH = make_linear(3_000, seed=1)
PAIRS = Comparisons.simulate(y, 3_000, random_state=0)
WINNERS, LOSERS = np.where(
    PAIRS.outcome == 1, [PAIRS.first, PAIRS.second], [PAIRS.second, PAIRS.first]
)
Z = np.column_stack([stats.zscore(X), np.ones(len(X))])
NORMAL = stats.norm(0, np.sqrt(1.99))
BEST_R2 = r2_score(TRUTH, NEW @ [1.0, -0.5, 0.5, 0.0])
# Itakura and Saito's divergence.
RATIO = BregmanGenerator(lambda x: -np.log(x), lambda x: -1 / x, lambda x: x**-2.0, (0, np.inf))
UNIFORM = Atoms.of(Target.from_distribution(stats.uniform(0.2, 0.7)))


def samples_of(pairs, population=None):
    return Samples.of(pairs, np.ones(len(pairs), bool) if population is None else population)


def risk(generator, h, samples, weights, balance):
    pull = samples.pull(weights, balance)
    return BregmanLoss(generator, Straight(0, 1), samples.population, pull).value(h[:, None])


def labelled_risk(generator, h, y):
    """The mean divergence, less the constant E[φ(Y)]."""
    return np.mean(-generator.value(h) - (y - h) * generator.slope(h))
