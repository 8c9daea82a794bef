"""The prompt that a table of answers gives once, for all the replies in a row or a group."""

from dataclasses import replace

from pairlearn._data.layouts.names import is_prompt
from pairlearn._data.layouts.search import Layout, Search
from pairlearn._data.tables.cells import is_wordy
from pairlearn._utils.errors import InputError, quote


def with_prompt(search: Search, layout: Layout) -> Layout:
    """Make it a feature of each reply.

    Only its name shows it, as other text in the row may be a judge's reason for the answer.
    """
    table, own = search.table, layout.places[0].features
    found = search.lists.get("prompt", [])
    if found and (search.ids is not None or not own):
        raise InputError(
            f"{table.source} has ids in place of the replies, so its column {quote(found[0])} "
            "can't be their prompt. Put the prompt in a column of the items, beside each reply."
        )
    if search.ids is not None:
        return layout
    if not found and not layout.alike and any(is_wordy(table.columns[k]) for k in own.values()):
        spare = filter(is_prompt, [*search.free, *search.taken.get("group", [])])
        found = [name for name in spare if is_wordy(table.columns[name], 1) and name not in own]
    search.keep("prompt", found)
    shared = {name: name for name in found}
    return replace(layout, places=[replace(x, features=shared | x.features) for x in layout.places])
