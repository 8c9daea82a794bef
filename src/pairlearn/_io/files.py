"""The files of one command or call: items, pairs, a target and labels, and how each was read."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pairlearn._data.answers.comparisons import Comparisons, Losers, OneSided, Winners
from pairlearn._data.answers.similarities import Similarities
from pairlearn._data.dask_collections import connected
from pairlearn._data.tables.ids import Ids
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._data.targets.target import Target
from pairlearn._io import parts, targets
from pairlearn._io.formats import native
from pairlearn._io.formats.grid import INDEX
from pairlearn._io.formats.sources import STANDARD, decode, name_of, read_span
from pairlearn._io.formats.tables import NO_HINTS, Hints, parse_table
from pairlearn._io.items import (
    AnyItems,
    LargeItems,
    declared,
    find_id_column,
    images_in,
    items_of,
    numbered_items,
    option,
    warn_if_unused,
    with_photos,
    without_bookkeeping,
)
from pairlearn._io.labels import LabelColumn, MissingCodes, filled_rows, labels_in
from pairlearn._layouts import one_sided
from pairlearn._layouts.inline import Items
from pairlearn._layouts.matrices import row_items
from pairlearn._layouts.reader import Reading, read_layout
from pairlearn._layouts.refusal import NoLayoutError
from pairlearn._layouts.search import Choices, Search
from pairlearn._layouts.sides import has_named_sides
from pairlearn._utils.arrays import Ints
from pairlearn._utils.errors import InputError, PairsError, count, quote
from pairlearn._utils.warnings import Private, collecting, warn

if TYPE_CHECKING:
    from pairlearn._data.encoders.encoder import Encoder

Answers = Comparisons | Similarities | OneSided
__all__ = ["Answers", "AnyItems", "Inputs", "blaming"]

_OF_TARGET = {"value", "count"}


class Inputs(ExitStack):
    """Reads files by one set of options, and keeps an account. Closing it removes any copies."""

    def __init__(
        self,
        hints: Hints = NO_HINTS,
        columns: Mapping[str, str] | None = None,
        means: Mapping[Any, Any] | None = None,
        reverse: bool = False,
        all_rows: bool = False,
        missing: Sequence[str] = (),
        *,
        where: Mapping[str, Any] | None = None,
        pool: Sequence[str] = (),
        scheduler: str | None = None,
    ) -> None:
        super().__init__()
        roles = dict(columns or {})
        self._hints, self._scheduler = hints, scheduler
        self._label_column = roles.pop("label", None)
        self._target_columns = {role: roles.pop(role) for role in sorted(_OF_TARGET & set(roles))}
        self._choices = Choices.of(roles, means, reverse, None, all_rows, (), where, pool)
        self._missing = MissingCodes.of(missing, hints.keywords)
        self._has_read_standard_input = False
        self.standard_input: Path | bytes | None = None
        """Its content or a copy, once it has been read."""
        self.glimpse: SourceTable | None = None
        """ITEMS, or their first part, as the file has them."""
        self.account: dict[str, str] = {}
        """A title for each file, and how it was read."""
        self.photo_column: str | None = None
        """If photos are to be read: the name of their column, where only the ids name them."""
        self.for_judges = False
        """Whether the items are to be shown to judges, who can read PDFs too."""

    def choose(self, **choices: Any) -> None:
        """Add to the `Choices` by which answers are read."""
        self._choices = replace(self._choices, **choices)

    def items(
        self,
        path: Path,
        id_column: str | None = None,
        ignore: Sequence[str] = (),
        categorical: Sequence[str] = (),
        *,
        whole: bool = False,
        numbering: bool = False,
        as_it_is: Callable[[SourceTable], object] | None = None,
    ) -> AnyItems:
        """Read items. Many stay in their file unless `whole`. With `numbering`, ids may lack.

        A table that `as_it_is` accepts, as one of battles, is held whole with all its columns as
        the features. Its rows are numbered.
        """
        table, rest = self._first_part(path, [id_column or "id"], whole)
        self.glimpse = table
        if as_it_is and table.n_rows and as_it_is(table):
            table = self._located(parts.read_whole(rest), path) if rest else table
            table = self._without_index(table)
            named = id_column and table.column(id_column, "Name the column of ids.")
            rows = Ids.of(np.arange(1, table.n_rows + 1))
            return Items(rows, replace(table, id_column=named), numbered=True)
        name = find_id_column(table, id_column or "id", sure=id_column is not None)
        if numbering and not id_column and name not in table.columns:
            items = numbered_items(table, name)
        else:
            items = without_bookkeeping(items_of(table, name), table, ignore, categorical)
        size = f"Read in {count(len(rest), 'part')}" if rest else count(len(items.ids), "item")
        self.tell("Items", table, f"{size}, with ids in {quote(name)}.")
        items = replace(items, features=declared(items.features, ignore, categorical))
        return self._with_rest(items, table, rest)

    def new_items(self, path: Path, encoder: "Encoder", id_column: str | None) -> AnyItems:
        """Read items for a fitted model, whose id column is the default."""
        wanted = id_column or encoder.id_column or "id"
        table, rest = self._first_part(path, [wanted, *encoder.names[:100]])
        spare = table if id_column else table.without(encoder.names)
        name = table.find(wanted) or find_id_column(spare, wanted, sure=id_column is not None)
        if name in table.columns or id_column or encoder.id_column:
            return self._with_rest(items_of(table, name), table, rest)
        return self._with_rest(numbered_items(table, name), table, rest)

    def pairs(self, path: Path, items: AnyItems) -> Answers:
        return self.answers(self.pairs_table(path), items)

    def pairs_table(self, path: Path, role: str = "pairs") -> SourceTable:
        expected = ["winner", *self._choices.columns.values()]
        return self._without_index(self.table(path, role, expected))

    def answers(self, table: SourceTable, items: AnyItems) -> Answers:
        """Read a table of answers about these items."""
        ids, rows, n_items = self.lookup(table, items)
        self.choose(of_items=items.features if isinstance(items, Items) else None)
        if role := one_sided.lone_side(table, ids, self._choices):
            return self._one_side(table, ids, role)._moved(rows.take, n_items)
        pairs, reading = self._both_sides(table, ids)
        warn_if_unused(table, reading.unused)
        return pairs._moved(rows.take, n_items)

    @staticmethod
    def lookup(table: SourceTable, items: AnyItems) -> tuple[Ids, Ints, int]:
        """Return the ids that the table may mention, their rows, and the number of all items."""
        if isinstance(items, Items):
            return items.ids, np.arange(len(items.ids)), len(items.ids)
        return *items.named_in(table), items.n_rows

    def pairs_as_read(self, path: Path) -> tuple[Comparisons | Similarities, Reading]:
        """Take the items from the table of answers. The caller reports any unused columns."""
        return self._both_sides(self.pairs_table(path), None)

    def pairs_with_items(
        self,
        path: Path,
        id_column: str | None,
        ignore: Sequence[str] = (),
        categorical: Sequence[str] = (),
    ) -> tuple[Answers, Items]:
        """Take the items from the table of answers, with any features that it holds."""
        table = self.pairs_table(path)
        # Columns such as id_a go before the layout is found; features such as age, after.
        columns = {name: column for name in ignore if (column := table.find(name))}
        pairs, reading = self._both_sides(table.without(columns.values()), None)
        warn_if_unused(table, reading.unused)
        items = reading.items
        assert items is not None
        features = declared(items.features, [k for k in ignore if k not in columns], categorical)
        features = replace(features, id_column=id_column or (None if items.numbered else "id"))
        return pairs, with_photos(replace(items, features=features), self.photo_column)

    def target(self, path: Path, by: str | None = None) -> Target | dict[str, Target]:
        """Read a target, or one for each value of the column `by`."""
        table = self.table(path, "target", [*targets.HEADINGS, *self._target_columns.values()])
        target: Target | dict[str, Target]
        if by:
            target, account = targets.targets_in(table, by, self._target_columns, self._missing)
        else:
            target, account = targets.target_in(table, self._target_columns, self._missing)
        self.tell("Target", table, account)
        return target

    def labels(
        self,
        path: Path,
        items: AnyItems,
        numeric: bool | None,
        role: str = "labels",
        id_name: str | None = None,
    ) -> LabelColumn:
        """Read labels for some of the items. `role` picks a workbook's sheet."""
        features = items.features if isinstance(items, Items) else items.like
        wanted = id_name or features.id_column or "id"
        table = self.table(path, role, [wanted, "id"])
        labels = labels_in(table, items, wanted, self._label_column, numeric, self._missing)
        account = f"{count(len(labels.rows), 'label')} in {quote(labels.column)}."
        self.tell("Labels", table, account)
        return labels

    def filled(self, table: SourceTable, column: str, numeric: bool) -> SourceTable:
        """Leave out the rows whose label is empty or a code for none, and say so."""
        return filled_rows(table, column, numeric, self._missing)

    def text(self, path: Path, most_bytes: int) -> str:
        """Read a short file of plain text."""
        if len(content := read_span(path, slice(0, most_bytes + 1))) > most_bytes:
            raise InputError(
                f"{path} is longer than the limit of {most_bytes:,} bytes. Shorten it."
            )
        remedy = "Save it as plain text."
        if not (text := decode(content, str(path), self._hints.encoding, remedy=remedy)[0].strip()):
            raise InputError(f"{path} is empty. Check the path.")
        return text

    def has_named_sides(self, table: SourceTable) -> bool:
        """Return whether the names of a table's columns alone show pairs."""
        search = Search(table, None, self._choices)
        return set(search.named.values()) <= set(table.columns) and has_named_sides(search)

    def has_layout(self, table: SourceTable) -> bool:
        """Return whether a layout of pairs fits a table, even if it then needs an option."""
        if not set(Search(table, None, self._choices).named.values()) <= set(table.columns):
            return False
        choices = replace(self._choices, controls=(), where={}, pooled=())
        try:
            with collecting():
                read_layout(self._without_index(table), None, choices)
        except InputError as error:
            return not isinstance(error, NoLayoutError)
        return True

    def start_again(self) -> None:
        """Forget what has been read, so that the same files can be read in other roles."""
        self._has_read_standard_input = False
        self.choose(of_items=None)
        self.account.clear()

    def _first_part(
        self, path: Path, names: Sequence[str], whole: bool = False
    ) -> tuple[SourceTable, list[parts.Part]]:
        """Return all the items or, if they are many, the first few and the parts of the whole."""
        if path != STANDARD and path.is_dir():
            images = images_in(path, names[0], bool(self.photo_column), self.for_judges)
            if images is not None:
                return self._located(images, path), []
        table = self._table_or_parts(path, {name.casefold() for name in names})
        if isinstance(table, SourceTable):
            return self._located(table, path), []
        self.callback(native.close_idle)
        if whole:
            return self._located(parts.read_whole(table), path), []
        with collecting():  # Each pass over the parts has the same warnings.
            return self._located(table[0](), path), table

    def _table_or_parts(self, path: Path, expected: set[str]) -> SourceTable | list[parts.Part]:
        source = name_of(path)
        plain = self._from_standard_input() if path == STANDARD else parts.spooled(path, self)
        if self._scheduler and plain != path:
            warn(
                "read_here",
                "The workers can't read {where} in parts, so it is read here. Give a plain file.",
                where=Private.file(source),
            )
            self._scheduler = None
        always = bool(self._scheduler)
        if isinstance(plain, Path) and plain.is_dir():
            return parts.of_folder(plain, source, self._hints, expected, always)
        pieces = None
        if isinstance(plain, Path) and plain.is_file():
            pieces = parts.of_file(plain, source, self._hints, expected, always)
        if pieces:
            return pieces
        if self._scheduler:
            warn(
                "read_here",
                "The workers read only CSV and Parquet in parts, so {where} is read here.",
                where=Private.file(source),
            )
        return parse_table(plain, source, self._hints, "items", expected)

    def _with_rest(self, first: Items, table: SourceTable, rest: list[parts.Part]) -> AnyItems:
        if not rest:
            return with_photos(first, self.photo_column)
        if self._scheduler:
            self.enter_context(connected(self._scheduler))
        return LargeItems(rest, table, first, bool(self._scheduler))

    def table(self, path: Path, role: str, expected: Sequence[str]) -> SourceTable:
        """Read any table. `role` picks a workbook's sheet, and `expected` helps find the header."""
        folded = {name.casefold() for name in expected}
        plain = self._from_standard_input() if path == STANDARD else path
        return self._located(parse_table(plain, name_of(path), self._hints, role, folded), path)

    def _located(self, table: SourceTable, path: Path) -> SourceTable:
        """Note what the paths in a table's cells are relative to, and who reads its messages."""
        folder = path if path.is_dir() else path.parent
        dialect = replace(table.dialect, keywords=self._hints.keywords)
        return replace(table, folder=str(folder.absolute()), dialect=dialect)

    def _from_standard_input(self) -> Path | bytes:
        if self._has_read_standard_input:
            raise InputError("Standard input can be read only once. Give files for the rest.")
        self._has_read_standard_input = True
        if self.standard_input is None:
            self.standard_input = parts.spooled(STANDARD, self)
        return self.standard_input

    def _without_index(self, table: SourceTable) -> SourceTable:
        """Leave out a first column with no name, unless it names the rows of a matrix."""
        is_named = INDEX in self._choices.columns.values()
        if is_named or (INDEX in table.columns and row_items(table, INDEX)):
            return table
        return table.without([INDEX])

    def _one_side(self, table: SourceTable, ids: Ids, role: str) -> OneSided:
        if self._choices.controls:
            control = option(table, "--control", "control=")
            raise InputError(f"{table.source} has only the {role}s, so {control} does not apply.")
        rows, weight, unused = one_sided.read_side(table, ids, role, self._choices)
        warn_if_unused(table, unused)
        self.tell("Pairs", table, f"Only the {role} of each comparison.")
        kind = Winners if (role == "winner") != self._choices.reverse else Losers
        return kind(rows, n_items=len(ids), weight=weight)

    def _both_sides(
        self, table: SourceTable, ids: Ids | None
    ) -> tuple[Comparisons | Similarities, Reading]:
        reading = read_layout(table, ids, self._choices)
        self.tell("Pairs", table, reading.account)
        self.account["Example"] = reading.example
        if reading.direction:
            self.account["Direction"] = reading.direction
        n_items = len(reading.items.ids if reading.items else ids or ())
        return (Similarities if reading.alike else Comparisons)._of(reading, n_items), reading

    def tell(self, title: str, table: SourceTable, account: str) -> None:
        self.account[title] = f"{table.source} ({table.dialect.description}). {account}"


@contextmanager
def blaming(*paths: Path) -> Iterator[None]:
    """Add the files' names to an error about the answers as a whole."""
    try:
        yield
    except PairsError as error:
        raise InputError(f"{', '.join(map(name_of, paths))}: {error}") from error
