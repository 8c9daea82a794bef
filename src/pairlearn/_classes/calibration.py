"""The stages in which a few true classes join the fit, check the crowd, and correct it.

The second stage for classes: from the crowd's classes and the features to the true ones.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from pairlearn._classes.belief_propagation import ClassPosterior
from pairlearn._classes.naming import match_names
from pairlearn._data.answers.labels import FEWEST_LABELS, KnownLabels
from pairlearn._score.bases import Score
from pairlearn._score.fit_data import FitData
from pairlearn._score.learning import Learned
from pairlearn._score.losses import expected_error, logits, probabilities, scores_of
from pairlearn._score.options import Options
from pairlearn._utils.threads import map_in_threads
from pairlearn._utils.types import Bools, Floats, Ints
from pairlearn._utils.warnings import collecting
from pairlearn._values import representativeness
from pairlearn._values.correction import FeatureSet

_N_FOLDS = 5
_PRICES = {0.0: 1.0, 1.0: 2.0, 10.0: 2.5, 100.0: 3.0}
"""Each prior variance of a logit's change, and the nats that it must gain on held-out labels."""
_OF_TEMPERATURE = 0.25
_LABEL_ERROR = 0.002
"""One wrong label must not decide among the priors."""


@dataclass(frozen=True)
class ClassCorrection:
    """The true classes' logits are logits @ mixing + features @ coefficients + intercept."""

    mixing: Floats
    coefficients: Floats
    intercept: Floats

    def __call__(self, logits: Floats, features: Floats) -> Floats:
        return logits @ self.mixing + features @ self.coefficients + self.intercept


def correct_classes(
    logits: Floats, features: Floats, labels: Ints
) -> tuple[ClassCorrection | None, Floats]:
    """Return a correction if it predicts held-out labels better, and the held-out probabilities.

    It is a multinomial regression whose prior is centred on no change.
    """
    fold = np.random.default_rng(0).permutation(len(labels)) % _N_FOLDS

    def held_out(variance: float) -> Floats:
        found = np.empty_like(logits)
        for k in range(_N_FOLDS):
            out = fold == k
            found[out] = _fit(logits, features, labels, variance, ~out)(logits[out], features[out])
        return softmax(found, axis=1)

    def loss(p: Floats) -> float:
        return -float(np.log(p[np.arange(len(p)), labels] + _LABEL_ERROR).sum())

    unchanged, tried = softmax(logits, axis=1), map_in_threads(held_out, _PRICES)
    losses = [loss(p) + price for p, price in zip(tried, _PRICES.values(), strict=True)]
    if min(losses) >= loss(unchanged):
        return None, unchanged
    best = int(np.argmin(losses))
    return _fit(logits, features, labels, list(_PRICES)[best], fold >= 0), tried[best]


def _fit(
    logits: Floats, features: Floats, labels: Ints, variance: float, among: Bools
) -> ClassCorrection:
    n_classes = logits.shape[1]
    centring = np.eye(n_classes) - 1 / n_classes
    logits, truth = logits[among] @ centring, np.eye(n_classes)[labels[among]]
    size = np.sqrt(np.mean(logits**2) * n_classes) + 1e-9
    columns = np.sqrt(variance) * np.column_stack(
        [logits / size, features[among], np.full(len(truth), 0.5)]
    )
    slope = np.sqrt(_OF_TEMPERATURE) * logits

    def objective(x: Floats) -> tuple[float, Floats]:
        logs = log_softmax(logits + x[0] * slope + columns @ x[1:].reshape(-1, n_classes), axis=1)
        errors = np.exp(logs) - truth
        gradient = np.append(np.vdot(errors, slope), columns.T @ errors) + x
        return float(x @ x / 2 - np.vdot(truth, logs)), gradient

    start = np.zeros(1 + columns.shape[1] * n_classes)
    x = minimize(objective, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-6}).x
    weights = np.sqrt(variance) * x[1:].reshape(-1, n_classes)
    mixing = (1 + np.sqrt(_OF_TEMPERATURE) * x[0]) * np.eye(n_classes) + weights[:n_classes] / size
    return ClassCorrection(centring @ mixing, weights[n_classes:-1], 0.5 * weights[-1])


_MOST_LABELS = 5_000
_FOR_ERROR = 8
"""How many labels the model's own view of its error is worth."""
_SHARED_MISTAKE = 0.01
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
    crowd = np.log(classes + _SHARED_MISTAKE / n_classes)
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
        "the classes that the answers give them": representativeness.of_levels(
            labelled.argmax(axis=1), everyone.argmax(axis=1)
        ),
        "how sure those are": representativeness.of_numbers(
            labelled.max(axis=1), everyone.max(axis=1)
        ),
    }
    columns = representativeness.of_features(
        data.encoder, data.features, known.rows, data.sample.fair
    )
    return representativeness.warn_if_unfair(len(labelled), traits, columns)
