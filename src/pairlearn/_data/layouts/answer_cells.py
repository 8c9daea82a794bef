"""The distinct cells of some columns of answers, so that each is read once."""

from collections.abc import Callable, Sequence
from typing import NoReturn

import numpy as np
import polars as pl

from pairlearn._data.layouts import words
from pairlearn._data.layouts.search import OUTCOMES, Search, as_number, key
from pairlearn._data.tables.cells import factorised
from pairlearn._data.tables.ids import loosely
from pairlearn._utils.errors import listing
from pairlearn._utils.types import Bools, Floats

_MOST_WORDS = 2_000
_FEW_CODES = 11


class AnswerCells:
    """One column of answers, or one for each judge, end to end. `sides` are the columns of ids.

    Arrays have an entry for each distinct cell, with NaN for none. `at` spreads them over all.
    """

    def __init__(self, search: Search, columns: Sequence[str], sides: Sequence[str] = ()) -> None:
        self.search, self.columns, self.sides = search, columns, words.Sides(sides)
        table = search.table
        text = pl.concat([table.text(name).rename("") for name in columns]).fill_null("")
        self.distinct, self.at = factorised(text)
        self.empty = (self.distinct == "").to_numpy()
        self.by_id = np.full(len(text), np.nan)
        """For all cells: 1 if it is the first id of its row, and 0 if the second."""
        if sides:
            ids = [pl.concat([table.text(side).rename("")] * len(columns)) for side in sides]
            first, second = (text.eq_missing(each) for each in ids)
            itself = ids[0].eq_missing(ids[1])
            # A spreadsheet may have made 7 of 007, unless 7 is an id of its own.
            other = ~(first | second) & ~text.is_in(pl.concat(ids).unique().implode())
            if self.distinct.str.contains(r"^-?\d|[^\x00-\x7f]").any():
                first, second = (
                    exact | (other & loosely(text).eq_missing(loosely(each)))
                    for exact, each in zip((first, second), ids, strict=True)
                )
            self.by_id = np.where((first != second) | (first & itself), first, np.nan)
        plain = self.distinct.cast(pl.Float64, strict=False).to_numpy()
        # Of a million distinct ids or shares few can be words, so only the likeliest are tried.
        likely = np.bincount(self.at, np.isnan(self.by_id) + 1e-9) + np.isnan(plain) / 2
        self._words = {int(k): self.distinct[int(k)] for k in np.argsort(-likely)[:_MOST_WORDS]}
        yes_no = self.each(lambda cell: words.YES_NO.get(cell.lower()))
        numbers = np.where(np.isfinite(plain), plain, self.each(as_number))
        self.codes = np.where(np.isnan(yes_no), numbers, yes_no)
        """Numbers, with 1 for yes and 0 for no."""

    def each(self, read: Callable[[str], float | None]) -> Floats:
        found = np.full(len(self.distinct), np.nan)
        found[list(self._words)] = np.array([read(cell) for cell in self._words.values()], float)
        return found

    def given(self) -> Floats:
        """Return the shares that the user gave to cells."""
        means = self.search.choices.means
        outcomes = {cell: OUTCOMES.get(word, as_number(word)) for cell, word in means.items()}
        return self.each(lambda cell: outcomes.get(key(cell)))

    def said(self, *meanings: str) -> Bools:
        """Find the cells to which the user gave one of these meanings."""
        return self.each(lambda cell: self.search.choices.means.get(key(cell)) in meanings) == 1

    def are_answers(self, codes: bool) -> bool:
        """Return whether most filled cells could be answers. With `codes`, bare numbers count."""
        return self.explained(codes) > 0.5

    def explained(self, codes: bool) -> float:
        """Return the share of the filled cells that could be answers, or say that there is none.

        With `codes`, numbers count if they are few, are shares, or lie on the user's scale.
        """
        readings = self.each(self.sides.outcome), self.each(words.likeness), self.given()
        known = ~np.isnan(readings).all(axis=0) | self.said("skip")
        seen = self.codes[~np.isnan(self.codes)]
        if codes and (len(seen) <= _FEW_CODES or ((seen >= 0) & (seen <= 1)).all()):
            known |= ~np.isnan(self.codes)
        elif codes and len(ends := self.scale_ends()) > 1:
            known |= (self.codes >= min(ends)) & (self.codes <= max(ends))
        filled = ~self.empty[self.at]
        answered = (known[self.at] | ~np.isnan(self.by_id))[filled]
        if 2 * answered.sum() > len(answered):
            declined = self.each(lambda cell: words.phrase(cell[:100]) in words.NO_ANSWER) == 1
            answered |= declined[self.at][filled]
        return float(answered.sum() / max(len(answered), 1))

    def scale_ends(self) -> dict[float, float]:
        """Return the codes that the user gave to one side or the other, each with its outcome."""
        return {
            code: OUTCOMES[word]
            for cell, word in self.search.choices.means.items()
            if OUTCOMES.get(word) in (0, 1)
            and not np.isnan(code := words.YES_NO.get(cell, as_number(cell)))
        }

    @property
    def are_codes(self) -> bool:
        """Whether every filled cell is a number, or yes or no."""
        return bool((self.empty | ~np.isnan(self.codes)).all())

    @property
    def are_ids(self) -> bool:
        """Whether most filled cells are one of their row's two ids."""
        return bool(2 * (~np.isnan(self.by_id)).sum() > (~self.empty)[self.at].sum())

    def place(self) -> str:
        return f"{self.search.table.source}, column {listing(self.columns, 3)}"

    def fail(self, bad: Bools, problem: str, remedy: str) -> NoReturn:
        """`bad` has an entry for all cells."""
        by_column = bad.reshape(len(self.columns), -1)
        k = int(by_column.any(axis=1).argmax())
        self.search.table.fail(by_column[k], self.columns[k], problem, remedy)
