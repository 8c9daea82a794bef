"""Bao et al.'s experiment: MNIST's odd digits against its even ones, with a linear model."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegressionCV
from sklearn.neural_network import MLPClassifier

from benchmarks.papers.runner import BLUE, GREY, Setting, write_columns
from pairlearn import CIPSClassifier, Similarities
from pairlearn.metrics import clustering_error

FILE = "classification/mnist.npz"
SIZES = (200, 500, 1_000, 2_000, 4_000, 8_000, 16_000)
REPEATS = 5
STYLES = {
    "Labels, SGD": (GREY, "-"),
    "CIPS, SGD": (BLUE, "-"),
    "Labels, tuned": (GREY, "--"),
    "CIPS, defaults": (BLUE, "--"),
}


@cache
def odd_or_even(data: Path) -> tuple[Any, ...]:
    """Return X, y, X_test and y_test, with pixels from 0 to 1 and class 1 for an odd digit."""
    with np.load(data / FILE) as file:
        X, X_test = (file[key].reshape(len(file[key]), -1) for key in ("X_train", "X_test"))
        scale = np.float32(255)
        return X / scale, file["y_train"] % 2, X_test / scale, file["y_test"] % 2


def independent_pairs(y: Any) -> Similarities:
    """Pair each row of the first half with one of the second, and answer from the classes."""
    first, second = np.arange(len(y)).reshape(2, -1)
    return Similarities(first, second, y[first] == y[second], n_items=len(y))


def run(data: Path, size: int, seed: int) -> dict[str, float]:
    X, y, X_test, y_test = odd_or_even(data)
    rows = np.random.default_rng(seed).permutation(len(y))[: 2 * size]
    X, y, pairs = X[rows], y[rows], independent_pairs(y[rows])
    poster = CIPSClassifier(solver="sgd", standardize=False, random_state=seed).fit(X, pairs)
    epochs = poster.summary_["epochs"]
    # With no hidden layer this is logistic regression, by the same steps as `poster` takes.
    batch_size = min(poster.batch_size, size)
    same_steps = MLPClassifier(
        hidden_layer_sizes=(),
        solver="sgd",
        momentum=0,
        learning_rate_init=poster.learning_rate,
        batch_size=batch_size,
        alpha=1e-4 * batch_size,
        max_iter=epochs,
        n_iter_no_change=epochs,
        random_state=seed,
    )
    tuned = LogisticRegressionCV(Cs=np.logspace(-2, 0, 5), cv=3, scoring="neg_log_loss")
    models = (
        same_steps.fit(X[:size], y[:size]),
        poster,
        tuned.fit(X[:size], y[:size]),
        CIPSClassifier(random_state=seed).fit(X, pairs),
    )
    errors = (100 * clustering_error(y_test, model.predict(X_test)) for model in models)
    return {"size": size, "seed": seed, **dict(zip(STYLES, errors, strict=True))}


def report(setting: Setting) -> None:
    cases = ((setting.data, size, seed) for size in SIZES for seed in setting.seeds(REPEATS))
    groups = setting.run(run, cases).groupby("size")[list(STYLES)]
    means = groups.mean()
    labels = {"xlabel": "Simulated pairs, or labels", "ylabel": "Test error, %"}
    setting.plot(means, groups.sem(), STYLES, logarithmic="x", title="MNIST, odd or even", **labels)
    write_columns("bao-mnist", means, "Pairs, or labels", "{:.1f}".format)
