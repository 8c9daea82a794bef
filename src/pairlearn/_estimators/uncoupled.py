"""What Xu et al.'s three regressors share, and the fit that RA and TT share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.answers.one_sided import OneSided
from pairlearn._data.encoders.encoder import Encoder
from pairlearn._data.encoders.kinds import WIDEST
from pairlearn._data.tables.rows import NO_ROWS
from pairlearn._estimators.published import PublishedEstimator, count_summary, design_of, encode
from pairlearn._estimators.values import Regressor
from pairlearn._inference.evaluation import assessment
from pairlearn._inference.papers.approximation import Weights
from pairlearn._inference.papers.ridge import Ridge, constant
from pairlearn._inference.papers.risk_weights import (
    FROM_PILOT,
    RiskWeights,
    first_balance,
    least_variance,
)
from pairlearn._losses.bregman import BregmanGenerator, BregmanLoss
from pairlearn._losses.links import Link
from pairlearn._scorers.design import Design, can_rotate
from pairlearn._scorers.linear import LinearFit
from pairlearn._scorers.moments import Moments, moments_of_block
from pairlearn._utils.types import Bools, Floats


class UncoupledRegressor(Regressor, PublishedEstimator):
    def _problem(
        self, X: Any, answers: Comparisons | OneSided, population: Any, moments: bool = False
    ) -> "Problem":
        """With `moments`, the fit needs no more of the population than its means and covariance."""
        if not isinstance(answers, OneSided):
            self._expect(Comparisons, answers)._refuse_covariates(type(self).__name__)
            if self.target is not None:
                answers._require_direction()
        answers._refuse_unlearnable()
        rows = self._rows_for(X, answers)
        sample = self._sample(rows, answers, population, moments and rows.width <= WIDEST)
        encoder, columns, features = encode(sample.table())
        fair: Bools | Moments = sample.fair
        if moments and not sample.is_whole and can_rotate(columns, features):
            left_out = NO_ROWS if population is None else np.flatnonzero(~np.asarray(population))
            fair = rows.total(partial(moments_of_block, encoder), left_out)
        answers, design = sample.narrowed(answers), design_of(columns, features, fair)
        return Problem(answers, encoder, design, RiskWeights.of(answers, sample.fair), rows.n_rows)


@dataclass(frozen=True)
class Problem:
    """The data of a fit."""

    answers: Comparisons | OneSided
    encoder: Encoder
    design: Design
    risk_weights: RiskWeights
    n_items: int

    def summary(self, coefficients: Floats) -> dict[str, Any]:
        answers = self.answers
        seen = self.risk_weights.winners + self.risk_weights.losers
        summary = count_summary(answers, int(np.count_nonzero(seen)), self.n_items)
        if isinstance(answers, OneSided):
            return summary | {"seen": f"{answers._role}s", "n_ties": 0}
        scores = self.design.scores(coefficients)[:, 0]
        return summary | {
            "seen": "both",
            "n_ties": int((answers.outcome == 0.5).sum()),
            "training_accuracy": assessment.order_accuracy(answers, scores),
        }


@dataclass(frozen=True)
class Risk:
    """The empirical risk of RA or TT, for any λ."""

    problem: Problem
    generator: BregmanGenerator
    link: Link
    weights: Weights
    start: float
    """The score of a row about which nothing is known."""

    def ridge(self, balance: float) -> Ridge:
        risk_weights, design = self.problem.risk_weights, self.problem.design
        pull = risk_weights.pull(self.weights, balance)

        def within(rows: Bools) -> BregmanLoss:
            return BregmanLoss(
                self.generator, self.link, risk_weights.population * rows, pull * rows
            )

        return Ridge(design, within, risk_weights.n_answers, constant(design, self.start))

    def minimise(
        self, given: object, solve: Callable[[float], LinearFit]
    ) -> tuple[float, LinearFit]:
        """Return the λ that `given` asks for, and `solve` of it."""
        answers = self.problem.answers
        balance = first_balance(given, answers, self.weights)
        fit = solve(balance)
        if given in FROM_PILOT and isinstance(answers, Comparisons):
            h, _ = self.link(self.problem.design.scores(fit.coefficients)[:, 0])
            paired = given == "least_variance"
            balance = least_variance(answers, self.generator.slope(h), self.weights, paired)
            fit = solve(balance)
        return balance, fit
