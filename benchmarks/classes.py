"""Many classes, rare classes and mistaken answers, beside k-means and models that get labels."""

import warnings
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.cluster import KMeans
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.common import CLASSES, arguments
from benchmarks.results import write_table
from pairlearn import PairClassifier, PairlearnWarning, Similarities, suggest
from pairlearn.metrics import clustering_error

N_ROWS, N_PAIRS, ROUNDS = 6_000, 20_000, (1_000, 1_000, 1_000, 2_000)
SIMULATED = [(20, 0.1), (20, 0.2), (50, 0.0), (50, 0.1)]
REAL = [
    (name, noise) for name in ("pendigits", "satimage", "mnist", "strokes") for noise in (0.1, 0.2)
]
Rows = tuple[Any, Any, Any, Any]


def rows(data: Path, table: str | float, seed: int) -> Rows:
    """Return X, X_test, y and y_test. A number counts simulated classes, or is a share."""
    rng = np.random.default_rng(seed)
    if isinstance(table, int):
        centres, y = 0.85 * rng.standard_normal((table, 20)), rng.integers(table, size=2 * N_ROWS)
        X = centres[y] + rng.standard_normal((len(y), 20))
    elif isinstance(table, float):
        y = rng.random(2 * N_ROWS) < table
        X = rng.standard_normal((len(y), 10)) + 3 / 10**0.5 * y[:, None]
    elif table == "mnist":
        with np.load(data / "classification" / "mnist.npz") as file:
            X, y = file["X_train"].reshape(-1, 784), file["y_train"]
    else:
        frame = pd.read_csv(data / CLASSES["pendigits" if table == "strokes" else table])
        X, y = frame.iloc[:, :-1].to_numpy(float), frame.iloc[:, -1].to_numpy()
        X, y = strokes(X, y, rng) if table == "strokes" else (X, y)
    order, n = rng.permutation(len(y)), min(N_ROWS, int(0.8 * len(y)))
    train, test = order[:n], order[n : n + N_ROWS]
    return X[train].astype(float), X[test].astype(float), y[train], y[test]


def strokes(X: Any, digits: Any, rng: np.random.Generator) -> tuple[Any, Any]:
    """Make 26 classes of the pen's paths: ten digits, ten transposed, and six mirrored."""
    form, paths = rng.integers(np.where(digits < 6, 3, 2)), X.reshape(-1, 8, 2).copy()
    paths[form == 1] = paths[form == 1, :, ::-1]
    paths[form == 2, :, 0] = 100 - paths[form == 2, :, 0]
    return paths.reshape(-1, 16), digits + 10 * form


def measured(split: Rows, pairs: Similarities, n_classes: int | str, seed: int) -> dict[str, Any]:
    warnings.simplefilter("ignore", PairlearnWarning)
    X, X_test, _, y_test = split
    start = process_time()
    model = PairClassifier(n_classes, random_state=seed, n_jobs=1).fit(X, pairs)
    seconds, summary = process_time() - start, model.summary_
    error = clustering_error(y_test, model.predict(X_test))
    lower, upper = (summary.get(f"estimated_error_{end}", np.nan) for end in ("lower", "upper"))
    return {
        "error": error,
        "stated": summary["estimated_error"],
        "held": lower <= error <= upper,
        "share": model.class_shares_.min(),
        "classes": len(model.classes_),
        "seconds": seconds,
    }


def on_random(data: Path, table: str | float, noise: float, seed: int) -> dict[str, Any]:
    X, X_test, y, y_test = split = rows(data, table, seed)
    n_classes, n_pairs = len(set(y)), 4_000 if isinstance(table, float) else N_PAIRS
    rival = (
        HistGradientBoostingClassifier() if isinstance(table, str) else LinearDiscriminantAnalysis()
    )
    k_means = KMeans(n_classes, n_init=10, random_state=seed)
    k_means = k_means if table == "mnist" else make_pipeline(StandardScaler(), k_means)
    pairs = Similarities.simulate(y, n_pairs, noise=noise, random_state=seed)
    return measured(split, pairs, n_classes, seed) | {
        "labels": 1 - rival.fit(X, y).score(X_test, y_test),
        "k-means": clustering_error(y_test, k_means.fit(X).predict(X_test)),
    }


def counted(data: Path, table: str | float, noise: float, seed: int) -> dict[str, Any]:
    split = rows(data, table, seed)
    pairs = Similarities.simulate(split[2], N_PAIRS, noise=noise, random_state=seed)
    return measured(split, pairs, "auto", seed)


def in_rounds(data: Path, table: str | float, noise: float, seed: int) -> dict[str, Any]:
    warnings.simplefilter("ignore", PairlearnWarning)
    X, _, y, _ = split = rows(data, table, seed)
    rng, asked = np.random.default_rng(seed), list[Any]()
    for n_pairs in ROUNDS:
        model = PairClassifier(len(set(y)), random_state=seed, n_jobs=1)
        fitted = model.fit(X, Similarities.concatenate(asked)) if asked else None
        questions = suggest(
            X, n_pairs, model=fitted, asked=asked, question="same", random_state=seed
        )
        alike = y[questions.first] == y[questions.second]
        asked.append(questions.answered(alike ^ (rng.random(n_pairs) < noise)))
    return measured(split, Similarities.concatenate(asked), len(set(y)), seed) | {
        "alike": alike.mean()
    }


def main() -> None:
    options = arguments(__doc__, repeats=3, tables=("many", "rare", "auto", "rounds"))

    def runs(name: str, run: Any, cases: list[Any], times: int = 1) -> list[tuple[list[str], Any]]:
        if options.only and name not in options.only:
            return []
        n = times * options.repeats
        jobs = (delayed(run)(options.data, *case, seed) for case in cases for seed in range(n))
        figures = pd.DataFrame(Parallel(-1)(jobs))
        return [
            ([str(table), f"{noise:.0%}"], figures[k * n : k * n + n])
            for k, (table, noise) in enumerate(cases)
        ]

    def show(name: str, columns: dict[str, Any], *how: Any) -> None:
        if figures := runs(name, *how):
            cells = ([*case, *(cell(runs) for cell in columns.values())] for case, runs in figures)
            write_table(
                f"classes-{name}",
                ["True share" if name == "rare" else "Classes", "Wrong", *columns],
                cells,
            )

    def mean(name: str) -> Any:
        return lambda figures: f"{figures[name].mean():.1%}"

    error = {"pairlearn": mean("error"), "Worst": lambda figures: f"{figures['error'].max():.1%}"}
    stated = {
        "Own estimate": mean("stated"),
        "Bounds held": lambda figures: f"{figures['held'].sum()} of {len(figures)}",
    }
    seconds = {"Seconds": lambda figures: f"{figures['seconds'].mean():.0f}"}
    rivals = {"k-means": mean("k-means"), "Labels": mean("labels")}
    show("many", rivals | error | stated | seconds, on_random, [*SIMULATED, *REAL])
    shares = {
        "Found": mean("share"),
        "Range": lambda figures: f"{figures['share'].min():.1%} to {figures['share'].max():.1%}",
    }
    show("rare", shares | error | stated, on_random, [(0.02, 0.1), (0.05, 0.1), (0.1, 0.1)], 3)
    counts = {"Found": lambda figures: ", ".join(map(str, figures["classes"]))}
    show("auto", counts | error | seconds, counted, [(20, 0.2), (50, 0.1), ("pendigits", 0.1)])
    show("rounds", error | {"Alike": mean("alike")}, in_rounds, [(50, 0.1), ("strokes", 0.1)])


if __name__ == "__main__":
    main()
