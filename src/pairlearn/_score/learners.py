"""The learners that each value of `model` stands for, in the order in which they are fitted."""

from dataclasses import replace
from math import inf

import numpy as np

from pairlearn._classes.cluster_votes import search_votes
from pairlearn._classes.mixture import search_mixture_first, search_mixture_last
from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._score.bases import Score
from pairlearn._score.blend import Blend, Earlier, Learner, Search, fit_blend
from pairlearn._score.boosting import search_trees
from pairlearn._score.cross_fit import Candidate, CrossFit, Task, count_folds
from pairlearn._score.designs import Designs
from pairlearn._score.external_scores import fit_ranks, fit_scores
from pairlearn._score.fit_data import FitData
from pairlearn._score.options import Options
from pairlearn._score.ridge import (
    search_diffusion,
    search_linear,
    search_linear_alone,
    search_smooth,
)
from pairlearn._utils.warnings import warn

_NETWORK_THRIFT = 4
"""A network costs more than the other models, so it takes fewer folds this many times sooner."""


def _train(designs: Designs, cross: CrossFit, earlier: Earlier, search: Search) -> Candidate:
    # Only this learner may import PyTorch.
    from pairlearn._score.network_training import fit_network

    return fit_network(designs, cross, search)


smooth = Learner("smooth", 0.5, search_smooth, "Fitting the smooth model")
linear = Learner("linear", 0.1, search_linear, "Fitting the linear model")
trees = Learner("trees", 1.0, search_trees, "Boosting trees")
clusters = Learner("clusters", 0.5, search_votes, "Finding the clusters")
mixture = Learner("mixture", 0.5, search_mixture_first, "Fitting Gaussian classes")
diffusion = Learner("diffusion", 0.5, search_diffusion, "Smoothing along the clusters")
network = Learner(
    "neural",
    0.0,
    _train,
    "Training the network",
    lambda counts, _: count_folds(counts, 0, _NETWORK_THRIFT),
)
scores = Learner("scores", 0.1, fit_scores, "Calibrating the scores")
ranks = Learner("ranks", 1.0, fit_ranks, "Calibrating the scores")


def _as_start(learner: Learner) -> Learner:
    """Return a learner that only starts the one kind of model that the user has asked for."""

    def fit(
        designs: Designs, cross: CrossFit, earlier: Earlier, search: Search
    ) -> Candidate | None:
        if cross.task.convex or len(cross.seen) == 1:
            return None
        return learner.fit(designs, cross, earlier, search)

    return replace(learner, price=inf, fit=fit)


LEARNERS = {
    "auto": (
        clusters,
        mixture,
        diffusion,
        smooth,
        linear,
        trees,
        replace(mixture, fit=search_mixture_last),
    ),
    "linear": (*map(_as_start, (clusters, mixture)), replace(linear, fit=search_linear_alone)),
    "trees": (*map(_as_start, (clusters, mixture, smooth)), replace(linear, price=inf), trees),
    "neural": (network,),
    "scores": (scores, ranks),
}


def blend_for(
    data: FitData,
    task: Task,
    options: Options,
    answers: PairCounts,
    implied: PairCounts | None = None,
    careless: bool = False,
    weight: float = 1.0,
) -> Blend:
    """Fit the score to the answers, at this weight beside those that the labels imply."""
    if not data.encoder.features:
        zeros = np.zeros((len(data.rows), task.n_outputs))
        return Blend(Score(zeros[0], {}), zeros, {}, 0, True)
    if data.weighs_pairs and (weights := data.weights_of(data.rows)) is not None:
        both = weights[answers.first] * weights[answers.second] + 1e-6
        answers = answers.reweighted(answers.yes * both, answers.no * both)
    counts = answers.to_effective_size(task.flip)
    if implied is not None:
        counts = counts.scaled(weight) + implied.as_if_flipped(task.flip)
    # Another model's scores owe nothing to these answers, so they need no folds.
    learners, n_folds = LEARNERS[options.model], 0 if options.model == "scores" else options.n_folds
    if n_folds is None:
        n_folds = learners[-1].n_folds(counts, data.designs.columns.width)
    cross = CrossFit(
        task, counts, data.rng(), n_folds, data.sample.source.n_rows, data.prompt_codes
    )
    search = Search(options.penalty, options.network)
    blend = fit_blend(learners, data.designs, cross, search, options.progress, careless)
    if options.model == "trees" and "trees" not in blend.blend_weights:
        warn(
            "no_split", "Too few compared items differ for trees to split, so the model is linear."
        )
    return blend
