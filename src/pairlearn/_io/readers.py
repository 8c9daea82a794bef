"""The public readers: the command's files, from Python, with keywords in place of its options."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw

from pairlearn._data.answers.pairs import Answers
from pairlearn._data.tables.frames import as_table
from pairlearn._data.tables.ids import Ids
from pairlearn._data.tables.notation import ORDERS
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._io.files import Inputs
from pairlearn._io.formats.tables import Hints
from pairlearn._io.item_table import ItemTable
from pairlearn._io.items import find_id_column
from pairlearn._io.labels import Labels
from pairlearn._io.pairs import pairs_about, pairs_with_items
from pairlearn._layouts.inline import Items
from pairlearn._layouts.names import ROLES
from pairlearn._layouts.search import as_names
from pairlearn._utils import checks
from pairlearn._utils.errors import InputError, listing, quote
from pairlearn._utils.forks import fork_safe

AnyPath: TypeAlias = str | PathLike[str]

_DIALECT = ("sheet", "decimal", "dates", "encoding")
_FEATURES = ("id", "ignore", "categorical", "photo_column")
_LAYOUT = ("column", "means", "reverse", "where", "pool", "all_rows", "missing", "control")
_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ","}


@fork_safe
def read_items(path: AnyPath, **dialect: Any) -> ItemTable:
    """Read a table of items, as the command reads ITEMS.

    The whole table is held in memory. One with no column of ids has its rows numbered from 1, with
    a warning.

    Parameters
    ----------
    path : str or path
        CSV, TSV, xlsx, Parquet, JSON, Stata or SPSS, perhaps gzipped; a folder of such files; or a
        folder of images. Paths in its cells are relative to the file.
    **dialect
        The command's options, by their names. Each settles only what the file leaves open.

        - `id`: the column of ids, which is never a feature. By default it is "id", or the one
          that is called like "person_id".
        - `ignore`, `categorical`: a column or a list, to leave out or to read as categories.
        - `photo_column`: where the ids name image files, those are also a column of this name.
          The default is "photo", and None adds no column.
        - `sheet`: the sheet of a workbook.
        - `decimal`: "point" or "comma", for a column such as 1.234 that doesn't show its mark.
        - `dates`: "day-first" or "month-first", for a column such as 01/02/2024.
        - `encoding`: for text that is not Unicode. The default is Windows-1252.

    Returns
    -------
    ItemTable
        It is the `X` of any estimator, and the `ids` of the other readers.

    Examples
    --------
    >>> from pathlib import Path
    >>> from pairlearn import read_items
    >>> _ = Path("people.csv").write_text("id;height;city\\n007;1,82;Oslo\\n012;1,65;Bern\\n")
    >>> X = read_items("people.csv")
    >>> len(X), X.ids, X["height"].tolist()
    (2, ['007', '012'], [1.82, 1.65])
    """
    with opened("read_items", dialect, _FEATURES) as files:
        items = files.items(as_path(path), *_features(files, dialect), whole=True, numbering=True)
    assert isinstance(items, Items)
    return ItemTable(items)


@fork_safe
def read_pairs(*paths: AnyPath, ids: Any = None, **layout: Any) -> Any:
    """Read answers about pairs, as the command reads PAIRS.

    Parameters
    ----------
    *paths : str or path
        Tables in any layout of docs/reference/layouts.md, studies of people or of a model, or
        folders of tables. Of several files, each with no column of judges is one judge.
    ids : ItemTable, list, index, series, data frame or path, optional
        The items, in the order of the rows of `X`. A frame gives its column of ids, or else its
        index. By default the items are those that the files name, in the order of first mention.
    **layout
        The command's options, by their names.

        - A role, such as `winner="pick"` or `judges=["ann", "bo"]`, names a column that isn't
          recognised. `column` takes a dict of the same.
        - `means`, `reverse`, `where`, `pool`, `all_rows` and `control` are as in
          `Comparisons.from_frame`. A control may also be a column of `ids`.
        - `sheet`, `decimal`, `dates` and `encoding` are as in `read_items`. So are `id`, `ignore`,
          `categorical` and `photo_column`, which are for the items that the files hold.

    Returns
    -------
    Comparisons, Similarities, Winners or Losers
        Whichever the files hold. Without `ids`, its attribute `ids` lists the items, and `items`
        is their `ItemTable`, with any features that the files have in columns such as `age_a` and
        `age_b`.

    Examples
    --------
    >>> from pathlib import Path
    >>> from pairlearn import read_pairs
    >>> _ = Path("pairs.csv").write_text("winner,loser\\ntea,cola\\ncola,milk\\n")
    >>> read_pairs("pairs.csv", ids=["cola", "milk", "tea"]).first.tolist()
    [2, 0]
    >>> pairs = read_pairs("pairs.csv")
    >>> pairs.ids, pairs.first.tolist()
    (['tea', 'cola', 'milk'], [0, 1])
    """
    every_path = [path for argument in paths for path in as_paths(argument)]
    if not every_path:
        raise InputError("read_pairs needs the path of a file of answers, or several.")
    if ids is not None and (misplaced := [name for name in _FEATURES if name in layout]):
        raise InputError(
            f"{misplaced[0]}= is about the items that the files of answers hold, so it does not "
            "apply beside ids. Give it to read_items."
        )
    with opened("read_pairs", layout, (*_LAYOUT, *_FEATURES, *ROLES)) as files:
        files.choose(controls=_names(layout, "control"))
        if ids is not None:
            return pairs_about(files, every_path, as_items(ids))
        items, pairs = pairs_with_items(files, every_path, *_features(files, layout))
    pairs._items = ItemTable(items)
    return pairs


@fork_safe
def read_target(path: AnyPath, **dialect: Any) -> Any:
    """Read the distribution of the values, as the command reads ``--target``.

    Parameters
    ----------
    path : str or path
        A table of values, perhaps with weights; of quantiles; or of brackets and their counts,
        either as edges or in words such as "Under $20,000".
    **dialect
        The command's options, by their names.

        - `target_by`: a column, such as "region", that splits the rows into a target for each of
          its values.
        - `value`, `count`: the columns of the values and of their counts, if these aren't
          recognised. `column` takes a dict of the same.
        - `missing`: a number or a list that stands for no answer, or "none" if all are real. By
          default, a code such as -99 or 999 that lies far from the rest is an error.
        - `sheet`, `decimal`, `dates` and `encoding` are as in `read_items`.

    Returns
    -------
    Target, or dict of Target
        With `target_by`, each group's by its name. Give the estimator the same `target_by`.

    Examples
    --------
    >>> from pathlib import Path
    >>> from pairlearn import read_target
    >>> rows = ["pay,percent", "Under 20k,25", "20-40k,25", "40-80k,30", "80k+,20"]
    >>> _ = Path("pay.csv").write_text("\\n".join(rows))
    >>> round(float(read_target("pay.csv").ppf(0.5)))
    40000
    """
    keywords = ("target_by", "value", "count", "column", "missing")
    with opened("read_target", dialect, keywords) as files:
        return files.target(as_path(path), dialect.get("target_by"))


@fork_safe
def read_labels(path: AnyPath, ids: Any, **dialect: Any) -> Labels:
    """Read the true values or classes of some items, as the command reads ``--labels``.

    Parameters
    ----------
    path : str or path
        A table with a column of ids, and one of labels. An empty label is left out.
    ids : ItemTable, list, index, series, data frame or path
        All the items, as in `read_pairs`.
    **dialect
        The command's options, by their names.

        - `id`, `label`: the file's two columns, if these aren't recognised. `column` takes a dict
          with the second.
        - `missing` is as in `read_target`.
        - `sheet`, `decimal`, `dates` and `encoding` are as in `read_items`.

    Returns
    -------
    Labels
        A dict by row position, for the `labels` of a fit or the `truth` of `evaluate`.

    Examples
    --------
    >>> from pathlib import Path
    >>> from pairlearn import read_labels
    >>> _ = Path("labels.csv").write_text("id,price\\ntea,2.5\\ncola,3\\n")
    >>> read_labels("labels.csv", ["cola", "milk", "tea"])
    {2: 2.5, 0: 3.0}
    """
    with opened("read_labels", dialect, ("id", "label", "column", "missing")) as files:
        return files.labels(as_path(path), as_items(ids), None, id_name=dialect.get("id")).known()


class UnknownKeywordError(InputError, TypeError):
    """A function has no such keyword."""


def opened(
    caller: str, keywords: Mapping[str, Any], allowed: Sequence[str] = (*_LAYOUT, *ROLES)
) -> Inputs:
    """Return a reader of files by these keywords, which may be the dialect's or `allowed`."""
    _refuse_unknown(caller, keywords, [*_DIALECT, *allowed])
    options = {name: value for name, value in keywords.items() if value is not None}
    if not isinstance(columns := options.get("column", {}), Mapping):
        raise InputError(f"column is {columns!r}. Give a dict, such as {{'winner': 'pick'}}.")
    roles = {name: options[name] for name in (*ROLES, "value", "count", "label") if name in options}
    missing = options.get("missing", [])
    codes = [missing] if isinstance(missing, str) or not hasattr(missing, "__iter__") else missing
    return Inputs(
        _hints(options),
        {**columns, **roles},
        options.get("means"),
        checks.flag(options.get("reverse", False), "reverse"),
        checks.flag(options.get("all_rows", False), "all_rows"),
        [str(code) for code in codes],
        where=options.get("where"),
        pool=options.get("pool", ()),
    )


def _refuse_unknown(caller: str, keywords: Mapping[str, Any], allowed: list[str]) -> None:
    for name in keywords:
        if name not in allowed:
            near = get_close_matches(name, allowed, 1, 0.75)
            hint = f" Did you mean {quote(near[0])}?" if near else ""
            raise UnknownKeywordError(
                f"{caller} has no keyword {quote(name)}.{hint} It takes "
                f"{listing(dict.fromkeys(allowed), len(allowed))}."
            )


def _hints(options: Mapping[str, Any]) -> Hints:
    decimal, dates, encoding = map(options.get, ("decimal", "dates", "encoding"))
    if not isinstance(encoding, str | None):
        raise InputError(f"encoding is {encoding!r}. Give a name, such as 'latin-1'.")
    return Hints(
        _names(options, "sheet"),
        encoding,
        None if decimal is None else _MARKS[checks.choice(decimal, "decimal", list(_MARKS))],
        None if dates is None else checks.choice(dates, "dates", ORDERS),
        keywords=True,
    )


def _features(
    files: Inputs, keywords: Mapping[str, Any]
) -> tuple[str | None, Sequence[str], Sequence[str]]:
    """Tell `files` of the photos. Return the ids' column, those to ignore, and the categorical."""
    id_column, files.photo_column = keywords.get("id"), keywords.get("photo_column", "photo")
    for name, column in (("id", id_column), ("photo_column", files.photo_column)):
        if not isinstance(column, str | None):
            raise InputError(f"{name} is a {type(column).__name__}. Give one column's name.")
    return id_column, _names(keywords, "ignore"), _names(keywords, "categorical")


def _names(keywords: Mapping[str, Any], keyword: str) -> tuple[str, ...]:
    """Take one name or several, which may be an array or the index of a frame's columns."""
    names: Any = keywords.get(keyword)
    return as_names(names.tolist() if hasattr(names, "tolist") else names, keyword)


def are_paths(argument: object) -> bool:
    """Return whether an argument is a path, or a list of some."""
    if isinstance(argument, list | tuple):
        return bool(argument) and all(isinstance(path, str | PathLike) for path in argument)
    return isinstance(argument, str | PathLike)


def as_paths(argument: Any) -> list[Path]:
    """Take one path or a list of them."""
    if isinstance(argument, Iterator):  # Such as that of Path.glob, whose order is by chance
        argument = sorted(argument)
    if not isinstance(argument, list | tuple):
        return [as_path(argument)]
    return [as_path(path) for path in argument]


def as_path(path: object) -> Path:
    if not isinstance(path, str | PathLike):
        raise InputError(
            f"A reader takes the path of a file, not a {type(path).__name__}. Give a data frame of "
            "items to the estimator itself, and one of answers to Comparisons.from_frame."
        )
    return Path(path).expanduser()


def as_items(ids: Any) -> Items:
    """Take the items from any form that `ids` may have."""
    if isinstance(ids, str | PathLike):
        ids = read_items(ids)
    elif isinstance(ids, Answers):
        if ids.items is None:
            raise InputError("These pairs don't hold their items. Give the items, or their ids.")
        ids = ids.items
    if isinstance(ids, ItemTable):
        return ids._items
    if isinstance(nw.from_native(ids, pass_through=True), nw.DataFrame | nw.LazyFrame):
        return _items_in_frame(ids)
    listed = Ids.of(ids)
    name = getattr(ids, "name", None)
    id_column = name if isinstance(name, str) else None
    return Items(listed, SourceTable({}, len(listed), "ids", id_column=id_column))


def _items_in_frame(frame: Any) -> Items:
    """Take the ids from a pandas index that has a name, or else a column, or else any index."""
    table, index = as_table(frame, "ids", nested=True), getattr(frame, "index", None)
    name = find_id_column(table, "id", sure=False)
    if index is not None and (index.name is not None or name not in table.columns):
        items = as_items(index)
        return replace(items, features=replace(table, id_column=items.features.id_column))
    table.require([name], "Give the column of ids by itself.")
    return Items(Ids(table, name), replace(table.without([name]), id_column=name))
