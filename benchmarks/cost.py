"""Time and memory of a whole fit, small or large. It generates its data, and needs Linux."""

from collections.abc import Iterator
from time import process_time
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.datasets import make_classification, make_friedman1
from sklearn.feature_extraction.text import TfidfTransformer

from benchmarks.measure import Cost, Meter, apart
from benchmarks.results import write_table
from pairlearn import Comparisons, PairClassifier, PairRegressor, Similarities
from pairlearn.metrics import clustering_error

N_NEW, N_WORDS = 20_000, 100_000
FITS = [
    ("Regressor", "linear", 100_000),
    ("Regressor", "auto", 20_000),
    ("Classifier", "auto", 20_000),
    ("Regressor, sparse", "auto", 5_000),
]


def texts(n_rows: int) -> tuple[Any, Any]:
    """Return TF-IDF of 100 words a row, from Zipf's law, and a value that is linear in it."""
    rng = np.random.default_rng(0)
    words = (N_WORDS ** rng.random(100 * n_rows)).astype(int)
    entries = np.ones(len(words)), (np.arange(n_rows).repeat(100), words)
    X = TfidfTransformer().fit_transform(sparse.coo_array(entries, (n_rows, N_WORDS)))
    signal = X @ (rng.standard_normal(N_WORDS) * (np.arange(N_WORDS) < 1_000))
    return X, signal + 0.5 * signal.std() * rng.standard_normal(n_rows)


def measure(task: str, kind: str, n_items: int) -> Cost:
    """There are five pairs for each item. The accuracy is on pairs of new items."""
    n_rows = N_NEW + n_items
    X, y = (
        texts(n_rows) if "sparse" in task else make_friedman1(n_rows, 20, noise=1, random_state=0)
    )
    model: Any = PairClassifier() if task == "Classifier" else PairRegressor(y[N_NEW:])
    simulate, y = (
        (Similarities.simulate, y > 15) if task == "Classifier" else (Comparisons.simulate, y)
    )
    pairs = simulate(y[N_NEW:], 5 * n_items, random_state=0)
    with Meter() as meter:
        model.set_params(model=kind, random_state=0).fit(X[N_NEW:], pairs)
    return meter.cost(model.score(X[:N_NEW], simulate(y[:N_NEW], 500_000, random_state=1)))


def rows() -> Iterator[list[str]]:
    for task, kind, n_items in FITS:
        small, large = (apart(measure, task, kind, n) for n in (n_items, 10 * n_items))
        yield [
            task + ", linear" * (kind == "linear"),
            f"{n_items:,}",
            f"{large.seconds / small.seconds:.1f} ({small.seconds:.1f} s to {large.seconds:.1f} s)",
            f"{large.megabytes / small.megabytes:.1f} "
            f"({small.megabytes:,.0f} MB to {large.megabytes:,.0f} MB)",
            f"{small.accuracy:.1%} to {large.accuracy:.1%}",
        ]


def small_classifier(n_classes: int, width: int, repeats: int = 10) -> list[str]:
    """Return the mean processor time and error of default fits on 400 rows and 2,000 pairs."""
    import lightgbm  # noqa: F401 (loading it is no part of a fit)

    runs = []
    for seed in range(repeats):
        X, y = make_classification(
            5_400, width, n_informative=6, n_classes=n_classes, class_sep=1.5, random_state=seed
        )
        pairs, start = Similarities.simulate(y[:400], 2_000, random_state=seed), process_time()
        model = PairClassifier(n_classes, random_state=seed).fit(X[:400], pairs)
        runs.append((process_time() - start, clustering_error(y[400:], model.predict(X[400:]))))
    seconds, error = np.mean(runs, axis=0)
    return [str(n_classes), str(width), f"{seconds:.2f} s", f"{error:.1%}"]


def main() -> None:
    small = (apart(small_classifier, *shape) for shape in ((2, 10), (2, 50), (3, 10)))
    write_table("cost-small", ["Classes", "Columns", "Processor time", "Error"], small)
    write_table(
        "cost-large",
        ["Fit", "Items, before", "Time", "Added memory", "New answers predicted"],
        rows(),
    )


if __name__ == "__main__":
    main()
