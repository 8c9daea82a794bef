"""How winners, losers and unlabelled rows stand in for labels: Xu et al.'s Eq. 7, and its λ."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.answers.one_sided import Losers, OneSided, Winners
from pairlearn._data.answers.pair_counts import effective_size
from pairlearn._inference.papers.approximation import Weights
from pairlearn._utils import checks
from pairlearn._utils.errors import InputError
from pairlearn._utils.types import Bools, Floats

FROM_PILOT = ("least_variance", "theorem_1")
_FIXED = ("even", "winners", "losers")
_BALANCES = ("auto", *_FIXED, *FROM_PILOT)


@dataclass(frozen=True)
class RiskWeights:
    """Three distributions over the rows. A side that was not seen is all zeros."""

    population: Floats
    winners: Floats
    losers: Floats
    n_answers: float
    """About how many independent answers there are."""

    @classmethod
    def of(cls, answers: Comparisons | OneSided, population: Bools) -> "RiskWeights":
        """A tie is half a win each way."""
        winners = losers = np.zeros(answers.n_items)
        if isinstance(answers, Comparisons):
            counts = answers._counts()
            winners = counts.per_item(counts.yes, counts.no)
            losers = counts.per_item(counts.no, counts.yes)
            n_distinct = len(counts.first)
        else:
            seen = np.bincount(answers.rows, answers.weight, answers.n_items).astype(float)
            winners, losers = (seen, losers) if isinstance(answers, Winners) else (winners, seen)
            n_distinct = int(np.count_nonzero(seen))
        total = answers.weight.sum()
        n_answers = effective_size(n_distinct, int(np.count_nonzero(winners + losers)))
        return cls(population / population.sum(), winners / total, losers / total, n_answers)

    def pull(self, weights: Weights, balance: float) -> Floats:
        """Return c such that Σ c·g(x) estimates E[Y·g(X)] for any g. `balance` is λ."""
        return balance * self.population + self.pull_of_answers(weights, balance)

    def pull_of_answers(self, weights: Weights, balance: float) -> Floats:
        winner, loser = weights.winner - balance / 2, weights.loser - balance / 2
        return winner * self.winners + loser * self.losers


def fixed_balance(given: object, weights: Weights, names: tuple[str, ...] = _FIXED) -> float:
    """Return the λ that a number or a name stands for. Names with no rule of their own are even."""
    if isinstance(given, Real) and not isinstance(given, bool) and np.isfinite(float(given)):
        return float(given)
    name = checks.choice(given, "balance", names, "or a number")
    rules = {"winners": 2 * weights.loser, "losers": 2 * weights.winner}
    return rules.get(name, weights.winner + weights.loser)


def first_balance(given: object, answers: Comparisons | OneSided, weights: Weights) -> float:
    """Return λ or, where it needs a pilot fit, the λ of that fit."""
    balance = fixed_balance(given, weights, _BALANCES)
    if isinstance(answers, Comparisons):
        return balance
    side = "losers" if isinstance(answers, Losers) else "winners"
    alone = fixed_balance(side, weights)
    if given != "auto" and balance != alone:
        raise InputError(
            f"balance={given!r} needs more than the {side}, which are all that was given. "
            "Leave it at 'auto'."
        )
    return alone


def least_variance(pairs: Comparisons, slopes: Floats, weights: Weights, paired: bool) -> float:
    """Theorem 1, for `slopes` φ′(h) at each row and unlimited unlabelled rows.

    The theorem leaves out the covariance of a pair's two terms. `paired` puts it in.
    """
    first, second = slopes[pairs.first], slopes[pairs.second]
    of_winner = pairs.outcome * first + (1 - pairs.outcome) * second
    terms = np.stack([of_winner, first + second - of_winner])
    covariance = np.cov(terms, aweights=pairs.weight, ddof=0)
    parts = covariance.sum(axis=1) if paired else np.diag(covariance)
    if parts.sum() <= 1e-12 * np.trace(covariance):  # Then every λ has the same variance.
        return weights.winner + weights.loser
    return float(2 * (parts @ weights) / parts.sum())
