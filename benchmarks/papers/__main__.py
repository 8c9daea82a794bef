"""Rerun the experiments of both papers, and write their tables, plots and raw results."""

import argparse
from pathlib import Path

from benchmarks.papers import curves, mnist, noise, priors, signs, table1, ties
from benchmarks.papers.runner import Setting

EXPERIMENTS = {
    "table1": table1.report,
    "ties": ties.report,
    "figure1": curves.report_synthetic,
    "figure2": curves.report_housing,
    "noise": noise.report,
    "mnist": mnist.report,
    "priors": priors.report,
    "signs": signs.report,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.papers", description=__doc__)
    parser.add_argument(
        "data", type=Path, help="the folder of data sets; see docs/evidence/data.md"
    )
    parser.add_argument("--out", type=Path, default=Path("reproduction"), help="for raw results")
    parser.add_argument("--only", nargs="+", choices=EXPERIMENTS, default=list(EXPERIMENTS))
    parser.add_argument("--repeats", type=int, help="at most this many, for a quick look")
    given = parser.parse_args()
    if given.repeats is not None and given.repeats < 2:
        parser.error("--repeats must be 2 or more")
    needed = {path for name in given.only for path in _files(name)}
    if missing := sorted(path for path in needed if not (given.data / path).is_file()):
        parser.error(f"{given.data} lacks {', '.join(missing)}; see docs/evidence/data.md")
    given.out.mkdir(parents=True, exist_ok=True)
    for name in given.only:
        EXPERIMENTS[name](Setting(given.data, given.out / name, given.repeats))


def _files(experiment: str) -> list[str]:
    tables = {"table1": table1.PUBLISHED, "ties": ties.TABLES, "figure2": ["housing"]}
    if experiment in tables:
        return [f"regression/{name}.csv" for name in tables[experiment]]
    return [] if experiment in ("figure1", "noise") else [mnist.FILE]


if __name__ == "__main__":
    main()
