"""RA against TT as the noise grows: what Theorems 2 and 4 of Xu et al. predict."""

import numpy as np

from benchmarks.papers.curves import draw
from benchmarks.papers.regressors import RA_DEFAULT, TT_DEFAULT, TT_EXACT, errors
from benchmarks.papers.runner import Setting, write_columns

NOISES = (0.1, 0.3, 1.0, 3.0)
METHODS = (RA_DEFAULT, TT_DEFAULT, TT_EXACT)
REPEATS = 20
SHAPES = {"Normal": lambda z: z, "Log-normal": lambda z: np.exp(z / 2)}


def run(shape: str, noise: float, seed: int) -> dict[str, object]:
    """Figure 1's data, with the target scaled to variance 1 and then given its shape."""
    (X, X_test, *values), pairs, unlabelled = draw(20_000, 10_000, noise, seed)
    y, y_test = (SHAPES[shape](each / np.hypot(1, noise)) for each in values)
    target = np.sort(y[unlabelled])
    results = errors(METHODS, (target, target), [X, X_test, y, y_test], pairs, seed, unlabelled)
    shares = {name: error / y_test.var() for name, error in results.items()}
    return {"shape": shape, "noise": noise, "seed": seed, **shares}


def report(setting: Setting) -> None:
    seeds = setting.seeds(REPEATS)
    runs = setting.run(
        run, ((s, noise, seed) for s in SHAPES for noise in NOISES for seed in seeds)
    )
    means = runs.groupby(["shape", "noise"])[list(METHODS)].mean()
    for shape in SHAPES:
        write_columns(
            f"xu-{shape.lower()}", means.loc[shape], f"{shape} target; noise", "{:.3f}".format
        )
