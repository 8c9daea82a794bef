"""Communities of items that were compared among themselves, and the level b of each.

    z = s + b + ε,  b ~ N(0, B)

Answers within a community say nothing of its level. Only the few pairs that link it to others do,
so b often stays in doubt, and the bounds must allow for that. Messages and the manual call a
community a weakly linked group.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import logsumexp, ndtri, softmax

from pairlearn._data.answers.pair_counts import PairCounts, find_components
from pairlearn._data.tables.cells import factorised
from pairlearn._judges.answer_model import SCALE, AnswerModel
from pairlearn._score.cross_fit import count_components
from pairlearn._score.design_warnings import identifies_prompt
from pairlearn._score.fit_data import FitData
from pairlearn._score.probit import fit_effects, normal_prior
from pairlearn._utils.arrays import Bools, Floats, Ints, midpoints
from pairlearn._utils.errors import count
from pairlearn._utils.significance import LIKELY
from pairlearn._utils.warnings import Private, item_name, warn
from pairlearn._values.link import Link
from pairlearn._values.posterior import ValuePosterior, item_moments

_SHARES_BETWEEN = np.array([0.01, 0.1, 0.3, 0.5, 0.7, 0.9])
_SHARE_PRIOR = np.array([0.02, 0.06, 0.14, 0.2, 0.26, 0.32])
"""The shares of the variance that may lie between communities. A large one is the safer guess."""


def find_communities(counts: PairCounts) -> Ints:
    """Number each item's community. 0 is the largest, and also has the items that are in none.

    Random pairs leave loose items and small trees too, and those are as like the rest as any
    items are. So a community must be denser than such a tree, or larger.
    """
    counts = counts.once_each()
    member = counts.components
    sizes = np.bincount(member)
    is_community = _is_closed(sizes, np.bincount(member[counts.first], minlength=len(sizes)), 0)
    distances = _algebraic_distances(counts, member)
    if distances is not None:
        order = np.argsort(distances, kind="stable")
        member, is_community = _agglomerate(counts.first[order], counts.second[order], len(member))
        sizes = np.bincount(member)
    if len(sizes) > 1:
        ends = np.random.default_rng(0).permutation(np.append(counts.first, counts.second))
        by_luck = np.sort(np.bincount(find_components(ends[::2], ends[1::2], counts.n_items)))[:-1]
        is_community |= sizes > 3 * by_luck.max(initial=1)
    is_community[sizes.argmax()] = False
    return np.where(is_community, np.cumsum(is_community), 0)[member]


def _algebraic_distances(
    counts: PairCounts, component: Ints, n_steps: int = 16, well_mixed: float = 0.4
) -> Floats | None:
    """Return each pair's algebraic distance (Chen and Safro, 2011), unless no link can be weak.

    Averaging over partners evens random values out within a community long before it does between
    two. There is no community if partners still differ by the share `well_mixed` of the variance.
    """
    if len(counts.first) <= counts.n_items - component.max() - 1:  # A forest
        return None
    links = counts.as_matrix(np.ones(len(counts.first), np.float32))
    degrees = np.maximum(counts.degrees, 1).astype(np.float32)[:, None]
    values = np.random.default_rng(0).standard_normal((counts.n_items, 4), np.float32)
    members = sparse.csr_array((degrees[:, 0], (component, np.arange(counts.n_items))))
    totals = members.sum(axis=1)[:, None]
    for _ in range(n_steps):
        values -= (members @ values / totals).take(component, axis=0)
        values /= np.abs(values).max() + 1e-30
        around = (links @ values + links.T @ values) / degrees
        before, values = values, 0.3 * values + 0.7 * around
    alike = np.vdot(degrees * before, around) / (np.vdot(degrees * before, before) + 1e-30)
    if alike < 1 - well_mixed:
        return None
    return np.square(values[counts.first] - values[counts.second]).sum(axis=1)


def _agglomerate(first: Ints, second: Ints, n_items: int) -> tuple[Ints, Bools]:
    """Join each set along its shortest link, as Borůvka does, until it is closed or has no link.

    The pairs come from the shortest up. Return each item's set, and which sets are closed.
    """
    member, sizes, inner = np.arange(n_items), np.ones(n_items, np.intp), np.zeros(n_items, np.intp)
    while True:
        ends, n_sets = np.append(first, second), len(sizes)
        links = np.bincount(ends, minlength=n_sets)
        closed = _is_closed(sizes, inner, links)
        joining = ~closed & (links > 0)
        if not joining.any():
            return member, closed
        shortest = np.full(n_sets, len(first))
        np.minimum.at(shortest, ends, np.tile(np.arange(len(first)), 2))
        joined = find_components(first[shortest[joining]], second[shortest[joining]], n_sets)
        member, first, second = joined[member], joined[first], joined[second]
        sizes, apart = np.bincount(joined, sizes).astype(np.intp), first != second
        inner = np.bincount(joined, inner).astype(np.intp)
        inner += np.bincount(first[~apart], minlength=len(sizes))
        first, second = first[apart], second[apart]


def _is_closed(sizes: Ints, inner: Ints, links: Ints | int) -> Bools:
    """Whether a set has a cycle for every four items, and a quarter more cycles than links."""
    cycles = inner - sizes + 1
    return (cycles >= sizes / 4) & (cycles >= 1.25 * links)


class Levels(NamedTuple):
    """The posterior of b, with an entry for each compared item."""

    mean: Floats
    variance: Floats
    differ: bool = False
    """Whether the links show that the levels are not all alike."""
    apparent: float = 0.0
    """Their variance, if ε differs between the communities by as much as the scores do."""


def infer_levels(posterior: ValuePosterior, community: Ints) -> Levels:
    """Weigh each B by the links' evidence, and find the levels at its posterior mean."""
    if not community.any():
        return Levels(*np.zeros((2, len(community))))
    counts, sizes = posterior.answers.counts, np.bincount(community)
    centres = (np.bincount(community, posterior.prior) / sizes)[community]
    within = posterior.item_variance + np.var(posterior.prior - centres)

    def between(share: float) -> float:
        return float(within * share / (1 - share))

    across = (community[counts.first] != community[counts.second]) & posterior.answers.trusted
    variance, differ = between(_SHARE_PRIOR @ _SHARES_BETWEEN), False
    mean, root = np.zeros(len(sizes)), sparse.csr_array((0, len(sizes)))
    if across.any():
        links = _Links.of(across, posterior, community, within)
        evidence = np.array([links.fit(between(share))[2] for share in _SHARES_BETWEEN])
        differ = logsumexp(evidence, b=_SHARE_PRIOR) - evidence[0] > -np.log(LIKELY.chance)
        variance = between(softmax(evidence + np.log(_SHARE_PRIOR)) @ _SHARES_BETWEEN)
        mean, root, _ = links.fit(variance)

    # The target fixes the mean of all items, so only the differences matter.
    weights, draws = sizes / sizes.sum(), _draw_errors(root, variance)
    variances = np.mean((draws - weights @ draws) ** 2, axis=1)
    inside = np.sum((posterior.prior - centres) ** 2) / (len(community) - len(sizes))
    excess = centres.var() - inside * (len(sizes) - 1) / len(community)
    apparent = float(posterior.item_variance * max(excess, 0) / (inside + 1e-9))
    return Levels((mean - weights @ mean)[community], variances[community], bool(differ), apparent)


@dataclass(frozen=True)
class _Links:
    """The pairs between communities. A lead is `columns @ levels + offsets`, at the usual noise."""

    counts: PairCounts
    columns: sparse.csr_array
    offsets: Floats
    model: AnswerModel

    @classmethod
    def of(
        cls, across: Bools, posterior: ValuePosterior, community: Ints, within: float
    ) -> "_Links":
        answers, rho, n_items = posterior.answers, posterior.item_variance, len(community)
        links = answers.counts.where(across)
        inner = replace(answers, trusted=answers.trusted & ~across)
        mean, variance, _ = item_moments(inner, posterior.prior, rho, posterior.model)
        # One sharp answer gives only the sign of a gap, of which Laplace's approximation would be
        # too sure. So each link is blurred by what its communities' other links leave open.
        variance += within / np.maximum(np.bincount(community, links.degrees), 1)[community]
        scale = SCALE / np.sqrt(variance[links.first] + variance[links.second] + 2 * (1 - rho))
        members = sparse.csr_array((np.ones(n_items), (np.arange(n_items), community)))
        columns = sparse.diags_array(scale) @ links.incidence @ members
        # However often a pair was asked, it shows the two levels through the same two items.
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
        log_upset, slope = self.model.at_margin(-np.abs(columns @ levels) / SCALE)
        weights = slope / SCALE / np.sqrt(np.expm1(np.minimum(-log_upset, 50)))
        root = sparse.diags_array(weights) @ self.columns
        return levels[:-1], root, -loss - np.log1p(between * root.power(2).sum(axis=0)).sum() / 2


def _draw_errors(root: sparse.csr_array, between: float, n_cells: int = 500_000) -> Floats:
    """Draw errors of the levels, each by one perturbed solve (Papandreou and Yuille, 2010)."""
    n, rng = root.shape[1], np.random.default_rng(0)
    n_draws = int(np.clip(n_cells // sum(root.shape), 32, 1_000))
    noise = rng.choice([-1.0, 1.0], (n, n_draws)) / np.sqrt(between)
    noise += root.T @ rng.choice([-1.0, 1.0], (root.shape[0], n_draws))
    precision = root.T @ root + sparse.eye_array(n) / between
    stacked = LinearOperator((noise.size,) * 2, lambda x: precision @ x.reshape(n, -1), dtype=float)
    return cg(stacked, noise.ravel(), rtol=1e-3)[0].reshape(n, -1)


def left_by_scores(posterior: ValuePosterior, levels: Levels) -> float:
    """Return the variance that the levels add about a new row's score, on that score's scale."""
    scores, rho = posterior.prior - posterior.prior.mean(), posterior.item_variance
    slope = scores @ levels.mean / (scores @ scores + 1e-9)
    left = rho + np.var(levels.mean - slope * scores) + levels.variance.mean()
    return float(max(left / max(1 + slope, 0.5) ** 2 - rho, 0))


def rescaled(
    plain: ValuePosterior, levelled: ValuePosterior, levels: Levels, *further: Floats
) -> tuple[ValuePosterior, list[Floats]]:
    """Take beliefs that have the levels to the scale of those that don't, quantile to quantile.

    `further` are more variances of the items, which come back on that scale too.
    """
    rho, nodes = plain.item_variance, ndtri(midpoints(9))
    source = Link.fit(levelled.prior, np.sqrt(rho + levels.variance.mean()), None)
    goal = Link.fit(plain.prior, np.sqrt(rho), None)

    def moved(latent: Floats) -> Floats:
        return np.interp(source.level(latent), goal.levels, goal.grid)

    def moments(variance: Floats) -> tuple[Floats, Floats]:
        values = moved(levelled.mean[:, None] + np.sqrt(variance)[:, None] * nodes)
        return values.mean(axis=1), values.var(axis=1) / nodes.var() + 1e-9 * rho

    mean, variance = moments(levelled.variance)
    added = [np.maximum(moments(levelled.variance + more)[1] - variance, 0) for more in further]
    return replace(levelled, prior=moved(levelled.prior), mean=mean, variance=variance), added


def split_by_component(counts: PairCounts, community: Ints) -> Ints:
    """Number the communities as a user would: also the sets that are too small to get a level."""
    return _combined(community, counts.components)


def prompts_of(data: FitData) -> Ints | None:
    """Number each compared item by the prompt that it replies to, if the items are replies."""
    codes, counts = data.prompt_codes, data.counts
    for name in filter(identifies_prompt, data.encoder.names if data.encoder.named else ()):
        cells = factorised(data.sample.table().text(name).fill_null(""))[1][data.rows]
        if cells.any() and (cells[counts.first] == cells[counts.second]).all():
            codes.append(cells)
    return _combined(*codes) if codes else None


def warn_if_weakly_linked(
    data: FitData, community: Ints, weak: Bools, checked: bool, least_share: float = 0.05
) -> None:
    """Warn if at least `least_share` of the compared items are `weak`, with a level in doubt."""
    counts, prompts = data.counts, prompts_of(data)
    remedy = (
        "To compare items of different groups, add pairs across them: pairlearn suggest --asked "
        "picks them"
    )
    if prompts is not None:  # Only the replies to one prompt are ever set against each other.
        first_of_each = np.unique(_combined(prompts, community), return_index=True)[1]
        weak = weak & (np.bincount(prompts[first_of_each]) > 1)[prompts]
        remedy = "Add pairs between the groups that reply to the same prompt"
    if weak.mean() >= least_share:
        member = split_by_component(counts, community)
        across = member[counts.first] != member[counts.second]
        warn(
            "weak_links",
            "The items fall into {n_groups:,} groups with {links} between them, so the levels of "
            "these weakly linked groups are uncertain{names}. {effect}. {remedy}.",
            n_groups=int(member.max()) + 1,
            links=f"only {count(int(across.sum()), 'pair')}" if across.any() else "no pair",
            names=Private(f": {_largest_named(data, member, weak, across)}", ""),
            effect="The labels set the bounds" if checked else "The items' bounds allow for that",
            remedy=remedy,
        )
    elif not data.encoder.features and count_components(counts) > 1:
        warn(
            "unconnected_groups",
            f"The items fall into {count_components(counts):,} groups with no pair between them, "
            "so the groups are taken to be alike. To compare items of different groups, add pairs "
            "across them.",
        )


def _largest_named(data: FitData, member: Ints, weak: Bools, across: Bools) -> str:
    """Describe the three largest weak communities, each by one of its items."""
    ends = np.append(data.counts.first[across], data.counts.second[across])
    links = np.bincount(member[ends], minlength=member.max() + 1)
    sizes, doubtful = np.bincount(member), np.unique(member[weak])
    parts = []
    for k in doubtful[np.argsort(-sizes[doubtful], kind="stable")[:3]]:
        item = item_name(data.sample.rows[data.rows[np.argmax(member == k)]])
        parts.append(f"{count(sizes[k], 'item')} including {item} ({count(links[k], 'link')})")
    if len(doubtful) > len(parts):
        parts.append(f"and {len(doubtful) - len(parts):,} more")
    return ", ".join(parts)


def _combined(*codes: Ints) -> Ints:
    """Number the distinct combinations of these codes."""
    combined = np.zeros(len(codes[0]), np.intp)
    for column in codes:
        combined = np.unique(combined * (column.max() + 1) + column, return_inverse=True)[1]
    return combined
