"""Arguments, data and figures that the benchmarks share."""

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import Parallel, delayed
from sklearn.model_selection import train_test_split

NINE = "housing diabetes airfoil concrete powerplant mpg redwine whitewine abalone"
SKEWED = "cps1988 diamonds"
_CLASSES = "adult banana magic spambase pendigits satimage"
VALUES = {name: f"regression/{name}.csv" for name in NINE.split()}
VALUES |= {name: f"skewed/{name}.csv" for name in SKEWED.split()}
CLASSES = {name: f"classification/{name}.csv" for name in _CLASSES.split()}
"""Each table's file. The first four have two classes."""
SPREAD = "Mean", "Standard deviation", "Range"


def arguments(
    description: str | None, repeats: int, tables: Iterable[str] = ()
) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "data", type=Path, help="the folder of data sets; see docs/evidence/data.md"
    )
    parser.add_argument("--repeats", type=int, default=repeats, help="splits to average over")
    if tables:
        parser.add_argument("--only", choices=tables, nargs="+", help="the tables to run")
    given = parser.parse_args()
    if not given.data.is_dir():
        parser.error(f"{given.data} is not a folder")
    return given


def split(path: Path, seed: int) -> list[Any]:
    """Return X_train, X_test, y_train and y_test. The last column is the truth."""
    table = pd.read_csv(path)
    X, y = table.iloc[:, :-1], table.iloc[:, -1].to_numpy()
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number").columns, "category"))
    return train_test_split(X, y, test_size=0.2, random_state=seed)


def repeat(run: Callable[..., dict[str, float]], repeats: int, *given: Any) -> pd.DataFrame:
    """Call run(*given, seed) for each seed, one process a core, and return a row a seed."""
    return pd.DataFrame(Parallel(-1)(delayed(run)(*given, seed) for seed in range(repeats)))


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 1_000 else f"{value:#.3g}".rstrip(".")


def spread(runs: pd.Series) -> list[str]:
    """Return the cells under `SPREAD`: how a figure varies over the repeats."""
    return [f"{runs.mean():.3f}", f"{runs.std():.3f}", f"{runs.min():.3f} to {runs.max():.3f}"]
