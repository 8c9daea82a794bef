"""Calibration by labels: from the judges' classes and the features to the true classes.

    true logits = the judges' logits @ mixing + features @ coefficients + intercept

This is a multinomial regression whose prior is centred on no change. It is kept only if it predicts
held-out labels better, and those labels then measure the error. It is fitted once for the compared
items' own estimates, and once for the score.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from scipy.stats import fisher_exact

from pairlearn._classes.belief_propagation import ClassPosterior
from pairlearn._classes.naming import match_names
from pairlearn._data.answers.labels import FEWEST_LABELS, KnownLabels
from pairlearn._score.bases import Score
from pairlearn._score.cross_fit import N_FOLDS
from pairlearn._score.fit_data import FitData, Options
from pairlearn._score.learning import Learned
from pairlearn._score.losses import expected_error, logits, probabilities, scores_of
from pairlearn._utils.arrays import Bools, Floats, Ints
from pairlearn._utils.significance import CLEAR
from pairlearn._utils.threads import map_in_threads
from pairlearn._utils.warnings import collecting, warn
from pairlearn._values import representativeness
from pairlearn._values.correction import FeatureSet

_MIN_GAINS = {0.0: 1.0, 1.0: 2.0, 10.0: 2.5, 100.0: 3.0}
"""Each prior variance of a logit's change, and the nats that it must gain on held-out labels."""


@dataclass(frozen=True)
class Calibrated:
    """The score and the items' classes, after any labels have corrected them."""

    score: Score
    classes: Floats
    """Each compared or labelled item's probabilities."""
    error: float | None = None
    """If labels have checked it."""
    confusion: Floats | None = None
    """The labelled rows, by their true class and by the judges'."""


def calibrate(
    learned: Learned[ClassPosterior],
    options: Options,
    most_labels: int = 5_000,
    shared_mistake: float = 0.01,
    labels_of_own_view: int = 8,
) -> Calibrated:
    """Check and correct the classes, if enough labels are a fair sample of the rows.

    More than `most_labels` would only take time. However many judges agree on an item, they may
    all be wrong, with the chance `shared_mistake`. The model's own view of its error counts as
    `labels_of_own_view` labels, so that a few labels that are all right don't show an error of 0.
    """
    data, blend, known = learned.data, learned.blend, learned.data.known
    score, classes = blend.score, learned.posterior.classes
    n_classes, used = classes.shape[1], _informative_labels(learned)
    if not known or len(used) < FEWEST_LABELS or options.n_folds == 0:
        return Calibrated(score, classes)
    if not _are_fair(learned, known, used):
        return Calibrated(score, classes)
    with collecting():  # The final naming has the same warnings.
        names = match_names(classes[data.labelled], known.labels, np.arange(n_classes), False)
    used = np.random.default_rng(0).permutation(used)[:most_labels]
    items, labels = data.labelled[used], (known.labels[used, None] == names).argmax(axis=1)
    confusion = np.eye(n_classes)[labels].T @ np.eye(n_classes)[classes[items].argmax(axis=1)]

    features, as_features = _features(learned, items, options)
    by_judges = np.log(classes + shared_mistake / n_classes)
    correction, held_out = fit_correction(by_judges[items], features, labels)
    if correction:
        classes = softmax(correction(by_judges, as_features(data.designs.features)), axis=1)
    foretold = expected_error(classes[data.counts.degrees > 0])
    if not blend.is_constant:
        correction, held_out = fit_correction(logits(blend.held_out)[items], features, labels)
        score = correction.of_score(score, as_features) if correction else score
        foretold = expected_error(held_out)

    weights = None if known.weights is None else known.weights[used] + 1e-12
    measured = np.average(held_out.argmax(axis=1) != labels, weights=weights)
    error = np.average([measured, foretold], weights=[len(labels), labels_of_own_view])
    return Calibrated(score, classes, float(error), confusion)


def _informative_labels(learned: Learned[ClassPosterior]) -> Ints:
    """Return the places of the labels whose rows have features or answers to be judged by."""
    degrees = learned.data.counts.degrees[learned.data.labelled]
    return np.flatnonzero(degrees) if learned.blend.is_constant else np.arange(len(degrees))


def _are_fair(learned: Learned[ClassPosterior], known: KnownLabels, used: Ints) -> bool:
    """Test whether the labelled rows are like the others, and warn if not."""
    data = learned.data
    if learned.blend.is_constant:
        classes = learned.posterior.classes
        labelled, everyone = classes[data.labelled[used]], classes[data.counts.degrees > 0]
    else:
        classes = probabilities(learned.blend.score(data.features))
        classes[data.rows] = probabilities(learned.blend.held_out)
        labelled, everyone = classes[known.rows], classes[data.sample.fair]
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


def _features(
    learned: Learned[ClassPosterior], items: Ints, options: Options
) -> tuple[Floats, Score]:
    """Return these items on the leading axes of the features, and those axes for any rows."""
    if learned.blend.is_constant or options.model == "scores":
        return np.zeros((len(items), 0)), Score(np.zeros(0), {})
    designs = learned.data.for_labels().designs
    design = designs.linear if options.model == "linear" else designs.most_flexible
    rows, axes, _ = FeatureSet.of(design.matrix[items], design.offsets)
    return rows, design.as_score(np.vstack([axes, np.zeros(axes.shape[1])]))


@dataclass(frozen=True)
class ClassCorrection:
    """The regression of the true classes' logits on the judges' logits and on features."""

    mixing: Floats
    coefficients: Floats
    intercept: Floats

    def __call__(self, logits: Floats, features: Floats) -> Floats:
        return logits @ self.mixing + features @ self.coefficients + self.intercept

    def of_score(self, score: Score, features: Score) -> Score:
        """Return the corrected score, for any rows."""
        to_logits = logits(np.eye(len(score.intercept)))
        moved = score @ (to_logits @ self.mixing) + features @ self.coefficients
        to_scores = scores_of(np.eye(len(self.intercept)))
        return replace(moved, intercept=moved.intercept + self.intercept) @ to_scores


def fit_correction(
    logits: Floats, features: Floats, labels: Ints, label_error: float = 0.002
) -> tuple[ClassCorrection | None, Floats]:
    """Return a correction if it predicts held-out labels better, and the held-out probabilities.

    `label_error` keeps one wrong label from deciding among the priors.
    """
    fold = np.random.default_rng(0).permutation(len(labels)) % N_FOLDS

    def held_out(variance: float) -> Floats:
        corrected = np.empty_like(logits)
        for k in range(N_FOLDS):
            correction = _fit(logits, features, labels, variance, fold != k)
            corrected[fold == k] = correction(logits[fold == k], features[fold == k])
        return softmax(corrected, axis=1)

    def loss(p: Floats) -> float:
        return -float(np.log(p[np.arange(len(p)), labels] + label_error).sum())

    unchanged, trials = softmax(logits, axis=1), map_in_threads(held_out, _MIN_GAINS)
    losses = [loss(p) + gain for p, gain in zip(trials, _MIN_GAINS.values(), strict=True)]
    if min(losses) >= loss(unchanged):
        return None, unchanged
    best = int(np.argmin(losses))
    return _fit(logits, features, labels, list(_MIN_GAINS)[best], fold >= 0), trials[best]


def _fit(
    logits: Floats,
    features: Floats,
    labels: Ints,
    variance: float,
    among: Bools,
    factor_deviation: float = 0.5,
) -> ClassCorrection:
    """Find the most probable correction. At any `variance`, the logits may get a factor."""
    n_classes = logits.shape[1]
    centring = np.eye(n_classes) - 1 / n_classes
    logits, truth = logits[among] @ centring, np.eye(n_classes)[labels[among]]
    size = np.sqrt(np.mean(logits**2) * n_classes) + 1e-9
    columns = np.sqrt(variance) * np.column_stack(
        [logits / size, features[among], np.full(len(truth), 0.5)]
    )
    slope = factor_deviation * logits

    def objective(x: Floats) -> tuple[float, Floats]:
        logs = log_softmax(logits + x[0] * slope + columns @ x[1:].reshape(-1, n_classes), axis=1)
        errors = np.exp(logs) - truth
        gradient = np.append(np.vdot(errors, slope), columns.T @ errors) + x
        return float(x @ x / 2 - np.vdot(truth, logs)), gradient

    start = np.zeros(1 + columns.shape[1] * n_classes)
    x = minimize(objective, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-6}).x
    weights = np.sqrt(variance) * x[1:].reshape(-1, n_classes)
    mixing = (1 + factor_deviation * x[0]) * np.eye(n_classes) + weights[:n_classes] / size
    return ClassCorrection(centring @ mixing, weights[n_classes:-1], 0.5 * weights[-1])


def warn_if_likeness_is_reversed(data: FitData, known: KnownLabels) -> None:
    """Warn where answers about labelled items say "same" more often for different labels."""
    classes = np.full(data.counts.n_items, -1)
    classes[data.labelled] = np.unique(known.labels, return_inverse=True)[1]
    counts = data.counts.within(classes >= 0)
    cell = 2 * (classes[counts.first] == classes[counts.second]) + (counts.yes > counts.no)
    if fisher_exact(np.bincount(cell, minlength=4).reshape(2, 2), "less").pvalue < CLEAR.chance:
        warn(
            "reversed_answers",
            'The labels say that the answers run backwards: "same" is commoner between rows whose '
            "labels differ. The fit uses both as given. Check what 1 and 0 mean in the answers.",
        )
