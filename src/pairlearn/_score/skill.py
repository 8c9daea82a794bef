"""How far held-out predictions agree with the answers, in standard errors of luck."""

from typing import Any

import numpy as np
from scipy.stats import rankdata

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._judges.answer_model import SOUND
from pairlearn._score.cross_fit import find_hubs, strata
from pairlearn._utils.types import Floats, Ints


def order_skill(counts: PairCounts, scores: Floats) -> float:
    """Set the items' ranks against their shares of wins.

    The standard error is exactly that of shuffling the scores within the strata.
    """
    group = strata(counts)
    ranks, wins = (within(group, each) for each in (rankdata(scores), win_rates(counts)))
    others = np.maximum(np.bincount(group) - 1, 1)
    variance = np.bincount(group, ranks**2) @ (np.bincount(group, wins**2) / others)
    return _ratio(ranks @ wins, variance)


def class_skill(counts: PairCounts, p: Floats) -> float:
    """Set each item's class probabilities against those of the partners that it was called like."""
    surprise, share = counts.surprise, _one_answer(counts)
    said = counts.from_partners(surprise, p) * share[:, None]
    share[find_hubs(counts)] = 0
    free = (share > 0) & (counts.degrees > 0)
    if not free.any():
        return 0.0
    own, said = (each[free] - each[free].mean(axis=0) for each in (p, said))
    spread = own.T @ own / len(own)
    # A pair counts at both of its ends, and the two are one piece of luck.
    twice = 2 * surprise**2 @ (share[counts.first] * share[counts.second]) * np.sum(spread**2)
    return _ratio(np.vdot(own, said), np.vdot(said @ spread, said) + twice)


def skill_of(terms: Floats) -> float:
    """For terms that luck makes as often negative as positive, each by itself."""
    return _ratio(terms.sum(), terms @ terms)


def win_rates(counts: PairCounts) -> Floats:
    lead = unexplained_leads(counts)
    return counts.per_item(lead, -lead) * _one_answer(counts)


def unexplained_leads(counts: PairCounts) -> Floats:
    """Return each pair's yes less its no, beyond what the controls alone would give."""
    lead = counts.yes - counts.no
    if counts.offset is None:
        return lead
    return lead - counts.weight * (2 * SOUND.chance(counts.offset) - 1)


def same_rates(counts: PairCounts) -> Floats:
    return counts.per_item(surprise := counts.surprise, surprise) * _one_answer(counts)


def within(group: Ints, values: Floats) -> Floats:
    """Take each group's mean from its values."""
    return values - np.bincount(group, values)[group] / np.bincount(group)[group]


def _one_answer(counts: PairCounts) -> Floats:
    """Return what turns an item's sum into a mean, which is shrunk if it has few answers."""
    weight = counts.weight
    return 1 / (counts.per_item(weight, weight) + weight.mean())


def _ratio(total: Any, variance: Any) -> float:
    return float(total / np.sqrt(variance)) if variance > 0 else 0.0


_PLAIN_NATS, _PLAIN_SHARE = 20.0, 0.05


def gains_plainly(loss: float, blind: float) -> bool:
    """Whether classes with this loss explain the answers better than any that luck would give."""
    return blind - loss > _PLAIN_NATS + _PLAIN_SHARE * blind
