"""How near an exported file comes to `predict`, and how often `compare(judged=True)` is right."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd

from benchmarks.common import CLASSES, VALUES, arguments, repeat, split
from benchmarks.people import by_id
from benchmarks.results import write_table
from pairlearn import Comparisons, PairClassifier, PairRegressor, Similarities
from pairlearn._export.entry import exported
from pairlearn.model_selection import PairKFold

PARTS = ("export", "judged")
JUDGED = ("molecules", "movie_reviews", "villages")


def gaps(path: Path, has_classes: bool, seed: int) -> dict[str, float]:
    """Fit the default model to 5,000 pairs, and give both it and its file every held-out row."""
    warnings.simplefilter("ignore")
    X, new, y, _ = split(path, seed)
    kind = Similarities if has_classes else Comparisons
    model: Any = PairClassifier(len(set(y))) if has_classes else PairRegressor(y)
    model.set_params(random_state=seed, n_jobs=1).fit(X, kind.simulate(y, 5_000, random_state=seed))
    session = onnxruntime.InferenceSession(content := exported(model).SerializeToString())
    feeds = {}
    for entry in session.get_inputs():
        cells = new[[entry.name]]
        is_text = entry.type == "tensor(string)"
        feeds[entry.name] = (
            cells.astype(object).fillna("").to_numpy() if is_text else cells.to_numpy(float)
        )
    prediction, *rest = session.run(None, feeds)
    facts = {"rows": len(new), "size": len(content) / 1e6}
    if has_classes:
        differ = np.sum(prediction != model.predict(new))
        return facts | {"gap": np.abs(rest[0] - model.predict_proba(new)).max(), "differ": differ}
    predicted, differ = (
        model.predict(new),
        np.sum(np.transpose(rest) != model.predict_interval(new)),
    )
    return facts | {"gap": np.abs(prediction - predicted).max() / predicted.std(), "differ": differ}


def export_rows(data: Path, repeats: int) -> Iterator[list[str]]:
    for name, file in (VALUES | CLASSES).items():
        runs = repeat(gaps, repeats, data / file, name in CLASSES)
        totals = (f"{runs[key].sum():,.0f}" for key in ("rows", "differ"))
        yield [
            name,
            next(totals),
            f"{runs['gap'].max():.0e}",
            next(totals),
            f"{runs['size'].max():.1f}",
        ]


def chances(folder: Path, seed: int) -> dict[str, float]:
    """Predict the answers among held-out items, in five folds. A tie is half a pick."""
    warnings.simplefilter("ignore")
    X = by_id(folder / "items.csv")
    pairs = Comparisons.from_frame(pd.read_csv(folder / "pairs.csv", dtype=str), X.index)
    parts = []
    for train, test in PairKFold(random_state=seed).split(X, pairs):
        model = PairRegressor(random_state=seed, n_jobs=1).fit(X.iloc[train], pairs[train])
        rows, new = X.iloc[test], pairs[test]
        sides = rows.iloc[new.first], rows.iloc[new.second]
        parts.append(
            [model.compare(*sides), model.compare(*sides, judged=True), new.outcome, new.weight]
        )
    larger, picked, outcome, weight = np.hstack(parts)
    figures = {
        "larger": np.maximum(larger, 1 - larger),
        "picked": np.maximum(picked, 1 - picked),
        "agreed": np.where(picked > 0.5, outcome, 1 - outcome),
    }
    weights = {"all": weight, "sure": weight * (figures["larger"] > 0.9)}
    return {
        f"{name}, {among}": np.average(values, weights=weights[among])
        for among in weights
        for name, values in figures.items()
    }


def main() -> None:
    options = arguments(__doc__, 4, PARTS)
    only = options.only or PARTS
    if "export" in only:
        header = ["Table", "Rows", "Largest gap", "Bounds or classes that differ", "MB"]
        write_table(
            "shipping-export", header, export_rows(options.data, max(options.repeats // 2, 1))
        )
    if "judged" in only:
        means = (
            repeat(chances, options.repeats, options.data / "people" / name).mean()
            for name in JUDGED
        )
        write_table(
            "shipping-judged",
            [
                "Answers",
                *(titles := ["`compare`", "`judged=True`", "Agreed"]),
                *(f"Sure: {x}" for x in titles),
            ],
            ([name, *(f"{x:.1%}" for x in mean)] for name, mean in zip(JUDGED, means, strict=True)),
        )


if __name__ == "__main__":
    main()
