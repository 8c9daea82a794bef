"""How often the intervals of `analyze` hold the truth, how wide they are, and what they cost."""

import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf

import pairlearn
from benchmarks.common import VALUES, arguments, repeat
from benchmarks.measure import apart, megabytes
from benchmarks.results import write_table
from pairlearn import Comparisons, Target

N_ROWS = 2_000
CASES = {
    "4,000 pairs": {},
    "4,000 pairs, the rows' own values as the target": {"target": "own"},
    "1,000 pairs": {"n_pairs": 1_000},
    "Noise of 0.5 on the wage": {"noise": 0.5},
    "A tenth of the answers wrong": {"wrong": 0.1},
    "A target of 200 values": {"target": "small"},
    "Stratified, with weights": {"stratified": True},
    "A fifth at 0, top-coded, in brackets": {"target": "brackets"},
    "Judges who overrate school, and 200 labels": {"labels": 200},
}
PARTS = ("wages", "tables", "villages", "cost")
TABLES = ("airfoil", "concrete", "powerplant", "whitewine", "abalone", "diamonds")
COLUMNS = "education + experience + ethnicity + smsa + region + parttime"
GROUPS = ("region", "parttime", "ethnicity", "smsa")
OF_VILLAGES = "hhsize + hhage + pcfloor + motorcycle + tv"


def findings(analysis: Any, line: float, outcome: str) -> pd.DataFrame:
    tables = {"Coefficients": analysis.regress(f"{outcome} ~ {COLUMNS}")}
    tables |= {"Means": analysis.mean("region"), "Gini": analysis.gini()}
    tables |= {"Medians": analysis.quantile(0.5, "region")}
    frames = {name: pd.DataFrame(table) for name, table in tables.items()}
    shares = (pd.DataFrame(analysis.share_below(line, by)) for by in GROUPS)
    return pd.concat(frames | {"Shares": pd.concat(shares, ignore_index=True)})


def truths(table: pd.DataFrame, line: float, outcome: str, terms: pd.Series) -> np.ndarray:
    y = np.sort(table["value"])
    gini = (2 * np.arange(1, len(y) + 1) - len(y) - 1) @ y / (len(y) * y.sum())
    by_region, poor = table.groupby("region")["value"], table["value"] < line
    shares = [poor.groupby(table[by]).mean() for by in GROUPS]
    slopes = labelled(table, outcome, COLUMNS).params[terms]
    return np.hstack([slopes, by_region.mean(), gini, by_region.median(), *shares])


def labelled(table: pd.DataFrame, outcome: str, columns: str, weights: Any = 1.0) -> Any:
    formula = f"{outcome.replace('log', 'np.log')} ~ {columns}"
    return smf.wls(formula, table, weights=weights).fit(cov_type="HC1")


def of_wages(path: Path, case: dict[str, Any], seed: int) -> dict[Any, float]:
    table, rng = pd.read_csv(path).rename(columns={"wage": "value"}), np.random.default_rng(seed)
    line, outcome, kind = table["value"].quantile(0.2), "log(value)", case.get("target")
    if kind == "brackets":
        table["value"], outcome = (
            table["value"].clip(upper=1_400) * (table["value"] >= line),
            "value",
        )
    rows, weights = rng.choice(len(table), N_ROWS, replace=False), None
    if case.get("stratified"):  # By a rough guess of the wage, which is no column
        chances = 1 + 3 * (np.log(table["value"].to_numpy()) + rng.normal(size=len(table)) < 5.7)
        rows = np.flatnonzero(rng.random(len(table)) < N_ROWS * chances / chances.sum())
        weights = 1 / chances[rows]
    sample, target = table.iloc[rows], table["value"].to_numpy()
    if kind == "brackets":
        edges = [0, line, 350, 450, 550, 700, 850, 1_000, 1_200, 1_400]
        counts = np.histogram(target, [*edges, np.inf])[0]
        target = Target.from_brackets([0, *edges, 1_400], np.insert(counts, 1, 0))
    elif kind:
        target = sample["value"] if kind == "own" else rng.choice(target, 200)
    n_pairs = case.get("n_pairs", 4_000)
    seen = (
        sample["value"] * np.exp(sample["education"] / 10) if "labels" in case else sample["value"]
    )
    labels = dict(enumerate(sample["value"][: case.get("labels", 0)]))
    pairs = Comparisons.simulate(seen, n_pairs, noise=case.get("noise", 0), random_state=rng)
    turned = rng.random(n_pairs) < case.get("wrong", 0)
    answers = np.where(turned, 1 - pairs.outcome, pairs.outcome)
    pairs = Comparisons(pairs.first, pairs.second, answers, n_items=len(rows))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        X, start = sample.drop(columns="value"), time.process_time()
        analysis = pairlearn.analyze(
            X, pairs, target, labels=labels, sample_weight=weights, random_state=seed, n_jobs=1
        )
        results, seconds = findings(analysis, line, outcome), time.process_time() - start
    slopes = results.loc["Coefficients"].set_index("term")
    truth = truths(table, line, outcome, slopes.index)
    plain = labelled(sample, outcome, COLUMNS, 1.0 if weights is None else weights)
    return {
        **{("ratio", term): ratio for term, ratio in (slopes["se"] / plain.bse).items()},
        **((results["lower"] <= truth) & (truth <= results["upper"])).to_dict(),
        ("converged", 0): analysis.summary["converged"],
        ("seconds", 0): seconds,
    }


def wage_row(name: str, results: pd.DataFrame) -> list[str]:
    means = pd.Series(results.mean().to_numpy(float), pd.MultiIndex.from_tuples(results.columns))
    kinds = ("Coefficients", "Means", "Medians", "Shares")
    return [
        name,
        *(f"{means[k].mean():.0%} ({means[k].min():.0%})" for k in kinds),
        f"{means['Gini'].mean():.0%}",
        f"{means['ratio'].mean():.2f} ({means['ratio'].max():.2f})",
        f"{means['converged'].mean():.0%}",
        f"{means['seconds'].mean():.1f}",
    ]


def of_table(path: Path, seed: int) -> dict[str, float]:
    """Regress the last column on all others, in 1,000 rows drawn with replacement."""
    table, rng = pd.read_csv(path), np.random.default_rng(seed)
    table.columns = [*(f"x{k}" for k in range(table.shape[1] - 1)), "value"]
    sample, columns = table.iloc[rng.choice(len(table), 1_000)], " + ".join(table.columns[:-1])
    outcome = "log(value)" if path.stem == "diamonds" else "value"
    pairs = Comparisons.simulate(sample["value"], 2_000, random_state=rng)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        analysis = pairlearn.analyze(
            sample.iloc[:, :-1], pairs, table["value"], random_state=seed, n_jobs=1
        )
        results = pd.DataFrame(analysis.regress(f"{outcome} ~ {columns}")).set_index("term")
    truth, plain = (
        labelled(table, outcome, columns).params[results.index],
        labelled(sample, outcome, columns),
    )
    bounds = plain.conf_int().loc[results.index]
    return {
        "held": truth.between(results["lower"], results["upper"]).mean(),
        "labels": truth.between(bounds[0], bounds[1]).mean(),
        "ratio": (results["se"] / plain.bse).median(),
        "converged": analysis.summary["converged"],
    }


def of_villages(folder: Path, n_labels: int, seed: int) -> dict[str, float]:
    items = pd.read_csv(folder / "items.csv", index_col="id")
    truth = pd.read_csv(folder / "truth.csv", index_col="id").iloc[:, 0][items.index].to_numpy()
    pairs = Comparisons.from_frame(pd.read_csv(folder / "pairs.csv"), items.index)
    rows = np.random.default_rng(seed).choice(len(items), n_labels, replace=False)
    target, labels = pd.read_csv(folder / "target.csv"), {row: truth[row] for row in rows}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        analysis = pairlearn.analyze(
            items, pairs, target, labels=labels, random_state=seed, n_jobs=1
        )
    results, table = analysis.regress(f"value ~ {OF_VILLAGES}"), items.assign(value=truth)
    true = labelled(table, "value", OF_VILLAGES).params.to_numpy()
    line = np.quantile(truth, 0.2)
    poor, shares = (
        analysis.share_below(line, "tv"),
        (table["value"] < line).groupby(items["tv"]).mean(),
    )
    pooled = analysis.pool(lambda frame: labelled(frame, "value", OF_VILLAGES))

    def held(bounds: Any, expected: Any) -> float:
        return np.mean((bounds["lower"] <= expected) & (expected <= bounds["upper"]))

    result = {"held": held(results, true), "shares": held(poor, shares), "pool": held(pooled, true)}
    if n_labels:
        alone = smf.ols(f"value ~ {OF_VILLAGES}", table.iloc[rows]).fit().conf_int()
        result["width"] = np.mean((results["upper"] - results["lower"]) / (alone[1] - alone[0]))
    return result | {"size": results["estimate"][1], "true": true[1]}


def cost(path: Path, n_rows: int, analyse: bool, times: int) -> tuple[float, float]:
    """Return the median seconds, once the libraries are loaded, and the process's peak in MB."""
    sample, seconds = pd.read_csv(path).sample(n_rows, replace=n_rows > N_ROWS, random_state=0), []
    X, y = sample.iloc[:, :-1], sample["wage"].to_numpy()
    pairs = Comparisons.simulate(y, 2 * n_rows, random_state=0)
    for seed in range(times):
        start = time.perf_counter()
        if analyse:
            findings(
                pairlearn.analyze(X, pairs, y, random_state=seed), np.quantile(y, 0.2), "log(value)"
            )
        else:
            pairlearn.PairRegressor(y, random_state=seed).fit(X, pairs)
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds)), megabytes()


def main() -> None:
    options = arguments(__doc__, 100, PARTS)
    path, only = options.data / VALUES["cps1988"], options.only or PARTS
    if "wages" in only:
        header = ["Coefficients", "Regional means", "Regional medians", "Shares in poverty", "Gini"]
        write_table(
            "findings-wages",
            ["", *header, "Standard errors", "Converged", "Seconds"],
            (
                wage_row(k, repeat(of_wages, options.repeats, path, case))
                for k, case in CASES.items()
            ),
        )
    if "tables" in only:
        rows = []
        for name in TABLES:
            results = repeat(of_table, options.repeats // 2, options.data / VALUES[name]).mean()
            held, labels, converged = (f"{results[k]:.0%}" for k in ("held", "labels", "converged"))
            rows.append([name, held, labels, f"{results['ratio']:.2f}", converged])
        write_table(
            "findings-tables",
            ["", "Coefficients", "With every label", "Standard errors", "Converged"],
            rows,
        )
    if "villages" in only:
        rows = []
        for n in (0, 50, 200, 800):
            results = repeat(
                of_villages, options.repeats if n else 2, options.data / "people/villages", n
            ).mean()
            held = (f"{results[key]:.0%}" for key in ("held", "shares", "pool"))
            width = f"{results['width']:.2f}" if n else ""
            rows.append([str(n), *held, width, f"{results['size']:.3f} ({results['true']:.3f})"])
        write_table(
            "findings-villages",
            ["Labels", "Coefficients", "Shares", "By `pool`", "Width", "Household size"],
            rows,
        )
    if "cost" in only:
        rows = []
        for n_rows, times in ((N_ROWS, 7), (100_000, 1)):
            fit = apart(cost, path, n_rows, False, times)[0]
            seconds, peak = apart(cost, path, n_rows, True, times)
            rows.append([f"{n_rows:,}", f"{seconds:.1f}", f"{seconds / fit:.1f}", f"{peak:,.0f}"])
        write_table("findings-cost", ["Rows", "Seconds", "In default fits", "Peak MB"], rows)


if __name__ == "__main__":
    main()
