"""One table of scores: its rows, its effects, and what a reader should know of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.special import ndtri

from pairlearn._data.tables.table import Table
from pairlearn._io.anchors import Anchors
from pairlearn._judges.answer_model import LOGISTIC
from pairlearn._judges.bradley_terry import (
    Posterior,
    fit_bradley_terry,
    fit_with_predictor,
    identified,
)
from pairlearn._judges.clustered_errors import Clustering, ErrorModel, Errors
from pairlearn._judges.dawid_skene import MOST_REWEIGHTINGS, SETTLED, turned_round, weigh
from pairlearn._leaderboard.battles import Battles
from pairlearn._utils.arrays import Floats, Ints
from pairlearn._utils.errors import count, listing
from pairlearn._utils.significance import CLEAR

_MOST_WEIGHED = 5_000
"""Judges past the busiest so many are weighed as one, which bounds the time and the memory."""
_ONE_SIDE = (
    "Some items were mostly shown on one side, so a lean to that side could pass for quality. Ask "
    "with the sides shuffled."
)


class Method(NamedTuple):
    """How the user wants a table made."""

    level: float
    with_prior: bool
    weigh_judges: bool
    baseline: str | None = None
    anchors: Anchors | None = None
    split_half: bool = False


@dataclass
class Remarks:
    """What to tell the user about a table, each text by its kind."""

    warnings: dict[str, str] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Standings:
    """A table of scores, and the fit behind it."""

    rows: Table
    effects: Table
    remarks: Remarks
    battles: Battles
    """With the terms that the fit kept. Their items are in the order of the posterior."""
    posterior: Posterior
    errors: Errors
    scores: Floats
    """As they are shown, before any baseline. With trusted judges, they are not the posterior's."""
    shows_sides: bool
    """Whether a lean to one side could be told from the items' scores."""
    cheap_judges: Table | None = None

    @property
    def order(self) -> Ints:
        """The item in each row."""
        places = {name: k for k, name in enumerate(self.battles.names)}
        return np.array([places[name] for name in self.rows["name"]])

    @cached_property
    def chances(self) -> Floats:
        """Each answer's chance, by all the others."""
        return self.posterior.left_out(self.battles.copies)

    @cached_property
    def by_vote(self) -> tuple[Battles, Floats]:
        """The answers and those chances, with each share of votes as its wins and its losses."""
        battles, outcome = self.battles, self.battles.outcome
        if not (is_split := battles.is_split).any():
            return battles, self.chances
        outcomes = np.where(is_split, [[1.0], [0.0]], outcome)
        chances = np.array([self.posterior.left_out(battles.copies, y - outcome) for y in outcomes])
        shares = np.where(is_split, [outcome, 1 - outcome], [[1.0], [0.0]])
        votes, kept = battles.rows(np.nonzero(shares)[1]), shares > 0
        weight, copies = shares[kept] * votes.weight, shares[kept] * votes.copies
        return replace(votes, outcome=outcomes[kept], weight=weight, copies=copies), chances[kept]

    def leads(self, items: Ints) -> Floats:
        """Return how far each of these items leads each other, in standard errors."""
        scores, component = self.posterior.scores[items], self.posterior.component[items]
        covariance = self.errors.covariance[np.ix_(items, items)]
        variances = np.diag(covariance)[:, None] + np.diag(covariance) - 2 * covariance
        gaps = (scores[:, None] - scores) * (component[:, None] == component)
        return gaps / np.sqrt(np.maximum(variances, 1e-18))


def standings(battles: Battles, method: Method) -> Standings:
    """Fit the scores to these answers, with the covariates that can be told from them."""
    remarks, kept = Remarks(), identified(battles.regression, battles.weight)
    _on_controls(battles, kept, remarks)
    tests_side = battles.offers_side and len(battles.terms) - 1 in kept
    shows_sides = tests_side or _shows_sides(battles, remarks)
    battles = battles.with_terms(kept)
    posterior = fit_bradley_terry(battles.regression, battles.votes, method.with_prior)
    if method.weigh_judges and len(battles.judges) > 1:
        posterior = _weighed(battles, posterior, remarks)
    left_out = []
    if tests_side and (side := _side_unless_clear(battles, posterior, method.level)):
        left_out.append(side)
        battles = battles.with_terms(range(len(battles.terms) - 1))
        posterior = _without_side(battles, posterior, remarks)
    if method.anchors and method.with_prior:  # They may be of another year, with another mean.
        is_anchor = np.array([name in method.anchors.values for name in battles.names], float)
        posterior = fit_with_predictor(battles.regression, posterior.votes, is_anchor)
    errors = errors_of(battles, posterior, battles.clusterings)
    _on_clusters(battles, errors, remarks)
    on_components(battles, posterior, remarks)
    _on_unbeaten(battles, posterior, remarks)
    rows = rows_of(battles, posterior.scores, posterior, errors, method.level)
    effects = concatenated([effects_of(battles, posterior, errors, method.level), *left_out])
    return Standings(
        rows, effects, remarks, battles, posterior, errors, posterior.scores, shows_sides
    )


def concatenated(tables: Sequence[Table]) -> Table:
    """Put tables of the same columns one under another."""
    return Table({name: np.concatenate([table[name] for table in tables]) for name in tables[0]})


def _shows_sides(battles: Battles, remarks: Remarks) -> bool:
    """Return whether the side could be told from the scores, were it the only covariate."""
    if not battles.side.any():
        return False
    alone = replace(battles.regression, covariates=battles.side[:, None])
    if not (shows := bool(identified(alone, battles.weight))):
        remarks.notes["side"] = _ONE_SIDE
    return shows


def _weighed(battles: Battles, posterior: Posterior, remarks: Remarks) -> Posterior:
    """Weigh the judges against each answer's chance by all the others, until that settles."""
    busiest = np.argsort(-np.bincount(battles.judge), kind="stable")
    names = [battles.judges[k] for k in busiest[:_MOST_WEIGHED]]
    if len(busiest) > _MOST_WEIGHED:
        names.append("the least busy judges")
    judge = np.minimum(busiest.argsort(), _MOST_WEIGHED)[battles.judge]
    replies, turned = replace(battles, judge=judge, judges=names).replies, []
    for _ in range(MOST_REWEIGHTINGS):
        leads = posterior.scores[battles.first] - posterior.scores[battles.second]
        weighing = weigh(replies, posterior.left_out(battles.copies), replies.sideless(leads))
        if weighing is None:
            break
        votes, before = weighing.votes, posterior.votes
        if np.abs(votes / votes.sum() - before / before.sum()).sum() < SETTLED:
            break
        posterior = fit_bradley_terry(
            battles.regression, votes, posterior.has_prior, posterior.mean
        )
        turned = replies.names[weighing.turned].tolist()
        remarks.notes["weighed"] = (
            f"The answers of {count(len(battles.judges), 'judge')} count by their reliability."
        )
    if turned:
        remarks.warnings["turned_round"] = (
            f"{turned_round(turned)} To count every answer as it was given, leave out "
            "weigh_judges (--weigh-judges)."
        )
    return posterior


def _side_unless_clear(battles: Battles, posterior: Posterior, level: float) -> Table | None:
    """Return the side's row of the effects, if no lean to either side is clear.

    The test takes the answers as independent, so that no score depends on who gave them.
    """
    errors = errors_of(battles, posterior, [])
    if abs(posterior.mean[-1]) >= errors.margins(1 - CLEAR.chance)[-1]:
        return None
    effects = effects_of(battles, posterior, errors, level)
    return effects._where(slice(-1, None))


def _without_side(
    battles: Battles, sided: Posterior, remarks: Remarks, confounded: float = 1.2
) -> Posterior:
    """Fit again. An item has mostly had one side if that widened its error by `confounded`."""
    posterior = fit_bradley_terry(battles.regression, sided.votes, sided.has_prior, sided.mean[:-1])
    ratios = np.diag(sided.covariance)[:-1] / np.diag(posterior.covariance)
    if ratios[: len(battles.names)].max() > confounded**2:
        remarks.notes["side"] = _ONE_SIDE
    else:
        remarks.notes["side"] = "No lean to one side is clear, so the scores leave the side out."
    return posterior


def errors_of(battles: Battles, posterior: Posterior, clusterings: list[Clustering]) -> Errors:
    model = ErrorModel(posterior, battles.copies, battles.is_split, battles.membership)
    return model.errors(clusterings)


def effects_of(battles: Battles, posterior: Posterior, errors: Errors, level: float) -> Table:
    n = len(battles.names)
    values, margins = posterior.mean[n:], errors.margins(level)[n:]
    terms, bounds = np.array(battles.terms, object), (values - margins, values + margins)
    return Table(term=terms, estimate=values, se=errors.se[n:], lower=bounds[0], upper=bounds[1])


def rows_of(
    battles: Battles, scores: Floats, posterior: Posterior, errors: Errors, level: float
) -> Table:
    """Make the table of these scores, best first. The bounds lie around the posterior's own."""
    # Equal scores share a rank, and 0 has no sign.
    scores, centres = scores.round(9) + 0.0, posterior.scores.round(9) + 0.0
    margins, names = errors.margins(level)[: len(scores)], np.array(battles.names, object)
    best, worst = _rank_ranges(posterior, errors, level, by_name := names.argsort())
    order, component = np.lexsort((by_name.argsort(), -scores)), posterior.component
    rank = 1 + np.searchsorted(-scores[order], -scores)
    # The components are numbered as they come in the table.
    firsts = np.unique(component[order], return_index=True)[1]
    answers = battles.membership * battles.copies
    columns = Table(
        name=names,
        rank=rank,
        rank_lower=np.minimum(best, rank),
        rank_upper=np.maximum(worst, rank),
        score=scores,
        se=errors.se[: len(scores)],
        lower=centres - margins,
        upper=centres + margins,
        win_rate=LOGISTIC.win_chance(scores - scores[::-1] if len(scores) == 2 else scores),
        answers=battles.regression.per_item(answers, answers),
        component=1 + firsts.argsort().argsort()[component],
    )
    return columns._where(order)


def _rank_ranges(
    posterior: Posterior, errors: Errors, level: float, order: Ints, n_draws: int = 4_000
) -> Ints:
    """Return the central part of the ranks that each item gets in draws of all the scores.

    Nothing is sure of two items that no answers connect. The draws go to the items in this
    `order`, so that the order of the answers changes nothing.
    """
    n, rng = len(order), np.random.default_rng(0)
    se, margins = errors.se[order], errors.margins(level)[order]
    correlation = errors.covariance[np.ix_(order, order)] / np.outer(se, se)
    # A sandwich need not be positive definite.
    values, vectors = linalg.eigh(correlation, driver="evd", overwrite_a=True)
    root = (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T
    root *= margins / ndtri((1 + level) / 2) / np.linalg.norm(root, axis=0)
    draws = rng.standard_normal((n_draws, n)) @ root
    draws += _real_share(posterior, errors) ** 0.5 * posterior.scores[order]
    ranges, tail = np.empty((2, n), np.int64), int(n_draws * (1 - level) / 2)
    for k in range(posterior.component.max() + 1):
        members = np.flatnonzero(posterior.component[order] == k)
        ranks = np.sort(1 + (-draws[:, members]).argsort(axis=1).argsort(axis=1), axis=0)
        ranges[:, order[members]] = ranks[tail], ranks[-1 - tail] + n - len(members)
    return ranges


def _real_share(posterior: Posterior, errors: Errors, least: float = 0.05) -> float:
    """Return the share of the scores' variance that is no noise, after James and Stein.

    The prior has taken out the noise of independent answers, but not that of clusters.
    """
    scores, n = posterior.scores, len(posterior.scores)
    noise = np.trace(errors.covariance[:n, :n])
    if posterior.has_prior:
        noise -= np.trace(posterior.covariance[:n, :n])
    return float(np.clip(1 - max(n - 3, 0) / (n - 1) * noise / (scores @ scores + 1e-12), least, 1))


def _on_controls(battles: Battles, kept: list[int], remarks: Remarks) -> None:
    controls = battles.terms[:-1] if battles.offers_side else battles.terms
    if lost := [term for k, term in enumerate(controls) if k not in kept]:
        remarks.warnings["unidentified_control"] = (
            f"The scores are not controlled for {listing(lost)}: it is fixed for each item, or "
            "repeats another control, so the answers can't tell its effect apart."
        )


def _on_clusters(battles: Battles, errors: Errors, remarks: Remarks, few: int = 5) -> None:
    if not np.ptp(battles.clusters, axis=0).all():
        remarks.warnings["one_cluster"] = (
            "All answers are in one cluster, so the bounds hold only for it."
        )
    if errors.judges_differ is not None:
        remarks.notes["tastes"] = "The bounds allow for judges who differ."
    n_clusters = errors.n_clusters[: len(battles.names)]
    if names := [battles.names[k] for k in np.argsort(n_clusters) if n_clusters[k] < few]:
        remarks.notes["few_clusters"] = (
            f"The answers about {listing(names, 3)} come mostly from fewer than {few} clusters, "
            "so their bounds rest on how much the other items differ by cluster."
        )


def on_components(battles: Battles, posterior: Posterior, remarks: Remarks) -> None:
    if len(sizes := np.bincount(posterior.component)) > 1:
        smallest = np.array(battles.names, object)[posterior.component == sizes.argmin()]
        remarks.warnings["unconnected_groups"] = (
            f"The items fall into {len(sizes):,} groups that no answer connects, such as "
            f"{listing(smallest, 3)}. Items of different groups can't be ranked against each "
            "other: each group's scores have a mean of 0, and the column 'component' numbers the "
            "groups. Add answers across them."
        )


def _on_unbeaten(battles: Battles, posterior: Posterior, remarks: Remarks) -> None:
    if not posterior.added_ties.any():
        return
    names, regression = np.array(battles.names, object), battles.regression
    leads = np.where(posterior.added_ties, np.sign(np.subtract(*posterior.votes)), 0.0)
    balance = regression.per_item(leads, -leads) / regression.per_item(*np.ones((2, len(leads))))
    parts = [
        f"{listing(names[balance == end], 3)} never {verb}"
        for end, verb in ((1, "lost"), (-1, "won"))
        if end in balance
    ]
    who = "; ".join(parts) or "Some items never lost to the others"
    text = f"{who}. The answers can't say how large such a gap is, so "
    if posterior.has_prior:
        remarks.notes["unbeaten_items"] = text + "it rests on the spread of all the scores."
    else:
        remarks.warnings["unbeaten_items"] = text + "one tie is added to keep it finite."
