"""The layout that holds only the winner, or only the loser, of each comparison."""

from pairlearn._data.tables.ids import Ids
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._layouts.exports.invalid_rows import leave_out_invalid
from pairlearn._layouts.finding import pick_rows, start
from pairlearn._layouts.reader import say_left_out, weights
from pairlearn._layouts.readers.matrices import row_items
from pairlearn._layouts.search import Choices, Search
from pairlearn._utils.types import Floats, Ints


def lone_side(table: SourceTable, ids: Ids, choices: Choices) -> str | None:
    """Return "winner" or "loser" if no other column could hold the other item of each pair."""
    search = Search(table, ids, choices)
    found = {
        role: name
        for role in ("winner", "loser", "first", "second", "same")
        if (name := search.named.get(role) or table.find(role))
    }
    if (
        list(found) not in (["winner"], ["loser"])
        or next(iter(found.values())) not in table.columns
    ):
        return None
    ((role, own),) = found.items()
    if row_items(table, own) or set(search.named) - {role, "weight", "judge", "valid"}:
        return None
    search.keep(role, [own])
    search.take("weight")
    search.take("judge")
    if search.free and (not ids.fill(table, own) or any(map(search.holds_ids, search.free))):
        return None
    return role


def read_side(
    table: SourceTable, ids: Ids, role: str, choices: Choices
) -> tuple[Ints, Floats | None, list[str]]:
    """Return the rows of the winners or of the losers, their weights, and the unused columns."""
    search = start(table, ids, choices)
    name = search.named.get(role) or table.find(role) or role
    table.require([name], f"It needs the column {role}.")
    search.keep(role, [name])
    pick_rows(search, choices.where)
    leave_out_invalid(search)
    say_left_out(search)
    return ids.rows(search.table, name), weights(search), search.free
