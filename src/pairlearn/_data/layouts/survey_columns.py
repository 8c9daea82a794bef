"""What the readers of a survey with a row for each respondent share."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pairlearn._data.layouts import names, words
from pairlearn._data.layouts.search import Search, either, key
from pairlearn._utils.errors import InputError, count, listing

_FEW_CELLS = 20
_UNANSWERED = "-99"
"""What Qualtrics can write for a question that was seen, and left."""
_DISPLAY_ORDER = re.compile(r"(^|_)DO(_|-|$)")
_BOOKKEEPING = (
    *("start date", "end date", "status", "progress", "duration in seconds", "finished"),
    *("recorded date", "response", "distribution channel", "user language", "timestamp"),
    *("ip address", "location latitude", "location longitude", "external reference"),
    *("recipient last name", "recipient first name", "recipient email"),
)


def respondents(search: Search) -> NDArray[np.object_]:
    """Return each row's judge, and take the columns that the survey's tool adds."""
    table = search.table
    own = [name for name in search.free if names.standing(name, ("response",)) is not None]
    own += [name for name in search.free if table.captions.get(name) == "ResponseID"]
    search.keep("judge", search.candidates("judge")[:1] or own[:1])
    search.passed += [
        name for name in search.free if names.standing(name, _BOOKKEEPING) is not None
    ]
    search.passed += [name for name in search.free if _DISPLAY_ORDER.search(name)]
    if "judge" in search.taken:
        return table.text(search.taken["judge"][0]).to_numpy()
    return np.array([table.row_name(k) for k in range(table.n_rows)], dtype=object)


def wording(search: Search, name: str) -> str:
    return search.table.captions.get(name, name)


def answers(search: Search, name: str) -> pl.Series:
    """Return a question's cells, with null where there is no answer."""
    text = search.table.text(name)
    cells = text.drop_nulls().unique(maintain_order=True).head(_FEW_CELLS)
    none = [
        cell
        for cell in cells
        if search.skips(cell)
        or key(cell) == _UNANSWERED
        or words.phrase(cell[:100]) in words.NO_ANSWER
    ]
    return text.replace(none, None)


def say_unanswered(search: Search, columns: Iterable[str]) -> None:
    texts = [search.table.text(n).filter(answers(search, n).is_null()).rename("") for n in columns]
    if len(cells := pl.concat(texts).drop_nulls()):
        shown = listing(cells.unique().sort(), 3)
        search.left_out.append(f"{count(len(cells), 'cell')} with no answer ({shown})")


def refuse_two_questions(
    search: Search, asked: Sequence[tuple[str, frozenset[str], list[str]]]
) -> None:
    """`asked` has each question's wording less its items, those items, and its columns.

    Items are being judged on something else if they recur under other words, or if two wordings
    each recur.
    """
    by_wording: dict[str, list[list[str]]] = {}
    earliest: dict[frozenset[str], str] = {}
    differ = False
    for text, items, columns in asked:
        text = " ".join(re.findall(r"[^\W\d_]+", text.casefold()))
        by_wording.setdefault(text, []).append(columns)
        differ |= earliest.setdefault(items, text) != text
    differ |= sum(len(each) > 1 for each in by_wording.values()) > 1
    if differ and "questions" not in search.named:
        own = [[name for columns in each for name in columns] for each in by_wording.values()]
        options = (search.option(questions=each) for each in sorted(own, key=len, reverse=True)[:3])
        raise InputError(
            f"{search.table.source} asks more than one question about its items. Name the columns "
            f"of the one that is meant, with {either(options)}. If all mean the same, list all."
        )
