"""The audit beside the truth, and the cost of randomised response."""

import warnings
from pathlib import Path

import numpy as np
from sklearn.metrics import r2_score

from benchmarks.common import CLASSES, VALUES, arguments, repeat, split
from benchmarks.results import write_table
from pairlearn import (
    Comparisons,
    PairClassifier,
    PairlearnWarning,
    PairRegressor,
    Similarities,
    audit,
    metrics,
)

APPEARANCES, MOST_ITEMS, N_CLEAN, FLIP = (1, 4.5, 23), 1_000, 1_000, 0.25


def audited(path: Path, seed: int) -> dict[str, float]:
    """The truth is that of the fit's own estimates for the compared items."""
    X, _, y, _ = (each[:MOST_ITEMS] for each in split(path, seed))
    results = {}
    for each in APPEARANCES:
        pairs = Comparisons.simulate(y, int(each * len(y) / 2), random_state=seed)
        found = audit(X, pairs, np.sort(y), random_state=seed, n_jobs=1)
        model = PairRegressor(np.sort(y), random_state=seed, n_jobs=1).fit(X, pairs)
        rows = found.items["row"]
        results[f"own {each}"] = found.with_answers
        results[f"true {each}"] = r2_score(y[rows], model.item_estimates_["estimate"][rows])
    return results


def flipped(path: Path, alike: bool, seed: int) -> dict[str, float]:
    warnings.simplefilter("ignore", PairlearnWarning)
    X, X_test, y, y_test = split(path, seed)
    simulate, results = (Similarities if alike else Comparisons).simulate, {}
    noisy = simulate(y, 4 * N_CLEAN, random_state=seed).flipped(FLIP, random_state=seed + 100)
    clean = simulate(y, N_CLEAN, random_state=seed)
    for name, pairs, flip in (("clean", clean, 0), ("told", noisy, FLIP), ("untold", noisy, 0)):
        model = PairClassifier() if alike else PairRegressor(np.sort(y))
        model.set_params(flip_probability=flip, random_state=seed, n_jobs=1)
        predicted = model.fit(X, pairs).predict(X_test)
        if alike:
            results[name] = metrics.clustering_error(y_test, predicted)
            results[f"{name} own"] = model.summary_["estimated_error"]
        else:
            results[name] = np.mean((predicted - y_test) ** 2)
    return results


def main() -> None:
    given = arguments(__doc__, repeats=6)
    rows, gaps, ratios = [], [], []
    for table in VALUES:
        r2 = repeat(audited, given.repeats, given.data / VALUES[table]).mean()
        mse = repeat(flipped, given.repeats, given.data / VALUES[table], False).mean()
        gaps += [abs(r2[f"own {k}"] - r2[f"true {k}"]) for k in APPEARANCES]
        ratios.append([mse[name] / mse["clean"] for name in ("told", "untold")])
        rows.append([table, *(f"{r2[f'own {k}']:.2f}, {r2[f'true {k}']:.2f}" for k in APPEARANCES)])
        rows[-1] += [f"{ratio:.2f}" for ratio in ratios[-1]]
    rows.append(
        ["Geometric mean", "", "", "", *map("{:.2f}".format, np.exp(np.log(ratios).mean(0)))]
    )
    header = ["Table", "1 pair", "4.5 pairs", "23 pairs", "Flipped", "Not told"]
    write_table("privacy-values", header, rows, f"The two R² differ by at most {max(gaps):.2f}.")
    keys = "clean", "told", "told own", "untold", "untold own"
    errors = {
        table: repeat(flipped, given.repeats, given.data / CLASSES[table], True).mean()
        for table in list(CLASSES)[:4]
    }
    write_table(
        "privacy-classes",
        ["Table", "Clean", "Flipped", "Own estimate", "Not told", "Own estimate"],
        ([table, *(f"{found[key]:.1%}" for key in keys)] for table, found in errors.items()),
    )


if __name__ == "__main__":
    main()
