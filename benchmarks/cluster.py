"""Fits and predictions on a local Dask cluster, with one worker and with one for each core."""

import os
import time
from collections.abc import Callable, Iterator
from typing import Any

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

from benchmarks.results import write_table
from pairlearn import Comparisons, PairRegressor, RiskApproximationRegressor

N_PAIRED, WIDTH = 250_000, 20


def population(n_rows: int) -> Any:
    """The workers draw the rows, so that no disk sets the pace."""
    return da.random.default_rng(0).random((n_rows, WIDTH), chunks=(N_PAIRED, WIDTH))


def answers(X: Any, n_pairs: int) -> Comparisons:
    paired = X[:N_PAIRED].compute()
    y = paired @ np.linspace(1, 0, WIDTH) + np.random.default_rng(0).normal(0, 0.3, N_PAIRED)
    pairs = Comparisons.simulate(y, n_pairs, random_state=0)
    return Comparisons(pairs.first, pairs.second, pairs.outcome, n_items=len(X))


def works() -> Iterator[tuple[str, Callable[[], object]]]:
    model = PairRegressor(model="linear", random_state=0)
    for n_rows in (10_000_000, 100_000_000):
        pairs = answers(X := population(n_rows), 10_000)
        yield f"Linear fit, {n_rows:,} rows", lambda X=X, pairs=pairs: model.fit(X, pairs)
    yield f"RA, {n_rows:,} rows", lambda: RiskApproximationRegressor().fit(X, pairs)
    yield f"`predict`, {n_rows:,} rows", lambda: model.predict(X).mean().compute()


def seconds(n_workers: int) -> dict[str, float]:
    times = {}
    local = {"host": "127.0.0.1", "dashboard_address": None}
    local |= {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(n_workers=n_workers, threads_per_worker=1, **local) as cluster,
        Client(cluster),
    ):
        RiskApproximationRegressor().fit(X := population(10**6), answers(X, 100))  # Loads the code.
        for name, work in works():
            start = time.perf_counter()
            work()
            times[name] = time.perf_counter() - start
    return times


def main() -> None:
    one, many = seconds(1), seconds(n_cores := os.cpu_count() or 1)
    write_table(
        "cluster",
        ["Work", "1 worker", f"{n_cores} workers", "Speed-up"],
        ([k, f"{one[k]:.1f} s", f"{many[k]:.1f} s", f"{one[k] / many[k]:.2f}"] for k in one),
    )


if __name__ == "__main__":
    main()
