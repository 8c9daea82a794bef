"""How good the compared items' own estimates are. Their answers inform them, unlike new items."""

import numpy as np
from scipy.special import ndtr

from pairlearn._diagnosis.record import Compared
from pairlearn._fit import chance
from pairlearn._fit.class_error import fair_items
from pairlearn._fit.latent import Latent
from pairlearn._fit.links import linked_groups, prompts_of
from pairlearn._fit.state import Fit
from pairlearn._inference.classes.belief_propagation import ClassPosterior
from pairlearn._inference.evaluation import assessment
from pairlearn._inference.values.posterior import ValuePosterior
from pairlearn._losses.softmax import expected_error
from pairlearn._utils.types import Ints

_N_DRAWN = 20_000
_LEVELS_MATTER = 0.03
"""The ranking is judged within groups if their unknown levels misorder this share of all pairs."""


def of_values(fit: Fit[ValuePosterior], skill: chance.Skill) -> Compared:
    """`skill` is that of the held-out predictions."""
    data, findings = fit.data, fit.findings
    assert findings is not None
    by_others = chance.of_own_answers(fit) if data.encoder.features else skill
    pairs, beats_chance = data.random_pairs, skill.beats_chance or by_others.beats_chance
    accuracy = assessment.accuracy(by_others.guess, pairs._answer, pairs.weight)

    def within(sets: Ints) -> Compared:
        error = _misordered(findings.truth, data.rows, findings.group, sets)
        return Compared(beats_chance, accuracy, error, len(np.unique(sets)))

    if (prompts := prompts_of(data)) is not None:
        return within(prompts)._replace(by_prompt=True)
    if data.groups:  # Their targets order the groups, and the answers do not.
        return within(data.groups.of_rows[data.sample.rows[data.rows]])
    whole = within(np.zeros(len(data.rows), np.intp))
    if not findings.group.any():
        return whole
    grouped = within(linked_groups(data.counts, findings.group))
    return grouped if whole.error - grouped.error > _LEVELS_MATTER else whole


def of_classes(fit: Fit[ClassPosterior], skill: chance.Skill) -> Compared:
    """`skill` is that of the held-out predictions."""
    error, by_others = fit.result.summary["estimated_error"], skill
    if fit.data.encoder.features:
        error = expected_error(fit.posterior.classes[fair_items(fit)])
        by_others = chance.of_own_classes(fit, skill.beats_chance)
    assert by_others.balanced is not None
    return Compared(by_others.beats_chance, by_others.balanced, error)


def _misordered(beliefs: Latent, rows: Ints, group: Ints, sets: Ints) -> float:
    """Return the share of pairs, drawn within `sets`, that the estimates put in the wrong order.

    The items of one `group` share its level, so the doubt of that cancels between them.
    """
    rng, order, sizes = np.random.default_rng(0), np.argsort(sets), np.bincount(sets)
    first = rng.integers(len(sets), size=_N_DRAWN)
    second = order[np.cumsum(sizes)[sets[first]] - 1 - rng.integers(sizes[sets[first]])]
    ends = np.stack([first, second])[:, first != second]
    doubt, at = beliefs.doubt, rows[ends]
    apart = group[ends[0]] != group[ends[1]]
    variance = (beliefs.variance[at] + doubt.own[at] + apart * doubt.variance[at]).sum(axis=0)
    estimated, shift = (values[at[0]] - values[at[1]] for values in (beliefs.mean, doubt.shift))
    lead = np.sign(estimated) * (estimated + shift)
    return float(ndtr(-lead / np.sqrt(variance + 1e-12)).mean()) if len(lead) else 0.5
