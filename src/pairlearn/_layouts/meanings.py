"""What a column of answers says: in ids, in words, or in codes.

Codes are numbers, or yes and no. They mean nothing until a column's name or the user says what.
"""

from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np
import polars as pl

from pairlearn._data.tables.cells import factorised
from pairlearn._data.tables.ids import loosely
from pairlearn._data.tables.missing_codes import CODES
from pairlearn._layouts import words
from pairlearn._layouts.search import BY_PLACE, OUTCOMES, Search, as_number, either, key
from pairlearn._utils.arrays import Bools, Floats, Ints
from pairlearn._utils.errors import InputError, count, listing
from pairlearn._utils.warnings import Private

_SAYS_YES, _SAYS_NO = ("outcome", "first_wins", "same"), ("second_wins", "different")
"""The roles whose names say what 1 means."""
_MOST_WORDS, _MOST_SUGGESTED = 2_000, 8
_LONGEST_SCALE = 11
_FEW_CODES = 4
"""More codes than these are a scale."""


class AnswerCells:
    """One column of answers, or one for each judge, end to end. `sides` are the columns of ids.

    Each distinct cell is read once. Arrays have an entry for each of those, with NaN for none, and
    `at` spreads them over all cells.
    """

    def __init__(self, search: Search, columns: Sequence[str], sides: Sequence[str] = ()) -> None:
        self.search, self.columns, self.sides = search, columns, words.SideWords(sides)
        text = search.stacked(columns).fill_null("")
        self.distinct, self.at = factorised(text)
        self.empty = (self.distinct == "").to_numpy()
        self.by_id = self._match_ids(text, sides) if sides else np.full(len(text), np.nan)
        """For all cells: 1 if it is the first id of its row, and 0 if the second."""
        plain = self.distinct.cast(pl.Float64, strict=False).to_numpy()
        # Of a million distinct ids or shares few can be words, so only the likeliest are tried.
        likely = np.bincount(self.at, np.isnan(self.by_id) + 1e-9) + np.isnan(plain) / 2
        self._tried = np.argsort(-likely)[:_MOST_WORDS]
        self._words = self.distinct.gather(self._tried).to_list()
        yes_no = self.read(lambda cell: words.YES_NO.get(cell.lower()))
        numbers = np.where(np.isfinite(plain), plain, self.read(as_number))
        self.codes = np.where(np.isnan(yes_no), numbers, yes_no)
        """Numbers, with 1 for yes and 0 for no."""
        shares = {
            c: OUTCOMES.get(word, as_number(word)) for c, word in search.choices.means.items()
        }
        self.stated = self.read(lambda cell: shares.get(key(cell)) if shares else None)
        """The shares that the user gave to cells."""

    def _match_ids(self, text: pl.Series, sides: Sequence[str]) -> Floats:
        ids = [self.search.stacked([side] * len(self.columns)) for side in sides]
        matches = [text.eq_missing(side) for side in ids]
        if self.distinct.str.contains(r"^-?\d|[^\x00-\x7f]").any():
            # A spreadsheet may have made 7 of 007, unless 7 is an id of its own.
            no_id, loose = ~text.is_in(pl.concat(ids).unique().implode()), loosely(text)
            matches = [matches[k] | (no_id & loose.eq_missing(loosely(ids[k]))) for k in (0, 1)]
        first, second = matches
        return np.where((first != second) | (first & ids[0].eq_missing(ids[1])), first, np.nan)

    def read(self, reader: Callable[[str], float | None]) -> Floats:
        values = np.full(len(self.distinct), np.nan)
        values[self._tried] = np.array([reader(cell) for cell in self._words], float)
        return values

    def said(self, *meanings: str) -> Bools:
        """Find the cells to which the user gave one of these meanings."""
        return self.read(lambda cell: self.search.meant(cell) in meanings) == 1

    def are_answers(self, codes: bool) -> bool:
        """Return whether most filled cells could be answers. With `codes`, bare numbers count."""
        return self.explained(codes) > 0.5

    def explained(self, codes: bool) -> float:
        """Return the share of the filled cells that could be answers, or say that there is none.

        With `codes`, numbers count if they are few, are shares, or lie on the user's scale.
        """
        readings = self.read(self.sides.outcome), self.read(words.likeness), self.stated
        known = ~np.isnan(readings).all(axis=0) | self.said("skip")
        seen = self.codes[~np.isnan(self.codes)]
        if codes and (len(seen) <= _LONGEST_SCALE or ((seen >= 0) & (seen <= 1)).all()):
            known |= ~np.isnan(self.codes)
        elif codes and len(ends := self.scale_ends()) > 1:
            known |= (self.codes >= min(ends)) & (self.codes <= max(ends))
        filled = ~self.empty[self.at]
        answered = (known[self.at] | ~np.isnan(self.by_id))[filled]
        if 2 * answered.sum() > len(answered):
            answered |= (self.read(words.declines) == 1)[self.at][filled]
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


def read_answers(cells: AnswerCells, role: str) -> tuple[bool, Floats]:
    """Return whether the answers are similarities, and their shares, with NaN for no answer."""
    skipped = _skipped(cells)
    alike = _are_alike(cells, role)
    if not alike and _name_the_winner(cells, role, skipped):
        outcomes = _from_ids(cells)
    else:
        outcomes = _from_words_and_codes(cells, role, alike, skipped)[cells.at]
    if (unknown := np.isnan(outcomes) & ~skipped[cells.at]).any():
        problem, usual = "{} names no winner", "first, second, tie or one of the row's two ids"
        if alike or role in ("outcome", "first_wins", "second_wins"):
            problem = "{} is no answer"
            usual = "1 or 0, yes or no, true or false, or a share from 0 to 1"
        option = _suggestion(cells, np.unique(cells.at[unknown]), bool(alike))
        remedy = f"Write {usual}; or say what it means, with {option}."
        cells.search.fail(unknown, cells.columns, problem, remedy)
    if n_skipped := int(cells.said("skip")[cells.at].sum()):
        cells.search.left_out.append(f"{count(n_skipped, 'answer')} that you said to skip")
    return bool(alike), np.where(skipped[cells.at], np.nan, outcomes)


def _skipped(cells: AnswerCells) -> Bools:
    """Find the distinct cells that give no answer. An empty one may need the user to say so."""
    search, skipped = cells.search, cells.said("skip")
    if len(cells.columns) > 1:  # A judge who has a column need not answer every row.
        return skipped | cells.empty
    missing = cells.empty & np.isnan(cells.stated) & ~skipped
    if (rows := missing[cells.at]).any():
        # The tidy layout may be a list of questions. In an export, an empty cell may be a tie.
        used = [name.casefold() for name in (*search.taken_as(*BY_PLACE), *cells.columns)]
        if used not in [[*BY_PLACE, answer] for answer in ("winner", "outcome", "same")]:
            remedy = f"Fill it in, or leave such rows out with {search.meaning(('', 'skip'))}."
            search.fail(rows, cells.columns, "the value is missing", remedy)
        first = search.table.row_name(int(rows.argmax()))
        search.left_out.append(f"{count(int(rows.sum()), 'row')} with no answer yet, from {first}")
    return skipped | missing


def _are_alike(cells: AnswerCells, role: str) -> bool | None:
    """Return whether the question was of likeness, or None if nothing shows it."""
    choices = cells.search.choices
    if choices.alike is not None:
        return choices.alike
    if role != "answer":
        return role in ("same", "different")
    if stated := set(choices.means.values()) & {"same", "different", *BY_PLACE}:
        return stated.isdisjoint(BY_PLACE)
    # A word such as "same" answers either question.
    of_likeness = ~np.isnan(cells.read(words.likeness))
    of_order = ~np.isnan(cells.read(cells.sides.outcome))
    n_ordered = (of_order & ~of_likeness)[cells.at].sum()
    n_ordered += (~np.isnan(cells.by_id) & np.isnan(cells.codes)[cells.at]).sum()
    n_alike = (of_likeness & ~of_order)[cells.at].sum()
    if n_alike or n_ordered:
        return bool(n_alike > n_ordered)
    return True if of_likeness.any() else None


def _name_the_winner(cells: AnswerCells, role: str, skipped: Bools) -> bool:
    """Tell ids from words and codes, such as A and 2, that now and then are an id too."""
    is_id = ~np.isnan(cells.by_id)
    ids = np.unique(cells.at[is_id])
    if not len(ids) or role not in ("winner", "answer") or cells.said(*BY_PLACE)[ids].any():
        return False
    if role == "answer" and np.isin(cells.codes[ids], (0, 1, 2)).all():
        return False
    settled = skipped | ~np.isnan(cells.stated) | ~np.isnan(cells.read(words.among_ids))
    return bool(settled[cells.at][~is_id].all() or (is_id.mean() > 0.5 and len(ids) > 2))


def _from_ids(cells: AnswerCells) -> Floats:
    tidy = cells.read(lambda cell: words.TIDY.get(cell.lower()))
    if (unclear := np.abs(tidy[cells.at] - cells.by_id) > 0).any():
        problem = "{} is both an id in this row and the word for another answer"
        remedy = "Rename that item, or use the columns winner,loser."
        cells.search.fail(unclear, cells.columns, problem, remedy)
    by_word = np.where(np.isnan(cells.stated), cells.read(words.among_ids), cells.stated)
    return np.where(np.isnan(cells.by_id), by_word[cells.at], cells.by_id)


def _from_words_and_codes(
    cells: AnswerCells, role: str, alike: bool | None, skipped: Bools
) -> Floats:
    search = cells.search
    shares = cells.read(words.likeness) if alike else _from_grades(cells, skipped)
    coded = ~np.isnan(cells.codes) & ~skipped
    if (coded & np.isnan(cells.stated)).any():
        shares = np.where(coded, _from_codes(cells, role, alike, coded), shares)
    name_a_side = not alike and (np.isnan(cells.read(cells.sides.by_name)) & ~skipped).any()
    if name_a_side and not (cells.sides.placed or search.is_named(*BY_PLACE)):
        left, right = search.taken_as(*BY_PLACE)
        raise InputError(
            f"{search.table.source}: the answers name a side, but the columns "
            f"{listing([left, right])} don't say which is the first. Say which, with "
            f"{search.option(first=left, second=right)} or "
            f"{search.option(first=right, second=left)}."
        )
    return np.where(np.isnan(cells.stated), shares, cells.stated)


def _from_grades(cells: AnswerCells, skipped: Bools) -> Floats:
    """Read words such as "left", "B is better" and "slightly more"."""

    def part(name: str) -> Floats:
        return cells.read(lambda cell: getattr(cells.sides.graded(cell), name, None))

    named, side, strength = cells.read(cells.sides.by_name), part("side"), part("strength")
    graded = ~np.isnan(side) & np.isnan(named) & ~skipped
    plain = words.PLAIN if (strength[graded] > 0).any() else 1.0
    worth = np.select([strength < 0, strength == 0], [words.SLIGHT, plain], 1.0)
    if (bare := graded & (part("names_a_side") == 0)).any():
        told = bare & cells.said(*BY_PLACE)
        if (cells.stated != side)[told].any():
            side = np.where(bare, 1 - side, side)
        elif not told.any() and not cells.search.choices.reverse:
            strongest = int(np.where(bare, worth + side, 0).argmax())
            _warn_of_guessed_direction(cells, cells.distinct[strongest], side[strongest])
    return np.where(graded, np.select([side == 1, side == 0], [worth, 1 - worth], 0.5), named)


def _warn_of_guessed_direction(cells: AnswerCells, cell: str, side: float) -> None:
    meaning = cells.search.meaning
    same, turned = BY_PLACE if side else BY_PLACE[::-1]
    cells.search.table.warn(
        "guessed_direction",
        "{where}, column {columns}: answers such as {cell} are read as statements about the first "
        "item. Confirm that with {same}, or turn the scale round with {turned}.",
        columns=listing(cells.columns, 3),
        cell=Private.cell(cell),
        same=Private(meaning((cell, same)), meaning(("…", same))),
        turned=Private(meaning((cell, turned)), meaning(("…", turned))),
    )


def _from_codes(cells: AnswerCells, role: str, alike: bool | None, in_use: Bools) -> Floats:
    """Return a share for each distinct cell, or NaN. Refuse codes that nothing explains."""
    # The end of a scale is no -99, which is left for the caller to refuse.
    far = np.isin(cells.codes, CODES) & ((cells.codes < -9) | (cells.codes > 100))
    codes = np.where(in_use & ~far, cells.codes, np.nan)
    if not len(seen := np.unique(codes[~np.isnan(codes)])):
        return codes
    if (scaled := _on_a_scale(cells, seen)) is not None:
        return scaled
    if role in _SAYS_YES + _SAYS_NO:
        # Beside many a 2, a 0 is no share, and may well be the tie.
        beyond = (((codes < 0) | (codes > 1)) & np.isnan(cells.stated))[cells.at]
        if not alike and len(seen) == 3 and beyond.sum() > max(2, 0.05 * len(beyond)):
            raise _ambiguous(cells, seen, alike)
        shares = (codes + 1) / 2 if alike and seen.tolist() == [-1, 1] else codes
        shares[(shares < 0) | (shares > 1)] = np.nan
        return 1 - shares if role in _SAYS_NO else shares
    markers = cells.sides.markers
    if role == "winner" and seen.tolist() == [1, 2] and "2" in markers:
        return np.select([codes == 1, codes == 2], [markers["1"], markers["2"]], np.nan)
    n_codes = (~np.isnan(codes))[cells.at].sum()
    if n_codes == 1 < len(cells.at) or 10 * n_codes <= (~cells.empty)[cells.at].sum():
        return np.full(len(codes), np.nan)  # A stray number among words.
    raise _ambiguous(cells, seen, alike)


def _on_a_scale(cells: AnswerCells, seen: Floats) -> Floats | None:
    """Place the codes between the two ends that the user explained. Of two codes, one will do."""
    ends = cells.scale_ends()
    are_shares = seen[0] >= 0 and seen[-1] <= 1 and set(ends) <= {0, 1}
    if len(ends) == 1:
        ((code, share),) = ends.items()
        rest = [1 - code] if are_shares else seen[seen != code].tolist()
        if len(rest) == 1:
            ends[rest[0]] = 1 - share
    if len(set(ends.values())) < 2:
        return None
    points = sorted(ends)
    along = np.interp(cells.codes, points, [ends[code] for code in points], np.nan, np.nan)
    if are_shares:
        return along
    worth = np.interp(np.abs(along - 0.5), np.arange(4) / 6, [0.5, words.SLIGHT, words.PLAIN, 1])
    return np.where(along < 0.5, 1 - worth, worth)


def _ambiguous(cells: AnswerCells, seen: Floats, alike: bool | None) -> InputError:
    def written(code: float) -> str:
        return key(cells.distinct[int((cells.codes == code).argmax())])

    search, likeness = cells.search, ("same", "different")
    meanings = {True: likeness, False: BY_PLACE, None: (*BY_PLACE, *likeness)}[alike]
    are_shares = seen[0] >= 0 and seen[-1] <= 1
    high = "1" if are_shares and seen[-1] < 1 else written(seen[-1])
    if len(seen) <= 2 or are_shares:
        remedy = f"Say what {high} means, with {search.meanings(high, *meanings)}."
    else:
        remedy = "Say what each means."
        if may_have_ties := not alike and len(seen) <= _FEW_CODES:
            times = [np.sum(cells.codes[cells.at] == code) for code in seen]
            ways = _sides_and_ties(list(map(written, seen)), times)
            options = either(search.meaning(*way) for way in ways)
            remedy += f" For two sides and a tie, give whichever is true of {options}."
        if not (may_have_ties and len(seen) == 3):  # A scale of three is among those ways.
            up = search.meaning((written(seen[0]), meanings[0]), (high, meanings[1]))
            down = search.meaning((written(seen[0]), meanings[1]), (high, meanings[0]))
            remedy += f" For a scale its two ends will do: {up} or {down}."
    shown = listing(cells.distinct.filter(np.isin(cells.codes, seen)).sort(), 5)
    return InputError(
        f"{search.place(cells.columns)} is ambiguous: the codes {shown} mean different things in "
        f"different exports. {remedy}"
    )


def _sides_and_ties(codes: list[str], times: Sequence[int]) -> list[list[tuple[str, str]]]:
    """Return the ways in which two codes are the sides and the rest are ties, the likeliest first.

    Of three codes any may be the tie. Of four, the sides are taken to be two neighbours.
    """
    sides = sorted(combinations(range(len(codes)), 2), key=lambda ij: -times[ij[0]] - times[ij[1]])
    if len(codes) > 3:
        sides = [(i, j) for i, j in sides if j == i + 1][:2]
    ways = []
    for i, j in sides:
        ties = [(code, "tie") for k, code in enumerate(codes) if k not in (i, j)]
        ways += [[(codes[i], a), (codes[j], b), *ties] for a, b in (BY_PLACE, BY_PLACE[::-1])]
    return ways


def _suggestion(cells: AnswerCells, unknown: Ints, alike: bool) -> str:
    """Give one option only where the cells show what they mean. A guess may be backwards."""

    def meaning(cell: str, code: float) -> str | None:
        if (code in CODES and abs(code) > 9) or words.declines(cell):
            return "skip"
        if alike or (side := cells.sides.mentioned(cell)) is None:
            return None
        return "first" if side else "second"

    texts = {cells.distinct[int(k)]: cells.codes[k] for k in unknown[:_MOST_SUGGESTED]}
    meanings = [(cell, meaning(cell, code)) for cell, code in texts.items()]
    cell, word = meanings[0]
    if word:
        return cells.search.meaning(*((cell, word) for cell, word in meanings if word))
    possible = ("same", "different") if alike else (*BY_PLACE, "tie")
    return "whichever is true of " + cells.search.meanings(cell, *possible, "skip")
