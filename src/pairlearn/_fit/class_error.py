"""The stages that calibrate a classifier on its answers, and say what error to expect of it."""

from dataclasses import replace
from typing import Any

import numpy as np

from pairlearn._data.tables.row_weights import resampled
from pairlearn._fit.state import Learned
from pairlearn._inference.classes.belief_propagation import ClassPosterior
from pairlearn._inference.classes.sharpness import sharpness
from pairlearn._inference.crossfit.blocks import Blocks
from pairlearn._inference.crossfit.cross_fit import JUDGED
from pairlearn._inference.evaluation.class_purity import warn_if_too_few_classes
from pairlearn._inference.evaluation.proportions import Estimate
from pairlearn._losses.softmax import expected_error, logits, probabilities
from pairlearn._utils.figures import percent_range
from pairlearn._utils.types import Floats, Ints
from pairlearn._utils.warnings import warn

_UNKNOWN = 0.25
"""Bounds that are further apart say too little of the error."""
_MISSED = (
    'Many pairs within a class are answered "different". Either the judges often miss a likeness, '
    "or there are more classes than the model has: ask for more, or for 'auto'"
)
_SHARED = (
    "The judges err often and may err alike, so the model follows the features' own clusters, "
    "which their answers can't confirm"
)
_FEW = "There are too few answers to tell the model's mistakes from the judges'"


def calibrated(learned: Learned[ClassPosterior]) -> tuple[Learned[ClassPosterior], Estimate]:
    """Scale the score, so that its probabilities are right. Return the fold models' error too."""
    blend, answers, items = learned.blend, learned.answers, fair_items(learned)
    counts = answers.counts.summing_to(answers.trusted.sum())
    rows, counts = counts.where(counts.drawn(JUDGED / len(counts.first))).compact()
    factor, softest, sharpest = sharpness(counts, blend.held_out[rows], answers.flip)
    fair = blend.held_out[items]
    found = np.array([expected_error(probabilities(k * fair)) for k in (factor, sharpest, softest)])
    if trust := blend.shared_mistakes:
        assert blend.gaussian is not None
        own = expected_error(probabilities(blend.gaussian[items]))
        believed = max(own, _mixed_up(learned))
        found[0] += trust * (believed - found[0])
        found[1:] = min(found[1], own), max(found[2], found[0])
    blend = replace(
        blend, score=blend.score * factor, held_out=blend.held_out * factor, sharpened=factor
    )
    return replace(learned, blend=blend), Estimate(*found.tolist())


def stated(
    learned: Learned[ClassPosterior], error: Estimate | None, own: Floats
) -> dict[str, float]:
    """Return the summary's figures for the error. `own` has the last model's probabilities."""
    data, items = learned.data, fair_items(learned)
    if error is None:
        value = expected_error(learned.posterior.classes[items])
        return {"estimated_error": max(value, _for_want_of_classes(learned))}
    if impure := _for_want_of_classes(learned):
        return {"estimated_error": max(error.value, impure)}
    # The last model has more answers than the fold models, so where it differs it is often right.
    differs = own[data.rows].argmax(axis=1) != logits(learned.blend.held_out).argmax(axis=1)
    value, lower, upper = error
    lower = max(lower - float(differs[items].mean()) / 2, 0.0)
    return {
        "estimated_error": value,
        "estimated_error_lower": lower,
        "estimated_error_upper": upper,
    }


def with_doubts(summary: dict[str, Any], follows_clusters: bool) -> dict[str, Any]:
    """Let the upper bound allow for missing classes, and warn if the error is then unknown."""
    if "estimated_error_upper" not in summary:
        return summary
    lower, upper = summary["estimated_error_lower"], summary["estimated_error_upper"]
    merged = 0.0 if summary["checked"] else _if_merged(summary)
    if merged > max(upper, lower + _UNKNOWN):
        upper, why = merged, _MISSED
    elif follows_clusters and upper > lower:
        why = _SHARED
    elif upper - lower > _UNKNOWN:
        why = _FEW
    else:
        return summary
    warn(
        "unknown_error",
        f"The error can't be known from these answers: {percent_range(lower, upper)} of items may "
        f"get the wrong class. {why}. Labels for some random rows would measure it.",
    )
    return summary | {"estimated_error_upper": upper}


def _if_merged(summary: dict[str, Any]) -> float:
    """Return the share of unlike pairs within a class, if the judges err as often each way."""
    false_same, false_different = summary["false_same_rate"], summary["false_different_rate"]
    return float(min((false_different - false_same) / max(1 - 2 * false_same, 1e-9), 1))


def _for_want_of_classes(learned: Learned[ClassPosterior]) -> float:
    data, counts, posterior = learned.data, learned.data.counts, learned.posterior
    together, items = posterior.match > 0.5, None
    if data.encoder.features:
        classes = logits(learned.blend.held_out).argmax(axis=1)
        together = classes[counts.first] == classes[counts.second]
        items = data.designs.linear.leading[0], classes
    n_classes = posterior.classes.shape[1]
    return warn_if_too_few_classes(counts, n_classes, together, items, learned.answers.flip)


def _mixed_up(learned: Learned[ClassPosterior]) -> float:
    """Return the error if classes that the judges tell apart less than most are mixed by as much.

    Two classes that swap the share e of their rows keep (1 − 2e)² of their contrast.
    """
    classes = logits(learned.blend.held_out).argmax(axis=1)
    classes = np.unique(classes, return_inverse=True)[1]
    if not classes.any():
        return 0.0
    counts = learned.answers.counts
    contrasts, errors = Blocks.of(counts.summing_to(len(counts.first)), classes).contrasts()
    by_luck = errors * np.sqrt(2 * np.log(len(errors) - 1))  # The least of several is too low.
    kept = np.nanmin(contrasts + by_luck, axis=1) / max(np.nanmedian(contrasts), 1e-9)
    return float(np.mean(1 - np.sqrt(kept.clip(0, 1))[classes]) / 2)


def fair_items(learned: Learned[ClassPosterior]) -> Ints:
    """Return items that stand for the population. Those that only a model chose do not."""
    data, counts = learned.data, learned.answers.counts
    items = np.flatnonzero((counts.where(data.random).degrees > 0) | (counts.degrees == 0))
    return resampled(items, data.weights_of(data.rows[items]))
