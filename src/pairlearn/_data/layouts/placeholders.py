"""Cells such as N/A in a column of ids, which stand for no item."""

import numpy as np
import polars as pl

from pairlearn._data.layouts import words
from pairlearn._data.layouts.search import Layout, Search, key
from pairlearn._data.tables.parsing.notation import NO_NUMBER
from pairlearn._utils.errors import count, listing
from pairlearn._utils.types import Bools

_NEVER_IDS = ("n/a", "n.a.", "#n/a", "#na", "<na>", "(null)", "(blank)", "\\n", "#null!")
"""These are left out. Any other placeholder, such as None, may be a name, so the user is asked."""
_WORDS = {
    *NO_NUMBER,
    *words.NO_ANSWER,
    *("tie", "tied", "draw", "equal", "both", "neither", "bye", "tbd", "tba", "undefined"),
    *("blank", "empty", "not applicable", "not available", "no item", "no response", "deleted"),
    *("[deleted]", "don't know", "#ref!", "#value!", "#name?", "#div/0!", "??", "???"),
}
_CODES = ("-1", "-9", "-99", "-999", "-9999", "999", "9999", "99999")


def without_placeholders(search: Search, layout: Layout) -> Layout:
    """Leave out the answers about no item, and count them. Refuse where that would be a guess."""
    table, columns = search.table, [place.id for place in layout.places if place.id]
    if not columns:
        return layout
    text = pl.concat([table.text(name).rename("") for name in columns])
    cells = [
        cell
        for cell in _placeholders(text.drop_nulls().unique())
        if search.choices.means.get(key(cell)) != "item"
        and not (search.ids is not None and search.ids.knows(pl.Series([cell]))[0])
    ]
    # A baseline such as None is in every pair.
    cells = [cell for cell in cells if search.skips(cell) or not _about(layout, text, [cell]).all()]
    if not cells:
        return layout
    mentioned = np.bincount(np.append(layout.first, layout.second), minlength=len(text)) > 0
    unsure = [cell for cell in cells if cell.lower() not in _NEVER_IDS and not search.skips(cell)]
    if (asked := text.is_in(unsure).fill_null(False).to_numpy() & mentioned).any():
        by_column = asked.reshape(len(columns), -1)
        place = int(by_column[:, by_column.any(axis=0).argmax()].argmax())
        unsure = text.filter(asked).unique(maintain_order=True).to_list()
        skip, keep = (
            search.meaning(*((cell, word) for cell in unsure)) for word in ("skip", "item")
        )
        remedy = f"Leave such answers out with {skip}."
        remedy += f" If it names an item, give {keep}." * (search.ids is None)
        table.fail(by_column[place], columns[place], "{} looks like no item", remedy)
    if (gone := _about(layout, text, cells)).any():
        row = table.row_name(int((layout.first[gone] % table.n_rows).min()))
        search.left_out.append(
            f"{count(int(gone.sum()), 'answer')} about no item ({listing(sorted(cells), 4)}), "
            f"from {row}"
        )
    return layout.only(~gone)


def _about(layout: Layout, text: pl.Series, ids: list[str]) -> Bools:
    """Find the answers about any of these ids. `text` has the places' columns, end to end."""
    is_one = text.is_in(ids).fill_null(False).to_numpy()
    return is_one[layout.first] | is_one[layout.second]


def _placeholders(ids: pl.Series) -> list[str]:
    """Return those of some distinct ids that look like no item, and unlike the other ids."""
    suspect = ids.str.to_lowercase().is_in([*_WORDS, *_CODES])
    others = ids.filter(~suspect)
    numbers = others.cast(pl.Float64, strict=False).drop_nulls().to_numpy()

    def fits_in(cell: str) -> bool:
        """NA is Namibia among other codes of two letters, and 999 is an id after 998."""
        if cell in _CODES and len(numbers):
            return bool((numbers < 0).any() if cell[0] == "-" else 2 * numbers.max() > int(cell))
        return cell == "NA" and bool(others.str.contains("^[A-Z]{2}$").all())

    return [cell for cell in ids.filter(suspect) if not fits_in(cell)]
