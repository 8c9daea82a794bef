"""CIPS's Step 2: the chance of a wrong sign, which the poster says falls exponentially."""

from pathlib import Path

import numpy as np
from scipy.stats import binom

from benchmarks.papers.mnist import independent_pairs, odd_or_even
from benchmarks.papers.runner import BLUE, ORANGE, Setting, write_columns
from pairlearn import CIPSClassifier

N_LABELS = (1, 3, 5, 7, 9, 11)
N_PAIRS = {100: ORANGE, 2_000: BLUE}
REPEATS, DRAWS = 10, 100


def run(data: Path, n_pairs: int, seed: int) -> list[dict[str, float]]:
    X, y, X_test, y_test = odd_or_even(data)
    rng = np.random.default_rng(seed)
    rows = rng.permutation(len(y))[: 2 * n_pairs]
    model = CIPSClassifier(random_state=seed).fit(X[rows], independent_pairs(y[rows]))
    predicted, error = model.predict(X_test), np.mean(model.predict(X_test) != y_test)
    right = predicted if error < 0.5 else 1 - predicted
    results = []
    for n_labels in N_LABELS:
        wrong = 0
        for _ in range(DRAWS):
            few = rng.choice(len(y_test), n_labels)
            wrong += model.name_classes(X_test[few], y_test[few]).predict(X_test[:1])[0] != right[0]
        # The sign is wrong where the model errs on most of the labelled rows.
        expected = binom.sf(n_labels // 2, n_labels, min(error, 1 - error))
        results.append(
            {"pairs": n_pairs, "seed": seed, "labels": n_labels}
            | {"measured": 100 * wrong / DRAWS, "binomial": 100 * expected}
        )
    return results


def report(setting: Setting) -> None:
    cases = ((setting.data, size, seed) for size in N_PAIRS for seed in setting.seeds(REPEATS))
    means = setting.run(run, cases).pivot_table(["measured", "binomial"], "labels", "pairs")
    means.columns = [f"{size:,} pairs, {kind}" for kind, size in means.columns]
    styles = {
        f"{size:,} pairs, {kind}": (colour, line)
        for size, colour in N_PAIRS.items()
        for kind, line in (("measured", "-"), ("binomial", ":"))
    }
    labels = {"title": "CIPS on MNIST", "xlabel": "Labelled rows", "ylabel": "Wrong signs, %"}
    setting.plot(means.where(means > 0), None, styles, logarithmic="y", **labels)
    write_columns("bao-signs", means[list(styles)], "Labelled rows", "{:.2f}".format)
