"""Whether a default fit predicts held-out answers better than chance."""

from typing import NamedTuple

import numpy as np

from pairlearn._data.answers.similarities import Similarities
from pairlearn._fit.state import Learned
from pairlearn._inference.classes.belief_propagation import ClassPosterior
from pairlearn._inference.evaluation import assessment
from pairlearn._inference.values.posterior import ValuePosterior
from pairlearn._losses.same_class import match_chance
from pairlearn._losses.softmax import probabilities
from pairlearn._utils.types import Floats
from pairlearn._utils.warnings import warn


class Skill(NamedTuple):
    guess: Floats
    """1 for each random answer that is predicted to be a yes, and -1 for a no."""
    chance: float
    """The accuracy that needs no skill."""
    beats_chance: bool


def of_values(fit: Learned[ValuePosterior]) -> Skill:
    data, posterior, counts = fit.data, fit.posterior, fit.answers.counts
    pairs, held_out = data.random_pairs, fit.blend.held_out[:, 0]
    if data.encoder.features:
        scores = posterior.prior if posterior.factor else held_out
        guess = np.sign(scores[pairs.first] - scores[pairs.second])
        return Skill(guess, 0.5, assessment.order_beats_chance(counts, held_out))
    guess = np.sign((posterior.match[data.places] - 0.5) * (pairs.second - pairs.first))
    return Skill(guess, 0.5, assessment.match_beats_chance(counts, posterior.match))


def of_classes(fit: Learned[ClassPosterior]) -> Skill:
    data, pairs = fit.data, fit.data.random_pairs
    assert isinstance(pairs, Similarities)
    if data.encoder.features:
        p = probabilities(fit.blend.held_out)
        match, classes = match_chance(data.counts, p), p.argmax(axis=1)
        guess = np.where(classes[pairs.first] == classes[pairs.second], 1.0, -1.0)
    else:
        match = fit.posterior.match
        guess = np.sign(match[data.places] - 0.5)
    beats = assessment.match_beats_chance(fit.answers.counts, match)
    return Skill(guess, assessment.commoner_answer_accuracy(pairs), beats)


def warn_if_no_better(skill: Skill, accuracy: float, has_features: bool) -> None:
    if not skill.beats_chance:
        what = "about held-out items" if has_features else "that are held out"
        warn(
            "chance",
            f"Answers {what} are predicted no better than by chance "
            f"({accuracy:.0%} right, where chance gives {skill.chance:.0%}; the gap, if any, could "
            "be luck). Check that the pairs point at the right rows, or add answers.",
        )
