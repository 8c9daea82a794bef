"""Have a release write models of each kind of input, and a study from `ask` and from `collect`.

Run it from the repository's root, with the release first on the path:

    PYTHONPATH=RELEASE/src python -m tests.released.write_inputs tests/released/COMMIT-inputs

It uses public names alone. Never run it again for a folder that is committed.
"""

import json
import pickle
import shutil
import signal
import subprocess
import sys
from contextlib import chdir, closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.stats import rankdata

import pairlearn as pl
from tests.chat_server import ChatServer
from tests.media import reviews, text_model, vision_model, write_photos
from tests.released.results import results
from tests.synthetic import bands, make_people
from tests.visitors import Visitor, collecting

N_NEW = 8


def estimators(X, y):
    rng, n = np.random.default_rng(0), len(y)
    plain, own = X.drop(columns=["review", "photo"]), {"model": "linear", "random_state": 0}
    order = pl.Comparisons.simulate(y, 1_200, noise=0.2, random_state=0)
    labels = np.where(np.arange(n) < 60, y, np.nan)
    yield "labels", pl.PairRegressor(y, **own).fit(plain, order, labels)
    yield "labels_alone", pl.PairRegressor(**own).fit(plain, order, labels)
    targets = {shop: y[X["shop"] == shop] for shop in "xy"}
    by_shop = pl.PairRegressor(targets, target_by="shop", **own)
    yield "groups", by_shop.fit(plain, order, sample_weight=rng.uniform(1, 3, n))
    length = {"length": order.outcome + rng.normal(0, 2, 1_200)}
    swayed = pl.Comparisons(order.first, order.second, order.outcome, n_items=n, covariates=length)
    yield "controls", pl.PairRegressor(y, **own).fit(plain, swayed)
    alike = pl.Similarities.simulate(bands(y), 1_200, random_state=0)
    known = np.where(np.arange(n) < 60, bands(y), None)
    yield "classes", pl.PairClassifier(3, **own).fit(plain, alike, known)
    yield "words", pl.PairRegressor(y, **own).fit(X.drop(columns="photo"), order)
    texts = pl.PairRegressor(y, embeddings="text_model", **own)
    yield "texts", texts.fit(X.drop(columns="photo"), order)
    photos = pl.PairRegressor(y, image_embeddings="vision_model", **own)
    yield "photos", photos.fit(X.drop(columns="review"), order)


def write_models():
    X, y = make_people(300, 0)
    X = X.reset_index(drop=True).join(reviews(300, 0)[0])
    X["photo"] = [str(path) for path in write_photos(Path("photos"), rankdata(y) / len(y))]
    text_model(Path("text_model"))
    vision_model(Path("vision_model"))
    X[:N_NEW].to_csv("items.csv", index=False)
    items, expected = pd.read_csv("items.csv", keep_default_na=False, na_values=[""]), {}
    for name, model in estimators(X, y):
        pl.save(model, f"{name}.model")
        Path(f"{name}.pickle").write_bytes(pickle.dumps(model))
        expected[name] = results(model, items)
    for path in X["photo"][N_NEW:]:
        Path(path).unlink()
    lines = (f"{json.dumps(name)}: {json.dumps(found)}" for name, found in expected.items())
    Path("expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def command(*arguments):
    line = [sys.executable, "-m", "pairlearn", *arguments]
    return subprocess.run(line, check=True, stdout=subprocess.PIPE, text=True).stdout


def write_study(folder, answer):
    folder.mkdir()
    with chdir(folder):
        texts = [f"A thing worth {7 * k % 12}" for k in range(12)]
        pd.DataFrame({"id": [*"abcdefghijkl"], "text": texts}).to_csv("items.csv", index=False)
        answer("items.csv", "--question", "Which is worth more?", "--study", "study.db")
        Path("study.json").write_text(command("study", "study.db", "--json"))
        command("study", "study.db", "-o", "pairs.csv")


def by_a_model(*usual):
    with ChatServer() as server:
        command("ask", *usual, "-n", "20", "--llm", "mock", "--base-url", server.url)


def by_people(*usual):
    with collecting(".", *usual) as (run, link, _):
        for name in ("first judge", "second judge"):
            with closing(Visitor(link)) as judge:
                judge.go(f"?judge={name.replace(' ', '+')}")
                for button in ("left", "right", "left", "left", "right"):
                    judge.press(button)
        run.send_signal(signal.SIGINT)
        run.wait()


def main(folder):
    # A model file holds the absolute path of a pretrained model, which should lead nowhere later.
    with TemporaryDirectory() as scratch, chdir(scratch):
        write_models()
        write_study(Path("ask"), by_a_model)
        write_study(Path("collect"), by_people)
        shutil.copytree(scratch, folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
