"""The commands on files that are larger than their cap on memory. It writes about 6 GB."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from sklearn.datasets import make_friedman1

from benchmarks.results import write_table
from pairlearn import Comparisons

CAP, FILE_ROWS, N_PAIRS = 2e9, 500_000, 5_000


def write_items(folder: Path, n_rows: int) -> None:
    """Write the same items as a CSV and as a folder of Parquet, with pairs and a target."""
    (folder / "items").mkdir(parents=True)
    values = []
    with (folder / "items.csv").open("wb") as file:
        for k in range(n_rows // FILE_ROWS):
            X, y = make_friedman1(FILE_ROWS, 12, noise=1.0, random_state=k)
            region = np.random.default_rng(k).integers(4, size=FILE_ROWS)
            values.append(y + region)
            frame = pl.DataFrame(X.round(5)).with_columns(
                id=pl.format("p{}", k * FILE_ROWS + pl.int_range(FILE_ROWS)),
                region=pl.Series(["north", "east", "south", "west"])[region],
            )
            frame.write_parquet(folder / "items" / f"{k}.parquet")
            frame.write_csv(file, include_header=not k)
    pairs = Comparisons.simulate(np.concatenate(values), N_PAIRS, random_state=0)
    answers = pl.DataFrame({"first": pairs.first, "second": pairs.second})
    answers = answers.select(pl.format("p{}", name).alias(name) for name in answers.columns)
    answers.with_columns(outcome=pairs.outcome).write_csv(folder / "pairs.csv")
    pl.DataFrame({"value": np.sort(values[0][:20_000])}).write_csv(folder / "target.csv")


def capped(line: str, folder: Path) -> tuple[float, float]:
    """Return a command's seconds and peak bytes, with its children's. Past the cap, end it."""
    start, peak = time.perf_counter(), 0
    command = [sys.executable, "-m", "pairlearn", *line.split()]
    with psutil.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            if peak > CAP:
                process.kill()
            time.sleep(0.02)
    if process.returncode:
        raise SystemExit(f"`pairlearn {line}` failed, at a peak of {peak / 1e6:,.0f} MB.")
    return time.perf_counter() - start, peak


def rows(folder: Path, n_rows: int) -> Iterator[list[str]]:
    sizes = {folder / "few": n_rows // 10, folder / "many": n_rows}
    for place, size in sizes.items():
        write_items(place, size)
    for form, items, output in (("CSV", "items.csv", "p.csv"), ("Parquet", "items", "p.parquet")):
        for line in (
            f"fit {items} pairs.csv --target target.csv -o my.model",
            f"predict my.model {items} --interval 0.9 -o {output}",
        ):
            costs = (capped(line, place) for place in sizes)
            cells = [f"{seconds:.0f} s, {peak / 1e6:,.0f} MB" for seconds, peak in costs]
            yield [f"`{line.split()[0]}`", form, *cells]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=int, default=20, help="of rows; a multiple of 5")
    n_rows = parser.parse_args().millions * 1_000_000
    with tempfile.TemporaryDirectory() as folder:
        header = ["Command", "ITEMS", f"{n_rows // 10:,} rows", f"{n_rows:,} rows"]
        write_table("large", header, rows(Path(folder), n_rows))


if __name__ == "__main__":
    main()
