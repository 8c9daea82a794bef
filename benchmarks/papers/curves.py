"""Xu et al.'s Figures 1 and 2: the MSE as the simulated pairs go from 20 to 10,240."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import norm

from benchmarks.common import split
from benchmarks.papers.regressors import (
    DEFAULT,
    LABELS,
    RA,
    RA_DEFAULT,
    RANK,
    TT,
    TT_DEFAULT,
    TT_EXACT,
    errors,
)
from benchmarks.papers.runner import BLUE, GREEN, GREY, ORANGE, PINK, Setting, write_columns
from pairlearn import Comparisons, Target

SIZES = [20 * 2**k for k in range(10)]
REPEATS, DEFAULT_REPEATS = 50, 10
N_UNLABELLED, N_TEST, N_FEATURES = 100_000, 10_000, 5
NOISE = 0.1
"""A standard deviation, so no MSE is below 0.01."""
STYLES = {
    LABELS: (GREY, ":"),
    RANK: (PINK, "-"),
    RA: (BLUE, "-"),
    RA_DEFAULT: (BLUE, "--"),
    TT: (ORANGE, "-"),
    TT_DEFAULT: (ORANGE, "--"),
    TT_EXACT: (ORANGE, ":"),
    DEFAULT: (GREEN, "-"),
}


def draw(n_unlabelled: int, n_pairs: int, noise: float, seed: int) -> tuple[list[Any], Any, Any]:
    """Return the data, the pairs and the mask of unlabelled rows. Each pair has rows of its own."""
    rng = np.random.default_rng(seed)
    theta = rng.standard_normal(N_FEATURES)
    X = rng.standard_normal((N_TEST + n_unlabelled + 2 * n_pairs, N_FEATURES))
    y = X @ theta / np.linalg.norm(theta) + noise * rng.standard_normal(len(X))
    (X_test, X), (y_test, y) = np.split(X, [N_TEST]), np.split(y, [N_TEST])
    first, second = n_unlabelled + np.arange(2 * n_pairs).reshape(2, -1)
    pairs = Comparisons(first, second, y[first] > y[second], n_items=len(y))
    return [X, X_test, y, y_test], pairs, np.arange(len(y)) < n_unlabelled


def synthetic(n_pairs: int, seed: int) -> dict[str, float]:
    data, pairs, unlabelled = draw(N_UNLABELLED, n_pairs, NOISE, seed)
    target = norm(0, np.hypot(1, NOISE))
    results = errors(_names(seed), (target, target), data, pairs, seed, unlabelled)
    return {"pairs": n_pairs, "seed": seed, **results}


def housing(folder: Path, n_pairs: int, seed: int) -> dict[str, float]:
    data = split(folder / "regression" / "housing.csv", seed)
    y = data[2]
    pairs = Comparisons.simulate(y, n_pairs, random_state=seed)
    results = errors(_names(seed), (Target.from_kde(y), np.sort(y)), data, pairs, seed)
    return {"pairs": n_pairs, "seed": seed, **results}


def report_synthetic(setting: Setting) -> None:
    _report(setting, synthetic, "Figure 1: synthetic data")


def report_housing(setting: Setting) -> None:
    _report(setting, partial(housing, setting.data), "Figure 2: housing")


def _names(seed: int) -> list[str]:
    return [name for name in STYLES if name != DEFAULT or seed < DEFAULT_REPEATS]


def _report(setting: Setting, run: Callable[[int, int], dict[str, float]], title: str) -> None:
    runs = setting.run(run, ((size, seed) for size in SIZES for seed in setting.seeds(REPEATS)))
    groups = runs.groupby("pairs")[list(STYLES)]
    labels = {"title": title, "xlabel": "Simulated pairs", "ylabel": "Test MSE"}
    setting.plot(groups.mean(), groups.sem(), STYLES, logarithmic="xy", **labels)
    write_columns(f"xu-{setting.stem.name}", groups.mean(), "Pairs")
