"""Texts and photos that people compared, and what photos cost. It needs `text` and `vision`."""

import os
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from PIL import Image
from sentence_transformers import SentenceTransformer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import GroupKFold

from benchmarks.common import SPREAD, arguments, repeat, spread
from benchmarks.measure import Cost, Meter, apart
from benchmarks.people import by_id
from benchmarks.results import write_table
from pairlearn import Comparisons, PairClassifier, PairRegressor, Similarities
from pairlearn.metrics import clustering_error
from pairlearn.model_selection import PairKFold

TEXT, VISION = "sentence-transformers/all-MiniLM-L6-v2", "facebook/dinov2-small"
READERS = {"pairlearn": None, "pairlearn, MiniLM": TEXT}


def answers(path: Path, X: pd.DataFrame, kind: type = Comparisons) -> Comparisons:
    frame = pd.read_csv(path, dtype=str).drop(columns="topic", errors="ignore")
    return kind.from_frame(frame, X.index)


def photos_in(path: Path) -> pd.DataFrame:
    X = by_id(path)
    return X.assign(photo=[str(path.parent / name) for name in X["photo"]])


def agreed(scores: np.ndarray, pairs: Comparisons) -> float:
    """Return the share of untied answers that the scores predict. Equal scores get half."""
    signs = np.sign(scores[pairs.first] - scores[pairs.second]) * (2 * pairs.outcome - 1)
    return float(np.mean(signs[pairs.outcome != 0.5]) + 1) / 2


def new_prompts(
    X: pd.DataFrame, pairs: Comparisons, tests: dict[str, Comparisons], seed: int
) -> dict[str, float]:
    """The first column is the prompt and the last is the reply. Four folds hold prompts out."""
    prompt, reply = X.iloc[:, 0], X.iloc[:, -1].fillna("")
    length = np.log1p(reply.str.len().to_numpy(float))
    Z = np.column_stack([SentenceTransformer(TEXT).encode(reply.tolist()), length])
    scores = {name: np.empty(len(X)) for name in (*READERS, "Logistic regression")}
    stated = []
    for train, test in GroupKFold(4, shuffle=True, random_state=seed).split(X, groups=prompt):
        seen = pairs[train]
        for name, reader in READERS.items():
            model = PairRegressor(embeddings=reader, random_state=seed, n_jobs=1)
            scores[name][test] = model.fit(X.iloc[train], seen).predict(X.iloc[test])
            stated.append(model.summary_["held_out_accuracy"])
        rival = _logistic(Z[train], seen, prompt.to_numpy()[train])
        scores["Logistic regression"][test] = rival.decision_function(Z[test])
    results = {
        f"{name}; {title}": agreed(score, truth)
        for title, truth in tests.items()
        for name, score in (scores | {"The longer wins": length}).items()
    }
    means = np.reshape(stated, (-1, len(READERS))).mean(axis=0)
    return results | {f"{name}; as stated": x for name, x in zip(READERS, means, strict=True)}


def _logistic(Z: np.ndarray, pairs: Comparisons, prompts: np.ndarray) -> LogisticRegressionCV:
    """Regress on the differences of embedding and log length, tuned on prompts held out."""
    untied = pairs.outcome != 0.5
    first, second, won = pairs.first[untied], pairs.second[untied], pairs.outcome[untied]
    signs = np.resize([1, -1], len(won))  # The files may put every winner first.
    folds = list(GroupKFold(4).split(won, groups=prompts[first]))
    rival = LogisticRegressionCV(fit_intercept=False, cv=folds, max_iter=999)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return rival.fit((Z[first] - Z[second]) * signs[:, None], (2 * won - 1) * signs)


def debates(people: Path, seed: int) -> dict[str, float]:
    X = by_id(people / "arguments/items.csv")
    pairs, clear = (answers(people / f"arguments/{name}.csv", X) for name in ("pairs", "gold"))
    return new_prompts(X, pairs, {"clear pairs": clear, "all answers": pairs}, seed)


def replies(people: Path, seed: int) -> dict[str, float]:
    X = by_id(people / "llmfao/items.csv")[["prompt_text", "answer_text"]]
    pairs = answers(people / "llmfao/pairs.csv", X)
    return new_prompts(X, pairs, {"all answers": pairs}, seed)


def reviews(people: Path, seed: int) -> dict[str, float]:
    folder = people / "movie_reviews"
    X, target = by_id(folder / "items_text.csv"), pd.read_csv(folder / "target.csv")
    pairs, stars = answers(folder / "pairs.csv", X), by_id(folder / "truth.csv").loc[X.index]
    predicted = pd.DataFrame(0.0, X.index, list(READERS))
    for train, test in PairKFold(random_state=seed).split(X, pairs):
        for k, reader in enumerate(READERS.values()):
            model = PairRegressor(target, embeddings=reader, random_state=seed, n_jobs=1)
            predicted.iloc[test, k] = model.fit(X.iloc[train], pairs[train]).predict(X.iloc[test])
    return ((predicted - stars.to_numpy()) ** 2).mean().to_dict()


def dogs(people: Path, seed: int) -> dict[str, float]:
    """Each fold's classes get their best naming."""
    X = photos_in(people / "dogs/items_photos.csv")
    pairs = answers(people / "dogs/pairs.csv", X, Similarities)
    truth, errors = by_id(people / "dogs/truth.csv").loc[X.index, "class"].to_numpy(), []
    for train, test in PairKFold(random_state=seed).split(X, pairs):
        model = PairClassifier(3, image_embeddings=VISION, random_state=seed, n_jobs=1)
        model.fit(X.iloc[train], pairs[train])
        errors.append(clustering_error(truth[test], model.predict(X.iloc[test])))
    return {"pairlearn": 1 - np.mean(errors)}


def campus(people: Path, seed: int) -> dict[str, float]:
    """Only pairs of two new photos count. The judges are scored on all pairs."""
    X, results = photos_in(people / "campus/items.csv"), {}
    for question in ("colours", "sharpness", "landscape"):
        name = "pairs.csv" if question == "colours" else f"pairs_{question}.csv"
        pairs, scores = answers(people / "campus" / name, X), []
        for train, test in PairKFold(random_state=seed).split(X, pairs):
            model = PairRegressor(image_embeddings=VISION, random_state=seed, n_jobs=1)
            predicted = model.fit(X.iloc[train], pairs[train]).predict(X.iloc[test])
            scores.append([agreed(predicted, pairs[test]), model.summary_["held_out_accuracy"]])
        titles = "pairlearn", "pairlearn, as stated", "Another judge", "Most of the other judges"
        values = *np.mean(scores, axis=0), *_among_judges(pairs)
        results |= {f"{title}; {question}": x for title, x in zip(titles, values, strict=True)}
    return results


def _among_judges(pairs: Comparisons) -> tuple[float, float]:
    """How often an untied answer is that of another judge of the pair, and of their majority."""
    ends = np.sort([pairs.first, pairs.second], axis=0)
    signs = (2 * pairs.outcome - 1) * np.where(pairs.first < pairs.second, 1, -1)
    pair = np.unique(ends, axis=1, return_inverse=True)[1].ravel()
    lead = np.bincount(pair, signs)[pair] * signs - 1
    others = np.bincount(pair, np.abs(signs))[pair] - 1
    kept = (signs != 0) & (others > 0)
    return (1 + np.mean(lead[kept] / others[kept])) / 2, (1 + np.mean(np.sign(lead[kept]))) / 2


def fit_to(folder: Path, paths: list[Path]) -> Cost:
    os.environ["PAIRLEARN_CACHE"] = str(folder)
    X = pd.DataFrame({"photo": map(str, paths)})
    pairs = Comparisons.simulate(np.arange(len(X)), 500, random_state=0)
    with Meter() as meter:
        PairRegressor(model="linear", image_embeddings=VISION, random_state=0).fit(X, pairs)
    return meter.cost()


def costs(people: Path) -> list[list[str]]:
    """Each row is a new process, whose time and memory include loading the model."""
    sources, rows = sorted((people / "dogs/photos").iterdir()), []
    for n_photos, width, ending in (
        *((n, 400, "jpg") for n in (50, 400)),
        *((50, 6_000, ending) for ending in ("jpg", "png")),
    ):
        with TemporaryDirectory() as folder:
            paths = [Path(folder, f"{k}.{ending}") for k in range(n_photos)]
            for source, path in zip(sources, paths, strict=False):
                photo = Image.open(source).convert("RGB").resize((width, width * 2 // 3))
                photo.save(path, compress_level=1)
            first, second = (apart(fit_to, Path(folder), paths) for _ in range(2))
        figures = first.seconds, second.seconds, first.megabytes
        photos = f"{n_photos} of {width:,} × {width * 2 // 3:,}, {ending}"  # noqa: RUF001
        rows.append([photos, *(f"{figure:,.0f}" for figure in figures)])
    return rows


def main() -> None:
    works = {
        "arguments": ("Answers predicted", debates),
        "llmfao": ("Answers predicted", replies),
        "reviews": ("MSE on the stars", reviews),
        "dogs": ("Accuracy", dogs),
        "campus": ("Answers predicted", campus),
    }
    options = arguments(__doc__, repeats=10, tables=[*works, "cost"])
    people, chosen = options.data / "people", options.only or [*works, "cost"]
    for work, (title, run) in works.items():
        if work in chosen:
            runs = repeat(run, options.repeats, people)
            rows = ([str(name), *spread(figures)] for name, figures in runs.items())
            write_table(f"media-{work}", [title, *SPREAD], rows, f"There are {len(runs)} repeats.")
    if "cost" in chosen:
        write_table(
            "media-cost",
            ["Photos", "First fit, s", "Second fit, s", "Added memory, MB"],
            costs(people),
        )


if __name__ == "__main__":
    main()
