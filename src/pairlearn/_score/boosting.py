"""Gradient boosting (Friedman, 2001) from the linear score, through LightGBM's custom objective.

    score(x) = linear(x) + Σ treeₜ(x)

All models of a cross-fit grow in step, and held-out answers choose the number of rounds.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
from scipy import sparse

from pairlearn._score.bases import Score, Trees, lightgbm
from pairlearn._score.cross_fit import (
    Calibration,
    Candidate,
    CrossFit,
    Learner,
    Search,
    has_stalled,
)
from pairlearn._score.design import Designs
from pairlearn._score.losses import Adjusted, Loss
from pairlearn._score.ridge import fit_linear
from pairlearn._utils.arrays import Floats, Ints, Singles

_MOST_ROUNDS = 300
_SETTINGS = {
    # LightGBM infers a leaf's rows from its curvature, which undercounts those it predicts well.
    "min_data_in_leaf": 5,
    "feature_fraction_bynode": 0.7,
    "max_delta_step": 4.0,
    # Folds run side by side, each on one thread, so the result does not depend on `n_jobs`.
    "num_threads": 1,
    "force_col_wise": True,
    "deterministic": True,
    "objective": "none",
    "metric": "none",
    "feature_pre_filter": False,
    "enable_bundle": False,  # Each fold would build the bundles anew.
    "verbosity": -1,
}
_BY_ANSWERS = {
    "learning_rate": ((8_000, 80_000), (0.25, 0.3)),
    "lambda_l2": ((200, 1_200, 4_000, 80_000), (1.5, 0.1, 0.1, 5)),
    "num_leaves": ((500, 1_200, 100_000, 400_000), (8, 15, 15, 31)),
}
"""Settings that change between some effective numbers of answers, and their values at those."""
_FOR_CATEGORIES = {"min_data_per_group": (5, 100), "cat_smooth": (3, 10), "cat_l2": (3, 10)}
"""Settings on few rows and on many. The second values are LightGBM's own, with which a category of
a few hundred rows is never split, least of all where the rows are undercounted."""


def _search_trees(search: Search) -> Candidate | None:
    if not search.designs.shared(Bins.of).can_split:
        return None
    return RoundSearch(search).run()


TREES = Learner("trees", "Boosting trees", _search_trees, min_gain=1.0)


@dataclass(frozen=True)
class _Check:
    """The fold models and the final one, at some point of the boosting."""

    calibration: Calibration
    fold_scores: list[Floats]
    rounds: list[int]
    coefficients: Sequence[Floats]


@dataclass(frozen=True)
class RoundSearch:
    """Boosting from the linear models, until held-out answers stop gaining.

    The result averages the checks that did about as well as the best, and the models that vote.
    """

    search: Search
    first_rounds: int = 5
    growth: float = 0.2
    """Gains slow down, so each check comes after this share more rounds."""
    patience: int = 3
    min_gain: float = 0.0005
    share_of_luck: float = 0.25
    """So many checks end the boosting, if they gain less than these shares of the loss and of the
    luck in it."""
    paces: tuple[float, float] = (0.6, 1.0)
    at_answers: tuple[int, int] = (4_000, 8_000)
    """Factors on the learning rate. On few answers rounds are cheap, so the steps are shorter."""
    most_trees: int = 1_000
    fewest_rounds: int = 40
    """A round has one tree an output, so many classes get fewer rounds, down to this."""
    imitation_rounds: int = 8
    """These lead the trees out of the linear model's local minimum, to a better model's."""
    fewest_for_refit: int = 5_000
    answers_a_coefficient: int = 100
    """With so many answers the linear part can't overfit, and is refitted beside the trees."""
    least_weight: float = 0.02
    """A check or a fold model that would count less than this, beside the best, is left out."""
    most_voters: int = 5
    most_rows_for_votes: int = 30_000
    """With more rows to score, the fold models' trees would take longer to apply than to grow."""

    def run(self) -> Candidate:
        cross = self.search.cross
        cap = min(max(self.most_trees // cross.task.n_outputs, self.fewest_rounds), _MOST_ROUNDS)
        growers, checks = self._boost(self._pace, round(cap / self._pace))
        weights = self._weights(checks)
        fold_scores = list(np.tensordot(weights, [check.fold_scores for check in checks], 1))
        calibration = checks[weights.argmax()].calibration
        if len(checks) > 1:
            calibration = cross.calibrate(fold_scores, calibration)
        votes = self._votes()
        fold_scores[-1] = np.tensordot(votes, np.array(fold_scores), 1)
        score = self._averaged_score(growers, votes, checks, weights)
        rounds = round(weights @ np.array([check.rounds[-1] for check in checks]))
        refit = partial(self._refit, rounds)
        return Candidate(fold_scores, calibration, score, self._linear.converged, refit, rounds)

    @property
    def _linear(self) -> Candidate:
        return self.search.earlier["linear"]

    @property
    def _pace(self) -> float:
        return float(np.interp(self.search.cross.n_answers, self.at_answers, self.paces))

    @property
    def _better_start(self) -> Candidate | None:
        """An earlier model that predicts held-out answers better than the linear one."""
        guide = self.search.guide
        return guide if guide and guide.loss < self._linear.loss else None

    def _boost(self, pace: float, most_rounds: int) -> tuple[list["Grower"], list[_Check]]:
        """Grow all models, and return them with the checks that are close to the best."""
        cross, linear = self.search.cross, self._linear
        bins, guide = self.search.designs.shared(Bins.of), self._better_start
        growers = cross.run(
            partial(Grower, bins, n_answers=cross.n_answers, pace=pace), linear.fold_scores
        )
        if guide and not cross.task.convex:
            imitate = partial(Grower.grow, n_rounds=int(self.imitation_rounds / pace))
            cross.run(imitate, growers, [*map(cross.task.imitation, guide.fold_scores, cross.seen)])
        calibration, coefficients = (guide or linear).calibration, linear.coefficients
        losses = cross.losses(calibration)
        enough = max(self.fewest_for_refit, self.answers_a_coefficient * coefficients[0].size)
        history, checks, done = list[float](), list[_Check](), 0
        while done < most_rounds:
            self.search.report((done / most_rounds) ** 0.5)
            step = min(max(self.first_rounds, int(done * self.growth)), most_rounds - done)
            cross.run(partial(Grower.grow, n_rounds=step), growers, losses)
            done += step
            if cross.n_answers >= enough:
                coefficients = cross.run(
                    self._refit_linear, growers, losses, coefficients, linear.centres
                )
            fold_scores = [grower.scores for grower in growers]
            calibration = cross.calibrate(fold_scores, calibration)
            rounds = [grower.rounds for grower in growers]
            checks.append(_Check(calibration, fold_scores, rounds, coefficients))
            weights = self._weights(checks)
            checks = list(compress(checks, weights >= self.least_weight * weights.max()))
            history.append(calibration.loss)
            by_luck = self.share_of_luck * cross.averaging_temperature / min(history)
            if has_stalled(history, self.patience, self.min_gain + by_luck):
                break
        return growers, checks

    def _refit_linear(
        self, grower: "Grower", loss: Loss, start: Floats, centre: Floats | float, steps: int = 3
    ) -> Floats:
        """Take a few steps of the linear part beside the trees, and return its coefficients.

        The trees' gains sharpen the whole score. Where its linear part is strong, they would
        otherwise spend most rounds on building that up.
        """
        design, beside = self.search.designs.linear, Adjusted(loss, rest=grower.grown)
        fit = fit_linear(design, beside, self._linear.penalty, start, steps, centre=centre)
        grower.start = design.scores(fit.coefficients)
        return fit.coefficients

    def _weights(self, checks: list[_Check]) -> Floats:
        return self.search.cross.averaging_weights([check.calibration.loss for check in checks])

    def _votes(self) -> Floats:
        """Return each model's part in the prediction.

        One booster's splits are much a matter of luck. The fold models are already grown, and
        together they see every item, so they average that out. Those with few answers count little.
        """
        cross = self.search.cross
        seen = np.array([counts.weight.sum() for counts in cross.training])
        votes = (seen / seen[-1]) ** 3
        if not cross.averaging_temperature or cross.n_rows > self.most_rows_for_votes:
            votes[:-1] = 0
        votes[votes < self.least_weight] = 0
        votes[self.most_voters : -1] = 0
        return votes / votes.sum()

    def _averaged_score(
        self, growers: list["Grower"], votes: Floats, checks: list[_Check], weights: Floats
    ) -> Score:
        """Average the models by their `votes`, and each one's checks by their `weights`."""
        rounds_by_model = np.array([check.rounds for check in checks]).T
        parts = []
        for grower, vote, ends in zip(growers, votes, rounds_by_model, strict=True):
            if vote:  # A round counts in each check that came after it.
                factors = vote * (np.arange(ends[-1])[:, None] < ends) @ weights
                parts.append((grower.trees(ends[-1]), factors))
        trees = Trees.joined(parts)
        coefficients = np.array([check.coefficients for check in checks])
        mean = np.tensordot(np.outer(weights, votes), coefficients)
        linear = self.search.designs.linear.as_score(mean)
        return linear + Score(np.zeros(trees.width), {trees: np.eye(trees.width)})

    def _refit(
        self, rounds: int, less: CrossFit, haste: float = 2.0, growth: float = 0.7
    ) -> Candidate:
        """Boost the fold models on fewer answers, in a hurry: a learning curve may be rough.

        The steps are longer, the checks fewer, and the first check with no gain is the last.
        """
        earlier = {"linear": self._linear.refitted(less)}
        if (guide := self._better_start) and not less.task.convex:
            earlier["guide"] = guide.refitted(less)
        search = Search(self.search.designs, less, earlier)
        hurried = replace(self, search=search, growth=growth, patience=1)
        _, (best,) = hurried._boost(haste * hurried._pace, max(rounds // 4, self.first_rounds))
        return replace(hurried._linear, fold_scores=best.fold_scores, calibration=best.calibration)


@dataclass
class Bins:
    """The compared rows, binned once for all folds. A row outside a fold gets no gradient."""

    features: Any
    categories: Sequence[int]
    seed: int
    offered: Ints | None = None
    """The features that trees may split on, if not all. The linear score still uses the others."""
    sparse_columns: int = 2_500
    """Of a sparse matrix, they are offered so many of the commonest columns."""
    fewest_sparse_bins: int = 7
    columns_a_tree: int = 100
    """Time grows with the columns, so in a wide table each tree sees a random share of them."""
    n_bins: tuple[int, int] = (63, 255)
    at_rows: tuple[int, int] = (3_000, 8_000)
    """On few rows, the search for a split takes its time from the bins."""
    few_and_many_rows: tuple[int, int] = (2_000, 20_000)
    """The settings for categories move between these numbers of rows."""
    free_levels: int = 8
    """A split sorts a category's levels by their gradients, so by luck alone it gains in proportion
    to their number. With more small levels than this, its gain is marked down by as much, and by at
    most this factor."""

    @classmethod
    def of(cls, designs: Designs) -> "Bins":
        columns, blocks = designs.columns, designs.feature_blocks
        offered = blocks.for_trees(columns.origins) if blocks else None
        return cls(designs.features, columns.categories.tolist(), designs.seed, offered)

    def __post_init__(self) -> None:
        features, categories = self.features, list(self.categories)
        n_rows, self.width = features.shape
        self.used = np.arange(self.width) if self.offered is None else self.offered
        if sparse.issparse(features):
            commonest = np.argsort(-np.bincount(features.indices), kind="stable")
            self.used = np.sort(commonest[: self.sparse_columns]) if features.nnz else self.used[:1]
            features = sparse.csr_matrix(features[:, self.used])
        elif self.offered is not None:
            features = features[:, self.used]
            categories = np.searchsorted(self.used, categories).tolist()
        self.settings = _SETTINGS | {
            "seed": self.seed,
            "max_bin": int(np.interp(n_rows, self.at_rows, self.n_bins)),
            "feature_fraction": float(np.clip(self.columns_a_tree / len(self.used), 0.1, 1)),
        }
        if sparse.issparse(features):
            self.settings |= self._sparse_settings(features)
        if categories:
            self.settings |= self._category_settings(features, categories)
        self.data = lightgbm().Dataset(
            features, categorical_feature=categories, params=self.settings
        )
        self.data.construct()
        self.can_split = any(self.data.feature_num_bin(j) > 1 for j in range(len(self.used)))

    def _sparse_settings(self, features: Any) -> dict[str, Any]:
        """Go row by row, so that the time follows the cells that are not 0.

        A draw of columns would then only add to it. A column has bins for its share of those cells.
        """
        shares = features.getnnz(axis=0) / features.shape[0]
        n_bins = np.maximum(np.rint(shares * self.settings["max_bin"]), self.fewest_sparse_bins)
        return {
            "force_col_wise": False,
            "force_row_wise": True,
            "enable_bundle": True,
            "feature_fraction": 1.0,
            "max_bin_by_feature": n_bins.astype(int).tolist(),
        }

    def _category_settings(self, features: Singles, categories: list[int]) -> dict[str, Any]:
        """Let few rows split on categories, and keep small levels from winning by luck."""
        few = float(np.interp(np.log(len(features)), np.log(self.few_and_many_rows), (1, 0)))
        settings: dict[str, Any] = {
            name: round(on_few**few * on_many ** (1 - few))
            for name, (on_few, on_many) in _FOR_CATEGORIES.items()
        }
        factors, free = np.ones(features.shape[1]), self.free_levels
        for j in categories:
            sizes = np.unique(features[:, j], return_counts=True)[1]
            n_small = np.sum(sizes < _FOR_CATEGORIES["min_data_per_group"][1])
            factors[j] = (free / np.clip(n_small, free, free**2)) ** few
        return settings | {"feature_contri": factors.tolist()}


class Grower:
    """Grows trees on top of some starting scores, a few rounds at a time."""

    def __init__(self, bins: Bins, start: Floats, n_answers: float, pace: float = 1.0) -> None:
        """`n_answers` is an effective number, and `pace` multiplies the learning rate."""
        settings = {
            name: float(np.interp(np.log(n_answers + 1), np.log(sizes), values))
            for name, (sizes, values) in _BY_ANSWERS.items()
        }
        settings["learning_rate"] *= pace
        settings |= {"num_class": start.shape[1], "num_leaves": round(settings["num_leaves"])}
        self._bins, self._booster = bins, lightgbm().Booster(bins.settings | settings, bins.data)
        self.start = start
        """It may be changed between rounds."""
        self.grown = np.zeros_like(start)
        """What the first `rounds` rounds add to the start."""
        self.rounds = 0

    @property
    def scores(self) -> Floats:
        return self.start + self.grown

    def grow(self, loss: Loss, n_rounds: int) -> None:
        def objective(grown: Floats, _: object) -> tuple[Floats, Floats]:
            # LightGBM shows its scores only here, just before it adds a round.
            self.grown = grown.reshape(self.start.shape).copy()
            self.rounds = self._booster.current_iteration()
            gradient, curvature = loss.rough_derivatives(self.scores)
            return gradient.reshape(grown.shape), curvature.reshape(grown.shape)

        # LightGBM keeps its log level by thread, and this one may be new to it.
        self._booster.reset_parameter({"verbosity": -1})
        for _ in range(n_rounds):
            self._booster.update(fobj=objective)

    def trees(self, rounds: int) -> Trees:
        """Return the first rounds, for a matrix that has all the columns."""
        text, width = self._booster.model_to_string(num_iteration=rounds), self._bins.width
        used = self._bins.used.tolist()

        def renumbered(line: re.Match[str]) -> str:
            return line[1] + " ".join(str(used[int(j)]) for j in line[2].split())

        text = re.sub("(\nsplit_feature=)(.*)", renumbered, text)
        lines = {
            "max_feature_idx": str(width - 1),
            "feature_names": " ".join(f"Column_{j}" for j in range(width)),
            # This line lists each column's extreme values, which are single rows' settings.
            "feature_infos": " ".join(["none"] * width),
        }
        for key, value in lines.items():
            text = re.sub(f"\n{key}=.*", f"\n{key}={value}", text, count=1)
        return Trees(text, self.start.shape[1])
