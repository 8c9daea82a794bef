"""SD, SU and DU: two classes from similar, dissimilar and unlabelled data, and the prior.

Shimada, Bao, Sato and Sugiyama (2021), as a rival in Bao et al.'s (2022) poster on CIPS.

Let p be the share of class 1, n = 1 − p, and

    L(z, t) = (p·ℓ(t·z) − n·ℓ(−t·z))/(p − n),    L̃(z) = L(z, +1) − L(z, −1).

With means over both rows of the similar pairs S and of the dissimilar pairs D, and over the
unlabelled rows U, each of these is an unbiased estimate of the labelled risk, as is any mix:

    SD = (p² + n²)·mean_S L(f, +1) + 2pn·mean_D L(f, −1)
    SU = (p² + n²)·mean_S L̃(f)     +     mean_U L(f, −1)
    DU =       −2pn·mean_D L̃(f)    +     mean_U L(f, +1)
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from pairlearn._data.answers.pair_counts import PairCounts, effective_size
from pairlearn._data.answers.similarities import Similarities
from pairlearn._estimators.base import fitting, names_by_size
from pairlearn._papers.base import (
    NEAR_HALF,
    Ridge,
    TwoClassClassifier,
    best_confidence,
    constant,
    design_of,
    encoded,
    solver_summary,
    two_class_result,
    warn_if_prior_is_off,
)
from pairlearn._papers.margins import MARGINS, ItemLoss, logistic
from pairlearn._utils import checks
from pairlearn._utils.arrays import Bools, Floats, Seed
from pairlearn._utils.errors import InputError, PairsError

CONVEX_LOSSES = ("squared", "logistic")
"""For these, the loss of a score less that of its opposite is linear, so each risk is convex."""
_RISKS = ("sd", "su", "du")


class SDClassifier(TwoClassClassifier):
    """Shimada et al.'s SD, SU and DU: a linear model, by an unbiased estimate of the labelled risk.

    It needs no label for the sign, but it needs the prior, and its variance grows without bound as
    that nears ½.

    Parameters
    ----------
    prior : float
        The share of class 1 in the population. It must be at least 0.02 from ½.
    risk : {"auto", "sd", "su", "du"} or (float, float, float)
        "sd" uses both kinds of pair. "su" uses the similar pairs and the unlabelled rows, and "du"
        the dissimilar ones and those rows. Three shares mix them, in that order. "auto" is the
        first of the three that the answers allow.
    loss : {"squared", "logistic"}
        With these the risk is convex. With no penalty, the logistic one may have no minimum.
    penalty : float or "auto"
        Adds ½·penalty·‖w‖² to the risk. "auto" chooses it by the risk on held-out rows.
    majority, minority : str or number, optional
        The names of the larger class and of the smaller one, in place of 0 and 1.
    random_state : int, RandomState or Generator, optional
        Draws the folds for `penalty="auto"`.
    n_jobs : int, optional
        The number of threads. -1 is one a core, and None is one.
    verbose : bool
        Show the search for a penalty on standard error.

    Attributes
    ----------
    classes_ : array
        The two names, sorted.
    class_shares_ : array of float
        The share of the population's rows that is predicted to be in each class.
    summary_ : dict
        What the fit read, the risk that it used, and the penalty.
    feature_importances_ : array of float
        For each column of `X`, its share of how far predictions move when a column is shuffled.
    coef_ : Table
        Each `term`, and as its `estimate` what one of its own units adds to `decision_function`.
    intercept_ : float
        The score where every term of `coef_` is 0.
    n_features_in_ : int
        The number of columns of `X`.
    feature_names_in_ : array of str
        Their names, only where `X` had any.

    Examples
    --------
    >>> import numpy as np
    >>> from pairlearn import SDClassifier, Similarities
    >>> is_dog = np.arange(90) < 63
    >>> kilos = np.random.default_rng(0).normal(np.where(is_dog, 20, 4))[:, None]
    >>> pairs = Similarities.simulate(is_dog, 500, random_state=0)
    >>> model = SDClassifier(0.7, majority="dog", minority="cat", random_state=0).fit(kilos, pairs)
    >>> model.predict([[5], [18]]).tolist()
    ['cat', 'dog']
    """

    __module__ = "pairlearn"

    def __init__(
        self,
        prior: float,
        *,
        risk: str | tuple[float, float, float] = "auto",
        loss: str = "squared",
        penalty: float | str = "auto",
        majority: Any = None,
        minority: Any = None,
        random_state: Seed = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.prior = prior
        self.risk = risk
        self.loss = loss
        self.penalty = penalty
        self.majority = majority
        self.minority = minority
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @fitting
    def fit(self, X: Any, pairs: Similarities, population: Any = None) -> Self:
        """Learn from the pairs.

        Parameters
        ----------
        X : data frame, array, sparse matrix or Dask collection
            A row for each item that the pairs number. For SU and DU, these are also the
            unlabelled data.
        pairs : Similarities
            The answers, about pairs that were drawn at random. One kind of answer is enough.
        population : array of bool, optional
            Which rows are a fair sample of the population. Give it if some are there only because
            they are in a pair.

        Returns
        -------
        self
        """
        self._expect(Similarities, pairs)._refuse_unlearnable()
        prior, penalty = checked_prior(self.prior), self._given_penalty()
        margin = MARGINS[checks.choice(self.loss, "loss", CONVEX_LOSSES)]
        names = names_by_size(self.majority, self.minority, 2)
        data = encoded(self._sample(X, pairs, population), pairs)
        counts, mix = data.counts, self._mix(data.counts)
        of_all_rows = label_weights(counts, data.sample.fair, prior, mix)
        used = of_all_rows.any(axis=0)
        weights = of_all_rows[:, used]
        # The risk curves only at rows whose two weights don't cancel.
        curved = weights.sum(axis=0) > 1e-9 * np.abs(weights).sum(axis=0)
        design = design_of(data.columns, data.features[used], curved)
        n_answers = effective_size(len(counts.first), int(np.count_nonzero(counts.degrees)))
        ridge = Ridge(
            design, lambda rows: ItemLoss(margin, *(weights * rows)), n_answers, constant(design)
        )
        choice = self._choose(ridge, penalty)
        fit = ridge.solve(choice.penalty, choice.start)
        score = design.as_score(fit.coefficients)
        scores = score(data.features)
        confidence = best_confidence(
            lambda rows: ItemLoss(logistic, *(weights * rows)), scores[used], choice.held_out
        )
        risk = _RISKS[mix.index(1)] if 1 in mix else "mix"
        facts = solver_summary(fit, choice.penalty) | {"risk": risk}
        self._keep(two_class_result(data, score, scores, facts, confidence))
        if names is not None:
            self._rename(names[::-1] if prior > 0.5 else names, True)
        self._warn_if_one_class()
        if counts.yes.any() and counts.no.any():
            warn_if_prior_is_off(prior, counts)
        return self

    def _mix(self, counts: PairCounts) -> list[float]:
        """Return the shares of SD, SU and DU, if the answers allow them."""
        similar, dissimilar = counts.yes.any(), counts.no.any()
        possible = np.array([similar and dissimilar, similar, dissimilar])
        is_auto = isinstance(self.risk, str) and self.risk == "auto"
        mix = risk_shares(_RISKS[possible.argmax()] if is_auto else self.risk)
        if np.array(mix)[~possible].any():
            answer = "same" if similar else "different"
            raise PairsError(
                f'Every answer is "{answer}", but risk={self.risk!r} needs the other kind. '
                "Leave risk at 'auto'."
            )
        return mix


def checked_prior(prior: object) -> float:
    """Return the share of class 1, if it is far enough from ½."""
    share = checks.fraction(prior, "prior", "0.7")
    if abs(share - 0.5) < NEAR_HALF:
        raise InputError(
            f"The prior is {share:g}, but SD divides by its distance from 0.5, and is useless "
            "this near. Use CIPSClassifier (--method cips) or CIPSLoss, which work at any prior."
        )
    return share


def risk_shares(risk: Any) -> list[float]:
    """Return the shares of SD, SU and DU, from a name or from three numbers."""
    if isinstance(risk, str):
        checks.choice(risk, "risk", _RISKS, "or three shares")
        return [float(name == risk) for name in _RISKS]
    mix = checks.vector(risk, "risk", 3)
    if mix.min() < 0 or not np.isclose(mix.sum(), 1):
        raise InputError(f"risk is {risk!r}. Give three shares that sum to 1.")
    return mix.tolist()


def risk_factors(prior: float, mix: Sequence[float]) -> list[tuple[float, float]]:
    """Return, for S, D and U, the factors of its means of ℓ(f) and ℓ(−f) in the mixed risk."""
    (sd, su, du), p, n = mix, prior, 1 - prior
    alike, unlike = p * p + n * n, 2 * p * n
    # First those of L(f, +1) and L(f, −1).
    factors = [(alike * (sd + su), -alike * su), (-unlike * du, unlike * (sd + du)), (du, su)]
    return [((p * a - n * b) / (p - n), (p * b - n * a) / (p - n)) for a, b in factors]


def label_weights(
    counts: PairCounts, population: Bools, prior: float, mix: Sequence[float]
) -> Floats:
    """Return rows a and b such that the risk is Σ a·ℓ(f) + Σ b·ℓ(−f). A weight can be below 0."""

    def mean_over(weight: Floats) -> Floats:
        return counts.per_item(weight, weight) / (2 * weight.sum() or 1.0)

    means = np.array([mean_over(counts.yes), mean_over(counts.no), population / population.sum()])
    return np.transpose(risk_factors(prior, mix)) @ means
