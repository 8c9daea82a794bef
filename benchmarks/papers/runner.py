"""Running an experiment's cases, and drawing its curves."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import Parallel, delayed
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator
from sklearn.exceptions import ConvergenceWarning

from benchmarks import results
from benchmarks.common import figure
from benchmarks.results import write_table
from pairlearn import PairlearnWarning

# Okabe and Ito's colours, which the colour-blind can tell apart.
BLUE, ORANGE, GREEN, PINK, GREY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#555555"


@dataclass(frozen=True)
class Setting:
    data: Path
    stem: Path
    """The raw results go to this path as a CSV file. Its name is that of the plot."""
    most_repeats: int | None

    def seeds(self, repeats: int) -> range:
        return range(min(repeats, self.most_repeats or repeats))

    def run(self, function: Callable[..., Any], cases: Iterable[tuple[Any, ...]]) -> pd.DataFrame:
        """Call the function on each case, one process a core. Save and return a row a result."""
        outcomes = Parallel(-1)(delayed(_quietly)(function, *case) for case in cases)
        rows = [row for each in outcomes for row in (each if isinstance(each, list) else [each])]
        frame = pd.DataFrame(rows)
        frame.to_csv(self.stem.with_suffix(".csv"), index=False)
        return frame

    def plot(
        self,
        means: pd.DataFrame,
        errors: pd.DataFrame | None,
        styles: Mapping[str, tuple[str, str]],
        *,
        logarithmic: str,
        **labels: Any,
    ) -> None:
        """Draw each column in its colour and line style, in a band of two standard errors."""
        picture = Figure(figsize=(8.4, 4.2), dpi=110, layout="constrained")
        axes = picture.subplots()
        for name, (colour, line) in styles.items():
            mean = means[name]
            axes.plot(mean, line, color=colour, marker="o", markersize=3, label=name)
            if errors is not None:
                low, high = (mean - 2 * errors[name]).clip(mean / 2), mean + 2 * errors[name]
                axes.fill_between(mean.index, low, high, color=colour, alpha=0.12, linewidth=0)
        axes.set(**labels, **{f"{axis}scale": "log" for axis in logarithmic})
        if "x" in logarithmic or means.index.dtype.kind == "i":
            axes.set_xticks(means.index)
        if "y" in logarithmic:
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
            axis.set_minor_locator(NullLocator())
        axes.tick_params(labelsize=9)
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
        picture.legend(loc="outside right center", frameon=False, fontsize=9)
        picture.savefig(results.FOLDER / f"{self.stem.name}.png", metadata={"Software": None})


def write_columns(
    name: str, means: pd.DataFrame, title: str, style: Callable[[float], str] = figure
) -> None:
    """Write a row for each column of the frame, with its index across the top."""
    cells = means.map(lambda value: "" if pd.isna(value) else style(value))
    header = [title, *(f"{value:,g}" for value in means.index)]
    write_table(name, header, ([column, *cells[column]] for column in cells))


def _quietly(function: Callable[..., Any], *case: Any) -> Any:
    """The experiments go on purpose where fits warn: few pairs, even classes, fixed epochs."""
    with warnings.catch_warnings():
        for category in (PairlearnWarning, ConvergenceWarning, FutureWarning):
            warnings.simplefilter("ignore", category)
        return function(*case)
