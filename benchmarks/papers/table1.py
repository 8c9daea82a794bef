"""Xu et al.'s Table 1: nine tables, 5,000 simulated pairs, and 100 splits of 80/20."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import ttest_ind

from benchmarks.common import figure, split
from benchmarks.papers.regressors import (
    DEFAULT,
    LABELS,
    RA,
    RA_DEFAULT,
    RA_SQUARED,
    RANK,
    TT,
    TT_DEFAULT,
    errors,
)
from benchmarks.papers.runner import Setting
from benchmarks.results import write_table
from pairlearn import Comparisons, Target

REPEATS, DEFAULT_REPEATS = 100, 15
# The paper's mean and standard deviation of the MSE, for each of COLUMNS.
COLUMNS = (LABELS, RANK, RA, TT)
PUBLISHED = {
    "housing": ((24.5, 5.0), (110.3, 29.5), (29.5, 6.9), (22.5, 6.2)),
    "diabetes": ((3041.9, 219.8), (8575.9, 883.1), (3087.3, 256.3), (3127.3, 278.8)),
    "airfoil": ((23.3, 2.2), (62.1, 7.6), (23.7, 2.0), (22.7, 2.2)),
    "concrete": ((109.5, 13.3), (322.9, 45.8), (111.7, 13.2), (139.1, 17.9)),
    "powerplant": ((20.6, 0.9), (372.2, 34.8), (21.8, 1.1), (22.0, 1.0)),
    "mpg": ((12.1, 2.04), (125, 15.1), (12.8, 2.16), (10.3, 2.08)),
    "redwine": ((0.412, 0.0361), (1.28, 0.112), (0.442, 0.0473), (0.466, 0.0412)),
    "whitewine": ((0.574, 0.0325), (1.58, 0.0691), (0.597, 0.0382), (0.644, 0.0414)),
    "abalone": ((5.05, 0.375), (20.9, 1.44), (5.26, 0.372), (5.54, 0.424)),
}
VARIANTS = {RA: RA, RA_SQUARED: RA, RA_DEFAULT: RA, TT: TT, TT_DEFAULT: TT}
"""Each of our columns, and the paper's column that it is held against."""


def run(data: Path, table: str, seed: int) -> dict[str, object]:
    parts = split(data / "regression" / f"{table}.csv", seed)
    y, y_test = parts[2:]
    pairs = Comparisons.simulate(y, 5_000, random_state=seed)
    names = [LABELS, RANK, *VARIANTS, *([DEFAULT] if seed < DEFAULT_REPEATS else [])]
    results = errors(names, (Target.from_kde(y), np.sort(y)), parts, pairs, seed)
    return {"table": table, "seed": seed, "The mean": np.mean((y_test - y.mean()) ** 2), **results}


def report(setting: Setting) -> None:
    cases = ((setting.data, table, seed) for table in PUBLISHED for seed in setting.seeds(REPEATS))
    runs = dict(list(setting.run(run, cases).groupby("table", sort=False)))
    header = [title for name in COLUMNS for title in (f"{name}: paper", "Ours")]
    rows = (_beside_the_paper(*each) for each in runs.items())
    write_table("xu-table1", ["Table", *header], rows, _highest(runs, RA, TT))

    others = ["The mean", RA_SQUARED, RA_DEFAULT, TT_DEFAULT, DEFAULT]
    ratios = {table: _against_the_better(each) for table, each in runs.items()}
    write_table(
        "xu-defaults",
        ["Table", *others, "Against the best RA or TT"],
        (
            [table, *(_spread(each[name].mean(), each[name].std()) for name in others), text]
            for table, each in runs.items()
            for text in ["{:.2f} (p = {:.1g})".format(*ratios[table])]
        ),
        _highest(runs, RA_SQUARED, RA_DEFAULT, TT_DEFAULT),
    )


def _highest(runs: dict[str, pd.DataFrame], *names: str) -> str:
    """Say which of these methods' cells is furthest above the paper's mean."""
    gaps = {
        (name, table): (each[name].mean() - mean) / deviation
        for name in names
        for table, each in runs.items()
        for mean, deviation in [PUBLISHED[table][COLUMNS.index(VARIANTS[name])]]
    }
    name, table = worst = max(gaps, key=gaps.__getitem__)
    return (
        f"The highest cell of RA and TT is {name} on {table}, at {gaps[worst]:.2f} of the paper's "
        "standard deviations above its mean."
    )


def _beside_the_paper(table: str, runs: pd.DataFrame) -> list[str]:
    """Bold marks the best method that has no labels, and any that Welch's test can't tell apart."""
    best = runs[[RANK, RA, TT]].mean().idxmin()
    row = [table]
    for name, published in zip(COLUMNS, PUBLISHED[table], strict=True):
        ours = _spread(runs[name].mean(), runs[name].std())
        bold = name != LABELS and _welch(runs[name], runs[best]) >= 0.05
        row += [_spread(*published), f"**{ours}**" if bold else ours]
    return row


def _against_the_better(runs: pd.DataFrame) -> tuple[float, float]:
    """Return the default's MSE over the best variant's on the same splits, and Welch's p."""
    shared = runs.dropna(subset=DEFAULT)
    best = shared[shared[list(VARIANTS)].mean().idxmin()]
    return shared[DEFAULT].mean() / best.mean(), _welch(shared[DEFAULT], best)


def _welch(one: pd.Series, other: pd.Series) -> float:
    return float(ttest_ind(one, other, equal_var=False).pvalue)


def _spread(mean: float, deviation: float) -> str:
    return f"{figure(mean)} ({float(f'{deviation:.2g}'):,g})"
