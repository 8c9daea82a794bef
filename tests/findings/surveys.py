"""A generated population, and samples of it."""

from dataclasses import replace
from functools import partial, partialmethod

import numpy as np
import pytest
import statsmodels.formula.api as smf

from pairlearn import Comparisons
from pairlearn._findings import analysis, gibbs
from tests.synthetic import make_regions

FORMULA = "log(value) ~ school + age + region"
EVERYONE, INCOMES = make_regions(40_000, 0)
weak_features = pytest.mark.filterwarnings("ignore:.*than by chance", "ignore:.*could be luck")


def shorten_chains(monkeypatch):
    """Run a third of the sweeps, take them as converged, and keep a draw of each chain."""
    monkeypatch.setattr(analysis, "_N_DRAWS", gibbs.N_CHAINS)
    schedule = gibbs.Schedule(burn_in=20, first_run=16, fewest_between=4)
    monkeypatch.setattr(gibbs, "Schedule", partial(replace, schedule))
    lenient = partialmethod(gibbs.Monitor.verdict, most_r_hat=np.inf, most_drift=np.inf)
    monkeypatch.setattr(gibbs.Monitor, "verdict", lenient)


def ols(frame, formula=FORMULA, **options):
    return smf.ols(formula.replace("log", "np.log"), frame).fit(**options or {"cov_type": "HC1"})


def errors(table, truth):
    """Return the errors of the estimates, in standard errors."""
    return (table["estimate"] - np.asarray(truth)) / table["se"]


def sample(seed, n=400, n_pairs=800):
    rows = np.random.default_rng(seed).choice(len(INCOMES), n)
    X, y = EVERYONE.iloc[rows].reset_index(drop=True), INCOMES[rows]
    return X, y, Comparisons.simulate(y, n_pairs, random_state=seed)
