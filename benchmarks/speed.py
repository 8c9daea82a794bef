"""A whole fit beside its peers, on the same data and threads. It needs the extra `benchmarks`."""

import argparse
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from timeit import timeit
from typing import Any

import numpy as np
from scipy.stats import spearmanr
from sklearn.datasets import make_friedman1
from sklearn.linear_model import LogisticRegression

from benchmarks.common import VALUES, split
from benchmarks.measure import Cost, Meter, apart, median_of
from benchmarks.results import write_table
from pairlearn import (
    CIPSClassifier,
    Comparisons,
    PairRegressor,
    RiskApproximationRegressor,
    Similarities,
    metrics,
)
from pairlearn._export.entry import exported

N_NEW = 50_000
SOLVERS = ("lbfgs", "newton-cg", "newton-cholesky")
Row = tuple[str, str, Cost, Cost]


def linear_data(n_items: int, width: int, correlation: float) -> tuple[Any, Any]:
    """Neighbouring columns are correlated, and the features explain 80% of the variance."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_items, width))
    for j in range(1, width if correlation else 0):
        X[:, j] = correlation * X[:, j - 1] + np.sqrt(1 - correlation**2) * X[:, j]
    signal = X @ rng.standard_normal(width)
    return X, signal / signal.std() + 0.5 * rng.standard_normal(n_items)


def ordered(scores: Any, y: Any) -> float:
    """Return the share of pairs of new items that the scores put in the right order."""
    pairs = Comparisons.simulate(y, 1_000_000, random_state=1)
    return np.mean((scores[pairs.first] > scores[pairs.second]) == pairs.outcome)


def linear(correlation: float, solver: str | None, options: dict[str, Any]) -> Cost:
    X, y = linear_data(N_NEW + 100_000, 100, correlation)
    pairs = Comparisons.simulate(y[N_NEW:], 1_000_000, random_state=0)
    with Meter() as meter:
        if solver:
            differences = X[N_NEW:][pairs.first]
            for start in range(0, pairs.n_pairs, 10_000):
                part = slice(start, start + 10_000)
                differences[part] -= X[N_NEW:][pairs.second[part]]
            meter.start = time.perf_counter()  # The peer is not charged the time for these.
            model = LogisticRegression(solver=solver, fit_intercept=False, max_iter=1_000)
            model.fit(differences, pairs.outcome)
        else:
            model = PairRegressor(y[N_NEW:], model="linear", random_state=0, **options)
            model.fit(X[N_NEW:], pairs)
    return meter.cost(ordered(model.decision_function(X[:N_NEW]), y[:N_NEW]))


def linear_rows(data: Path) -> Iterator[Row]:
    for columns, correlation in (("independent", 0.0), ("correlated", 0.9)):
        solver = min(SOLVERS, key=lambda name: apart(linear, correlation, name, {}))
        peer = median_of(3, linear, correlation, solver, {})
        for name, options in (("", {}), (", fixed", {"penalty": 0.1, "n_folds": 0})):
            ours = median_of(3, linear, correlation, None, options)
            yield f"Linear, {columns}{name}", f"Logistic, {solver}", ours, peer


def trees(model: str | None) -> Cost:
    X, y = make_friedman1(N_NEW + 100_000, 20, noise=1.0, random_state=0)
    return boosted(X, y, N_NEW, model)


def small_trees(n_items: int, model: str | None, n_new: int = 20_000) -> Cost:
    import lightgbm  # noqa: F401 (loading it is no part of a fit)

    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_new + n_items, 20))
    y = X @ rng.standard_normal(20) / 20**0.5 + np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2]
    return boosted(X, y + 0.3 * rng.standard_normal(len(y)), n_new, model)


def boosted(X: Any, y: Any, n_new: int, model: str | None) -> Cost:
    """There are five pairs an item. With no model, fit CatBoost."""
    pairs = Comparisons.simulate(y[n_new:], 5 * (len(y) - n_new), random_state=0)
    if model:
        with Meter() as meter:
            fitted = PairRegressor(y[n_new:], model=model, random_state=0).fit(X[n_new:], pairs)
    else:
        fitted, meter = catboost(X[n_new:], pairs)
    return meter.cost(ordered(fitted.predict(X[:n_new]), y[:n_new]))


def catboost(X: Any, pairs: Comparisons) -> tuple[Any, Meter]:
    from catboost import CatBoostRanker, Pool

    pool = Pool(X, group_id=np.zeros(pairs.n_items, int), pairs=winners_first(pairs))
    ranker = CatBoostRanker(300, loss_function="PairLogit", allow_writing_files=False)
    with Meter() as meter:
        ranker.fit(pool, verbose=False)
    return ranker, meter


def winners_first(pairs: Comparisons) -> Any:
    ends = np.column_stack([pairs.first, pairs.second])
    return np.where(pairs.outcome[:, None] == 1, ends, ends[:, ::-1])


def tree_rows(data: Path) -> Iterator[Row]:
    peer = apart(trees, None)
    yield "Trees", "CatBoost", apart(trees, "trees"), peer
    yield "The default blend", "CatBoost", apart(trees, "auto"), peer


def small_tree_rows(data: Path) -> Iterator[Row]:
    for n in (3_000, 40_000):
        ours, peer = apart(small_trees, n, "trees"), apart(small_trees, n, None)
        yield f"Trees, {n:,} items", "CatBoost", ours, peer


def mnist(path: Path, by_pairlearn: bool) -> Cost:
    file = np.load(path)
    X, new = (file[name].reshape(-1, 784) / 255 for name in ("X_train", "X_test"))
    y, truth = file["y_train"] % 2, file["y_test"] % 2
    X, y = X[: 16_000 * (1 + by_pairlearn)], y[: 16_000 * (1 + by_pairlearn)]
    if by_pairlearn:
        first, second = np.arange(32_000).reshape(2, -1)
        y = Similarities(first, second, y[first] == y[second], n_items=32_000)
    model = CIPSClassifier(random_state=0) if by_pairlearn else LogisticRegression(max_iter=1_000)
    with Meter() as meter:
        model.fit(X, y)
    return meter.cost(1 - metrics.clustering_error(truth, model.predict(new)))


def classifier_rows(data: Path) -> Iterator[Row]:
    path = data / "classification" / "mnist.npz"
    yield (
        "CIPS",
        "Logistic, labels",
        *(median_of(3, mnist, path, by_pairlearn) for by_pairlearn in (True, False)),
    )


def moments(width: int) -> tuple[Cost, Cost]:
    X, y = linear_data(10_000_000, width, 0.0)
    pairs, costs = Comparisons.simulate(y, 10_000, random_state=0), []
    for _ in range(5):
        with Meter() as ours:
            model = RiskApproximationRegressor(y[:100_000]).fit(X, pairs)
        with Meter() as peer:
            X.T @ X
        costs.append((ours.cost(ordered(model.predict(X[-N_NEW:]), y[-N_NEW:])), peer.cost()))
    return tuple(sorted(side)[2] for side in zip(*costs, strict=True))


def moment_rows(data: Path) -> Iterator[Row]:
    for width in (20, 100):
        yield f"RA, {width} columns", "`X.T @ X`", *apart(moments, width)


def featureless(peer: str | None) -> Cost:
    y = np.random.default_rng(0).standard_normal(10_000)
    pairs = Comparisons.simulate(y, 1_000_000, noise=1.0, random_state=0)
    ends = winners_first(pairs)
    if peer == "choix":
        import choix

        listed = ends.tolist()
        with Meter() as meter:
            scores = choix.ilsr_pairwise(len(y), listed, alpha=1e-4)
    elif peer == "evalica":
        import evalica

        # It has no penalty, and gives all items one score if any never wins or never loses.
        # So each item also wins once and loses once against a dummy.
        dummy = np.column_stack([np.arange(len(y)), np.full(len(y), len(y))])
        winners, losers = np.vstack([ends, dummy, dummy[:, ::-1]]).T.tolist()
        with Meter() as meter:
            fitted = evalica.bradley_terry(winners, losers, [evalica.Winner.X] * len(winners))
        scores = fitted.scores.sort_index().iloc[:-1]
    else:
        with Meter() as meter:
            scores = PairRegressor(random_state=0).fit(None, pairs).item_estimates_["estimate"]
    return meter.cost(spearmanr(scores, y).statistic)


def featureless_rows(data: Path) -> Iterator[Row]:
    ours = median_of(3, featureless, None)
    for peer in ("choix", "evalica"):
        yield "No features", peer, ours, apart(featureless, peer)


def prediction(model: str, n_items: int) -> tuple[Cost, Cost]:
    """The peer is LightGBM on the fitted model's own trees."""
    X, y = make_friedman1(500_000, 20, noise=1.0, random_state=0)
    y += 5 * (X[:, 5] > 0.5) * (X[:, 6] > 0.5)  # A step, so that the blend needs trees too.
    pairs = Comparisons.simulate(y[:n_items], 5 * n_items, random_state=0)
    fitted = PairRegressor(y, model=model, random_state=0).fit(X[:n_items], pairs)
    (booster,) = (
        basis.booster for basis in fitted._result.score.terms if hasattr(basis, "booster")
    )
    encoded, costs = (X - X.mean(axis=0)) / X.std(axis=0), []
    for _ in range(3):
        with Meter() as ours:
            fitted.predict(X)
        with Meter() as peer:
            booster.predict(encoded)
        costs.append((ours.cost(), peer.cost()))
    return tuple(sorted(side)[1] for side in zip(*costs, strict=True))


def prediction_rows(data: Path) -> Iterator[Row]:
    yield "`predict`, trees", "LightGBM", *apart(prediction, "trees", 10_000)
    yield "`predict`, the blend", "LightGBM", *apart(prediction, "auto", 10_000)


def one_row(path: Path, repeats: int = 500) -> list[Cost]:
    """Time a frame's row in `predict`, in the exported file and in CatBoost, taking turns."""
    import onnxruntime
    from catboost import CatBoostRegressor

    X, new, y, _ = split(path, 0)
    X, y, row = X[:3_000], y[:3_000], new[:1]
    pairs = Comparisons.simulate(y, 5 * len(y), random_state=0)
    model = PairRegressor(y, random_state=0).fit(X, pairs)
    peer = CatBoostRegressor(300, verbose=False, allow_writing_files=False)
    peer.fit(X, y, cat_features=[*X.select_dtypes("category")])
    session = onnxruntime.InferenceSession(exported(model).SerializeToString())
    record = row.to_dict("records")[0]
    works = (
        lambda: model.predict(row),
        lambda: model.predict(record),
        lambda: session.run(None, {x.name: [[record[x.name]]] for x in session.get_inputs()}),
        lambda: peer.predict(row),
    )
    seconds = [[timeit(work, number=10) / 10 for work in works] for _ in range(repeats // 10)]
    return [Cost(median, 0) for median in np.median(seconds, axis=0)]


def one_row_rows(data: Path) -> Iterator[Row]:
    for name in ("diamonds", "housing"):
        *ours, peer = apart(one_row, data / VALUES[name])
        for form, cost in zip(("a frame", "a dict", "ONNX"), ours, strict=True):
            yield f"One row of {name}, {form}", "CatBoost", cost, peer


WORK: dict[str, Callable[[Path], Iterator[Row]]] = {
    "linear": linear_rows,
    "trees": tree_rows,
    "small-trees": small_tree_rows,
    "classifier": classifier_rows,
    "ra": moment_rows,
    "featureless": featureless_rows,
    "predict": prediction_rows,
    "one-row": one_row_rows,
}


def cells(work: str, name: str, ours: Cost, peer: Cost) -> list[str]:
    accuracies = (f"{side.accuracy:.4f}" for side in (ours, peer) if not np.isnan(side.accuracy))
    return [
        work,
        name,
        ", ".join(
            f"{x:.2f} s" if peer.seconds > 0.1 else f"{1e3 * x:.2f} ms"
            for x in (ours.seconds, peer.seconds)
        ),
        f"{(ratio := ours.seconds / peer.seconds):.{2 if ratio >= 0.01 else 3}f}",
        f"{ours.megabytes:z,.0f} MB, {peer.megabytes:z,.0f} MB",
        ", ".join(accuracies),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="the folder of data sets; see docs/evidence/data.md"
    )
    parser.add_argument("--only", choices=WORK, nargs="+", default=list(WORK))
    options = parser.parse_args()
    header = ["Work", "Peer", "Time", "Ratio", "Added memory", "Accuracy"]
    for name in options.only:
        rows = (cells(*row) for row in WORK[name](options.data))
        n_columns = 4 if name == "one-row" else 5 if name == "predict" else 6
        write_table(f"speed-{name}", header[:n_columns], (row[:n_columns] for row in rows))


if __name__ == "__main__":
    main()
