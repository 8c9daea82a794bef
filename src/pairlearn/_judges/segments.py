"""Segments of judges who share a taste: a latent class model of paired comparisons.

    logit P(first wins | judge g) = a_g · lead_s(g) + offset

Each judge is in one segment s, and each segment has a paired regression of its own. The factor a
says how sharply a judge follows it, and is 0 for one who guesses or always picks one side. So
judges who only differ in care stay in one segment. EM fits the model, from several starts.

More segments always fit better, so models are compared on answers that were held out. Each judge's
other answers say which segment they are in.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse
from scipy.special import expit, log_expit, logit, logsumexp

from pairlearn._data.tables.table import Table
from pairlearn._judges.answer_model import flattening
from pairlearn._judges.bradley_terry import SPREAD_PRIOR, leave_one_out
from pairlearn._judges.regression import PairedRegression
from pairlearn._judges.verdicts import Replies, judge_table, of_own_taste
from pairlearn._utils import limits
from pairlearn._utils.distinct import distinct
from pairlearn._utils.types import Bools, Floats, Ints

_FACTORS = np.array([0.5, 1.0, 2.0])
_LEANS = np.array([0.0, 3.0, -3.0])
"""The log-odds for the first side, of a judge who follows no scale."""
_FEWEST_TO_MIRROR = 4
"""Two orders of fewer items are too often each other's mirror image by chance."""


@dataclass(frozen=True)
class Crowd:
    """Some judges' answers. Each array has an entry for each answer."""

    regression_of: Callable[[Ints], PairedRegression]
    """Builds a segment's regression for some of all the answers."""
    rows: Ints
    """Which of all the answers these are."""
    votes: Floats
    judge: Ints
    offset: Floats
    side: Floats
    """1 where the first item was shown first, and 0 where that is not known."""
    copies: Floats
    blocks: Ints
    """A number for each of an answer's two items. Those with one number are held out together,
    and an answer with -1 is held out alone."""

    @property
    def n_judges(self) -> int:
        return int(self.judge.max()) + 1

    @cached_property
    def regression(self) -> PairedRegression:
        return self.regression_of(self.rows)

    def verdicts(self, replies: Replies, chance: Floats) -> Table:
        """`replies` are these same answers, and `chance` forecasts each without it."""
        lean = self.offset @ self.side / max(self.side.sum(), 1)  # The whole crowd's is no fault.
        chance = expit(logit(chance) - lean * self.side)
        unknown = replies.sided & (replies.per_judge(self.side) == 0)
        table = judge_table(replies, chance, replies.sideless(chance - 0.5) | unknown, self.copies)
        if replies.sided and (careless := table["verdict"] == "careless").any():
            table["verdict"][of_own_taste(careless, *self._records())] = "differs"
        return table

    def _records(self) -> tuple[Ints, Floats, Floats]:
        """For each judge and item: the judge, the answers, and wins less losses.

        The answers of one block count as one.
        """
        regression, lead = self.regression, np.subtract(*self.votes) / self.votes.sum(axis=0)
        ends = np.stack([regression.first, regression.second])
        cells, cell = distinct((self.judge * regression.n_items + ends).ravel())
        blocks = self.blocks.ravel()
        block = distinct(cell * (blocks.max() + 2) + blocks + 1)[1]
        shares = np.tile(self.copies, 2) / np.where(blocks < 0, 1, np.bincount(block)[block])
        n, net = (np.bincount(cell, k) for k in (shares, shares * np.append(lead, -lead)))
        return cells // regression.n_items, n.astype(float), net.astype(float)

    def take(self, at: Ints | Bools) -> "Crowd":
        columns = self.judge[at], self.offset[at], self.side[at], self.copies[at]
        return Crowd(
            self.regression_of, self.rows[at], self.votes[:, at], *columns, self.blocks[:, at]
        )


def held_together(first: Ints, second: Ints, lists: Ints | None) -> Ints:
    """Return a `Crowd`'s blocks. One list's pairs give each other away if they share an item."""
    if lists is None:
        return np.broadcast_to(-1, (2, len(first)))
    ends = np.stack([first, second])
    cells = distinct((np.maximum(lists, 0) * (ends.max() + 1) + ends).ravel())[1]
    return np.where(lists < 0, -1, cells.reshape(2, -1))


@dataclass(frozen=True)
class Mixture:
    factors: Floats
    following: Floats
    """Each judge's chance of each segment and factor, as (judges, segments, factors)."""
    guessing: Floats
    """Each judge's chance of each lean."""
    parameters: Floats
    variances: Floats
    """A row for each segment."""
    prior: Floats
    """Each parameter's prior precision. The items share one, and the covariates another."""
    left_out: Floats | None = None
    """Each fitted answer's log-odds without it, as (answers, segments, factors)."""
    log_likelihood: float = -np.inf

    @property
    def shares(self) -> Floats:
        totals = self.following.sum(axis=(0, 2)) + 1e-9
        return totals / totals.sum()

    @property
    def membership(self) -> Floats:
        """Each judge's chance of each segment."""
        return self.following.sum(axis=2) + np.outer(self.guessing.sum(axis=1), self.shares)

    def margins(self, crowd: Crowd) -> Floats:
        """Return the log-odds of other answers, as (answers, segments, factors)."""
        leads = np.column_stack([*map(crowd.regression.leads, self.parameters)])
        variances = np.column_stack([*map(crowd.regression.lead_variances, self.variances)])
        return _margins(crowd, leads, variances, self.factors)

    def chance(self, crowd: Crowd) -> Floats:
        """Forecast other answers of the same judges."""
        following = self.following[crowd.judge] * expit(self.margins(crowd))
        guessing = self.guessing[crowd.judge] * expit(_guesses(crowd))
        return following.sum(axis=(1, 2)) + guessing.sum(axis=1)

    def verdicts(self, crowd: Crowd, replies: Replies) -> Table:
        """Hold each judge to their own segment. Only those of the first are called sound."""
        assert self.left_out is not None
        segment, usual = self.membership.argmax(axis=1), self.following.sum(axis=(0, 1))
        own = self.left_out[np.arange(len(crowd.judge)), segment[crowd.judge]]
        table = crowd.verdicts(replies, expit(own) @ usual / usual.sum())
        verdict = table["verdict"]
        verdict[((segment > 0) & (verdict == "sound")) | (verdict == "reversed")] = "differs"
        return table


def _margins(crowd: Crowd, leads: Floats, variances: Floats, factors: Floats) -> Floats:
    margins = leads[:, :, None] * factors + crowd.offset[:, None, None]
    margins *= flattening(variances[:, :, None] * factors**2)
    return margins


def _guesses(crowd: Crowd) -> Floats:
    return np.outer(crowd.side, _LEANS) + crowd.offset[:, None]


class _EM:
    """A judge is placed by forecasts that leave each of their answers out.

    Otherwise, where items have few answers, a coin would seem to follow the scale that it bent.
    """

    def __init__(self, crowd: Crowd, n_judges: int) -> None:
        self._crowd, self._weight, n = crowd, crowd.votes.sum(axis=0), len(crowd.judge)
        layout = np.ones(n), crowd.judge, np.arange(n + 1)
        self._by_judge = sparse.csc_array(layout, (n_judges, n))
        self._of_guesses = self._log_likelihoods(_guesses(crowd))

    def one_scale(self, mirrored: bool = False) -> Mixture:
        factors = np.append(_FACTORS, -_FACTORS) if mirrored else _FACTORS
        return self.run(self.start(np.ones((self._by_judge.shape[0], 1)), factors))

    def one_more(
        self, fewer: Mixture, rng: Generator, n_starts: int = 3, n_steps: int = 6
    ) -> Mixture:
        """Add a segment. In the first start it has the judges whom `fewer` predicts worst.

        Each start gets `n_steps`, and the best goes on.
        """
        assert fewer.left_out is not None
        n_judges, n_segments = fewer.membership.shape
        fits = self._log_likelihoods(fewer.left_out[:, :, -1]).max(axis=1)
        fits /= self._by_judge @ self._weight + 1e-9
        worst = 0.05 + 0.9 * (fits <= np.quantile(fits, 0.5 / (n_segments + 1)))
        starts = [np.column_stack([fewer.membership * (1 - worst[:, None]), worst])]
        starts += list(rng.dirichlet(np.full(n_segments + 1, 0.3), (n_starts - 1, n_judges)))
        tried = (self.run(self.start(each, _FACTORS), n_steps) for each in starts)
        return self.run(max(tried, key=lambda each: each.log_likelihood))

    def run(self, mixture: Mixture, n_steps: int = 40, tolerance: float = 1e-4) -> Mixture:
        """It ends early once a step gains less than `tolerance` nats an answer."""
        for _ in range(n_steps):
            before, mixture = mixture.log_likelihood, self._maximise(mixture)
            assert mixture.left_out is not None
            mixture = self.expect(mixture, mixture.left_out)
            if abs(mixture.log_likelihood - before) < tolerance * self._weight.sum():
                break
        return mixture

    def expect(self, mixture: Mixture, margins: Floats) -> Mixture:
        """Update what is believed of each judge, given these log-odds of the answers."""
        own = self._log_likelihoods(margins.reshape(len(margins), -1))
        # Each prior has a part of one judge more, so that no kind of judge is ruled out.
        of_segments = mixture.following.sum(axis=(0, 2)) + 1
        of_factors = mixture.following.sum(axis=(0, 1)) + 0.3
        of_following = np.outer(of_segments / of_segments.sum(), of_factors)
        prior = np.append(of_following, mixture.guessing.sum(axis=0) + 0.3)
        of_guesses = self._of_guesses + (0 if mixture.guessing.any() else -np.inf)
        joint = np.hstack([own, of_guesses]) + np.log(prior / prior.sum())
        totals = logsumexp(joint, axis=1, keepdims=True)
        following, guessing = np.hsplit(np.exp(joint - totals), [own.shape[1]])
        following = following.reshape(-1, *margins.shape[1:])
        return replace(mixture, following=following, guessing=guessing, log_likelihood=totals.sum())

    def _maximise(self, mixture: Mixture) -> Mixture:
        """Take one step of Newton's method for each segment, and one for the prior's spread."""
        crowd, regression, factors = self._crowd, self._crowd.regression, mixture.factors
        parameters, prior = mixture.parameters.copy(), mixture.prior.copy()
        variances, unseen = np.empty_like(parameters), []
        for k, own in enumerate(parameters):
            leads, belief = regression.leads(own), mixture.following[crowd.judge, k]
            chance = expit(np.outer(leads, factors) + crowd.offset[:, None])
            expected = belief * chance
            slopes = crowd.votes[0] * (belief @ factors) - self._weight * (expected @ factors)
            curvatures = self._weight * ((expected * (1 - chance)) @ factors**2)
            gradient = regression.pull_back(slopes) - prior * own
            step = regression.solve(curvatures, prior, gradient, tolerance=0.3)
            moves = regression.leads(step)
            length = 1 / max(1, np.abs(moves).max() / 2)  # No lead may jump.
            own += length * step
            variances[k] = 1 / (regression.diagonal(curvatures) + prior)
            of_one = np.array([slopes - length * moves * curvatures, curvatures]) / crowd.copies
            leads += length * moves
            unseen.append(leave_one_out(leads, regression.lead_variances(variances[k]), *of_one))
        known = np.sum(1 - prior * variances, axis=0)
        for part in (slice(regression.sizes[0]), slice(regression.sizes[0], None)):
            prior[part] = SPREAD_PRIOR.learned_precision(parameters[:, part], known[part].sum())
        leads, doubts = np.moveaxis(np.array(unseen), 0, -1)
        left_out = _margins(crowd, leads, doubts, factors)
        return replace(
            mixture, parameters=parameters, variances=variances, prior=prior, left_out=left_out
        )

    def start(self, membership: Floats, factors: Floats, guessers: float = 0.3) -> Mixture:
        """If the share of `guessers` is 0, it stays so."""
        of_factors = np.where(factors > 0, 1, 0.15) * (1 - guessers) / np.sum(factors > 0)
        following = membership[:, :, None] * of_factors
        guessing = np.tile(guessers * np.array([4, 1, 1]) / 6, (len(membership), 1))
        zeros = np.zeros((membership.shape[1], sum(self._crowd.regression.sizes)))
        return Mixture(factors, following, guessing, zeros, zeros + 1, zeros[0] + 1)

    def _log_likelihoods(self, margins: Floats) -> Floats:
        """Return each judge's, for each column of log-odds."""
        terms = log_expit(margins)
        terms *= self._weight[:, None]
        terms -= self._crowd.votes[1][:, None] * margins
        return self._by_judge @ terms


class Margin(NamedTuple):
    """How much better a model must predict: in nats an answer, and in standard errors."""

    nats: float
    errors: float


_CLEARLY = Margin(nats=0.01, errors=2.0)
"""What shows that there are camps. In a large study, far smaller gains would be significant."""
_SOMEWHAT = Margin(nats=0.002, errors=0.75)
"""What then earns a further segment."""


@dataclass
class Segmentation:
    """Compares models of one crowd, on a sample of at most `most_answers`."""

    crowd: Crowd
    rng: Generator
    most_answers: int = 30_000
    enough_held_out: int = 4_000
    """Of the four folds, only so many are used as give this many answers."""

    def count(self, most: int = limits.SEGMENTS) -> int:
        """Choose the number of segments. The search ends after two in a row that gain nothing."""
        most = min(most, self._sample.n_judges)
        if most < 2 or not self._is_better(self._forecast(2), self._forecast(1), _CLEARLY):
            return 1
        best = 2
        for n in range(3, most + 1):
            if n > best + 2:
                break
            if self._is_better(self._forecast(n), self._forecast(best), _SOMEWHAT):
                best = n
        return best

    def differ_in_taste(self) -> bool:
        """Whether segments predict better than one scale with noisy and mirrored judges."""
        if self.count(most=2) == 1:
            return False
        if self._sample.regression.n_items < _FEWEST_TO_MIRROR:
            return True
        mirrored = self._predicted([em.one_scale(mirrored=True) for em, _, _ in self._folds])
        return any(self._is_better(self._forecast(n), mirrored, _CLEARLY) for n in (2, 3))

    def fit(self, n_segments: int, alike: bool = False) -> Mixture:
        """Fit all the answers. The largest segment comes first.

        With `alike`, the judges of a segment end up with one factor, and nobody guesses. Each is
        then in the segment whose scores, as they are, suit them best.
        """
        em = _EM(self._sample, self._sample.n_judges)
        mixture = em.one_scale()
        for _ in range(2, n_segments):
            mixture = em.one_more(mixture, self.rng)
        if n_segments > 1:
            mixture = em.one_more(mixture, self.rng, n_starts=10, n_steps=25)
        em = _EM(self.crowd, self.crowd.n_judges)
        mixture = em.run(em.expect(mixture, mixture.margins(self.crowd)), tolerance=1e-5)
        if alike:
            mixture = em.run(em.start(mixture.membership, np.ones(1), 0.0), 100, tolerance=1e-5)
        answers = np.bincount(self.crowd.judge, self.crowd.votes.sum(axis=0))
        order = np.lexsort((-answers @ mixture.membership, -mixture.shares.round(3)))
        assert mixture.left_out is not None
        return replace(
            mixture,
            following=mixture.following[:, order],
            parameters=mixture.parameters[order],
            variances=mixture.variances[order],
            left_out=mixture.left_out[:, order],
        )

    @cached_property
    def _sample(self) -> Crowd:
        """Single answers. Busy judges give up theirs first, and then whole judges are left out."""
        crowd, rng = self.crowd, self.rng
        sizes = np.bincount(crowd.judge, crowd.copies)
        kept = np.ones(len(sizes))
        if sizes.sum() > self.most_answers:
            kept = np.minimum(max(self.most_answers / len(sizes), 100) / sizes, 1)
            order = rng.permutation(len(sizes))
            kept[order[np.cumsum((kept * sizes)[order]) > self.most_answers + 1]] = 0
        times = (kept[crowd.judge] * crowd.copies + rng.random(len(crowd.judge))).astype(np.intp)
        sample = crowd.take(np.repeat(np.arange(len(times)), times))
        weight = sample.votes.sum(axis=0)
        outcome = sample.votes[0] / weight
        # A share of several votes becomes so many wins and so many losses.
        number = np.arange(len(weight)) - np.repeat(np.cumsum(times) - times, times)
        won = number + 0.5 < outcome * np.repeat(times, times)
        outcome = np.where((sample.copies > 1) & (outcome != 0.5), won, outcome)
        votes = weight / sample.copies * np.stack([outcome, 1 - outcome])
        judge = distinct(sample.judge)[1]
        return replace(sample, votes=votes, judge=judge, copies=np.ones(len(judge)))

    @cached_property
    def _folds(self) -> list[tuple[_EM, Crowd, list[Mixture]]]:
        """Each has its training answers, its held-out ones, and the models fitted so far."""
        sample, found, n_held = self._sample, [], 0
        fold = self.rng.integers(4, size=sample.blocks.max() + 2)[sample.blocks]
        fold = np.where(sample.blocks < 0, self.rng.integers(4, size=fold.shape[1]), fold)
        for k in range(4):
            held, training = (fold == k).all(axis=0), (fold != k).all(axis=0)
            if held.any() and training.any() and n_held < self.enough_held_out:
                em = _EM(sample.take(training), sample.n_judges)
                found.append((em, sample.take(held), [em.one_scale()]))
                n_held += held.sum()
        return found

    def _forecast(self, n_segments: int) -> list[Floats]:
        for em, _, models in self._folds:
            while len(models) < n_segments:
                models.append(em.one_more(models[-1], self.rng))
        return self._predicted([models[n_segments - 1] for _, _, models in self._folds])

    def _predicted(self, models: list[Mixture]) -> list[Floats]:
        return [each.chance(held) for each, (_, held, _) in zip(models, self._folds, strict=True)]

    def _is_better(self, one: list[Floats], other: list[Floats], by: Margin) -> bool:
        """A busy judge's answers count less, so that a few who answer little are not lost."""
        if not self._folds:
            return False
        p, q = (np.clip(np.concatenate(each), 1e-6, 1 - 1e-6) for each in (one, other))
        yes, no = np.hstack([held.votes for _, held, _ in self._folds])
        judge = np.concatenate([held.judge for _, held, _ in self._folds])
        weights = 1 / (np.bincount(self._sample.judge)[judge] + 50)
        gains = weights * (yes * np.log(p / q) + no * np.log((1 - p) / (1 - q)))
        gain, error = gains.sum(), np.linalg.norm(gains - gains.mean())
        return bool(gain > max(by.nats * weights @ (yes + no), by.errors * error))
