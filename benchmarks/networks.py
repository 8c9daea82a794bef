"""model="neural" on simulated pairs, beside the same network on labels. It needs `torch`."""

import argparse
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import NINE, VALUES, figure, repeat, split
from benchmarks.results import write_table
from pairlearn import Comparisons, PairClassifier, PairRegressor, Similarities
from pairlearn._data.encoders.encoder import Encoder
from pairlearn._data.tables.frames import as_table
from pairlearn._papers.bregman import BUILT_IN, BregmanLoss, Straight
from pairlearn._score.bases import Columns
from pairlearn._score.losses import LabelLoss, output_count, probabilities
from pairlearn._score.network import Inputs, Shape
from pairlearn._score.network_training import Trainer
from pairlearn._utils.extras import find_device

N_NAMING = 30
MNIST = {"Odd or even": (2, 20_000), "Ten digits": (10, 100_000)}


def on_labels(X: Any, new: Any, loss_of: Callable[[Any], Any], n_outputs: int, seed: int) -> Any:
    """Return the scores of new rows. A tenth of the labels choose when to stop."""
    encoder, rng = Encoder.fit(table := as_table(X, "X")), np.random.default_rng(seed)
    inputs = Inputs.of(Columns.of(encoder.features), encoder.encode(table))
    widths = (*Shape(None, None).widths(len(inputs.used)), n_outputs)
    trainer = Trainer(inputs, widths, find_device("cpu"), rng)
    held_out, train = np.split(rng.permutation(len(X)), [len(X) // 10])
    checks, done = [], 0
    while done < max(4_000, len(X) // 6):
        done += (steps := max(10, done // 3))
        batches = (rng.choice(train, min(256, len(train)), replace=False) for _ in range(steps))
        trainer.train((rows, loss_of(rows)) for rows in batches)
        scores = trainer.scores()[held_out]
        # Like the fit on pairs, classes are judged at their best temperature.
        factors = (1.0,) if isinstance(loss_of(held_out), BregmanLoss) else np.geomspace(0.2, 2, 12)
        checks.append((min(loss_of(held_out).value(f * scores) for f in factors), trainer.layers()))
    best = min(checks, key=lambda check: check[0])[1]
    return inputs.as_score(best)(encoder.encode(as_table(new, "X")))


def digits(path: Path, n_classes: int, n_pairs: int, device: str, seed: int) -> dict[str, float]:
    file = np.load(path)
    X, new = (file[name].reshape(-1, 784) for name in ("X_train", "X_test"))
    y, truth = file["y_train"] % n_classes, file["y_test"] % n_classes
    pairs, rng = Similarities.simulate(y, n_pairs, random_state=seed), np.random.default_rng(seed)
    model = PairClassifier(n_classes, model="neural", device=device, random_state=seed, n_jobs=1)
    start = time.process_time()
    model.fit(X, pairs)
    seconds = time.process_time() - start
    examples = [np.flatnonzero(y == k) for k in range(n_classes)]
    named = np.concatenate([rng.choice(rows, N_NAMING // n_classes, False) for rows in examples])
    right = model.name_classes(X[named], y[named]).predict(new) == truth
    rows = rng.permutation(len(y))[:n_pairs]
    labels = np.eye(n_classes)[y[rows]]
    scores = on_labels(
        X[rows], new, lambda at: LabelLoss(labels[at] / len(at)), output_count(n_classes), seed
    )
    return {
        "pairs": 1 - right.mean(),
        "own": model.summary_["estimated_error"],
        "class": max(1 - right[truth == k].mean() for k in range(n_classes)),
        "seconds": seconds,
        "n_labels": len(rows),
        "labels": np.mean(probabilities(scores).argmax(axis=1) != truth),
    }


def digit_rows(data: Path, repeats: int, device: str) -> Iterator[list[str]]:
    for name, (n_classes, n_pairs) in MNIST.items():
        runs = repeat(
            digits, repeats, data / "classification" / "mnist.npz", n_classes, n_pairs, device
        )
        yield [
            name,
            f"{n_pairs:,}",
            ", ".join(f"{error:.2%}" for error in runs["pairs"]),
            f"{runs['own'].mean():.2%}",
            f"{runs['class'].max():.1%}",
            f"{runs['seconds'].mean():.0f} s",
            f"{runs['labels'].mean():.2%} with {runs['n_labels'][0]:,}",
        ]


def values(path: Path, device: str, seed: int) -> dict[str, float]:
    X, new, y, truth = split(path, seed)
    pairs, link = Comparisons.simulate(y, 5_000, random_state=seed), Straight(0.0, 1.0)
    z = (y - y.mean()) / y.std()

    def squared(rows: Any) -> BregmanLoss:
        share = np.full(len(rows), 1 / len(rows))
        return BregmanLoss(BUILT_IN["squared"], link, share, share * z[rows])

    predictions = {"labels": y.mean() + y.std() * on_labels(X, new, squared, 1, seed)[:, 0]}
    for kind in ("auto", "trees", "neural"):
        model = PairRegressor(np.sort(y), model=kind, device=device, random_state=seed, n_jobs=1)
        predictions[kind] = model.fit(X, pairs).predict(new)
    lower, upper = model.predict_interval(new).T
    errors = {name: np.mean((each - truth) ** 2) for name, each in predictions.items()}
    return errors | {"covered": np.mean((lower <= truth) & (truth <= upper))}


def value_rows(data: Path, repeats: int, device: str) -> Iterator[list[str]]:
    means, kinds = {}, ["neural", "trees", "auto", "labels"]
    for name in NINE.split():
        means[name] = row = repeat(values, repeats, data / VALUES[name], device).mean()
        yield [name, *(figure(row[kind]) for kind in kinds), f"{row['covered']:.1%}"]
    logs = np.log(pd.DataFrame(means)).mean(axis=1)
    yield [
        "Geometric mean, to trees",
        *(f"{np.exp(logs[k] - logs['trees']):.2f}" for k in kinds),
        "",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="the folder of data sets; see docs/evidence/data.md"
    )
    parser.add_argument("--repeats", type=int, help="seeds to run: 2 for MNIST and 5 for tables")
    parser.add_argument("--only", choices=("mnist", "tables"))
    parser.add_argument("--device", default="cpu", help="where the fits on pairs train")
    given = parser.parse_args()
    if given.only != "tables":
        header = "Classes|Pairs|Error, by seed|Own estimate|Worst class|CPU time|Network on labels"
        write_table(
            "networks-mnist",
            header.split("|"),
            digit_rows(given.data, given.repeats or 2, given.device),
        )
    if given.only != "mnist":
        header = "Table|Network|Trees|The default|Network on labels|Covered"
        write_table(
            "networks-tables",
            header.split("|"),
            value_rows(given.data, given.repeats or 5, given.device),
        )


if __name__ == "__main__":
    main()
