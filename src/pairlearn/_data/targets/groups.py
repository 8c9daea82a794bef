"""A target for each value of one column, such as each region."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pairlearn._data.tables.cells import level_positions, spell
from pairlearn._data.tables.rows import Rows
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._data.targets.target import Atoms, Target, as_target, of_sample
from pairlearn._utils.arrays import Floats, Ints
from pairlearn._utils.errors import InputError, listing, quote
from pairlearn._utils.warnings import Private, warn


@dataclass(frozen=True)
class Groups:
    """The groups that have rows, and their targets."""

    column: str
    names: tuple[str, ...]
    targets: tuple[Target, ...]
    of_rows: Ints
    """The group of each row of the table."""

    @classmethod
    def of(cls, rows: Rows, by: Any, targets: Mapping[str, Target], weights: Any) -> "Groups":
        """Find each row's group in the column `by`, and warn of targets that have no row."""
        names = list(targets)
        column, *_ = rows.total(lambda block, _: [block.column(by, "Correct target_by.")])
        places = np.concatenate(rows.total(partial(_places, column, names)))
        used, of_rows = np.unique(places, return_inverse=True)
        if unused := [name for k, name in enumerate(names) if k not in used]:
            warn(
                "unused_targets",
                "No row is in some of the target's groups, so they are left out: {names}.",
                names=Private(listing(unused, 3)),
            )
        if not (totals := np.bincount(of_rows, weights)).all():
            raise InputError(
                f"Every row of the group {quote(names[used[totals.argmin()]])} has a weight of 0. "
                "Correct the weights, or remove those rows."
            )
        kept = tuple(names[k] for k in used)
        return cls(column, kept, tuple(targets[name] for name in kept), of_rows)

    def pooled(self, weights: Floats | None) -> Target:
        """Return the distribution over all groups together."""
        parts, sizes = list(map(Atoms.of, self.targets)), np.bincount(self.of_rows, weights)
        masses = [part.mass * share for part, share in zip(parts, sizes / sizes.sum(), strict=True)]
        return of_sample(np.hstack([part.values for part in parts]), np.hstack(masses))


def as_targets(target: Any, by: Any) -> dict[str, Target] | None:
    """Return the groups' targets, by their names as cells spell them, or None if there is one."""
    if not isinstance(target, Mapping):
        if by is not None:
            raise InputError(
                f"target_by is {by!r}, so the target must be a dict with a distribution for each "
                "value of that column."
            )
        return None
    if by is None:
        raise InputError("The target is a dict. Name the column of its groups with target_by.")
    targets = {}
    for key, distribution in target.items():
        name = unicodedata.normalize("NFC", spell(key) or "").strip()
        if not name or name in targets:
            raise InputError(f"The target's group {key!r} is empty, or is there twice.")
        try:
            targets[name] = as_target(distribution)
        except InputError as error:
            raise InputError(f"The target of the group {quote(name)}: {error}") from None
    return targets


def _places(column: str, names: list[str], block: SourceTable, _: Ints) -> list[Ints]:
    places = level_positions(block.filled_text(column), names)
    if (unknown := np.isnan(places)).any():
        remedy = f"There are targets for {listing(names, 6) or 'no group'}. Add one for it."
        block.fail(unknown, column, "the group {} has no target", remedy)
    return [places.astype(np.intp)]
