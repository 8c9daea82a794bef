"""Labels against the target: a target that is off, a wild label, and labels by village."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import pairlearn
from benchmarks.common import VALUES, arguments, repeat, split
from benchmarks.findings import OF_VILLAGES, labelled
from benchmarks.labels import drawn
from benchmarks.people import read
from benchmarks.results import write_table
from pairlearn import Comparisons, InputError, PairRegressor

PARTS = ("villages", "scripts", "drift", "wild")
VILLAGES = {
    "A right target, 200 random labels": {"shift": 0.0},
    "A target 0.1 too low": {"shift": -0.1},
    "A target 0.2 too low": {"shift": -0.2},
    "No target, and all households of 25 villages": {"villages": 25},
    "The same with a right target": {"villages": 25, "shift": 0.0},
}
N_OLD, N_NEW, GAIN = 30, 200, 5


def quietly(fit: Any, *given: Any, **options: Any) -> Any:
    with warnings.catch_warnings(action="ignore"):
        return fit(*given, **options)


def held(table: Any, truth: Any) -> float:
    return float(np.mean((table["lower"] <= truth) & (truth <= table["upper"])))


def of_villages(folder: Path, case: dict[str, Any], seed: int) -> dict[str, float]:
    X, pairs, truth = read(folder, Comparisons)
    labels, rest = drawn(truth, 200, seed)
    if n_villages := case.get("villages"):
        chosen = np.random.default_rng(seed).choice(X["village"].unique(), n_villages, False)
        visited = X["village"].isin(chosen).to_numpy()
        labels, rest = np.where(visited, truth, np.nan), np.flatnonzero(~visited)
    target = truth + case["shift"] if "shift" in case else None
    options = {"random_state": seed, "n_jobs": 1}
    analysis = quietly(
        pairlearn.analyze,
        *(X, pairs, target),
        labels=labels,
        cluster="village" if n_villages else None,
        **options,
    )
    line, table = np.quantile(truth, 0.3), X.assign(value=truth)
    poor, parts = analysis.share_below(line), analysis.share_below(line, "tv")
    slopes = analysis.regress(f"value ~ {OF_VILLAGES}")
    model = quietly(PairRegressor(target, model="linear", **options).fit, X, pairs, labels)
    items = {name: model.item_estimates_[name][rest] for name in ("lower", "upper")}
    shares = X["tv"].value_counts(normalize=True).sort_index()
    return {
        "Moved": analysis.summary["target_shift"] is not None,
        "Poverty": poor["estimate"][0],
        "Its parts": shares @ parts["estimate"],
        "Poverty held": held(poor, np.mean(truth < line)),
        "Parts held": held(parts, (table["value"] < line).groupby(X["tv"]).mean()),
        "Mean held": held(analysis.mean(), truth.mean()),
        "Coefficients held": held(slopes, labelled(table, "value", OF_VILLAGES).params.to_numpy()),
        "Households held": held(items, truth[rest]),
    }


def of_scripts(spread: float, n_in_target: int, seed: int) -> dict[str, float]:
    """Simulate judges who see each script with an error of half the marks' spread."""
    rng = np.random.default_rng(seed)
    old, new = rng.normal(55, spread, (2, N_NEW))
    new += old.mean() + GAIN - new.mean()
    marks = np.append(old[:N_OLD], new)
    pairs = Comparisons.simulate(marks, 10 * len(marks), noise=0.5, random_state=rng)
    model = PairRegressor(old[:n_in_target], random_state=seed, n_jobs=1)
    estimates = quietly(model.fit, None, pairs, dict(enumerate(old[:N_OLD]))).item_estimates_
    gain = estimates["estimate"][N_OLD:].mean() - old.mean()
    items = {name: estimates[name][N_OLD:] for name in ("lower", "upper")}
    return {"gain": gain, "most": gain > GAIN / 2, "held": held(items, new)}


def fitted(path: Path, n_labels: int, seed: int) -> tuple[Any, Any, Any]:
    """Return the rows' values, random labels, and a function from target and labels to a result."""
    X, X_test, y, y_test = split(path, seed)
    X, y = X.iloc[:1_500], y[:1_500]
    pairs = Comparisons.simulate(y, 2 * len(y), noise=0.3, random_state=seed)

    def fit(target: Any, labels: dict[int, float]) -> tuple[PairRegressor, float]:
        model = PairRegressor(target, model="linear", random_state=seed, n_jobs=1)
        quietly(model.fit, X, pairs, labels)
        return model, np.mean((quietly(model.predict, X_test) - y_test) ** 2)

    return y, drawn(y, n_labels, seed)[0], fit


def of_drift(path: Path, n_labels: int, seed: int) -> dict[str, float]:
    y, labels, fit = fitted(path, n_labels, seed)
    model, right = fit(y, labels)
    unmoved = right if "target_shift" not in model.summary_ else fit(y, {})[1]
    result = {"moved": "target_shift" in model.summary_, "right": right, "unmoved": unmoved}
    result["low"] = fit(y - y.std() / 2, labels)[1]
    try:
        fit(y / 12, labels)
    except InputError:
        return result | {"refused": True}
    return result | {"refused": False}


def of_wild(path: Path, seed: int) -> dict[str, float]:
    _, labels, fit = fitted(path, 40, seed)
    typed = next(iter(labels))
    (clean, error), (wild, wild_error) = (
        fit(None, given) for given in (labels, labels | {typed: 10 * labels[typed]})
    )
    named = ["wild_labels" in each._result.warning_codes for each in (clean, wild)]
    return {"ratio": (wild_error / error) ** 0.5, "false": named[0], "named": named[1]}


def main() -> None:
    given = arguments(__doc__, 40, PARTS)
    only, tables = given.only or PARTS, ("cps1988", "diamonds", "concrete", "whitewine")
    if "villages" in only:
        folder = given.data / "people/villages"
        means = {
            k: repeat(of_villages, given.repeats, folder, v).mean() for k, v in VILLAGES.items()
        }
        found = pd.DataFrame(means).T
        write_table(
            "targets-villages",
            ["", *found],
            ([k, *map("{:.0%}".format, row)] for k, row in found.iterrows()),
        )
    if "scripts" in only:
        rows = []
        for spread, size in ((10, N_NEW), (10, N_OLD), (15, N_NEW), (15, N_OLD)):
            gain, most, covered = repeat(of_scripts, given.repeats, spread, size).mean()
            rows.append([str(spread), str(size), f"{gain:.1f}", f"{most:.0%}", f"{covered:.0%}"])
        write_table(
            "targets-scripts",
            ["Spread of marks", "Marks in the target", "Gain found", "Over half", "Bounds held"],
            rows,
        )
    if "drift" in only:
        rows = []
        for name in tables:
            for n in (20, 100):
                mean = repeat(of_drift, given.repeats, given.data / VALUES[name], n).mean()
                ratios = mean["right"] / mean["unmoved"], mean["low"] / mean["right"]
                cells = f"{mean['moved']:.0%}", *(f"{x:.3f}" for x in ratios)
                rows.append([name, str(n), *cells, f"{mean['refused']:.0%}"])
        header = ["Right, yet moved", "Its cost", "Half a deviation low", "A twelfth, refused"]
        write_table("targets-drift", ["Table", "Labels", *header], rows)
    if "wild" in only:
        rows = []
        for name in tables:
            found = repeat(of_wild, given.repeats, given.data / VALUES[name])
            ratio, shares = found["ratio"], found[["named", "false"]].mean()
            cells = f"{ratio.median():.2f}", f"{ratio.max():.2f}", f"{np.mean(ratio < 1.2):.0%}"
            rows.append([name, *cells, *map("{:.0%}".format, shares)])
        write_table(
            "targets-wild",
            [
                "Table",
                "Median ratio",
                "Worst ratio",
                "Within a fifth",
                "Named",
                "A clean label named",
            ],
            rows,
        )


if __name__ == "__main__":
    main()
