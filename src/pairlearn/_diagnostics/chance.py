"""Whether a default fit predicts held-out answers better than chance.

It does if its accuracy is above that of a blind guess, and luck can't explain the agreement

    z = Σ (answer − the blind guess)·(held-out prediction) / its standard error under luck.

For classes the accuracy is balanced, so that always giving one answer gets half. The test is the
same for both tasks, and differs in what is held out:

- With features it is items, and z must be `OVERWHELMING`, since the same answers chose the model.
  Few items can't give so large a z. There a `LIKELY` one will do, if shuffling the rows, which is
  an exact test, makes it `CLEAR` that they bear on the answers.
- Without features it is pairs, and z must be `CLEAR`. Where pairs are few, or an item is in only
  one, other pairs say too little. There the repeats of each pair are tested, by Pearson's χ².
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import chdtrc

from pairlearn._classes.belief_propagation import ClassPosterior, without_features
from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._diagnostics.record import Diagnostics
from pairlearn._judges.answer_model import SOUND
from pairlearn._score import skill as statistics
from pairlearn._score.assessment import Estimate, accuracy, balanced_accuracy, blind_accuracy
from pairlearn._score.cross_fit import MAX_VALIDATION_PAIRS, find_hubs, strata
from pairlearn._score.design import Design
from pairlearn._score.fit_data import FitData
from pairlearn._score.learning import Learned
from pairlearn._score.losses import probabilities
from pairlearn._score.same_class import chance_loss, match_chance
from pairlearn._utils.arrays import Bools, Floats
from pairlearn._utils.significance import CLEAR, LIKELY, OVERWHELMING
from pairlearn._utils.warnings import warn
from pairlearn._values.posterior import ValuePosterior

_FEW_ITEMS, _FEW_PAIRS = 200, 50


class Skill(NamedTuple):
    """Held-out predictions of the answers, and the verdict on them."""

    guess: Floats
    """1 for each random answer that is predicted to be a yes, and -1 for a no."""
    chance_of_yes: Floats
    """For each merged pair."""
    accuracy: float
    """For classes, the mean of the accuracies on "same" and on "different"."""
    by_chance: float
    """The plain accuracy that needs no skill."""
    beats_chance: bool


def of_new_values(fit: Learned[ValuePosterior]) -> Skill:
    """Predict each comparison from its items' features."""
    data, posterior, counts = fit.data, fit.posterior, fit.answers.counts
    held_out, pairs = fit.blend.held_out[:, 0], data.random_pairs
    # A hub has a value of its own only if new items would meet it too.
    values = np.where(fit.blend.left_out, posterior.factor * held_out, posterior.prior)
    order = values if posterior.factor else held_out
    guess = np.sign(order[pairs.first] - order[pairs.second] + data.offsets)
    chances = posterior.model.chance(values[counts.first] - values[counts.second], counts.offsets)
    blind = blind_accuracy(pairs, guess, find_hubs(counts) & ~fit.blend.left_out)
    skill = _scored(data, guess, chances, blind)
    return _tested(skill, lambda: _features_tell(fit, statistics.order_skill, held_out))


def of_new_classes(fit: Learned[ClassPosterior]) -> Skill:
    """Predict each similarity from its items' features."""
    data, blend, pairs = fit.data, fit.blend, fit.data.random_pairs
    p = probabilities(blend.held_out)
    classes = p.argmax(axis=1)
    guess = np.where(classes[pairs.first] == classes[pairs.second], 1.0, -1.0)
    match = match_chance(data.counts, probabilities(blend.held_out * blend.temperature))
    skill = _scored(data, guess, blend.rates.chance_of_same(match))
    return _tested(skill, lambda: _features_tell(fit, statistics.class_skill, p))


def of_compared_values(fit: Learned[ValuePosterior], proven: bool = False) -> Skill:
    """Predict each comparison from all the other pairs. An order that is `proven` needs no test."""
    data, counts, match = fit.data, fit.answers.counts, fit.posterior.match
    wrong, blind = fit.posterior.model.wrong, SOUND.chance(counts.offsets)
    skill = _scored(data, _guess_by_others(data, match), wrong + (1 - 2 * wrong) * match)
    if proven:
        return skill._replace(beats_chance=True)
    # Each answer both predicts and is predicted, which doubles the variance.
    z = statistics.skill_of(statistics.unexplained_leads(counts) * (match - blind)) / np.sqrt(2)
    return _tested(skill, lambda: z > CLEAR.z or _repeats_agree(data, blind))


def of_compared_classes(fit: Learned[ClassPosterior], proven: bool = False) -> Skill:
    """Predict each similarity from all the other pairs. Classes that are `proven` need no test."""
    data, counts, match = fit.data, fit.data.counts, fit.posterior.match
    skill = _scored(data, _guess_by_others(data, match), fit.posterior.rates.chance_of_same(match))
    blind = np.full(len(match), counts.yes.sum() / counts.weight.sum())
    return _tested(skill, lambda: proven or _repeats_agree(data, blind) or _classes_recur(fit))


def _scored(data: FitData, guess: Floats, chance_of_yes: Floats, blind: float = 0.5) -> Skill:
    """Hold the guesses against the commoner answer, or against the controls and a `blind` guess."""
    pairs = data.random_pairs
    answers = pairs._answer, pairs.weight
    if pairs._alike:
        always_same = accuracy(np.ones(pairs.n_pairs), *answers)
        by_chance, right = max(always_same, 1 - always_same), balanced_accuracy(guess, *answers)
        return Skill(guess, chance_of_yes, right, by_chance, right > 0.5 + 1e-9)
    if pairs._controls:
        blind = max(blind, accuracy(np.sign(data.offsets), *answers), 0.5)
    right = accuracy(guess, *answers)
    return Skill(guess, chance_of_yes, right, blind, right > blind + 1e-9)


def _tested(skill: Skill, is_no_luck: Callable[[], bool]) -> Skill:
    """Run the test, which may be slow, only on guesses that are ahead."""
    return skill._replace(beats_chance=bool(skill.beats_chance and is_no_luck()))


def _features_tell(
    fit: Learned[Any], z_of: Callable[[PairCounts, Floats], float], held_out: Floats
) -> bool:
    """Test held-out scores against the answers. Of very many pairs, some usually suffice."""
    counts, designs = fit.answers.counts, fit.data.designs
    z = z_of(counts.thinned(MAX_VALIDATION_PAIRS), held_out)
    if z <= OVERWHELMING.z and len(counts.first) > MAX_VALIDATION_PAIRS:
        z = z_of(counts, held_out)
    if z > OVERWHELMING.z:
        return True
    if z <= LIKELY.z or np.count_nonzero(counts.degrees) > _FEW_ITEMS:
        return False
    rows, compact = counts.compact()
    of_rows = [design.of_rows(rows) for design in (designs.linear, designs.smooth) if design]
    return shuffled_share(compact, of_rows, fit.data.pairs._alike) <= CLEAR.chance


def shuffled_share(
    counts: PairCounts,
    designs: Sequence[Design],
    alike: bool,
    n_shuffles: int = 1_000,
    most_pairs: int = 3_000,
) -> float:
    """Return the share of shuffles of the rows that suit the answers as well as their true order.

    Rows suit them if those that are near in some design are called `alike` or, for comparisons and
    against hubs, get a yes about equally often. This is Mantel's test (1967), within strata.
    """
    stratum, rng = strata(counts), np.random.default_rng(0)
    # The row that each item gets in each shuffle. The first leaves them as they are.
    rows = np.tile(np.arange(counts.n_items), (n_shuffles, 1))
    shuffled = np.argsort(stratum + rng.random(rows[1:].shape), axis=1)
    rows[1:, np.argsort(stratum, kind="stable")] = shuffled
    kernels = map(_hat_matrix, designs)
    if alike and not find_hubs(counts).any():
        some = counts.thinned(most_pairs)
        first, second = rows[:, some.first], rows[:, some.second]
        fits = [kernel[first, second] @ some.surprise for kernel in kernels]
    else:
        of_items = statistics.same_rates(counts) if alike else statistics.win_rates(counts)
        rates = np.empty(rows.shape)
        np.put_along_axis(rates, rows, statistics.within(stratum, of_items), 1)
        fits = [np.einsum("ij,ij->i", rates @ kernel, rates) for kernel in kernels]
    # A measure that no shuffle changes would only add its rounding errors.
    varied = [(fit - fit.mean()) / fit.std() for fit in fits if fit.std() > 1e-9 * abs(fit).max()]
    best = np.max(varied, axis=0) if varied else np.zeros(1)
    return float(np.mean(best >= best[0] - 1e-9))


def _hat_matrix(design: Design, ridge: float = 0.03) -> Floats:
    """Return that of a ridge regression, so that no one direction drowns the others."""
    products = design.matrix @ design.matrix.T
    gram = (products.toarray() if sparse.issparse(products) else products).astype(float)
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    return np.linalg.solve(gram + ridge * len(gram) * np.eye(len(gram)), gram)


def _guess_by_others(data: FitData, match: Floats) -> Floats:
    """Guess each random answer from the other pairs or, in a lone pair, from its other answers."""
    pairs, places = data.random_pairs, data.places
    side = np.ones(pairs.n_pairs) if pairs._alike else np.sign(pairs.second - pairs.first)
    # Two rows may be no more than a pair's counts of each answer.
    repeated = _lone(data.counts) & (np.bincount(places, minlength=len(match)) > 2)
    lean = match[places] - 0.5
    if (at := repeated[places]).any():
        votes = side[at] * (pairs._answer[at] - 0.5) * pairs.weight[at] / pairs.weight[at].mean()
        lean[at] += np.bincount(places[at], votes)[places[at]] - votes
    return side * np.sign(lean)


def _lone(counts: PairCounts) -> Bools:
    """Mark the pairs with an item that is in no other pair."""
    return np.minimum(counts.degrees[counts.first], counts.degrees[counts.second]) == 1


def _repeats_agree(data: FitData, blind: Floats) -> bool:
    """Test the pairs that others say too little of against their `blind` chances of a yes."""
    counts, pairs = data.counts, data.compared_pairs
    sizes = counts.weight**2 / np.bincount(data.all_places, pairs.weight**2)  # Kish's
    if pairs._lists is not None:  # One list gives many pairs, and its weights allow for that.
        sizes = np.minimum(sizes, counts.weight)
    elif not (pairs.weight % 1).any():  # Whole weights may count votes.
        sizes = np.maximum(sizes, counts.n_answers)
    tested = (sizes > 2) & (_lone(counts) | (len(blind) <= _FEW_PAIRS))
    squares = sizes * (counts.yes / counts.weight - blind) ** 2 / (blind * (1 - blind) + 1e-12)
    return bool(tested.any() and chdtrc(tested.sum(), squares[tested].sum()) < CLEAR.chance)


def _classes_recur(fit: Learned[ClassPosterior], hidden_share: float = 0.25) -> bool:
    """Find the classes again with some pairs hidden, since the first search saw every answer."""
    counts = fit.answers.counts.summing_to(fit.answers.trusted.sum())
    if statistics.gains_plainly(fit.posterior.loss, chance_loss(counts)):  # Saves the search
        return True
    hidden, n_classes = counts.drawn(hidden_share), fit.posterior.classes.shape[1]
    if hidden.all() or not hidden.any():
        return False
    seen, unseen = counts.where(~hidden), counts.where(hidden)
    match = match_chance(unseen, without_features(seen, n_classes, fit.data.rng()).classes)
    lean = match - np.average(match, weights=unseen.weight)
    return statistics.skill_of(unseen.surprise * lean) > CLEAR.z


def warn_if_no_skill(summary: dict[str, Any], diagnostics: Diagnostics) -> None:
    if summary["better_than_chance"] or summary.get("checked"):  # Labels are the better test.
        return
    rest = "Check that the pairs point at the right rows, or add answers."
    if diagnostics.compared and diagnostics.compared.beats_chance:
        rest = (
            "So predictions for new items are in doubt. The compared items' own estimates rest on "
            "their answers too, and those agree with each other."
        )
    warn("chance", f"{why_no_skill(summary)} {rest}")


def why_no_skill(summary: dict[str, Any], visible_lead: float = 0.05) -> str:
    """Say why a model does not beat chance. On few items, a `visible_lead` may yet be real."""
    right, chance, how = summary["held_out_accuracy"], summary["chance_accuracy"], ""
    if (balanced := summary.get("held_out_balanced_accuracy")) is not None:
        right, chance, how = balanced, 0.5, ' if "same" and "different" count equally'
    figures = f"{right:.1%} right{how}, where chance gives {chance:.1%}"
    answers = "Answers about held-out items" if summary["parts"] else "Answers that are held out"
    if summary["n_compared"] <= _FEW_ITEMS and right > chance + visible_lead:
        return (
            f"{answers} are predicted with a lead that could be luck ({figures}): "
            f"{summary['n_compared']:,} items with these answers are too few to tell."
        )
    luck = "; the gap could be luck" if right > chance else ""
    return f"{answers} are predicted no better than by chance ({figures}{luck})."


def shown_interval(summary: dict[str, Any], diagnostics: Diagnostics | None) -> Estimate | None:
    """Return the accuracy's interval, unless the test of chance overrules it.

    The interval is for the fitted model as it stands. It knows nothing of the luck in finding a
    pattern among few items, nor of the evidence in how sure the guesses were.
    """
    if diagnostics is None:
        return None
    excludes_chance = diagnostics.accuracy.lower > summary["chance_accuracy"]
    return diagnostics.accuracy if excludes_chance == summary["better_than_chance"] else None
