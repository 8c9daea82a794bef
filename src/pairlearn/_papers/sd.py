"""Shimada et al.'s classifier from similar, dissimilar and unlabelled data."""

from functools import partial
from typing import Any, Self

import numpy as np

from pairlearn._classes.naming import Classes
from pairlearn._data.answers.pair_counts import PairCounts, effective_size
from pairlearn._data.answers.similarities import Similarities
from pairlearn._estimators.base import names_by_size, noting
from pairlearn._estimators.result import FitResult
from pairlearn._papers import two_classes
from pairlearn._papers.base import Ridge, constant, converged, design_of, encode, random_folds
from pairlearn._papers.margins import MARGINS, ItemLoss, logistic
from pairlearn._papers.two_classes import RISKS, checked_prior, label_weights, risk_shares
from pairlearn._utils import checks
from pairlearn._utils.errors import PairsError
from pairlearn._utils.types import Floats, Seed


class SDClassifier(two_classes.TwoClassClassifier):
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
    n_features_in_ : int
    feature_names_in_ : array of str
        Only where `X` had column names.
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

    @noting
    def fit(self, X: Any, pairs: Similarities, population: Any = None) -> Self:
        """Learn from the pairs.

        For SU and DU, the rows of `X` are the unlabelled data. If some are there only because
        they are in a pair, `population` must be False for those and True for the others.
        """
        self._expect(Similarities, pairs)._refuse_unlearnable()
        prior, given = checked_prior(self.prior), self._given_penalty()
        margin = MARGINS[checks.choice(self.loss, "loss", ("squared", "logistic"))]
        sample = self._sample(X, pairs, population)
        counts, unlabelled = (pairs := sample.narrowed(pairs))._counts(), sample.fair
        names, mix = names_by_size(self.majority, self.minority, 2), self._mix(counts)
        weights = np.array(label_weights(counts, unlabelled, prior, mix))
        used = weights.any(axis=0)
        weights = weights[:, used]
        with self._threads():
            encoder, columns, features = encode(sample.table())
            # The risk curves only at rows whose two weights don't cancel.
            curved = weights.sum(axis=0) > 1e-9 * np.abs(weights).sum(axis=0)
            design = design_of(columns, features[used], curved)
            ridge = Ridge(
                design,
                lambda rows: ItemLoss(margin, *(weights * rows)),
                effective_size(len(counts.first), int(np.count_nonzero(counts.degrees))),
                constant(design),
            )
            choice = self._choose(ridge, given, partial(random_folds, design.n_rows))
            fit = ridge.solve(choice.penalty, choice.start)
            score = design.as_score(fit.coefficients)
            scores = score(features)
        summary = two_classes.pairs_summary(pairs, counts, scores, sample.source.n_rows) | {
            "penalty": choice.penalty,
            "converged": converged(fit),
            "risk": RISKS[mix.argmax()] if mix.max() == 1 else "mix",
        }
        confidence = two_classes.confidence(
            lambda rows: ItemLoss(logistic, *(weights * rows)), scores[used], choice.held_out
        )
        self._keep(
            FitResult(encoder, score, Classes.of_two(scores[unlabelled], confidence), summary)
        )
        if names is not None:
            self._rename(names[::-1] if prior > 0.5 else names, True)
        self._warn_if_one_class()
        if counts.yes.any() and counts.no.any():
            two_classes.warn_if_prior_is_off(prior, counts)
        return self

    def _mix(self, counts: PairCounts) -> Floats:
        """Return the shares of SD, SU and DU."""
        similar, dissimilar = counts.yes.any(), counts.no.any()
        possible = np.array([similar and dissimilar, similar, dissimilar])
        auto = isinstance(self.risk, str) and self.risk == "auto"
        mix = risk_shares(RISKS[possible.argmax()] if auto else self.risk)
        if mix[~possible].any():
            raise PairsError(
                f'Every answer is "{"same" if similar else "different"}", but risk={self.risk!r} '
                "needs the other kind. Leave risk at 'auto'."
            )
        return mix
