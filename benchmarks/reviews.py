"""Stars for new movie reviews, from crowd workers' comparisons, in five folds by item."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV

from benchmarks.common import arguments, print_machine, print_table, repeat
from pairlearn import Comparisons, PairRegressor
from pairlearn.model_selection import PairKFold


def run(folder: Path, seed: int) -> dict[str, float]:
    X = pd.read_csv(folder / "items.csv", dtype={"id": str}).set_index("id")
    pairs = Comparisons.from_frame(pd.read_csv(folder / "pairs.csv", dtype=str), X.index)
    target = pd.read_csv(folder / "target.csv")["stars"]
    truth = pd.read_csv(folder / "truth.csv", dtype={"id": str}).set_index("id")
    stars = truth.loc[X.index, "stars"].to_numpy()
    ours, ridge, mean = (np.empty(len(X)) for _ in range(3))
    for train, test in PairKFold(random_state=seed).split(X, pairs):
        model = PairRegressor(target, random_state=seed, n_jobs=1).fit(X.iloc[train], pairs[train])
        ours[test] = model.predict(X.iloc[test])
        rival = RidgeCV(np.logspace(-3, 3, 25)).fit(X.iloc[train], stars[train])
        ridge[test], mean[test] = rival.predict(X.iloc[test]), stars[train].mean()
    predictions = {
        "pairlearn, from the answers and the shuffled stars": ours,
        "Ridge regression, from the true stars": ridge,
        "The mean": mean,
    }
    return {name: np.mean((values - stars) ** 2) for name, values in predictions.items()}


def main() -> None:
    given = arguments(__doc__, repeats=6)
    print_machine()
    runs = repeat(run, given.repeats, given.data / "people" / "movie_reviews")
    print_table(
        ["Model", "MSE", "Range over the repeats"],
        (
            [str(name), f"{mse.mean():.3f}", f"{mse.min():.3f} to {mse.max():.3f}"]
            for name, mse in runs.items()
        ),
    )


if __name__ == "__main__":
    main()
