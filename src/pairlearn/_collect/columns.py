"""Which columns of the items a judge is shown."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pairlearn._collect.battles import refuse_battles
from pairlearn._data.encoders.photo_paths import holds_photos, paths_in
from pairlearn._data.layouts.search import spelled
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._files.formats.study import Study
from pairlearn._utils.errors import InputError, listing

ALL = "all"
"""In place of a list of names, it stands for every column but the ids."""
_MOST_LISTED = 60


def columns_to_show(
    table: SourceTable, id_column: str, show: Sequence[str], looks: bool, study: Path | None
) -> list[str]:
    """Return the columns that were chosen. Only a judge that `looks` needs a choice.

    A study's columns are no such choice, since a function may have begun it with all of them.
    """
    named = () if show == ALL else show
    names = list(dict.fromkeys(table.column(name, "Name the columns to show.") for name in named))
    names = names or _all_but_ids(table, id_column)
    if looks:
        refuse_battles(table, names)
        if names[1:] and not show:
            raise _no_choice(table, names, study)
    return names


def _all_but_ids(table: SourceTable, id_column: str) -> list[str]:
    """The ids are shown only if there is nothing else, or if they name the only photos."""
    others = [name for name in table.columns if name != id_column]
    glance = table.take(slice(0, 20))
    pictured = holds_photos(glance, id_column) and not any(holds_photos(glance, n) for n in others)
    found = pictured and any(path.is_file() for path in paths_in(glance, id_column).values())
    return [id_column, *others] if found or not others else others


def _no_choice(table: SourceTable, names: list[str], path: Path | None) -> InputError:
    in_python = table.dialect.habit == "frame"
    how = "show=[...]" if in_python else "--show COLUMN, once for each"
    everything = f"show={ALL!r}" if in_python else "--show-all"
    message = (
        f"{table.source} has the columns {listing(names, _MOST_LISTED)}. Name those that the judge "
        f"may see with {how}, and leave out anything private and the true value. Or show them all "
        f"with {everything}."
    )
    if path and path.is_file():
        with suppress(InputError), Study.at(path) as study:
            shown = list(study.heading().columns)
            options = " ".join(spelled(table, show=name) for name in shown)
            options = f"show={shown}" if in_python else options
            message += f" To go on with {path}, show what it has shown so far: {options}"
    return InputError(message)
