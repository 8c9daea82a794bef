"""Finding the groups of items that were compared among themselves, and hardly with others.

What is known of the groups' levels, which answers within a group say nothing of.

An item's latent value is taken to be s + ε + b, for a level b ~ N(0, B) that its group shares.

The groups of items that answers compare among themselves, and the warning of weak links.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import logsumexp, ndtri, softmax

from pairlearn._data.answers.pair_counts import PairCounts, find_components
from pairlearn._data.tables.cells import factorised
from pairlearn._judges.answer_model import SCALE, AnswerModel
from pairlearn._judges.dawid_skene import WeightedAnswers
from pairlearn._score.cross_fit import count_groups
from pairlearn._score.design_warnings import identifies_prompt
from pairlearn._score.fit_data import FitData
from pairlearn._score.probit import fit_effects, normal_prior
from pairlearn._utils.errors import count
from pairlearn._utils.types import Bools, Floats, Ints
from pairlearn._utils.warnings import Private, item_name, warn
from pairlearn._values.link import Link
from pairlearn._values.posterior import ValuePosterior, item_moments

_STEPS, _N_VECTORS = 16, 4
_WELL_MIXED = 0.4
"""No group's pairs are mostly its own if partners still differ by this share of the variance."""
_CYCLES_A_LINK, _CYCLES_AN_ITEM = 1.25, 0.25


def find_groups(counts: PairCounts) -> Ints:
    """Number each item's group. 0 is the largest, and also has the items that are in none.

    Random pairs leave loose items and small trees too, and those are as like the rest as any
    items are. So a group must be denser than such a tree, or larger.
    """
    counts = counts.once_each()
    component = find_components(counts.first, counts.second, counts.n_items)
    group, sizes = component, np.bincount(component)
    is_group = _is_closed(sizes, np.bincount(group[counts.first], minlength=len(sizes)), 0)
    if (distances := _distances(counts, component)) is not None:
        order = np.argsort(distances, kind="stable")
        group, is_group = _agglomerate(counts.first[order], counts.second[order], counts.n_items)
    sizes = np.bincount(group)
    if len(sizes) > 1:
        ends = np.random.default_rng(0).permutation(np.append(counts.first, counts.second))
        by_luck = np.sort(np.bincount(find_components(ends[::2], ends[1::2], counts.n_items)))[:-1]
        is_group |= sizes > 3 * by_luck.max(initial=1)
    is_group[sizes.argmax()] = False
    return np.where(is_group, np.cumsum(is_group), 0)[group]


def _distances(counts: PairCounts, component: Ints) -> Floats | None:
    """Return each pair's algebraic distance (Chen and Safro, 2011), unless no link can be weak.

    Averaging over partners evens random values out within a group long before it does between two.
    """
    if len(counts.first) <= counts.n_items - component.max() - 1:  # A forest
        return None
    links = counts.as_matrix(np.ones(len(counts.first), np.float32))
    degrees = np.maximum(counts.degrees, 1).astype(np.float32)[:, None]
    values = np.random.default_rng(0).standard_normal((counts.n_items, _N_VECTORS), np.float32)
    members = sparse.csr_array((degrees[:, 0], (component, np.arange(counts.n_items))))
    for _ in range(_STEPS):
        values -= (members @ values / members.sum(axis=1)[:, None])[component]
        values /= np.abs(values).max() + 1e-30
        around = (links @ values + links.T @ values) / degrees
        alike = np.vdot(degrees * values, around) / (np.vdot(degrees * values, values) + 1e-30)
        values = 0.3 * values + 0.7 * around
    if alike < 1 - _WELL_MIXED:
        return None
    return np.square(values[counts.first] - values[counts.second]).sum(axis=1)


def _agglomerate(first: Ints, second: Ints, n_items: int) -> tuple[Ints, Bools]:
    """Join each set along its shortest link, as Borůvka does, until it is closed or has no link.

    The pairs come from the shortest up. Return each item's set, and which sets are closed.
    """
    group, sizes, inner = np.arange(n_items), np.ones(n_items, np.intp), np.zeros(n_items, np.intp)
    while True:
        ends, n = np.append(first, second), len(sizes)
        links = np.bincount(ends, minlength=n)
        closed = _is_closed(sizes, inner, links)
        if not (joining := ~closed & (links > 0)).any():
            return group, closed
        shortest = np.full(n, len(first))
        np.minimum.at(shortest, ends, np.tile(np.arange(len(first)), 2))
        joined = find_components(first[shortest[joining]], second[shortest[joining]], n)
        group, first, second = joined[group], joined[first], joined[second]
        sizes, apart = np.bincount(joined, sizes).astype(np.intp), first != second
        inner = np.bincount(joined, inner).astype(np.intp)
        inner += np.bincount(first[~apart], minlength=len(sizes))
        first, second = first[apart], second[apart]


def _is_closed(sizes: Ints, inner: Ints, links: Ints | int) -> Bools:
    cycles = inner - sizes + 1
    return (cycles >= _CYCLES_AN_ITEM * sizes) & (cycles >= _CYCLES_A_LINK * links)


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


_MANY_ITEMS, _N_NAMED = 0.05, 3


def prompts_of(data: FitData) -> Ints | None:
    """Number each compared item by the prompt that it replies to, if the items are replies."""
    codes, counts = data.prompt_codes, data.counts
    for name in filter(identifies_prompt, data.encoder.names):
        cells = factorised(data.sample.table().text(name).fill_null(""))[1][data.rows]
        if cells.any() and (cells[counts.first] == cells[counts.second]).all():
            codes.append(cells)
    return _combined(*codes) if codes else None


def linked_groups(counts: PairCounts, group: Ints) -> Ints:
    """Number the groups as a user would count them.

    The model's `group` 0 also holds the sets that are too small to get a level of their own.
    """
    return _combined(group, find_components(counts.first, counts.second, counts.n_items))


def warn_if_weakly_linked(data: FitData, group: Ints, weak: Bools, checked: bool) -> None:
    """`weak` marks the compared items whose group's level is in doubt."""
    counts, prompts = data.counts, prompts_of(data)
    if prompts is not None:  # Only the replies to one prompt are ever set against each other.
        first_of_each = np.unique(_combined(prompts, group), return_index=True)[1]
        weak = weak & (np.bincount(prompts[first_of_each]) > 1)[prompts]
    if weak.mean() < _MANY_ITEMS:
        if not data.encoder.features and (n_groups := count_groups(counts)) > 1:
            warn(
                "unconnected_groups",
                f"The items fall into {n_groups:,} groups with no pair between them, so the groups "
                "are taken to be alike. To compare items of different groups, add pairs across "
                "them.",
            )
        return
    group = linked_groups(counts, group)
    across = group[counts.first] != group[counts.second]
    links = np.bincount(group, counts.per_item(across, across)).astype(int)
    sizes, doubtful = np.bincount(group), np.unique(group[weak])
    named = doubtful[np.argsort(-sizes[doubtful], kind="stable")[:_N_NAMED]]
    items = [item_name(data.sample.rows[data.rows[np.argmax(group == k)]]) for k in named]
    parts = [
        f"{count(sizes[k], 'item')} including {item} ({count(links[k], 'link')})"
        for k, item in zip(named, items, strict=True)
    ]
    more = f", and {len(doubtful) - len(named):,} more" * (len(doubtful) > len(named))
    warn(
        "weak_links",
        "The items fall into {n_groups:,} groups with {links} between them, so the levels of these "
        "weakly linked groups are uncertain{names}. {effect}. {remedy}.",
        n_groups=len(sizes),
        links=f"only {count(int(across.sum()), 'pair')}" if across.any() else "no pair",
        names=Private(f": {', '.join(parts)}{more}", ""),
        effect="The labels set the bounds" if checked else "The items' bounds allow for that",
        remedy="To compare items of different groups, add pairs across them: pairlearn suggest "
        "--asked picks them"
        if prompts is None
        else "Add pairs between the groups that reply to the same prompt",
    )


def _combined(*codes: Ints) -> Ints:
    """Number the distinct combinations of these codes."""
    combined = np.zeros(len(codes[0]), np.intp)
    for column in codes:
        combined = np.unique(combined * (column.max() + 1) + column, return_inverse=True)[1]
    return combined
