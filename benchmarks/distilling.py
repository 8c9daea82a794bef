"""Whether one booster that imitates a model's several is as steady, and as accurate."""

import time
import warnings
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd

from benchmarks.common import NINE, VALUES, arguments, repeat, split
from benchmarks.results import write_table
from benchmarks.stability import MOST_NEW_ROWS, shuffles
from pairlearn import Comparisons, PairRegressor
from pairlearn._data.tables.frames import as_table
from pairlearn._score.bases import Score, Trees

WAYS = {"As fitted": None, "Distilled on the fit's rows": 0, "With 20,000 made-up rows too": 20_000}


def distilled(model: Any, X: pd.DataFrame, n_made_up: int, seed: int) -> Any:
    """Return the result with one booster's trees. A made-up row has some cells of other rows."""
    result, rng = model._result, np.random.default_rng(seed)
    rows, terms = result.encoder.encode(as_table(X, "X")), dict(result.score.terms)
    made_up = rows[rng.integers(len(rows), size=n_made_up)]
    others = np.take_along_axis(rows, rng.integers(len(rows), size=made_up.shape), 0)
    rows = np.vstack([rows, np.where(rng.random(made_up.shape) < 0.25, others, made_up)])
    categories = [k for k, feature in enumerate(result.encoder.features) if feature.n_levels]
    settings = {"num_leaves": 15, "learning_rate": 0.25, "min_data_in_leaf": 5, "verbosity": -1}
    for trees in [basis for basis in terms if isinstance(basis, Trees)]:
        data = lightgbm.Dataset(rows, trees(rows)[:, 0], categorical_feature=categories)
        pupil = lightgbm.train(
            settings | {"num_threads": 1}, data, max(result.summary["rounds"], 20)
        )
        terms[Trees(pupil.model_to_string(), 1)] = terms.pop(trees)
    return replace(result, score=Score(result.score.intercept, terms))


def run(path: Path, n_pairs: int, seed: int) -> dict[tuple[str, str], float]:
    warnings.simplefilter("ignore")
    X, new, y, truth = split(path, seed)
    new, truth, fits = new[:MOST_NEW_ROWS], truth[:MOST_NEW_ROWS], []
    for state, *data in shuffles(X, Comparisons.simulate(y, n_pairs, random_state=seed)):
        start = time.process_time()
        model = PairRegressor(y, random_state=state, n_jobs=1).fit(*data)
        fits.append((model, time.process_time() - start))
    figures = {}
    for way, n_made_up in WAYS.items():
        start = time.process_time()
        results = [
            model._result if n_made_up is None else distilled(model, X, n_made_up, state)
            for state, (model, _) in enumerate(fits)
        ]
        figures[way, "time"] = 1 + (time.process_time() - start) / sum(took for _, took in fits)
        refits = np.array([result.values(result.scores(new)) for result in results])
        changes = [np.sqrt(np.mean((a - b) ** 2)) for a, b in combinations(refits, 2)]
        figures[way, "change"] = np.mean(changes) / refits.std(axis=1).mean()
        figures[way, "error"] = np.mean((refits - truth) ** 2) / truth.var()
    return figures


def main() -> None:
    options = arguments(__doc__, repeats=2)
    tables = (
        repeat(run, options.repeats, options.data / VALUES[name], 5_000) for name in NINE.split()
    )
    means = np.exp(np.log(pd.concat(tables)).mean())
    write_table(
        "distilling",
        ["Trees", "Change", "Error", "Time of the fit"],
        (
            [
                way,
                *(f"{means[way, key]:.3f}" for key in ("change", "error")),
                f"{means[way, 'time']:.2f}",
            ]
            for way in WAYS
        ),
    )


if __name__ == "__main__":
    main()
