"""What `ask` and `collect` are given: the items, the columns to show, and any list of pairs."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from pairlearn._data.answers.pair_counts import pair_keys
from pairlearn._data.tables.frames import are_records, as_table
from pairlearn._data.tables.ids import Ids
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._io.files import Inputs
from pairlearn._io.item_table import ItemTable
from pairlearn._io.items import find_id_column, option
from pairlearn._io.readers import as_path, opened
from pairlearn._layouts.battles import BATTLE, SIDE_MARKS, BattleColumns, Replies, prompts_among
from pairlearn._layouts.inline import Items, first_equal
from pairlearn._layouts.model_evaluations import REPLY_IDS
from pairlearn._layouts.names import SIDES
from pairlearn._layouts.reader import SAMPLING, TARGETED
from pairlearn._layouts.search import Choices, Search
from pairlearn._layouts.sides import named_sides
from pairlearn._study.items import ShownItems, check_size
from pairlearn._study.scheduler import Design
from pairlearn._study.shown_columns import (
    ALL,
    as_choice,
    battles_in,
    columns_of_battles,
    columns_of_replies,
)
from pairlearn._utils import checks, limits
from pairlearn._utils.arrays import Ints
from pairlearn._utils.errors import InputError, count, listing
from pairlearn._utils.forks import fork_safe


@fork_safe
def prepare(
    items: Any,
    show: Any,
    within: Any = None,
    pairs: Any = None,
    *,
    name: str | None = None,
    looks: bool = True,
    study: Path | None = None,
) -> tuple[ShownItems, Ints | None]:
    """Return the items as a judge gets them, and any listed `pairs` in the form of a plan.

    A judge that `looks` is a model or a person, and no function. `name` is the column, or in a
    table of battles the stem, that says who gave each reply.
    """
    table, show = _whole_table(items), as_choice(show)
    if show == ALL and table.dialect.in_python and ALL in table.columns and table.width > 1:
        raise InputError(
            f"show={ALL!r} means every column, but items has a column of that name too. Give a "
            f"list, such as [{ALL!r}]."
        )
    # A function may be given rows of two texts to compare within groups.
    if (looks or within is None) and (battles := battles_in(table, show, looks)):
        shown = _of_battles(battles, show, within, name, looks, study)
    elif name is not None:
        shown = _of_named(_as_items(items, table), show, within, name, looks, study)
    else:
        shown = ShownItems.of(_as_items(items, table), show, within, looks, study)
    if pairs is None:
        return shown, None
    return shown, _listed(as_table(pairs, "pairs", nested=True), shown)


def _of_battles(
    battles: BattleColumns,
    show: Any,
    within: Any,
    name: str | None,
    looks: bool,
    study: Path | None,
) -> ShownItems:
    table = battles.table
    if within is not None:
        raise InputError(
            f"{table.source}: each row holds both sides of a comparison, in "
            f"{listing(battles.sides[battles.replies])}, so no rows are paired. Leave "
            f"{option(table, '--within', 'within')} out. If a row is in fact one item, show only "
            "one of these columns, or join them into one."
        )
    replies = battles.by_reply(table.id_column, name)
    columns = columns_of_battles(battles, replies.table, show, study)
    return ShownItems.of_replies(replies, columns, np.arange(len(replies.ids)) // 2, looks)


def _of_named(
    items: Items, show: Any, within: Any, name: str, looks: bool, study: Path | None
) -> ShownItems:
    """Replies are compared only within their prompts, unless the user names other groups."""
    table = items.features.dense()
    is_id = not items.numbered and name == table.id_column
    column = name if is_id else table.column(name, "Name the column of who gave each reply.")
    columns = columns_of_replies(table, column, show, study)
    if within is None and (prompts := prompts_among(list(table.columns))):
        within = first_equal(map(table.text, prompts))
    names = items.ids.text if is_id else table.filled_text(column)
    replies = Replies(table.without([column]), items.ids.text, names, None)
    return ShownItems.of_replies(replies, columns, within, looks)


def design_for(
    items: ShownItems,
    listed: Ints | None,
    n_pairs: int | None,
    seed: int,
    cap: int | None,
    whole: bool,
) -> Design:
    """Settle a judge's pairs. Named replies are paired with their rivals, and no model chooses.

    Unless the judge gets the `whole` list, it is shuffled, so that any start is a random sample.
    """
    if listed is None and items.details and items.groups is not None:
        listed = _rivals(items.groups, [own.name for own in items.details], items.are_battles)
        if not whole or (n_pairs or np.inf) < listed.shape[1]:
            listed = np.random.default_rng(seed).permutation(listed, axis=1)
    return Design(n_pairs, seed, cap, listed)


def _rivals(groups: Ints, names: list[str], are_battles: bool) -> Ints:
    """Return every pair within a group, as a plan. Only a battle may have one name twice."""
    sizes = np.bincount(groups)
    if (n_pairs := int(sizes @ (sizes - 1)) // 2) > limits.SUGGESTED:
        raise InputError(
            f"The replies make {n_pairs:,} pairs within their groups, past the limit of "
            f"{limits.SUGGESTED:,}. Give fewer replies, or list the pairs."
        )
    rows = pl.DataFrame({"group": groups, "name": names}).with_row_index("row")
    pairs = rows.join(rows, on="group").filter(pl.col("row") < pl.col("row_right"))
    if not are_battles:
        pairs = pairs.filter(pl.col("name") != pl.col("name_right"))
    ends = pairs.select("row", "row_right").sort(pl.all()).to_numpy().T.astype(np.intp)
    return np.vstack([ends, np.zeros(pairs.height, np.intp)])


def needs_number(items: ShownItems, listed: Ints | None) -> bool:
    """Return whether a judge must be told how many pairs to answer, as there may be very many."""
    if listed is not None:
        return False
    return not items.details or items.groups is None or np.bincount(items.groups).max() > 2


def items_in_file(
    files: Inputs,
    path: Path,
    id_column: str | None,
    show: Any,
    name: str | None,
    looks: bool = True,
    numbering: bool = False,
) -> Items:
    """Read the items into memory, unless they are too many for a study. Replies need no ids."""
    chosen, files.for_judges = as_choice(show), True

    def are_replies(table: SourceTable) -> bool:
        return name is not None or bool(battles_in(table, chosen, looks))

    items = files.items(path, id_column, numbering=numbering, as_it_is=are_replies)
    if isinstance(items, Items):
        return items
    items.count()
    check_size(items.n_rows, items.source)
    rows = np.arange(items.n_rows)
    ids = Ids(SourceTable({"id": items.ids_of(rows)}, len(rows), items.source), "id")
    return Items(ids, replace(items.take(rows), origin=None), items.numbered)


@fork_safe
def read_shown(
    path: str | PathLike[str], show: Any, name: str | None, looks: bool, **dialect: Any
) -> ItemTable:
    """Read the items from Python, as `read_items` does, but for a table of replies."""
    with opened("read_items", dialect, ["id"]) as files:
        # The command shows photos under the ids' own column, and one study must serve both.
        files.photo_column = "photo" if not looks or "photo" in as_choice(show) else None
        return ItemTable(
            items_in_file(files, as_path(path), dialect.get("id"), show, name, looks, True)
        )


def row_getter(items: Any, shown: Sequence[str] | None) -> Callable[[int], Any]:
    """Return the way from a position to the row as the user has it, with only what is `shown`."""
    if isinstance(items, ItemTable):
        items = list(items)
    elif hasattr(items, "columns") or isinstance(items, Mapping):
        is_mapping = nw.dependencies.is_pandas_dataframe(items) or isinstance(items, Mapping)
        frame = items if is_mapping else nw.from_native(items).to_dict()
        columns = {name: list(cells) for name, cells in frame.items()}
        cells = zip(*columns.values(), strict=True)
        items = [dict(zip(columns, row, strict=True)) for row in cells]
    rows = getattr(items, "iloc", items)
    if shown is not None and are_records(items):
        return lambda k: {name: cell for name, cell in rows[k].items() if str(name) in shown}
    if shown is None or shown == ("item",):  # A plain list has that one column.
        return rows.__getitem__
    return lambda k: np.asarray(rows[k])[[int(name) for name in shown]]


def _whole_table(items: Any) -> SourceTable:
    """Return all the items' columns, with that of their ids."""
    items = items._items if isinstance(items, ItemTable) else items
    if not isinstance(items, Items):
        return _as_table(items)
    table = items.features
    if items.numbered:
        return table if table.id_column in table.columns else replace(table, id_column=None)
    return table.with_columns({table.id_column or "id": items.ids.text})


def _as_items(items: Any, table: SourceTable) -> Items:
    """Name each row of the whole table by its id, or else by its pandas index or its position."""
    items = items._items if isinstance(items, ItemTable) else items
    if isinstance(items, Items) and not items.numbered:
        return items
    if (name := find_id_column(table, table.id_column or "id", sure=False)) in table.columns:
        return Items(Ids(table, name), replace(table.without([name]), id_column=name))
    labels: Any = items.ids if isinstance(items, Items) else np.arange(table.n_rows)
    if getattr(getattr(items, "index", None), "is_unique", False):
        labels = [str(label) if isinstance(label, tuple) else label for label in items.index]
    return Items(Ids.of(labels), replace(table, id_column="id"))


def _as_table(items: Any) -> SourceTable:
    """Read a table, one list of texts or numbers, a list of records, or a dict of columns."""
    is_flat = isinstance(items, list | tuple | range) and not (items and np.ndim(items[0]))
    is_list = (is_flat and not are_records(items)) or len(getattr(items, "shape", ())) == 1
    return as_table({"item": items} if is_list else items, "items", nested=True)


def _listed(table: SourceTable, items: ShownItems) -> Ints:
    """Return a table's pairs in the form of a plan. Any answers that it has are not read."""
    if not table.n_rows:
        raise InputError(f"{table.source} has no pair. Add a row for each.")
    groups, ids = items.groups, ids_of(items)
    table = with_reply_ids(table, items)
    named = named_sides(Search(table, ids, Choices()), ("first", "second"), SIDES)
    sides = named or [name for name in table.columns if ids.fill(table, name)]
    if len(sides) != 2:
        table.require(["first", "second"], "Put the ids of each pair in these two.")
    first, second = (ids.rows(table, side) for side in sides)
    if (alone := first == second).any():
        table.fail(alone, sides[1], "the item {} is paired with itself", "Remove the row.")
    if groups is not None and (apart := groups[first] != groups[second]).any():
        option = "within" if table.dialect.in_python else "--within"
        table.fail(apart, sides[1], "the item {} is of another group", f"Leave {option} out.")
    once = np.sort(np.unique(pair_keys(first, second, len(ids)), return_index=True)[1])
    if len(repeats := np.delete(np.arange(table.n_rows), once)):
        table.warn(
            "repeated_pairs",
            "{where}: a judge gets each pair once, so {rows} with an earlier pair add nothing.",
            int(repeats[0]),
            rows=count(len(repeats), "row"),
        )
    targeted = np.zeros(table.n_rows, bool)
    if name := table.find(SAMPLING):
        targeted = (table.text(name).str.to_lowercase().fill_null("") == TARGETED).to_numpy()
    return np.stack([first, second, targeted])[:, once]


def ids_of(items: ShownItems) -> Ids:
    return Ids(SourceTable({"id": pl.Series(items.ids)}, len(items.ids), items.whole.source), "id")


def with_reply_ids(table: SourceTable, items: ShownItems) -> SourceTable:
    """Put the replies' ids in `first` and `second`, from other columns or from the battles'."""
    if items.details and set(REPLY_IDS) <= set(table.columns):
        sides = list(map(table.text, REPLY_IDS))
    elif items.are_battles and (column := table.find(BATTLE) or table.find("id")):
        sides = [table.filled_text(column) + side for side in SIDE_MARKS]
    else:
        return table
    return table.with_columns(dict(zip(("first", "second"), sides, strict=True)))


def read_instructions(
    instructions: str | PathLike[str] | None, files: Inputs | None = None
) -> str | None:
    """Return the text, or that of the file which it names."""
    if instructions is None:
        return None
    if isinstance(instructions, PathLike) or _names_file(instructions):
        return (files or Inputs()).text(Path(instructions), limits.INSTRUCTIONS)
    text = checks.text(instructions, "instructions")
    if len(text.encode()) > limits.INSTRUCTIONS:
        raise InputError(f"instructions is past the limit of {limits.INSTRUCTIONS:,} bytes.")
    return text


def _names_file(text: object) -> bool:
    """Return whether a text is a file's name, or a mistyped one, which no judge should be shown."""
    if not isinstance(text, str):
        return False
    # Path.is_file would raise an error for a long text.
    return os.path.isfile(text) or bool(re.fullmatch(r"\S+\.\w+", text))  # noqa: PTH113
