"""Which columns of the items a judge is shown.

Nothing is shown to a person or a server by accident: of several columns the user must choose, and
a table whose every row holds both sides of a comparison is refused.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from pairlearn._data.encoders.image_files import holds_photos, paths_in
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._io.formats.study_database import Study
from pairlearn._layouts import names
from pairlearn._utils.errors import InputError, listing

ALL = "all"
"""In place of a list of names, it stands for every column but the ids."""
_N_LOOKED_AT = 200
_NO_SIDES = {"source", "home", "white", "more", "higher", "larger", "best"}
"""A sentence and its translation, or a match between two teams, is one item."""
_FAMILIES = (
    *(family for family in (*names.SIDES, *names.WINNER_FIRST) if family[0] not in _NO_SIDES),
    *(("j", "k"), ("old", "new"), ("control", "treatment"), ("baseline", "candidate")),
    *(("good", "bad"), ("positive", "negative")),
)
_NUMBERINGS = {"1", "0", "one", "first", "x", "old", "good", "positive"}
"""One item may have two columns that are marked so, such as photo_1 and photo_2."""
_REPLIES = {
    *("response", "reply", "replie", "answer", "output", "completion", "generation", "summary"),
    *("summarie", "translation", "conversation", "candidate", "prediction", "solution", "essay"),
}
_SIDE_NOUNS = {
    *_REPLIES,
    *("text", "sentence", "question", "model", "system", "item", "option", "document", "doc"),
}
_CONTEXT = {
    *("reference", "ref", "gold", "expected", "correct", "ideal", "true", "truth", "target"),
    *("source", "rubric", "criteria", "feedback", "explanation", "rationale", "reasoning"),
    *("passage", "article", "comment", "note", "description", "title", "body", "system"),
}
"""A column that is called so goes with a reply, and is no rival to it."""


def named_columns(show: Any) -> list[Any]:
    """Return the argument `show` as a list of names, which is empty for None."""
    if show is None:
        return []
    if columns := [show] if isinstance(show, str | int) else list(show):
        return columns
    raise InputError(f"show is empty. Name some columns, or give {ALL!r}.")


def columns_to_show(
    table: SourceTable, id_column: str, show: Sequence[str], looks: bool, study: Path | None
) -> list[str]:
    """Return the columns that were chosen. Only a judge that `looks` needs a choice.

    A study's columns are no such choice, since a function may have begun it with all of them.
    """
    named = () if show == ALL else show
    chosen = dict.fromkeys(table.column(name, "Name the columns to show.") for name in named)
    columns = list(chosen) or _all_but_ids(table, id_column)
    if looks:
        refuse_battles(table, columns)
        if len(columns) > 1 and not show:
            raise _no_choice(table, columns, study)
    return columns


def _all_but_ids(table: SourceTable, id_column: str) -> list[str]:
    """Return the other columns, and the ids only if there is none or they name the only photos."""
    others = [name for name in table.columns if name != id_column]
    glance = table.take(slice(0, 20))
    with_photos = [name for name in table.columns if holds_photos(glance, name)]
    if with_photos == [id_column] and any(map(Path.is_file, paths_in(glance, id_column).values())):
        return [id_column, *others]
    return others or [id_column]


def _no_choice(table: SourceTable, columns: list[str], path: Path | None) -> InputError:
    in_python = table.dialect.in_python
    how = "show=[...]" if in_python else "--show COLUMN, once for each"
    everything = f"show={ALL!r}" if in_python else "--show-all"
    message = (
        f"{table.source} has the columns {listing(columns, 60)}. Name those that the judge may see "
        f"with {how}, and leave out anything private and the true value. Or show them all with "
        f"{everything}."
    )
    if path and path.is_file():
        with suppress(InputError), Study.at(path) as study:
            shown = list(study.heading().columns)
            flags = " ".join(table.spell_option(show=name) for name in shown)
            options = f"show={shown}" if in_python else flags
            message += f" To go on with {path}, show what it has shown so far: {options}"
    return InputError(message)


def refuse_battles(table: SourceTable, columns: Sequence[str]) -> None:
    """Raise an error if some of these `columns` are the sides of a comparison within each row."""
    if sides := _sides(table.take(slice(0, _N_LOOKED_AT)), columns):
        raise InputError(
            f"{table.source}: each row holds both sides of a comparison, in {listing(sides)}. A "
            "judge would get whole rows to compare with each other, so nothing was asked. Give "
            "each side a row of its own, with an id and its prompt, and pair them with --within "
            "and the prompt's column. If a row is in fact one item, show only one of these "
            "columns, or join them into one."
        )


def _sides(table: SourceTable, columns: Sequence[str]) -> Sequence[str]:
    """Return the columns that hold the sides of a comparison, if any do."""
    cells = {name: table.text(name).drop_nulls().to_list() for name in columns}
    texts = {name: cells[name] for name in columns if any(map(str.isalpha, "".join(cells[name])))}
    prose = {name: cells[name] for name in texts if _is_prose(cells[name])}
    has_prompt = any(map(names.is_prompt, table.columns))
    lists = (name for name in texts if _words(name) & _REPLIES)
    return (
        _twin_sides(table, columns, set(texts), set(prose), has_prompt)
        or _rival_replies(prose, has_prompt)
        or [name for name in lists if all(map(_lists_replies, cells[name]))]
    )


def _twin_sides(
    table: SourceTable, columns: Sequence[str], texts: set[str], prose: set[str], has_prompt: bool
) -> Sequence[str]:
    """Find sides that are named as twins, such as reply_a and reply_b."""
    winners = (*names.ROLES["winner"], "verdict", "same", "duplicate")
    has_winner = any(names.standing(name, winners) is not None for name in table.columns)
    twins = names.find_twins(columns, _FAMILIES)
    are_all_twins = {name for pair in twins for name in pair.columns} == set(columns)
    for pair in sorted(twins, key=lambda pair: not set(pair.columns) <= prose):
        is_numbered = pair.family[0] in _NUMBERINGS
        if are_all_twins and len(twins) > 1 and pair.stem and not is_numbered:
            is_battle = True
        elif not set(pair.columns) <= texts:
            is_battle = has_winner and pair.plain > 1
        elif _words(pair.stem) <= _SIDE_NOUNS or _words(pair.stem) & _REPLIES or has_winner:
            is_battle = True
        else:
            is_whole = all(name in prose or holds_photos(table, name) for name in pair.columns)
            is_battle = is_whole and (has_prompt or are_all_twins or not is_numbered)
        if is_battle:
            return pair.columns
    return ()


def _rival_replies(
    prose: dict[str, list[str]], has_prompt: bool, most_ratio: float = 3.0
) -> Sequence[str]:
    """Find two texts of like length: gpt_reply and llama_reply, or gpt and llama by a prompt."""
    rivals = [name for name in prose if not (names.is_prompt(name) or _words(name) & _CONTEXT)]
    for pair in combinations(rivals[:20], 2):
        nouns = [_words(name) & _REPLIES for name in pair]
        shorter, longer = sorted(float(np.mean(list(map(len, prose[name])))) for name in pair)
        are_bare = has_prompt and not any(nouns) and len(rivals) == 2
        if longer < most_ratio * shorter and (all(nouns) or are_bare):
            return pair
    return ()


def _words(name: str) -> set[str]:
    return {word.removesuffix("s") for word in names.tokens(name)}


def _is_prose(cells: list[str], fewest_words: int = 4) -> bool:
    """Return whether cells have several words. In a script with no spaces, their length tells."""
    return bool(np.mean([max(len(cell.split()), len(cell) / 12) for cell in cells]) >= fewest_words)


def _lists_replies(cell: str) -> bool:
    """Return whether a cell is a JSON list of two replies or more. A chat's turns have roles."""
    with suppress(ValueError, RecursionError):
        if isinstance(replies := json.loads(cell), list) and len(replies) > 1:
            return not any(isinstance(r, dict) and {"role", "from"} & set(r) for r in replies)
    return False
