"""The default classifier."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from pairlearn._data.answers.labels import KnownLabels
from pairlearn._data.answers.similarities import Similarities
from pairlearn._estimators import diagnosis
from pairlearn._estimators.base import noting
from pairlearn._estimators.classes import Classifier, names_by_size, refuse_one_answer
from pairlearn._estimators.default import DefaultEstimator
from pairlearn._estimators.fit_data import FitData
from pairlearn._inference.classes.belief_propagation import (
    ClassPosterior,
    propagate,
    without_features,
)
from pairlearn._inference.crossfit.grouping import Grouping
from pairlearn._inference.evaluation import assessment
from pairlearn._inference.evaluation.naming import Names, as_names, match_names
from pairlearn._inference.judges.dawid_skene import WeightedAnswers
from pairlearn._inference.learners.blend import Blend
from pairlearn._inference.learners.class_count import choose_count, quick_loss
from pairlearn._losses.softmax import logits, probabilities, scores_of
from pairlearn._scorers.score import Score
from pairlearn._utils import checks
from pairlearn._utils.distinct import distinct
from pairlearn._utils.errors import InputError, PairsError, listing, warn
from pairlearn._utils.progress import Progress, progress_display
from pairlearn._utils.types import Floats, Seed


class PairClassifier(Classifier, DefaultEstimator):
    """Predict a class, from answers about whether two rows are alike.

    Pairs tell classes apart but can't name them. Until they are named, the classes are 0, 1, ...
    from the largest down.

    Parameters
    ----------
    n_classes : int or "auto"
        "auto" adds classes, up to 30, while held-out answers gain by them.
    model : {"auto", "linear", "trees", "neural", "scores"}
        "trees" boosts from the linear scores. "auto" blends these two with a smooth model, as
        answers about held-out items direct. "neural" is a multilayer perceptron, which needs the
        extra `torch`. With "scores", `X` holds another model's scores: see `calibrate`.
    majority, minority : str or number, optional
        With two classes, the names of the larger and of the smaller one.
    penalty : float or "auto"
        The ridge penalty: 1 over the prior variance of the score. "auto" searches from 0.1.
    n_folds : int or "auto"
        The folds of held-out items. "auto" is 5, or fewer where pairs abound. With 0, for a linear
        model and a given penalty, the fit is judged and calibrated on its own answers.
    flip_probability : float
        The chance that an answer was turned round on purpose, for privacy. The fit allows for it.
    embeddings : str, optional
        The name or folder of a sentence-transformers model, to read free text in place of TF-IDF.
    hidden_layers : list of int or "auto"
        The widths of a network's hidden layers. "auto" is (128, 128), or (256, 128) for over 64
        inputs.
    device : str
        Where a network trains: "cpu", "cuda", "mps" and so on, or "auto" for CUDA if there is any.
    random_state : int, RandomState or Generator, optional
        With a number, the same data give the same model again, whatever `n_jobs` is.
    n_jobs : int, optional
        The number of threads. -1 is one a core, and None is one.
    verbose : bool
        Show the fit's progress on standard error.

    Attributes
    ----------
    classes_ : array
        The names, sorted. The columns of `predict_proba` follow them.
    class_shares_ : array of float
        The share of the fitted rows that is predicted to be in each class.
    summary_ : dict
        What the fit read and chose, how well it predicts answers about held-out items, and the
        error that it estimates with no label.
    judges_ : dict of arrays
        One entry a judge: `judge`, `verdict`, `answers`, `reliability` from −1 to 1, `bias` towards
        "same", and `agreement`. Answers with no judge are those of the judge "".
    item_estimates_ : dict of arrays
        One entry a row of `X`, from its features and its own answers: the class as `estimate`,
        its `probability`, and its number of `answers`.
        It is not saved in the model file. For a Dask collection it has only the compared and
        labelled rows, named by `row`.
    n_features_in_ : int
    feature_names_in_ : array of str
        Only where `X` had column names.
    """

    _items: dict[str, Any]
    """`item_estimates_`, with positions in `classes_` for the classes."""

    def __init__(
        self,
        n_classes: int | str = 2,
        *,
        model: str = "auto",
        penalty: float | str = "auto",
        n_folds: int | str = "auto",
        flip_probability: float = 0.0,
        embeddings: str | None = None,
        hidden_layers: Sequence[int] | str = "auto",
        device: Any = "cpu",
        majority: Any = None,
        minority: Any = None,
        random_state: Seed = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.n_classes = n_classes
        self.model = model
        self.penalty = penalty
        self.n_folds = n_folds
        self.flip_probability = flip_probability
        self.embeddings = embeddings
        self.hidden_layers = hidden_layers
        self.device = device
        self.majority = majority
        self.minority = minority
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @noting
    def fit(self, X: Any, pairs: Similarities, labels: Any = None) -> Self:
        """Learn from the pairs. Rows of `X` that are in no pair count towards the class sizes.

        `labels` has a class for each row, or None or NaN; or is a dict by row position. It also
        names the classes. `X` is None where there are no features.
        """
        self._fit(X, pairs, labels)
        return self

    def _fit(
        self, X: Any, pairs: Similarities, labels: Any
    ) -> tuple[FitData, Blend, ClassPosterior]:
        pairs = self._expect(Similarities, pairs)
        known = KnownLabels.classes(labels, pairs.n_items)
        if known:
            known = replace(known, labels=as_names(known.labels, "labels"))
        n_classes = self._fewest_classes(known)
        names = names_by_size(self.majority, self.minority, n_classes)
        pairs._refuse_unlearnable()
        with self._threads(), progress_display(self.verbose) as progress:
            _refuse_unlearnable(pairs, n_classes)
            data = self._prepare(X, pairs, known)
            known = data.known
            if self.n_classes == "auto" and names is None:
                n_classes = self._count_classes(data, n_classes, progress)
            task = Grouping(n_classes, self._flip)
            look = partial(self._look, task)
            weighted, blend, posterior = self._hear(data, task, look, progress)
            if known and data.encoder.features:
                # Warns where the labels and the answers alone disagree.
                match_names(
                    posterior.classes[data.labelled], known.labels, np.arange(n_classes), False
                )
                implied = known.implied(data.rows, False, checks.generator(self.random_state))
                blend = self._select(data, task, weighted.counts, progress, implied, blend)
                posterior = look(weighted, blend, True)
            if known:
                assessment.warn_if_likeness_is_reversed(data.counts, data.labelled, known.labels)
            progress("Sizing the classes", 0.9)
            if not data.encoder.features:
                prior = scores_of(np.log(posterior.classes.sum(axis=0, keepdims=True) + 0.5))
                blend = replace(blend, score=Score(prior[0], {}))
            own = probabilities(scores := blend.score(data.features))
            everyone = data.all_scores(blend.score, scores)
            if everyone is None:
                sizes = _sizes(scores) + data.survey(blend.score, _sizes)
            else:
                sizes = _sizes(everyone)
            progress("Checking the fit", 0.95)
            summary, found = diagnosis.of_classes(data, weighted, blend, posterior)
        if not data.encoder.features:
            sizes += _sizes_of(posterior.classes) - _sizes(scores[data.rows])
            own[data.rows] = posterior.classes
        shares, mean_chances = sizes / summary["n_items"]
        rank = np.argsort(np.lexsort((-mean_chances, -shares)))
        if not shares.all():
            warn(
                f"No row falls in {(shares == 0).sum()} of the {n_classes} classes. Ask for fewer "
                "classes, or add answers or features."
            )
        classes = posterior.classes.copy()
        if known:
            names = match_names((own[known.rows] + classes[data.labelled]) / 2, known.labels, rank)
            classes[data.labelled] = names == known.labels[:, None]
        elif names is not None:
            _warn_if_even(shares[0], mean_chances[0], summary["n_compared"])
            names = names[rank]
        self._keep(data.encoder, blend.score, summary)
        self.class_shares_, self._named, self.judges_ = shares, names is not None, weighted.table
        others = None if everyone is None else _likeliest(probabilities(everyone))
        self._items = data.estimates(_likeliest(classes), others)
        self._diagnostics = found
        self._rename(rank if names is None else names)
        return data, blend, posterior

    @property
    def item_estimates_(self) -> dict[str, Any]:
        if not hasattr(self, "_items"):
            raise AttributeError("item_estimates_ comes from fit, and is not in a model file.")
        return self._items | {"estimate": self.classes_[self._items["estimate"]]}

    def _rename(self, names: Names) -> None:
        if hasattr(self, "_items"):
            places = np.argsort(np.argsort(names))
            self._items = self._items | {"estimate": places[self._items["estimate"]]}
        self._diagnostics = self._diagnostics and self._diagnostics.reordered(np.argsort(names))
        super()._rename(names)

    def _fewest_classes(self, known: KnownLabels | None) -> int:
        named = np.unique(known.labels if known else [])
        if known and (self.majority is not None or self.minority is not None):
            raise InputError("labels name the classes, so majority and minority don't apply.")
        if self.n_classes == "auto":
            return max(2, len(named))
        n_classes = checks.whole_number(self.n_classes, "n_classes", 2)
        if len(named) > n_classes:
            raise InputError(
                f"The labels name {len(named)} classes ({listing(named)}), but n_classes is "
                f"{n_classes}. Correct one of the two."
            )
        return n_classes

    def _count_classes(self, data: FitData, least: int, progress: Progress) -> int:
        rng = checks.generator(self.random_state)
        if data.encoder.features:
            counts = data.counts.to_effective_size(self._flip)
            loss = quick_loss(data.designs, counts, data.seed, self._flip)
        else:
            counts = data.counts.summing_to(len(data.counts.first))

            def loss(count: int) -> float:
                return without_features(counts, count, rng).loss

        return choose_count(counts, loss, least, progress)

    def _look(
        self, task: Grouping, weighted: WeightedAnswers, blend: Blend, fitted: bool
    ) -> ClassPosterior:
        answers = weighted.counts
        unit = answers.summing_to(weighted.trusted.sum())
        if not blend.blend_weights:
            return without_features(unit, task.n_classes, checks.generator(self.random_state))
        scores = blend.held_out
        if not fitted:
            scores = scores * task.calibrate(weighted.effective, [scores]).factors[0]
        # Where judges share their mistakes, an item's many answers are few facts.
        return propagate(weighted.effective if blend.shared_mistakes else unit, logits(scores))


def _likeliest(p: Floats) -> dict[str, Any]:
    return {"estimate": p.argmax(axis=1), "probability": p.max(axis=1)}


def _sizes(scores: Floats) -> Floats:
    return _sizes_of(probabilities(scores))


def _sizes_of(p: Floats) -> Floats:
    """Return how many of the rows are predicted to be in each class, and how many are expected."""
    return np.stack([np.bincount(p.argmax(axis=1), minlength=p.shape[1]), p.sum(axis=0)])


def _refuse_unlearnable(pairs: Similarities, n_classes: int) -> None:
    refuse_one_answer(pairs)
    if n_classes > (
        n_compared := len(distinct(pairs._mentioned()[np.tile(pairs.weight > 0, 2)])[0])
    ):
        raise PairsError(
            f"{n_classes} classes were asked for, but only {n_compared} items are in a pair. "
            "Ask for fewer classes, or add answers."
        )


def _warn_if_even(share: float, mean_probability: float, n_compared: int) -> None:
    """Warn unless two estimates of one class's size lie clearly on the same side of a half."""
    margin = max(0.02, 1 / np.sqrt(n_compared))  # Two standard errors of a share near a half.
    estimates = (share, mean_probability)
    if min(estimates) < 0.5 + margin and max(estimates) > 0.5 - margin:
        warn(
            f"The two classes are too even ({max(share, 1 - share):.0%} in the larger) to tell "
            "which is the majority, so their names may be swapped. Name them from a few labelled "
            "rows instead."
        )
