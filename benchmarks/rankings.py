"""How often the verdict on the compared items holds, on simulated answers and on real ones."""

import itertools
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import kendalltau

from benchmarks.common import arguments
from benchmarks.results import write_table
from pairlearn import Comparisons, PairClassifier, PairRegressor, Similarities
from pairlearn._report.verdict import Grades
from pairlearn._score.assessment import best_naming_accuracy

GRADES = ("good", "fair", "weak", "poor")
GOOD = 0.815
"""The share of pairs in the right order from which a ranking is good."""


def graded(model, X, pairs, labels=None) -> dict:
    with warnings.catch_warnings(action="ignore"):
        result = model.set_params(model="linear", n_jobs=1).fit(X, pairs, labels)._result
    stated = 1 - result.diagnostics.compared.error
    return {"grade": Grades.of(result).compared.word, "stated": stated}


def in_order(truth, estimates, groups=None) -> float:
    """Return the share of pairs in the right order, with each item counting equally."""
    frame = pd.DataFrame({"truth": truth, "estimate": estimates})
    parts = [part for _, part in frame.groupby(groups)] if groups is not None else [frame]
    shares = []
    for part in parts:
        true, estimated = (np.sign(np.subtract.outer(k, k)) for k in part.to_numpy().T)
        shares.append((1 + (true * estimated).sum() / np.abs(true).sum()) / 2)
    return float(np.average(shares, weights=[len(part) for part in parts]))


def simulated(
    size: int, n_groups: int, n_mentions: int, noise: float, features: bool, seed
) -> dict:
    """Each item is in about `n_mentions` pairs, all in its group. The features are of no use."""
    rng, n = np.random.default_rng([size, n_mentions, int(noise), seed]), size * n_groups
    y, groups = rng.standard_normal(n), np.arange(n) // size
    first = rng.integers(n, size=n * n_mentions // 2)
    second = groups[first] * size + (first + rng.integers(1, size, len(first))) % size
    said = y[first] - y[second] + noise * rng.standard_normal(len(first)) > 0
    model, X = PairRegressor(random_state=seed), rng.standard_normal((n, 2)) if features else None
    fit = graded(model, X, Comparisons(first, second, said, n_items=n))
    return fit | {"true": in_order(y, model.item_estimates_["estimate"], groups)}


def sorted_into_classes(n: int, n_mentions: int, wrong: float, seed: int) -> dict:
    """Two classes, and features of no use."""
    rng = np.random.default_rng([n, n_mentions, seed])
    y, first = rng.random(n) < 0.5, rng.integers(n, size=n * n_mentions // 2)
    second = (first + rng.integers(1, n, len(first))) % n
    same = (y[first] == y[second]) ^ (rng.random(len(first)) < wrong)
    model = PairClassifier(random_state=seed)
    fit = graded(model, rng.standard_normal((n, 2)), Similarities(first, second, same, n_items=n))
    right = np.mean(model.item_estimates_["estimate"] == y)
    return fit | {"true": max(right, 1 - right)}


def halves(path: Path, seed: int) -> dict:
    """Fit half of a study's judges, and correlate its estimates with the other half's."""
    rows = pd.read_csv(path, dtype=str).query("winner != loser")
    judges = np.random.default_rng(seed).permutation(rows["judge"].unique())
    chosen, ids = rows["judge"].isin(judges[::2]), np.unique(rows[["winner", "loser"]])
    fits, models = [], [PairRegressor(random_state=seed) for _ in range(2)]
    for model, half in zip(models, (rows[chosen], rows[~chosen]), strict=True):
        fits.append(graded(model, None, Comparisons.from_frame(half, ids)))
    both = np.all([model.item_estimates_["answers"] > 0 for model in models], axis=0)
    tau = kendalltau(*(model.item_estimates_["estimate"][both] for model in models)).statistic
    # For normal values, the halves correlate as the product of their correlations with the truth.
    of_half, of_rest = (np.cos(np.pi * (1 - fit["stated"])) for fit in fits)
    correlation = np.sqrt(np.clip(np.sin(np.pi * tau / 2) * of_half / of_rest, 0, 1))
    return fits[0] | {"true": 1 - np.arccos(correlation) / np.pi, "study": path.stem}


def labelled(folder: Path, seed: int) -> dict:
    """With 100 labels, the verdict is about the true order."""
    items = pd.read_csv(folder / "items.csv", index_col=0)
    y = pd.read_csv(folder / "truth.csv", index_col=0).iloc[:, 0][items.index].to_numpy()
    pairs = Comparisons.from_frame(pd.read_csv(folder / "pairs.csv", dtype=str), items.index)
    known = np.random.default_rng(seed).permutation(len(y)) < 100
    model = PairRegressor(np.sort(y), random_state=seed)
    fit = graded(model, items if items.shape[1] else None, pairs, np.where(known, y, np.nan))
    return fit | {"true": in_order(y[~known], model.item_estimates_["estimate"][~known])}


def photos(folder: Path, seed: int) -> dict:
    """Sort the photos into classes by the crowd's answers alone."""
    y = pd.read_csv(folder / "truth.csv", index_col=0).iloc[:, 0]
    pairs = Similarities.from_frame(pd.read_csv(folder / "pairs.csv", dtype=str), y.index)
    fit = graded(model := PairClassifier(y.nunique(), random_state=seed), None, pairs)
    return fit | {"true": best_naming_accuracy(y, model.item_estimates_["estimate"])}


def by_grade(name: str, fits: list[dict], good: float = GOOD) -> list[list[str]]:
    rows, table = [], pd.DataFrame(fits)
    for grade in GRADES:
        if len(part := table[table["grade"] == grade]):
            means = [f"{part[column].mean():.0%}" for column in ("stated", "true")]
            reached = [f"{(part['true'] >= bar).mean():.0%}" for bar in (good, good - 0.05)]
            rows.append([name, grade, str(len(part)), *means, *reached])
    return rows


def main() -> None:
    options = arguments(__doc__, repeats=4)
    seeds, people, rows = range(options.repeats), options.data / "people", []
    designs = {
        "One set": [(15, 1), (40, 1), (150, 1)],
        "Groups": [(4, 40), (10, 12)],
    }
    for (name, sizes), features in itertools.product(designs.items(), (False, True)):
        cases = itertools.product(sizes, (4, 10, 30), (0.5, 1, 2, 4), seeds)
        fits = [
            simulated(*size, n_mentions, noise, features, k) for size, n_mentions, noise, k in cases
        ]
        rows += by_grade(name + ", useless features" * features, fits)
    cases = itertools.product((15, 40, 150), (4, 10, 30), (False, True), seeds)
    rows += by_grade("Coin tosses", [simulated(n, 1, m, 1e6, x, k) for n, m, x, k in cases])
    cases = itertools.product((40, 150), (4, 10, 30), (0.05, 0.2, 0.35, 0.5), seeds)
    rows += by_grade("Classes, useless features", [sorted_into_classes(*k) for k in cases], 0.85)
    studies = sorted(set(people.glob("judging/*.csv")) - {people / "judging/index.csv"})
    rows += by_grade("28 studies", [halves(*k) for k in itertools.product(studies, seeds)])
    for name in ("movie_reviews", "reading_level", "villages"):
        rows += by_grade(name, [labelled(people / name, seed) for seed in seeds])
    for name in ("dogs", "birds"):
        rows += by_grade(name, [photos(people / name, 0)], 0.85)
    write_table(
        "rankings", ["Answers", "Grade", "Fits", "Stated", "True", "Truly good", "Or nearly"], rows
    )


if __name__ == "__main__":
    main()
