"""Calibration by labels: from what the judges agree on to the truth.

    t = r·z + √(1 − r²)·e

With enough labels:

1. They measure the validity r, and are tested for being a fair sample.
2. A regression corrects the consensus, and predicts each label without itself.
3. Those residuals set the bounds and the stated errors, as a cross-conformal predictive
   distribution (Vovk, 2015). It is drawn towards the normal one, since a few labels show a spread
   far better than they show its tails.

With too few, r is 1 or what the user assumes, and labels only place the items that their rows met.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize_scalar
from scipy.special import ndtr, ndtri, stdtr
from scipy.stats import kendalltau

from pairlearn._data.answers.labels import KnownLabels
from pairlearn._data.targets.target import Target
from pairlearn._score.assessment import Estimate
from pairlearn._score.bases import Score
from pairlearn._score.blend import blend_for
from pairlearn._score.design import Design, can_rotate
from pairlearn._score.fit_data import FitData, Options
from pairlearn._score.learning import Learned
from pairlearn._utils.arrays import Floats, Singles
from pairlearn._utils.errors import count
from pairlearn._utils.significance import CLEAR
from pairlearn._utils.warnings import warn
from pairlearn._values import representativeness
from pairlearn._values.consensus import Consensus, Latent, matched
from pairlearn._values.correction import FeatureSet, LabelledRows
from pairlearn._values.forecast import Forecast, Population
from pairlearn._values.link import KNOTS, Link, by_group, spread_factors
from pairlearn._values.posterior import ValuePosterior
from pairlearn._values.scale import Scale
from pairlearn._values.spread import fit_log_spread
from pairlearn._values.validity import LatentLabels


class Truth(NamedTuple):
    """What is believed of the true latent values."""

    latent: Latent
    """If labels corrected them, those of the labelled rows are held out from their labels."""
    validity: float
    """The one that these beliefs take."""
    measured: Estimate | None = None
    labels: KnownLabels | None = None
    """If labels corrected them: the validity, and the labels in the unit of all groups together."""
    checked: bool = False
    """Whether those were also a fair sample."""

    def calibrated(self, forecast: Forecast) -> Forecast:
        """Let the held-out labels, if any, set the forecast's bounds and errors."""
        if self.labels is None:
            return forecast
        return _conformal(forecast, self.labels, self.latent)


def find_truth(
    learned: Learned[ValuePosterior], consensus: Consensus, scale: Scale, options: Options
) -> Truth:
    latent, assumed = consensus.latent, options.validity
    known = _pooled(learned.data, scale, latent)
    data = learned.data.updated(known=known)
    if known and not data.can_check(known):
        _warn_if_reversed(latent.mean[known.rows], known.labels, "answers")
    elif known:
        labelled = LabelledRows.of(known, latent, scale.link)
        measured = labelled.validity.measured(data.clusters_of(known))
        _warn_of_judges(latent.mean[known.rows], known.labels, measured, assumed)
        # A target that the labels gave can't show whether they are fair.
        fair = _is_fair(data, known, consensus, scale.target if options.target else None)
        if assumed is None:
            options.progress("Learning from the labels", 0.9)
            corrected = _corrected(replace(learned, data=data), consensus, labelled, options)
            return Truth(corrected, labelled.validity.expected()[0], measured, known, fair)
    if assumed is not None and assumed < 1:
        return Truth(latent.attenuated(assumed), assumed)
    return Truth(_anchored(data, consensus, scale.link), 1.0)


def _pooled(data: FitData, scale: Scale, latent: Latent) -> KnownLabels | None:
    """Turn each label into the value that its latent value has, over all groups together."""
    known = scale.known
    if not (known and data.groups and scale.target):
        return known
    population = Population.of_sample(data, latent, scale.target)
    places = by_group(
        population.group[known.rows],
        population.links(latent.spread),
        lambda link, inside: link.span(known.labels[inside]).mean(axis=0),
    )
    return replace(known, labels=scale.target.ppf(scale.link.level(places)))


def _anchored(data: FitData, consensus: Consensus, link: Link) -> Latent:
    """Hold the labelled items at their values, so that they also place the items that they met."""
    latent, posterior, rows = consensus.latent, consensus.posterior, data.rows
    if not data.known or not (is_compared := np.isin(data.known.rows, rows)).any():
        return latent
    items = np.searchsorted(rows, data.known.rows[is_compared])
    low, high = link.span(data.known.labels[is_compared])
    prior, prior_variance = posterior.prior.copy(), np.full(len(rows), posterior.item_variance)
    prior[items] = (low + high) / 2
    prior_variance[items] = (high - low) ** 2 / 12 + 0.01 * posterior.item_variance
    held = replace(posterior.given(prior, prior_variance), prior=posterior.prior)

    mean, variance, of_item = map(np.copy, (latent.mean, latent.variance, latent.extra.of_item))
    of_item[rows] *= np.minimum(held.variance / variance[rows], 1)
    mean[rows], variance[rows] = matched(held, consensus.community).mean, held.variance
    extra = replace(latent.extra, of_item=of_item)
    return replace(latent, mean=mean, variance=variance, extra=extra)


def _warn_if_reversed(consensus: Floats, labels: Floats, followed: str) -> bool:
    if len(labels) <= 2 or not (np.ptp(labels) and np.ptp(consensus)):
        return False
    test = kendalltau(consensus, labels, alternative="less")
    if test.pvalue >= CLEAR.chance:
        return False
    warn(
        "reversed_answers",
        "The labels say that the answers run backwards: items that win have the lower labels "
        f"(Kendall's tau is {test.statistic:.2f}). Predictions follow the {followed}. If the "
        "answers name the smaller item, or a higher rank is the larger, fit again with --reverse "
        "(reverse=True in from_frame).",
    )
    return True


def _warn_of_judges(
    consensus: Floats, labels: Floats, validity: Estimate, assumed: float | None, poor: float = 0.3
) -> None:
    """Warn if the answers run backwards, or their validity is `poor` or not as assumed."""
    backwards = _warn_if_reversed(consensus, labels, "labels" if assumed is None else "answers")
    figures = "{:.2f}, with 90% bounds of {:.2f} and {:.2f}".format(*validity)
    if assumed is not None and not validity.lower <= assumed <= validity.upper:
        warn(
            "assumed_validity",
            f"The judges' validity is assumed to be {assumed:g}, but the labels measure "
            f"{figures}. Leave the assumption out, and the labels will correct the fit.",
        )
    elif validity.upper < poor and not backwards:
        warn(
            "invalid_judges",
            f"The answers say little or nothing of the labels: the judges' validity is {figures}. "
            "Check that the pairs point at the right rows, and ask about what the labels measure.",
        )


def _is_fair(
    data: FitData, known: KnownLabels, consensus: Consensus, target: Target | None
) -> bool:
    """Test the labelled rows against the rest, and warn if they differ."""
    rows, clusters, fair = known.rows, data.clusters_of(known), data.sample.fair
    n_drawn = len(rows if clusters is None else np.unique(clusters))
    if n_drawn < representativeness.FEWEST_CLUSTERS:
        representativeness.warn_of_unfair(f"they come from only {count(n_drawn, 'group')} of rows")
        return False
    mean, community = consensus.latent.mean, consensus.community
    traits = {"what the answers say of them": representativeness.of_numbers(mean[rows], mean[fair])}
    if target is not None and known.weights is None:
        traits["their values"] = representativeness.of_labels(known.labels, target)
    of_labelled = community[np.isin(data.rows, rows)]
    if len(of_labelled) == len(rows):
        traits["their groups"] = representativeness.of_levels(of_labelled, community)
    columns = representativeness.of_features(data.encoder, data.features, rows, fair)
    return representativeness.warn_if_unfair(n_drawn, traits, columns)


def _corrected(
    learned: Learned[ValuePosterior],
    consensus: Consensus,
    labelled: LabelledRows,
    options: Options,
    fewest_to_refit: int = 100,
) -> Latent:
    """Regress the labels on the consensus, the scores, the features and the communities.

    From `fewest_to_refit` labels on, a blend that has learned from them is one of the scores.
    """
    data, latent, known = learned.data.for_labels(), consensus.latent, learned.data.known
    assert known is not None
    r, centre, designs = labelled.validity.expected()[0], latent.centre, _designs(data, options)
    scores, columns = [latent.score.shifted(-centre)], (latent.scores - centre)[:, None]
    if designs and len(known.rows) >= fewest_to_refit and options.n_folds != 0:
        refitted, held_out = _refitted(learned, data, labelled, r, options)
        scores, columns = [*scores, refitted], np.column_stack([columns, held_out])
    sets = [FeatureSet.of(design.matrix[data.labelled], design.offsets) for design in designs]
    community = consensus.community
    members = sparse.csr_array(
        (np.ones(len(community)), (learned.data.rows, community)),
        (len(latent.mean), community.max() + 1),
    )
    if community.any():
        sets.append(FeatureSet.of(members[known.rows], members.mean(axis=0), of_new_rows=False))
    correction, as_item, as_new = replace(
        labelled, scores=columns[known.rows], sets=sets, clusters=data.clusters_of(known)
    ).correction()

    by_features = Score(np.array([correction.intercept]), {})
    for design, coefficients in zip(designs, correction.coefficients, strict=False):
        by_features += design.as_score(np.append(coefficients, 0)[:, None])
    # A new row has its score in place of a consensus.
    score = sum(map(Score.__mul__, scores, correction.of_scores), by_features)
    score += scores[0] * correction.of_consensus
    rest = columns @ correction.of_scores + by_features(data.features)[:, 0]
    mean, new = correction.of_consensus * (np.array([latent.mean, latent.scores]) - centre) + rest
    if community.any():
        levels = members @ correction.coefficients[-1]
        mean += levels - levels.mean()
    mean[known.rows], new[known.rows] = as_item, as_new
    truth = replace(latent.attenuated(r), score=score, scores=new, mean=mean)
    return _with_spreads(truth, data, labelled, designs)


def _designs(data: FitData, options: Options) -> list[Design]:
    """Another model's scores keep their order, and a linear model stays linear."""
    if not data.encoder.features or options.model == "scores":
        return []
    if options.model in ("auto", "neural") and data.designs.smooth:
        return [data.designs.linear, data.designs.smooth]
    return [data.designs.linear]


def _refitted(
    learned: Learned[ValuePosterior],
    data: FitData,
    labelled: LabelledRows,
    r: float,
    options: Options,
    worth_of_poor_judges: int = 200,
) -> tuple[Score, Floats]:
    """Fit the blend again with the answers that the labels imply, so that trees learn from them.

    Return it on the labels' scale, and the sample's held-out scores. Shared mistakes don't average
    out, so the judges' answers count for at most `worth_of_poor_judges` over 1 − r².
    """
    assert data.known is not None
    counts = learned.data.renumbered(learned.answers.counts, data.rows)
    n_answers = learned.answers.effective.weight.sum()
    weight = 1 / (1 + n_answers * (1 - max(r, 0) ** 2) / worth_of_poor_judges)
    implied = data.known.implied(data.rows, True, data.rng())
    quiet = replace(options, progress=lambda *_: None)
    blend = blend_for(data, learned.task, quiet, counts, implied, weight=weight)

    scores = blend.score(data.features)[:, 0]
    offset = scores[data.rows].mean()
    scores[data.rows] = blend.held_out[:, 0] + offset
    centre = scores[data.population].mean()
    of_labelled = scores[data.known.rows] - centre
    slope = max(of_labelled @ labelled.labels.points, 0) / (of_labelled @ of_labelled + 1e-12)
    return blend.score.shifted(-centre) * slope, slope * (scores - centre)


def _with_spreads(
    truth: Latent, data: FitData, labelled: LabelledRows, designs: list[Design]
) -> Latent:
    """Set the spread of new rows, and let it vary where the labels show that it does."""
    rows, total = data.rows[data.labelled], labelled.total
    of_item, log_spread = truth.extra.of_item, truth.extra.log_spread
    spreads = truth.spread * _factors(log_spread, data.features[rows])
    residuals = Residuals(labelled.labels, truth.scores[rows], spreads)
    left = (residuals.factor(total) * truth.spread) ** 2
    # The target fixes the variance of all rows, and tells it better than a few labels do.
    spread = np.sqrt(np.clip(total - truth.scores[truth.population].var(), left / 4, 4 * left))

    n_steps = 2 if designs and can_rotate(data.columns, data.features) else 0
    for _ in range(n_steps):
        squares = residuals.scaled(residuals.factor(total)).squares()
        step = fit_log_spread(designs[-1], designs[0], squares, np.ones(len(rows)), data.labelled)
        if step is None:
            break
        factors = _factors(step, data.features)
        log_spread = step + log_spread if log_spread else step
        of_item = (truth.variance + of_item) * factors**2 - truth.variance
        residuals = residuals.scaled(factors[rows])
    # The labels' residuals include the communities' levels, so those need no variance of their own.
    extra = replace(truth.extra, of_item=of_item, log_spread=log_spread).without_levels()
    return replace(truth, spread=float(spread), extra=extra)


def _factors(log_spread: Score | None, features: Singles) -> Floats:
    return spread_factors(log_spread(features)[:, 0]) if log_spread else np.ones(features.shape[0])


def _conformal(forecast: Forecast, known: KnownLabels, latent: Latent) -> Forecast:
    """Fit the forecast's spreads, their shape and its errors to the held-out labels."""
    rows, wide, point = known.rows, forecast.wide, forecast.point
    labels = LatentLabels.of(known.labels, forecast.link, latent.centre, known.weights)
    residuals = Residuals(labels, wide.centres[rows] - latent.centre, wide.spreads[rows])
    factor = residuals.factor(latent.total)
    deviates = residuals.scaled(factor).deviates()
    links = (replace(link, spread=factor * link.spread, deviates=deviates) for link in wide.links)
    wide = wide._replace(links=tuple(links), spreads=factor * wide.spreads)
    if point:
        point = point._replace(spreads=factor * point.spreads)
    scaled = Forecast(forecast.group, wide, point)

    values, weights = scaled.pooled().values(rows), 1.0 if known.weights is None else known.weights
    seen = weights * ((values - known.labels) / scaled.link.deviation) ** 2
    expected = weights * scaled.pooled().squared_errors(values, rows)
    return replace(scaled, error_factor=residuals.error_factor(seen, expected))


@dataclass(frozen=True)
class Residuals:
    """The labels about their held-out predictions."""

    labels: LatentLabels
    centres: Floats
    spreads: Floats
    worth_for_spread: int = 4
    worth_for_shape: int = 60
    worth_for_error: int = 80
    """How many labels the model's own view of each is worth. Few labels show a spread well."""

    def scaled(self, factors: Floats | float) -> "Residuals":
        return replace(self, spreads=factors * self.spreads)

    def factor(self, total: float) -> float:
        """Return what the spreads must be multiplied by. `total` is the population's variance."""

        def loss(log: float) -> float:
            chances = self.labels.log_chances(self.centres, np.exp(log) * self.spreads)
            return float(self.worth_for_spread * (log + np.exp(-2 * log) / 2) - chances.sum())

        factor = float(np.exp(minimize_scalar(loss, bounds=(-4, 5)).x))
        # Labels that happen to lie wide have wide residuals too, as far as they are unexplained.
        width = np.average(self.labels.points**2, weights=self.labels.weights)
        luck = width / (total + self.labels.rounding)
        unexplained = min(factor**2 * np.mean(self.spreads**2) / total, 1)
        return factor * float(np.clip(luck, 0.5, 2)) ** (-unexplained / 2)

    def squares(self) -> Floats:
        """Return each standardised residual's square, as far as its range tells it."""
        return ndtri(self._levels().mean(axis=0)) ** 2

    def deviates(self, most_labels: int = 5_000) -> Floats:
        """Return the standardised residuals' quantiles, at the levels of the normal `KNOTS`."""
        n, grid, worth = len(self.centres), np.linspace(-7, 7, 561), self.worth_for_shape
        low, high = self._levels()[:, :: 1 + n // most_labels]
        seen = np.clip((ndtr(grid)[:, None] - low) / (high - low + 1e-15), 0, 1).mean(axis=1)
        return np.interp(ndtr(KNOTS), (n * seen + worth * stdtr(n, grid)) / (n + worth), grid)

    def error_factor(self, seen: Floats, expected: Floats) -> float:
        """Return what expected squared errors must be multiplied by, given the labels' own."""
        # With a skewed target a few rows have most of the error, and so the labels count for fewer.
        n_labels = expected.sum() ** 2 / max(expected @ expected, 1e-24)
        weight = n_labels / (n_labels + self.worth_for_error)
        return float(1 - weight + weight * seen.sum() / max(expected.sum(), 1e-12))

    def _levels(self) -> Floats:
        """Return the normal levels of both ends of each label's range."""
        ends = (np.array([self.labels.low, self.labels.high]) - self.centres) / self.spreads
        return ndtr(np.clip(ends, -6, 6))
