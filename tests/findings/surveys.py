"""A generated population, and samples of it."""

import numpy as np
import pytest
import statsmodels.formula.api as smf

from pairlearn import Comparisons
from tests.synthetic import make_regions

FORMULA = "log(value) ~ school + age + region"
EVERYONE, INCOMES = make_regions(40_000, 0)
weak_features = pytest.mark.filterwarnings("ignore:.*than by chance", "ignore:.*could be luck")


def ols(frame, formula=FORMULA, **options):
    return smf.ols(formula.replace("log", "np.log"), frame).fit(**options or {"cov_type": "HC1"})


def errors(table, truth):
    """Return the errors of the estimates, in standard errors."""
    return (table["estimate"] - np.asarray(truth)) / table["se"]


def sample(seed, n=400, n_pairs=800):
    rows = np.random.default_rng(seed).choice(len(INCOMES), n)
    X, y = EVERYONE.iloc[rows].reset_index(drop=True), INCOMES[rows]
    return X, y, Comparisons.simulate(y, n_pairs, random_state=seed)
