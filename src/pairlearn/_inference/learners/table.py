"""The learners that each value of `model` stands for, in the order in which they are fitted."""

from dataclasses import replace
from math import inf

from pairlearn._inference.crossfit.cross_fit import Candidate, CrossFit, count_folds
from pairlearn._inference.learners.base import Earlier, Learner, Search
from pairlearn._inference.learners.cluster_votes import search_votes
from pairlearn._inference.learners.given import fit_ranks, fit_scores
from pairlearn._inference.learners.mixture import search_mixture_first, search_mixture_last
from pairlearn._inference.learners.penalty_search import (
    search_diffusion,
    search_linear,
    search_linear_alone,
    search_smooth,
)
from pairlearn._inference.learners.round_search import search_trees
from pairlearn._scorers.designs import Designs

_NETWORK_THRIFT = 4
"""A network costs more than the other models, so it takes fewer folds this many times sooner."""


def _train(designs: Designs, cross: CrossFit, earlier: Earlier, search: Search) -> Candidate:
    # Only this learner may import PyTorch.
    from pairlearn._inference.learners.epoch_search import fit_network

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
