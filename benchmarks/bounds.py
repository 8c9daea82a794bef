"""How often bounds hold on simulated answers: invalid judges, groups, dense pairs and subgroups."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.common import NINE, VALUES, arguments, repeat, split
from benchmarks.labels import drawn, scored
from benchmarks.results import write_table
from pairlearn import Comparisons, PairlearnWarning, PairRegressor

GROUPS = {
    "2 groups of 30, 1 link": (2, 30, 1, False),
    "5 groups of 40, 4 links": (5, 40, 4, False),
    "20 groups of 25, no link": (20, 25, 0, False),
    "20 groups of 25, 19 links, features": (20, 25, 19, True),
    "100 groups of 8, no link, features": (100, 8, 0, True),
}


def fitted(target: Any, X: Any, pairs: Comparisons, labels: Any = None) -> Any:
    with warnings.catch_warnings(action="ignore", category=PairlearnWarning):
        return PairRegressor(target, model="linear", random_state=0, n_jobs=1).fit(X, pairs, labels)


def of_items(model: Any, truth: Any, rows: Any = slice(None)) -> dict[str, float]:
    columns = (model.item_estimates_[name][rows] for name in ("estimate", "lower", "upper"))
    return scored(truth[rows], *columns, model.summary_["item_rmse"])


def invalid(validity: float, n_labels: int, seed: int) -> dict[str, float]:
    """Half of the judges' shared mistake is a feature that the skewed truth does not depend on."""
    rng = np.random.default_rng([seed, 1])
    X, (own, mistake) = rng.standard_normal((3_000, 6)), rng.standard_normal((2, 3_000))
    latent, mistake = (X[:, :3].sum(axis=1) + 3**0.5 * own) / 6**0.5, (X[:, 5] + mistake) / 2**0.5
    y, seen = np.exp(latent / 2), validity * latent + np.sqrt(1 - validity**2) * mistake
    pairs = Comparisons.simulate(seen[:600], 3_000, noise=0.3, random_state=seed)
    labels, rest = drawn(y[:600], n_labels, seed)
    model = fitted(stats.lognorm(0.5), X[:600], pairs, labels)
    summary, bounds = model.summary_, model.predict_interval(X[600:])
    new = scored(y[600:], model.predict(X[600:]), *bounds.T, summary["estimated_rmse"])
    return (
        of_items(model, y, rest)
        | {f"new {name}": value for name, value in new.items()}
        | {
            "validity": summary["judge_validity"],
            "inside": summary["judge_validity_lower"]
            <= validity
            <= summary["judge_validity_upper"],
        }
    )


def grouped(design: str, spread: float, seed: int) -> dict[str, float]:
    """An item is in about ten pairs. `spread` is that of the levels, with 1 within a group."""
    (n_groups, size, n_links, has_features), rng = GROUPS[design], np.random.default_rng(seed)
    X = rng.standard_normal((n := n_groups * size, 4))
    y = X.sum(axis=1) / 2 + spread * rng.standard_normal(n_groups).repeat(size)
    first = rng.integers(n, size=5 * n)
    second = first // size * size + (first + rng.integers(1, size, len(first))) % size
    ends = size * (np.arange(n_links) + np.arange(2)[:, None]) + rng.integers(
        size, size=(2, n_links)
    )
    first, second = np.hstack([[first, second], ends])
    outcome = y[first] - y[second] > 0.4 * rng.standard_normal(len(first))
    pairs = Comparisons(first, second, outcome, n_items=n)
    return of_items(fitted(np.sort(y), X[:, :3] if has_features else None, pairs), y)


def dense(n_items: int, seed: int) -> dict[str, float]:
    y, (first, second) = (
        np.random.default_rng(seed).standard_normal(n_items),
        np.triu_indices(n_items, 1),
    )
    pairs = Comparisons(first, second, y[first] > y[second], n_items=n_items)
    targets = {"sample": np.sort(y), "population": stats.norm()}
    return {
        name: of_items(fitted(each, None, pairs), y)["covered"] for name, each in targets.items()
    }


def cost(path: Path, seed: int) -> dict[str, float]:
    X, X_test, y, y_test = split(path, seed)
    pairs, (labels, rest) = (
        Comparisons.simulate(y, 3_000, noise=0.3, random_state=seed),
        drawn(y, 20, seed),
    )
    model, errors = PairRegressor(np.sort(y), random_state=seed, n_jobs=1), []
    for each in (labels, None):
        new = model.fit(X, pairs, each).predict(X_test) - y_test
        errors.append([np.mean(new**2), of_items(model, y, rest)["true"] ** 2])
    return dict(zip(("new", "items"), np.divide(*errors), strict=True))


def diamonds(path: Path, seed: int) -> dict[str, float]:
    X, X_test, y, y_test = split(path, seed)
    model = PairRegressor(np.sort(y), random_state=seed, n_jobs=1)
    lower, upper = (
        model.fit(X, Comparisons.simulate(y, 5_000, random_state=seed)).predict_interval(X_test).T
    )
    covered = pd.Series((lower <= y_test) & (y_test <= upper), X_test.index)
    traits = X_test[["cut", "color", "clarity"]].assign(
        carat=pd.cut(X_test["carat"], [0, 0.5, 1, 2, 6])
    )
    return {"all": covered.mean()} | {
        f"{name} {level}": share
        for name, column in traits.items()
        for level, share in covered.groupby(column, observed=True).mean().items()
    }


def main() -> None:
    given = arguments(__doc__, repeats=100)
    rows = []
    for validity in (1, 0.9, 0.7, 0.4):
        for n_labels in (20, 50, 200):
            found = repeat(invalid, given.repeats, validity, n_labels).mean()
            rows.append(
                [f"{validity}", f"{n_labels}", f"{found['validity']:.2f}", f"{found['inside']:.0%}"]
            )
            for of in ("", "new "):
                rows[-1] += [
                    f"{found[of + 'covered']:.1%}",
                    f"{found[of + 'stated'] / found[of + 'true']:.2f}",
                ]
    header = [
        "Validity",
        "Labels",
        "Measured",
        "In its bounds",
        "Items covered",
        "Their stated error",
        "New rows covered",
        "Their stated error",
    ]
    write_table("bounds-labels", header, rows)

    few, spreads = max(given.repeats // 5, 1), (0, 0.5, 1, 2)
    write_table(
        "bounds-groups",
        ["Design", *(f"Levels spread by {each}" for each in spreads)],
        (
            [
                name,
                *(f"{repeat(grouped, few, name, each)['covered'].mean():.0%}" for each in spreads),
            ]
            for name in GROUPS
        ),
    )
    write_table(
        "bounds-dense",
        ["Items", "Their own values as the target", "Their population as the target"],
        ([str(n), *map("{:.0%}".format, repeat(dense, 2 * few, n).mean())] for n in (20, 60, 200)),
    )
    fewer = max(given.repeats // 10, 1)
    costs = pd.DataFrame(
        {name: repeat(cost, fewer, given.data / VALUES[name]).mean() for name in NINE.split()}
    ).T
    titles = {"new": "New rows", "items": "Compared items"}
    rows = ([titles[k], f"{stats.gmean(x):.3f}", f"{x.max():.3f}"] for k, x in costs.items())
    write_table("bounds-check", ["MSE with 20 labels, to none", "Mean", "Worst table"], rows)
    shares = repeat(diamonds, fewer, given.data / VALUES["diamonds"]).mean()
    lowest = [("All", shares["all"]), *shares.nsmallest(3).items()]
    write_table("bounds-diamonds", ["Diamonds", "Covered"], ([k, f"{x:.1%}"] for k, x in lowest))


if __name__ == "__main__":
    main()
