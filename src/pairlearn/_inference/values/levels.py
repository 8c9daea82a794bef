"""What is known of the groups' levels, which answers within a group say nothing of.

An item's latent value is taken to be s + ε + b, for a level b ~ N(0, B) that its group shares.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import logsumexp, ndtri, softmax

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._inference.values.link import Link
from pairlearn._inference.values.posterior import ValuePosterior, item_moments
from pairlearn._judges.answer_model import SCALE, AnswerModel
from pairlearn._judges.weighted_answers import WeightedAnswers
from pairlearn._losses.probit import fit_effects, normal_prior
from pairlearn._utils.types import Floats, Ints

_BETWEEN = np.array([0.01, 0.1, 0.3, 0.5, 0.7, 0.9])
_PRIOR = np.array([0.02, 0.06, 0.14, 0.2, 0.26, 0.32])
"""Shares of the variance that may lie between the groups. A large one is the safer guess."""
_ODDS_AGAINST_ALIKE = 20.0
_NODES = ndtri((np.arange(9) + 0.5) / 9)
_DRAWN_CELLS, _FEWEST_DRAWS, _MOST_DRAWS = 500_000, 32, 1_000


@dataclass(frozen=True)
class Levels:
    shift: Floats
    """For each item, the expected level of its group."""
    variance: Floats
    differ: bool
    """Whether the links show that the levels are not all alike."""
    apparent: float = 0.0
    """Their variance, if ε differs between the groups by as much as the scores do."""


def infer_levels(answers: WeightedAnswers, posterior: ValuePosterior, group: Ints) -> Levels:
    counts, sizes = answers.counts, np.bincount(group)
    across = (group[counts.first] != group[counts.second]) & answers.trusted
    centres = np.bincount(group, posterior.prior) / sizes
    within = posterior.item_variance + np.var(posterior.prior - centres[group])
    shares, shift, differ = _PRIOR, np.zeros(len(sizes)), False
    root = sparse.csr_array((0, len(sizes)))
    if across.any():
        inner = replace(answers, trusted=answers.trusted & ~across)
        links = _Links.of(counts.where(across), inner, posterior, group, within)
        evidence = np.array([links.fit(within * k / (1 - k))[2] for k in _BETWEEN])
        shares = softmax(evidence + np.log(_PRIOR))
        differ = logsumexp(evidence, b=_PRIOR) - evidence[0] > np.log(_ODDS_AGAINST_ALIKE)
    between = within * (shares @ _BETWEEN) / (1 - shares @ _BETWEEN)
    if across.any():
        shift, root, _ = links.fit(between)
    draws = _draws(root, between)
    # The target fixes the mean of all items, so only the differences matter.
    weights = sizes / sizes.sum()
    variance = np.mean((draws - weights @ draws) ** 2, axis=1)
    inside = np.sum((posterior.prior - centres[group]) ** 2) / (len(group) - len(sizes))
    excess = centres[group].var() - inside * (len(sizes) - 1) / len(group)
    apparent = posterior.item_variance * max(excess, 0) / (inside + 1e-9)
    return Levels((shift - weights @ shift)[group], variance[group], bool(differ), float(apparent))


def left_by_scores(posterior: ValuePosterior, levels: Levels) -> float:
    """Return the variance that the levels add about a new row's score, on that score's scale."""
    scores, rho = posterior.prior - posterior.prior.mean(), posterior.item_variance
    slope = scores @ levels.shift / (scores @ scores + 1e-9)
    left = rho + np.var(levels.shift - slope * scores) + levels.variance.mean()
    return float(max(left / max(1 + slope, 0.5) ** 2 - rho, 0))


def rescaled(
    plain: ValuePosterior, levelled: ValuePosterior, levels: Levels, *more: Floats
) -> tuple[ValuePosterior, list[Floats]]:
    """Take beliefs that have the levels to the scale of those that don't, quantile to quantile.

    `more` are further variances of the items, which come back on that scale too.
    """
    rho = plain.item_variance
    source = Link.fit(levelled.prior, np.sqrt(rho + levels.variance.mean()), None)
    goal = Link.fit(plain.prior, np.sqrt(rho), None)

    def moments(variance: Floats) -> tuple[Floats, Floats]:
        nodes = source.level(levelled.mean[:, None] + np.sqrt(variance)[:, None] * _NODES)
        moved = np.interp(nodes, goal.levels, goal.grid)
        return moved.mean(axis=1), moved.var(axis=1) / _NODES.var() + 1e-9 * rho

    mean, variance = moments(levelled.variance)
    prior = np.interp(source.level(levelled.prior), goal.levels, goal.grid)
    added = [np.maximum(moments(levelled.variance + each)[1] - variance, 0) for each in more]
    return replace(levelled, prior=prior, mean=mean, variance=variance), added


@dataclass(frozen=True)
class _Links:
    """The pairs between groups. A lead is `columns @ levels + offsets`, at the usual noise."""

    counts: PairCounts
    columns: sparse.csr_array
    offsets: Floats
    model: AnswerModel

    @classmethod
    def of(
        cls,
        links: PairCounts,
        inner: WeightedAnswers,
        posterior: ValuePosterior,
        group: Ints,
        within: float,
    ) -> "_Links":
        rho = posterior.item_variance
        mean, variance, _ = item_moments(inner, posterior.prior, rho, posterior.model)
        # One sharp answer gives only the sign of a gap, of which Laplace's approximation would be
        # too sure. So each link is blurred by what its groups' other links leave open.
        variance += within / np.maximum(np.bincount(group, links.degrees), 1)[group]
        noise = variance[links.first] + variance[links.second] + 2 * (1 - rho)
        scale = SCALE / np.sqrt(noise)
        members = sparse.csr_array((np.ones(len(group)), (np.arange(len(group)), group)))
        columns = sparse.diags_array(scale) @ links.incidence @ members
        # However often a pair was asked, it shows the two groups through the same two items.
        once = links.reweighted(links.yes / links.weight, links.no / links.weight)
        offsets = scale * (links.incidence @ mean + links.offsets)
        return cls(replace(once, offset=None), columns, offsets, posterior.model)

    def fit(self, between: float) -> tuple[Floats, sparse.csr_array, float]:
        """Return the levels, a root of their Fisher information, and the log-evidence for B."""
        n = self.columns.shape[1]
        columns = sparse.hstack([self.columns, self.offsets[:, None]], "csr")
        prior, start = normal_prior(np.append(np.full(n, 1 / between), 0)), np.eye(1, n + 1, n)[0]
        bounds = [*[(None, None)] * n, (1.0, 1.0)]
        levels, loss = fit_effects(self.counts, columns, self.model, prior, start, bounds)
        log_upset, slope = self.model.log_chance_and_slope(-np.abs(columns @ levels))
        root = (
            sparse.diags_array(slope / np.sqrt(np.expm1(np.minimum(-log_upset, 50)))) @ self.columns
        )
        information = root.power(2).sum(axis=0)
        return levels[:-1], root, -loss - np.log1p(between * information).sum() / 2


def _draws(root: sparse.csr_array, between: float) -> Floats:
    """Draw errors of the levels, each by one perturbed solve (Papandreou and Yuille, 2010)."""
    n, rng = root.shape[1], np.random.default_rng(0)
    n_draws = int(np.clip(_DRAWN_CELLS // sum(root.shape), _FEWEST_DRAWS, _MOST_DRAWS))
    noise = rng.choice([-1.0, 1.0], (n, n_draws)) / np.sqrt(between)
    noise += root.T @ rng.choice([-1.0, 1.0], (root.shape[0], n_draws))
    precision = root.T @ root + sparse.eye_array(n) / between
    each = LinearOperator((noise.size,) * 2, lambda x: precision @ x.reshape(n, -1), dtype=float)
    return cg(each, noise.ravel(), rtol=1e-3)[0].reshape(n, -1)
