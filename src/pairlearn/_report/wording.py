"""The words and the traits that the report lists for each text."""

from typing import Any, NamedTuple

import numpy as np

from pairlearn._diagnosis.record import Wording
from pairlearn._fit.result import FitResult
from pairlearn._utils.figures import label

_MOST_TERMS, _MOST_CLASSES, _SLIGHT = {"words": 10, "style": 4}, 12, 0.05


class Listed(NamedTuple):
    title: str
    terms: dict[str, list[tuple[str, float]]]
    """For the words and for the style: each term and its change, the largest first."""


def lists(result: FitResult[Any]) -> dict[str, list[Listed]]:
    """For each text, what raises and what lowers a value, or what speaks for each class."""
    if result.has_classes:
        largest = np.sort(np.argsort(-result.output.shares, kind="stable")[:_MOST_CLASSES])
        sides = [(f"Class {label(result.output.names[k], 40)}", k, 1) for k in largest]
    else:
        sides = [("Raise the prediction", 0, 1), ("Lower the prediction", 0, -1)]
    found: dict[str, list[Listed]] = {}
    for each in (every := result.diagnostics.wordings if result.diagnostics else ()):
        least = _SLIGHT * max(np.abs(one.changes).max() for one in every if one.name == each.name)
        own = found.setdefault(each.name, [Listed(title, {}) for title, *_ in sides])
        for listed, (_, output, sign) in zip(own, sides, strict=True):
            listed.terms[each.kind] = _largest(each, output, sign, least)
    return found


def _largest(wording: Wording, output: int, sign: int, least: float) -> list[tuple[str, float]]:
    changes = wording.changes[:, output]
    order = np.argsort(-sign * changes, kind="stable")[: _MOST_TERMS[wording.kind]]
    return [(wording.terms[k], float(changes[k])) for k in order if sign * changes[k] > least]
