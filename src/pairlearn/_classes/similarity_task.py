"""The task behind similarities: scores whose softmax P gives each item's class.

    P("same") = a + (b − a)·Σₖ Pₖ(x)·Pₖ(x′)

Among K classes only one random pair in K is alike. So where judges err, most "same" are false, and
a model that starts from the answers finds nothing. The learners therefore start from the rows' own
clusters, and each later one is taught by the best so far.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment, minimize

from pairlearn._classes.belief_propagation import GAIN_OF_A_RATE, fit_rates, propagate, rough_rates
from pairlearn._classes.clusters import VOTES, diffusion_design
from pairlearn._classes.mixture import MIXTURE
from pairlearn._classes.partitions import Blocks, likeliest_partitions, softened, unlike_each_other
from pairlearn._data.answers.pair_counts import PairCounts
from pairlearn._score.blend import Stacking, Weights
from pairlearn._score.boosting import TREES
from pairlearn._score.cross_fit import Calibration, Candidate, Learner, Search, concentration
from pairlearn._score.design import Design
from pairlearn._score.external_scores import CLASS_SCORES
from pairlearn._score.losses import (
    LabelLoss,
    expected_error,
    logits,
    output_count,
    probabilities,
    scores_of,
)
from pairlearn._score.network import NETWORK
from pairlearn._score.ridge import LINEAR, SMOOTH, PenaltySearch, fit_linear
from pairlearn._score.same_class import LEAST_RATE, Rates, SameClassLoss, chance_loss, match_chance
from pairlearn._utils.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class SimilarityTask:
    """The `Task` of classifying. Its loss is not convex, and folds number the classes apart."""

    n_classes: int
    flip: float = 0.0
    n_refined: int = 3
    """So many of the likeliest partitions are refined, since a rough one's gain may mislead."""
    start_doubt: float = 0.1
    """A start allows for so many mistakes, so that pairs which contradict it don't wreck it."""
    least_reach: float = 0.1
    """As in `fit_rates`. Judges who only guess would excuse any score, however sure."""
    convex = False

    @property
    def n_outputs(self) -> int:
        return output_count(self.n_classes)

    def learners(self, model: str) -> Sequence[Learner]:
        # With two classes every answer says much, and a boundary is cheap.
        of_clusters = [VOTES, MIXTURE] if self.n_classes > 2 else []
        smooth, linear = replace(SMOOTH, fit=_taught_smooth), replace(LINEAR, fit=_taught_linear)
        if model == "linear":
            return [*map(_as_start, of_clusters), replace(LINEAR, fit=_linear_alone)]
        if model == "trees":
            return [*map(_as_start, [*of_clusters, smooth, linear]), TREES]
        if model != "auto":
            return [NETWORK if model == "neural" else CLASS_SCORES]
        if not of_clusters:  # The others find a rare class better than k-means does.
            return [smooth, linear, TREES, MIXTURE]
        diffusion = Learner("diffusion", "Smoothing along the clusters", _taught_diffusion)
        return [*of_clusters, diffusion, smooth, _unless_spent(linear), _unless_spent(TREES)]

    def loss(self, counts: PairCounts, calibration: Calibration) -> SameClassLoss:
        return SameClassLoss(counts, calibration.rates)

    def start(
        self, design: Design, counts: PairCounts, penalty: float, hint: Floats | None, seed: int
    ) -> Floats:
        """Refine the likeliest partitions a little, and return the best one's coefficients."""
        zero, doubt = design.zeros(self.n_outputs), self.start_doubt
        if not counts.yes.any() or not counts.no.any():
            return zero
        rng = np.random.default_rng(seed)
        partitions = likeliest_partitions(design, counts, self.n_classes, rng)[: self.n_refined]
        if hint is not None:
            partitions = [logits(hint).argmax(axis=1), *partitions[:-1]]
        rates = Rates(doubt * counts.yes.sum() / counts.weight.sum(), 1 - doubt / 2)
        loss, fits = SameClassLoss(counts, rates.flipped(self.flip)), []
        for labels in unlike_each_other(partitions):
            wanted = softened(np.eye(self.n_classes)[labels], doubt) * (counts.degrees > 0)[:, None]
            start = fit_linear(design, LabelLoss(wanted), penalty, zero, iterations=5).coefficients
            fits.append(fit_linear(design, loss, penalty, start, iterations=20))
        return min(fits, key=lambda fit: fit.objective).coefficients

    def imitation(self, scores: Floats, weights: Bools | Floats) -> LabelLoss:
        return LabelLoss(probabilities(scores) * weights[:, None])

    def alignment(self, scores: Floats, reference: Floats) -> Floats:
        p, of_reference = probabilities(scores), probabilities(reference)
        # Covariances, because with one large class two opposite scores still overlap most.
        covariances = (of_reference - of_reference.mean(axis=0)).T @ p
        return reordering(linear_sum_assignment(covariances, maximize=True)[1])

    def centre(self, scores: Floats) -> Floats:
        return scores

    def calibrate(
        self,
        counts: PairCounts,
        held_out: Sequence[Floats],
        near: Calibration | None = None,
        evenness: float = 0.0,
    ) -> Calibration:
        """Fit a factor for each score, and the judges' rates if the answers call for them."""
        n, stacked, least = len(held_out), np.stack(held_out), max(LEAST_RATE, self.flip)
        total, spreads = counts.weight.sum(), stacked.std(axis=1).mean(axis=1)
        flat = stacked.reshape(n, -1)
        start = np.maximum(near.factors, 0.05) if near else np.full(n, 1 / n)

        def solve(rates: Rates, learns_rates: bool) -> Calibration:
            def objective(factors: Floats) -> tuple[float, Floats]:
                nonlocal rates
                p = probabilities((factors @ flat).reshape(stacked.shape[1:]))
                match = match_chance(counts, p)
                if learns_rates:  # At their best, the rates' own change adds nothing to the slope.
                    rates = fit_rates(
                        counts, match, rates, least=least, least_reach=self.least_reach
                    )
                value, by_scores = SameClassLoss(counts, rates).given_match(p, match)
                # A weak prior, so that a few answers that all agree don't make the model certain.
                excess = max(factors.sum() - 1, 0)
                uneven, by_sizes = concentration(factors * spreads)
                value += excess**2 / 2 + evenness * uneven
                slope = flat @ by_scores.ravel() + excess + evenness * by_sizes * spreads
                return value / total, slope / total

            best = minimize(
                objective, start, jac=True, bounds=[(0, 100)] * n, options={"ftol": 1e-6}
            )
            price = 2 * GAIN_OF_A_RATE if learns_rates else 0.0
            return Calibration(best.x, float(best.fun * total) + price, rates)

        careful, careless = solve(Rates(least, 1 - least), False), solve(rough_rates(counts), True)
        return min(careful, careless, key=lambda calibration: calibration.loss)

    def weigh(self, search: Search, min_gains: dict[str, float], as_given: PairCounts) -> Weights:
        """Stack the candidates, and lean to an embedding's own clusters where judges err often."""
        if _answers_are_spent(search):
            pupils = _pupils(search)
            min_gains = {k: gain for k, gain in min_gains.items() if k not in pupils} or min_gains
        weights = Stacking().weigh(search, min_gains)
        if "mixture" in min_gains and search.designs.embedding is not None:
            return SharedMistakes().allowed_for(weights, search, as_given)
        return weights


def reordering(order: Ints) -> Floats:
    """Return the matrix that makes class `order[k]` of some scores their class k."""
    return scores_of(logits(np.eye(output_count(len(order))))[:, order])


def taught(design: Design, search: Search) -> Candidate:
    """Fit a ridge model whose penalty pulls towards the best model so far, if that can teach it."""
    teaches = search.penalty is None and _can_teach(design, search)
    return PenaltySearch(design, search, search.guide if teaches else None).run()


def _can_teach(design: Design, search: Search, nearly: float = 0.9, least: float = 4.0) -> bool:
    """Whether the guide predicts held-out answers `nearly` as well as the design's own start.

    It does not where the classes are not the clusters. It must also gain at `least` so many nats.
    """
    cross, guide, seen = search.cross, search.guide, search.cross.training[0]
    if not (guide and guide.from_clusters and seen.yes.any() and seen.no.any()):
        return False
    by_guide = logits(guide.fold_scores[0])
    start = likeliest_partitions(design, seen, by_guide.shape[1], np.random.default_rng(0))[0]
    unseen = cross.validation.touching(~cross.seen[0])
    needed = max(nearly * Blocks.of(unseen, start).gain(), least)
    return Blocks.of(unseen, by_guide.argmax(axis=1)).gain() >= needed


def _taught_diffusion(search: Search) -> Candidate | None:
    design = search.designs.shared(diffusion_design) if "clusters" in search.earlier else None
    return taught(design, search) if design else None


def _taught_smooth(search: Search) -> Candidate | None:
    design = search.designs.smooth
    return taught(design, search) if design else None


def _taught_linear(search: Search) -> Candidate:
    return taught(search.designs.linear, search)


def _linear_alone(search: Search) -> Candidate:
    """Fit a pupil that outdoes its teacher with none too, as no blend makes up for a poor one."""
    pupil, guide = _taught_linear(search), search.guide
    if not (guide and pupil.from_clusters and pupil.loss < guide.loss):
        return pupil
    quiet = Search(search.designs, search.cross, search.earlier)
    untaught = PenaltySearch(search.designs.linear, quiet).run()
    # The clusters must earn their place by more than the luck of the folds.
    return pupil if pupil.loss < untaught.loss - search.cross.averaging_temperature else untaught


def _as_start(learner: Learner) -> Learner:
    """Return a learner that only starts the one kind of model that the user has asked for."""

    def fit(search: Search) -> Candidate | None:
        return learner.fit(search) if search.cross.n_folds else None

    return replace(learner, min_gain=np.inf, fit=fit)


def _unless_spent(learner: Learner) -> Learner:
    def fit(search: Search) -> Candidate | None:
        return None if _answers_are_spent(search) else learner.fit(search)

    return replace(learner, fit=fit)


def _answers_are_spent(search: Search) -> bool:
    """Whether two models have been taught, and the answers made neither of them the best."""
    pupils = _pupils(search).values()
    return len(pupils) > 1 and all(pupil is not search.guide for pupil in pupils)


def _pupils(search: Search) -> dict[str, Candidate]:
    models = search.earlier.items()
    return {name: model for name, model in models if model.from_clusters and model.coefficients}


@dataclass(frozen=True)
class SharedMistakes:
    """How far to trust an embedding's own clusters over the blend that best predicts the judges.

    Judges who err often tend to err alike, and a model that predicts them learns those mistakes.
    Nothing in the answers tells such mistakes from the truth, so this is a belief, not a finding.
    """

    explained: tuple[float, float] = (0.5, 0.65)
    """Clusters that explain less of what the blend does are not what the answers are about."""
    careful: tuple[float, float] = (0.54, 0.62)
    """Judges whose two rates of "same" are further apart make too few mistakes to matter."""

    def allowed_for(self, weights: Weights, search: Search, as_given: PairCounts) -> Weights:
        """Move weight to the mixture. The answers `as_given` show how often judges err."""
        cross, mixture = search.cross, search.earlier["mixture"]
        nothing = chance_loss(cross.validation)
        explained = (nothing - mixture.loss) / max(nothing - weights.loss, 1.0)
        if not (trust := float(np.interp(explained, self.explained, (0, 1)))):
            return weights
        parts = [cross.held_out(search.earlier[name].fold_scores) for name in weights.factors]
        held_out = np.tensordot(list(weights.factors.values()), parts, 1)
        low, high = propagate(as_given.summing_to(len(as_given.first)), logits(held_out)).rates
        trust *= float(np.interp((high - low) / (1 - 2 * cross.task.flip), self.careful, (1, 0)))
        if not trust:
            return weights
        factors = {name: (1 - trust) * k for name, k in weights.factors.items() if trust < 1}
        factors["mixture"] = factors.get("mixture", 0) + trust * mixture.calibration.factors[0]
        log_odds = mixture.to_log_odds * cross.held_out(mixture.fold_scores)
        return replace(
            weights,
            factors=factors,
            rates=mixture.calibration.rates if trust > 0.5 else weights.rates,
            shared_mistakes=trust,
            clusters_error=expected_error(probabilities(log_odds)),
        )
