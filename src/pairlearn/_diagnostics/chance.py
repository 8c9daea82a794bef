"""Whether a default fit predicts held-out answers better than chance.

It does if its accuracy is above that of chance, and luck can't explain the pattern that it found.
For classes that is the balanced accuracy, of which always giving one answer gets half.

An exact test of whether the features bear on the answers, for a study of few items.

Held-out scores can't settle that there. With 22 items and features that say nothing, one fit in
seven still predicts two thirds of the answers, since those same answers chose the model.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import chdtrc

from pairlearn._classes.belief_propagation import ClassPosterior, without_features
from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._data.answers.similarities import Similarities
from pairlearn._diagnostics.record import Diagnostics
from pairlearn._judges.answer_model import SOUND
from pairlearn._score import assessment
from pairlearn._score.assessment import Estimate
from pairlearn._score.cross_fit import MAX_VALIDATION_PAIRS, find_hubs, strata
from pairlearn._score.design import Design
from pairlearn._score.fit_data import FitData
from pairlearn._score.learning import Learned
from pairlearn._score.losses import probabilities
from pairlearn._score.same_class import answer_loss, match_chance
from pairlearn._score.skill import (
    class_skill,
    gains_plainly,
    order_skill,
    same_rates,
    skill_of,
    unexplained_leads,
    win_rates,
    within,
)
from pairlearn._utils.types import Floats, Ints
from pairlearn._utils.warnings import warn
from pairlearn._values.posterior import ValuePosterior

_SHUFFLES, _MOST_PAIRS = 1_000, 3_000
_RIDGE = 0.03
"""A share of the design's variance."""


def chance_of_luck(counts: PairCounts, designs: Sequence[Design], sided: bool) -> float:
    """Return the share of shuffles of the rows that suit the answers as well as their true order.

    Rows suit them if those that are alike in some design are called the same or, for comparisons
    and against hubs, get a yes about equally often.
    """
    group, rng = strata(counts), np.random.default_rng(0)
    order = np.argsort(group, kind="stable")
    # The row that each item gets in each shuffle. The first leaves them as they are.
    rows = np.tile(np.arange(counts.n_items), (_SHUFFLES, 1))
    rows[1:, order] = np.argsort(group + rng.random(rows[1:].shape), axis=1)
    rates = np.empty(rows.shape)
    np.put_along_axis(rates, rows, within(group, (win_rates if sided else same_rates)(counts)), 1)
    some, fits = counts.thinned(_MOST_PAIRS), []
    for likeness in map(_likeness, designs):
        if sided or find_hubs(counts).any():
            fits.append(np.einsum("ij,ij->i", rates @ likeness, rates))
        else:
            fits.append(likeness[rows[:, some.first], rows[:, some.second]] @ some.surprise)
    # A measure that no shuffle changes would only add its rounding errors.
    varied = [(x - x.mean()) / x.std() for x in fits if x.std() > 1e-9 * np.abs(x).max()]
    best = np.max(varied, axis=0) if varied else np.zeros(1)
    return float(np.mean(best >= best[0] - 1e-9))


def _likeness(design: Design) -> Floats:
    """Return the hat matrix of a ridge regression, so that no one direction drowns the others."""
    products = design.matrix @ design.matrix.T
    products = (products.toarray() if sparse.issparse(products) else products).astype(float)
    products -= products.mean(axis=0)
    products -= products.mean(axis=1, keepdims=True)
    return np.linalg.solve(products + _RIDGE * len(products) * np.eye(len(products)), products)


# Each bar is in standard errors, and luck clears it about once in 200 fits. An answer that both
# predicts and is predicted counts twice, which raises the bar by √2. A choice of models adds more.
_HIDDEN, _LEFT_OUT, _CHOSEN = 2.6, 3.5, 4.0
_LEVEL, _MOST_SHUFFLED = 0.01, 200
_WINS_LEVEL, _FEW_PAIRS = 0.001, 50
"""Classes that are fitted to coin tosses alone gain less than the two together."""
_FEW_ITEMS, _VISIBLE_LEAD = 200, 0.05
"""Such a lead on so few items may well be real, though it fails the test."""


class Skill(NamedTuple):
    guess: Floats
    """1 for each random answer that is predicted to be a yes, and -1 for a no."""
    chance: float
    """The accuracy that needs no skill."""
    beats_chance: bool
    balanced: float | None = None
    """For classes, the mean of the accuracies on "same" and on "different"."""


def of_values(fit: Learned[ValuePosterior]) -> Skill:
    data, posterior, counts = fit.data, fit.posterior, fit.answers.counts
    if not data.encoder.features:
        return of_own_answers(fit)
    held_out, pairs = fit.blend.held_out[:, 0], data.random_pairs
    scores = before_answers(fit) if posterior.factor else held_out
    guess = np.sign(scores[pairs.first] - scores[pairs.second] + data.offsets)
    chance = assessment.blind_accuracy(pairs, guess, find_hubs(counts) & ~fit.blend.left_out)
    chance = max(chance, _by_controls(data)) if pairs._controls else chance
    found = _features_tell(fit, lambda some: order_skill(some, held_out))
    return _skill(fit, guess, chance, found)


def of_own_answers(fit: Learned[ValuePosterior]) -> Skill:
    """Predict each comparison from all the other pairs, which include those of its own items."""
    data, counts = fit.data, fit.answers.counts
    terms = unexplained_leads(counts) * (fit.posterior.match - SOUND.chance(counts.offsets))
    return _by_other_pairs(
        fit, _by_controls(data), lambda: skill_of(terms) > _LEFT_OUT or _wins_differ(data)
    )


def before_answers(fit: Learned[ValuePosterior]) -> Floats:
    """Return the held-out values. A hub has its own only if new items would meet it too."""
    scaled = fit.posterior.factor * fit.blend.held_out[:, 0]
    return np.where(fit.blend.left_out, scaled, fit.posterior.prior)


def of_classes(fit: Learned[ClassPosterior]) -> Skill:
    data, pairs = fit.data, fit.data.random_pairs
    if not data.encoder.features:
        return of_own_classes(fit)
    p = probabilities(fit.blend.held_out)
    found, classes = _features_tell(fit, lambda some: class_skill(some, p)), p.argmax(axis=1)
    guess = np.where(classes[pairs.first] == classes[pairs.second], 1.0, -1.0)
    return _skill(fit, guess, _by_commoner_answer(data), found)


def of_own_classes(fit: Learned[ClassPosterior], proven: bool = False) -> Skill:
    """Predict each similarity from all the other pairs. Classes that are `proven` need no test."""
    chance = _by_commoner_answer(fit.data)
    return _by_other_pairs(fit, chance, lambda: proven or _classes_recur(fit))


def why_no_skill(summary: dict[str, Any]) -> str:
    """Say why a model does not beat chance. The warning and the verdict both use these words."""
    accuracy, chance, how = summary["held_out_accuracy"], summary["chance_accuracy"], ""
    if (balanced := summary.get("held_out_balanced_accuracy")) is not None:
        accuracy, chance, how = balanced, 0.5, ' if "same" and "different" count equally'
    figures = f"{accuracy:.1%} right{how}, where chance gives {chance:.1%}"
    answers = "Answers about held-out items" if summary["parts"] else "Answers that are held out"
    if summary["n_compared"] <= _FEW_ITEMS and accuracy > chance + _VISIBLE_LEAD:
        return (
            f"{answers} are predicted with a lead that could be luck ({figures}): "
            f"{summary['n_compared']:,} items with these answers are too few to tell."
        )
    luck = "; the gap could be luck" * (accuracy > chance)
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


def _by_commoner_answer(data: FitData) -> float:
    assert isinstance(data.random_pairs, Similarities)
    return assessment.commoner_answer_accuracy(data.random_pairs)


def _by_controls(data: FitData) -> float:
    """Return the accuracy of the controls alone. With none it is a half."""
    pairs = data.random_pairs
    if not pairs._controls:
        return 0.5
    return max(assessment.accuracy(np.sign(data.offsets), pairs._answer, pairs.weight), 0.5)


def _skill(fit: Learned[Any], guess: Floats, chance: float, found: bool) -> Skill:
    pairs = fit.data.random_pairs
    if pairs._alike:
        balanced = assessment.balanced_accuracy(guess, pairs._answer, pairs.weight)
        return Skill(guess, chance, bool(found and balanced > 0.5 + 1e-9), balanced)
    accuracy = assessment.accuracy(guess, pairs._answer, pairs.weight)
    return Skill(guess, chance, bool(found and accuracy > chance + 1e-9))


def _features_tell(fit: Learned[Any], skill_on: Callable[[PairCounts], float]) -> bool:
    """Few items can't show a high skill, so there the rows are shuffled."""
    data, counts = fit.data, fit.answers.counts
    if (skill := skill_on(counts.thinned(MAX_VALIDATION_PAIRS))) <= _CHOSEN and len(
        counts.first
    ) > MAX_VALIDATION_PAIRS:
        skill = skill_on(counts)
    if not 1 < skill <= _CHOSEN or np.count_nonzero(counts.degrees) > _MOST_SHUFFLED:
        return skill > _CHOSEN
    rows, counts = counts.compact()
    designs = [each.of_rows(rows) for each in (data.designs.linear, data.designs.smooth) if each]
    return chance_of_luck(counts, designs, not data.pairs._alike) <= _LEVEL


def _by_other_pairs(fit: Learned[Any], chance: float, test: Callable[[], bool]) -> Skill:
    data, pairs = fit.data, fit.data.random_pairs
    lean = fit.posterior.match[data.places] - 0.5
    if not pairs._alike:
        lean *= np.sign(pairs.second - pairs.first)
    lone, lead, terms = _from_repeats(data)
    lean[lone] += lead
    return _skill(fit, np.sign(lean), chance, test() or skill_of(terms) > _LEFT_OUT)


def _wins_differ(data: FitData) -> bool:
    """A few pairs can't clear the bar, however often each is asked. Test the items' wins instead.

    This is the score test of the Bradley-Terry model against coin tosses.
    """
    counts, weight = data.counts, data.random_pairs.weight
    if (n_pairs := len(counts.first)) > _FEW_PAIRS or data.n_targeted:
        return False
    size = counts.n_answers
    if (weight % 1).any():  # Uneven weights are worth fewer answers, and so are a list's pairs.
        size = counts.weight**2 / np.bincount(data.places, weight**2)
    root = np.sqrt(np.minimum(counts.weight, size))
    sides = np.zeros((n_pairs, counts.n_items))
    sides[np.arange(n_pairs), counts.first], sides[np.arange(n_pairs), counts.second] = root, -root
    lead = root * unexplained_leads(counts) / counts.weight
    values, _, rank, _ = np.linalg.lstsq(sides, lead)
    return bool(chdtrc(rank, lead @ sides @ values) < _WINS_LEVEL)


def _from_repeats(data: FitData) -> tuple[Ints, Floats, Floats]:
    """Predict answers by the others to their pair, where an item is in no other pair.

    Return their places, the others' lead for yes, and terms that show whether the two agree.
    """
    pairs, counts = data.random_pairs, data.counts
    lone = np.minimum(counts.degrees[counts.first], counts.degrees[counts.second]) == 1
    # Two rows may be no more than a pair's counts of each answer.
    lone &= np.bincount(data.places, minlength=len(lone)) > 2
    if not len(at := np.flatnonzero(lone[data.places])):
        return at, np.empty(0), np.empty(0)
    pair, weight = data.places[at], pairs.weight[at] / pairs.weight[at].mean()
    side = np.ones(len(at)) if pairs._alike else np.sign(pairs.second - pairs.first)[at]

    def others(votes: Floats) -> Floats:
        return side * np.bincount(pair, side * votes)[pair] - votes

    answer = pairs._answer[at]
    usual = np.broadcast_to(SOUND.chance(np.asarray(data.offsets)), pairs.n_pairs)[at]
    surprise = weight * (answer - (np.average(answer, weights=weight) if pairs._alike else usual))
    return at, others(weight * (answer - 0.5)), surprise * others(surprise)


def _classes_recur(fit: Learned[ClassPosterior]) -> bool:
    """The search for classes saw every answer. Unless the gain is plain, some are hidden."""
    counts = fit.answers.counts.summing_to(fit.answers.trusted.sum())
    hidden, rate = counts.drawn(0.25), counts.yes.sum() / counts.weight.sum()
    if not (0 < rate < 1 and hidden.any() and not hidden.all()):
        return False
    blind = answer_loss(counts, np.full(len(hidden), rate))[0]
    if gains_plainly(fit.posterior.loss, blind):
        return True
    p = without_features(counts.where(~hidden), fit.posterior.classes.shape[1], fit.data.rng())
    match = match_chance(rest := counts.where(hidden), p.classes)
    return skill_of(rest.surprise * (match - np.average(match, weights=rest.weight))) > _HIDDEN
