"""The default fit to comparisons, from the blend's score to values in the target's units."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from pairlearn._data.tables.table import Table
from pairlearn._data.targets.target import Atoms
from pairlearn._judges.dawid_skene import WeightedAnswers
from pairlearn._score.bases import Score
from pairlearn._score.blend import Blend, blend_for
from pairlearn._score.cross_fit import Task
from pairlearn._score.fit_data import FitData, Options
from pairlearn._score.learning import Learned, learn
from pairlearn._utils.arrays import Floats, Ints
from pairlearn._utils.threads import together
from pairlearn._values.calibration import Truth, find_truth
from pairlearn._values.communities import find_communities, warn_if_weakly_linked
from pairlearn._values.consensus import Consensus, Latent, find_consensus
from pairlearn._values.controls import settle_effects
from pairlearn._values.forecast import Forecast, Population, Scored
from pairlearn._values.items import Estimates, error_of_all_rows, estimate_items, estimates_table
from pairlearn._values.link import GroupLinks, Histogram, Link, spread_factors, through_links
from pairlearn._values.posterior import ValuePosterior, infer_values
from pairlearn._values.scale import Scale, settle_scale
from pairlearn._values.trusted import Guide
from pairlearn._values.validity import labels_needed


def infer(
    data: FitData, task: Task, answers: WeightedAnswers, blend: Blend, fitted: bool
) -> ValuePosterior:
    """Return the compared items' posterior, as `learn` asks for it."""
    return infer_values(answers, blend.held_out[:, 0], fitted, data.random)


def fit_values(data: FitData, task: Task, options: Options) -> "ValueFit":
    """Learn from all the answers alike, or else from the trusted with the others as a guide."""
    if options.trusted is None:
        return finish(*_learn(data, task, options, blend_for), options)
    cheap = replace(data, known=None).among(~options.trusted)
    guide = Guide.of(*_learn(cheap, task, options, blend_for))
    return finish(*_learn(data.among(options.trusted), task, options, guide.blend), options, guide)


def _learn(
    data: FitData, task: Task, options: Options, fit_blend: Callable[..., Blend]
) -> tuple[Learned[ValuePosterior], Ints]:
    """Learn, and find the items' communities while their posterior leaves a core idle."""
    communities = cache(partial(find_communities, data.counts))

    def infer_too(*arguments: Any) -> ValuePosterior:
        return together(partial(infer, *arguments), communities)[0]

    return learn(data, task, options, infer_too, fit_blend), communities()


def finish(
    learned: Learned[ValuePosterior], community: Ints, options: Options, guide: Guide | None = None
) -> "ValueFit":
    """Go from the judges' consensus z to the truth t, and from there to the value y."""
    effects = None
    if len(learned.control_effects):
        learned, effects = settle_effects(learned)
    consensus = find_consensus(learned, community)
    if guide:
        consensus = guide.informed(learned, consensus)

    data, scale = settle_scale(learned.data, consensus, options)
    learned = replace(learned, data=data)
    truth = find_truth(learned, consensus, scale, options)
    linked, links = (guide.learned.data, guide.consensus) if guide else (data, consensus)
    warn_if_weakly_linked(linked, links.community, links.weak, bool(truth.measured))

    options.progress("Scoring the population", 0.92)
    scored = Scored.of(data, truth.latent)
    population = Population.of_all(data, scored, truth.latent.spread, scale.target)
    # Rows' own spreads also reflect the fold models' errors, so alone they overstate the mean one.
    factors = spread_factors(scored.of_sample[:, 1:].sum(axis=1)) if truth.measured else 1.0
    new = truth.calibrated(Forecast.of_new_rows(truth.latent, population, factors))
    items = truth.calibrated(Forecast.of_items(truth.latent, population))

    compared = estimate_items(data, items, consensus, scale, truth)
    of_all_rows = _as_new_rows(data, new, scored.of_all)
    fit = ValueFit(
        **vars(learned),
        consensus=consensus,
        scale=scale,
        truth=truth,
        population=population.histograms[-1],
        new=new,
        items=items,
        score=scored.score,
        summary=_summary(data, new, compared, scale, truth, options),
        estimates=estimates_table(data, compared, of_all_rows),
        effects=effects,
    )
    return _with_cheap_answers(fit, guide.learned) if guide else fit


def _with_cheap_answers(fit: "ValueFit", cheap: Learned[ValuePosterior]) -> "ValueFit":
    """Count the cheap answers and judges too, and estimate the items that only they are about."""
    data, estimates = fit.data, fit.estimates
    if "row" not in estimates:  # A table that is not in memory lists only the trusted items.
        only = np.setdiff1d(cheap.data.rows, data.with_labelled().rows)
        columns = fit.items.values(only), *fit.items.bounds(only).T
        for name, column in zip(("estimate", "lower", "upper"), columns, strict=True):
            estimates[name][data.sample.rows[only]] = column
        counts = cheap.data.counts
        estimates["answers"][data.sample.rows[cheap.data.rows]] += counts.per_item(
            counts.weight, counts.weight
        )
    judges = Table({k: np.append(fit.judges[k], cheap.judges[k]) for k in fit.judges})
    outcomes = np.append(data.pairs._answer, cheap.data.pairs._answer)
    summary = fit.summary | {
        "n_trusted": data.pairs.n_pairs,
        "n_pairs": len(outcomes),
        "n_ties": int((outcomes == 0.5).sum()),
        "n_compared": len(np.union1d(data.rows, cheap.data.rows)),
    }
    return replace(fit, judges=judges, summary=summary)


@dataclass(frozen=True)
class ValueFit(Learned[ValuePosterior]):
    """A finished fit to comparisons, with what each of its steps found."""

    consensus: Consensus
    scale: Scale
    truth: Truth
    population: Histogram
    """The scores of all rows."""
    new: Forecast
    items: Forecast
    """The sample's rows as new rows, and with their own answers too."""
    score: Score
    summary: dict[str, Any]
    estimates: Table
    effects: Table | None
    """Those of the controls, if there are any."""

    @property
    def link(self) -> Link:
        """The link that predicts."""
        return self.new.link

    @property
    def groups(self) -> GroupLinks | None:
        return _group_links(self.data, self.new)

    def predictions(self) -> Histogram:
        """Return those of all rows, in the target's units."""
        scores = _with_groups(self.data, self.population.scores[:, None])
        values = through_links(self.link, self.groups, scores, lambda link, s: link.mean(s[:, 0]))
        return replace(self.population, scores=values)

    def rmse_at_validity(self, validity: float, most_rows: int = 1_000) -> tuple[float, float]:
        """Return this fit's error at that validity, and the error of a fit that assumes it."""
        has_features = bool(self.data.encoder.features)
        true = self._forecast(self.consensus.latent.attenuated(validity), as_new=has_features)
        fitted = self.new if has_features else self.items
        rows = self.data.population if has_features else self.data.rows
        errors = [true.mean_squared_error(rows, of, most_rows) for of in (fitted, true)]
        return true.link.deviation * errors[0] ** 0.5, true.link.deviation * errors[1] ** 0.5

    def labels_needed(self) -> int:
        """Return how many random labels would measure a typical validity to within a tenth."""
        latent = self.consensus.latent
        mean, variance = latent.mean[latent.population], latent.variance[latent.population]
        needed = labels_needed(mean - latent.centre, variance, latent.total)
        return min(needed, self.data.sample.source.n_rows)

    def labelled_values(self) -> tuple[Floats, Floats]:
        """Return the labelled rows' values by the answers alone, and by the other labels too."""
        assert self.scale.known is not None
        rows = self.scale.known.rows
        by_answers = self._forecast(self.consensus.latent, as_new=False).values(rows)
        return by_answers, self.items.values(rows) if self.truth.measured else by_answers

    def _forecast(self, latent: Latent, as_new: bool) -> Forecast:
        population = Population.of_sample(self.data, latent, self.scale.target)
        return (Forecast.of_new_rows if as_new else Forecast.of_items)(latent, population)


def _summary(
    data: FitData, new: Forecast, compared: Estimates, scale: Scale, truth: Truth, options: Options
) -> dict[str, Any]:
    of_new_rows, unit = new.mean_squared_error(data.population), new.link.deviation
    error = of_new_rows if data.encoder.features else compared.mean_squared_error
    validity, lower, upper = truth.measured or (options.validity, None, None)
    summary = {
        "estimated_rmse": unit * error**0.5,
        "item_rmse": unit * error_of_all_rows(data, compared, of_new_rows) ** 0.5,
        "checked": truth.checked,
        "judge_validity": validity,
        "judge_validity_lower": lower,
        "judge_validity_upper": upper,
    }
    if scale.drifts and scale.target and options.target:
        summary["target_shift"] = Atoms.of(scale.target).mean - Atoms.of(options.target).mean
    return summary


def _as_new_rows(data: FitData, new: Forecast, scores: Floats | None) -> Floats | None:
    """Return every row's prediction and its 90% bounds, as the estimator would give them."""
    if scores is None:
        return None

    def predict(link: Link, scores: Floats) -> Floats:
        bounds = link.interval(scores[:, 0], 0.9, link.spreads(scores))
        return np.column_stack([link.mean(scores[:, 0]), bounds])

    return through_links(new.link, _group_links(data, new), _with_groups(data, scores), predict)


def _group_links(data: FitData, new: Forecast) -> GroupLinks | None:
    if not data.groups:
        return None
    return GroupLinks(data.groups.column, data.groups.names, new.wide.links[:-1])


def _with_groups(data: FitData, scores: Floats) -> Floats:
    return np.column_stack([scores, data.groups.of_rows]) if data.groups else scores
