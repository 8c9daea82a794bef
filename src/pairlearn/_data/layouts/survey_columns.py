"""What the readers of a survey with a row for each respondent share."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pairlearn._data.layouts import names
from pairlearn._data.layouts.search import Search, either
from pairlearn._utils.errors import InputError

_UNANSWERED = ["-99", "-99.0"]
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
    skipped = (
        [cell for cell in text.drop_nulls().unique() if search.skips(cell)]
        if search.choices.means
        else []
    )
    return text.replace(_UNANSWERED + [cell for cell in skipped if cell not in _UNANSWERED], None)


def refuse_two_questions(
    search: Search, asked: Sequence[tuple[str, frozenset[str], list[str]]]
) -> None:
    """`asked` has each question's wording less its items, those items, and its columns.

    The same items under other words are being judged on something else.
    """
    by_wording: dict[str, list[str]] = {}
    earliest: dict[frozenset[str], str] = {}
    differ = False
    for text, items, columns in asked:
        text = " ".join(re.findall(r"[^\W\d_]+", text.casefold()))
        by_wording.setdefault(text, []).extend(columns)
        differ |= earliest.setdefault(items, text) != text
    if differ and "questions" not in search.named:
        options = (search.option(questions=each) for each in list(by_wording.values())[:3])
        raise InputError(
            f"{search.table.source} asks more than one question about the same items. Name the "
            f"columns of the one that is meant, with {either(options)}."
        )
