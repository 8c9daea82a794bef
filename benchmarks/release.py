"""The default fit beside an earlier release's, and beside CatBoost. It needs a git clone."""

import argparse
import multiprocessing
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import cost
from benchmarks.common import VALUES, figure, print_machine, print_table, split
from benchmarks.measure import Cost, Meter, apart
from benchmarks.speed import catboost, ordered
from pairlearn import Comparisons, PairRegressor

N_NEW = 20_000


@contextmanager
def released(commit: str) -> Iterator[None]:
    """Make new processes import that commit's pairlearn."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", commit, "src"])
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        sys.path.insert(0, f"{folder}/src")
        try:
            yield
        finally:
            sys.path.remove(f"{folder}/src")


def generated(n_items: int, model: str | None) -> tuple[Cost, float]:
    """There are five pairs an item. Return the cost and the MSE. With no model, fit CatBoost."""
    import lightgbm  # noqa: F401 (loading it is no part of a fit)

    rng = np.random.default_rng(0)
    X = rng.standard_normal((N_NEW + n_items, 20))
    y = X @ rng.standard_normal(20) / 20**0.5 + np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2]
    y += 0.3 * rng.standard_normal(len(y))
    pairs = Comparisons.simulate(y[N_NEW:], 5 * n_items, random_state=0)
    if model:
        with Meter() as meter:
            fitted = PairRegressor(y[N_NEW:], model=model, random_state=0).fit(X[N_NEW:], pairs)
    else:
        fitted, meter = catboost(X[N_NEW:], pairs)
    predicted = fitted.predict(X[:N_NEW])
    return meter.cost(ordered(predicted, y[:N_NEW])), float(np.mean((predicted - y[:N_NEW]) ** 2))


def sparse_text(n_items: int) -> tuple[Cost, float]:
    return cost.measure("Regressor, sparse", "auto", n_items), np.nan


def speed_rows(commit: str) -> Iterator[list[str]]:
    def row(work: str, peer: str, own: tuple[Cost, float], other: tuple[Cost, float]) -> list[str]:
        costs, errors = zip(own, other, strict=True)
        return [
            work,
            peer,
            ", ".join(f"{each.seconds:.1f} s" for each in costs),
            f"{costs[0].seconds / costs[1].seconds:.2f}",
            ", ".join(f"{each.accuracy:.4f}" for each in costs),
            ", ".join(figure(each) for each in errors if not np.isnan(each)),
        ]

    works: dict[str, Any] = {f"{n:,} items": (generated, n, "auto") for n in (3_000, 40_000)}
    for work, call in (works | {"Sparse text, 5,000 items": (sparse_text, 5_000)}).items():
        with released(commit):
            before = apart(*call)
        yield row(work, commit, apart(*call), before)
    for n in (3_000, 40_000):
        peer = apart(generated, n, None)[0], np.nan
        yield row(f"Trees, {n:,} items", "CatBoost", apart(generated, n, "trees"), peer)


def error(path: Path, seed: int) -> float:
    X, X_test, y, y_test = split(path, seed)
    pairs = Comparisons.simulate(y, 5_000, random_state=seed)
    with warnings.catch_warnings(action="ignore"):
        model = PairRegressor(np.sort(y), random_state=seed, n_jobs=1).fit(X, pairs)
        return float(np.mean((model.predict(X_test) - y_test) ** 2))


def errors(data: Path, repeats: int) -> Any:
    """Return each table's mean MSE."""
    cases = [(data / path, seed) for path in VALUES.values() for seed in range(repeats)]
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        return np.reshape(list(pool.map(error, *zip(*cases, strict=True))), (-1, repeats)).mean(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets; see docs/benchmarks.md")
    parser.add_argument("--commit", default="ed34fe9", help="the release to set against")
    parser.add_argument("--repeats", type=int, default=3, help="splits of each table; 0 for none")
    given = parser.parse_args()
    print_machine()
    print_table(["Work", "Peer", "Time", "Ratio", "Accuracy", "MSE"], speed_rows(given.commit))
    if given.repeats:
        with released(given.commit):
            before = errors(given.data, given.repeats)
        ratios = errors(given.data, given.repeats) / before
        print_table(list(VALUES), [[f"{each:.3f}" for each in ratios]])
        print(f"Their geometric mean: {np.exp(np.log(ratios).mean()):.3f}")


if __name__ == "__main__":
    main()
