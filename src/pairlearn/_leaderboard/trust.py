"""The table for the trusted judges, and what their answers show of each cheap judge."""

from dataclasses import replace

import numpy as np

from pairlearn._data.answers.pair_counts import find_components
from pairlearn._data.tables.table import Table
from pairlearn._judges.answer_model import LOGISTIC
from pairlearn._judges.bradley_terry import fit_bradley_terry, identified
from pairlearn._leaderboard.battles import Battles
from pairlearn._leaderboard.prediction_powered import CheapJudge, PredictionPowered, Sharpened
from pairlearn._leaderboard.random_sample import why_not_random
from pairlearn._leaderboard.standings import (
    Method,
    Remarks,
    Standings,
    concatenated,
    effects_of,
    errors_of,
    on_components,
    rows_of,
    standings,
)
from pairlearn._utils.arrays import Floats, Ints, distinct
from pairlearn._utils.errors import count, listing, quote
from pairlearn._utils.significance import LIKELY, Level

_OTHERS = "the other judges"


def for_the_trusted(battles: Battles, method: Method) -> Standings:
    """Fit the trusted answers, which alone settle the terms and how far the judges differ."""
    assert battles.trusted is not None
    at = np.flatnonzero(battles.trusted)
    alone = standings(battles.take(at).by_battle(), method)
    remarks, trusted = alone.remarks, battles.rows(at).by_battle()
    trusted = trusted.with_terms([battles.terms.index(term) for term in alone.battles.terms])
    cheap = [CheapJudge.of(name, battles, own, trusted) for name, own in _panels(battles).items()]
    component = find_components(battles.first, battles.second, len(battles.names))
    fit = PredictionPowered(trusted, cheap, component).fit(method.level)

    for kind in ("unconnected_groups", "unbeaten_items"):  # The cheap answers may settle these.
        remarks.warnings.pop(kind, None)
        remarks.notes.pop(kind, None)
    on_components(battles, fit.posterior, remarks)
    _on_trusted(battles, trusted, cheap, remarks)
    scores = fit.scores if method.with_prior else fit.posterior.scores
    rows = rows_of(battles, scores, fit.posterior, fit.errors, method.level)
    side = alone.effects._where(slice(len(trusted.terms), None))
    effects = concatenated([effects_of(trusted, fit.posterior, fit.errors, method.level), side])
    judges = _cheap_judges(cheap, fit, remarks)
    return replace(
        alone,
        rows=rows,
        effects=effects,
        battles=trusted,
        posterior=fit.posterior,
        errors=fit.errors,
        scores=scores,
        cheap_judges=judges,
    )


def _panels(battles: Battles, most: int = 8) -> dict[str, Ints]:
    """Return each cheap judge's answers. Of a crowd, all but a few busy ones count as one judge."""
    assert battles.trusted is not None
    judge = np.where(battles.trusted, -1, battles.judge)
    judges, sizes = np.unique(judge[judge >= 0], return_counts=True)
    if len(judges) > most:
        judges = judges[sizes * most > sizes.sum()]
    panels = {battles.judges[k]: np.flatnonzero(judge == k) for k in judges}
    if len(rest := np.flatnonzero((judge >= 0) & ~np.isin(judge, judges))):
        panels[_OTHERS] = rest
    return panels


def _on_trusted(
    battles: Battles, trusted: Battles, cheap: list[CheapJudge], remarks: Remarks
) -> None:
    remarks.notes["trust"] = (
        f"Scores and bounds are for the {count(round(trusted.copies.sum()), 'answer')} of the "
        "trusted judges, whose battles must be a random sample of all."
    )
    if reasons := list(filter(None, map(why_not_random, cheap))):
        remarks.warnings["no_random_sample"] = (
            f"The trusted battles are plainly no random sample: {reasons[0]}. The scores and the "
            "bounds may then be wrong. Have people judge a sample from pairlearn suggest."
        )
    if len(unseen := np.setdiff1d(range(len(battles.names)), [trusted.first, trusted.second])):
        remarks.notes["no_trusted_answer"] = (
            f"No trusted answer is about {listing((battles.names[k] for k in unseen), 3)}. Such a "
            "score rests on the cheap judges alone, and its bounds are very wide."
        )


def _cheap_judges(cheap: list[CheapJudge], fit: Sharpened, remarks: Remarks) -> Table:
    rows = []
    for judge, worth in zip(cheap, fit.worths, strict=True):
        overrated = _overrated(judge, fit)
        if overrated:
            remarks.notes[f"overrates {judge.name}"] = (
                f"Against the trusted, {quote(judge.name)} overrates {listing(overrated, 10)}."
            )
        if judge.trusted.is_matched and not judge.saw.any():
            remarks.warnings[f"unmatched {judge.name}"] = (
                f"No trusted answer is about a battle that {quote(judge.name)} judged. If they did "
                "judge the same ones, give a column that is equal in both as match (--match)."
            )
        shared, agreement = _agreement(judge)
        side, length = _leans(judge.battles)
        rows.append(
            {
                "judge": judge.name,
                "answers": judge.battles.copies.sum(),
                "shared": shared,
                "agreement": agreement,
                "picks_first": side,
                "picks_longer": length,
                "worth": worth,
                "overrates": ", ".join(overrated),
            }
        )
    trusted = cheap[0].trusted.take(np.arange(len(cheap[0].trusted.first)))
    remarks.notes["cheap_judges"] = (
        "A cheap judge's agreement is with the trusted answers about the battles that both saw, "
        "where neither is a tie. It narrows the bounds as much as 'worth' more trusted answers "
        "would. Its leans are between equal items, and the longer is twice as long."
    )
    if trusted.lengths is not None and not np.isnan(lean := _leans(trusted)[1]):
        remarks.notes["trusted_lean"] = (
            f"The trusted judges pick the longer {lean:.0%} of the time."
        )
    kinds = {"judge": object, "overrates": object}
    return Table({k: np.array([row[k] for row in rows], kinds.get(k)) for k in rows[0]})


def _agreement(judge: CheapJudge) -> tuple[float, float]:
    """Return the trusted answers about battles that it saw, and the share on which they agree."""
    trusted = judge.trusted
    if not trusted.is_matched and len(distinct(judge.keys)[0]) < len(judge.keys):
        return 0.0, np.nan  # The same two items meet in many battles, which nothing tells apart.
    both = np.sign(judge.on_trusted(judge.battles.outcome - 0.5)) * np.sign(trusted.outcome - 0.5)
    untied = trusted.weight @ np.abs(both)
    agreement = trusted.weight @ (both > 0) / untied if untied else np.nan
    return float(trusted.copies @ judge.saw), float(agreement)


def _leans(battles: Battles) -> tuple[float, float]:
    """Return how often the first of two equal items is picked, and one of twice the length."""
    lengths = np.zeros(len(battles.side)) if battles.lengths is None else battles.lengths
    regression = replace(battles.regression, covariates=np.column_stack([battles.side, lengths]))
    if not (kept := identified(regression, battles.weight)) and not battles.side_biases:
        return np.nan, np.nan
    regression, effects = replace(regression, covariates=regression.covariates[:, kept]), {}
    if kept:
        fitted = regression.effects(fit_bradley_terry(regression, battles.votes).mean)
        effects = dict(zip(kept, fitted, strict=True))
    leads = np.array([effects.get(0, np.nan), np.log(2) * effects.get(1, np.nan)])
    side, length = LOGISTIC.win_chance(leads)
    if len(battles.judges) == 1 and battles.judges[0] in battles.side_biases:
        side = 0.5 + battles.side_biases[battles.judges[0]]
    return float(side), float(length)


def _overrated(judge: CheapJudge, fit: Sharpened, fewest_for_line: int = 5) -> list[str]:
    """Return the items that it puts too high, at a level that holds for all of them at once.

    A judge may just be sharper than the trusted, so its scores are first put on their scale, by a
    line. The items that stand off it are left out in turn. A few items can't show such a line.
    """
    n, items = len(judge.items), judge.items
    errors = errors_of(judge.battles, judge.posterior, judge.battles.clusterings)
    cheap, theirs = judge.posterior.scores, fit.posterior.scores[items]
    variances: Floats = fit.errors.se[items] ** 2 + errors.se[:n] ** 2
    bar, kept, overrated = Level(LIKELY.chance / n).z, np.ones(n, bool), []
    if n < fewest_for_line:
        overrated = np.flatnonzero(cheap - theirs + theirs.mean() > bar * variances**0.5).tolist()
    line = np.column_stack([np.ones(n), cheap]) / np.sqrt(variances)[:, None]
    standard = theirs / np.sqrt(variances)
    while kept.sum() >= fewest_for_line:
        axes = np.linalg.qr(line[kept])[0]
        gaps = axes @ (axes.T @ standard[kept]) - standard[kept]
        gaps /= np.sqrt(np.maximum(1 - np.sum(axes**2, axis=1), 1e-9))
        if np.abs(gaps[worst := np.abs(gaps).argmax()]) < bar:
            break
        kept[item := np.flatnonzero(kept)[worst]] = False
        overrated += [item] * bool(gaps[worst] > 0)
    return [judge.battles.names[k] for k in overrated]
