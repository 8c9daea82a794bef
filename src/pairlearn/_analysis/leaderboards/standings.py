"""One leaderboard: its rows, its effects, and what a reader should know of them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit
from scipy.stats import rankdata

from pairlearn._analysis.leaderboards.battles import Battles
from pairlearn._analysis.leaderboards.bradley_terry import Estimate, Model, fit
from pairlearn._analysis.leaderboards.rank_ranges import rank_ranges
from pairlearn._analysis.leaderboards.sandwich import Errors, sandwich
from pairlearn._analysis.leaderboards.weighing import fit_with_judges
from pairlearn._data.tables.table import Table
from pairlearn._inference.judges.dawid_skene import WeightedAnswers, standing_out
from pairlearn._utils.errors import count, listing

_SIDE_LEVEL, _FEW_CLUSTERS = 0.99, 5
_CONFOUNDED = 1.2
"""If the side widens some item's error by this factor, that item has mostly had one side."""


@dataclass(frozen=True)
class Standings:
    rows: Table
    effects: Table
    warnings: dict[str, str]
    notes: dict[str, str]
    """Each by its kind."""


def standings(battles: Battles, level: float, offers_side: bool) -> Standings:
    """With `offers_side` the last term is the side, which stays only if the answers show a lean."""
    warnings, notes, asked = {}, {}, battles.terms[: len(battles.terms) - offers_side]
    if battles.clustered and not np.ptp(battles.unit):
        warnings["one_cluster"] = "All answers are in one cluster, so the bounds hold only for it."
        battles = replace(battles, unit=np.arange(len(battles.unit)), clustered=False)
    kept, side = Model(battles).identified(), len(asked)
    confounded = False
    if offers_side and side not in kept and battles.covariates[:, side].any():
        confounded = not Model(battles.with_terms([side])).identified()
    battles = battles.with_terms(kept)
    if lost := [term for term in asked if term not in battles.terms]:
        warnings["unidentified_control"] = (
            f"The scores are not controlled for {listing(lost)}: it is fixed for each item, or "
            "repeats another control, so the answers can't tell its effect apart."
        )
    estimate, votes, judges = fit_with_judges(Model(battles))
    errors = sandwich(estimate)
    effects = _effects(estimate, errors, level)
    if (
        offers_side
        and side in kept
        and abs(estimate.parameters[-1]) < errors.margins(_SIDE_LEVEL)[-1]
    ):
        model, wider = Model(battles.with_terms(range(len(kept) - 1))), estimate
        estimate = fit(model, votes[0], votes[1], wider.parameters[:-1])
        errors, n = sandwich(estimate), model.n_items
        own = _effects(estimate, errors, level)
        effects = Table({k: np.append(own[k], effects[k][-1:]) for k in effects})
        ratios = np.diag(wider.inverse)[:n] / np.diag(estimate.inverse)[:n]
        confounded = ratios.max() > _CONFOUNDED**2
        notes["side"] = "No lean to one side is clear, so the scores leave the side out."
    if confounded:
        notes["side"] = (
            "Some items were mostly shown on one side, so a lean to that side could pass for "
            "quality. Ask with the sides shuffled."
        )
    rows = _rows(estimate, errors, level)
    if battles.clustered and (few := errors.effective < _FEW_CLUSTERS).any():
        names = [battles.names[k] for k in np.argsort(errors.effective)[: few.sum()]]
        notes["few_clusters"] = (
            f"The answers about {listing(names, 3)} come mostly from fewer than {_FEW_CLUSTERS} "
            "clusters, so their bounds may be too narrow."
        )
    return Standings(rows, effects, warnings | _unranked(estimate), notes | _about_judges(judges))


def _rows(estimate: Estimate, errors: Errors, level: float) -> Table:
    battles, component = estimate.model.battles, estimate.model.component
    scores = estimate.scores.round(9) + 0.0  # Equal scores share a rank, and 0 has no sign.
    margins, names = errors.margins(level)[: len(scores)], np.array(battles.names, object)
    lowest, highest = rank_ranges(scores, errors, component, level)
    order = np.lexsort((names.argsort().argsort(), -scores))
    # The components are numbered as they come in the table.
    firsts = np.unique(component[order], return_index=True)[1]
    columns = Table(
        name=names,
        rank=rankdata(-scores, "min").astype(np.int64),
        rank_lower=lowest,
        rank_upper=highest,
        score=scores,
        lower=scores - margins,
        upper=scores + margins,
        win_rate=expit(scores),
        answers=battles.per_item(battles.copies, battles.copies),
        component=1 + firsts.argsort().argsort()[component],
    )
    return Table({name: column[order] for name, column in columns.items()})


def _effects(estimate: Estimate, errors: Errors, level: float) -> Table:
    n = estimate.model.n_items
    values, margins = estimate.parameters[n:], errors.margins(level)[n:]
    return Table(
        term=np.array(estimate.model.battles.terms, object),
        estimate=values,
        se=errors.se[n:],
        lower=values - margins,
        upper=values + margins,
    )


def _unranked(estimate: Estimate) -> dict[str, str]:
    """Say which scores the answers do not fix."""
    battles, component, found = estimate.model.battles, estimate.model.component, {}
    names = np.array(battles.names, object)
    if len(sizes := np.bincount(component)) > 1:
        found["unconnected_groups"] = (
            f"The items fall into {len(sizes):,} groups that no answer connects, such as "
            f"{listing(names[component == sizes.argmin()], 3)}. Items of different groups can't be "
            "ranked against each other: each group's scores have a mean of 0, and the column "
            "'component' numbers the groups. Add answers across them."
        )
    if (separated := estimate.separated).any():
        leads = np.where(separated, np.sign(estimate.model.leads(estimate.parameters)), 0.0)
        balance = battles.per_item(leads, -leads) / battles.per_item(*np.ones((2, len(leads))))
        parts = [
            f"{listing(names[balance == end], 3)} never {verb}"
            for end, verb in ((1, "lost"), (-1, "won"))
            if (balance == end).any()
        ]
        found["unbeaten_items"] = (
            f"{'; '.join(parts) or 'Some items never lost to the others'}. The answers can't say "
            "how large such a gap is, so one tie is added to keep it finite."
        )
    return found


def _about_judges(judges: WeightedAnswers | None) -> dict[str, str]:
    if judges is None or not judges.weighed:
        return {}
    weighed = (
        f"The answers of {count(len(judges.table['judge']), 'judge')} count by their reliability."
    )
    return {"judges": " ".join([weighed, *standing_out(judges.table)])}
