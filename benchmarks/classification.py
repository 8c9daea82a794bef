"""PairClassifier on simulated pairs, beside boosting that gets labels."""

from pathlib import Path

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.common import arguments, repeat, split
from benchmarks.results import write_table
from pairlearn import PairClassifier, Similarities

# For each table: the number of pairs, and of the rival's labels (None for all).
TABLES = {
    "adult": (2_000, 2_000),
    "banana": (2_000, 2_000),
    "magic": (2_000, 2_000),
    "spambase": (2_000, 2_000),
    "pendigits": (10_000, None),
    "satimage": (10_000, None),
}
NAMING_ROWS = 5


def run(path: Path, n_pairs: int, n_labels: int | None, seed: int) -> dict[str, float]:
    X, X_test, y, y_test = split(path, seed)
    rival = HistGradientBoostingClassifier(random_state=seed).fit(X[:n_labels], y[:n_labels])
    classes = np.unique(y)
    pairs = Similarities.simulate(y, n_pairs, random_state=seed)
    model = PairClassifier(len(classes), random_state=seed, n_jobs=1).fit(X, pairs)
    named = np.concatenate([np.flatnonzero(y == name)[:NAMING_ROWS] for name in classes])
    model.name_classes(X.iloc[named], y[named])
    return {
        "classes": len(classes),
        "rival": np.mean(rival.predict(X_test) != y_test),
        "pairs": np.mean(model.predict(X_test) != y_test),
        "estimate": model.summary_["estimated_error"],
    }


def row(data: Path, name: str, repeats: int) -> list[str]:
    n_pairs, n_labels = TABLES[name]
    runs = repeat(run, repeats, data / "classification" / f"{name}.csv", n_pairs, n_labels)
    means = runs.mean()
    errors = means["rival"], means["pairs"], runs["pairs"].max(), means["estimate"]
    sizes = f"{runs['classes'][0]}", f"{n_pairs:,}", f"{n_labels:,}" if n_labels else "all"
    return [name, *sizes, *(f"{error:.1%}" for error in errors)]


def main() -> None:
    options = arguments(__doc__, repeats=10)
    header = "Table|Classes|Pairs|Labels|Boosting, labels|pairlearn|Worst split|Own estimate"
    write_table(
        "classification",
        header.split("|"),
        (row(options.data, name, options.repeats) for name in TABLES),
    )


if __name__ == "__main__":
    main()
