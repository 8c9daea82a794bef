"""One table of scores: its rows, its effects, and what a reader should know of them.

Each item's range of rank: the central part of the ranks that it gets in draws of all scores.
"""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import linalg
from scipy.special import expit, ndtri

from pairlearn._data.tables.table import Table
from pairlearn._judges.bradley_terry import Posterior, fit_bradley_terry, identified
from pairlearn._judges.clustered_errors import ErrorModel, Errors
from pairlearn._judges.dawid_skene import MOST_REWEIGHTINGS, SETTLED, turned_round, weigh
from pairlearn._leaderboard.battles import Battles
from pairlearn._utils.errors import count, listing
from pairlearn._utils.types import Bools, Floats, Ints


def rank_ranges(
    posterior: Posterior, errors: Errors, level: float, order: Ints, n_draws: int = 4_000
) -> tuple[Ints, Ints]:
    """Return the best rank and the worst. Nothing is sure of two items that no answers connect.

    The draws go to the items in this `order`, so that the order of the answers changes nothing.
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
    best, worst, component = (
        np.empty(n, np.int64),
        np.empty(n, np.int64),
        posterior.component[order],
    )
    tail = int(n_draws * (1 - level) / 2)
    for k in range(component.max() + 1):
        own = np.flatnonzero(component == k)
        ranks = np.sort(1 + (-draws[:, own]).argsort(axis=1).argsort(axis=1), axis=0)
        best[order[own]], worst[order[own]] = ranks[tail], ranks[-1 - tail] + n - len(own)
    return best, worst


def _real_share(posterior: Posterior, errors: Errors) -> float:
    """Return the share of the scores' variance that is no noise, after James and Stein.

    The prior has taken out the noise of independent answers, but not that of clusters.
    """
    scores, n = posterior.scores, len(posterior.scores)
    noise: Floats = np.diag(errors.covariance) - posterior.has_prior * np.diag(posterior.covariance)
    share = 1 - max(n - 3, 0) / (n - 1) * noise[:n].sum() / (scores @ scores + 1e-12)
    return float(np.clip(share, 0.05, 1))


_SIDE_LEVEL, _FEW_CLUSTERS = 0.99, 5
_CONFOUNDED = 1.2
"""If the side widens some item's error by this factor, that item has mostly had one side."""
MOST_WEIGHED = 5_000
"""Judges past the busiest so many are weighed as one, which bounds the time and the memory."""
_ONE_SIDE = (
    "Some items were mostly shown on one side, so a lean to that side could pass for quality. Ask "
    "with the sides shuffled."
)


@dataclass(frozen=True)
class Settings:
    level: float
    with_prior: bool
    weigh_judges: bool
    offers_side: bool
    """Whether the last term is the side, which then stays only if the answers show a lean."""


@dataclass
class Remarks:
    """Each by its kind."""

    warnings: dict[str, str] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of_all(cls, tables: dict[str, "Remarks"]) -> "Remarks":
        """Say each kind of thing once, with the titles of the first few tables that it is about."""
        return cls(
            _once({title: each.warnings for title, each in tables.items()}),
            _once({title: each.notes for title, each in tables.items()}),
        )


def _once(by_title: dict[str, dict[str, str]], most: int = 3) -> dict[str, str]:
    told = {}
    for kind in dict.fromkeys(kind for each in by_title.values() for kind in each):
        texts = {title: each[kind] for title, each in by_title.items() if kind in each}
        if len(texts) == len(by_title) and len(set(texts.values())) == 1:
            told[kind] = next(iter(texts.values()))
            continue
        shown = [f"In {title}: {text}" for title, text in texts.items()][:most]
        rest = len(texts) - len(shown)
        told[kind] = " ".join(shown) + f" Likewise in {rest:,} more." * bool(rest)
    return told


@dataclass(frozen=True)
class Standings:
    rows: Table
    effects: Table
    remarks: Remarks
    names: list[str]
    """In the order of the posterior."""
    posterior: Posterior
    errors: Errors
    shows_sides: bool
    """Whether a lean to one side could be told from the items' scores."""

    def leads(self, items: Ints) -> Floats:
        """Return how far each of these items leads each other, in standard errors."""
        scores, component = self.posterior.scores[items], self.posterior.component[items]
        covariance = self.errors.covariance[np.ix_(items, items)]
        variances = np.diag(covariance)[:, None] + np.diag(covariance) - 2 * covariance
        gaps = (scores[:, None] - scores) * (component[:, None] == component)
        return gaps / np.sqrt(np.maximum(variances, 1e-18))


def standings(battles: Battles, settings: Settings) -> Standings:
    remarks, level = Remarks(), settings.level
    battles, shows_sides, may_drop_side = _identified(battles, settings, remarks)
    posterior = fit_bradley_terry(battles.regression, battles.votes, settings.with_prior)
    if settings.weigh_judges:
        posterior = _weighed(battles, posterior, remarks)
    side = None
    if may_drop_side:
        battles, posterior, side = _with_side_if_clear(battles, posterior, settings, remarks)
    errors = _error_model(battles, posterior).errors(battles.groupings)
    effects = _effects(battles, posterior, errors, level)
    if side:
        effects = Table({k: np.append(column, side[k]) for k, column in effects.items()})
    _on_clusters(battles, errors, remarks)
    _on_gaps(battles, posterior, remarks)
    rows = _rows(battles, posterior, errors, level)
    return Standings(rows, effects, remarks, battles.names, posterior, errors, shows_sides)


def _identified(
    battles: Battles, settings: Settings, remarks: Remarks
) -> tuple[Battles, bool, bool]:
    """Keep the terms that can be told from the scores.

    Also return whether the side can be, and whether it is the last term and was not asked for.
    """
    n_asked = len(battles.terms) - settings.offers_side
    kept = identified(battles.regression, battles.weight)
    if lost := [term for k, term in enumerate(battles.terms[:n_asked]) if k not in kept]:
        remarks.warnings["unidentified_control"] = (
            f"The scores are not controlled for {listing(lost)}: it is fixed for each item, or "
            "repeats another control, so the answers can't tell its effect apart."
        )
    shows_sides = has_side = n_asked in kept
    if not has_side and battles.side.any():
        alone = replace(battles.regression, covariates=battles.side[:, None])
        if not (shows_sides := bool(identified(alone, battles.weight))):
            remarks.notes["side"] = _ONE_SIDE
    return battles.with_terms(kept), shows_sides, has_side


def _with_side_if_clear(
    battles: Battles, posterior: Posterior, settings: Settings, remarks: Remarks
) -> tuple[Battles, Posterior, Table | None]:
    """Fit again without the side, unless a lean to it is clear. Then also return its effect.

    The test takes the answers as independent, so that no score depends on who gave them.
    """
    errors = _error_model(battles, posterior).errors()
    if abs(posterior.mean[-1]) >= errors.margins(_SIDE_LEVEL)[-1]:
        return battles, posterior, None
    side = Table(
        {k: v[-1:] for k, v in _effects(battles, posterior, errors, settings.level).items()}
    )
    battles, n = battles.with_terms(range(len(battles.terms) - 1)), len(battles.names)
    without = fit_bradley_terry(
        battles.regression, posterior.votes, settings.with_prior, posterior.mean[:-1]
    )
    ratios = np.diag(posterior.covariance)[:n] / np.diag(without.covariance)[:n]
    remarks.notes["side"] = "No lean to one side is clear, so the scores leave the side out."
    if ratios.max() > _CONFOUNDED**2:
        remarks.notes["side"] = _ONE_SIDE
    return battles, without, side


def _weighed(battles: Battles, posterior: Posterior, remarks: Remarks) -> Posterior:
    """Weigh the judges against each answer's chance by all the others, until that settles."""
    if len(battles.judges) == 1:
        return posterior
    busiest = np.argsort(-np.bincount(battles.judge), kind="stable")
    names = [battles.judges[k] for k in busiest[:MOST_WEIGHED]]
    names += ["the least busy judges"] * (len(busiest) > MOST_WEIGHED)
    judge = np.minimum(busiest.argsort(), MOST_WEIGHED)[battles.judge]
    replies, used = replace(battles, judge=judge, judges=names).replies, None
    for _ in range(MOST_REWEIGHTINGS):
        leads = posterior.scores[battles.first] - posterior.scores[battles.second]
        if not (
            latest := weigh(replies, posterior.left_out(battles.copies), replies.sideless(leads))
        ):
            break
        before = used.votes if used else battles.votes
        if np.abs(latest.votes / latest.votes.sum() - before / before.sum()).sum() < SETTLED:
            break
        used = latest
        posterior = fit_bradley_terry(
            battles.regression, used.votes, posterior.has_prior, posterior.mean
        )
    if used:
        remarks.notes["weighed"] = (
            f"The answers of {count(len(battles.judges), 'judge')} count by their reliability."
        )
        if used.turned.any():
            remarks.warnings["turned_round"] = (
                f"{turned_round(replies.names[used.turned].tolist())} To count every answer as it "
                "was given, leave out weigh_judges (--weigh-judges)."
            )
    return posterior


def _error_model(battles: Battles, posterior: Posterior) -> ErrorModel:
    # A share stands for votes each way, where the copies of a tie are all alike.
    split: Bools = (battles.copies > 1) & ~np.isin(battles.outcome, (0, 0.5, 1)).all()
    return ErrorModel(posterior, battles.copies, split, battles.membership)


def _rows(battles: Battles, posterior: Posterior, errors: Errors, level: float) -> Table:
    scores = posterior.scores.round(9) + 0.0  # Equal scores share a rank, and 0 has no sign.
    margins, names = errors.margins(level)[: len(scores)], np.array(battles.names, object)
    best, worst = rank_ranges(posterior, errors, level, by_name := names.argsort())
    order, component = np.lexsort((by_name.argsort(), -scores)), posterior.component
    rank = 1 + np.searchsorted(-scores[order], -scores)
    # The components are numbered as they come in the table.
    firsts = np.unique(component[order], return_index=True)[1]
    columns = Table(
        name=names,
        rank=rank,
        rank_lower=np.minimum(best, rank),
        rank_upper=np.maximum(worst, rank),
        score=scores,
        se=errors.se[: len(scores)],
        lower=scores - margins,
        upper=scores + margins,
        win_rate=expit(scores),
        answers=battles.regression.per_item(*[battles.membership * battles.copies] * 2),
        component=1 + firsts.argsort().argsort()[component],
    )
    return Table({name: column[order] for name, column in columns.items()})


def _effects(battles: Battles, posterior: Posterior, errors: Errors, level: float) -> Table:
    n = len(battles.names)
    values, margins = posterior.mean[n:], errors.margins(level)[n:]
    return Table(
        term=np.array(battles.terms, object),
        estimate=values,
        se=errors.se[n:],
        lower=values - margins,
        upper=values + margins,
    )


def _on_clusters(battles: Battles, errors: Errors, remarks: Remarks) -> None:
    if not np.ptp(battles.clusters, axis=0).all():
        remarks.warnings["one_cluster"] = (
            "All answers are in one cluster, so the bounds hold only for it."
        )
    if errors.judges_differ is not None:
        remarks.notes["tastes"] = "The bounds allow for judges who differ."
    effective = errors.effective[: len(battles.names)]
    if n_few := np.count_nonzero(effective < _FEW_CLUSTERS):
        names = [battles.names[k] for k in np.argsort(effective)[:n_few]]
        remarks.notes["few_clusters"] = (
            f"The answers about {listing(names, 3)} come mostly from fewer than {_FEW_CLUSTERS} "
            "clusters, so their bounds rest on how much the other items differ by cluster."
        )


def _on_gaps(battles: Battles, posterior: Posterior, remarks: Remarks) -> None:
    """Say which scores the answers do not fix."""
    names, component = np.array(battles.names, object), posterior.component
    if len(sizes := np.bincount(component)) > 1:
        remarks.warnings["unconnected_groups"] = (
            f"The items fall into {len(sizes):,} groups that no answer connects, such as "
            f"{listing(names[component == sizes.argmin()], 3)}. Items of different groups can't be "
            "ranked against each other: each group's scores have a mean of 0, and the column "
            "'component' numbers the groups. Add answers across them."
        )
    if not posterior.added_ties.any():
        return
    regression, (yes, no) = battles.regression, posterior.votes
    leads = np.where(posterior.added_ties > 0, np.sign(yes - no), 0.0)
    balance = regression.per_item(leads, -leads) / regression.per_item(*np.ones((2, len(leads))))
    parts = [
        f"{listing(names[balance == end], 3)} never {verb}"
        for end, verb in ((1, "lost"), (-1, "won"))
        if (balance == end).any()
    ]
    text = (
        f"{'; '.join(parts) or 'Some items never lost to the others'}. The answers can't say how "
        "large such a gap is, so "
    )
    if posterior.has_prior:
        remarks.notes["unbeaten_items"] = text + "it rests on the spread of all the scores."
    else:
        remarks.warnings["unbeaten_items"] = text + "one tie is added to keep it finite."
