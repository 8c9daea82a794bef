"""Simulated rounds of `suggest`, beside random pairs."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import CLASSES, VALUES, arguments, figure, repeat, split
from benchmarks.results import write_table
from pairlearn import (
    Comparisons,
    PairClassifier,
    PairlearnWarning,
    PairRegressor,
    Similarities,
    metrics,
    suggest,
)

TOTALS = (200, 350, 500, 700, 1_000)


def run(path: Path, alike: bool, seed: int) -> dict[str, float]:
    warnings.simplefilter("ignore", PairlearnWarning)
    X, X_test, y, y_test = split(path, seed)
    kind: Any = Similarities if alike else Comparisons
    model: Any = PairClassifier(len(set(y))) if alike else PairRegressor(np.sort(y))
    model.set_params(random_state=seed, n_jobs=1)

    def measured(name: str, pairs: Any) -> dict[str, float]:
        predicted = model.fit(X, pairs).predict(X_test)
        if alike:
            error = metrics.clustering_error(y_test, predicted)
            return {name: error, f"{name} own": model.summary_["estimated_error"]}
        own = model.summary_["estimated_rmse"] ** 2
        return {name: np.mean((predicted - y_test) ** 2), f"{name} own": own}

    results, asked = measured("random", kind.simulate(y, TOTALS[-1], random_state=seed)), []
    for total, more in zip(TOTALS, np.diff(TOTALS, prepend=0), strict=True):
        options = {"model": model} if asked else {"question": "same" if alike else "larger"}
        questions = suggest(X, more, asked=asked, random_state=seed, **options)
        first, second = y[questions.first], y[questions.second]
        answers = first == second if alike else (1 + np.sign(first - second)) / 2
        asked.append(questions.answered(answers))
        results |= measured(str(total), kind.concatenate(asked))
    return results


def needed(means: pd.Series) -> float:
    """Interpolate the number of pairs at which the error falls to the random pairs' for good."""
    errors = np.maximum.accumulate([means[str(total)] for total in TOTALS[::-1]])
    return float(np.interp(means["random"], errors, TOTALS[::-1], left=np.inf))


def main() -> None:
    given = arguments(__doc__, repeats=6, tables=VALUES | CLASSES)
    for tables, alike in ((VALUES, False), (CLASSES, True)):
        rows, counts = [], []
        for table in given.only or tables:
            if table not in tables:
                continue
            runs = repeat(run, given.repeats, given.data / tables[table], alike)
            means, own = runs.mean(), 1 if alike else 0.5
            ratio = means["1000"] / means["random"]
            doubt = (runs["1000"] - runs["random"]).sem() / means["random"]
            counts.append(needed(means))
            rows.append(
                [
                    table,
                    f"{means['random']:.1%}" if alike else figure(means["random"]),
                    f"{means['700'] / means['random']:.2f}",
                    f"{ratio:.2f} ± {doubt:.2f}",
                    "over 1,000" if np.isinf(counts[-1]) else f"{counts[-1]:.0f}",
                    *(f"{(means[f'{k} own'] / means[k]) ** own:.2f}" for k in ("random", "1000")),
                ]
            )
        if rows:
            header = "Table|1,000 random|700|1,000|Pairs needed|Own estimate, random|Suggested"
            note = f"The median table needs {np.median(counts):.0f} pairs."
            write_table(f"rounds-{'classes' if alike else 'values'}", header.split("|"), rows, note)


if __name__ == "__main__":
    main()
