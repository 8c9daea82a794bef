"""The codes for "no answer" in a file of values or of labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pairlearn._data.layouts.search import as_number
from pairlearn._data.tables.missing_codes import class_codes, missing_codes, spelled
from pairlearn._data.tables.parsing.notation import read_numbers
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils.errors import InputError, count, quote
from pairlearn._utils.types import Bools
from pairlearn._utils.warnings import Private


@dataclass(frozen=True)
class MissingCodes:
    given: tuple[float, ...] | None = None
    """None stands for those that the values show."""

    @classmethod
    def of(cls, words: Sequence[str]) -> "MissingCodes":
        codes = [word for word in words if word.lower() != "none"]
        if strange := [word for word in codes if np.isnan(as_number(word))]:
            raise InputError(f"--missing is {quote(strange[0])}. Give a number, or none.")
        return cls(tuple(map(as_number, codes)) if words else None)

    def find(self, table: SourceTable, column: str, numeric: bool = True) -> Bools:
        """Return the rows that hold a code, and say that they are left out."""
        values = table.numbers(column) if numeric else read_numbers(table.columns[column]).values
        if self.given is None:
            coded = missing_codes(values) if numeric else class_codes(values)
        else:
            coded = np.isin(values, self.given)
        if coded.any():
            table.warn(
                "missing_code",
                '{where}: left out {rows} with {codes}, taken as a code for "no answer".{undo}',
                column=column,
                rows=count(int(coded.sum()), "row"),
                codes=Private(spelled(values[coded])),
                undo=" If it is real, give --missing none." * (self.given is None),
            )
        return coded
