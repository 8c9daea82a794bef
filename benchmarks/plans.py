"""What `plan` foretells, against what `leaderboard`, `fit` and `analyze` then give."""

import time
import warnings

import numpy as np
import pandas as pd

from benchmarks.common import arguments, repeat
from benchmarks.results import write_table
from pairlearn import Comparisons, PairlearnWarning, PairRegressor, analyze, leaderboard, plan

ARGUMENTS = "n_items", "n_pairs", "n_labels", "judge_accuracy", "judge_validity", "explained"
DESIGNS = [
    (150, 1_000, 0, 0.7, 1, 0, 0),
    (300, 600, 0, 0.7, 1, 0.5, 3),
    (300, 3_000, 0, 0.8, 1, 0.5, 1),
    (300, 1_500, 0, 0.95, 1, 0.3, 5),
    (200, 1_000, 0, 1, 1, 0.3, 2),
    (60, 600, 0, 0.75, 1, 0.4, 2),
    (500, 2_500, 10, 0.75, 0.8, 0.4, 3),
    (500, 2_500, 0, 0.8, 0.6, 0.4, 3),
    (500, 2_500, 30, 0.75, 0.8, 0.4, 3),
    (500, 2_500, 50, 0.8, 1, 0.4, 3),
    (500, 5_000, 100, 0.85, 0.9, 0.3, 1),
    (1_000, 2_000, 200, 0.7, 0.6, 0.6, 8),
    (1_000, 1_000, 0, 0.65, 1, 0.7, 5),
    (400, 500, 0, 0.7, 0.9, 0.6, 2),
]
"""Each has those arguments, and the number of features."""


def realised(design, seed):
    """The judges have normal errors and the pairs are uniform, neither as `plan` simulates them."""
    n, n_pairs, n_labels, accuracy, validity, explained, n_features = design
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, n_features))).add_prefix("x")
    y = X.to_numpy().sum(axis=1) * (explained / max(n_features, 1)) ** 0.5
    y += rng.normal(0, (1 - explained) ** 0.5, n)
    consensus = validity * y + rng.normal(0, (1 - validity**2) ** 0.5, n)
    noise = 2**0.5 / np.tan(np.pi * (accuracy - 0.5))
    pairs = Comparisons.simulate(consensus, n_pairs, noise=noise, random_state=rng)
    labels = dict(enumerate(y[:n_labels])) or None
    with warnings.catch_warnings(action="ignore", category=PairlearnWarning):
        model = PairRegressor(y, random_state=seed, n_jobs=1)
        estimates = model.fit(X if n_features else None, pairs, labels).item_estimates_["estimate"]
        found = {
            "reliability": leaderboard(pairs).summary["reliability"],
            "item_rmse": np.sqrt(np.mean((estimates - y)[n_labels:] ** 2)) / y.std(),
        }
        if not n_features:
            return found | {"se_ratio": np.nan}
        analysis = analyze(X, pairs, y, labels=labels, random_state=seed, n_jobs=1)
        errors = analysis.regress("value ~ " + " + ".join(X))["se"][1:]
    matrix = np.column_stack([np.ones(n), X])
    variance = np.linalg.lstsq(matrix, y)[1][0] / (n - matrix.shape[1])
    with_all = np.sqrt(variance * np.diag(np.linalg.inv(matrix.T @ matrix))[1:])
    return found | {"se_ratio": np.mean(errors / with_all)}


def foretold(design):
    return plan(**dict(zip(ARGUMENTS, design, strict=False)))


def row(design, repeats):
    started = time.process_time()
    planned, seconds = foretold(design), time.process_time() - started
    found = repeat(realised, repeats, design).mean()
    cells = [f"{planned[k][0]:.2f} / {x:.2f}" if x == x else "" for k, x in found.items()]
    return [*(f"{x:,}" for x in design), *cells, f"{seconds:.1f}"]


def main():
    given = arguments(__doc__, 20)
    header = ["Items", "Pairs", "Labels", "Accuracy", "Validity", "R²", "Features"]
    header += ["Reliability", "`item_rmse`", "`se_ratio`", "Seconds"]
    write_table("plans", header, (row(design, given.repeats) for design in DESIGNS))


if __name__ == "__main__":
    main()
