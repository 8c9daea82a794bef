"""What a column of answers says: in ids, in words, or in codes.

The distinct cells of some columns of answers, so that each is read once.

Answers that are numbers, or yes and no. They mean nothing until a name or the user says what.
"""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NoReturn

import numpy as np
import polars as pl

from pairlearn._data.tables.cells import factorised
from pairlearn._data.tables.ids import loosely
from pairlearn._data.tables.missing_codes import CODES
from pairlearn._layouts import words
from pairlearn._layouts.search import OUTCOMES, Search, as_number, either, key
from pairlearn._utils.errors import InputError, count, listing
from pairlearn._utils.types import Bools, Floats, Ints
from pairlearn._utils.warnings import Private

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


_MOST_SUGGESTED = 8


def read_answers(cells: AnswerCells, role: str) -> tuple[bool, Floats]:
    """Return whether the answers are similarities, and their shares, with NaN for no answer."""
    search, at, given = cells.search, cells.at, cells.given()
    # A judge who has a column need not answer every row.
    skipped = cells.said("skip") | (cells.empty & (len(cells.columns) > 1))
    missing = cells.empty & np.isnan(given) & ~skipped
    if missing.any() and _is_tidy(cells):
        n_rows, row = count(int(missing[at].sum()), "row"), int(missing[at].argmax())
        search.left_out.append(f"{n_rows} with no answer yet, from {search.table.row_name(row)}")
        skipped |= missing
    elif missing.any():
        remedy = f"Fill it in, or leave such rows out with {search.meaning(('', 'skip'))}."
        cells.fail(missing[at], "the value is missing", remedy)
    alike = _are_alike(cells, role)
    if not alike and _are_ids(cells, role, skipped | ~np.isnan(given)):
        outcomes = _from_ids(cells, given)
    else:
        found = cells.each(words.likeness) if alike else _from_words(cells, given, skipped)
        coded = ~np.isnan(cells.codes) & ~skipped
        if (coded & np.isnan(given)).any():
            found = np.where(coded, read_codes(cells, role, alike, coded), found)
        outcomes = np.where(np.isnan(given), found, given)[at]
        if not alike and (np.isnan(cells.each(cells.sides.by_name)) & ~skipped).any():
            _require_places(cells)
    if (unknown := np.isnan(outcomes) & ~skipped[at]).any():
        usual = "first, second, tie or one of the row's two ids"
        if role in ("outcome", "first_wins", "second_wins") or alike:
            usual = "1 or 0, yes or no, true or false, or a share from 0 to 1"
        option = _suggestion(cells, np.unique(at[unknown]), bool(alike))
        problem = "{} names no winner" if usual.startswith("first") else "{} is no answer"
        cells.fail(unknown, problem, f"Write {usual}; or say what it means, with {option}.")
    if n_skipped := int(cells.said("skip")[at].sum()):
        search.left_out.append(f"{count(n_skipped, 'answer')} that you said to skip")
    return bool(alike), np.where(skipped[at], np.nan, outcomes)


def _suggestion(cells: AnswerCells, unknown: Ints, alike: bool) -> str:
    """Give one option only where the cells show what they mean. A guess may be backwards."""
    texts = [cells.distinct[int(k)] for k in unknown[:_MOST_SUGGESTED]]
    coded = np.isin(cells.codes[unknown], CODES) & (np.abs(cells.codes[unknown]) > 9)

    def meaning(cell: str, is_code: bool) -> str | None:
        if is_code or words.phrase(cell[:100]) in words.NO_ANSWER:
            return "skip"
        side = None if alike or not np.isnan(as_number(cell)) else cells.sides.mentioned(cell)
        return None if side is None else "first" if side else "second"

    found = {cell: meaning(cell, is_code) for cell, is_code in zip(texts, coded, strict=False)}
    if found[texts[0]]:
        return cells.search.meaning(*((cell, word) for cell, word in found.items() if word))
    possible = ("same", "different") if alike else ("first", "second", "tie")
    return "whichever is true of " + cells.search.meanings(texts[0], *possible, "skip")


def _is_tidy(cells: AnswerCells) -> bool:
    """Such a table may be a list of questions. In an export, an empty cell may be a tie."""
    taken = cells.search.taken
    used = [name.casefold() for role in ("first", "second") for name in taken.get(role, ())]
    answers = "winner", "outcome", "same"
    return used == ["first", "second"] and cells.columns[0].casefold() in answers


def _are_alike(cells: AnswerCells, role: str) -> bool | None:
    """Return None if nothing shows which question was asked. "Same" answers either."""
    told, meanings = cells.search.choices.alike, set(cells.search.choices.means.values())
    if told is not None or role != "answer":
        return role in ("same", "different") if told is None else told
    if meanings & {"same", "different", "first", "second"}:
        return not meanings & {"first", "second"}
    of_likeness, of_order = (
        ~np.isnan(cells.each(f)) for f in (words.likeness, cells.sides.outcome)
    )
    ordered = (of_order & ~of_likeness)[cells.at].sum()
    ordered += (~np.isnan(cells.by_id) & np.isnan(cells.codes)[cells.at]).sum()
    alike = (of_likeness & ~of_order)[cells.at].sum()
    return bool(alike > ordered) if alike or ordered else bool(of_likeness.any()) or None


def _are_ids(cells: AnswerCells, role: str, settled: Bools) -> bool:
    """Tell ids from words and codes, such as A and 2, that now and then are an id too."""
    is_id = ~np.isnan(cells.by_id)
    found = np.unique(cells.at[is_id])
    if (
        not len(found)
        or cells.said("first", "second")[found].any()
        or role not in ("winner", "answer")
    ):
        return False
    if role == "answer" and np.isin(cells.codes[found], (0, 1, 2)).all():
        return False
    others = settled | ~np.isnan(cells.each(words.among_ids))
    return bool(others[cells.at][~is_id].all() or (is_id.mean() > 0.5 and len(found) > 2))


def _from_ids(cells: AnswerCells, given: Floats) -> Floats:
    tidy = cells.each(lambda cell: words.TIDY.get(cell.lower()))
    if (unclear := np.abs(tidy[cells.at] - cells.by_id) > 0).any():
        problem = "{} is both an id in this row and the word for another answer"
        cells.fail(unclear, problem, "Rename that item, or use the columns winner,loser.")
    by_word = np.where(np.isnan(given), cells.each(words.among_ids), given)
    return np.where(np.isnan(cells.by_id), by_word[cells.at], cells.by_id)


def _from_words(cells: AnswerCells, given: Floats, skipped: Bools) -> Floats:
    def part(name: str) -> Floats:
        return cells.each(lambda cell: getattr(cells.sides.graded(cell), name, None))

    named, side, strength = cells.each(cells.sides.by_name), part("side"), part("strength")
    graded = ~np.isnan(side) & np.isnan(named) & ~skipped
    plain = words.PLAIN if (strength[graded] > 0).any() else 1.0
    outcome = np.select([strength < 0, strength == 0], [words.SLIGHT, plain], 1.0)
    if (bare := graded & (part("names_a_side") == 0)).any():
        told = bare & cells.said("first", "second")
        if (given != side)[told].any():
            side = np.where(bare, 1 - side, side)
        elif not told.any() and not cells.search.choices.reverse:
            _warn_if_direction_is_guessed(
                cells, int(np.where(bare, outcome + side, 0).argmax()), side
            )
    return np.where(graded, np.select([side == 1, side == 0], [outcome, 1 - outcome], 0.5), named)


def _warn_if_direction_is_guessed(cells: AnswerCells, k: int, side: Floats) -> None:
    cell, meaning = cells.distinct[k], cells.search.meaning
    this, other = ("first", "second") if side[k] else ("second", "first")
    cells.search.table.warn(
        "guessed_direction",
        "{where}, column {columns}: answers such as {cell} are read as statements about the first "
        "item. Confirm that with {same}, or turn the scale round with {turned}.",
        columns=listing(cells.columns, 3),
        cell=Private.cell(cell),
        same=Private(meaning((cell, this)), meaning(("…", this))),
        turned=Private(meaning((cell, other)), meaning(("…", other))),
    )


def _require_places(cells: AnswerCells) -> None:
    search = cells.search
    if not (cells.sides.placed or {"first", "second"} & set(search.named)):
        one, other = search.taken["first"] + search.taken["second"]
        raise InputError(
            f"{search.table.source}: the answers name a side, but the columns "
            f"{listing([one, other])} don't say which is the first. Say which, with "
            f"{search.option(first=one, second=other)} or {search.option(first=other, second=one)}."
        )
