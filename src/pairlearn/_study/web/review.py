"""What quick fits make of a study so far: the next pairs, and what the organiser is shown."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pairlearn._data.tables.source_table import SourceTable
from pairlearn._diagnostics.advice import advice
from pairlearn._io.formats.study import Study, StudyPairs
from pairlearn._study import scheduler
from pairlearn._study.rounds import Design, as_plan, rows_by_number
from pairlearn._study.scheduler import RoundRequest, beats_chance, has_features
from pairlearn._utils.forks import fork_safe
from pairlearn._utils.types import Ints
from pairlearn._utils.warnings import collecting


@dataclass(frozen=True)
class Findings:
    n_answers: int
    estimates: dict[str, Any]
    """The columns of `item_estimates_`, and `row`, for the items that have an answer, in order."""
    judges: dict[int, tuple[str, float]]
    """The verdict and the reliability, by each judge's number in the study."""
    summary: dict[str, Any]
    with_features: bool
    advice: str | None
    advice_for_new: str | None
    """That for a model of new items, if it is not the one that the estimates come from."""


@fork_safe
def review(
    path: Path,
    features: SourceTable,
    groups: Ints | None,
    numbers: Ints,
    design: Design,
) -> tuple[Findings | None, Ints | None]:
    """Return the findings, and a plan of `design.n_pairs` if a model beats chance."""
    with Study.snapshot(path) as study:
        pairs, kind = StudyPairs.of(study), study.heading().kind
    known = as_plan(pairs, rows_by_number(numbers))
    ours, n_pairs = known[:2].min(axis=0) >= 0, design.n_pairs or 0
    about = known[:, ours], ours[ours], pairs.judge[ours], pairs.answer[ours]
    request = RoundRequest(n_pairs, kind, features, groups, design.cap, design.seed, None, *about)
    with collecting():  # The warnings are for the fit that the user makes.
        models = list(scheduler.quick_models(request)) if request.needs_fit else []
        plan = scheduler.suggested(request, n_pairs, _guides(models, request)) if n_pairs else None
    return _findings(models, request) if models else None, plan


def _guides(models: list[Any], request: RoundRequest) -> list[Any]:
    """Pairs that teach a model of the columns leave some items out, which harms their ranking.

    So once there are answers enough to connect all items, the model without columns goes first.
    """
    ranks_all = request.kind == "larger" and request.usable.sum() >= request.features.n_rows
    return models[::-1] if ranks_all else models


def _findings(models: list[Any], request: RoundRequest) -> Findings:
    """A ranking rests on the answers alone, so that no essay is placed by its length."""
    best = next(filter(beats_chance, models), models[-1])
    shown = best if request.kind == "same" else models[-1]
    found, judges = shown.item_estimates_, shown.judges_
    if request.kind == "same":
        order = np.lexsort((-found["probability"], found["estimate"]))
    else:
        order = np.argsort(-found["estimate"], kind="stable")
    rows = order[found["answers"][order] > 0]
    verdicts = zip(judges["verdict"].tolist(), judges["reliability"].tolist(), strict=True)
    return Findings(
        int(request.usable.sum()),
        {"row": rows} | {name: column[rows] for name, column in found.items()},
        dict(zip(map(int, judges["judge"]), verdicts, strict=True)),
        shown.summary_,
        has_features(shown),
        advice(shown._result),
        None if best is shown else advice(best._result),
    )
