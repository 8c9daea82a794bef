"""What a fit gains from a control, on simulated answers, and how often its bounds hold."""

import time
from typing import NamedTuple

import numpy as np
from scipy import stats

from benchmarks.common import arguments, repeat
from benchmarks.results import write_table
from pairlearn import Comparisons, PairRegressor


class Case(NamedTuple):
    n_items: int
    n_answers: int
    features: str
    """One of "none", "linear", "curved", or "length" for linear ones and the length."""
    varies: bool
    """Whether an item's length differs between its answers, as a model's replies do."""
    effect: float = 0.8
    noise: float = 0.7
    repeats: int = 1


CASES = {
    "Replies with features": Case(1_000, 3_000, "linear", False),
    "The same, with no sway": Case(1_000, 3_000, "linear", False, 0.0),
    "The same, with judges who never slip": Case(1_000, 3_000, "linear", False, noise=0.0),
    "A curved value": Case(1_000, 3_000, "curved", False),
    "A feature is the length": Case(1_000, 3_000, "length", False),
    "40 models, no features": Case(40, 4_000, "none", True),
    "500 items, each pair asked 5 times": Case(500, 6_000, "none", True, repeats=5),
}


def simulate(case, seed):
    """Return the features, the values and the answers. Longer items are worse, and liked."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(2 * case.n_items, 6))
    signal = X[:, 0] + 0.7 * X[:, 1] - 0.5 * X[:, 2]
    if case.features == "curved":
        signal = X[:, 0] + np.sin(2 * X[:, 1]) - 0.6 * X[:, 2] ** 2
    values = signal + 0.6 * rng.normal(size=len(X))
    values = (values - values[: case.n_items].mean()) / values[: case.n_items].std()
    length = 0.6 * (X[:, 3] - 0.5 * X[:, 0]) + 0.4 * rng.normal(size=len(X))
    if case.features == "length":
        X = np.column_stack([X, length])
    drawn = Comparisons.simulate(
        values[: case.n_items], case.n_answers // case.repeats, random_state=rng
    )
    first, second = np.tile([drawn.first, drawn.second], case.repeats)
    ratio = length[first] - length[second] + case.varies * 0.8 * rng.normal(size=len(first))
    seen = values[first] - values[second] + case.effect * ratio
    outcome = seen + case.noise * rng.normal(size=len(first)) > 0
    return X, values, (first, second, outcome), ratio


def measure(case, seed):
    X, values, answers, ratio = simulate(case, seed)
    n, found = case.n_items, {}
    for name, covariates in (("without", None), ("with", {"sway": ratio})):
        pairs, start = Comparisons(*answers, n_items=n, covariates=covariates), time.process_time()
        model = PairRegressor(values[:n], random_state=seed, n_jobs=1)
        model.fit(None if case.features == "none" else X[:n], pairs)
        own, found[f"time {name}"] = model.item_estimates_, time.process_time() - start
        guess, truth = own["estimate"], values[:n]
        found[f"held {name}"] = np.mean((own["lower"] <= truth) & (truth <= own["upper"]))
        if case.features != "none":
            guess, truth = model.predict(X[n:]), values[n:]
        found[name] = stats.spearmanr(guess, truth).statistic
    effect = {name: column[0] for name, column in model.effects_.items()}
    covered = effect["lower"] <= case.effect <= effect["upper"]
    return found | {"effect": effect["estimate"], "covered": covered}


def row(name, case, repeats):
    found = repeat(measure, repeats, case).mean()
    return [
        name,
        f"{found['without']:.2f}, {found['with']:.2f}",
        f"{found['held without']:.0%}, {found['held with']:.0%}",
        f"{found['effect']:z.2f} ({case.effect:g})",
        f"{found['covered']:.0%}",
        f"{found['time with'] / found['time without']:.1f}",
    ]


def main():
    repeats = arguments(__doc__, 60).repeats
    write_table(
        "controls",
        ["", "Rank correlation", "Items' bounds", "Effect (true)", "Its bounds", "Time"],
        (row(name, case, repeats) for name, case in CASES.items()),
    )


if __name__ == "__main__":
    main()
