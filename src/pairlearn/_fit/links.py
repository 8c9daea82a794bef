"""The groups of items that answers compare among themselves, and the warning of weak links."""

import numpy as np

from pairlearn._data.answers.pair_counts import PairCounts, find_components
from pairlearn._data.tables.cells import factorised
from pairlearn._fit.data import FitData
from pairlearn._inference.crossfit.folds import count_groups
from pairlearn._inference.evaluation.design_warnings import identifies_prompt
from pairlearn._utils.errors import count
from pairlearn._utils.types import Bools, Ints
from pairlearn._utils.warnings import Private, item_name, warn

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
