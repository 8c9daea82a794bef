"""Time and memory of a default fit as the data grow. It generates its data, and needs Unix."""

import multiprocessing
import resource
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from sklearn.datasets import make_friedman1

from benchmarks.common import print_machine, print_table
from pairlearn import Comparisons, PairClassifier, PairRegressor, Similarities

SIZES = [(5_000, 5_000), (50_000, 50_000), (200_000, 1_000_000)]


def peak_megabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def measure(task: str, n_items: int, n_pairs: int) -> tuple[float, float, float]:
    """Return the fit's seconds, what it adds to the peak memory, and its held-out accuracy."""
    X, y = make_friedman1(n_items, 20, noise=1.0, random_state=0)
    model: PairRegressor | PairClassifier
    if task == "Regressor":
        model, pairs = PairRegressor(np.sort(y)), Comparisons.simulate(y, n_pairs, random_state=0)
    else:
        model, pairs = PairClassifier(), Similarities.simulate(y > 15, n_pairs, random_state=0)
    before, start = peak_megabytes(), time.perf_counter()
    model.set_params(random_state=0).fit(X, pairs)
    seconds = time.perf_counter() - start
    return seconds, peak_megabytes() - before, model.summary_["held_out_accuracy"]


def rows(task: str) -> Iterator[list[str]]:
    results = []
    for n_items, n_pairs in SIZES:
        # A new process each time, since a process's peak never falls.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            results.append(pool.submit(measure, task, n_items, n_pairs).result())
        (seconds, memory, accuracy), smallest = results[-1], results[0]
        yield [
            task,
            f"{n_items:,}",
            f"{n_pairs:,}",
            f"{(n_items + n_pairs) / sum(SIZES[0]):.0f}",
            f"{seconds / smallest[0]:.1f} ({seconds:.1f} s)",
            f"{memory / smallest[1]:.1f} ({memory:,.0f} MB)",
            f"{accuracy:.1%}",
        ]


def main() -> None:
    print_machine()
    print_table(
        ["Fit", "Items", "Pairs", "Size", "Time", "Memory", "Held-out answers"],
        (row for task in ("Regressor", "Classifier") for row in rows(task)),
    )


if __name__ == "__main__":
    main()
