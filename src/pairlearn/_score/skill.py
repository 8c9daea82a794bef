"""How far held-out predictions agree with the answers, in standard errors of luck."""

from typing import Any

import numpy as np
from scipy.stats import rankdata

from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._judges.answer_model import SOUND
from pairlearn._score.cross_fit import find_hubs, strata
from pairlearn._utils.arrays import Floats, Ints


def order_skill(counts: PairCounts, scores: Floats) -> float:
    """Set the items' ranks against their shares of wins.

    The standard error is exactly that of shuffling the scores within the strata.
    """
    stratum = strata(counts)
    ranks, wins = within(stratum, rankdata(scores)), within(stratum, win_rates(counts))
    degrees_of_freedom = np.maximum(np.bincount(stratum) - 1, 1)
    variance = np.bincount(stratum, ranks**2) @ (np.bincount(stratum, wins**2) / degrees_of_freedom)
    return _ratio(ranks @ wins, variance)


def class_skill(counts: PairCounts, p: Floats) -> float:
    """Set each item's class probabilities against those of the partners that it was called like."""
    surprise, share = counts.surprise, _one_answer(counts)
    said = counts.from_partners(surprise, p) * share[:, None]
    share[find_hubs(counts)] = 0
    free = (share > 0) & (counts.degrees > 0)
    if not free.any():
        return 0.0
    predicted, said = p[free] - p[free].mean(axis=0), said[free] - said[free].mean(axis=0)
    spread = predicted.T @ predicted / len(predicted)
    # A pair counts at both of its ends, and the two are one piece of luck.
    twice = 2 * surprise**2 @ (share[counts.first] * share[counts.second]) * np.sum(spread**2)
    return _ratio(np.vdot(predicted, said), np.vdot(said @ spread, said) + twice)


def skill_of(terms: Floats) -> float:
    """Standardise a sum of independent terms that luck makes as often negative as positive."""
    return _ratio(terms.sum(), terms @ terms)


def win_rates(counts: PairCounts) -> Floats:
    """Return each item's wins less its losses, as a share of its answers."""
    lead = unexplained_leads(counts)
    return counts.per_item(lead, -lead) * _one_answer(counts)


def unexplained_leads(counts: PairCounts) -> Floats:
    """Return each pair's yes less its no, beyond what the controls alone would give."""
    lead = counts.yes - counts.no
    if counts.offset is None:
        return lead
    return lead - counts.weight * (2 * SOUND.chance(counts.offset) - 1)


def same_rates(counts: PairCounts) -> Floats:
    """Return each item's share of "same", less the overall share."""
    return counts.per_item(surprise := counts.surprise, surprise) * _one_answer(counts)


def within(stratum: Ints, values: Floats) -> Floats:
    """Take each stratum's mean from its values."""
    return values - np.bincount(stratum, values)[stratum] / np.bincount(stratum)[stratum]


def _one_answer(counts: PairCounts) -> Floats:
    """Return what turns an item's sum into a mean, which is shrunk if it has few answers."""
    weight = counts.weight
    return 1 / (counts.per_item(weight, weight) + weight.mean())


def _ratio(total: Any, variance: Any) -> float:
    return float(total / np.sqrt(variance)) if variance > 0 else 0.0


def gains_plainly(loss: float, blind: float, nats: float = 20.0, share: float = 0.05) -> bool:
    """Return whether fitted classes beat the `blind` loss by more than luck would.

    Classes that are fitted to coin tosses gain less than so many `nats` plus this `share` of it.
    """
    return blind - loss > nats + share * blind
