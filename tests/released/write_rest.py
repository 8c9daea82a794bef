"""Have a release pickle the classes that `write.py` leaves out.

Run it from the repository's root, with the release first on the path:

    PYTHONPATH=RELEASE/src python -m tests.released.write_rest tests/released/COMMIT-rest

It uses public names alone. Never run it again for a folder that is committed.
"""

import json
import pickle
import sys
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd

import pairlearn as pl
from pairlearn import torch as networks
from tests.released.results import results

TEXT_MODEL = "../deedd93-inputs/text_model"
WORDS = ["dull", "slow", "plain", "fine", "good", "great", "the", "film", "plot", "was"]


def values(X, y):
    order = pl.Comparisons.simulate(y, 300, random_state=0)
    embedded = pl.PairRegressor(model="linear", embeddings=TEXT_MODEL, random_state=0)
    yield "texts", embedded.fit(X, order)
    alike = pl.Similarities.simulate(y > 0.7, 300, random_state=0)
    yield "two_classes", pl.PairClassifier(model="linear", random_state=0).fit(X[["size"]], alike)
    yield "folds", pl.model_selection.PairKFold(3)
    yield "torch_probit", networks.ProbitLoss(flip_probability=0.1)
    yield "torch_same_class", networks.SameClassLoss(0.1, 0.2)
    yield "torch_learned_rates", networks.SameClassLoss(0.1, 0.2, learn_rates=True)
    yield "torch_cips", networks.CIPSLoss("hinge")
    yield "torch_sd", networks.SDLoss(0.7, same_share=0.6)
    yield "torch_bounded_ra", networks.RiskApproximationLoss(y, generator="poisson")
    dataset = networks.PairDataset(y, order)
    yield "torch_dataset", dataset
    yield "torch_batch", dataset[[0, 1, 2]]


def main(folder):
    rng = np.random.default_rng(0)
    y = rng.uniform(size=100)
    notes = [" ".join([WORDS[int(6 * value)], *rng.choice(WORDS[6:], 4)]) for value in y]
    X = pd.DataFrame({"size": (y + rng.normal(0, 0.1, 100)).round(2), "note": notes})
    folder.mkdir()
    with chdir(folder):
        X[:4].to_csv("items.csv", index=False)
        lines = []
        for name, value in values(X, y):
            Path(f"{name}.pickle").write_bytes(pickle.dumps(value))
            lines.append(f"{json.dumps(name)}: {json.dumps(results(value, X[:4]))}")
        Path("expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
