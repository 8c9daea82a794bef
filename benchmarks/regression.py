"""PairRegressor on simulated pairs, beside models that get every label."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression

from benchmarks.common import NINE, SKEWED, arguments, figure, repeat, split
from benchmarks.results import write_table
from pairlearn import Comparisons, PairRegressor

HEADER = (
    "Table|The mean|Linear, labels|Boosting, labels|5,000 pairs|Ratio|Covered|200 pairs|Covered"
)


def run(path: Path, seed: int) -> dict[str, float]:
    X, X_test, y, y_test = split(path, seed)
    predictions = {
        "mean": y.mean(),
        "linear": LinearRegression().fit(pd.get_dummies(X), y).predict(pd.get_dummies(X_test)),
        "boosting": HistGradientBoostingRegressor(random_state=seed).fit(X, y).predict(X_test),
    }
    results = {}
    for name, n_pairs in (("many", 5_000), ("few", 200)):
        pairs = Comparisons.simulate(y, n_pairs, random_state=seed)
        model = PairRegressor(np.sort(y), random_state=seed, n_jobs=1).fit(X, pairs)
        predictions[name] = model.predict(X_test)
        lower, upper = model.predict_interval(X_test).T
        results[f"{name} cover"] = np.mean((lower <= y_test) & (y_test <= upper))
    for name, predicted in predictions.items():
        results[name] = np.mean((predicted - y_test) ** 2)
        results[f"{name} r2"] = 1 - results[name] / y_test.var()
    return results


def main() -> None:
    given = arguments(__doc__, repeats=10)
    runs = {
        name: repeat(run, given.repeats, given.data / folder / f"{name}.csv")
        for folder, names in (("regression", NINE), ("skewed", SKEWED))
        for name in names.split()
    }
    means = pd.DataFrame({name: each.mean() for name, each in runs.items()}).T
    means["ratio"] = means["many"] / means[["linear", "boosting"]].min(axis=1)
    nine = means.loc[NINE.split()]
    over_nine, over_all = (np.exp(np.log(each["ratio"]).mean()) for each in (nine, means))
    worst = max((each["few"] / each["mean"]).max() for each in runs.values())
    notes = [
        f"The geometric mean of the ratio is {over_nine:.2f} over the first nine tables, and "
        f"{over_all:.2f} over all eleven.",
        *(
            f"R² on {name} is {row['many r2']:.3f}, where boosting has {row['boosting r2']:.3f}."
            for name, row in means.loc[SKEWED.split()].iterrows()
        ),
        f"With 200 pairs, the worst single split has {worst:.2f} times the MSE of the mean.",
    ]
    write_table(
        "regression",
        HEADER.split("|"),
        (
            [
                str(name),
                *(figure(row[key]) for key in ("mean", "linear", "boosting", "many")),
                f"{row['ratio']:.2f}",
                f"{row['many cover']:.1%}",
                figure(row["few"]),
                f"{row['few cover']:.1%}",
            ]
            for name, row in means.iterrows()
        ),
        *notes,
    )


if __name__ == "__main__":
    main()
