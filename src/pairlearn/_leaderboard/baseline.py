"""A table against one baseline: each item's lead over it, and how often the item beats it.

The bounds take no learned prior. One that draws a poor item towards the others would let it through
a gate too often.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from pairlearn._data.tables.table import Table
from pairlearn._judges.answer_model import LOGISTIC
from pairlearn._leaderboard.battles import Battles
from pairlearn._leaderboard.standings import Method, Standings
from pairlearn._utils.arrays import Floats
from pairlearn._utils.errors import listing, quote

Fit = Callable[[Battles, Method], Standings]


def against_baseline(fit: Fit, battles: Battles, method: Method) -> Standings:
    """Make the table by `fit`, and restate it against the method's baseline, if there is one."""
    shown = fit(battles, method)
    if method.baseline is None:
        return shown
    order = shown.order
    score, se, lower, upper = _leads(fit, battles, method, shown)[:, order]
    rows = Table(shown.rows | {"score": score, "se": se, "lower": lower, "upper": upper})
    rest = {name: rows.pop(name) for name in ("answers", "component")}
    rows |= _rates("win_rate", score, lower, upper)
    if len(battles.terms) > battles.offers_side:
        raw = battles.without_controls()
        score, _, lower, upper = _leads(fit, raw, method, fit(raw, method))[:, order]
        rows |= _rates("raw_win_rate", score, lower, upper)
    rows |= {name: column[order] for name, column in _results(shown.battles, method).items()}
    rows |= rest
    if (apart := np.isnan(rows["score"])).any():
        shown.remarks.warnings["no_baseline"] = (
            f"No answer connects {listing(rows['name'][apart], 3)} to the baseline "
            f"{quote(method.baseline)}, so the cells for its score and its rate are empty."
        )
    return replace(shown, rows=rows)


def _leads(fit: Fit, battles: Battles, method: Method, shown: Standings) -> Floats:
    """Return each item's lead, its error and its bounds, or NaN where nothing connects the two."""
    n = len(battles.names)
    if method.baseline not in battles.names:
        return np.full((4, n), np.nan)
    base, scores = battles.names.index(method.baseline), shown.scores.round(9)
    unshrunk = shown
    if shown.posterior.has_prior:
        unshrunk = fit(battles, method._replace(with_prior=False))
    posterior, (covariance, degrees, *_) = unshrunk.posterior, unshrunk.errors
    variances = np.diag(covariance)[:n] + covariance[base, base] - 2 * covariance[base, :n]
    se, centres = np.sqrt(np.maximum(variances, 0)), posterior.scores - posterior.scores[base]
    margins = se * stdtrit(np.minimum(degrees[:n], degrees[base]), (1 + method.level) / 2)
    lower, upper = centres - margins, centres + margins
    if unshrunk.cheap_judges:
        # Log-odds suit wins and losses, whose noise falls towards a rate of 0 or 1. That of a cheap
        # judge's mistakes does not, so on that side the margin is the rate's own, to second order.
        bend = np.tanh(centres / 2) * margins**2 / 2
        lower, upper = lower + np.minimum(bend, 0), upper + np.maximum(bend, 0)
    leads = np.array([np.clip(scores - scores[base], lower, upper), se, lower, upper])
    return np.where(posterior.component == posterior.component[base], leads, np.nan)


def _rates(name: str, score: Floats, lower: Floats, upper: Floats) -> dict[str, Floats]:
    leads = {name: score, f"{name}_lower": lower, f"{name}_upper": upper}
    return {column: LOGISTIC.win_chance(lead) for column, lead in leads.items()}


def _results(battles: Battles, method: Method) -> dict[str, Floats]:
    """Count each item's own answers against the baseline, and the baseline's against all."""
    is_base = np.array(battles.names, object) == method.baseline
    copies = (
        battles.membership * battles.copies * (is_base[battles.first] | is_base[battles.second])
    )
    signs = np.sign(battles.outcome - 0.5)
    return {
        name: battles.regression.per_item(copies * (signs == sign), copies * (signs == -sign))
        for name, sign in (("wins", 1), ("ties", 0), ("losses", -1))
    }
