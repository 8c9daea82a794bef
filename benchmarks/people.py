"""The defaults on answers that people gave, in five folds by item."""

from pathlib import Path
from typing import Any

import choix
import numpy as np
import pandas as pd
from scipy.stats import pearsonr, spearmanr
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.preprocessing import StandardScaler

from benchmarks.common import SPREAD, arguments, repeat, spread
from benchmarks.results import write_table
from pairlearn import Comparisons, PairClassifier, PairRegressor, Similarities
from pairlearn.metrics import clustering_error
from pairlearn.model_selection import PairKFold


def read(folder: Path, kind: Any) -> tuple[pd.DataFrame, Any, Any]:
    """Return the items, the pairs and, where there is one, the truth. No fit sees the truth."""
    X = by_id(folder / "items.csv")
    pairs = kind.from_frame(pd.read_csv(folder / "pairs.csv", dtype=str), X.index)
    truth = folder / "truth.csv"
    return X, pairs, by_id(truth).loc[X.index].iloc[:, 0].to_numpy() if truth.exists() else None


def by_id(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype={"id": str}).set_index("id")


def reviews(people: Path, seed: int) -> dict[str, float]:
    folder = people / "movie_reviews"
    X, pairs, stars = read(folder, Comparisons)
    model = PairRegressor(pd.read_csv(folder / "target.csv"), random_state=seed, n_jobs=1)
    names = ("pairlearn, embeddings", "Ridge, true stars", "The mean")
    predicted = np.empty((len(names), len(X)))
    for train, test in PairKFold(random_state=seed).split(X, pairs):
        predicted[0, test] = model.fit(X.iloc[train], pairs[train]).predict(X.iloc[test])
        rival = RidgeCV(np.logspace(-3, 3, 25)).fit(X.iloc[train], stars[train])
        predicted[1, test], predicted[2, test] = rival.predict(X.iloc[test]), stars[train].mean()
    return dict(zip(names, np.mean((predicted - stars) ** 2, axis=1), strict=True))


def reviews_themselves(people: Path, seed: int) -> dict[str, float]:
    folder = people / "movie_reviews"
    X, pairs, stars = read(folder, Comparisons)
    model = PairRegressor(pd.read_csv(folder / "target.csv"), random_state=seed, n_jobs=1)
    ends = np.column_stack([pairs.first, pairs.second])
    wins = np.where(pairs.outcome[:, None] == 1, ends, ends[:, ::-1])
    estimates = {
        "pairlearn, embeddings": model.fit(X, pairs).item_estimates_["estimate"],
        "pairlearn, no features": model.fit(None, pairs).item_estimates_["estimate"],
        "choix": choix.ilsr_pairwise(len(X), wins.tolist(), alpha=0.01),
    }
    return {
        f"{name}; {title}": correlation(values, stars).statistic
        for title, correlation in (("Pearson", pearsonr), ("Spearman", spearmanr))
        for name, values in estimates.items()
    }


def photos(folder: Path, seed: int) -> dict[str, float]:
    """Each fold's classes get their best naming."""
    X, pairs, truth = read(folder, Similarities)
    n_classes, errors = len(set(truth)), []
    for train, test in PairKFold(random_state=seed).split(X, pairs):
        models = (
            PairClassifier(n_classes, random_state=seed, n_jobs=1).fit(X.iloc[train], pairs[train]),
            KMeans(n_classes, n_init=10, random_state=seed).fit(X.iloc[train]),
        )
        errors.append([clustering_error(truth[test], m.predict(X.iloc[test])) for m in models])
    return dict(zip(("pairlearn", "k-means"), 1 - np.mean(errors, axis=0), strict=True))


def molecules(folder: Path, seed: int) -> dict[str, float]:
    X, pairs, _ = read(folder, Comparisons)
    Z, scores = StandardScaler().fit_transform(X), []
    for train, test in PairKFold(random_state=seed).split(X, pairs):
        seen, new = pairs[train], pairs[test]
        model = PairRegressor(random_state=seed, n_jobs=1).fit(X.iloc[train], seen)
        rival = LogisticRegression(fit_intercept=False, max_iter=1_000)
        rival.fit(Z[train][seen.first] - Z[train][seen.second], seen.outcome)
        differences = Z[test][new.first] - Z[test][new.second]
        scores.append([model.score(X.iloc[test], new), rival.score(differences, new.outcome)])
    return dict(zip(("pairlearn", "Logistic regression"), np.mean(scores, axis=0), strict=True))


def main() -> None:
    works = {
        "reviews": ("MSE on the stars", reviews, ""),
        "compared": ("Correlation with the stars", reviews_themselves, ""),
        "dogs": ("Accuracy on dogs", photos, "dogs"),
        "birds": ("Accuracy on birds", photos, "birds"),
        "molecules": ("Answers predicted", molecules, "molecules"),
    }
    options = arguments(__doc__, repeats=20, tables=works)
    for work in options.only or works:
        title, run, folder = works[work]
        runs = repeat(run, options.repeats, options.data / "people" / folder)
        rows = ([str(name), *spread(figures)] for name, figures in runs.items())
        write_table(f"people-{work}", [title, *SPREAD], rows, f"There are {len(runs)} repeats.")


if __name__ == "__main__":
    main()
