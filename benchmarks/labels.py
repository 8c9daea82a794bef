"""Real judges against the measured truth, with no label and with a few."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.preprocessing import StandardScaler

from benchmarks.common import arguments, repeat
from benchmarks.people import read
from benchmarks.results import write_table
from pairlearn import Comparisons, PairClassifier, PairRegressor, Similarities
from pairlearn.metrics import clustering_error
from pairlearn.model_selection import PairKFold

N_LABELS = (0, 50, 200)


def drawn(truth: Any, n_labels: int, seed: int) -> tuple[dict[int, Any], Any]:
    """Return random labels by row, and the other rows."""
    rows = np.random.default_rng(seed).permutation(len(truth))
    return dict(zip(rows[:n_labels].tolist(), truth[rows[:n_labels]], strict=True)), rows[n_labels:]


def scored(truth: Any, values: Any, lower: Any, upper: Any, stated: float) -> dict[str, float]:
    mse, covered = np.mean((values - truth) ** 2), np.mean((lower <= truth) & (truth <= upper))
    return {"r2": 1 - mse / truth.var(), "covered": covered, "stated": stated, "true": mse**0.5}


def ridge(X: pd.DataFrame, labels: dict[int, float], new: pd.DataFrame, truth: Any) -> float:
    """Return the R² of the labels alone. With no features, that of their mean."""
    predicted = np.mean(list(labels.values()))
    if len(numbers := X.select_dtypes("number").columns):
        scale = StandardScaler().fit(X[numbers]).transform
        rival = RidgeCV(np.logspace(-1, 5, 25))
        rival.fit(scale(X[numbers].iloc[list(labels)]), list(labels.values()))
        predicted = rival.predict(scale(new[numbers]))
    return float(1 - np.mean((predicted - truth) ** 2) / truth.var())


def compared(folder: Path, n_labels: int, seed: int) -> dict[str, float]:
    X, pairs, truth = read(folder, Comparisons)
    labels, rest = drawn(truth, n_labels, seed)
    model = PairRegressor(pd.read_csv(folder / "target.csv"), random_state=seed, n_jobs=1)
    summary = model.fit(X, pairs, labels or None).summary_
    columns = (model.item_estimates_[name][rest] for name in ("estimate", "lower", "upper"))
    return scored(truth[rest], *columns, summary["item_rmse"]) | {
        "alone": ridge(X, labels, X.iloc[rest], truth[rest]) if labels else np.nan,
        "validity": summary["judge_validity"] or np.nan,
    }


def new_rows(folder: Path, n_labels: int, seed: int) -> dict[str, float]:
    """Every five repeats hold each item out once."""
    X, pairs, truth = read(folder, Comparisons)
    train, test = list(PairKFold(random_state=seed // 5).split(X, pairs))[seed % 5]
    labels, _ = drawn(truth[train], n_labels, seed)
    model = PairRegressor(pd.read_csv(folder / "target.csv"), random_state=seed, n_jobs=1)
    summary, new = model.fit(X.iloc[train], pairs[train], labels or None).summary_, X.iloc[test]
    found = model.predict(new), *model.predict_interval(new).T, summary["estimated_rmse"]
    return scored(truth[test], *found) | {
        "alone": ridge(X.iloc[train], labels, new, truth[test]) if labels else np.nan,
        "validity": summary["judge_validity"] or np.nan,
    }


def classes(folder: Path, n_labels: int, seed: int) -> dict[str, float]:
    """With no label, the classes get their best naming."""
    X, pairs, truth = read(folder, Similarities)
    train, test = list(PairKFold(random_state=seed // 5).split(X, pairs))[seed % 5]
    labels, _ = drawn(truth[train], n_labels, seed)
    model = PairClassifier(len(set(truth)), random_state=seed, n_jobs=1)
    predicted = model.fit(X.iloc[train], pairs[train], labels or None).predict(X.iloc[test])
    found = {"stated": model.summary_["estimated_error"]}
    if not labels:
        return found | {"true": clustering_error(truth[test], predicted), "alone": np.nan}
    rival = LogisticRegression(max_iter=1_000).fit(
        X.iloc[train[list(labels)]], list(labels.values())
    )
    wrong = (np.mean(each != truth[test]) for each in (predicted, rival.predict(X.iloc[test])))
    return found | dict(zip(("true", "alone"), wrong, strict=True))


def cell(value: float, style: str) -> str:
    return "" if np.isnan(value) else format(value, style).replace("-", "\N{MINUS SIGN}")


def main() -> None:
    given = arguments(__doc__, repeats=10)

    def means(run: Any, names: str) -> Any:
        for name in names.split():
            for n in N_LABELS:
                yield (
                    [name, str(n)],
                    repeat(run, given.repeats, given.data / "people" / name, n).mean(),
                )

    header = ["Data", "Labels", "Validity", "R²", "Labels alone", "Covered", "Stated", "True RMSE"]
    styles = {"validity": ".2f", "r2": ".3f", "alone": ".3f", "covered": ".1%"}
    styles |= {"stated": ".3f", "true": ".3f"}
    for table, run, names in (
        ("labels-items", compared, "villages reading_level movie_reviews"),
        ("labels-new", new_rows, "villages movie_reviews"),
    ):
        write_table(
            table,
            header,
            (
                [*row, *(cell(found[k], v) for k, v in styles.items())]
                for row, found in means(run, names)
            ),
        )
    write_table(
        "labels-classes",
        ["Data", "Labels", "Error", "Stated", "Labels alone"],
        (
            [*row, *(cell(found[k], ".1%") for k in ("true", "stated", "alone"))]
            for row, found in means(classes, "dogs birds")
        ),
    )


if __name__ == "__main__":
    main()
