"""Answers that are numbers, or yes and no. They mean nothing until a name or the user says what."""

from itertools import combinations
from typing import NoReturn

import numpy as np

from pairlearn._data.layouts import words
from pairlearn._data.layouts.answer_cells import AnswerCells
from pairlearn._data.layouts.search import either, key
from pairlearn._data.tables.missing_codes import CODES
from pairlearn._utils.errors import InputError, listing
from pairlearn._utils.types import Bools, Floats

_SAYS_YES, _SAYS_NO = ("outcome", "first_wins", "same"), ("second_wins", "different")
_FEW = 4
"""More codes than these are a scale."""

Meanings = list[tuple[str, str]]


def read_codes(cells: AnswerCells, role: str, alike: bool | None, counted: Bools) -> Floats:
    """Return a share for each distinct cell, or NaN. `counted` marks the codes that are in use."""
    codes, markers = cells.codes, cells.sides.markers
    # The end of a scale is no -99, which is left for the caller to refuse.
    counted = counted & ~(np.isin(codes, CODES) & ((codes < -9) | (codes > 100)))
    codes = np.where(counted, codes, np.nan)
    if not len(seen := np.unique(codes[counted])):
        return codes
    if (scaled := _on_a_scale(cells, seen)) is not None:
        return scaled
    if role in _SAYS_YES + _SAYS_NO:
        # Beside many a 2, a 0 is no share, and may well be the tie.
        beyond = (((codes < 0) | (codes > 1)) & np.isnan(cells.given()))[cells.at]
        if not alike and len(seen) == 3 and beyond.sum() > max(2, 0.05 * len(beyond)):
            _refuse(cells, seen, alike)
        codes = (codes + 1) / 2 if alike and seen.tolist() == [-1, 1] else codes
        codes = np.where((codes >= 0) & (codes <= 1), codes, np.nan)
        return 1 - codes if role in _SAYS_NO else codes
    if role == "winner" and seen.tolist() == [1, 2] and "2" in markers:
        return np.select([codes == 1, codes == 2], [markers["1"], markers["2"]], np.nan)
    n_codes = counted[cells.at].sum()
    if n_codes == 1 < len(cells.at) or 10 * n_codes <= (~cells.empty)[cells.at].sum():
        return np.full(len(codes), np.nan)  # A stray number among words.
    return _refuse(cells, seen, alike)


def _on_a_scale(cells: AnswerCells, seen: Floats) -> Floats | None:
    """Place the codes between the two ends that the user explained. Of two codes, one will do."""
    ends = cells.scale_ends()
    are_outcomes = seen[0] >= 0 and seen[-1] <= 1 and set(ends) <= {0, 1}
    if len(ends) == 1:
        ((code, share),) = ends.items()
        others = [1 - code] if are_outcomes else seen[seen != code].tolist()
        ends |= {others[0]: 1 - share} if len(others) == 1 else {}
    if len(set(ends.values())) < 2:
        return None
    points = sorted(ends)
    along = np.interp(cells.codes, points, [ends[code] for code in points], np.nan, np.nan)
    if are_outcomes:
        return along
    outcome = np.interp(np.abs(along - 0.5), np.arange(4) / 6, [0.5, words.SLIGHT, words.PLAIN, 1])
    return np.where(along < 0.5, 1 - outcome, outcome)


def _refuse(cells: AnswerCells, seen: Floats, alike: bool | None) -> NoReturn:
    search = cells.search
    written = [
        key(cells.distinct[int((cells.codes == code).argmax())]) for code in seen[: _FEW + 1]
    ]
    high = key(cells.distinct[int((cells.codes == seen[-1]).argmax())])
    meanings = ["first", "second"] * (not alike) + ["same", "different"] * (alike is not False)
    if seen[0] >= 0 and seen[-1] <= 1:
        high = high if seen[-1] == 1 else "1"
    if len(seen) <= 2 or seen[-1] <= 1 <= seen[0] + 1:
        remedy = f"Say what {high} means, with {search.meanings(high, *meanings)}."
    else:
        remedy = "Say what each means."
        if ways := [] if alike or len(seen) > _FEW else _sides_and_ties(cells, seen, written):
            options = either(search.meaning(*way) for way in ways)
            remedy += f" For two sides and a tie, give whichever is true of {options}."
        if not (ways and len(seen) == 3):  # A scale of three is among those ways.
            up, down = (
                search.meaning((written[0], one), (high, other))
                for one, other in (meanings[:2], meanings[1::-1])
            )
            remedy += f" For a scale its two ends will do: {up} or {down}."
    shown = listing(cells.distinct.filter(np.isin(cells.codes, seen)).sort(), 5)
    raise InputError(
        f"{cells.place()} is ambiguous: the codes {shown} mean different things in different "
        f"exports. {remedy}"
    )


def _sides_and_ties(cells: AnswerCells, seen: Floats, written: list[str]) -> list[Meanings]:
    """Return the ways in which two codes are the sides and the rest are ties, the likeliest first.

    Of three codes any may be the tie. Of four, the sides are taken to be two neighbours.
    """
    times = [np.sum(cells.codes[cells.at] == code) for code in seen]
    sides = sorted(
        combinations(range(len(seen)), 2), key=lambda two: -times[two[0]] - times[two[1]]
    )
    if len(seen) > 3:
        sides = [(one, other) for one, other in sides if other == one + 1][:2]
    return [
        [
            (written[one], order[0]),
            (written[other], order[1]),
            *((cell, "tie") for k, cell in enumerate(written) if k not in (one, other)),
        ]
        for one, other in sides
        for order in (("first", "second"), ("second", "first"))
    ]
