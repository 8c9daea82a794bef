"""The poster's Table 1, measured: CIPS, SD and SLLC on MNIST as the classes grow uneven."""

from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.papers.mnist import independent_pairs, odd_or_even
from benchmarks.papers.runner import BLUE, GREEN, ORANGE, Setting, write_columns
from pairlearn import CIPSClassifier, SDClassifier, SLLCClassifier

PRIORS = (0.5, 0.52, 0.55, 0.6, 0.7, 0.8, 0.9)
N_PAIRS, FEW, REPEATS = 2_000, 20, 10
STYLES = {
    "CIPS, sign from 20 labels": (BLUE, "-"),
    "CIPS, sign from the prior": (BLUE, "--"),
    "SD": (ORANGE, "-"),
    "SLLC, 2,000 labels": (GREEN, "-"),
    "SLLC, 20 labels": (GREEN, "--"),
}


def run(data: Path, prior: float, seed: int) -> dict[str, float]:
    X, y, X_test, y_test = odd_or_even(data)
    rng = np.random.default_rng(seed)
    wanted = (rng.random(2 * N_PAIRS + FEW) < prior).astype(int)
    rows = np.empty(len(wanted), dtype=int)
    for label in (0, 1):
        places = wanted == label
        rows[places] = rng.choice(np.flatnonzero(y == label), places.sum(), replace=False)
    (X_few, X), (few, y) = np.split(X[rows], [FEW]), np.split(wanted, [FEW])
    pairs = independent_pairs(y)

    def error(predicted: Any) -> float:
        """The test error in a population with this prior."""
        wrong = predicted != y_test
        return 100 * (prior * wrong[y_test == 1].mean() + (1 - prior) * wrong[y_test == 0].mean())

    def sllc(X: Any, y: Any) -> Any:
        one_class = len(set(y)) == 1
        return y[0] if one_class else SLLCClassifier(random_state=seed).fit(X, y).predict(X_test)

    cips = CIPSClassifier(prior=prior, random_state=seed).fit(X, pairs)
    by_prior = error(cips.predict(X_test))
    sd = SDClassifier(prior, random_state=seed)
    errors = (
        error(cips.name_classes(X_few, few).predict(X_test)),
        by_prior,
        np.nan if prior == 0.5 else error(sd.fit(X, pairs).predict(X_test)),
        error(sllc(X[:N_PAIRS], y[:N_PAIRS])),
        error(sllc(X_few, few)),
    )
    return {"prior": prior, "seed": seed, **dict(zip(STYLES, errors, strict=True))}


def report(setting: Setting) -> None:
    cases = ((setting.data, prior, seed) for prior in PRIORS for seed in setting.seeds(REPEATS))
    runs = setting.run(run, cases)
    groups = runs.groupby("prior")[list(STYLES)]
    labels = {"xlabel": "Share of odd digits", "ylabel": "Test error, %", "ylim": (0, None)}
    title = "MNIST, 2,000 simulated pairs"
    setting.plot(groups.mean(), groups.sem(), STYLES, logarithmic="", title=title, **labels)
    wrong = 100 * (runs["CIPS, sign from the prior"] > 50).groupby(runs["prior"]).mean()
    table = groups.mean().assign(**{"Wrong signs from the prior": wrong})
    write_columns("bao-priors", table, "Prior", "{:.1f}".format)
