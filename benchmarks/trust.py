"""What a fit says of itself with no label, beside the truth: its error and its learning curve."""

from pathlib import Path

import numpy as np

from benchmarks.common import VALUES, arguments, figure, repeat, split
from benchmarks.results import write_table
from pairlearn import Comparisons, PairRegressor
from pairlearn._diagnostics.curves import forecast


def run(path: Path, seed: int) -> dict[str, float]:
    X, X_test, y, y_test = split(path, seed)
    pairs, results = Comparisons.simulate(y, 5_000, random_state=seed), {}
    for n in (500, 1_000, 2_500, 5_000):
        some = Comparisons(pairs.first[:n], pairs.second[:n], pairs.outcome[:n], n_items=len(y))
        model = PairRegressor(np.sort(y), random_state=seed, n_jobs=1).fit(X, some)
        results[f"true {n}"] = np.mean((model.predict(X_test) - y_test) ** 2)
        results[f"own {n}"] = model.summary_["estimated_rmse"] ** 2
        results[f"next {n}"] = float(forecast(model._result.diagnostics.curve)) ** 2
    return results


def main() -> None:
    given = arguments(__doc__, repeats=6, tables=VALUES)
    rows = []
    for table in given.only or VALUES:
        errors = repeat(run, given.repeats, given.data / VALUES[table]).mean() ** 0.5
        ratio = errors["own 5000"] / errors["true 5000"]
        rows.append(
            [table, figure(errors["true 5000"]), figure(errors["own 5000"]), f"{ratio:.2f}"]
        )
        for n in (500, 2_500):
            foretold = 1 - errors[f"next {n}"] / errors[f"own {n}"]
            real = 1 - errors[f"true {2 * n}"] / errors[f"true {n}"]
            rows[-1].append(f"{foretold:z.0%}, {real:z.0%}")
    write_table("trust", ["Table", "RMSE", "Own estimate", "Ratio", "From 500", "From 2,500"], rows)


if __name__ == "__main__":
    main()
