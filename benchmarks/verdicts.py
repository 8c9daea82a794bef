"""How often a fit's verdicts are right, on simulated answers: chance, judges and their noise."""

import warnings
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import VALUES, arguments, repeat
from benchmarks.results import write_table
from pairlearn import Comparisons, PairClassifier, PairlearnWarning, PairRegressor, Similarities

TASKS = ("values", "classes")


def drawn(n_items: int, n_pairs: int, rng: np.random.Generator) -> np.ndarray:
    first = rng.integers(n_items, size=n_pairs)
    return np.stack([first, (first + rng.integers(1, n_items, n_pairs)) % n_items])


def baseline(n_items: int, times: int = 1) -> np.ndarray:
    return np.repeat([np.arange(1, n_items), np.zeros(n_items - 1, int)], times, axis=1)


DESIGNS = {
    "22 items, 280 answers": lambda rng: drawn(22, 280, rng),
    "12 groups of 10, 300 answers": lambda rng: drawn(10, 300, rng) + np.arange(300) % 12 * 10,
    "One baseline, 100 items": lambda rng: baseline(101),
    "One baseline, 25 items 10 times": lambda rng: baseline(26, 10),
    "300 items, each once": lambda rng: np.arange(300).reshape(2, -1),
    "All pairs of 60 items": lambda rng: np.stack(np.triu_indices(60, 1)),
}
CASES = {
    "Signal": ("signal", True),
    "Coins": ("coins", True),
    "Unrelated features": ("unrelated", True),
    "No features: signal": ("signal", False),
    "No features: coins": ("coins", False),
}
CROWDS = [(20, 300, 3, 1), (30, 600, 20, 4), (40, 600, 40, 12), (30, 400, 25, 1)]
"""Items, answers, judges, and how many of those are bad."""


def items(n: int, rng: np.random.Generator, related: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """Return three features, and values of which they explain 80% or nothing."""
    X, rest = rng.standard_normal((n, 3)), rng.standard_normal(n)
    return X, X.sum(axis=1) * (0.8 / 3) ** 0.5 + 0.2**0.5 * rest if related else rest


def answered(task: str, y: np.ndarray, ends: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    first, second = y[ends]
    if task == "values":
        return first - second + 0.4 * rng.standard_normal(len(first)) > 0
    return ((first > 0) == (second > 0)) ^ (rng.random(len(first)) < 0.05)


def fit(task: str, X: Any, ends: Any, said: Any, judge: Any = None, **options: Any) -> Any:
    kind = Comparisons if task == "values" else Similarities
    pairs = kind(*ends, said, n_items=ends.max() + 1 if X is None else len(X), judge=judge)
    with warnings.catch_warnings(action="ignore", category=PairlearnWarning):
        estimator = PairRegressor if task == "values" else PairClassifier
        return estimator(n_jobs=1, **options).fit(X, pairs)


def passes(task: str, design: str, seed: int) -> dict[str, float]:
    results = {}
    for case, (kind, has_features) in CASES.items():
        rng = np.random.default_rng([seed, len(case), len(design), len(task)])
        ends = DESIGNS[design](rng)
        X, y = items(ends.max() + 1, rng, kind == "signal")
        said = rng.random(ends.shape[1]) < 0.5 if kind == "coins" else answered(task, y, ends, rng)
        model = fit(task, X if has_features else None, ends, said, random_state=seed)
        results[case] = model.summary_["better_than_chance"]
    return results


def called_reversed(task: str, crowd: tuple[int, ...], seed: int) -> dict[str, float]:
    (n_items, n_answers, n_judges, n_bad), rng = crowd, np.random.default_rng(seed)
    ends, judge = drawn(n_items, n_answers, rng), np.arange(n_answers) % n_judges
    said, results = answered(task, items(n_items, rng)[1], ends, rng), {}
    for fault, wrong in {"coins": rng.random(n_answers) < 0.5, "reversed": ~said}.items():
        answers = np.where(judge < n_bad, wrong, said)
        table = fit(task, None, ends, answers, judge, random_state=seed).judges_
        results[fault] = np.mean(table["verdict"][table["judge"].astype(int) < n_bad] == "reversed")
    return results


def judge_noise(path: Path, times: int, noise: float, seed: int) -> dict[str, float]:
    """Each row is in so many pairs. Five stock rows then stand in for a share of the others."""
    table, rng = pd.read_csv(path).sample(1_000, random_state=seed), np.random.default_rng(seed)
    X, y = table.iloc[:, :-1].to_numpy(), table.iloc[:, -1].to_numpy()
    ends = np.hstack([rng.permutation(len(y)).reshape(2, -1) for _ in range(times)])
    said = np.subtract(*y[ends]) + noise * y.std() * rng.standard_normal(ends.shape[1]) > 0
    results = {}
    for share in (0, 0.05, 0.2):
        stock = np.where(rng.random(len(y)) < share, rng.integers(5, size=len(y)), range(len(y)))
        kept = np.not_equal(*stock[ends])
        model = fit(
            "values", X, stock[ends][:, kept], said[kept], model="linear", random_state=seed
        )
        results[f"{share:.0%}"] = model.summary_["judge_noise"]
    return results


def main() -> None:
    options = arguments(__doc__, repeats=16)
    tables = {key: repeat(passes, options.repeats, *key) for key in product(TASKS, DESIGNS)}
    rows = [[*key, *(f"{x:.0%}" for x in table.mean())] for key, table in tables.items()]
    noise = pd.concat(tables.values())[[k for k, (kind, _) in CASES.items() if kind != "signal"]]
    note = f"Pure noise passes in {noise.sum().sum()} of {noise.size} fits."
    write_table("verdicts-chance", ["Task", "Design", *CASES], rows, note)

    rows = []
    for task, crowd in product(TASKS, CROWDS):
        shares = repeat(called_reversed, 3 * options.repeats, task, crowd).mean()
        rows.append([task, *map(str, crowd), *(f"{x:.1%}" for x in shares)])
    header = [
        "Task",
        "Items",
        "Answers",
        "Judges",
        "Bad",
        "Coins called reversed",
        "Reversed found",
    ]
    write_table("verdicts-reversed", header, rows)

    rows, path = [], options.data / VALUES["concrete"]
    for times, noise in [(1, 0.0), (4, 0.0), (4, 0.7), (12, 0.7)]:
        means = repeat(judge_noise, options.repeats // 2, path, times, noise).mean()
        rows.append([str(times), str(noise), *(f"{x:.2f}" for x in means)])
    write_table(
        "verdicts-noise",
        ["Pairs a row", "Noise", *(f"judge_noise, {k} stock" for k in means.index)],
        rows,
    )


if __name__ == "__main__":
    main()
