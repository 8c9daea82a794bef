"""The stages in which a few true classes join the fit, check the crowd, and correct it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from pairlearn._data.answers.labels import KnownLabels
from pairlearn._fit.data import FitData
from pairlearn._fit.options import Options
from pairlearn._fit.state import Learned
from pairlearn._inference.classes.belief_propagation import ClassPosterior
from pairlearn._inference.evaluation.naming import match_names
from pairlearn._inference.labels import fairness
from pairlearn._inference.labels.correction import FeatureSet
from pairlearn._inference.labels.known_classes import correct_classes
from pairlearn._inference.labels.validity import FEWEST_LABELS
from pairlearn._losses.softmax import expected_error, logits, probabilities, scores_of
from pairlearn._scorers.score import Score
from pairlearn._utils.types import Floats, Ints
from pairlearn._utils.warnings import collecting

_MOST_LABELS = 5_000
_FOR_ERROR = 8
"""How many labels the model's own view of its error is worth."""
_DOUBT = 0.01
"""However many judges agree on an item, they may share a mistake."""


@dataclass(frozen=True)
class Classified:
    score: Score
    classes: Floats
    """Each compared or labelled item's probabilities."""
    error: float | None = None
    """If labels have checked it."""
    confusion: Floats | None = None
    """The labelled rows, by their true class and by the crowd's."""


def check_and_correct(
    learned: Learned[ClassPosterior], known: KnownLabels, options: Options
) -> Classified:
    data, score, classes = learned.data, learned.blend.score, learned.posterior.classes
    items, has_features = data.labelled, bool(data.encoder.features)
    used = np.arange(len(items)) if has_features else np.flatnonzero(data.counts.degrees[items])
    if len(used) < FEWEST_LABELS or options.n_folds == 0 or not _is_fair(learned, known):
        return Classified(score, classes)
    n_classes = classes.shape[1]
    with collecting():  # The final naming has the same warnings.
        names = match_names(classes[items], known.labels, np.arange(n_classes), False)
    used = np.random.default_rng(0).permutation(used)[:_MOST_LABELS]
    items, labels = items[used], (known.labels[used, None] == names).argmax(axis=1)
    cells = labels * n_classes + classes[items].argmax(axis=1)
    confusion = np.bincount(cells, minlength=n_classes**2).reshape(n_classes, -1).astype(float)

    features, of_features = _features(data, items, options)
    crowd = np.log(classes + _DOUBT / n_classes)
    found, p = correct_classes(crowd[items], features, labels)
    if found:
        added = (of_features @ found.coefficients)(data.designs.features)
        classes = softmax(crowd @ found.mixing + added + found.intercept, axis=1)
    chances = classes[data.counts.degrees > 0]
    if has_features:
        held_out = logits(learned.blend.held_out)
        found, p = correct_classes(held_out[items], features, labels)
        if found:
            mixing = logits(np.eye(len(score.intercept))) @ found.mixing
            both = score @ mixing + of_features @ found.coefficients
            score = replace(both, intercept=both.intercept + found.intercept) @ scores_of(
                np.eye(n_classes)
            )
        chances = p
    weights = None if known.weights is None else known.weights[used] + 1e-12
    wrong = len(labels) * np.average(p.argmax(axis=1) != labels, weights=weights)
    expected = expected_error(chances)
    error = (wrong + _FOR_ERROR * expected) / (len(labels) + _FOR_ERROR)
    return Classified(score, classes, float(error), confusion)


def _features(data: FitData, items: Ints, options: Options) -> tuple[Floats, Score]:
    """Return these items on the leading axes of the features, and those axes for any rows."""
    if not data.encoder.features or options.model == "scores":
        return np.zeros((len(items), 0)), Score(np.zeros(0), {})
    designs = data.for_labels().designs
    design = designs.linear if options.model == "linear" else designs.most_flexible
    rows, axes, _ = FeatureSet.of(design.matrix[items], design.offsets)
    return rows, design.as_score(np.vstack([axes, np.zeros(axes.shape[1])]))


def _is_fair(learned: Learned[ClassPosterior], known: KnownLabels) -> bool:
    data = learned.data
    if data.encoder.features:
        everyone = probabilities(learned.blend.score(data.features))
        everyone[data.rows] = probabilities(learned.blend.held_out)
        labelled, everyone = everyone[known.rows], everyone[data.sample.fair]
    else:
        compared, classes = data.counts.degrees > 0, learned.posterior.classes
        labelled, everyone = classes[data.labelled[compared[data.labelled]]], classes[compared]
    traits = {
        "the classes that the answers give them": fairness.of_levels(
            labelled.argmax(axis=1), everyone.argmax(axis=1)
        ),
        "how sure those are": fairness.of_numbers(labelled.max(axis=1), everyone.max(axis=1)),
    }
    columns = fairness.of_features(data.encoder, data.features, known.rows, data.sample.fair)
    return fairness.warn_if_unfair(len(labelled), traits, columns)
