"""A table of estimates, and the notes that say what they rest on."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pairlearn._analysis.draws import Draws
from pairlearn._analysis.pooling import Pooled
from pairlearn._data.tables.table import Table
from pairlearn._data.targets.quantiles import Atoms
from pairlearn._fit.state import Fit
from pairlearn._inference.labels.validity import FEWEST_LABELS
from pairlearn._utils.errors import count, listing
from pairlearn._utils.figures import rounded
from pairlearn._utils.types import Floats


def table(terms: Sequence[str], found: Pooled, bounds: Floats, notes: Sequence[str]) -> Table:
    made = Table(
        term=np.array(terms, object),
        estimate=found.estimates,
        se=np.sqrt(found.variances),
        lower=bounds[0],
        upper=bounds[1],
        missing_information=found.missing,
    )
    made.notes = tuple(notes)
    return made


def about_judges(fit: Fit[Any]) -> str:
    summary = fit.result.summary
    validity, labels = summary["judge_validity"], count(summary["n_labels"], "label")
    if summary["judge_validity_lower"] is not None:
        found = f"{labels} correct the estimates for the judges, whose validity is {validity:.2f}."
        unfair = " They are no fair sample, so the correction rests on a model."
        return found + unfair * (not summary["checked"])
    if validity is not None:
        return (
            f"The estimates assume that what the judges agree on has a validity of {validity:g}, "
            "and that their mistakes have nothing to do with the columns."
        )
    if summary["n_labels"] >= FEWEST_LABELS:
        why = f"the {labels} could not check them"
    else:
        why = f"{FEWEST_LABELS} or more random labels would correct for mistakes that they share"
    return f"The estimates describe what the judges agree on, which may not be the truth: {why}."


def about_target(draws: Draws, given: bool, shift: float | None) -> list[str]:
    strata = draws.units.strata
    if strata[0].target is None:
        return ["There is no target, so values are percentiles from 0 to 1."]
    noun, sizes = "target is" if len(strata) == 1 else "targets are", [x.size for x in strata]
    if not given:
        notes = ["The labels stand in for the target, and the errors allow for their number."]
    elif shift is not None:
        moved = f"{'up' if shift > 0 else 'down'} by {rounded(abs(shift), 3)}"
        notes = [f"The estimates follow the labels, which move the target's mean {moved}."]
    elif draws.predictions is not None:
        notes = [
            "The labels agree with the target, so it gives the overall estimates. The bounds come "
            "from the labels, and hold even if the target is a little off."
        ]
    elif not any(sizes):
        notes = [f"The {noun} taken as exact. If it comes from a small sample, give that size."]
    else:
        size, others = sum(filter(None, sizes)), ", or as exact where no size is known"
        taken = f"a sample of {size:,.0f}{others * (not all(sizes))}"
        notes = [f"The {noun} taken as {taken}, and the errors allow for that."]
    tops = [Atoms.of(each.target) for each in strata]
    if capped := [each for each in tops if _is_top_coded(each)]:
        notes.append(
            f"The target is top-coded at {capped[0].values[-1]:.15g}, so means, coefficients and "
            "the Gini are those of values that end there."
        )
    return notes


def _is_top_coded(atoms: Atoms) -> bool:
    """The top value of a scale of ratings is common too, but so are the others."""
    return bool(atoms.mass[-1] > max(0.005, 10 * np.median(atoms.mass)))


def about_columns(draws: Draws) -> list[str]:
    """For those who analyse the draws themselves."""
    if draws.from_labels and not draws.from_labels.holds(draws.basis):
        return ["The labels are too few to correct the draws in every column. Name some as terms."]
    if shrunk := draws.basis.shrunk:
        return [
            f"The draws understate what {listing(shrunk, 3)} does, unless it is among the terms."
        ]
    return []
