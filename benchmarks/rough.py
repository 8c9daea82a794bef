"""The defaults on simulated answers made rough: noise, bad judges, brackets and few labels."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.classification import TABLES
from benchmarks.common import NINE, arguments, repeat, split
from benchmarks.results import write_table
from pairlearn import Comparisons, PairClassifier, PairRegressor, Similarities, Target
from pairlearn.metrics import clustering_error

FAULTS = {
    "reversed": lambda outcome, rng: 1 - outcome,
    "random": lambda outcome, rng: rng.integers(2, size=len(outcome)),
    "one-sided": lambda outcome, rng: np.ones(len(outcome)),
}
WAGE_EDGES = [0, 250, 500, 750, 1_000, 1_500, np.inf]


def with_bad_judges(pairs: Comparisons, fault: str, n_judges: int, seed: int) -> tuple[Any, Any]:
    """Deal the answers out, and spoil 40% of the judges. Return all, and the good alone."""
    rng = np.random.default_rng([seed, 1])
    judge = rng.integers(n_judges, size=pairs.n_pairs)
    good = judge >= round(0.4 * n_judges)
    outcome = np.where(good, pairs.outcome, FAULTS[fault](pairs.outcome, rng))
    ends, shared = (pairs.first, pairs.second), {"n_items": len(pairs), "judge": judge}
    return Comparisons(*ends, outcome, **shared), Comparisons(*ends, outcome, weight=good, **shared)


def values(path: Path, seed: int) -> dict[str, float]:
    X, X_test, y, y_test = split(path, seed)
    model = PairRegressor(np.sort(y), random_state=seed, n_jobs=1)
    warnings.filterwarnings("ignore", ".* are turned round")

    def error(predicted: Any) -> float:
        return float(np.mean((predicted - y_test) ** 2))

    def fitted(pairs: Comparisons, labels: Any = None) -> float:
        return error(model.fit(X, pairs, labels).predict(X_test))

    clean, noisy = (Comparisons.simulate(y, 5_000, noise=n, random_state=seed) for n in (0, 0.6))
    results = {"clean": fitted(clean), "noisy": fitted(noisy)}
    lower, upper = model.predict_interval(X_test).T
    results["covered"] = np.mean((lower <= y_test) & (y_test <= upper))
    for fault in FAULTS:
        everyone, good = with_bad_judges(noisy, fault, 20, seed)
        results[fault] = fitted(everyone)
    results["good"] = fitted(good)

    few = Comparisons.simulate(y, 150, random_state=seed)
    results |= {
        "pairs": fitted(few),
        "both": fitted(few, np.where(np.arange(len(y)) < 200, y, np.nan)),
    }
    ridge = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 3, 25)))
    results["ridge"] = error(
        ridge.fit(pd.get_dummies(X)[:200], y[:200]).predict(pd.get_dummies(X_test))
    )
    boosting = HistGradientBoostingRegressor(random_state=seed).fit(X[:200], y[:200])
    return results | {"boosting": error(boosting.predict(X_test))}


def brackets(path: Path, seed: int) -> dict[str, float]:
    X, X_test, y, y_test = split(path, seed)
    pairs = Comparisons.simulate(y, 5_000, random_state=seed)
    targets = {
        "sample": np.sort(y),
        "brackets": Target.from_brackets(WAGE_EDGES, np.histogram(y, WAGE_EDGES)[0]),
    }
    models = {
        name: PairRegressor(target, random_state=seed, n_jobs=1) for name, target in targets.items()
    }
    return {
        name: np.mean((m.fit(X, pairs).predict(X_test) - y_test) ** 2) for name, m in models.items()
    }


def classes(path: Path, seed: int) -> dict[str, float]:
    X, X_test, y, y_test = split(path, seed)
    model, results = PairClassifier(len(set(y)), random_state=seed, n_jobs=1), {}
    for name, noise in (("clean", 0.0), ("flipped", 0.15)):
        model.fit(X, Similarities.simulate(y, TABLES[path.stem][0], noise=noise, random_state=seed))
        results[name] = clustering_error(y_test, model.predict(X_test))
    return results | {
        key: model.summary_[key]
        for key in ("false_same_rate", "false_different_rate", "estimated_error")
    }


def means(run: Any, folder: Path, names: Any, repeats: int) -> pd.DataFrame:
    return pd.DataFrame({n: repeat(run, repeats, folder / f"{n}.csv").mean() for n in names}).T


def main() -> None:
    options = arguments(__doc__, repeats=4)
    errors = means(values, options.data / "regression", NINE.split(), options.repeats)
    ratios = pd.DataFrame(
        {
            "Noise": errors["noisy"] / errors["clean"],
            **{fault.capitalize(): errors[fault] / errors["good"] for fault in FAULTS},
            "Labels, to pairs alone": errors["both"] / errors["pairs"],
            "Labels, to labels alone": errors["both"] / errors[["ridge", "boosting"]].min(axis=1),
        }
    )
    ratios.loc["Geometric mean"] = np.exp(np.log(ratios).mean())
    cells = ratios.map("{:.2f}".format)
    cells.insert(1, "Covered", errors["covered"].map("{:.1%}".format))
    wages = means(brackets, options.data / "skewed", ["cps1988"], options.repeats).iloc[0]
    write_table(
        "rough-values",
        ["Table", *cells],
        ([name, *row.fillna("")] for name, row in cells.iterrows()),
        "With cps1988's wages in six brackets, the last one open, the MSE is "
        f"{wages['brackets'] / wages['sample']:.2f} times that with the full sample.",
    )

    rates = means(classes, options.data / "classification", TABLES, options.repeats)
    rates.loc["Mean"] = rates.mean()
    header = ["Table", "Clean", "15% flipped", 'False "same"', 'False "different"', "Own estimate"]
    write_table(
        "rough-classes",
        header,
        ([name, *map("{:.1%}".format, row)] for name, row in rates.iterrows()),
    )


if __name__ == "__main__":
    main()
