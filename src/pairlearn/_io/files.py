"""The files that a command reads: items, pairs, a target, and labels."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.answers.one_sided import Losers, OneSided, Winners
from pairlearn._data.answers.similarities import Similarities
from pairlearn._data.dask_collections import connected
from pairlearn._data.encoders.encoder import Encoder
from pairlearn._data.tables.ids import Ids
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._data.targets.target import Target
from pairlearn._io import items as photos
from pairlearn._io import targets
from pairlearn._io.formats import native
from pairlearn._io.formats.grid import INDEX
from pairlearn._io.formats.sources import STANDARD, decode, name_of, read_span
from pairlearn._io.formats.tables import NO_HINTS, Hints, parse_table
from pairlearn._io.items import LargeItems, declared, find_id_column, items_of, warn_if_unused
from pairlearn._io.labels import Labels, read_labels
from pairlearn._io.parts import Part, find_parts, folder_parts, spooled
from pairlearn._io.targets import MissingCodes
from pairlearn._layouts import one_sided
from pairlearn._layouts.exports.two_tables import table_column
from pairlearn._layouts.inline import Items
from pairlearn._layouts.reader import Reading, read_pairs
from pairlearn._layouts.readers.matrices import row_items
from pairlearn._layouts.refusal import NoLayoutError
from pairlearn._layouts.search import Choices, Search
from pairlearn._layouts.sides import has_named_sides
from pairlearn._utils.errors import InputError, PairsError, count, quote
from pairlearn._utils.types import Ints
from pairlearn._utils.warnings import Private, collecting, warn

Answers = Comparisons | Similarities | OneSided
AnyItems = Items | LargeItems
_OTHER_ROLES = ("value", "count", "label")


class Inputs(ExitStack):
    """Reads one command's files, and keeps an account of how. Closing it removes any copies."""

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
        self._scheduler = scheduler
        columns = dict(columns or {})
        self._hints = hints
        self._named = {role: columns.pop(role) for role in _OTHER_ROLES if role in columns}
        self._choices = Choices.of(columns, means, reverse, None, all_rows, (), where, pool)
        self._missing = MissingCodes.of(missing)
        self._read_standard = False
        self._standard: Path | bytes | None = None
        self.glimpse: SourceTable | None = None
        """ITEMS, or their first part, as the file has them."""
        self.account: dict[str, str] = {}
        """A title for each file, and how it was read."""
        self.photo_column: str | None = None
        """If photos are to be read: the name of their column, where only the ids name them."""

    def items(
        self,
        path: Path,
        id_column: str | None = None,
        ignore: Sequence[str] = (),
        categorical: Sequence[str] = (),
    ) -> AnyItems:
        table, parts = self._first_part(path, [id_column or "id"])
        self.glimpse = table
        name = find_id_column(table, id_column or "id", sure=id_column is not None)
        table.require([name], "Add a column of ids, or name it with --id.")
        items = items_of(table, name)
        if INDEX in items.features.without(ignore).columns and table.text(INDEX).is_unique().all():
            table.warn(
                "index_column",
                "{where}: the first column has no name, and is left out as an index.",
            )
            items = replace(items, features=items.features.without([INDEX]))
        source = table_column(items.features.columns)
        if source and not items.ids.text.is_in(table.text(name).implode()).any():
            items = replace(
                items, features=items.features.without({source} - {*categorical, *ignore})
            )
        size = f"Read in {count(len(parts), 'part')}" if parts else count(len(items.ids), "item")
        self._tell("Items", table, f"{size}, with ids in {quote(name)}.")
        items = replace(items, features=declared(items.features, ignore, categorical))
        return self._with_rest(items, table, parts)

    def new_items(self, path: Path, encoder: Encoder, id_column: str | None) -> AnyItems:
        """Read items for a fitted model, whose id column is the default."""
        wanted = id_column or encoder.id_column or "id"
        table, parts = self._first_part(path, [wanted, *encoder.names[:100]])
        spare = table if id_column else table.without(encoder.names)
        name = table.find(wanted) or find_id_column(spare, wanted, sure=id_column is not None)
        if name in table.columns or id_column or encoder.id_column:
            table.require([name], "Add a column of ids, or name it with --id.")
            return self._with_rest(items_of(table, name), table, parts)
        table.warn(
            "no_ids", "{where} has no column 'id', so its rows are numbered from 1. --id names one."
        )
        numbers = np.arange(1, table.n_rows + 1)
        items = items_of(replace(table, columns=table.columns | {name: numbers}), name)
        return self._with_rest(replace(items, numbered=True), table, parts)

    def pairs(self, path: Path, items: AnyItems) -> Answers:
        return self.answers(self.pairs_table(path), items)

    def answers(self, table: SourceTable, items: AnyItems) -> Answers:
        ids, rows, n_items = self.lookup(table, items)
        self.choose(of_items=items.features if isinstance(items, Items) else None)
        return self._answers(table, ids)._moved(rows.take, n_items)

    def choose(self, **choices: Any) -> None:
        """Add to the `Choices` by which answers are read."""
        self._choices = replace(self._choices, **choices)

    @staticmethod
    def lookup(table: SourceTable, items: AnyItems) -> tuple[Ids, Ints, int]:
        """Return the ids that the table may mention, their rows, and the number of all items."""
        if isinstance(items, Items):
            return items.ids, np.arange(len(items.ids)), len(items.ids)
        return *items.named_in(table), items.n_rows

    def _answers(self, table: SourceTable, ids: Ids) -> Answers:
        if role := one_sided.lone_side(table, ids, self._choices):
            if self._choices.controls:
                raise InputError(
                    f"{table.source} has only the {role}s, so --control does not apply."
                )
            rows, weight, unused = one_sided.read_side(table, ids, role, self._choices)
            warn_if_unused(table, unused)
            self._tell("Pairs", table, f"Only the {role} of each comparison.")
            kind = Winners if (role == "winner") != self._choices.reverse else Losers
            return kind(rows, n_items=len(ids), weight=weight)
        pairs, read = self._pairs(table, ids)
        warn_if_unused(table, read.unused)
        return pairs

    def pairs_as_read(self, path: Path) -> tuple[Comparisons | Similarities, Reading]:
        """Take the items from the table of answers. The caller reports any unused columns."""
        return self._pairs(self.pairs_table(path), None)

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
        columns = {name: found for name in ignore if (found := table.find(name))}
        pairs, read = self._pairs(table.without(columns.values()), None)
        warn_if_unused(table, read.unused)
        items = read.items
        assert items is not None
        rest = [name for name in ignore if name not in columns]
        features = declared(items.features, rest, categorical)
        features = replace(features, id_column=id_column or (None if items.numbered else "id"))
        return pairs, photos.with_photos(replace(items, features=features), self.photo_column)

    def target(self, path: Path, by: str | None = None) -> Target | dict[str, Target]:
        named = {role: name for role, name in self._named.items() if role != "label"}
        table = self._table(path, "target", [*targets.HEADINGS, *named.values()])
        read: Any = partial(targets.read_targets, by=by) if by else targets.read_target
        target, account = read(table, named=named, missing=self._missing)
        self._tell("Target", table, account)
        return target

    def labels(
        self,
        path: Path,
        items: AnyItems,
        numeric: bool,
        role: str = "labels",
        id_name: str | None = None,
    ) -> Labels:
        features = items.features if isinstance(items, Items) else items.like
        wanted = id_name or features.id_column or "id"
        table = self._table(path, role, [wanted, "id"])
        found = read_labels(table, items, wanted, self._named.get("label"), numeric, self._missing)
        self._tell("Labels", table, f"{count(len(found.rows), 'label')} in {quote(found.column)}.")
        return found

    def text(self, path: Path, most_bytes: int) -> str:
        if len(content := read_span(path, slice(0, most_bytes + 1))) > most_bytes:
            raise InputError(
                f"{path} is longer than the limit of {most_bytes:,} bytes. Shorten it."
            )
        remedy = "Save it as plain text."
        if not (text := decode(content, str(path), self._hints.encoding, remedy=remedy)[0].strip()):
            raise InputError(f"{path} is empty. Check the path.")
        return text

    def pairs_table(self, path: Path) -> SourceTable:
        return self._less_index(
            self._table(path, "pairs", ["winner", *self._choices.columns.values()])
        )

    def _less_index(self, table: SourceTable) -> SourceTable:
        """A first column with no name only numbers the rows, unless they are a matrix's."""
        if INDEX in self._choices.columns.values() or (
            INDEX in table.columns and row_items(table, INDEX)
        ):
            return table
        return table.without([INDEX])

    def reads_as_pairs(self, table: SourceTable, by_names: bool) -> bool:
        """Return whether a layout fits the table or, `by_names`, its names alone show pairs."""
        search = Search(table, None, self._choices)
        if not set(search.named.values()) <= set(table.columns):
            return False
        if by_names:
            return has_named_sides(search)
        choices = replace(self._choices, controls=(), where={}, pooled=())
        try:
            with collecting():
                read_pairs(self._less_index(table), None, choices)
        except InputError as error:
            return not isinstance(error, NoLayoutError)
        return True

    def start_again(self) -> None:
        self._read_standard = False
        self.choose(of_items=None)
        self.account.clear()

    def _pairs(
        self, table: SourceTable, ids: Ids | None
    ) -> tuple[Comparisons | Similarities, Reading]:
        read = read_pairs(table, ids, self._choices)
        self._tell("Pairs", table, read.account)
        self.account["Example"] = read.example
        if read.direction:
            self.account["Direction"] = read.direction
        n_items = len(read.items.ids if read.items else ids or ())
        return (Similarities if read.alike else Comparisons)._of(read, n_items), read

    def _table(self, path: Path, role: str, expected: Sequence[str]) -> SourceTable:
        folded = {name.casefold() for name in expected}
        plain = self._from_standard_input() if path == STANDARD else path
        return photos.located(parse_table(plain, name_of(path), self._hints, role, folded), path)

    def _first_part(
        self, path: Path, names: Sequence[str]
    ) -> tuple[SourceTable, list[Part] | None]:
        """Return all the items or, if they are many, the first few and the parts of the whole."""
        table, parts = None, None
        if path != STANDARD and path.is_dir():
            table = photos.images_in(path, name_of(path), names[0], bool(self.photo_column))
        if table is None:
            table, parts = self._first_of_tables(path, names)
        return photos.located(table, path), parts

    def _first_of_tables(
        self, path: Path, names: Sequence[str]
    ) -> tuple[SourceTable, list[Part] | None]:
        source, expected = name_of(path), {name.casefold() for name in names}
        plain = self._from_standard_input() if path == STANDARD else spooled(path, self)
        parts: list[Part] | SourceTable | None = None
        if self._scheduler and plain != path:
            warn(
                "read_here",
                "The workers can't read {where} in parts, so it is read here. Give a plain file.",
                where=Private.file(source),
            )
            self._scheduler = None
        if isinstance(plain, Path) and (plain.is_file() or plain.is_dir()):
            find = folder_parts if plain.is_dir() else find_parts
            parts = find(plain, source, self._hints, expected, bool(self._scheduler))
        if isinstance(parts, SourceTable):
            return parts, None
        if parts:
            with collecting():  # Each pass over the parts has the same warnings.
                return parts[0](), parts
        if self._scheduler:
            warn(
                "read_here",
                "The workers read only CSV and Parquet in parts, so {where} is read here.",
                where=Private.file(source),
            )
        return parse_table(plain, source, self._hints, "items", expected), None

    def _with_rest(self, first: Items, table: SourceTable, parts: list[Part] | None) -> AnyItems:
        if not parts:
            return photos.with_photos(first, self.photo_column)
        self.callback(native.close_idle)
        if self._scheduler:
            self.enter_context(connected(self._scheduler))
        return LargeItems(parts, table, first, bool(self._scheduler))

    def _from_standard_input(self) -> Path | bytes:
        if self._read_standard:
            raise InputError("Standard input can be read only once. Give files for the rest.")
        self._read_standard = True
        if self._standard is None:
            self._standard = spooled(STANDARD, self)
        return self._standard

    def _tell(self, title: str, table: SourceTable, account: str) -> None:
        self.account[title] = f"{table.source} ({table.dialect.description}). {account}"


@contextmanager
def blaming(*paths: Path) -> Iterator[None]:
    """Add the file's name to an error about the answers as a whole."""
    try:
        yield
    except PairsError as error:
        raise InputError(f"{', '.join(map(name_of, paths))}: {error}") from error
