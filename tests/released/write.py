"""Have a release write the files that every later one must open.

Run it from the repository's root, with the release first on the path:

    PYTHONPATH=RELEASE/src python -m tests.released.write tests/released/COMMIT

It uses public names alone. Never run it again for a folder that is committed.
"""

import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse, stats
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import pairlearn as pl
from tests.released.results import results
from tests.synthetic import bands, make_people

WORDS = np.array(
    [
        "dull",
        "slow",
        "plain",
        "fine",
        "warm",
        "bright",
        "sharp",
        "grand",
        "the",
        "a",
        "of",
        "plot",
        "cast",
        "film",
    ]
)


def table(n, seed):
    X, y = make_people(n, seed)
    rng, rank = np.random.default_rng(seed), stats.rankdata(y) / n
    mood = np.clip(8 * rank[:, None] + rng.normal(0, 1.5, (n, 3)), 0, 7).astype(int)
    words = WORDS[np.hstack([mood, rng.integers(8, 14, (n, 4))])]
    X["note"] = [" ".join(row) for row in words]
    X["joined"] = pd.Series(rng.integers(0, 3_000, n), X.index).map(
        lambda days: str(np.datetime64("2010-01-01") + days)
    )
    return X.reset_index(drop=True), y * np.where(X["age"] > 44, 1.5, 1)


def estimators(X, y, order, alike, two):
    known = np.where(np.arange(len(y)) < 30, bands(y), None)
    high = np.where(y > np.quantile(y, 0.7), "high", "low")
    yield "regressor", pl.PairRegressor(y, random_state=0).fit(X, order)
    yield "trees", pl.PairRegressor(model="trees", random_state=0).fit(X, order)
    yield "classifier", pl.PairClassifier(3, random_state=0).fit(X, alike, known)
    yield "ra", pl.RiskApproximationRegressor(y, generator="poisson").fit(X, order)
    yield "tt", pl.TargetTransformRegressor(pl.Target.from_kde(y, 3e4)).fit(X, order)
    yield "rank", pl.RankMatchRegressor(stats.norm(6e4, 1e4), random_state=0).fit(X, order)
    yield "cips", pl.CIPSClassifier(majority="low", random_state=0).fit(X, two)
    yield "sd", pl.SDClassifier(0.3, random_state=0).fit(X, two)
    yield "sllc", pl.SLLCClassifier(random_state=0).fit(X, high)
    network = pl.PairRegressor(y, model="neural", hidden_layers=(8,), random_state=0)
    yield "network", network.fit(X, order)


def others(X, y, order, alike):
    """Yield what only a pickle keeps, with any input for it that is not the table of items."""
    yield "comparisons", order, None
    yield "similarities", alike, None
    yield "winners", pl.Winners([3, 1, 3], n_items=5, weight=[1, 2, 0.5]), None
    yield "losers", pl.Losers([0, 4], n_items=5), None
    yield "sample", pl.Target.from_sample(y[:40], np.arange(40)), None
    yield "brackets", pl.Target.from_brackets([0, 2e4, 5e4, 9e4], [1, 3, 2]), None
    yield "distribution", pl.Target.from_distribution(stats.lognorm(0.5, scale=5e4)), None
    yield "questions", pl.suggest(X, 10, random_state=0), None
    yield "audit", pl.audit(None, order, y, random_state=0), None
    yield "estimate", pl.metrics.estimate_prior(alike), None
    yield "unfitted", pl.PairRegressor(pl.Target.from_sample(y[:9]), model="linear"), None
    steps = FunctionTransformer(), pl.PairRegressor(y, random_state=np.random.default_rng(0))
    yield "pipeline", make_pipeline(*steps).fit(X, order), None
    generator = pl.BregmanGenerator(np.exp, np.exp, np.exp, (-1, 2))
    yield "custom", pl.TargetTransformRegressor(y, generator=generator).fit(X, order), None
    yield "scores", pl.calibrate(np.exp(y / 2e4), order, y), np.exp(np.arange(1.0, 6))[:, None]
    yield "no_features", pl.PairRegressor(y, random_state=0).fit(None, order), np.empty((2, 0))
    wide = np.column_stack([np.log(y / y.min()), np.eye(len(y))])
    model = pl.PairRegressor(y, model="linear", random_state=0)
    yield "sparse", model.fit(sparse.csr_array(wide), order), wide[:2].round(2)
    said = np.where(order.judge == "r", 1 - order.outcome, order.outcome)
    crowd = pl.Comparisons(order.first, order.second, said, n_items=len(y), judge=order.judge)
    yield "reversed_judge", pl.PairRegressor(y, model="linear", random_state=0).fit(X, crowd), None
    battles = pd.DataFrame({"first": order.first % 5, "second": 5 + order.second % 3})
    yield "leaderboard", pl.leaderboard(battles.assign(outcome=order.outcome)), None


def networks(y, order):
    from pairlearn import torch as own

    yield "torch_ra", own.RiskApproximationLoss(y, weights=(4e4, 1e4))
    yield "torch_tt", own.TargetTransformLoss(y)
    yield "torch_sampler", own.PairSampler(order, 4, random_state=0)


def main(folder):
    folder.mkdir()
    (X, y), (items, _) = table(300, 0), table(8, 1)
    items.to_csv(folder / "items.csv", index=False)
    items = pd.read_csv(folder / "items.csv", keep_default_na=False, na_values=[""])
    drawn = pl.Comparisons.simulate(y, 1_200, noise=0.2, random_state=0)
    frame = pd.DataFrame({"first": drawn.first, "second": drawn.second})
    frame["winner"] = np.where(drawn.outcome == 1, "first", "second")
    frame["judge"], frame["weight"] = np.resize(["p", "q", "r"], 1_200), np.resize([1, 2], 1_200)
    order = pl.Comparisons.from_frame(frame, X.index)
    alike = pl.Similarities.simulate(bands(y), 1_200, random_state=0)
    two = pl.Similarities.simulate(y > np.quantile(y, 0.7), 1_200, random_state=0)
    expected = {}

    def keep(name, value, given=None):
        if given is not None and given.size:
            np.savetxt(folder / f"{name}.txt", given, "%.17g")
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(value))
        expected[name] = results(value, items if given is None else given)

    for name, model in estimators(X, y, order, alike, two):
        pl.save(model, folder / f"{name}.model")
        keep(name, model)
    for each in (*others(X, y, order, alike), *networks(y, order)):
        keep(*each)
    lines = (f"{json.dumps(name)}: {json.dumps(found)}" for name, found in expected.items())
    (folder / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
