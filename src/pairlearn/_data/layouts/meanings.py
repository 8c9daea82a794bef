"""What a column of answers says: in ids, in words, or in codes."""

import numpy as np

from pairlearn._data.layouts import words
from pairlearn._data.layouts.answer_cells import AnswerCells
from pairlearn._data.layouts.codes import read_codes
from pairlearn._data.layouts.search import as_number
from pairlearn._data.tables.missing_codes import CODES
from pairlearn._utils.errors import InputError, count, listing
from pairlearn._utils.types import Bools, Floats, Ints
from pairlearn._utils.warnings import Private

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
