"""Why Table 1's wine rows differ: what the kernel's width, and dropping ties, do to RA and TT."""

from pathlib import Path

from benchmarks.common import figure, split
from benchmarks.papers.regressors import RA, TT, errors
from benchmarks.papers.runner import Setting
from benchmarks.papers.table1 import REPEATS
from benchmarks.results import write_table
from pairlearn import Comparisons, Target

TABLES = ("redwine", "whitewine")


def run(data: Path, table: str, seed: int) -> dict[str, object]:
    parts = split(data / "regression" / f"{table}.csv", seed)
    y = parts[2]
    pairs = Comparisons.simulate(y, 5_000, random_state=seed)
    weight = pairs.outcome != 0.5
    untied = Comparisons(pairs.first, pairs.second, pairs.outcome, n_items=len(y), weight=weight)
    target, results = Target.from_kde(y, 0.1), {}
    for title, answers in (("ties kept", pairs), ("ties dropped", untied)):
        found = errors((RA, TT), (target, target), parts, answers, seed)
        results |= {f"{name}, {title}": error for name, error in found.items()}
    return {"table": table, "seed": seed, **results}


def report(setting: Setting) -> None:
    cases = ((setting.data, table, seed) for table in TABLES for seed in setting.seeds(REPEATS))
    means = setting.run(run, cases).drop(columns="seed").groupby("table").mean()
    rows = ([table, *map(figure, row)] for table, row in means.iterrows())
    write_table("xu-ties", ["Bandwidth 0.1", *means.columns], rows)
