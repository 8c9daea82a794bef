"""The layout that holds only the winner, or only the loser, of each comparison."""

from pairlearn._data.tables.ids import Ids
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._layouts import left_out
from pairlearn._layouts.matrices import row_items
from pairlearn._layouts.reader import check_choices, read_weights
from pairlearn._layouts.search import BY_PLACE, BY_RESULT, Choices, Search
from pairlearn._utils.arrays import Floats, Ints


def lone_side(table: SourceTable, ids: Ids, choices: Choices) -> str | None:
    """Return "winner" or "loser" if no other column could hold the other item of each pair."""
    search = Search(table, ids, choices)
    columns = {
        role: name
        for role in (*BY_RESULT, *BY_PLACE, "same")
        if (name := search.named.get(role) or table.find(role))
    }
    if list(columns) not in (["winner"], ["loser"]):
        return None
    ((role, name),) = columns.items()
    other_roles = set(search.named) - {role, "weight", "judge", "valid"}
    if name not in table.columns or row_items(table, name) or other_roles:
        return None
    search.keep(role, [name])
    search.take("weight")
    search.take("judge")
    if search.free and (not ids.fill(table, name) or any(map(search.holds_ids, search.free))):
        return None
    return role


def read_side(
    table: SourceTable, ids: Ids, role: str, choices: Choices
) -> tuple[Ints, Floats | None, list[str]]:
    """Return the rows of the winners or of the losers, their weights, and the unused columns."""
    check_choices(search := Search(table, ids, choices))
    name = search.named.get(role) or table.find(role) or role
    table.require([name], f"It needs the column {role}.")
    search.keep(role, [name])
    left_out.pick_rows(search, choices.where)
    left_out.drop_invalid_rows(search)
    left_out.warn_of_rows(search)
    return ids.rows(search.table, name), read_weights(search), search.free
