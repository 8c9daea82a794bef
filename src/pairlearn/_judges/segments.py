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
from scipy.special import logit

from pairlearn._data.tables.table import Table
from pairlearn._judges.answer_model import LOGISTIC, flattening
from pairlearn._judges.bradley_terry import SPREAD_PRIOR, leave_one_out
from pairlearn._judges.regression import PairedRegression
from pairlearn._judges.verdicts import Replies, judge_table, of_own_taste
from pairlearn._utils import limits
from pairlearn._utils.arrays import Bools, Floats, Ints, distinct
from pairlearn._utils.significance import LIKELY

_FACTORS = np.array([0.5, 1.0, 2.0])
"""The values of a, for a judge who follows a scale."""
_LEANS = np.array([0.0, 3.0, -3.0])
"""The log-odds for the first side, of a judge who follows none."""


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

    @property
    def guesses(self) -> Floats:
        """The log-odds of each answer, at each lean of a judge who follows no scale."""
        return np.outer(self.side, _LEANS) + self.offset[:, None]

    def margins(self, leads: Floats, variances: Floats, factors: Floats) -> Floats:
        """Return the log-odds as (answers, segments, factors), given the leads in each segment."""
        margins = leads[:, :, None] * factors + self.offset[:, None, None]
        return margins * flattening(variances[:, :, None] * factors**2)

    def take(self, at: Ints | Bools) -> "Crowd":
        columns = self.judge[at], self.offset[at], self.side[at], self.copies[at]
        return Crowd(
            self.regression_of, self.rows[at], self.votes[:, at], *columns, self.blocks[:, at]
        )

    def verdicts(self, replies: Replies, chance: Floats) -> Table:
        """Judge the judges. `replies` are these answers, and `chance` forecasts each without it."""
        lean = self.offset @ self.side / max(self.side.sum(), 1)  # The whole crowd's is no fault.
        chance = LOGISTIC.win_chance(logit(chance) - lean * self.side)
        unknown = replies.sided & (replies.per_judge(self.side) == 0)
        table = judge_table(replies, chance, replies.sideless(chance - 0.5) | unknown, self.copies)
        if replies.sided and (careless := table["verdict"] == "careless").any():
            table["verdict"][of_own_taste(careless, *self._records())] = "differs"
        return table

    def _records(self) -> tuple[Ints, Floats, Floats]:
        """For each judge and item, return the judge, the answers, and wins less losses.

        The answers of one block count as one.
        """
        regression, lead = self.regression, np.subtract(*self.votes) / self.votes.sum(axis=0)
        ends = np.stack([regression.first, regression.second])
        cells, cell = distinct((self.judge * regression.n_items + ends).ravel())
        blocks = self.blocks.ravel()
        block = distinct(cell * (blocks.max() + 2) + blocks + 1)[1]
        shares = np.tile(self.copies, 2) / np.where(blocks < 0, 1, np.bincount(block)[block])
        n, net = np.bincount(cell, shares), np.bincount(cell, shares * np.append(lead, -lead))
        return cells // regression.n_items, n.astype(float), net.astype(float)


def held_together(first: Ints, second: Ints, lists: Ints | None) -> Ints:
    """Return a `Crowd`'s blocks. One list's pairs give each other away if they share an item."""
    if lists is None:
        return np.broadcast_to(-1, (2, len(first)))
    ends = np.stack([first, second])
    cells = distinct((np.maximum(lists, 0) * (ends.max() + 1) + ends).ravel())[1]
    return np.where(lists < 0, -1, cells.reshape(2, -1))


@dataclass(frozen=True)
class Mixture:
    """The segments' regressions, and what is believed of each judge."""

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
    left_out: Floats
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
        return crowd.margins(leads, variances, self.factors)

    def chance(self, crowd: Crowd) -> Floats:
        """Forecast other answers of the same judges."""
        following = self.following[crowd.judge] * LOGISTIC.win_chance(self.margins(crowd))
        guessing = self.guessing[crowd.judge] * LOGISTIC.win_chance(crowd.guesses)
        return following.sum(axis=(1, 2)) + guessing.sum(axis=1)

    def verdicts(self, crowd: Crowd, replies: Replies) -> Table:
        """Hold each judge to their own segment. Only those of the first are called sound."""
        segment, usual = self.membership.argmax(axis=1), self.following.sum(axis=(0, 1))
        margins = self.left_out[np.arange(len(crowd.judge)), segment[crowd.judge]]
        table = crowd.verdicts(replies, LOGISTIC.win_chance(margins) @ usual / usual.sum())
        verdict = table["verdict"]
        verdict[((segment > 0) & (verdict == "sound")) | (verdict == "reversed")] = "differs"
        return table


@dataclass
class Segmentation:
    """Compares and fits models of one crowd."""

    crowd: Crowd
    rng: Generator
    most_answers: int = 30_000
    """Models are compared on a sample of this size."""
    enough_held_out: int = 4_000
    """Of the four folds, only so many are used as give this many answers."""
    gain_of_camps: float = 0.01
    """In nats an answer. In a large study, far smaller gains would be significant."""
    gain_of_one_more: float = 0.002
    """Once there are camps, this earns a further segment, with no test."""
    fewest_to_mirror: int = 4
    """Two orders of fewer items are too often each other's mirror image by chance."""
    busy: float = 50.0
    """A judge's answers count less from about so many on, so that the quiet judges are not lost."""

    def count(self, most: int = limits.SEGMENTS) -> int:
        """Choose the number of segments. The search ends after two in a row that gain nothing."""
        most = min(most, self._sample.n_judges)
        if most < 2 or not self._shows_camps(self._models(2), self._models(1)):
            return 1
        best = 2
        for n in range(3, most + 1):
            if n > best + 2:
                break
            if self._gain(self._models(n), self._models(best))[0] > self.gain_of_one_more:
                best = n
        return best

    def differ_in_taste(self) -> bool:
        """Return whether segments predict better than one scale with noisy and mirrored judges."""
        if self.count(most=2) == 1:
            return False
        if self._sample.regression.n_items < self.fewest_to_mirror:
            return True
        mirrored = [fold.em.one_scale(np.append(_FACTORS, -_FACTORS)) for fold in self._folds]
        return any(self._shows_camps(self._models(n), mirrored) for n in (2, 3))

    def fit(self, n_segments: int, alike: bool = False) -> Mixture:
        """Fit all the answers. The largest segment comes first.

        With `alike`, the judges of a segment end up with one factor, and nobody guesses. Each is
        then in the segment whose scores, as they are, suit them best.
        """
        on_sample = _EM(self._sample, self._sample.n_judges)
        start = on_sample.one_scale()
        for _ in range(2, n_segments):
            start = on_sample.one_more(start, self.rng)
        if n_segments > 1:
            start = on_sample.one_more(start, self.rng, n_starts=10, n_steps=25)
        em = _EM(self.crowd, self.crowd.n_judges)
        start = replace(start, left_out=start.margins(self.crowd))
        mixture = em.run(em.expect(start), tolerance=1e-5)
        if alike:
            mixture = em.run(em.start(mixture.membership, np.ones(1), 0.0), 100, tolerance=1e-5)
        answers = np.bincount(self.crowd.judge, self.crowd.votes.sum(axis=0))
        order = np.lexsort((-answers @ mixture.membership, -mixture.shares.round(3)))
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
        share = sample.votes[0] / weight
        # A share of several votes becomes so many wins and so many losses.
        number = np.arange(len(weight)) - np.repeat(np.cumsum(times) - times, times)
        won = number + 0.5 < share * np.repeat(times, times)
        outcome = np.where((sample.copies > 1) & (share != 0.5), won, share)
        votes = weight / sample.copies * np.stack([outcome, 1 - outcome])
        judge = distinct(sample.judge)[1]
        return replace(sample, votes=votes, judge=judge, copies=np.ones(len(judge)))

    @cached_property
    def _folds(self) -> list["_Fold"]:
        sample, folds, n_held = self._sample, [], 0
        by_block = self.rng.integers(4, size=sample.blocks.max() + 2)[sample.blocks]
        fold = np.where(sample.blocks < 0, self.rng.integers(4, size=len(sample.judge)), by_block)
        for k in range(4):
            held, training = (fold == k).all(axis=0), (fold != k).all(axis=0)
            if held.any() and training.any() and n_held < self.enough_held_out:
                em = _EM(sample.take(training), sample.n_judges)
                folds.append(_Fold(em, sample.take(held), [em.one_scale()]))
                n_held += held.sum()
        return folds

    def _models(self, n_segments: int) -> list[Mixture]:
        """Return each fold's model with so many segments."""
        for fold in self._folds:
            while len(fold.models) < n_segments:
                fold.models.append(fold.em.one_more(fold.models[-1], self.rng))
        return [fold.models[n_segments - 1] for fold in self._folds]

    def _shows_camps(self, models: list[Mixture], rivals: list[Mixture]) -> bool:
        if not self._folds:
            return False
        gain, error = self._gain(models, rivals)
        return gain > max(self.gain_of_camps, LIKELY.z * error)

    def _gain(self, models: list[Mixture], rivals: list[Mixture]) -> tuple[float, float]:
        """Return how much better the models predict a held-out answer, and the standard error."""
        held = [fold.held_out for fold in self._folds]
        p, q = (
            np.concatenate([*map(Mixture.chance, mixtures, held)]).clip(1e-6, 1 - 1e-6)
            for mixtures in (models, rivals)
        )
        yes, no = np.hstack([part.votes for part in held])
        judge = np.concatenate([part.judge for part in held])
        weights = 1 / (np.bincount(self._sample.judge)[judge] + self.busy)
        gains = weights * (yes * np.log(p / q) + no * np.log((1 - p) / (1 - q)))
        gains /= weights @ (yes + no)
        return float(gains.sum()), float(np.linalg.norm(gains - gains.mean()))


class _Fold(NamedTuple):
    em: "_EM"
    held_out: Crowd
    models: list[Mixture]
    """Those fitted so far, with one segment, two and so on."""


class _EM:
    """Fits mixtures to a crowd. A judge is placed by forecasts that leave each answer out.

    Otherwise, where items have few answers, a coin would seem to follow the scale that it bent.
    """

    def __init__(self, crowd: Crowd, n_judges: int) -> None:
        n = len(crowd.judge)
        self._crowd, self._votes = crowd, crowd.votes[:, :, None]
        layout = np.ones(n), crowd.judge, np.arange(n + 1)
        self._by_judge = sparse.csc_array(layout, (n_judges, n))
        self._n_answers = self._by_judge @ crowd.votes.sum(axis=0)
        self._of_guesses = self._log_likelihoods(crowd.guesses)

    def one_scale(self, factors: Floats = _FACTORS) -> Mixture:
        return self.run(self.start(np.ones((len(self._n_answers), 1)), factors))

    def one_more(
        self, fewer: Mixture, rng: Generator, n_starts: int = 3, n_steps: int = 6
    ) -> Mixture:
        """Add a segment. In the first start it has the judges whom `fewer` predicts worst.

        Each start gets `n_steps`, and the best goes on.
        """
        n_judges, n_segments = fewer.membership.shape
        fits = self._log_likelihoods(fewer.left_out[:, :, -1]).max(axis=1)
        fits /= self._n_answers + 1e-9
        worst = 0.05 + 0.9 * (fits <= np.quantile(fits, 0.5 / (n_segments + 1)))
        starts = [np.column_stack([fewer.membership * (1 - worst[:, None]), worst])]
        starts += list(rng.dirichlet(np.full(n_segments + 1, 0.3), (n_starts - 1, n_judges)))
        tried = (self.run(self.start(membership, _FACTORS), n_steps) for membership in starts)
        return self.run(max(tried, key=lambda mixture: mixture.log_likelihood))

    def start(self, membership: Floats, factors: Floats, guessers: float = 0.3) -> Mixture:
        """Return a mixture with no parameters yet. If the share of `guessers` is 0, it stays so."""
        of_factors = np.where(factors > 0, 1, 0.15) * (1 - guessers) / np.sum(factors > 0)
        following = membership[:, :, None] * of_factors
        guessing = np.tile(guessers * np.array([4, 1, 1]) / 6, (len(membership), 1))
        zeros = np.zeros((membership.shape[1], sum(self._crowd.regression.sizes)))
        return Mixture(factors, following, guessing, zeros, zeros + 1, zeros[0] + 1, np.empty(0))

    def run(self, mixture: Mixture, n_steps: int = 40, tolerance: float = 1e-4) -> Mixture:
        """Take steps of EM, until one gains less than `tolerance` nats an answer."""
        for _ in range(n_steps):
            before, mixture = mixture.log_likelihood, self.expect(self._maximise(mixture))
            if abs(mixture.log_likelihood - before) < tolerance * self._n_answers.sum():
                break
        return mixture

    def expect(self, mixture: Mixture) -> Mixture:
        """Update what is believed of each judge."""
        margins = mixture.left_out
        of_following = self._log_likelihoods(margins.reshape(len(margins), -1))
        of_guesses = self._of_guesses + (0 if mixture.guessing.any() else -np.inf)
        # Each prior has a part of one judge more, so that no kind of judge is ruled out.
        in_segments = mixture.following.sum(axis=(0, 2)) + 1
        at_factors = mixture.following.sum(axis=(0, 1)) + 0.3
        followers = np.outer(in_segments / in_segments.sum(), at_factors)
        prior = np.append(followers, mixture.guessing.sum(axis=0) + 0.3)
        log_joint = np.hstack([of_following, of_guesses]) + np.log(prior / prior.sum())
        joint = np.exp(log_joint - (top := log_joint.max(axis=1, keepdims=True)))
        totals = joint.sum(axis=1, keepdims=True)
        following, guessing = np.hsplit(joint / totals, [followers.size])
        return replace(
            mixture,
            following=following.reshape(-1, *followers.shape),
            guessing=guessing,
            log_likelihood=np.sum(top + np.log(totals)),
        )

    def _maximise(self, mixture: Mixture) -> Mixture:
        """Take one step of Newton's method for each segment, and one for the prior's spread."""
        steps = [self._newton_step(mixture, k) for k in range(len(mixture.parameters))]
        parameters, variances, leads, doubts = map(np.array, zip(*steps, strict=True))
        prior, n = mixture.prior.copy(), self._crowd.regression.sizes[0]
        known = np.sum(1 - prior * variances, axis=0)
        for part in (slice(n), slice(n, None)):
            prior[part] = SPREAD_PRIOR.learned_precision(parameters[:, part], known[part].sum())
        left_out = self._crowd.margins(leads.T, doubts.T, mixture.factors)
        return replace(
            mixture, parameters=parameters, variances=variances, prior=prior, left_out=left_out
        )

    def _newton_step(self, mixture: Mixture, segment: int) -> tuple[Floats, ...]:
        """Return new parameters and their variances, and each answer's `leave_one_out`."""
        crowd, regression = self._crowd, self._crowd.regression
        factors, prior, parameters = mixture.factors, mixture.prior, mixture.parameters[segment]
        leads, belief = regression.leads(parameters), mixture.following[crowd.judge, segment]
        margins = np.outer(leads, factors) + crowd.offset[:, None]
        by_margin = LOGISTIC.derivatives(margins, *self._votes)
        slopes, curvatures = (belief * by_margin[0]) @ factors, (belief * by_margin[1]) @ factors**2
        gradient = regression.pull_back(slopes) - prior * parameters
        step = regression.solve(curvatures, prior, gradient, tolerance=0.3)
        moves = regression.leads(step)
        length = 1 / max(1, np.abs(moves).max() / 2)  # No lead may jump.
        variances = 1 / (regression.diagonal(curvatures) + prior)
        of_one = np.array([slopes - length * moves * curvatures, curvatures]) / crowd.copies
        unseen = leave_one_out(
            leads + length * moves, regression.lead_variances(variances), *of_one
        )
        return parameters + length * step, variances, *unseen

    def _log_likelihoods(self, margins: Floats) -> Floats:
        """Return each judge's, for each column of log-odds."""
        return self._by_judge @ LOGISTIC.log_likelihood(margins, *self._votes)
