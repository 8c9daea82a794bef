"""The codes for "no answer" in a file of values or of labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pairlearn._data.layouts.search import as_number
from pairlearn._data.tables.missing_codes import class_codes, missing_codes, spelled
from pairlearn._data.tables.parsing.notation import read_numbers
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._utils.errors import InputError, count, quote
from pairlearn._utils.types import Bools, Floats
from pairlearn._utils.warnings import Private


@dataclass(frozen=True)
class MissingCodes:
    given: tuple[float, ...] | None = None
    """None if the user has not said, and then what looks like a code is refused."""

    @classmethod
    def of(cls, words: Sequence[str]) -> "MissingCodes":
        codes = [word for word in words if word.lower() != "none"]
        if strange := [word for word in codes if np.isnan(as_number(word))]:
            raise InputError(f"--missing is {quote(strange[0])}. Give a number, or none.")
        return cls(tuple(map(as_number, codes)) if words else None)

    def find(self, table: SourceTable, column: str, numeric: bool = True) -> Bools:
        """Return the rows that hold a given code, and say that they are left out."""
        values = table.numbers(column) if numeric else read_numbers(table.columns[column]).values
        suspect = missing_codes(values) if numeric else class_codes(values)
        if self.given is None and suspect.any():
            raise _refusal(table.place(None, column), values[suspect])
        if (coded := np.isin(values, self.given or ())).any():
            table.warn(
                "missing_code",
                '{where}: left out {rows} with {codes}, given as a code for "no answer".',
                column=column,
                rows=count(int(coded.sum()), "row"),
                codes=Private(spelled(values[coded])),
            )
        if self.given and (kept := suspect & ~coded).any():
            table.warn(
                "unnamed_code",
                "{where}: {codes} is in {rows}, far from all the rest, and is used as it is. If "
                "it is a code too, give --missing for it.",
                column=column,
                rows=count(int(kept.sum()), "row"),
                codes=Private(spelled(values[kept])),
            )
        return coded


def _refusal(place: str, suspects: Floats) -> InputError:
    options = " ".join(f"--missing {code:.12g}" for code in np.unique(suspects))
    return InputError(
        f"{place}: {spelled(suspects)} is in {count(len(suspects), 'row')}, far from all the rest, "
        f'and may be a code for "no answer". To leave those rows out, give {options}. If the '
        "values are real, give --missing none."
    )
