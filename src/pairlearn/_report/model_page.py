"""What the report on a model shows, from the summaries that it keeps. See `model.html`."""

from typing import Any, NamedTuple

import numpy as np

from pairlearn._data.tables.contacts import aliased
from pairlearn._diagnostics.chance import shown_interval
from pairlearn._diagnostics.record import Wording
from pairlearn._estimators.result import FitResult
from pairlearn._report.advice import sound_curve
from pairlearn._report.grades import blind_error, is_checked
from pairlearn._report.verdict import unit, verdict
from pairlearn._utils.figures import label

MOST_JUDGES, _MOST_CLASSES = 15, 12
_MOST_TERMS = {"words": 10, "style": 4}
_SLIGHT = 0.05
"""A term is not listed if it changes less than this share of what a text's strongest does."""
_TRIED_UP_TO_FORMAT_6 = 30


def model_facts(result: FitResult[Any]) -> dict[str, Any]:
    """Return the template's variables."""
    encoder, has_classes = result.encoder, result.has_classes
    facts = {
        "estimator": result.estimator,
        "summary": result.summary,
        "verdict": verdict(result),
        "diagnostics": result.diagnostics,
        "checked": is_checked(result),
        "n_classes": len(result.output.names) if has_classes else 0,
        "named": has_classes and result.output.named,
        "groups": result.groups,
        "n_features": len(encoder.spans),
        "all_tried": result.importances is not None,
        "many": encoder.is_sparse or len(encoder.spans) > _TRIED_UP_TO_FORMAT_6,
        "has_folds": result.has_folds,
        "controls": result.effects._rows() if result.effects else None,
        "embedded": any(pretrained.holds == "text" for pretrained in encoder.pretrained),
        "texts": _term_lists(result),
        "judges": _judges(result.judges) if result.judges else None,
    }
    if not result.is_default:
        return facts
    return facts | {
        "interval": shown_interval(result.summary, result.diagnostics),
        "curve": sound_curve(result),
        "blind_error": blind_error(result),
        "unit": unit(result),
        "percentiles": not has_classes and result.output.in_percentiles,
    }


class _TermList(NamedTuple):
    title: str
    terms: dict[str, list[tuple[str, float]]]
    """For the words and for the style: each term and its change, the largest first."""


def _term_lists(result: FitResult[Any]) -> dict[str, list[_TermList]]:
    """For each text, list what raises and what lowers a value, or what speaks for each class."""
    if result.has_classes:
        largest = np.sort(np.argsort(-result.output.shares, kind="stable")[:_MOST_CLASSES])
        sides = [(f"Class {label(result.output.names[k], 40)}", k, 1) for k in largest]
    else:
        sides = [("Raise the prediction", 0, 1), ("Lower the prediction", 0, -1)]
    by_text: dict[str, list[Wording]] = {}
    for wording in result.diagnostics.wordings if result.diagnostics else ():
        by_text.setdefault(wording.name, []).append(wording)
    return {
        name: [_term_list(wordings, *side) for side in sides] for name, wordings in by_text.items()
    }


def _term_list(wordings: list[Wording], title: str, output: int, sign: int) -> _TermList:
    """List the terms of one text that move one output furthest in one direction."""
    least = _SLIGHT * max(np.abs(wording.changes).max() for wording in wordings)
    terms = {}
    for wording in wordings:
        changes = wording.changes[:, output]
        order = np.argsort(-sign * changes, kind="stable")[: _MOST_TERMS[wording.kind]]
        listed = order[sign * changes[order] > least]
        terms[wording.kind] = [(wording.terms[k], float(changes[k])) for k in listed]
    return _TermList(title, terms)


def _judges(judges: dict[str, Any]) -> dict[str, Any]:
    """List those who stand out first, then the least reliable, and then the unsure."""
    columns = judges | {"judge": aliased(judges["judge"].tolist())}
    unsure = judges["verdict"] == "unsure"
    usual = unsure | (judges["verdict"] == "sound")
    order = np.lexsort((judges["reliability"], usual))[:MOST_JUDGES]
    return {
        "n": len(usual),
        "n_unusual": int((~usual).sum()),
        "n_unsure": int(unsure.sum()),
        "rows": [{name: column[k] for name, column in columns.items()} for k in order],
    }
