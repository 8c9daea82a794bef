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

import numpy as np
from numpy.random import Generator
from scipy import sparse
from scipy.special import expit, logsumexp

from pairlearn._data.tables.table import Table
from pairlearn._judges.answer_model import logistic
from pairlearn._judges.bradley_terry import learned_precision, left_out_chance
from pairlearn._judges.regression import PairedRegression
from pairlearn._judges.replies import Replies
from pairlearn._judges.verdicts import judge_table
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
    """Builds a segment's regression for some of all the answers. Its parameters share one prior."""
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
        unknown = replies.sided & (replies.per_judge(self.side) == 0)
        return judge_table(replies, chance, replies.sideless(chance - 0.5) | unknown, self.copies)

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
    parameters: Floats
    """A row for each segment."""
    factors: Floats
    following: Floats
    """Each judge's chance of each segment and factor, as (judges, segments, factors)."""
    guessing: Floats
    """Each judge's chance of each lean."""
    precision: float = 1.0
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
        """Return the answers' log-odds, with the shape (answers, segments, factors)."""
        leads = np.column_stack([crowd.regression.leads(each) for each in self.parameters])
        return leads[:, :, None] * self.factors + crowd.offset[:, None, None]

    def chance(self, crowd: Crowd) -> Floats:
        """Forecast other answers of the same judges."""
        following = self.following[crowd.judge] * expit(self.margins(crowd))
        guessing = self.guessing[crowd.judge] * expit(_guesses(crowd))
        return following.sum(axis=(1, 2)) + guessing.sum(axis=1)

    def left_out(self, crowd: Crowd) -> Floats:
        """Return the chance of each fitted answer by its judge's likeliest segment, without it."""
        regression, membership = crowd.regression, self.membership[crowd.judge]
        chances = []
        for parameters, share in zip(self.parameters, membership.T, strict=True):
            leads = regression.leads(parameters) + crowd.offset
            yes, no = share * crowd.votes
            _, residuals, information = logistic(leads, yes, no)
            variances = regression.lead_variances(
                1 / (regression.diagonal(information) + self.precision)
            )
            chances.append(
                left_out_chance(
                    leads, variances, residuals / crowd.copies, information / crowd.copies
                )
            )
        return np.choose(membership.argmax(axis=1), chances)

    def verdicts(self, crowd: Crowd, replies: Replies) -> Table:
        """Hold each judge to their own segment. Sound ones outside the first differ in taste."""
        table = crowd.verdicts(replies, self.left_out(crowd))
        minority = self.membership.argmax(axis=1) > 0
        table["verdict"][minority & (table["verdict"] == "sound")] = "differs"
        return table


def _guesses(crowd: Crowd) -> Floats:
    return np.outer(crowd.side, _LEANS) + crowd.offset[:, None]


class _EM:
    def __init__(self, crowd: Crowd, n_judges: int) -> None:
        self._crowd, self._weight, n = crowd, crowd.votes.sum(axis=0), len(crowd.judge)
        self._by_judge = sparse.csc_array(
            (np.ones(n), crowd.judge, np.arange(n + 1)), (n_judges, n)
        )
        self._of_guesses = self._log_likelihoods(_guesses(crowd))[0]

    def _log_likelihoods(self, margins: Floats) -> tuple[Floats, Floats]:
        """Return each judge's for each column, and the answers' chances."""
        chance = expit(margins)
        log_chance = np.minimum(margins, 0) + np.log(np.maximum(chance, 1 - chance))
        terms = self._weight[:, None] * log_chance - self._crowd.votes[1][:, None] * margins
        return self._by_judge @ terms, chance

    def start(self, membership: Floats, factors: Floats) -> Mixture:
        following = membership[:, :, None] * np.where(factors > 0, 0.8, 0.1) / len(_FACTORS)
        guessing = np.full((len(membership), len(_LEANS)), 0.1)
        parameters = np.zeros((membership.shape[1], sum(self._crowd.regression.sizes)))
        return Mixture(parameters, factors, following, guessing)

    def run(self, mixture: Mixture, n_steps: int, tolerance: float = 1e-4) -> Mixture:
        """It ends early once a step gains less than `tolerance` nats an answer."""
        chance = expit(mixture.margins(self._crowd))
        for _ in range(n_steps):
            before = mixture.log_likelihood
            mixture, chance = self.expect(self._maximise(mixture, chance))
            if abs(mixture.log_likelihood - before) < tolerance * self._weight.sum():
                break
        return mixture

    def expect(self, mixture: Mixture) -> tuple[Mixture, Floats]:
        """Update what is believed of each judge. Also return the answers' chances."""
        margins = mixture.margins(self._crowd)
        own, chance = self._log_likelihoods(margins.reshape(len(margins), -1))
        # Each prior has a part of one judge more, so that no kind of judge is ever ruled out.
        of_segments = mixture.following.sum(axis=(0, 2)) + 1
        of_factors = mixture.following.sum(axis=(0, 1)) + 0.3
        of_following = np.outer(of_segments / of_segments.sum(), of_factors)
        prior = np.append(of_following, mixture.guessing.sum(axis=0) + 0.3)
        joint = np.hstack([own, self._of_guesses]) + np.log(prior / prior.sum())
        totals = logsumexp(joint, axis=1, keepdims=True)
        following, guessing = np.hsplit(np.exp(joint - totals), [own.shape[1]])
        following = following.reshape(-1, *margins.shape[1:])
        changes = {"following": following, "guessing": guessing, "log_likelihood": totals.sum()}
        return replace(mixture, **changes), chance.reshape(margins.shape)

    def _maximise(self, mixture: Mixture, chance: Floats) -> Mixture:
        """Take one step of Newton's method for each segment, and one for the prior's spread."""
        crowd, regression = self._crowd, self._crowd.regression
        parameters, n_known = mixture.parameters.copy(), 0.0
        prior = np.full(parameters.shape[1], mixture.precision)
        for k, own in enumerate(parameters):
            belief, p = mixture.following[crowd.judge, k], chance[:, k]
            expected = belief * p
            slopes = crowd.votes[0] * (belief @ mixture.factors)
            slopes -= self._weight * (expected @ mixture.factors)
            curvatures = self._weight * ((expected * (1 - p)) @ mixture.factors**2)
            gradient = regression.pull_back(slopes) - prior * own
            step = regression.solve(curvatures, prior, gradient, tolerance=0.3)
            own += step / max(1, np.abs(regression.leads(step)).max() / 2)  # No lead may jump.
            n_known += np.sum(1 - prior / (regression.diagonal(curvatures) + prior))
        precision = learned_precision(parameters, n_known)
        return replace(mixture, parameters=parameters, precision=precision)

    def one_scale(self, mirrored: bool = False) -> Mixture:
        factors = np.append(_FACTORS, -_FACTORS) if mirrored else _FACTORS
        return self.run(self.start(np.ones((self._by_judge.shape[0], 1)), factors), 40)

    def one_more(self, fewer: Mixture, rng: Generator, n_starts: int) -> Mixture:
        """Add a segment. In the first start it has the judges whom `fewer` predicts worst."""
        crowd, (n_judges, n_segments) = self._crowd, fewer.membership.shape
        followed = expit(fewer.margins(crowd)[:, :, 1])
        missed = self._by_judge @ np.abs(crowd.votes[0][:, None] - self._weight[:, None] * followed)
        missed = missed.min(axis=1) / (self._by_judge @ self._weight + 1e-9)
        worst = 0.05 + 0.9 * (missed >= np.quantile(missed, 1 - 0.5 / (n_segments + 1)))
        starts = [np.column_stack([fewer.membership * (1 - worst[:, None]), worst])]
        starts += list(rng.dirichlet(np.full(n_segments + 1, 0.3), (n_starts - 1, n_judges)))
        tried = (self.run(self.start(each, _FACTORS), 6) for each in starts)
        return self.run(max(tried, key=lambda each: each.log_likelihood), 40)


@dataclass
class Segmentation:
    """Compares models of one crowd, on a sample of at most `most_answers`."""

    crowd: Crowd
    rng: Generator
    most_answers: int = 30_000
    enough_held_out: int = 4_000
    """Of the four folds, only so many are used as give this many answers."""
    least_gain: float = 0.01
    """In nats an answer. In a large study, tastes that differ by less would be significant too."""
    least_evidence: float = 2.0
    """In standard errors."""

    def count(self, most: int = limits.SEGMENTS) -> int:
        """Add segments for as long as each one predicts clearly better."""
        n, most = 1, min(most, self._sample.n_judges)
        while n < most and self._is_better(self._forecast(n + 1), self._forecast(n)):
            n += 1
        return n

    def differ_in_taste(self) -> bool:
        """Whether segments predict better than one scale with noisy and mirrored judges."""
        if self.count(most=2) == 1:
            return False
        if self._sample.regression.n_items < _FEWEST_TO_MIRROR:
            return True
        mirrored = self._predicted([em.one_scale(mirrored=True) for em, _, _ in self._folds])
        return any(self._is_better(self._forecast(n), mirrored) for n in (2, 3))

    def fit(self, n_segments: int) -> Mixture:
        """Fit all the answers. The largest segment comes first."""
        em = _EM(self._sample, self._sample.n_judges)
        mixture = em.one_scale()
        for _ in range(1, n_segments):
            mixture = em.one_more(mixture, self.rng, n_starts=8)
        em = _EM(self.crowd, self.crowd.n_judges)
        mixture = em.run(em.expect(mixture)[0], 100, tolerance=1e-5)
        answers = np.bincount(self.crowd.judge, self.crowd.votes.sum(axis=0))
        order = np.lexsort((-answers @ mixture.membership, -mixture.shares.round(3)))
        parameters, following = mixture.parameters[order], mixture.following[:, order]
        return replace(mixture, parameters=parameters, following=following)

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
                models.append(em.one_more(models[-1], self.rng, n_starts=3))
        return self._predicted([models[n_segments - 1] for _, _, models in self._folds])

    def _predicted(self, models: list[Mixture]) -> list[Floats]:
        return [each.chance(held) for each, (_, held, _) in zip(models, self._folds, strict=True)]

    def _is_better(self, one: list[Floats], other: list[Floats]) -> bool:
        """A busy judge's answers count less, so that a few who answer little are not lost."""
        if not self._folds:
            return False
        p, q = (np.clip(np.concatenate(each), 1e-6, 1 - 1e-6) for each in (one, other))
        yes, no = np.hstack([held.votes for _, held, _ in self._folds])
        judge = np.concatenate([held.judge for _, held, _ in self._folds])
        weights = 1 / (np.bincount(self._sample.judge)[judge] + 50)
        gains = weights * (yes * np.log(p / q) + no * np.log((1 - p) / (1 - q)))
        gain, error = gains.sum(), np.linalg.norm(gains - gains.mean())
        return bool(gain > max(self.least_gain * weights @ (yes + no), self.least_evidence * error))
