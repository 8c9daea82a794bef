"""What a table's source, and its user, say about numbers and dates that can be read two ways."""

from dataclasses import dataclass
from typing import Literal

from pairlearn._data.tables.parsing.notation import MARKS, ORDERS

Habit = Literal["frame", "typed", "commas", "semicolons", "unknown"]
"""Workbooks, JSON and Parquet are typed: a number in them comes to us with a decimal point."""


@dataclass(frozen=True)
class Dialect:
    habit: Habit = "frame"
    decimal: str | None = None
    dates: str | None = None
    description: str = ""
    """The file's format, in words."""

    def declared(self, ways: tuple[str, str], cell: str) -> str | None:
        if ways == ORDERS:
            return self.dates
        return "." if self.habit == "typed" and "." in cell else self.decimal

    def guess(
        self, ways: tuple[str, str], cell: str, shown: set[str | None]
    ) -> tuple[str | None, str]:
        """Return the way that the other columns or the format imply, and any warning of `cell`."""
        way = next(iter(shown)) if len(shown) == 1 else None
        if ways != MARKS:
            return way, ""
        point = "." in cell
        if point and self.habit == "frame":
            return ".", ""
        if way == "," and point:
            return way, (
                "{cell} is read as thousands, since other columns have decimal commas. "
                "If its point is a decimal one, give --decimal point."
            )
        if way or self.habit == "commas":
            return way or ".", ""
        if point and self.habit == "unknown":
            return ".", (
                "{cell} is read with a decimal point. If that marks the thousands, give "
                "--decimal comma."
            )
        return None, ""

    def unclear(self, dates: bool) -> tuple[str, str]:
        """Return the problem and the remedy for a cell that nothing settles."""
        if dates:
            problem = "{} could have the day or the month first"
            option = "Give --dates day-first or --dates month-first."
        else:
            problem = "the mark in {} could be a decimal one, or stand between the thousands"
            option = "Give --decimal point or --decimal comma."
        convert = f"Convert the column to {'dates' if dates else 'numbers'}."
        return problem, convert if self.habit == "frame" else option
