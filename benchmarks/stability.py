"""How far predictions move when the same answers are fitted with another seed and order of rows."""

from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.classification import NAMING_ROWS
from benchmarks.common import CLASSES, VALUES, arguments, repeat, split
from benchmarks.results import write_table
from pairlearn import Comparisons, PairClassifier, PairRegressor, Similarities

N_REFITS, MOST_NEW_ROWS = 4, 2_000
# The number of pairs, and the judges' noise.
FOR_VALUES = (200, 0.0), (200, 1.0), (1_000, 0.0), (1_000, 1.0), (5_000, 0.0)
FOR_CLASSES = (500, 0.0), (2_000, 0.0), (2_000, 0.15)
CLASS_TABLES = "adult", "banana", "magic", "spambase", "satimage"


def shuffles(X: pd.DataFrame, pairs: Any) -> Iterator[tuple[int, pd.DataFrame, Any]]:
    """Yield a seed, and the same rows and answers in another order."""
    for seed in range(N_REFITS):
        rng = np.random.default_rng(seed)
        rows, order = rng.permutation(len(X)), rng.permutation(len(pairs.first))
        first, second = np.argsort(rows)[[pairs.first[order], pairs.second[order]]]
        answers = pairs.outcome if isinstance(pairs, Comparisons) else pairs.same
        yield seed, X.iloc[rows], type(pairs)(first, second, answers[order], n_items=len(X))


def of_values(path: Path, n_pairs: int, noise: float, seed: int) -> dict[str, float]:
    X, X_test, y, y_test = split(path, seed)
    X_test, y_test = X_test[:MOST_NEW_ROWS], y_test[:MOST_NEW_ROWS]
    pairs = Comparisons.simulate(y, n_pairs, noise=noise, random_state=seed)
    refits = np.array(
        [
            PairRegressor(np.sort(y), random_state=state, n_jobs=1).fit(*shuffled).predict(X_test)
            for state, *shuffled in shuffles(X, pairs)
        ]
    )
    changes = [np.sqrt(np.mean((a - b) ** 2)) for a, b in combinations(refits, 2)]
    unit, error = refits.std(axis=1).mean(), np.mean((refits - y_test) ** 2) / y_test.var()
    return {"mean": np.mean(changes) / unit, "worst": max(changes) / unit, "error": error}


def of_classes(path: Path, n_pairs: int, noise: float, seed: int) -> dict[str, float]:
    X, X_test, y, y_test = split(path, seed)
    X_test, y_test, classes = X_test[:MOST_NEW_ROWS], y_test[:MOST_NEW_ROWS], np.unique(y)
    pairs = Similarities.simulate(y, n_pairs, noise=noise, random_state=seed)
    named = np.concatenate([np.flatnonzero(y == name)[:NAMING_ROWS] for name in classes])
    refits, errors = [], []
    for state, *shuffled in shuffles(X, pairs):
        model = PairClassifier(len(classes), random_state=state, n_jobs=1).fit(*shuffled)
        refits.append(model.name_classes(X.iloc[named], y[named]).predict_proba(X_test))
        errors.append(np.mean(model.predict(X_test) != y_test))
    moved = (np.abs(a - b).sum(axis=1) / 2 for a, b in combinations(refits, 2))
    changes = [np.sqrt(np.mean(shares**2)) for shares in moved]
    return {"mean": np.mean(changes), "worst": max(changes), "error": np.mean(errors)}


def main() -> None:
    options = arguments(__doc__, repeats=1, tables=[*VALUES, *CLASS_TABLES])
    for task, run, files, tables, designs in (
        ("values", of_values, VALUES, VALUES, FOR_VALUES),
        ("classes", of_classes, CLASSES, CLASS_TABLES, FOR_CLASSES),
    ):
        if not (names := [name for name in tables if name in (options.only or tables)]):
            continue
        columns = []
        for design in designs:
            runs = [
                repeat(run, options.repeats, options.data / files[name], *design) for name in names
            ]
            figures = pd.DataFrame(
                of_table.agg({"mean": "mean", "worst": "max", "error": "mean"}) for of_table in runs
            )
            rows = [
                *figures[["mean", "worst"]].values,
                (figures["mean"].mean(), figures["worst"].max()),
            ]
            error = np.exp(np.log(figures["error"]).mean())
            columns.append([*(f"{mean:.3f}, {worst:.3f}" for mean, worst in rows), f"{error:.3f}"])
        header = [f"{n_pairs:,}{', noisy' if noise else ' pairs'}" for n_pairs, noise in designs]
        write_table(
            f"stability-{task}",
            ["Table", *header],
            zip([*names, "All", "Error"], *columns, strict=True),
        )


if __name__ == "__main__":
    main()
