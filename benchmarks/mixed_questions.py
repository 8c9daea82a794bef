"""How often a column is taken for different questions: wrongly, and rightly. And what it costs."""

import time
import warnings

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.common import arguments
from benchmarks.results import write_table
from pairlearn import Comparisons, InputError

SIZES = [(2, 200), (6, 120), (10, 450), (30, 3_000), (500, 5_000)]
"""Items and answers."""


def is_refused(table):
    try:
        with warnings.catch_warnings(action="ignore"):
            Comparisons.split_frame(table)
    except InputError as error:
        if "opposed orders" not in str(error):
            raise
        return True
    return False


def with_unrelated_columns(table, rng):
    """Some follow the order of the rows, and so the judges and the rounds of a real study."""
    n, row = len(table), np.arange(len(table))
    return table.assign(
        date=[f"2031-01-{1 + day:02}" for day in row * 20 // n],
        batch=row * 4 // n,
        row_id=row,
        language=rng.choice(["en", "de", "zh", "es"], n, p=[0.7, 0.1, 0.1, 0.1]),
        shown_first=rng.choice(["left", "right"], n),
        device=rng.choice(["phone", "laptop"], n),
    )


def answers(scores, part, rng, lean=0.3):
    """Each answer follows the row of `scores` that `part` gives it."""
    n, n_items = len(part), scores.shape[1]
    first = rng.integers(n_items, size=n)
    second = (first + rng.integers(1, n_items, n)) % n_items
    won = rng.logistic(size=n) < scores[part, first] - scores[part, second] + lean
    winner = np.where(won, "first", "second")
    return pd.DataFrame({"first": first + 100, "second": second + 100, "winner": winner})


def simulated(case, n_items, n, rng):
    shared, unrelated = rng.permutation(np.linspace(-1, 1, n_items)), rng.normal(size=(3, n_items))
    shared, part = shared / shared.std(), rng.integers(3, size=n)
    if case == "Two camps of 10 judges, who answer in turn":
        judge = np.arange(n) * 20 // n
        table = answers(np.array([shared, -shared]), rng.permutation(20)[judge] % 2, rng)
        return with_unrelated_columns(table.assign(judge=judge), rng)
    scores = {
        "One order": np.tile(shared, (3, 1)),
        "Coin tosses": 0 * unrelated,
        "Three categories, correlated by 0.8": 0.8**0.5 * shared + 0.2**0.5 * unrelated,
        "Three questions, with unrelated orders": unrelated,
        "Three questions, one the opposite": np.outer([1, 1, -1], shared),
    }
    return with_unrelated_columns(answers(scores[case], part, rng).assign(category=part), rng)


CASES = (
    "One order",
    "Coin tosses",
    "Three categories, correlated by 0.8",
    "Two camps of 10 judges, who answer in turn",
    "Three questions, with unrelated orders",
    "Three questions, one the opposite",
)


def simulations(repeats):
    for case in CASES:
        rngs = [np.random.default_rng(seed) for seed in range(repeats)]
        shares = (np.mean([is_refused(simulated(case, *size, r)) for r in rngs]) for size in SIZES)
        yield [case, *(f"{share:.0%}" for share in shares)]


def real_tables(folder):
    paths = [*folder.glob("judging/[A-Z]*.csv"), *folder.glob("arena/*.csv")]
    paths += [*folder.glob("*/pairs*.csv"), folder / "llmfao/battles.csv"]
    tables = {
        path: pd.read_csv(path, dtype=str) for path in [*paths, folder / "arguments/gold.csv"]
    }
    return {path: table for path, table in tables.items() if "same" not in table}


def real(folder):
    rng, tables = np.random.default_rng(0), real_tables(folder)
    refused = [p.name for p, t in tables.items() if is_refused(with_unrelated_columns(t, rng))]
    yield [f"{len(tables)} studies, each with six unrelated columns", ", ".join(refused) or "None"]
    for name, pattern in {
        "One set of battles, judged by people and two models": "arena/*.csv",
        "Three questions about photos": "campus/pairs*.csv",
        "Five questions about proofs": "judging/Sangwin2021_study2*.csv",
    }.items():
        parts = {path.stem: tables[path] for path in sorted(folder.glob(pattern))}
        joined = pd.concat(parts, names=["source"]).reset_index("source")
        yield [
            name,
            "Refused" if is_refused(joined.drop(columns="judge", errors="ignore")) else "Read",
        ]


def cost():
    for n_items in (100, 100_000):
        rng = np.random.default_rng(0)
        table = answers(rng.normal(size=(1, n_items)), np.zeros(10**6, int), rng)
        table = pl.DataFrame(with_unrelated_columns(table, rng).to_dict("list"))
        seconds = []
        for columns in (table.select("first", "second", "winner"), table):
            start = time.process_time()
            is_refused(columns)
            seconds.append(f"{time.process_time() - start:.1f} s")
        yield [f"{n_items:,}", *seconds]


def main():
    options = arguments(__doc__, 40)
    write_table("mixed-real", ["Real answers", "Refused"], real(options.data / "people"))
    write_table(
        "mixed-cost", ["Items in a million rows", "No other column", "Six other columns"], cost()
    )
    header = ["Refused", *(f"{n_items} items, {n:,} answers" for n_items, n in SIZES)]
    write_table("mixed-simulated", header, simulations(options.repeats))


if __name__ == "__main__":
    main()
