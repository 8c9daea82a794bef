"""A file of true values or classes for some of the items, and the codes for "no answer" in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import numpy as np

from pairlearn._data.answers.labels import refuse_grades, unified
from pairlearn._data.tables.ids import Ids
from pairlearn._data.tables.missing_codes import class_codes, missing_codes, spelled
from pairlearn._data.tables.notation import read_numbers
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._io.formats.grid import INDEX
from pairlearn._io.items import AnyItems, find_id_column, option, warn_if_unused, without_repeats
from pairlearn._layouts import names
from pairlearn._layouts.inline import Items
from pairlearn._layouts.record_linkage import qualified, table_column
from pairlearn._layouts.search import as_number
from pairlearn._utils.arrays import Bools, Floats, Ints
from pairlearn._utils.errors import InputError, count, listing, quote
from pairlearn._utils.warnings import Private

_USUAL_NAMES = ("label", "class", "value", "truth")
_ASIDES = (
    *("note", "notes", "comment", "comments", "remark", "remarks", "source", "date", "timestamp"),
    *names.ROLES["judge"],
)


class Labels(dict[int, Any]):
    """The true values or classes of some items, as a `dict` by row position.

    `read_labels` makes one. It holds numbers if the file's column does, and else text. Codes such
    as 1 and 2 could be values or classes, so it also keeps how the file wrote or labelled each. A
    regressor takes the numbers, and a classifier those names.

    Examples
    --------
    >>> from pathlib import Path
    >>> from pairlearn import read_labels
    >>> _ = Path("labels.csv").write_text("id,kind\\nb,cat\\nc,dog\\n")
    >>> labels = read_labels("labels.csv", ["a", "b", "c"])
    >>> labels[1], 0 in labels
    ('cat', False)
    """

    __module__ = "pairlearn"

    _column: str | None = None
    _source: str = "truth"
    _numbers: Mapping[Any, float] = MappingProxyType({})
    _names: Mapping[Any, str] = MappingProxyType({})
    """These two translate a label into its other form."""

    def _read_as(self, numeric: bool) -> dict[int, Any]:
        forms = self._numbers if numeric else self._names
        return {row: forms.get(label, label) for row, label in self.items()}


@dataclass(frozen=True)
class LabelColumn:
    """The filled cells of a file's column of labels, and their items' rows."""

    rows: Ints
    table: SourceTable
    column: str
    numeric: bool

    def values(self) -> Floats:
        return self.table.filled_numbers(self.column)

    def classes(self) -> list[str]:
        return unified(self.table.text(self.column).to_numpy(), self.table.source).tolist()

    def by_row(self, labels: Any) -> Labels:
        known = Labels(zip(self.rows.tolist(), labels, strict=True))
        known._column, known._source = self.column, self.table.source
        return known

    def known(self) -> Labels:
        """Return the labels as an estimator of either kind takes them."""
        if not self.numeric:
            return self.by_row(self.classes())
        numbers, written = self.values().tolist(), self.table.text(self.column).to_list()
        known = self.by_row(written if self.column in self.table.codes else numbers)
        known._numbers = dict(zip(written, numbers, strict=True))
        known._names = dict(zip(numbers, written, strict=True))
        return known


def labels_in(
    table: SourceTable,
    items: AnyItems,
    id_name: str,
    label_name: str | None,
    numeric: bool | None,
    missing: "MissingCodes",
) -> LabelColumn:
    """Read a table of labels. With `numeric` None, its cells decide whether they are numbers."""
    id_column = table.find(id_name) or find_id_column(table, "id", sure=False)
    table.require([id_column], "Add the items' ids.")
    table = _with_items_ids(without_repeats(table, id_column), id_column, items)
    features = items.features if isinstance(items, Items) else items.like
    column = _label_column(table.without([id_column, INDEX]), label_name, features, numeric)
    warn_if_unused(table, list(table.without([id_column, column, INDEX]).columns))
    Ids(table, id_column)  # Refuses an id that is given twice.
    if numeric is None:
        numeric = not read_numbers(table.decoded(column).columns[column]).words.any()
    if numeric:
        refuse_grades(table, column)
    table = filled_rows(table, column, numeric, missing)
    if isinstance(items, Items):
        return LabelColumn(items.ids.rows(table, id_column), table, column, numeric)
    ids, places = items.named_in(table.without([column]))
    rows = places[ids.rows(table, id_column)]
    order = np.argsort(rows)
    return LabelColumn(rows[order], table.take(order), column, numeric)


def _with_items_ids(table: SourceTable, id_column: str, items: AnyItems) -> SourceTable:
    """Write each id as table:id, if that is how the items have theirs."""
    if not (isinstance(items, Items) and (source := table_column(table.columns))):
        return table
    joined = table.with_columns({id_column: qualified(table, source, id_column)})
    return joined.without([source]) if items.ids.fill(joined, id_column) else table


def _label_column(
    table: SourceTable, named: str | None, features: SourceTable, numeric: bool | None
) -> str:
    """Take the named column, or else the only one that passes the first test that one passes."""
    if named:
        return table.column(named, f"Correct {option(table, '--column', 'label=')}.")
    new = [name for name in table.columns if not features.find(name)]
    usual = [name for name in new if names.standing(name, _USUAL_NAMES) is not None]
    possible = [name for name in new if names.standing(name, _ASIDES) is None]
    with_numbers = [
        name
        for name in possible
        if not np.isnan(read_numbers(table.decoded(name).columns[name]).values).all()
    ]
    by_kind = {True: [with_numbers], False: [possible], None: [possible, with_numbers]}
    for columns in (list(table.columns), new, usual, *by_kind[numeric]):
        if len(columns) == 1:
            return columns[0]
    naming = option(table, "--column label=NAME", "label='NAME'")
    raise InputError(
        f"{table.source} needs one column beside its ids, but has "
        f"{listing(table.columns) or 'none'}. Name the labels' with {naming}."
    )


def filled_rows(
    table: SourceTable, column: str, numeric: bool, missing: "MissingCodes"
) -> SourceTable:
    """Leave out the rows with no label, or with a code for none, and say so."""
    from pairlearn._data.encoders.category import filled

    if numeric:
        blank = np.isnan(table.numbers(column))
    else:
        blank = filled(table, column).is_null().to_numpy()
    empty = blank | missing.find(table, column, numeric)
    if empty.all():
        raise InputError(
            f"{table.source} has no label. Add the items whose value or class you know."
        )
    if blank.any():
        table.warn(
            "no_label",
            "{where}: left out {rows} with no label.",
            int(blank.argmax()),
            column,
            rows=count(int(blank.sum()), "row"),
        )
    return table.take(np.flatnonzero(~empty)) if empty.any() else table


@dataclass(frozen=True)
class MissingCodes:
    """The numbers that stand for "no answer" among labels, or among a target's values."""

    codes: tuple[float, ...] | None = None
    """None if the user has not said, and then what looks like a code is refused."""

    @classmethod
    def of(cls, words: Sequence[str], keywords: bool = False) -> "MissingCodes":
        codes = [word for word in words if word.lower() != "none"]
        if strange := [word for word in codes if np.isnan(as_number(word))]:
            name, none = ("missing", "'none'") if keywords else ("--missing", "none")
            raise InputError(f"{name} is {quote(strange[0])}. Give a number, or {none}.")
        return cls(tuple(map(as_number, codes)) if words else None)

    def find(self, table: SourceTable, column: str, numeric: bool = True) -> Bools:
        """Return the rows that hold a given code, and say that they are left out."""
        values = table.numbers(column) if numeric else read_numbers(table.columns[column]).values
        suspect = missing_codes(values) if numeric else class_codes(values)
        if self.codes is None and suspect.any():
            raise _refusal(table, column, values[suspect])
        if (coded := np.isin(values, self.codes or ())).any():
            table.warn(
                "missing_code",
                '{where}: left out {rows} with {codes}, given as a code for "no answer".',
                column=column,
                rows=count(int(coded.sum()), "row"),
                codes=Private(spelled(values[coded])),
            )
        if self.codes and (kept := suspect & ~coded).any():
            table.warn(
                "unnamed_code",
                "{where}: {codes} is in {rows}, far from all the rest, and is used as it is. If "
                "it is a code too, give {option} for it.",
                column=column,
                rows=count(int(kept.sum()), "row"),
                codes=Private(spelled(values[kept])),
                option=option(table, "--missing", "missing="),
            )
        return coded


def _refusal(table: SourceTable, column: str, suspects: Floats) -> InputError:
    codes = [f"{code:.12g}" for code in np.unique(suspects)]
    leaving = option(
        table, " ".join(f"--missing {code}" for code in codes), f"missing=[{', '.join(codes)}]"
    )
    keeping = option(table, "--missing none", "missing='none'")
    return InputError(
        f"{table.place(None, column)}: {spelled(suspects)} is in {count(len(suspects), 'row')}, "
        'far from all the rest, and may be a code for "no answer". To leave those rows out, give '
        f"{leaving}. If the values are real, give {keeping}."
    )
