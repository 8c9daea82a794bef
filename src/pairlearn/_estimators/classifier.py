"""The default classifier, which learns classes from similarities. `_classes` has its statistics."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, Self

import numpy as np

from pairlearn._classes.belief_propagation import ClassPosterior
from pairlearn._classes.class_count import count_classes
from pairlearn._classes.naming import as_names
from pairlearn._classes.similarity_task import SimilarityTask
from pairlearn._data.answers.labels import KnownLabels, refuse_measurements, unified
from pairlearn._data.answers.similarities import Similarities
from pairlearn._data.tables.table import Table
from pairlearn._estimators.base import Classifier, fitting, names_by_size, require_both_answers
from pairlearn._estimators.default import DefaultEstimator, Fit, fit_default
from pairlearn._utils import checks
from pairlearn._utils.arrays import Names, Seed, distinct
from pairlearn._utils.errors import InputError, PairsError, listing


class PairClassifier(Classifier, DefaultEstimator):
    """Predict a class, from answers about whether two rows are alike.

    Pairs tell classes apart but can't name them. Until they are named, the classes are 0, 1, ...
    from the largest down.

    Parameters
    ----------
    n_classes : int or "auto"
        "auto" adds classes, up to 100, while held-out answers gain by them.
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
    weigh_judges : bool or "auto"
        Whether to count careless judges less, and turn reversed ones round. "auto" does so unless
        the judges differ in taste.
    flip_probability : float
        The chance that an answer was turned round on purpose, for privacy. The fit allows for it.
    embeddings : str, optional
        The name or folder of a sentence-transformers model, whose embedding of a free text is
        used beside its words and its style.
    image_embeddings : str, optional
        The name or folder of a vision model. A column of paths to image files is then read as
        photos.
    hidden_layers : list of int or "auto"
        The widths of a network's hidden layers. "auto" is (128, 128), or (256, 128) for over 64
        inputs.
    device : str
        Where a network trains and pretrained models run: "cpu", "cuda", "mps" and so on, or "auto"
        for CUDA if there is any.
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
        The estimated share of the fitted rows in each class: the mean of their probabilities.
    summary_ : dict
        What the fit read and chose, how well it predicts answers about held-out items, and the
        error to expect. `checked` says whether labels stand behind that.
    judges_ : Table
        One entry a judge: `judge`, `verdict`, `answers`, `reliability` from −1 to 1, `bias` towards
        "same", and `agreement`. Answers with no judge are those of the judge "". Where the
        verdict is "unsure", the reliability is NaN.
    item_estimates_ : Table
        One entry a row of `X`, from its features and its own answers: the class as `estimate`,
        its `probability`, and its number of `answers`.
        It is not saved in the model file. For a Dask collection it has only the compared and
        labelled rows, named by `row`.
    feature_importances_ : array of float
        For each column of `X`, its share of how far predictions move when a column is shuffled.
    coef_ : Table
        With `model="linear"`: each `term`, and as its `estimate` what one of the column's own
        units adds to `decision_function`. Over two classes, it has a column `class` too.
    intercept_ : float or array of float
        The score where every term of `coef_` is 0.
    n_features_in_ : int
        The number of columns of `X`.
    feature_names_in_ : array of str
        Their names, only where `X` had any.

    Examples
    --------
    >>> import numpy as np
    >>> from pairlearn import PairClassifier, Similarities
    >>> is_dog = np.arange(60) < 40  # The fit sees only which pairs are alike.
    >>> kilos = np.random.default_rng(0).normal(np.where(is_dog, 20, 4))[:, None]
    >>> pairs = Similarities.simulate(is_dog, 200, random_state=0)
    >>> model = PairClassifier(model="linear", random_state=0).fit(kilos, pairs)
    >>> model.name_classes([[21], [3]], ["dog", "cat"]).predict([[5], [18]]).tolist()
    ['cat', 'dog']
    """

    __module__ = "pairlearn"

    def __init__(
        self,
        n_classes: int | str = 2,
        *,
        model: str = "auto",
        penalty: float | str = "auto",
        n_folds: int | str = "auto",
        weigh_judges: bool | str = "auto",
        flip_probability: float = 0.0,
        embeddings: str | PathLike[str] | None = None,
        image_embeddings: str | PathLike[str] | None = None,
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
        self.weigh_judges = weigh_judges
        self.flip_probability = flip_probability
        self.embeddings = embeddings
        self.image_embeddings = image_embeddings
        self.hidden_layers = hidden_layers
        self.device = device
        self.majority = majority
        self.minority = minority
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @fitting
    def fit(
        self, X: Any, pairs: Similarities, labels: Any = None, sample_weight: Any = None
    ) -> Self:
        """Learn from the pairs. Rows of `X` that are in no pair count towards the class sizes.

        Parameters
        ----------
        X : data frame, array, sparse matrix, Dask collection or None
            A row for each item that the pairs number. None means that there are no features.
        pairs : Similarities
            The answers, which must be of both kinds.
        labels : array of shape (n_rows,) or dict, optional
            A class, None or NaN for each row, or classes by row position. They name the classes.
        sample_weight : array of shape (n_rows,) or str, optional
            How many of the population each row stands for, or the name of a column that says so.
            That column is no feature.

        Returns
        -------
        self
        """
        self._fit(X, pairs, labels, sample_weight)
        return self

    def _fit(
        self, X: Any, pairs: Similarities, labels: Any, sample_weight: Any = None
    ) -> Fit[ClassPosterior]:
        """Fit, and return the posterior too, which `audit` needs."""
        pairs = self._expect(Similarities, pairs)
        if known := KnownLabels.of(labels, pairs, False):
            known = replace(known, labels=unified(as_names(known.labels, "labels")))
        n_classes = self._fewest_classes(known)
        names = names_by_size(self.majority, self.minority, n_classes)
        _refuse_unlearnable(pairs, n_classes)
        with self._prepared(X, pairs, known, sample_weight) as (data, options):
            if self.n_classes == "auto" and names is None:
                n_classes = count_classes(data, n_classes, self._flip, options)
            task = SimilarityTask(n_classes, self._flip)
            return self._keep_fit(fit_default(data, task, replace(options, names=names)))

    def _rename(self, names: Names, named: bool) -> None:
        if estimates := getattr(self, "item_estimates_", None):
            places = np.searchsorted(self._result.output.names, estimates["estimate"])
            self.item_estimates_ = Table(estimates, estimate=names[places])
        super()._rename(names, named)

    def _fewest_classes(self, known: KnownLabels | None) -> int:
        """Return `n_classes` or, for "auto", the number that the search starts from."""
        named = np.unique(known.labels if known else [])
        if known and (self.majority is not None or self.minority is not None):
            raise InputError("labels name the classes, so majority and minority don't apply.")
        if self.n_classes == "auto":
            refuse_measurements(named, "labels", "n_classes")
            return max(2, len(named))
        n_classes = checks.whole_number(self.n_classes, "n_classes", 2)
        if len(named) > n_classes:
            raise InputError(
                f"The labels name {len(named)} classes ({listing(named)}), but n_classes is "
                f"{n_classes}. Correct one of the two."
            )
        return n_classes


def _refuse_unlearnable(pairs: Similarities, n_classes: int) -> None:
    pairs._refuse_unlearnable()
    require_both_answers(pairs)
    n_compared = len(distinct(pairs._mentioned()[np.tile(pairs.weight > 0, 2)])[0])
    if n_classes > n_compared:
        raise PairsError(
            f"{n_classes} classes were asked for, but only {n_compared} items are in a pair. "
            "Ask for fewer classes, or add answers."
        )
